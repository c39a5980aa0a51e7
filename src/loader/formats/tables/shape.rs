//! The lengths that a column's lists must have. The first list at each depth sets them.

use crate::error::{Error, Result, ensure};

/// How many nulls may come before every length is known.
const MAX_LEADING_NULLS: u64 = 1 << 20;
/// A row this wide is believed even where the column stores fewer values, as it may with nulls.
const FREE_WIDTH: u64 = 1 << 20;

/// Depth 0 is a row's own list, and the deepest is a number. A plain column has only that.
#[derive(Clone, Debug)]
pub struct Shape {
    /// The numbers in one entry at each depth.
    spans: Vec<u64>,
}

impl Default for Shape {
    fn default() -> Self {
        Self { spans: vec![1] }
    }
}

impl Shape {
    pub fn span(&self, depth: usize) -> u64 {
        self.spans[depth]
    }

    pub fn length(&self, depth: usize) -> u64 {
        self.spans[depth] / self.spans[depth + 1]
    }

    /// The least depth at which an entry starts with the row's number `at`.
    pub fn depth_starting(&self, at: u64) -> usize {
        self.spans.iter().take_while(|&&span| !at.is_multiple_of(span)).count()
    }
}

/// What the first rows have shown of a shape.
pub struct Survey {
    lengths: Vec<Option<u64>>,
    nulls: u64,
}

impl Survey {
    pub fn new(depth: usize) -> Self {
        Self { lengths: vec![None; depth], nulls: 0 }
    }

    pub fn is_done(&self) -> bool {
        self.lengths.iter().all(Option::is_some)
    }

    pub fn see_list(&mut self, row: u64, depth: usize, length: u64) -> Result<()> {
        ensure!(BadSource: length > 0, "row {row} has an empty list");
        self.lengths[depth].get_or_insert(length);
        Ok(())
    }

    pub fn see_null_list(&mut self) -> Result<()> {
        self.nulls += 1;
        ensure!(
            BadSource: self.nulls <= MAX_LEADING_NULLS,
            "the first {MAX_LEADING_NULLS} lists are null, so the width of a row is unknown"
        );
        Ok(())
    }

    /// `stored` counts the values in the row groups or batches that were looked at.
    pub fn finish(self, stored: u64) -> Result<Shape> {
        let mut spans = vec![1_u64];
        for length in self.lengths.into_iter().rev() {
            let cause = if self.nulls == 0 { "there are no rows" } else { "every list is null" };
            let unknown = || Error::BadSource(format!("{cause}, so the width of a row is unknown"));
            spans.insert(0, spans[0].saturating_mul(length.ok_or_else(unknown)?));
        }
        ensure!(
            BadSource: spans[0] <= stored.clamp(FREE_WIDTH, 1 << 40),
            "the first lists make a row {} values wide, but only {stored} are stored",
            spans[0]
        );
        Ok(Shape { spans })
    }
}
