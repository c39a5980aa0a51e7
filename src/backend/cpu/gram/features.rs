//! ∏ |⟨u_k|v_k⟩|² of product states, from their features.
//!
//! Each factor is 1 - d, where d is the squared distance between the two qubits on a Bloch sphere
//! of diameter 1. The product falls by its share d for each qubit, as a compensated sum. So equal
//! features cost nothing, and the error does not grow with the width.

use std::ops::RangeInclusive;

use super::store;
use super::tile::{Side, add_compensated};
use crate::backend::cpu::complex::Complex;
use crate::backend::cpu::qubit::{Qubit, QubitMap};
use crate::ops::gram::GramArgs;

/// The most rows and columns in a tile. More would reuse each point further, but cost stack.
const EDGE: usize = 32;
pub const EDGES: RangeInclusive<i64> = 4..=EDGE as i64;
/// The features of each row that a tile takes in at a time.
const DEPTH: usize = 32;

/// One feature's points: `[axis][row]`.
type Points = [[f64; EDGE]; 3];

/// # Safety
/// The output is valid, and no other thread has this tile or its mirror image.
#[inline(always)]
pub unsafe fn tile(map: QubitMap, args: &GramArgs, a: Side, b: Side) {
    let (mut a_panel, mut b_panel) = ([[[0.0; EDGE]; 3]; DEPTH], [[[0.0; EDGE]; 3]; DEPTH]);
    let (mut entries, mut excesses) = ([[1.0; EDGE]; EDGE], [[0.0; EDGE]; EDGE]);
    for first in (0..a.input.width()).step_by(DEPTH) {
        let a_points = read_points(map, a, first, &mut a_panel);
        let b_points = read_points(map, b, first, &mut b_panel);
        for (row, (entries, excesses)) in entries[..a.len].iter_mut().zip(&mut excesses).enumerate()
        {
            for (u, v) in a_points.iter().zip(b_points) {
                let u = [u[0][row], u[1][row], u[2][row]];
                multiply_in(u, v, &mut entries[..b.len], excesses);
            }
        }
    }
    // SAFETY: the caller vouches for the tile.
    unsafe {
        store::block(args, [a.first, b.first], [a.len, b.len], entries.as_flattened_mut(), EDGE)
    };
}

/// Fills the panel from the features from `column` on, and returns what it filled.
fn read_points<'a>(
    map: QubitMap,
    side: Side,
    column: i64,
    panel: &'a mut [Points; DEPTH],
) -> &'a [Points] {
    let depth = (side.input.width() - column).min(DEPTH as i64) as usize;
    let features = &mut [Complex::ZERO; DEPTH][..depth];
    for row in 0..side.len {
        side.input.row(side.first + row as i64).read(column, features);
        for (points, feature) in panel.iter_mut().zip(&*features) {
            let point = map.qubit(feature.re).map_or([f64::NAN; 3], bloch_point);
            points.iter_mut().zip(point).for_each(|(axis, place)| axis[row] = place);
        }
    }
    &panel[..depth]
}

/// Multiplies each product by the fidelity of `u` with its own point of `v`.
#[inline(always)]
fn multiply_in(u: [f64; 3], v: &Points, products: &mut [f64], excesses: &mut [f64]) {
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
