//! What names mean. A package's declarations are resolved when they are first used.

use super::builder::{Builder, Local};
use super::types::UNSEEN;
use super::{Compiler, Val};
use crate::go::code::{Global, GlobalId, Op, Operand, Site, Ty};
use crate::go::syntax::{self, MAX_DEPTH, Origin, Parsed, base_name, unparen};
use crate::go::value::Value;
use gosyn::ast::{ConstSpec, Declaration, Expression, FuncDecl, TypeSpec, VarSpec};
use rustc_hash::FxHashMap;

/// How many declarations may wait on one another. One that is further down is unknown.
const MAX_NESTING: usize = 200;

pub(super) struct Unit<'a> {
    pub package: usize,
    pub library: bool,
    pub parsed: &'a Parsed,
    /// The path of each import, by its name here. All dot imports are called `.`.
    pub imports: Vec<(&'a str, &'a str)>,
}

#[derive(Default)]
pub(super) struct Package<'a> {
    pub path: &'a str,
    members: FxHashMap<&'a str, Member<'a>>,
    /// By the name of the receiver's type.
    pub methods: FxHashMap<&'a str, Vec<(u32, &'a FuncDecl)>>,
}

#[derive(Clone, Copy)]
enum Member<'a> {
    /// The spec that has the values, which of them, and `iota`.
    Const(u32, &'a ConstSpec, usize, i64),
    Variable(u32, &'a VarSpec),
    Type(u32, &'a TypeSpec),
    Resolved(Entity<'a>),
}

#[derive(Clone, Copy)]
pub(super) enum Entity<'a> {
    Local(Local),
    Global(GlobalId, Ty),
    Const(Val),
    Type(Ty),
    Generic(u32, &'a TypeSpec),
    Func(u32, &'a FuncDecl),
    Import(&'a str),
}

/// What is done with a variable anywhere in its function.
#[derive(Clone, Copy, Default)]
pub(super) struct Usage {
    pub captured: bool,
    pub assigned: bool,
    pub addressed: bool,
}

impl Usage {
    /// A closure copies a variable that never changes, so most need no place in memory.
    pub fn needs_box(self) -> bool {
        self.addressed || self.captured && self.assigned
    }
}

/// Where in the source the compiler is.
#[derive(Default)]
pub(super) struct Context<'a> {
    pub file: u32,
    /// The meanings of each name, innermost last, with their positions in `declared`.
    names: FxHashMap<&'a str, Vec<(usize, Entity<'a>)>>,
    declared: Vec<&'a str>,
    /// Where the innermost block's names start in `declared`.
    block: usize,
    /// The function, and the literals within it, innermost last.
    pub builders: Vec<Builder<'a>>,
    pub type_arguments: Vec<Ty>,
    pub iota: i64,
    pub site: Site,
    /// Whether the condition at hand is computed from a fresh `Unread::Draws`.
    pub has_drawn: bool,
}

/// Each constant of a group, with the spec that has its value, its index there, and `iota`.
pub(super) fn constants(
    specs: &[ConstSpec],
) -> impl Iterator<Item = (&str, &ConstSpec, usize, i64)> {
    let mut source = None;
    (0..).zip(specs).flat_map(move |(iota, spec)| {
        let from = *source.insert(source.filter(|_| spec.values.is_empty()).unwrap_or(spec));
        let names = spec.name.iter().enumerate();
        names.map(move |(index, name)| (name.name.as_str(), from, index, iota))
    })
}

/// The receiver's type without any `*`, and whether it had one.
pub(super) fn receiver(method: &FuncDecl) -> Option<(&Expression, bool)> {
    Some(match unparen(&method.recv.as_ref()?.list.first()?.typ) {
        Expression::TypePointer(pointer) => (unparen(&pointer.typ), true),
        Expression::Operation(star) => (unparen(&star.x), true),
        plain => (plain, false),
    })
}

pub(super) fn declare(files: &[Parsed]) -> (Vec<Unit<'_>>, Vec<Package<'_>>) {
    let (mut units, mut packages) = (Vec::new(), Vec::<Package>::new());
    for (file, parsed) in (0..).zip(files) {
        let number =
            packages.iter().position(|package| package.path == parsed.path).unwrap_or_else(|| {
                packages.push(Package { path: &parsed.path, ..Package::default() });
                packages.len() - 1
            });
        let paths = syntax::imports(&parsed.tree);
        let imports = parsed.tree.imports.iter().zip(paths).map(|(import, path)| {
            let own = files.iter().find(|file| file.path == path).map(|file| &file.tree.pkg_name);
            let given = import.name.as_ref().or(own).map(|name| name.name.as_str());
            (given.unwrap_or_else(|| usual_name(path)), path)
        });
        let library = parsed.origin == Origin::Model;
        units.push(Unit { package: number, library, parsed, imports: imports.collect() });
        let package = &mut packages[number];
        parsed.tree.decl.iter().for_each(|declaration| package.declare(file, declaration));
    }
    (units, packages)
}

impl<'a> Package<'a> {
    fn declare(&mut self, file: u32, declaration: &'a Declaration) {
        let mut add = |name: &'a str, member| _ = self.members.insert(name, member);
        match declaration {
            Declaration::Function(function) => match receiver(function) {
                Some((ty, _)) => {
                    self.methods.entry(base_name(ty)).or_default().push((file, function))
                }
                None => add(&function.name.name, Member::Resolved(Entity::Func(file, function))),
            },
            Declaration::Type(group) => {
                group.specs.iter().for_each(|spec| add(&spec.name.name, Member::Type(file, spec)));
            }
            Declaration::Const(group) => {
                for (name, spec, index, iota) in constants(&group.specs) {
                    add(name, Member::Const(file, spec, index, iota));
                }
            }
            Declaration::Variable(group) => {
                for spec in &group.specs {
                    spec.name.iter().for_each(|name| add(&name.name, Member::Variable(file, spec)));
                }
            }
        }
    }
}

/// The name that the package at `path` most likely has. `unseen_import` makes up for a wrong guess.
fn usual_name(path: &str) -> &str {
    let is_version = |part: &&str| part.strip_prefix('v').is_some_and(|n| n.parse::<u32>().is_ok());
    path.rsplit('/').find(|part| !is_version(part)).unwrap_or(path)
}

impl<'a> Compiler<'a> {
    pub(super) fn unit(&self) -> &Unit<'a> {
        &self.units[self.cx.file as usize]
    }

    pub(super) fn bind(&mut self, name: &'a str, entity: Entity<'a>) {
        self.cx.names.entry(name).or_default().push((self.cx.declared.len(), entity));
        self.cx.declared.push(name);
    }

    pub(super) fn is_in_this_block(&self, name: &str) -> bool {
        let innermost = self.cx.names.get(name).and_then(|meanings| meanings.last());
        innermost.is_some_and(|&(position, _)| position >= self.cx.block)
    }

    /// Runs `inside` in a block of its own.
    pub(super) fn scoped<T>(&mut self, inside: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.cx.block, self.cx.declared.len());
        let result = inside(self);
        for name in self.cx.declared.split_off(self.cx.block) {
            self.cx.names.entry(name).or_default().pop();
        }
        self.cx.block = outer;
        result
    }

    pub(super) fn deeper<T>(&mut self, inside: impl FnOnce(&mut Self) -> T) -> T {
        self.depth += 1;
        let result = inside(self);
        self.depth -= 1;
        result
    }

    /// Each declaration may be as deep as the limit, so the stack holds only two such.
    pub(super) fn nested<T>(&mut self, inside: impl FnOnce(&mut Self) -> T) -> Option<T> {
        (self.nesting < MAX_NESTING && self.depth <= MAX_DEPTH).then(|| {
            self.nesting += 1;
            let result = inside(self);
            self.nesting -= 1;
            result
        })
    }

    /// Runs `inside` at the top of `file`, and comes back.
    pub(super) fn in_file<T>(
        &mut self,
        file: u32,
        inside: impl FnOnce(&mut Self) -> T,
    ) -> Option<T> {
        let outer = std::mem::replace(&mut self.cx, Context { file, ..Context::default() });
        let outdated = std::mem::take(&mut self.outdated);
        let result = self.nested(inside);
        (self.cx, self.outdated) = (outer, outdated);
        result
    }

    pub(super) fn lookup(&mut self, name: &str) -> Option<Entity<'a>> {
        if let Some(&(_, entity)) = self.cx.names.get(name).and_then(|meanings| meanings.last()) {
            return Some(entity);
        }
        let imports = &self.unit().imports;
        if let Some(&(_, path)) = imports.iter().find(|&&(called, _)| called == name) {
            return Some(Entity::Import(path));
        }
        let dots = imports.iter().filter(|&&(called, _)| called == ".");
        let dots: Vec<&str> = dots.map(|&(_, path)| path).collect();
        let library = self.unit().library;
        self.member(self.unit().package, name)
            .or_else(|| dots.into_iter().find_map(|path| self.imported(path, name)))
            .or_else(|| self.types.predeclared(name, library).map(Entity::Type))
    }

    pub(super) fn imported(&mut self, path: &str, name: &str) -> Option<Entity<'a>> {
        let package = self.package_at(path)?;
        name.starts_with(char::is_uppercase).then(|| self.member(package, name))?
    }

    pub(super) fn package_at(&self, path: &str) -> Option<usize> {
        self.packages.iter().position(|package| package.path == path)
    }

    /// The import that an undeclared `name` may come from: one with a dot if the name is exported,
    /// and else one such as `gopkg.in/yaml.v3`, whose own name is not its path's last part.
    pub(super) fn unseen_import(&self, name: &str) -> Option<&'a str> {
        let fits = |called: &str| match name.starts_with(char::is_uppercase) {
            true => called == ".",
            false => {
                called.split(['.', '-']).any(|part| part == name) || called.replace('-', "") == name
            }
        };
        self.unit().imports.iter().find(|(called, _)| fits(called)).map(|&(_, path)| path)
    }

    pub(super) fn member(&mut self, package: usize, name: &str) -> Option<Entity<'a>> {
        let slot = self.packages[package].members.get_mut(name)?;
        if let Member::Resolved(entity) = *slot {
            return Some(entity);
        }
        // A declaration that depends on itself finds this.
        let entity = match std::mem::replace(slot, Member::Resolved(Entity::Const(Val::UNKNOWN))) {
            Member::Resolved(entity) => entity,
            Member::Const(file, spec, index, iota) => {
                Entity::Const(self.in_file(file, |compiler| compiler.constant(spec, index, iota))?)
            }
            Member::Type(file, spec) => {
                self.in_file(file, |compiler| compiler.package_type(spec))?
            }
            Member::Variable(file, spec) => {
                self.package_variables(file, spec);
                return self.member(package, name);
            }
        };
        *self.packages[package].members.get_mut(name)? = Member::Resolved(entity);
        Some(entity)
    }

    /// The value of a constant is what its expression folds to. Any code for it is thrown away.
    pub(super) fn fold(&mut self, expression: &'a Expression) -> Val {
        self.cx.builders.push(Builder::default());
        let value = self.value(expression);
        self.cx.builders.pop();
        match value.op {
            Operand::Const(_) => value,
            Operand::Reg(_) => Val { op: Operand::Const(Value::UNKNOWN), ..value },
        }
    }

    pub(super) fn constant(&mut self, spec: &'a ConstSpec, index: usize, iota: i64) -> Val {
        self.cx.iota = iota;
        let value = spec.values.get(index).map_or(Val::UNKNOWN, |value| self.fold(value));
        let Some(ty) = spec.typ.as_ref().map(|ty| self.resolve(ty)) else { return value };
        let follows = !matches!(self.shape(ty), super::types::Type::Float(_));
        Val::new(if follows { value.op } else { Operand::Const(Value::UNKNOWN) }, ty)
    }

    /// Makes the variables of `spec`, and their initialiser, which is what tells their types.
    pub(super) fn package_variables(&mut self, file: u32, spec: &'a VarSpec) {
        let first = self.program.globals.len() as GlobalId;
        let package = self.units[file as usize].package;
        let publish = |compiler: &mut Self, index: usize, ty| {
            let (id, name) = (first + index as GlobalId, spec.name[index].name.as_str());
            compiler.program.globals[id as usize].zero = compiler.cells(ty);
            let member = Member::Resolved(Entity::Global(id, ty));
            compiler.packages[package].members.insert(name, member);
            id
        };
        let initialiser = (!spec.values.is_empty()).then(|| self.reserve());
        self.initialisers.extend(initialiser.map(|id| (package, id)));
        let blank = || Global { zero: [Value::UNKNOWN].into(), initialiser };
        self.program.globals.extend(spec.name.iter().map(|_| blank()));
        (0..spec.name.len()).for_each(|index| _ = publish(self, index, UNSEEN));
        self.in_file(file, |compiler| {
            let declared = spec.typ.as_ref().map(|ty| compiler.resolve(ty));
            (0..spec.name.len())
                .for_each(|index| _ = publish(compiler, index, declared.unwrap_or(UNSEEN)));
            let Some(id) = initialiser else { return };
            compiler.until_settled(|compiler| {
                compiler.build(id, "init", compiler.unit().library, |compiler| {
                    let names: Vec<&str> = spec.name.iter().map(|name| &*name.name).collect();
                    let values = compiler.values(&spec.values, &names);
                    for (index, value) in values.into_iter().enumerate() {
                        let value = compiler.coerce(value, declared.unwrap_or(value.ty));
                        let global = Op::Global(publish(compiler, index, value.ty));
                        let address = compiler.compute(global, []);
                        compiler.emit(Op::Store, [address, value.op], []);
                    }
                });
            });
            compiler.program.functions[id as usize].initialises = true;
        });
    }
}
