//! Which keys a query sees. `kernels/attention/mask.cuh` is the same rule for the GPU.
//!
//! Lengths, causality and windows together leave each query one run of keys, and both ends of the
//! run rise with the query's position. So a tile of queries needs only the keys from its first
//! query's start to its last query's end, and reads no others.

use std::ops::Range;

/// A reach that no position can exhaust, and that cannot overflow when added to one.
const UNBOUNDED: i64 = 1 << 61;

/// A query at position p sees keys p - left to p + right, inclusive.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Mask {
    pub left: i64,
    pub right: i64,
}

impl Mask {
    /// A side that is absent or -1 is unbounded.
    pub fn new(causal: bool, left: Option<i64>, right: Option<i64>) -> Self {
        let reach = |side: Option<i64>| side.filter(|keys| (0..UNBOUNDED).contains(keys));
        let right = if causal { Some(0) } else { reach(right) };
        Self { left: reach(left).unwrap_or(UNBOUNDED), right: right.unwrap_or(UNBOUNDED) }
    }

    /// The keys, out of `kv_len`, that the query at `position` sees.
    pub fn keys(self, position: i64, kv_len: i64) -> Range<i64> {
        (position - self.left).clamp(0, kv_len)..(position + self.right + 1).clamp(0, kv_len)
    }

    /// The most keys that `queries` neighbouring queries can see between them.
    pub fn span(self, queries: i64, kv_len: i64) -> i64 {
        kv_len.min(self.left + self.right + queries)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_of_keys_is_exactly_those_that_pass_each_rule() {
        let sides = [-1, 0, 1, 3, i64::MAX];
        for (causal, left, right) in [false, true]
            .into_iter()
            .flat_map(|causal| sides.map(|left| sides.map(|right| (causal, left, right))))
            .flatten()
        {
            for position in (-6..12).chain([-(1 << 60), 1 << 60]) {
                let passes = |&key: &i64| {
                    (!causal || key <= position)
                        && (left == -1 || position - key <= left)
                        && (right == -1 || key - position <= right)
                };
                let keys = Mask::new(causal, Some(left), Some(right)).keys(position, 7);
                assert!(keys.eq((0..7).filter(passes)), "{causal} {left} {right} {position}");
            }
        }
    }
}
