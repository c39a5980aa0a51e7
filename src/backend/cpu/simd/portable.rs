//! Vectors of 16 bytes as plain arrays, which the compiler turns into SSE2 or NEON.

use std::array;
use std::mem::transmute;

use half::{bf16, f16};

use super::{Bytes, Floats, Plain, Simd, Vector, Wide, operators};

/// Elsewhere a fused multiply-add may be a call.
const HAS_FMA: bool = cfg!(any(target_arch = "aarch64", target_feature = "fma"));

pub struct Portable;

impl Simd for Portable {
    type Singles = Singles;
    type Doubles = Doubles;
    type Bytes = Integers;
    const REGISTERS: usize = if cfg!(target_arch = "aarch64") { 32 } else { 16 };
}

impl Portable {
    /// Inlined, its stack frame would also be paid for at the other levels.
    #[inline(never)]
    pub fn enter<R>(body: impl FnOnce() -> R) -> R {
        body()
    }
}

#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub struct Singles([f32; 4]);

#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub struct Doubles([f64; 2]);

#[derive(Clone, Copy)]
pub struct Integers([i16; 8]);

#[inline(always)]
fn pairwise<T: Copy, const N: usize>(a: [T; N], b: [T; N], join: impl Fn(T, T) -> T) -> [T; N] {
    array::from_fn(|lane| join(a[lane], b[lane]))
}

macro_rules! vector {
    ($vector:ident of $scalar:ty) => {
        // SAFETY: any 16 bytes are a vector.
        unsafe impl Plain for $vector {}

        operators!($vector:
            Add add |a, b| pairwise(a, b, |a, b| a + b), Sub sub |a, b| pairwise(a, b, |a, b| a - b),
            Mul mul |a, b| pairwise(a, b, |a, b| a * b), Div div |a, b| pairwise(a, b, |a, b| a / b)
        );

        impl Vector for $vector {
            type Scalar = $scalar;

            #[inline(always)]
            fn splat(value: $scalar) -> Self {
                Self([value; _])
            }

            #[inline(always)]
            fn mul_add(self, factor: Self, term: Self) -> Self {
                let fused = |lane: usize| self.0[lane].mul_add(factor.0[lane], term.0[lane]);
                if HAS_FMA { Self(array::from_fn(fused)) } else { self * factor + term }
            }

            #[inline(always)]
            fn zip(self, other: Self) -> [Self; 2] {
                let lane = |index: usize| [self, other][index % 2].0[index / 2];
                [Self(array::from_fn(lane)), Self(array::from_fn(|at| lane(Self::LANES + at)))]
            }
        }
    };
}

vector!(Singles of f32);
vector!(Doubles of f64);

impl Wide for Doubles {
    #[inline(always)]
    fn read_singles(singles: &[f32]) -> Self {
        Self([singles[0].into(), singles[1].into()])
    }

    #[inline(always)]
    fn narrow(self, next: Self) -> Self {
        let (Self([a, b]), Self([c, d])) = (self, next);
        // SAFETY: any bits are numbers.
        Self(unsafe { transmute::<[f32; 4], [f64; 2]>([a as f32, b as f32, c as f32, d as f32]) })
    }

    #[inline(always)]
    fn to_complex_singles(self) -> Self {
        Self([self.0[0], 0.0]).narrow(Self([self.0[1], 0.0]))
    }

    #[inline(always)]
    fn sum(self) -> f64 {
        self.0[0] + self.0[1]
    }
}

impl Floats for Singles {
    #[inline(always)]
    fn max(self, other: Self) -> Self {
        self.if_below(other, other, self)
    }

    #[inline(always)]
    fn if_below(self, limit: Self, then: Self, otherwise: Self) -> Self {
        let lane = |at: usize| if self.0[at] < limit.0[at] { then.0[at] } else { otherwise.0[at] };
        Self(array::from_fn(lane))
    }

    #[inline(always)]
    fn bits_to_exponent(self) -> Self {
        Self(self.0.map(|lane| f32::from_bits(lane.to_bits() << 23)))
    }

    #[inline(always)]
    fn sum_four(four: [Self; 4]) -> [f32; 4] {
        four.map(|Self([a, b, c, d])| (a + c) + (b + d))
    }

    #[inline(always)]
    unsafe fn read_f16(from: *const f16) -> Self {
        // SAFETY: the caller vouches for the elements.
        Self(unsafe { from.cast::<[f16; 4]>().read() }.map(f16::to_f32))
    }

    #[inline(always)]
    unsafe fn read_bf16(from: *const bf16) -> Self {
        // SAFETY: the caller vouches for the elements.
        let bits = unsafe { from.cast::<[u16; 4]>().read() };
        Self(bits.map(|bits| f32::from_bits(u32::from(bits) << 16)))
    }
}

impl Bytes for Integers {
    type Sums = [i32; 4];
    const STEP: usize = 8;
    const SUMS_WORDS: bool = cfg!(target_arch = "x86_64");

    #[inline(always)]
    fn no_sums() -> [i32; 4] {
        [0; 4]
    }

    #[inline(always)]
    unsafe fn read<const SIGNED: bool>(from: *const u8) -> Self {
        // SAFETY: the caller vouches for the bytes.
        let bytes = unsafe { from.cast::<[u8; 8]>().read() };
        Self(bytes.map(|byte| if SIGNED { (byte as i8).into() } else { byte.into() }))
    }

    #[inline(always)]
    fn add_products(sums: [i32; 4], unsigned: Self, signed: Self) -> [i32; 4] {
        let product = |lane: usize| i32::from(unsigned.0[lane]) * i32::from(signed.0[lane]);
        // The pairs are those of the architecture's own instruction.
        let pair = |lane: usize| match Self::SUMS_WORDS {
            true => product(2 * lane) + product(2 * lane + 1),
            false => product(lane) + product(lane + 4),
        };
        array::from_fn(|lane| sums[lane].wrapping_add(pair(lane)))
    }

    #[inline(always)]
    fn sum_four(four: [[i32; 4]; 4]) -> [i32; 4] {
        four.map(|sums| sums.into_iter().fold(0, i32::wrapping_add))
    }
}
