//! The fidelities of all pairs of states, from the states or from the features of product states.

use super::encode::{Family, Method, Scalars};
use super::{Bound, Operation, check_states};
use crate::dtype::DType;
use crate::error::{Result, ensure};
use crate::tensor::Tensor;

/// What the rows of `a` and `b` are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    States,
    /// One feature for each qubit, of any number of qubits.
    Features {
        method: Method,
        reps: u32,
    },
}

#[derive(Clone, Debug)]
pub struct Gram {
    pub source: Source,
    pub input_dtype: DType,
    pub out_dtype: DType,
    pub max_rows: Bound,
    pub max_width: Bound,
}

#[derive(Default)]
pub struct GramArgs {
    /// (rows, width)
    pub a: Tensor,
    /// (columns, width). Without it, the matrix is the symmetric one of `a` with itself.
    pub b: Option<Tensor>,
    /// (rows, columns)
    pub output: Tensor,
    pub scalars: Scalars,
}

impl Source {
    /// `reps` is 0 for the method's default.
    pub fn features(method: Method, reps: u32) -> Result<Self> {
        ensure!(
            Unsupported: method.family() == Family::Product,
            "method is {method}, but only product methods have a Gram matrix straight from the \
             features: encode them first"
        );
        Ok(Self::Features { method, reps: method.reps(reps)? })
    }
}

impl Gram {
    /// The type of the output, unless the caller names another.
    pub fn usual_output(input: DType) -> DType {
        if input.is_double() { DType::F64 } else { DType::F32 }
    }

    pub fn validated(self) -> Result<Self> {
        let (input, output) = (self.input_dtype, self.out_dtype);
        match self.source {
            Source::States => {
                check_states("input_dtype", input)?;
                ensure!(
                    Unsupported: output == input.part(),
                    "out_dtype is {output}, but the Gram matrix of {input} states is {}",
                    input.part()
                );
            }
            Source::Features { method, .. } => {
                method.check_input(input)?;
                ensure!(
                    Unsupported: matches!(output, DType::F32 | DType::F64),
                    "out_dtype is {output}, but must be float32 or float64"
                );
            }
        }
        Ok(self)
    }
}

impl GramArgs {
    /// The tensor whose rows are the matrix's columns.
    pub fn right(&self) -> &Tensor {
        self.b.as_ref().unwrap_or(&self.a)
    }
}

impl Operation for Gram {
    type Args = GramArgs;

    fn check(&self, args: &GramArgs) -> Result<()> {
        let [rows, width] = args.a.dims("rows, width")?;
        args.a.expect_dtype(self.input_dtype)?;
        ensure!(width > 0, "a's width is 0, but a row holds at least 1 value");
        self.max_rows.check("a's row count", rows)?;
        self.max_width.check("a's width", width)?;
        let [columns, _] = args.right().dims("columns, width")?;
        args.right().expect_dtype(self.input_dtype)?;
        args.right().expect_shape(&[columns, width], "columns, width")?;
        self.max_rows.check("b's row count", columns)?;
        args.output.expect_dtype(self.out_dtype)?;
        args.output.expect_shape(&[rows, columns], "rows, columns")?;
        if let Source::Features { method, .. } = self.source {
            return args.scalars.check(method);
        }
        ensure!(
            args.scalars == Scalars::default(),
            "scale, offset or alpha is given, but they apply to features, and the plan is for states"
        );
        Ok(())
    }

    fn inputs(args: &GramArgs) -> impl Iterator<Item = &Tensor> {
        [&args.a].into_iter().chain(&args.b)
    }

    fn outputs(args: &GramArgs) -> impl Iterator<Item = &Tensor> {
        [&args.output].into_iter()
    }
}
