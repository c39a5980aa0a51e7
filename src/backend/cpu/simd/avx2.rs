//! AVX2. Without VNNI, bytes are widened first, since the multiply of bytes saturates.

use std::arch::x86_64::*;
use std::mem::transmute;

use half::{bf16, f16};

use super::{Bytes, Floats, Plain, Simd, Vector, Wide, operators};

pub struct Avx2<const VNNI: bool>;

impl<const VNNI: bool> Simd for Avx2<VNNI> {
    type Singles = Singles;
    type Doubles = Doubles;
    type Bytes = Integers<VNNI>;
    const REGISTERS: usize = 16;
}

impl Avx2<false> {
    #[target_feature(enable = "avx2,fma,f16c")]
    pub fn enter<R>(body: impl FnOnce() -> R) -> R {
        body()
    }
}

impl Avx2<true> {
    #[target_feature(enable = "avx2,fma,f16c,avxvnni")]
    pub fn enter<R>(body: impl FnOnce() -> R) -> R {
        body()
    }
}

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Singles(__m256);

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Doubles(__m256d);

#[derive(Clone, Copy)]
pub struct Integers<const VNNI: bool>(__m256i);

// SAFETY: any 32 bytes are a vector.
unsafe impl Plain for Singles {}
// SAFETY: as above.
unsafe impl Plain for Doubles {}

operators!(Singles: Add add _mm256_add_ps, Sub sub _mm256_sub_ps, Mul mul _mm256_mul_ps, Div div _mm256_div_ps);
operators!(Doubles: Add add _mm256_add_pd, Sub sub _mm256_sub_pd, Mul mul _mm256_mul_pd, Div div _mm256_div_pd);

impl Vector for Singles {
    type Scalar = f32;

    #[inline(always)]
    fn splat(value: f32) -> Self {
        // SAFETY: the type is named only where its instructions exist.
        Self(unsafe { _mm256_set1_ps(value) })
    }

    #[inline(always)]
    fn mul_add(self, factor: Self, term: Self) -> Self {
        // SAFETY: the instructions exist.
        Self(unsafe { _mm256_fmadd_ps(self.0, factor.0, term.0) })
    }

    #[inline(always)]
    fn zip(self, other: Self) -> [Self; 2] {
        // SAFETY: the instructions exist.
        unsafe {
            let (low, high) =
                (_mm256_unpacklo_ps(self.0, other.0), _mm256_unpackhi_ps(self.0, other.0));
            [
                Self(_mm256_permute2f128_ps::<0x20>(low, high)),
                Self(_mm256_permute2f128_ps::<0x31>(low, high)),
            ]
        }
    }
}

impl Vector for Doubles {
    type Scalar = f64;

    #[inline(always)]
    fn splat(value: f64) -> Self {
        // SAFETY: the type is named only where its instructions exist.
        Self(unsafe { _mm256_set1_pd(value) })
    }

    #[inline(always)]
    fn mul_add(self, factor: Self, term: Self) -> Self {
        // SAFETY: the instructions exist.
        Self(unsafe { _mm256_fmadd_pd(self.0, factor.0, term.0) })
    }

    #[inline(always)]
    fn zip(self, other: Self) -> [Self; 2] {
        // SAFETY: the instructions exist.
        unsafe {
            let (low, high) =
                (_mm256_unpacklo_pd(self.0, other.0), _mm256_unpackhi_pd(self.0, other.0));
            [
                Self(_mm256_permute2f128_pd::<0x20>(low, high)),
                Self(_mm256_permute2f128_pd::<0x31>(low, high)),
            ]
        }
    }
}

impl Wide for Doubles {
    #[inline(always)]
    fn read_singles(singles: &[f32]) -> Self {
        // SAFETY: the instructions exist, and the slice is long enough.
        Self(unsafe { _mm256_cvtps_pd(_mm_loadu_ps(singles[..4].as_ptr())) })
    }

    #[inline(always)]
    fn narrow(self, next: Self) -> Self {
        // SAFETY: the instructions exist.
        Self(unsafe {
            _mm256_castps_pd(_mm256_setr_m128(_mm256_cvtpd_ps(self.0), _mm256_cvtpd_ps(next.0)))
        })
    }

