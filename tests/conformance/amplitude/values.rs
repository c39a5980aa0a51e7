//! Types, extreme values, and the map that applies before the norm.

use super::case::EXTREME_ROWS;
use super::{Case, Data, SIZES, STREAMED, check_all, some_rows};
use crate::harness::Type::{self, *};

#[test]
fn every_input_type_goes_into_every_output_type() {
    let mut cases = Vec::new();
    for input in Type::REAL.into_iter().chain([C64, C128]) {
        for output in Type::OF_STATES.into_iter().filter(|to| to.parts() >= input.parts()) {
            let case = |qubits| Case { output, ..Case::new(input, qubits, some_rows(qubits)) };
            cases.extend(SIZES.map(case));
            cases.push(Case { width: 45, norms: None, ..case(6) });
        }
    }
    check_all(cases);
}

#[test]
fn streamed_rows_change_type_too() {
    let pairs = [(U8, C64), (BF16, F32), (I32, F64), (F32, C128), (F64, C64), (C64, C128)];
    check_all(pairs.map(|(input, output)| Case { output, ..Case::new(input, STREAMED, 1) }));
}

#[test]
fn norms_come_in_either_precision() {
    let pairs = [(F32, F64), (F64, F32), (C64, F64), (U8, F64)];
    check_all(SIZES.into_iter().flat_map(|qubits| {
        pairs.map(|(input, norms)| Case { norms: Some(norms), ..Case::new(input, qubits, 3) })
    }));
}

#[test]
fn the_norm_neither_overflows_nor_underflows() {
    let pairs = [(F16, C64), (BF16, F32), (F32, C64), (F32, C128), (F64, C64), (F64, C128)];
    let extreme = |qubits, (input, output)| Case {
        output,
        data: Data::Extreme,
        ..Case::new(input, qubits, EXTREME_ROWS * if qubits < 10 { 9 } else { 1 })
    };
    let mut cases = vec![extreme(STREAMED, (F32, F32)), extreme(20, (F64, F64))];
    for qubits in SIZES.into_iter().chain([1]) {
        let all = pairs.into_iter().chain([(C64, C64), (C128, C128)]);
        cases.extend(all.map(|pair| extreme(qubits, pair)));
    }
    check_all(cases);
}

#[test]
fn scale_and_offset_apply_to_the_data_and_not_to_the_padding() {
    let maps = [
        (Some(-2.5), None),
        (None, Some(0.375)),
        (Some(1.0 / 255.0), Some(-0.25)),
        (Some(0.0), Some(3.0)),
        (Some(0.0), None),
        (Some(1.0), Some(0.0)),
    ];
    let mapped = |input, qubits: u32, (scale, offset)| Case {
        scale,
        offset,
        width: (1 << qubits) - 3,
        pad_with: Some(0.5),
        ..Case::new(input, qubits, 2)
    };
    let mut cases = vec![mapped(F32, STREAMED, maps[2])];
    for qubits in SIZES {
        for input in [U8, F32, F64, C64] {
            cases.extend(maps.map(|map| mapped(input, qubits, map)));
        }
    }
    check_all(cases);
}

#[test]
fn scalars_beyond_the_range_of_float32_still_give_a_state() {
    check_all(SIZES.into_iter().flat_map(|qubits| {
        let case = Case { width: (1 << qubits) - 1, ..Case::new(F32, qubits, 2) };
        [
            Case { scale: Some(1e200), ..case },
            Case { scale: Some(1e-200), ..case },
            Case { offset: Some(-1e60), ..case },
            Case { pad_with: Some(1e300), ..case },
        ]
    }));
}
