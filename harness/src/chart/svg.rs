//! Lays a chart out and writes it as SVG.
//!
//! All text is in a fixed-width font, so that its width is known without measuring. Every piece of
//! text passes through [`Canvas::text`], which escapes it.

use super::{Chart, Link, Row, Shape};
use crate::text::printable;

const INK: &str = "#1f2933";
const FAINT: &str = "#66727f";
const RULE: &str = "#cbd2d9";
const PANEL: &str = "#eef2f6";
const ALARM: &str = "#c81e1e";
pub(super) const HIGHLIGHT: &str = "#fde8e8";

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

    let mut canvas = Canvas::default();
    canvas.rectangle((0.0, 0.0), (right, height), "white", "none");
    canvas.text((PADDING, 26.0), Anchor::Start, INK, &title, LINE);
    for (index, row) in chart.rows.iter().enumerate() {
        let y = row_y(index);
        if row.marked {
            canvas.rectangle((0.0, y - 18.0), (right, ROW_HEIGHT), HIGHLIGHT, "none");
        }
        let number = (chart.dropped + index as u64 + 1).to_string();
        let colour = if row.marked { ALARM } else { FAINT };
        canvas.text((layout.left - 8.0, y), Anchor::End, colour, &number, LABEL);
        canvas.text((layout.right, y), Anchor::Start, colour, &row.margin, LINE);
    }
    for lane in &layout.lanes {
        let x = layout.x(lane);
        canvas.line((x, TOP - 20.0), (x, bottom), RULE, false);
        canvas.boxed((x, TOP - 26.0), INK, PANEL, lane, LABEL);
    }
    let partners = chart.partners();
    for (index, row) in chart.rows.iter().enumerate() {
        layout.draw_row(&mut canvas, row, row_y(index), partners[index].map(row_y));
    }
    for (index, line) in notes.iter().enumerate() {
        let y = bottom + PADDING + (index + 1) as f64 * NOTE_HEIGHT;
        canvas.text((PADDING, y), Anchor::Start, INK, line, LINE);
    }
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{right:.0}\" height=\"{height:.0}\" \
         viewBox=\"0 0 {right:.0} {height:.0}\" font-size=\"12\" \
         font-family=\"DejaVu Sans Mono, Menlo, Consolas, monospace\">\n{}{}</svg>\n",
        canvas.shapes, canvas.texts
    )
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
    lanes: Vec<&'c str>,
    spacing: f64,
    left: f64,
    right: f64,
}

impl<'c> Layout<'c> {
    fn of(chart: &'c Chart) -> Self {
        let mut lanes: Vec<&str> = Vec::new();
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
                if !lanes.contains(&lane.as_str()) {
                    lanes.push(lane);
                }
            }
        }
        let last_number = (chart.dropped + chart.rows.len() as u64).to_string();
        let left = PADDING + width(&last_number, LABEL) + 8.0;
        let spacing = widest + 2.0 * PADDING;
        let right = left + (spacing * lanes.len() as f64).max(widest_band + 3.0 * PADDING);
        Layout { lanes, spacing, left, right }
    }

    fn x(&self, lane: &str) -> f64 {
        let index = self.lanes.iter().take_while(|&&name| name != lane).count();
        self.left + (index as f64 + 0.5) * self.spacing
    }

    /// `partner` is the height of the message's other end.
    fn draw_row(&self, canvas: &mut Canvas, row: &Row, y: f64, partner: Option<f64>) {
        let colour = if row.marked { ALARM } else { INK };
        let (link, from, to) = match &row.shape {
            Shape::Between(link, from, to) => (*link, self.x(from), self.x(to)),
            Shape::Local(lane) => {
                return canvas.boxed((self.x(lane), y), colour, "white", &row.text, LABEL);
            }
            Shape::Band => {
                let size = (self.right - self.left - PADDING, 20.0);
                canvas.rectangle((self.left, y - 14.0), size, PANEL, RULE);
                return canvas.text((self.left + 8.0, y), Anchor::Start, colour, &row.text, LINE);
            }
        };
        let (heading, ahead, behind) = if to < from {
            (-1.0, Anchor::End, Anchor::Start)
        } else {
            (1.0, Anchor::Start, Anchor::End)
        };
        let mut label = ((from + heading * 10.0, y - 5.0), ahead);
        match (link, partner) {
            (Link::Recv, sent) => {
                if sent.is_none() {
                    let stub = to - heading * self.spacing / 3.0;
                    canvas.arrow((stub, y - 10.0), (to, y), colour, true);
                }
                canvas.dot((to, y), colour);
                label = ((to + heading * 10.0, y + 4.0), ahead);
            }
            (Link::Send, Some(received)) => {
                canvas.dot((from, y), colour);
                canvas.arrow((from, y), (to, received), colour, false);
            }
            (Link::Send, None) => {
                // Still in flight, so it stops short of its receiver.
                canvas.dot((from, y), colour);
                canvas.arrow((from, y), (to - heading * self.spacing / 4.0, y + 8.0), colour, true);
            }
            (Link::Sync, _) => {
                canvas.dot((from, y), colour);
                canvas.arrow((from, y), (to, y), colour, false);
            }
            (Link::Control, _) => {
                canvas.arrow((from, y), (to, y), if row.marked { ALARM } else { FAINT }, true);
            }
            (Link::Close, _) => {
                canvas.dot((from, y), colour);
                canvas.line((from, y), (to, y), colour, true);
                canvas.line((to - 5.0, y - 5.0), (to + 5.0, y + 5.0), colour, false);
                canvas.line((to - 5.0, y + 5.0), (to + 5.0, y - 5.0), colour, false);
            }
        }
        if from == to && link == Link::Recv {
            label = ((to - 10.0, y + 4.0), behind);
        }
        canvas.text(label.0, label.1, colour, &row.text, LABEL);
    }
}

