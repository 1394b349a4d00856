//! One panel: its shading, frame, labels and series.

use super::scale::{Quantity, Scale};
use super::{FRAME, LABEL, Mark, PLOT_HEIGHT, Panel, SHADE, Series, TICK, draw_marker, ink};
use super::{draw_dashes, tint};
use crate::canvas::{Canvas, Colour, Lettering};
use crate::stats::Estimate;

/// The rectangle of one panel, and how values map into it.
pub struct Plot<'a> {
    pub left: f64,
    pub right: f64,
    pub top: f64,
    /// Where each slot begins, and where the last ends.
    pub edges: Vec<f64>,
    pub quantity: Quantity,
    pub scale: &'a Scale,
}

impl Plot<'_> {
    fn x(&self, slot: usize) -> f64 {
        self.edges[slot].midpoint(self.edges[slot + 1])
    }

    fn width(&self, slot: usize) -> f64 {
        self.edges[slot + 1] - self.edges[slot]
    }

    pub fn y(&self, value: f64) -> f64 {
        self.top + PLOT_HEIGHT * (1.0 - self.scale.height(value))
    }

    /// The points of one of the three figures of each mark.
    fn along(&self, marks: &[Mark], figure: fn(&Estimate) -> f64) -> Vec<(f64, f64)> {
        marks.iter().map(|mark| (self.x(mark.slot), self.y(figure(&mark.estimate)))).collect()
    }

    pub fn across(&self, canvas: &mut Canvas, y: f64, colour: Colour) {
        canvas.line((self.left, y), (self.right, y), 1.0, colour);
    }
}

impl Panel {
    pub(super) fn marks(&self) -> impl Iterator<Item = &Mark> {
        self.series.iter().flat_map(|series| &series.marks)
    }

    fn is_shaded(&self, slot: usize) -> bool {
        self.marks().any(|mark| mark.slot == slot && mark.shaded)
    }

    /// A shaded slot is half as wide, which leaves room for the few that count on a small machine.
    pub(super) fn edges(&self, left: f64, right: f64) -> Vec<f64> {
        let mut edges = vec![0.0];
        for slot in 0..self.slots.len() {
            edges.push(edges[slot] + if self.is_shaded(slot) { 1.0 } else { 2.0 });
        }
        let unit = (right - left) / edges[self.slots.len()];
        edges.into_iter().map(|edge| left + edge * unit).collect()
    }

    pub(super) fn draw_shading(&self, canvas: &mut Canvas, plot: &Plot) {
        let slots: Vec<_> = (0..self.slots.len()).filter(|&slot| self.is_shaded(slot)).collect();
        for run in slots.chunk_by(|a, b| a + 1 == *b) {
            let (left, right) = (plot.edges[run[0]], plot.edges[run[0] + run.len()]);
            canvas.block((left, plot.top), (right, plot.top + PLOT_HEIGHT), SHADE);
        }
        for Series { marks, look, .. } in self.series.iter().filter(|series| series.is_model) {
            let mut corners = plot.along(marks, |it| it.low);
            corners.extend(plot.along(marks, |it| it.high).into_iter().rev());
            canvas.polygon(corners, tint(*look));
        }
    }

    pub(super) fn draw_frame(&self, canvas: &mut Canvas, plot: &Plot, x_label: &str) {
        let (middle, bottom) = ((plot.left + plot.right) / 2.0, plot.top + PLOT_HEIGHT);
        plot.across(canvas, plot.top, FRAME);
        plot.across(canvas, bottom, FRAME);
        for x in [plot.left, plot.right] {
            canvas.line((x, plot.top), (x, bottom), 1.0, FRAME);
        }
        let title = Lettering { bold: true, ..LABEL };
        let fitted = title.fit(&self.title, plot.right - plot.left);
        canvas.text((middle, plot.top - 12.0), &fitted, title);
        canvas.text((middle, bottom + 33.0), x_label, TICK);

        // Where labels would touch, every second or third is kept, counting back from the last.
        let named = self.slots.iter().enumerate().filter(|(_, label)| !label.is_empty());
        let labels: Vec<_> = named.map(|(slot, label)| (slot, TICK.fit(label, 110.0))).collect();
        let widest = labels.iter().map(|(_, label)| TICK.width(label)).fold(0.0, f64::max);
        let gaps = labels.windows(2).map(|pair| plot.x(pair[1].0) - plot.x(pair[0].0));
        let stride = ((widest + 6.0) / gaps.fold(canvas.width(), f64::min)).ceil() as usize;
        for &(slot, ref label) in labels.iter().rev().step_by(stride) {
            canvas.line((plot.x(slot), bottom), (plot.x(slot), bottom + 4.0), 1.0, FRAME);
            let x = plot.x(slot).min(canvas.width() - 2.0 - TICK.width(label) / 2.0);
            canvas.text((x, bottom + 14.0), label, TICK);
        }
    }

    pub(super) fn draw_series(&self, canvas: &mut Canvas, plot: &Plot) {
        let (models, measured): (Vec<_>, Vec<_>) = self.series.iter().partition(|it| it.is_model);
        for Series { marks, look, .. } in models {
            // One band may hide another, but not its edges.
            canvas.path(plot.along(marks, |it| it.low), 0.5, ink(*look, true));
            canvas.path(plot.along(marks, |it| it.high), 0.5, ink(*look, true));
            draw_dashes(canvas, &plot.along(marks, |it| it.value), *look);
        }
        // Each series is set to one side, so that intervals do not hide each other. Along a steep
        // curve of times that would look like a difference, so there it is only a little.
        let is_amount = plot.quantity == Quantity::Amount;
        let place = |index: usize, mark: &Mark| {
            let is_curve =
                measured[index].marks.iter().filter(|m| m.shaded == mark.shaded).count() > 1;
            let most = if is_amount && is_curve { 3.0 } else { 14.0 };
            let is_here = |series: &&&Series| series.marks.iter().any(|m| m.slot == mark.slot);
            let among = |series: &[&Series]| series.iter().filter(is_here).count() as f64;
            let (rank, count) = (among(&measured[..index]), among(&measured));
            let step = (plot.width(mark.slot) * 0.75 / count).min(most);
            let aside = (rank - (count - 1.0) / 2.0) * step;
            (plot.x(mark.slot) + aside, plot.y(mark.estimate.value))
        };
        for (index, series) in measured.iter().enumerate().filter(|_| self.joined) {
            // Shaded ratios are noise, and a line through them would suggest a trend.
            let is_joined = |a: &Mark, b: &Mark| a.shaded == b.shaded && (is_amount || !a.shaded);
            for run in series.marks.chunk_by(is_joined) {
                let points: Vec<_> = run.iter().map(|mark| place(index, mark)).collect();
                canvas.path(points, 1.5, ink(series.look, run[0].shaded));
            }
        }
        for (index, series) in measured.iter().enumerate() {
            for mark in &series.marks {
                let (at, colour) = (place(index, mark), ink(series.look, mark.shaded));
                if mark.estimate.low < mark.estimate.high {
                    draw_interval(canvas, plot, at.0, mark.estimate, colour);
                }
                draw_marker(canvas, at, series.look, mark.shaded);
            }
        }
    }
}

fn draw_interval(canvas: &mut Canvas, plot: &Plot, x: f64, interval: Estimate, colour: Colour) {
    let (low, high) = (plot.y(interval.low), plot.y(interval.high));
    let (left, right) = (x - 2.5, x + 2.5);
    let bar = vec![(left, low), (right, low), (x, low), (x, high), (left, high), (right, high)];
    canvas.path(bar, 1.0, colour);
}
