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
mod gaps;
mod infer;
mod library;
mod machine;
mod probe;
mod reach;
mod report;
mod sources;
mod syntax;
mod value;
mod witness;

pub use report::{EntryReport, Report, Unknown};
pub use sources::Sources;

use crate::migo::{self, Options};
use crate::search::Budget;
use crate::source::Source;
use code::{Entry, Program};
use machine::Scope;
use std::collections::BTreeSet;
use std::panic::resume_unwind;
use std::time::{Duration, Instant};
use syntax::{File, Origin};

/// Parsing and compiling recurse as deep as the syntax goes, so they get a stack of their own.
const STACK_BYTES: usize = 256 << 20;

/// Why a package cannot be read, or has no MiGo type. It shows the place, if there is one.
#[derive(derive_more::Debug, derive_more::Display)]
#[debug("\n{self}")]
#[display("{}", report::printable_lines(_0))]
pub struct Error(String);

impl std::error::Error for Error {}

/// A package, ready to be searched from each of its entries.
pub struct Package {
    /// Its own files, and then those of the packages that they import, or their models.
    source: Source,
    program: Program,
    /// The imported packages that were neither read nor wholly modelled.
    unread: BTreeSet<String>,
    is_one_of_many: bool,
}

/// One entry of a package, what it can reach, and what its searches may spend.
struct Verifier<'s, 'o> {
    package: &'s Package,
    entry: &'s Entry,
    scope: &'s Scope,
    budget: &'s mut Budget<'o>,
}

/// Checks every entry of `packages`, which share the time. Those that have none are passed over.
pub fn verify(
    packages: Vec<Sources>,
    entry: Option<&str>,
    options: &Options<'_>,
) -> Result<Report, Error> {
    let name = match &packages[..] {
        [only] => only.name.clone(),
        _ => "each of the packages".to_owned(),
    };
    // Only one package is held as instructions at a time, so its entries are counted in its text.
    let weigh = |sources: &Sources| {
        1 + sources.files.iter().map(|it| it.text.matches("func Test").count() as u32).sum::<u32>()
    };
    let (mut weight_left, mut time_left): (u32, Duration) =
        (packages.iter().map(weigh).sum(), options.timeout);
    let (mut outcomes, mut states, mut unread) = (Vec::new(), 0, BTreeSet::new());
    for sources in packages {
        let weight = weigh(&sources);
        let share =
            if weight == weight_left { time_left } else { time_left / weight_left * weight };
        let package = Package::read(sources, entry)?;
        let started = Instant::now();
        let (own, searched) = decide::share_time(&package, &options.timeout(share));
        time_left = time_left.saturating_sub(started.elapsed());
        (weight_left, states) = (weight_left - weight, states + searched);
        unread.extend(package.unread.iter().filter(|_| !own.is_empty()).cloned());
        outcomes.extend(package.entries().map(str::to_owned).zip(own));
    }
    if outcomes.is_empty() {
        return Err(no_entry(&name, entry));
    }
    Ok(Report::of(outcomes, states, unread))
}

fn no_entry(name: &str, entry: Option<&str>) -> Error {
    Error(match entry {
        Some(entry) => format!("{name} has no function called `{entry}`"),
        None => format!(
            "{name} has no `main` and no `Test…` function; name one to start from with --entry"
        ),
    })
}

impl Package {
    /// Reads `sources`. The entry is the function called `entry`, or else `main`, or else each test.
    pub fn parse(sources: Sources, entry: Option<&str>) -> Result<Package, Error> {
        let name = sources.name.clone();
        let package = Package::read(sources, entry)?;
        if package.program.entries.is_empty() { Err(no_entry(&name, entry)) } else { Ok(package) }
    }

    fn read(sources: Sources, entry: Option<&str>) -> Result<Package, Error> {
        let work = std::thread::Builder::new().stack_size(STACK_BYTES);
        std::thread::scope(|scope| {
            let thread = work.spawn_scoped(scope, || Package::compile(sources, entry));
            let no_stack =
                |why| Error(format!("cannot make a stack of {STACK_BYTES} bytes: {why}"));
            thread.map_err(no_stack)?.join().unwrap_or_else(|panic| resume_unwind(panic))
        })
    }

    fn compile(mut sources: Sources, entry: Option<&str>) -> Result<Package, Error> {
        let mut room = syntax::MAX_TOKENS;
        let mut files = std::mem::take(&mut sources.files);
        let given = files.iter().map(|file| file.parse("", Origin::Given, &mut room));
        let mut parsed = given.collect::<Result<Vec<_>, _>>()?;
        let paths = sources.import_paths(&Vec::from_iter(parsed.iter().map(|file| &file.tree)));
        parsed.iter_mut().zip(paths).for_each(|(file, path)| file.path = path);
        let (mut unread, mut next) = (BTreeSet::new(), 0);
        while let Some(importer) = parsed.get(next) {
            let is_model = importer.origin == Origin::Model;
            for path in Vec::from_iter(syntax::imports(&importer.tree).map(str::to_owned)) {
                let model = library::source(&path, sources.predates(23));
                let is_partial = model.is_some() && !library::is_whole(&path);
                let (origin, found) = match model {
                    _ if parsed.iter().any(|file| file.path == path) => (Origin::Given, Vec::new()),
                    Some(text) => (Origin::Model, vec![File::new(&format!("<{path}>"), &text)]),
                    None => (Origin::Imported, sources.import(&path)?),
                };
                for file in found {
                    parsed.push(file.parse(&path, origin, &mut room)?);
                    files.push(file);
                }
                if !is_model && (is_partial || parsed.iter().all(|file| file.path != path)) {
                    unread.insert(path);
                }
            }
            next += 1;
        }
        let source = Source::join(files.iter().map(|file| (&*file.name, &*file.text)));
        parsed.iter_mut().zip(source.starts()).for_each(|(file, start)| file.start = start);
        let mut program =
            compile::compile(&parsed, entry, sources.predates(22)).ok_or_else(|| {
                let (name, most) = (&sources.name, compile::MAX_INSTRUCTIONS);
                Error(format!("{name} is larger than the limit of {most} instructions"))
            })?;
        for entry in &mut program.entries {
            entry.name.insert_str(0, sources.prefix.as_deref().unwrap_or_default());
        }
        Ok(Package { source, program, unread, is_one_of_many: sources.prefix.is_some() })
    }

    /// Checks every run from each entry.
    pub fn verify(&self, options: &Options<'_>) -> Report {
        let (outcomes, states) = decide::share_time(self, options);
        let named = self.entries().map(str::to_owned).zip(outcomes).collect();
        Report::of(named, states, self.unread.clone())
    }

    /// The names of the entries.
    pub fn entries(&self) -> impl ExactSizeIterator<Item = &str> {
        self.program.entries.iter().map(|entry| entry.name.as_str())
    }

    /// The MiGo type of the first entry, which gets the verdict that the source does if progress is
    /// assumed. The error says where and why there is no such type.
    pub fn infer(&self, options: &Options<'_>) -> Result<String, Error> {
        let options = &options.assume_progress(true);
        let outcome = decide::decide(self, &self.program.entries[0], &mut Budget::new(*options));
        infer::checked(self, &migo::Report::of(outcome.faults, outcome.proved, 0), options)
    }
}
