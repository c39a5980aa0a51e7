//! What a layer does with its exact sums: scales, bias, activation and rounding.

use super::super::element::Run;
use super::super::simd::math::{gelu, silu};
use super::super::simd::{Floats, Simd, Vector};
use super::product::{MAX_CHANNELS, Sums};
use super::{Limits, read_scales, read_vector, read_zeros};
use crate::dtype::DType;
use crate::ops::int8::{Activation, Layer, Linear, is_byte};

type Numbers = [f32; MAX_CHANNELS];

/// The numbers of some neighbouring channels.
pub struct Channels {
    pub count: usize,
    pub is_good: [bool; MAX_CHANNELS],
    pub zeros: Numbers,
    scales: Numbers,
    biases: Numbers,
    out_scales: Numbers,
    out_zeros: Numbers,
}

impl Channels {
    /// # Safety
    /// The layer's vectors are valid memory, and cover these channels.
    #[inline(always)]
    pub unsafe fn read(op: &Linear, layer: &Layer, first: i64, count: usize) -> Self {
        let [mut zeros, mut scales, mut biases, mut out_scales, mut out_zeros] =
            [[0.0; MAX_CHANNELS]; 5];
        // SAFETY: the caller vouches for the vectors.
        unsafe {
            read_zeros(&layer.w_scaling.zero, first, &mut zeros[..count]);
            read_scales(&layer.w_scaling.scale, first, &mut scales[..count]);
            layer.bias.iter().for_each(|bias| read_vector(bias, first, &mut biases[..count]));
            read_scales(&layer.out_scaling.scale, first, &mut out_scales[..count]);
            read_zeros(&layer.out_scaling.zero, first, &mut out_zeros[..count]);
        }
        let (of_w, of_out) = (Limits::of(op.w_dtype), Limits::of(op.out_dtype));
        let mut is_good = [false; MAX_CHANNELS];
        for at in 0..count.min(MAX_CHANNELS) {
            let divides = Limits(f32::MIN_POSITIVE, f32::MAX).hold(out_scales[at].abs());
            is_good[at] = of_w.hold(zeros[at]) & of_out.hold(out_zeros[at]) & divides;
            scales[at] = if is_good[at] { scales[at] } else { f32::NAN };
        }
        Self { count, is_good, zeros, scales, biases, out_scales, out_zeros }
    }

    /// Writes a row's outputs. A bad row has no `x_scale`.
    ///
    /// # Safety
    /// `out` has room for the channels, and no other thread uses it.
    #[inline(always)]
    pub unsafe fn finish<S: Simd>(&self, op: &Linear, sums: &Sums, x_scale: Option<f32>, out: Run) {
        let count = self.count.min(MAX_CHANNELS);
        if op.out_dtype == DType::I32 {
            let mut kept = [0; MAX_CHANNELS];
            for at in 0..count {
                kept[at] = if self.is_good[at] & x_scale.is_some() { sums[at] } else { 0 };
            }
            // SAFETY: the caller vouches for the room.
            return unsafe { out.scatter_from(&kept[..count], |sum: i32| sum) };
        }
        let (mut values, x_scale) = ([0.0; MAX_CHANNELS], x_scale.unwrap_or(f32::NAN));
        for at in 0..count {
            values[at] = sums[at] as f32 * x_scale * self.scales[at] + self.biases[at];
        }
        activate::<S::Singles>(
            op.activation,
            &mut values[..count.next_multiple_of(S::Singles::LANES)],
        );
        if !is_byte(op.out_dtype) {
            // SAFETY: the caller vouches for the room.
            return unsafe { out.write_singles(&values[..count]) };
        }
        let (mut bytes, limits) = ([0; MAX_CHANNELS], Limits::of(op.out_dtype));
        for at in 0..count {
            bytes[at] = limits.quantise(values[at], self.out_scales[at], self.out_zeros[at]);
        }
        // SAFETY: the caller vouches for the room.
        unsafe { out.scatter_from(&bytes[..count], |byte: u8| byte) };
    }
}

#[inline(always)]
fn activate<V: Floats>(activation: Activation, values: &mut [f32]) {
    for lanes in values.chunks_exact_mut(V::LANES) {
        let y = V::read(lanes);
        let activated = match activation {
            Activation::None => return,
            // Unlike `max`, this keeps a NaN.
            Activation::Relu => y.if_below(V::zero(), V::zero(), y),
            Activation::Gelu => gelu(y),
            Activation::Silu => silu(y),
        };
        activated.write(lanes);
    }
}
