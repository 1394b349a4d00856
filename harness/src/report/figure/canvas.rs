//! A list of shapes, painted by plotters as SVG and as PNG.
//!
//! Coordinates are CSS pixels from the top left. The font is embedded, and nothing here reads the
//! clock or the machine, so the same shapes always give the same bytes.

use crate::text::printable;
use anyhow::{Result, anyhow};
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Once;

pub type Point = (f64, f64);

/// plotters takes whole coordinates, so both formats are drawn at this multiple of the size.
const ZOOM: f64 = 2.0;
/// The name of the embedded font, which is also the list that an SVG viewer chooses from.
const FAMILY: &str = "DejaVu Sans, Verdana, sans-serif";
/// plotters takes the height of a line. These are its ems per line in each format.
const SVG_LINE: f64 = 1.24;
const BITMAP_LINE: f64 = 1.164;

/// One line of text, placed by the middle of its lower-case letters.
#[derive(Clone, Copy)]
pub struct Lettering {
    pub size: f64,
    pub colour: RGBColor,
    pub bold: bool,
    pub align: HPos,
    /// Reads from bottom to top.
    pub upright: bool,
}

impl Lettering {
    fn font(&self, height: f64) -> FontDesc<'static> {
        static REGISTER: Once = Once::new();
        REGISTER.call_once(|| {
            let faces = [
                (FontStyle::Normal, dejavu::sans::regular()),
                (FontStyle::Bold, dejavu::sans::bold()),
            ];
            for (style, bytes) in faces {
                let registered = plotters::style::register_font(FAMILY, style, bytes);
                assert!(registered.is_ok(), "the embedded font is valid");
            }
        });
        let style = if self.bold { FontStyle::Bold } else { FontStyle::Normal };
        FontDesc::new(FontFamily::Name(FAMILY), height, style)
    }

    pub fn width(&self, text: &str) -> f64 {
        // Measured large, because plotters rounds to whole pixels.
        const EM: f64 = 1000.0;
        let measured = self.font(EM * BITMAP_LINE).box_size(text);
        f64::from(measured.expect("the font is registered").0) * self.size / EM
    }

    /// The text, cut short with an ellipsis if it is wider than `room`.
    pub fn fit(&self, text: &str, room: f64) -> String {
        if self.width(text) <= room {
            return text.to_owned();
        }
        let mut used = self.width("…");
        let fits = |c: &char| {
            used += self.width(&c.to_string());
            used <= room
        };
        text.chars().take_while(fits).chain(['…']).collect()
    }
}

pub enum Shape {
    Path { points: Vec<Point>, width: f64, colour: RGBColor },
    Block { from: Point, to: Point, colour: RGBColor },
    Polygon { corners: Vec<Point>, colour: RGBColor },
    Text { at: Point, text: String, lettering: Lettering },
}

pub struct Canvas {
    size: (u32, u32),
    shapes: Vec<Shape>,
}

impl Canvas {
    pub fn new(width: f64) -> Canvas {
        Canvas { size: (width as u32, 0), shapes: Vec::new() }
    }

    pub fn width(&self) -> f64 {
        self.size.0.into()
    }

    pub fn height(&self) -> f64 {
        self.size.1.into()
    }

    pub fn shapes(&self) -> &[Shape] {
        &self.shapes
    }

    /// Sets the height.
    pub fn end_at(&mut self, bottom: f64) {
        self.size.1 = bottom as u32;
    }

    pub fn line(&mut self, from: Point, to: Point, width: f64, colour: RGBColor) {
        self.path(vec![from, to], width, colour);
    }

    pub fn path(&mut self, mut points: Vec<Point>, width: f64, colour: RGBColor) {
        points.dedup_by_key(|point| zoomed(*point));
        if points.len() > 1 {
            self.shapes.push(Shape::Path { points, width, colour });
        }
    }

