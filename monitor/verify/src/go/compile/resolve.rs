//! From the syntax of a type to the type, and the inference of type arguments.

use super::Compiler;
use super::scope::Entity;
use super::types::{Field, Signature, Type, UNDECLARED, UNSEEN};
use crate::go::code::Ty;
use crate::go::syntax::base_name;
use gosyn::ast::{self, Expression as E, FieldList, FuncType, TypeSpec};
use gosyn::token::Operator;

/// `T[A, B]` as `T` and its arguments. Anything else has none.
pub(super) fn applied(ty: &E) -> (&E, &[E]) {
    match ty {
        E::Index(index) => match &*index.index {
            E::List(list) => (&index.left, list),
            only => (&index.left, std::slice::from_ref(only)),
        },
        E::IndexList(index) => (&index.left, &index.indices),
        _ => (ty, &[]),
    }
}

/// Each parameter or result, with its name if it has one.
pub(super) fn each(list: &FieldList) -> impl Iterator<Item = (Option<&ast::Ident>, &E)> {
    list.list.iter().flat_map(|field| {
        (0..field.name.len().max(1)).map(move |index| (field.name.get(index), &field.typ))
    })
}

pub(super) fn names(list: &FieldList) -> Vec<&str> {
    each(list).map(|(name, _)| name.map_or("_", |name| &name.name)).collect()
}

