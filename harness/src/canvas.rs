//! Shapes and text as SVG, which resvg turns into PNG and svg2pdf into PDF.
//!
//! Coordinates are CSS pixels from the top left. The font is embedded, and nothing here reads the
//! clock or the machine, so the same shapes always give the same bytes.

use crate::text::printable;
use anyhow::{Context, Result, anyhow};
use resvg::{tiny_skia, usvg};
use std::{cmp::Reverse, collections::BTreeMap};

pub type Point = (f64, f64);

/// The embedded font, and others that an SVG viewer may choose instead.
const SANS: &str = "DejaVu Sans, Verdana, sans-serif";
/// The width of a PDF: 12 cm, in points.
pub const PAGE_WIDTH: f64 = 12.0 / 2.54 * 72.0;
/// The pixels of a PNG to one of the canvas.
const ZOOM: u32 = 2;

/// Red, green and blue.
#[derive(Clone, Copy, derive_more::Display)]
#[display("#{_0:02x}{_1:02x}{_2:02x}")]
pub struct Colour(pub u8, pub u8, pub u8);

pub const WHITE: Colour = Colour(255, 255, 255);

/// It displays as SVG's `text-anchor`.
#[derive(Clone, Copy, derive_more::Display)]
#[display(rename_all = "lowercase")]
pub enum Align {
    Start,
    Middle,
    End,
}

/// One line of text, placed by the middle of its lower-case letters.
#[derive(Clone, Copy)]
pub struct Lettering {
    pub size: f64,
    pub colour: Colour,
    pub bold: bool,
    pub align: Align,
    /// Reads from bottom to top.
    pub upright: bool,
}

