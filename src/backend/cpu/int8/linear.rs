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
use super::super::simd::{Simd, with_byte_simd, with_simd};
use super::finish::Channels;
use super::panels::{PANEL_CHANNELS, Panels};
use super::product::{DEPTH, Line, MAX_CHANNELS, MAX_ROWS, Sums, Weights, add_products};
use super::{Limits, chunks, read_scales, read_vector, read_zeros, sum_bytes};
use crate::backend::device::{Executor, Loan};
use crate::dtype::DType;
use crate::error::Result;
use crate::ops::choice::{Choice, Kernel};
use crate::ops::int8::{Linear, LinearArgs, Value};
use crate::ops::report::Reason;

/// A multiple of `MAX_ROWS`.
const TASK_ROWS: usize = 258;
/// The most bytes of weights in use at once, unless that leaves fewer than `MIN_CHANNELS`.
const TASK_WEIGHTS: i64 = 512 << 10;
const MIN_CHANNELS: i64 = 16;
pub const TASKS_PER_THREAD: i64 = 4;

/// The numbers of a task's rows.
pub struct Rows {
    pub top: i64,
    scales: [f32; TASK_ROWS],
    zeros: [f32; TASK_ROWS],
    /// NaN where a row is bad already.
    marks: [f32; TASK_ROWS],
}

/// A run whose tensors are valid memory. Only `Executor::run` makes one.
pub struct Work<'a> {
    pub cpu: &'a Cpu,
    pub op: &'a Linear,
    pub args: &'a LinearArgs,
}

/// Takes sums of the raw bytes' products, for some channels, to the output.
pub struct Finisher<'a> {
    work: &'a Work<'a>,
    left: i64,
    channels: Channels,
    /// What was added to each byte of x.
    shift: i32,
    w_sums: Sums,
    w_zeros: Sums,
}

impl Finisher<'_> {
    /// Writes row `index` of `rows`, which no other thread has. `x_sum` is that of its shifted bytes.
    #[inline(always)]
    pub fn row<S: Simd>(&self, rows: &Rows, index: usize, sums: &mut Sums, x_sum: i32) {
        let Work { op, args, .. } = *self.work;
        let x_zero = (rows.zeros[index] as i32).wrapping_add(self.shift);
        let x_sum = x_sum.wrapping_sub(x_zero.wrapping_mul(op.in_features as i32));
        if x_zero != 0 || op.w_zero {
            let sums = sums[..self.channels.count].iter_mut();
            for ((sum, w_sum), w_zero) in sums.zip(&self.w_sums).zip(&self.w_zeros) {
                let surplus = x_zero.wrapping_mul(*w_sum).wrapping_add(w_zero.wrapping_mul(x_sum));
                *sum = sum.wrapping_sub(surplus);
            }
        }
        let is_good = Limits::of(op.x_dtype).hold(rows.zeros[index]) && !rows.marks[index].is_nan();
        let out = Run::at(&args.out, [rows.top + index as i64, self.left]);
        // SAFETY: the values lie within the output.
        unsafe { self.channels.finish::<S>(op, sums, is_good.then_some(rows.scales[index]), out) };
    }
}

