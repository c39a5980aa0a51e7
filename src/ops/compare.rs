//! How close two batches of states are, row by row.

use super::{Bound, Operation, check_states};
use crate::dtype::DType;
use crate::error::{Result, ensure};
use crate::tensor::Tensor;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Metric {
    /// F = |⟨a|b⟩|² / (‖a‖² ‖b‖²), clamped to [0, 1].
    Fidelity,
    /// √(1 - F)
    TraceDistance,
}

#[derive(Clone, Debug)]
pub struct Compare {
    pub metric: Metric,
    pub a_dtype: DType,
    pub b_dtype: DType,
    pub max_rows: Bound,
    pub max_width: Bound,
}

#[derive(Default)]
pub struct CompareArgs {
    /// Each (rows, width)
    pub a: Tensor,
    pub b: Tensor,
    /// (rows), f64
    pub output: Tensor,
}

impl Compare {
    pub fn validated(self) -> Result<Self> {
        check_states("a_dtype", self.a_dtype)?;
        check_states("b_dtype", self.b_dtype)?;
        Ok(self)
    }
}

impl Operation for Compare {
    type Args = CompareArgs;

    fn check(&self, args: &CompareArgs) -> Result<()> {
        let [rows, width] = args.a.dims("rows, width")?;
        args.a.expect_dtype(self.a_dtype)?;
        ensure!(width > 0, "a's width is 0, but a state has at least 1 amplitude");
        self.max_rows.check("a's row count", rows)?;
        self.max_width.check("a's width", width)?;
        args.b.expect_dtype(self.b_dtype)?;
        args.b.expect_shape(&[rows, width], "rows, width")?;
        args.output.expect_dtype(DType::F64)?;
        args.output.expect_shape(&[rows], "rows")
    }

    fn inputs(args: &CompareArgs) -> impl Iterator<Item = &Tensor> {
        [&args.a, &args.b].into_iter()
    }

    fn outputs(args: &CompareArgs) -> impl Iterator<Item = &Tensor> {
        [&args.output].into_iter()
    }
}
