//! What tells the product methods apart: the state that a feature gives its qubit.

use std::f64::consts::FRAC_1_SQRT_2;

use super::complex::Complex;
use super::rows::InputRow;
use crate::ops::encode::{Encode, MAX_QUBITS, Method, Scalars};
use crate::ops::report::Reason;

const ZERO: Complex = Complex::ZERO;

#[derive(Clone, Copy)]
pub struct Qubit {
    pub state: [Complex; 2],
    /// The derivative of `state` by the angle.
    pub slope: [Complex; 2],
}

impl Qubit {
    const GROUND: Self = Self { state: [Complex::ONE, ZERO], slope: [ZERO; 2] };
}

/// The turn e^(i · angle) with its parts (1 + `whole`) / 2 and (1 - `whole`) / 2. They come from half
/// the angle, so that nothing cancels at a small one.
#[derive(Clone, Copy)]
struct Turn {
    whole: Complex,
    even: Complex,
    odd: Complex,
    /// The derivative of `even` by the angle.
    slope: Complex,
}

impl Turn {
    fn new(angle: f64) -> Result<Self, Reason> {
        let half = Complex::phasor(angle / 2.0)?;
        let whole = half * half;
        let (even, odd) = (half * half.re, half.times_i() * -half.im);
        Ok(Self { whole, even, odd, slope: whole.times_i() * 0.5 })
    }

    /// `reps` repeats of diag(1, `whole`) H on the ground state.
    fn repeated(self, reps: u32) -> Qubit {
        let once = Qubit {
            state: [Complex::real(FRAC_1_SQRT_2), self.whole * FRAC_1_SQRT_2],
            slope: [ZERO, self.whole.times_i() * FRAC_1_SQRT_2],
        };
        let first = if reps.is_multiple_of(2) { Qubit::GROUND } else { once };
        (0..reps / 2).fold(first, |qubit, _| self.twice(qubit))
    }

    /// Two repeats, which are diag(1, `whole`) ((`even`, `odd`), (`odd`, `even`)).
    fn twice(self, qubit: Qubit) -> Qubit {
        let Self { whole, even, odd, slope } = self;
        let mixed = |[zero, one]: [Complex; 2]| [even * zero + odd * one, odd * zero + even * one];
        let ([zero, one], carried) = (mixed(qubit.state), mixed(qubit.slope));
        let added = slope * (qubit.state[0] - qubit.state[1]);
        Qubit {
            state: [zero, whole * one],
            slope: [carried[0] + added, whole * (carried[1] - added + one.times_i())],
        }
    }
}

/// A product method with its options.
#[derive(Clone, Copy)]
pub struct QubitMap {
    method: Method,
    reps: u32,
    /// The angle is the feature times this.
    pub rate: f64,
}

impl QubitMap {
    pub fn new(method: Method, reps: u32, scalars: &Scalars) -> Self {
        let rate = match method {
            Method::RotationX | Method::RotationY | Method::RotationZ => 0.5,
            Method::ZFeatureMap => scalars.alpha(),
            _ => 1.0,
        };
        Self { method, reps, rate }
    }

    pub fn qubit(self, feature: f64) -> Result<Qubit, Reason> {
        let angle = self.rate * feature;
        match self.method {
            // Phase encoding is one repeat.
            Method::Phase | Method::ZFeatureMap => Ok(Turn::new(angle)?.repeated(self.reps)),
            Method::IqpZ => {
                let Turn { even, odd, slope, .. } = Turn::new(angle)?;
                Ok(Qubit { state: [even, odd], slope: [slope, slope * -1.0] })
            }
            _ => Ok(self.rotated(Complex::phasor(angle)?)),
        }
    }

    fn rotated(self, turn: Complex) -> Qubit {
        let [cos, sin, minus_sin] = [turn.re, turn.im, -turn.im].map(Complex::real);
        let (state, slope) = match self.method {
            Method::Angle | Method::RotationY => ([cos, sin], [minus_sin, cos]),
            Method::RotationX => ([cos, minus_sin.times_i()], [minus_sin, cos.times_i().conj()]),
            Method::RotationZ => ([turn.conj(), ZERO], [turn.times_i().conj(), ZERO]),
            other => unreachable!("{other} is not a product method"),
        };
        Qubit { state, slope }
    }

    /// Calls `work` with a row's qubits, in the order of their bits in an amplitude's index.
    pub fn with_register(
        self,
        op: &Encode,
        row: InputRow,
        work: impl FnOnce(&[Qubit]),
    ) -> Result<(), Reason> {
        let register = &mut [Qubit::GROUND; MAX_QUBITS as usize][..op.qubits as usize];
        for qubit in 0..row.width() as u32 {
            register[op.bit_of(qubit) as usize] = self.qubit(row.feature(qubit as usize))?;
        }
        work(register);
        Ok(())
    }
}
