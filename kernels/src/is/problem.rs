//! The sizes of IS, and NASA's published ranks.

use crate::Class;

/// In iteration `t`, `rank + step · t` keys are smaller than the one at `index`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Probe {
    pub(super) index: usize,
    pub(super) rank: i64,
    pub(super) step: i64,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Problem {
    pub(super) keys: usize,
    /// Keys are below this power of two.
    pub(super) values: usize,
    pub(super) probes: [Probe; 5],
}

impl Problem {
    pub(super) fn of(class: Class) -> Problem {
        let (keys_log, values_log, indices, ranks, steps) = match class {
            Class::S => (
                16,
                11,
                [48427, 17148, 23627, 62548, 4431],
                [0, 18, 346, 64917, 65463],
                [1, 1, 1, -1, -1],
            ),
            Class::W | Class::P => (
                20,
                16,
                [357773, 934767, 875723, 898999, 404505],
                [1247, 11696, 1039987, 1043896, 1048018],
                [1, 1, -1, -1, -1],
            ),
            Class::A => (
                23,
                19,
                [2112377, 662041, 5336171, 3642833, 4250760],
                [103, 17522, 123927, 8288933, 8388265],
                [1, 1, 1, -1, -1],
            ),
            Class::B => (
                25,
                21,
                [41869, 812306, 5102857, 18232239, 26860214],
                [33422937, 10244, 59149, 33135281, 99],
                [-1, 1, 1, -1, 1],
            ),
            Class::C => (
                27,
                23,
                [44172927, 72999161, 74326391, 129606274, 21736814],
                [61147, 882988, 266290, 133997595, 133525895],
                [1, 1, 1, -1, -1],
            ),
        };
        let probe = |i: usize| Probe { index: indices[i], rank: ranks[i], step: steps[i] };
        Problem { keys: 1 << keys_log, values: 1 << values_log, probes: std::array::from_fn(probe) }
    }
}
