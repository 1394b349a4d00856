//! A user's own checker, which cannot look ahead.

use protoll_monitor::{Checker, Verdict, trace::Event};
use std::ops::ControlFlow;

struct Custom<F>(F);

impl<F: FnMut(&Event<'_>) -> ControlFlow<Verdict> + Send> Checker for Custom<F> {
    fn step(&mut self, event: &Event<'_>) -> ControlFlow<Verdict> {
        self.0(event)
    }

    fn verdict(&self) -> Verdict {
        Verdict::Satisfied
    }

    fn finish(&mut self) -> Verdict {
        Verdict::Satisfied
    }

    fn explain(&self) -> String {
        "custom".to_owned()
    }
}

pub fn custom(
    step: impl FnMut(&Event<'_>) -> ControlFlow<Verdict> + Send + 'static,
) -> Box<dyn Checker> {
    Box::new(Custom(step))
}
