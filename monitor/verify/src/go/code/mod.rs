//! A Go package as instructions for a register machine, which is what the search runs.

mod needs;

pub(crate) use crate::go::value::{FuncId, Pc, Ty};

use crate::go::value::{Arithmetic, Value};
use crate::interner::Interner;
use crate::source::Span;
use crate::threads::LockOp;
use needs::Needs;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

pub(crate) type Reg = u32;
pub(crate) type GlobalId = u32;
/// The cells of a zero value.
pub(crate) type Cells = Arc<[Value]>;

#[derive(Default)]
pub(crate) struct Program {
    pub code: Vec<Instruction>,
    pub functions: Vec<Function>,
    pub globals: Vec<Global>,
    /// The methods of each type that is ever put in an interface.
    pub methods: FxHashMap<Ty, Methods>,
    /// The constant strings.
    pub texts: Interner<String>,
    /// The names of unread variables and constants. The tag of each is its number here, plus one.
    pub inputs: Interner<String>,
    pub entries: Vec<Entry>,
    /// Whether any function calls `recover`.
    pub recovers: bool,
}

#[derive(Default)]
pub(crate) struct Function {
    pub name: String,
    pub code: Range<Pc>,
    /// Where the arguments go, the captured variables first.
    pub parameters: Vec<Reg>,
    pub registers: u32,
    /// Where it runs its deferred calls and returns, if it defers any.
    pub epilogue: Option<Pc>,
    /// Part of the model of the standard library. Such code is interrupted only where it says so,
    /// and what it does is reported at the line that called it.
    pub library: bool,
    /// Part of the model of `testing`, which waits only for the user's code to finish.
    pub runs_tests: bool,
    /// Whether it gives a package variable its first value.
    pub initialises: bool,
    /// Whether it, or any function that it mentions, has a synchronising operation.
    pub synchronises: bool,
    /// The same for a call that ends the run.
    pub exits: bool,
    /// Whether it calls `recover` itself.
    pub recovers: bool,
    pub needs: OnceLock<Needs>,
}

pub(crate) struct Global {
    pub zero: Cells,
    pub initialiser: Option<FuncId>,
}

#[derive(Default)]
pub(crate) struct Methods {
    /// Each takes the value in the interface as its first argument, and comes with its type.
    pub by_name: FxHashMap<Box<str>, (FuncId, Ty)>,
    /// Whether it may have more, from a type that is not in view.
    pub partial: bool,
    /// Whether unseen code that gets such a value can only look at it, as with a context.
    pub inert: bool,
    /// What `fmt` may call to print such a value, besides its own `Error` or `String`.
    pub printers: Vec<FuncId>,
}

pub(crate) struct Entry {
    pub name: String,
    pub span: Span,
    /// Sets up the package, and then calls the entry.
    pub root: FuncId,
    /// The entry and the set-up that always runs. Other initialisers run if these can reach them.
    pub sources: Vec<FuncId>,
    /// Whether the goroutines that it starts must end.
    pub is_test: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Operand {
    Reg(Reg),
    Const(Value),
}

pub(crate) struct Instruction {
    pub op: Op,
    pub ins: SmallVec<[Operand; 2]>,
    pub outs: SmallVec<[Reg; 2]>,
    pub site: Site,
}

/// The source of an instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Site {
    pub span: Span,
    /// The channel or the receiver within it.
    pub subject: Span,
}