impl<'a> Compiler<'a> {
    /// What `name` or `package.name` stands for.
    fn named(&mut self, expression: &'a E) -> Option<Entity<'a>> {
        match expression {
            E::Ident(name) => self.lookup(&name.name),
            E::Selector(selector) => match self.named(&selector.x)? {
                Entity::Import(path) => self.imported(path, &selector.sel.name),
                _ => None,
            },
            _ => None,
        }
    }

    pub(super) fn resolve(&mut self, expression: &'a E) -> Ty {
        self.deeper(|compiler| compiler.resolve_by_kind(expression))
    }

    fn resolve_by_kind(&mut self, expression: &'a E) -> Ty {
        let ty = match expression {
            E::Paren(paren) => return self.resolve(&paren.expr),
            E::TypePointer(pointer) => Type::Pointer(self.resolve(&pointer.typ)),
            E::Operation(star) if star.op == Operator::Star => Type::Pointer(self.resolve(&star.x)),
            E::TypeSlice(slice) => Type::Slice(self.resolve(&slice.typ)),
            E::Ellipsis(dots) => {
                Type::Slice(dots.elt.as_ref().map_or(UNSEEN, |of| self.resolve(of)))
            }
            E::TypeArray(array) => {
                let len = self.fold(&array.len).integer().and_then(|len| len.try_into().ok());
                Type::Array(len.unwrap_or(usize::MAX), self.resolve(&array.typ))
            }
            E::TypeMap(map) => Type::Map(self.resolve(&map.key), self.resolve(&map.val)),
            E::TypeChannel(channel) => {
                let sends = channel.dir.as_ref().map(|dir| *dir == ast::ChanMode::Send);
                Type::Channel(self.resolve(&channel.typ), sends)
            }
            E::TypeFunction(function) => return self.function_type(function),
            E::TypeStruct(record) => Type::Struct(self.fields(&record.fields).into()),
            E::TypeInterface(interface) => {
                Type::Interface(self.fields(&interface.methods.list).into())
            }
            _ => match self.named(applied(expression).0) {
                Some(Entity::Type(ty)) => return ty,
                Some(Entity::Generic(file, spec)) => {
                    let arguments = applied(expression).1.iter().map(|ty| self.resolve(ty));
                    Type::Named((file, spec.name.pos), arguments.collect())
                }
                _ => {
                    let (name, unit) = (base_name(expression), self.unit());
                    let path = match applied(expression).0 {
                        E::Selector(selector) => match self.named(&selector.x) {
                            Some(Entity::Import(path)) => Some(path),
                            _ => Some(""),
                        },
                        E::Ident(_) if unit.library => Some(self.packages[unit.package].path),
                        E::Ident(_) => self.unseen_import(name),
                        _ => Some(""),
                    };
                    path.map_or(Type::Unseen("", UNDECLARED), |path| Type::Unseen(path, name))
                }
            },
        };
        self.types.list.add(ty)
    }

    fn fields(&mut self, fields: &'a [ast::Field]) -> Vec<Field<'a>> {
        let mut resolved = Vec::new();
        for field in fields {
            let ty = self.resolve(&field.typ);
            let named = |name: &'a ast::Ident| Field { name: &name.name, ty, embedded: false };
            resolved.extend(field.name.iter().map(named));
            if field.name.is_empty() {
                resolved.push(Field { name: base_name(&field.typ), ty, embedded: true });
            }
        }
        resolved
    }

    pub(super) fn function_type(&mut self, function: &'a FuncType) -> Ty {
        let signature = Signature {
            parameters: each(&function.params).map(|(_, ty)| self.resolve(ty)).collect(),
            results: each(&function.result).map(|(_, ty)| self.resolve(ty)).collect(),
            variadic: each(&function.params).any(|(_, ty)| matches!(ty, E::Ellipsis(_))),
        };
        self.types.list.add(Type::Func(signature.into()))
    }

    pub(super) fn package_type(&mut self, spec: &'a TypeSpec) -> Entity<'a> {
        let key = (self.cx.file, spec.name.pos);
        self.types.specs.insert(key, spec);
        if !spec.params.list.is_empty() {
            Entity::Generic(self.cx.file, spec)
        } else if spec.alias {
            Entity::Type(self.resolve(&spec.typ))
        } else {
            Entity::Type(self.types.list.add(Type::Named(key, Vec::new())))
        }
    }

    pub(super) fn local_type(&mut self, spec: &'a TypeSpec) {
        let named = Type::Named((self.cx.file, spec.name.pos), self.cx.type_arguments.clone());
        let ty = if spec.alias { self.resolve(&spec.typ) } else { self.types.list.add(named) };
        self.bind(&spec.name.name, Entity::Type(ty));
        if !spec.alias {
            let definition = self.resolve(&spec.typ);
            self.types.definitions.insert(ty, definition);
        }
    }

    /// What the named type `ty` is defined as.
    pub(super) fn definition(&mut self, ty: Ty) -> Ty {
        if let Some(&known) = self.types.definitions.get(&ty) {
            return known;
        }
        let Type::Named(key, arguments) = self.types.list[ty].clone() else { return ty };
        let Some(&spec) = self.types.specs.get(&key) else { return UNSEEN };
        self.types.definitions.insert(ty, UNSEEN);
        let definition = self.in_file(key.0, |compiler| {
            compiler.bind_types(&names(&spec.params), &arguments);
            compiler.resolve(&spec.typ)
        });
        *self.types.definitions.entry(ty).insert_entry(definition.unwrap_or(UNSEEN)).get()
    }

    pub(super) fn bind_types(&mut self, names: &[&'a str], arguments: &[Ty]) {
        for (index, name) in names.iter().enumerate() {
            self.bind(name, Entity::Type(arguments.get(index).copied().unwrap_or(UNSEEN)));
        }
        self.cx.type_arguments = arguments.to_vec();
    }

    /// The type arguments of a call: those `given`, and what the types of its `arguments` show.
    pub(super) fn infer_types(
        &mut self,
        function: &'a FuncType,
        given: &[Ty],
        arguments: &[(Ty, bool)],
        spread: bool,
    ) -> Vec<Ty> {
        let mut found: Vec<_> =
            names(&function.typ_params).into_iter().map(|name| (name, None)).collect();
        found.iter_mut().zip(given).for_each(|(slot, &ty)| slot.1 = Some(ty));
        // Untyped constants have a say only where nothing else has.
        for untyped in [false, true] {
            let pairs =
                each(&function.params).zip(arguments).filter(|(_, given)| given.1 == untyped);
            for ((_, pattern), &(ty, _)) in pairs {
                let one = matches!(pattern, E::Ellipsis(_)) && !spread;
                let ty = if one { self.types.list.add(Type::Slice(ty)) } else { ty };
                self.unify(pattern, ty, &mut found);
            }
            for (index, (_, constraint)) in each(&function.typ_params).enumerate() {
                if let Some(ty) = found[index].1 {
                    self.unify(constraint, ty, &mut found);
                }
            }
        }
        found.into_iter().map(|(_, ty)| ty.unwrap_or(UNSEEN)).collect()
    }

    fn unify(&mut self, pattern: &'a E, ty: Ty, found: &mut [(&str, Option<Ty>)]) {
        let pairs: Vec<(&E, Ty)> = match (pattern, self.shape(ty)) {
            (E::Ident(name), shape) => {
                let slot = found.iter_mut().find(|slot| slot.0 == name.name && shape != Type::Nil);
                slot.into_iter().for_each(|slot| slot.1 = slot.1.or(Some(ty)));
                return;
            }
            (E::Operation(tilde), _) if tilde.op == Operator::Tiled => vec![(&tilde.x, ty)],
            (E::Operation(star), Type::Pointer(of)) => vec![(&star.x, of)],
            (E::TypePointer(pointer), Type::Pointer(of)) => vec![(&pointer.typ, of)],
            (E::TypeSlice(slice), Type::Slice(of)) => vec![(&slice.typ, of)],
            (E::Ellipsis(ast::Ellipsis { elt: Some(each), .. }), Type::Slice(of)) => {
                vec![(each, of)]
            }
            (E::TypeChannel(channel), Type::Channel(of, _)) => vec![(&channel.typ, of)],
            (E::TypeMap(map), Type::Map(key, value)) => vec![(&map.key, key), (&map.val, value)],
            (E::TypeFunction(function), Type::Func(signature)) => {
                let patterns = each(&function.params).chain(each(&function.result));
                let types = signature.parameters.iter().chain(&signature.results).copied();
                patterns.map(|(_, pattern)| pattern).zip(types).collect()
            }
            _ => match &self.types.list[ty] {
                Type::Named(_, arguments) => {
                    applied(pattern).1.iter().zip(arguments.clone()).collect()
                }
                _ => return,
            },
        };
        pairs.into_iter().for_each(|(pattern, ty)| self.unify(pattern, ty, found));
    }
}
