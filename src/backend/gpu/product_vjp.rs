//! The gradient of the product methods on the GPU.

use super::Gpu;
use super::driver::{Block, Function, Launch};
use super::params::{
    BadRowPolicy, Circuit, Data, ENCODE_THREADS, PRODUCT_VJP_FACTORS, PRODUCT_VJP_TILE_LOG2,
    ProductVjpParams,
};
use super::pieces::Cutter;
use crate::backend::device::{Executor, Loan};
use crate::error::Result;
use crate::ops::choice::{Choice, Kernel};
use crate::ops::vjp::{Vjp, VjpArgs};

const BLOCK: Block = Block { threads: ENCODE_THREADS, shared_bytes: 0 };

pub struct ProductVjpKernel {
    gpu: Gpu,
    function: Function,
    cutter: Cutter,
}

impl ProductVjpKernel {
    pub fn load(gpu: &Gpu, Vjp(op): &Vjp) -> Result<Self> {
        let function = gpu.driver.load("product_vjp", "product_vjp", 0)?;
        // A piece has a sum for each qubit.
        let cutter = Cutter {
            processors: gpu.card.processors,
            shortest: 1 << PRODUCT_VJP_TILE_LOG2,
            piece_bytes: 8 * u64::from(op.qubits),
        };
        Ok(Self { gpu: gpu.clone(), function, cutter })
    }
}

impl Executor<Vjp> for ProductVjpKernel {
    fn workspace_bytes(&self, Vjp(op): &Vjp) -> Result<u64> {
        Ok(self.cutter.workspace_bytes(op.max_rows, op.amplitudes()))
    }

    fn choose(&self, Vjp(op): &Vjp, args: &VjpArgs) -> Result<Choice> {
        Ok(self.cutter.choice(Kernel::ProductVjp, args.input.shape()[0], op.amplitudes()))
    }

    unsafe fn run(&self, Vjp(op): &Vjp, args: &VjpArgs, choice: Choice, loan: Loan) -> Result<()> {
        let (rows, pieces) = (args.input.shape()[0], choice.splits);
        let tile_log2 = op.qubits.min(PRODUCT_VJP_TILE_LOG2);
        let rows_log2 =
            (PRODUCT_VJP_FACTORS / op.qubits).ilog2().min(PRODUCT_VJP_TILE_LOG2 - tile_log2);
        let params = ProductVjpParams {
            data: Data::new(&args.input, &args.scalars),
            grad_states: (&args.grad_states).into(),
            grad_input: (&args.grad_input).into(),
            bad_rows: BadRowPolicy::new(op.bad_rows, loan),
            circuit: Circuit::new(op, &args.scalars),
            rows,
            sums: loan.workspace as u64,
            tile_log2,
            rows_log2,
            pieces,
            joins: false,
        };
        let groups = (rows as u128).div_ceil(1 << rows_log2);
        // SAFETY: the kernel takes these parameters, whose memory the caller vouches for. The
        // pieces' sums fit in the workspace that `choose` asked for.
        unsafe {
            let launch = Launch::new(groups * u128::from(pieces), BLOCK, self.gpu.card)?;
            self.gpu.launch(self.function, launch, &params, loan.stream)?;
            if pieces > 1 {
                let params = ProductVjpParams { joins: true, ..params };
                self.gpu.launch(
                    self.function,
                    Launch::new(groups, BLOCK, self.gpu.card)?,
                    &params,
                    loan.stream,
                )?;
            }
        }
        Ok(())
    }
}
