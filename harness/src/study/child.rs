//! The child processes that do a study's runs: this same program, started afresh for each batch.
//!
//! The study sends one line for each run, and the child answers with one. While a run lasts, an empty
//! line asks whether the child is still alive. The line closes when the study ends, however it ends,
//! and the child then ends too, with all that it has started.

use super::runner::{Run, Runner, Started, is_failure};
use super::task::Task;
use super::variant::Variant;
use super::workloads::{Catalog, Request};
use super::{Host, Plan, Program, Series, Settings, Shard, Study};
use crate::io;
use crate::process::{self, Line, Tail};
use anyhow::{Context, Result, bail, ensure};
use protoll_kernels::Error::{self, Failed};
use protoll_kernels::Usage;
use serde::{Deserialize, Serialize};
use std::io::{BufRead, BufReader, Write};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{process::Child, thread};

/// The hidden command that makes a process a study's child.
pub const COMMAND: &str = "batch";
/// How long the study waits before it asks whether its child is alive.
const ASK_AFTER: Duration = Duration::from_secs(1);
/// How long a benchmark's `main` may take to call us, at least.
const START_UP: Duration = Duration::from_secs(120);

#[derive(Serialize, Deserialize)]
enum Answer {
    Alive,
    /// With its process id.
    Ready(u32),
    Ran(Result<Box<Run>, Error>),
}

/// Does each batch's interleaved runs in one process, and each whole run in one of its own, so that its
/// memory is its own too.
pub struct Children<'a> {
    plan: &'a Plan,
    current: Option<Process>,
    warned_of_pinning: bool,
}

impl Children<'_> {
    pub fn new(plan: &Plan) -> Children<'_> {
        Children { plan, current: None, warned_of_pinning: false }
    }
}

impl Runner for Children<'_> {
    fn start(&mut self, task: &Task) -> Result<Started> {
        let start = Instant::now();
        self.current = None;
        let round_trip = self.plan.topology()?.round_trip(task.cell.real_threads());
        if task.series.iter().any(|series| *series != Series::Whole) {
            self.current = Some(Process::start(&[], task.deadline(&[]))?);
        }
        let round_trip_ns = round_trip.map(|time| time.as_nanos() as u64);
        Ok(Started { seconds: start.elapsed().as_secs_f64(), round_trip_ns })
    }

    fn run(&mut self, task: &Task, variants: &[&Variant], seed: u64) -> Result<Run> {
        let (start, deadline) = (Instant::now(), task.deadline(variants));
        let request = Request::new(self.plan, task, variants, seed);
        let run = match variants {
            [variant] => {
                let custom = self.plan.custom.get(&variant.name).filter(|_| variant.is_wrapped);
                let mut process = Process::start(custom.map_or(&[], |it| &it.wrap), deadline)?;
                let run = process.run(&request, deadline).and_then(|run| process.finish(run));
                run.map_err(|error| process.explain(error))?
            }
            _ => self.current.as_mut().expect("a batch has begun").run(&request, deadline)?,
        };
        if run.is_unpinned && !std::mem::replace(&mut self.warned_of_pinning, true) {
            io::warn("threads could not be pinned, so the system moves them: expect noise");
        }
        Ok(Run { wall_seconds: start.elapsed().as_secs_f64(), ..run })
    }
}

/// Runs a command once as a study with these flags would, and gives the end of its output.
pub fn output_of(program: Program, flags: &Settings) -> Result<String> {
    let plan = Settings::of_commands("", vec![program], None).resolve(flags)?;
    let task = Study::new(plan.clone(), vec![Host::here(&plan, Shard::ONLY)?]).tasks().remove(0);
    Ok(Children::new(&plan).run(&task, &[&task.variants[0]], 0)?.output)
}

/// A child, from the study's side. Dropping it ends the child.
struct Process {
    child: Child,
    line: Line,
    answers: Receiver<Answer>,
    /// What a wrapper prints, which is shown only if it fails.
    tail: Option<Tail>,
    /// Whether the wrapper is a process beside ours, as a tracer is.
    has_tracer: bool,
    /// Whether its last answer was a good one, so that it may be left to end by itself.
    is_idle: bool,
}

impl Process {
    fn start(wrapper: &[String], deadline: Duration) -> Result<Process> {
        let mut command = process::own_program(wrapper)?;
        command.arg(COMMAND);
        let tail = wrapper.first().map(|_| Tail::of(&mut command)).transpose()?;
        let (child, line, from_child) = process::spawn_connected(command).with_context(|| {
            format!("cannot start {}", wrapper.first().map_or("its process", |it| it))
        })?;
        let (sender, answers) = mpsc::channel();
        let mut process = Process { child, line, answers, tail, has_tracer: false, is_idle: false };
        thread::Builder::new().spawn(move || {
            let lines = BufReader::new(from_child).split(b'\n').map_while(Result::ok);
            let mut answers = lines.filter_map(|line| serde_json::from_slice(&line).ok());
            answers.try_for_each(|answer| sender.send(answer).ok())
        })?;
        let ready =
            process.answer(deadline.max(START_UP)).map_err(|error| process.explain(error))?;
        process.has_tracer = !matches!(ready, Answer::Ready(id) if id == process.child.id());
        Ok(process)
    }

