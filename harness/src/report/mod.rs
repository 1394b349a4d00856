//! report

/// Writes a study's derived files, and gives its closing table.
pub fn write(dir: &std::path::Path) -> anyhow::Result<String> {
    let json = crate::study::Study::open(dir)?.summary().to_json();
    std::fs::write(dir.join("summary.json"), &json)?;
    Ok(json)
}
