//! Figures made of panels of points with intervals, as SVG, PNG and PDF.
//!
//! Series differ in marker as well as colour, so a figure survives grey print. The colours are from
//! Okabe and Ito's palette, which colour-blind readers can tell apart. Panels in a row share their
//! vertical axis, and no finite value is ever cut off.

mod panel;
mod scale;

pub use scale::{Quantity, round_number};

use crate::canvas::{Align, Canvas, Colour, Lettering, PAGE_WIDTH, Point, WHITE};
use crate::stats::Estimate;
use panel::Plot;
use scale::Scale;

const WIDTH: f64 = 900.0;
/// On a page this width becomes 12 cm, and the smallest lettering just over 7 pt.
const PRINT_WIDTH: f64 = 570.0;
const _: () = assert!(TICK.size * PAGE_WIDTH / PRINT_WIDTH >= 7.0);
const PLOT_HEIGHT: f64 = 210.0;
/// Room for a panel's title, for its horizontal axis, and for a row's vertical axis.
const ABOVE: f64 = 30.0;
const BELOW: f64 = 46.0;
const LEFT: f64 = 78.0;
const GUTTER: f64 = 18.0;

const INK: Colour = Colour(28, 28, 28);
const FRAME: Colour = Colour(110, 110, 110);
const GRID: Colour = Colour(218, 218, 218);
const SHADE: Colour = Colour(237, 237, 237);
const PALETTE: [Colour; 8] = [
    Colour(0, 114, 178),
    Colour(213, 94, 0),
    Colour(0, 158, 115),
    Colour(204, 121, 167),
    Colour(230, 159, 0),
    Colour(86, 180, 233),
    Colour(120, 120, 120),
    Colour(0, 0, 0),
];
/// The look of a series that is there for reference.
pub const GREY: usize = 6;

const LABEL: Lettering =
    Lettering { size: 13.0, colour: INK, bold: false, align: Align::Middle, upright: false };
const TICK: Lettering = Lettering { size: 12.0, ..LABEL };

pub struct Figure {
    pub title: String,
    pub x_label: &'static str,
    pub rows: Vec<Row>,
}

/// Panels side by side, on one vertical axis.
pub struct Row {
    pub y_label: &'static str,
    pub quantity: Quantity,
    /// A dashed line across each panel, and its name.
    pub line: Option<(f64, String)>,
    pub panels: Vec<Panel>,
}

pub struct Panel {
    pub title: String,
    /// The labels of the horizontal axis, in order.
    pub slots: Vec<String>,
    /// Whether lines join each series' marks.
    pub joined: bool,
    pub series: Vec<Series>,
}

pub struct Series {
    pub name: String,
    /// Chooses the colour and the marker.
    pub look: usize,
    /// In order of their slots.
    pub marks: Vec<Mark>,
    /// A model is drawn as a band, with dashes through its values.
    pub is_model: bool,
}

/// A value and its interval.
#[derive(Clone, Copy)]
pub struct Mark {
    pub slot: usize,
    pub estimate: Estimate,
    /// Whether its cell is oversubscribed. Its slot is then shaded, and its marker hollow.
    pub shaded: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Key {
    Series(usize),
    Model(usize),
    Line,
    Shading,
}

impl Figure {
    /// For a screen.
    pub fn draw(&self) -> Canvas {
        let mut canvas = Canvas::new(WIDTH);
        let title = Lettering { size: 16.0, bold: true, align: Align::Start, ..LABEL };
        canvas.text((LEFT, 18.0), &title.fit(&self.title, WIDTH - LEFT - GUTTER), title);
        self.draw_rows(canvas, 34.0)
    }

    /// For a page, whose caption stands in for the title.
    pub fn draw_for_print(&self) -> Canvas {
        self.draw_rows(Canvas::new(PRINT_WIDTH), 0.0)
    }

    fn draw_rows(&self, mut canvas: Canvas, mut top: f64) -> Canvas {
        let panels = || self.rows.iter().flat_map(|row| &row.panels);
        let shading = panels().flat_map(Panel::marks).any(|m| m.shaded).then_some("oversubscribed");
        let pitch = (canvas.width() - LEFT)
            / self.rows.iter().map(|r| r.panels.len()).max().unwrap_or(1) as f64;
        let mut legend = Vec::new();
        for row in &self.rows {
            let keys = row.keys(shading);
            if !keys.iter().all(|key| legend.contains(key)) {
                top = draw_legend(&mut canvas, &keys, top);
                legend = keys;
            }
            row.draw(&mut canvas, top + ABOVE, pitch, self.x_label);
            top += ABOVE + PLOT_HEIGHT + BELOW;
        }
        canvas.end_at(top + 4.0);
        canvas
    }
}

/// Draws the keys in as many lines as they need, and returns where they end.
fn draw_legend(canvas: &mut Canvas, keys: &[(Key, &str)], top: f64) -> f64 {
    let (mut x, mut y) = (LEFT, top + 14.0);
    for &(key, name) in keys {
        let width = 30.0 + TICK.width(name);
        if x + width > canvas.width() - GUTTER {
            (x, y) = (LEFT, y + 20.0);
        }
        draw_key(canvas, key, name, (x, y));
        x += width + 16.0;
    }
    y + 6.0
}

fn draw_key(canvas: &mut Canvas, key: Key, name: &str, (x, y): Point) {
    match key {
        Key::Series(look) => {
            canvas.line((x, y), (x + 24.0, y), 1.5, ink(look, false));
            draw_marker(canvas, (x + 12.0, y), look, false);
        }
        Key::Model(look) => {
            canvas.block((x, y - 6.0), (x + 24.0, y + 6.0), tint(look));
            draw_dashes(canvas, &[(x, y), (x + 24.0, y)], look);
        }
        Key::Line => canvas.dashes((x - 2.0, y), (x + 26.0, y), 1.5, INK),
        Key::Shading => {
            canvas.block((x, y - 8.0), (x + 24.0, y + 8.0), SHADE);
            draw_marker(canvas, (x + 12.0, y), PALETTE.len() - 1, true);
        }
    }
    canvas.text((x + 30.0, y), name, Lettering { align: Align::Start, ..TICK });
}

impl Row {
    fn keys<'a>(&'a self, shading: Option<&'a str>) -> Vec<(Key, &'a str)> {
        let mut keys = Vec::new();
        for series in self.panels.iter().flat_map(|panel| &panel.series) {
            let kind = if series.is_model { Key::Model } else { Key::Series };
            let key = (kind(series.look), series.name.as_str());
            if !keys.contains(&key) {
                keys.push(key);
            }
        }
        keys.extend(self.line.iter().map(|(_, name)| (Key::Line, name.as_str())));
        keys.extend(shading.map(|name| (Key::Shading, name)));
        keys
    }

