//! 8-bit floats and their scales. `kernels/common/float8.cuh` is the same for the GPU.

use crate::dtype::DType;
use crate::error::{Result, ensure};
use crate::tensor::Tensor;

/// The values that share an E8M0 scale.
pub const SCALE_BLOCK: u32 = 32;

/// Its mantissa's bits, and its exponent's bias.
const fn format(dtype: DType) -> (u32, u32) {
    if matches!(dtype, DType::E4M3) { (3, 7) } else { (2, 15) }
}

pub const fn largest(dtype: DType) -> f32 {
    if matches!(dtype, DType::E4M3) { 448.0 } else { 57344.0 }
}

pub const fn decode(dtype: DType, byte: u8) -> f32 {
    let ((bits, bias), code) = (format(dtype), byte as u32 & 0x7f);
    let size = match (dtype, byte) {
        (DType::E8M0, 0) => return f32::MIN_POSITIVE / 2.0,
        (DType::E8M0, 255) => return f32::NAN,
        (DType::E8M0, _) => return f32::from_bits((byte as u32) << 23),
        (DType::E5M2, _) if code == 0x7c => f32::INFINITY,
        (DType::E5M2, _) if code > 0x7c => f32::NAN,
        _ if code == 0x7f => f32::NAN,
        _ if code >> bits == 0 => code as f32 * f32::from_bits((128 - bias - bits) << 23),
        _ => f32::from_bits((code << (23 - bits)) + ((127 - bias) << 23)),
    };
    if byte < 0x80 { size } else { -size }
}

/// To the nearest, with ties to even. What is too large saturates.
pub fn encode(dtype: DType, value: f32) -> u8 {
    if value.is_nan() {
        return 0x7f;
    }
    let ((bits, bias), size) = (format(dtype), value.abs().min(largest(dtype)));
    let (whole, dropped) = (size.to_bits(), 23 - bits);
    let code = match whole >> 23 <= 127 - bias {
        true => (size * f32::from_bits((126 + bias + bits) << 23)).round_ties_even() as u32,
        false => {
            ((whole + (1 << (dropped - 1)) - 1 + (whole >> dropped & 1)) >> dropped)
                - ((127 - bias) << bits)
        }
    };
    (code | (value.to_bits() >> 24 & 0x80)) as u8
}

/// The least normal E8M0 scale under which `magnitude` does not saturate.
pub fn block_scale(dtype: DType, magnitude: f32) -> u8 {
    (((magnitude / largest(dtype)).to_bits() + 0x7f_ffff) >> 23).max(1) as u8
}

/// The greatest value under a block scale that float32 holds too. A greater one would round to
/// 2^128, so it saturates.
pub fn largest_in_blocks(dtype: DType) -> f32 {
    let dropped = 23 - format(dtype).0;
    f32::from_bits(f32::MAX.to_bits() >> dropped << dropped)
}

/// A subnormal scale counts as zero.
pub fn is_scale(scale: f32) -> bool {
    scale.is_normal() && scale > 0.0
}

/// A tensor's scale: its values are what it stores times this.
#[derive(Clone, Copy, Default)]
pub struct Scale {
    /// Of the number, in a message.
    pub name: &'static str,
    pub number: Option<f64>,
    /// float32 that broadcasts to (batch, kv_heads), or E8M0 for each block.
    pub tensor: Option<Tensor>,
}

impl Scale {
    pub fn is_given(&self) -> bool {
        self.number.is_some() || self.tensor.is_some()
    }

    pub fn per_head(&self) -> Option<&Tensor> {
        self.tensor.as_ref().filter(|tensor| tensor.dtype != DType::E8M0)
    }

    pub fn blocks(&self) -> Option<&Tensor> {
        self.tensor.as_ref().filter(|tensor| tensor.dtype == DType::E8M0)
    }

    /// Whether its blocks run along the keys of `values`, rather than along a head.
    pub fn runs_along_keys(&self, values: &Tensor) -> bool {
        self.blocks().is_some_and(|blocks| !blocks.shape().iter().copied().eq(blocked(values, 1)))
    }

