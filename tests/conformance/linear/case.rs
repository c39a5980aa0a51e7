//! What a layer's case says.

use raddle::capi::*;

use crate::harness::Type::*;
use crate::harness::*;
use crate::scaling::{Form, limits};

pub const PAIRS: [(Type, Type); 4] = [(I8, I8), (U8, I8), (I8, U8), (U8, U8)];
pub const OUTPUTS: [Type; 6] = [F32, F16, BF16, I8, U8, I32];
pub const ACTIVATIONS: [Activation; 4] =
    [Activation::Identity, Activation::Relu, Activation::Gelu, Activation::Silu];

#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(u32)]
pub enum Activation {
    Identity = RADDLE_ACTIVATION_NONE,
    Relu = RADDLE_ACTIVATION_RELU,
    Gelu = RADDLE_ACTIVATION_GELU,
    Silu = RADDLE_ACTIVATION_SILU,
}

/// What `x` and `w` hold.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fill {
    Uniform,
    /// Even rows hold only the type's least value, and odd ones only its greatest.
    Extremes,
    /// Row i is the type's ith value and then zeros, so the sums are a multiplication table. With
    /// scales that are powers of two, y is exact, and so must the output be.
    Table,
}

impl Fill {
    pub fn matrix(self, dtype: Type, [rows, k]: [i64; 2], random: &mut Random) -> Vec<f64> {
        let (least, greatest) = limits(dtype);
        let value = |index: i64| match self {
            Self::Uniform => random.between(least, greatest),
            Self::Extremes => [least, greatest][(index / k % 2) as usize],
            Self::Table => i64::from(index % k == 0) * (least + index / k % 256),
        };
        (0..rows * k).map(value).map(|value| value as f64).collect()
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Case {
    pub m: i64,
    pub n: i64,
    pub k: i64,
    pub x: Type,
    pub w: Type,
    pub out: Type,
    pub activation: Activation,
    pub packed: bool,
    pub x_scale: Option<Form>,
    pub x_zero: Option<Form>,
    pub w_scale: Option<Form>,
    pub w_zero: Option<Form>,
    pub bias: Option<Form>,
    pub out_scale: Option<Form>,
    pub out_zero: Option<Form>,
    pub x_layout: Layout,
    pub w_layout: Layout,
    pub out_layout: Layout,
    pub fill: Fill,
}

impl Case {
    /// The bare product of two int8, whose rows every kernel takes.
    pub fn new(m: i64, n: i64, k: i64) -> Self {
        Self {
            m,
            n,
            k,
            x: I8,
            w: I8,
            out: I32,
            activation: Activation::Identity,
            packed: false,
            x_scale: None,
            x_zero: None,
            w_scale: None,
            w_zero: None,
            bias: None,
            out_scale: None,
            out_zero: None,
            x_layout: &[Twist::Pitch],
            w_layout: &[Twist::Pitch],
            out_layout: &[],
            fill: Fill::Uniform,
        }
    }

    pub fn of(self, (x, w): (Type, Type)) -> Self {
        Self { x, w, ..self }
    }

    /// With a zero point for each row and each channel.
    pub fn with_zeros(self) -> Self {
        Self { x_zero: Some(Form::vector(self.x)), w_zero: Some(Form::vector(self.w)), ..self }
    }

    /// With a vector for each scale and the bias, as far as `out` takes them.
    pub fn giving(self, out: Type) -> Self {
        let (floats, is_byte) = (Some(Form::vector(F32)), out.size() == 1);
        Self {
            out,
            x_scale: floats,
            w_scale: floats,
            bias: floats.filter(|_| out != I32),
            out_scale: floats.filter(|_| is_byte),
            out_zero: is_byte.then_some(Form::vector(out)),
            ..self
        }
    }

    pub fn through(self, activation: Activation) -> Self {
        Self { activation, ..self }
    }

    pub fn desc(&self) -> raddle_linear_desc {
        let bit = |zero: Option<Form>, bit| zero.map_or(0, |_| bit);
        raddle_linear_desc {
            features: bit(self.x_zero, RADDLE_LINEAR_X_ZERO)
                | bit(self.w_zero, RADDLE_LINEAR_W_ZERO),
            x_dtype: self.x.code(),
            w_dtype: self.w.code(),
            out_dtype: self.out.code(),
            activation: self.activation as raddle_activation,
            in_features: self.k,
            out_features: self.n,
            max_rows: self.m.max(1),
            ..Growing::blank()
        }
    }
}
