//! INT8 layers, quantising and packing on the CPU.

mod finish;
mod linear;
mod pack;
mod panels;
mod product;
mod quantise;
#[cfg(target_arch = "x86_64")]
mod tiled;

use super::element::Run;
use super::simd::math::ROUNDER;
use crate::dtype::DType;
use crate::ops::int8::{Value, range};
use crate::tensor::Tensor;

/// Elements of a row that are converted at a time.
const CHUNK: usize = 512;

/// The chunks of a row, each as its first column and its length.
fn chunks(width: i64, most: usize) -> impl Iterator<Item = (i64, usize)> {
    (0..width).step_by(most).map(move |first| (first, most.min((width - first) as usize)))
}

/// # Safety
/// Here and below, a vector is valid memory, and holds one number or all that are read.
unsafe fn read_vector(vector: &Tensor, first: i64, numbers: &mut [f32]) {
    let vector = vector.spread(first + numbers.len() as i64);
    // SAFETY: the caller vouches for the elements.
    unsafe { Run::at(&vector, [first]).read(numbers) }
}

unsafe fn read_scales(scale: &Value<f64>, first: i64, scales: &mut [f32]) {
    match scale {
        Value::Host(scale) => scales.fill(*scale as f32),
        // SAFETY: the caller vouches for the elements.
        Value::Tensor(vector) => unsafe { read_vector(vector, first, scales) },
    }
}

unsafe fn read_zeros(zero: &Value<i64>, first: i64, zeros: &mut [f32]) {
    match zero {
        Value::Host(zero) => zeros.fill(*zero as f32),
        // SAFETY: the caller vouches for the elements.
        Value::Tensor(vector) => unsafe { read_vector(vector, first, zeros) },
    }
}

/// The least and the greatest value of an 8-bit type.
#[derive(Clone, Copy)]
struct Limits(f32, f32);

impl Limits {
    fn of(dtype: DType) -> Self {
        Self(*range(dtype).start() as f32, *range(dtype).end() as f32)
    }

    #[inline(always)]
    fn hold(self, value: f32) -> bool {
        (self.0 <= value) & (value <= self.1)
    }

    /// The bits of `value` / `scale` + `zero`, rounded and saturated. A NaN gives 0.
    #[inline(always)]
    fn quantise(self, value: f32, scale: f32, zero: f32) -> u8 {
        let steps = value / scale;
        let (least, greatest) = (self.0 - zero, self.1 - zero);
        let kept = if steps < least { least } else { steps };
        let kept = if kept > greatest { greatest } else { kept };
        // The zero point goes in after the rounding, or an odd one would send ties the wrong way.
        if steps.is_nan() { 0 } else { ((kept + ROUNDER) + zero).to_bits() as u8 }
    }
}

/// Of fewer than 2^23 bytes.
#[inline(always)]
fn sum_bytes(bytes: &[u8], is_signed: bool) -> i32 {
    let flip = if is_signed { 128 } else { 0 };
    let mut sum = -i32::from(flip) * bytes.len() as i32;
    for &byte in bytes {
        sum += i32::from(byte ^ flip);
    }
    sum
}
