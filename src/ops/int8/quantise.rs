//! Rows of floats to 8 bits: saturate(round_half_even(x / scale) + zero), in float32. An 8-bit float
//! has no zero point, and is the nearest to x / scale.

use super::scaling::{Scaling, Side, Value};
use super::{check_byte, check_length, check_real};
use crate::dtype::DType;
use crate::error::{Result, ensure};
use crate::ops::float8::{blocked, is_scale};
use crate::ops::{Bound, Operation};
use crate::tensor::Tensor;

/// Where a row's scale and zero point come from. A scale that is worked out is rounded once to
/// float32. It is 1 for a row of zeros, and otherwise at least the least normal float32.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    /// The scale is the greatest magnitude over 127, or the largest 8-bit float, and the zero point 0.
    Symmetric,
    /// With 0 counted among the row's values, the scale is (greatest - least) / 255. The zero point
    /// is the type's least value + round_half_even(-least / scale).
    Asymmetric,
    Given,
    /// Each 32 values of a row get the least E8M0 scale that holds them.
    Blocks,
}

#[derive(Clone, Debug)]
pub struct Quantise {
    pub rule: Rule,
    pub input_dtype: DType,
    pub out_dtype: DType,
    pub max_rows: Bound,
}

/// A row is bad if its given scaling is unfit, or else if it holds a NaN or an infinity as float32.
/// Its output and zero point become 0, or NaN in a float, and its scale NaN.
#[derive(Default)]
pub struct QuantiseArgs {
    /// Both (rows, width).
    pub input: Tensor,
    pub output: Tensor,
    pub given: Scaling,
    /// (rows) of float32, or (rows, blocks) of E8M0.
    pub scales: Option<Tensor>,
    /// (rows), of the output's type.
    pub zeros: Option<Tensor>,
}

impl Quantise {
    pub fn validated(self) -> Result<Self> {
        check_real("input_dtype", self.input_dtype)?;
        let dtype = self.out_dtype;
        if dtype.is_float8() {
            ensure!(
                self.rule != Rule::Asymmetric,
                "out_dtype is {dtype}, but the asymmetric rule gives integers"
            );
            return Ok(self);
        }
        ensure!(
            self.rule != Rule::Blocks,
            "out_dtype is {dtype}, but the rule for blocks gives 8-bit floats"
        );
        check_byte("out_dtype", self.out_dtype)?;
        ensure!(
            self.rule != Rule::Symmetric || self.out_dtype == DType::I8,
            "out_dtype is {}, but the symmetric rule gives int8",
            self.out_dtype
        );
        Ok(self)
    }
}

impl Operation for Quantise {
    type Args = QuantiseArgs;

    fn check(&self, args: &QuantiseArgs) -> Result<()> {
        let shape @ [rows, width] = args.input.dims("rows, width")?;
        args.input.expect_dtype(self.input_dtype)?;
        self.max_rows.check("input's row count", rows)?;
        check_length("input's row count", rows)?;
        check_length("input's width", width)?;
        args.output.expect_dtype(self.out_dtype)?;
        args.output.expect_shape(&shape, "the rows and width of input")?;
        if let (Some(scales), Rule::Blocks) = (&args.scales, self.rule) {
            scales.expect_dtype(DType::E8M0)?;
            scales.expect_shape(
                &[rows, blocked(&args.input, 1).last().unwrap_or(0)],
                "rows, blocks",
            )?;
        }
        let per_row = args.scales.as_ref().filter(|_| self.rule != Rule::Blocks);
        for (found, dtype) in [(per_row, DType::F32), (args.zeros.as_ref(), self.out_dtype)] {
            if let Some(found) = found {
                found.expect_dtype(dtype)?;
                found.expect_shape(&[rows], "rows")?;
            }
        }
        if self.out_dtype.is_float8() {
            let dtype = self.out_dtype;
            ensure!(
                args.zeros.is_none() && !args.given.has_zero(),
                "zero or zeros is given, but {dtype} has no zero point"
            );
            if let Value::Host(scale) = args.given.scale {
                ensure!(
                    is_scale(scale as f32),
                    "scale is {scale:?}, but must be positive and finite as a float32"
                );
            }
        }
        if self.rule == Rule::Given {
            return args.given.check(Side::Given, self.out_dtype, rows);
        }
        ensure!(
            !(args.given.has_scale() || args.given.has_zero()),
            "scale or zero is given, but the plan's rule works them out"
        );
        ensure!(args.scales.is_some(), "scales is absent, but the plan's rule works them out");
        ensure!(
            self.rule != Rule::Asymmetric || args.zeros.is_some(),
            "zeros is absent, but the asymmetric rule works them out"
        );
        Ok(())
    }

    fn inputs(args: &QuantiseArgs) -> impl Iterator<Item = &Tensor> {
        [&args.input].into_iter().chain(args.given.tensors())
    }

    fn outputs(args: &QuantiseArgs) -> impl Iterator<Item = &Tensor> {
        [&args.output].into_iter().chain(&args.scales).chain(&args.zeros)
    }
}
