//! Reads a pickle of protocol 2 to 5 as a graph of plain data. Nothing is imported or called: a call
//! is only recorded, as what it names and its arguments.

use std::collections::HashMap;

use crate::error::{Error, Result, ensure};
use crate::loader::formats::arrays::bad;
use crate::loader::formats::arrays::input::Cursor;

/// An instruction makes at most one object, so this bounds memory. A tensor takes about 30.
const MAX_INSTRUCTIONS: usize = 1 << 20;
/// Longer strings are passed over.
const MAX_TEXT_BYTES: u64 = 256;
/// The most text that is kept in all.
const MAX_KEPT_BYTES: usize = 16 << 20;

/// An object's place in its pickle's list. Objects may be shared, and may hold themselves.
pub type Id = usize;

pub enum Object {
    /// Whatever says nothing about tensors.
    Other,
    /// Also a bool.
    Integer(i64),
    Text(Box<str>),
    /// As `module.name`.
    Global(Box<str>),
    /// Also a tuple.
    List(Vec<Id>),
    /// Keys and values in turn.
    Dict(Vec<Id>),
    Call {
        callee: Id,
        arguments: Id,
    },
    /// A reference to something outside the pickle.
    Persistent(Id),
}

pub struct Pickle {
    pub objects: Vec<Object>,
    pub root: Id,
}

impl Pickle {
    /// Leaves `cursor` after the pickle's end.
    pub fn read(cursor: &mut Cursor) -> Result<Self> {
        let mut machine = Machine::default();
        for _ in 0..MAX_INSTRUCTIONS {
            let position = cursor.position();
            let within = |error: Error| error.within(format_args!("the pickle at byte {position}"));
            if let Some(root) = machine.step(cursor).map_err(within)? {
                return Ok(Self { objects: machine.objects, root });
            }
        }
        Err(bad(format!("the pickle has more than {MAX_INSTRUCTIONS} instructions")))
    }

    pub fn count(&self, id: Id) -> Option<u64> {
        let Object::Integer(value) = self.objects[id] else { return None };
        value.try_into().ok()
    }

    pub fn text(&self, id: Id) -> Option<&str> {
        if let Object::Text(text) = &self.objects[id] { Some(text) } else { None }
    }

    pub fn global(&self, id: Id) -> Option<&str> {
        if let Object::Global(name) = &self.objects[id] { Some(name) } else { None }
    }

    pub fn list(&self, id: Id) -> Option<&[Id]> {
        if let Object::List(items) = &self.objects[id] { Some(items) } else { None }
    }

    /// What a call names, and its arguments.
    pub fn call(&self, id: Id) -> Option<(&str, &[Id])> {
        let Object::Call { callee, arguments } = self.objects[id] else { return None };
        Some((self.global(callee)?, self.list(arguments)?))
    }

    /// Whether `id` is a dict in which `key` is true.
    pub fn has_flag(&self, id: Id, key: &str) -> bool {
        let Object::Dict(items) = &self.objects[id] else { return false };
        items
            .chunks(2)
            .any(|item| self.text(item[0]) == Some(key) && self.count(item[1]) == Some(1))
    }
}

#[derive(Default)]
struct Machine {
    objects: Vec<Object>,
    stack: Vec<Id>,
    /// Heights of the stack, below which nothing is taken until the mark is.
    marks: Vec<usize>,
    memo: HashMap<u64, Id>,
    kept_bytes: usize,
}

impl Machine {
    /// Follows one instruction, and returns the root after the last. The names are Python's.
    fn step(&mut self, cursor: &mut Cursor) -> Result<Option<Id>> {
        match cursor.byte()? {
            // STOP
            b'.' => return Ok(Some(self.pop(1)?[0])),
            // PROTO, FRAME
            0x80 => _ = cursor.skip(1)?,
            0x95 => _ = cursor.skip(8)?,
            // MARK, POP_MARK, POP
            b'(' => self.marks.push(self.stack.len()),
            b'1' => _ = self.pop_marked()?,
            b'0' => _ = self.pop(1)?,
            // BINPUT, LONG_BINPUT, MEMOIZE
            b'q' => self.remember(cursor.number(1)?)?,
            b'r' => self.remember(cursor.number(4)?)?,
            0x94 => self.remember(self.memo.len() as u64)?,
            // BINGET, LONG_BINGET
            b'h' => self.recall(cursor.number(1)?)?,
            b'j' => self.recall(cursor.number(4)?)?,
            // APPEND, APPENDS, ADDITEMS
            b'a' => self.pop(1).and_then(|items| self.append(items))?,
            b'e' | 0x90 => self.pop_marked().and_then(|items| self.append(items))?,
            // SETITEM, SETITEMS
            b's' => self.pop(2).and_then(|items| self.set(items))?,
            b'u' => self.pop_marked().and_then(|items| self.set(items))?,
            // BUILD, which gives an object its attributes
            b'b' => _ = self.pop(1)?,
            code => {
                let object = self.make(code, cursor)?;
                self.stack.push(self.objects.len());
                self.objects.push(object);
            }
        }
        Ok(None)
    }

