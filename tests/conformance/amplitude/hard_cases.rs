//! Faults that users have met in other libraries, each with its known answer.

use super::{Case, Data, Encoding, check_all};
use crate::harness::Type::*;
use crate::harness::*;

fn literal(input: Type, qubits: u32, rows: i64, values: &'static [f64]) -> Case {
    Case {
        width: values.len() as i64 / rows,
        data: Data::Literal(values),
        ..Case::new(input, qubits, rows)
    }
}

/// Judges each case by `states` in place of the reference's.
fn check_states(cases: &[Case], states: &[&[f64]]) {
    Suite::run(|suite| {
        for case in cases {
            let mut problem = Encoding::new(*case);
            assert_eq!(problem.rows.len(), states.len());
            problem
                .rows
                .iter_mut()
                .zip(states)
                .for_each(|(row, state)| row.state = Ok(state.to_vec()));
            suite.case(case, |device| check(&problem, device));
        }
    });
}

#[test]
fn values_whose_squares_leave_the_range_are_normalised() {
    let cases = [
        literal(F32, 1, 1, &[3e20, 4e20]),
        literal(F32, 1, 1, &[3e-30, 4e-30]),
        literal(F64, 1, 1, &[3e200, 4e200]),
    ];
    check_states(&cases, &[&[0.6, 0.8]]);
}

#[test]
fn an_odd_width_or_start_misaligns_no_row() {
    let odd = [F32, F64].map(|input| literal(input, 2, 2, &[1.0, 2.0, 2.0, 0.0, 3.0, 4.0]));
    let shifted = odd.map(|case| Case { input_layout: &[Twist::Shift(1)], ..case });
    let states: [&[f64]; 2] = [&[1.0 / 3.0, 2.0 / 3.0, 2.0 / 3.0, 0.0], &[0.0, 0.6, 0.8, 0.0]];
    check_states(&[odd, shifted].concat(), &states);
}

#[test]
fn bytes_above_127_are_unsigned_and_do_not_wrap() {
    check_states(&[literal(U8, 1, 1, &[150.0, 200.0])], &[&[0.6, 0.8]]);
}

#[test]
fn one_zero_row_among_100000_is_named_and_the_others_are_right() {
    let problem =
        Encoding::new(Case::new(F32, 4, 100_000).with_faults(70_001, 100_000, &[Fault::Zero]));
    assert_eq!((problem.findings().bad_rows, problem.findings().row), (1, 70_001));
    on_each_target(|device| check(&problem, device));
}

#[test]
fn one_host_row_of_two_million_values_leaves_its_guards_untouched() {
    check_all([Case { input_layout: &[Twist::Pinned], ..Case::new(F64, 21, 1) }]);
}
