//! Resolves the names of one module, and compiles its clauses.

mod call;

use super::code::{COPY_BITS, Code, Ending, SignalKind, Unit};
use super::syntax::{Argument, Block, Module, Name, Role, Statement};
use super::usage::Modules;
use crate::effect::compile::Meaning;
use crate::effect::guard::Signal;
use crate::effect::limit::{self, Limit, Limited};
use crate::effect::linear::{Constraint, Form, Region, Relation, Var};
use crate::effect::number::Number;
use crate::effect::position;
use crate::effect::syntax::{Parsed, Syntax, past};
use crate::effect::term::Term;
use crate::source::{MAX_NESTING, Source, SourceError, Span};

const NESTING: Limit = Limit::new(MAX_NESTING, "levels of nesting");
const STATEMENTS: Limit = Limit::new(1_000_000, "statements after expanding calls");

#[derive(Clone)]
enum Binding {
    Signal(Signal),
    Number(Form),
}

/// Names in scope, the innermost last.
type Scope = Vec<(String, Binding)>;

fn find<'a>(scope: &'a Scope, name: &str) -> Option<&'a Binding> {
    scope.iter().rfind(|entry| entry.0 == name).map(|entry| &entry.1)
}

pub(super) struct Lowering<'a> {
    source: &'a Source,
    modules: &'a Modules,
    endings: &'a [Ending],
    module: usize,
    unit: Unit,
    scope: Scope,
    around: Around,
}

/// What stands around the statement at hand.
#[derive(Clone, Copy, Default)]
struct Around {
    blocks: usize,
    traps: u32,
    in_loop: bool,
    /// Whether this is the body of a callee.
    inlined: bool,
}

impl<'a> Lowering<'a> {
    pub fn run(
        source: &'a Source,
        modules: &'a Modules,
        endings: &'a [Ending],
        module: usize,
    ) -> Parsed<Unit> {
        let (unit, scope, around) = Default::default();
        let mut this = Lowering { source, modules, endings, module, unit, scope, around };
        let Module { name, parameters, requires, ensures, body } = &modules.all[module];
        let mut parameters: Vec<_> = parameters.iter().collect();
        parameters.sort_by_key(|(_, name)| modules.usage(module, &name.text).rank);
        for (role, name) in parameters {
            let binding = match role {
                Role::In => Binding::Signal(this.new_signal(name, SignalKind::Input)?),
                Role::Out => Binding::Signal(this.new_signal(name, SignalKind::Output)?),
                Role::Var => Binding::Number(this.parameter(&name.text, name.span)?),
            };
            this.scope.push((name.text.clone(), binding));
        }
        let own = this.scope.clone();
        let quantities = this.quantities(requires, &own, "")?;
        let meaning = Meaning { signals: Vec::new(), parameters: quantities, suffix: "" };
        let assumptions = requires.assumption(&mut this.unit.store, &meaning);
        this.unit.assumptions = assumptions.map_err(past(source, requires.span))?;
        this.block(body, name.span)?;
        for effect in ensures {
            let mut signals = Vec::new();
            for (text, span) in &effect.signals {
                let name = Name { text: text.clone(), span: *span };
                let is_callers = requires.signals.iter().any(|signal| signal.0 == *text);
                signals.push(match this.visible(text) {
                    Some(signal) => signal,
                    None if is_callers => this.new_signal(&name, SignalKind::Input)?,
                    None => return Err(this.expected("a declared signal", &name)),
                });
            }
            let meaning =
                Meaning { signals, parameters: this.quantities(effect, &own, "")?, suffix: "" };
            let term = this.compile(effect, &meaning)?;
            this.unit.ensures.push(term);
        }
        Ok(this.unit)
    }

    fn expected(&self, what: &str, Name { text, span }: &Name) -> SourceError {
        self.source.error(*span, format!("expected {what}, found `{text}`"))
    }

    fn compile(&mut self, effect: &Syntax, meaning: &Meaning) -> Parsed<Term> {
        effect.compile(&mut self.unit.store, meaning).map_err(past(self.source, effect.span))
    }