    fn make(&mut self, code: u8, cursor: &mut Cursor) -> Result<Object> {
        Ok(match code {
            // NONE, EMPTY_SET
            b'N' | 0x8f => Object::Other,
            // NEWTRUE, NEWFALSE, BININT1, BININT2, BININT, LONG1
            0x88 | 0x89 => Object::Integer((code == 0x88).into()),
            b'K' => Object::Integer(cursor.number(1)? as i64),
            b'M' => Object::Integer(cursor.number(2)? as i64),
            b'J' => signed(4, cursor)?,
            0x8a => signed(cursor.number(1)?, cursor)?,
            // BINFLOAT
            b'G' => pass_over(8, cursor)?,
            // SHORT_BINBYTES; BINBYTES, LONG4; BINBYTES8, BYTEARRAY8, BINUNICODE8
            b'C' => pass_over(cursor.number(1)?, cursor)?,
            b'B' | 0x8b => pass_over(cursor.number(4)?, cursor)?,
            0x8e | 0x96 | 0x8d => pass_over(cursor.number(8)?, cursor)?,
            // SHORT_BINUNICODE, SHORT_BINSTRING; BINUNICODE, BINSTRING
            0x8c | b'U' => self.text(cursor.number(1)?, cursor)?,
            b'X' | b'T' => self.text(cursor.number(4)?, cursor)?,
            // EMPTY_TUPLE, EMPTY_LIST; TUPLE1 to TUPLE3; TUPLE; EMPTY_DICT; FROZENSET
            b')' | b']' => Object::List(Vec::new()),
            0x85..=0x87 => Object::List(self.pop(usize::from(code) - 0x84)?),
            b't' => Object::List(self.pop_marked()?),
            b'}' => Object::Dict(Vec::new()),
            0x91 => self.pop_marked().map(|_| Object::Other)?,
            // GLOBAL, STACK_GLOBAL
            b'c' => Object::Global(self.keep(format!("{}.{}", line(cursor)?, line(cursor)?))?),
            0x93 => {
                let parts = self.pop(2)?;
                let (Object::Text(module), Object::Text(name)) =
                    (&self.objects[parts[0]], &self.objects[parts[1]])
                else {
                    return Err(bad("a global's name is not text"));
                };
                Object::Global(self.keep(format!("{module}.{name}"))?)
            }
            // REDUCE, NEWOBJ; NEWOBJ_EX, which also has keywords
            b'R' | 0x81 | 0x92 => {
                let parts = self.pop(if code == 0x92 { 3 } else { 2 })?;
                Object::Call { callee: parts[0], arguments: parts[1] }
            }
            // BINPERSID
            b'Q' => Object::Persistent(self.pop(1)?[0]),
            _ => {
                return Err(bad(format!(
                    "{code:#04x} is no instruction that protocols 2 to 5 write"
                )));
            }
        })
    }

    fn text(&mut self, length: u64, cursor: &mut Cursor) -> Result<Object> {
        if length > MAX_TEXT_BYTES {
            return pass_over(length, cursor);
        }
        self.keep(String::from_utf8_lossy(cursor.take(length)?).into_owned()).map(Object::Text)
    }

    fn keep(&mut self, text: String) -> Result<Box<str>> {
        self.kept_bytes += text.len();
        ensure!(
            BadSource: self.kept_bytes <= MAX_KEPT_BYTES,
            "there are more than {MAX_KEPT_BYTES} bytes of names"
        );
        Ok(text.into())
    }

    /// The height of the stack without its top `count` objects.
    fn height_under(&self, count: usize) -> Result<usize> {
        let floor = self.marks.last().copied().unwrap_or(0);
        ensure!(BadSource: self.stack.len() >= floor + count, "an instruction lacks its operands");
        Ok(self.stack.len() - count)
    }

    fn top(&self) -> Result<Id> {
        Ok(self.stack[self.height_under(1)?])
    }

    fn pop(&mut self, count: usize) -> Result<Vec<Id>> {
        Ok(self.stack.drain(self.height_under(count)?..).collect())
    }

    fn pop_marked(&mut self) -> Result<Vec<Id>> {
        let mark = self.marks.pop().ok_or_else(|| bad("an instruction lacks its mark"))?;
        Ok(self.stack.drain(mark..).collect())
    }

    fn remember(&mut self, key: u64) -> Result<()> {
        self.memo.insert(key, self.top()?);
        Ok(())
    }

    fn recall(&mut self, key: u64) -> Result<()> {
        let id = self.memo.get(&key).ok_or_else(|| bad(format!("the memo has no entry {key}")))?;
        self.stack.push(*id);
        Ok(())
    }

    fn append(&mut self, more: Vec<Id>) -> Result<()> {
        let top = self.top()?;
        if let Object::List(items) = &mut self.objects[top] {
            items.extend(more);
        }
        Ok(())
    }

    fn set(&mut self, more: Vec<Id>) -> Result<()> {
        ensure!(BadSource: more.len().is_multiple_of(2), "a dict has a key without a value");
        let top = self.top()?;
        match &mut self.objects[top] {
            Object::Dict(items) => items.extend(more),
            // Such as an OrderedDict, which is made empty and then filled.
            made @ Object::Call { .. } => *made = Object::Dict(more),
            _ => return Err(bad("items are set in something that is not a dict")),
        }
        Ok(())
    }
}

fn pass_over(length: u64, cursor: &mut Cursor) -> Result<Object> {
    cursor.skip(length).map(|_| Object::Other)
}

fn signed(length: u64, cursor: &mut Cursor) -> Result<Object> {
    if length > 8 {
        return pass_over(length, cursor);
    }
    let unused = 64 - 8 * length as u32;
    let high = cursor.number(length)?.unbounded_shl(unused) as i64;
    Ok(Object::Integer(high.unbounded_shr(unused)))
}

fn line(cursor: &mut Cursor) -> Result<String> {
    let mut line = Vec::new();
    for _ in 0..=MAX_TEXT_BYTES {
        match cursor.byte()? {
            b'\n' => return Ok(String::from_utf8_lossy(&line).into_owned()),
            byte => line.push(byte),
        }
    }
    Err(bad(format!("a global's name is longer than {MAX_TEXT_BYTES} bytes")))
}
