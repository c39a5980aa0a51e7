//! Gram matrices on the CPU. A task is one square tile of the matrix, over the whole width.

mod features;
mod slab;
mod states;
mod store;
mod tile;

use std::ops::RangeInclusive;
use std::sync::Arc;

use self::tile::Side;
use super::Cpu;
use super::qubit::QubitMap;
use super::rows::Input;
use super::simd::with_simd;
use crate::backend::device::{Executor, Loan};
use crate::error::Result;
use crate::ops::choice::{Choice, Kernel};
use crate::ops::gram::{Gram, GramArgs, Source};

/// Tiles shrink until there are this many for each helping thread.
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
        let (rows, columns) = (a.rows(), b.rows());
        let sides = |top, left, edge| (Side::new(a, top, edge), Side::new(b, left, edge));
        // SAFETY: the caller vouches for the tensors, and each tile has one task.
        unsafe {
            match op.source {
                Source::States if rows * columns <= FEW_ENTRIES => {
                    for_each_tile(self, args, 1..=1, 2, |row, column, _| {
                        let entry = states::entry(self, a.row(row), b.row(column));
                        store::block(args, [row, column], [1, 1], &mut [entry], 1);
                        Ok(())
                    })
                }
                Source::States => for_each_tile(self, args, states::EDGES, 8, |top, left, edge| {
                    let (a, b) = sides(top, left, edge);
                    states::tile(self, args, a, b)
                }),
                Source::Features { method, reps } => {
                    let map = QubitMap::new(method, reps, &args.scalars);
                    for_each_tile(self, args, features::EDGES, 1, |top, left, edge| {
                        let (a, b) = sides(top, left, edge);
                        with_simd!(self.isa, features::tile(map, args, a, b));
                        Ok(())
                    })
                }
            }
        }
    }
}

/// Calls `task` with the first row and column and the edge of each tile that is not mirrored. The
/// edge is the largest of `edges` that keeps the threads busy, and no entry's bits depend on it.
/// `rate` is about the terms that are summed in a cycle.
fn for_each_tile(
    cpu: &Cpu,
    args: &GramArgs,
    edges: RangeInclusive<i64>,
    rate: i64,
    task: impl Fn(i64, i64, i64) -> Result<()> + Sync,
) -> Result<()> {
    let tiles = |edge: i64| [0, 1].map(|axis| (args.output.shape()[axis] + edge - 1) / edge);
    let (mut edge, wanted) = (*edges.end(), TILES_PER_THREAD * (cpu.threads.count() as i64 - 1));
    while edge > *edges.start() && tiles(edge).iter().product::<i64>() < wanted {
        edge /= 2;
    }
    let [down, across] = tiles(edge);
    let cost = (args.a.shape()[1] + 16).saturating_mul(edge * edge) / rate;
    cpu.threads.try_each(down * across, cost, |index| {
        let (top, left) = (index / across * edge, index % across * edge);
        if args.b.is_some() || top <= left { task(top, left, edge) } else { Ok(()) }
    })
}
