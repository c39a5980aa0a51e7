//! D = diag e^(iθ(b)), with θ = constant + Σ linear_k b_k + Σ coupling_jk b_j b_k over b's bits.
//!
//! Each term is held as its phasor, and phasors are multiplied where angles would be added. So no
//! sum overflows, and a large term does not swamp a small one.

use std::f64::consts::PI;

use crate::backend::cpu::blocks::{BLOCK, BLOCK_BITS};
use crate::backend::cpu::complex::Complex;
use crate::backend::cpu::rows::InputRow;
use crate::ops::encode::{Encode, MAX_QUBITS, Method, pair_place as place};
use crate::ops::report::Reason;

const MAX_BITS: usize = MAX_QUBITS as usize;

pub struct Diagonal<'a> {
    bits: usize,
    constant: Complex,
    linear: [Complex; MAX_BITS],
    couplings: &'a mut [Complex],
    /// For each index within a block, the product of the couplings among its bits.
    table: &'a mut [Complex],
}

impl<'a> Diagonal<'a> {
    pub const MAX_ROOM: usize = place(0, MAX_BITS) + BLOCK;

    /// The length of the `room` that `new` takes.
    pub fn room(op: &Encode) -> usize {
        let bits = op.qubits as usize;
        place(0, bits) + (1 << bits.min(BLOCK_BITS))
    }

    /// The diagonal of `row`, times `Encode::diagonal_gain`.
    pub fn new(
        op: &Encode,
        alpha: f64,
        row: InputRow,
        room: &'a mut [Complex],
    ) -> Result<Self, Reason> {
        let bits = op.qubits as usize;
        room.fill(Complex::ONE);
        let (couplings, table) = room.split_at_mut(place(0, bits));
        let linear = [Complex::ONE; MAX_BITS];
        let mut diagonal = Self { bits, constant: Complex::ONE, linear, couplings, table };
        diagonal.add_terms(op, alpha, row)?;
        diagonal.normalise(op.diagonal_gain());
        diagonal.tabulate();
        Ok(diagonal)
    }

    fn add_terms(&mut self, op: &Encode, alpha: f64, row: InputRow) -> Result<(), Reason> {
        let bit = |qubit: usize| op.bit_of(qubit as u32) as usize;
        let (qubits, mut x) = (self.bits, [0.0; MAX_BITS]);
        for (k, x) in x[..qubits].iter_mut().enumerate() {
            *x = row.feature(k);
            self.linear[bit(k)] = match op.method {
                Method::Iqp => Complex::phasor(*x)?,
                Method::IqpEmbedding => self.centre(*x)?,
                _ => Complex::phasor(alpha * *x)?,
            };
        }
        let pairs = (0..qubits).flat_map(|j| (j + 1..qubits).map(move |k| (j, k)));
        for (column, (j, k)) in (qubits..).zip(pairs) {
            let count = f64::from(op.pairs.count(j, k));
            if count == 0.0 {
                continue;
            }
            let (low, high) = (bit(j).min(bit(k)), bit(j).max(bit(k)));
            self.couplings[place(low, high)] = match op.method {
                Method::Iqp => Complex::phasor(row.feature(column))?,
                Method::IqpEmbedding => {
                    let turn = self.centre(count * x[j] * x[k])?;
                    self.expand_xor(low, high, turn)
                }
                _ => {
                    let turn = Complex::phasor(alpha * count * (PI - x[j]) * (PI - x[k]))?;
                    self.expand_xor(low, high, turn)
                }
            };
        }
        Ok(())
    }

    /// For z = 1 - 2 b, the term -t z / 2 is -t / 2 + t b. Adds the constant, and returns the phasor
    /// of t. A product z_j z_k is such a z, with b = b_j xor b_k.
    fn centre(&mut self, t: f64) -> Result<Complex, Reason> {
        let half = Complex::phasor(t / 2.0)?;
        self.constant *= half.conj();
        Ok(half * half)
    }

    /// b_j xor b_k is b_j + b_k - 2 b_j b_k. Adds the linear terms, and returns the coupling.
    fn expand_xor(&mut self, j: usize, k: usize, turn: Complex) -> Complex {
        self.linear[j] *= turn;
        self.linear[k] *= turn;
        (turn * turn).conj()
    }

    /// Takes out the drift in size that each phasor has gathered, by one step of Newton's method.
    fn normalise(&mut self, gain: f64) {
        let unit = |phasor: Complex| phasor * (1.5 - 0.5 * phasor.abs_squared());
        for phasor in self.linear[..self.bits].iter_mut().chain(&mut *self.couplings) {
            *phasor = unit(*phasor);
        }
        self.constant = unit(self.constant) * gain;
    }

    fn tabulate(&mut self) {
        for bit in 1..self.bits.min(BLOCK_BITS) {
            let (zeros, ones) = self.table[..2 << bit].split_at_mut(1 << bit);
            double(Complex::ONE, &self.couplings[place(0, bit)..place(bit, bit)], ones);
            multiply(ones, zeros);
        }
    }

    /// The block of the diagonal from `start` on. Its high bits are fixed, so their terms make a
    /// constant, and their couplings to the low bits are linear.
    #[inline(always)]
    pub fn block(&self, start: i64, block: &mut [Complex]) {
        let is_set = |bit: &usize| start >> bit & 1 == 1;
        let mut constant = self.constant;
        let mut linear = [Complex::ONE; BLOCK_BITS];
        linear.copy_from_slice(&self.linear[..BLOCK_BITS]);
        for k in (BLOCK_BITS..self.bits).filter(is_set) {
            let couplings = &self.couplings[place(0, k)..];
            multiply(&mut linear, couplings);
            let high = (BLOCK_BITS..k).filter(is_set);
            constant *= high.fold(self.linear[k], |product, j| product * couplings[j]);
        }
        double(constant, &linear[..self.bits.min(BLOCK_BITS)], block);
        multiply(block, self.table);
    }
}

/// Sets each of `values` to `constant` times the `factors` of its index's set bits.
#[inline(always)]
fn double(constant: Complex, factors: &[Complex], values: &mut [Complex]) {
    values[0] = constant;
    for (bit, &factor) in factors.iter().enumerate() {
        let (zeros, ones) = values.split_at_mut(1 << bit);
        zeros.iter().zip(ones).for_each(|(&zero, one)| *one = zero * factor);
    }
}

/// Element by element.
#[inline(always)]
pub fn multiply(values: &mut [Complex], factors: &[Complex]) {
    values.iter_mut().zip(factors).for_each(|(value, &factor)| *value *= factor);
}
