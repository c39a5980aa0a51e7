//! Any strides and any element-aligned pointer give the right answer.

use super::{Case, Encoding, Method, check_all, every_method, every_method_and_size};
use crate::harness::Twist::*;
use crate::harness::Type::*;
use crate::harness::*;

#[test]
fn input_may_have_any_strides_and_alignment() {
    let layouts = [&DISJOINT[..], &[&[Repeat(0)], &[Repeat(1)]]].concat();
    let cases = [F32, U8, F64].into_iter().flat_map(every_method_and_size).enumerate();
    check_all(cases.flat_map(|(turn, case)| {
        let some = layouts.iter().cycle().skip(turn).take(if case.qubits < 9 { 11 } else { 3 });
        some.map(move |&input_layout| Case { input_layout, ..case })
    }));
}

fn every_output_layout(input: Type) {
    let real = every_method_and_size(input).filter(|case| case.method.is_real());
    let cases = every_method_and_size(input).chain(real.map(|case| Case { output: input, ..case }));
    check_all(cases.flat_map(|case| {
        // A bad row is written by code of its own.
        let case = case.with_faults(1, 9, NOT_FINITE);
        DISJOINT.map(|output_layout| Case { output_layout, ..case })
    }));
}

#[test]
fn single_precision_output_may_have_any_strides_and_alignment() {
    every_output_layout(F32);
}

#[test]
fn double_precision_output_may_have_any_strides_and_alignment() {
    every_output_layout(F64);
}

#[test]
fn three_passes_may_go_over_a_strided_output() {
    let case = |input, qubits, output_layout| Case {
        output_layout,
        ..Case::new(Method::ZzFeatureMap, input, qubits, 1)
    };
    let cases = [case(F32, 21, &[Shift(1)]), case(F64, 22, &[Reverse(1), Shift(1)])];
    Suite::run(|suite| suite.check_on_gpus(Encoding::new, cases));
}

#[test]
fn tensors_may_be_in_pinned_memory() {
    let cases = [every_method(F32, 4, 9), every_method(F64, 13, 2)].concat();
    check_all(cases.into_iter().map(|case| Case {
        input_layout: &[Pinned],
        output_layout: &[Pinned],
        ..case
    }));
}