    fn new_signal(&mut self, name: &Name, kind: SignalKind) -> Parsed<Signal> {
        self.unit.signals.push((name.text.clone(), kind));
        limit::SIGNALS.check(self.unit.signals.len()).map_err(past(self.source, name.span))?;
        Ok((self.unit.signals.len() as Signal - 1) << COPY_BITS)
    }

    /// The signal that a clause means by `name`.
    fn visible(&self, name: &str) -> Option<Signal> {
        let index = self.unit.signals.iter().position(|s| s.0 == name && !s.1.is_hidden())?;
        Some((index as Signal) << COPY_BITS)
    }

    fn parameter(&mut self, name: &str, span: Span) -> Parsed<Form> {
        let index = position(&mut self.unit.parameters, name);
        limit::CLOCKS.check(self.unit.parameters.len()).map_err(past(self.source, span))?;
        Ok(Var::Param(index).into())
    }

    /// What the quantities of a clause stand for. One that is no `var` may have any value.
    fn quantities(&mut self, effect: &Syntax, scope: &Scope, prefix: &str) -> Parsed<Vec<Form>> {
        let quantities = effect.quantities.iter().zip(&effect.is_clock);
        let value = |((name, span), &is_clock): (&(String, Span), _)| match find(scope, name) {
            Some(Binding::Number(_)) if is_clock => {
                let message = format!(
                    "`{name}` is a `var` and also follows a `#`, which makes it a clock; \
                     expected a clock of its own, as in `t = {name} : …#t`"
                );
                Err(self.source.error(*span, message))
            }
            Some(Binding::Number(value)) => Ok(value.clone()),
            _ if is_clock => Ok(Form::default()),
            _ => self.parameter(&format!("{prefix}{name}"), *span),
        };
        quantities.map(value).collect()
    }

    fn signal(&self, name: &Name) -> Parsed<Signal> {
        match find(&self.scope, &name.text) {
            Some(Binding::Signal(signal)) => Ok(*signal),
            _ => Err(self.expected("a declared signal", name)),
        }
    }

    fn output(&self, name: &Name) -> Parsed<Signal> {
        let signal = self.signal(name)?;
        if self.unit.signal(signal).1 == SignalKind::Input {
            let message =
                format!("`{}` is an `in` signal; expected an `out` or local one", name.text);
            return Err(self.source.error(name.span, message));
        }
        Ok(signal)
    }

    fn argument(&self, role: Role, argument: &Argument) -> Parsed<Binding> {
        match (role, argument) {
            (Role::In, Argument::Name(name)) => self.signal(name).map(Binding::Signal),
            (Role::Out, Argument::Name(name)) => self.output(name).map(Binding::Signal),
            (Role::Var, _) => self.number(argument).map(Binding::Number),
            (_, Argument::Number(_, span)) => {
                Err(self.source.error(*span, "expected a signal, found a number"))
            }
        }
    }

    fn number(&self, argument: &Argument) -> Parsed<Form> {
        match argument {
            Argument::Number(number, _) => Ok(number.clone().into()),
            Argument::Name(name) => match find(&self.scope, &name.text) {
                Some(Binding::Number(value)) => Ok(value.clone()),
                _ => Err(self.expected("a number or a `var`", name)),
            },
        }
    }

    fn push(&mut self, code: Code, span: Span) -> usize {
        self.unit.code.push((code, span));
        self.unit.code.len() - 1
    }

    fn note(&mut self, span: Span, text: &str) {
        const MOST: usize = 32;
        if self.unit.notes.len() < MOST {
            position(&mut self.unit.notes, &format!("{}: {text}", self.source.place(span)));
        }
    }

    fn block(&mut self, block: &Block, span: Span) -> Parsed<usize> {
        self.around.blocks += 1;
        NESTING.check(self.around.blocks).map_err(past(self.source, span))?;
        let (outer, mut locals, mut body) = (self.scope.len(), Vec::new(), Vec::new());
        for (statement, span) in block {
            STATEMENTS.check(self.unit.code.len()).map_err(past(self.source, *span))?;
            match statement {
                Statement::Signal(name) => locals.push(self.declare(name)?),
                Statement::Run(name, arguments) => self.call(name, arguments, *span, &mut body)?,
                Statement::Block(inner) => body.push(self.block(inner, *span)?),
                Statement::Async(name, inner) => {
                    body.push(self.block(inner, *span)?);
                    body.push(self.push(Code::Yield, *span));
                    body.push(self.push(Code::Emit(self.output(name)?), *span));
                }
                _ => {
                    let code = self.statement(statement, *span)?;
                    body.push(self.push(code, *span));
                }
            }
        }
        self.scope.truncate(outer);
        self.around.blocks -= 1;
        Ok(self.push(Code::Block { locals, body }, span))
    }

