//! Turns a column's arrays into rows, holding each to the column's shape.

use std::ops::Range;
use std::sync::Arc;

use super::super::guard::damaged;
use super::super::shape::Survey;
use super::super::table::Column;
use super::buffer::Buffer;
use super::schema::Step;
use crate::error::{Error, Result};
use crate::loader::source::Rows;

/// The slots whose validity and offsets are held at once.
const WINDOW: u64 = 1 << 16;

/// One array, without its child. Its buffers are read only for the slots that it has.
pub struct Array {
    pub step: Step,
    pub length: u64,
    /// The slots in its buffers before its own.
    pub offset: u64,
    /// `None` if nothing is null.
    pub validity: Option<Box<dyn Buffer>>,
    /// Offsets or values. A fixed-size list has neither.
    pub data: Option<Box<dyn Buffer>>,
}

impl Array {
    pub fn first_null(&mut self) -> Result<Option<u64>> {
        for start in (0..self.length).step_by(WINDOW as usize) {
            let validity = self.validity(&(start..self.length.min(start + WINDOW)))?;
            if let Some(slot) = validity.iter().position(|&flag| flag == 0) {
                return Ok(Some(start + slot as u64));
            }
        }
        Ok(None)
    }

    /// Where `slots` are in the buffers.
    fn locate(&self, slots: &Range<u64>) -> Result<Range<u64>> {
        if slots.start > slots.end || slots.end > self.length {
            return Err(damaged(format!(
                "an array of {} lacks the entries {slots:?}",
                self.length
            )));
        }
        Ok(self.offset + slots.start..self.offset + slots.end)
    }

    /// A byte for each slot, which is 0 for a null. Empty if the array has no nulls.
    fn validity(&mut self, slots: &Range<u64>) -> Result<Vec<u8>> {
        let stored = self.locate(slots)?;
        let Some(bitmap) = &mut self.validity else { return Ok(Vec::new()) };
        let mut flags = vec![0; (slots.end - slots.start) as usize];
        read_bits(bitmap.as_mut(), stored.start, &mut flags)?;
        Ok(flags)
    }

    fn data(&mut self) -> Result<&mut dyn Buffer> {
        Ok(self.data.as_mut().ok_or_else(|| damaged("an array lacks a buffer"))?.as_mut())
    }

    /// Where in the child each list of `slots` starts, and the last one ends.
    fn edges(&mut self, slots: &Range<u64>) -> Result<Vec<u64>> {
        let stored = self.locate(slots)?;
        let size = match self.step {
            Step::FixedList(length) => {
                return Ok((stored.start..=stored.end)
                    .map(|slot| slot.saturating_mul(length))
                    .collect());
            }
            Step::List(size) => size,
            _ => unreachable!("only lists have edges"),
        };
        let mut bytes = vec![0; (stored.end - stored.start + 1) as usize * size];
        self.data()?.read(stored.start * size as u64, &mut bytes)?;
        let edges: Vec<_> = match size {
            4 => bytes.as_chunks().0.iter().map(|&edge| i32::from_le_bytes(edge) as u64).collect(),
            _ => bytes.as_chunks().0.iter().map(|&edge| u64::from_le_bytes(edge)).collect(),
        };
        edges.is_sorted().then_some(edges).ok_or_else(|| damaged("its offsets go backwards"))
    }

    fn numbers(&mut self, slots: &Range<u64>, into: &mut [u8]) -> Result<()> {
        let first = self.locate(slots)?.start;
        match self.step {
            Step::Numbers(size) => self.data()?.read(first * size as u64, into),
            _ => read_bits(self.data()?, first, into),
        }
    }
}

fn read_bits(bitmap: &mut dyn Buffer, first: u64, into: &mut [u8]) -> Result<()> {
    let skipped = (first % 8) as usize;
    let mut bytes = vec![0; (skipped + into.len()).div_ceil(8)];
    bitmap.read(first / 8, &mut bytes)?;
    for (flag, bit) in into.iter_mut().zip(skipped..) {
        *flag = bytes[bit / 8] >> (bit % 8) & 1;
    }
    Ok(())
}

