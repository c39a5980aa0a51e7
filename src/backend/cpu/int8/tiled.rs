//! A layer on AMX. The weights are the side that is read where it lies, so x is laid out for the
//! tiles, some rows at a time, and the sums come out transposed.

use std::{mem, ptr, slice};

use super::super::element::Run;
use super::super::scratch::room_for;
use super::super::simd::amx::{SIDE, STEP, Strip, Tile, Tiles};
use super::super::simd::avx512::Avx512;
use super::super::simd::patch::transposed;
use super::super::simd::prefetch;
use super::linear::{TASKS_PER_THREAD, Work};
use super::product::{DEPTH, Line, MAX_CHANNELS, Sums};
use super::{chunks, sum_bytes};
use crate::dtype::DType;
use crate::error::Result;

type Simd = Avx512<true>;

/// The rows of a panel of x, and of a strip of the weights.
const PAIR: usize = 2 * SIDE;
/// With so many rows, a task's part of x stays in the second-level cache.
const TASK_ROWS: usize = 256;
/// The most of x that is laid out at once, unless one panel is more.
const ROUND_BYTES: usize = 4 << 20;

/// Panels of x from row `top` on, each of `steps` pairs of tiles.
#[derive(Clone, Copy)]
struct Panels<'a> {
    tiles: &'a [[Tile; 2]],
    steps: usize,
    top: i64,
    rows: usize,
}

