//! A trace. What is read must survive being written, and goes through the lock-order checker.
#![no_main]

use protoll_fuzz::{begin, events, judge};
use protoll_monitor::{property::lock_order::LockOrderMonitor, trace::Writer};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [trace] = begin(input);
    let read = events(trace);
    let mut written = Vec::new();
    let mut writer = Writer::new(&mut written).expect("memory takes it");
    read.iter().try_for_each(|event| writer.write(event)).expect("memory takes it");
    assert_eq!(events(&written), read);
    judge(LockOrderMonitor::new(), &read);
});
