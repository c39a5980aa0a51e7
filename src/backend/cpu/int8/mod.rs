//! INT8 layers, quantising and packing on the CPU.

mod linear;
mod pack;
mod quantise;

use super::element::Run;
use crate::dtype::DType;
use crate::ops::int8::{Value, range};
use crate::tensor::Tensor;

/// Elements of a row that are converted at a time.
const CHUNK: usize = 512;

/// The chunks of a row, each as its first column and its length.
fn chunks(width: i64) -> impl Iterator<Item = (i64, usize)> {
    (0..width).step_by(CHUNK).map(move |first| (first, CHUNK.min((width - first) as usize)))
}

/// # Safety
/// Here and below, a vector is valid memory, and holds one number or more than `index`.
unsafe fn entry(vector: &Tensor, index: i64) -> f64 {
    // SAFETY: the caller vouches for the element.
    unsafe { Run::at(&vector.spread(index + 1), [index]).first() }
}

unsafe fn scale_at(scale: Value<f64>, index: i64) -> f32 {
    match scale {
        Value::Host(scale) => scale as f32,
        // SAFETY: the caller vouches for the element.
        Value::Tensor(scales) => unsafe { entry(&scales, index) as f32 },
    }
}

/// `None` if it is outside `dtype`.
unsafe fn zero_at(zero: Value<i64>, index: i64, dtype: DType) -> Option<i16> {
    let zero = match zero {
        Value::Host(zero) => zero,
        // SAFETY: the caller vouches for the element.
        Value::Tensor(zeros) => unsafe { entry(&zeros, index) as i64 },
    };
    range(dtype).contains(&zero).then_some(zero as i16)
}

/// What an 8-bit output is to hold; writing it saturates, and makes 0 of a NaN.
fn quantised(value: f32, scale: f32, zero: i16) -> f64 {
    f64::from((value / scale).round_ties_even()) + f64::from(zero)
}
