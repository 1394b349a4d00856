//! One run of an NPB program as a child process: confined to our CPUs, limited in time and output,
//! and with its peak memory taken from the operating system.

use super::block::Block;
use anyhow::{Context, Result, bail, ensure};
use std::io::{self, Read};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

const OUTPUT_LIMIT: usize = 1 << 20;

/// How OpenMP, Rayon and NPB-Rust are told the number of threads.
const THREAD_VARIABLES: [&str; 3] = ["OMP_NUM_THREADS", "RAYON_NUM_THREADS", "RAY_NUM_THREADS"];
/// OpenMP's threads are pinned and spin, as ours do, unless the user's environment says otherwise.
const OPENMP_DEFAULTS: [(&str, &str); 2] =
    [("OMP_PROC_BIND", "true"), ("OMP_WAIT_POLICY", "active")];

/// What all programs run under.
pub struct Conditions {
    pub threads: usize,
    pub cpus: Vec<usize>,
    pub timeout: Duration,
}

/// Returns the program's result block, and its peak resident bytes where the system tells.
pub fn run(mut command: Command, conditions: &Conditions) -> Result<(Block, Option<u64>)> {
    command.envs(THREAD_VARIABLES.map(|name| (name, conditions.threads.to_string())));
    command.envs(OPENMP_DEFAULTS.into_iter().filter(|(name, _)| std::env::var_os(name).is_none()));
    confine(&mut command, &conditions.cpus);
    let started = Instant::now();
    let mut child =
        command.stdin(Stdio::null()).stdout(Stdio::piped()).spawn().context("cannot start it")?;
    let ended = collect(&mut child, started, conditions.timeout);
    if ended.is_err() {
        // The first error is the one to report.
        let _ = child.kill().and_then(|()| child.wait());
    }
    let (output, status, peak_bytes) = ended?;
    let block = Block::parse(&String::from_utf8_lossy(&output));
    // A program may well exit with a failure after saying that its answer is wrong.
    let unverified = block.as_ref().is_ok_and(|block| block.mops.is_none());
    ensure!(status.success() || unverified, "it ended with {status}");
    Ok((block?, peak_bytes))
}

/// Sleeps on the child's output while it works, so as to take no time from it.
fn collect(
    child: &mut Child,
    started: Instant,
    timeout: Duration,
) -> Result<(Vec<u8>, ExitStatus, Option<u64>)> {
    let too_slow = || {
        let limit = humantime::format_duration(timeout);
        format!("it ran past the limit of {limit}; --timeout raises that")
    };
    let mut pipe = child.stdout.take().context("it has no output")?.take(OUTPUT_LIMIT as u64 + 1);
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let mut output = Vec::new();
        sender.send(pipe.read_to_end(&mut output).map(|_| output))
    });
    let output = receiver.recv_timeout(timeout).ok().with_context(too_slow)??;
    ensure!(output.len() <= OUTPUT_LIMIT, "it printed more than the limit of {OUTPUT_LIMIT} bytes");
    loop {
        if let Some((status, peak_bytes)) = try_wait(child)? {
            return Ok((output, status, peak_bytes));
        }
        if started.elapsed() > timeout {
            bail!(too_slow());
        }
        thread::sleep(Duration::from_millis(1));
    }
}

/// Whether programs are confined to our CPUs, and their memory is measured.
pub const CONTROLLED: bool = cfg!(target_os = "linux");

#[cfg(target_os = "linux")]
fn confine(command: &mut Command, cpus: &[usize]) {
    use std::os::unix::process::CommandExt;
    const BITS: usize = libc::c_ulong::BITS as usize;
    let mut mask: Vec<libc::c_ulong> = vec![0; cpus.iter().max().map_or(0, |last| last / BITS + 1)];
    for cpu in cpus {
        mask[cpu / BITS] |= 1 << (cpu % BITS);
    }
    // SAFETY: between fork and exec the closure makes one system call, which reads only `mask`, and
    // it allocates nothing. Set any later, the mask would miss the threads that the program starts.
    unsafe {
        command.pre_exec(move || {
            match libc::sched_setaffinity(0, size_of_val(&mask[..]), mask.as_ptr().cast()) {
                0 => Ok(()),
                _ => Err(io::Error::last_os_error()),
            }
        });
    }
}

/// `Child::try_wait`, which also gives the peak memory.
#[cfg(target_os = "linux")]
fn try_wait(child: &mut Child) -> io::Result<Option<(ExitStatus, Option<u64>)>> {
    use std::os::unix::process::ExitStatusExt;
    let mut status = 0;
    // SAFETY: `rusage` is plain integers, and both pointers are to live values of the right type.
    let (reaped, usage) = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        (libc::wait4(child.id() as libc::pid_t, &mut status, libc::WNOHANG, &mut usage), usage)
    };
    match reaped {
        -1 => Err(io::Error::last_os_error()),
        0 => Ok(None),
        _ => Ok(Some((ExitStatus::from_raw(status), Some(usage.ru_maxrss as u64 * 1024)))),
    }
}

#[cfg(not(target_os = "linux"))]
fn confine(_: &mut Command, _: &[usize]) {}

#[cfg(not(target_os = "linux"))]
fn try_wait(child: &mut Child) -> io::Result<Option<(ExitStatus, Option<u64>)>> {
    Ok(child.try_wait()?.map(|status| (status, None)))
}
