//! Which pairs of qubits a feature map couples.

use super::MAX_QUBITS;
use crate::error::{Result, ensure};

/// The longest list, so that no pair's count leaves a `u16`.
pub const MAX_LISTED_PAIRS: i64 = u16::MAX as i64;

#[derive(Clone, Copy, Debug)]
pub enum Pairing<'a> {
    Full,
    Linear,
    Circular,
    List(&'a [[i32; 2]]),
}

/// How often each pair is coupled. They are in the order of `pair_place`.
#[derive(Clone, Debug)]
pub struct Pairs(Box<[u16]>);

impl Pairs {
    /// `qubits` is from 1 to `MAX_QUBITS`, and a list is within `MAX_LISTED_PAIRS`.
    pub fn new(pairing: Pairing<'_>, qubits: u32) -> Result<Self> {
        debug_assert!(qubits <= MAX_QUBITS);
        let qubits = qubits as usize;
        let mut counts = vec![0; pair_place(0, qubits)].into_boxed_slice();
        match pairing {
            Pairing::Full => counts.fill(1),
            Pairing::Linear | Pairing::Circular => {
                (1..qubits).for_each(|k| counts[pair_place(k - 1, k)] = 1);
                if matches!(pairing, Pairing::Circular) && qubits > 2 {
                    counts[pair_place(0, qubits - 1)] = 1;
                }
            }
            Pairing::List(list) => {
                for (index, &[j, k]) in list.iter().enumerate() {
                    let last = qubits as i32 - 1;
                    ensure!(
                        (0..=last).contains(&j) && (0..=last).contains(&k),
                        "pairs[{index}] is ({j}, {k}), but the qubits are 0 to {last}"
                    );
                    ensure!(j != k, "pairs[{index}] is ({j}, {k}), but must name two qubits");
                    counts[pair_place(j.min(k) as usize, j.max(k) as usize)] += 1;
                }
            }
        }
        Ok(Self(counts))
    }

    pub fn counts(&self) -> &[u16] {
        &self.0
    }

    /// `j` is below `k`.
    pub fn count(&self, j: usize, k: usize) -> u16 {
        self.0[pair_place(j, k)]
    }
}

/// The place of j < k in a packed triangle. The pairs among n take the places before (0, n).
pub const fn pair_place(j: usize, k: usize) -> usize {
    k * k.saturating_sub(1) / 2 + j
}
