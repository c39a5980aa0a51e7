//! A layer on the GPU: its operands are prepared, and one kernel does the rest.

use super::super::Gpu;
use super::super::driver::{Block, Function, Launch};
use super::super::params::{LINEAR_STEP, LinearParams, Numbers, Reporter};
use super::builds::{Build, Way, allowed_ways};
use super::chooser::Chooser;
use super::operands::{self, Operands, Packs, most_workspace_bytes};
use super::{PackKernel, hopper};
use crate::backend::device::{Executor, Loan};
use crate::dtype::DType;
use crate::error::{Error, Result};
use crate::ops::choice::{Choice, Kernel, WORKSPACE_ALIGNMENT};
use crate::ops::int8::{Linear, LinearArgs, Pack};

/// It serves every description that forces the same.
pub struct LinearKernels {
    gpu: Gpu,
    chooser: Chooser,
    functions: Vec<(Build, Function, Block)>,
    pack: PackKernel,
}

impl LinearKernels {
    pub fn load(gpu: &Gpu, op: &Linear) -> Result<Self> {
        let ways = allowed_ways(gpu.card, op.forced)?;
        let load = |ways: &[Way]| {
            let (stem, name, block) = ways[0].build.source();
            Ok((ways[0].build, gpu.driver.load(stem, &name, block.shared_bytes)?, block))
        };
        let functions = ways
            .chunk_by(|one, other| one.build == other.build)
            .map(load)
            .collect::<Result<_>>()?;
        let chooser = Chooser::new(ways, gpu.card.processors);
        Ok(Self { gpu: gpu.clone(), chooser, functions, pack: PackKernel::load(gpu)? })
    }

    /// Lends `body` what a run must pack in `workspace`. It is large, so is made only if needed.
    fn with_packs<T>(
        &self,
        (op, args): (&Linear, &LinearArgs),
        workspace: usize,
        body: impl FnOnce(Option<&Packs>) -> Result<T>,
    ) -> Result<T> {
        if !operands::may_be_needed(op, &args.layer, self.gpu.card) {
            return body(None);
        }
        body(Some(&Packs::new(op, args, self.gpu.card, workspace)?))
    }
}

fn params(
    op: &Linear,
    args: &LinearArgs,
    operands: &Operands,
    way: Way,
    loan: Loan,
) -> LinearParams {
    let layer = &args.layer;
    let [row_tiles, column_tiles] = way.tiles(args.x.shape()[0], op.out_features);
    // An int32 output has scales only to tell good from bad.
    let scale =
        |scale| if op.out_dtype == DType::I32 { Numbers::all(1.0) } else { Numbers::from(scale) };
    LinearParams {
        x: operands.rows[0].into(),
        w: operands.rows[1].into(),
        terms: op.in_features as u32,
        row_tiles: row_tiles as u32,
        column_tiles: column_tiles as u32,
        splits: way.splits,
        split_steps: (op.in_features as u32).div_ceil(LINEAR_STEP * way.splits),
        sharers: way.sharers,
        out: (&args.out).into(),
        out_element: op.out_dtype.into(),
        activation: op.activation,
        out_aligned: args.out.has_aligned_rows(16),
        has_zeros: layer.x_scaling.has_zero() || layer.w_scaling.has_zero(),
        has_out_zero: layer.out_scaling.has_zero(),
        has_fixed_weights: layer.w_sums.is_some(),
        has_fixed_channels: op.is_prepared,
        x_scale: scale(&layer.x_scaling.scale),
        x_zero: (&layer.x_scaling.zero).into(),
        w_scale: scale(&layer.w_scaling.scale),
        w_zero: (&layer.w_scaling.zero).into(),
        bias: (&layer.bias).into(),
        out_scale: (&layer.out_scaling.scale).into(),
        out_zero: (&layer.out_scaling.zero).into(),
        spoiled: (&args.spoiled).into(),
        x_sums: operands.sums[0],
        w_sums: operands.sums[1],
        reporter: Reporter { address: loan.report as u64, tag: loan.tag },
    }
}

impl Executor<Linear> for LinearKernels {
    fn workspace_bytes(&self, op: &Linear) -> Result<u64> {
        Ok(most_workspace_bytes(op, self.gpu.card))
    }

    fn choose(&self, op: &Linear, args: &LinearArgs) -> Result<Choice> {
        // A choice depends on the workspace's alignment, and not on its address.
        self.with_packs((op, args), WORKSPACE_ALIGNMENT as usize, |packs| {
            let way = self.chooser.choose(Operands::new(args, packs).rows)?;
            Ok(way.choice(packs.map_or(0, |packs| packs.workspace_bytes)))
        })
    }

    unsafe fn run(&self, op: &Linear, args: &LinearArgs, choice: Choice, loan: Loan) -> Result<()> {
        let way = Way::from(choice);
        let loaded = self.functions.iter().find(|(build, ..)| *build == way.build);
        let &(build, function, block) =
            loaded.ok_or_else(|| Error::Internal(format!("{way:?} is not loaded")))?;
        self.with_packs((op, args), loan.workspace, |packs| {
            let operands = Operands::new(args, packs);
            let layer = params(op, args, &operands, way, loan);
            let cluster = way.cluster_size();
            let blocks =
                u128::from(layer.row_tiles) * u128::from(layer.column_tiles) * u128::from(cluster);
            let launch = Launch { cluster, ..Launch::new(blocks, block, self.gpu.card)? };
            // SAFETY: the caller vouches for the tensors, and for the workspace that the packs fill.
            // Each kernel takes the parameters that it is given.
            unsafe {
                for pack in packs.iter().flat_map(|packs| &packs.of) {
                    self.pack.enqueue(&Pack, pack, choice, loan)?;
                }
                if build.kernel != Kernel::LinearHopper {
                    return self.gpu.launch_or_draft(function, launch, &layer, loan);
                }
                hopper::launch(&self.gpu, (function, way), operands.rows, launch, &layer, loan)
            }
        })
    }
}
