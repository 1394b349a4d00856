//! Verifies the channels and locks of Go programs, from their source.
//!
//! A program is *safe* if no run sends on a closed channel or misuses a lock, and *live* if,
//! whatever has happened, each waiting goroutine can still move. No Go tool chain is needed.
//!
//! This module serves the `protoll` command, and its API is not stable.
//!
//! ```
//! use protoll_verify::go::{Package, Sources};
//! use protoll_verify::migo::Options;
//!
//! let text = "package main\nfunc main() { c := make(chan int); go func() { c <- 1 }() }";
//! let report = Package::parse(Sources::file("leak.go", text), None)?.verify(&Options::new());
//! assert_eq!(report.whole.faults[0].message, "`main.func1` waits for ever to send on `c`");
//! # Ok::<(), protoll_verify::go::Error>(())
//! ```

mod code;
mod compile;
mod decide;
mod explain;
mod infer;
mod library;
mod machine;
mod outcome;
mod probe;
mod reach;
mod report;
mod sources;
mod syntax;
mod value;

pub use report::{EntryReport, Report, Unknown};
pub use sources::Sources;

use crate::migo::{self, Options};
use crate::search::Budget;
use crate::source::Source;
use code::Program;
use compile::Parsed;
use syntax::File;

/// Parsing and compiling recurse as deep as the syntax goes, so they get a stack of their own.
const STACK_BYTES: usize = 256 << 20;

/// Why a package cannot be read, or has no MiGo type. It shows the place, if there is one.
pub struct Error(String);

impl std::fmt::Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&report::printable_lines(&self.0))
    }
}

impl std::fmt::Debug for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "\n{self}")
    }
}

impl std::error::Error for Error {}

impl Error {
    fn plain(message: impl std::fmt::Display) -> Error {
        Error(message.to_string())
    }
}

/// A package, ready to be searched from each of its entries.
pub struct Package {
    /// The user's files, and then the models of the packages that they import.
    source: Source,
    program: Program,
}

impl Package {
    /// Reads `sources`. The entry is the function called `entry`, or else `main`, or else each test.
    pub fn parse(sources: Sources, entry: Option<&str>) -> Result<Package, Error> {
        let work = std::thread::Builder::new().stack_size(STACK_BYTES);
        std::thread::scope(|scope| {
            let thread = work.spawn_scoped(scope, || Package::compile(sources, entry));
            thread
                .map_err(|error| {
                    Error::plain(format!("cannot make a stack of {STACK_BYTES} bytes: {error}"))
                })?
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    fn compile(sources: Sources, entry: Option<&str>) -> Result<Package, Error> {
        let mut room = syntax::MAX_TOKENS;
        let trees = sources.files.iter().map(|file| file.parse(&mut room));
        let trees = trees.collect::<Result<Vec<_>, _>>()?;
        let (trees, bytes): (Vec<_>, Vec<_>) = trees.into_iter().unzip();
        let paths = sources.import_paths(&trees);
        let mut parsed: Vec<Parsed> = trees
            .into_iter()
            .zip(bytes)
            .zip(paths)
            .map(|((tree, bytes), path)| Parsed { tree, bytes, start: 0, path, library: false })
            .collect();
        let (mut files, mut next) = (sources.files, 0);
        while let Some(importer) = parsed.get(next) {
            let imports = importer.tree.imports.iter();
            for path in Vec::from_iter(
                imports.map(|import| import.path.value.trim_matches(['"', '`']).to_owned()),
            ) {
                if let Some(text) =
                    library::source(&path).filter(|_| parsed.iter().all(|file| file.path != path))
                {
                    let file = File::new(&format!("<{path}>"), &text);
                    let (tree, bytes) = file.parse(&mut { syntax::MAX_TOKENS })?;
                    parsed.push(Parsed { tree, bytes, start: 0, path, library: true });
                    files.push(file);
                }
            }
            next += 1;
        }
        let source = Source::join(files.iter().map(|file| (&*file.name, &*file.text)));
        parsed.iter_mut().zip(source.starts()).for_each(|(file, start)| file.start = start);
        let name = sources.name;
        let program = compile::compile(&parsed, entry, sources.old_loops).ok_or_else(|| {
            Error::plain(format!(
                "{name} is larger than the limit of {} instructions",
                compile::MAX_INSTRUCTIONS
            ))
        })?;
        match entry {
            _ if !program.entries.is_empty() => Ok(Package { source, program }),
            Some(entry) => Err(Error::plain(format!("{name} has no function called `{entry}`"))),
            None => Err(Error::plain(format!(
                "{name} has no `main` and no `Test…` function; name one to start from with --entry"
            ))),
        }
    }

    /// Checks every run from each entry.
    pub fn verify(&self, options: &Options<'_>) -> Report {
        decide::verify(self, options)
    }

    /// The names of the entries.
    pub fn entries(&self) -> impl ExactSizeIterator<Item = &str> {
        self.program.entries.iter().map(|entry| entry.name.as_str())
    }

    /// The MiGo type of the first entry, which gets the same verdict as the source. The error says
    /// where and why there is no such type.
    pub fn infer(&self, options: &Options<'_>) -> Result<String, Error> {
        let outcome = decide::decide(self, &self.program.entries[0], &mut Budget::new(*options));
        infer::checked(self, &migo::Report::of(outcome.faults, outcome.proved, 0), options)
    }
}
