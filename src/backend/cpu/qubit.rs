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

    /// The qubit after a Hadamard gate, and then diag(1, `turn`), where `turn` is e^(i · angle).
    fn mixed_and_turned(self, turn: Complex) -> Self {
        let gates = |[zero, one]: [Complex; 2]| {
            [(zero + one) * FRAC_1_SQRT_2, (zero - one) * FRAC_1_SQRT_2 * turn]
        };
        let (state, [zero, one]) = (gates(self.state), gates(self.slope));
        Self { state, slope: [zero, one + state[1].times_i()] }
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
        let turn = Complex::phasor(self.rate * feature)?;
        let [cos, sin, minus_sin] = [turn.re, turn.im, -turn.im].map(Complex::real);
        let (state, slope) = match self.method {
            Method::Angle | Method::RotationY => ([cos, sin], [minus_sin, cos]),
            Method::RotationX => ([cos, minus_sin.times_i()], [minus_sin, cos.times_i().conj()]),
            Method::RotationZ => ([turn.conj(), ZERO], [turn.times_i().conj(), ZERO]),
            Method::IqpZ => (
                [(Complex::ONE + turn) * 0.5, (Complex::ONE - turn) * 0.5],
                [turn.times_i() * 0.5, turn.times_i() * -0.5],
            ),
            // Phase encoding is one repeat.
            Method::Phase | Method::ZFeatureMap => {
                let repeat = |qubit: Qubit, _| qubit.mixed_and_turned(turn);
                return Ok((0..self.reps).fold(Qubit::GROUND, repeat));
            }
            other => unreachable!("{other} is not a product method"),
        };
        Ok(Qubit { state, slope })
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
