//! Exact sums of many short rows. With a channel in each lane, no sum crosses a vector's lanes, and
//! that repays transposing the weights.

use std::mem::transmute_copy;
use std::slice;

use super::super::scratch::{Room, room_for};
use super::super::simd::patch::transposed;
use super::super::simd::{Bytes, MAX_LANES, Simd, Vector, prefetch};
use super::product::{Line, MAX_ROWS, Sums, Weights};

/// The most vectors of sums that a row keeps in registers.
const MAX_ACROSS: usize = 4;
/// A multiple of any panel's.
pub const PANEL_CHANNELS: i64 = (MAX_ACROSS * MAX_LANES) as i64;
/// What transposing a vector costs, and summing one's lanes, in multiplications.
const TRANSPOSE_COST: usize = 6;
const REDUCE_COST: usize = 3;

/// Each panel has, for each 32-bit word of a widened row, `ACROSS` vectors of channels. They are
/// only moved as floats.
pub struct Panels<'a, S: Simd> {
    vectors: &'a [S::Singles],
    words: usize,
    is_signed: bool,
}

impl<'a, S: Simd> Panels<'a, S> {
    const LANES: usize = {
        assert!(size_of::<S::Singles>() == size_of::<S::Bytes>());
        assert!(size_of::<S::Singles>() == size_of::<<S::Bytes as Bytes>::Sums>());
        S::Singles::LANES
    };
    const ACROSS: usize = if S::REGISTERS >= 32 { MAX_ACROSS } else { 2 };

    /// The steps of a row, and the channels that whole panels hold.
    fn extent(w: Weights) -> (usize, usize) {
        (w.depth.div_ceil(S::Bytes::STEP), w.channels.next_multiple_of(Self::ACROSS * Self::LANES))
    }

    /// The scratch for them, if they are the faster way for so many rows.
    pub fn room(w: Weights, rows: usize) -> Option<usize> {
        let (steps, padded) = Self::extent(w);
        let cost = padded * steps * (rows.next_multiple_of(MAX_ROWS) + TRANSPOSE_COST);
        let is_faster = cost < w.channels * (steps + REDUCE_COST) * rows;
        let fits = (1..=Line::terms::<S::Bytes>()).contains(&w.depth);
        (S::Bytes::SUMS_WORDS && fits && is_faster).then(|| room_for::<S::Singles>(padded * steps))
    }

    /// # Safety
    /// The weights are valid memory.
    #[inline(always)]
    pub unsafe fn new(w: Weights, room: &mut Room<'a>) -> Self {
        let (steps, padded) = Self::extent(w);
        let (vectors, words) = (room.take::<S::Singles>(padded * steps), steps * Self::LANES);
        for (index, first) in (0..padded).step_by(Self::LANES).enumerate() {
            let panel = &mut vectors[index / Self::ACROSS * Self::ACROSS * words..];
            for (step, entries) in
                panel.chunks_exact_mut(Self::ACROSS * Self::LANES).take(steps).enumerate()
            {
                let mut square = [S::Singles::zero(); MAX_LANES];
                for (vector, channel) in square[..Self::LANES].iter_mut().zip(first..) {
                    prefetch(
                        w.row(channel + Self::LANES).addr().wrapping_add(step * S::Bytes::STEP),
                    );
                    // SAFETY: the caller vouches for the weights, which have this channel and step.
                    *vector = unsafe { Self::piece(w, channel.min(w.channels - 1), step) };
                }
                for (word, &vector) in transposed(square)[..Self::LANES].iter().enumerate() {
                    entries[word * Self::ACROSS + index % Self::ACROSS] = vector;
                }
            }
        }
        Self { vectors, words, is_signed: w.is_signed }
    }

    /// Zeros follow a row's last term.
    #[inline(always)]
    unsafe fn piece(w: Weights, channel: usize, step: usize) -> S::Singles {
        let start = step * S::Bytes::STEP;
        // SAFETY: the caller vouches for the row. The two vectors have one size, and take any bits.
        unsafe {
            let rest = slice::from_raw_parts(w.row(channel).add(start), w.depth - start);
            transmute_copy(&match (rest.len() >= S::Bytes::STEP, w.is_signed) {
                (true, true) => S::Bytes::read::<true>(rest.as_ptr()),
                (true, false) => S::Bytes::read::<false>(rest.as_ptr()),
                (false, true) => S::Bytes::read_part::<true>(rest),
                (false, false) => S::Bytes::read_part::<false>(rest),
            })
        }
    }

    /// Sets each row's sums. The lines have been widened.
    #[inline(always)]
    pub fn multiply(&self, x: &[Line; MAX_ROWS], sums: &mut [Sums; MAX_ROWS]) {
        for (index, panel) in self.vectors.chunks_exact(Self::ACROSS * self.words).enumerate() {
            let patch = match self.is_signed {
                true => Self::patch::<true>(x, panel),
                false => Self::patch::<false>(x, panel),
            };
            for (sums, vectors) in sums.iter_mut().zip(patch) {
                let own = &mut sums[index * Self::ACROSS * Self::LANES..];
                for (column, &vector) in vectors[..Self::ACROSS].iter().enumerate() {
                    let to = own[column * Self::LANES..][..Self::LANES].as_mut_ptr();
                    // SAFETY: a vector of sums is its lanes.
                    unsafe { to.cast::<<S::Bytes as Bytes>::Sums>().write_unaligned(vector) };
                }
            }
        }
    }

    #[inline(always)]
    fn patch<const SIGNED: bool>(
        x: &[Line; MAX_ROWS],
        panel: &[S::Singles],
    ) -> [[<S::Bytes as Bytes>::Sums; MAX_ACROSS]; MAX_ROWS] {
        let mut patch = [[S::Bytes::no_sums(); MAX_ACROSS]; MAX_ROWS];
        for (word, entry) in (0..size_of::<Line>() / 4).zip(panel.chunks_exact(Self::ACROSS)) {
            for (sums, line) in patch.iter_mut().zip(x) {
                let x = S::Singles::splat(f32::from_ne_bytes(line.0.as_chunks().0[word]));
                for (sum, w) in sums.iter_mut().zip(entry) {
                    // SAFETY: the two vectors have one size, and take any bits.
                    let (x, w) = unsafe { (transmute_copy(&x), transmute_copy(w)) };
                    let (unsigned, signed) = if SIGNED { (x, w) } else { (w, x) };
                    *sum = S::Bytes::add_products(*sum, unsigned, signed);
                }
            }
        }
        patch
    }
}
