//! Cutting a few long rows into pieces, so that their sums keep every multiprocessor busy.

use crate::ops::Bound;

/// Blocks for each multiprocessor that are enough to even out the card's work.
const BLOCKS: i64 = 8;

#[derive(Clone, Copy, Debug)]
pub struct Cutter {
    pub processors: u32,
    /// No piece is shorter. Below it, a block's set-up outweighs its sum.
    pub shortest: i64,
}

impl Cutter {
    pub fn pieces(self, rows: i64, length: i64) -> u32 {
        (self.blocks() / rows.max(1)).min(length / self.shortest).max(1) as u32
    }

    /// The pieces of all rows whose sums a run keeps: none if each row is one piece.
    pub fn kept(self, rows: i64, length: i64) -> u64 {
        let pieces = self.pieces(rows, length);
        if pieces > 1 { rows as u64 * u64::from(pieces) } else { 0 }
    }

    /// The most that any run within these bounds keeps.
    pub fn most_kept(self, rows: Bound, length: i64) -> u64 {
        let (rows, pieces) = (rows.most().unwrap_or(i64::MAX), length / self.shortest);
        if pieces > 1 { rows.saturating_mul(pieces).min(self.blocks()) as u64 } else { 0 }
    }

    fn blocks(self) -> i64 {
        BLOCKS * i64::from(self.processors)
    }
}
