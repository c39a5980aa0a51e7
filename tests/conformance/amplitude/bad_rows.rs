//! A row without a state is NaN or the ground state, is reported, and harms no other row.

use super::{Case, SIZES, STREAMED, check_all};
use crate::harness::Type::*;
use crate::harness::{FAULTS, Fault};

/// Good rows between bad ones of each reason, at each size.
fn mixed(ground_state: bool) {
    let mut cases =
        vec![Case { output: F32, ..Case::new(F32, STREAMED, 3) }.with_faults(0, 2, FAULTS)];
    for qubits in SIZES.into_iter().chain([1, 5]) {
        let rows = if qubits < 10 { 500 } else { 10 };
        for input in [F32, F64, C64, F16] {
            cases.push(Case::new(input, qubits, rows).with_faults(1, 2, FAULTS));
        }
        cases.push(Case::new(I16, qubits, 4).with_faults(3, 1, &[Fault::Zero]));
    }
    check_all(cases.into_iter().map(|case| Case { ground_state, ..case }));
}

#[test]
fn bad_rows_are_nan_and_the_others_right() {
    mixed(false);
}

#[test]
fn bad_rows_become_the_ground_state_on_request_and_are_counted() {
    mixed(true);
}

#[test]
fn the_report_gives_each_reason() {
    let mut cases =
        vec![Case { output: F64, ..Case::new(F64, 20, 2) }.with_faults(1, 1, &[Fault::Nan])];
    for qubits in SIZES {
        cases
            .extend(FAULTS.chunks(1).map(|kind| Case::new(F32, qubits, 3).with_faults(2, 1, kind)));
    }
    check_all(cases);
}

#[test]
fn every_row_may_be_bad() {
    let sizes = [(1, 100_000), (6, 5000), (12, 300), (16, 20), (STREAMED, 2)];
    check_all(sizes.map(|(qubits, rows)| Case::new(F32, qubits, rows).with_faults(0, 1, FAULTS)));
}

#[test]
fn a_row_is_judged_after_its_map_and_its_padding() {
    check_all(SIZES.into_iter().flat_map(|qubits| {
        let case = Case { width: (1 << qubits) - 1, ..Case::new(F32, qubits, 5) };
        let spoiled = case.with_faults(0, 1, FAULTS);
        [
            Case { scale: Some(0.0), ..case },
            Case { scale: Some(0.0), offset: Some(1.0), ..spoiled },
            Case { pad_with: Some(2.0), ..spoiled },
        ]
    }));
}
