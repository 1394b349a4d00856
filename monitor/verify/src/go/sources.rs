//! Finding the files of a package and of the others in its module, and what `go.mod` says of them.

use crate::go::syntax::{File, imports, is_built};
use crate::go::{Error, library};
use std::io::Read;
use std::path::{Path, PathBuf};

/// The most source in one package, with those that it imports.
const MAX_BYTES: usize = 16 << 20;

/// The text of one package.
pub struct Sources {
    pub(crate) name: String,
    pub(crate) files: Vec<File>,
    /// What the names of its entries start with, if it is one of several.
    pub(crate) prefix: Option<String>,
    module: Option<Module>,
    /// How many more bytes may be read.
    room: usize,
}

struct Module {
    /// The folder of its `go.mod`, spelt as the user spelt the package's.
    root: PathBuf,
    path: String,
    /// The import path of the package.
    package: String,
    /// The 22 of `go 1.22`.
    minor_version: Option<u32>,
}

impl Sources {
    /// One file, which is called `name` in messages.
    pub fn file(name: &str, text: &str) -> Sources {
        Sources { files: vec![File::new(name, text)], ..Sources::empty(name.to_owned()) }
    }

    fn empty(name: String) -> Sources {
        Sources { name, files: Vec::new(), prefix: None, module: None, room: MAX_BYTES }
    }

    /// One file, or the files of a folder that `go test` would build on linux/amd64.
    pub fn read(path: &Path) -> Result<Sources, Error> {
        Sources::read_any(path)?.ok_or_else(|| no_files(path))
    }

    /// The same, but `FOLDER/...` stands for every package in or below that folder, as it does for Go.
    pub fn read_all(path: &Path) -> Result<Vec<Sources>, Error> {
        let Some(top) = path.parent().filter(|_| path.ends_with("...")) else {
            return Ok(vec![Sources::read(path)?]);
        };
        let top = or_here(top);
        let (mut all, mut pending) = (Vec::new(), vec![top.to_owned()]);
        while let Some(folder) = pending.pop() {
            pending.extend(list(&folder)?.into_iter().rev().filter(|below| {
                let name = file_name(below);
                let is_left_out = name.starts_with(['.', '_'])
                    || ["testdata", "vendor"].contains(&&*name)
                    || below.join("go.mod").is_file();
                below.is_dir() && !below.is_symlink() && !is_left_out
            }));
            let below = folder.strip_prefix(top).unwrap_or(&folder).display().to_string();
            let prefix = Some(if below.is_empty() { below } else { below + "." });
            all.extend(Sources::read_any(&folder)?.map(|it| Sources { prefix, ..it }));
        }
        if all.is_empty() { Err(no_files(path)) } else { Ok(all) }
    }

    fn read_any(path: &Path) -> Result<Option<Sources>, Error> {
        let mut sources = Sources::empty(path.display().to_string());
        sources.files = match path.is_dir() {
            true => sources.read_folder(path, true)?,
            false => vec![sources.read_file(path)?],
        };
        sources.module = Module::around(path);
        Ok(Some(sources).filter(|sources| !sources.files.is_empty()))
    }

    fn read_folder(&mut self, folder: &Path, with_tests: bool) -> Result<Vec<File>, Error> {
        let mut files = Vec::new();
        for path in list(folder)? {
            let name = file_name(&path);
            if path.is_file() && is_built(&name, "") && (with_tests || !name.ends_with("_test.go"))
            {
                let file = self.read_file(&path)?;
                files.extend(is_built(&name, &file.text).then_some(file));
            }
        }
        Ok(files)
    }