    pub fn dashes(&mut self, from: Point, to: Point, width: f64, colour: RGBColor) {
        let (dx, dy) = (to.0 - from.0, to.1 - from.1);
        let count = ((dx * dx + dy * dy).sqrt() / 10.0).ceil();
        let along = |dash: f64| (from.0 + dx * dash / count, from.1 + dy * dash / count);
        for dash in (0..count as u32).map(f64::from) {
            self.line(along(dash + 0.2), along(dash + 0.8), width, colour);
        }
    }

    pub fn block(&mut self, from: Point, to: Point, colour: RGBColor) {
        self.shapes.push(Shape::Block { from, to, colour });
    }

    pub fn polygon(&mut self, corners: Vec<Point>, colour: RGBColor) {
        self.shapes.push(Shape::Polygon { corners, colour });
    }

    pub fn text(&mut self, at: Point, text: &str, lettering: Lettering) {
        self.shapes.push(Shape::Text { at, text: printable(text), lettering });
    }

    pub fn svg(&self) -> Result<String> {
        let mut svg = String::new();
        let (width, height) = self.zoomed_size();
        let area = SVGBackend::with_string(&mut svg, (width, height)).into_drawing_area();
        self.paint(area, usize::MAX, |area, at, text, lettering| {
            let turn =
                if lettering.upright { FontTransform::Rotate270 } else { FontTransform::None };
            let font = lettering.font(lettering.size * ZOOM * SVG_LINE).transform(turn);
            let style = font.color(&lettering.colour).pos(Pos::new(lettering.align, VPos::Center));
            area.draw_text(text, &style, zoomed(at)).map_err(|error| anyhow!("{error}"))
        })?;
        // plotters repeats these on every element. The root can say them once.
        let shared = [format!(" font-family=\"{FAMILY}\""), " fill=\"none\"".to_owned()];
        for attribute in shared.iter().map(String::as_str).chain([" opacity=\"1\""]) {
            svg = svg.replace(attribute, "");
        }
        let size = |(width, height)| format!(" width=\"{width}\" height=\"{height}\"");
        let root = size(self.size) + &shared.concat() + " stroke-linejoin=\"round\"";
        Ok(svg.replacen(&size((width, height)), &root, 1).replace('\n', "") + "\n")
    }

    pub fn png(&self) -> Result<Vec<u8>> {
        let (width, height) = self.zoomed_size();
        let mut pixels = vec![0; width as usize * height as usize * 3];
        let area = BitMapBackend::with_buffer(&mut pixels, (width, height)).into_drawing_area();
        // plotters fills a wide path as one outline, which leaves holes where it doubles back.
        self.paint(area, 2, paint_letters)?;
        let mut png = Vec::new();
        let mut encoder = png::Encoder::new(&mut png, width, height);
        let (palette, indices) = index_colours(pixels.as_chunks().0);
        encoder.set_color(png::ColorType::Indexed);
        encoder.set_palette(palette.concat());
        encoder.set_filter(png::Filter::NoFilter);
        let mut writer = encoder.write_header()?;
        writer.write_image_data(&indices)?;
        writer.finish()?;
        Ok(png)
    }

    fn zoomed_size(&self) -> (u32, u32) {
        (self.size.0 * ZOOM as u32, self.size.1 * ZOOM as u32)
    }

    /// Paints every shape, and each path in pieces of at most `piece` points.
    fn paint<B: DrawingBackend>(
        &self,
        area: DrawingArea<B, Shift>,
        piece: usize,
        write: impl Fn(&DrawingArea<B, Shift>, Point, &str, &Lettering) -> Result<()>,
    ) -> Result<()> {
        area.fill(&WHITE).map_err(|error| anyhow!("{error}"))?;
        for shape in &self.shapes {
            let drawn = match shape {
                Shape::Path { points, width, colour } => {
                    let style = colour.stroke_width((width * ZOOM) as u32);
                    let points: Vec<_> = points.iter().copied().map(zoomed).collect();
                    let mut pieces = points.windows(piece.min(points.len()));
                    pieces.try_for_each(|piece| area.draw(&PathElement::new(piece, style)))
                }
                Shape::Block { from, to, colour } => {
                    area.draw(&Rectangle::new([zoomed(*from), zoomed(*to)], colour.filled()))
                }
                Shape::Polygon { corners, colour } => {
                    let corners: Vec<_> = corners.iter().copied().map(zoomed).collect();
                    area.draw(&Polygon::new(corners, colour.filled()))
                }
                Shape::Text { at, text, lettering } => {
                    write(&area, *at, text, lettering)?;
                    Ok(())
                }
            };
            drawn.map_err(|error| anyhow!("{error}"))?;
        }
        area.present().map_err(|error| anyhow!("{error}"))
    }
}