pub struct ArrayRows {
    pub column: Arc<Column>,
    pub arrays: Vec<Array>,
    /// The next row's slot in the outermost array, and its number.
    pub slot: u64,
    pub row: u64,
}

impl Rows for ArrayRows {
    fn read(&mut self, into: &mut [u8]) -> Result<()> {
        let count = (into.len() / self.column.number.size) as u64 / self.column.width();
        self.fill(0, self.slot..self.slot + count, 0, into)?;
        self.slot += count;
        self.row += count;
        Ok(())
    }
}

impl ArrayRows {
    /// Fills `into` with `slots` of the array at `depth`. This read has `done` numbers before them.
    fn fill(&mut self, depth: usize, slots: Range<u64>, done: u64, into: &mut [u8]) -> Result<()> {
        let span = self.column.shape.span(depth);
        let slot_bytes = span as usize * self.column.number.size;
        let windows = into.chunks_mut(slot_bytes * WINDOW as usize);
        for (into, start) in windows.zip(slots.clone().step_by(WINDOW as usize)) {
            let window = start..slots.end.min(start.saturating_add(WINDOW));
            self.fill_window(depth, window, done + (start - slots.start) * span, into)?;
        }
        Ok(())
    }

    fn fill_window(
        &mut self,
        depth: usize,
        slots: Range<u64>,
        done: u64,
        into: &mut [u8],
    ) -> Result<()> {
        let column = self.column.clone();
        let (span, width, first_row) = (column.shape.span(depth), column.width(), self.row);
        let slot_bytes = span as usize * column.number.size;
        let before = |slot: usize| done + slot as u64 * span;
        let row = |slot: usize| first_row + before(slot) / width;
        let place = |error: Error| error.within(format!("{column}, from row {}", row(0)));

        let array = &mut self.arrays[depth];
        let validity = array.validity(&slots).map_err(place)?;
        let edges = if depth == column.depth {
            array.numbers(&slots, into).map_err(place)?;
            None
        } else {
            Some(array.edges(&slots).map_err(place)?)
        };
        let count = into.len() / slot_bytes;
        let nulls = (0..validity.len()).filter(|&slot| validity[slot] == 0);
        let mut start = 0;
        // Each run of slots that are there, and the null that ends it.
        for end in nulls.chain([count]) {
            if let Some(edges) = &edges {
                let (length, found) =
                    (column.shape.length(depth), |slot: usize| edges[slot + 1] - edges[slot]);
                if let Some(slot) = (start..end).find(|&slot| found(slot) != length) {
                    return Err(column.ragged(row(slot), depth, found(slot)));
                }
                let run = &mut into[start * slot_bytes..end * slot_bytes];
                self.fill(depth + 1, edges[start]..edges[end], before(start), run)?;
            }
            if end < count {
                let null = &mut into[end * slot_bytes..][..slot_bytes];
                column.fill_null(row(end), before(end) % width, depth, null)?;
            }
            start = end + 1;
        }
        Ok(())
    }
}

/// Shows `survey` the list at `slot` and those inside it, until it is done.
pub fn survey(
    arrays: &mut [Array],
    depth: usize,
    slot: u64,
    row: u64,
    survey: &mut Survey,
) -> Result<()> {
    if survey.is_done() {
        return Ok(());
    }
    let slots = slot..slot + 1;
    if arrays[depth].validity(&slots)? == [0] {
        return survey.see_null_list();
    }
    let edges = arrays[depth].edges(&slots)?;
    arrays[depth + 1].locate(&(edges[0]..edges[1]))?;
    survey.see_list(row, depth, edges[1] - edges[0])?;
    for inner in edges[0]..edges[1] {
        if survey.is_done() {
            break;
        }
        self::survey(arrays, depth + 1, inner, row, survey)?;
    }
    Ok(())
}
