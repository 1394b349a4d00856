//! One document, rendered as Markdown, as a self-contained HTML page, or for a terminal.
//!
//! A document holds plain text only. Each renderer escapes all of it, so a name that came from a
//! plan, a commit or a machine can never become markup or a terminal control sequence.

use crate::text::printable;
use html_escape::{encode_double_quoted_attribute, encode_text};

/// A titled sequence of blocks.
pub struct Document {
    title: String,
    blocks: Vec<Block>,
    /// From this block on, HTML folds each section under its heading.
    folded_from: Option<usize>,
}

enum Block {
    Heading(String),
    Subheading(String),
    Paragraph(String),
    List(Vec<String>),
    Table(Table),
    Figure { path: String, caption: String, svg: String },
}

/// What a value means for the reader. It adds colour in HTML; the words always say it too.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tone {
    #[default]
    Plain,
    Good,
    Bad,
    Unsure,
    Muted,
}

/// One row of a table. The tone colours the last value, or the whole row if it is `Muted`.
struct Row {
    values: Vec<String>,
    tone: Tone,
}

/// A table whose first columns are names, set flush left, followed by numbers, set flush right.
pub struct Table {
    headings: Vec<String>,
    numbers: std::ops::Range<usize>,
    rows: Vec<Row>,
}

/// What a table shows where there is no value.
pub const ABSENT: &str = "–";

impl Table {
    /// A table with columns of `names`, then of `numbers`, then of `remarks`.
    pub fn new(names: &[&str], numbers: &[&str], remarks: &[&str]) -> Table {
        Table {
            headings: [names, numbers, remarks].concat().into_iter().map(printable).collect(),
            numbers: names.len()..names.len() + numbers.len(),
            rows: Vec::new(),
        }
    }

    pub fn row(&mut self, tone: Tone, values: impl IntoIterator<Item = impl AsRef<str>>) {
        let values: Vec<_> = values.into_iter().map(|value| printable(value.as_ref())).collect();
        assert_eq!(values.len(), self.headings.len(), "a row has one value for each column");
        self.rows.push(Row { values, tone });
    }

    /// The columns worth showing: those with a value in some row.
    fn columns(&self) -> Vec<usize> {
        let filled = |&column: &usize| self.rows.iter().any(|row| row.values[column] != ABSENT);
        (0..self.headings.len()).filter(filled).collect()
    }

    /// The headings and then each row, escaped and padded to the width of each column.
    fn padded(&self, escape: fn(&str) -> String) -> Vec<Vec<String>> {
        let lines = || std::iter::once(&self.headings).chain(self.rows.iter().map(|r| &r.values));
        let mut padded = vec![Vec::new(); self.rows.len() + 1];
        for column in self.columns() {
            let values: Vec<_> = lines().map(|line| escape(&line[column])).collect();
            let widest = values.iter().map(|value| value.chars().count()).max();
            let width = widest.unwrap_or(0).clamp(2, 100);
            for (line, value) in padded.iter_mut().zip(values) {
                line.push(if self.numbers.contains(&column) {
                    format!("{value:>width$}")
                } else {
                    format!("{value:<width$}")
                });
            }
        }
        padded
    }

    fn text(&self) -> String {
        let line = |values: &Vec<String>| values.join("  ").trim_end().to_owned();
        self.padded(str::to_owned).iter().map(line).collect::<Vec<_>>().join("\n")
    }

    fn markdown(&self) -> String {
        let mut lines = self.padded(markdown_text);
        let rule = self.columns().into_iter().zip(&lines[0]).map(|(column, heading)| {
            let end = if self.numbers.contains(&column) { ':' } else { '-' };
            format!("{}{end}", "-".repeat(heading.chars().count() - 1))
        });
        lines.insert(1, rule.collect());
        lines.iter().map(|line| format!("| {} |", line.join(" | "))).collect::<Vec<_>>().join("\n")
    }

