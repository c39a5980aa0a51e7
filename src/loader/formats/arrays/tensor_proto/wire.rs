//! Protocol Buffers' wire format, read in place: a generated parser would hold the whole file.

use std::ops::Range;

use crate::error::{Result, ensure};
use crate::loader::formats::arrays::bad;
use crate::loader::formats::arrays::input::Cursor;

/// How a number is written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scalar {
    Varint,
    /// In this many bytes.
    Fixed(u64),
}

impl Scalar {
    #[inline]
    pub fn read(self, cursor: &mut Cursor) -> Result<u64> {
        match self {
            Self::Varint => varint(cursor),
            Self::Fixed(bytes) => cursor.number(bytes),
        }
    }
}

/// What follows a field's tag.
#[derive(Clone, Copy)]
pub enum Body {
    Scalar(Scalar),
    /// This many bytes, which are all there.
    Bytes(u64),
}

impl Body {
    /// Passes over it, and says where it lies.
    pub fn skip(self, cursor: &mut Cursor) -> Result<Range<u64>> {
        let start = cursor.position();
        match self {
            Self::Scalar(scalar) => scalar.read(cursor).map(|_| start..cursor.position()),
            Self::Bytes(length) => cursor.skip(length),
        }
    }
}

/// The next field's number, with the cursor left at its body.
pub fn next_field(cursor: &mut Cursor) -> Result<Option<(u64, Body)>> {
    if cursor.left() == 0 {
        return Ok(None);
    }
    let position = cursor.position();
    let tag = varint(cursor)?;
    let body = match (tag >> 3, tag & 7) {
        (1.., 0) => Body::Scalar(Scalar::Varint),
        (1.., 1) => Body::Scalar(Scalar::Fixed(8)),
        (1.., 5) => Body::Scalar(Scalar::Fixed(4)),
        (1.., 2) => {
            let length = varint(cursor)?;
            cursor.check_left(length)?;
            Body::Bytes(length)
        }
        _ => return Err(bad(format!("byte {position} does not start a field of a TensorProto"))),
    };
    Ok(Some((tag >> 3, body)))
}

#[inline]
pub fn varint(cursor: &mut Cursor) -> Result<u64> {
    let (position, mut value, mut shift) = (cursor.position(), 0, 0);
    loop {
        let byte = cursor.byte()?;
        ensure!(BadSource: shift < 63 || byte <= 1, "the number at byte {position} has over 64 bits");
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Ok(value);
        }
        shift += 7;
    }
}