impl Lettering {
    /// In the embedded font.
    pub fn width(&self, text: &str) -> f64 {
        let file = if self.bold { dejavu::sans::bold() } else { dejavu::sans::regular() };
        let face = ttf_parser::Face::parse(file, 0).expect("the embedded font is valid");
        let advance = |c| face.glyph_hor_advance(face.glyph_index(c).unwrap_or_default());
        let units: f64 = text.chars().filter_map(advance).map(f64::from).sum();
        units * self.size / f64::from(face.units_per_em())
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

/// Text lies over all shapes.
pub struct Canvas {
    width: u32,
    height: u32,
    font: &'static str,
    shapes: String,
    texts: String,
}

impl Canvas {
    pub fn new(width: f64) -> Canvas {
        Canvas::with_font(width, SANS)
    }

    /// Only for SVG, whose viewer supplies the font.
    pub fn with_font(width: f64, font: &'static str) -> Canvas {
        Canvas { width: width as u32, height: 0, font, shapes: String::new(), texts: String::new() }
    }

    pub fn width(&self) -> f64 {
        self.width.into()
    }

    /// Sets the height.
    pub fn end_at(&mut self, bottom: f64) {
        self.height = bottom as u32;
    }

    pub fn line(&mut self, from: Point, to: Point, width: f64, colour: Colour) {
        self.path(vec![from, to], width, colour);
    }

    pub fn path(&mut self, points: Vec<Point>, width: f64, colour: Colour) {
        self.shape("polyline", &points, &format!("stroke='{colour}' stroke-width='{width}'"));
    }

    pub fn dashes(&mut self, from: Point, to: Point, width: f64, colour: Colour) {
        let style = format!("stroke='{colour}' stroke-width='{width}' stroke-dasharray='6 4'");
        self.shape("polyline", &[from, to], &style);
    }

    pub fn block(&mut self, from: Point, to: Point, colour: Colour) {
        self.polygon(vec![from, (to.0, from.1), to, (from.0, to.1)], colour);
    }

    pub fn polygon(&mut self, corners: Vec<Point>, colour: Colour) {
        self.shape("polygon", &corners, &format!("fill='{colour}'"));
    }

    pub fn dot(&mut self, (x, y): Point, colour: Colour) {
        self.shapes += &format!("<circle cx='{x:.1}' cy='{y:.1}' r='3' fill='{colour}'/>");
    }

    /// Rounds, so that the last bit of a platform's logarithm does not show in the file.
    fn shape(&mut self, element: &str, points: &[Point], style: &str) {
        let points: Vec<_> = points.iter().map(|(x, y)| format!("{x:.1},{y:.1}")).collect();
        self.shapes += &format!("<{element} points='{}' {style}/>", points.join(" "));
    }

    pub fn text(&mut self, (x, y): Point, text: &str, lettering: Lettering) {
        let Lettering { size, colour, bold, align, upright } = lettering;
        let weight = if bold { " font-weight='bold'" } else { "" };
        let turn =
            if upright { format!(" transform='rotate(-90 {x:.1} {y:.1})'") } else { "".into() };
        let baseline = y + 0.27 * size;
        self.texts += &format!(
            "<text x='{x:.1}' y='{baseline:.1}' font-size='{size}' fill='{colour}' \
             text-anchor='{align}' xml:space='preserve'{weight}{turn}>{}</text>",
            html_escape::encode_text(&printable(text))
        );
    }

    pub fn svg(&self) -> String {
        let Canvas { width, height, font, shapes, texts } = self;
        format!(
            "<svg xmlns='http://www.w3.org/2000/svg' width='{width}' height='{height}' \
             viewBox='0 0 {width} {height}' font-family='{font}' fill='none' stroke-linejoin='round'>\
             <rect width='{width}' height='{height}' fill='{WHITE}'/>{shapes}{texts}</svg>\n"
        )
    }

    pub fn png(&self) -> Result<Vec<u8>> {
        let tree = self.tree(&[dejavu::sans::regular(), dejavu::sans::bold()])?;
        let mut pixels = tiny_skia::Pixmap::new(self.width * ZOOM, self.height * ZOOM)
            .context("a figure has too many pixels, or none")?;
        let zoom = usvg::Transform::from_scale(ZOOM as f32, ZOOM as f32);
        resvg::render(&tree, zoom, &mut pixels.as_mut());
        let (palette, indices) = index_colours(pixels.data().as_chunks().0);
        let mut png = Vec::new();
        let mut encoder = png::Encoder::new(&mut png, pixels.width(), pixels.height());
        encoder.set_color(png::ColorType::Indexed);
        encoder.set_palette(palette);
        encoder.set_compression(png::Compression::Default);
        encoder.set_filter(png::FilterType::NoFilter);
        encoder.write_header()?.write_image_data(&indices)?;
        Ok(png)
    }

    /// Has no bold face: svg2pdf writes several fonts in a random order, and a redraw would differ.
    pub fn pdf(&self) -> Result<Vec<u8>> {
        let page = svg2pdf::PageOptions { dpi: (72.0 * self.width() / PAGE_WIDTH) as f32 };
        svg2pdf::to_pdf(&self.tree(&[dejavu::sans::regular()])?, Default::default(), page)
            .map_err(|error| anyhow!("cannot make a PDF: {error}"))
    }

    fn tree(&self, fonts: &[&[u8]]) -> Result<usvg::Tree> {
        let mut options = usvg::Options::default();
        fonts.iter().for_each(|font| options.fontdb_mut().load_font_data(font.to_vec()));
        Ok(usvg::Tree::from_str(&self.svg(), &options)?)
    }
}

/// The 256 commonest colours, and the nearest of them to each pixel. Only the blended edges of
/// shapes have others, and with a palette a PNG is an eighth of the size.
fn index_colours(pixels: &[[u8; 4]]) -> (Vec<u8>, Vec<u8>) {
    let runs: Vec<_> = pixels.chunk_by(|a, b| a == b).collect();
    let mut counts = BTreeMap::new();
    runs.iter().for_each(|run| *counts.entry(&run[0][..3]).or_insert(0) += run.len());
    let mut palette: Vec<_> = counts.keys().copied().collect();
    palette.sort_by_cached_key(|colour| Reverse(counts[colour]));
    palette.truncate(256);
    for (colour, nearest) in &mut counts {
        let distance = |other: &[u8]| -> u32 {
            other.iter().zip(*colour).map(|(a, b)| u32::from(a.abs_diff(*b))).sum()
        };
        *nearest = (0..palette.len()).min_by_key(|&index| distance(palette[index])).unwrap_or(0);
    }
    let indices: Vec<_> =
        runs.iter().map(|run| vec![counts[&run[0][..3]] as u8; run.len()]).collect();
    (palette.concat(), indices.concat())
}
