//! The one table that joins a workload's name to its code and its protocol file.

use crate::team::Team;
use crate::{Class, Config, Description, Error, Solution, Workload, cg, ft, idle, is, mg};

impl Workload {
    /// The text of its protocol file. The entries are named after the shapes, and take `k` workers.
    pub fn protocol(self) -> &'static str {
        self.protocol_file().1
    }

    /// The file's name and text.
    pub(crate) fn protocol_file(self) -> (&'static str, &'static str) {
        match self {
            Workload::Cg => ("cg.protocol", include_str!("../protocols/cg.protocol")),
            Workload::Ft => ("ft.protocol", include_str!("../protocols/ft.protocol")),
            Workload::Is => ("is.protocol", include_str!("../protocols/is.protocol")),
            Workload::Mg => ("mg.protocol", include_str!("../protocols/mg.protocol")),
            _ => ("idle.protocol", include_str!("../protocols/idle.protocol")),
        }
    }

    /// What is known of a kernel before it runs. `None` for the other workloads.
    pub fn describe(self, class: Class, workers: usize) -> Option<Description> {
        match self {
            Workload::Cg => Some(cg::describe(class, workers)),
            Workload::Ft => Some(ft::describe(class, workers)),
            Workload::Is => Some(is::describe(class, workers)),
            Workload::Mg => Some(mg::describe(class, workers)),
            _ => None,
        }
    }

    pub(crate) fn run(self, team: &mut Team, config: &Config) -> Result<Solution, Error> {
        match self {
            Workload::Cg => cg::run(team, config.class),
            Workload::Ft => ft::run(team, config.class),
            Workload::Is => is::run(team, config.class),
            Workload::Mg => mg::run(team, config.class),
            _ => idle::run(team, config),
        }
    }
}
