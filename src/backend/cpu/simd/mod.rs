//! Vector instructions, chosen when a context is made.
//!
//! A kernel is generic over `Simd`, and `with_simd!` compiles it once for each instruction set. All
//! that it calls must be `#[inline(always)]`, or is compiled without those instructions. Only these
//! macros name an implementation of `Simd`, and they do so with an `Isa` in hand. That is why the
//! methods of vectors are safe.

#[cfg(target_arch = "x86_64")]
pub mod amx;
#[cfg(target_arch = "x86_64")]
pub mod avx2;
#[cfg(target_arch = "x86_64")]
pub mod avx512;
pub mod bypass;
mod isa;
pub mod math;
pub mod patch;
pub mod portable;

use std::ops::{Add, Div, Mul, Sub};
use std::slice;

use half::{bf16, f16};

pub use self::isa::{Isa, Level};
use super::element::Number;

/// The most lanes in any vector.
pub const MAX_LANES: usize = 16;

pub trait Simd {
    type Singles: Floats;
    type Doubles: Wide;
    type Bytes: Bytes;
    const REGISTERS: usize;
}

/// # Safety
/// Any bytes are a value of the type, and its alignment is at most 64.
pub unsafe trait Plain: Copy {}

// SAFETY: numbers, and arrays of them, take any bytes.
unsafe impl Plain for u8 {}
// SAFETY: as above.
unsafe impl Plain for i32 {}
// SAFETY: as above.
unsafe impl Plain for f32 {}
// SAFETY: as above.
unsafe impl Plain for f64 {}
// SAFETY: as above.
unsafe impl<T: Plain, const N: usize> Plain for [T; N] {}

pub trait Arithmetic:
    Plain + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
}

impl<T: Plain + Add<Output = T> + Sub<Output = T> + Mul<Output = T> + Div<Output = T>> Arithmetic
    for T
{
}

/// `LANES` scalars, with nothing between them.
pub trait Vector: Arithmetic {
    type Scalar: Arithmetic + Number + Into<f64>;
    const LANES: usize = size_of::<Self>() / size_of::<Self::Scalar>();

    fn splat(value: Self::Scalar) -> Self;

    /// self · factor + term, rounded once where the processor can.
    fn mul_add(self, factor: Self, term: Self) -> Self;

    /// The lanes of both in turn, from the first of `self` on.
    fn zip(self, other: Self) -> [Self; 2];

    #[inline(always)]
    fn zero() -> Self {
        Self::splat(Number::from_f32(0.0))
    }

    /// The first `LANES` of them.
    #[inline(always)]
    fn read(scalars: &[Self::Scalar]) -> Self {
        // SAFETY: a vector is its lanes.
        unsafe { scalars[..Self::LANES].as_ptr().cast::<Self>().read_unaligned() }
    }

    #[inline(always)]
    fn write(self, scalars: &mut [Self::Scalar]) {
        // SAFETY: a vector is its lanes.
        unsafe { scalars[..Self::LANES].as_mut_ptr().cast::<Self>().write_unaligned(self) }
    }
}

pub trait Floats: Vector<Scalar = f32> {
    /// With a NaN, it is either of the two.
    fn max(self, other: Self) -> Self;

    /// `then` where self < `limit`, and `otherwise` elsewhere, as for a NaN.
    fn if_below(self, limit: Self, then: Self, otherwise: Self) -> Self;

    /// Shifts each lane's low bits into its exponent.
    fn bits_to_exponent(self) -> Self;

    /// The sum of each one's lanes.
    fn sum_four(four: [Self; 4]) -> [f32; 4];

    /// # Safety
    /// `LANES` elements can be read.
    unsafe fn read_f16(from: *const f16) -> Self;

    /// # Safety
    /// As for `read_f16`.
    unsafe fn read_bf16(from: *const bf16) -> Self;
}

pub trait Wide: Vector<Scalar = f64> {
    /// The first `LANES` of them.
    fn read_singles(singles: &[f32]) -> Self;

    /// The bits of both vectors' lanes as f32, those of `self` first.
    fn narrow(self, next: Self) -> Self;

    /// The bits of each lane as an f32 and a zero.
    fn to_complex_singles(self) -> Self;

    fn sum(self) -> f64;
}

/// Exact sums of products of an unsigned and a signed byte. Any bits are a valid one.
pub trait Bytes: Copy {
    type Sums: Copy;
    /// The bytes that one holds.
    const STEP: usize;
    /// Whether each lane of the sums has the products of the same 32 bits of the factors.
    const SUMS_WORDS: bool = true;

    fn no_sums() -> Self::Sums;

