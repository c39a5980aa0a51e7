//! Rows of floats to 8 bits: saturate(round_half_even(x / scale) + zero), in float32.

use super::scaling::{Scaling, Side};
use super::{check_byte, check_length, check_real};
use crate::dtype::DType;
use crate::error::{Result, ensure};
use crate::ops::{Bound, Operation};
use crate::tensor::Tensor;

/// Where a row's scale and zero point come from. A scale that is worked out is rounded once to
/// float32. It is 1 for a row of zeros, and otherwise at least the least normal float32.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    /// The scale is the greatest magnitude over 127, and the zero point 0.
    Symmetric,
    /// With 0 counted among the row's values, the scale is (greatest - least) / 255. The zero point
    /// is the type's least value + round_half_even(-least / scale).
    Asymmetric,
    Given,
}

#[derive(Clone, Debug)]
pub struct Quantise {
    pub rule: Rule,
    pub input_dtype: DType,
    pub output_dtype: DType,
    pub max_rows: Bound,
}

/// A row is bad if its given scaling is unfit, or else if it holds a NaN or an infinity as float32.
/// Its output and zero point become 0, and its scale NaN.
pub struct QuantiseArgs {
    /// Both (rows, width).
    pub input: Tensor,
    pub output: Tensor,
    pub given: Scaling,
    /// (rows), float32.
    pub scales: Option<Tensor>,
    /// (rows), of the output's type.
    pub zeros: Option<Tensor>,
}

impl Quantise {
    pub fn validated(self) -> Result<Self> {
        check_real("input_dtype", self.input_dtype)?;
        check_byte("output_dtype", self.output_dtype)?;
        ensure!(
            self.rule != Rule::Symmetric || self.output_dtype == DType::I8,
            "output_dtype is {}, but the symmetric rule gives int8",
            self.output_dtype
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
        args.output.expect_dtype(self.output_dtype)?;
        args.output.expect_shape(&shape, "the rows and width of input")?;
        for (found, dtype) in [(&args.scales, DType::F32), (&args.zeros, self.output_dtype)] {
            if let Some(found) = found {
                found.expect_dtype(dtype)?;
                found.expect_shape(&[rows], "rows")?;
            }
        }
        if self.rule == Rule::Given {
            return args.given.check(Side::Given, self.output_dtype, rows);
        }
        ensure!(
            !(args.given.has_scale() || args.given.has_zero()),
            "scale or zero is given, but the plan's rule works them out"
        );
        ensure!(args.scales.is_some(), "scales is absent, but the plan's rule works them out");
        ensure!(
            self.rule == Rule::Symmetric || args.zeros.is_some(),
            "zeros is absent, but the asymmetric rule works them out"
        );
        Ok(())
    }

    fn inputs(args: &QuantiseArgs) -> impl Iterator<Item = &Tensor> + Clone {
        [&args.input].into_iter().chain(args.given.tensors())
    }

    fn outputs(args: &QuantiseArgs) -> impl Iterator<Item = &Tensor> + Clone {
        [&args.output].into_iter().chain(&args.scales).chain(&args.zeros)
    }
}
