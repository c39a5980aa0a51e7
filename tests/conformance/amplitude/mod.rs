//! Amplitude encoding.

mod bad_rows;
mod case;
mod hard_cases;
mod layouts;
mod problem;
mod reference;
mod sizes;
mod values;

pub use self::case::{Case, Data, EXTREME_ROWS};
pub use self::problem::{Encoding, TAG};
pub use self::reference::Row;
use crate::harness::Suite;

/// Qubit counts whose rows a GPU gives to part of a warp, a warp, a block, and a Hopper cluster or
/// elsewhere the streamed kernel.
const SIZES: [u32; 4] = [3, 8, 12, 16];
/// A qubit count that is streamed on every tier.
pub const STREAMED: u32 = 21;

fn check_all(cases: impl IntoIterator<Item = Case>) {
    Suite::run(|suite| suite.check(Encoding::new, cases));
}

/// Enough rows that short ones share blocks and leave the last one part empty.
fn some_rows(qubits: u32) -> i64 {
    match qubits {
        ..=8 => 71,
        9..=13 => 7,
        14..=19 => 3,
        _ => 2,
    }
}