    /// For `values`, whose shape has been checked. `axes` are those that blocks may run along,
    /// counted from 1 at the last.
    #[inline]
    pub fn check(&self, values: &Tensor, heads: [i64; 2], axes: &[usize]) -> Result<()> {
        if self.is_given() { self.check_given(values, heads, axes) } else { Ok(()) }
    }

    fn check_given(&self, values: &Tensor, heads: [i64; 2], axes: &[usize]) -> Result<()> {
        let (name, of, dtype) = (self.name, values.name, values.dtype);
        let plural = if self.number.is_some() { "" } else { "s" };
        ensure!(
            dtype.is_float8(),
            "{name}{plural} is given, but {of} is {dtype}, which has no scale"
        );
        if let Some(number) = self.number {
            ensure!(self.tensor.is_none(), "{name} and {name}s are both given: choose one");
            ensure!(
                is_scale(number as f32),
                "{name} is {number:?}, but must be positive and finite as a float32"
            );
        }
        if let Some(scales) = self.per_head() {
            scales.expect_dtype(DType::F32)?;
            let mut pairs = scales.shape().iter().rev().zip(heads.iter().rev());
            ensure!(
                scales.shape().len() <= 2 && pairs.all(|(&own, &full)| own == 1 || own == full),
                "{name}s has shape {:?}, but must broadcast to {heads:?}: (batch, kv_heads)",
                scales.shape()
            );
        }
        if let Some(scales) = self.blocks() {
            ensure!(!axes.is_empty(), "{name}s is {}, but must be float32", scales.dtype);
            ensure!(
                axes.iter().any(|&axis| scales.shape().iter().copied().eq(blocked(values, axis))),
                "{name}s has shape {:?}, but must be {:?}: that of {of}, with one for each 32 of its last axis",
                scales.shape(),
                blocked(values, 1).collect::<Vec<_>>()
            );
        }
        Ok(())
    }
}

/// The shape of the scales of blocks along an axis, which is counted from 1 at the last.
pub fn blocked(values: &Tensor, axis: usize) -> impl Iterator<Item = i64> {
    let blocks = |length: i64| (length as u64).div_ceil(SCALE_BLOCK.into()) as i64;
    let from_last = (1..=values.shape().len()).rev();
    values
        .shape()
        .iter()
        .zip(from_last)
        .map(move |(&own, at)| if at == axis { blocks(own) } else { own })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn known_bytes_have_their_values() {
        let e4m3 = [(0x01, 2f32.powi(-9)), (0x08, 2f32.powi(-6)), (0x38, 1.0), (0xfe, -448.0)];
        let e5m2 =
            [(0x01, 2f32.powi(-16)), (0x3d, 1.25), (0x7b, 57344.0), (0xfc, f32::NEG_INFINITY)];
        let e8m0 =
            [(0, 2f32.powi(-126) / 2.0), (1, 2f32.powi(-126)), (127, 1.0), (254, 2f32.powi(127))];
        for (dtype, known) in [(DType::E4M3, e4m3), (DType::E5M2, e5m2), (DType::E8M0, e8m0)] {
            assert_eq!(known.map(|(byte, _)| decode(dtype, byte)), known.map(|(_, value)| value));
            assert!(decode(dtype, 0xff).is_nan());
        }
    }

    #[test]
    fn rounding_goes_to_the_nearest_then_to_even_and_saturates() {
        for (dtype, last) in [(DType::E4M3, 0x7e), (DType::E5M2, 0x7b)] {
            for byte in 0..last {
                let (low, high) = (decode(dtype, byte), decode(dtype, byte + 1));
                let tie = (low + high) / 2.0;
                let found =
                    [low, tie.next_down(), tie, tie.next_up(), -high].map(|x| encode(dtype, x));
                assert_eq!(found, [byte, byte, byte + byte % 2, byte + 1, byte + 0x81]);
            }
            assert_eq!(
                [f32::MAX, f32::NEG_INFINITY].map(|x| encode(dtype, x)),
                [last, last | 0x80]
            );
        }
    }

    #[test]
    fn a_blocks_scale_is_the_least_that_holds_it() {
        let scales =
            [0.0, 224.0, 225.0, 448.0, 449.0, f32::MAX].map(|x| block_scale(DType::E4M3, x));
        assert_eq!(scales, [1, 126, 127, 127, 128, 247]);
    }
}
