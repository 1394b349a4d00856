//! One document, rendered as Markdown, as a self-contained HTML page, or for a terminal.
//!
//! A document is given plain text only. Each form escapes all of it, so a name that came from a
//! plan, a commit or a machine can never become markup or a terminal control sequence.

use crate::text::{join, printable};
use html_escape::{encode_double_quoted_attribute, encode_text};
use std::fmt::Display;

/// A title, and the blocks so far in each of the three forms.
#[derive(Default)]
pub struct Document {
    title: String,
    text: Vec<String>,
    markdown: Vec<String>,
    html: String,
    /// The page's links to its sections.
    contents: String,
    /// Whether the page folds each further section under its heading,
    is_folding: bool,
    /// and what must close the last of those.
    unclosed: &'static str,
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

/// What a table shows where there is no value.
pub const ABSENT: &str = "–";

/// One row of a table, each value with its column's heading.
#[derive(Clone, Default)]
pub struct Record {
    fields: Vec<Field>,
    tone: Tone,
}

#[derive(Clone)]
struct Field {
    heading: String,
    value: String,
    is_number: bool,
}

impl Record {
    /// A row that starts with this name.
    pub fn of(heading: &str, name: impl Display) -> Record {
        Record::default().name(heading, name)
    }

    /// Adds a value that is set flush left.
    pub fn name(self, heading: &str, value: impl Display) -> Record {
        self.with(heading, value, false)
    }

    /// Adds a value that is set flush right.
    pub fn number(self, heading: &str, value: impl Display) -> Record {
        self.with(heading, value, true)
    }

    /// Adds the last value. Its tone colours it, or the whole row if that is `Muted`.
    pub fn remark(self, heading: &str, (tone, value): (Tone, impl Display)) -> Record {
        Record { tone, ..self.name(heading, value) }
    }

    fn with(mut self, heading: &str, value: impl Display, is_number: bool) -> Record {
        let (heading, value) = (printable(heading), printable(&value.to_string()));
        self.fields.push(Field { heading, value, is_number });
        self
    }

    fn html(&self, tag: &str) -> String {
        let class = match self.tone {
            Tone::Plain => "",
            Tone::Good => " class=good",
            Tone::Bad => " class=bad",
            Tone::Unsure => " class=unsure",
            Tone::Muted => " class=muted",
        };
        let field = |Field { value, is_number, .. }: &Field| {
            let mut text = encode_text(value);
            // In a narrow window an interval goes under its figure, so that the verdicts stay in view.
            if *is_number && tag == "td" {
                text = text.replace(' ', "\u{a0}").replace("\u{a0}[", " [").into();
            }
            format!("<{tag}{}>{text}</{tag}>", if *is_number { " class=n" } else { "" })
        };
        format!("<tr{class}>{}</tr>", String::from_iter(self.fields.iter().map(field)))
    }
}

/// Each row's values, escaped and padded to the width of their column.
fn padded(rows: &[Record], escape: fn(&str) -> String) -> Vec<Vec<String>> {
    let mut lines = vec![Vec::new(); rows.len()];
    for (column, Field { is_number, .. }) in rows[0].fields.iter().enumerate() {
        let values = Vec::from_iter(rows.iter().map(|row| escape(&row.fields[column].value)));
        let width = values.iter().map(|value| value.chars().count()).fold(2, usize::max).min(100);
        for (line, it) in lines.iter_mut().zip(values) {
            line.push(if *is_number { format!("{it:>width$}") } else { format!("{it:<width$}") });
        }
    }
    lines
}

impl Document {
    pub fn new(title: impl AsRef<str>) -> Document {
        Document { title: printable(title.as_ref()), ..Document::default() }
    }

    fn add(&mut self, text: Option<&str>, markdown: String, html: String) {
        self.text.extend(text.map(str::to_owned));
        self.markdown.push(markdown);
        self.html += &(html + "\n");
    }

    /// Makes the sections that follow details, which a page shows when they are asked for.
    pub fn fold_sections(&mut self) {
        self.is_folding = true;
    }

    pub fn heading(&mut self, text: impl AsRef<str>) {
        let (text, index) = (printable(text.as_ref()), self.markdown.len());
        let title = encode_text(&text);
        let html = if self.is_folding {
            let close = std::mem::replace(&mut self.unclosed, "</details>\n");
            format!("{close}<details><summary><h2>{title}</h2></summary>")
        } else {
            self.contents += &format!("<a href=\"#s{index}\">{title}</a>\n");
            format!("<h2 id=s{index}>{title}</h2>")
        };
        self.add(Some(&text), format!("## {}", markdown_text(&text)), html);
    }

