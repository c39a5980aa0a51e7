//! What the tiles of both kinds of Gram matrix are made of.

use crate::backend::cpu::rows::Input;
use crate::backend::cpu::simd::Arithmetic;

/// The rows of `a`, or those of `b`, that one tile takes.
#[derive(Clone, Copy)]
pub struct Side<'a> {
    pub input: Input<'a>,
    pub first: i64,
    pub len: usize,
}

impl<'a> Side<'a> {
    pub fn new(input: Input<'a>, first: i64, edge: i64) -> Self {
        Self { input, first, len: (input.rows() - first).min(edge) as usize }
    }
}

/// One step of Kahan's sum, whose error does not grow with the number of terms. `excess` is what
/// rounding has added to `sum` so far.
#[inline(always)]
pub fn add_compensated<T: Arithmetic>(sum: &mut T, excess: &mut T, term: T) {
    let term = term - *excess;
    let next = *sum + term;
    (*sum, *excess) = (next, (next - *sum) - term);
}
