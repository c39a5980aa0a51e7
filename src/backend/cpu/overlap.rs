//! The inner product and the norms of two rows, in one pass that neither overflows nor underflows.

use super::Cpu;
use super::blocks::{BLOCK, inner_product, reduce_blocks, with_zeros};
use super::complex::Complex;
use super::rows::InputRow;
use super::simd::with_simd;
use super::squares::{Squares, power_of_two};

#[derive(Clone, Copy)]
pub struct Overlap {
    pub a: Squares,
    pub b: Squares,
    /// ⟨a|b⟩, with each row at the scale of its sum of squares.
    pub inner: Complex,
}

impl Overlap {
    /// Over the width of `b`, to which `a` is padded.
    pub fn of(cpu: &Cpu, a: InputRow, b: InputRow) -> Self {
        let of_block = |first, a_values: &mut [Complex]| {
            with_zeros::<BLOCK, _>(a_values.len(), |b_values| {
                with_simd!(cpu.isa, {
                    a.read(first, a_values);
                    b.read(first, b_values);
                    let (a, b) = (Squares::shrinking(a_values), Squares::shrinking(b_values));
                    Self { a, b, inner: inner_product(a_values, b_values) }
                })
            })
        };
        reduce_blocks(&cpu.threads, b.width(), of_block, Self::plus)
    }

    fn plus(self, other: Self) -> Self {
        let (a, b) = (self.a.plus(other.a), self.b.plus(other.b));
        let aligned = |part: Self| {
            part.inner * power_of_two(part.a.exponent - a.exponent + part.b.exponent - b.exponent)
        };
        Self { a, b, inner: aligned(self) + aligned(other) }
    }
}
