//! Where a chain's run keeps things in its workspace.

use crate::ops::int8::{Chain, padded_width};

/// Each part starts on a cache line, if the workspace does.
const PART_ALIGNMENT: u64 = 128;

/// Offsets in bytes.
#[derive(Clone, Copy)]
pub struct Arena {
    /// Layer i reads buffer i % 2, and writes the other.
    pub buffers: [u64; 2],
    /// The scale that each row of a float input was quantised with, or NaN if it is bad.
    pub scales: u64,
    /// The workspace of whichever layer is running.
    pub scratch: u64,
    pub bytes: u64,
}

impl Arena {
    pub fn new(chain: &Chain, scratch_bytes: u64) -> Self {
        let part = |row_bytes: i64| {
            ((chain.max_rows() * row_bytes) as u64).next_multiple_of(PART_ALIGNMENT)
        };
        let buffer = |parity: usize| {
            let readers = chain.layers.iter().skip(parity).step_by(2);
            part(readers.map(|(op, _)| padded_width(op.in_features)).fold(0, i64::max))
        };
        let scales = buffer(0) + buffer(1);
        let scratch = scales + part(4);
        Self { buffers: [0, buffer(0)], scales, scratch, bytes: scratch + scratch_bytes }
    }
}