impl Work<'_> {
    pub fn rows(&self, first: i64, count: usize) -> Rows {
        let [mut scales, mut zeros, mut marks] = [[0.0; TASK_ROWS]; 3];
        let scaling = &self.args.layer.x_scaling;
        // SAFETY: each vector was checked to cover the rows.
        unsafe {
            read_scales(&scaling.scale, first, &mut scales[..count]);
            read_zeros(&scaling.zero, first, &mut zeros[..count]);
            self.args.spoiled.iter().for_each(|all| read_vector(all, first, &mut marks[..count]));
        }
        Rows { top: first, scales, zeros, marks }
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

    /// Lends `body` some channels' weights, which are copied if their rows are not dense.
    #[inline(always)]
    pub fn with_weights<T>(
        &self,
        left: i64,
        channels: usize,
        body: impl FnOnce(Weights) -> T,
    ) -> Result<T> {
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
        Ok(body(weights))
    }

    #[inline(always)]
    pub fn finisher<S: Simd>(
        &self,
        left: i64,
        w: Weights,
        shift: i32,
        line: &mut Line,
    ) -> Finisher<'_> {
        let (op, layer, mut w_sums) = (self.op, &self.args.layer, [0; MAX_CHANNELS]);
        // SAFETY: each vector was checked to cover the channels.
        let channels = unsafe { Channels::read(op, layer, left, w.channels) };
        if !matches!(layer.x_scaling.zero, Value::Host(zero) if zero == -i64::from(shift)) {
            self.sum_weights::<S>(left, w, line, &mut w_sums);
        }
        let w_zeros = if op.w_zero { channels.zeros.map(|zero| zero as i32) } else { [0; _] };
        Finisher { work: self, left, channels, shift, w_sums, w_zeros }
    }

    /// Works out and writes a tile that no other thread has.
    #[inline(always)]
    fn multiply<S: Simd>(&self, [top, left]: [i64; 2], rows: usize, w: Weights) -> Result<()> {
        let (op, numbers) = (self.op, self.rows(top, rows));
        let shift = match (op.x_dtype, op.w_dtype) {
            (DType::I8, DType::I8) => 128,
            (DType::U8, DType::U8) => -128,
            _ => 0,
        };
        let mut lines = [Line([0; _]); MAX_ROWS];
        let finisher = self.finisher::<S>(left, w, shift, &mut lines[0]);
        let (terms, layout) = (Line::terms::<S::Bytes>(), Panels::<S>::room(w, rows));
        // The rows pass each chunk of the weights in turn, so with several all their sums are kept.
        let kept = if w.depth > terms { rows.div_ceil(MAX_ROWS) } else { 1 };
        let size = room_for::<[Sums; MAX_ROWS]>(kept) + layout.unwrap_or(0);
        let mut lease = self.cpu.scratch.lease(size)?;
        let (room, mut x_sums) = (&mut lease.room(), [0i32; TASK_ROWS]);
        let (all_sums, mut panels) = (room.take::<[Sums; MAX_ROWS]>(kept), None);
        if layout.is_some() {
            // SAFETY: the weights are the layer's, or their copy.
            panels = Some(unsafe { Panels::<S>::new(w, room) });
        }
        for column in (0..w.depth.max(1)).step_by(terms) {
            let depth = terms.min(w.depth - column);
            for first in (0..rows).step_by(MAX_ROWS) {
                let own = first..rows.min(first + MAX_ROWS);
                for (index, line) in own.clone().zip(&mut lines) {
                    let from = Run::at(&self.args.x, [top + index as i64, column as i64]);
                    // SAFETY: the chunk lies within its row.
                    unsafe { from.read_bytes(shift as u8, &mut line.0[..depth]) };
                    if op.w_zero {
                        let sum = sum_bytes(&line.0[..depth], !w.is_signed);
                        x_sums[index] = x_sums[index].wrapping_add(sum);
                    }
                    line.widen::<S::Bytes>(depth, !w.is_signed);
                }
                let sums = &mut all_sums[first / MAX_ROWS % kept];
                if let Some(panels) = &panels {
                    panels.multiply(&lines, sums);
                } else {
                    if column == 0 {
                        sums[..own.len()].fill([0; _]);
                    }
                    let part = Weights { address: w.address + column, depth, ..w };
                    // SAFETY: the chunk lies within each row of the weights.
                    unsafe { add_products::<S>(&lines[..own.len()], part, sums) };
                }
                if column + depth == w.depth {
                    for (index, sums) in own.zip(sums) {
                        finisher.row::<S>(&numbers, index, sums, x_sums[index]);
                    }
                }
            }
        }
        Ok(())
    }

    /// Packed weights bring their sums. Others are multiplied by a `line` of ones.
    #[inline(always)]
    fn sum_weights<S: Simd>(&self, left: i64, w: Weights, line: &mut Line, sums: &mut Sums) {
        if let Some(all) = &self.args.layer.w_sums {
            // SAFETY: the sums are dense, and cover the channels.
            return sums[..w.channels]
                .copy_from_slice(unsafe { Run::at(all, [left]).as_slice(w.channels) });
        }
        let terms = Line::terms::<S::Bytes>();
        line.0[..w.depth.min(terms)].fill(1);
        line.widen::<S::Bytes>(w.depth.min(terms), false);
        for (column, depth) in chunks(w.depth as i64, terms) {
            let part = Weights { address: w.address + column as usize, depth, ..w };
            // SAFETY: the chunk lies within each row of the weights.
            unsafe { add_products::<S>(slice::from_ref(line), part, slice::from_mut(sums)) };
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
        // A few rows are one pass over the weights either way.
        #[cfg(target_arch = "x86_64")]
        if rows > MAX_ROWS as i64 && depth > 0 && self.isa.may_use_tiles() {
            // SAFETY: that was the last check.
            return unsafe { work.run_on_tiles() };
        }
        let tiles = |length: i64, edge: i64| (length + edge - 1) / edge;
        let down = tiles(rows, TASK_ROWS as i64);
        // The sums are exact, so the tiles may depend on the number of threads.
        let across = tiles(TASKS_PER_THREAD * (self.threads.count() as i64 - 1) + 1, down.max(1));
        let at_once = if args.layer.w.has_dense_rows() { depth.min(DEPTH as i64) } else { depth };
        let width = (TASK_WEIGHTS / at_once.max(1)).min(tiles(columns, across));
        let unit = if width >= PANEL_CHANNELS { PANEL_CHANNELS } else { MIN_CHANNELS };
        let width = (width / unit * unit).clamp(MIN_CHANNELS, MAX_CHANNELS as i64);
        let cost = width * (rows.min(TASK_ROWS as i64) + 4) * (depth + 256) / 100;
        // Neighbouring tasks share their weights.
        self.threads.try_each(down * tiles(columns, width), cost, |task| {
            let [top, left] = [task % down * TASK_ROWS as i64, task / down * width];
            let rows = TASK_ROWS.min((rows - top) as usize);
            work.with_weights(
                left,
                width.min(columns - left) as usize,
                |w| with_byte_simd!(self.isa, S => work.multiply::<S>([top, left], rows, w)),
            )?
        })
    }
}
