//! The specification files of a plan's variants, of which a study keeps copies.

use super::Plan;
use crate::io;
use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};
use std::collections::BTreeMap;
use std::path::Path;

/// Where a study keeps them, in a folder for each variant.
pub const FOLDER: &str = "specs";

impl Plan {
    /// Reads the files, whose paths start from `dir`, and renames them as a study stores them.
    pub(crate) fn read_specs(&mut self, dir: &Path) -> Result<()> {
        self.specs.clear();
        for (name, custom) in &mut self.custom {
            for file in &mut custom.check {
                let path = Path::new(".").join(dir).join(&*file);
                let path = path.strip_prefix(".").unwrap_or(&path);
                let text =
                    io::read_text(path).with_context(|| format!("in the variant `{name}`"))?;
                let last = path.file_name().unwrap_or_default().display();
                *file = format!("{FOLDER}/{name}/{last}");
                let is_new = self.specs.insert(file.clone(), text).is_none();
                ensure!(is_new, "the variant `{name}` checks two files named {last}");
            }
        }
        Ok(())
    }

    /// The SHA-256 of each file, by its path in a study.
    pub(super) fn spec_digests(&self) -> BTreeMap<String, String> {
        let digest = |text: &str| format!("{:x}", Sha256::digest(text));
        self.specs.iter().map(|(file, text)| (file.clone(), digest(text))).collect()
    }
}
