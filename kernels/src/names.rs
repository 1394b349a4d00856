//! The named axes of a measurement. A name is read in any letter case, and written in one.

/// Declares an enum whose values have names, which `Display`, `FromStr` and serde all use.
#[macro_export]
macro_rules! named {
    ($(#[$doc:meta])* $type:ident, $noun:literal { $($(#[$about:meta])* $item:ident = $name:literal,)+ }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum $type { $($(#[$about])* $item,)+ }

        impl $type {
            /// Every value, in the order in which tables show them.
            pub const ALL: &[$type] = &[$($type::$item),+];

            /// The name on the command line and in files.
            pub fn name(self) -> &'static str {
                match self { $($type::$item => $name,)+ }
            }
        }

        impl std::fmt::Display for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.name())
            }
        }

        impl std::str::FromStr for $type {
            type Err = $crate::Error;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                let found = Self::ALL.iter().find(|item| item.name().eq_ignore_ascii_case(text.trim()));
                found.copied().ok_or_else(|| {
                    let known = [$($name),+].join(", ");
                    $crate::Error::Invalid(format!("unknown {} `{text}`; expected one of {known}", $noun))
                })
            }
        }

        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(self.name())
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }
    };
}

named! {
    /// What the team computes.
    ///
    /// ```
    /// use protoll_kernels::Workload;
    /// assert_eq!("CG".parse(), Ok(Workload::Cg));
    /// ```
    Workload, "workload" {
        /// Conjugate gradients: the smallest eigenvalue of a sparse matrix.
        Cg = "cg",
        /// The heat equation, by 3-D FFT.
        Ft = "ft",
        /// Integer ranking.
        Is = "is",
        /// Multigrid on a periodic cube.
        Mg = "mg",
        /// Empty phases on real threads.
        Idle = "idle",
        /// Empty phases, with one thread playing every role in shuffled order.
        Solo = "solo",
        /// Empty phases of a star, with the master on one thread and all workers on another.
        Fanout = "fanout",
        /// Phases on real threads, in which each worker is busy for a chosen time.
        Grain = "grain",
    }
}

named! {
    /// The problem sizes. NASA's come first, from the smallest.
    ///
    /// ```
    /// assert_eq!(protoll_kernels::Class::W.to_string(), "W");
    /// ```
    Class, "class" {
        /// The sample size.
        S = "S",
        /// The workstation size.
        W = "W",
        /// The first standard size.
        A = "A",
        /// The second standard size.
        B = "B",
        /// The third standard size.
        C = "C",
        /// The sizes in the Discourje paper: W, but MG has a grid of 64³ for 40 cycles.
        P = "P",
    }
}

named! {
    /// The protocol that carries one phase.
    ///
    /// ```
    /// assert_eq!(protoll_kernels::Shape::Ring.name(), "ring");
    /// ```
    Shape, "protocol" {
        /// The master sends each worker the task, and each replies.
        Star = "star",
        /// The task goes round all workers, and then the sums do.
        Ring = "ring",
        /// A star, one worker at a time. Not for the kernels.
        Relay = "relay",
    }
}

named! {
    /// The built-in variants: what the threads talk through, and who checks it.
    ///
    /// ```
    /// use protoll_kernels::{Part, Variant};
    /// assert_eq!(Variant::Ltl.definition().part, Part::Monitor);
    /// ```
    Variant, "variant" {
        /// No channels: a pinned rayon pool.
        Rayon = "rayon",
        /// Plain crossbeam channels of capacity 1.
        Baseline = "baseline",
        /// Protoll's channels, with no protocol.
        Unchecked = "unchecked",
        /// Protoll's channels, with every action judged by the workload's protocol.
        Monitored = "monitored",
        /// A second baseline, whose ratio to the first is the noise floor.
        Control = "control",
        /// The baseline plus a busy wait of 2%.
        Delayed = "delayed",
        /// An LTL monitor: every task is answered before the next.
        Ltl = "ltl",
        /// A maxHML monitor: a reply carries the number of the phase that it answers.
        Hml = "hml",
        /// `monitored`, with every action written to a trace file.
        Recorded = "recorded",
        /// A timed-effect monitor: every phase is an instant with a deadline.
        Timed = "timed",
        /// The baseline plus 10% of its time, spent in rare pauses.
        Paused = "paused",
        /// `monitored`, with each role held only to its own view of the protocol.
        Causal = "causal",
    }
}

impl Workload {
    /// The NAS kernels.
    pub const KERNELS: &[Workload] = &[Workload::Cg, Workload::Ft, Workload::Is, Workload::Mg];

    /// Whether this is a kernel, sized by a [`Class`]. The others are sized in rounds.
    pub fn has_class(self) -> bool {
        Workload::KERNELS.contains(&self)
    }

    /// How many threads play this many workers.
    pub fn threads_for(self, workers: usize) -> usize {
        match self {
            Workload::Solo => 1,
            Workload::Fanout => 2,
            _ => workers,
        }
    }

    /// Whether each worker has a thread, as a pool of threads needs.
    pub fn has_a_thread_each(self) -> bool {
        !matches!(self, Workload::Solo | Workload::Fanout)
    }

    /// Whether its phases can have this shape.
    pub fn has_shape(self, shape: Shape) -> bool {
        match shape {
            Shape::Star => true,
            Shape::Ring => self != Workload::Fanout,
            Shape::Relay => self != Workload::Fanout && !self.has_class(),
        }
    }
}

impl Shape {
    /// The sends and receives in one phase.
    pub fn actions(self, workers: usize) -> u64 {
        4 * (workers as u64 + u64::from(self == Shape::Ring))
    }
}
