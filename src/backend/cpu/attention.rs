//! Attention on the CPU, with an online softmax. A task is a tile of the rows that share a KV head,
//! over one chunk of the keys.

use std::array;
use std::ops::Range;
use std::sync::Arc;

use super::Cpu;
use super::element::Run;
use super::partial::{MAX_DIM, Partial, Row};
use super::report::Reporter;
use crate::backend::device::{Executor, Loan};
use crate::error::Result;
use crate::ops::attention::split::{chunk, most_splits};
use crate::ops::attention::{Attention, AttentionArgs, Shape};
use crate::ops::choice::{Choice, Kernel};
use crate::ops::report::Reason;

/// Rows that share each read of a key. More would cost stack on the host's thread.
const TILE_ROWS: usize = 8;
/// Keys are split until there are this many tasks. The thread count plays no part, so that results
/// do not depend on it.
const ENOUGH_TASKS: i64 = 64;
const MIN_CHUNK_KEYS: i64 = 512;
/// Candidates go this many times past both limits, which may pay with many threads.
const CANDIDATE_REACH: i64 = 4;

fn row_tiles(op: &Attention, shape: Shape) -> i64 {
    (shape.q_len * op.group() + TILE_ROWS as i64 - 1) / TILE_ROWS as i64
}

/// The most chunks that make no more than `tasks` tasks, and none of fewer than `min_keys` keys.
/// `keys` is the most that one tile reads.
fn splits_within(op: &Attention, shape: Shape, keys: i64, tasks: i64, min_keys: i64) -> u32 {
    let tiles = shape.batch.saturating_mul(op.kv_heads * row_tiles(op, shape));
    let wanted = (tasks / tiles.max(1)).max(1) as u32;
    op.forced.splits.unwrap_or(wanted.min(most_splits(keys, min_keys)))
}

fn split_in(op: &Attention, shape: Shape, splits: u32) -> Result<Choice> {
    Ok(Choice { splits, ..Choice::plain(Kernel::Cpu, op.split_bytes(op.rows(shape), splits)?) })
}

fn choose(op: &Attention, shape: Shape, keys: i64) -> Result<Choice> {
    split_in(op, shape, splits_within(op, shape, keys, ENOUGH_TASKS, MIN_CHUNK_KEYS))
}

/// The automatic split, and then others by their distance from it.
fn candidates(op: &Attention, shape: Shape, keys: i64) -> Result<Vec<Choice>> {
    let own = choose(op, shape, keys)?.splits;
    let (tasks, min_keys) = (ENOUGH_TASKS * CANDIDATE_REACH, MIN_CHUNK_KEYS / CANDIDATE_REACH);
    let allowed = op.forced.splits.unwrap_or(1)..=splits_within(op, shape, keys, tasks, min_keys);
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
            None => op.bounded_split_bytes(ENOUGH_TASKS * TILE_ROWS as i64, MIN_CHUNK_KEYS),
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
        let job =
            Job { op, args, shape, splits: choice.splits, workspace: loan.workspace, reporter };
        let tiles = row_tiles(op, shape);
        let rows = (shape.q_len * op.group()).min(TILE_ROWS as i64);
        let cost = (shape.kv_len / splits + 8) * (rows + 1) * (op.head_dim + op.value_dim);
        self.threads.for_each(shape.batch * op.kv_heads * tiles * splits, cost, |task| {
            let (split, tile, head) = (task % splits, task / splits % tiles, task / splits / tiles);
            job.attend(head / op.kv_heads, head % op.kv_heads, tile, split as u32);
        });
        if splits > 1 {
            self.threads.for_each(op.rows(shape), splits * MAX_DIM as i64, |row| job.merge(row));
        }
        Ok(())
    }
}

/// One run. It exists only inside `run`, whose caller vouches for the tensors and the workspace.
struct Job<'a> {
    op: &'a Attention,
    args: &'a AttentionArgs,
    shape: Shape,
    splits: u32,
    workspace: usize,
    reporter: Reporter<'a>,
}

/// A row of a tile, with what it has gathered so far.
struct Query {
    row: Row,
    values: [f32; MAX_DIM],
    keys: Range<i64>,
    result: Partial,
}

