//! Types, and how their values are laid out in cells.

use super::{Compiler, Key};
use crate::go::code::{Cells, Ty};
use crate::go::value::{SyncKind, Value};
use crate::interner::Interner;
use gosyn::ast::TypeSpec;
use rustc_hash::{FxHashMap, FxHashSet};
use std::rc::Rc;

pub(super) const UNSEEN: Ty = 0;
pub(super) const NIL: Ty = 1;
pub(super) const BOOL: Ty = 2;
pub(super) const INT: Ty = 3;
pub(super) const STRING: Ty = 4;
pub(super) const FLOAT: Ty = 5;
pub(super) const ANY: Ty = 6;
/// The type of its method comes before it.
pub(super) const ERROR: Ty = 8;

/// What stands for the name of a type that is declared nowhere in view.
pub(super) const UNDECLARED: &str = "?";

/// A longer list of data is unknown as a whole.
pub(crate) const MAX_DATA: usize = 64;
/// A value with more cells is unknown, and what is put in it goes out of view.
pub(crate) const MAX_WIDTH: usize = 1024;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Type<'a> {
    /// Declared out of view: the path of its package and its name, either of which may be empty.
    /// One that no import accounts for is called `UNDECLARED`.
    Unseen(&'a str, &'a str),
    Nil,
    Bool,
    /// A name, the least value and the greatest.
    Integer(&'static str, i64, i64),
    String,
    /// Numbers that are never followed.
    Float(&'static str),
    Sync(SyncKind),
    Pointer(Ty),
    Slice(Ty),
    Array(usize, Ty),
    Map(Ty, Ty),
    /// For one with a direction, whether it sends.
    Channel(Ty, Option<bool>),
    Func(Rc<Signature>),
    Struct(Rc<[Field<'a>]>),
    /// Its own methods, and the types that it embeds.
    Interface(Rc<[Field<'a>]>),
    /// A declaration and its type arguments.
    Named(Key, Vec<Ty>),
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Signature {
    pub parameters: Vec<Ty>,
    pub results: Vec<Ty>,
    pub variadic: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Field<'a> {
    pub name: &'a str,
    pub ty: Ty,
    pub embedded: bool,
}

#[derive(Default)]
pub(super) struct Types<'a> {
    pub list: Interner<Type<'a>>,
    /// The named types that are declared at the top of a file, and so may have methods.
    pub specs: FxHashMap<Key, &'a TypeSpec>,
    /// What each named type is defined as.
    pub definitions: FxHashMap<Ty, Ty>,
    /// The zero value of each type. `None` for one that is too large to follow.
    zeros: FxHashMap<Ty, Option<Cells>>,
}

impl<'a> Types<'a> {
    pub fn new() -> Self {
        let mut types = Types::default();
        let int = Type::Integer("int", i64::MIN, i64::MAX);
        let (float, any) = (Type::Float("float64"), Type::Interface(Rc::new([])));
        for ty in [Type::Unseen("", ""), Type::Nil, Type::Bool, int, Type::String, float, any] {
            types.list.add(ty);
        }
        let signature = Signature { results: vec![STRING], ..Signature::default() };
        let ty = types.list.add(Type::Func(signature.into()));
        types.list.add(Type::Interface(Rc::new([Field { name: "Error", ty, embedded: false }])));
        types
    }

    /// The predeclared type called `name`. The `library` has some more.
    pub fn predeclared(&mut self, name: &str, library: bool) -> Option<Ty> {
        let signed =
            |name, bits: u32| Type::Integer(name, -1 << (bits - 1), i64::MAX >> (64 - bits));
        let unsigned =
            |name, bits: u32| Type::Integer(name, 0, i64::MAX >> 63_u32.saturating_sub(bits));
        let ty = match name {
            "bool" => Type::Bool,
            "string" => Type::String,
            "any" | "comparable" => return Some(ANY),
            "int" => return Some(INT),
            "int8" => signed("int8", 8),
            "int16" => signed("int16", 16),
            "int32" | "rune" => signed("int32", 32),
            "int64" => signed("int64", 64),
            "uint8" | "byte" => unsigned("uint8", 8),
            "uint16" => unsigned("uint16", 16),
            "uint32" => unsigned("uint32", 32),
            "uint64" => unsigned("uint64", 64),
            "uint" => unsigned("uint", 64),
            "uintptr" => unsigned("uintptr", 64),
            "float32" => Type::Float("float32"),
            "float64" => return Some(FLOAT),
            "complex64" => Type::Float("complex64"),
            "complex128" => Type::Float("complex128"),
            "error" => return Some(ERROR),
            "mutex" if library => Type::Sync(SyncKind::Mutex),
            "rwmutex" if library => Type::Sync(SyncKind::RwMutex),
            "waitgroup" if library => Type::Sync(SyncKind::WaitGroup),
            _ => return None,
        };
        Some(self.list.add(ty))
    }
}

impl<'a> Compiler<'a> {
    /// The type behind any names.
    pub(super) fn shape(&mut self, mut ty: Ty) -> Type<'a> {
        // Only a cycle of names, which is not Go, outlasts the loop.
        for _ in 0..32 {
            match &self.types.list[ty] {
                Type::Named(..) => ty = self.definition(ty),
                shape => return shape.clone(),
            }
        }
        Type::Unseen("", "")
    }

    /// The same, but a struct or an array that is too large to follow counts as unseen.
    pub(super) fn underlying(&mut self, ty: Ty) -> Type<'a> {
        match self.shape(ty) {
            Type::Struct(_) | Type::Array(..) if self.layout(ty).is_none() => Type::Unseen("", ""),
            shape => shape,
        }
    }

    pub(super) fn unseen_type(&mut self, path: &'a str, name: &'a str) -> Ty {
        self.types.list.add(Type::Unseen(path, name))
    }

    /// The unread package that `ty`, or what it points to, comes from. Empty if that is not known.
    pub(super) fn unseen_home(&mut self, ty: Ty) -> &'a str {
        let ty = if let Type::Pointer(to) = self.shape(ty) { to } else { ty };
        if let Type::Unseen(path, _) = self.shape(ty) { path } else { "" }
    }

    pub(super) fn pointer_to(&mut self, ty: Ty) -> Ty {
        self.types.list.add(Type::Pointer(ty))
    }

    pub(super) fn signature_of(&mut self, ty: Ty) -> Rc<Signature> {
        if let Type::Func(signature) = self.shape(ty) { signature } else { Rc::default() }
    }

    /// The zero value. Even an empty struct has one cell.
    pub(super) fn cells(&mut self, ty: Ty) -> Cells {
        self.layout(ty).unwrap_or_else(|| [Value::UNKNOWN].into())
    }

    pub(super) fn width(&mut self, ty: Ty) -> u16 {
        self.cells(ty).len() as u16
    }

    fn layout(&mut self, ty: Ty) -> Option<Cells> {
        if let Some(known) = self.types.zeros.get(&ty) {
            return known.clone();
        }
        // This stops a type that contains itself.
        self.types.zeros.insert(ty, None);
        let mut cells = match self.shape(ty) {
            Type::Unseen(..) | Type::Float(_) => vec![Value::UNKNOWN],
            Type::Bool => vec![Value::Bool(false)],
            Type::Integer(..) => vec![Value::Int(0)],
            Type::String => vec![Value::Text(0)],
            Type::Sync(kind) => vec![Value::Sync { kind, word: 0, name: 0 }],
            Type::Struct(fields) => self.nested(|compiler| {
                let fields = fields.iter().take(MAX_WIDTH + 1);
                fields.flat_map(|field| compiler.cells(field.ty).to_vec()).collect()
            })?,
            Type::Array(len, of) if len > MAX_WIDTH || len > MAX_DATA && self.is_data(of) => {
                return None;
            }
            Type::Array(len, of) => self.nested(|compiler| compiler.cells(of).repeat(len))?,
            _ => Vec::new(),
        };
        if cells.is_empty() {
            cells.push(Value::Nil);
        }
        let cells = (cells.len() <= MAX_WIDTH).then(|| Cells::from(cells));
        self.types.zeros.insert(ty, cells.clone());
        cells
    }

    /// Whether no value of this type can hold or lead to anything that synchronises.
    pub(super) fn is_data(&mut self, ty: Ty) -> bool {
        let (mut pending, mut seen) = (vec![ty], FxHashSet::default());
        while let Some(ty) = pending.pop() {
            match self.shape(ty) {
                _ if !seen.insert(ty) => {}
                _ if seen.len() > 256 => return false,
                Type::Nil | Type::Bool | Type::Integer(..) | Type::String | Type::Float(_) => {}
                Type::Pointer(of) | Type::Slice(of) | Type::Array(_, of) => pending.push(of),
                Type::Map(key, value) => pending.extend([key, value]),
                Type::Struct(fields) => pending.extend(fields.iter().map(|field| field.ty)),
                _ => return false,
            }
        }
        true
    }
}
