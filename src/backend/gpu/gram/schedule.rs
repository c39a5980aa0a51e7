//! Dealing a Gram matrix's tiles to blocks: a pure function of the problem and the card.

use super::super::params::GRAM_CHUNK;

/// No piece of a split sum has fewer amplitudes. Below it, writing the piece outweighs summing it.
const SHORTEST_PIECE: i64 = 128;
/// The pieces fill the card at most so many times, which bounds the workspace.
const MOST_WAVES: u32 = 2;

/// What a schedule needs to know of a kernel on a card.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub tile_rows: u32,
    /// The rows, or half of them.
    pub tile_columns: u32,
    /// Blocks that run at once.
    pub slots: u32,
    /// The bytes of one entry of a piece, or 0 for a kernel that never splits.
    pub entry_bytes: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct Schedule {
    pub cell_tiles: u32,
    pub row_cells: u128,
    pub column_cells: u128,
    pub whole_tiles: u128,
    pub split_tiles: u32,
    pub splits: u32,
    pub split_length: i64,
}

impl Shape {
    /// `columns` is absent for a symmetric matrix. Tiles that fill the card run whole, and those
    /// that are left over share the card out between them.
    pub fn schedule(self, rows: i64, columns: Option<i64>, width: i64) -> Schedule {
        let cells = |count: i64| (count as u128).div_ceil(self.tile_rows.into());
        let (row_cells, column_cells) = (cells(rows), cells(columns.unwrap_or(rows)));
        let is_narrow = columns.unwrap_or(rows) <= self.tile_columns.into();
        let cell_tiles = if is_narrow { 1 } else { self.tile_rows / self.tile_columns };
        let all_cells = match columns {
            Some(_) => row_cells * column_cells,
            None => row_cells * (row_cells + 1) / 2,
        };
        let tiles = all_cells * u128::from(cell_tiles);
        let left_over = (tiles % u128::from(self.slots)) as u32;
        // Over two waves, three pieces of each tile are sooner done than one whole.
        let room = match self.slots.checked_div(left_over) {
            Some(1) if 3 * left_over <= MOST_WAVES * self.slots && self.most_splits(width) >= 3 => {
                3
            }
            room => room.unwrap_or(1),
        };
        let wanted = self.most_splits(width).min(room.into());
        let split_length = (width as u64).div_ceil(wanted).next_multiple_of(GRAM_CHUNK.into());
        let splits = (width as u64).div_ceil(split_length) as u32;
        let split_tiles = if splits > 1 { left_over } else { 0 };
        Schedule {
            cell_tiles,
            row_cells,
            column_cells,
            whole_tiles: tiles - u128::from(split_tiles),
            split_tiles,
            splits,
            split_length: split_length as i64,
        }
    }

    pub fn workspace_bytes(self, schedule: Schedule) -> u64 {
        u64::from(schedule.split_tiles * schedule.splits) * self.piece_bytes()
    }

    /// Covers every matrix whose sides and width are within these.
    pub fn most_workspace_bytes(self, side: i64, width: i64) -> u64 {
        let (widest, splits) = (self.schedule(side, Some(side), 1), self.most_splits(width));
        let pieces =
            widest.whole_tiles.saturating_mul(splits.into()).min((MOST_WAVES * self.slots).into());
        if splits > 1 { pieces as u64 * self.piece_bytes() } else { 0 }
    }

    fn most_splits(self, width: i64) -> u64 {
        if self.entry_bytes == 0 { 1 } else { (width / SHORTEST_PIECE).max(1) as u64 }
    }

    fn piece_bytes(self) -> u64 {
        u64::from(self.tile_rows * self.tile_columns) * self.entry_bytes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_schedule_covers_the_width_within_the_workspace_that_its_bounds_promise() {
        let sides = [1, 64, 65, 128, 129, 1000, 2048, 8192, 1 << 29];
        for (slots, tile_columns) in [(1, 128), (20, 64), (132, 64), (132, 128), (264, 128)] {
            let shape = Shape { tile_rows: 128, tile_columns, slots, entry_bytes: 8 };
            let matrices = sides.iter().flat_map(|&rows| {
                sides.iter().map(move |&columns| (rows, (columns != rows).then_some(columns)))
            });
            for ((rows, columns), width) in
                matrices.flat_map(|sides| [1, 255, 256, 1001, 1 << 40].map(|width| (sides, width)))
            {
                let schedule = shape.schedule(rows, columns, width);
                let Schedule { split_tiles, splits, split_length, .. } = schedule;
                assert!(i64::from(splits) * split_length >= width);
                assert!(i64::from(splits - 1) * split_length < width);
                assert!(split_tiles * splits <= 2 * slots && (split_tiles > 0) == (splits > 1));
                let promised = shape.most_workspace_bytes(rows.max(columns.unwrap_or(0)), width);
                assert!(shape.workspace_bytes(schedule) <= promised);
                assert!(promised <= shape.most_workspace_bytes(i64::MAX, i64::MAX));
            }
        }
    }
}
