//! Stores that pass the caches by. An ordinary store first reads its line, which is wasted on an
//! output that is too large to stay cached.

use std::marker::PhantomData;

use super::Plain;
use crate::tensor::Tensor;

/// The least bytes of such an output.
const LARGE: u64 = 32 << 20;
const ALIGNMENT: usize = 16;

/// Other threads see its stores once it has been dropped.
pub struct Bypass(Stores<'static>);

/// What a loop needs of a `Bypass`, which fits its registers.
#[derive(Clone, Copy)]
pub struct Stores<'a> {
    is_on: bool,
    ahead: usize,
    bypass: PhantomData<&'a ()>,
}

impl Bypass {
    /// For part of `output`, whose input is to be fetched `ahead` bytes early.
    pub fn new(output: &Tensor, ahead: usize) -> Self {
        let bytes = output.shape().iter().product::<i64>() as u64 * output.dtype.size();
        let is_on = cfg!(target_arch = "x86_64") && bytes >= LARGE;
        Self(Stores { is_on, ahead, bypass: PhantomData })
    }

    /// One whose stores are all ordinary.
    pub fn off() -> Self {
        Self(Stores { is_on: false, ahead: 0, bypass: PhantomData })
    }

    #[inline(always)]
    pub fn stores(&self) -> Stores<'_> {
        self.0
    }
}

impl Stores<'_> {
    #[inline(always)]
    pub fn is_on(self) -> bool {
        self.is_on
    }

    /// The stores for `to`, which are ordinary ones unless it is aligned.
    #[inline(always)]
    pub fn for_row<T>(self, to: &[T]) -> Self {
        Self { is_on: self.is_on && to.as_ptr().addr().is_multiple_of(ALIGNMENT), ..self }
    }

    /// Writes `vectors`, which were made from the input at the address `source`.
    ///
    /// # Safety
    /// They fit at `to`, a whole number of them into the row, and nothing else uses that memory
    /// until the `Bypass` has been dropped.
    #[inline(always)]
    pub unsafe fn put<T: Plain>(self, to: *mut T, vectors: T, source: usize) {
        const { assert!(size_of::<T>().is_multiple_of(ALIGNMENT)) };
        #[cfg(target_arch = "x86_64")]
        if self.is_on {
            use std::arch::x86_64::{__m128, _mm_stream_ps};
            super::prefetch(source.wrapping_add(self.ahead));
            for index in 0..size_of::<T>() / ALIGNMENT {
                // SAFETY: every x86-64 has it, and the piece is aligned and lies within both. The
                // caller vouches that the fence comes before any other use.
                unsafe {
                    let piece = (&raw const vectors).cast::<__m128>().add(index).read_unaligned();
                    _mm_stream_ps(to.cast::<__m128>().add(index).cast(), piece);
                }
            }
            return;
        }
        let _ = (source, self.ahead);
        // SAFETY: the caller vouches for the room.
        unsafe { to.write_unaligned(vectors) }
    }
}

impl Drop for Bypass {
    fn drop(&mut self) {
        #[cfg(target_arch = "x86_64")]
        if self.0.is_on {
            // SAFETY: every x86-64 has it.
            unsafe { std::arch::x86_64::_mm_sfence() };
        }
    }
}
