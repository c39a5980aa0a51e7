//! The arguments and sizes of INT8 layers, quantising and packing.

use super::{Element, Reporter, View};
use crate::dtype::DType;
use crate::ops::int8::{Activation, Rule, Value};
use crate::tensor::Tensor;

/// The terms that a tensor-core kernel takes at a time.
pub const LINEAR_STEP: u32 = 128;
pub const LINEAR_GENERAL_SIDE: u32 = 64;
pub const LINEAR_GENERAL_THREADS: u32 = 256;
/// The threads that multiply.
pub const LINEAR_STREAMED_THREADS: u32 = 256;
/// A tile with no more rows and columns together leaves registers for one more warp, which reads the
/// scalings meanwhile.
pub const LINEAR_STREAMED_LIGHT_SIDES: u32 = 40;
pub const LINEAR_TILED_SIDE: u32 = 128;
pub const LINEAR_TILED_THREADS: u32 = 128;
/// It is a multiple of 1024, with room for the stages.
pub const LINEAR_TILED_SHARED_BYTES: u32 = 98304;
pub const LINEAR_HOPPER_MOST_STAGES: u32 = 24;
/// A block's shared memory before its stages, for each 64 rows of its tile. It is a multiple of 1024.
pub const LINEAR_HOPPER_GROUP_BYTES: u32 = 17408;

pub const PACK_THREADS: u32 = 256;
/// The lanes that share a row.
pub const PACK_ROW_THREADS: u32 = 32;

pub const QUANTISE_MOST_THREADS: u32 = 512;
/// The values that a thread holds between finding a row's range and writing it.
pub const QUANTISE_HELD: u32 = 32;

/// A number for each row or channel. Without an address, they are all `constant`.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Numbers {
    pub address: u64,
    /// In bytes.
    pub stride: i64,
    pub element: Element,
    pub constant: f32,
}

/// 8-bit rows.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct ByteRows {
    pub address: u64,
    pub row_stride: i64,
    pub term_stride: i64,
    pub count: u32,
    pub is_unsigned: bool,
    /// Whether each is dense, and starts on a multiple of 16.
    pub aligned: bool,
}

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct LinearParams {
    pub x: ByteRows,
    pub w: ByteRows,
    pub terms: u32,
    pub row_tiles: u32,
    pub column_tiles: u32,
    /// The blocks of a cluster that share a tile, each with `split_steps` steps or what remains.
    pub splits: u32,
    pub split_steps: u32,
    /// 2 where the blocks of a cluster have different rows and share the weights, and otherwise 1.
    pub sharers: u32,
    pub out: View,
    pub out_element: Element,
    pub activation: Activation,
    /// Whether the rows of `out` are dense, and start on multiples of 16.
    pub out_aligned: bool,
    /// Whether `x` or `w` has a zero point, and whether `out` has.
    pub has_zeros: bool,
    pub has_out_zero: bool,
    /// Whether no kernel writes `w`, and the same for the channels' numbers. Those may then be read
    /// while the previous kernel still runs.
    pub has_fixed_weights: bool,
    pub has_fixed_channels: bool,
    pub x_scale: Numbers,
    pub x_zero: Numbers,
    pub w_scale: Numbers,
    pub w_zero: Numbers,
    pub bias: Numbers,
    pub out_scale: Numbers,
    pub out_zero: Numbers,
    /// NaN for a row that is bad already.
    pub spoiled: Numbers,
    /// Dense int32 sums of each operand's rows. One is there if the other operand has a zero point.
    pub x_sums: u64,
    pub w_sums: u64,
    pub reporter: Reporter,
}

/// An operand's tensor maps: for a box of rows, and for the rows after the last whole box. One that
/// would have no use is zeros.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct BoxMaps {
    pub whole: [u64; 16],
    pub last: [u64; 16],
}

#[repr(C, align(64))]
#[derive(Clone, Copy, Debug)]
pub struct LinearHopperParams {
    pub x: BoxMaps,
    pub w: BoxMaps,
    pub layer: LinearParams,
    /// The rows of `x` that a stage has room for: a multiple of 8, and at most a tile's.
    pub stage_rows: u32,
    pub stages: u32,
    /// Whether L2 should drop the weights first.
    pub drops_weights: bool,
}

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct PackParams {
    pub from: ByteRows,
    pub width: u32,
    /// Aligned rows, `pitch` bytes apart, with room up to the next multiple of 16.
    pub copy: u64,
    pub pitch: i64,
    /// Dense int32.
    pub sums: u64,
}

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct QuantiseParams {
    pub input: View,
    pub output: View,
    pub scales: View,
    pub zeros: View,
    pub given_scale: Numbers,
    pub given_zero: Numbers,
    pub rows: u32,
    pub width: u32,
    /// The threads that share a row: a power of two that divides the block's.
    pub row_threads: u32,
    pub rule: Rule,
    pub is_unsigned: bool,
    /// Whether each one's rows are dense, and start on multiples of 16 and of 8.
    pub input_aligned: bool,
    pub output_aligned: bool,
    pub reporter: Reporter,
}

impl Numbers {
    pub fn all(constant: f32) -> Self {
        Self { address: 0, stride: 0, element: Element::F32, constant }
    }
}

/// From a tensor with at most one axis longer than 1.
impl From<&Tensor> for Numbers {
    fn from(vector: &Tensor) -> Self {
        let View { address, strides } = vector.into();
        Self { address, stride: strides.iter().sum(), element: vector.dtype.into(), constant: 0.0 }
    }
}

impl From<&Option<Tensor>> for Numbers {
    fn from(vector: &Option<Tensor>) -> Self {
        vector.as_ref().map_or(Self::all(0.0), Self::from)
    }
}

impl From<&Value<f64>> for Numbers {
    fn from(scale: &Value<f64>) -> Self {
        match scale {
            Value::Host(scale) => Self::all(*scale as f32),
            Value::Tensor(scales) => Self::from(scales),
        }
    }
}

impl From<&Value<i64>> for Numbers {
    fn from(zero: &Value<i64>) -> Self {
        match zero {
            Value::Host(zero) => Self::all(*zero as f32),
            Value::Tensor(zeros) => Self::from(zeros),
        }
    }
}

impl From<&Tensor> for ByteRows {
    fn from(rows: &Tensor) -> Self {
        let View { address, strides: [row_stride, term_stride, ..] } = rows.into();
        Self {
            address,
            row_stride,
            term_stride,
            count: rows.shape()[0] as u32,
            is_unsigned: rows.dtype == DType::U8,
            aligned: rows.has_aligned_rows(16),
        }
    }
}
