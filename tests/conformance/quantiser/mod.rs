//! Quantising rows of floats, by each rule.

mod problem;

pub use self::problem::{Case, Fill, Quantising, Rule, objection, quantised};
use crate::harness::Twist::*;
use crate::harness::Type::*;
use crate::harness::*;
use crate::scaling::{BYTES, FLOATS, Form, INTEGERS};

/// A width for each way that a GPU takes a row: by a wave, by a block, and in two passes.
const WIDTHS: [i64; 3] = [200, 3008, 17_008];

fn check_all(cases: impl IntoIterator<Item = Case>) {
    Suite::run(|suite| suite.check(Quantising::new, cases));
}

/// Every rule with every type that it gives.
fn each_rule(input: Type, rows: i64, width: i64) -> [Case; 5] {
    use Rule::*;
    [(Symmetric, I8), (Asymmetric, I8), (Asymmetric, U8), (Given, I8), (Given, U8)]
        .map(|(rule, output)| Case { output, ..Case::new(rule, input, rows, width) })
}

fn each_rule_and_width(input: Type, rows: i64) -> Vec<Case> {
    WIDTHS.map(|width| each_rule(input, rows, width)).concat()
}

#[test]
fn every_rule_is_exact_for_every_type() {
    check_all(FLOATS.into_iter().flat_map(|input| each_rule_and_width(input, 7)));
}

#[test]
fn every_width_is_exact_with_dense_rows_and_with_aligned_ones() {
    let edges = [4, 8, 16, 32, 128, 256, 512, 1024, 2048, 4096, 8192, 16_384, 32_768];
    let widths = edges.into_iter().flat_map(|edge| [edge - 1, edge, edge + 1]);
    let widths = [0, 1, 2, 1040, 16_400, 100_003, 131_072].into_iter().chain(widths);
    check_all(widths.enumerate().flat_map(|(turn, width)| {
        let case = |turn: usize| each_rule(FLOATS[turn % 4], 3, width)[turn % 5];
        let aligned = |case| Case { input_layout: &[Pitch], output_layout: &[Pitch], ..case };
        [case(turn), aligned(case(turn + 1)), aligned(case(turn + 2))]
    }));
}

#[test]
fn any_number_of_rows_is_covered() {
    let sizes = [(0, 40), (0, 0), (1, 40), (33, 40), (70_001, 3), (1100, 1030)];
    let case = |(turn, (rows, width))| each_rule(F32, rows, width)[turn % 5];
    check_all(sizes.into_iter().enumerate().map(case).chain(each_rule(F16, 5, 0)));
}

#[test]
fn outputs_that_a_rule_does_not_need_may_be_left_out() {
    check_all(each_rule_and_width(F16, 3).into_iter().map(|case| Case { bare: true, ..case }));
}

#[test]
fn every_tensor_may_have_any_strides() {
    let found: [Layout; 3] = [&[Pad(0, 2)], &[Reverse(0)], &[Shift(1), Pinned]];
    let repeating: [Layout; 2] = [&[Repeat(0)], &[Repeat(1)]];
    let mut cases = Vec::new();
    for (turn, layout) in DISJOINT.into_iter().chain(repeating).enumerate() {
        for (more, width) in WIDTHS.into_iter().enumerate() {
            let case = each_rule(FLOATS[(turn + more) % 4], 3, width)[(turn + 2 * more) % 5];
            cases.push(Case { input_layout: layout, found_layout: found[turn % 3], ..case });
            cases.extend((turn < DISJOINT.len()).then_some(Case { output_layout: layout, ..case }));
        }
    }
    check_all(cases);
}

#[test]
fn a_given_scaling_may_have_any_type_shape_and_stride() {
    let forms = |types: &[Type]| -> Vec<_> {
        let tensors = types.iter().flat_map(|&dtype| Form::every(dtype, false));
        [None, Some(Form::HOST)].into_iter().chain(tensors.map(Some)).collect()
    };
    let pairs = forms(&INTEGERS).into_iter().zip(forms(&FLOATS).into_iter().cycle());
    check_all(pairs.enumerate().map(|(turn, (zero, scale))| {
        let width = if turn % 3 == 0 { 1100 } else { 40 };
        Case { scale, zero, output: BYTES[turn % 2], ..Case::new(Rule::Given, F32, 5, width) }
    }));
}

