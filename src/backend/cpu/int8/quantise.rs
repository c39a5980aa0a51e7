//! Quantising rows: one pass finds a row's range, and another, from the cache, writes it.

use std::sync::Arc;

use super::super::Cpu;
use super::super::element::Run;
use super::super::report::Reporter;
use super::{CHUNK, chunks, quantised, scale_at, zero_at};
use crate::backend::device::{Executor, Loan};
use crate::error::Result;
use crate::ops::choice::{Choice, Kernel};
use crate::ops::int8::{Quantise, QuantiseArgs, Rule, is_divisor, range};
use crate::ops::report::Reason;
use crate::tensor::Tensor;

/// Shows `visit` each chunk of a row, with its first column.
///
/// # Safety
/// Here and below, the tensors are valid memory and hold `row`.
unsafe fn read_row(input: &Tensor, row: i64, mut visit: impl FnMut(i64, &[f32])) {
    let mut values = [0.0; CHUNK];
    for (first, length) in chunks(input.shape()[1]) {
        // SAFETY: the chunk lies within the row.
        unsafe { Run::at(input, [row, first]).read(&mut values[..length]) };
        visit(first, &values[..length]);
    }
}

/// A row's scale and zero point, or why it is bad.
unsafe fn scaling(
    op: &Quantise,
    args: &QuantiseArgs,
    row: i64,
) -> std::result::Result<(f32, i16), Reason> {
    let (mut least, mut greatest, mut is_finite) = (0.0f32, 0.0f32, true);
    // SAFETY: the caller vouches for the tensors.
    let (scale, zero) = unsafe {
        read_row(&args.input, row, |_, values| {
            for &value in values {
                (least, greatest) = (least.min(value), greatest.max(value));
                is_finite &= value.is_finite();
            }
        });
        (scale_at(args.given.scale, row), zero_at(args.given.zero, row, op.output_dtype))
    };
    let zero = zero.filter(|_| is_divisor(scale.into())).ok_or(Reason::BadScaling)?;
    if !is_finite {
        return Err(Reason::NotFinite);
    }
    let step = |span: f64, steps: f64| {
        if span == 0.0 { 1.0 } else { ((span / steps) as f32).max(f32::MIN_POSITIVE) }
    };
    Ok(match op.rule {
        Rule::Symmetric => (step(greatest.max(-least).into(), 127.0), 0),
        Rule::Asymmetric => {
            let scale = step(f64::from(greatest) - f64::from(least), 255.0);
            (scale, quantised(-least, scale, *range(op.output_dtype).start() as i16) as i16)
        }
        Rule::Given => (scale, zero),
    })
}

impl Executor<Quantise> for Arc<Cpu> {
    fn choose(&self, _: &Quantise, _: &QuantiseArgs) -> Result<Choice> {
        Ok(Choice::plain(Kernel::Cpu, 0))
    }

    unsafe fn run(&self, op: &Quantise, args: &QuantiseArgs, _: Choice, loan: Loan) -> Result<()> {
        // SAFETY: the caller vouches for the report.
        let reporter = unsafe { Reporter::new(loan) };
        let (rows, width) = (args.input.shape()[0], args.input.shape()[1]);
        // SAFETY: the caller vouches for the tensors, and only one task writes each row.
        self.threads.for_each(rows, 4 * width, |row| unsafe {
            let (scale, zero) = scaling(op, args, row).unwrap_or_else(|reason| {
                reporter.bad_row(row, reason);
                (f32::NAN, 0)
            });
            read_row(&args.input, row, |first, values| {
                let values = values.iter().map(|&value| quantised(value, scale, zero));
                Run::at(&args.output, [row, first]).write(values);
            });
            for (found, number) in [(&args.scales, scale), (&args.zeros, zero.into())] {
                found.iter().for_each(|found| Run::at(found, [row]).write([number.into()]));
            }
        });
        Ok(())
    }
}
