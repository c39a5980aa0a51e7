//! Writing entries to the matrix.

use crate::backend::cpu::element::{Number, Run};
use crate::backend::cpu::simd::Arithmetic;
use crate::dtype::DType;
use crate::ops::gram::GramArgs;

/// The rows that are mirrored at a time.
const BAND: usize = 64;

/// Clamps and writes a block whose rows are `pitch` entries apart. Without `b`, what lies above the
/// diagonal is mirrored, and what lies below it is dropped.
///
/// # Safety
/// The output is valid and holds the block. No other thread stores it or its mirror image.
#[inline(always)]
pub unsafe fn block<T: Arithmetic + Number + Into<f64>>(
    args: &GramArgs,
    [top, left]: [i64; 2],
    [rows, columns]: [usize; 2],
    entries: &mut [T],
    pitch: usize,
) {
    let is_square = args.b.is_none();
    for (row, entries) in (top..).zip(entries.chunks_exact_mut(pitch).take(rows)) {
        for entry in &mut *entries {
            let value: f64 = (*entry).into();
            *entry = T::from_f64(if value.is_finite() { value.clamp(0.0, 1.0) } else { f64::NAN });
        }
        let skipped = if is_square { (row - left).clamp(0, columns as i64) } else { 0 };
        let entries = &mut entries[skipped as usize..columns];
        let Some(first) = entries.first_mut() else { continue };
        if is_square && row == left + skipped && !(*first).into().is_nan() {
            *first = T::from_f64(1.0);
        }
        // SAFETY: the caller vouches for the block.
        unsafe { write(args, [row, left + skipped], entries) };
    }
    for band in (0..if is_square { rows } else { 0 }).step_by(BAND) {
        let (first, mut mirrored) = (top + band as i64, [T::from_f64(0.0); BAND]);
        for (index, column) in (left..).take(columns).enumerate() {
            let count = (column - first).clamp(0, BAND.min(rows - band) as i64) as usize;
            for (row, value) in (band..).zip(&mut mirrored[..count]) {
                *value = entries[row * pitch + index];
            }
            // SAFETY: the caller vouches for the mirror image.
            unsafe { write(args, [column, first], &mirrored[..count]) };
        }
    }
}

#[inline(always)]
unsafe fn write<T: Copy + Into<f64>>(args: &GramArgs, index: [i64; 2], values: &[T]) {
    let run = Run::at(&args.output, index);
    // SAFETY: the caller vouches for the entries, and each arm writes their own type.
    unsafe {
        match args.output.dtype {
            DType::F32 => run.scatter_from(values, |value| value.into() as f32),
            _ => run.scatter_from(values, T::into),
        }
    }
}
