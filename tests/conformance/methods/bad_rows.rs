//! A row without a state is NaN or the ground state, is counted once, and harms no other row.

use raddle::capi::*;

use super::Method::{self, *};
use super::{Case, Encoding, Pairs, SIZES, check_all, every_method, every_method_and_size};
use crate::harness::Fault::{Ends, Last};
use crate::harness::Type::*;
use crate::harness::*;

/// Checks each case under both policies. Its lowest bad row must have `reason`, if it has one.
fn check_reason(reason: raddle_reason, cases: impl IntoIterator<Item = Case>) {
    let both = |case| [false, true].map(|ground_state| Case { ground_state, ..case });
    Suite::run(|suite| {
        for case in cases.into_iter().flat_map(both) {
            let problem = Encoding::new(case);
            assert!(case.ground_state || problem.findings().reason == reason, "{case:?}");
            suite.case(&case, |device| check(&problem, device));
        }
    });
}

/// `method` at each size, with one of `faults` in the second row.
fn with_each(method: Method, input: Type, faults: &'static [Fault]) -> impl Iterator<Item = Case> {
    SIZES.into_iter().flat_map(move |(qubits, rows)| {
        faults
            .chunks(1)
            .map(move |kind| Case::new(method, input, qubits, rows).with_faults(1, 5, kind))
    })
}

#[test]
fn a_nan_or_an_infinity_spoils_its_own_row_alone() {
    let sizes = [(1, 1000), (5, 300), (10, 21), (12, 11), (14, 11)];
    let cases = sizes.into_iter().zip([F16, F32, F64, F32, F32]);
    let cases = cases.flat_map(|((qubits, rows), input)| every_method(input, qubits, rows));
    let cases =
        cases.chain(every_method(F64, 13, 6)).map(|case| case.with_faults(1, 2, NOT_FINITE));
    check_reason(RADDLE_REASON_NOT_FINITE, cases);
}

#[test]
fn every_row_may_be_bad() {
    let cases = every_method_and_size(F32).chain(every_method(F32, 17, 2));
    check_reason(RADDLE_REASON_NOT_FINITE, cases.map(|case| case.with_faults(0, 1, NOT_FINITE)));
}

#[test]
fn one_bad_row_among_100000_is_named() {
    let case = |method| Case::new(method, F32, 2, 100_000).with_faults(70_001, 100_000, NOT_FINITE);
    check_all([Basis, Angle, Iqp].map(case));
}

#[test]
fn a_scale_of_zero_hides_no_nan_or_infinity() {
    let case = |case: Case| Case { scale: Some(0.0), ..case.with_faults(1, 1, &NOT_FINITE[..2]) };
    check_reason(RADDLE_REASON_NOT_FINITE, every_method_and_size(F32).map(case));
}

#[test]
fn a_product_that_overflows_is_not_rescued_by_the_offset() {
    let cases = every_method(F64, 1, 5).into_iter().map(|case| Case {
        scale: Some(2.0),
        offset: Some(-1.5e308),
        ..case.with_faults(0, 3, &[Last(1e308)])
    });
    check_reason(RADDLE_REASON_NOT_FINITE, cases);
}

#[test]
fn a_term_of_the_phase_that_overflows_is_not_finite() {
    let mut cases = Vec::new();
    for method in Method::WITH_ALPHA {
        let own = with_each(method, F64, &[Last(1e308)]);
        let pairs = if method == ZzFeatureMap { Pairs::List(&[]) } else { Pairs::Full };
        cases.extend(own.map(|case| Case { pairs, ..case }));
    }
    for (method, reps) in
        Method::WITH_PAIRS.into_iter().flat_map(|method| [(method, 1), (method, 2)])
    {
        cases.extend(
            with_each(method, F64, &[Ends(1e200, -1e200)]).map(|case| case.with_reps(reps)),
        );
        // Only its count makes this term overflow.
        cases.extend(with_each(method, F64, &[Ends(8e153, 8e153)]).map(|case| {
            let pairs = Pairs::List(vec![[0, case.qubits as i32 - 1]; 3].leak());
            Case { pairs, ..case.with_reps(reps) }
        }));
    }
    check_reason(RADDLE_REASON_NOT_FINITE, cases);
}

#[test]
fn features_that_are_not_coupled_are_not_multiplied() {
    let cases = Method::WITH_PAIRS
        .into_iter()
        .flat_map(|method| with_each(method, F64, &[Ends(1e200, 1e200)]));
    check_reason(RADDLE_REASON_NONE, cases.map(|case| Case { pairs: Pairs::Linear, ..case }));
}

#[test]
fn an_index_that_is_fractional_negative_or_too_large_is_bad() {
    const WRAP: f64 = (1u64 << 32) as f64;
    let mut cases = Vec::new();
    cases.extend(with_each(
        Basis,
        F64,
        &[Last(0.5), Last(1.0 + f64::EPSILON), Last(5e-324), Last(1e300)],
    ));
    cases.extend(with_each(Basis, F32, &[Last(-1.0), Last(-0.25), Last(WRAP)]));
    cases.extend(with_each(Basis, I64, &[Last(-1.0), Last(WRAP + 1.0), Last(i64::MIN as f64)]));
    cases.extend(with_each(Basis, U64, &[Last(u64::MAX as f64)]));
    cases.push(Case::literal(Basis, I8, 8, &[127.0, -128.0, -1.0]));
    cases.push(Case::literal(Basis, U8, 3, &[7.0, 8.0, 0.0]));
    cases.push(Case::literal(Basis, I32, 14, &[16383.0, 16384.0, 0.0]));
    check_reason(RADDLE_REASON_BAD_INDEX, cases);
}

#[test]
fn a_bit_that_is_not_0_or_1_is_bad() {
    let whole = with_each(BasisBits, I16, &[Last(2.0), Ends(-1.0, 1.0), Ends(256.0, 257.0)]);
    let fractions =
        with_each(BasisBits, F64, &[Last(0.5), Last(1.0 + f64::EPSILON), Ends(5e-324, 0.0)]);
    check_reason(RADDLE_REASON_BAD_BIT, whole.chain(fractions));
}

#[test]
fn negative_zero_is_an_index_and_a_bit() {
    let cases = [Basis, BasisBits].map(|method| with_each(method, F32, &[Fault::NegativeZero]));
    check_reason(RADDLE_REASON_NONE, cases.into_iter().flatten());
}

#[test]
fn a_value_that_is_not_finite_outranks_a_bad_bit() {
    let cases = with_each(BasisBits, F32, &[Ends(2.0, f64::NAN), Ends(f64::INFINITY, 2.0)]);
    check_reason(RADDLE_REASON_NOT_FINITE, cases);
}
