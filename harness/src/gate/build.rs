//! Building the measuring program at any revision of a repository, in several link orders.
//!
//! Every revision is built at one path, so that equal sources give equal code. Where that code lies in
//! memory moves a hot loop by several percent, so no one binary stands for a revision.

use crate::git::{git, output};
use crate::io::Ticker;
use crate::locked::Locked;
use crate::process::tie_to_caller;
use crate::stats::BLOCKS;
use anyhow::{Context, Result, anyhow, ensure};
use fs_err::{self as fs, File};
use sha2::{Digest, Sha256};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// The variables that change what cargo builds.
const BUILD_VARIABLES: [&str; 6] = [
    "RUSTFLAGS",
    "CARGO_PROFILE_RELEASE",
    "CARGO_PROFILE_BENCH",
    "CARGO_BUILD",
    "CARGO_ENCODED",
    "CARGO_TARGET_",
];

/// Sources to measure.
#[derive(Clone)]
pub struct Revision {
    /// A commit's hash. If the sources differ from it, `-dirty-` and the start of their own hash follow.
    pub commit: String,
    tree: String,
    pub is_working_tree: bool,
}

/// A revision's programs: one for each block of rounds, or one in all if the linker has one order.
pub struct Built {
    pub revision: Revision,
    pub programs: Vec<PathBuf>,
}

/// The checkout around the current folder, and the gate's folder in it.
pub struct Repository {
    root: PathBuf,
    /// From the root to the package.
    prefix: String,
    bench: Option<String>,
    pub work: PathBuf,
    /// Two gates would build over each other, and time each other.
    _lock: Locked,
}

impl Repository {
    /// `bench` is the target to measure. Without one, this must be a checkout of protoll.
    pub fn open(bench: Option<String>) -> Result<Repository> {
        let ask = |what| output(&mut git(Path::new("."), &["rev-parse", what]));
        let root = PathBuf::from(ask("--show-toplevel").context("this is not a git checkout")?);
        ensure!(
            bench.is_some() || ["harness", "kernels"].iter().all(|it| root.join(it).is_dir()),
            "this is not a checkout of protoll: name your bench target with --bench"
        );
        let prefix = if bench.is_some() { ask("--show-prefix")? } else { String::new() };
        let work = root.join("target/gate");
        fs::create_dir_all(work.join("source"))?;
        fs::create_dir_all(work.join("bin"))?;
        fs::write(work.join(".gitignore"), "*\n")?;
        let lock = Locked::new(File::create(work.join("lock"))?)?;
        Ok(Repository { root, prefix, bench, work, _lock: lock })
    }

    fn git(&self, args: &[&str]) -> Result<String> {
        output(&mut git(&self.root, args))
    }

    pub fn revision(&self, name: &str) -> Result<Revision> {
        let find = |kind| {
            self.git(&["rev-parse", "--verify", "--end-of-options", &format!("{name}^{{{kind}}}")])
                .map_err(|_| {
                    anyhow!("no revision {name} here; a shallow clone must fetch it first")
                })
        };
        Ok(Revision { commit: find("commit")?, tree: find("tree")?, is_working_tree: false })
    }

    /// `A`, and the commits after it up to `B` along first parents. An end that is left out is `HEAD`.
    pub fn range(&self, range: &str) -> Result<Vec<Revision>> {
        let ends = range.split_once("..").context("expected a range of revisions, such as A..B")?;
        let [first, last] = [ends.0, ends.1].map(|it| if it.is_empty() { "HEAD" } else { it });
        let (first, last) = (self.revision(first)?, self.revision(last)?);
        let span = format!("{}..{}", first.commit, last.commit);
        let later = self.git(&["rev-list", "--reverse", "--first-parent", &span])?;
        ensure!(!later.is_empty(), "there is no commit in {range}");
        let limit = super::REVISION_LIMIT;
        ensure!(
            later.lines().count() <= limit,
            "{range} has more commits than the limit of {limit}"
        );
        [Ok(first)].into_iter().chain(later.lines().map(|it| self.revision(it))).collect()
    }

    /// The working tree, with new files but not ignored ones. A private index leaves the user's alone.
    pub fn working_tree(&self) -> Result<Revision> {
        let index = self.work.join("snapshot.index");
        let git = |args| output(git(&self.root, args).env("GIT_INDEX_FILE", &index));
        git(&["read-tree", "HEAD"])?;
        git(&["add", "--all"])?;
        let (head, tree) = (self.revision("HEAD")?, git(&["write-tree"])?);
        let dirty = if tree == head.tree { String::new() } else { format!("-dirty-{tree:.8}") };
        Ok(Revision { commit: head.commit + &dirty, tree, is_working_tree: true })
    }

