//! AVX-512. Without VNNI, bytes are widened first, since the multiply of bytes saturates.

use std::arch::x86_64::*;
use std::mem::transmute;

use half::{bf16, f16};

use super::{Bytes, Floats, Plain, Simd, Vector, Wide, operators};

pub struct Avx512<const VNNI: bool>;

impl<const VNNI: bool> Simd for Avx512<VNNI> {
    type Singles = Singles;
    type Doubles = Doubles;
    type Bytes = Integers<VNNI>;
    const REGISTERS: usize = 32;
}

impl Avx512<false> {
    #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl")]
    pub fn enter<R>(body: impl FnOnce() -> R) -> R {
        body()
    }
}

impl Avx512<true> {
    #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,avx512vnni")]
    pub fn enter<R>(body: impl FnOnce() -> R) -> R {
        body()
    }
}

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Singles(__m512);

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Doubles(__m512d);

#[derive(Clone, Copy)]
pub struct Integers<const VNNI: bool>(__m512i);

// SAFETY: any 64 bytes are a vector.
unsafe impl Plain for Singles {}
// SAFETY: as above.
unsafe impl Plain for Doubles {}

operators!(Singles: Add add _mm512_add_ps, Sub sub _mm512_sub_ps, Mul mul _mm512_mul_ps, Div div _mm512_div_ps);
operators!(Doubles: Add add _mm512_add_pd, Sub sub _mm512_sub_pd, Mul mul _mm512_mul_pd, Div div _mm512_div_pd);

impl Vector for Singles {
    type Scalar = f32;

    #[inline(always)]
    fn splat(value: f32) -> Self {
        // SAFETY: the type is named only where its instructions exist.
        Self(unsafe { _mm512_set1_ps(value) })
    }

    #[inline(always)]
    fn mul_add(self, factor: Self, term: Self) -> Self {
        // SAFETY: the instructions exist.
        Self(unsafe { _mm512_fmadd_ps(self.0, factor.0, term.0) })
    }

    #[inline(always)]
    fn zip(self, other: Self) -> [Self; 2] {
        // SAFETY: the instructions exist.
        unsafe {
            let lower = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
            let upper = _mm512_add_epi32(lower, _mm512_set1_epi32(8));
            [
                Self(_mm512_permutex2var_ps(self.0, lower, other.0)),
                Self(_mm512_permutex2var_ps(self.0, upper, other.0)),
            ]
        }
    }
}

impl Vector for Doubles {
    type Scalar = f64;

    #[inline(always)]
    fn splat(value: f64) -> Self {
        // SAFETY: the type is named only where its instructions exist.
        Self(unsafe { _mm512_set1_pd(value) })
    }

    #[inline(always)]
    fn mul_add(self, factor: Self, term: Self) -> Self {
        // SAFETY: the instructions exist.
        Self(unsafe { _mm512_fmadd_pd(self.0, factor.0, term.0) })
    }

    #[inline(always)]
    fn zip(self, other: Self) -> [Self; 2] {
        // SAFETY: the instructions exist.
        unsafe {
            let lower = _mm512_setr_epi64(0, 8, 1, 9, 2, 10, 3, 11);
            let upper = _mm512_add_epi64(lower, _mm512_set1_epi64(4));
            [
                Self(_mm512_permutex2var_pd(self.0, lower, other.0)),
                Self(_mm512_permutex2var_pd(self.0, upper, other.0)),
            ]
        }
    }
}

impl Wide for Doubles {
    #[inline(always)]
    fn read_singles(singles: &[f32]) -> Self {
        // SAFETY: the instructions exist, and the slice is long enough.
        Self(unsafe { _mm512_cvtps_pd(_mm256_loadu_ps(singles[..8].as_ptr())) })
    }

    #[inline(always)]
    fn narrow(self, next: Self) -> Self {
        // SAFETY: the instructions exist.
        unsafe {
            let lower = _mm512_castps256_ps512(_mm512_cvtpd_ps(self.0));
            Self(_mm512_castps_pd(_mm512_insertf32x8::<1>(lower, _mm512_cvtpd_ps(next.0))))
        }
    }

    #[inline(always)]
    fn to_complex_singles(self) -> Self {
        // SAFETY: the instructions exist.
        unsafe {
            let bits = _mm256_castps_si256(_mm512_cvtpd_ps(self.0));
            Self(_mm512_castsi512_pd(_mm512_cvtepu32_epi64(bits)))
        }
    }

    #[inline(always)]
    fn sum(self) -> f64 {
        // SAFETY: the instructions exist.
        unsafe {
            let half =
                _mm256_add_pd(_mm512_castpd512_pd256(self.0), _mm512_extractf64x4_pd::<1>(self.0));
            let two = _mm_add_pd(_mm256_castpd256_pd128(half), _mm256_extractf128_pd::<1>(half));
            _mm_cvtsd_f64(_mm_add_sd(two, _mm_unpackhi_pd(two, two)))
        }
    }
}

impl Floats for Singles {
    #[inline(always)]
    fn max(self, other: Self) -> Self {
        // SAFETY: the instructions exist.
        Self(unsafe { _mm512_max_ps(self.0, other.0) })
    }

