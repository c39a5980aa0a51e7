//! What each operation means: its description, its checks and its planning arithmetic.
#![forbid(unsafe_code)]

pub mod append;
pub mod attention;
pub mod choice;
pub mod compare;
pub mod encode;
pub mod float8;
pub mod gram;
pub mod int8;
pub mod merge;
pub mod report;
pub mod stored;
pub mod vjp;

use crate::dtype::DType;
use crate::error::{Result, ensure};
use crate::overlap::{repeats_elements, share_bytes};
use crate::tensor::Tensor;

/// A checked description. A plan holds one, and checks each run's arguments against it.
pub trait Operation: Clone + Send + Sync + 'static {
    type Args;

    /// Checks types, shapes, bounds and host scalars.
    fn check(&self, args: &Self::Args) -> Result<()>;

    /// The tensors that a run reads.
    fn inputs(args: &Self::Args) -> impl Iterator<Item = &Tensor>;

    /// The tensors that a run writes.
    fn outputs(args: &Self::Args) -> impl Iterator<Item = &Tensor>;
}

/// Checks that what a run writes shares no memory with itself or with anything else. The first
/// `inputs` of the tensors are only read.
pub fn check_disjoint(tensors: &[&Tensor], inputs: usize) -> Result<()> {
    for (index, output) in tensors.iter().enumerate().skip(inputs) {
        let name = &output.name;
        ensure!(
            !repeats_elements(output),
            "{name} has shape {:?} and strides {:?}, so its elements overlap each other",
            output.shape(),
            output.strides()
        );
        for other in &tensors[..index] {
            ensure!(!share_bytes(output, other), "{name} overlaps {} in memory", other.name);
        }
    }
    Ok(())
}

/// The most that a plan's runs may hold of something.
#[derive(Clone, Copy, Debug)]
pub struct Bound {
    field: &'static str,
    most: Option<i64>,
}

impl Bound {
    pub const NONE: Self = Self { field: "", most: None };

    /// A `value` of 0 sets no bound.
    pub fn new(field: &'static str, value: i64) -> Result<Self> {
        ensure!(value >= 0, "{field} is {value}, but must be positive, or 0 for no bound");
        Ok(Self { field, most: (value > 0).then_some(value) })
    }

    pub fn field(self) -> &'static str {
        self.field
    }

    pub fn most(self) -> Option<i64> {
        self.most
    }

    /// The bound, for a plan that `purpose` obliges to have one.
    pub fn required(self, purpose: &str) -> Result<i64> {
        ensure!(self.most.is_some(), "{} is 0, but {purpose} needs that bound", self.field);
        Ok(self.most.unwrap_or_default())
    }

    pub fn check(self, what: &str, value: i64) -> Result<()> {
        let (field, most) = (self.field, self.most.unwrap_or(i64::MAX));
        ensure!(value <= most, "{what} is {value}, but the plan's {field} is {most}");
        Ok(())
    }
}

/// Checks a type that attention and its merge read or write.
fn check_float(field: &str, dtype: DType) -> Result<DType> {
    ensure!(
        Unsupported: matches!(dtype, DType::F32 | DType::F16 | DType::BF16),
        "{field} is {dtype}, but must be float32, float16 or bfloat16"
    );
    Ok(dtype)
}

fn check_states(field: &str, dtype: DType) -> Result<()> {
    ensure!(
        Unsupported: dtype.holds_states(),
        "{field} is {dtype}, but states are complex64, complex128, float32 or float64"
    );
    Ok(())
}

fn check_finite(field: &str, value: Option<f64>) -> Result<()> {
    let value = value.unwrap_or_default();
    ensure!(value.is_finite(), "{field} is {value}, but must be finite");
    Ok(())
}
