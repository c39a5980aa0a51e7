//! The gradient of a product state. ⟨g|ψ⟩ is summed one bit at a time, as a tree, and each partial
//! sum carries its derivatives along. Nothing is divided by an amplitude, which may be zero.

use crate::backend::cpu::blocks::reduce_blocks;
use crate::backend::cpu::complex::Complex;
use crate::backend::cpu::qubit::{Qubit, QubitMap};
use crate::backend::cpu::rows::{InputRow, OutputRow};
use crate::ops::encode::{Encode, MAX_QUBITS, Scalars};
use crate::ops::report::Reason;

pub fn differentiate(
    op: &Encode,
    scalars: &Scalars,
    x: InputRow,
    g: InputRow,
    grad: &mut OutputRow,
) -> Result<(), Reason> {
    let map = QubitMap::new(op.method, op.reps, scalars);
    let scale = scalars.scale.unwrap_or(1.0);
    map.with_register(op, x, |register| {
        let of_block = |first, block: &mut [Complex]| {
            g.read(first, block);
            Sums::of_block(register, block)
        };
        let merge = |zeros: Sums, ones: Sums| zeros.merged(&ones, register);
        let Sums { values, .. } = reduce_blocks(&grad.cpu.threads, g.width(), of_block, merge);
        grad.fill(|_, block| {
            for (value, qubit) in block.iter_mut().zip(0..) {
                *value = Complex::real(values[1 + op.bit_of(qubit) as usize].re * map.rate * scale);
            }
        });
    })
}

/// ⟨g|ψ⟩ over the lowest `bits` bits alone, and then its derivative by the angle of each.
struct Sums {
    bits: usize,
    values: [Complex; 1 + MAX_QUBITS as usize],
}

impl Sums {
    /// Works in place, since the sums over 2^bit values of g are never more than 2^bit.
    fn of_block(register: &[Qubit], g: &mut [Complex]) -> Self {
        let bits = g.len().ilog2() as usize;
        g.iter_mut().for_each(|value| *value = value.conj());
        for (bit, qubit) in register[..bits].iter().enumerate() {
            for group in g.chunks_exact_mut(2 << bit) {
                let (zeros, ones) = group.split_at_mut(1 << bit);
                group[bit + 1] = sum_over(qubit, &mut zeros[..=bit], ones);
            }
        }
        let mut values = [Complex::ZERO; 1 + MAX_QUBITS as usize];
        values[..=bits].copy_from_slice(&g[..=bits]);
        Self { bits, values }
    }

    /// `self` and `ones` are for the next bit's values 0 and 1.
    fn merged(mut self, ones: &Self, register: &[Qubit]) -> Self {
        let bit = self.bits;
        self.values[bit + 1] = sum_over(&register[bit], &mut self.values[..=bit], &ones.values);
        self.bits += 1;
        self
    }
}

/// Sums over the two values of one qubit, into `zeros`. Returns the derivative by its own angle.
fn sum_over(Qubit { state, slope }: &Qubit, zeros: &mut [Complex], ones: &[Complex]) -> Complex {
    let derivative = zeros[0] * slope[0] + ones[0] * slope[1];
    zeros.iter_mut().zip(ones).for_each(|(zero, &one)| *zero = *zero * state[0] + one * state[1]);
    derivative
}
