//! A plain interpreter of small goroutines over shared variables, which shares nothing with the
//! real one. Every statement is a step of its own, and every order of steps is tried.

use std::collections::HashMap;

/// How many there are of channels, and of locks and of flags.
pub const OBJECTS: usize = 3;

/// A send (`true`) or a receive, and its channel.
pub type Guard = (bool, usize);

#[derive(Clone, Debug)]
pub enum Statement {
    /// Each case, and any default, with the statement that it goes to.
    Select(Vec<(Guard, usize)>, Option<usize>),
    Close(usize),
    /// The name of a method of an `RWMutex`.
    Lock(&'static str, usize),
    Set(usize, bool),
    /// Jumps if this flag is set, or with no flag if it likes.
    If(Option<usize>, usize),
}

pub struct Program {
    pub capacities: [u8; OBJECTS],
    pub goroutines: Vec<Vec<Statement>>,
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct State {
    at: Vec<usize>,
    held: [u8; OBJECTS],
    closed: [bool; OBJECTS],
    flags: [bool; OBJECTS],
    readers: [u8; OBJECTS],
    /// The goroutine that waits for the readers to leave.
    pending: [Option<usize>; OBJECTS],
    written: [bool; OBJECTS],
}

/// The goroutines that move, and the state afterwards.
type Step = ([usize; 2], State);

impl Program {
    /// The steps that goroutine `me` starts, or `None` if it can crash.
    fn steps(&self, state: &State, me: usize) -> Option<Vec<Step>> {
        let go = |to: usize, change: &dyn Fn(&mut State)| {
            let mut next = state.clone();
            next.at[me] = to;
            change(&mut next);
            ([me; 2], next)
        };
        let next = state.at[me] + 1;
        let Some(statement) = self.goroutines[me].get(state.at[me]) else { return Some(vec![]) };
        Some(match *statement {
            Statement::Close(c) if state.closed[c] => return None,
            Statement::Close(c) => vec![go(next, &|s| s.closed[c] = true)],
            Statement::Set(flag, to) => vec![go(next, &|s| s.flags[flag] = to)],
            Statement::If(None, to) => vec![go(to, &|_| ()), go(next, &|_| ())],
            Statement::If(Some(flag), to) => {
                vec![go(if state.flags[flag] { to } else { next }, &|_| ())]
            }
            Statement::Lock(method, m) => {
                let free = !state.written[m] && state.pending[m].is_none();
                let mine = state.pending[m] == Some(me) && state.readers[m] == 0;
                match method {
                    "Lock" if free => vec![go(next - 1, &|s| s.pending[m] = Some(me))],
                    "Lock" if mine => {
                        vec![go(next, &|s| (s.pending[m], s.written[m]) = (None, true))]
                    }
                    "RLock" if free => vec![go(next, &|s| s.readers[m] += 1)],
                    "Unlock" if state.written[m] => vec![go(next, &|s| s.written[m] = false)],
                    "RUnlock" if state.readers[m] > 0 => vec![go(next, &|s| s.readers[m] -= 1)],
                    "Unlock" | "RUnlock" => return None,
                    _ => vec![],
                }
            }
            Statement::Select(ref cases, default) => {
                let (mut steps, mut meetings) = (Vec::new(), Vec::new());
                for &((sends, c), to) in cases {
                    if sends && state.closed[c] {
                        return None;
                    } else if sends && state.held[c] < self.capacities[c] {
                        steps.push(go(to, &|s| s.held[c] += 1));
                    } else if !sends && (state.held[c] > 0 || state.closed[c]) {
                        steps.push(go(to, &|s| s.held[c] = s.held[c].saturating_sub(1)));
                    } else if sends && self.capacities[c] == 0 {
                        for (other, onwards) in self.receivers(state, c, default.is_some()) {
                            let (_, next) = go(to, &|s| s.at[other] = onwards);
                            meetings.extend((other != me).then_some(([me, other], next)));
                        }
                    }
                }
                steps.extend(default.filter(|_| steps.is_empty()).map(|to| go(to, &|_| ())));
                [steps, meetings].concat()
            }
        })
    }

    /// Who can receive from `channel`, and where that leads. Two that only poll never meet.
    fn receivers(&self, state: &State, channel: usize, polls: bool) -> Vec<(usize, usize)> {
        let mut found = Vec::new();
        for (other, code) in self.goroutines.iter().enumerate() {
            if let Some(Statement::Select(cases, default)) = code.get(state.at[other])
                && !(polls && default.is_some())
            {
                let matching = cases.iter().filter(|case| case.0 == (false, channel));
                found.extend(matching.map(|case| (other, case.1)));
            }
        }
        found
    }

    /// The goroutines and statements that can be stuck, or `Err` if the program is unsafe.
    /// `None` if it has more than `most` states.
    pub fn stuck(&self, most: usize) -> Option<Result<Vec<(usize, usize)>, ()>> {
        let everyone = 0..self.goroutines.len();
        let mut states = vec![State { at: vec![0; everyone.len()], ..State::default() }];
        let mut numbers = HashMap::from([(states[0].clone(), 0)]);
        // For each state, a bit for each goroutine that can still move or has ended.
        let (mut edges, mut free) = (Vec::new(), Vec::new());
        while let Some(state) = states.get(free.len()).cloned() {
            let mut bits = 0_u8;
            for me in everyone.clone() {
                bits |= u8::from(state.at[me] == self.goroutines[me].len()) << me;
                let Some(steps) = self.steps(&state, me) else { return Some(Err(())) };
                for ([a, b], next) in steps {
                    bits |= 1 << a | 1 << b;
                    let target = *numbers.entry(next).or_insert_with_key(|next| {
                        states.push(next.clone());
                        states.len() - 1
                    });
                    edges.push((free.len(), target));
                }
            }
            free.push(bits);
            if states.len() > most {
                return None;
            }
        }
        let mut before = Vec::new();
        while before != free {
            before.clone_from(&free);
            edges.iter().rev().for_each(|&(source, target)| free[source] |= free[target]);
        }
        let stuck = states.iter().zip(free).flat_map(|(state, bits)| {
            everyone.clone().filter(move |me| bits >> me & 1 == 0).map(|me| (me, state.at[me]))
        });
        Some(Ok(stuck.collect()))
    }
}