    /// Builds each revision when it is asked for, unless its programs are there from an earlier gate.
    /// Those of all other revisions are removed.
    pub fn build(&self, revisions: &[Revision]) -> Result<impl Iterator<Item = Result<Built>>> {
        let compiler = Command::new("rustc").arg("-vV").current_dir(&self.root).output();
        let compiler = compiler.context("cannot run rustc")?.stdout;
        let variables = BTreeMap::from_iter(std::env::vars_os().filter(|(name, _)| {
            let is_ours = |start| name.to_string_lossy().starts_with(start);
            name != "CARGO_TARGET_DIR" && BUILD_VARIABLES.into_iter().any(is_ours)
        }));
        // A user's package may depend on what git does not hold: an ignored lock file, or a path outside.
        // That may change between two gates, so its revisions are only ever built together.
        let together =
            self.bench.as_ref().map(|_| Vec::from_iter(revisions.iter().map(|it| &it.tree)));
        let setting = format!("{:?}", (&self.prefix, &self.bench, compiler, variables, together));
        let folders = Vec::from_iter(revisions.iter().map(|revision| {
            let digest = Sha256::digest(format!("{setting} {}", revision.tree));
            self.work.join("bin").join(&format!("{digest:x}")[..16])
        }));
        let entries = self.work.join("bin").read_dir()?.flatten().map(|entry| entry.path());
        for path in entries.filter(|path| !folders.contains(path)) {
            let _ = fs::remove_dir_all(&path).or_else(|_| fs::remove_file(&path));
        }
        Ok(revisions
            .iter()
            .zip(folders)
            .map(|(revision, folder)| self.build_one(revision, &folder)))
    }

    fn build_one(&self, revision: &Revision, folder: &Path) -> Result<Built> {
        let program = |order: usize| folder.join(order.to_string()).join(self.program_name());
        if !folder.exists() {
            let ticker = Ticker::default();
            ticker.say(format_args!("Building {}", revision.commit));
            self.build_into(folder, revision)
                .with_context(|| format!("cannot build {}", revision.commit))?;
        }
        let programs = Vec::from_iter((0..BLOCKS).map(program).take_while(|it| it.exists()));
        Ok(Built { revision: revision.clone(), programs })
    }

    /// A bench target is named after the file that it runs from, less what follows the last hyphen.
    fn program_name(&self) -> String {
        format!(
            "{}-gate{}",
            self.bench.as_deref().unwrap_or("protoll"),
            std::env::consts::EXE_SUFFIX
        )
    }

    fn build_into(&self, folder: &Path, revision: &Revision) -> Result<()> {
        self.check_out(revision)?;
        // The folder appears whole or not at all.
        let partial = tempfile::tempdir_in(self.work.join("bin"))?;
        for order in 0..BLOCKS {
            let program = match self.compile((order > 0).then_some(order)) {
                // The sources compile, so a failure now is the linker's refusal of the flag.
                Err(_) if order > 0 => break,
                program => program?,
            };
            let folder = partial.path().join(order.to_string());
            fs::create_dir(&folder)?;
            fs::copy(program, folder.join(self.program_name()))?;
        }
        Ok(fs::rename(partial.keep(), folder)?)
    }

    /// Rewrites only the files that differ, so that cargo rebuilds only what they affect.
    fn check_out(&self, revision: &Revision) -> Result<()> {
        let mut command = git(&self.root, &["--work-tree"]);
        command.arg(self.work.join("source")).env("GIT_INDEX_FILE", self.work.join("source.index"));
        output(command.args(["read-tree", "--reset", "-u", &revision.tree])).map(drop)
    }

    /// Compiles the program, with its functions in the order that a seed gives, and says where it is.
    fn compile(&self, shuffle: Option<usize>) -> Result<PathBuf> {
        let mut cargo = Command::new("cargo");
        cargo
            .args(["rustc", "--message-format=json-render-diagnostics"])
            .current_dir(self.work.join("source").join(&self.prefix));
        cargo.arg("--target-dir").arg(self.work.join("build")).stdin(Stdio::null());
        match &self.bench {
            Some(name) => cargo.arg("--profile=bench").arg(format!("--bench={name}")),
            None => cargo.args(["--release", "--package=protoll", "--bin=protoll"]),
        };
        match shuffle {
            Some(seed) => {
                cargo.arg("--").arg(format!("-Clink-arg=-Wl,--shuffle-sections=.text*={seed}"))
            }
            None => cargo.stderr(Stdio::inherit()),
        };
        let done = tie_to_caller(&mut cargo).output().context("cannot run cargo")?;
        ensure!(done.status.success(), "cargo failed");
        let messages = serde_json::Deserializer::from_slice(&done.stdout).into_iter();
        let programs = messages.flatten().filter_map(|message: serde_json::Value| {
            let is_wanted = self.bench.is_none() || message["target"]["kind"][0] == "bench";
            message["executable"].as_str().filter(|_| is_wanted).map(PathBuf::from)
        });
        programs.last().context("cargo built no program")
    }
}
