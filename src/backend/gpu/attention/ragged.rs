//! The choices that have a roster: when a run gets one, its room, and its estimate.

use super::builds::Build;
use super::chooser::{Chooser, MAX_SPLIT_BLOCKS};
use super::cost::{RATES, estimate};
use super::tiles::{DECODE_GRAIN, Problem, Tiles};
use crate::error::Result;
use crate::ops::attention::roster::{BY_LENGTH, SplitRule};
use crate::ops::attention::split::most_splits;
use crate::ops::attention::{Attention, Shape};
use crate::ops::choice::{Choice, Kernel, Order};

/// Microseconds that one block may be left to work alone. A roster costs about a third of it.
const MAX_STRAGGLE: f32 = 10.0;
/// Each block searches the roster, so that cost grows with the waves, up to so many times.
const MAX_STRAGGLE_WAVES: i64 = 3;
/// A decode block that fills its rings so many times spends little of its time starting and ending.
const AMPLE_FILLS: u32 = 6;

impl Chooser {
    /// Decode blocks share the memory's bandwidth, so one long chunk for each that the card holds
    /// is enough, with short ones to end on.
    pub fn split_rule(&self, op: &Attention, build: &Build, splits: u32) -> SplitRule {
        let on_card = |each: i64| (each * self.processors) as u32;
        let rule = |each| op.split_rule(splits, build.rows, on_card(each), build.min_keys);
        if build.kernel != Kernel::AttentionDecode {
            return rule(MAX_SPLIT_BLOCKS);
        }
        rule(build.residents.into()).tapered(AMPLE_FILLS * build.min_keys, on_card(2))
    }

    pub fn rostered(&self, problem: &Problem, build: &Build, order: Order) -> Result<Choice> {
        let op = problem.op;
        let cluster = op.forced.cluster_size.filter(|&blocks| blocks > 1);
        let splits = cluster.or(op.forced.splits).unwrap_or(BY_LENGTH);
        let rule = self.split_rule(op, build, splits);
        Ok(Choice {
            kernel: build.kernel,
            tile_rows: build.rows,
            tile_columns: build.keys,
            order,
            splits,
            whole_tiles: 0,
            cluster_size: cluster.unwrap_or(1),
            workspace_bytes: op.rostered_bytes(rule, problem.shape, cluster.is_none())?,
        })
    }

    pub fn rostered_workspace_bytes(&self, op: &Attention) -> Result<u64> {
        let Some(shape) = op.largest_roster() else { return Ok(0) };
        if op.forced.cluster_size > Some(1) && op.roster_cause().is_none() {
            return Ok(0);
        }
        let problem = self.problem(op, Shape { kv_len: shape.kv_len + DECODE_GRAIN - 1, ..shape });
        self.builds.iter().try_fold(0, |most, build| {
            Ok(self.rostered(&problem, build, Order::InTurn)?.workspace_bytes.max(most))
        })
    }

    /// `choice`, unless one long sequence among short ones would leave most of the card idle.
    pub fn unless_ragged(&self, problem: &Problem, choice: Choice, room: u64) -> Result<Choice> {
        let (op, batch) = (problem.op, problem.shape.batch);
        let is_free = op.forced.splits.is_none() && op.forced.cluster_size <= Some(1);
        let fits = op.largest_roster().is_some_and(|largest| (2..=largest.batch).contains(&batch));
        let build = self.builds.iter().find(|build| build.makes(choice));
        let (true, Some(build)) = (problem.is_ragged && is_free && fits, build) else {
            return Ok(choice);
        };
        let tiles = Tiles::new(problem, build);
        let splits = if choice.whole_tiles > 0 { 1 } else { choice.splits.max(1) };
        let alone = 1e-3 * build.costs.key * tiles.most_keys as f32 / splits as f32;
        let waves = (tiles.count / self.processors).clamp(1, MAX_STRAGGLE_WAVES);
        if alone <= MAX_STRAGGLE * waves as f32 || tiles.count / batch >= self.wave(build) {
            return Ok(choice);
        }
        let rostered = self.rostered(problem, build, choice.order)?;
        Ok(if rostered.workspace_bytes <= room { rostered } else { choice })
    }

    /// Packed queries may be shared evenly, or nearly all belong to one sequence: both count.
    pub fn rostered_estimate(&self, problem: &Problem, build: &Build, choice: Choice) -> f32 {
        let (features, Shape { batch, q_len, kv_len }) = (problem.op.features, problem.shape);
        let mut padded = problem.op.clone();
        padded.features.q_starts = false;
        let rule = self.split_rule(problem.op, build, choice.splits);
        let time = |shape: Shape| {
            let problem = Problem { op: &padded, shape, ..*problem };
            let tiles = Tiles::new(&problem, build);
            let most = most_splits(tiles.most_keys, rule.min_keys.into());
            let splits = (i64::from(rule.target) / tiles.count.max(1)).clamp(1, most.into()) as u32;
            let splits = if choice.splits == BY_LENGTH { splits } else { choice.splits };
            estimate(&problem, &tiles, &Choice { splits, ..choice }, &RATES)
        };
        let each = |total: i64, is_packed| {
            if is_packed { (total as u64).div_ceil(batch.max(1) as u64) as i64 } else { total }
        };
        let even = Shape {
            batch,
            q_len: each(q_len, features.q_starts),
            kv_len: each(kv_len, features.kv_starts),
        };
        let one = Shape { batch: 1, q_len: (q_len - batch + 1).max(1), ..even };
        time(even) + if features.q_starts { time(one) } else { 0.0 }
    }
}
