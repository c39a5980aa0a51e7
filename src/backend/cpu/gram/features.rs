//! ∏ |⟨u_k|v_k⟩|² of product states, from their features.
//!
//! Each factor is 1 - d, where d is the squared distance between the two qubits on a Bloch sphere
//! of diameter 1. The product falls by its share d for each qubit, as a compensated sum. So equal
//! features cost nothing, and the error does not grow with the width.

use super::tile::{DEPTH, EDGE, Entries, Side, add_compensated};
use crate::backend::cpu::complex::Complex;
use crate::backend::cpu::qubit::{Qubit, QubitMap};

#[inline(never)]
pub fn tile(map: QubitMap, a: Side, b: Side, entries: &mut Entries) {
    let point = |feature: Complex| map.qubit(feature.re).map_or([f64::NAN; 3], bloch_point);
    let (mut a_panel, mut b_panel) = ([[[0.0; EDGE]; 3]; DEPTH], [[[0.0; EDGE]; 3]; DEPTH]);
    let mut excesses = [[0.0; EDGE]; EDGE];
    entries.fill([1.0; EDGE]);
    for first in (0..a.input.width()).step_by(DEPTH) {
        let a_points = a.pack(first, &mut a_panel, point);
        let b_points = b.pack(first, &mut b_panel, point);
        for (row, (entries, excesses)) in entries[..a.len].iter_mut().zip(&mut excesses).enumerate()
        {
            for (u, v) in a_points.iter().zip(b_points) {
                let u = [u[0][row], u[1][row], u[2][row]];
                multiply_in(u, v, &mut entries[..b.len], excesses);
            }
        }
    }
}

/// Multiplies each product by the fidelity of `u` with its own point of `v`.
fn multiply_in(u: [f64; 3], v: &[[f64; EDGE]; 3], products: &mut [f64], excesses: &mut [f64]) {
    let points = v[0].iter().zip(&v[1]).zip(&v[2]);
    for ((product, excess), ((x, y), z)) in products.iter_mut().zip(excesses).zip(points) {
        let share = (u[0] - x).powi(2) + (u[1] - y).powi(2) + (u[2] - z).powi(2);
        add_compensated(product, excess, -*product * share);
    }
}

fn bloch_point(Qubit { state: [zero, one], .. }: Qubit) -> [f64; 3] {
    let across = zero.conj() * one;
    [across.re, across.im, (zero.abs_squared() - one.abs_squared()) / 2.0]
}
