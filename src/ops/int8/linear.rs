//! One layer: an exact product of 8-bit matrices, then scales, bias, activation and rounding.

use super::scaling::{Scaling, Side, range};
use super::{check_byte, check_length, check_real, is_byte};
use crate::dtype::DType;
use crate::error::{Result, ensure};
use crate::ops::choice::Forced;
use crate::ops::{Bound, Operation};
use crate::tensor::Tensor;

#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activation {
    None,
    Relu,
    /// With the error function, not its tanh approximation.
    Gelu,
    Silu,
}

/// A description. Only `validated` makes one fit for a plan.
#[derive(Clone, Debug)]
pub struct Linear {
    pub x_dtype: DType,
    pub w_dtype: DType,
    pub out_dtype: DType,
    pub activation: Activation,
    /// Whether runs may give each zero point.
    pub x_zero: bool,
    pub w_zero: bool,
    /// Whether every run has packed weights, and aligned rows of `x`.
    pub is_prepared: bool,
    /// k and n.
    pub in_features: i64,
    pub out_features: i64,
    pub max_rows: Bound,
    pub forced: Forced,
}

/// What a layer has besides its input and output.
#[derive(Clone, Copy, Debug, Default)]
pub struct Layer {
    /// (n, k)
    pub w: Tensor,
    /// (n), int32: the sum of each row of `w`. Packed weights have them.
    pub w_sums: Option<Tensor>,
    pub bias: Option<Tensor>,
    pub x_scaling: Scaling,
    pub w_scaling: Scaling,
    pub out_scaling: Scaling,
}

/// A row or channel is bad if a tensor gives it a zero point outside its type, or an output scale
/// that cannot divide. It is reported, and becomes NaN, or zero in an integer output.
#[derive(Default)]
pub struct LinearArgs {
    /// (m, k)
    pub x: Tensor,
    pub layer: Layer,
    /// (m, n)
    pub out: Tensor,
    /// (m), of a floating type. A NaN marks a row that is bad already, and has been reported.
    pub spoiled: Option<Tensor>,
}

/// The least and the greatest difference between a value of `dtype` and its zero point.
fn differences(dtype: DType, has_zero: bool) -> [i64; 2] {
    if has_zero { [-255, 255] } else { range(dtype).into_inner().into() }
}

impl Linear {
    pub fn validated(self) -> Result<Self> {
        check_byte("x_dtype", self.x_dtype)?;
        check_byte("w_dtype", self.w_dtype)?;
        let out = self.out_dtype;
        ensure!(
            Unsupported: is_byte(out) || matches!(out, DType::I32 | DType::F32 | DType::F16 | DType::BF16),
            "out_dtype is {out}, but must be float32, float16, bfloat16, int32, int8 or uint8"
        );
        ensure!(
            out != DType::I32 || self.activation == Activation::None,
            "activation is set, but an int32 output is the bare sum"
        );
        check_length("in_features", self.in_features)?;
        check_length("out_features", self.out_features)?;
        check_length("max_rows", self.max_rows.most().unwrap_or(0))?;
        if self.w_zero {
            self.max_rows.required("a zero point of the weights")?;
        }
        self.check_overflow()?;
        Ok(self)
    }

    /// The largest k at which no sum can leave int32.
    fn longest_sum(&self) -> i64 {
        let weights = differences(self.w_dtype, self.w_zero);
        let terms = differences(self.x_dtype, self.x_zero).map(|x| weights.map(|w| x * w));
        let fit = |term: i64| i64::from(if term < 0 { i32::MIN } else { i32::MAX }) / term;
        terms.into_iter().flatten().filter(|&term| term != 0).map(fit).fold(i64::MAX, i64::min)
    }

    pub(super) fn check_overflow(&self) -> Result<()> {
        let with = |has_zero| if has_zero { " with a zero point" } else { "" };
        ensure!(
            self.in_features <= self.longest_sum(),
            "k (in_features) is {}, but a sum of more than {} products of {}{} and {}{} could \
             overflow int32",
            self.in_features,
            self.longest_sum(),
            self.x_dtype,
            with(self.x_zero),
            self.w_dtype,
            with(self.w_zero)
        );
        Ok(())
    }

    /// Checks a layer for an input of `rows` rows.
    pub(super) fn check_layer(&self, layer: &Layer, rows: i64) -> Result<()> {
        let (channels, out) = (self.out_features, self.out_dtype);
        layer.w.expect_dtype(self.w_dtype)?;
        layer.w.expect_shape(&[channels, self.in_features], "out_features, in_features")?;
        layer.x_scaling.check(Side::X, self.x_dtype, rows)?;
        layer.w_scaling.check(Side::W, self.w_dtype, channels)?;
        ensure!(
            self.x_zero || !layer.x_scaling.has_zero(),
            "x_zero is given, but the plan's features lack RADDLE_LINEAR_X_ZERO"
        );
        ensure!(
            self.w_zero || !layer.w_scaling.has_zero(),
            "w_zero is given, but the plan's features lack RADDLE_LINEAR_W_ZERO"
        );
        if let Some(bias) = &layer.bias {
            ensure!(out != DType::I32, "bias is given, but an int32 output is the bare sum");
            check_real("bias", bias.dtype)?;
            Side::W.check_vector(bias, channels)?;
        }
        ensure!(
            is_byte(out) || !(layer.out_scaling.has_scale() || layer.out_scaling.has_zero()),
            "out_scale or out_zero is given, but they are for 8-bit output, and out_dtype is {out}"
        );
        layer.out_scaling.check(Side::Out, out, channels)
    }
}

impl Layer {
    pub fn tensors(&self) -> impl Iterator<Item = &Tensor> + Clone {
        let scalings = [&self.x_scaling, &self.w_scaling, &self.out_scaling];
        let own = [&self.w].into_iter().chain(&self.w_sums).chain(&self.bias);
        own.chain(scalings.into_iter().flat_map(Scaling::tensors))
    }
}

impl Operation for Linear {
    type Args = LinearArgs;

    fn check(&self, args: &LinearArgs) -> Result<()> {
        let [rows, _] = args.x.dims("rows, in_features")?;
        args.x.expect_dtype(self.x_dtype)?;
        args.x.expect_shape(&[rows, self.in_features], "rows, in_features")?;
        self.max_rows.check("x's row count", rows)?;
        check_length("x's row count", rows)?;
        self.check_layer(&args.layer, rows)?;
        args.out.expect_dtype(self.out_dtype)?;
        args.out.expect_shape(&[rows, self.out_features], "rows, out_features")
    }

    fn inputs(args: &LinearArgs) -> impl Iterator<Item = &Tensor> {
        [&args.x].into_iter().chain(args.layer.tensors()).chain(&args.spoiled)
    }

    fn outputs(args: &LinearArgs) -> impl Iterator<Item = &Tensor> {
        [&args.out].into_iter()
    }
}
