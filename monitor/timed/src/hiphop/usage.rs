//! Who calls whom, and what each module does with its signals.

use super::syntax::{Argument, Block, Module, Name, Role, Statement};
use crate::effect::syntax::Parsed;
use crate::source::Source;
use protoll_core::graph::postorder;
use rustc_hash::{FxHashMap, FxHashSet};
use std::iter::zip;

/// What a module, or a module that it runs, does with the signals or the `var` of one name.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Usage {
    /// Its place in the order of first use.
    pub rank: usize,
    pub emitters: usize,
    /// For a `var`, whether it is the time of an `abort count`.
    pub tested: bool,
    pub awaited: bool,
}

type Usages = FxHashMap<String, Usage>;

#[derive(Clone, Debug)]
pub(super) struct Modules {
    pub all: Vec<Module>,
    pub index: FxHashMap<String, usize>,
    /// Each module comes after those that it runs.
    pub order: Vec<usize>,
    usages: Vec<Usages>,
    /// The [`Modules::most_pauses`] of each body.
    pauses: Vec<Option<u32>>,
}

fn visit<'a>(block: &'a Block, each: &mut dyn FnMut(&'a Statement)) {
    for (statement, _) in block {
        each(statement);
        statement.blocks().into_iter().for_each(|block| visit(block, each));
    }
}

impl Modules {
    /// Refuses a name declared twice, a call that does not fit its module, and recursion.
    pub fn new(all: Vec<Module>, source: &Source) -> Parsed<Modules> {
        let twice =
            |name: &Name| source.error(name.span, format!("`{}` is declared twice", name.text));
        let mut index = FxHashMap::default();
        for (number, module) in all.iter().enumerate() {
            if index.insert(module.name.text.clone(), number).is_some() {
                return Err(twice(&module.name));
            }
            let mut names = FxHashSet::default();
            if let Some((_, name)) = module.parameters.iter().find(|p| !names.insert(&p.1.text)) {
                return Err(twice(name));
            }
        }
        let (usages, pauses) = (vec![Usages::default(); all.len()], vec![None; all.len()]);
        let mut modules = Modules { all, index, order: Vec::new(), usages, pauses };
        modules.order = modules.callees_first(source)?;
        for number in modules.order.clone() {
            modules.usages[number] = modules.survey(&modules.all[number]);
            modules.pauses[number] = modules.most_pauses(&modules.all[number].body);
        }
        Ok(modules)
    }

    pub fn usage(&self, module: usize, signal: &str) -> Usage {
        let unused = Usage { rank: usize::MAX, ..Usage::default() };
        self.usages[module].get(signal).copied().unwrap_or(unused)
    }

    /// A bound on the instants in which `block` runs after its first, if its text gives one.
    pub fn most_pauses(&self, block: &Block) -> Option<u32> {
        block.iter().try_fold(0_u32, |sum, (statement, _)| {
            let mut blocks = statement.blocks().into_iter();
            let inside = blocks
                .try_fold(0, |most, block| self.most_pauses(block).map(|own| own.max(most)))?;
            sum.checked_add(match statement {
                Statement::Await(_) | Statement::Loop(_) | Statement::Suspend(..) => return None,
                Statement::Yield | Statement::Async(..) => inside.checked_add(1)?,
                Statement::Run(callee, _) => self.pauses[self.index[&callee.text]]?,
                _ => inside,
            })
        })
    }

    fn calls<'a>(&self, module: &'a Module, source: &Source) -> Parsed<Vec<(usize, &'a Name)>> {
        let mut runs = Vec::new();
        visit(&module.body, &mut |statement| {
            if let Statement::Run(name, arguments) = statement {
                runs.push((name, arguments.len()));
            }
        });
        let call = |(name, given): (&'a Name, usize)| {
            let message = match self.index.get(&name.text) {
                None => format!("there is no module `{}` in this file", name.text),
                Some(&callee) => match self.all[callee].parameters.len() {
                    wanted if wanted == given => return Ok((callee, name)),
                    wanted => {
                        format!("expected {wanted} arguments for `{}`, found {given}", name.text)
                    }
                },
            };
            Err(source.error(name.span, message))
        };
        runs.into_iter().map(call).collect()
    }

    fn callees_first(&self, source: &Source) -> Parsed<Vec<usize>> {
        let calls = self.all.iter().map(|module| self.calls(module, source));
        let calls = calls.collect::<Parsed<Vec<_>>>()?;
        let callees = |module: usize| calls[module].iter().map(|call| call.0);
        let order = postorder(0..calls.len(), &mut FxHashSet::default(), callees);
        let mut is_done = vec![false; calls.len()];
        for &module in &order {
            if let Some((_, name)) = calls[module].iter().find(|call| !is_done[call.0]) {
                let message = format!("`{}` runs itself; expected a `loop` instead", name.text);
                return Err(source.error(name.span, message));
            }
            is_done[module] = true;
        }
        Ok(order)
    }

    fn survey(&self, module: &Module) -> Usages {
        let mut usages = Usages::default();
        let mut note = |name: &Name, emits: bool, tests: bool, awaits: bool| {
            let first = Usage { rank: usages.len(), ..Usage::default() };
            let usage = usages.entry(name.text.clone()).or_insert(first);
            usage.emitters += usize::from(emits);
            usage.tested |= tests;
            usage.awaited |= awaits;
        };
        visit(&module.body, &mut |statement| match statement {
            Statement::Emit(name) | Statement::Async(name, _) => note(name, true, false, false),
            Statement::Await(name) => note(name, false, true, true),
            Statement::Present(name, ..)
            | Statement::Abort(name, _)
            | Statement::Suspend(name, _)
            | Statement::Count(Argument::Name(name), ..) => {
                note(name, false, true, false);
            }
            Statement::Run(callee, arguments) => {
                let callee = self.index[&callee.text];
                for ((role, parameter), argument) in zip(&self.all[callee].parameters, arguments) {
                    if let Argument::Name(name) = argument {
                        let inner = self.usage(callee, &parameter.text);
                        note(name, *role == Role::Out, inner.tested, inner.awaited);
                    }
                }
            }
            _ => {}
        });
        usages
    }
}
