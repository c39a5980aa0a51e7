//! Gradients by central differences of the encodings' references, for the loss Re⟨g, ψ⟩.

use raddle::capi::*;

use crate::harness::{Complex, inner_product, length};
use crate::{amplitude, methods};

pub struct Slopes {
    pub values: Vec<f64>,
    /// The L2 size of the terms that went into them, against which an error is measured.
    pub size: f64,
}

pub type Row = Result<Slopes, raddle_reason>;

/// The derivative at 0 of a function that turns by about a radian over 1. The differences are of
/// the eighth order, which leaves an error near 1e-14.
fn derivative(f: impl Fn(f64) -> f64) -> f64 {
    const STEP: f64 = 1.0 / 128.0;
    let weights = [(1.0, 4.0 / 5.0), (2.0, -1.0 / 5.0), (3.0, 4.0 / 105.0), (4.0, -1.0 / 280.0)];
    weights.iter().map(|(k, weight)| weight * (f(k * STEP) - f(-k * STEP))).sum::<f64>() / STEP
}

/// `g` has the parts of the input. With the row divided by its norm, a step t in one value moves
/// the loss's numerator by t g, and the square of its denominator by 2 t ψ + t².
pub fn of_amplitude(case: &amplitude::Case, row: &amplitude::Row, g: &[f64]) -> Row {
    let (state, width) = (row.state.as_ref().map_err(|&why| why)?, case.row_values());
    let loss = inner_product(&Complex::from_values(g, 1), &Complex::from_values(state, 1)).re;
    let chain = case.scale.unwrap_or(1.0) / row.norm;
    let slope = |(g, psi): (&f64, &f64)| {
        chain * derivative(|t| (loss + t * g) / (1.0 + 2.0 * t * psi + t * t).sqrt())
    };
    let size = length(&g[..width]) + (loss.abs() + typical(g)) * length(&state[..width]);
    Ok(Slopes {
        values: g.iter().zip(state).take(width).map(slope).collect(),
        size: chain.abs() * size,
    })
}

/// `g` has the parts of the case's output.
pub fn of_product(case: &methods::Case, row: &[f64], g: &[f64]) -> Row {
    let x = methods::reference::features(case, row)?;
    let (size, g) =
        (typical(g) * (x.len() as f64).sqrt(), Complex::from_values(g, case.output.parts()));
    // A power of two, so that the steps are exact.
    let rate = methods::reference::rate(case).abs() * f64::from(case.reps());
    let rate = f64::from((rate.ceil() as u32).next_power_of_two());
    let chain = case.scale.unwrap_or(1.0) * rate;
    let loss = |qubit: usize, step: f64| {
        let mut moved = x.clone();
        moved[qubit] += step / rate;
        inner_product(&g, &methods::reference::product(case, &moved).amplitudes).re
    };
    let slopes: Vec<f64> = (0..x.len()).map(|qubit| derivative(|t| loss(qubit, t))).collect();
    let size = chain.abs() * size.max(length(&slopes));
    Ok(Slopes { values: slopes.iter().map(|slope| chain * slope).collect(), size })
}

/// The root mean square, which is also the usual size of a product with a unit state.
fn typical(g: &[f64]) -> f64 {
    length(g) / (g.len() as f64).sqrt()
}