    fn html(&self) -> String {
        let columns = self.columns();
        let line = |tag: &str, values: &[String]| -> String {
            let value = |&column: &usize| {
                let (mut text, is_number) =
                    (encode_text(&values[column]), self.numbers.contains(&column));
                // In a narrow window an interval goes under its figure, so that the verdicts stay in view.
                if is_number && tag == "td" {
                    text = text.replace(' ', "\u{a0}").replace("\u{a0}[", " [").into();
                }
                format!("<{tag}{}>{text}</{tag}>", if is_number { " class=n" } else { "" })
            };
            columns.iter().map(value).collect()
        };
        let mut html = format!(
            "<div class=scroll><table>\n<thead><tr>{}</tr></thead>\n<tbody>\n",
            line("th", &self.headings)
        );
        for row in &self.rows {
            let class = match row.tone {
                Tone::Plain => "",
                Tone::Good => " class=good",
                Tone::Bad => " class=bad",
                Tone::Unsure => " class=unsure",
                Tone::Muted => " class=muted",
            };
            html += &format!("<tr{class}>{}</tr>\n", line("td", &row.values));
        }
        html + "</tbody></table></div>"
    }
}

impl Document {
    pub fn new(title: impl AsRef<str>) -> Document {
        Document { title: printable(title.as_ref()), blocks: Vec::new(), folded_from: None }
    }

    /// Makes the sections that follow details, which a page shows when they are asked for.
    pub fn fold_sections(&mut self) {
        self.folded_from = Some(self.blocks.len());
    }

    pub fn heading(&mut self, text: impl AsRef<str>) {
        self.blocks.push(Block::Heading(printable(text.as_ref())));
    }

    pub fn subheading(&mut self, text: impl AsRef<str>) {
        self.blocks.push(Block::Subheading(printable(text.as_ref())));
    }

    pub fn paragraph(&mut self, text: impl AsRef<str>) {
        self.blocks.push(Block::Paragraph(printable(text.as_ref())));
    }

    /// Adds a list, unless it is empty.
    pub fn list(&mut self, items: impl IntoIterator<Item = impl AsRef<str>>) {
        let items: Vec<_> = items.into_iter().map(|item| printable(item.as_ref())).collect();
        if !items.is_empty() {
            self.blocks.push(Block::List(items));
        }
    }

    /// Adds a table, unless it is empty.
    pub fn table(&mut self, table: Table) {
        if !table.rows.is_empty() {
            self.blocks.push(Block::Table(table));
        }
    }

    /// Adds a figure. Markdown links to `path`, which must need no escaping; HTML embeds `svg`.
    pub fn figure(&mut self, path: String, caption: &str, svg: String) {
        self.blocks.push(Block::Figure { path, caption: printable(caption), svg });
    }

    /// The blocks without the title and the figures, for a terminal.
    pub fn text(&self) -> String {
        let blocks = self.blocks.iter().filter_map(|block| match block {
            Block::Heading(text) | Block::Subheading(text) | Block::Paragraph(text) => {
                Some(text.clone())
            }
            Block::List(items) => Some(format!("- {}", items.join("\n- "))),
            Block::Table(table) => Some(table.text()),
            Block::Figure { .. } => None,
        });
        blocks.collect::<Vec<_>>().join("\n\n")
    }

    /// GitHub's Markdown, with the title as a heading of the given level.
    pub fn markdown(&self, level: usize) -> String {
        let heading =
            |below, text| format!("{} {}", "#".repeat(level + below), markdown_text(text));
        let mut parts = vec![heading(0, &self.title)];
        parts.extend(self.blocks.iter().map(|block| match block {
            Block::Heading(text) => heading(1, text),
            Block::Subheading(text) => heading(2, text),
            Block::Paragraph(text) => markdown_line(text),
            Block::List(items) => {
                let items: Vec<_> = items.iter().map(|item| markdown_line(item)).collect();
                format!("- {}", items.join("\n- "))
            }
            Block::Table(table) => table.markdown(),
            Block::Figure { path, caption, .. } => {
                format!("![Figure]({path})\n\n{}", markdown_line(caption))
            }
        }));
        parts.join("\n\n") + "\n"
    }

