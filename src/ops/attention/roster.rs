//! Sharing a run out by the sequences' real lengths, which only the device knows.
//!
//! Such a run first writes a roster into its workspace: for each sequence, its queries, its splits,
//! and where its work and its partials start. `kernels/attention/roster.cu` is the same rule for the
//! GPU.

use super::split::{most_splits, partial_bytes};
use super::{Attention, MAX_LENGTH, MAX_SPLITS, Shape};
use crate::error::{Result, ensure};

/// The `splits` of a choice that leaves them to the roster.
pub const BY_LENGTH: u32 = 0;
/// Room for one sequence's entry, on any back end.
pub const ROSTER_ENTRY_BYTES: u64 = 64;
/// In tapered work, the sequences within the last of so many parts have chunks so many times
/// shorter. They start last, and fill the gaps that the others leave.
pub const ROSTER_TAPER: u32 = 3;
/// A plan with no bound on its batch has a roster for so many sequences.
const UNBOUNDED_BATCH: i64 = 4096;
const MAX_BATCH: i64 = 1 << 30;

/// A batch-invariant sequence is split as if it had the device to itself, into so many chunks of
/// tiles, of so many keys at least, with so many partials at most.
const OWN_TARGET: u32 = 128;
const OWN_MIN_KEYS: u32 = 512;
const OWN_PARTIALS: u32 = 2048;

/// How a roster splits each sequence's keys.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct SplitRule {
    pub tile_rows: u32,
    /// Unless 0, the splits of every sequence.
    pub forced: u32,
    /// The keys of all tiles are cut into about so many equal chunks, and no more are split.
    pub target: u32,
    pub min_keys: u32,
    /// Unless 0, a chunk of fewer keys is worth making only to have `least_target` of them, and
    /// work that has longer chunks is tapered.
    pub ample_keys: u32,
    pub least_target: u32,
    pub most_splits: u32,
    /// Unless 0, `target` is for each sequence alone, which has at most so many partials.
    pub most_own_partials: u32,
}

impl SplitRule {
    /// The same with a taper, unless the rule is batch-invariant.
    pub fn tapered(self, ample_keys: u32, least_target: u32) -> Self {
        if self.most_own_partials > 0 { self } else { Self { ample_keys, least_target, ..self } }
    }

    /// The keys that are worth a chunk of a sequence, when the batch's tiles read `all` between
    /// them, and its own and the later sequences' read `left`.
    pub fn grain(self, all: i64, left: i64) -> i64 {
        let [min_keys, ample, taper] =
            [self.min_keys, self.ample_keys, ROSTER_TAPER].map(u64::from);
        if self.most_own_partials > 0 {
            return min_keys as i64;
        }
        let even = |chunks: u32| (all as u64).div_ceil(chunks.into());
        let grain = even(self.target).max(even(self.least_target).min(ample)).max(min_keys);
        let is_fine = (1..=grain).contains(&ample) && left as u64 <= all as u64 / taper;
        (if is_fine { grain.div_ceil(taper).max(min_keys) } else { grain }) as i64
    }

    /// The most chunks that the split sequences have between them.
    fn most_chunks(self) -> u32 {
        let finer = (self.target * (ROSTER_TAPER - 1)).div_ceil(ROSTER_TAPER);
        self.target + if self.ample_keys > 0 { finer } else { 0 }
    }

    /// Of a sequence whose tiles each read at most `keys`.
    pub fn splits(self, tiles: i64, rows: i64, keys: i64, grain: i64) -> u32 {
        if self.forced > 0 {
            return self.forced;
        }
        let most = match i64::from(self.most_own_partials) {
            partials @ 1.. if tiles > 0 => (i64::from(self.target) / tiles).min(partials / rows),
            _ => self.most_splits.into(),
        };
        (keys / grain).min(most).max(1) as u32
    }
}

pub fn roster_bytes(batch: i64) -> u64 {
    (batch as u64 + 1) * ROSTER_ENTRY_BYTES
}

