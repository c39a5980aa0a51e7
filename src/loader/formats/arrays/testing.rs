//! What the tests of the array formats share.

use crate::error::Result;
use crate::loader::formats::testing::{peak_bytes, refusal};
use crate::loader::source::{Selection, Source};

/// The values of `SIX` as two rows.
pub const TWO_ROWS: [[f64; 3]; 2] = [[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]];
pub const SIX: [f32; 6] = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0];

pub fn little_endian(values: &[f32]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

pub fn named(columns: &[&str]) -> Selection {
    let columns = columns.iter().map(|&name| name.to_owned()).collect();
    Selection { columns, ..Selection::default() }
}

/// Asserts that a small file is refused for `cause`, whatever sizes it claims, in little memory.
#[track_caller]
pub fn assert_refused(open: impl FnOnce() -> Result<Box<dyn Source>>, cause: &str) {
    let (message, peak) = peak_bytes(|| refusal(open()));
    assert!(message.contains(cause), "{message:?} does not say {cause:?}");
    assert!(peak < 1 << 20, "{peak} bytes went into {message:?}");
}

/// `bytes` with the first `old` in it changed.
#[track_caller]
pub fn replaced(bytes: &[u8], old: &[u8], new: &[u8]) -> Vec<u8> {
    let at = bytes.windows(old.len()).position(|window| window == old).unwrap();
    [&bytes[..at], new, &bytes[at + old.len()..]].concat()
}