    fn run(&mut self, request: &Request, deadline: Duration) -> Result<Run> {
        self.send(&serde_json::to_string(request)?);
        match self.answer(deadline)? {
            Answer::Ran(run) => Ok(*run?),
            Answer::Alive | Answer::Ready(_) => bail!("its process answered out of turn"),
        }
    }

    /// Lets a wrapper end. It may object to the run only then, as valgrind's `--error-exitcode` does.
    fn finish(&mut self, mut run: Run) -> Result<Run> {
        if self.tail.is_none() {
            return Ok(run);
        }
        if self.has_tracer {
            // What the tracer used in the timed section is not known, so no figure leaves it out.
            run.usage = None;
            run.peak_bytes =
                run.peak_bytes.zip(Usage::peak_bytes(self.child.id())).map(|(a, b)| a + b);
        }
        self.line.close();
        let start = Instant::now();
        while self.child.try_wait()?.is_none() && start.elapsed() < START_UP {
            thread::sleep(Duration::from_millis(2));
        }
        let status = process::end(&mut self.child)?;
        ensure!(status.success(), Failed(format!("its wrapper ended with {status}")));
        Ok(run)
    }

    /// Adds what a wrapper last printed to a failure.
    fn explain(&self, error: anyhow::Error) -> anyhow::Error {
        match self.tail.as_ref().filter(|_| is_failure(&error)) {
            Some(tail) => Failed(format!("{error:#}{}", process::last_lines(&tail.text()))).into(),
            None => error,
        }
    }

    /// A child that cannot be written to has ended, which waiting for its answer finds and names.
    fn send(&mut self, text: &str) {
        self.is_idle = false;
        let _ = self.line.write_all(format!("{text}\n").as_bytes());
    }

    /// Waits for as long as the child is alive. It keeps the deadline of a run itself, and can name
    /// the variant that is stuck; this one is for a process that cannot even do that.
    fn answer(&mut self, deadline: Duration) -> Result<Answer> {
        // Silences are counted, not timed, so that a study that was suspended does not blame its child.
        let (mut silences, most) = (0, deadline.div_duration_f64(ASK_AFTER) as u64 + 2);
        while silences < most {
            match self.answers.recv_timeout(ASK_AFTER) {
                Ok(Answer::Alive) => silences = 0,
                Ok(answer) => {
                    self.is_idle = matches!(answer, Answer::Ready(_) | Answer::Ran(Ok(_)));
                    return Ok(answer);
                }
                Err(RecvTimeoutError::Timeout) => {
                    silences += 1;
                    self.send("");
                }
                Err(RecvTimeoutError::Disconnected) => {
                    let status = process::end(&mut self.child)?;
                    bail!(Failed(format!("its process ended early, with {status}")));
                }
            }
        }
        let deadline = humantime::format_duration(deadline);
        bail!(Failed(format!("its process did not respond for {deadline}, and was ended")))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // An idle child returns from its `main`, so that a benchmark can remove what it has made.
        if self.is_idle {
            self.line.close();
            while self.answers.recv_timeout(2 * ASK_AFTER).is_ok() {}
        }
        let _ = process::end(&mut self.child);
    }
}

/// The child's side: does the runs that it is asked for, until the line closes.
pub fn serve(catalog: &Catalog) -> Result<()> {
    let (from_study, to_study) = process::connect().context("only a study can start a batch")?;
    let to_study = Mutex::new(to_study);
    let answer = Arc::new(move |answer: &Answer| {
        let line = serde_json::to_string(answer).expect("an answer has only string keys");
        // If the study has gone, the thread that reads finds that too.
        let _ = to_study.lock().map(|mut to| to.write_all(format!("\n{line}\n").as_bytes()));
    });
    let is_busy = Arc::new(AtomicBool::new(false));
    let (sender, requests) = mpsc::channel();
    let (reassure, was_asked) = (answer.clone(), is_busy.clone());
    thread::Builder::new().spawn(move || {
        for line in BufReader::new(from_study).lines().map_while(Result::ok) {
            if line.is_empty() {
                reassure(&Answer::Alive);
            } else {
                was_asked.store(true, SeqCst);
                let _ = sender.send(line);
            }
        }
        if was_asked.load(SeqCst) {
            process::end_own_group();
        }
        // The benchmark's `main` may now end, but it may not outlive the study.
        drop(sender);
        thread::sleep(ASK_AFTER);
        process::end_own_group();
    })?;
    answer(&Answer::Ready(std::process::id()));
    for request in requests {
        let ran = serde_json::from_str::<Request>(&request)?.run(catalog);
        // After a failure threads may be stuck, so the process is ended as if it were in a run.
        is_busy.store(ran.is_err(), SeqCst);
        answer(&Answer::Ran(ran.map(Box::new).map_err(|error| {
            let kind = if is_failure(&error) { Failed } else { Error::Invalid };
            kind(format!("{error:#}"))
        })));
    }
    Ok(())
}
