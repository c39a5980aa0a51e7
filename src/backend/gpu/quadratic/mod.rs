//! The quadratic-phase family on the GPU: its launches, pass by pass.

mod passes;

use super::Gpu;
use super::driver::Function;
use super::params::{
    Divisor, ENCODE_THREADS, Pass, QUADRATIC_PAIRS, QUADRATIC_TILE_LOG2, QuadraticParams,
};
use super::tiled::Tile;
use crate::backend::device::{Executor, Loan};
use crate::error::Result;
use crate::ops::choice::{Choice, Kernel};
use crate::ops::encode::{Encode, EncodeArgs, Method};

/// Rows of so many bytes in all go through their passes together, and stay in L2 between them.
const BATCH_BYTES: u64 = 16 << 20;

pub struct QuadraticKernel {
    gpu: Gpu,
    function: Function,
    passes: Vec<Pass>,
}

/// A thread holds 16 places of one row, even of a shorter one.
fn tile_for(qubits: u32) -> Tile {
    let log2 = qubits.clamp(4, QUADRATIC_TILE_LOG2);
    Tile { log2, rows: 1 << (QUADRATIC_TILE_LOG2 - log2) }
}

/// A word for each place, and then each row's coefficients and constant.
fn shared_bytes(op: &Encode, qubits: u32) -> u32 {
    let Tile { log2, rows } = tile_for(qubits);
    let coefficients = rows * (log2 * (log2 + 1) / 2 + 1);
    16 * ENCODE_THREADS * 8 + coefficients * op.output_dtype.part().size() as u32
}

impl QuadraticKernel {
    pub fn load(gpu: &Gpu, op: &Encode) -> Result<Self> {
        let name = format!("quadratic_{}", op.output_dtype.part());
        // Every plan shares the function's limit, so each asks for the most that any needs.
        let function = gpu.driver.load("quadratic", &name, shared_bytes(op, 1))?;
        Ok(Self { gpu: gpu.clone(), function, passes: passes::passes(op) })
    }

    fn batch_rows(&self, op: &Encode, rows: i64) -> i64 {
        let fitting =
            (u64::from(super::knob("BATCH", 16)) << 20) / (op.output_dtype.size() << op.qubits);
        if self.passes.len() == 1 || fitting == 0 { rows } else { fitting as i64 }
    }
}

impl Executor<Encode> for QuadraticKernel {
    fn workspace_bytes(&self, _: &Encode) -> Result<u64> {
        Ok(0)
    }

    fn choose(&self, _: &Encode, _: &EncodeArgs) -> Result<Choice> {
        let resident = self.passes.len() == 1;
        Ok(Choice::plain(
            if resident { Kernel::QuadraticResident } else { Kernel::QuadraticPasses },
            0,
        ))
    }

    unsafe fn run(&self, op: &Encode, args: &EncodeArgs, _: Choice, loan: Loan) -> Result<()> {
        let (rows, qubits) = (args.input.shape()[0], op.qubits);
        let mut pair_counts = [0; QUADRATIC_PAIRS];
        pair_counts[..op.pairs.counts().len()].copy_from_slice(op.pairs.counts());
        // One diagonal stands between iqp's two transforms. Elsewhere there is one for each.
        let size = op.amplitudes() as f64;
        let gain = 1.0 / if op.method == Method::Iqp { size } else { size.sqrt() };
        let terms = Divisor::new((qubits * (qubits + 1) / 2).into());
        let batch_rows = self.batch_rows(op, rows);
        for first in (0..rows).step_by(batch_rows as usize) {
            let batch = first..rows.min(first + batch_rows);
            let (launch, encode) =
                tile_for(qubits).launch((op, args), batch, shared_bytes(op, qubits), loan)?;
            for &pass in &self.passes {
                let params = QuadraticParams { encode, pass, terms, gain, pair_counts };
                // SAFETY: the kernel takes these parameters, whose memory the caller vouches for.
                unsafe { self.gpu.launch(self.function, launch, &params, loan.stream) }?;
            }
        }
        Ok(())
    }
}
