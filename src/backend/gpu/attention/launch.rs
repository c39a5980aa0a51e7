//! From a choice to the grid and the arguments of its kernel.

use std::f32::consts::LOG2_E;

use super::builds::Build;
use super::chooser::{Chooser, MAX_SPLIT_BLOCKS};
use super::tiles::{Problem, Tiles};
use crate::backend::device::Loan;
use crate::backend::gpu::driver::{Block, Card, Launch, RowTiles};
use crate::backend::gpu::merge::PartialMerger;
use crate::backend::gpu::params::{
    AttentionParams, Destination, Divisor, Element, HopperParams, NAN_SCALES_THREADS,
    NanScalesParams, Pages, Reporter, RosterParams, Scoring, Sections, TensorMap, View, Widening,
};
use crate::error::Result;
use crate::ops::attention::AttentionArgs;
use crate::ops::attention::roster::{SplitRule, roster_bytes};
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
    /// Of the roster, if there is one.
    rule: Option<SplitRule>,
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
        let cut = if build.residents == 1 { Tiles::counted } else { Tiles::new };
        let (tiles, wave) = (cut(&problem, build), chooser.wave(build));
        let Choice { splits, whole_tiles, cluster_size: cluster, .. } = choice;
        if problem.op.has_roster(splits) {
            let rule = chooser.split_rule(problem.op, build, splits);
            let units = problem.op.most_units(rule, problem.shape, tiles.count);
            // The roster's kernel has the card to itself, so these blocks are dealt out evenly.
            let grid = Launch::new(units * tiles.column_blocks as u128, build.block, card)?;
            return Ok(Self {
                problem,
                tiles,
                choice,
                wave,
                rule: Some(rule),
                grid: Launch { cluster, ..grid },
            });
        }
        let grid = Launch::new(tiles.blocks(whole_tiles, splits), build.block, card)?;
        let value_dim = problem.op.value_dim;
        PartialMerger::check(card, tiles.split_rows(whole_tiles), value_dim, splits / cluster)?;
        // Starting while the stream's previous kernel ends saves about a microsecond, but deals
        // blocks that share multiprocessors out unevenly, which a few long ones never make up.
        let overlap = build.residents == 1
            || (whole_tiles == 0 && tiles.most_keys / i64::from(splits) <= SHORT_CHUNK_KEYS)
            || i64::from(grid.blocks) >= 3 * wave;
        Ok(Self {
            problem,
            tiles,
            choice,
            wave,
            rule: None,
            grid: Launch { cluster, overlap, ..grid },
        })
    }

    pub fn params(&self, args: &AttentionArgs, loan: Loan) -> AttentionParams {
        let Problem { op, shape, mask, .. } = self.problem;
        let Choice { splits, whole_tiles, cluster_size, .. } = self.choice;
        let (splits, scale) = (splits.max(1), op.scale(args));
        let left = if self.tiles.build.adjusts_scores() { 1.0 } else { scale };
        let ([_, keys], view) = (args.layouts(shape), View::of_rank_4);
        let roster = self.rule.map_or(0, |_| roster_bytes(shape.batch));
        let (softcap, [q, k, v, out]) = (args.softcap as f32, &args.scales);
        AttentionParams {
            q: view(&args.q),
            k: view(&args.k),
            v: view(&args.v),
            keys: keys.into(),
            q_offsets: (&args.q_offsets).into(),
            roster: self.rule.map_or(0, |_| loan.workspace as u64),
            batch: shape.batch as u32,
            is_reversed: self.choice.order == Order::LongestFirst,
            destination: Destination {
                partials: loan.workspace as u64 + roster,
                first_split_row: self.tiles.rows_before(whole_tiles),
                kv_heads: op.kv_heads,
                group: op.group(),
                has_extras: args.sinks.is_some()
                    || args.amax.is_some()
                    || v.is_given()
                    || out.is_given(),
                sinks: (&args.sinks).into(),
                v_scale: v.into(),
                out_scale: out.into(),
                amax: args.amax.as_ref().map_or(0, |amax| amax.address as u64),
                ..Destination::new(&args.out, &args.lse, splits / cluster_size, loan)
            },
            pages: Pages::new(&args.page_table, &args.k),
            widening: Widening {
                q: q.into(),
                k: k.into(),
                blocks: [q, k, v].map(View::of_blocks),
                v_runs_along_keys: v.runs_along_keys(&args.v),
                q_type: op.q_dtype.into(),
                kv_type: op.kv_dtype.into(),
            },
            scoring: Scoring {
                bias: args.bias.as_ref().map(view).unwrap_or_default(),
                alibi: (&args.alibi).into(),
                bias_type: args.bias.as_ref().map_or(Element::F32, |bias| bias.dtype.into()),
                softcap,
                softcap_inverse: softcap.recip(),
            },
            reporter: Reporter { address: loan.report as u64, tag: loan.tag },
            mask,
            q_offset: args.q_offset.unwrap_or(0),
            has_q_offset: args.q_offset.is_some(),
            scale,
            scale_sign: if left == 0.0 { 0.0 } else { left.signum() },
            scale_in_bits: if left == 0.0 { 1.0 } else { (left.abs() * LOG2_E).min(f32::MAX) },
            head_dim: op.head_dim as i32,
            kv_heads: Divisor::new(op.kv_heads),
            group: Divisor::new(op.group()),
            row_tiles: Divisor::new(self.tiles.of_head),
            whole_tiles,
            splits: Divisor::new(splits.into()),
            sections: self.sections(),
        }
    }

    /// `params` are those of the launch that it is for.
    pub fn roster_params(
        &self,
        args: &AttentionArgs,
        params: &AttentionParams,
    ) -> Option<RosterParams> {
        let &AttentionParams { roster, keys, reporter, mask, batch, kv_heads, group, .. } = params;
        self.rule.map(|rule| RosterParams {
            roster,
            queries: args.layouts(self.problem.shape)[0].into(),
            keys,
            reporter,
            mask,
            batch,
            kv_heads: kv_heads.value,
            group: group.value,
            value_dim: self.problem.op.value_dim as u32,
            rule,
            has_partials: self.choice.cluster_size == 1,
        })
    }

    /// A block for each chunk of each tile of the launch that has `attention`.
    pub fn for_nan_scales(
        &self,
        card: Card,
        attention: AttentionParams,
    ) -> Result<(Launch, NanScalesParams)> {
        let units = u128::from(self.grid.blocks) / self.tiles.column_blocks as u128;
        let block = Block { threads: NAN_SCALES_THREADS, shared_bytes: 0 };
        let params = NanScalesParams { attention, tile_rows: self.tiles.build.rows };
        Ok((Launch::new(units, block, card)?, params))
    }

    fn sections(&self) -> Sections {
        let (all, of_head) = ((self.tiles.count / self.tiles.of_head).max(1), self.tiles.of_head);
        let heads = ((SECTION_WAVES * self.wave + of_head / 2) / of_head).clamp(1, all);
        let count = (all + heads / 2) / heads;
        Sections {
            count: if self.choice.order == Order::InTurn { 0 } else { count as u32 },
            heads: Divisor::new(heads),
            tiles: Divisor::new(heads * of_head),
            last_heads: Divisor::new(all - (count - 1) * heads),
        }
    }

    /// Whether blocks that take units in turn get even loads, whatever lengths and offsets the device
    /// holds. They do if most blocks have a share in each sequence.
    fn deals_evenly(&self, args: &AttentionArgs) -> bool {
        let (batch, units) = (self.problem.shape.batch, i64::from(self.grid.blocks));
        let is_known = batch == 1 || !(args.is_ragged() || args.q_offsets.is_some());
        is_known || 4 * (units / batch) >= 3 * self.wave
    }

    /// The Hopper kernel's blocks share the work out in advance where that is even. Otherwise the
    /// card deals it out, a block at a time.
    pub fn hopper_grid(&self, args: &AttentionArgs) -> Launch {
        debug_assert_eq!(self.choice.kernel, Kernel::AttentionHopper);
        let most = match self.rule {
            None if self.deals_evenly(args) => self.wave,
            // A spare block takes a multiprocessor for a while, so the rarest units share blocks.
            Some(rule) if rule.forced == 0 => self.tiles.count + MAX_SPLIT_BLOCKS * self.wave,
            _ => i64::MAX,
        };
        Launch { blocks: i64::from(self.grid.blocks).min(most) as u32, ..self.grid }
    }

    /// Lends `body` the Hopper kernel's arguments, which are too large to return for nothing.
    pub fn with_hopper_params(
        &self,
        map: impl Fn(RowTiles) -> Result<TensorMap>,
        args: &AttentionArgs,
        attention: &AttentionParams,
        body: impl FnOnce(&HopperParams) -> Result<()>,
    ) -> Result<()> {
        let is_paged = attention.pages.table.address != 0;
        let keys = if is_paged { attention.pages.grain } else { self.tiles.build.keys };
        let (k, v) = (map(boxes(&args.k, args, keys))?, map(boxes(&args.v, args, keys))?);
        let (attention, units) = (*attention, self.grid.blocks);
        let mut params = HopperParams { k, v, k_row: k, v_row: v, attention, units };
        if is_paged && keys > 1 {
            params.k_row = map(boxes(&args.k, args, 1))?;
            params.v_row = map(boxes(&args.v, args, 1))?;
        }
        body(&params)
    }
}

/// Of `tile_rows` keys each. Without keys nothing is read, but a map must still name some memory.
fn boxes(keys: &Tensor, args: &AttentionArgs, tile_rows: u32) -> RowTiles {
    let (View { address, strides }, mut shape) = match keys.is_empty() {
        true => (View { address: args.q.address as u64, strides: [0; 4] }, [1, 1, 1, 8]),
        false => (View::of_rank_4(keys), keys.lifted_shape()),
    };
    // A map's columns have 16 bits.
    shape[3] = (shape[3] * keys.dtype.size() as i64 / 2).max(8);
    RowTiles { address, shape, strides, tile_rows }
}
