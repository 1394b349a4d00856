//! A plain interpreter of MiGo types, which shares nothing with the real one.
//!
//! Every statement is a step of its own, threads and channels keep their numbers, and nothing is
//! ever dropped. A statement is known by its line.

use std::collections::{HashMap, VecDeque};

pub type Line = usize;

#[derive(Clone, Debug)]
pub enum Statement {
    Send(usize),
    Recv(usize),
    Close(usize),
    Tau,
    Let(usize, u8),
    Spawn(usize, Vec<usize>),
    Call(usize, Vec<usize>),
    /// Each branch starts with its guard; those of an `if` are `Tau`s.
    Select(Vec<Vec<Line>>),
}

#[derive(Default)]
pub struct Program {
    pub statements: HashMap<Line, Statement>,
    pub bodies: HashMap<usize, Vec<Line>>,
}

/// What is left to do, last first, and the channel that each name stands for.
type Frame = (Vec<Line>, [u8; 8]);

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct State {
    pub threads: Vec<Vec<Frame>>,
    /// Capacity, count, and whether it is closed.
    channels: Vec<(u8, u8, bool)>,
}

pub struct Transition {
    /// The thread and line of each statement that runs.
    pub parts: Vec<(usize, Line)>,
    /// 1 for a communication or a choice, and otherwise 0.
    pub cost: usize,
    pub next: State,
}

impl Program {
    pub fn start(&self) -> State {
        State { threads: vec![self.frames(0, [0; 8])], channels: Vec::new() }
    }

    fn frames(&self, def: usize, names: [u8; 8]) -> Vec<Frame> {
        let todo: Vec<Line> = self.bodies[&def].iter().rev().copied().collect();
        if todo.is_empty() { Vec::new() } else { vec![(todo, names)] }
    }

    /// The statements that a thread could run next, each with what follows it in its branch.
    fn offers(&self, state: &State, thread: usize) -> Vec<Vec<Line>> {
        let Some(line) = state.line(thread) else { return Vec::new() };
        match &self.statements[&line] {
            Statement::Select(branches) => branches.clone(),
            _ => vec![vec![line]],
        }
    }

    /// Whether `thread` offers a send or a close on a closed channel, at `line`.
    pub fn unsafe_lines(&self, state: &State, thread: usize) -> Vec<Line> {
        let guards = self.offers(state, thread).into_iter().map(|branch| branch[0]);
        let is_unsafe = |line: &Line| match self.statements[line] {
            Statement::Send(name) | Statement::Close(name) => {
                state.channels[state.channel(thread, name)].2
            }
            _ => false,
        };
        guards.filter(is_unsafe).collect()
    }

    pub fn transitions(&self, state: &State) -> Vec<Transition> {
        let mut all = Vec::new();
        for thread in 0..state.threads.len() {
            for branch in self.offers(state, thread) {
                all.extend(self.alone(state, thread, &branch));
                let Statement::Send(name) = self.statements[&branch[0]] else { continue };
                let channel = state.channel(thread, name);
                if !matches!(state.channels[channel], (0, _, false)) {
                    continue;
                }
                for other in (0..state.threads.len()).filter(|&other| other != thread) {
                    for answer in self.offers(state, other) {
                        if let Statement::Recv(name) = self.statements[&answer[0]]
                            && state.channel(other, name) == channel
                        {
                            let mut next = state.clone();
                            next.advance(thread, &branch);
                            next.advance(other, &answer);
                            let parts = vec![(thread, branch[0]), (other, answer[0])];
                            all.push(Transition { parts, cost: 1, next });
                        }
                    }
                }
            }
        }
        all
    }