    fn draw(&self, canvas: &mut Canvas, top: f64, pitch: f64, x_label: &str) {
        let line = self.line.as_ref().map(|(value, _)| *value);
        let marks = self.panels.iter().flat_map(Panel::marks);
        let values = marks.map(|mark| mark.estimate).flat_map(|e| [e.value, e.low, e.high]);
        let scale = Scale::holding(self.quantity, values.chain(line));
        let ticks = scale.ticks(16.0 / PLOT_HEIGHT, line);
        let label = format!("{}{}", self.y_label, scale.remark());
        canvas.text((14.0, top + PLOT_HEIGHT / 2.0), &label, Lettering { upright: true, ..TICK });

        for (index, panel) in self.panels.iter().enumerate() {
            let left = LEFT + pitch * index as f64;
            let right = left + pitch - GUTTER;
            let edges = panel.edges(left, right);
            let plot = Plot { left, right, top, edges, quantity: self.quantity, scale: &scale };
            panel.draw_shading(canvas, &plot);
            for (value, label) in &ticks {
                let is_unity = self.quantity != Quantity::Amount && (value - 1.0).abs() < 1e-9;
                plot.across(canvas, plot.y(*value), if is_unity { FRAME } else { GRID });
                if index == 0 {
                    let lettering = Lettering { align: Align::End, ..TICK };
                    canvas.text((left - 6.0, plot.y(*value)), label, lettering);
                }
            }
            if let Some(y) = line.map(|value| plot.y(value)) {
                canvas.dashes((plot.left, y), (plot.right, y), 1.5, INK);
            }
            panel.draw_frame(canvas, &plot, x_label);
            panel.draw_series(canvas, &plot);
        }
    }
}

/// Each look has dashes of its own weight, so that two models differ in grey too.
fn draw_dashes(canvas: &mut Canvas, points: &[Point], look: usize) {
    let width = 0.8 + (look % 2) as f64;
    points.windows(2).for_each(|ends| canvas.dashes(ends[0], ends[1], width, ink(look, false)));
}

/// The colour of a band. It is opaque, since a PDF's transparencies come out in a different order each time.
fn tint(look: usize) -> Colour {
    let Colour(red, green, blue) = ink(look, false);
    Colour(red / 5 + 204, green / 5 + 204, blue / 5 + 204)
}

/// A series' colour, paler where it is shaded.
fn ink(look: usize, shaded: bool) -> Colour {
    let Colour(red, green, blue) = PALETTE[look % PALETTE.len()];
    let pale = |level: u8| if shaded { level / 5 * 3 + 90 } else { level };
    Colour(pale(red), pale(green), pale(blue))
}

fn draw_marker(canvas: &mut Canvas, (x, y): Point, look: usize, hollow: bool) {
    #[rustfmt::skip]
    const OUTLINES: [&[Point]; 7] = [
        &[(4.0, 0.0), (3.5, 2.0), (2.0, 3.5), (0.0, 4.0), (-2.0, 3.5), (-3.5, 2.0),
          (-4.0, 0.0), (-3.5, -2.0), (-2.0, -3.5), (0.0, -4.0), (2.0, -3.5), (3.5, -2.0)],
        &[(-3.5, -3.5), (3.5, -3.5), (3.5, 3.5), (-3.5, 3.5)],
        &[(0.0, -5.5), (5.0, 3.0), (-5.0, 3.0)],
        &[(0.0, -5.0), (4.5, 0.0), (0.0, 5.0), (-4.5, 0.0)],
        &[(0.0, 5.5), (5.0, -3.0), (-5.0, -3.0)],
        &[(5.5, 0.0), (-3.0, 5.0), (-3.0, -5.0)],
        &[(-5.5, 0.0), (3.0, 5.0), (3.0, -5.0)],
    ];
    // Snapped to the grid of the canvas, so that every marker rounds to the same shape.
    let (x, y) = ((x * 2.0).round() / 2.0, (y * 2.0).round() / 2.0);
    let outline = OUTLINES[look % OUTLINES.len()];
    let sized = |size: f64| outline.iter().map(|(dx, dy)| (x + dx * size, y + dy * size)).collect();
    canvas.polygon(sized(1.0), ink(look, hollow));
    if hollow {
        canvas.polygon(sized(0.6), WHITE);
    }
}
