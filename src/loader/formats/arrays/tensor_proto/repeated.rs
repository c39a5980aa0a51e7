//! The values of a repeated field, which may be packed or not, and in any number of pieces.

use super::wire::{Body, Scalar, next_field};
use crate::dtype::DType;
use crate::error::{Result, ensure};
use crate::loader::formats::arrays::bad;
use crate::loader::formats::arrays::input::Cursor;
use crate::loader::source::Rows;

/// A type, and the field that holds its values. A complex number is two values.
#[derive(Clone, Copy)]
pub struct Field {
    pub dtype: DType,
    pub number: u64,
    pub scalar: Scalar,
}

pub struct Values {
    field: Field,
    cursor: Cursor,
    /// Where the packed piece that is being read ends.
    piece_end: u64,
}

impl Values {
    pub fn new(field: Field, cursor: Cursor) -> Self {
        Self { field, cursor, piece_end: 0 }
    }

    pub fn fork(&self) -> Self {
        Self { cursor: self.cursor.fork(), ..*self }
    }

    /// Passes over up to `most` values, and says how many there were.
    pub fn skip(&mut self, most: u64) -> Result<u64> {
        let mut count = 0;
        while count < most && self.next()?.is_some() {
            count += 1;
        }
        Ok(count)
    }

    #[inline]
    fn next(&mut self) -> Result<Option<u64>> {
        let Field { number: wanted, scalar, .. } = self.field;
        while self.cursor.position() >= self.piece_end {
            match next_field(&mut self.cursor)? {
                None => return Ok(None),
                Some((number, body)) if number != wanted => _ = body.skip(&mut self.cursor)?,
                Some((_, Body::Bytes(length))) => self.piece_end = self.cursor.position() + length,
                Some((_, Body::Scalar(found))) => {
                    ensure!(
                        BadSource: found == scalar,
                        "the value at byte {} is not written as {} is",
                        self.cursor.position(), self.field.dtype
                    );
                    return scalar.read(&mut self.cursor).map(Some);
                }
            }
        }
        let value = scalar.read(&mut self.cursor)?;
        ensure!(
            BadSource: self.cursor.position() <= self.piece_end,
            "the values end at byte {}, in the middle of one", self.piece_end
        );
        Ok(Some(value))
    }
}

impl Rows for Values {
    fn read(&mut self, into: &mut [u8]) -> Result<()> {
        let dtype = self.field.dtype;
        let size = dtype.part().size() as usize;
        for slot in into.chunks_exact_mut(size) {
            let value =
                self.next()?.ok_or_else(|| bad("the file has changed since it was opened"))?;
            ensure!(
                BadSource: fits(dtype, value),
                "the value that ends at byte {} is {}, which {dtype} cannot hold",
                self.cursor.position(), value as i64
            );
            slot.copy_from_slice(&value.to_le_bytes()[..size]);
            if cfg!(target_endian = "big") {
                slot.reverse();
            }
        }
        Ok(())
    }
}

/// Floats are given as their bits.
fn fits(dtype: DType, value: u64) -> bool {
    // A negative int32 is written in 64 bits, though some writers stop at 32.
    let int32 = i32::try_from(value as i64).ok().or(u32::try_from(value).ok().map(|n| n as i32));
    match dtype {
        DType::Bool => value <= 1,
        DType::I8 => int32.is_some_and(|value| i8::try_from(value).is_ok()),
        DType::I16 => int32.is_some_and(|value| i16::try_from(value).is_ok()),
        DType::I32 => int32.is_some(),
        _ => value.unbounded_shr(8 * dtype.part().size() as u32) == 0,
    }
}

/// One element, again and again.
pub struct Constant(pub Vec<u8>);

impl Rows for Constant {
    fn read(&mut self, into: &mut [u8]) -> Result<()> {
        into.chunks_exact_mut(self.0.len()).for_each(|slot| slot.copy_from_slice(&self.0));
        Ok(())
    }
}
