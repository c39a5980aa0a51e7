//! Shards: runs that each write part of every state.

mod amplitude;
mod methods;

pub use self::amplitude::check_joined;

/// The first amplitude and the count of each shard, when a state is cut at `cuts`.
fn spans(qubits: u32, cuts: &[i64]) -> Vec<(i64, i64)> {
    let ends = [&[0], cuts, &[1 << qubits]].concat();
    ends.windows(2).map(|ends| (ends[0], ends[1] - ends[0])).collect()
}

/// Cuts that leave an empty shard at each end and in the middle, a shard of one amplitude, and
/// others that start and end at odd places.
fn ragged_cuts(qubits: u32) -> [i64; 6] {
    let size = 1 << qubits;
    [0, 1, (size / 3) | 1, (size / 3) | 1, size - 1 - size / 8, size]
}
