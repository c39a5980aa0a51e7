//! The buffers of an IPC file, which are read a piece at a time.

use std::io::{self, BufReader, Read};

use super::super::codec::{Codec, StreamCodec};
use super::super::extent::Extent;
use super::super::guard::{damaged, guarded};
use crate::error::Result;

/// How far before the end of one read the next may start: neighbours share an offset.
const OVERLAP: usize = 8;

pub trait Buffer: Send {
    fn read(&mut self, at: u64, into: &mut [u8]) -> Result<()>;
}

impl Buffer for Extent {
    fn read(&mut self, at: u64, into: &mut [u8]) -> Result<()> {
        self.read_at(at, into)
    }
}

/// The buffer that is stored in `bytes`, which must prove to be `needed` long.
pub fn open(mut bytes: Extent, codec: Option<StreamCodec>, needed: u64) -> Result<Box<dyn Buffer>> {
    let check = |length: u64| {
        let short =
            || damaged(format!("a buffer has {length} bytes, but its array needs {needed}"));
        (length >= needed).then_some(()).ok_or_else(short)
    };
    if let Some(codec) = codec.filter(|_| bytes.length() > 0) {
        // A length of -1 says that compressing did not pay.
        let length = i64::from_le_bytes(bytes.take_front(8)?.array_at(0)?);
        if length != -1 {
            Codec::Stream(codec).check_claim(bytes.length(), length as u64)?;
            check(length as u64)?;
            return Ok(Box::new(Packed { bytes, codec, reader: None, end: 0, last: [0; OVERLAP] }));
        }
    }
    check(bytes.length())?;
    Ok(Box::new(bytes))
}

/// A compressed buffer, which only goes forwards.
struct Packed {
    bytes: Extent,
    codec: StreamCodec,
    /// Made by the thread that reads.
    reader: Option<Box<dyn Read + Send>>,
    /// How much has been unpacked, and the last bytes of that.
    end: u64,
    last: [u8; OVERLAP],
}

impl Buffer for Packed {
    fn read(&mut self, at: u64, into: &mut [u8]) -> Result<()> {
        let back = self.end.saturating_sub(at) as usize;
        let start = OVERLAP.checked_sub(back).ok_or_else(|| damaged("its offsets go backwards"))?;
        let (old, new) = into.split_at_mut(back.min(into.len()));
        old.copy_from_slice(&self.last[start..][..old.len()]);
        if new.is_empty() {
            return Ok(());
        }
        let reader = match &mut self.reader {
            Some(reader) => reader,
            none => none.insert(self.codec.reader(BufReader::new(self.bytes.clone()))?),
        };
        let gap = at.saturating_sub(self.end);
        guarded(|| {
            if gap > 0 {
                io::copy(&mut reader.take(gap), &mut io::sink())?;
            }
            reader.read_exact(new)
        })?;
        self.end += gap + new.len() as u64;
        let kept = new.len().min(OVERLAP);
        self.last.rotate_left(kept);
        self.last[OVERLAP - kept..].copy_from_slice(&new[new.len() - kept..]);
        Ok(())
    }
}
