//! Amplitude encoding on the CPU, in f64: a pass for the norm, then a pass that writes.

use std::iter;
use std::ops::Range;
use std::sync::Arc;

use super::Cpu;
use super::element::Run;
use super::report::Reporter;
use crate::backend::device::{Executor, Loan};
use crate::error::Result;
use crate::ops::choice::{Choice, Kernel};
use crate::ops::encode::{BadRows, Encode, EncodeArgs};
use crate::ops::report::Reason;

/// Columns converted at a time.
const BLOCK: i64 = 256;
/// A long row is cut into at most this many segments for threads, by its length alone.
const MAX_SEGMENTS: usize = 64;
const MIN_SEGMENT: i64 = 1 << 16;

impl Executor<Encode> for Arc<Cpu> {
    fn workspace_bytes(&self, _: &Encode) -> Result<u64> {
        Ok(0)
    }

    fn choose(&self, _: &Encode, _: &EncodeArgs) -> Result<Choice> {
        Ok(Choice::plain(Kernel::Cpu, 0))
    }

    unsafe fn run(&self, op: &Encode, args: &EncodeArgs, _: Choice, loan: Loan) -> Result<()> {
        crate::error::ensure!(Unsupported: op.method == crate::ops::encode::Method::Amplitude && !op.sharded, "not built yet");
        // SAFETY: the caller vouches for the report.
        let job = Job { cpu: self, op, args, reporter: unsafe { Reporter::new(loan) } };
        self.threads
            .for_each(args.input.shape()[0], op.row_reals() + 32, |row| job.encode_row(row));
        Ok(())
    }
}

/// A sum of squares, held as `sum · 4^exponent` so that it neither overflows nor underflows.
#[derive(Clone, Copy)]
struct Squares {
    sum: f64,
    exponent: i32,
}

impl Squares {
    const ZERO: Self = Self { sum: 0.0, exponent: -1022 };

    /// A NaN or an infinity among `values` leaves a sum that is not finite.
    fn of(values: &[f64]) -> Self {
        let biased =
            values.iter().fold(0, |most, value| most.max((value.to_bits() >> 52) as i32 & 0x7ff));
        let exponent = (biased - 1023).clamp(-1022, 1022);
        let shrink = power_of_two(-exponent);
        Self { sum: values.iter().map(|value| (value * shrink).powi(2)).sum(), exponent }
    }

    fn plus(self, other: Self) -> Self {
        let exponent = self.exponent.max(other.exponent);
        let aligned = |part: Self| part.sum * power_of_two(2 * (part.exponent - exponent));
        Self { sum: aligned(self) + aligned(other), exponent }
    }

    /// The sum over `blocks`, added as a tree so that its error grows with the depth alone.
    fn tree(blocks: Range<i64>, of_block: &mut impl FnMut(i64) -> Self) -> Self {
        if blocks.end - blocks.start == 1 {
            return of_block(blocks.start);
        }
        let middle = blocks.start.midpoint(blocks.end);
        Self::tree(blocks.start..middle, of_block).plus(Self::tree(middle..blocks.end, of_block))
    }
}

/// 2^exponent, or 0 below the normal range.
fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023).max(0) as u64) << 52)
}

/// One run. It exists only inside `run`, whose caller vouches for every tensor.
struct Job<'a> {
    cpu: &'a Cpu,
    op: &'a Encode,
    args: &'a EncodeArgs,
    reporter: Reporter<'a>,
}

/// The real and the imaginary parts of one block of a row.
type Parts = [[f64; BLOCK as usize]; 2];

