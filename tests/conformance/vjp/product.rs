//! The gradient of the product methods.

use std::f64::consts::PI;

use super::{FLOATS, Gradient, Slot, slot_for};
use crate::harness::Type::*;
use crate::harness::*;
use crate::methods::{Case, Data, Method};

/// Qubits and rows: many rows to a GPU's block, a few, and several blocks to a row.
const SIZES: [(u32, i64); 3] = [(3, 301), (8, 21), (14, 1)];

fn with_slot(case: Case) -> (Case, Slot) {
    (case, slot_for(case.input))
}

fn check_slots(cases: impl IntoIterator<Item = (Case, Slot)>) {
    Suite::run(|suite| suite.check(Gradient::of_product, cases));
}

fn check_all(cases: impl IntoIterator<Item = Case>) {
    check_slots(cases.into_iter().map(with_slot));
}

/// Each method, in precisions and bit orders that take turns.
fn every_method(qubits: u32, rows: i64) -> impl Iterator<Item = Case> + Clone {
    (qubits as usize + rows as usize..).zip(Method::PRODUCT).map(move |(turn, method)| Case {
        big_endian: turn / 2 % 2 == 1,
        ..Case::new(method, [F32, F64][turn % 2], qubits, rows)
    })
}

fn every_method_and_size() -> impl Iterator<Item = Case> {
    SIZES.into_iter().flat_map(|(qubits, rows)| every_method(qubits, rows))
}

#[test]
fn every_qubit_count_is_right_with_few_rows_and_with_many() {
    check_all((1..=14).flat_map(|qubits| {
        let many = every_method(qubits, (1 << 18 >> qubits).min(1000) + 4);
        let many = many.cycle().skip(qubits as usize).take(if qubits < 12 { 7 } else { 2 });
        every_method(qubits, 1).chain(many)
    }));
}

#[test]
fn long_states_are_right() {
    let many = [Case::new(Method::Phase, F32, 14, 601), Case::new(Method::RotationX, F64, 18, 12)];
    Suite::run(|suite| {
        suite.check(Gradient::of_product, every_method(18, 1).map(with_slot));
        suite.check_on_gpus(Gradient::of_product, many.map(with_slot));
    });
}

#[test]
fn any_number_of_rows_is_right() {
    check_all(every_method(4, 0).chain(every_method(18, 0)).chain(every_method(2, 70_001).take(2)));
}

/// A gradient that divided the state by one qubit's amplitude would be NaN or far off there.
#[test]
fn the_gradient_is_right_where_an_amplitude_vanishes() {
    let data = [Data::Sparse, Data::Around(0.0, 0.0), Data::Around(PI, 0.0)];
    check_all(every_method_and_size().flat_map(|case| data.map(|data| Case { data, ..case })));
}

#[test]
fn rotations_may_be_narrower_than_the_register_in_either_bit_order() {
    let rotations = every_method_and_size().filter(|case| Method::ROTATIONS.contains(&case.method));
    check_all(rotations.flat_map(|case| {
        let forms = [(1, true), (case.width / 2 + 1, false), (case.width - 1, true)];
        forms.map(|(width, big_endian)| Case { width, big_endian, offset: Some(0.5), ..case })
    }));
}

#[test]
fn every_option_enters_the_gradient() {
    check_all(every_method_and_size().flat_map(|case| {
        let maps = [(-2.5, 0.375), (0.0, 1.0)].map(|(scale, offset)| Case {
            scale: Some(scale),
            offset: Some(offset),
            ..case
        });
        let options = [(1, None), (3, Some(-0.37)), (2, Some(0.0)), (7, Some(1.0))];
        let repeated = options.map(|(reps, alpha)| Case { alpha, ..case.with_reps(reps) });
        maps.into_iter()
            .chain(repeated.into_iter().filter(|case| case.method == Method::ZFeatureMap))
    }));
}

#[test]
fn features_of_a_thousand_radians_keep_their_accuracy() {
    check_all(every_method_and_size().map(|case| Case { data: Data::Around(0.0, 1000.0), ..case }));
}

#[test]
fn every_type_of_input_and_of_either_gradient_is_right() {
    let mut cases = Vec::new();
    for (turn, input) in Type::REAL.into_iter().enumerate() {
        for (index, method) in Method::PRODUCT.into_iter().enumerate() {
            let outputs = &Type::OF_STATES[..if method.is_real() { 4 } else { 2 }];
            let case = |&output| {
                (
                    Case { output, ..Case::new(method, input, 5, 9) },
                    (FLOATS[(turn + index) % 4], &[][..]),
                )
            };
            cases.extend(outputs.iter().map(case));
        }
    }
    let long =
        Type::OF_STATES.map(|output| Case { output, ..Case::new(Method::Angle, F32, 14, 2) });
    cases.extend(long.into_iter().zip(FLOATS).map(|(case, slot)| (case, (slot, &[][..]))));
    check_slots(cases);
}

#[test]
fn a_bad_rows_gradient_is_nan_or_zero_and_is_counted_once() {
    check_all(every_method_and_size().flat_map(|case| {
        let case = Case { rows: case.rows.max(3), ..case }.with_faults(0, 2, NOT_FINITE);
        let overflowing = (case.method == Method::ZFeatureMap)
            .then(|| Case { input: F64, ..case.with_faults(1, 2, &[Fault::Last(1e308)]) });
        [case, Case { ground_state: true, ..case }].into_iter().chain(overflowing)
    }));
}

#[test]
fn tensors_may_have_any_strides_and_alignment() {
    check_slots(SIZES.into_iter().flat_map(|(qubits, rows)| {
        every_method(qubits, rows.max(2)).cycle().take(DISJOINT.len()).enumerate().map(
            |(turn, case)| {
                let layout = |ahead| DISJOINT[(turn + ahead) % DISJOINT.len()];
                (
                    Case { input_layout: layout(0), output_layout: layout(1), ..case },
                    (case.input, layout(5)),
                )
            },
        )
    }));
}