#[test]
fn a_range_is_widened_to_hold_zero_and_a_row_of_zeros_has_scale_one() {
    let magnitudes = &[1.0, 0.0, -1.0, -0.0, 300.0];
    check_all(each_rule_and_width(F32, 5).into_iter().map(|case| Case {
        fill: Fill::OneSided,
        magnitudes,
        ..case
    }));
}

#[test]
fn subnormal_and_huge_values_are_exact() {
    let ranges: [(Type, &[f64]); 4] = [
        (F32, &[1e-45, 1e-41, 1e-38, 3e-37, 6e-37, 1e-36, 1e-30, 1e30, 1e38, 1.13e38]),
        (BF16, &[1e-40, 1e-38, 1e-36, 1e30, 1.1e38]),
        (F16, &[6e-8, 1e-6, 3e-5, 21_000.0]),
        (F64, &[1e-300, 1e-46, 1e-40, 1e-36, 1.13e38]),
    ];
    let mut cases = Vec::new();
    for (input, magnitudes) in ranges {
        for case in each_rule_and_width(input, magnitudes.len() as i64) {
            cases.push(Case { magnitudes, ..case });
        }
    }
    // The least and the greatest scales, with values of their own size.
    const EXTREMES: &[f64] = &[1.2e-38, -3e-38, 1e-36, 1e38, -1.1e38];
    let given = Case { magnitudes: EXTREMES, ..Case::new(Rule::Given, F32, 5, 200) };
    cases.push(Case { scale: Some(Form::vector(F32).of(EXTREMES)), ..given });
    cases.extend(
        EXTREMES.chunks(1).map(|scale| Case { scale: Some(Form::HOST.of(scale)), ..given }),
    );
    check_all(cases);
}

/// Cases whose scales are `steps`, with the values that `fill` makes of each rule's range.
fn with_steps(steps: &'static [f64], fill: fn(i64, i64) -> Fill) -> impl Iterator<Item = Case> {
    [1008, 3008, 17_008]
        .map(|width| each_rule(F32, steps.len() as i64, width))
        .concat()
        .into_iter()
        .map(move |case| {
            let fill = match case.rule {
                Rule::Symmetric => fill(-127, 127),
                Rule::Asymmetric => fill(-101, 154),
                Rule::Given => fill(-250, 250),
            };
            Case { fill, magnitudes: steps, scale: case.scale.map(|form| form.of(steps)), ..case }
        })
}

#[test]
fn exact_ties_go_to_even_before_the_zero_point_is_added() {
    check_all(with_steps(&[1.0, 3.0, 7.0, 10.0, 41.0, 61.0, 0.109375], Fill::Halves));
}

#[test]
fn values_beside_a_tie_round_as_a_float32_division_does() {
    check_all(with_steps(&[1.0, 0.1, 0.0123, 3.0, 1.9999, 7e-20], Fill::BesideHalves));
}

#[test]
fn a_row_that_is_not_finite_is_reported_and_blanked() {
    let cases = FLOATS.into_iter().flat_map(|input| each_rule_and_width(input, 11));
    let beyond_float32 =
        Case { magnitudes: &[1.0, 1.2e38, 1e300], ..Case::new(Rule::Symmetric, F64, 5, 40) };
    let bare = Case { bare: true, ..Case::new(Rule::Given, F32, 11, 1) }.with_faults(0, 2);
    check_all(cases.map(|case| case.with_faults(1, 2)).chain([beyond_float32, bare]));
}

#[test]
fn an_unfit_given_scaling_is_reported_before_what_the_row_holds() {
    let scales = Form::vector(F64).but(&[
        (1, 0.0),
        (2, f64::NAN),
        (4, -f64::INFINITY),
        (6, 1e-39),
        (7, 1e60),
    ]);
    let zeros = Form::vector(I64).but(&[(1, 256.0), (3, -129.0), (8, 4_294_967_301.0)]);
    check_all([0, 40, 3008, 17_008].into_iter().enumerate().flat_map(|(turn, width)| {
        let case = Case { output: BYTES[turn % 2], ..Case::new(Rule::Given, F32, 10, width) };
        let case = if width == 0 { case } else { case.with_faults(1, 4) };
        [Case { scale: Some(scales), ..case }, Case { zero: Some(zeros), ..case }]
    }));
}
