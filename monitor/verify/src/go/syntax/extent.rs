//! What an expression is called, and where it starts and ends. The parser keeps only the places of
//! some of its tokens.

use gosyn::ast::Expression as E;

pub(crate) fn unparen(mut expression: &E) -> &E {
    while let E::Paren(paren) = expression {
        expression = &paren.expr;
    }
    expression
}

/// The name of the type `T`, `*T`, `p.T` or `T[A]`.
pub(crate) fn base_name(ty: &E) -> &str {
    match ty {
        E::Ident(name) => &name.name,
        E::Selector(selector) => &selector.sel.name,
        E::Paren(paren) => base_name(&paren.expr),
        E::TypePointer(pointer) => base_name(&pointer.typ),
        E::Operation(operation) => base_name(&operation.x),
        E::Index(index) => base_name(&index.left),
        E::IndexList(index) => base_name(&index.left),
        _ => "",
    }
}

pub(crate) fn start(mut expression: &E) -> usize {
    // A long chain of calls or operators would make this quadratic, and is marked only in part.
    for _ in 0..64 {
        expression = match expression {
            E::Call(call) => &call.func,
            E::Index(index) => &index.left,
            E::IndexList(index) => &index.left,
            E::Slice(slice) => &slice.left,
            E::Selector(selector) => &selector.x,
            E::TypeAssert(assertion) => &assertion.left,
            E::CompositeLit(literal) => &literal.typ,
            E::Operation(operation) if operation.y.is_some() => &operation.x,
            E::Operation(operation) => return operation.pos,
            E::List(_) => return 0,
            other => return other.pos(),
        };
    }
    end(expression)
}

pub(crate) fn end(expression: &E) -> usize {
    let after = |at: usize, text: &str| at + text.chars().count();
    match expression {
        E::Ident(name) => after(name.pos, &name.name),
        E::BasicLit(literal) => after(literal.pos, &literal.value),
        E::Selector(selector) => after(selector.sel.pos, &selector.sel.name),
        E::Call(call) => call.pos.1 + 1,
        E::Index(index) => index.pos.1 + 1,
        E::IndexList(index) => index.pos.1 + 1,
        E::Slice(slice) => slice.pos.1 + 1,
        E::Paren(paren) => paren.pos.1 + 1,
        E::TypeAssert(assertion) => assertion.pos.1 + 1,
        E::CompositeLit(literal) => literal.val.pos.1 + 1,
        E::FuncLit(function) => function.body.pos.1 + 1,
        E::Operation(operation) => end(operation.y.as_ref().unwrap_or(&operation.x)),
        E::TypePointer(pointer) => end(&pointer.typ),
        E::TypeSlice(slice) => end(&slice.typ),
        E::TypeChannel(channel) => end(&channel.typ),
        E::List(_) => 0,
        other => other.pos() + 1,
    }
}