    #[inline(always)]
    fn if_below(self, limit: Self, then: Self, otherwise: Self) -> Self {
        // SAFETY: the instructions exist.
        unsafe {
            let is_below = _mm512_cmp_ps_mask::<_CMP_LT_OQ>(self.0, limit.0);
            Self(_mm512_mask_blend_ps(is_below, otherwise.0, then.0))
        }
    }

    #[inline(always)]
    fn bits_to_exponent(self) -> Self {
        // SAFETY: the instructions exist.
        Self(unsafe { _mm512_castsi512_ps(_mm512_slli_epi32::<23>(_mm512_castps_si512(self.0))) })
    }

    #[inline(always)]
    fn sum_four([a, b, c, d]: [Self; 4]) -> [f32; 4] {
        // SAFETY: the instructions exist, and a vector is its lanes.
        unsafe {
            let ab = _mm512_add_ps(_mm512_unpacklo_ps(a.0, b.0), _mm512_unpackhi_ps(a.0, b.0));
            let cd = _mm512_add_ps(_mm512_unpacklo_ps(c.0, d.0), _mm512_unpackhi_ps(c.0, d.0));
            let all =
                _mm512_add_ps(_mm512_shuffle_ps::<0x44>(ab, cd), _mm512_shuffle_ps::<0xee>(ab, cd));
            let half = _mm256_add_ps(_mm512_castps512_ps256(all), _mm512_extractf32x8_ps::<1>(all));
            transmute(_mm_add_ps(_mm256_castps256_ps128(half), _mm256_extractf128_ps::<1>(half)))
        }
    }

    #[inline(always)]
    unsafe fn read_f16(from: *const f16) -> Self {
        // SAFETY: the instructions exist, and the caller vouches for the elements.
        Self(unsafe { _mm512_cvtph_ps(_mm256_loadu_si256(from.cast())) })
    }

    #[inline(always)]
    unsafe fn read_bf16(from: *const bf16) -> Self {
        // SAFETY: the instructions exist, and the caller vouches for the elements.
        unsafe {
            let wide = _mm512_cvtepu16_epi32(_mm256_loadu_si256(from.cast()));
            Self(_mm512_castsi512_ps(_mm512_slli_epi32::<16>(wide)))
        }
    }
}

impl<const VNNI: bool> Integers<VNNI> {
    #[inline(always)]
    fn widened<const SIGNED: bool>(bytes: __m256i) -> Self {
        // SAFETY: the instructions exist.
        Self(unsafe {
            if SIGNED { _mm512_cvtepi8_epi16(bytes) } else { _mm512_cvtepu8_epi16(bytes) }
        })
    }
}

impl<const VNNI: bool> Bytes for Integers<VNNI> {
    type Sums = __m512i;
    const STEP: usize = if VNNI { 64 } else { 32 };

    #[inline(always)]
    fn no_sums() -> __m512i {
        // SAFETY: the type is named only where its instructions exist.
        unsafe { _mm512_setzero_si512() }
    }

    #[inline(always)]
    unsafe fn read<const SIGNED: bool>(from: *const u8) -> Self {
        // SAFETY: the instructions exist, and the caller vouches for the bytes.
        unsafe {
            match VNNI {
                true => Self(_mm512_loadu_si512(from.cast())),
                false => Self::widened::<SIGNED>(_mm256_loadu_si256(from.cast())),
            }
        }
    }

    #[inline(always)]
    fn read_part<const SIGNED: bool>(from: &[u8]) -> Self {
        let mask = (1u64 << (from.len() % Self::STEP)) - 1;
        // SAFETY: the instructions exist, and only the bytes under the mask are read.
        unsafe {
            let bytes = _mm512_maskz_loadu_epi8(mask, from.as_ptr().cast());
            if VNNI { Self(bytes) } else { Self::widened::<SIGNED>(_mm512_castsi512_si256(bytes)) }
        }
    }

    #[inline(always)]
    fn add_products(sums: __m512i, unsigned: Self, signed: Self) -> __m512i {
        // SAFETY: the instructions exist.
        unsafe {
            match VNNI {
                true => _mm512_dpbusd_epi32(sums, unsigned.0, signed.0),
                false => _mm512_add_epi32(sums, _mm512_madd_epi16(unsigned.0, signed.0)),
            }
        }
    }

    #[inline(always)]
    fn sum_four([a, b, c, d]: [__m512i; 4]) -> [i32; 4] {
        // SAFETY: the instructions exist, and a vector is its lanes.
        unsafe {
            let ab = _mm512_add_epi32(_mm512_unpacklo_epi32(a, b), _mm512_unpackhi_epi32(a, b));
            let cd = _mm512_add_epi32(_mm512_unpacklo_epi32(c, d), _mm512_unpackhi_epi32(c, d));
            let all =
                _mm512_add_epi32(_mm512_unpacklo_epi64(ab, cd), _mm512_unpackhi_epi64(ab, cd));
            let half =
                _mm256_add_epi32(_mm512_castsi512_si256(all), _mm512_extracti64x4_epi64::<1>(all));
            let upper = _mm256_extracti128_si256::<1>(half);
            transmute(_mm_add_epi32(_mm256_castsi256_si128(half), upper))
        }
    }
}
