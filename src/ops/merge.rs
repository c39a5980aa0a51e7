//! Merging attention results that were computed over different keys.

use smallvec::SmallVec;

use super::attention::{OUT_AXES, check_head_dim};
use super::{Bound, Operation, check_float};
use crate::dtype::DType;
use crate::error::{Result, ensure};
use crate::tensor::Tensor;

/// A description. Only `validated` makes one fit for a plan.
#[derive(Clone, Debug)]
pub struct Merge {
    pub part_dtype: DType,
    pub out_dtype: DType,
    pub value_dim: i64,
    pub max_parts: i64,
    /// Batch times queries times heads.
    pub max_rows: Bound,
}

#[derive(Default)]
pub struct MergeArgs {
    /// Each part's output and LSE, in the order of merging.
    pub parts: SmallVec<[[Tensor; 2]; 8]>,
    pub out: Tensor,
    pub lse: Option<Tensor>,
}

/// The bound on parts that a plan gets by default. So many never need a workspace.
pub const DEFAULT_MAX_PARTS: i64 = 32;
pub const MAX_PARTS: i64 = 1 << 20;

impl Merge {
    pub fn validated(self) -> Result<Self> {
        check_float("part_dtype", self.part_dtype)?;
        check_float("out_dtype", self.out_dtype)?;
        check_head_dim("value_dim", self.value_dim)?;
        check_part_count("max_parts", self.max_parts)?;
        if self.max_parts > DEFAULT_MAX_PARTS {
            self.max_rows.required("merging more than 32 parts")?;
        }
        Ok(self)
    }
}

pub fn check_part_count(field: &str, parts: i64) -> Result<()> {
    ensure!((1..=MAX_PARTS).contains(&parts), "{field} is {parts}, but must be from 1 to 2^20");
    Ok(())
}

impl MergeArgs {
    /// Batch times queries times heads.
    pub fn rows(&self) -> Result<i64> {
        let [batch, q_len, heads, _] = self.out.dims(OUT_AXES)?;
        Ok(batch * q_len * heads)
    }
}

impl Operation for Merge {
    type Args = MergeArgs;

    fn check(&self, args: &MergeArgs) -> Result<()> {
        let [batch, q_len, heads, _] = args.out.dims(OUT_AXES)?;
        let shape = [batch, q_len, heads, self.value_dim];
        let (parts, most) = (args.parts.len() as i64, self.max_parts);
        ensure!(parts <= most, "parts is {parts}, but the plan's max_parts is {most}");
        self.max_rows.check("out's batch times q_len times heads", args.rows()?)?;
        args.out.expect_dtype(self.out_dtype)?;
        args.out.expect_shape(&shape, OUT_AXES)?;
        let check_lse = |lse: &Tensor| {
            lse.expect_dtype(DType::F32)?;
            lse.expect_shape(&[batch, heads, q_len], "batch, heads, q_len")
        };
        for [out, lse] in &args.parts {
            out.expect_dtype(self.part_dtype)?;
            out.expect_shape(&shape, OUT_AXES)?;
            check_lse(lse)?;
        }
        args.lse.iter().try_for_each(check_lse)
    }

    fn inputs(args: &MergeArgs) -> impl Iterator<Item = &Tensor> {
        args.parts.iter().flatten()
    }

    fn outputs(args: &MergeArgs) -> impl Iterator<Item = &Tensor> {
        [&args.out].into_iter().chain(&args.lse)
    }
}