    #[inline(always)]
    fn to_complex_singles(self) -> Self {
        // SAFETY: the instructions exist.
        unsafe {
            let bits = _mm_castps_si128(_mm256_cvtpd_ps(self.0));
            Self(_mm256_castsi256_pd(_mm256_cvtepu32_epi64(bits)))
        }
    }

    #[inline(always)]
    fn sum(self) -> f64 {
        // SAFETY: the instructions exist.
        unsafe {
            let two =
                _mm_add_pd(_mm256_castpd256_pd128(self.0), _mm256_extractf128_pd::<1>(self.0));
            _mm_cvtsd_f64(_mm_add_sd(two, _mm_unpackhi_pd(two, two)))
        }
    }
}

impl Floats for Singles {
    #[inline(always)]
    fn max(self, other: Self) -> Self {
        // SAFETY: the instructions exist.
        Self(unsafe { _mm256_max_ps(self.0, other.0) })
    }

    #[inline(always)]
    fn if_below(self, limit: Self, then: Self, otherwise: Self) -> Self {
        // SAFETY: the instructions exist.
        unsafe {
            let is_below = _mm256_cmp_ps::<_CMP_LT_OQ>(self.0, limit.0);
            Self(_mm256_blendv_ps(otherwise.0, then.0, is_below))
        }
    }

    #[inline(always)]
    fn bits_to_exponent(self) -> Self {
        // SAFETY: the instructions exist.
        Self(unsafe { _mm256_castsi256_ps(_mm256_slli_epi32::<23>(_mm256_castps_si256(self.0))) })
    }

    #[inline(always)]
    fn sum_four([a, b, c, d]: [Self; 4]) -> [f32; 4] {
        // SAFETY: the instructions exist, and a vector is its lanes.
        unsafe {
            let all = _mm256_hadd_ps(_mm256_hadd_ps(a.0, b.0), _mm256_hadd_ps(c.0, d.0));
            transmute(_mm_add_ps(_mm256_castps256_ps128(all), _mm256_extractf128_ps::<1>(all)))
        }
    }

    #[inline(always)]
    unsafe fn read_f16(from: *const f16) -> Self {
        // SAFETY: the instructions exist, and the caller vouches for the elements.
        Self(unsafe { _mm256_cvtph_ps(_mm_loadu_si128(from.cast())) })
    }

    #[inline(always)]
    unsafe fn read_bf16(from: *const bf16) -> Self {
        // SAFETY: the instructions exist, and the caller vouches for the elements.
        unsafe {
            let wide = _mm256_cvtepu16_epi32(_mm_loadu_si128(from.cast()));
            Self(_mm256_castsi256_ps(_mm256_slli_epi32::<16>(wide)))
        }
    }
}

impl<const VNNI: bool> Bytes for Integers<VNNI> {
    type Sums = __m256i;
    const STEP: usize = if VNNI { 32 } else { 16 };

    #[inline(always)]
    fn no_sums() -> __m256i {
        // SAFETY: the type is named only where its instructions exist.
        unsafe { _mm256_setzero_si256() }
    }

    #[inline(always)]
    unsafe fn read<const SIGNED: bool>(from: *const u8) -> Self {
        // SAFETY: the instructions exist, and the caller vouches for the bytes.
        Self(unsafe {
            match (VNNI, SIGNED) {
                (true, _) => _mm256_loadu_si256(from.cast()),
                (false, true) => _mm256_cvtepi8_epi16(_mm_loadu_si128(from.cast())),
                (false, false) => _mm256_cvtepu8_epi16(_mm_loadu_si128(from.cast())),
            }
        })
    }

    #[inline(always)]
    fn add_products(sums: __m256i, unsigned: Self, signed: Self) -> __m256i {
        // SAFETY: the instructions exist.
        unsafe {
            match VNNI {
                true => _mm256_dpbusd_avx_epi32(sums, unsigned.0, signed.0),
                false => _mm256_add_epi32(sums, _mm256_madd_epi16(unsigned.0, signed.0)),
            }
        }
    }

    #[inline(always)]
    fn sum_four([a, b, c, d]: [__m256i; 4]) -> [i32; 4] {
        // SAFETY: the instructions exist, and a vector is its lanes.
        unsafe {
            let all = _mm256_hadd_epi32(_mm256_hadd_epi32(a, b), _mm256_hadd_epi32(c, d));
            let upper = _mm256_extracti128_si256::<1>(all);
            transmute(_mm_add_epi32(_mm256_castsi256_si128(all), upper))
        }
    }
}
