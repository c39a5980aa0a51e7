//! The gradient of amplitude encoding.

use super::{FLOATS, Gradient, Slot, slot_for};
use crate::amplitude::{Case, Data};
use crate::harness::Type::*;
use crate::harness::*;

/// Qubits and rows: rows that a GPU gives to part of a warp, a warp, a block, and several blocks.
const SIZES: [(u32, i64); 4] = [(2, 701), (7, 71), (12, 7), (16, 3)];

fn check_slots(cases: impl IntoIterator<Item = (Case, Slot)>) {
    Suite::run(|suite| suite.check(Gradient::of_amplitude, cases));
}

fn check_all(cases: impl IntoIterator<Item = Case>) {
    check_slots(cases.into_iter().map(|case| (case, slot_for(case.input))));
}

/// Rows that are one short of full.
fn each_size(input: Type) -> [Case; 4] {
    SIZES.map(|(qubits, rows)| Case { width: (1 << qubits) - 1, ..Case::new(input, qubits, rows) })
}

#[test]
fn every_width_is_right_with_few_rows_and_with_many() {
    let widths = (0..=20)
        .flat_map(|bits| [1i64 << bits, (1 << bits) + 1])
        .filter(|&width| width <= 1 << 17 || width % 4 == 0);
    check_all(widths.zip([F32, C128, F64, C64, F32].into_iter().cycle()).flat_map(
        |(width, input)| {
            let qubits = (width.max(2) as u64).next_power_of_two().ilog2();
            let many = (qubits < 17).then_some(((1 << 17 >> qubits) + 3).min(3001));
            many.into_iter()
                .chain([1])
                .map(move |rows| Case { width, ..Case::new(input, qubits, rows) })
        },
    ));
}

#[test]
fn any_number_of_rows_is_right() {
    check_all([Case::new(F32, 4, 0), Case::new(F32, 20, 0), Case::new(F32, 2, 70_001)]);
    let long = [Case::new(F32, 15, 300), Case { output: F64, ..Case::new(F64, 20, 5) }];
    Suite::run(|suite| {
        suite.check_on_gpus(Gradient::of_amplitude, long.map(|case| (case, slot_for(case.input))))
    });
}

#[test]
fn every_type_of_input_and_of_either_gradient_is_right() {
    let mut cases = Vec::new();
    for (turn, input) in Type::REAL.into_iter().chain([C64, C128]).enumerate() {
        let slots = if input.parts() == 2 { &[C64, C128] } else { &FLOATS[..] };
        let scale = input.integer_range().map(|(_, half)| half.recip());
        for output in Type::OF_STATES.into_iter().filter(|output| output.parts() >= input.parts()) {
            let [short, medium, ..] = each_size(input).map(|case| Case { output, scale, ..case });
            cases.extend(slots.iter().map(|&slot| ([short, medium][turn % 2], (slot, &[][..]))));
        }
    }
    let long = [F32, F64].map(|input| each_size(input)[3]);
    cases.extend(long.into_iter().flat_map(|case| FLOATS.map(|slot| (case, (slot, &[][..])))));
    check_slots(cases);
}

#[test]
fn the_padding_counts_in_the_norm_and_in_the_loss() {
    check_all([F32, C128].into_iter().flat_map(each_size).flat_map(|case| {
        let padding = [(1, Some(0.5)), (case.width / 2, None), (case.width / 2 + 1, Some(-0.75))];
        padding.map(|(width, pad_with)| Case { width, pad_with, ..case })
    }));
}

#[test]
fn scale_enters_the_gradient_and_offset_moves_it() {
    check_all([F64, C64].into_iter().flat_map(each_size).flat_map(|case| {
        let maps = [(Some(-2.5), None), (Some(0.3), Some(0.375)), (Some(0.0), Some(3.0))];
        maps.map(|(scale, offset)| Case { scale, offset, pad_with: Some(0.5), ..case })
    }));
}

#[test]
fn rows_whose_squares_leave_the_range_have_a_gradient() {
    let sizes = [
        (F64, 3e200, 3e200),
        (C128, 3e-200, 3e-200),
        (F64, 1e-200, 1e200),
        (F32, 3e20, 3e20),
        (C64, 3e-30, 3e-30),
    ];
    let sized = sizes.into_iter().flat_map(|(input, first, second)| {
        each_size(input).map(|case| Case { data: Data::Halves(first, second), ..case })
    });
    let scaled = each_size(F32)
        .into_iter()
        .flat_map(|case| [1e200, 1e-200].map(|scale| Case { scale: Some(scale), ..case }));
    check_all(sized.chain(scaled));
}

#[test]
fn a_bad_rows_gradient_is_nan_or_zero_and_is_counted_once() {
    check_all([F32, C128].into_iter().flat_map(each_size).flat_map(|case| {
        let case = Case { rows: case.rows.max(5), ..case }.with_faults(1, 2, FAULTS);
        [case, Case { ground_state: true, ..case }, case.with_faults(2, 9, &[Fault::Nan])]
    }));
}

#[test]
fn tensors_may_have_any_strides_and_alignment() {
    check_slots((0..DISJOINT.len()).flat_map(|turn| {
        let (input, layout) =
            ([F32, C64, F64][turn % 3], |ahead| DISJOINT[(turn + ahead) % DISJOINT.len()]);
        each_size(input).map(|case| {
            (Case { input_layout: layout(0), output_layout: layout(1), ..case }, (input, layout(5)))
        })
    }));
}
