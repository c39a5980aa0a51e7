//! A chunk's pages: their headers, and their bytes once unpacked.

use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::super::codec::Codec;
use super::super::extent::Extent;
use super::super::guard::damaged;
use super::thrift::{self, Item};
use crate::error::{Error, Result};

/// Ample for a column of numbers, whose statistics are short.
const MAX_HEADER_BYTES: u64 = 1024;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Levels and values are compressed together, and each list of levels follows its length.
    DataV1 {
        level_encodings: [u32; 2],
    },
    /// Levels come first, and are never compressed.
    DataV2 {
        level_bytes: [u32; 2],
    },
    Dictionary,
    Other,
}

/// Pairs are of repetition levels, then definition levels.
pub struct Page {
    pub kind: Kind,
    /// Its values and nulls. 0 unless it holds data.
    pub entries: u64,
    pub encoding: u32,
    body: Extent,
    unpacked_length: usize,
    is_compressed: bool,
    checksum: Option<u32>,
}

impl Page {
    /// Takes the page at the front of `pages`, reading only its header.
    pub fn take(pages: &mut Extent) -> Result<Self> {
        let mut head = [0; MAX_HEADER_BYTES as usize];
        let head = &mut head[..pages.length().min(MAX_HEADER_BYTES) as usize];
        pages.read_at(0, head)?;
        // The header's own fields are at [0], and those of its struct `id` at [id].
        let mut fields = [[None; 9]; 9];
        let length = thrift::walk(head, &mut |path, item| match (path, item) {
            (&[id @ 1..9], Item::Integer(value)) => fields[0][id as usize] = Some(value as u32),
            (&[outer @ 1..9, id @ 1..9], Item::Integer(value)) => {
                fields[outer as usize][id as usize] = Some(value as u32);
            }
            _ => {}
        });
        let malformed = || damaged("a page's header is malformed");
        let field = |outer: usize, id: usize| {
            fields[outer][id].filter(|&value| value <= i32::MAX as u32).ok_or_else(malformed)
        };
        let (kind, entries, encoding) = match field(0, 1)? {
            0 => (
                Kind::DataV1 { level_encodings: [field(5, 4)?, field(5, 3)?] },
                field(5, 1)?,
                field(5, 2)?,
            ),
            2 => (Kind::Dictionary, 0, field(7, 2)?),
            3 => (
                Kind::DataV2 { level_bytes: [field(8, 6)?, field(8, 5)?] },
                field(8, 1)?,
                field(8, 4)?,
            ),
            _ => (Kind::Other, 0, 0),
        };
        pages.take_front(length.ok_or_else(malformed)? as u64)?;
        Ok(Self {
            kind,
            entries: entries.into(),
            encoding,
            body: pages.take_front(field(0, 3)?.into())?,
            unpacked_length: field(0, 2)? as usize,
            is_compressed: fields[8][7] != Some(0),
            checksum: fields[0][4],
        })
    }

    pub fn load(&self, codec: Option<Codec>, pool: &Pool) -> Result<Buffer> {
        let mut stored = pool.take();
        self.body.load(&mut stored.bytes)?;
        if self.checksum.is_some_and(|checksum| checksum != crc32fast::hash(&stored.bytes)) {
            return Err(damaged("a page does not match its checksum"));
        }
        let Some(codec) = codec.filter(|_| self.is_compressed) else { return Ok(stored) };
        let start = match self.kind {
            Kind::DataV2 { level_bytes } => (level_bytes[0] + level_bytes[1]) as usize,
            _ => 0,
        };
        let (levels, packed) = stored.bytes.split_at_checked(start).ok_or_else(long_levels)?;
        let length = self.unpacked_length.checked_sub(start).ok_or_else(long_levels)?;
        let mut unpacked = pool.take();
        codec.unpack(packed, &mut unpacked.bytes, start, length)?;
        unpacked.bytes[..start].copy_from_slice(levels);
        Ok(unpacked)
    }
}

/// The `length` bytes at `start`, or those that follow their own length there.
pub fn section(page: &[u8], start: usize, length: Option<u32>) -> Result<Range<usize>> {
    let prefixed = || Some((start + 4, u32::from_le_bytes(*page[start..].first_chunk()?)));
    let found = length.map(|length| (start, length)).or_else(prefixed);
    let range = found.map(|(start, length)| start..start + length as usize);
    range.filter(|range| range.end <= page.len()).ok_or_else(long_levels)
}

fn long_levels() -> Error {
    damaged("a page's levels are longer than the page")
}

/// Spare room for pages. Fresh memory would cost a fault for every 4 KiB.
#[derive(Clone, Default)]
pub struct Pool(Arc<Mutex<Vec<Vec<u8>>>>);

/// Goes back to its pool when dropped.
pub struct Buffer {
    pub bytes: Vec<u8>,
    pool: Pool,
}

impl Pool {
    fn take(&self) -> Buffer {
        Buffer { bytes: self.spare().pop().unwrap_or_default(), pool: self.clone() }
    }

    fn spare(&self) -> MutexGuard<'_, Vec<Vec<u8>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        self.pool.spare().push(std::mem::take(&mut self.bytes));
    }
}
