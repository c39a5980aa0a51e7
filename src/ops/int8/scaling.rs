//! Scales and zero points: real = (integer - zero) * scale.

use std::ops::RangeInclusive;

use super::check_real;
use crate::dtype::DType;
use crate::error::{Result, ensure};
use crate::tensor::Tensor;

/// One number for every row, or a tensor that holds one for all or one for each.
#[derive(Clone, Copy, Debug)]
pub enum Value<T> {
    Host(T),
    Tensor(Tensor),
}

/// The default is a scale of 1 and a zero point of 0.
#[derive(Clone, Copy, Debug)]
pub struct Scaling {
    pub scale: Value<f64>,
    pub zero: Value<i64>,
}

/// What a scaling belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    X,
    W,
    Out,
    /// The output of a quantiser that is given its scaling.
    Given,
}

impl Side {
    /// The scale's name in a message, and the zero point's.
    pub fn names(self) -> [&'static str; 2] {
        match self {
            Self::X => ["x_scale", "x_zero"],
            Self::W => ["w_scale", "w_zero"],
            Self::Out => ["out_scale", "out_zero"],
            Self::Given => ["scale", "zero"],
        }
    }

    /// Checks a tensor with a number for each of `length` rows or channels, or one for them all.
    pub fn check_vector(self, tensor: &Tensor, length: i64) -> Result<()> {
        let per_row = matches!(self, Self::X | Self::Given);
        let fits = match *tensor.shape() {
            [] | [1] | [1, 1] => true,
            [given] | [given, 1] if given == length => true,
            [1, given] => !per_row && given == length,
            _ => false,
        };
        ensure!(
            fits,
            "{} has shape {:?}, but must hold one number, or one for each of the {length} {}",
            tensor.name,
            tensor.shape(),
            if per_row { "rows" } else { "output channels" }
        );
        Ok(())
    }
}

/// The values of an 8-bit type.
pub fn range(dtype: DType) -> RangeInclusive<i64> {
    if dtype == DType::U8 { 0..=255 } else { -128..=127 }
}

/// Whether `scale`, as a float32, can divide. A subnormal one counts as zero.
pub fn is_divisor(scale: f64) -> bool {
    (scale as f32).is_normal()
}

impl<T> Value<T> {
    pub fn tensor(&self) -> Option<&Tensor> {
        match self {
            Self::Host(_) => None,
            Self::Tensor(tensor) => Some(tensor),
        }
    }

    pub fn spread(&self, length: i64) -> Self
    where
        T: Copy,
    {
        self.tensor().map_or(*self, |tensor| Self::Tensor(tensor.spread(length)))
    }

    pub fn tensor_mut(&mut self) -> Option<&mut Tensor> {
        match self {
            Self::Host(_) => None,
            Self::Tensor(tensor) => Some(tensor),
        }
    }
}

impl Default for Scaling {
    fn default() -> Self {
        Self { scale: Value::Host(1.0), zero: Value::Host(0) }
    }
}

impl Scaling {
    pub fn has_scale(&self) -> bool {
        !matches!(self.scale, Value::Host(1.0))
    }

    pub fn has_zero(&self) -> bool {
        !matches!(self.zero, Value::Host(0))
    }

    pub fn tensors(&self) -> impl Iterator<Item = &Tensor> + Clone {
        self.scale.tensor().into_iter().chain(self.zero.tensor())
    }

    /// Keeps the first `length` rows, with each tensor of rank 1.
    pub fn keep_first(&mut self, length: i64) {
        for tensor in self.scale.tensor_mut().into_iter().chain(self.zero.tensor_mut()) {
            *tensor = tensor.spread(length);
        }
    }

    /// Checks all that the host can see, for `length` rows or channels of the 8-bit `dtype`.
    pub fn check(&self, side: Side, dtype: DType, length: i64) -> Result<()> {
        self.tensors().try_for_each(|tensor| side.check_vector(tensor, length))?;
        let [scale_name, zero_name] = side.names();
        match self.scale {
            Value::Host(scale) if matches!(side, Side::X | Side::W) => ensure!(
                (scale as f32).is_finite(),
                "{scale_name} is {scale:?}, but must be finite as a float32"
            ),
            Value::Host(scale) => ensure!(
                is_divisor(scale),
                "{scale_name} is {scale:?}, but must be finite and not zero as a float32"
            ),
            Value::Tensor(scales) => check_real(scale_name, scales.dtype)?,
        }
        match self.zero {
            Value::Host(zero) => ensure!(
                range(dtype).contains(&zero),
                "{zero_name} is {zero}, but {dtype} holds {} to {}",
                range(dtype).start(),
                range(dtype).end()
            ),
            Value::Tensor(Tensor { dtype, .. }) => {
                ensure!(dtype.is_integer(), "{zero_name} is {dtype}, but must hold integers");
            }
        }
        Ok(())
    }
}
