//! A layer, in tiles whose operands have their zero points taken off as they are read.

use std::f64::consts::FRAC_1_SQRT_2;
use std::ops::Range;
use std::sync::Arc;

use super::super::Cpu;
use super::super::element::Run;
use super::super::report::Reporter;
use super::{CHUNK, chunks, entry, quantised, scale_at, zero_at};
use crate::backend::device::{Executor, Loan};
use crate::dtype::DType;
use crate::error::Result;
use crate::ops::choice::{Choice, Kernel};
use crate::ops::int8::{Activation, Linear, LinearArgs, is_byte, is_divisor};
use crate::ops::report::Reason;
use crate::tensor::Tensor;

/// The rows and the channels of a task. Each is converted once for so many products.
const SIDE: usize = 32;

/// The numbers of a row of x that is not bad.
#[derive(Clone, Copy)]
struct Row {
    scale: f32,
    zero: i16,
}

/// The numbers of a channel that is not bad.
#[derive(Clone, Copy)]
struct Channel {
    scale: f32,
    zero: i16,
    bias: f32,
    out_scale: f32,
    out_zero: i16,
}

/// A run whose tensors are valid memory. Only `Executor::run` makes one.
struct Work<'a> {
    op: &'a Linear,
    args: &'a LinearArgs,
}

fn activate(activation: Activation, y: f64) -> f64 {
    match activation {
        Activation::None => y,
        // Unlike `max`, this keeps a NaN.
        Activation::Relu => y.clamp(0.0, f64::INFINITY),
        Activation::Gelu => 0.5 * y * libm::erfc(-y * FRAC_1_SQRT_2),
        Activation::Silu => y / (1.0 + (-y).exp()),
    }
}

impl Work<'_> {
    fn row(&self, index: i64) -> Option<Row> {
        let scaling = self.args.layer.x_scaling;
        // SAFETY: each vector was checked to cover the rows.
        unsafe {
            let zero = zero_at(scaling.zero, index, self.op.x_dtype)?;
            Some(Row { scale: scale_at(scaling.scale, index), zero })
        }
    }

    fn is_spoiled(&self, row: i64) -> bool {
        // SAFETY: the vector covers the rows.
        self.args.spoiled.is_some_and(|marks| unsafe { entry(&marks, row) }.is_nan())
    }

    fn channel(&self, index: i64) -> Option<Channel> {
        let layer = &self.args.layer;
        // SAFETY: each vector was checked to cover the channels.
        let channel = unsafe {
            Channel {
                scale: scale_at(layer.w_scaling.scale, index),
                zero: zero_at(layer.w_scaling.zero, index, self.op.w_dtype)?,
                bias: layer.bias.map_or(0.0, |bias| entry(&bias, index) as f32),
                out_scale: scale_at(layer.out_scaling.scale, index),
                out_zero: zero_at(layer.out_scaling.zero, index, self.op.out_dtype)?,
            }
        };
        is_divisor(channel.out_scale.into()).then_some(channel)
    }

    /// What the output is to hold for one sum.
    fn finish(&self, sum: i32, row: Row, channel: Channel) -> f64 {
        if self.op.out_dtype == DType::I32 {
            return sum.into();
        }
        let scaled = f64::from(sum as f32 * row.scale) * f64::from(channel.scale);
        let y = activate(self.op.activation, scaled + f64::from(channel.bias)) as f32;
        if is_byte(self.op.out_dtype) {
            quantised(y, channel.out_scale, channel.out_zero)
        } else {
            y.into()
        }
    }

    /// Works out and writes a tile that no other thread has.
    fn tile(&self, rows: Range<i64>, columns: Range<i64>) {
        let (mut of_rows, mut channels) = ([None; SIDE], [None; SIDE]);
        for (index, row) in rows.clone().zip(&mut of_rows) {
            *row = self.row(index).filter(|_| !self.is_spoiled(index));
        }
        for (index, channel) in columns.clone().zip(&mut channels) {
            *channel = self.channel(index);
        }
        let read = |matrix: &Tensor, at: [i64; 2], zero: i16, values: &mut [i16]| {
            // SAFETY: the chunk lies within its row.
            unsafe { Run::at(matrix, at).read_bytes(zero, values) }
        };
        let (mut sums, mut x, mut w) = ([[0; SIDE]; SIDE], [[0; CHUNK]; SIDE], [0; CHUNK]);
        for (first, length) in chunks(self.op.in_features) {
            for ((index, row), x) in rows.clone().zip(&of_rows).zip(&mut x) {
                read(&self.args.x, [index, first], row.map_or(0, |row| row.zero), &mut x[..length]);
            }
            for (j, index) in columns.clone().enumerate() {
                let zero = channels[j].map_or(0, |channel| channel.zero);
                read(&self.args.layer.w, [index, first], zero, &mut w[..length]);
                for (sums, x) in sums.iter_mut().zip(&x).take(rows.clone().count()) {
                    let terms =
                        x.iter().zip(&w[..length]).map(|(&x, &w)| i32::from(x) * i32::from(w));
                    sums[j] += terms.sum::<i32>();
                }
            }
        }
        for ((index, row), sums) in rows.zip(of_rows).zip(sums) {
            let values = sums.into_iter().zip(channels).take(columns.clone().count());
            let values = values.map(|(sum, channel)| {
                row.zip(channel).map_or(f64::NAN, |(row, channel)| self.finish(sum, row, channel))
            });
            // SAFETY: the values lie within the tile.
            unsafe { Run::at(&self.args.out, [index, columns.start]).write(values) };
        }
    }
}

impl Executor<Linear> for Arc<Cpu> {
    fn choose(&self, _: &Linear, _: &LinearArgs) -> Result<Choice> {
        Ok(Choice::plain(Kernel::Cpu, 0))
    }

    unsafe fn run(&self, op: &Linear, args: &LinearArgs, _: Choice, loan: Loan) -> Result<()> {
        let (work, side) = (Work { op, args }, SIDE as i64);
        let (rows, columns) = (args.out.shape()[0], op.out_features);
        // SAFETY: the caller vouches for the report.
        let reporter = unsafe { Reporter::new(loan) };
        for row in (0..rows).filter(|&row| work.row(row).is_none()) {
            reporter.bad_row(row, Reason::BadScaling);
        }
        for column in (0..columns).filter(|&column| work.channel(column).is_none()) {
            reporter.bad_row(column, Reason::BadChannel);
        }
        let [row_tiles, column_tiles] = [rows, columns].map(|length| (length + side - 1) / side);
        let span = |tile: i64, length: i64| tile * side..length.min((tile + 1) * side);
        let cost = side * side.min(rows) * (op.in_features + 1);
        self.threads.for_each(row_tiles * column_tiles, cost, |tile| {
            work.tile(span(tile / column_tiles, rows), span(tile % column_tiles, columns));
        });
        Ok(())
    }
}