fn zoomed((x, y): Point) -> (i32, i32) {
    ((x * ZOOM).round() as i32, (y * ZOOM).round() as i32)
}

/// The 256 commonest colours, and the nearest of them to each pixel. Only the blended edges of
/// shapes have others, and a PNG with a palette is much smaller.
fn index_colours(pixels: &[[u8; 3]]) -> (Vec<[u8; 3]>, Vec<u8>) {
    let runs: Vec<_> = pixels.chunk_by(|a, b| a == b).map(|run| (run[0], run.len())).collect();
    let mut counts = BTreeMap::new();
    for &(colour, length) in &runs {
        *counts.entry(colour).or_insert(0) += length;
    }
    let mut palette: Vec<_> = counts.keys().copied().collect();
    palette.sort_by_cached_key(|colour| Reverse(counts[colour]));
    palette.truncate(256);
    let distance = |a: [u8; 3], b: [u8; 3]| -> u32 {
        a.into_iter().zip(b).map(|(a, b)| u32::from(a.abs_diff(b))).sum()
    };
    let mut nearest = BTreeMap::new();
    let mut indices = Vec::with_capacity(pixels.len());
    for (colour, length) in runs {
        let index = nearest.entry(colour).or_insert_with(|| {
            (0..palette.len()).min_by_key(|&index| distance(palette[index], colour)).unwrap_or(0)
        });
        indices.extend_from_slice(&vec![*index as u8; length]);
    }
    (palette, indices)
}

/// Paints text a letter at a time, each in the middle of its own width. plotters' bitmap text drops
/// each letter's left margin, so that "1.05" would read "1. 05".
fn paint_letters<B: DrawingBackend>(
    area: &DrawingArea<B, Shift>,
    at: Point,
    text: &str,
    lettering: &Lettering,
) -> Result<()> {
    // An even height puts plotters' baseline, at half the height, on a whole pixel.
    let half_height = (lettering.size * ZOOM * BITMAP_LINE / 2.0).round();
    let font = lettering.font(2.0 * half_height);
    let drop = (0.27 * lettering.size * ZOOM - half_height).round() as i32;
    let mut pen = match lettering.align {
        HPos::Left => 0.0,
        HPos::Center => -lettering.width(text) / 2.0,
        HPos::Right => -lettering.width(text),
    };
    let (x0, y0) = zoomed(at);
    for letter in text.chars().map(String::from) {
        let mut ink = Vec::new();
        let collect = |x, y, coverage| {
            ink.push((x, y, coverage));
            Ok::<_, std::convert::Infallible>(())
        };
        let Ok(()) = font.draw(&letter, (0, 0), collect).map_err(|error| anyhow!("{error}"))?;
        let ink_width = ink.iter().map(|&(x, ..)| x + 1).max().unwrap_or(0);
        let width = lettering.width(&letter);
        let left = ((pen + width / 2.0) * ZOOM - f64::from(ink_width) / 2.0).round() as i32;
        for (x, y, coverage) in ink.into_iter().filter(|&(.., coverage)| coverage > 0.03) {
            let (along, down) = (left + x, drop + y);
            let pixel =
                if lettering.upright { (x0 + down, y0 - along) } else { (x0 + along, y0 + down) };
            // Sixteen shades look the same as 256, and compress far better.
            let colour = lettering.colour.mix((f64::from(coverage) * 15.0).round() / 15.0);
            area.draw_pixel(pixel, &colour).map_err(|error| anyhow!("{error}"))?;
        }
        pen += width;
    }
    Ok(())
}
