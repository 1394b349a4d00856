//! Slices and maps. One that holds only data becomes unknown when it gets long.

use super::memory::cells;
use super::run::{Flow, Run, Values};
use super::state::{ObjectKind, Rest, Room};
use crate::go::compile::{MAX_DATA, MAX_WIDTH};
use crate::go::value::{ObjectId, Value};

fn fits(len: usize, width: usize, data: bool) -> bool {
    len <= if data { MAX_DATA } else { MAX_WIDTH } && len * width <= MAX_WIDTH
}

impl Run<'_, '_> {
    /// A slice over a new array of these cells.
    pub(super) fn slice(&mut self, cells: &[Value], width: u16, room: Room) -> Value {
        let (origin, len) = (self.frame().pc, cells.len() as u16 / width);
        let object = self.state.allocate(ObjectKind::Array(room), origin, cells);
        Value::Slice { object, start: 0, len, cap: len, width }
    }

    pub(super) fn view(&self, pointer: Value, len: u16, width: u16) -> Flow<Value> {
        Ok(match self.offset(pointer, 0, len * width)? {
            Value::Pointer(object, start, _) => {
                Value::Slice { object, start, len, cap: len, width }
            }
            other => other,
        })
    }

    pub(super) fn make_slice(
        &mut self,
        len: Value,
        cap: Value,
        zero: &[Value],
        data: bool,
    ) -> Flow<Value> {
        self.machine.need(len);
        let fitting = |size| match size {
            Value::Int(size @ 0..) => {
                Some(size as usize).filter(|&size| fits(size, zero.len(), data))
            }
            _ => None,
        };
        let (len, cap) = match (len, fitting(len)) {
            (Value::Int(..0), _) => return Err(Rest::Panic),
            (_, Some(len)) => (len, fitting(cap)),
            (Value::Int(_), None) => return Ok(Value::UNCOUNTED),
            _ => return Ok(Value::NON_NIL),
        };
        let cells = zero.repeat(cap.unwrap_or(0).max(len));
        let whole = self.slice(&cells, zero.len() as u16, cap.map_or(Room::Spare, |_| Room::Exact));
        self.reslice(whole, &[Value::Int(0), Value::Int(len as i64)])
    }

    pub(super) fn element(&mut self, list: Value, index: Value, data: bool) -> Flow<Value> {
        let (object, start, len, width) = match list {
            Value::Nil | Value::Slice { len: 0, .. } => return Err(Rest::Panic),
            Value::Slice { object, start, len, width, .. } => (object, start, len, width),
            Value::Somewhere(..) | Value::Escaped(..) => return Ok(list),
            _ => return Ok(list.blur()),
        };
        let index = match index {
            Value::Int(index) => {
                u16::try_from(index).ok().filter(|&index| index < len).ok_or(Rest::Panic)?
            }
            _ if data => {
                self.machine.need(index);
                return Ok(Value::Somewhere(object, start, len * width));
            }
            _ => self.guess(len.into(), index)? as u16,
        };
        Ok(Value::Pointer(object, start + index * width, width))
    }

    pub(super) fn reslice(&mut self, list: Value, bounds: &[Value]) -> Flow<Value> {
        let Value::Slice { object, start, len, cap, width } = list else {
            return Ok(if let Value::Text(_) = list { Value::UNKNOWN } else { list });
        };
        let mut known = [0, len.into(), cap.into()];
        for (slot, &bound) in known.iter_mut().zip(bounds) {
            self.machine.need(bound);
            let Value::Int(bound) = bound else {
                return self.escape(&[list]).map(|()| Value::NON_NIL);
            };
            *slot = bound;
        }
        let [low, high, max] = known;
        let overruns = high.max(max) > cap.into();
        if overruns && self.capacity(list).is_unknown() {
            return self.escape(&[list]).map(|()| Value::NON_NIL);
        } else if overruns || low < 0 || !known.is_sorted() {
            return Err(Rest::Panic);
        }
        let [low, high, max] = known.map(|bound| bound as u16);
        let (start, len, cap) = (start + low * width, high - low, max - low);
        Ok(Value::Slice { object, start, len, cap, width })
    }

    /// The cells of the elements of `list`, if they are known.
    fn elements(&mut self, list: Value) -> Flow<Option<Values>> {
        let Value::Slice { object, start, len, width, .. } = list else {
            return Ok((list == Value::Nil).then(Values::new));
        };
        self.use_array(object, false)?;
        Ok(Some(self.state.contents(object)[cells(start, len * width)].into()))
    }

