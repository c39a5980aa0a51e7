//! What the GPU works out from rows' norms and inner products: the metrics, and the shards and the
//! gradient of amplitude encoding.

use super::Gpu;
use super::driver::{Block, Function, Launch};
use super::params::{
    BadRowPolicy, Data, ENCODE_THREADS, Matrix, OVERLAP_BATCH, OVERLAP_BYTES, OverlapParams, View,
};
use super::pieces::Cutter;
use crate::backend::device::{Executor, Loan};
use crate::error::Result;
use crate::ops::choice::{Choice, Kernel};
use crate::ops::compare::{Compare, CompareArgs, Metric};
use crate::ops::encode::{BadRows, Encode, EncodeArgs, Scalars};
use crate::ops::vjp::{Vjp, VjpArgs};
use crate::tensor::Tensor;

const BLOCK: Block = Block { threads: ENCODE_THREADS, shared_bytes: 0 };
const SHORTEST_PIECE: i64 = 4096;
/// The batches that a thread reads of a row which is long enough. With fewer, the sum across
/// threads outweighs the reading.
const THREAD_BATCHES: u32 = 4;

/// What is made of the sums.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Task {
    Metric,
    /// A shard's first run.
    Squares,
    /// A shard's second run, which is given its sums.
    Shard,
    Gradient,
}

pub struct OverlapKernels {
    gpu: Gpu,
    pieces: Function,
    /// In the order of `Task`.
    tasks: [Function; 4],
    cutter: Cutter,
}

impl OverlapKernels {
    pub fn load(gpu: &Gpu) -> Result<Self> {
        let load = |name: &str| gpu.driver.load("overlap", &format!("overlap_{name}"), 0);
        Ok(Self {
            gpu: gpu.clone(),
            pieces: load("pieces")?,
            tasks: [load("metric")?, load("squares")?, load("shard")?, load("gradient")?],
            cutter: Cutter {
                processors: gpu.card.processors,
                shortest: SHORTEST_PIECE,
                piece_bytes: OVERLAP_BYTES.into(),
            },
        })
    }

    /// The parameters for summing `length` columns of `a`, with nothing else to read or write.
    fn params(
        &self,
        a: &Tensor,
        scalars: &Scalars,
        length: i64,
        bad_rows: BadRows,
        loan: Loan,
    ) -> OverlapParams {
        let rows = a.shape()[0];
        let batches = (length as u64).div_ceil(OVERLAP_BATCH.into()).next_power_of_two();
        // Up to 8 threads share even a short row, so that their reads are neighbours.
        let threads = (batches / u64::from(THREAD_BATCHES)).max(batches.min(8));
        OverlapParams {
            a: Data::new(a, scalars),
            b: Matrix::ABSENT,
            output: Matrix::ABSENT,
            norms: Matrix::ABSENT,
            squares: View::default(),
            bad_rows: BadRowPolicy::new(bad_rows, loan),
            rows,
            length,
            pad_with: scalars.pad_with,
            first_amplitude: 0,
            sums: loan.workspace as u64,
            pieces: self.cutter.pieces(rows, length),
            row_threads_log2: threads.min(ENCODE_THREADS.into()).ilog2(),
            adjusts: scalars.affine().is_some() || scalars.pad_with != 0.0,
            distance: false,
        }
    }

    /// # Safety
    /// All that `params` names is valid until the stream has passed the run, and its `sums` have
    /// the room that `choice` asks for.
    unsafe fn launch(&self, task: Task, params: &OverlapParams, loan: Loan) -> Result<()> {
        let threads = (params.rows as u128) << params.row_threads_log2;
        let for_rows = Launch::new(threads.div_ceil(ENCODE_THREADS.into()), BLOCK, self.gpu.card)?;
        let for_pieces = Launch::new(
            u128::from(for_rows.blocks) * u128::from(params.pieces),
            BLOCK,
            self.gpu.card,
        )?;
        let last = if matches!(task, Task::Shard | Task::Gradient) { for_pieces } else { for_rows };
        // SAFETY: both kernels take these parameters, which the caller vouches for.
        unsafe {
            if params.pieces > 1 && task != Task::Shard {
                self.gpu.launch(self.pieces, for_pieces, params, loan.stream)?;
            }
            self.gpu.launch(self.tasks[task as usize], last, params, loan.stream)
        }
    }
}

