//! A state as bytes.

use super::state::{Channel, Frame, Object, ObjectKind, Rest, State, Thread, Unwinding};
use crate::go::code::{Cause, Program, Timer};
use crate::go::value::{SyncKind, Value};
use crate::threads::{UNLABELLED, put_number, take_number};

pub(super) fn pack(state: &State, bytes: &mut Vec<u8>) {
    bytes.clear();
    put(bytes, [state.objects.len() as u32, state.threads.len() as u32]);
    let optional = |number: Option<u32>| number.map_or(0, |number| number + 1);
    for object in &state.objects {
        let tag = |tag: u32| tag << 1 | u32::from(object.shared);
        match object.kind {
            ObjectKind::Fixed => put(bytes, [tag(0)]),
            ObjectKind::Variable => put(bytes, [tag(1)]),
            ObjectKind::Array => put(bytes, [tag(2)]),
            ObjectKind::Map { data, lost } => put(bytes, [tag(3), data.into(), lost.into()]),
            ObjectKind::Channel(Channel { capacity, closed, timer, escaped }) => {
                let timer = optional(timer.map(|timer| timer as u32));
                put(bytes, [tag(4), optional(capacity), closed.into(), timer, optional(escaped)]);
            }
        }
        put(bytes, [object.origin, object.len]);
        state.cells[object.range()].iter().for_each(|&cell| put_value(bytes, cell));
    }
    for thread in &state.threads {
        let rest = match thread.rest {
            Rest::Ready => 0,
            Rest::Turn => 1,
            Rest::Exit => 2,
            Rest::Halt(cause) => 3 + cause as u32,
            Rest::Choice(branches) => FIRST_CHOICE + branches,
        };
        put(bytes, [rest << 1 | u32::from(thread.watched), thread.frames.len() as u32]);
        for frame in &thread.frames {
            put(bytes, [frame.function, frame.pc << 2 | frame.unwinding as u32]);
        }
        for (position, &value) in
            (1..).zip(&thread.registers).filter(|(_, value)| **value != Value::Nil)
        {
            put(bytes, [position]);
            put_value(bytes, value);
        }
        bytes.push(0);
    }
}

const FIRST_CHOICE: u32 = 3 + Cause::ALL.len() as u32;

pub(super) fn unpack(program: &Program, mut bytes: &[u8]) -> State {
    let bytes = &mut bytes;
    let mut state = State::default();
    let [objects, threads] = take(bytes);
    for _ in 0..objects {
        let [tag] = take(bytes);
        let kind = match tag >> 1 {
            0 => ObjectKind::Fixed,
            1 => ObjectKind::Variable,
            2 => ObjectKind::Array,
            3 => {
                let [data, lost] = take(bytes);
                ObjectKind::Map { data: data == 1, lost: lost == 1 }
            }
            _ => {
                let [capacity, closed, timer, escaped] =
                    take(bytes).map(|number| number.checked_sub(1));
                let timer =
                    timer.map(|timer| [Timer::Off, Timer::Once, Timer::Repeating][timer as usize]);
                ObjectKind::Channel(Channel { capacity, closed: closed.is_some(), timer, escaped })
            }
        };
        let ([origin, len], start) = (take(bytes), state.cells.len() as u32);
        state.objects.push(Object {
            kind,
            origin,
            start,
            len,
            shared: tag & 1 == 1,
            label: UNLABELLED,
        });
        state.cells.extend((0..len).map(|_| take_value(bytes)));
    }
    for label in 0..threads {
        let [header, frames] = take(bytes);
        let rest = match header >> 1 {
            0 => Rest::Ready,
            1 => Rest::Turn,
            2 => Rest::Exit,
            cause @ ..FIRST_CHOICE => Rest::Halt(Cause::ALL[cause as usize - 3]),
            branches => Rest::Choice(branches - FIRST_CHOICE),
        };
        let (mut thread, mut base) =
            (Thread { rest, watched: header & 1 == 1, ..Thread::new(label) }, 0);
        for _ in 0..frames {
            let [function, place] = take(bytes);
            let unwinding =
                [Unwinding::No, Unwinding::Panic, Unwinding::Goexit][place as usize & 3];
            thread.frames.push(Frame { function, pc: place >> 2, base, unwinding });
            base += program.function(function).registers;
        }
        thread.registers = vec![Value::Nil; base as usize];
        while let [position @ (1..)] = take(bytes) {
            thread.registers[position as usize - 1] = take_value(bytes);
        }
        state.threads.push(thread);
    }
    state
}

fn put<const N: usize>(bytes: &mut Vec<u8>, numbers: [u32; N]) {
    numbers.into_iter().for_each(|number| put_number(bytes, number.into()));
}

fn take<const N: usize>(bytes: &mut &[u8]) -> [u32; N] {
    std::array::from_fn(|_| take_number(bytes) as u32)
}

fn put_value(bytes: &mut Vec<u8>, value: Value) {
    match value {
        Value::Nil => put(bytes, [0]),
        Value::Unknown => put(bytes, [1]),
        Value::NonNil => put(bytes, [2]),
        Value::Bool(truth) => put(bytes, [3 + u32::from(truth)]),
        Value::Widened(pc) => put(bytes, [5, pc]),
        Value::Escaped(pc) => put(bytes, [6, pc]),
        Value::Text(text) => put(bytes, [7, text]),
        Value::Int(number) => {
            put(bytes, [8]);
            put_number(bytes, (number << 1 ^ number >> 63) as u64);
        }
        Value::Sync { kind, word, name } => put(bytes, [9, kind as u32, word, name]),
        Value::Pointer(object, start, width) => {
            put(bytes, [10, object, start.into(), width.into()])
        }
        Value::Somewhere(object, start, width) => {
            put(bytes, [11, object, start.into(), width.into()])
        }
        Value::Slice { object, start, len, cap, width } => {
            put(bytes, [12, object, start.into(), len.into(), cap.into(), width.into()]);
        }
        Value::Channel(object) => put(bytes, [13, object]),
        Value::Map(object) => put(bytes, [14, object]),
        Value::Tuple(object) => put(bytes, [15, object]),
        Value::Boxed(object, ty) => put(bytes, [16, object, ty]),
        Value::Func(object, function) => put(bytes, [17, object.wrapping_add(1), function]),
    }
}

fn take_value(bytes: &mut &[u8]) -> Value {
    let tag = take_number(bytes);
    let mut next = || take_number(bytes) as u32;
    match tag {
        0 => Value::Nil,
        1 => Value::Unknown,
        2 => Value::NonNil,
        3 | 4 => Value::Bool(tag == 4),
        5 => Value::Widened(next()),
        6 => Value::Escaped(next()),
        7 => Value::Text(next()),
        8 => {
            let number = take_number(bytes);
            Value::Int((number >> 1) as i64 ^ -((number & 1) as i64))
        }
        9 => {
            let kind = [SyncKind::Mutex, SyncKind::RwMutex, SyncKind::WaitGroup][next() as usize];
            Value::Sync { kind, word: next(), name: next() }
        }
        10 => Value::Pointer(next(), next() as u16, next() as u16),
        11 => Value::Somewhere(next(), next() as u16, next() as u16),
        12 => Value::Slice {
            object: next(),
            start: next() as u16,
            len: next() as u16,
            cap: next() as u16,
            width: next() as u16,
        },
        13 => Value::Channel(next()),
        14 => Value::Map(next()),
        15 => Value::Tuple(next()),
        16 => Value::Boxed(next(), next()),
        _ => Value::Func(next().wrapping_sub(1), next()),
    }
}
