//! Merging on the GPU: a caller's parts, and the partials that a split leaves in the workspace.

use super::Gpu;
use super::driver::{Block, Card, Function, Launch};
use super::params::{
    Destination, HeadScale, MERGE_BATCH, MERGE_COLUMNS, MERGE_LANES, MERGE_PARTS, MERGE_THREADS,
    MergePartialsParams, MergePartsParams, View,
};
use crate::backend::device::{Executor, Loan, Stream};
use crate::error::Result;
use crate::ops::attention::split::{partial_bytes, partial_floats};
use crate::ops::choice::{Choice, Kernel};
use crate::ops::merge::{DEFAULT_MAX_PARTS, Merge, MergeArgs};
use crate::tensor::Tensor;

const _: () = assert!(DEFAULT_MAX_PARTS as usize <= MERGE_PARTS, "so many parts need no workspace");

impl Destination {
    /// `out` is (batch, q_len, heads, value_dim), or packed. Each of its rows has `slots` partials.
    #[inline]
    pub fn new(out: &Tensor, lse: &Option<Tensor>, slots: u32, loan: Loan) -> Self {
        let [_, q_len, heads, value_dim] = out.lifted_shape();
        Self {
            out: View::of_rank_4(out),
            lse: lse.as_ref().map(|lse| View::of_rank(3, lse)).unwrap_or_default(),
            partials: loan.workspace as u64,
            first_split_row: 0,
            q_len,
            kv_heads: 1,
            group: heads,
            value_dim: value_dim as i32,
            out_type: out.dtype.into(),
            slots,
            partial_floats: partial_floats(value_dim) as u32,
            has_extras: false,
            sinks: (&None).into(),
            v_scale: HeadScale::ONE,
            out_scale: HeadScale::ONE,
            amax: 0,
        }
    }
}

/// A launch with `lanes` threads for each four columns of each row.
fn grid(card: Card, rows: i64, value_dim: i64, lanes: u32) -> Result<Launch> {
    let threads =
        rows as u128 * (value_dim as u128).div_ceil(MERGE_COLUMNS.into()) * u128::from(lanes);
    let block = Block { threads: MERGE_THREADS, shared_bytes: 0 };
    Launch::new(threads.div_ceil(MERGE_THREADS.into()), block, card)
}

/// The kernel that finishes rows from their slots in the workspace.
pub struct PartialMerger(Function);

impl PartialMerger {
    pub fn load(gpu: &Gpu) -> Result<Self> {
        gpu.driver.load("merge", "merge_partials", 0).map(Self)
    }

    fn lanes(slots: u32) -> u32 {
        slots.div_ceil(MERGE_BATCH).next_power_of_two().min(MERGE_LANES)
    }

    /// Refuses what `run` could not launch.
    pub fn check(card: Card, rows: i64, value_dim: i64, slots: u32) -> Result<()> {
        grid(card, rows, value_dim, Self::lanes(slots)).map(drop)
    }

    /// Does nothing where rows have one slot, since those are finished already.
    ///
    /// # Safety
    /// `destination` is valid for `rows` rows until `stream` has passed the merge, and earlier work
    /// on `stream` fills every slot.
    pub unsafe fn run(
        &self,
        gpu: &Gpu,
        destination: Destination,
        rows: i64,
        stream: Stream,
    ) -> Result<()> {
        if destination.slots == 1 {
            return Ok(());
        }
        let lanes = Self::lanes(destination.slots);
        let params = MergePartialsParams { destination, rows, lanes_log2: lanes.ilog2() };
        let grid = grid(
            gpu.card,
            rows - destination.first_split_row,
            destination.value_dim.into(),
            lanes,
        )?;
        // SAFETY: the kernel takes these parameters, and touches only the destination.
        unsafe { gpu.launch(self.0, grid, &params, stream) }
    }
}

pub struct MergeKernels {
    gpu: Gpu,
    parts: Function,
    partials: PartialMerger,
}

impl MergeKernels {
    pub fn load(gpu: &Gpu) -> Result<Self> {
        let parts = gpu.driver.load("merge", "merge_parts", 0)?;
        Ok(Self { gpu: gpu.clone(), parts, partials: PartialMerger::load(gpu)? })
    }
}

/// Each launch merges as many parts as it can name. Several leave a partial each.
fn launches(parts: usize) -> u32 {
    parts.div_ceil(MERGE_PARTS) as u32
}

fn workspace_bytes(op: &Merge, parts: usize, rows: i64) -> Result<u64> {
    match launches(parts) {
        1 => Ok(0),
        slots => partial_bytes(rows as u128 * u128::from(slots), op.value_dim),
    }
}

impl Executor<Merge> for MergeKernels {
    fn workspace_bytes(&self, op: &Merge) -> Result<u64> {
        workspace_bytes(op, op.max_parts as usize, op.max_rows.most().unwrap_or(0))
    }

    fn choose(&self, op: &Merge, args: &MergeArgs) -> Result<Choice> {
        PartialMerger::check(
            self.gpu.card,
            args.rows()?,
            op.value_dim,
            launches(args.parts.len()),
        )?;
        Ok(Choice::plain(Kernel::Merge, workspace_bytes(op, args.parts.len(), args.rows()?)?))
    }

    unsafe fn run(&self, op: &Merge, args: &MergeArgs, _: Choice, loan: Loan) -> Result<()> {
        let rows = args.rows()?;
        let destination = Destination::new(&args.out, &args.lse, launches(args.parts.len()), loan);
        let mut params = MergePartsParams {
            destination,
            rows,
            parts: 0,
            part_type: op.part_dtype.into(),
            slot: 0,
            outs: [View::default(); MERGE_PARTS],
            lses: [View::default(); MERGE_PARTS],
        };
        for (slot, parts) in args.parts.chunks(MERGE_PARTS).enumerate() {
            (params.slot, params.parts) = (slot as u32, parts.len() as u32);
            for (index, [out, lse]) in parts.iter().enumerate() {
                (params.outs[index], params.lses[index]) = (out.into(), lse.into());
            }
            // SAFETY: the kernel takes these parameters, whose memory the caller vouches for.
            unsafe {
                self.gpu.launch(
                    self.parts,
                    grid(self.gpu.card, rows, op.value_dim, 1)?,
                    &params,
                    loan.stream,
                )
            }?;
        }
        // SAFETY: the launches above fill every slot.
        unsafe { self.partials.run(&self.gpu, destination, rows, loan.stream) }
    }
}
