//! Rows of any length are worked on in blocks, which live on the stack.

use std::mem::MaybeUninit;
use std::slice;

use super::complex::Complex;
use super::threads::Threads;

/// More would spread a block's fixed costs further, but crowd the first-level cache.
pub const BLOCK_BITS: usize = 8;
pub const BLOCK: usize = 1 << BLOCK_BITS;

/// Lends `work` `len` zeros, where `len` is at most `CAPACITY`. The room is on the stack only
/// during the call, and a short row does not pay for clearing all of it.
#[inline(never)]
pub fn with_zeros<const CAPACITY: usize, R>(
    len: usize,
    work: impl FnOnce(&mut [Complex]) -> R,
) -> R {
    let mut room = [const { MaybeUninit::uninit() }; CAPACITY];
    room[..len].fill(MaybeUninit::new(Complex::ZERO));
    // SAFETY: the first `len` elements have just been set, and nothing else refers to them.
    work(unsafe { slice::from_raw_parts_mut(room.as_mut_ptr().cast(), len) })
}

/// Merges the results of `of_block` over a row of `width` values, as a tree, so that a sum's error
/// grows with the depth alone. It gets a block's first column, and room for the block. An empty row
/// is one empty block.
pub fn reduce_blocks<T: Send + Sync>(
    threads: &Threads,
    width: i64,
    of_block: impl Fn(i64, &mut [Complex]) -> T + Sync,
    merge: impl Fn(T, T) -> T + Sync,
) -> T {
    let block = BLOCK as i64;
    let task = |index: i64| {
        let first = index * block;
        with_zeros::<BLOCK, _>((width - first).min(block) as usize, |room| of_block(first, room))
    };
    threads.reduce(0..(width + block - 1).max(block) / block, 4 * block, &task, &merge)
}

/// Combines `term` of each pair from `a` and `b`, which have one length, starting from zero. It
/// keeps several running results, so that no step waits for the one before.
#[inline(always)]
pub fn fold_pairs(
    a: &[Complex],
    b: &[Complex],
    term: impl Fn(Complex, Complex) -> Complex,
    combine: impl Fn(Complex, Complex) -> Complex,
) -> Complex {
    const LANES: usize = 4;
    let mut lanes = [Complex::ZERO; LANES];
    let mut step = |a: &[Complex], b: &[Complex]| {
        for ((lane, &a), &b) in lanes.iter_mut().zip(a).zip(b) {
            *lane = combine(*lane, term(a, b));
        }
    };
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    a.iter().zip(b).for_each(|(a, b)| step(a, b));
    step(a_rest, b_rest);
    combine(combine(lanes[0], lanes[1]), combine(lanes[2], lanes[3]))
}

/// ⟨a|b⟩
#[inline(always)]
pub fn inner_product(a: &[Complex], b: &[Complex]) -> Complex {
    fold_pairs(a, b, |a, b| a.conj() * b, |sum, term| sum + term)
}
