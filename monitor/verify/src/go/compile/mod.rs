//! From syntax trees to a [`Program`].
//!
//! Types are worked out on the way, and are not checked: that is the Go compiler's job. Whatever
//! comes from a package that is not in view has an unseen type and an unknown value. A generic
//! function or type is compiled once for each list of type arguments.

mod builder;
mod builtin;
mod call;
mod control;
mod expression;
mod format;
mod function;
mod iterator;
mod literal;
mod loops;
mod member;
mod operator;
mod place;
mod resolve;
mod scope;
mod statement;
mod types;

pub(crate) use types::{MAX_DATA, MAX_WIDTH};

use crate::go::code::{Entry, FuncId, Instruction, Op, Operand, Program, Ty};
use crate::go::syntax::{Origin, Parsed};
use crate::go::value::{NO_OBJECT, Tag, Value};
use crate::graph::postorder;
use gosyn::ast::{self, FuncDecl};
use rustc_hash::{FxHashMap, FxHashSet};
use scope::{Context, Entity, Package, Unit, Usage};
use types::Types;

/// A file's number, and a position in it, which identifies a declaration.
type Key = (u32, usize);

#[derive(Default)]
struct Compiler<'a> {
    program: Program,
    units: Vec<Unit<'a>>,
    packages: Vec<Package<'a>>,
    types: Types<'a>,
    cx: Context<'a>,
    /// How many contexts are set aside while a declaration is resolved.
    nesting: usize,
    /// How many expressions and types are being compiled, over all of those contexts.
    depth: usize,
    usage: FxHashMap<Key, Usage>,
    /// The functions that have a `defer`, or a loop over a function.
    deferring: FxHashSet<Key>,
    /// Whether `usage` or `deferring` has outdated the code of the current function.
    outdated: bool,
    instances: FxHashMap<(Key, Vec<Ty>), (FuncId, Ty)>,
    /// The initialisers of each package's variables.
    initialisers: Vec<(usize, FuncId)>,
    jobs: Vec<Job<'a>>,
    /// Whether a loop has one variable for all of its iterations, as before Go 1.22.
    shares_loop_variables: bool,
}

enum Job<'a> {
    Body(FuncId, u32, &'a FuncDecl, Vec<Ty>),
    Methods(Ty),
}

/// The functions that run before and around an entry.
struct Start {
    setup: FuncId,
    /// The parts of `setup` that matter even if nothing uses their variables.
    always: Vec<FuncId>,
    /// From the model of `testing`: runs a test, and makes an `M` whose `Run` runs it.
    run: Option<(FuncId, Ty)>,
    prepare: Option<(FuncId, Ty)>,
    test_main: Option<(FuncId, Ty)>,
}

/// A typed operand.
#[derive(Clone, Copy)]
struct Val {
    op: Operand,
    ty: Ty,
    /// A constant that takes the type of whatever it meets.
    untyped: bool,
}

impl Val {
    const UNKNOWN: Val = Val::constant(Value::UNKNOWN, types::UNSEEN);

    const fn new(op: Operand, ty: Ty) -> Val {
        Val { op, ty, untyped: false }
    }

    const fn constant(value: Value, ty: Ty) -> Val {
        Val::new(Operand::Const(value), ty)
    }

    fn integer(self) -> Option<i64> {
        if let Operand::Const(Value::Int(number)) = self.op { Some(number) } else { None }
    }
}

fn int(number: i64) -> Operand {
    Operand::Const(Value::Int(number))
}

fn func(id: FuncId) -> Operand {
    Operand::Const(Value::Func(NO_OBJECT, id))
}

/// The most instructions in a package. Only generics that multiply without end get near it.
pub(crate) const MAX_INSTRUCTIONS: usize = 4_000_000;

/// Compiles what the entries can reach: the function called `entry`, or else `main`, or else each
/// test. `None` if that is too much.
pub(crate) fn compile(files: &[Parsed], entry: Option<&str>, old_loops: bool) -> Option<Program> {
    let (units, packages) = scope::declare(files);
    let (types, shares_loop_variables) = (Types::new(), old_loops);
    let mut compiler = Compiler { units, packages, types, shares_loop_variables, ..<_>::default() };
    compiler.text(String::new());
    let own = (0..).zip(files).filter(|(_, file)| file.origin != Origin::Model);
    let all = own.flat_map(|(number, file)| file.tree.decl.iter().map(move |it| (number, it)));
    let functions = Vec::from_iter(all.clone().filter_map(|(file, it)| match it {
        ast::Declaration::Function(f) if f.recv.is_none() && f.body.is_some() => Some((file, f)),
        _ => None,
    }));
    let given =
        || functions.iter().filter(|(file, _)| files[*file as usize].origin == Origin::Given);
    let named = |name: &str| Vec::from_iter(given().filter(|(_, f)| f.name.name == name));
    let mut chosen = named(entry.unwrap_or("main"));
    if chosen.is_empty() && entry.is_none() {
        chosen = given().filter(|(_, f)| is_test(&f.name.name)).collect();
    }
    if chosen.is_empty() {
        return Some(compiler.program);
    }

    let mut instantiate = |&(file, f): &(u32, _)| compiler.instance(file, f, Vec::new());
    let inits = functions.iter().filter(|(_, f)| f.name.name == "init");
    let inits: Vec<(u32, FuncId)> = inits.map(|f| (f.0, instantiate(f).0)).collect();
    let entries: Vec<_> = chosen.iter().map(|f| (f.0, &f.1.name, instantiate(f))).collect();
    let test_main = named("TestMain").first().map(|f| instantiate(f));
    all.for_each(|(file, declaration)| compiler.resolve_variables(file, declaration));
    let [run, prepare] = ["test", "prepare"].map(|name| compiler.model_function("testing", name));
    while let Some(job) = compiler.jobs.pop() {
        match job {
            Job::Body(id, file, declaration, arguments) => {
                compiler.body(id, file, declaration, &arguments)
            }
            Job::Methods(ty) => compiler.method_set(ty),
        }
        if compiler.program.code.len() + compiler.types.list.len() > MAX_INSTRUCTIONS {
            return None;
        }
    }
    compiler.program.find_effects();
    let (setup, always) = compiler.setup(&inits);
    let start = Start { setup, always, run, prepare, test_main };
    for (file, name, function) in entries {
        compiler.cx.file = file;
        compiler.entry(name, function, &start);
    }
    Some(compiler.program)
}

