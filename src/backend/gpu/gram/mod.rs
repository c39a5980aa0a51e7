//! Gram matrices on the GPU: the kernel that a plan's type and tier allow, and its launches.

mod schedule;

use self::schedule::{Schedule, Shape};
use super::driver::{Block, Function, Launch};
use super::params::{
    Circuit, Data, GRAM_DOUBLE_COLUMNS, GRAM_DOUBLE_ROWS, GRAM_DOUBLE_SHARED_BYTES,
    GRAM_GENERAL_SIDE, GRAM_HOPPER_SHARED_BYTES, GRAM_HOPPER_THREADS, GRAM_SPLIT_SHARED_BYTES,
    GRAM_SPLIT_SIDE, GRAM_THREADS, GramParams,
};
use super::{Gpu, Tier};
use crate::backend::device::{Executor, Loan};
use crate::dtype::DType;
use crate::error::Result;
use crate::ops::choice::{Choice, Kernel};
use crate::ops::encode::Method;
use crate::ops::gram::{Gram, GramArgs, Source};

pub struct GramKernels {
    gpu: Gpu,
    kernel: Kernel,
    function: Function,
    join: Function,
    block: Block,
    shape: Shape,
}

impl GramKernels {
    pub fn load(gpu: &Gpu, op: &Gram) -> Result<Self> {
        let real = op.output_dtype;
        let kernel = match (op.source, gpu.card.tier, real) {
            (Source::Features { .. }, ..) => Kernel::GramFeatures,
            (_, Tier::General, _) => Kernel::GramGeneral,
            (_, Tier::Hopper, DType::F32) if gpu.card.has_sm90a => Kernel::GramHopper,
            (_, _, DType::F32) => Kernel::GramSplit,
            _ => Kernel::GramDouble,
        };
        let general = format!("gram_general_{real}");
        let (stem, name, [tile_rows, tile_columns], shared_bytes) = match kernel {
            Kernel::GramSplit => {
                ("gram_split_sm80", "gram_split", [GRAM_SPLIT_SIDE; 2], GRAM_SPLIT_SHARED_BYTES)
            }
            Kernel::GramHopper => {
                ("gram_hopper_sm90a", "gram_hopper", [GRAM_SPLIT_SIDE; 2], GRAM_HOPPER_SHARED_BYTES)
            }
            Kernel::GramDouble => {
                let tile = [GRAM_DOUBLE_ROWS, GRAM_DOUBLE_COLUMNS];
                ("gram_double_sm80", "gram_double", tile, GRAM_DOUBLE_SHARED_BYTES)
            }
            Kernel::GramFeatures => ("gram_general", "gram_features", [GRAM_GENERAL_SIDE; 2], 0),
            _ => ("gram_general", general.as_str(), [GRAM_GENERAL_SIDE; 2], 0),
        };
        let threads = if kernel == Kernel::GramHopper { GRAM_HOPPER_THREADS } else { GRAM_THREADS };
        let entry_bytes = if op.source == Source::States { 2 * real.size() } else { 0 };
        Ok(Self {
            gpu: gpu.clone(),
            kernel,
            function: gpu.driver.load(stem, name, shared_bytes)?,
            join: gpu.driver.load("gram_general", &format!("gram_join_{real}"), 0)?,
            block: Block { threads, shared_bytes },
            shape: Shape { tile_rows, tile_columns, slots: gpu.card.processors, entry_bytes },
        })
    }

    fn schedule(&self, args: &GramArgs) -> Schedule {
        self.shape.schedule(args.a.shape()[0], args.b.map(|b| b.shape()[0]), args.a.shape()[1])
    }

    /// The schedule has been found to fit a launch.
    fn params(&self, op: &Gram, args: &GramArgs, schedule: Schedule, loan: Loan) -> GramParams {
        let (method, reps) = match op.source {
            Source::Features { method, reps } => (method, reps),
            Source::States => (Method::Amplitude, 1),
        };
        let (a, b) = (&args.a, args.right());
        let Data { matrix, scale, offset } = Data::new(a, &args.scalars);
        GramParams {
            a: matrix,
            b: b.into(),
            output: (&args.output).into(),
            rows: a.shape()[0],
            columns: b.shape()[0],
            circuit: Circuit {
                alpha: args.scalars.alpha(),
                method,
                reps,
                qubits: 1,
                big_endian: false,
            },
            scale,
            offset,
            tile_rows: self.shape.tile_rows,
            tile_columns: self.shape.tile_columns,
            cell_tiles: schedule.cell_tiles,
            row_cells: schedule.row_cells as u32,
            column_cells: schedule.column_cells as u32,
            whole_tiles: schedule.whole_tiles as u32,
            splits: schedule.splits,
            split_length: schedule.split_length,
            pieces: loan.workspace as u64,
            symmetric: args.b.is_none(),
            aligned: a.dtype.is_complex() && a.has_aligned_rows(16) && b.has_aligned_rows(16),
        }
    }
}

impl Executor<Gram> for GramKernels {
    fn workspace_bytes(&self, op: &Gram) -> Result<u64> {
        let [side, width] =
            [op.max_rows, op.max_width].map(|bound| bound.most().unwrap_or(i64::MAX));
        Ok(self.shape.most_workspace_bytes(side, width))
    }

    fn choose(&self, _: &Gram, args: &GramArgs) -> Result<Choice> {
        let schedule = self.schedule(args);
        let whole_tiles = if schedule.splits > 1 { schedule.whole_tiles } else { 0 };
        Ok(Choice {
            splits: schedule.splits,
            whole_tiles: whole_tiles.try_into().unwrap_or(u32::MAX),
            ..Choice::plain(self.kernel, self.shape.workspace_bytes(schedule))
        })
    }

    unsafe fn run(&self, op: &Gram, args: &GramArgs, _: Choice, loan: Loan) -> Result<()> {
        let schedule = self.schedule(args);
        let pieces = schedule.split_tiles * schedule.splits;
        let launch = Launch::new(schedule.whole_tiles + u128::from(pieces), self.block)?;
        let params = self.params(op, args, schedule, loan);
        // SAFETY: both kernels take these parameters, whose memory the caller vouches for. The
        // pieces fit in the workspace that `choose` asked for.
        unsafe {
            self.gpu.launch(self.function, launch, &params, loan.stream)?;
            if pieces > 0 {
                let entries = schedule.split_tiles * params.tile_rows * params.tile_columns;
                let block = Block { threads: GRAM_THREADS, shared_bytes: 0 };
                let launch = Launch::new((entries / GRAM_THREADS).into(), block)?;
                self.gpu.launch(self.join, launch, &params, loan.stream)?;
            }
        }
        Ok(())
    }
}