// A row of more than one piece has whole blocks.
const _: () =
    assert!(2 * SHORTEST_PIECE >= (ENCODE_THREADS * OVERLAP_BATCH * THREAD_BATCHES) as i64);

impl Executor<Compare> for OverlapKernels {
    fn workspace_bytes(&self, op: &Compare) -> Result<u64> {
        Ok(self.cutter.workspace_bytes(op.max_rows, op.max_width.most().unwrap_or(i64::MAX)))
    }

    fn choose(&self, _: &Compare, args: &CompareArgs) -> Result<Choice> {
        Ok(self.cutter.choice(Kernel::Overlap, args.a.shape()[0], args.a.shape()[1]))
    }

    unsafe fn run(&self, op: &Compare, args: &CompareArgs, _: Choice, loan: Loan) -> Result<()> {
        let params = OverlapParams {
            b: (&args.b).into(),
            output: (&args.output).into(),
            distance: op.metric == Metric::TraceDistance,
            ..self.params(&args.a, &Scalars::default(), args.a.shape()[1], BadRows::Nan, loan)
        };
        // SAFETY: the caller vouches for the tensors and the workspace.
        unsafe { self.launch(Task::Metric, &params, loan) }
    }
}

impl Executor<Encode> for OverlapKernels {
    fn workspace_bytes(&self, op: &Encode) -> Result<u64> {
        Ok(self.cutter.workspace_bytes(op.max_rows, op.amplitudes()))
    }

    fn choose(&self, _: &Encode, args: &EncodeArgs) -> Result<Choice> {
        match args.local_squares {
            Some(_) => {
                Ok(self.cutter.choice(Kernel::Overlap, args.input.shape()[0], args.shard.count))
            }
            None => Ok(Choice::plain(Kernel::Overlap, 0)),
        }
    }

    unsafe fn run(&self, op: &Encode, args: &EncodeArgs, _: Choice, loan: Loan) -> Result<()> {
        let params = OverlapParams {
            output: (&args.output).into(),
            norms: (&args.norms).into(),
            squares: (&args.local_squares.or(args.total_squares)).into(),
            first_amplitude: args.shard.first,
            ..self.params(&args.input, &args.scalars, args.shard.count, op.bad_rows, loan)
        };
        let task = if args.local_squares.is_some() { Task::Squares } else { Task::Shard };
        // SAFETY: the caller vouches for the tensors and the workspace.
        unsafe { self.launch(task, &params, loan) }
    }
}

impl Executor<Vjp> for OverlapKernels {
    fn workspace_bytes(&self, Vjp(op): &Vjp) -> Result<u64> {
        Ok(self.cutter.workspace_bytes(op.max_rows, op.amplitudes()))
    }

    fn choose(&self, Vjp(op): &Vjp, args: &VjpArgs) -> Result<Choice> {
        Ok(self.cutter.choice(Kernel::Overlap, args.input.shape()[0], op.amplitudes()))
    }

    unsafe fn run(&self, Vjp(op): &Vjp, args: &VjpArgs, _: Choice, loan: Loan) -> Result<()> {
        let params = OverlapParams {
            b: (&args.grad_states).into(),
            output: (&args.grad_input).into(),
            ..self.params(&args.input, &args.scalars, op.amplitudes(), op.bad_rows, loan)
        };
        // SAFETY: the caller vouches for the tensors and the workspace.
        unsafe { self.launch(Task::Gradient, &params, loan) }
    }
}