    fn alone(&self, state: &State, thread: usize, branch: &[Line]) -> Option<Transition> {
        let mut next = state.clone();
        let mut cost = 1;
        let passed = |names: &[usize]| {
            std::array::from_fn(|at| {
                names.get(at).map_or(0, |&name| state.channel(thread, name) as u8)
            })
        };
        let mut called = Vec::new();
        match &self.statements[&branch[0]] {
            &Statement::Send(name) => match &mut next.channels[state.channel(thread, name)] {
                (_, _, true) => {}
                (capacity, count, _) if *count < *capacity => *count += 1,
                _ => return None,
            },
            &Statement::Recv(name) => match &mut next.channels[state.channel(thread, name)] {
                (_, 0, false) => return None,
                (_, count, _) => *count = count.saturating_sub(1),
            },
            &Statement::Close(name) => next.channels[state.channel(thread, name)].2 = true,
            Statement::Tau | Statement::Select(_) => {
                cost = usize::from(state.line(thread) != Some(branch[0]))
            }
            &Statement::Let(name, capacity) => {
                next.threads[thread].last_mut()?.1[name] = next.channels.len() as u8;
                next.channels.push((capacity, 0, false));
                cost = 0;
            }
            Statement::Spawn(def, names) => {
                next.threads.push(self.frames(*def, passed(names)));
                cost = 0;
            }
            Statement::Call(def, names) => (called, cost) = (self.frames(*def, passed(names)), 0),
        }
        next.advance(thread, branch);
        next.threads[thread].extend(called);
        Some(Transition { parts: vec![(thread, branch[0])], cost, next })
    }
}

impl State {
    pub fn line(&self, thread: usize) -> Option<Line> {
        self.threads[thread].last()?.0.last().copied()
    }

    fn channel(&self, thread: usize, name: usize) -> usize {
        self.threads[thread].last().unwrap().1[name].into()
    }

    fn advance(&mut self, thread: usize, branch: &[Line]) {
        let frames = &mut self.threads[thread];
        let todo = &mut frames.last_mut().unwrap().0;
        todo.pop();
        todo.extend(branch[1..].iter().rev());
        frames.retain(|(todo, _)| !todo.is_empty());
    }
}

/// Every state, with the least cost of reaching it and the threads that can still move from it.
pub struct Space {
    pub states: HashMap<State, (usize, u64)>,
}

impl Space {
    pub fn of(program: &Program, most: usize) -> Option<Space> {
        let mut numbers: HashMap<State, usize> = HashMap::new();
        let (mut costs, mut movers, mut edges) = (Vec::new(), Vec::new(), Vec::new());
        let mut queue = VecDeque::from([(program.start(), 0, None)]);
        while let Some((state, cost, source)) = queue.pop_front() {
            let number = *numbers.entry(state.clone()).or_insert(costs.len());
            edges.extend(source.map(|source: usize| (source, number)));
            if number < costs.len() {
                continue;
            }
            if number == most {
                return None;
            }
            costs.push(cost);
            movers.push(0_u64);
            for step in program.transitions(&state) {
                step.parts.iter().for_each(|(thread, _)| movers[number] |= 1 << thread);
                let entry = (step.next, cost + step.cost, Some(number));
                if step.cost == 0 { queue.push_front(entry) } else { queue.push_back(entry) }
            }
        }
        loop {
            let before = movers.clone();
            edges.iter().rev().for_each(|&(source, target)| movers[source] |= movers[target]);
            if movers == before {
                let facts = numbers.into_iter().map(|(state, at)| (state, (costs[at], movers[at])));
                return Some(Space { states: facts.collect() });
            }
        }
    }

    pub fn is_stuck(&self, state: &State, thread: usize) -> bool {
        state.line(thread).is_some() && self.states[state].1 >> thread & 1 == 0
    }

    /// The least cost of a state in which some thread has `fault`.
    pub fn nearest(&self, fault: impl Fn(&State, usize) -> bool) -> Option<usize> {
        let faulty =
            |(state, _): &(&State, _)| (0..state.threads.len()).any(|thread| fault(state, thread));
        self.states.iter().filter(faulty).map(|(_, &(cost, _))| cost).min()
    }
}
