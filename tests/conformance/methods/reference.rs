//! The methods in f64, straight from their definitions.

use std::collections::BTreeMap;
use std::f64::consts::{FRAC_1_SQRT_2, PI};
use std::ops::Range;

use raddle::capi::*;
use rayon::prelude::*;

use super::Case;
use super::Method::*;
use crate::harness::Complex;

/// Amplitudes that are worth another thread.
const GRAIN: usize = 1 << 15;

pub struct State {
    /// Those of the case's span.
    pub amplitudes: Vec<Complex>,
    /// The largest phase that went into them, in radians.
    pub phase: f64,
}

pub fn encode(case: &Case, row: &[f64]) -> Result<State, raddle_reason> {
    let x = features(case, row)?;
    match case.method {
        Basis | BasisBits => one_hot(case, &x),
        Iqp | IqpEmbedding | ZzFeatureMap => quadratic(case, &x),
        _ => Ok(product(case, &x)),
    }
}

/// The row after its map, if that leaves every value and every qubit's own phase finite.
pub fn features(case: &Case, row: &[f64]) -> Result<Vec<f64>, raddle_reason> {
    let (scale, offset) = (case.scale.unwrap_or(1.0), case.offset.unwrap_or(0.0));
    let x: Vec<f64> = row.iter().map(|value| scale * value + offset).collect();
    let is_finite = x.iter().all(|x| (rate(case) * x).is_finite());
    if is_finite { Ok(x) } else { Err(RADDLE_REASON_NOT_FINITE) }
}

/// What multiplies a feature in its qubit's own phase.
pub fn rate(case: &Case) -> f64 {
    if matches!(case.method, ZFeatureMap | ZzFeatureMap) { case.alpha() } else { 1.0 }
}

fn one_hot(case: &Case, x: &[f64]) -> Result<State, raddle_reason> {
    let index = match case.method {
        Basis if x[0].fract() == 0.0 && (0.0..size(case)).contains(&x[0]) => x[0] as i64,
        Basis => return Err(RADDLE_REASON_BAD_INDEX),
        _ if x.iter().any(|&bit| bit != 0.0 && bit != 1.0) => return Err(RADDLE_REASON_BAD_BIT),
        _ => x.iter().enumerate().map(|(k, &bit)| (bit as i64) << case.bit(k)).sum(),
    };
    let amplitudes = case.span().map(|b| Complex::real(f64::from(b == index))).collect();
    Ok(State { amplitudes, phase: 0.0 })
}

fn size(case: &Case) -> f64 {
    (1u64 << case.qubits) as f64
}

/// The state of one qubit of a product method.
pub fn qubit(case: &Case, x: f64) -> [Complex; 2] {
    let (one, real, turn) = (Complex::ONE, Complex::real, Complex::turn);
    let (sin, cos) = (x / 2.0).sin_cos();
    match case.method {
        Angle => [real(x.cos()), real(x.sin())],
        Phase => [one * FRAC_1_SQRT_2, turn(x) * FRAC_1_SQRT_2],
        IqpZ => [(one + turn(x)) * 0.5, (one - turn(x)) * 0.5],
        RotationX => [real(cos), Complex { re: 0.0, im: -sin }],
        RotationY => [real(cos), real(sin)],
        RotationZ => [turn(-x / 2.0), Complex::ZERO],
        ZFeatureMap => (0..case.reps()).fold([one, Complex::ZERO], |[u, v], _| {
            [(u + v) * FRAC_1_SQRT_2, (u - v) * FRAC_1_SQRT_2 * turn(case.alpha() * x)]
        }),
        method => unreachable!("{method:?} is no product method"),
    }
}

pub fn product(case: &Case, x: &[f64]) -> State {
    let of_bit =
        |bit| x.get(case.bit(bit)).map_or([Complex::ONE, Complex::ZERO], |&x| qubit(case, x));
    let factors: Vec<_> = (0..case.qubits as usize).map(of_bit).collect();
    let phase = x.iter().fold(0.0, |most, x| (rate(case) * x).abs().max(most));
    State { amplitudes: kronecker(&factors, case.span()), phase }
}