impl Job<'_> {
    fn attend(&self, batch: i64, kv_head: i64, tile: i64, split: u32) {
        let (op, group) = (self.op, self.op.group());
        let first = tile * TILE_ROWS as i64;
        let mut queries: [Query; TILE_ROWS] = array::from_fn(|index| {
            let packed = first + index as i64;
            let row = Row { batch, query: packed / group, head: kv_head * group + packed % group };
            Query { row, values: [0.0; MAX_DIM], keys: 0..0, result: Partial::empty(op.value_dim) }
        });
        let queries = &mut queries[..TILE_ROWS.min((self.shape.q_len * group - first) as usize)];

        if let Some(kv_len) = self.kv_len(batch) {
            self.load_queries(queries, kv_len);
            let (start, end) = (queries[0].keys.start, queries[queries.len() - 1].keys.end);
            let share = chunk(end - start, split, self.splits);
            self.visit_keys(queries, kv_head, start + share.start..start + share.end);
        } else {
            queries.iter_mut().for_each(|query| query.result.spoil());
            if (kv_head, tile, split) == (0, 0, 0) {
                self.reporter.bad_row(batch, Reason::BadLength);
            }
        }
        for Query { row, result, .. } in queries {
            // SAFETY: the row lies within the outputs, the workspace has a slot for each of its
            // splits, and no other task has this row and split.
            unsafe {
                if self.splits == 1 {
                    result.finish(*row, &self.args.out, self.args.lse.as_ref());
                } else {
                    result.store(self.workspace, self.slot(row.number(&self.args.out), split));
                }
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

    fn load_queries(&self, queries: &mut [Query], kv_len: i64) {
        let q_offset = match &self.args.q_offsets {
            // SAFETY: `q_offsets` has an element for each sequence.
            Some(offsets) => (unsafe { Run::at(offsets, [queries[0].row.batch]).first() }) as i64,
            None => self.args.q_offset.unwrap_or(kv_len - self.shape.q_len),
        };
        for query in queries {
            query.keys = self.op.mask(self.args).keys(query.row.query + q_offset, kv_len);
            // SAFETY: the row lies within `q`.
            unsafe {
                query.row.of(&self.args.q).read(&mut query.values[..self.op.head_dim as usize])
            };
        }
    }

    fn visit_keys(&self, queries: &mut [Query], kv_head: i64, keys: Range<i64>) {
        let (batch, scale) = (queries[0].row.batch, self.op.scale(self.args));
        let k = &mut [0.0; MAX_DIM][..self.op.head_dim as usize];
        let v = &mut [0.0; MAX_DIM][..self.op.value_dim as usize];
        for key in keys {
            // SAFETY: masks keep keys below the sequence's checked length.
            unsafe {
                Run::at(&self.args.k, [batch, key, kv_head, 0]).read(k);
                Run::at(&self.args.v, [batch, key, kv_head, 0]).read(v);
            }
            for query in queries.iter_mut().filter(|query| query.keys.contains(&key)) {
                query.result.add(scale * dot(&query.values[..k.len()], k), 1.0, v);
            }
        }
    }

    fn merge(&self, number: i64) {
        let mut total = Partial::empty(self.op.value_dim);
        let out = &self.args.out;
        // SAFETY: every split of the row has been stored, and no other task has this row.
        unsafe {
            (0..self.splits)
                .for_each(|split| total.add_stored(self.workspace, self.slot(number, split)));
            total.finish(Row::numbered(number, out), out, self.args.lse.as_ref());
        }
    }

    fn slot(&self, row_number: i64, split: u32) -> i64 {
        row_number * i64::from(self.splits) + i64::from(split)
    }
}

/// Independent sums, which the compiler keeps in vector registers.
fn dot(a: &[f32], b: &[f32]) -> f32 {
    const LANES: usize = 16;
    let ((a_whole, a_rest), (b_whole, b_rest)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    let mut sums = [0.0; LANES];
    for (a, b) in a_whole.iter().zip(b_whole) {
        sums = array::from_fn(|lane| sums[lane] + a[lane] * b[lane]);
    }
    sums.iter().sum::<f32>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f32>()
}
