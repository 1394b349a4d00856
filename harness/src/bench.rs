//! The harness for a benchmark of your own. This is the crate's stable API.

use crate::commands;
use crate::study::{Case, Catalog, Code, Own, OwnCode, STEP_LIMIT, SetUp};
use protoll_kernels::{Channels, Check, Definition, Link, Parcel, Part, Transport};
use protoll_monitor::Checker;
use std::hint::black_box;
use std::path::PathBuf;
use std::{process::ExitCode, sync::Arc};

/// The `main` of a `cargo bench` target: `protoll study`, with your variants and workloads added.
///
/// ```no_run
/// use protoll::{Bench, Workload};
///
/// fn main() -> std::process::ExitCode {
///     let sort = Workload::new("sort", ["stable", "unstable"], |variant| {
///         let sort = if variant == "stable" { <[u32]>::sort } else { <[u32]>::sort_unstable };
///         move || {
///             let mut keys = Vec::from_iter((0..9973).map(|key| key * 7919 % 9973));
///             sort(&mut keys);
///             keys
///         }
///     });
///     Bench::new().workload(sort.verify(|keys| keys.is_sorted())).main()
/// }
/// ```
///
/// A name has up to 40 letters, digits, spaces and `- _ . +`, and starts with a letter or a digit.
/// [`Bench::main`] refuses any other, and one that is taken.
#[derive(Default, derive_more::Debug)]
#[debug("Bench {{ plan: {:?}, .. }}", catalog.plan)]
#[must_use]
pub struct Bench {
    catalog: Catalog,
}

impl Bench {
    /// A benchmark with only the built-in variants and workloads.
    pub fn new() -> Bench {
        Bench::default()
    }

    /// Adds a variant: protoll's channels, with a checker inline. `make` is called for each run.
    ///
    /// The checker sees every action of the kernels. If it finds a violation, the study ends.
    pub fn checker<C: Checker + 'static>(
        mut self,
        name: &str,
        make: impl Fn() -> C + Send + Sync + 'static,
    ) -> Bench {
        let mut variant = Definition::new(name, Part::Monitor, Transport::Session);
        variant.checks.push(Check::Foreign(Arc::new(move || Box::new(make()))));
        self.catalog.variants.push((Code::Checker, variant));
        self
    }

    /// Adds a variant in which the kernels talk through your channels.
    ///
    /// `make` gives a channel with room for one message, as two functions. The first sends, and says
    /// whether it could. The second waits for a message, and gives `None` once the first is dropped.
    ///
    /// ```
    /// let bench = protoll::Bench::new().channels("std", |_| {
    ///     let (tx, rx) = std::sync::mpsc::sync_channel(1);
    ///     (move |parcel| tx.send(parcel).is_ok(), move || rx.recv().ok())
    /// });
    /// ```
    ///
    /// A channel that loses, misdelivers or holds back a message fails its run. It cannot make the
    /// kernels use freed memory.
    pub fn channels<S, R>(
        mut self,
        name: &str,
        make: impl Fn(Link<'_>) -> (S, R) + Send + Sync + 'static,
    ) -> Bench
    where
        S: Fn(Parcel) -> bool + Send + 'static,
        R: Fn() -> Option<Parcel> + Send + 'static,
    {
        let transport = Transport::Foreign(Channels::new(make));
        let variant = Definition::new(name, Part::Alternative, transport);
        self.catalog.variants.push((Code::Channels, variant));
        self
    }

    /// Adds a workload of your own.
    pub fn workload<T: 'static>(mut self, workload: Workload<T>) -> Bench {
        let Workload { name, own, set_up, verify, events, .. } = workload;
        let set_up: Arc<SetUp> = Arc::new(move |case| {
            let (mut step, verify) = (set_up(case), verify.clone());
            Box::new(move |stop_clock| {
                let answer = black_box(step());
                stop_clock();
                verify(answer)
            })
        });
        self.catalog.workloads.push(OwnCode { name, own, set_up, events });
        self
    }

    /// Names the plan file to measure when the command line names none. `cargo bench` starts in the
    /// package's folder. Without a plan, all that was added is measured for 2 s a cell.
    pub fn plan(mut self, file: impl Into<PathBuf>) -> Bench {
        self.catalog.plan = Some(file.into());
        self
    }

    /// Does what the process's arguments say, and gives the status to exit with.
    ///
    /// They are those of `protoll study`, or else any command of `protoll`, such as `compare OLD NEW`.
    /// Filters, `--list`, `--test` and `--save-baseline` work as for any benchmark. Under `cargo test`
    /// it runs each variant once.
    ///
    /// A study starts the program again for each batch of runs, so all that comes before this call
    /// must be fit to be done many times.
    pub fn main(self) -> ExitCode {
        commands::bench_main(self.catalog)
    }
}