impl Attention {
    /// The feature for which every run has a roster.
    pub fn roster_cause(&self) -> Option<&'static str> {
        let causes = [
            (self.features.q_starts, "RADDLE_ATTENTION_Q_STARTS"),
            (self.features.q_lens, "RADDLE_ATTENTION_Q_LENS"),
            (self.features.batch_invariant, "RADDLE_ATTENTION_BATCH_INVARIANT"),
        ];
        causes.into_iter().find_map(|(on, name)| on.then_some(name))
    }

    /// Whether a run with so many splits has one.
    pub fn has_roster(&self, splits: u32) -> bool {
        splits == BY_LENGTH || self.roster_cause().is_some()
    }

    pub fn may_be_ragged(&self) -> bool {
        self.features.kv_lens || self.features.kv_starts
    }

    /// The largest run that may have a roster.
    pub fn largest_roster(&self) -> Option<Shape> {
        let may_split = self.forced.splits.is_none_or(|splits| splits == BY_LENGTH);
        let shape = Shape {
            batch: self.max_batch.most().unwrap_or(UNBOUNDED_BATCH).min(MAX_BATCH),
            q_len: self.max_q_len.most().unwrap_or(MAX_LENGTH / self.heads),
            kv_len: self.max_kv_len.most().unwrap_or(MAX_LENGTH),
        };
        let is_useful = self.may_be_ragged() && may_split && shape.batch > 1;
        (is_useful || self.has_roster(self.forced.splits.unwrap_or(1))).then_some(shape)
    }

    pub(super) fn check_roster(&self) -> Result<()> {
        if let Some(cause) = self.roster_cause() {
            let batch = self.max_batch.required(cause)?;
            ensure!(Unsupported: batch <= MAX_BATCH, "max_batch is {batch}, but {cause} allows 2^30");
            if self.forced.splits > Some(1) {
                self.max_q_len.required("a forced split")?;
            }
        }
        ensure!(
            self.forced.splits != Some(BY_LENGTH) || self.may_be_ragged() || self.has_roster(1),
            "splits are left to the lengths, but the plan has none"
        );
        Ok(())
    }

    /// `splits` is a choice's. A batch-invariant plan has its own `target` and `min_keys`.
    pub fn split_rule(&self, splits: u32, tile_rows: u32, target: u32, min_keys: u32) -> SplitRule {
        let (forced, most_splits) = (splits, MAX_SPLITS);
        let (target, min_keys, most_own_partials) = match self.features.batch_invariant {
            true => (OWN_TARGET, OWN_MIN_KEYS, OWN_PARTIALS),
            false => (target, min_keys, 0),
        };
        SplitRule {
            tile_rows,
            forced,
            target,
            min_keys,
            ample_keys: 0,
            least_target: target,
            most_splits,
            most_own_partials,
        }
    }

    /// The most chunks of tiles that the rule makes of `tiles` tiles.
    pub fn most_units(&self, rule: SplitRule, shape: Shape, tiles: i64) -> u128 {
        let (tiles, target) = (tiles as u128, u128::from(rule.most_chunks()));
        if rule.forced > 0 {
            return tiles * u128::from(rule.forced);
        }
        let added = if rule.most_own_partials > 0 { target * shape.batch as u128 } else { target };
        (tiles + added).min(tiles * u128::from(most_splits(shape.kv_len, rule.min_keys.into())))
    }

    /// The roster, and the most partials that the rule makes.
    pub fn rostered_bytes(&self, rule: SplitRule, shape: Shape, has_partials: bool) -> Result<u64> {
        let rows = self.rows(shape) as u128;
        let (splits, limit) = match rule {
            SplitRule { forced: 1.., .. } => (rule.forced, u128::MAX),
            SplitRule { most_own_partials, min_keys, tile_rows, .. } => {
                let shared = i64::from(rule.most_chunks())
                    * (shape.q_len * self.group()).min(tile_rows.into());
                let own = shape.batch * i64::from(most_own_partials);
                (
                    most_splits(shape.kv_len, min_keys.into()),
                    if own > 0 { own } else { shared } as u128,
                )
            }
        };
        let partials = if splits > 1 && has_partials { rows * u128::from(splits) } else { 0 };
        Ok(roster_bytes(shape.batch) + partial_bytes(partials.min(limit), self.value_dim)?)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// Of sequences that each have eight tiles of four rows.
    fn splits(rule: SplitRule, lengths: &[i64]) -> Vec<u32> {
        let all = 8 * lengths.iter().sum::<i64>();
        let each = |left: &mut i64, &keys: &i64| {
            let splits = rule.splits(8, 32, keys, rule.grain(all, *left));
            *left -= 8 * keys;
            Some(splits)
        };
        lengths.iter().scan(all, each).collect()
    }

    fn tapered(op: &Attention) -> SplitRule {
        op.split_rule(BY_LENGTH, 16, 396, 128).tapered(768, 264)
    }

    #[test]
    fn the_last_third_of_long_work_is_cut_finer_and_short_work_is_not() {
        let rule = tapered(&Attention::example(32, 8, 128));
        assert_eq!(splits(rule, &[8192; 7]), [7, 7, 7, 7, 7, 21, 21]);
        assert_eq!(splits(rule, &[2000; 6]), [5; 6]);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn no_lengths_make_more_chunks_than_the_launch_and_the_workspace_hold(
            lengths in prop::collection::vec(prop_oneof![0..300i64, 0..70_000i64, Just(8192)], 1..40)
        ) {
            let op = Attention::example(32, 8, 128);
            let (rule, batch) = (tapered(&op), lengths.len() as i64);
            let shape = Shape { batch, q_len: 1, kv_len: *lengths.iter().max().unwrap() };
            let splits = splits(rule, &lengths).into_iter().map(u128::from);
            prop_assert!(8 * splits.clone().sum::<u128>() <= op.most_units(rule, shape, 8 * batch));
            let partials = 32 * splits.filter(|&splits| splits > 1).sum::<u128>();
            let bytes = roster_bytes(batch) + partial_bytes(partials, 128).unwrap();
            prop_assert!(bytes <= op.rostered_bytes(rule, shape, true).unwrap());
        }
    }
}
