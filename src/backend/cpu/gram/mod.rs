//! Gram matrices on the CPU, in f64. A task is one square tile of the matrix, over the whole width.

mod features;
mod states;
mod tile;

use std::sync::Arc;

use self::tile::{EDGE, Entries, MIN_EDGE, Side};
use super::Cpu;
use super::element::Run;
use super::qubit::QubitMap;
use super::rows::Input;
use crate::backend::device::{Executor, Loan};
use crate::error::Result;
use crate::ops::choice::{Choice, Kernel};
use crate::ops::gram::{Gram, GramArgs, Source};

/// Tiles shrink until each thread has this many.
const TILES_PER_THREAD: i64 = 4;
/// With no more entries than this, the threads share each pair of states instead of the tiles.
const FEW_ENTRIES: i64 = 16;

impl Executor<Gram> for Arc<Cpu> {
    fn choose(&self, _: &Gram, _: &GramArgs) -> Result<Choice> {
        Ok(Choice::plain(Kernel::Cpu, 0))
    }

    unsafe fn run(&self, op: &Gram, args: &GramArgs, _: Choice, _: Loan) -> Result<()> {
        // SAFETY: the caller vouches for the inputs.
        let (a, b) = unsafe { (Input::new(&args.a), Input::new(args.right())) };
        let (a, b) = (a.with(&args.scalars), b.with(&args.scalars));
        let (rows, columns, threads) = (a.rows(), b.rows(), &self.threads);
        if op.source == Source::States && rows * columns <= FEW_ENTRIES {
            for_each_tile(self, args, 1, |row, column| {
                let entry = states::entry(threads, a.row(row), b.row(column));
                // SAFETY: the caller vouches for the output, and each entry has one task.
                unsafe { store(args, row, column, entry) };
            });
            return Ok(());
        }
        let edge = edge(rows, columns, threads.count());
        for_each_tile(self, args, edge, |top, left| {
            let (a, b) = (Side::new(a, top, edge), Side::new(b, left, edge));
            let entries: &mut Entries = &mut [[0.0; EDGE]; EDGE];
            match op.source {
                Source::States => states::tile(a, b, entries),
                Source::Features { method, reps } => {
                    features::tile(QubitMap::new(method, reps, &args.scalars), a, b, entries)
                }
            }
            for (entries, row) in entries[..a.len].iter().zip(top..) {
                for (&entry, column) in entries[..b.len].iter().zip(left..) {
                    // SAFETY: the caller vouches for the output, and each entry is in one tile.
                    unsafe { store(args, row, column, entry) };
                }
            }
        });
        Ok(())
    }
}

/// The largest edge that keeps the threads busy. No entry's bits depend on it.
fn edge(rows: i64, columns: i64, threads: usize) -> i64 {
    let wanted = if threads > 1 { TILES_PER_THREAD * threads as i64 } else { 1 };
    let mut edge = EDGE as i64;
    while edge > MIN_EDGE as i64 && tiles(rows, edge) * tiles(columns, edge) < wanted {
        edge /= 2;
    }
    edge
}

fn tiles(len: i64, edge: i64) -> i64 {
    (len + edge - 1) / edge
}

/// Calls `task` with the first row and column of each tile, but for those that are mirrored.
fn for_each_tile(cpu: &Cpu, args: &GramArgs, edge: i64, task: impl Fn(i64, i64) + Sync) {
    let [down, across] = [0, 1].map(|axis| tiles(args.output.shape()[axis], edge));
    let cost = (args.a.shape()[1] + 4).saturating_mul(4 * edge * edge);
    cpu.threads.for_each(down * across, cost, |index| {
        let (top, left) = (index / across * edge, index % across * edge);
        if args.b.is_some() || top <= left {
            task(top, left);
        }
    });
}

/// Clamps and writes an entry. Without `b`, one above the diagonal is mirrored, and one below it is
/// dropped.
///
/// # Safety
/// The output is valid and holds the entry, which no other thread stores.
unsafe fn store(args: &GramArgs, row: i64, column: i64, entry: f64) {
    let symmetric = args.b.is_none();
    if symmetric && row > column {
        return;
    }
    let value = match entry {
        _ if !entry.is_finite() => f64::NAN,
        _ if symmetric && row == column => 1.0,
        _ => entry.clamp(0.0, 1.0),
    };
    // SAFETY: the caller vouches for the entry, and nothing else writes its mirror image.
    unsafe {
        Run::at(&args.output, [row, column]).write([value]);
        if symmetric {
            Run::at(&args.output, [column, row]).write([value]);
        }
    }
}
