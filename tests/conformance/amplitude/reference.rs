//! Amplitude encoding in f64, straight from its definition.

use raddle::capi::*;

use super::Case;
use crate::harness::length;

pub struct Row {
    /// The padded row over its norm, complex if the input is; or why it has no state.
    pub state: Result<Vec<f64>, raddle_reason>,
    pub norm: f64,
}

pub fn encode(case: &Case, input: &[f64]) -> Row {
    let parts = case.input.parts();
    let (scale, offset) = (case.scale.unwrap_or(1.0), case.offset.unwrap_or(0.0));
    let if_real = |index: usize, value: f64| if index & (parts - 1) == 0 { value } else { 0.0 };
    let padded = |index: usize| match input.get(index) {
        Some(value) => scale * value + if_real(index, offset),
        None => if_real(index, case.pad_with.unwrap_or(0.0)),
    };
    let mut values: Vec<f64> = (0..parts << case.qubits).map(padded).collect();
    if !values.iter().all(|value| value.is_finite()) {
        return Row { state: Err(RADDLE_REASON_NOT_FINITE), norm: f64::NAN };
    }
    let peak = values.iter().fold(0.0, |peak, value| value.abs().max(peak));
    if peak == 0.0 {
        return Row { state: Err(RADDLE_REASON_ZERO_NORM), norm: 0.0 };
    }
    values.iter_mut().for_each(|value| *value /= peak);
    let root = length(&values);
    values.iter_mut().for_each(|value| *value /= root);
    Row { state: Ok(values), norm: peak * root }
}
