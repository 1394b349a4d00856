//! Lays a chart out and writes it as SVG.
//!
//! All text is in a fixed-width font, so that its width is known without measuring.

use super::{Arrow, Chart, Row, Shape};
use crate::canvas::{Align, Canvas, Colour, Lettering, Point, WHITE};
use indexmap::IndexSet;

const FONT: &str = "DejaVu Sans Mono, Menlo, Consolas, monospace";
const INK: Colour = Colour(0x1f, 0x29, 0x33);
const FAINT: Colour = Colour(0x66, 0x72, 0x7f);
const RULE: Colour = Colour(0xcb, 0xd2, 0xd9);
const PANEL: Colour = Colour(0xee, 0xf2, 0xf6);
const ALARM: Colour = Colour(0xc8, 0x1e, 0x1e);
pub(super) const HIGHLIGHT: Colour = Colour(0xfd, 0xe8, 0xe8);

/// The width of one character.
const CHARACTER: f64 = 7.3;
const ROW_HEIGHT: f64 = 30.0;
const NOTE_HEIGHT: f64 = 16.0;
const PADDING: f64 = 16.0;
/// Where the first row starts, under the title and the lanes' names.
const TOP: f64 = 84.0;
/// The most characters shown of a name or a label, and of any other line.
const LABEL: usize = 32;
const LINE: usize = 160;

pub(super) fn draw(chart: &Chart, title: &str, notes: &str) -> String {
    let layout = Layout::of(chart);
    let title = match chart.dropped {
        0 => title.to_owned(),
        dropped => format!("{title} ({dropped} earlier events not shown)"),
    };
    let notes: Vec<String> = notes.lines().flat_map(wrap).collect();
    let margins = chart.rows.iter().map(|row| width(&row.margin, LINE));
    let lines = notes.iter().chain([&title]).map(|line| PADDING + width(line, LINE));
    let right = lines.fold(layout.right + margins.fold(0.0, f64::max), f64::max) + PADDING;
    let bottom = TOP + chart.rows.len() as f64 * ROW_HEIGHT + PADDING / 2.0;
    let height = bottom + notes.len() as f64 * NOTE_HEIGHT + 2.0 * PADDING;

    let mut canvas = Canvas::with_font(right, FONT);
    canvas.end_at(height);
    canvas.label((PADDING, 26.0), Align::Start, INK, &title, LINE);
    for (index, row) in chart.rows.iter().enumerate() {
        let y = row_y(index);
        if row.marked {
            canvas.block((0.0, y - 18.0), (right, y - 18.0 + ROW_HEIGHT), HIGHLIGHT);
        }
        let number = (chart.dropped + index as u64 + 1).to_string();
        let colour = if row.marked { ALARM } else { FAINT };
        canvas.label((layout.left - 8.0, y), Align::End, colour, &number, LABEL);
        canvas.label((layout.right, y), Align::Start, colour, &row.margin, LINE);
    }
    for lane in &layout.lanes {
        let x = layout.x(lane);
        canvas.stroke((x, TOP - 20.0), (x, bottom), RULE, false);
        canvas.boxed((x, TOP - 26.0), INK, PANEL, lane, LABEL);
    }
    let partners = chart.partners();
    for (index, row) in chart.rows.iter().enumerate() {
        layout.draw_row(&mut canvas, row, row_y(index), partners[index].map(row_y));
    }
    for (index, line) in notes.iter().enumerate() {
        let y = bottom + PADDING + (index + 1) as f64 * NOTE_HEIGHT;
        canvas.label((PADDING, y), Align::Start, INK, line, LINE);
    }
    canvas.svg()
}

fn row_y(index: usize) -> f64 {
    TOP + (index as f64 + 0.5) * ROW_HEIGHT
}

fn width(text: &str, most: usize) -> f64 {
    text.chars().take(most).count() as f64 * CHARACTER
}

/// Breaks a note's line so that none of it is cut off.
fn wrap(line: &str) -> Vec<String> {
    let characters: Vec<char> = line.chars().collect();
    if characters.is_empty() {
        return vec![String::new()];
    }
    characters.chunks(LINE).map(String::from_iter).collect()
}

/// Where the lanes are.
struct Layout<'c> {
    /// In order of first appearance.
    lanes: IndexSet<&'c str>,
    spacing: f64,
    left: f64,
    right: f64,
}

impl<'c> Layout<'c> {
    fn of(chart: &'c Chart) -> Self {
        let mut lanes = IndexSet::new();
        let (mut widest, mut widest_band) = (90.0_f64, 0.0_f64);
        for row in &chart.rows {
            let named = match &row.shape {
                Shape::Between(_, from, to) => vec![from, to],
                Shape::Local(lane) => vec![lane],
                Shape::Band => {
                    widest_band = widest_band.max(width(&row.text, LINE));
                    continue;
                }
            };
            for lane in named {
                widest = widest.max(width(lane, LABEL)).max(width(&row.text, LABEL));
                lanes.insert(lane.as_str());
            }
        }
        let last_number = (chart.dropped + chart.rows.len() as u64).to_string();
        let left = PADDING + width(&last_number, LABEL) + 8.0;
        let spacing = widest + 2.0 * PADDING;
        let right = left + (spacing * lanes.len() as f64).max(widest_band + 3.0 * PADDING);
        Layout { lanes, spacing, left, right }
    }

