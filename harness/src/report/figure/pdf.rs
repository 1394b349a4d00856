//! A canvas as a vector PDF, 12 cm wide, with the letters that it uses embedded.

use super::canvas::{Canvas, Lettering, Point, Shape};
use anyhow::{Result, anyhow};
use pdf_writer::types::{CidFontType, FontFlags, LineJoinStyle, SystemInfo, UnicodeCmap};
use pdf_writer::{Content, Filter, Name, Pdf, Rect, Ref, Str};
use plotters::style::{RGBColor, text_anchor::HPos};
use std::collections::BTreeMap;

/// 12 cm, in points.
pub const PAGE_WIDTH: f64 = 12.0 / 2.54 * 72.0;

const IDENTITY: SystemInfo =
    SystemInfo { registry: Str(b"Adobe"), ordering: Str(b"Identity"), supplement: 0 };

/// One face, and the glyphs of it that the page has used.
struct Font {
    /// A subset's name starts with a tag of six capitals.
    name: Name<'static>,
    file: &'static [u8],
    face: ttf_parser::Face<'static>,
    numbers: subsetter::GlyphRemapper,
    letters: BTreeMap<u16, char>,
}

impl Canvas {
    pub fn pdf(&self) -> Result<Vec<u8>> {
        let mut fonts = [
            Font::new(b"PROTOL+DejaVuSans", dejavu::sans::regular())?,
            Font::new(b"PROTOL+DejaVuSans-Bold", dejavu::sans::bold())?,
        ];
        let scale = (PAGE_WIDTH / self.width()) as f32;
        let height = self.height() as f32 * scale;
        let mut content = Content::new();
        // A canvas counts from the top.
        content.transform([scale, 0.0, 0.0, -scale, 0.0, height]);
        content.set_line_join(LineJoinStyle::RoundJoin);
        self.shapes().iter().for_each(|shape| paint(&mut content, shape, &mut fonts));

        let mut pdf = Pdf::new();
        pdf.set_version(1, 4);
        let mut next = Ref::new(1);
        let [catalog, tree, page, stream] = [(); 4].map(|()| next.bump());
        let [regular, bold] = fonts.each_ref().map(|font| font.embed(&mut pdf, &mut next));
        pdf.catalog(catalog).pages(tree);
        pdf.pages(tree).kids([page]).count(1);
        pdf.page(page)
            .parent(tree)
            .media_box(Rect::new(0.0, 0.0, PAGE_WIDTH as f32, height))
            .contents(stream)
            .resources()
            .fonts()
            .pair(fonts[0].name, regular?)
            .pair(fonts[1].name, bold?);
        pdf.stream(stream, &deflate(&content.finish())).filter(Filter::FlateDecode);
        Ok(pdf.finish())
    }
}

fn paint(content: &mut Content, shape: &Shape, fonts: &mut [Font; 2]) {
    let levels = |RGBColor(red, green, blue)| [red, green, blue].map(|it| f32::from(it) / 255.0);
    let (Shape::Path { colour, .. }
    | Shape::Block { colour, .. }
    | Shape::Polygon { colour, .. }
    | Shape::Text { lettering: Lettering { colour, .. }, .. }) = shape;
    let [red, green, blue] = levels(*colour);
    content.set_fill_rgb(red, green, blue);
    match shape {
        Shape::Path { points, width, .. } => {
            content.set_stroke_rgb(red, green, blue).set_line_width(*width as f32);
            trace(content, points).stroke()
        }
        Shape::Block { from, to, .. } => {
            trace(content, &[*from, (to.0, from.1), *to, (from.0, to.1)]).fill_nonzero()
        }
        Shape::Polygon { corners, .. } => trace(content, corners).fill_nonzero(),
        Shape::Text { at: (x, y), text, lettering } => {
            let along = match lettering.align {
                HPos::Left => 0.0,
                HPos::Center => -lettering.width(text) / 2.0,
                HPos::Right => -lettering.width(text),
            };
            // From the middle of the lower-case letters to the baseline.
            let down = 0.27 * lettering.size;
            let matrix = match lettering.upright {
                true => [0.0, -1.0, -1.0, 0.0, x + down, y - along],
                false => [1.0, 0.0, 0.0, -1.0, x + along, y + down],
            };
            let font = &mut fonts[usize::from(lettering.bold)];
            content.begin_text().set_font(font.name, lettering.size as f32);
            content.set_text_matrix(matrix.map(short)).show(Str(&font.encode(text))).end_text()
        }
    };
}