impl Job<'_> {
    fn encode_row(&self, row: i64) {
        let amplitudes = self.op.amplitudes();
        let segments = (amplitudes / MIN_SEGMENT).clamp(1, MAX_SEGMENTS as i64);
        let segment_blocks = (amplitudes / segments / BLOCK).max(1);
        let blocks = |segment: i64| segment * segment_blocks..(segment + 1) * segment_blocks;
        let threads = &self.cpu.threads;

        let mut sums = [Squares::ZERO; MAX_SEGMENTS];
        let sums = &mut sums[..segments as usize];
        threads.fill(sums, amplitudes / segments, |segment| {
            let mut parts = [[0.0; BLOCK as usize]; 2];
            Squares::tree(blocks(segment), &mut |block| {
                let [real, imaginary] = self.load(row, block, &mut parts);
                Squares::of(real).plus(Squares::of(imaginary))
            })
        });
        let total = sums.iter().fold(Squares::ZERO, |total, &part| total.plus(part));

        let fault = match total.sum {
            0.0 => Some(Reason::ZeroNorm),
            sum if !sum.is_finite() => Some(Reason::NotFinite),
            _ => None,
        };
        threads.for_each(segments, amplitudes / segments, |segment| {
            let mut parts = [[0.0; BLOCK as usize]; 2];
            for block in blocks(segment) {
                match fault {
                    None => self.write_scaled(row, block, total, &mut parts),
                    Some(_) => self.write_substitute(row, block),
                }
            }
        });
        self.finish_row(row, total, fault);
    }

    fn block_len(&self) -> usize {
        self.op.amplitudes().min(BLOCK) as usize
    }

    /// One block of the padded row. Real input has no imaginary parts.
    fn load<'p>(&self, row: i64, block: i64, parts: &'p mut Parts) -> [&'p [f64]; 2] {
        let (input, first, len) = (&self.args.input, block * BLOCK, self.block_len());
        let given = (input.shape()[1] - first).clamp(0, len as i64) as usize;
        let source = Run::at(input, [row, if given > 0 { first } else { 0 }]);
        let (scale, offset) = self.args.scalars.affine().unwrap_or((1.0, 0.0));
        let load_part = |source: Run, part: &mut [f64], offset: f64, pad: f64| {
            // SAFETY: `given` columns from `first` on lie within the row.
            unsafe { source.read(&mut part[..given]) };
            if (scale, offset) != (1.0, 0.0) {
                part[..given].iter_mut().for_each(|value| *value = scale * *value + offset);
            }
            part[given..len].fill(pad);
        };
        let [real, imaginary] = parts;
        load_part(source, real, offset, self.args.scalars.pad_with);
        if !input.dtype.is_complex() {
            return [&real[..len], &[]];
        }
        load_part(source.imaginary(), imaginary, 0.0, 0.0);
        [&real[..len], &imaginary[..len]]
    }

    fn write_scaled(&self, row: i64, block: i64, total: Squares, parts: &mut Parts) {
        let (shrink, root) = (power_of_two(-total.exponent), total.sum.sqrt());
        let scaled = |value: &f64| value * shrink / root;
        let [real, imaginary] = self.load(row, block, parts);
        self.write(
            row,
            block,
            real.iter().map(scaled),
            imaginary.iter().map(scaled).chain(iter::repeat(0.0)),
        );
    }

    fn write_substitute(&self, row: i64, block: i64) {
        let (first, rest) = match self.op.bad_rows {
            BadRows::Nan => (f64::NAN, f64::NAN),
            BadRows::GroundState => (if block == 0 { 1.0 } else { 0.0 }, 0.0),
        };
        self.write(row, block, iter::once(first).chain(iter::repeat(rest)), iter::repeat(rest));
    }

    fn write(
        &self,
        row: i64,
        block: i64,
        real: impl Iterator<Item = f64>,
        imaginary: impl Iterator<Item = f64>,
    ) {
        let target = Run::at(self.args.output.as_ref().unwrap(), [row, block * BLOCK]);
        // SAFETY: the block lies within the row, and no other task writes it.
        unsafe {
            target.write(real.take(self.block_len()));
            if self.op.output_dtype.is_complex() {
                target.imaginary().write(imaginary.take(self.block_len()));
            }
        }
    }

    fn finish_row(&self, row: i64, total: Squares, fault: Option<Reason>) {
        if let Some(norms) = &self.args.norms {
            let root = if total.sum.is_finite() { total.sum.sqrt() } else { f64::NAN };
            // SAFETY: `norms` has an element for each row, and no other task writes this one.
            unsafe { Run::at(norms, [row]).write([root * power_of_two(total.exponent)]) };
        }
        match (fault, self.op.bad_rows) {
            (None, _) => {}
            (Some(reason), BadRows::Nan) => self.reporter.bad_row(row, reason),
            (Some(_), BadRows::GroundState) => self.reporter.replaced_row(),
        }
    }
}

impl Executor<crate::ops::vjp::Vjp> for Arc<Cpu> {
    fn workspace_bytes(&self, _: &crate::ops::vjp::Vjp) -> Result<u64> {
        Err(crate::error::Error::Unsupported("not built yet".into()))
    }
    fn choose(&self, _: &crate::ops::vjp::Vjp, _: &crate::ops::vjp::VjpArgs) -> Result<Choice> {
        unreachable!()
    }
    unsafe fn run(
        &self,
        _: &crate::ops::vjp::Vjp,
        _: &crate::ops::vjp::VjpArgs,
        _: Choice,
        _: Loan,
    ) -> Result<()> {
        unreachable!()
    }
}

impl Executor<crate::ops::compare::Compare> for Arc<Cpu> {
    fn workspace_bytes(&self, _: &crate::ops::compare::Compare) -> Result<u64> {
        Err(crate::error::Error::Unsupported("not built yet".into()))
    }
    fn choose(
        &self,
        _: &crate::ops::compare::Compare,
        _: &crate::ops::compare::CompareArgs,
    ) -> Result<Choice> {
        unreachable!()
    }
    unsafe fn run(
        &self,
        _: &crate::ops::compare::Compare,
        _: &crate::ops::compare::CompareArgs,
        _: Choice,
        _: Loan,
    ) -> Result<()> {
        unreachable!()
    }
}

impl Executor<crate::ops::gram::Gram> for Arc<Cpu> {
    fn workspace_bytes(&self, _: &crate::ops::gram::Gram) -> Result<u64> {
        Err(crate::error::Error::Unsupported("not built yet".into()))
    }
    fn choose(&self, _: &crate::ops::gram::Gram, _: &crate::ops::gram::GramArgs) -> Result<Choice> {
        unreachable!()
    }
    unsafe fn run(
        &self,
        _: &crate::ops::gram::Gram,
        _: &crate::ops::gram::GramArgs,
        _: Choice,
        _: Loan,
    ) -> Result<()> {
        unreachable!()
    }
}
