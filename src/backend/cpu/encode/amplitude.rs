//! Amplitude encoding of any row: a pass for the norm, then a pass that writes. A shard makes one
//! in each run.

use crate::backend::cpu::Cpu;
use crate::backend::cpu::blocks::reduce_blocks;
use crate::backend::cpu::complex::Complex;
use crate::backend::cpu::element::Run;
use crate::backend::cpu::rows::{InputRow, OutputRow};
use crate::backend::cpu::simd::with_simd;
use crate::backend::cpu::squares::Squares;
use crate::ops::encode::{EncodeArgs, Span};
use crate::ops::report::Reason;

/// A shard's first run, which writes `local_squares`.
///
/// # Safety
/// The tensors of `args` are valid and hold `row`, which no other thread writes.
pub unsafe fn share_squares(cpu: &Cpu, args: &EncodeArgs, row: i64, values: InputRow) {
    if let Some(local) = &args.local_squares {
        let parts = sum_squares(cpu, values, args.shard.count).to_parts();
        // SAFETY: the caller vouches for the row, which holds three parts.
        unsafe { Run::at(local, [row, 0]).write(parts) };
    }
}

/// Writes the row's norm, if that is asked for, and its state.
///
/// # Safety
/// As for `share_squares`.
pub unsafe fn encode(
    args: &EncodeArgs,
    row: i64,
    values: InputRow,
    state: &mut OutputRow,
) -> Result<(), Reason> {
    let Span { first, count } = state.span();
    let total = match &args.total_squares {
        Some(totals) => {
            let mut parts = [0.0; 3];
            // SAFETY: the caller vouches for the row, which holds three parts.
            unsafe { Run::at(totals, [row, 0]).read(&mut parts) };
            Squares::from_parts(parts)
        }
        None => sum_squares(state.cpu, values, count),
    };
    if let Some(norms) = &args.norms {
        // SAFETY: the caller vouches for the row's element.
        unsafe { Run::at(norms, [row]).write([total.norm()]) };
    }
    total.check()?;
    let (shrink, factor) = (total.shrink(), 1.0 / total.sum.sqrt());
    state.fill(
        #[inline(always)]
        |start, block| {
            // The input starts where the shard does.
            let block = &mut block[(first - start).max(0) as usize..];
            values.read((start - first).max(0), block);
            block.iter_mut().for_each(|value| *value = *value * shrink * factor);
        },
    );
    Ok(())
}

/// Over the row padded to `count` values.
fn sum_squares(cpu: &Cpu, values: InputRow, count: i64) -> Squares {
    let of_block = |first, block: &mut [Complex]| {
        with_simd!(cpu.isa, {
            values.read(first, block);
            Squares::shrinking(block)
        })
    };
    reduce_blocks(&cpu.threads, count, of_block, Squares::plus)
}
