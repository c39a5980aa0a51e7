//! The gradient of a loss with respect to an encoding's input, from that with respect to its states.

use super::Operation;
use super::encode::{Encode, Family, Scalars};
use crate::dtype::DType;
use crate::error::{Result, ensure};
use crate::tensor::Tensor;

/// The gradient of this encoding, which is amplitude or of the product family.
#[derive(Clone, Debug)]
pub struct Vjp(pub Encode);

#[derive(Default)]
pub struct VjpArgs {
    /// (rows, width)
    pub input: Tensor,
    /// (rows, 2^qubits): g, where dL = Re⟨g, dψ⟩.
    pub grad_states: Tensor,
    /// (rows, width)
    pub grad_input: Tensor,
    pub scalars: Scalars,
}

impl Vjp {
    pub fn new(encode: Encode) -> Result<Self> {
        let method = encode.method;
        ensure!(
            Unsupported: matches!(method.family(), Family::Normalise | Family::Product),
            "method is {method}, but only amplitude and the product methods have a gradient"
        );
        ensure!(Unsupported: !encode.sharded, "features asks for shards, but a gradient has none");
        Ok(Self(encode))
    }
}

impl Operation for Vjp {
    type Args = VjpArgs;

    fn check(&self, args: &VjpArgs) -> Result<()> {
        let rows = self.0.check_input(&args.input, &args.scalars)?;
        args.grad_states.expect_dtype(self.0.out_dtype)?;
        args.grad_states.expect_shape(&[rows, self.0.amplitudes()], "rows, 2^qubits")?;
        let (dtype, complex) = (args.grad_input.dtype, self.0.input_dtype.is_complex());
        let floats = [DType::F16, DType::BF16, DType::F32, DType::F64];
        ensure!(
            floats.contains(&dtype.part()) && dtype.is_complex() == complex,
            "grad_input is {dtype}, but for {} input must be {}",
            self.0.input_dtype,
            if complex {
                "complex64 or complex128"
            } else {
                "float16, bfloat16, float32 or float64"
            }
        );
        args.grad_input.expect_shape(args.input.shape(), "rows, width")
    }

    fn inputs(args: &VjpArgs) -> impl Iterator<Item = &Tensor> {
        [&args.input, &args.grad_states].into_iter()
    }

    fn outputs(args: &VjpArgs) -> impl Iterator<Item = &Tensor> {
        [&args.grad_input].into_iter()
    }
}
