//! One timed run of a command.

use super::program::{Program, THREADS, pattern};
use super::runner::Run;
use crate::process::{self, Tail};
use anyhow::{Context, Result, bail, ensure};
use protoll_kernels::{Error::Failed, Sample, Usage};
use regex_lite::Regex;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{sync::mpsc, thread};

impl Program {
    /// Runs it once. The caller is a process of its own, whose end also ends a command that hangs.
    pub(super) fn time_once(&self, threads: usize, deadline: Duration) -> Result<Run> {
        let words = self.words(threads)?;
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).stdin(Stdio::null());
        command.envs(
            self.env.iter().map(|(name, it)| (name, it.replace(THREADS, &threads.to_string()))),
        );
        let tail = Tail::of(&mut command)?;

        let (before, start) = (Usage::now(), Instant::now());
        // This also makes it a fork. A spawned process would start with our peak memory for its own.
        let child = process::tie_to_caller(&mut command).spawn();
        let mut child = child.with_context(|| format!("cannot start {:?}", words[0]))?;
        drop(command);
        let (sender, ended) = mpsc::channel();
        thread::Builder::new().spawn(move || sender.send((child.wait(), start.elapsed())))?;
        let ended = ended.recv_timeout(deadline);
        let usage = Usage::now().since(before);

        let output = tail.text();
        let fail =
            |why: String| Failed(format!("{:?} {why}{}", self.run, process::last_lines(&output)));
        let Ok((status, elapsed)) = ended else {
            let deadline = humantime::format_duration(deadline);
            bail!(fail(format!("did not end within the deadline of {deadline}")));
        };
        let status = status?;
        ensure!(status.success(), fail(format!("ended with {status}")));
        if let Some(expected) = &self.expect {
            ensure!(
                pattern(expected)?.is_match(&output),
                fail(format!("printed nothing that matches {expected:?}"))
            );
        }
        let seconds = match self.time.as_ref().or(self.speed.as_ref()) {
            None => elapsed.as_secs_f64(),
            Some(text) => self
                .own_time(&pattern(text)?, &output)
                .map_err(|why| fail(format!("{why} for {text:?}")))?,
        };
        let samples = vec![Sample::of_steps(&[seconds], 0)];
        let peak_bytes = Usage::peak_bytes_of_children();
        Ok(Run { samples, usage: Some(usage), peak_bytes, output, ..Run::default() })
    }

    /// By the pattern's last match.
    fn own_time(&self, pattern: &Regex, output: &str) -> Result<f64, String> {
        let figure = pattern.captures_iter(output).last().and_then(|found| found.get(1));
        let figure = figure.ok_or("printed nothing")?.as_str().trim();
        let seconds = match self.speed {
            Some(_) => figure.parse().ok().map(f64::recip),
            None => super::values::seconds(figure),
        };
        let is_time = |seconds: &f64| (1e-9..1e9).contains(seconds);
        seconds
            .filter(is_time)
            .ok_or_else(|| format!("printed {figure:?}, which is no figure above 0,"))
    }
}
