//! The code of one function while it is being written: registers, labels and captured variables.

use super::{Compiler, Key, func};
use crate::go::code::{Cause, FuncId, Function, Instruction, Op, Operand, Pc, Reg, Site, Ty};
use crate::go::syntax;
use crate::go::value::Value;
use crate::source::Span;
use gosyn::ast::{Expression, Ident};
use rustc_hash::FxHashMap;
use std::ops::Range;

/// A function that needs more is not followed.
const MAX_REGISTERS: Reg = 4096;
/// Captured variables are found late, so they are numbered from here until the function is done.
const CAPTURED: Reg = 1 << 30;

/// Stands for an instruction in jumps, until the function is done.
pub(super) type Label = Pc;

#[derive(Clone, Copy)]
pub(super) struct Local {
    pub key: Key,
    pub ty: Ty,
    pub reg: Reg,
    /// How many function literals deep it is declared.
    pub depth: usize,
    /// Whether the register holds a pointer to it.
    pub boxed: bool,
}

#[derive(Default)]
pub(super) struct Builder<'a> {
    code: Vec<Instruction>,
    /// Registers from here up are free.
    pub top: Reg,
    /// Registers below this hold variables that are in scope.
    pub floor: Reg,
    registers: Reg,
    labels: Vec<Pc>,
    pub named_labels: FxHashMap<&'a str, Label>,
    /// What `break` and `continue` may aim at, innermost last.
    pub exits: Vec<Exit<'a>>,
    /// Each captured variable, with its register in the function around this one.
    captures: Vec<(Key, Reg)>,
    pub parameters: Vec<Reg>,
    pub result_types: Vec<Ty>,
    /// The results as variables, if they are named or the function defers.
    pub results: Vec<Local>,
    /// The register with the deferred calls, and the epilogue.
    pub deferred: Option<(Reg, Label)>,
    /// Where a `return` goes once it has set the `results`, if it cannot simply return.
    pub returns: Option<Label>,
    pub key: Key,
    pub name: String,
    /// How many function literals it has so far.
    pub literals: usize,
}

#[derive(Clone)]
pub(super) struct Exit<'a> {
    pub name: Option<&'a str>,
    pub end: Label,
    pub next: Option<Label>,
}