    pub(super) fn append(&mut self, list: Value, more: Value, data: bool) -> Flow<Value> {
        let known = self.elements(list)?.zip(self.elements(more)?);
        let (Some((mut all, added)), Value::Slice { len: count, width, .. }) = (known, more) else {
            if more == Value::Nil {
                return Ok(list);
            }
            if !data || matches!(list, Value::Slice { len, cap, .. } if len < cap) {
                self.escape(&[list, if data { Value::Nil } else { more }])?;
            }
            return Ok(list.blur_with(more));
        };
        let end = all.len();
        all.extend(added);
        let total = all.len() / usize::from(width);
        match list {
            // Other slices may see this write, so it is made even if the result is not followed.
            Value::Slice { object, start, len, cap, width: own }
                if own == width && len + count <= cap =>
            {
                self.touch(object, cells(start, cap * width), true);
                self.write(object, usize::from(start) + end, &all[end..])?;
                Ok(Value::Slice { object, start, len: len + count, cap, width })
            }
            _ => match data.then(|| self.widen(total as i64)).flatten() {
                Some(widened) => Ok(widened),
                None if fits(total, width.into(), data) => {
                    let grown = self.slice(&all, width, Room::Spare);
                    self.outgrow(list, grown).map(|()| grown)
                }
                None => self.escape(&all).map(|()| Value::NON_NIL),
            },
        }
    }

    pub(super) fn capacity(&self, of: Value) -> Value {
        match (of, self.state.channel(of)) {
            (Value::Nil, _) => Value::Int(0),
            (Value::Slice { object, cap, .. }, _) => match self.state.object(object).kind {
                ObjectKind::Array(room) if room != Room::Exact => Value::UNCOUNTED,
                _ => Value::Int(cap.into()),
            },
            (_, Some((_, channel))) => {
                channel.capacity.map_or(Value::UNKNOWN, |room| Value::Int(room.into()))
            }
            _ => of.blur(),
        }
    }

    pub(super) fn copy(&mut self, to: Value, from: Value) -> Flow<Value> {
        let Value::Slice { object, start, len, width, .. } = to else {
            let lost = self.elements(from)?.filter(|_| to != Value::Nil).unwrap_or_default();
            return self.escape(&lost).map(|()| Value::UNKNOWN);
        };
        let (room, known) = (cells(start, len * width), self.elements(from)?);
        let count = known.as_ref().map(|new| new.len().min(room.len()));
        let new = known.unwrap_or_else(|| self.spread(Value::UNKNOWN, len * width));
        self.touch(object, room.clone(), true);
        self.write(object, room.start, &new[..count.unwrap_or(room.len())])?;
        Ok(count.map_or(Value::UNKNOWN, |count| Value::Int(count as i64 / i64::from(width))))
    }

    pub(super) fn length(&mut self, of: Value) -> Flow<Value> {
        let len = match (of, self.state.channel(of)) {
            (Value::Nil, _) => 0,
            (Value::Text(text), _) => self.machine.program.texts[text].len(),
            (Value::Slice { len, .. }, _) => len.into(),
            (_, Some((id, channel)))
                if channel.escaped.is_none() && !self.machine.precision.alone =>
            {
                self.turn()?;
                self.state.contents(id).len()
            }
            (_, Some(_)) => return Ok(Value::Widened(self.frame().pc)),
            _ => match self.open_map(of, false)? {
                Ok(id) => self.state.contents(id).len() / 2,
                Err(unknown) => return Ok(self.count(unknown)),
            },
        };
        Ok(Value::Int(len as i64))
    }

    /// The object of a map whose entries are known, or else what is read from it.
    fn open_map(&mut self, map: Value, writes: bool) -> Flow<Result<ObjectId, Value>> {
        let Value::Map(id) = map else { return Ok(Err(map.blur())) };
        Ok(match (self.access(id, 0..1, writes)?, self.state.object(id).kind) {
            (Some(unknowable), _) => Err(unknowable),
            (_, ObjectKind::Map { lost: true, .. }) => Err(Value::UNKNOWN),
            _ => Ok(id),
        })
    }

    /// Which entry has `key`. An unknown key of a map of data gives what is read instead.
    fn find(&mut self, map: ObjectId, key: Value) -> Flow<Result<Option<usize>, Value>> {
        let (mut candidates, mut doubt) = (Vec::new(), Value::UNKNOWN);
        for (index, entry) in self.state.contents(map).chunks(2).enumerate() {
            match self.equal(entry[0], key, 0) {
                Value::Bool(true) => return Ok(Ok(Some(index))),
                Value::Bool(false) => {}
                unknown => {
                    candidates.push(index);
                    doubt = unknown;
                }
            }
        }
        Ok(match self.state.object(map).kind {
            _ if candidates.is_empty() => Ok(None),
            ObjectKind::Map { data: true, .. } => Err(doubt),
            _ => {
                let found = candidates.get(self.guess(candidates.len() + 1, doubt)?).copied();
                for &index in &candidates {
                    let keys = [key, self.state.contents(map)[2 * index]];
                    self.logging(|run, log| run.claim_key(log, keys, found == Some(index)));
                }
                Ok(found)
            }
        })
    }

