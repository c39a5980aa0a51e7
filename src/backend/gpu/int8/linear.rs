//! A layer on the GPU: its operands are prepared, and one kernel does the rest.

use super::super::Gpu;
use super::super::driver::{Block, ByteBoxes, Function, Launch};
use super::super::params::{LINEAR_STEP, LinearHopperParams, LinearParams, Numbers, Reporter};
use super::builds::{Build, Way, allowed_ways};
use super::operands::{Operands, most_workspace_bytes};
use super::{PackKernel, chooser};
use crate::backend::device::{Executor, Loan};
use crate::dtype::DType;
use crate::error::{Error, Result};
use crate::ops::choice::{Choice, Kernel, WORKSPACE_ALIGNMENT};
use crate::ops::int8::{Linear, LinearArgs, Pack, padded_width};
use crate::tensor::Tensor;

/// It serves every description that forces the same.
pub struct LinearKernels {
    gpu: Gpu,
    ways: Vec<Way>,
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
        Ok(Self { gpu: gpu.clone(), ways, functions, pack: PackKernel::load(gpu)? })
    }

    fn map(&self, rows: &Tensor, box_rows: u32) -> Result<[u64; 16]> {
        let shape @ [count, terms] = [rows.shape()[0], rows.shape()[1]];
        let row_stride = if count > 1 { rows.strides()[0] } else { padded_width(terms) };
        self.gpu.driver.map_bytes(ByteBoxes {
            address: rows.address as u64,
            shape,
            row_stride,
            box_rows,
        })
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
    let mut knobs = [2048, 2, 16, 8];
    if let Ok(given) = std::env::var("KNOBS") {
        for (knob, word) in knobs.iter_mut().zip(given.split(',')) {
            *knob = word.parse().unwrap();
        }
    }
    LinearParams {
        x: (&operands.rows[0]).into(),
        w: (&operands.rows[1]).into(),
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
        x_scale: scale(layer.x_scaling.scale),
        x_zero: layer.x_scaling.zero.into(),
        w_scale: scale(layer.w_scaling.scale),
        w_zero: layer.w_scaling.zero.into(),
        bias: layer.bias.into(),
        out_scale: layer.out_scaling.scale.into(),
        out_zero: layer.out_scaling.zero.into(),
        spoiled: args.spoiled.into(),
        x_sums: operands.sums[0],
        w_sums: operands.sums[1],
        reporter: Reporter { address: loan.report as u64, tag: loan.tag },
        knobs,
    }
}

impl Executor<Linear> for LinearKernels {
    fn workspace_bytes(&self, op: &Linear) -> Result<u64> {
        Ok(most_workspace_bytes(op, self.gpu.card))
    }

    fn choose(&self, op: &Linear, args: &LinearArgs) -> Result<Choice> {
        // A choice depends on the workspace's alignment, and not on its address.
        let operands = Operands::new(op, args, self.gpu.card, WORKSPACE_ALIGNMENT as usize)?;
        let way = chooser::choose(&self.ways, operands.rows.each_ref(), self.gpu.card.processors)?;
        Ok(way.choice(operands.workspace_bytes))
    }

    unsafe fn run(&self, op: &Linear, args: &LinearArgs, choice: Choice, loan: Loan) -> Result<()> {
        let (way, operands) =
            (Way::from(choice), Operands::new(op, args, self.gpu.card, loan.workspace)?);
        let loaded = self.functions.iter().find(|(build, ..)| *build == way.build);
        let &(build, function, block) =
            loaded.ok_or_else(|| Error::Internal(format!("{way:?} is not loaded")))?;
        let layer = params(op, args, &operands, way, loan);
        let cluster = way.cluster_size();
        let blocks =
            u128::from(layer.row_tiles) * u128::from(layer.column_tiles) * u128::from(cluster);
        let mut launch = Launch { cluster, ..Launch::new(blocks, block)? };
        // SAFETY: the caller vouches for the tensors, and for the workspace that the packs fill.
        // Each kernel takes the parameters that it is given.
        unsafe {
            for pack in &operands.packs {
                self.pack.enqueue(&Pack, pack, choice, loan)?;
            }
            if build.kernel != Kernel::LinearHopper {
                return self.gpu.launch(function, launch, &layer, loan.stream);
            }
            if way.splits == 1 {
                launch.blocks =
                    launch.blocks.min((self.gpu.card.processors / cluster).max(1) * cluster);
            }
            let x_map = self.map(&operands.rows[0], build.rows)?;
            let w_map = self.map(&operands.rows[1], build.columns / way.sharers)?;
            self.gpu.launch(
                function,
                launch,
                &LinearHopperParams { x_map, w_map, layer },
                loan.stream,
            )
        }
    }
}