    fn x(&self, lane: &str) -> f64 {
        let index = self.lanes.get_index_of(lane).unwrap_or(0);
        self.left + (index as f64 + 0.5) * self.spacing
    }

    /// `partner` is the height of the message's other end.
    fn draw_row(&self, canvas: &mut Canvas, row: &Row, y: f64, partner: Option<f64>) {
        let colour = if row.marked { ALARM } else { INK };
        let (arrow, from, to) = match &row.shape {
            Shape::Between(arrow, from, to) => (*arrow, self.x(from), self.x(to)),
            Shape::Local(lane) => {
                return canvas.boxed((self.x(lane), y), colour, WHITE, &row.text, LABEL);
            }
            Shape::Band => {
                canvas.frame((self.left, y), self.right - self.left - PADDING, PANEL, RULE);
                return canvas.label((self.left + 8.0, y), Align::Start, colour, &row.text, LINE);
            }
        };
        let (heading, ahead, behind) = if to < from {
            (-1.0, Align::End, Align::Start)
        } else {
            (1.0, Align::Start, Align::End)
        };
        let mut label = ((from + heading * 10.0, y - 5.0), ahead);
        if !matches!(arrow, Arrow::Recv | Arrow::Control) {
            canvas.dot((from, y), colour);
        }
        match (arrow, partner) {
            (Arrow::Recv, sent) => {
                if sent.is_none() {
                    let stub = to - heading * self.spacing / 3.0;
                    canvas.arrow((stub, y - 10.0), (to, y), colour, true);
                }
                canvas.dot((to, y), colour);
                label = ((to + heading * 10.0, y + 4.0), ahead);
            }
            (Arrow::Send, Some(received)) => {
                canvas.arrow((from, y), (to, received), colour, false);
            }
            (Arrow::Send, None) => {
                // Still in flight, so it stops short of its receiver.
                canvas.arrow((from, y), (to - heading * self.spacing / 4.0, y + 8.0), colour, true);
            }
            (Arrow::Sync, _) => {
                canvas.arrow((from, y), (to, y), colour, false);
            }
            (Arrow::Control, _) => {
                canvas.arrow((from, y), (to, y), if row.marked { ALARM } else { FAINT }, true);
            }
            (Arrow::Close, _) => {
                canvas.stroke((from, y), (to, y), colour, true);
                canvas.stroke((to - 5.0, y - 5.0), (to + 5.0, y + 5.0), colour, false);
                canvas.stroke((to - 5.0, y + 5.0), (to + 5.0, y - 5.0), colour, false);
            }
        }
        if from == to && arrow == Arrow::Recv {
            label = ((to - 10.0, y + 4.0), behind);
        }
        canvas.label(label.0, label.1, colour, &row.text, LABEL);
    }
}

/// What a chart is made of. Text and its frames are placed by the baseline.
impl Canvas {
    fn frame(&mut self, (x, y): Point, width: f64, fill: Colour, edge: Colour) {
        self.block((x - 0.5, y - 14.5), (x + width + 0.5, y + 6.5), edge);
        self.block((x + 0.5, y - 13.5), (x + width - 0.5, y + 5.5), fill);
    }

    fn stroke(&mut self, from: Point, to: Point, colour: Colour, dashed: bool) {
        if dashed { self.dashes(from, to, 1.3, colour) } else { self.line(from, to, 1.3, colour) }
    }

    /// An arrow from a lane to itself bends out to the right.
    fn arrow(&mut self, mut from: Point, to: Point, colour: Colour, dashed: bool) {
        if from.0 == to.0 {
            let bend = (from.0 + 30.0, (from.1 + to.1) / 2.0 + 6.0);
            self.stroke(from, bend, colour, dashed);
            from = bend;
        }
        self.stroke(from, to, colour, dashed);
        let (sin, cos) = (to.1 - from.1).atan2(to.0 - from.0).sin_cos();
        let barb = |side: f64| (to.0 - 11.0 * cos - side * sin, to.1 - 11.0 * sin + side * cos);
        self.polygon(vec![to, barb(4.0), barb(-4.0)], colour);
    }

    fn boxed(&mut self, (x, y): Point, colour: Colour, fill: Colour, text: &str, most: usize) {
        let width = width(text, most) + PADDING;
        self.frame((x - width / 2.0, y), width, fill, colour);
        self.label((x, y), Align::Middle, colour, text, most);
    }

    /// Shows at most `most` characters.
    fn label(&mut self, (x, y): Point, align: Align, colour: Colour, text: &str, most: usize) {
        let mut shown: String = text.chars().take(most).collect();
        if shown.len() < text.len() {
            shown.pop();
            shown.push('…');
        }
        let lettering = Lettering { size: 12.0, colour, bold: false, align, upright: false };
        self.text((x, y - 3.2), &shown, lettering);
    }
}