/// Comments give the operands, and after `→` the results. A number is a width in cells.
pub(crate) enum Op {
    Move,
    /// parts of these widths → a struct or an array
    Pack(Box<[u16]>),
    Zero(Cells),
    /// struct → the part at this offset
    Extract(u16, u16),
    /// value → pointer to a new variable
    New(u16),
    Global(GlobalId),
    /// pointer → pointer to the part at this offset
    Offset(u16, u16),
    Load(u16),
    /// pointer, value
    Store,
    /// elements → slice
    List(u16),
    /// pointer to an array of so many elements → slice
    View(u16, u16),
    /// length, capacity → slice
    MakeSlice {
        zero: Cells,
        data: bool,
    },
    /// slice, index → pointer
    Element {
        data: bool,
    },
    /// slice, low, and perhaps high and max → slice
    Reslice,
    /// slice, slice → slice
    Append {
        data: bool,
    },
    /// to, from → count
    Copy,
    Len,
    Cap,
    MakeMap {
        data: bool,
    },
    /// map, key → value, found
    Lookup(Cells),
    /// map, key, value
    Insert,
    /// map, and a key unless all go
    Delete,
    /// map → the entries still to visit
    Entries,
    /// map, entries → entries, key, value; or jumps if there are none
    Next(Pc),
    /// The result is unknown outside this range.
    Arithmetic(Arithmetic, i64, i64),
    /// The same for a conversion.
    Narrow(i64, i64),
    Equal,
    Less,
    Not,
    /// variable → itself, or this value if it is unknown
    Assume(Value),
    /// The same for the variable at a pointer.
    AssumeAt(Value),
    /// The first value of a counter that never stops → itself, but in a type it is unknown data
    Endless,
    /// counter, bound → the same, but the counter is unknown if its bound is unknown or far away
    Bound,
    /// A loop's test → whether any turn may follow this one. If the loop is known to end, the data
    /// may choose how many turns it has, but not that they go on for ever.
    Finite(bool),
    /// value → whether it is known
    Known,
    /// → true or false, as the scheduler likes
    Either,
    /// → the number of processors
    Processors,
    Box(Ty),
    /// interface → value, success
    Assert(Target, Cells),
    /// Panics unless this holds of its operands.
    Check(Check),
    /// captured values → function
    Bind(FuncId),
    /// interface → function. A value that may be no interface does not panic when it is nil.
    Method {
        name: Box<str>,
        strict: bool,
        /// Whether a method of this name is likely to synchronise, even if it is not in view.
        waits: bool,
    },
    /// function, arguments → results
    Call,
    /// a value that goes out of view, and perhaps an index → that part of it
    Leak,
    /// Calls the `Error` or `String` method of its operand, as `fmt` does.
    Show,
    /// Starts a goroutine of this name.
    Go(Box<str>),
    /// Moves the calls from the innermost subtest up to a goroutine of their own.
    Detach,
    /// deferred calls, the value of any panic → the rest of the calls. Makes the first, and comes
    /// back here until none is left.
    Unwind,
    Return,
    Panic,
    /// Stops a panic, or else a `Goexit`.
    Recover {
        goexit: bool,
    },
    Goexit,
    Exit,
    /// From here on the goroutine, and each that it starts, belongs to the test.
    BeginTest,
    /// Waits until the test's other goroutines have ended, so it is stuck if one of them leaks.
    EndTest,
    Halt(Cause),
    Jump(Pc),
    /// Jumps if its operand is false. It has a second if the first comes from a fresh `Unread::Draws`.
    Unless(Pc),
    /// capacity → a channel of this name
    MakeChannel(Box<str>),
    /// a channel and a value for each case → value, open
    Select(Box<Select>),
    Close,
    /// pointer to a lock
    Lock(LockOp),
    /// pointer to a lock → success
    TryLock(LockOp),
    /// pointer to a `WaitGroup`, delta
    Add,
    Wait,
    /// Lets other goroutines in. What follows touches only its operand, if it has one.
    Step,
    /// Closes a channel at once, unless it is closed.
    Fire,
    /// channel → whether its timer was running
    Arm(Timer),
}

#[derive(Clone, Copy)]
pub(crate) enum Check {
    True,
    NonZero,
    /// list, index
    InRange,
}

pub(crate) enum Target {
    Exactly(Ty),
    /// An interface with these methods, and if `partial` others that are not in view.
    Having {
        methods: Vec<(Box<str>, Ty)>,
        partial: bool,
    },
}

#[derive(Default)]
pub(crate) struct Select {
    pub cases: Vec<Case>,
    pub default: Option<(Pc, Site)>,
    /// Whether this is a timer's own goroutine, which ends when the timer is stopped.
    pub expiry: bool,
}

