//! The scales of 8-bit floats, and the arguments of their quantiser.

use super::{Element, Reporter, View};
use crate::ops::float8::Scale;
use crate::ops::int8::Rule;

/// A float32 for each (batch, kv_heads), or without an address `value` for all.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct HeadScale {
    pub address: u64,
    pub strides: [i64; 2],
    pub value: f32,
}

/// What the kernels for 8-bit keys need beside the scales of V's and the output's heads.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Widening {
    pub q: HeadScale,
    pub k: HeadScale,
    /// E8M0, of Q, K and V.
    pub blocks: [View; 3],
    pub v_runs_along_keys: bool,
    pub q_type: Element,
    pub kv_type: Element,
}

pub const FLOAT8_THREADS: u32 = 256;
/// The threads that share a row.
pub const FLOAT8_LANES: u32 = 32;

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Float8Params {
    pub input: View,
    pub output: View,
    pub scales: View,
    /// (rows), or without an address `scale` for all.
    pub given: View,
    pub reporter: Reporter,
    pub rows: u32,
    pub width: u32,
    pub scale: f32,
    pub rule: Rule,
    pub input_type: Element,
    pub output_type: Element,
    pub given_type: Element,
}

impl HeadScale {
    pub const ONE: Self = Self { address: 0, strides: [0; 2], value: 1.0 };
}

impl From<&Scale> for HeadScale {
    #[inline]
    fn from(scale: &Scale) -> Self {
        let view = scale.per_head().map(|all| View::of_rank(2, all)).unwrap_or_default();
        let strides = [view.strides[0], view.strides[1]];
        Self { address: view.address, strides, value: scale.number.unwrap_or(1.0) as f32 }
    }
}

impl View {
    #[inline]
    pub fn of_blocks(scale: &Scale) -> Self {
        scale.blocks().map(Self::of_rank_4).unwrap_or_default()
    }
}
