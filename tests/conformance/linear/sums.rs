//! The sums are exact, for every pair of types, zero point and split.

use raddle::capi::*;

use super::{Build, Case, Fill, PAIRS, check_all, check_on};
use crate::harness::Type::*;
use crate::harness::*;
use crate::scaling::Form;

#[test]
fn one_whole_tile_is_exact() {
    Suite::run(|suite| {
        for build in Build::plain() {
            let case = Case::new(build.tile.0.into(), build.tile.1.into(), build.family.step);
            check_on(suite, case, [build]);
        }
    });
}

#[test]
fn every_build_is_exact_for_each_pair_of_types() {
    Suite::run(|suite| {
        for pair in PAIRS {
            let case = Case::new(150, 270, 1200).of(pair);
            for case in [case, case.with_zeros()] {
                check_on(suite, case, Build::plain().flat_map(Build::variants));
            }
        }
    });
}

#[test]
fn either_zero_point_may_come_alone_with_plain_or_packed_weights() {
    let mut cases = Vec::new();
    for (pair, packed) in PAIRS.into_iter().flat_map(|pair| [(pair, false), (pair, true)]) {
        let case = Case { packed, ..Case::new(37, 70, 203).of(pair) };
        let host = Case { x_zero: Some(Form::HOST), w_zero: Some(Form::HOST), ..case };
        for both in [host, case.with_zeros()] {
            cases.extend([both, Case { x_zero: None, ..both }, Case { w_zero: None, ..both }]);
        }
        cases.push(case);
    }
    check_all(cases);
}

#[test]
fn an_int32_output_ignores_the_scales() {
    let case = Case::new(33, 40, 50).giving(I32);
    let wild = Form::vector(F32).of(&[0.0, f64::NAN, f64::INFINITY, -3.0]);
    check_all([case, Case { x_scale: Some(wild), w_scale: Some(wild), ..case }]);
}

/// The extreme values at the longest k, for each pair of types and of zero points.
fn longest_sums() -> Vec<Case> {
    // With `Fill::Extremes`, rows lie 255 below their zero point, 255 above it, and on it.
    let zeros = |dtype| match dtype {
        U8 => Form::vector(U8).of(&[255.0, 0.0, 0.0, 255.0]),
        _ => Form::vector(I8).of(&[127.0, -128.0, -128.0, 127.0]),
    };
    let mut cases = Vec::new();
    for (x, w) in PAIRS {
        for [x_zero, w_zero] in [[false, false], [true, false], [false, true], [true, true]] {
            let k = match [x_zero || x == U8, w_zero || w == U8] {
                [false, false] => 131_071,
                [true, true] => 33_025,
                _ => 65_793,
            };
            cases.push(Case {
                x_zero: x_zero.then(|| zeros(x)),
                w_zero: w_zero.then(|| zeros(w)),
                packed: x == w && x_zero,
                fill: Fill::Extremes,
                ..Case::new(4, 5, k).of((x, w))
            });
        }
    }
    cases
}

#[test]
fn the_extreme_values_are_exact_at_the_longest_k() {
    check_all(longest_sums());
}

#[test]
fn the_greatest_sums_are_scaled_like_any_other() {
    check_all(longest_sums().into_iter().step_by(3).map(|case| case.giving(F32)));
}

#[test]
fn one_term_more_than_the_longest_k_is_refused() {
    Suite::run(|suite| {
        for case in longest_sums() {
            let desc = Case { k: case.k + 1, ..case }.desc();
            suite.case(&case, |device| {
                let answer = Plan::<Linear>::new(&device.target.context, &desc);
                refused(answer, RADDLE_ERROR_INVALID_ARGUMENT, &format!("more than {}", case.k))
            });
        }
    });
}
