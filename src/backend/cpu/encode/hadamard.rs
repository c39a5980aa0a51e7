//! The Hadamard transform, without its factor of 1/√2 for each bit. Values are rounded to the
//! output's type once for each pass over it.

use crate::backend::cpu::blocks::with_zeros;
use crate::backend::cpu::complex::Complex;
use crate::backend::cpu::rows::OutputRow;
use crate::backend::cpu::simd::with_simd;

/// The values that are transformed at once. More would save passes, but cost stack.
pub const TILE_BITS: u32 = 12;
pub const TILE: usize = 1 << TILE_BITS;
/// What transforming a tile costs.
pub const TILE_COST: i64 = TILE as i64 * TILE_BITS as i64 / 2;
/// The most high bits in one pass. More would cut a tile into pieces as short as a cache line.
const PASS_BITS: u32 = 8;

/// Transforms the bits of the index from `lowest` up, two at a time.
#[inline(always)]
pub fn transform(values: &mut [Complex], lowest: u32) {
    let mut step = 1 << lowest;
    while 4 * step <= values.len() {
        for group in values.chunks_exact_mut(4 * step) {
            let (lower, upper) = group.split_at_mut(2 * step);
            let ((a, b), (c, d)) = (lower.split_at_mut(step), upper.split_at_mut(step));
            for ((a, b), (c, d)) in a.iter_mut().zip(b).zip(c.iter_mut().zip(d)) {
                let [p, q, r, s] = [*a + *b, *a - *b, *c + *d, *c - *d];
                [*a, *b, *c, *d] = [p + r, q + s, p - r, q - s];
            }
        }
        step *= 4;
    }
    if step < values.len() {
        let (zeros, ones) = values.split_at_mut(step);
        for (zero, one) in zeros.iter_mut().zip(ones) {
            [*zero, *one] = [*zero + *one, *zero - *one];
        }
    }
}

/// Transforms the bits from `TILE_BITS` up of a whole state, in place.
///
/// # Safety
/// All of the state has been written.
pub unsafe fn transform_high_bits(state: &mut OutputRow, qubits: u32) {
    for lowest in (TILE_BITS..qubits).step_by(PASS_BITS as usize) {
        // A tile is 2^bits pieces, which lie 2^lowest apart.
        let bits = (qubits - lowest).min(PASS_BITS);
        let piece_bits = TILE_BITS - bits;
        state.cpu.threads.for_each(1 << (qubits - TILE_BITS), TILE_COST, |task| {
            let column = task << piece_bits;
            let first = (column >> lowest << (lowest + bits)) + column % (1 << lowest);
            let starts = (first..).step_by(1 << lowest);
            with_zeros::<TILE, _>(TILE, |tile| {
                with_simd!(state.cpu.isa, {
                    for (piece, start) in tile.chunks_exact_mut(1 << piece_bits).zip(starts.clone())
                    {
                        // SAFETY: the caller has written the state, and no two tiles share a piece.
                        unsafe { state.read(start, piece) };
                    }
                    transform(tile, piece_bits);
                    for (piece, start) in tile.chunks_exact(1 << piece_bits).zip(starts) {
                        // SAFETY: no two tiles share a piece.
                        unsafe { state.write(start, piece) };
                    }
                })
            });
        });
    }
}
