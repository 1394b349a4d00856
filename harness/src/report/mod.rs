//! Everything that is derived from a stored study: `summary.json`, the report and its figures.
//!
//! The output depends on the study's files alone, not on the clock, the machine or the folder's
//! name, so writing it again gives the same bytes.

pub mod curves;
pub mod document;
pub mod export;
pub mod figure;
mod lead;
mod metrics;
mod model;
mod overview;
mod paper;
pub mod select;
pub mod setup;
mod timeline;
pub mod words;
mod workload;

use crate::group::distinct;
use crate::io::save;
use crate::study::{Study, Summary};
use crate::text::join;
use anyhow::Result;
use document::Document;
use figure::Figure;
use select::Words;
use std::collections::HashSet;
use std::path::Path;

/// Writes the derived files of the study in `dir`, and returns its closing table. With `only`,
/// the pages and the table have just the ratios that some of those words pick.
pub fn write(dir: &Path, only: &[Words]) -> Result<String> {
    let study = Study::open_any(dir)?;
    let mut summary = study.summary();
    let json = summary.to_json();
    select::keep_only(&mut summary, only)?;
    save(&dir.join("summary.json"), json)?;
    let mut pages = Pages::new(dir, format!("protoll study: {}", summary.name));
    if !only.is_empty() {
        let only = join(only, " or ");
        pages.document.paragraph(format!("This shows only the ratios with {only}."));
    }
    compose(&mut pages, &study, &summary)?;
    pages.save("report.md", "index.html")?;

    let mut closing = Document::new("");
    overview::table(&mut closing, &summary);
    overview::commands(&mut closing, &study, &summary);
    overview::tally(&mut closing, &summary);
    timeline::sentence(&mut closing, &study, &summary);
    Ok(closing.text())
}

fn compose(pages: &mut Pages, study: &Study, summary: &Summary) -> Result<()> {
    // The first screen: the finding, one figure and one table.
    overview::commands(&mut pages.document, study, summary);
    let is_paper = summary.name == "paper";
    match is_paper {
        true => paper::finding(&mut pages.document, summary),
        false => overview::tally(&mut pages.document, summary),
    }
    setup::opening(&mut pages.document, study, summary);
    timeline::sentence(&mut pages.document, study, summary);
    let subjects = summary.comparisons.iter().filter(|found| select::is_subject(found));
    match distinct(subjects.map(|found| found.variant.as_str()))[..] {
        _ if is_paper => {
            lead::of_one(pages, "paper-kernels", summary, paper::MONITOR, paper::claim_line())?
        }
        [only] => {
            lead::of_one(pages, "overhead", summary, only, curves::budget_line(summary.budget))?
        }
        _ => {}
    }
    lead::of_several(pages, summary)?;
    let is_all = overview::short_table(&mut pages.document, summary);

    pages.document.fold_sections();
    if is_paper {
        paper::section(pages, study, summary)?;
    }
    model::projection(pages, summary);
    model::grain(pages, summary)?;
    lead::side_by_side(pages, summary);
    if is_paper || !is_all {
        pages.document.heading("Verdicts");
        overview::tally(&mut pages.document, summary);
        overview::table(&mut pages.document, summary);
    }
    workload::sections(pages, study, summary)?;
    metrics::section(pages, summary)?;
    timeline::section(pages, summary)?;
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

    /// Saves a figure as SVG, PNG and PDF, and adds it to the document, unless it has no panel.
    pub fn figure(&mut self, name: &str, caption: &str, mut figure: Figure) -> Result<()> {
        figure.rows.retain(|row| !row.panels.is_empty());
        if figure.rows.is_empty() {
            return Ok(());
        }
        let mut name = name.to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        // Two workloads' names may differ only in what that leaves out.
        if self.figures.contains(&name) {
            name += &format!("_{}", self.figures.len());
        }
        self.figures.insert(name.clone());
        let path = |extension| format!("figures/{name}.{extension}");
        let canvas = figure.draw();
        let svg = canvas.svg();
        save(&self.dir.join(path("svg")), &svg)?;
        save(&self.dir.join(path("png")), canvas.png()?)?;
        save(&self.dir.join(path("pdf")), figure.draw_for_print().pdf()?)?;
        self.document.figure(&path("svg"), caption, &svg);
        Ok(())
    }

    pub fn save(&self, markdown: &str, html: &str) -> Result<()> {
        save(&self.dir.join(markdown), self.document.markdown(1))?;
        save(&self.dir.join(html), self.document.html())
    }
}