    pub(super) fn lookup(&mut self, map: Value, key: Value, zero: &[Value]) -> Flow<[Value; 2]> {
        let found = match self.open_map(map, false)? {
            _ if map == Value::Nil => Ok(None),
            Ok(id) => self
                .find(id, key)?
                .map(|entry| entry.map(|index| self.state.contents(id)[2 * index + 1])),
            Err(unknown) => Err(unknown),
        };
        Ok(match found {
            Ok(Some(value)) => [value, Value::Bool(true)],
            Ok(None) => [self.gather(zero), Value::Bool(false)],
            Err(unknown) => [unknown; 2],
        })
    }

    pub(super) fn insert(&mut self, map: Value, key: Value, value: Value) -> Flow {
        let id = match self.open_map(map, true)? {
            _ if map == Value::Nil => return Err(Rest::Panic),
            Ok(id) => id,
            Err(_) => return self.escape(&[key, value]),
        };
        let data = matches!(self.state.object(id).kind, ObjectKind::Map { data: true, .. });
        let mut entries = self.state.contents(id).to_vec();
        match self.find(id, key)? {
            Ok(Some(index)) => entries[2 * index + 1] = value,
            Ok(None) if fits(entries.len() / 2 + 1, 2, data) => {
                // Keys that are plain values are kept in order, so that equal maps are one state.
                let after = |entry: &&[Value]| key.object().is_some() || entry[0] < key;
                let at = 2 * entries.chunks(2).take_while(after).count();
                entries.splice(at..at, [key, value]);
            }
            _ => {
                self.machine.need(key);
                return self.escape(&[map, key, value]);
            }
        }
        self.state.replace(id, &entries);
        if self.state.object(id).shared {
            self.state.share([key, value]);
        }
        Ok(())
    }

    pub(super) fn delete(&mut self, map: Value, key: Option<Value>) -> Flow {
        let Ok(id) = self.open_map(map, true)? else { return Ok(()) };
        let mut entries = self.state.contents(id).to_vec();
        match key.map(|key| self.find(id, key)).transpose()? {
            None => entries.clear(),
            Some(Ok(None)) => {}
            Some(Ok(Some(index))) => _ = entries.drain(2 * index..2 * index + 2),
            Some(Err(unknown)) => {
                self.machine.need(unknown);
                return self.escape(&[map]);
            }
        }
        self.state.replace(id, &entries);
        Ok(())
    }

    /// Each key that a loop over `map` will visit, and true; or else how many.
    pub(super) fn entries(&mut self, map: Value) -> Flow<Value> {
        Ok(match self.open_map(map, false)? {
            _ if map == Value::Nil => map,
            Ok(id) => self.cursor(id, std::iter::repeat(Value::Bool(true))),
            Err(unknown) => self.count(unknown),
        })
    }

    fn cursor(&mut self, map: ObjectId, due: impl IntoIterator<Item = Value>) -> Value {
        let keys = self.state.contents(map).iter().step_by(2);
        let cells: Values = keys.zip(due).flat_map(|(&key, due)| [key, due]).collect();
        Value::Tuple(self.state.allocate(ObjectKind::Fixed, 0, &cells))
    }

    /// Takes any entry of `map` that has not been visited, and gives the cursor, its key and its
    /// value. One that was added during the loop may be visited or not, as in Go.
    pub(super) fn next_entry(&mut self, map: Value, cursor: Value) -> Flow<Option<[Value; 3]>> {
        let (id, cursor) = match (self.open_map(map, false)?, cursor) {
            (_, Value::Nil) => return Ok(None),
            (Ok(id), Value::Tuple(cursor)) => (id, cursor),
            (Err(entry), Value::Int(left)) => {
                return Ok((left > 0).then_some([Value::Int(left - 1), entry, entry]));
            }
            (opened, cursor) => {
                let entry = opened.err().unwrap_or(Value::UNKNOWN);
                let left = cursor.blur_with(entry);
                return Ok((self.guess(2, left)? == 0).then_some([left, entry, entry]));
            }
        };
        let [mut known, entries] =
            [cursor, id].map(|it| self.state.contents(it).as_chunks().0.to_vec());
        let mut due = Vec::from_iter(entries.iter().map(|&[key, _]| {
            known.iter().position(|it| it[0] == key).map_or(Value::Nil, |at| known.remove(at)[1])
        }));
        let open = Vec::from_iter((0..due.len()).filter(|&at| due[at] != Value::Bool(false)));
        let may_end = usize::from(!due.contains(&Value::Bool(true)));
        let Some(&at) = open.get(self.choose(open.len() + may_end)?) else { return Ok(None) };
        due[at] = Value::Bool(false);
        Ok(Some([self.cursor(id, due), entries[at][0], entries[at][1]]))
    }
}