pub(crate) struct Case {
    /// What a receive gets from a closed channel. A send has none.
    pub zero: Option<Cells>,
    pub next: Pc,
    pub site: Site,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Timer {
    Off,
    Once,
    Repeating,
}

/// Why a goroutine cannot be followed any further.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Cause {
    Callback,
    Unseen,
    Escaped,
    Capacity,
    Delta,
    Depth,
    Size,
    Defer,
    Undeclared,
    Unmodelled,
    Printed,
    Aliased,
    /// Only for a goroutine that is followed alone.
    Shared,
}

impl Program {
    pub fn at(&self, pc: Pc) -> &Instruction {
        &self.code[pc as usize]
    }

    pub fn function(&self, id: FuncId) -> &Function {
        &self.functions[id as usize]
    }

    /// The instructions of function `id`.
    pub fn body(&self, id: FuncId) -> &[Instruction] {
        let code = &self.function(id).code;
        &self.code[code.start as usize..code.end as usize]
    }

    pub fn needs(&self, id: FuncId) -> &Needs {
        let function = self.function(id);
        function.needs.get_or_init(|| Needs::of(self, function))
    }
}

impl Instruction {
    /// Whether each of its branches is taken in the end, if it runs often enough.
    pub fn is_fair(&self) -> bool {
        matches!((&self.op, self.ins.len()), (Op::Either | Op::Finite(_), _) | (Op::Unless(_), 2))
    }

    /// The functions that it names.
    pub fn functions(&self) -> impl Iterator<Item = FuncId> {
        self.ins.iter().filter_map(|operand| match *operand {
            Operand::Const(Value::Func(_, function)) => Some(function),
            _ => None,
        })
    }
}

impl Op {
    /// Where it may jump to.
    pub fn targets(&self) -> SmallVec<[Pc; 2]> {
        match self {
            &(Op::Jump(to) | Op::Unless(to) | Op::Next(to)) => [to].into_iter().collect(),
            Op::Select(select) => {
                let cases = select.cases.iter().map(|case| case.next);
                cases.chain(select.default.map(|(to, _)| to)).collect()
            }
            _ => SmallVec::new(),
        }
    }

    pub fn retarget(&mut self, new: impl Fn(Pc) -> Pc) {
        match self {
            Op::Jump(to) | Op::Unless(to) | Op::Next(to) => *to = new(*to),
            Op::Select(select) => {
                select.cases.iter_mut().for_each(|case| case.next = new(case.next));
                select.default.iter_mut().for_each(|(to, _)| *to = new(*to));
            }
            _ => {}
        }
    }

    /// An exit and a panic do, since the search asks what would have followed them.
    pub fn falls_through(&self) -> bool {
        !matches!(self, Op::Jump(_) | Op::Select(_) | Op::Return | Op::Goexit)
    }

    /// Whether it can be left out when nothing needs its results. A panic that is left out only
    /// makes a run longer, unless the program `recovers`.
    pub fn is_pure(&self, recovers: bool) -> bool {
        use self::Check::{InRange, NonZero};
        use Op::*;
        match self {
            Offset(..) | View(..) | Reslice | MakeSlice { .. } | Check(NonZero | InRange) => {
                !recovers
            }
            Move | Pack(_) | Zero(_) | Extract(..) | New(_) | Global(_) | Load(_) | List(_) => true,
            Element { .. } | Len | Cap | MakeMap { .. } | Lookup(_) | Box(_) | Assert(..) => true,
            Arithmetic(..) | Narrow(..) | Equal | Less | Not | Assume(_) | Bound | Bind(_) => true,
            _ => matches!(self, Endless),
        }
    }

    /// Whether it can wait, release a waiter or be unsafe.
    pub fn synchronises(&self) -> bool {
        use Op::*;
        matches!(self, Select(_) | Close | Lock(_) | TryLock(_) | Add | Wait | Fire | Arm(_))
            || matches!(self, Halt(_) | Method { waits: true, .. })
    }
}
