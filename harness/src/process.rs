//! Child processes that do not outlive us. What differs between systems is here.

use crate::text::printable;
use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::process::{Child, Command, ExitStatus};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;
#[cfg(unix)]
use std::{os::unix::net::UnixStream, os::unix::process::CommandExt};

/// This program, after the words of a `wrapper`. On Linux it stays the same one if its file is replaced,
/// as by a build.
pub fn own_program(wrapper: &[String]) -> io::Result<Command> {
    let program = match cfg!(target_os = "linux") {
        true => format!("/proc/{}/exe", std::process::id()).into(),
        false => std::env::current_exe()?,
    };
    let mut words = wrapper.iter().map(Into::into).chain([program]);
    let mut command = Command::new(words.next().expect("there is a program"));
    command.args(words);
    Ok(command)
}

/// The way to a child that [`spawn_connected`] started.
pub struct Line(#[cfg(unix)] UnixStream, #[cfg(not(unix))] Option<std::process::ChildStdin>);

impl Line {
    pub fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        #[cfg(unix)]
        return self.0.write_all(bytes);
        #[cfg(not(unix))]
        self.0.as_mut().map_or(Ok(()), |input| input.write_all(bytes))
    }

    /// The child reads the end of its input, and can still write.
    pub fn close(&mut self) {
        #[cfg(unix)]
        let _ = self.0.shutdown(std::net::Shutdown::Write);
        #[cfg(not(unix))]
        drop(self.0.take());
    }
}

/// Starts a child that calls [`connect`], in a process group of its own, and gives the ways to and
/// from it. On Unix both are its standard input, so that what a user's code prints costs what it would.
pub fn spawn_connected(mut command: Command) -> io::Result<(Child, Line, impl Read + Send)> {
    #[cfg(unix)]
    {
        let (ours, theirs) = UnixStream::pair()?;
        let line = Line(ours.try_clone()?);
        Ok((
            command.stdin(std::os::fd::OwnedFd::from(theirs)).process_group(0).spawn()?,
            line,
            ours,
        ))
    }
    #[cfg(not(unix))]
    {
        use std::process::Stdio;
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let (line, output) = (Line(child.stdin.take()), child.stdout.take().expect("it is piped"));
        Ok((child, line, output))
    }
}

/// The ways from and to the parent, in a child that [`spawn_connected`] started.
pub fn connect() -> io::Result<(impl Read + Send, impl Write + Send)> {
    #[cfg(unix)]
    {
        use std::os::fd::AsFd;
        let line = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
        line.local_addr()?;
        // What this process starts must neither read the line nor keep it open.
        rustix::stdio::dup2_stdin(std::fs::File::open("/dev/null")?)?;
        // Outside the terminal's process group, `stty tostop` would stop it when it prints.
        // SAFETY: ignoring a signal installs no code.
        unsafe { libc::signal(libc::SIGTTOU, libc::SIG_IGN) };
        Ok((line.try_clone()?, line))
    }
    #[cfg(not(unix))]
    Ok((io::stdin(), io::stdout()))
}

/// Ends a child that leads a process group, and all else in that group. One that had ended by itself
/// keeps its own status.
pub fn end(child: &mut Child) -> io::Result<ExitStatus> {
    // Once a child has been waited for, its number may be another process's.
    #[cfg(unix)]
    {
        use rustix::process::{Pid, Signal, WaitId, WaitIdOptions as Wait, waitid};
        let pid = Pid::from_child(child);
        if waitid(WaitId::Pid(pid), Wait::EXITED | Wait::NOHANG | Wait::NOWAIT).is_ok() {
            let _ = rustix::process::kill_process_group(pid, Signal::KILL);
        }
    }
    child.kill()?;
    child.wait()
}

/// Ends this process, which leads a process group, and all else in that group.
pub fn end_own_group() -> ! {
    #[cfg(unix)]
    let _ = rustix::process::kill_process_group(
        rustix::process::getpid(),
        rustix::process::Signal::KILL,
    );
    std::process::exit(1)
}

/// Has Linux end the command's process when the calling thread ends, even by `kill -9`.
pub fn tie_to_caller(command: &mut Command) -> &mut Command {
    #[cfg(target_os = "linux")]
    // SAFETY: between fork and exec the closure makes one system call, and allocates nothing.
    unsafe {
        use rustix::process::{Signal, set_parent_process_death_signal};
        command.pre_exec(|| Ok(set_parent_process_death_signal(Some(Signal::KILL))?));
    }
    command
}

/// The end of all that a command prints.
pub struct Tail {
    bytes: Arc<Mutex<VecDeque<u8>>>,
    /// Closes when the output does.
    is_open: mpsc::Receiver<()>,
}

impl Tail {
    const BYTES: usize = 1 << 20;

    /// Takes both of a command's outputs. Drop the command once it has started.
    pub fn of(command: &mut Command) -> io::Result<Tail> {
        let ((mut reader, writer), (open, is_open)) = (io::pipe()?, mpsc::channel());
        command.stdout(writer.try_clone()?).stderr(writer);
        let tail = Tail { bytes: Arc::default(), is_open };
        let (bytes, mut chunk) = (tail.bytes.clone(), vec![0; 1 << 16]);
        std::thread::Builder::new().spawn(move || {
            while let Ok(count @ 1..) = reader.read(&mut chunk) {
                let mut bytes = bytes.lock().expect("nobody panics");
                bytes.extend(&chunk[..count]);
                let excess = bytes.len().saturating_sub(Tail::BYTES);
                bytes.drain(..excess);
            }
            drop(open);
        })?;
        Ok(tail)
    }

    /// What the command has printed. Something that it left running may keep its output open.
    pub fn text(&self) -> String {
        let _ = self.is_open.recv_timeout(Duration::from_millis(200));
        String::from_utf8_lossy(self.bytes.lock().expect("nobody panics").make_contiguous()).into()
    }
}

/// The last lines of a command's output, to follow the sentence that says how it failed.
pub fn last_lines(output: &str) -> String {
    let lines = Vec::from_iter(output.trim_end().lines().rev().take(20));
    let line =
        |line: &&str| format!("\n  | {}", printable(&String::from_iter(line.chars().take(300))));
    match lines.is_empty() {
        true => ". It printed nothing".to_owned(),
        false => format!(". Its last output:{}", String::from_iter(lines.iter().rev().map(line))),
    }
}