fn trace<'a>(content: &'a mut Content, points: &[Point]) -> &'a mut Content {
    content.move_to(short(points[0].0), short(points[0].1));
    points[1..].iter().fold(content, |content, &(x, y)| content.line_to(short(x), short(y)))
}

/// Rounded, so that the last bit of a platform's logarithm does not show in the file.
fn short(coordinate: f64) -> f32 {
    (coordinate * 10.0).round() as f32 / 10.0
}

fn deflate(bytes: &[u8]) -> Vec<u8> {
    miniz_oxide::deflate::compress_to_vec_zlib(bytes, 6)
}

impl Font {
    fn new(name: &'static [u8], file: &'static [u8]) -> Result<Font> {
        let face = ttf_parser::Face::parse(file, 0).map_err(|error| anyhow!("{error}"))?;
        let (numbers, letters) = (subsetter::GlyphRemapper::new(), BTreeMap::new());
        Ok(Font { name: Name(name), file, face, numbers, letters })
    }

    /// Two bytes for each letter: its glyph's number in the subset.
    fn encode(&mut self, text: &str) -> Vec<u8> {
        let number = |letter| {
            let number = self.numbers.remap(self.face.glyph_index(letter).unwrap_or_default().0);
            self.letters.insert(number, letter);
            number.to_be_bytes()
        };
        text.chars().flat_map(number).collect()
    }

    fn embed(&self, pdf: &mut Pdf, next: &mut Ref) -> Result<Ref> {
        let [font, glyphs, descriptor, file, letters] = [(); 5].map(|()| next.bump());
        let thousandths = |units: i32| units as f32 * 1000.0 / f32::from(self.face.units_per_em());
        let advance = |glyph| self.face.glyph_hor_advance(ttf_parser::GlyphId(glyph)).unwrap_or(0);
        pdf.type0_font(font)
            .base_font(self.name)
            .encoding_predefined(Name(b"Identity-H"))
            .descendant_font(glyphs)
            .to_unicode(letters);
        pdf.cid_font(glyphs)
            .subtype(CidFontType::Type2)
            .base_font(self.name)
            .system_info(IDENTITY)
            .font_descriptor(descriptor)
            .cid_to_gid_map_predefined(Name(b"Identity"))
            .widths()
            .consecutive(0, self.numbers.remapped_gids().map(|it| thousandths(advance(it).into())));
        let ttf_parser::Rect { x_min, y_min, x_max, y_max } = self.face.global_bounding_box();
        let [left, bottom, right, top, ascent, descent] =
            [x_min, y_min, x_max, y_max, self.face.ascender(), self.face.descender()]
                .map(|units| thousandths(units.into()));
        pdf.font_descriptor(descriptor)
            .name(self.name)
            .flags(FontFlags::SYMBOLIC)
            .bbox(Rect::new(left, bottom, right, top))
            .italic_angle(0.0)
            .ascent(ascent)
            .descent(descent)
            .cap_height(ascent)
            .stem_v(80.0)
            .font_file2(file);
        let subset =
            subsetter::subset(self.file, 0, &self.numbers).map_err(|it| anyhow!("{it}"))?;
        pdf.stream(file, &deflate(&subset)).filter(Filter::FlateDecode);
        let mut map = UnicodeCmap::new(Name(b"Letters"), IDENTITY);
        self.letters.iter().for_each(|(&number, &letter)| map.pair(number, letter));
        pdf.cmap(letters, &map.finish());
        Ok(font)
    }
}