    /// # Safety
    /// `STEP` bytes can be read.
    unsafe fn read<const SIGNED: bool>(from: *const u8) -> Self;

    /// Fewer than `STEP` bytes, and then zeros.
    #[inline(always)]
    fn read_part<const SIGNED: bool>(from: &[u8]) -> Self {
        let mut padded = [0; 64];
        padded[..from.len()].copy_from_slice(from);
        // SAFETY: no step is longer.
        unsafe { Self::read::<SIGNED>(padded.as_ptr()) }
    }

    /// The sums wrap round.
    fn add_products(sums: Self::Sums, unsigned: Self, signed: Self) -> Self::Sums;

    fn sum_four(four: [Self::Sums; 4]) -> [i32; 4];
}

#[inline(always)]
pub fn scalars<V: Vector>(vectors: &[V]) -> &[V::Scalar] {
    // SAFETY: a vector is its lanes, which are no more strictly aligned.
    unsafe { slice::from_raw_parts(vectors.as_ptr().cast(), vectors.len() * V::LANES) }
}

#[inline(always)]
pub fn scalars_mut<V: Vector>(vectors: &mut [V]) -> &mut [V::Scalar] {
    // SAFETY: as for `scalars`, and any lanes make a vector.
    unsafe { slice::from_raw_parts_mut(vectors.as_mut_ptr().cast(), vectors.len() * V::LANES) }
}

/// Asks for the line at `address`, which need not be valid, to be brought to the second-level cache.
#[inline(always)]
pub fn prefetch(address: usize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and every x86-64 has it.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(std::ptr::without_provenance(address));
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch never faults.
    unsafe {
        std::arch::asm!("prfm pldl2keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
    let _ = address;
}

/// Implements an operator of a one-field vector by a function of two fields.
macro_rules! operators {
    ($vector:ty: $($operator:ident $method:ident $function:expr),*) => {$(
        impl std::ops::$operator for $vector {
            type Output = Self;

            #[inline(always)]
            #[allow(unused_unsafe, reason = "the portable functions are safe")]
            fn $method(self, other: Self) -> Self {
                // SAFETY: a vector exists only where its instructions do.
                Self(unsafe { $function(self.0, other.0) })
            }
        }
    )*};
}
use operators;

/// Runs `$body` with the instructions of `$level`, and with `$simd` naming their `Simd`.
macro_rules! on_level {
    ($level:expr, $simd:ident => $body:expr; $($pattern:pat => $type:ty),*) => {{
        #[allow(unused_imports, reason = "only x86-64 has levels")]
        use $crate::backend::cpu::simd::{self, Level};
        match $level {
            $(
                #[cfg(target_arch = "x86_64")]
                $pattern => {
                    type $simd = $type;
                    let body = $crate::backend::cpu::simd::closure(#[inline(always)] || $body);
                    // SAFETY: the level is an `Isa`'s, so the processor has it.
                    #[allow(unused_unsafe, reason = "a caller may be within such a block")]
                    unsafe { $simd::enter(body) }
                }
            )*
            _ => {
                type $simd = simd::portable::Portable;
                $simd::enter(#[inline(always)] || $body)
            }
        }
    }};
}
pub(super) use on_level;

/// Only an argument can be a closure with an attribute.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub fn closure<R>(body: impl FnOnce() -> R) -> impl FnOnce() -> R {
    body
}

/// `with_simd!(isa, S => kernel::<S>())`, for kernels of floats. Without `S =>`, the body is plain
/// loops for the compiler to vectorise.
macro_rules! with_simd {
    ($isa:expr, $simd:ident => $body:expr) => {
        $crate::backend::cpu::simd::on_level!($isa.level(), $simd => $body;
            Level::Avx512 | Level::Avx512Vnni | Level::Amx => simd::avx512::Avx512<false>,
            Level::Avx2 | Level::Avx2Vnni => simd::avx2::Avx2<false>
        )
    };
    ($isa:expr, $body:expr) => {
        $crate::backend::cpu::simd::with_simd!($isa, Unnamed => $body)
    };
}
pub(super) use with_simd;

/// The same for kernels that multiply bytes.
macro_rules! with_byte_simd {
    ($isa:expr, $simd:ident => $body:expr) => {
        $crate::backend::cpu::simd::on_level!($isa.level(), $simd => $body;
            Level::Avx512Vnni | Level::Amx => simd::avx512::Avx512<true>,
            Level::Avx512 => simd::avx512::Avx512<false>,
            Level::Avx2Vnni => simd::avx2::Avx2<true>,
            Level::Avx2 => simd::avx2::Avx2<false>
        )
    };
}
pub(super) use with_byte_simd;
