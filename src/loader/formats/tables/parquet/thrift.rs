//! A walk through Thrift's compact protocol that builds nothing.

/// Parquet's own structs nest 8 deep.
const MAX_DEPTH: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Item {
    /// An integer, or a field's boolean as 0 or 1.
    Integer(i64),
    /// The length of a string.
    Bytes(u64),
    /// The start of a list, with its length.
    List(u64),
    StructEnd,
}

/// Shows `visit` each item of the struct at the start of `bytes`, with the ids of the fields that
/// lead to it. Returns the struct's length, or `None` if it is cut short or malformed.
pub fn walk(bytes: &[u8], visit: &mut dyn FnMut(&[i64], Item)) -> Option<usize> {
    let mut walker = Walker { rest: bytes, path: Vec::new(), visit };
    walker.value(STRUCT, 0)?;
    Some(bytes.len() - walker.rest.len())
}

/// Takes an unsigned LEB128 number from the front of `bytes`.
pub fn varint(bytes: &mut &[u8]) -> Option<u64> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = *bytes.split_off_first()?;
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(value);
        }
    }
    None
}

const TRUE: u8 = 1;
const FALSE: u8 = 2;
const BYTE: u8 = 3;
const I16: u8 = 4;
const I64: u8 = 6;
const DOUBLE: u8 = 7;
const BINARY: u8 = 8;
const LIST: u8 = 9;
const SET: u8 = 10;
const STRUCT: u8 = 12;

struct Walker<'a> {
    rest: &'a [u8],
    path: Vec<i64>,
    visit: &'a mut dyn FnMut(&[i64], Item),
}

impl Walker<'_> {
    /// Takes at least a byte, so that no length keeps a walk going past the end.
    fn value(&mut self, kind: u8, depth: usize) -> Option<()> {
        match kind {
            _ if depth > MAX_DEPTH => return None,
            TRUE | FALSE | BYTE => self.skip(1)?,
            I16..=I64 => self.signed().map(|value| self.show(Item::Integer(value)))?,
            DOUBLE => self.skip(8)?,
            BINARY => {
                let length = varint(&mut self.rest)?;
                self.skip(length)?;
                self.show(Item::Bytes(length));
            }
            LIST | SET => {
                let head = *self.rest.split_off_first()?;
                let length =
                    if head >> 4 == 15 { varint(&mut self.rest)? } else { (head >> 4).into() };
                self.show(Item::List(length));
                (0..length).try_for_each(|_| self.value(head & 15, depth + 1))?;
            }
            STRUCT => self.fields(depth)?,
            _ => return None,
        }
        Some(())
    }

    fn fields(&mut self, depth: usize) -> Option<()> {
        let mut id = 0_i64;
        loop {
            let head = *self.rest.split_off_first()?;
            if head == 0 {
                self.show(Item::StructEnd);
                return Some(());
            }
            id = if head >> 4 == 0 { self.signed()? } else { id.checked_add((head >> 4).into())? };
            self.path.push(id);
            match head & 15 {
                kind @ (TRUE | FALSE) => self.show(Item::Integer((kind == TRUE).into())),
                kind => self.value(kind, depth + 1)?,
            }
            self.path.pop();
        }
    }

    fn signed(&mut self) -> Option<i64> {
        varint(&mut self.rest).map(|zigzag| (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
    }

    fn skip(&mut self, length: u64) -> Option<()> {
        self.rest.split_off(..length as usize).map(drop)
    }

    fn show(&mut self, item: Item) {
        (self.visit)(&self.path, item);
    }
}
