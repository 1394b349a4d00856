//! Lowers a `run` statement.
//!
//! A callee is normally known only by its `ensures`. Those were proved with the callee as the sole
//! emitter of its `out` signals, and with every `in` signal free to come. Where a caller breaks
//! either premise in a way that the callee can notice, the callee's body is used instead.

use super::{Binding, Lowering, Scope, find};
use crate::effect::compile::Meaning;
use crate::effect::guard::Signal;
use crate::effect::number::Number;
use crate::effect::syntax::{Parsed, past};
use crate::effect::term::Term;
use crate::hiphop::code::{Callee, Code, SignalKind, Site};
use crate::hiphop::syntax::{Argument, Module, NO_TIME, Name, Role};
use crate::source::Span;

impl Lowering<'_> {
    pub(super) fn call(
        &mut self,
        name: &Name,
        arguments: &[Argument],
        span: Span,
        body: &mut Vec<usize>,
    ) -> Parsed<()> {
        let (modules, number) = (self.modules, self.modules.index[&name.text]);
        let mut no_time = None;
        let (mut scope, mut outputs, mut inline) = (Scope::new(), Vec::new(), self.around.inlined);
        for ((role, parameter), argument) in modules.all[number].parameters.iter().zip(arguments) {
            let binding = self.argument(*role, argument)?;
            let inside = modules.usage(number, &parameter.text);
            if let Argument::Number(Number::ZERO, span) = argument
                && inside.tested
            {
                no_time = Some(*span);
            } else if let (&Binding::Signal(signal), Argument::Name(name)) = (&binding, argument) {
                let emitters = modules.usage(self.module, &name.text).emitters;
                if *role == Role::Out {
                    inline |= inside.tested && (emitters > 1 || self.around.in_loop);
                    outputs.push(signal);
                } else {
                    inline |= inside.awaited
                        && emitters == 0
                        && self.unit.signal(signal).1 != SignalKind::Input;
                }
            }
            scope.push((parameter.text.clone(), binding));
        }
        if !self.around.inlined {
            let site = self.site(number, &scope, outputs, span)?;
            // The callee would have no run, and that would prove anything of its caller. If its
            // `requires` refuses the call, that is the fault instead.
            if let Some(span) = no_time.filter(|_| site.doubtful != Some(Term::BOT)) {
                return Err(self.source.error(span, NO_TIME));
            }
            self.unit.sites.push(site);
            body.push(self.push(Code::Enter(self.unit.sites.len() - 1), span));
        }
        if inline {
            let note = "uses the callee's body, as its `ensures` may not hold with these signals";
            self.note(span, note);
            let outer = (std::mem::replace(&mut self.scope, scope), self.around.inlined);
            self.around.inlined = true;
            body.push(self.block(&modules.all[number].body, span)?);
            (self.scope, self.around.inlined) = outer;
        } else {
            let callee = self.callee(number, &scope)?;
            body.push(self.push(Code::Call(callee), span));
        }
        Ok(())
    }

    fn site(
        &mut self,
        module: usize,
        scope: &Scope,
        outputs: Vec<Signal>,
        span: Span,
    ) -> Parsed<Site> {
        let Module { name, requires: effect, .. } = &self.modules.all[module];
        let mut signals = Vec::new();
        for (text, span) in &effect.signals {
            let nearest = find(scope, text).or(find(&self.scope, text));
            signals.push(match (nearest, self.visible(text)) {
                (Some(&Binding::Signal(signal)), _) | (_, Some(signal)) => signal,
                _ => {
                    self.new_signal(&Name { text: text.clone(), span: *span }, SignalKind::Input)?
                }
            });
        }
        let parameters = self.quantities(effect, scope, &format!("{}_", name.text))?;
        let meaning = Meaning { signals, parameters, suffix: "" };
        let (requires, past) = (self.compile(effect, &meaning)?, past(self.source, span));
        let store = &mut self.unit.store;
        let allowed = effect.assumption(store, &meaning).map_err(&past)?;
        let mut doubtful = None;
        for assumed in &self.unit.assumptions {
            if store.solver.escape(assumed.clone(), &allowed).map_err(&past)?.is_some() {
                let anything = store.anything();
                let cases =
                    allowed.iter().map(|case| store.choose(Vec::new(), case.clone(), anything));
                let cases: Vec<Term> = cases.collect();
                doubtful = Some(store.union(&cases));
                break;
            }
        }
        Ok(Site { span, module, requires, doubtful, outputs })
    }

    fn callee(&mut self, number: usize, scope: &Scope) -> Parsed<Callee> {
        let module = &self.modules.all[number];
        let (ensures, outputs, copies) = Default::default();
        let mut callee = Callee { ensures, outputs, copies, ending: self.endings[number] };
        let mut meanings = Vec::new();
        for ((role, _), (name, binding)) in module.parameters.iter().zip(scope) {
            match (role, binding) {
                (Role::Out, &Binding::Signal(signal)) => {
                    callee.copies += 1;
                    callee.outputs.push((signal, signal + callee.copies));
                    meanings.push((name, signal + callee.copies));
                }
                (_, &Binding::Signal(signal)) => meanings.push((name, signal)),
                (_, Binding::Number(_)) => {}
            }
        }
        for effect in &module.ensures {
            let mut signals = Vec::new();
            for (name, _) in &effect.signals {
                let known = meanings.iter().find(|meaning| meaning.0 == name).map(|m| m.1);
                signals.push(known.unwrap_or_else(|| {
                    // The caller cannot see it, so a copy of any signal will do.
                    callee.copies += 1;
                    meanings.push((name, callee.copies));
                    callee.copies
                }));
            }
            let parameters = self.quantities(effect, scope, &format!("{}_", module.name.text))?;
            let meaning = Meaning { signals, parameters, suffix: "" };
            callee.ensures.push(self.compile(effect, &meaning)?);
        }
        Ok(callee)
    }
}
