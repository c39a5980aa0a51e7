//! Attention on the CPU, with an online softmax. A task is a tile of the rows that share a KV head,
//! over one chunk of the keys.

mod narrow;
mod tile;
mod wide;

use std::sync::Arc;

use self::tile::{TILE_ROWS, Tile};
use super::Cpu;
use super::element::Run;
use super::partial::{MAX_DIM, Partial, Row};
use super::report::Reporter;
use super::simd::with_simd;
use crate::backend::device::{Executor, Loan};
use crate::error::Result;
use crate::ops::attention::split::{chunk, most_splits};
use crate::ops::attention::{Attention, AttentionArgs, Shape};
use crate::ops::choice::{Choice, Kernel};
use crate::ops::report::Reason;

/// Keys are split until there are this many tasks, or this many partials. The thread count plays no
/// part, so that results do not depend on it.
const ENOUGH_TASKS: i64 = 64;
const MOST_PARTIALS: i64 = 2048;
const MIN_CHUNK_KEYS: i64 = 512;
/// Candidates go this many times past these limits, which may pay with many threads.
const CANDIDATE_REACH: i64 = 4;

fn row_tiles(op: &Attention, shape: Shape) -> i64 {
    (shape.q_len * op.group() + TILE_ROWS as i64 - 1) / TILE_ROWS as i64
}

/// The most chunks within `reach` times the limits. `keys` is the most that one tile reads.
fn splits_within(op: &Attention, shape: Shape, keys: i64, reach: i64) -> u32 {
    let tiles = shape.batch.saturating_mul(op.kv_heads * row_tiles(op, shape));
    let by_tasks = reach * ENOUGH_TASKS / tiles.max(1);
    let wanted = by_tasks.min(reach * MOST_PARTIALS / op.rows(shape).max(1)).max(1) as u32;
    op.forced.splits.unwrap_or(wanted.min(most_splits(keys, MIN_CHUNK_KEYS / reach)))
}

fn split_in(op: &Attention, shape: Shape, splits: u32) -> Result<Choice> {
    Ok(Choice { splits, ..Choice::plain(Kernel::Cpu, op.split_bytes(op.rows(shape), splits)?) })
}

fn choose(op: &Attention, shape: Shape, keys: i64) -> Result<Choice> {
    split_in(op, shape, splits_within(op, shape, keys, 1))
}

/// The automatic split, and then others by their distance from it.
fn candidates(op: &Attention, shape: Shape, keys: i64) -> Result<Vec<Choice>> {
    let own = choose(op, shape, keys)?.splits;
    let allowed = op.forced.splits.unwrap_or(1)..=splits_within(op, shape, keys, CANDIDATE_REACH);
    let mut splits = vec![own];
    for other in [own / 2, own * 2, own / 4, own * 4, 1] {
        if allowed.contains(&other) && !splits.contains(&other) {
            splits.push(other);
        }
    }
    splits.into_iter().map(|splits| split_in(op, shape, splits)).collect()
}

impl Executor<Attention> for Arc<Cpu> {
    fn workspace_bytes(&self, op: &Attention) -> Result<u64> {
        match op.fixed_shape()? {
            Some(shape) => Ok(choose(op, shape, shape.kv_len)?.workspace_bytes),
            None => op.bounded_split_bytes(MOST_PARTIALS, MIN_CHUNK_KEYS),
        }
    }

    fn choose(&self, op: &Attention, args: &AttentionArgs) -> Result<Choice> {
        let shape = args.shape()?;
        choose(op, shape, op.mask(args).span(shape.q_len, shape.kv_len))
    }

    fn candidates(&self, op: &Attention, args: &AttentionArgs) -> Result<Vec<Choice>> {
        let shape = args.shape()?;
        candidates(op, shape, op.mask(args).span(shape.q_len, shape.kv_len))
    }

