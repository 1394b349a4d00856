//! Finding the files of a package, and what its `go.mod` says about it.

use crate::go::syntax::{File, is_built};
use crate::go::{Error, library};
use std::io::Read;
use std::path::{Path, PathBuf};

/// The most source in one package.
const MAX_BYTES: usize = 16 << 20;

/// The text of one package.
pub struct Sources {
    pub(crate) name: String,
    pub(crate) files: Vec<File>,
    /// The path by which its own tests import it.
    import_path: Option<String>,
    /// Whether its module is for a Go before 1.22, where iterations share a loop's variables.
    pub(crate) old_loops: bool,
}

impl Sources {
    /// One file, which is called `name` in messages.
    pub fn file(name: &str, text: &str) -> Sources {
        Sources {
            name: name.to_owned(),
            files: vec![File::new(name, text)],
            import_path: None,
            old_loops: false,
        }
    }

    /// One file, or the files of a folder that `go test` would build on linux/amd64.
    pub fn read(path: &Path) -> Result<Sources, Error> {
        let name = path.display().to_string();
        let cannot_read =
            |path: &Path, error| Error::plain(format!("cannot read {}: {error}", path.display()));
        let mut paths = vec![path.to_owned()];
        if path.is_dir() {
            let listing = path
                .read_dir()
                .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
            paths = listing.map_err(|error| cannot_read(path, error))?;
            paths.retain(|path: &PathBuf| path.is_file() && is_built(&file_name(path), ""));
            paths.sort();
        }
        let (mut files, mut room) = (Vec::new(), MAX_BYTES);
        for file in paths {
            let mut bytes = Vec::new();
            let read = std::fs::File::open(&file)
                .and_then(|input| input.take(room as u64 + 1).read_to_end(&mut bytes));
            room = room.checked_sub(read.map_err(|error| cannot_read(&file, error))?).ok_or_else(
                || Error::plain(format!("{name} is larger than the limit of {MAX_BYTES} bytes")),
            )?;
            let text = str::from_utf8(&bytes)
                .map_err(|_| Error::plain(format!("{} is not UTF-8 text", file.display())))?;
            if file == path || is_built(&file_name(&file), text) {
                files.push(File::new(&file.display().to_string(), text));
            }
        }
        if files.is_empty() {
            return Err(Error::plain(format!(
                "{name} has no .go files that are built on linux/amd64"
            )));
        }
        let mut sources = Sources { name, files, import_path: None, old_loops: false };
        sources.read_module(path);
        Ok(sources)
    }

    /// The names of its files.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.files.iter().map(|file| file.name.as_str())
    }

    fn read_module(&mut self, path: &Path) -> Option<()> {
        let path = path.canonicalize().ok()?;
        let folder = if path.is_dir() { &path } else { path.parent()? };
        let (root, text) = folder
            .ancestors()
            .find_map(|at| Some((at, std::fs::read_to_string(at.join("go.mod")).ok()?)))?;
        let directive = |wanted| {
            text.lines().find_map(|line| {
                let mut words = line.split_whitespace();
                (words.next() == Some(wanted)).then(|| words.next())?
            })
        };
        let minor = directive("go")
            .map_or(Some(16), |version| version.split(['.', 'r', 'b']).nth(1)?.parse::<u32>().ok());
        self.old_loops = minor.is_some_and(|minor| minor < 22);
        let module = directive("module")?.trim_matches('"');
        let below = folder.strip_prefix(root).ok()?.iter().filter_map(|part| part.to_str());
        let parts: Vec<&str> =
            Some(module).filter(|&module| module != "std").into_iter().chain(below).collect();
        self.import_path = Some(parts.join("/"));
        Some(())
    }

    /// The import path of each file's package. A folder may hold a package `p` and its tests `p_test`.
    pub(crate) fn import_paths(&self, trees: &[gosyn::ast::File]) -> Vec<String> {
        let imports = || {
            trees
                .iter()
                .flat_map(|tree| &tree.imports)
                .map(|import| import.path.value.trim_matches(['"', '`']))
        };
        let path_of = |name: &str| {
            let guess = || imports().find(|path| path.rsplit('/').next() == Some(name));
            let path = self.import_path.as_deref().or_else(guess);
            // A package that has a model is known to its importers by that model alone.
            let path =
                path.filter(|path| !name.ends_with("_test") && library::source(path).is_none());
            path.map_or_else(|| format!("./{name}"), str::to_owned)
        };
        trees.iter().map(|tree| path_of(&tree.pkg_name.name)).collect()
    }
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
