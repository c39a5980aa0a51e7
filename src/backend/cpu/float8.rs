//! Quantising to 8-bit floats on the CPU, and reading their scales.

use std::sync::Arc;

use super::Cpu;
use super::element::Run;
use super::report::Reporter;
use crate::backend::device::{Executor, Loan};
use crate::dtype::DType;
use crate::error::Result;
use crate::ops::choice::{Choice, Kernel};
use crate::ops::float8::{
    SCALE_BLOCK, Scale, block_scale, decode, is_scale, largest, largest_in_blocks,
};
use crate::ops::int8::{Quantise, QuantiseArgs, Rule, Value};
use crate::ops::report::Reason;

pub const BLOCK: usize = SCALE_BLOCK as usize;

/// # Safety
/// The scale has been checked for this sequence and head, and its tensor is valid.
pub unsafe fn scale_of_head(scale: &Scale, batch: i64, kv_head: i64) -> f32 {
    // SAFETY: the tensor broadcasts to this entry.
    let given =
        scale.per_head().map(|all| unsafe { Run::at(&all.with_rank(2), [batch, kv_head]).first() });
    given.or(scale.number).unwrap_or(1.0) as f32
}

/// Why a sequence's scales are unfit, if they are.
///
/// # Safety
/// As for `scale_of_head`.
pub unsafe fn unfit(
    scales: &[Scale],
    reasons: &[Reason],
    batch: i64,
    kv_heads: i64,
) -> Option<Reason> {
    let is_fit = |scale: &Scale| {
        // SAFETY: the caller vouches for the scales.
        (0..kv_heads).all(|head| is_scale(unsafe { scale_of_head(scale, batch, head) }))
    };
    let is_unfit = |&(scale, _): &(&Scale, _)| scale.per_head().is_some() && !is_fit(scale);
    scales.iter().zip(reasons).find(is_unfit).map(|(_, &reason)| reason)
}

/// Calls `visit` with the number and the values of each block of a row. A finite float64 saturates.
///
/// # Safety
/// The run has `width` elements.
unsafe fn each_block(from: Run, width: usize, mut visit: impl FnMut(usize, &[f32])) {
    for (block, first) in (0..width).step_by(BLOCK).enumerate() {
        let values = &mut [0f32; BLOCK][..BLOCK.min(width - first)];
        // SAFETY: the caller vouches for the elements.
        unsafe { from.after(first).read(values) };
        for (index, value) in values.iter_mut().enumerate().filter(|(_, it)| it.is_infinite()) {
            // SAFETY: as above.
            if unsafe { from.after(first + index).first() }.is_finite() {
                *value = f32::MAX.copysign(*value);
            }
        }
        visit(block, values);
    }
}

fn magnitude(values: &[f32]) -> f32 {
    values.iter().fold(0.0, |most, value| value.abs().max(most))
}

/// Writes `from` / `scale` to `to`, or with `blocks` works each block's scale out and writes that too.
/// A NaN `scale` makes all of them NaN.
///
/// # Safety
/// The runs have `width` elements and their blocks, and no other thread uses those that are written.
pub unsafe fn quantise(
    from: Run,
    width: usize,
    (to, dtype): (Run, DType),
    scale: f32,
    blocks: Option<Run>,
) {
    let bound = blocks.map_or(f32::INFINITY, |_| largest_in_blocks(dtype));
    // SAFETY: the caller vouches for the runs.
    unsafe {
        each_block(from, width, |block, values| {
            let mut scale = scale;
            if let Some(blocks) = blocks {
                scale *= decode(DType::E8M0, block_scale(dtype, magnitude(values)));
                blocks.after(block).write([scale.into()]);
            }
            let scaled = values.iter().map(|value| (value.clamp(-bound, bound) / scale).into());
            to.after(block * BLOCK).write(scaled);
        });
    }
}

pub struct FloatQuantiser(pub Arc<Cpu>);

impl Executor<Quantise> for FloatQuantiser {
    fn choose(&self, _: &Quantise, _: &QuantiseArgs) -> Result<Choice> {
        Ok(Choice::plain(Kernel::Cpu, 0))
    }

    unsafe fn run(&self, op: &Quantise, args: &QuantiseArgs, _: Choice, loan: Loan) -> Result<()> {
        let ([rows, width], dtype) = (args.input.dims("rows, width")?, op.out_dtype);
        // SAFETY: the caller vouches for the report.
        let (reporter, given) = (unsafe { Reporter::new(loan) }, args.given.scale.spread(rows));
        // SAFETY: the caller vouches for the tensors, and no other task has this row.
        self.0.threads.for_each(rows, 8 * width + 16, |row| unsafe {
            let (from, mut most, mut is_finite) = (Run::at(&args.input, [row, 0]), 0f32, true);
            each_block(from, width as usize, |_, values| {
                most = most.max(magnitude(values));
                is_finite &= values.iter().all(|value| value.is_finite());
            });
            let scale = match (op.rule, &given) {
                (Rule::Symmetric, _) if most > 0.0 => {
                    (most / largest(dtype)).max(f32::MIN_POSITIVE)
                }
                (_, Value::Host(scale)) => *scale as f32,
                (_, Value::Tensor(scales)) => Run::at(scales, [row]).first() as f32,
            };
            let is_unfit = op.rule == Rule::Given && !is_scale(scale);
            let fault = is_unfit
                .then_some(Reason::BadScaling)
                .or((!is_finite).then_some(Reason::NotFinite));
            let scale =
                fault.inspect(|&fault| reporter.bad_row(row, fault)).map_or(scale, |_| f32::NAN);
            let blocks =
                args.scales.filter(|_| op.rule == Rule::Blocks).map(|all| Run::at(&all, [row, 0]));
            quantise(from, width as usize, (Run::at(&args.output, [row, 0]), dtype), scale, blocks);
            if let (Some(scales), None) = (&args.scales, blocks) {
                Run::at(scales, [row]).write([scale.into()]);
            }
        });
        Ok(())
    }
}