    unsafe fn run(
        &self,
        op: &Attention,
        args: &AttentionArgs,
        choice: Choice,
        loan: Loan,
    ) -> Result<()> {
        let (shape, splits) = (args.shape()?, i64::from(choice.splits));
        // SAFETY: the caller vouches for the report.
        let reporter = unsafe { Reporter::new(loan) };
        let (cpu, workspace) = (self.as_ref(), loan.workspace);
        let job = Job { cpu, op, args, shape, splits: choice.splits, workspace, reporter };
        let tiles = row_tiles(op, shape);
        let rows = (shape.q_len * op.group()).min(TILE_ROWS as i64);
        let keys = op.mask(args).span(shape.q_len, shape.kv_len) / splits;
        let cost = (keys + 64) * (rows + 8) * (op.head_dim + op.value_dim + 16) / 32;
        self.threads.try_each(shape.batch * op.kv_heads * tiles * splits, cost, |task| {
            let (split, tile, head) = (task % splits, task / splits % tiles, task / splits / tiles);
            // A causal head's last tiles are its longest, so they go first.
            job.attend(head / op.kv_heads, head % op.kv_heads, tiles - 1 - tile, split as u32)
        })?;
        if splits > 1 {
            self.threads.for_each(op.rows(shape), (splits + 4) * 128, |row| job.merge(row));
        }
        Ok(())
    }
}

/// One run. It exists only inside `run`, whose caller vouches for the tensors and the workspace.
struct Job<'a> {
    cpu: &'a Cpu,
    op: &'a Attention,
    args: &'a AttentionArgs,
    shape: Shape,
    splits: u32,
    workspace: usize,
    reporter: Reporter<'a>,
}

impl Job<'_> {
    fn attend(&self, batch: i64, kv_head: i64, tile: i64, split: u32) -> Result<()> {
        let (op, args, checked_len) = (self.op, self.args, self.kv_len(batch));
        if checked_len.is_none() && (kv_head, tile, split) == (0, 0, 0) {
            self.reporter.bad_row(batch, Reason::BadLength);
        }
        let (first, kv_len) = (tile * TILE_ROWS as i64, checked_len.unwrap_or(0));
        let rows = TILE_ROWS.min((self.shape.q_len * op.group() - first) as usize);
        let q_offset = self.q_offset(batch, kv_len);
        let tile = Tile { op, args, batch, kv_head, first, rows, kv_len, q_offset };
        let all = tile.keys(0..rows);
        let share = chunk(all.end - all.start, split, self.splits);
        let keys = all.start + share.start..all.start + share.end;
        with_simd!(self.cpu.isa, S => {
            // SAFETY: the tile lies within the tensors, and its length has been checked.
            unsafe {
                tile.attend::<S>(&self.cpu.scratch, keys, #[inline(always)] |row, total| {
                    if checked_len.is_none() {
                        total.spoil();
                    }
                    self.deliver(row, split, total);
                })
            }
        })
    }

    #[inline(always)]
    fn deliver(&self, row: Row, split: u32, total: &Partial) {
        // SAFETY: the row lies within the outputs, the workspace has a slot for each of its splits,
        // and no other task has this row and split.
        unsafe {
            if self.splits == 1 {
                total.finish(row, &self.args.out, self.args.lse.as_ref());
            } else {
                total.store(self.workspace, self.slot(row.number(&self.args.out), split));
            }
        }
    }

    /// The sequence's length, unless it is out of range.
    fn kv_len(&self, batch: i64) -> Option<i64> {
        let Some(kv_lens) = &self.args.kv_lens else { return Some(self.shape.kv_len) };
        // SAFETY: `kv_lens` has an element for each sequence.
        let length = unsafe { Run::at(kv_lens, [batch]).first() } as i64;
        (0..=self.shape.kv_len).contains(&length).then_some(length)
    }

    fn q_offset(&self, batch: i64, kv_len: i64) -> i64 {
        match &self.args.q_offsets {
            // SAFETY: `q_offsets` has an element for each sequence.
            Some(offsets) => (unsafe { Run::at(offsets, [batch]).first() }) as i64,
            None => self.args.q_offset.unwrap_or(kv_len - self.shape.q_len),
        }
    }

    fn merge(&self, number: i64) {
        let values = &mut [0.0; MAX_DIM][..self.op.value_dim as usize];
        let (mut total, out) = (Partial::empty(values), &self.args.out);
        // SAFETY: every split of the row has been stored, and no other task has this row.
        with_simd!(self.cpu.isa, unsafe {
            for split in 0..self.splits {
                total.add_stored(self.workspace, self.slot(number, split));
            }
            total.finish(Row::numbered(number, out), out, self.args.lse.as_ref());
        });
    }

    fn slot(&self, row_number: i64, split: u32) -> i64 {
        row_number * i64::from(self.splits) + i64::from(split)
    }
}
