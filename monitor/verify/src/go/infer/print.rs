//! A type as text. A def that is called from only one place is written out there.

use super::{Def, Inferred, Loss, Name, Statement, simplify};
use crate::go::Package;
use crate::go::code::Entry;
use crate::migo::KEYWORDS;
use crate::source::Span;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeSet;

/// Deeper defs are called, since MiGo text has a limit on nesting.
const MAX_INDENT: usize = 24;

struct Printer<'p> {
    package: &'p Package,
    defs: &'p [Def],
    /// How many calls lead to each def.
    calls: Vec<usize>,
    /// The defs that are written on their own, in order, and their names.
    queue: Vec<usize>,
    names: FxHashMap<usize, String>,
    def_names: FxHashSet<String>,
    /// The names in the def that is being written.
    local_names: FxHashSet<String>,
    out: Inferred,
    /// That of the entry.
    span: Span,
}

pub(super) fn print(
    package: &Package,
    entry: &Entry,
    defs: &[Def],
    losses: BTreeSet<(Span, Loss)>,
) -> Inferred {
    let mut calls = vec![0; defs.len()];
    let mut pending = vec![0];
    while let Some(def) = pending.pop() {
        simplify::each(&mut defs[def].body.clone(), &mut |statement| {
            if let Statement::Call(callee, _) | Statement::Spawn(_, callee, ..) = *statement {
                pending.extend((calls[callee] == 0).then_some(callee));
                calls[callee] += if let Statement::Call(..) = statement { 1 } else { 2 };
            }
        });
    }
    let (queue, names, def_names, local_names) = Default::default();
    let (out, span) = (Inferred::default(), entry.span);
    let mut printer =
        Printer { package, defs, calls, queue, names, def_names, local_names, out, span };
    let place = package.place(span).escape_debug().to_string();
    printer.line(0, &format!("-- The type of `{}`, at {place}.", entry.name), None);
    for &(span, loss) in &losses {
        printer.line(0, &format!("-- {}: {loss}.", printer.place(span)), None);
    }
    printer.def_name(0, &entry.name);
    let mut done = 0;
    while let Some(&number) = printer.queue.get(done) {
        done += 1;
        printer.local_names.clear();
        let parameters = defs[number].parameters.iter();
        let names: Vec<String> =
            parameters.map(|(_, name)| unique(name, "c", &mut printer.local_names)).collect();
        printer.line(0, "", None);
        printer.line(0, &format!("def {}({}):", printer.names[&number], names.join(", ")), None);
        printer.branch(&defs[number].body, names, 1);
    }
    Inferred { losses, ..printer.out }
}

impl<'p> Printer<'p> {
    fn place(&self, span: Span) -> String {
        let source = &self.package.source;
        let (file, line) = (source.name_at(span), source.line(span));
        if file == source.name_at(self.span) {
            format!("line {line}")
        } else {
            format!("{}:{line}", file.escape_debug())
        }
    }

    fn line(&mut self, indent: usize, text: &str, span: Option<Span>) {
        let text = "    ".repeat(indent) + text;
        self.out.text += &match span {
            Some(span) => format!("{text:47} -- {}\n", self.place(span)),
            None => text + "\n",
        };
        self.out.spans.push(span.unwrap_or(self.span));
    }

    fn def_name(&mut self, def: usize, wanted: &str) -> &str {
        self.names.entry(def).or_insert_with(|| {
            self.queue.push(def);
            unique(wanted, "func", &mut self.def_names)
        })
    }

    fn call(&mut self, keyword: &str, def: usize, name: &str, arguments: &[String]) -> String {
        format!("{keyword} {}({});", self.def_name(def, name), arguments.join(", "))
    }

    /// A sequence that is not empty.
    fn branch(&mut self, body: &'p [Statement], names: Vec<String>, indent: usize) {
        if body.is_empty() {
            self.line(indent, "tau;", None);
        }
        self.sequence(body, names, indent);
    }

    fn sequence(&mut self, mut body: &'p [Statement], mut names: Vec<String>, indent: usize) {
        let list = |arguments: &[Name], names: &[String]| {
            Vec::from_iter(arguments.iter().map(|&at| names[at as usize - 1].clone()))
        };
        while let Some(statement) = body.split_off_first() {
            match statement {
                Statement::Plain(keyword, name, span) => {
                    self.line(indent, &plain(keyword, *name, &names), Some(*span))
                }
                Statement::Let(name, written, kind, span) => {
                    let written = unique(written, "c", &mut self.local_names);
                    let text = match kind {
                        Ok(lock) => format!("letsync {written} {lock};"),
                        Err(capacity) => format!("let {written} = newchan {written}, {capacity};"),
                    };
                    self.line(indent, &text, Some(*span));
                    names.resize(names.len().max(*name as usize), String::new());
                    names[*name as usize - 1] = written;
                }
                Statement::Spawn(name, def, arguments, span) => {
                    let text = self.call("spawn", *def, name, &list(arguments, &names));
                    self.line(indent, &text, Some(*span));
                }
                &Statement::Call(def, ref arguments)
                    if self.calls[def] == 1 && indent < MAX_INDENT =>
                {
                    (body, names) = (&self.defs[def].body, list(arguments, &names));
                }
                &Statement::Call(def, ref arguments) => {
                    let text =
                        self.call("call", def, &self.defs[def].name, &list(arguments, &names));
                    self.line(indent, &text, None);
                }
                Statement::If(branches, span) => self.choice(branches, &names, indent, *span),
                Statement::Select(cases, span) => {
                    self.line(indent, "select", Some(*span));
                    for case in cases {
                        if let [Statement::Plain(keyword, name, span), rest @ ..] = &case[..] {
                            let guard = plain(keyword, *name, &names);
                            self.line(indent, &format!("case {guard}"), Some(*span));
                            self.sequence(rest, names.clone(), indent + 1);
                        }
                    }
                    self.line(indent, "endselect;", None);
                }
            }
        }
    }

    /// Any number of branches, as a tree of `if`s.
    fn choice(
        &mut self,
        branches: &'p [Vec<Statement>],
        names: &[String],
        indent: usize,
        span: Span,
    ) {
        if let [only] = branches {
            return self.branch(only, names.to_vec(), indent);
        }
        let (first, second) = branches.split_at(branches.len() / 2);
        for (keyword, half) in [("if", first), ("else", second)] {
            self.line(indent, keyword, Some(span));
            self.choice(half, names, indent + 1, span);
        }
        self.line(indent, "endif;", None);
    }
}

fn plain(keyword: &str, name: Option<Name>, names: &[String]) -> String {
    let Some(at) = name else { return format!("{keyword};") };
    format!("{keyword} {};", names[at as usize - 1])
}

/// A MiGo name like `wanted` that is not yet `taken`.
fn unique(wanted: &str, otherwise: &str, taken: &mut FxHashSet<String>) -> String {
    let kept: String =
        wanted.chars().filter(|&c| c.is_alphanumeric() || "_.".contains(c)).collect();
    let stem = Some(kept.trim_start_matches(|c: char| !c.is_alphabetic()))
        .filter(|stem| !stem.is_empty())
        .unwrap_or(otherwise);
    let mut names =
        (1..).map(|number| if number == 1 { stem.to_owned() } else { format!("{stem}#{number}") });
    names
        .find(|name| !KEYWORDS.contains(&&**name) && taken.insert(name.clone()))
        .unwrap_or_default()
}
