//! A layer in i64 and f64, and the values that its output may hold.

use std::f64::consts::SQRT_2;

use half::{bf16, f16};
use rayon::prelude::*;

use super::{Activation, Fill, Layer};
use crate::harness::{Array, Type};
use crate::scaling::{Numbers, saturated};

/// The promised error of y, relative to |scaled product| + |bias|.
const TOLERANCE: f64 = 1e-6;

/// Each row less its zero point. Those of a bad row mean nothing.
fn centred(matrix: &Array, zeros: &Numbers, k: usize) -> Vec<i16> {
    let centre =
        |(index, value): (usize, f64)| (value - zeros.values[index / k]).clamp(-255.0, 255.0);
    matrix.values().into_iter().enumerate().map(centre).map(|value| value as i16).collect()
}

fn dot(x: &[i16], w: &[i16]) -> i64 {
    // So few terms cannot leave i32, in which the compiler sums whole vectors.
    const TERMS: usize = 1024;
    let part = |(x, w): (&[i16], &[i16])| {
        x.iter().zip(w).map(|(&x, &w)| i32::from(x) * i32::from(w)).sum::<i32>()
    };
    x.chunks(TERMS).zip(w.chunks(TERMS)).map(part).map(i64::from).sum()
}

/// The exact sums, in row-major order.
pub fn sums([x, w]: [&Array; 2], [x_zero, w_zero]: [&Numbers; 2], k: usize) -> Vec<i64> {
    let (x, w) = (centred(x, x_zero, k), centred(w, w_zero, k));
    let (m, n) = (x_zero.values.len(), w_zero.values.len());
    let sum = |place: usize| dot(&x[place / n * k..][..k], &w[place % n * k..][..k]);
    (0..m * n).into_par_iter().with_min_len(1 + (1 << 22) / (k + 16)).map(sum).collect()
}

fn activated(activation: Activation, y: f64) -> f64 {
    match activation {
        Activation::Relu if y < 0.0 => 0.0,
        Activation::Identity | Activation::Relu => y,
        Activation::Gelu => y * (1.0 + libm::erf(y / SQRT_2)) / 2.0,
        Activation::Silu => y / (1.0 + (-y).exp()),
    }
}

impl Layer {
    pub fn is_bad_row(&self, row: usize) -> bool {
        !self.x_scaling.zero.is_within(row, self.case.x)
    }

    pub fn is_bad_channel(&self, channel: usize) -> bool {
        !(self.w_scaling.zero.is_within(channel, self.case.w)
            && self.out_scaling.zero.is_within(channel, self.case.out)
            && self.out_scaling.scale.can_divide(channel))
    }

    /// What a bad row or channel holds.
    pub fn blank(&self) -> f64 {
        if self.case.out.integer_range().is_some() { 0.0 } else { f64::NAN }
    }

    pub fn allows(&self, row: usize, channel: usize, value: f64) -> bool {
        let [least, most] = self.allowed(row, channel);
        (least..=most).contains(&value) || (least.is_nan() && value.is_nan())
    }

    /// The least and the greatest value that an element may have: the two ends of y's tolerance,
    /// each rounded as the output is. Both are NaN if it must be.
    pub fn allowed(&self, row: usize, channel: usize) -> [f64; 2] {
        let (case, sum) = (&self.case, self.sums[row * self.case.n as usize + channel] as f64);
        if self.is_bad_row(row) || self.is_bad_channel(channel) {
            return [self.blank(); 2];
        }
        if case.out == Type::I32 {
            return [sum; 2];
        }
        let scaled = sum * self.x_scaling.scale.single(row) * self.w_scaling.scale.single(channel);
        let bias = self.bias.single(channel);
        let single = f64::from((scaled + bias) as f32);
        let (y, error) = match single.is_finite() && case.fill != Fill::Table {
            true => (scaled + bias, TOLERANCE * (scaled.abs() + bias.abs())),
            false => (single, 0.0),
        };
        let rounded = |y: f64| match case.out {
            Type::F32 => (y as f32).into(),
            Type::F16 => f16::from_f32(y as f32).into(),
            Type::BF16 => bf16::from_f32(y as f32).into(),
            byte => {
                let (scale, zero) = (&self.out_scaling.scale, &self.out_scaling.zero);
                saturated(y / scale.single(channel), zero.values[channel], byte)
            }
        };
        let y = activated(case.activation, y);
        let (below, above) = (rounded(y - error), rounded(y + error));
        [below.min(above), below.max(above)]
    }
}