    /// A page that needs no other file and runs no script.
    pub fn html(&self) -> String {
        let title = encode_text(&self.title);
        let mut contents = String::new();
        let (mut body, mut unclosed) = (String::new(), "");
        for (index, block) in self.blocks.iter().enumerate() {
            body += &match block {
                Block::Heading(text) if self.folded_from.is_some_and(|first| index >= first) => {
                    let close = std::mem::replace(&mut unclosed, "</details>\n");
                    format!("{close}<details><summary><h2>{}</h2></summary>", encode_text(text))
                }
                Block::Heading(text) => {
                    let text = encode_text(text);
                    contents += &format!("<a href=\"#s{index}\">{text}</a>\n");
                    format!("<h2 id=s{index}>{text}</h2>")
                }
                Block::Subheading(text) => format!("<h3>{}</h3>", encode_text(text)),
                Block::Paragraph(text) => format!("<p>{}</p>", encode_text(text)),
                Block::List(items) => {
                    let item = |item| format!("<li>{}</li>\n", encode_text(item));
                    format!("<ul>\n{}</ul>", items.iter().map(item).collect::<String>())
                }
                Block::Table(table) => table.html(),
                Block::Figure { caption, svg, .. } => format!(
                    "<figure><div role=img aria-label=\"{}\">\n{svg}</div>\
                     <figcaption>{}</figcaption></figure>",
                    encode_double_quoted_attribute(caption),
                    encode_text(caption)
                ),
            };
            body.push('\n');
        }
        format!(
            "<!doctype html>\n<html lang=en>\n<head>\n<meta charset=utf-8>\n\
             <meta name=viewport content=\"width=device-width, initial-scale=1\">\n\
             <title>{title}</title>\n<style>\n{}</style>\n</head>\n<body>\n<h1>{title}</h1>\n\
             <nav>\n{contents}</nav>\n{body}{unclosed}</body>\n</html>\n",
            include_str!("style.css")
        )
    }
}

/// Escapes text within a line. Brackets stay as they are unless they could end a link.
fn markdown_text(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    let mut previous = ' ';
    for c in text.chars() {
        match c {
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '&' => escaped += "&amp;",
            '\\' | '`' | '*' | '_' | '|' | '~' | '$' | '#' => escaped.extend(['\\', c]),
            '(' | '[' | ':' if previous == ']' => escaped.extend(['\\', c]),
            _ => escaped.push(c),
        }
        previous = c;
    }
    escaped
}

/// Escapes text that starts a line, where it could also open a list or underline a heading.
fn markdown_line(text: &str) -> String {
    let mut line = markdown_text(text.trim_start());
    let digits = line.bytes().take_while(u8::is_ascii_digit).count();
    let markers: &[&str] = if digits == 0 { &["=", "-", "+"] } else { &[". ", ") "] };
    if markers.iter().any(|marker| line[digits..].starts_with(marker)) {
        line.insert(digits, '\\');
    }
    line
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample(name: &str) -> Document {
        let mut table = Table::new(&["name"], &["ratio", "unused"], &[]);
        table.row(Tone::Good, [name, "1.5 [1, 2]", ABSENT]);
        let mut document = Document::new("Title");
        document.paragraph(name);
        document.table(table);
        document
    }

    #[test]
    fn markdown_keeps_names_as_text() {
        assert_eq!(
            sample("=<b>|[x](y)\n\"").markdown(1),
            "# Title\n\n\\=&lt;b&gt;\\|[x]\\(y) \"\n\n\
             | name                  |      ratio |\n\
             | --------------------- | ---------: |\n\
             | =&lt;b&gt;\\|[x]\\(y) \" | 1.5 [1, 2] |\n"
        );
        assert_eq!(markdown_line("1. a"), "1\\. a");
        assert_eq!(markdown_line("1.5 a"), "1.5 a");
    }

    #[test]
    fn html_keeps_names_as_text() {
        let html = sample("<script>&").html();
        assert_eq!(html.matches("&lt;script&gt;&amp;").count(), 2);
        assert!(!html.contains("<script>"));
    }

    #[test]
    fn a_terminal_gets_aligned_columns_and_no_control_sequence() {
        assert_eq!(
            sample("\x1b[2J").text(),
            "\\u{1b}[2J\n\nname            ratio\n\\u{1b}[2J  1.5 [1, 2]"
        );
    }
}