impl<'a> Compiler<'a> {
    pub(super) fn builder(&mut self) -> &mut Builder<'a> {
        self.cx.builders.last_mut().expect("code is only made inside a function")
    }

    pub(super) fn span(&self, start: usize, end: usize) -> Span {
        let file = self.unit().parsed;
        let byte = |at: usize| file.start + file.bytes[at.min(file.bytes.len() - 1)];
        Span { start: byte(start), end: byte(end.max(start)) }
    }

    pub(super) fn extent(&self, expression: &Expression) -> Span {
        self.span(syntax::start(expression), syntax::end(expression))
    }

    pub(super) fn name_span(&self, name: &Ident) -> Span {
        self.span(name.pos, name.pos + name.name.chars().count())
    }

    /// Says where the next instructions come from.
    pub(super) fn mark(&mut self, span: Span) {
        self.cx.site = Site { span, subject: span };
    }

    pub(super) fn register(&mut self) -> Reg {
        let builder = self.builder();
        builder.top += 1;
        builder.registers = builder.registers.max(builder.top);
        builder.top - 1
    }

    /// Gives the current function one more parameter.
    pub(super) fn parameter(&mut self) -> Operand {
        let reg = self.register();
        self.builder().parameters.push(reg);
        Operand::Reg(reg)
    }

    pub(super) fn emit(
        &mut self,
        op: Op,
        ins: impl IntoIterator<Item = Operand>,
        outs: impl IntoIterator<Item = Reg>,
    ) {
        let (ins, outs, site) =
            (ins.into_iter().collect(), outs.into_iter().collect(), self.cx.site);
        self.builder().code.push(Instruction { op, ins, outs, site });
    }

    /// Emits an instruction with one result.
    pub(super) fn compute(&mut self, op: Op, ins: impl IntoIterator<Item = Operand>) -> Operand {
        let out = self.register();
        self.emit(op, ins, [out]);
        Operand::Reg(out)
    }

    /// Hands `operand` to code that is not in view.
    pub(super) fn leak(&mut self, operand: Operand) {
        if matches!(operand, Operand::Reg(_) | Operand::Const(Value::Func(..))) {
            self.emit(Op::Leak, [operand], []);
        }
    }

    /// Stops a goroutine that gets here, because of the text at `span`.
    pub(super) fn halt(&mut self, cause: Cause, span: Span) {
        let site = self.cx.site;
        self.mark(span);
        self.emit(Op::Halt(cause), [], []);
        self.cx.site = site;
    }

    pub(super) fn label(&mut self) -> Label {
        let labels = &mut self.builder().labels;
        labels.push(Pc::MAX);
        labels.len() as Label - 1
    }

    pub(super) fn set_label(&mut self, label: Label) {
        let builder = self.builder();
        builder.labels[label as usize] = builder.code.len() as Pc;
    }

    pub(super) fn is_placed(&mut self, label: Label) -> bool {
        self.builder().labels[label as usize] != Pc::MAX
    }

    /// How many instructions the current function has so far.
    pub(super) fn here(&mut self) -> usize {
        self.builder().code.len()
    }

    /// Whether the instructions from `first` on never write `reg`, nor jump or return out.
    pub(super) fn keeps_to(&mut self, first: usize, reg: Reg) -> bool {
        let Builder { code, labels, .. } = self.builder();
        let is_inside =
            |&to: &Label| (first..=code.len()).contains(&(labels[to as usize] as usize));
        code[first..].iter().all(|Instruction { op, outs, .. }| {
            !matches!(op, Op::Return | Op::Panic)
                && !outs.contains(&reg)
                && op.targets().iter().all(is_inside)
        })
    }

    /// Whether the loop's `test` may see another counter or bound than its header gives it. Its
    /// variables are captured, or in registers below `first_temporary`.
    pub(super) fn may_change(&mut self, test: Range<usize>, first_temporary: Reg) -> bool {
        let (before, body) = self.builder().code.split_at(test.end);
        let changes = |operand: &Operand| {
            let &Operand::Reg(reg) = operand else { return false };
            let writes = |it: &Instruction| {
                it.outs.contains(&reg) || matches!(it.op, Op::Store) && it.ins[0] == *operand
            };
            !(first_temporary..CAPTURED).contains(&reg) && body.iter().any(writes)
        };
        let test = &before[test.start..];
        let counter = test.iter().find(|it| matches!(it.op, Op::Bound)).map(|it| it.ins[0]);
        test.iter().any(|it| match it.op {
            // Any callee or goroutine may write a bound that is in memory.
            Op::Load(_) if Some(Operand::Reg(it.outs[0])) != counter => true,
            Op::Call | Op::Lookup(_) => true,
            _ => it.ins.iter().any(changes),
        })
    }

    pub(super) fn patch(&mut self, at: usize, op: Op) {
        self.builder().code[at].op = op;
    }

    pub(super) fn jump(&mut self, to: Label) {
        self.emit(Op::Jump(to), [], []);
    }

    /// The register of `local` in the current function, which may have to capture it.
    pub(super) fn register_of(&mut self, local: Local) -> Reg {
        if local.depth + 1 < self.cx.builders.len() {
            self.note_usage(local.key, |usage| usage.captured = true);
        }
        self.cx.builders[local.depth + 1..].iter_mut().fold(local.reg, |outer, builder| {
            let known = builder.captures.iter().position(|&capture| capture == (local.key, outer));
            CAPTURED
                + known.unwrap_or_else(|| {
                    builder.captures.push((local.key, outer));
                    builder.captures.len() - 1
                }) as Reg
        })
    }

    pub(super) fn reserve(&mut self) -> FuncId {
        self.program.functions.push(Function::default());
        self.program.functions.len() as FuncId - 1
    }

    /// Makes function `id` of what `body` emits, and returns the registers that it captures.
    pub(super) fn build(
        &mut self,
        id: FuncId,
        name: &str,
        library: bool,
        body: impl FnOnce(&mut Self),
    ) -> Vec<Operand> {
        let site = self.cx.site;
        self.cx.builders.push(Builder { name: name.to_owned(), ..Builder::default() });
        self.scoped(body);
        self.emit(Op::Return, [], []);
        self.cx.site = site;
        let mut builder = self.cx.builders.pop().expect("it was pushed above");
        let (own, captured) = (builder.registers, builder.captures.len() as Reg);
        let renumber =
            |reg: &mut Reg| *reg = reg.checked_sub(CAPTURED).map_or(*reg, |index| own + index);
        let mut parameters: Vec<Reg> = (own..own + captured).chain(builder.parameters).collect();
        if own + captured > MAX_REGISTERS {
            builder.code.drain(1..builder.code.len() - 1);
            builder.code[0].op = Op::Halt(Cause::Size);
            builder.code.iter_mut().for_each(|instruction| instruction.outs.clear());
            builder.code[0].ins.clear();
            (builder.deferred, parameters) = (None, Vec::new());
        }
        let first = self.program.code.len() as Pc;
        // A `goto` to a label that is missing, which is not Go, returns.
        let last = builder.code.len() as Pc - 1;
        let locate = |label: Label| first + builder.labels[label as usize].min(last);
        let recovers = builder.code.iter().any(|it| matches!(it.op, Op::Recover { goexit: false }));
        for mut instruction in builder.code {
            instruction.op.retarget(locate);
            instruction.outs.iter_mut().for_each(renumber);
            for operand in &mut instruction.ins {
                if let Operand::Reg(reg) = operand {
                    renumber(reg);
                }
            }
            self.program.code.push(instruction);
        }
        self.program.functions[id as usize] = Function {
            code: first..first + last + 1,
            parameters,
            registers: (own + captured).min(MAX_REGISTERS),
            epilogue: builder.deferred.map(|(_, label)| locate(label)),
            library,
            recovers,
            runs_tests: library && self.packages[self.unit().package].path == "testing",
            name: builder.name,
            ..Function::default()
        };
        builder.captures.into_iter().map(|(_, outer)| Operand::Reg(outer)).collect()
    }

    /// Makes a function that has no source of its own. `body` gets its parameters.
    pub(super) fn synthesise(
        &mut self,
        name: &str,
        library: bool,
        arity: usize,
        body: impl FnOnce(&mut Self, Vec<Operand>),
    ) -> FuncId {
        let id = self.reserve();
        self.build(id, name, library, |compiler| {
            let parameters = (0..arity).map(|_| compiler.parameter()).collect();
            body(compiler, parameters);
        });
        id
    }

    /// The function `id`, with its first arguments given.
    pub(super) fn closure(&mut self, id: FuncId, given: Vec<Operand>) -> Operand {
        if given.is_empty() { func(id) } else { self.compute(Op::Bind(id), given) }
    }
}
