//! A layer. A task is some rows against the channels whose weights fit the second-level cache.
//!
//! The processor multiplies an unsigned byte by a signed one, so x is shifted by 128 where it has
//! the weights' signedness. That shift and the zero points come off the sums afterwards.

use std::slice;
use std::sync::Arc;

use super::super::Cpu;
use super::super::element::Run;
use super::super::report::Reporter;
use super::super::scratch::room_for;
use super::super::simd::{Bytes, Simd, with_byte_simd, with_simd};
use super::finish::Channels;
use super::product::{DEPTH, Line, MAX_CHANNELS, MAX_ROWS, Sums, Weights, add_products};
use super::{Limits, chunks, read_scales, read_vector, read_zeros, sum_bytes};
use crate::backend::device::{Executor, Loan};
use crate::dtype::DType;
use crate::error::Result;
use crate::ops::choice::{Choice, Kernel};
use crate::ops::int8::{Linear, LinearArgs};
use crate::ops::report::Reason;

/// A multiple of every `Bytes::ROWS`.
const TASK_ROWS: usize = 96;
/// The most bytes of weights in a task, unless that leaves fewer than `MIN_CHANNELS`.
const TASK_WEIGHTS: i64 = 512 << 10;
const MIN_CHANNELS: i64 = 16;
const TASKS_PER_THREAD: i64 = 4;

/// The numbers of a task's rows.
struct Rows {
    scales: [f32; TASK_ROWS],
    zeros: [f32; TASK_ROWS],
    /// NaN where a row is bad already.
    marks: [f32; TASK_ROWS],
}

/// A run whose tensors are valid memory. Only `Executor::run` makes one.
struct Work<'a> {
    cpu: &'a Cpu,
    op: &'a Linear,
    args: &'a LinearArgs,
}

