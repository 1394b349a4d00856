//! Makes a type as short as it can be read: no unused names, no def that only calls another, and
//! no two defs that do the same.

use super::{Def, Name, Statement};
use crate::graph::reachable;
use rustc_hash::{FxHashMap, FxHashSet};

pub(super) fn simplify(mut defs: Vec<Def>) -> Vec<Def> {
    // Merging defs can make the branches of an `if` equal, which can leave more to merge.
    for _ in 0..8 {
        drop_unused_names(&mut defs);
        let skipped = skip_forwarders(&mut defs);
        if !merge_equal(&mut defs) && !skipped {
            break;
        }
    }
    defs
}

/// Calls `visit` on each statement, inner ones first.
pub(super) fn each(body: &mut Vec<Statement>, visit: &mut impl FnMut(&mut Statement)) {
    for statement in body {
        branches(statement).iter_mut().for_each(|branch| each(branch, visit));
        visit(statement);
    }
}

fn retain(body: &mut Vec<Statement>, keep: &impl Fn(&Statement) -> bool) {
    body.retain(keep);
    body.iter_mut().flat_map(branches).for_each(|branch| retain(branch, keep));
}

fn branches(statement: &mut Statement) -> &mut [Vec<Statement>] {
    if let Statement::If(all, _) | Statement::Select(all, _) = statement { all } else { &mut [] }
}

fn target(statement: &mut Statement) -> Option<(&mut usize, &mut Vec<Name>)> {
    match statement {
        Statement::Spawn(_, def, arguments, _) | Statement::Call(def, arguments) => {
            Some((def, arguments))
        }
        _ => None,
    }
}

/// Afterwards the parameters of each def are numbered from 1 again.
fn drop_unused_names(defs: &mut [Def]) {
    let mut pending = Vec::new();
    let mut sources: FxHashMap<(usize, Name), Vec<(usize, Name)>> = FxHashMap::default();
    for (number, def) in defs.iter_mut().enumerate() {
        each(&mut def.body, &mut |statement| {
            if let Statement::Plain(_, Some(name), _) = statement {
                pending.push((number, *name));
            } else if let Some((callee, arguments)) = target(statement) {
                for (parameter, &name) in (1..).zip(&*arguments) {
                    sources.entry((*callee, parameter)).or_default().push((number, name));
                }
            }
        });
    }
    let used = reachable(pending, |name| sources.get(&name).into_iter().flatten().copied());
    for (number, def) in defs.iter_mut().enumerate() {
        let is_used = |name: Name| used.contains(&(number, name));
        let rename = |name: &mut Name| {
            *name = (1..=*name).filter(|&earlier| is_used(earlier)).count() as Name
        };
        def.parameters.retain(|&(name, _)| is_used(name));
        def.parameters.iter_mut().for_each(|(name, _)| rename(name));
        retain(&mut def.body, &|it| !matches!(*it, Statement::Let(name, ..) if !is_used(name)));
        each(&mut def.body, &mut |statement| {
            if let Statement::Plain(_, Some(name), _) | Statement::Let(name, ..) = statement {
                rename(name);
            } else if let Some((&mut callee, arguments)) = target(statement) {
                let mut parameters = 1..;
                arguments.retain(|_| used.contains(&(callee, parameters.next().unwrap_or(0))));
                arguments.iter_mut().for_each(rename);
            }
        });
    }
}

fn skip_forwarders(defs: &mut [Def]) -> bool {
    let mut changed = false;
    // Later defs go first, so that a chain of them is followed once.
    for number in (0..defs.len()).rev() {
        let mut body = defs[number].body.clone();
        each(&mut body, &mut |statement| {
            let Some((callee, arguments)) = target(statement) else { return };
            for _ in 0..8 {
                let [Statement::Call(next, passed)] = &defs[*callee].body[..] else { break };
                *arguments = passed.iter().map(|&name| arguments[name as usize - 1]).collect();
                *callee = *next;
            }
        });
        retain(&mut body, &|statement| match statement {
            Statement::Spawn(_, def, ..) | Statement::Call(def, _) => !defs[*def].body.is_empty(),
            _ => true,
        });
        if let [Statement::If(branches, _)] = &mut body[..] {
            let mut seen = FxHashSet::default();
            branches.retain(|branch| seen.insert(branch.clone()));
            if branches.len() == 1 {
                body = branches.remove(0);
            }
        }
        changed |= body != defs[number].body;
        defs[number].body = body;
    }
    changed
}

/// Starts with all defs as one, and tells apart those that differ until no more do.
fn merge_equal(defs: &mut [Def]) -> bool {
    let mut first_alike = vec![0; defs.len()];
    let redirected = |def: &Def, to: &[usize]| {
        let mut body = def.body.clone();
        each(&mut body, &mut |statement| {
            target(statement).into_iter().for_each(|(callee, _)| *callee = to[*callee])
        });
        body
    };
    loop {
        let mut firsts = FxHashMap::default();
        let finer = defs.iter().enumerate().map(|(number, def)| {
            let looks = (number == 0, def.parameters.len(), redirected(def, &first_alike));
            *firsts.entry(looks).or_insert(number)
        });
        let finer: Vec<usize> = finer.collect();
        if std::mem::replace(&mut first_alike, finer) == first_alike {
            break;
        }
    }
    let mut changed = false;
    for def in defs {
        let body = redirected(def, &first_alike);
        changed |= std::mem::replace(&mut def.body, body) != def.body;
    }
    changed
}
