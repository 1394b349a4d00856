//! What a process has used. Where the system has no answer, neither has this module.

use crate::system::number_after;
#[cfg(unix)]
use nix::{
    sys::resource::{UsageWho, getrusage},
    sys::time::TimeValLike,
    time::ClockId,
};
use serde::{Deserialize, Serialize};
use std::{thread::JoinHandle, time::Duration};

/// What the whole process has used, with the children that it has waited for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    /// Context switches, voluntary or not.
    pub switches: u64,
    /// The CPU time of all its threads.
    pub cpu: Option<Duration>,
    /// Instructions outside the kernel, after [`Usage::start_counting`].
    pub instructions: Option<u64>,
    /// The same for cycles.
    pub cycles: Option<u64>,
}

impl Usage {
    /// Counts instructions and cycles from now on, if the kernel gives counters: those of the calling
    /// thread, and of the threads and processes that it goes on to start.
    pub fn start_counting() {
        #[cfg(target_os = "linux")]
        counters::start();
    }

    /// All that has been used so far.
    pub fn now() -> Usage {
        #[cfg(target_os = "linux")]
        let [instructions, cycles] = counters::read();
        #[cfg(not(target_os = "linux"))]
        let [instructions, cycles] = [None; 2];
        #[cfg(unix)]
        if let [Ok(own), Ok(children)] =
            [UsageWho::RUSAGE_SELF, UsageWho::RUSAGE_CHILDREN].map(getrusage)
        {
            let switches = [own, children].map(|it| {
                (it.voluntary_context_switches() + it.involuntary_context_switches()) as u64
            });
            let in_children = (children.user_time() + children.system_time()).num_microseconds();
            let own = clock(ClockId::CLOCK_PROCESS_CPUTIME_ID);
            let cpu = own.map(|own| own + Duration::from_micros(in_children as u64));
            return Usage { switches: switches.iter().sum(), cpu, instructions, cycles };
        }
        Usage { instructions, cycles, ..Usage::default() }
    }

    /// What was used after `before`.
    pub fn since(self, before: Usage) -> Usage {
        self.with(before, Duration::saturating_sub, u64::saturating_sub)
    }

    pub(crate) fn plus(self, more: Usage) -> Usage {
        self.with(more, Duration::saturating_add, u64::saturating_add)
    }

    fn with(
        self,
        other: Usage,
        times: fn(Duration, Duration) -> Duration,
        counts: fn(u64, u64) -> u64,
    ) -> Usage {
        Usage {
            switches: counts(self.switches, other.switches),
            cpu: self.cpu.zip(other.cpu).map(|(a, b)| times(a, b)),
            instructions: self.instructions.zip(other.instructions).map(|(a, b)| counts(a, b)),
            cycles: self.cycles.zip(other.cycles).map(|(a, b)| counts(a, b)),
        }
    }

    /// The most memory that a process has had resident. Unlike `getrusage`'s figure, it owes nothing to
    /// the program that started it.
    pub fn peak_bytes(process: u32) -> Option<u64> {
        number_after(format!("/proc/{process}/status"), "VmHWM:").map(|kib| kib << 10)
    }

    /// The same for the largest child that this process has waited for.
    pub fn peak_bytes_of_children() -> Option<u64> {
        #[cfg(target_os = "linux")]
        return Some((getrusage(UsageWho::RUSAGE_CHILDREN).ok()?.max_rss() as u64) << 10)
            .filter(|&it| it > 0);
        #[cfg(not(target_os = "linux"))]
        None
    }
}

#[cfg(target_os = "linux")]
mod counters {
    use perf_event::events::{Event, Hardware};
    use perf_event::{Builder, Counter};
    use std::sync::Mutex;

    static COUNTERS: Mutex<[Option<Counter>; 2]> = Mutex::new([None, None]);

    fn open(event: impl Into<Event>) -> Option<Counter> {
        let mut builder = Builder::new().kind(event.into());
        builder.inherit(true);
        let mut counter = builder.build().ok()?;
        counter.enable().ok().map(|()| counter)
    }

    /// A counter that had to share the hardware has missed some of the run.
    fn count(counter: &mut Counter) -> Option<u64> {
        let read = counter.read_count_and_time().ok()?;
        (read.time_running == read.time_enabled).then_some(read.count)
    }

    pub fn start() {
        *COUNTERS.lock().expect("nobody panics") =
            [Hardware::INSTRUCTIONS, Hardware::CPU_CYCLES].map(open);
    }

    pub fn read() -> [Option<u64>; 2] {
        COUNTERS.lock().expect("nobody panics").each_mut().map(|it| count(it.as_mut()?))
    }

    /// Few virtual machines have hardware counters, so this goes by one that the kernel keeps.
    #[test]
    fn a_counter_follows_the_threads_that_start_after_it() {
        let Some(mut faults) = open(perf_event::events::Software::PAGE_FAULTS) else { return };
        let before = count(&mut faults).unwrap();
        std::thread::spawn(|| std::hint::black_box(vec![1u8; 128 << 20]).len()).join().unwrap();
        assert!(count(&mut faults).unwrap() >= before + 64);
    }
}

#[cfg(unix)]
fn clock(id: ClockId) -> Option<Duration> {
    id.now().ok().map(Duration::from)
}

/// The CPU time of `others` and the calling thread together.
///
/// Read it before [`Usage::now`]: the process's clock lags a thread that runs on another CPU by up
/// to a tick, until that thread's own clock is read.
pub(crate) fn cpu_time_with<T>(others: &[JoinHandle<T>]) -> Option<Duration> {
    #[cfg(target_os = "linux")]
    {
        use std::os::unix::thread::JoinHandleExt;
        let time = |thread: &JoinHandle<T>| {
            let mut id = 0;
            // SAFETY: a thread that has a handle has been neither joined nor detached.
            let status =
                unsafe { libc::pthread_getcpuclockid(thread.as_pthread_t() as _, &mut id) };
            if status == 0 { clock(id.into()) } else { None }
        };
        let others: Duration = others.iter().map(time).sum::<Option<_>>()?;
        Some(others + clock(ClockId::CLOCK_THREAD_CPUTIME_ID)?)
    }
    #[cfg(not(target_os = "linux"))]
    others.first().and(None)
}
