//! A run of a file's bytes, which any number of threads may read at once.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use super::guard::{damaged, resize};
use crate::error::{Error, Result};
use crate::loader::formats::unreadable;

#[derive(Clone)]
pub struct Extent {
    file: Arc<File>,
    start: u64,
    length: u64,
}

impl Extent {
    pub fn whole(file: File) -> Result<Self> {
        let length = file.metadata().map_err(unreadable)?.len();
        Ok(Self { file: Arc::new(file), start: 0, length })
    }

    /// Where it starts in the file.
    pub fn start(&self) -> u64 {
        self.start
    }

    pub fn length(&self) -> u64 {
        self.length
    }

    pub fn slice(&self, at: u64, length: u64) -> Result<Self> {
        let (start, end) = (self.start.saturating_add(at), self.start + self.length);
        if start > end || length > end - start {
            return Err(Error::BadSource(format!(
                "the data is cut short or damaged: {length} bytes at byte {start} do not fit \
                 before byte {end}"
            )));
        }
        Ok(Self { file: self.file.clone(), start, length })
    }

    /// Splits off the first `length` bytes.
    pub fn take_front(&mut self, length: u64) -> Result<Self> {
        let front = self.slice(0, length)?;
        self.start += length;
        self.length -= length;
        Ok(front)
    }

    pub fn read_at(&self, at: u64, into: &mut [u8]) -> Result<()> {
        let start = self.slice(at, into.len() as u64)?.start;
        self.file.read_exact_at(into, start).map_err(|cause| match cause.kind() {
            io::ErrorKind::UnexpectedEof => damaged("the file shrank while it was read"),
            _ => unreadable(cause),
        })
    }

    pub fn array_at<const N: usize>(&self, at: u64) -> Result<[u8; N]> {
        let mut array = [0; N];
        self.read_at(at, &mut array)?;
        Ok(array)
    }

    /// Makes `into` a copy of it.
    pub fn load(&self, into: &mut Vec<u8>) -> Result<()> {
        resize(into, self.length as usize)?;
        self.read_at(0, into)
    }

    /// A copy of metadata, which is parsed in one piece.
    pub fn metadata(&self) -> Result<Vec<u8>> {
        const MAX_BYTES: u64 = 256 << 20;
        if self.length > MAX_BYTES {
            let message =
                format!("{} bytes of metadata are over the limit of 256 MiB", self.length);
            return Err(Error::BadSource(message));
        }
        let mut bytes = Vec::new();
        self.load(&mut bytes)?;
        Ok(bytes)
    }

    /// The footer of a file that ends with it, its length, and `signature`.
    pub fn footer(&self, signature: &str) -> Result<Self> {
        let mut found = vec![0; signature.len()];
        let end = self.length.checked_sub(found.len() as u64 + 4);
        end.map_or(Ok(()), |end| self.read_at(end + 4, &mut found))?;
        let Some(end) = end.filter(|_| found == signature.as_bytes()) else {
            return Err(Error::BadSource(format!(
                "the file does not end with {signature}: it is cut short, or was never closed"
            )));
        };
        let length = u32::from_le_bytes(self.array_at(end)?).into();
        let too_long = || damaged(format!("the footer claims {length} bytes of the file's {end}"));
        self.slice(end.checked_sub(length).ok_or_else(too_long)?, length)
    }
}

impl Read for Extent {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let wanted = into.len().min(self.length as usize);
        let count = self.file.read_at(&mut into[..wanted], self.start)?;
        self.start += count as u64;
        self.length -= count as u64;
        Ok(count)
    }
}
