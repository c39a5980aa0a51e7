//! Choosing how to deal rows to threads: a pure function of the problem and the card.

use super::super::params::{
    AMPLITUDE_MAX_THREADS, AMPLITUDE_STREAMED_THREADS, AMPLITUDE_STREAMED_UNITS, RowProgress,
};

/// The builds of the resident kernel, by the units that a thread holds.
pub const RESIDENT_UNITS: [u32; 4] = [1, 2, 4, 16];

/// Small enough that several blocks share a multiprocessor, and one reads while another writes.
const BLOCK_THREADS: i64 = 256;
/// Clusters beyond this size leave multiprocessors unused, so blocks grow first.
const PREFERRED_CLUSTER: i64 = 8;
/// A resident launch has at most this many threads, which every card can count.
const THREADS_PER_LAUNCH: i64 = 1 << 31;
/// Streamed launches take at most this many pieces, or else one row, which bounds the workspace.
const PIECES_PER_LAUNCH: i64 = 1 << 17;

/// What the chooser knows of a card.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub processors: i64,
    /// A power of two.
    pub largest_cluster: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    /// Whether a row is too long for registers, and is read twice.
    pub streamed: bool,
    /// Units of 8 bytes that a thread holds.
    pub units: u32,
    pub block_threads: u32,
    /// Threads that share a row. With more than one unit, there are at least two.
    pub row_threads: i64,
}

impl Layout {
    /// `row_units` is a power of two. Whether the rows are streamed does not depend on their count.
    pub fn choose(row_units: i64, rows: i64, limits: Limits) -> Self {
        // Short rows give a thread few units, so that a wave's accesses fill whole sectors. Long
        // ones give it many, so that the sum across threads is a small part of its work.
        let units = match row_units {
            ..=2 => 1,
            3..=64 => 2,
            65..=1024 => 4,
            _ => 16,
        };
        let row_threads = row_units / i64::from(units);
        let largest_block = i64::from(AMPLITUDE_MAX_THREADS);
        if row_threads > largest_block * limits.largest_cluster.min(PREFERRED_CLUSTER) {
            let (units, block_threads) = (AMPLITUDE_STREAMED_UNITS, AMPLITUDE_STREAMED_THREADS);
            return Self {
                streamed: true,
                units,
                block_threads,
                row_threads: row_units / i64::from(units),
            };
        }
        // A few rows are bound by how fast one multiprocessor moves data, so they spread further.
        let few = rows.saturating_mul(row_threads) <= limits.processors * BLOCK_THREADS / 4;
        let (cluster, smallest_block) = match few {
            true => (limits.largest_cluster, BLOCK_THREADS / 2),
            false => (limits.largest_cluster.min(PREFERRED_CLUSTER), BLOCK_THREADS),
        };
        let block_threads = (row_threads / cluster).max(smallest_block) as u32;
        Self { streamed: false, units, block_threads, row_threads }
    }

    /// Blocks that share a row: a cluster, or a streamed row's pieces.
    fn row_blocks(self) -> i64 {
        (self.row_threads / i64::from(self.block_threads)).max(1)
    }

    pub fn cluster(self) -> u32 {
        if self.streamed { 1 } else { self.row_blocks() as u32 }
    }

    /// The most rows that one launch takes.
    pub fn launch_rows(self) -> i64 {
        if self.streamed {
            (PIECES_PER_LAUNCH / self.row_blocks()).max(1)
        } else {
            THREADS_PER_LAUNCH / self.row_threads
        }
    }

    /// Blocks that take `rows` rows once.
    pub fn blocks(self, rows: i64) -> i64 {
        (rows * self.row_threads + i64::from(self.block_threads) - 1)
            / i64::from(self.block_threads)
    }

    /// Blocks by which a streamed launch's writing trails its summing. With less, writers wait for
    /// their row's norm; with more, the row has left L2.
    pub fn lag(self, rows: i64, limits: Limits) -> i64 {
        if self.streamed {
            (self.row_blocks() + limits.processors).min(self.blocks(rows))
        } else {
            0
        }
    }

    /// Bytes at the start of the workspace that a streamed launch of `rows` rows needs zeroed.
    pub fn progress_bytes(rows: i64) -> u64 {
        (1 + rows as u64) * size_of::<RowProgress>() as u64
    }

    pub fn workspace_bytes(self, rows: i64) -> u64 {
        let rows = rows.min(self.launch_rows());
        if !self.streamed || rows == 0 {
            return 0;
        }
        Self::progress_bytes(rows) + self.blocks(rows) as u64 * size_of::<RowProgress>() as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_layout_covers_its_rows_with_a_launch_that_the_card_takes() {
        let cards = [(1, 1), (20, 1), (16, 2), (60, 8), (132, 16), (256, 16)];
        for (processors, largest_cluster) in cards {
            let limits = Limits { processors, largest_cluster };
            for (row_units, rows) in
                (0..=41).flat_map(|log| [1, 3, 1000, 1 << 40].map(|rows| (1 << log, rows)))
            {
                let layout = Layout::choose(row_units, rows, limits);
                let Layout { streamed, units, block_threads, row_threads } = layout;
                assert_eq!(row_threads * i64::from(units), row_units);
                assert!(streamed || RESIDENT_UNITS.contains(&units));
                assert!(units == 1 || row_threads >= 2);
                assert!(block_threads.is_power_of_two() && (64..=1024).contains(&block_threads));
                assert!(i64::from(layout.cluster()) <= largest_cluster);

                let launched = rows.min(layout.launch_rows());
                let lag = layout.lag(launched, limits);
                assert!(layout.blocks(launched) + lag <= i32::MAX.into());
                assert!(streamed || layout.blocks(launched) * i64::from(block_threads) < 1 << 32);
                assert!(!streamed || lag >= layout.row_blocks());
                let unbounded =
                    Layout::choose(row_units, i64::MAX, limits).workspace_bytes(i64::MAX);
                assert!(layout.workspace_bytes(rows) <= unbounded);
            }
        }
    }
}
