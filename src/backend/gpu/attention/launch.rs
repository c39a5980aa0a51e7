//! From a choice to the grid and the arguments of its kernel.

use std::f32::consts::LOG2_E;

use super::builds::Build;
use super::chooser::Chooser;
use super::tiles::{Problem, Tiles};
use crate::backend::device::Loan;
use crate::backend::gpu::Gpu;
use crate::backend::gpu::driver::{Card, Launch, RowTiles};
use crate::backend::gpu::merge::PartialMerger;
use crate::backend::gpu::params::{
    AttentionParams, Destination, Divisor, HopperParams, Reporter, Sections, TensorMap, View,
};
use crate::error::Result;
use crate::ops::attention::AttentionArgs;
use crate::ops::choice::{Choice, Kernel, Order};
use crate::tensor::Tensor;

const SHORT_CHUNK_KEYS: i64 = 2048;
/// Waves in a section of the longest-first order. Fewer leave the blocks' loads uneven, and more
/// have more keys in use than L2 holds.
const SECTION_WAVES: i64 = 2;

/// How one run is carried out.
pub struct Schedule<'a> {
    problem: Problem<'a>,
    tiles: Tiles<'a>,
    choice: Choice,
    wave: i64,
    /// With a block for each chunk of each tile.
    pub grid: Launch,
}

impl<'a> Schedule<'a> {
    /// Refuses a run that is too large to launch.
    pub fn new(
        card: Card,
        chooser: &Chooser,
        problem: Problem<'a>,
        build: &'a Build,
        choice: Choice,
    ) -> Result<Self> {
        let (tiles, wave) = (Tiles::new(&problem, build), chooser.wave(build));
        let Choice { splits, whole_tiles, cluster_size: cluster, .. } = choice;
        let grid = Launch::new(tiles.blocks(whole_tiles, splits), build.block, card)?;
        let value_dim = problem.op.value_dim;
        PartialMerger::check(card, tiles.split_rows(whole_tiles), value_dim, splits / cluster)?;
        // Starting while the stream's previous kernel ends saves about a microsecond, but deals
        // blocks that share multiprocessors out unevenly, which a few long ones never make up.
        let overlap = build.residents == 1
            || (whole_tiles == 0 && tiles.most_keys / i64::from(splits) <= SHORT_CHUNK_KEYS)
            || i64::from(grid.blocks) >= 3 * wave;
        Ok(Self { problem, tiles, choice, wave, grid: Launch { cluster, overlap, ..grid } })
    }

    pub fn params(&self, args: &AttentionArgs, loan: Loan) -> AttentionParams {
        let Problem { op, shape, mask, .. } = self.problem;
        let Choice { splits, whole_tiles, cluster_size, .. } = self.choice;
        let scale = op.scale(args);
        AttentionParams {
            q: (&args.q).into(),
            k: (&args.k).into(),
            v: (&args.v).into(),
            kv_lens: (&args.kv_lens).into(),
            q_offsets: (&args.q_offsets).into(),
            destination: Destination {
                first_split_row: self.tiles.rows_before(whole_tiles),
                kv_heads: op.kv_heads,
                group: op.group(),
                ..Destination::new(&args.out, &args.lse, splits / cluster_size, loan)
            },
            reporter: Reporter { address: loan.report as u64, tag: loan.tag },
            mask,
            q_offset: args.q_offset.unwrap_or(0),
            has_q_offset: args.q_offset.is_some(),
            scale,
            scale_sign: if scale == 0.0 { 0.0 } else { scale.signum() },
            scale_in_bits: if scale == 0.0 { 1.0 } else { (scale.abs() * LOG2_E).min(f32::MAX) },
            kv_len: shape.kv_len as i32,
            head_dim: op.head_dim as i32,
            kv_heads: Divisor::new(op.kv_heads),
            group: Divisor::new(op.group()),
            row_tiles: Divisor::new(self.tiles.of_head),
            whole_tiles,
            splits: Divisor::new(splits.into()),
            sections: self.sections(),
        }
    }

    fn sections(&self) -> Sections {
        let (all, of_head) = (self.tiles.count / self.tiles.of_head, self.tiles.of_head);
        let heads = ((SECTION_WAVES * self.wave + of_head / 2) / of_head).clamp(1, all);
        let count = (all + heads / 2) / heads;
        Sections {
            count: if self.choice.order == Order::InTurn { 0 } else { count as u32 },
            heads: Divisor::new(heads),
            tiles: Divisor::new(heads * of_head),
            last_heads: Divisor::new(all - (count - 1) * heads),
        }
    }

    /// The Hopper kernel's blocks share the work out in advance, unless only the device knows how
    /// long it is: then the card deals it out, a block at a time.
    pub fn for_hopper(
        &self,
        gpu: &Gpu,
        args: &AttentionArgs,
        attention: AttentionParams,
    ) -> Result<(Launch, HopperParams)> {
        debug_assert_eq!(self.choice.kernel, Kernel::AttentionHopper);
        let units = self.grid.blocks;
        let is_known = args.kv_lens.is_none() && args.q_offsets.is_none();
        let blocks = if is_known { units.min(self.wave as u32) } else { units };
        // Without keys nothing is read, but a map must still name some memory.
        let map =
            |keys: &Tensor| self.map(gpu, if keys.is_empty() { None } else { Some(keys) }, args);
        let params = HopperParams { k: map(&args.k)?, v: map(&args.v)?, attention, units };
        Ok((Launch { blocks, ..self.grid }, params))
    }

    fn map(&self, gpu: &Gpu, keys: Option<&Tensor>, args: &AttentionArgs) -> Result<TensorMap> {
        let View { address, strides } =
            keys.map_or(View { address: args.q.address as u64, strides: [0; 4] }, View::from);
        let shape = keys.map_or([1, 1, 1, 8], |keys| [0, 1, 2, 3].map(|axis| keys.shape()[axis]));
        let tile_rows = self.tiles.build.keys;
        let opaque = gpu.driver.map_rows(RowTiles { address, shape, strides, tile_rows })?;
        Ok(TensorMap { opaque })
    }
}