    pub fn subheading(&mut self, text: impl AsRef<str>) {
        let text = printable(text.as_ref());
        let html = format!("<h3>{}</h3>", encode_text(&text));
        self.add(Some(&text), format!("### {}", markdown_text(&text)), html);
    }

    pub fn paragraph(&mut self, text: impl AsRef<str>) {
        let text = printable(text.as_ref());
        self.add(Some(&text), markdown_line(&text), format!("<p>{}</p>", encode_text(&text)));
    }

    /// Adds a list, unless it is empty.
    pub fn list(&mut self, items: impl IntoIterator<Item = impl AsRef<str>>) {
        let items: Vec<_> = items.into_iter().map(|item| printable(item.as_ref())).collect();
        let lines = |line: fn(&str) -> String| join(items.iter().map(|item| line(item)), "\n");
        if !items.is_empty() {
            let text = lines(|item| format!("- {item}"));
            let markdown = lines(|item| format!("- {}", markdown_line(item)));
            let html = lines(|item| format!("<li>{}</li>", encode_text(item)));
            self.add(Some(&text), markdown, format!("<ul>\n{html}\n</ul>"));
        }
    }

    /// Adds a table, unless it is empty. A column with no value in any row is left out.
    pub fn table(&mut self, rows: impl IntoIterator<Item = Record>) {
        let mut rows = Vec::from_iter(rows);
        let Some(Record { mut fields, .. }) = rows.first().cloned() else { return };
        fields.iter_mut().for_each(|field| field.value = field.heading.clone());
        rows.insert(0, Record { fields, tone: Tone::Plain });
        for column in (0..rows[0].fields.len()).rev() {
            if rows[1..].iter().all(|row| row.fields[column].value == ABSENT) {
                rows.iter_mut().for_each(|row| drop(row.fields.remove(column)));
            }
        }
        let text = padded(&rows, str::to_owned).into_iter().map(|line| line.join("  "));
        let text = join(text.map(|line| line.trim_end().to_owned()), "\n");

        let mut lines = padded(&rows, markdown_text);
        let rule = rows[0].fields.iter().zip(&lines[0]).map(|(field, heading)| {
            "-".repeat(heading.chars().count() - 1) + if field.is_number { ":" } else { "-" }
        });
        lines.insert(1, rule.collect());
        let markdown = join(lines.iter().map(|line| format!("| {} |", line.join(" | "))), "\n");

        let html = format!(
            "<div class=scroll><table>\n<thead>{}</thead>\n<tbody>\n{}\n</tbody></table></div>",
            rows[0].html("th"),
            join(rows[1..].iter().map(|row| row.html("td")), "\n")
        );
        self.add(Some(&text), markdown, html);
    }

    /// Adds a figure. Markdown links to `path`, which must need no escaping; HTML embeds `svg`.
    pub fn figure(&mut self, path: &str, caption: &str, svg: &str) {
        let caption = printable(caption);
        let html = format!(
            "<figure><div role=img aria-label=\"{}\">\n{svg}</div>\
             <figcaption>{}</figcaption></figure>",
            encode_double_quoted_attribute(&caption),
            encode_text(&caption)
        );
        self.add(None, format!("![Figure]({path})\n\n{}", markdown_line(&caption)), html);
    }

    /// The blocks without the title and the figures, for a terminal.
    pub fn text(&self) -> String {
        self.text.join("\n\n")
    }

    /// GitHub's Markdown, with the title as a heading of the given level.
    pub fn markdown(&self, level: usize) -> String {
        let title = markdown_text(&self.title);
        format!("{} {title}\n\n{}\n", "#".repeat(level), self.markdown.join("\n\n"))
    }

    /// A page that needs no other file and runs no script.
    pub fn html(&self) -> String {
        let (title, Document { contents, html, unclosed, .. }) = (encode_text(&self.title), self);
        format!(
            "<!doctype html>\n<html lang=en>\n<head>\n<meta charset=utf-8>\n\
             <meta name=viewport content=\"width=device-width, initial-scale=1\">\n\
             <title>{title}</title>\n<style>\n{}</style>\n</head>\n<body>\n<h1>{title}</h1>\n\
             <nav>\n{contents}</nav>\n{html}{unclosed}</body>\n</html>\n",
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
        let row = Record::of("name", name).number("ratio", "1.5 [1, 2]").number("unused", ABSENT);
        let mut document = Document::new("Title");
        document.paragraph(name);
        document.table([row]);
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