type Point = (f64, f64);

#[derive(Clone, Copy)]
enum Anchor {
    Start,
    Middle,
    End,
}

/// SVG elements. Text lies over all shapes.
#[derive(Default)]
struct Canvas {
    shapes: String,
    texts: String,
}

impl Canvas {
    fn rectangle(&mut self, (x, y): Point, (width, height): Point, fill: &str, stroke: &str) {
        self.shapes += &format!(
            "<rect x=\"{x:.1}\" y=\"{y:.1}\" width=\"{width:.1}\" height=\"{height:.1}\" \
             fill=\"{fill}\" stroke=\"{stroke}\"/>\n"
        );
    }

    fn dot(&mut self, (x, y): Point, colour: &str) {
        self.shapes +=
            &format!("<circle cx=\"{x:.1}\" cy=\"{y:.1}\" r=\"3\" fill=\"{colour}\"/>\n");
    }

    fn line(&mut self, (x1, y1): Point, (x2, y2): Point, colour: &str, dashed: bool) {
        let dashes = if dashed { " stroke-dasharray=\"5 3\"" } else { "" };
        self.shapes += &format!(
            "<line x1=\"{x1:.1}\" y1=\"{y1:.1}\" x2=\"{x2:.1}\" y2=\"{y2:.1}\" \
             stroke=\"{colour}\" stroke-width=\"1.3\"{dashes}/>\n"
        );
    }

    /// An arrow from a lane to itself bends out to the right.
    fn arrow(&mut self, mut from: Point, to: Point, colour: &str, dashed: bool) {
        if from.0 == to.0 {
            let bend = (from.0 + 30.0, (from.1 + to.1) / 2.0 + 6.0);
            self.line(from, bend, colour, dashed);
            from = bend;
        }
        self.line(from, to, colour, dashed);
        let (x, y) = to;
        let degrees = (y - from.1).atan2(x - from.0).to_degrees();
        self.shapes += &format!(
            "<path d=\"M0 0L-11 -4L-11 4Z\" fill=\"{colour}\" \
             transform=\"translate({x:.1} {y:.1}) rotate({degrees:.1})\"/>\n"
        );
    }

    fn boxed(&mut self, (x, y): Point, colour: &str, fill: &str, text: &str, most: usize) {
        let width = width(text, most) + PADDING;
        self.rectangle((x - width / 2.0, y - 14.0), (width, 20.0), fill, colour);
        self.text((x, y), Anchor::Middle, colour, text, most);
    }

    /// Shows at most `most` characters, and none that XML forbids.
    fn text(&mut self, (x, y): Point, anchor: Anchor, colour: &str, text: &str, most: usize) {
        if text.is_empty() {
            return;
        }
        let mut shown = printable(&text.chars().take(most).collect::<String>());
        if text.chars().nth(most).is_some() {
            shown.pop();
            shown.push('…');
        }
        let anchor = match anchor {
            Anchor::Start => "start",
            Anchor::Middle => "middle",
            Anchor::End => "end",
        };
        self.texts += &format!(
            "<text x=\"{x:.1}\" y=\"{y:.1}\" text-anchor=\"{anchor}\" fill=\"{colour}\" \
             xml:space=\"preserve\">{}</text>\n",
            html_escape::encode_text(&shown)
        );
    }
}
