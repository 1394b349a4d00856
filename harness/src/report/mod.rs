//! Everything that is derived from a stored study: `summary.json`, the report and its figures.
//!
//! The output depends on the study's files alone, not on the clock, the machine or the folder's
//! name, so writing it again gives the same bytes.

pub mod curves;
pub mod document;
pub mod export;
pub mod figure;
mod monitors;
mod overview;
mod paper;
pub mod select;
pub mod setup;
pub mod words;
mod workload;

use crate::study::{Study, Summary};
use anyhow::{Context, Result};
use document::Document;
use figure::Figure;
use std::collections::HashSet;
use std::fs;
use std::path::Path;

/// Writes the derived files of the study in `dir`, and returns its closing table.
pub fn write(dir: &Path) -> Result<String> {
    let study = Study::open_any(dir)?;
    let summary = study.summary();
    save(&dir.join("summary.json"), summary.to_json())?;
    let mut pages = Pages::new(dir, format!("protoll study: {}", summary.name));
    compose(&mut pages, &study, &summary)?;
    pages.save("report.md", "index.html")?;

    let mut closing = Document::new("");
    overview::table(&mut closing, &summary);
    overview::tally(&mut closing, &summary);
    Ok(closing.text())
}

fn compose(pages: &mut Pages, study: &Study, summary: &Summary) -> Result<()> {
    setup::opening(&mut pages.document, study, summary);
    if summary.name == "paper" {
        paper::section(pages, study, summary)?;
    }
    monitors::section(pages, summary)?;
    pages.document.heading("Verdicts");
    overview::tally(&mut pages.document, summary);
    overview::table(&mut pages.document, summary);
    workload::sections(pages, study, summary)?;
    setup::section(&mut pages.document, study);
    Ok(())
}

/// A document on its way into a folder, with its figures in `figures/`.
pub struct Pages<'a> {
    dir: &'a Path,
    pub document: Document,
    figures: HashSet<String>,
}

impl Pages<'_> {
    pub fn new(dir: &Path, title: String) -> Pages<'_> {
        Pages { dir, document: Document::new(title), figures: HashSet::new() }
    }

    /// Saves a figure as SVG and PNG, and adds it to the document.
    pub fn figure(&mut self, name: &str, caption: &str, figure: &Figure) -> Result<()> {
        let mut name = name.to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        // Two workloads' names may differ only in what that leaves out.
        if self.figures.contains(&name) {
            name += &format!("_{}", self.figures.len());
        }
        self.figures.insert(name.clone());
        let path = |extension| format!("figures/{name}.{extension}");
        let canvas = figure.draw();
        let svg = canvas.svg()?;
        save(&self.dir.join(path("svg")), &svg)?;
        save(&self.dir.join(path("png")), canvas.png()?)?;
        self.document.figure(path("svg"), caption, svg);
        Ok(())
    }

    pub fn save(&self, markdown: &str, html: &str) -> Result<()> {
        save(&self.dir.join(markdown), self.document.markdown(1))?;
        save(&self.dir.join(html), self.document.html())
    }
}

fn save(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    let folder = path.parent().map_or(Ok(()), fs::create_dir_all);
    let written = folder.and_then(|()| fs::write(path, contents));
    written.with_context(|| format!("cannot write {}", path.display()))
}
