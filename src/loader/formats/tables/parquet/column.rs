//! Turns a column's entries into rows, holding each to the column's shape.

use std::sync::Arc;

use super::super::guard::damaged;
use super::super::shape::Survey;
use super::super::table::Column;
use super::entries::{Entries, leading};
use crate::error::{Error, Result};
use crate::loader::source::Rows;

pub struct ColumnRows {
    pub column: Arc<Column>,
    pub entries: Entries,
    /// Where the next entry belongs.
    pub place: Place,
    /// The part's first row. Those before it share its first page, and are passed over.
    pub first_row: u64,
    /// The row at which the pages must end, unless they go on into the next part.
    pub end_row: Option<u64>,
}

pub struct Place {
    pub row: u64,
    /// The row's numbers before it.
    pub at: u64,
}

impl Rows for ColumnRows {
    fn read(&mut self, into: &mut [u8]) -> Result<()> {
        let row_bytes = self.column.width() as usize * self.column.number.size;
        while self.place.row < self.first_row {
            let rows = (self.first_row - self.place.row).min((into.len() / row_bytes) as u64);
            self.fill(&mut into[..rows as usize * row_bytes])?;
        }
        self.fill(into)?;
        // Only the entry after a row shows that the row was not longer.
        let Self { column, entries, place, .. } = self;
        let is_last = self.end_row == Some(place.row);
        if column.depth > 0 || is_last {
            let [next, _] = entries.peek().map_err(|error| error.within(&column))?;
            if let Some(&repetition) = next.first() {
                place.check(column, repetition)?;
                if is_last {
                    return Err(self.damaged("there are more rows than the footer claims"));
                }
            }
        }
        Ok(())
    }
}

impl ColumnRows {
    fn fill(&mut self, mut into: &mut [u8]) -> Result<()> {
        let (size, value_level) = (self.column.number.size, self.entries.leaf.value_level);
        while !into.is_empty() {
            let Self { column, entries, place, .. } = self;
            let [repetitions, definitions] =
                entries.peek().map_err(|error| error.within(&column))?;
            if definitions.is_empty() {
                place.check(column, 0)?;
                return Err(self.damaged("there are fewer rows than the footer claims"));
            }
            let wanted = definitions.len().min(into.len() / size);
            let count = match leading(&definitions[..wanted], value_level) {
                0 => {
                    let levels = (repetitions[0], definitions[0]);
                    self.fill_null(levels, into)?
                }
                count => {
                    place.pass_values(column, &repetitions[..count])?;
                    entries
                        .read(&mut into[..count * size])
                        .map_err(|error| error.within(&column))?;
                    count
                }
            };
            into = &mut into[count * size..];
        }
        Ok(())
    }

    /// Returns how many numbers the entry stands for.
    fn fill_null(&mut self, (repetition, definition): (u8, u8), into: &mut [u8]) -> Result<usize> {
        let Self { column, place, .. } = self;
        place.check(column, repetition)?;
        let (depth, is_empty) = self.entries.leaf.reach(definition);
        if usize::from(repetition) > depth {
            return Err(self.damaged("a list goes on inside a null"));
        }
        if is_empty {
            return Err(column.ragged(place.row, depth, 0));
        }
        let span = column.shape.span(depth);
        let numbers = &mut into[..span as usize * column.number.size];
        column.fill_null(place.row, place.at, depth, numbers)?;
        place.advance(column, span);
        self.entries.pass(1);
        Ok(span as usize)
    }

    fn damaged(&self, cause: &str) -> Error {
        self.entries.place(damaged(cause)).within(&self.column)
    }
}

impl Place {
    fn pass_values(&mut self, column: &Column, mut repetitions: &[u8]) -> Result<()> {
        let Some(innermost) = column.depth.checked_sub(1) else {
            self.row += repetitions.len() as u64;
            return Ok(());
        };
        let length = column.shape.span(innermost);
        while let Some((&first, rest)) = repetitions.split_first() {
            self.check(column, first)?;
            let room = (length - 1 - self.at % length) as usize;
            let more = leading(&rest[..room.min(rest.len())], column.depth as u8);
            self.advance(column, 1 + more as u64);
            repetitions = &rest[more..];
        }
        Ok(())
    }

    /// `count` goes no further than the row's end.
    fn advance(&mut self, column: &Column, count: u64) {
        self.at += count;
        if self.at == column.width() {
            *self = Self { row: self.row + 1, at: 0 };
        }
    }

    /// Refuses an entry that starts a list too early here, or goes on with one that is full.
    #[inline]
    fn check(&self, column: &Column, repetition: u8) -> Result<()> {
        let (found, shape) = (usize::from(repetition), &column.shape);
        let due = if self.at == 0 { 0 } else { shape.depth_starting(self.at) };
        if found < due {
            let length = self.at % shape.span(due - 1) / shape.span(due);
            return Err(column.ragged(self.row, due - 1, length));
        }
        if found > due {
            let row = self.row.saturating_sub((self.at == 0).into());
            return Err(column.ragged(row, found - 1, format!("over {}", shape.length(found - 1))));
        }
        Ok(())
    }
}

/// Shows `survey` the lists of one row group, until it is done.
pub fn survey(mut entries: Entries, first_row: u64, survey: &mut Survey) -> Result<()> {
    let leaf = entries.leaf.clone();
    // What the open list at each depth has so far.
    let mut lengths = vec![0_u64; leaf.list_levels.len()];
    let mut rows = first_row;
    loop {
        let [repetitions, definitions] = entries.peek()?;
        let repetition = repetitions.first().map_or(0, |&level| level.into());
        let row = rows.saturating_sub(1);
        for (depth, length) in lengths.iter_mut().enumerate().skip(repetition) {
            if *length > 0 {
                survey.see_list(row, depth, std::mem::take(length))?;
            }
        }
        let Some(&definition) = definitions.first().filter(|_| !survey.is_done()) else {
            return Ok(());
        };
        let (depth, is_empty) = leaf.reach(definition);
        let count = leading(repetitions, lengths.len() as u8).max(1);
        for length in lengths[..depth].iter_mut().skip(repetition.saturating_sub(1)) {
            *length += count as u64;
        }
        rows += u64::from(repetition == 0);
        if is_empty {
            survey.see_list(rows.saturating_sub(1), depth, 0)?;
        } else if depth < lengths.len() {
            survey.see_null_list()?;
        }
        entries.pass(count);
    }
}