type Step<T> = Box<dyn FnMut() -> T>;
type MakeStep<T> = Box<dyn Fn(&Case) -> Step<T> + Send + Sync>;
type Verify<T> = Arc<dyn Fn(T) -> bool + Send + Sync>;

/// A workload of your own, whose steps give answers of type `T`. See [`Bench`] for an example.
#[derive(derive_more::Debug)]
#[debug("Workload {{ name: {name:?}, .. }}")]
#[must_use]
pub struct Workload<T> {
    name: String,
    own: Own,
    set_up: MakeStep<T>,
    verify: Verify<T>,
    events: Box<dyn Fn(&Case) -> u64 + Send + Sync>,
    /// Whether its set-up is given the whole case.
    sees_case: bool,
}

impl<T> Workload<T> {
    /// `set_up` is given one of `variants`, and returns the step to repeat. The first variant is the
    /// baseline. Each run sets its variants up anew, and drops their steps at its end.
    ///
    /// A fair step does the same work each time, and has finished all of it when it returns. Threads
    /// of its own must sleep between steps, while another variant takes its turn.
    pub fn new<S: FnMut() -> T + 'static>(
        name: &str,
        variants: impl IntoIterator<Item = impl Into<String>>,
        set_up: impl Fn(&str) -> S + Send + Sync + 'static,
    ) -> Workload<T> {
        let workload = Workload::with_axes(name, variants, move |case| set_up(&case.variant));
        Workload { sees_case: false, ..workload }
    }

    /// As [`Workload::new`], for a workload that is [`threaded`](Workload::threaded) or has
    /// [`sizes`](Workload::sizes). Each of their combinations is a cell.
    ///
    /// ```
    /// let sum = protoll::Workload::with_axes("sum", ["plain", "checked"], |case| {
    ///     let (is_checked, numbers) = (case.variant == "checked", 0..case.size);
    ///     move || numbers.clone().inspect(|n| assert!(!is_checked || *n < 1 << 40)).sum::<u64>()
    /// });
    /// let bench = protoll::Bench::new().workload(sum.sizes([1000, 100_000]).events(|case| case.size));
    /// ```
    pub fn with_axes<S: FnMut() -> T + 'static>(
        name: &str,
        variants: impl IntoIterator<Item = impl Into<String>>,
        set_up: impl Fn(&Case) -> S + Send + Sync + 'static,
    ) -> Workload<T> {
        Workload {
            name: name.to_owned(),
            own: Own { variants: variants.into_iter().map(Into::into).collect(), ..Own::default() },
            set_up: Box::new(move |case| Box::new(set_up(case))),
            verify: Arc::new(|_| true),
            events: Box::new(|_| 0),
            sees_case: true,
        }
    }

    /// Says that it uses [`Case::threads`] threads, so that a study measures it at each thread count.
    ///
    /// # Panics
    /// Unless it was made by [`Workload::with_axes`].
    pub fn threaded(mut self) -> Workload<T> {
        assert!(self.sees_case, "only a set-up of `Workload::with_axes` is told its threads");
        self.own.threaded = true;
        self
    }

    /// Gives the values of [`Case::size`] to measure, unless a plan gives others.
    ///
    /// # Panics
    /// Unless it was made by [`Workload::with_axes`].
    pub fn sizes(mut self, sizes: impl IntoIterator<Item = u64>) -> Workload<T> {
        assert!(self.sees_case, "only a set-up of `Workload::with_axes` is told its size");
        self.own.sizes = sizes.into_iter().collect();
        self
    }

    /// Confines it to as many cores as it has threads. [`Case::pin`] gives a thread one of them.
    pub fn pinned(mut self) -> Workload<T> {
        self.own.pinned = true;
        self
    }

    /// Says how many events a monitor sees in a step, so that a study gives nanoseconds an event.
    pub fn events(self, count: impl Fn(&Case) -> u64 + Send + Sync + 'static) -> Workload<T> {
        Workload { events: Box::new(count), ..self }
    }

    /// Checks each step's answer, outside its time. A wrong one ends the study.
    pub fn verify(self, is_right: impl Fn(T) -> bool + Send + Sync + 'static) -> Workload<T> {
        Workload { verify: Arc::new(is_right), ..self }
    }

    /// Sets the timed steps of each variant in a run. The default is 50, or fewer if a trial shows
    /// that the study has no time for so many.
    ///
    /// # Panics
    /// Unless `steps` is from 1 to a million.
    pub fn steps(mut self, steps: u64) -> Workload<T> {
        assert!((1..=STEP_LIMIT).contains(&steps), "a run has from 1 to {STEP_LIMIT} steps");
        self.own.steps = Some(steps);
        self
    }

    /// Says that `variant` has a thread that goes on working after a step, such as a log's writer.
    /// That would slow the other variant's step too, so whole runs give its verdict.
    pub fn background(mut self, variant: &str) -> Workload<T> {
        self.own.background.push(variant.to_owned());
        self
    }
}
