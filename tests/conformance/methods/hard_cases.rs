//! States that other libraries give, which pin down the reference as well as the back ends.

use super::Method::*;
use super::{Case, check_all, reference};
use crate::harness::Complex;
use crate::harness::Type::*;

/// The state must start with `values`, of `parts` to an amplitude, each to within `digit`.
fn check_known(case: Case, parts: usize, values: &[f64], digit: f64) {
    let state = reference::encode(&case, &case.input_array().values()).expect("a good row");
    for (&found, known) in state.amplitudes.iter().zip(Complex::from_values(values, parts)) {
        assert!((found - known).square() <= digit * digit, "{found:?} is not {known:?}");
    }
    check_all([case, Case { input: F32, output: C64, ..case }]);
}

#[test]
fn an_explicit_scale_of_zero_gives_the_ground_state() {
    let case = Case { scale: Some(0.0), ..Case::literal(Angle, F64, 2, &[0.3, 0.7]) };
    check_known(case, 1, &[1.0, 0.0, 0.0, 0.0], 0.0);
}

#[test]
fn angle_gives_its_known_states() {
    let state = [0.730682, 0.226026, 0.615445, 0.190379];
    check_known(Case::literal(Angle, F64, 2, &[0.3, 0.7]), 1, &state, 1e-6);
    check_known(Case::literal(Angle, F64, 3, &[0.1, 0.2, 0.3]), 1, &[0.9316157966884513], 1e-15);
}

#[test]
fn iqp_gives_its_known_state() {
    let state = [0.697729, 0.484308, 0.184692, -0.162199, 0.279939, -0.336548, -0.162360, 0.014439];
    check_known(Case::literal(Iqp, F64, 2, &[0.3, 0.7, 0.5]), 2, &state, 1e-6);
}

#[test]
fn the_zz_feature_map_gives_its_known_state() {
    let state = [-0.164178, 0.567767, 0.268228, 0.317305, -0.411965, 0.295832, -0.086949, 0.461808];
    check_known(Case::literal(ZzFeatureMap, F64, 2, &[0.3, 0.7]), 2, &state, 1e-6);
}