impl Work<'_> {
    fn rows(&self, first: i64, count: usize) -> Rows {
        let [mut scales, mut zeros, mut marks] = [[0.0; TASK_ROWS]; 3];
        let scaling = &self.args.layer.x_scaling;
        // SAFETY: each vector was checked to cover the rows.
        unsafe {
            read_scales(&scaling.scale, first, &mut scales[..count]);
            read_zeros(&scaling.zero, first, &mut zeros[..count]);
            self.args.spoiled.iter().for_each(|all| read_vector(all, first, &mut marks[..count]));
        }
        Rows { scales, zeros, marks }
    }

    /// Only a tensor can hold a bad number: the others were refused before the run.
    fn report(&self, reporter: Reporter) {
        let (op, layer) = (self.op, &self.args.layer);
        if layer.x_scaling.zero.tensor().is_some() {
            for (first, count) in chunks(self.args.out.shape()[0], TASK_ROWS) {
                let zeros = (first..).zip(self.rows(first, count).zeros).take(count);
                let bad = zeros.filter(|&(_, zero)| !Limits::of(op.x_dtype).hold(zero));
                bad.for_each(|(row, _)| reporter.bad_row(row, Reason::BadScaling));
            }
        }
        if layer.w_scaling.zero.tensor().is_some() || layer.out_scaling.tensors().next().is_some() {
            for (first, count) in chunks(op.out_features, MAX_CHANNELS) {
                let channels = with_simd!(self.cpu.isa, {
                    // SAFETY: each vector was checked to cover the channels.
                    unsafe { Channels::read(op, layer, first, count) }
                });
                let bad =
                    (first..).zip(channels.is_good).take(count).filter(|&(_, is_good)| !is_good);
                bad.for_each(|(channel, _)| reporter.bad_row(channel, Reason::BadChannel));
            }
        }
    }

    /// Works out and writes a tile that no other thread has.
    fn tile(&self, [top, left]: [i64; 2], [rows, channels]: [usize; 2]) -> Result<()> {
        let (w, depth) = (&self.args.layer.w, self.op.in_features as usize);
        let (first, is_signed) = (Run::at(w, [left, 0]), self.op.w_dtype == DType::I8);
        let pitch = w.strides()[0] as isize;
        let mut weights = Weights { address: first.address(), pitch, channels, depth, is_signed };
        let mut lease;
        if first.dense_dtype().is_none() {
            lease = self.cpu.scratch.lease(room_for::<u8>(channels * depth))?;
            let copy = lease.room().take::<u8>(channels * depth);
            for (channel, row) in (left..).zip(copy.chunks_exact_mut(depth)) {
                // SAFETY: the row is one of the weights'.
                unsafe { Run::at(w, [channel, 0]).read_bytes(0, row) };
            }
            weights = Weights {
                address: copy.as_ptr().expose_provenance(),
                pitch: depth as isize,
                ..weights
            };
        }
        with_byte_simd!(self.cpu.isa, S => self.multiply::<S>([top, left], rows, weights));
        Ok(())
    }

    #[inline(always)]
    fn multiply<S: Simd>(&self, [top, left]: [i64; 2], rows: usize, w: Weights) {
        let (op, numbers) = (self.op, self.rows(top, rows));
        // SAFETY: each vector was checked to cover the channels.
        let channels = unsafe { Channels::read(op, &self.args.layer, left, w.channels) };
        let shift = match (op.x_dtype, op.w_dtype) {
            (DType::I8, DType::I8) => 128,
            (DType::U8, DType::U8) => -128,
            _ => 0,
        };
        let mut lines = [Line([0; _]); MAX_ROWS];
        let mut w_sums = [0; MAX_CHANNELS];
        if numbers.zeros[..rows].iter().any(|&zero| zero != -shift as f32) {
            self.sum_weights::<S::Bytes>(left, w, &mut lines[0], &mut w_sums);
        }
        let w_zeros = if op.w_zero { channels.zeros.map(|zero| zero as i32) } else { [0; _] };
        for first in (0..rows).step_by(S::Bytes::ROWS) {
            let lines = &mut lines[..S::Bytes::ROWS.min(rows - first)];
            let (mut sums, mut x_sums) = ([[0; MAX_CHANNELS]; MAX_ROWS], [0i32; MAX_ROWS]);
            for (column, depth) in chunks(op.in_features, DEPTH) {
                for ((row, line), x_sum) in (top + first as i64..).zip(&mut *lines).zip(&mut x_sums)
                {
                    let bytes = &mut line.0[..depth];
                    // SAFETY: the chunk lies within its row.
                    unsafe { Run::at(&self.args.x, [row, column]).read_bytes(shift as u8, bytes) };
                    if op.w_zero {
                        *x_sum = x_sum.wrapping_add(sum_bytes(bytes, !w.is_signed));
                    }
                }
                let part = Weights { address: w.address + column as usize, depth, ..w };
                // SAFETY: the chunk lies within each row of the weights.
                unsafe { add_products::<S::Bytes>(lines, part, &mut sums) };
            }
            for (index, (sums, x_sum)) in
                (first..).zip(sums.iter_mut().zip(x_sums)).take(lines.len())
            {
                let x_zero = (numbers.zeros[index] as i32).wrapping_add(shift);
                let x_sum = x_sum.wrapping_sub(x_zero.wrapping_mul(op.in_features as i32));
                for ((sum, w_sum), w_zero) in
                    sums[..w.channels].iter_mut().zip(&w_sums).zip(&w_zeros)
                {
                    let surplus =
                        x_zero.wrapping_mul(*w_sum).wrapping_add(w_zero.wrapping_mul(x_sum));
                    *sum = sum.wrapping_sub(surplus);
                }
                let is_good = Limits::of(op.x_dtype).hold(numbers.zeros[index])
                    && !numbers.marks[index].is_nan();
                let out = Run::at(&self.args.out, [top + index as i64, left]);
                // SAFETY: the values lie within the tile.
                unsafe {
                    channels.finish::<S>(op, sums, is_good.then_some(numbers.scales[index]), out)
                };
            }
        }
    }

    /// Packed weights bring their sums. Others are multiplied by a `line` of ones.
    #[inline(always)]
    fn sum_weights<B: Bytes>(&self, left: i64, w: Weights, line: &mut Line, sums: &mut Sums) {
        if let Some(all) = &self.args.layer.w_sums {
            // SAFETY: the sums are dense, and cover the channels.
            return sums[..w.channels]
                .copy_from_slice(unsafe { Run::at(all, [left]).as_slice(w.channels) });
        }
        line.0[..w.depth.min(DEPTH)].fill(1);
        for (column, depth) in chunks(w.depth as i64, DEPTH) {
            let part = Weights { address: w.address + column as usize, depth, ..w };
            // SAFETY: the chunk lies within each row of the weights.
            unsafe { add_products::<B>(slice::from_ref(line), part, slice::from_mut(sums)) };
        }
    }
}

impl Executor<Linear> for Arc<Cpu> {
    fn choose(&self, _: &Linear, _: &LinearArgs) -> Result<Choice> {
        Ok(Choice::plain(Kernel::Cpu, 0))
    }

    unsafe fn run(&self, op: &Linear, args: &LinearArgs, _: Choice, loan: Loan) -> Result<()> {
        let work = Work { cpu: self, op, args };
        // SAFETY: the caller vouches for the report.
        work.report(unsafe { Reporter::new(loan) });
        let (rows, columns, depth) = (args.out.shape()[0], op.out_features, op.in_features);
        let tiles = |length: i64, edge: i64| (length + edge - 1) / edge;
        let down = tiles(rows, TASK_ROWS as i64);
        // The sums are exact, so the tiles may depend on the number of threads.
        let across = tiles(TASKS_PER_THREAD * (self.threads.count() as i64 - 1) + 1, down.max(1));
        let width = (TASK_WEIGHTS / depth.max(1)).min(tiles(columns, across));
        let width = (width / MIN_CHANNELS * MIN_CHANNELS).clamp(MIN_CHANNELS, MAX_CHANNELS as i64);
        let cost = width * (rows.min(TASK_ROWS as i64) + 4) * (depth + 256) / 100;
        // Neighbouring tasks share their weights.
        self.threads.try_each(down * tiles(columns, width), cost, |task| {
            let [top, left] = [task % down * TASK_ROWS as i64, task / down * width];
            let sizes = [TASK_ROWS.min((rows - top) as usize), width.min(columns - left) as usize];
            work.tile([top, left], sizes)
        })
    }
}