impl Work<'_> {
    /// # Safety
    /// AMX is present and permitted.
    pub(super) unsafe fn run_on_tiles(&self) -> Result<()> {
        let (rows, columns) = (self.args.out.shape()[0], self.op.out_features as usize);
        let (steps, threads) = ((self.op.in_features as usize).div_ceil(STEP), &self.cpu.threads);
        let most_panels = (ROUND_BYTES / (steps * size_of::<[Tile; 2]>())).max(1);
        let count = most_panels.min((rows as usize).div_ceil(PAIR)) * steps;
        let mut lease = self.cpu.scratch.lease(room_for::<[Tile; 2]>(count))?;
        let tiles = lease.room().take::<[Tile; 2]>(count);
        for (top, rows) in chunks(rows, most_panels * PAIR) {
            let address = tiles.as_mut_ptr().expose_provenance();
            threads.for_each(rows.div_ceil(PAIR) as i64, 200 * steps as i64, |panel| {
                let (all, first) =
                    (ptr::with_exposed_provenance_mut::<[Tile; 2]>(address), panel as usize);
                // SAFETY: each task has a panel of its own, and a processor with AMX has AVX-512.
                unsafe {
                    let own = slice::from_raw_parts_mut(all.add(first * steps), steps);
                    let rows = (top + panel * PAIR as i64, PAIR.min(rows - first * PAIR));
                    Simd::enter(
                        #[inline(always)]
                        || self.lay_out(rows, own),
                    );
                }
            });
            let down = rows.div_ceil(TASK_ROWS);
            let across = (TASKS_PER_THREAD as usize * (threads.count() - 1) + 1).div_ceil(down);
            let width = columns.div_ceil(across).next_multiple_of(PAIR).min(MAX_CHANNELS);
            let cost = width * (rows.min(TASK_ROWS) + 64) * (steps + 16) / 10;
            let across = columns.div_ceil(width);
            // Neighbouring tasks share their rows.
            threads.try_each((down * across) as i64, cost as i64, |task| {
                let (first, left) =
                    (task as usize / across * TASK_ROWS, task as usize % across * width);
                let (top, rows) = (top + first as i64, TASK_ROWS.min(rows - first));
                let x = Panels { tiles: &tiles[first / PAIR * steps..], steps, top, rows };
                let channels = width.min(columns - left);
                // SAFETY: the caller vouches for AMX, and a processor with that has AVX-512.
                unsafe {
                    Simd::enter(
                        #[inline(always)]
                        || self.task(x, left as i64, channels),
                    )
                }
            })?;
        }
        Ok(())
    }

    /// What lies past the last row or term is zero.
    #[inline(always)]
    fn lay_out(&self, (top, rows): (i64, usize), panel: &mut [[Tile; 2]]) {
        for ((term, length), pair) in chunks(self.op.in_features, STEP).zip(panel) {
            for (first, tile) in (0..).step_by(SIDE).zip(pair) {
                let mut lines = [[0u8; STEP]; SIDE];
                for (row, line) in (first..rows).zip(&mut lines) {
                    let from = Run::at(&self.args.x, [top + row as i64, term]);
                    // SAFETY: the terms lie within their row. A constant length makes one load.
                    unsafe {
                        if length == STEP {
                            from.read_bytes(0, line)
                        } else {
                            from.read_bytes(0, &mut line[..length])
                        }
                    }
                }
                // SAFETY: any bytes are a tile.
                *tile = transposed(unsafe { mem::transmute::<[[u8; STEP]; SIDE], Tile>(lines) });
            }
        }
    }

    /// Works out and writes the outputs of `x` for some channels, which no other thread has.
    ///
    /// # Safety
    /// As for `run_on_tiles`.
    #[inline(always)]
    unsafe fn task(&self, x: Panels, left: i64, channels: usize) -> Result<()> {
        let (panels, strips) = (x.rows.div_ceil(PAIR), channels.div_ceil(PAIR));
        let size = room_for::<[Tile; 4]>(panels * strips) + room_for::<Line>(PAIR);
        let mut lease = self.cpu.scratch.lease(size)?;
        let mut room = lease.room();
        let (sums, lines) = (room.take::<[Tile; 4]>(panels * strips), room.take::<Line>(PAIR));
        let signs = [self.op.w_dtype, self.op.x_dtype].map(|dtype| dtype == DType::I8);
        // SAFETY: the caller vouches for AMX.
        let tiles = unsafe { Tiles::configure() };
        // While the panels pass a strip, each fetches some rows of the next.
        let (w, share) = (&self.args.layer.w, PAIR.div_ceil(panels));
        for (term, depth) in chunks(self.op.in_features, DEPTH) {
            for (strip, (first, count)) in chunks(channels as i64, PAIR).enumerate() {
                let own = self.strip([left + first, term], [count, depth], lines);
                let (start, pitch) =
                    (Run::at(w, [left + first, term]).address(), w.strides()[0] as isize);
                for panel in 0..panels {
                    let steps =
                        &x.tiles[panel * x.steps + term as usize / STEP..][..depth.div_ceil(STEP)];
                    let fetch = |term: usize| {
                        for row in PAIR + panel * share..PAIR + PAIR.min((panel + 1) * share) {
                            prefetch(
                                start
                                    .wrapping_add_signed(pitch.wrapping_mul(row as isize))
                                    .wrapping_add(term),
                            );
                        }
                    };
                    let into = (&mut sums[panel * strips + strip], term > 0);
                    // SAFETY: a strip has whole steps of 32 rows.
                    unsafe { tiles.multiply((own, steps), signs, into, fetch) };
                }
            }
        }
        drop(tiles);
        self.finish_tiles(x, (left, channels), sums, &mut lines[0])
    }

    /// The weights where they lie if they fill a strip, or else their copy in `lines`. What follows
    /// the copy meets only zeros of x, or makes sums that nothing uses.
    #[inline(always)]
    fn strip(
        &self,
        [first, term]: [i64; 2],
        [count, depth]: [usize; 2],
        lines: &mut [Line],
    ) -> Strip {
        let w = &self.args.layer.w;
        if count == PAIR && depth.is_multiple_of(STEP) && w.has_dense_rows() {
            let address = Run::at(w, [first, term]).address();
            return Strip { address, pitch: w.strides()[0] as isize };
        }
        for (channel, line) in (first..).zip(&mut lines[..count]) {
            // SAFETY: the terms lie within a row of the weights.
            unsafe { Run::at(w, [channel, term]).read_bytes(0, &mut line.0[..depth]) };
        }
        Strip { address: lines.as_ptr().expose_provenance(), pitch: size_of::<Line>() as isize }
    }

    #[inline(always)]
    fn finish_tiles(
        &self,
        x: Panels,
        (left, channels): (i64, usize),
        tiles: &[[Tile; 4]],
        line: &mut Line,
    ) -> Result<()> {
        let (strips, mut sums): (_, [Sums; SIDE]) = (channels.div_ceil(PAIR), [[0; _]; _]);
        let finisher = self.with_weights(
            left,
            channels,
            #[inline(always)]
            |w| self.finisher::<Simd>(left, w, 0, line),
        )?;
        for (group, (first, count)) in chunks(x.rows as i64, SIDE).enumerate() {
            for column in 0..channels.div_ceil(SIDE) {
                let tile = tiles[group / 2 * strips + column / 2][column % 2 * 2 + group % 2];
                // SAFETY: a tile is its lanes.
                let rows = unsafe { mem::transmute::<Tile, [[i32; SIDE]; SIDE]>(transposed(tile)) };
                for (sums, row) in sums.iter_mut().zip(rows) {
                    sums.as_chunks_mut().0[column] = row;
                }
            }
            let numbers = self.rows(x.top + first, count);
            for (index, sums) in sums[..count].iter_mut().enumerate() {
                let x_sum =
                    if self.op.w_zero { self.sum_row(numbers.top + index as i64, line) } else { 0 };
                finisher.row::<Simd>(&numbers, index, sums, x_sum);
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn sum_row(&self, row: i64, line: &mut Line) -> i32 {
        let mut sum = 0i32;
        for (term, depth) in chunks(self.op.in_features, DEPTH) {
            // SAFETY: the terms lie within their row.
            unsafe { Run::at(&self.args.x, [row, term]).read_bytes(0, &mut line.0[..depth]) };
            sum = sum.wrapping_add(sum_bytes(&line.0[..depth], self.op.x_dtype == DType::I8));
        }
        sum
    }
}
