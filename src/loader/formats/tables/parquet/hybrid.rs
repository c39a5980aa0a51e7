//! Parquet's mix of repeated and bit-packed runs, which holds levels, indices and booleans.

use std::ops::Range;

use super::super::guard::damaged;
use super::thrift::varint;
use crate::error::Result;

/// A place in a page, which each call is given again.
#[derive(Default)]
pub struct Hybrid {
    /// The runs after this one.
    rest: Range<usize>,
    /// Of a number. At most 32.
    bits: usize,
    /// This run's number, unless it is packed.
    repeated: Option<u32>,
    /// Where a packed run goes on.
    bit: usize,
    left: usize,
}

impl Hybrid {
    pub fn new(runs: Range<usize>, bits: usize) -> Self {
        Self { rest: runs, bits, ..Self::default() }
    }

    /// One packed run of single bits, without a header.
    pub fn bitmap(bytes: Range<usize>) -> Self {
        Self { bits: 1, bit: 8 * bytes.start, left: 8 * bytes.len(), ..Self::default() }
    }

    pub fn read<T: Copy>(
        &mut self,
        page: &[u8],
        mut into: &mut [T],
        cast: impl Fn(u32) -> T,
    ) -> Result<()> {
        while !into.is_empty() {
            if self.left == 0 {
                self.start_run(page).ok_or_else(|| damaged("its levels or values end early"))?;
            }
            let (run, rest) = into.split_at_mut(self.left.min(into.len()));
            if let Some(number) = self.repeated {
                run.fill(cast(number));
            } else {
                let (mut bit, bits) = (self.bit, self.bits);
                for slot in run.iter_mut() {
                    let word = little_endian(&page[bit / 8..]) >> (bit % 8);
                    *slot = cast((word & ((1 << bits) - 1)) as u32);
                    bit += bits;
                }
                self.bit = bit;
            }
            self.left -= run.len();
            into = rest;
        }
        Ok(())
    }

    fn start_run(&mut self, page: &[u8]) -> Option<()> {
        let mut rest = page.get(self.rest.clone())?;
        let header = u32::try_from(varint(&mut rest)?).ok()? as usize;
        let (is_packed, count) = (header % 2 == 1, header / 2);
        let length = if is_packed {
            // Some writers leave out the padding of the last group of eight.
            let length = rest.len().min(count * self.bits);
            self.left = (8 * length).checked_div(self.bits).unwrap_or(8 * count);
            self.repeated = None;
            self.bit = 8 * (self.rest.end - rest.len());
            length
        } else {
            let number = rest.get(..self.bits.div_ceil(8))?;
            self.left = count;
            self.repeated = Some(little_endian(number) as u32);
            number.len()
        };
        self.rest.start = self.rest.end - rest.len() + length;
        Some(())
    }
}

/// Up to the first eight bytes.
#[inline]
fn little_endian(bytes: &[u8]) -> u64 {
    match bytes.first_chunk() {
        Some(word) => u64::from_le_bytes(*word),
        None => bytes.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)),
    }
}
