//! Cutting a few long rows into pieces, so that their sums keep every multiprocessor busy.

use crate::ops::Bound;
use crate::ops::choice::{Choice, Kernel};

/// Blocks for each multiprocessor that are enough to even out the card's work.
const BLOCKS: i64 = 8;

#[derive(Clone, Copy, Debug)]
pub struct Cutter {
    pub processors: u32,
    /// No piece is shorter. Below it, a block's set-up outweighs its sum.
    pub shortest: i64,
    /// The workspace that one piece's sums take.
    pub piece_bytes: u64,
}

impl Cutter {
    pub fn pieces(self, rows: i64, length: i64) -> u32 {
        (self.blocks() / rows.max(1)).min(length / self.shortest).max(1) as u32
    }

    /// A run needs no workspace if each row is one piece.
    pub fn choice(self, kernel: Kernel, rows: i64, length: i64) -> Choice {
        let splits = self.pieces(rows, length);
        let kept = if splits > 1 { rows as u64 * u64::from(splits) } else { 0 };
        Choice { splits, ..Choice::plain(kernel, kept * self.piece_bytes) }
    }

    /// Covers every run within these bounds.
    pub fn workspace_bytes(self, rows: Bound, length: i64) -> u64 {
        let (rows, pieces) = (rows.most().unwrap_or(i64::MAX), length / self.shortest);
        let kept = if pieces > 1 { rows.saturating_mul(pieces).min(self.blocks()) } else { 0 };
        kept as u64 * self.piece_bytes
    }

    fn blocks(self) -> i64 {
        BLOCKS * i64::from(self.processors)
    }
}
