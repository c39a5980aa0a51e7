//! Every qubit count, since a GPU's kernel changes shape at nearly each one.

use super::{Case, SIZES, STREAMED, check_all};
use crate::harness::Type::{self, *};
use crate::harness::{FAULTS, Twist};

fn every_qubit_count(input: Type) {
    check_all((1..=22).flat_map(|qubits| {
        let many = ((1 << 19 >> qubits) + 5).min(3001);
        let row_counts = match qubits {
            ..=16 => vec![1, 3, many],
            17..=19 => vec![1, 3],
            20 => vec![3],
            _ => vec![1],
        };
        row_counts.into_iter().map(move |rows| Case::new(input, qubits, rows))
    }));
}

#[test]
fn float32_is_right_at_every_qubit_count() {
    every_qubit_count(F32);
}

#[test]
fn float64_is_right_at_every_qubit_count() {
    every_qubit_count(F64);
}

#[test]
fn complex64_is_right_at_every_qubit_count() {
    every_qubit_count(C64);
}

#[test]
fn complex128_is_right_at_every_qubit_count() {
    every_qubit_count(C128);
}

#[test]
fn more_long_rows_than_the_card_holds_at_once_are_right() {
    check_all([Case { output: F32, ..Case::new(F32, 20, 40) }]);
}

#[test]
fn several_waves_of_clusters_and_of_streamed_rows_are_right() {
    let real = Case { output: F64, ..Case::new(F64, 20, 9) };
    check_all([Case::new(F32, 16, 150), Case::new(F32, STREAMED, 5), real]);
}

/// A CPU writes these past its caches, where a row is aligned for that.
#[test]
fn outputs_of_more_than_32_mebibytes_are_right_with_any_alignment_and_bad_rows() {
    check_all([
        Case::new(F32, 4, 263_001).with_faults(5, 1013, FAULTS),
        Case { width: 1021, output: C128, ..Case::new(F32, 10, 2051) },
        Case { output_layout: &[Twist::Pad(0, 1)], ..Case::new(C64, 14, 257) },
    ]);
}

#[test]
fn short_rows_are_padded_before_the_norm() {
    let mut cases = Vec::new();
    for (index, qubits) in [1, 2, 5, 10, 14, 18].into_iter().chain(SIZES).enumerate() {
        let full = 1 << qubits;
        for (turn, width) in
            [1, full / 2, (full / 2 + 1).min(full), full - 1].into_iter().enumerate()
        {
            let case = Case::new([F32, C128, F64, C64][(index + turn) % 4], qubits, 3);
            cases.extend([None, Some(-0.75)].map(|pad_with| Case { width, pad_with, ..case }));
        }
    }
    let long = Case::new(F32, STREAMED, 1);
    cases.push(Case { width: 784, ..long });
    cases.push(Case { width: 1_500_001, pad_with: Some(0.3), ..long });
    check_all(cases);
}

#[test]
fn no_rows_succeed() {
    check_all(SIZES.into_iter().chain([STREAMED]).map(|qubits| Case::new(F32, qubits, 0)));
}