    fn read_file(&mut self, path: &Path) -> Result<File, Error> {
        let mut bytes = Vec::new();
        let read = std::fs::File::open(path)
            .and_then(|input| input.take(self.room as u64 + 1).read_to_end(&mut bytes))
            .map_err(|error| cannot_read(path, &error))?;
        self.room = self.room.checked_sub(read).ok_or_else(|| {
            Error(format!("{} is larger than the limit of {MAX_BYTES} bytes", self.name))
        })?;
        let name = path.display().to_string();
        let text = str::from_utf8(&bytes);
        Ok(File::new(&name, text.map_err(|_| Error(format!("{name} is not UTF-8 text")))?))
    }

    /// The files of the package at the import path `path`, if that is in the same module.
    pub(crate) fn import(&mut self, path: &str) -> Result<Vec<File>, Error> {
        let folder = self.module.as_ref().and_then(|module| {
            let below = Path::new(path).strip_prefix(&module.path).ok()?;
            below.iter().all(|part| part != "..").then(|| module.root.join(below))
        });
        folder.filter(|it| it.is_dir()).map_or(Ok(Vec::new()), |it| self.read_folder(&it, false))
    }

    /// Whether its module asks for a Go before 1.`minor`.
    pub(crate) fn predates(&self, minor: u32) -> bool {
        self.module.as_ref().and_then(|module| module.minor_version).is_some_and(|own| own < minor)
    }

    /// The import path of each file's package. A folder may hold a package `p` and its tests `p_test`.
    pub(crate) fn import_paths(&self, trees: &[&gosyn::ast::File]) -> Vec<String> {
        let path_of = |name: &str| {
            let mut imported = trees.iter().copied().flat_map(imports);
            let guess = || imported.find(|path| path.rsplit('/').next() == Some(name));
            let path = self.module.as_ref().map(|module| &*module.package).or_else(guess);
            // A package that has a model is known to its importers by that model alone.
            let path = path
                .filter(|path| !name.ends_with("_test") && library::source(path, false).is_none());
            path.map_or_else(|| format!("./{name}"), str::to_owned)
        };
        trees.iter().map(|tree| path_of(&tree.pkg_name.name)).collect()
    }
}

impl Module {
    fn around(path: &Path) -> Option<Module> {
        let given = if path.is_dir() { path } else { or_here(path.parent()?) };
        let folder = given.canonicalize().ok()?;
        let (top, text) = folder
            .ancestors()
            .find_map(|at| Some((at, std::fs::read_to_string(at.join("go.mod")).ok()?)))?;
        let directive = |wanted| {
            text.trim_start_matches('\u{feff}').lines().find_map(|line| {
                let mut words = line.split_whitespace();
                (words.next() == Some(wanted)).then(|| words.next())?
            })
        };
        let minor_version = directive("go")
            .map_or(Some(16), |version| version.split(['.', 'r', 'b']).nth(1)?.parse().ok());
        let path = directive("module")?.trim_matches('"');
        let below = folder.strip_prefix(top).ok()?;
        let parts = below.iter().filter_map(|part| part.to_str());
        let parts = Vec::from_iter(Some(path).filter(|&it| it != "std").into_iter().chain(parts));
        // One file has one name in a report, whether it was given or imported.
        let spelt = given.ancestors().nth(below.iter().count()).map(or_here);
        let spelt = spelt.filter(|it| it.canonicalize().is_ok_and(|it| it == top));
        let root = spelt.unwrap_or(top).to_owned();
        Some(Module { root, path: path.to_owned(), package: parts.join("/"), minor_version })
    }
}

fn or_here(folder: &Path) -> &Path {
    if folder.as_os_str().is_empty() { Path::new(".") } else { folder }
}

fn list(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let listing = folder.read_dir().and_then(|all| all.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = listing.map_err(|error| cannot_read(folder, &error))?;
    paths.sort();
    Ok(paths)
}

fn cannot_read(path: &Path, error: &std::io::Error) -> Error {
    Error(format!("cannot read {}: {error}", path.display()))
}

fn no_files(path: &Path) -> Error {
    Error(format!("{} has no .go files that are built on linux/amd64", path.display()))
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
