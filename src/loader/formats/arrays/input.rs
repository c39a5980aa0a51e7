//! Reads of a file that keep no position in it, so that threads share it freely.

use std::fs::File;
use std::io::ErrorKind;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use super::bad;
use crate::error::{Result, ensure};
use crate::loader::formats::unreadable;

const BUFFER_BYTES: u64 = 32 << 10;

#[derive(Clone)]
pub struct Input {
    file: Arc<File>,
    /// When it was opened.
    pub length: u64,
}

impl Input {
    pub fn new(file: File) -> Result<Self> {
        let length = file.metadata().map_err(unreadable)?.len();
        Ok(Self { file: Arc::new(file), length })
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    /// Fills `into` from bytes that lie within `length`.
    pub fn read_at(&self, position: u64, into: &mut [u8]) -> Result<()> {
        self.file.read_exact_at(into, position).map_err(|cause| match cause.kind() {
            ErrorKind::UnexpectedEof => {
                bad(format!("the file has shrunk from {} bytes since it was opened", self.length))
            }
            _ => unreadable(cause).within(format_args!("byte {position}")),
        })
    }

    pub fn cursor(&self) -> Cursor {
        self.cursor_in(0..self.length)
    }

    /// `range` lies within `length`.
    pub fn cursor_in(&self, range: Range<u64>) -> Cursor {
        let (position, end) = (range.start, range.end);
        Cursor { input: self.clone(), position, end, buffer: Vec::new(), buffer_start: 0 }
    }
}

/// Reads a stretch of the file in order, and never past its end.
pub struct Cursor {
    input: Input,
    position: u64,
    end: u64,
    buffer: Vec<u8>,
    buffer_start: u64,
}

impl Cursor {
    pub fn position(&self) -> u64 {
        self.position
    }

    pub fn left(&self) -> u64 {
        self.end - self.position
    }

    /// Another cursor at the same place.
    pub fn fork(&self) -> Self {
        self.input.cursor_in(self.position..self.end)
    }

    /// Passes over `count` bytes, and says where they lie.
    pub fn skip(&mut self, count: u64) -> Result<Range<u64>> {
        self.check_left(count)?;
        self.position += count;
        Ok(self.position - count..self.position)
    }

    pub fn check_left(&self, count: u64) -> Result<()> {
        ensure!(
            BadSource: count <= self.left(),
            "the data is cut short: byte {} starts an item of length {count}, but the end is at {}",
            self.position, self.end
        );
        Ok(())
    }

    /// The caller has put a limit on `count`.
    #[inline]
    pub fn take(&mut self, count: u64) -> Result<&[u8]> {
        if self.position + count > self.buffer_start + self.buffer.len() as u64 {
            self.refill(count)?;
        }
        let start = (self.position - self.buffer_start) as usize;
        self.position += count;
        Ok(&self.buffer[start..][..count as usize])
    }

    /// A little-endian number of up to 8 bytes.
    pub fn number(&mut self, bytes: u64) -> Result<u64> {
        Ok(self.take(bytes)?.iter().rfold(0, |high, &byte| high << 8 | u64::from(byte)))
    }

    #[inline]
    pub fn byte(&mut self) -> Result<u8> {
        Ok(self.take(1)?[0])
    }

    fn refill(&mut self, count: u64) -> Result<()> {
        self.check_left(count)?;
        self.buffer.resize(count.max(BUFFER_BYTES).min(self.left()) as usize, 0);
        self.buffer_start = self.position;
        self.input.read_at(self.position, &mut self.buffer).inspect_err(|_| self.buffer.clear())
    }
}