/// Part of the product of `factors`, which has one for each bit from the lowest up.
fn kronecker(factors: &[[Complex; 2]], span: Range<i64>) -> Vec<Complex> {
    let Some((lowest, higher)) = factors.split_first() else { return vec![Complex::ONE] };
    let first = span.start / 2;
    let upper = kronecker(higher, first..(span.end + 1) / 2);
    span.map(|b| upper[(b / 2 - first) as usize] * lowest[b as usize % 2]).collect()
}

/// One term of θ: two bits of the index, the same for a qubit's own, and its value for each of theirs.
struct Term([usize; 2], [[f64; 2]; 2]);

fn terms(case: &Case, x: &[f64]) -> Vec<Term> {
    let n = case.qubits as usize;
    let mut counts = BTreeMap::new();
    for [j, k] in case.pairs.list(case.qubits) {
        *counts.entry((j.min(k) as usize, j.max(k) as usize)).or_insert(0.0) += 1.0;
    }
    let z = |b: f64| 1.0 - 2.0 * b;
    let term = |j, k, value: &dyn Fn(f64, f64) -> f64| {
        Term([case.bit(j), case.bit(k)], [0.0, 1.0].map(|bj| [0.0, 1.0].map(|bk| value(bj, bk))))
    };
    let own = (0..n).map(|k| {
        term(k, k, &|b, _| match case.method {
            IqpEmbedding => -x[k] * z(b) / 2.0,
            _ => rate(case) * x[k] * b,
        })
    });
    let coupled = counts.into_iter().enumerate().map(|(place, ((j, k), count))| {
        term(j, k, &|bj, bk| match case.method {
            Iqp => x[n + place] * bj * bk,
            IqpEmbedding => -count * x[j] * x[k] * z(bj) * z(bk) / 2.0,
            _ => case.alpha() * count * (PI - x[j]) * (PI - x[k]) * f64::from(bj != bk),
        })
    });
    own.chain(coupled).collect()
}

fn quadratic(case: &Case, x: &[f64]) -> Result<State, raddle_reason> {
    let (terms, span) = (terms(case, x), case.span());
    if !terms.iter().flat_map(|term| term.1.as_flattened()).all(|value| value.is_finite()) {
        return Err(RADDLE_REASON_NOT_FINITE);
    }
    let theta =
        |b: usize| terms.iter().map(|Term([j, k], value)| value[b >> j & 1][b >> k & 1]).sum();
    let indices = (span.start as usize..span.end as usize).into_par_iter();
    let thetas: Vec<f64> = indices.with_min_len(GRAIN).map(theta).collect();
    let diagonal: Vec<_> =
        thetas.par_iter().with_min_len(GRAIN).map(|&t| Complex::turn(t)).collect();
    let unit = size(case).sqrt().recip();
    let mut amplitudes: Vec<_> = diagonal.iter().map(|&d| d * unit).collect();
    for _ in 1..case.reps() {
        butterflies(&mut amplitudes);
        amplitudes.iter_mut().zip(&diagonal).for_each(|(a, &d)| *a = *a * d * unit);
    }
    if case.method == Iqp {
        butterflies(&mut amplitudes);
        amplitudes.iter_mut().for_each(|a| *a = *a * unit);
    }
    Ok(State { amplitudes, phase: thetas.iter().fold(0.0, |most, t| t.abs().max(most)) })
}

/// The Hadamard transform, times the square root of the length.
fn butterflies(state: &mut [Complex]) {
    let (low, high) = state.split_at_mut(state.len() / 2);
    if low.len() >= GRAIN {
        rayon::join(|| butterflies(low), || butterflies(high));
    } else if low.len() > 1 {
        butterflies(low);
        butterflies(high);
    }
    low.iter_mut().zip(high).for_each(|(u, v)| (*u, *v) = (*u + *v, *u - *v));
}
