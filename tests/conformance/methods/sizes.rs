//! Sizes on either side of each change in a GPU's kernels.

use super::Method::{self, *};
use super::{Case, Data, Encoding, Pairs, SIZES, check_all, every_method};
use crate::harness::Type::*;
use crate::harness::*;

fn every_qubit_count(input: Type, is_wanted: fn(Method) -> bool) {
    Suite::run(|suite| {
        for qubits in 1..=15 {
            let cases = |rows| {
                let turn = move |(index, case): (i64, Case)| Case {
                    big_endian: (index + rows + i64::from(qubits)) % 2 == 0,
                    ..case
                };
                let cases = (0..).zip(every_method(input, qubits, rows)).map(turn);
                cases.filter(move |case| is_wanted(case.method))
            };
            let row_counts: &[i64] = match qubits {
                ..=7 => &[1, 3, 257, 1000],
                8..=9 => &[1, 3, 257],
                10..=12 => &[1, 3, 22],
                _ => &[1, 4],
            };
            suite.check(Encoding::new, row_counts.iter().flat_map(|&rows| cases(rows)));
            if qubits > 7 {
                let many = cases(if qubits < 13 { 1000 } else { 257 });
                suite.check_on_gpus(Encoding::new, many.cycle().skip(qubits as usize).take(1));
            }
        }
    });
}

fn is_quadratic(method: Method) -> bool {
    !method.is_one_hot() && !method.is_product()
}

#[test]
fn one_hot_states_are_right_at_every_qubit_count() {
    [I32, F64].into_iter().for_each(|input| every_qubit_count(input, Method::is_one_hot));
}

#[test]
fn complex64_product_states_are_right_at_every_qubit_count() {
    every_qubit_count(F32, Method::is_product);
}

#[test]
fn complex128_product_states_are_right_at_every_qubit_count() {
    every_qubit_count(F64, Method::is_product);
}

#[test]
fn complex64_quadratic_states_are_right_at_every_qubit_count() {
    every_qubit_count(F32, is_quadratic);
}

#[test]
fn complex128_quadratic_states_are_right_at_every_qubit_count() {
    every_qubit_count(F64, is_quadratic);
}

#[test]
fn every_index_has_its_own_state() {
    check_all([Basis, BasisBits].into_iter().flat_map(|method| {
        let case = |qubits, rows, data| Case { data, ..Case::new(method, I32, qubits, rows) };
        // The last two reach the first and the last amplitude of tiles.
        [
            case(5, 32, Data::Hot(0, 1)),
            case(15, 8, Data::Hot(0, 4096)),
            case(15, 8, Data::Hot(4095, 4096)),
        ]
    }));
}

#[test]
fn long_states_without_a_transform_are_right() {
    let cases = [every_method(F32, 19, 2), every_method(F64, 18, 2)].concat();
    check_all(cases.into_iter().filter(|case| !case.has_transform()));
}

/// A GPU's transform gains a third pass at 21 qubits in complex64, and at 22 in complex128.
fn many_passes(input: Type, three_passes: u32) {
    let cases = |qubits: u32| {
        let case = move |method, turn: u32| Case {
            big_endian: (qubits + turn / 2) % 2 == 1,
            ..Case::new(method, input, qubits, if qubits < 20 { 2 } else { 1 })
        };
        let repeated = move |reps| {
            case(Method::WITH_PAIRS[(qubits + reps) as usize % 2], reps).with_reps(reps)
        };
        (1..=4).map(repeated).chain([case(Iqp, 0)])
    };
    Suite::run(|suite| {
        suite.check(Encoding::new, [16, 17].into_iter().flat_map(cases));
        let light =
            Case { pairs: Pairs::Circular, ..Case::new(ZzFeatureMap, input, three_passes, 1) };
        suite.check(Encoding::new, [light]);
        suite.check_on_gpus(Encoding::new, [20, 21, 22].into_iter().flat_map(cases));
        let several = Case { rows: 3, ..light }.with_reps(3).with_faults(1, 3, NOT_FINITE);
        suite.check_on_gpus(Encoding::new, [several]);
    });
}

#[test]
fn complex64_transforms_are_right_in_two_passes_and_in_three() {
    many_passes(F32, 21);
}

#[test]
fn complex128_transforms_are_right_in_two_passes_and_in_three() {
    many_passes(F64, 22);
}

/// Over 64 MB of states, with a bad row among the last.
fn beyond_the_cache(input: Type) {
    let case = |qubits: u32| {
        let rows = (64 << 20 >> qubits) / input.result(2).size() as i64 + 3;
        let case = |method| Case::new(method, input, qubits, rows);
        let case = match qubits % 3 {
            0 => case(Iqp),
            1 => case(ZzFeatureMap),
            _ => Case { pairs: Pairs::Circular, ..case(IqpEmbedding).with_reps(3) },
        };
        case.with_faults(rows as usize - 2, 2, NOT_FINITE)
    };
    Suite::run(|suite| {
        suite.check(Encoding::new, [case(13)]);
        suite.check_on_gpus(Encoding::new, (14..=20).map(case));
    });
}

#[test]
fn more_complex64_transforms_than_the_cache_holds_are_right() {
    beyond_the_cache(F32);
}

#[test]
fn more_complex128_transforms_than_the_cache_holds_are_right() {
    beyond_the_cache(F64);
}

#[test]
fn more_rows_than_a_grid_has_along_its_second_axis_are_right() {
    check_all(every_method(F32, 2, 70_001));
}

#[test]
fn no_rows_succeed() {
    check_all(SIZES.into_iter().flat_map(|(qubits, _)| every_method(F32, qubits, 0)));
}
