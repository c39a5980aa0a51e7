//! Fidelity and trace distance, row by row.

mod problem;

pub use self::problem::{Case, Comparison};
use crate::harness::Twist::*;
use crate::harness::Type::*;
use crate::harness::*;
use crate::states::HARD;

/// Rows and width: rows that a GPU gives to part of a warp, a warp, a block, and several blocks.
const SIZES: [(i64, i64); 4] = [(701, 3), (71, 100), (9, 3001), (5, 70_001)];

/// The cases take turns between the two metrics.
fn check_all(cases: impl IntoIterator<Item = Case>) {
    let turn =
        |(index, case): (usize, Case)| Case { distance: case.distance || index % 3 == 1, ..case };
    Suite::run(|suite| suite.check(Comparison::new, cases.into_iter().enumerate().map(turn)));
}

fn each_size(dtype: Type) -> [Case; 4] {
    SIZES.map(|(rows, width)| Case::new(dtype, rows, width))
}

#[test]
fn every_type_is_compared_with_every_other() {
    let types = Type::OF_STATES.into_iter().flat_map(|a| Type::OF_STATES.map(|b| [a, b]));
    check_all(types.flat_map(|types| each_size(C64).map(|case| Case { types, ..case })));
}

#[test]
fn every_width_is_right() {
    let widths = (0..=18).flat_map(|bits| [(1 << bits) - 1, 1 << bits, (1 << bits) + 1]);
    let widths = widths.skip(1).chain([784, 1_500_001, 1 << 21]);
    check_all(widths.zip(Type::OF_STATES.into_iter().cycle()).flat_map(|(width, dtype)| {
        let many = (width < 1 << 16).then_some(((1 << 17) / width + 3).min(3001));
        many.into_iter().chain([1]).map(move |rows| Case::new(dtype, rows, width))
    }));
}

#[test]
fn any_number_of_rows_is_right() {
    check_all(
        [(0, 8), (0, 1 << 20), (200_001, 2), (70_001, 16)]
            .map(|(rows, width)| Case::new(C64, rows, width)),
    );
    let long =
        [Case::new(C64, 300, 20_001), Case::new(F64, 9, 1 << 20), Case::new(F32, 3001, 4097)];
    Suite::run(|suite| suite.check_on_gpus(Comparison::new, long));
}

#[test]
fn sums_that_round_badly_are_right() {
    let cases = [C64, F64].into_iter().flat_map(each_size).chain([Case::new(F32, 2, 1_000_003)]);
    check_all(cases.flat_map(|case| HARD.map(|states| Case { states, ..case })));
}

#[test]
fn a_state_is_within_a_millionth_of_itself_and_never_nan() {
    let cases =
        each_size(C64).into_iter().chain([Case::new(C64, 1000, 256), Case::new(C128, 1000, 16)]);
    check_all(cases.map(|case| Case { same: true, distance: true, ..case }));
}

#[test]
fn states_may_have_any_norm() {
    let norms = [
        ([C128, C128], [1e200, 1e200]),
        ([C128, F64], [1e-200, 1e-200]),
        ([F64, C128], [1e200, 1e-200]),
        ([F64, F64], [1e-315, 1.7e308]),
        ([C128, C128], [1e100, 1e100]),
        ([F64, F64], [1e-100, 1e-100]),
        ([C64, C64], [3e38, 3e38]),
        ([F32, C64], [1e-40, 7.0]),
        ([C64, C128], [1e-30, 1e300]),
    ];
    check_all(
        each_size(C64)
            .into_iter()
            .flat_map(|case| norms.map(|(types, norms)| Case { types, norms, ..case })),
    );
}

#[test]
fn one_huge_amplitude_may_follow_tiny_ones() {
    let cases = each_size(F64).map(|case| Case { norms: [1e-200, 1e-200], ..case });
    let huge = &[Fault::Last(1e200), Fault::Ends(-1e250, 1e250), Fault::Last(1e-199)];
    check_all(cases.map(|case| case.with_faults(0, 0, 1, huge).with_faults(1, 0, 2, huge)));
}

#[test]
fn a_row_stride_of_zero_compares_one_state_with_many() {
    let layouts: [[Layout; 2]; 2] = [[&[Repeat(0)], &[]], [&[], &[Repeat(0)]]];
    check_all(
        each_size(C64).into_iter().flat_map(|case| layouts.map(|layouts| Case { layouts, ..case })),
    );
}

#[test]
fn tensors_may_have_any_strides_and_alignment() {
    let layouts = DISJOINT.into_iter().chain([&[Repeat(1)][..], &[Pinned]]).enumerate();
    check_all(layouts.flat_map(|(turn, layout)| {
        let layouts = [[layout, &[]], [&[], layout], [layout, layout]][turn % 3];
        let output_layout = &[Reverse(0), Pad(0, 2), Shift(1)];
        each_size(Type::OF_STATES[turn % 4]).map(|case| Case { layouts, output_layout, ..case })
    }));
}

#[test]
fn bad_rows_are_nan_and_each_is_counted_once() {
    check_all([C64, F64].into_iter().flat_map(each_size).flat_map(|case| {
        let (in_a, in_b) =
            (case.with_faults(0, 1, 2, FAULTS), case.with_faults(1, 1, 1, &FAULTS[1..]));
        [in_a, in_b, in_a.with_faults(1, 1, 2, FAULTS)]
    }));
}

#[test]
fn a_value_that_is_not_finite_outranks_a_zero_norm() {
    check_all(each_size(C64).into_iter().flat_map(|case| {
        [0, 1].map(|side| {
            case.with_faults(side, 2, 9, &[Fault::Zero]).with_faults(1 - side, 2, 9, &[Fault::Nan])
        })
    }));
}
