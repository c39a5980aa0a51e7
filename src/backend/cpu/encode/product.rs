//! Product states. A block is one table, of the low bits' factors, times its high bits' factor.

use crate::backend::cpu::blocks::{BLOCK, BLOCK_BITS, with_zeros};
use crate::backend::cpu::complex::Complex;
use crate::backend::cpu::qubit::{Qubit, QubitMap};
use crate::backend::cpu::rows::{InputRow, OutputRow};
use crate::ops::encode::{Encode, Scalars};
use crate::ops::report::Reason;

pub fn encode(
    op: &Encode,
    scalars: &Scalars,
    row: InputRow,
    state: &mut OutputRow,
) -> Result<(), Reason> {
    QubitMap::new(op.method, op.reps, scalars).with_register(op, row, |register| {
        let (low, high) = register.split_at(register.len().min(BLOCK_BITS));
        with_zeros::<BLOCK, _>(1 << low.len(), |table| {
            expand(low, table);
            state.fill(
                #[inline(always)]
                |start, block| {
                    let factor = amplitude(high, start >> BLOCK_BITS);
                    block.iter_mut().zip(&*table).for_each(|(value, &low)| *value = low * factor);
                },
            );
        });
    })
}

/// The whole state of `qubits`, by doubling.
fn expand(qubits: &[Qubit], state: &mut [Complex]) {
    state[0] = Complex::ONE;
    for (bit, qubit) in qubits.iter().enumerate() {
        let (zeros, ones) = state.split_at_mut(1 << bit);
        for (zero, one) in zeros.iter_mut().zip(ones) {
            [*zero, *one] = qubit.state.map(|factor| *zero * factor);
        }
    }
}

/// One amplitude of the state of `qubits`.
fn amplitude(qubits: &[Qubit], index: i64) -> Complex {
    let factors = qubits.iter().zip(0..).map(|(qubit, bit)| qubit.state[index as usize >> bit & 1]);
    factors.fold(Complex::ONE, |product, factor| product * factor)
}