    fn declare(&mut self, name: &Name) -> Parsed<Signal> {
        let is_shadow = self.around.inlined || find(&self.scope, &name.text).is_some();
        let signal = match self.visible(&name.text) {
            Some(known) if !is_shadow && self.unit.signal(known).1 == SignalKind::Local => known,
            None if !is_shadow => self.new_signal(name, SignalKind::Local)?,
            _ => self.new_signal(name, SignalKind::Hidden)?,
        };
        self.scope.push((name.text.clone(), Binding::Signal(signal)));
        Ok(signal)
    }

    fn statement(&mut self, statement: &Statement, span: Span) -> Parsed<Code> {
        let (first, outer) = (self.unit.code.len(), self.around);
        self.around.in_loop |= matches!(statement, Statement::Loop(_));
        self.around.traps += u32::from(matches!(statement, Statement::Trap(_)));
        let mut blocks = Vec::new();
        for block in statement.blocks() {
            blocks.push(self.block(block, span)?);
        }
        self.around = outer;
        self.assemble(statement, span, first, blocks)
    }

    fn assemble(
        &mut self,
        statement: &Statement,
        span: Span,
        first: usize,
        blocks: Vec<usize>,
    ) -> Parsed<Code> {
        Ok(match statement {
            Statement::Emit(name) => Code::Emit(self.output(name)?),
            Statement::Yield => Code::Yield,
            Statement::Await(name) => Code::Await(self.signal(name)?),
            Statement::Present(name, ..) => Code::Present(self.signal(name)?, blocks[0], blocks[1]),
            Statement::Fork(_) => Code::Fork(blocks),
            Statement::Loop(_) => Code::Loop(blocks[0]),
            Statement::Abort(name, _) => Code::Abort(self.signal(name)?, blocks[0]),
            Statement::Suspend(name, _) => Code::Suspend(self.signal(name)?, blocks[0]),
            Statement::Trap(_) => Code::Trap(blocks[0]),
            Statement::Exit(depth) if *depth < self.around.traps => Code::Exit(*depth),
            Statement::Exit(depth) => {
                let message = format!(
                    "`exit {depth}` has no trap to leave: {} stand around it, and `exit 0` leaves the innermost",
                    self.around.traps
                );
                return Err(self.source.error(span, message));
            }
            Statement::Count(length, tick, body) => {
                self.signal(tick)?;
                let length = self.number(length)?;
                let mut inner = blocks[0];
                if self.may_run_out(&length, body).map_err(past(self.source, span))? {
                    let name = Name { text: "Timeout".to_owned(), span };
                    let timeout = self.new_signal(&name, SignalKind::Timeout)?;
                    let name = self.unit.name(timeout);
                    let note =
                        format!("`{name}` is present when `abort count` cuts its body short");
                    self.note(span, &note);
                    inner = self.push(Code::Abort(timeout, inner), span);
                }
                let clock = self.unit.store.new_clock("t".to_owned(), span);
                let bound = Constraint::new(Var::Clock(clock), Relation::Less, length);
                let region =
                    Region::from_iter([Constraint::not_negative(Var::Clock(clock)), bound]);
                let choice = self.unit.store.new_choice(vec![clock], region);
                Code::Count { choice, clock, first, body: inner }
            }
            _ => unreachable!("its block lowers it"),
        })
    }

    /// Whether `body` may see `length` ticks. An instant has at most one.
    fn may_run_out(&mut self, length: &Form, body: &Block) -> Limited<bool> {
        let Some(pauses) = self.modules.most_pauses(body) else { return Ok(true) };
        let instants = Number::from(i64::from(pauses) + 1);
        let suffices = Constraint::new(instants, Relation::Less, length.clone());
        for assumed in &self.unit.assumptions {
            if !self.unit.store.solver.implies(assumed, &suffices)? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
