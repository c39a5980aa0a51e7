//! Types, and features of any size.

use super::Method::*;
use super::{Case, Data, SIZES, check_all, every_method, every_method_and_size};
use crate::harness::Type::{self, *};

fn outputs(case: Case) -> impl Iterator<Item = Case> {
    let holds = move |output: &Type| output.parts() == 2 || case.method.is_real();
    Type::OF_STATES.into_iter().filter(holds).map(move |output| Case { output, ..case })
}

#[test]
fn every_input_type_goes_into_every_output_type() {
    check_all(
        Type::REAL.into_iter().flat_map(|input| every_method(input, 7, 37)).flat_map(outputs),
    );
}

#[test]
fn states_of_every_size_change_type_too() {
    check_all([F16, I64, F64].into_iter().flat_map(every_method_and_size).flat_map(outputs));
}

#[test]
fn real_states_are_right_from_one_qubit_up() {
    let cases = (1..=13).flat_map(|qubits| every_method(F32, qubits, 5)).flat_map(outputs);
    check_all(cases.filter(|case| case.output.parts() == 1));
}

#[test]
fn bits_may_be_bools() {
    check_all(
        SIZES
            .map(|(qubits, rows)| Case::new(BasisBits, Bool, qubits, rows))
            .into_iter()
            .flat_map(outputs),
    );
}

#[test]
fn integers_need_no_scale() {
    check_all([I8, U16, I64].into_iter().flat_map(|input| every_method(input, 5, 9)).filter_map(
        |case| case.scale.map(|_| Case { scale: None, data: Data::Around(4.0, 9.0), ..case }),
    ));
}

/// Each method that has features, at each size, into both precisions.
fn with_features(input: Type, reach: fn(&Case) -> f64) -> impl Iterator<Item = Case> {
    every_method_and_size(input).filter(|case| !case.method.is_one_hot()).flat_map(move |case| {
        [C64, C128].map(|output| Case { output, data: Data::Around(0.0, reach(&case)), ..case })
    })
}

fn multiplies_features(case: &Case) -> bool {
    matches!(case.method, IqpEmbedding | ZzFeatureMap)
}

#[test]
fn phases_of_a_thousand_radians_keep_their_accuracy() {
    let reach = |case: &Case| if multiplies_features(case) { 30.0 } else { 1000.0 };
    check_all([F32, F64].into_iter().flat_map(|input| with_features(input, reach)));
}

#[test]
fn tiny_features_are_right() {
    check_all(with_features(F64, |_| 1e-4).chain(with_features(F64, |_| 1e-310)));
}

#[test]
fn huge_features_still_give_a_unit_state() {
    check_all(with_features(F64, |_| 1e100).chain(with_features(F32, |_| 3e38)));
}

#[test]
fn finite_terms_whose_sum_overflows_still_give_a_unit_state() {
    check_all(with_features(F64, |case| if multiplies_features(case) { 9e153 } else { 8e307 }));
}