fn is_test(name: &str) -> bool {
    name != "TestMain"
        && name.strip_prefix("Test").is_some_and(|rest| !rest.starts_with(char::is_lowercase))
}

impl<'a> Compiler<'a> {
    fn entry(&mut self, name: &ast::Ident, (id, ty): (FuncId, Ty), start: &Start) {
        let (span, is_test) = (self.name_span(name), is_test(&name.name));
        let run = start.run.filter(|&(_, run)| self.signature_of(run).parameters == [ty]);
        let around = start.test_main.zip(start.prepare).filter(|&((_, main), (_, prepare))| {
            let fits = self.signature_of(main).parameters == self.signature_of(prepare).results;
            is_test && run.is_some() && fits
        });
        let root = self.synthesise(&name.name, true, 0, |compiler, _| {
            compiler.mark(span);
            compiler.emit(Op::Call, [func(start.setup)], []);
            if let Some(((main, _), (prepare, _))) = around {
                let m = compiler.compute(Op::Call, [func(prepare), func(id)]);
                compiler.emit(Op::Call, [func(main), m], []);
            } else {
                if is_test {
                    compiler.emit(Op::BeginTest, [], []);
                }
                let mut call = Vec::from_iter(run.iter().map(|it| func(it.0)).chain([func(id)]));
                for index in
                    (0..compiler.signature_of(ty).parameters.len()).filter(|_| run.is_none())
                {
                    call.push(compiler.input("", &index.to_string()).op);
                }
                compiler.emit(Op::Call, call, []);
            }
            if is_test {
                compiler.emit(Op::EndTest, [], []);
            }
        });
        let sources = start.always.iter().copied().chain(around.map(|(main, _)| main.0));
        let (name, sources) = (name.name.clone(), sources.chain([id]).collect());
        self.program.entries.push(Entry { name, span, root, sources, is_test });
    }

    /// A function of a model, even an unexported one.
    fn model_function(&mut self, path: &str, name: &str) -> Option<(FuncId, Ty)> {
        let Entity::Func(file, function) = self.member(self.package_at(path)?, name)? else {
            return None;
        };
        Some(self.instance(file, function, Vec::new()))
    }

    /// A function that sets up each package after those that it imports: its variables, each after
    /// those that it depends on, and then its `inits`. Also `Start::always`.
    fn setup(&mut self, inits: &[(u32, FuncId)]) -> (FuncId, Vec<FuncId>) {
        let program = &self.program;
        let imported = |package| {
            let units = self.units.iter().filter(move |unit| unit.package == package);
            units.flat_map(|unit| &unit.imports).filter_map(|(_, path)| self.package_at(path))
        };
        let (mut order, mut done) = (Vec::new(), FxHashSet::default());
        for package in postorder(0..self.packages.len(), &mut FxHashSet::default(), imported) {
            let own = self.initialisers.iter().filter(|it| it.0 == package).map(|it| it.1);
            let reached = program.reach(&Vec::from_iter(own)).into_iter();
            order.extend(reached.filter(|&id| program.function(id).initialises && done.insert(id)));
            let own = inits.iter().filter(|it| self.units[it.0 as usize].package == package);
            order.extend(own.map(|it| it.1));
        }
        let acts = |&id: &FuncId| {
            let calls = |it: &Instruction| matches!(it.op, Op::Call | Op::Leak | Op::Select(_));
            let uses_others = || {
                let mut reached = program.reach(&[id]);
                reached.retain(|&it| !program.function(it).library);
                let used = program.globals_of(&reached, |_| true);
                used.iter().any(|&it| program.globals[it as usize].initialiser != Some(id))
            };
            let function = program.function(id);
            !function.initialises
                || program.body(id).iter().any(calls) && (function.synchronises || uses_others())
        };
        let always = order.iter().copied().filter(acts).collect();
        let setup = self.synthesise("init", true, 0, |compiler, _| {
            order.iter().for_each(|&id| compiler.emit(Op::Call, [func(id)], []));
        });
        (setup, always)
    }

    fn resolve_variables(&mut self, file: u32, declaration: &'a ast::Declaration) {
        let ast::Declaration::Variable(group) = declaration else { return };
        let package = self.units[file as usize].package;
        for spec in &group.specs {
            match spec.name.iter().find(|name| name.name != "_") {
                Some(name) => _ = self.member(package, &name.name),
                None => self.package_variables(file, spec),
            }
        }
    }

    /// The unread variable, constant or function `name` of the package at `path`.
    fn input(&mut self, path: &'a str, name: &str) -> Val {
        let tag = Tag(1 + self.program.inputs.add(format!("{path}.{name}")));
        Val::constant(Value::Unknown(tag), self.unseen_type(path, ""))
    }

    fn text(&mut self, text: String) -> Value {
        Value::Text(self.program.texts.add(text))
    }
}
