//! Sums of squares that neither overflow nor underflow, and their form in a shard's three parts.

use super::blocks::fold_pairs;
use super::complex::Complex;
use crate::ops::encode::shard::{LARGE_EXPONENT, LARGE_FROM, SMALL_BELOW, SMALL_EXPONENT};
use crate::ops::report::Reason;

/// Up to here, both 2^exponent and 2^-exponent are normal numbers.
const MAX_EXPONENT: i32 = 1022;
/// Each of a shard's parts counts in units of 4^this.
const PART_EXPONENTS: [i32; 3] = [-SMALL_EXPONENT, 0, LARGE_EXPONENT];

/// 2^exponent, or 0 below the normal range.
pub fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023).max(0) as u64) << 52)
}

/// ⌊log₂ |value|⌋, kept within ±`MAX_EXPONENT`.
pub fn exponent_of(value: f64) -> i32 {
    (((value.to_bits() >> 52) as i32 & 0x7ff) - 1023).clamp(-MAX_EXPONENT, MAX_EXPONENT)
}

/// `sum` · 4^`exponent`
#[derive(Clone, Copy)]
pub struct Squares {
    pub sum: f64,
    pub exponent: i32,
}

impl Squares {
    const ZERO: Self = Self { sum: 0.0, exponent: -MAX_EXPONENT };

    /// Divides `values` by 2^`exponent`, which is that of the largest, and sums their squares. A
    /// NaN or an infinity among them leaves a sum that is not finite.
    #[inline(always)]
    pub fn shrinking(values: &mut [Complex]) -> Self {
        // Unlike `f64::max`, this is one instruction.
        let larger = |a: f64, b: f64| if a > b { a } else { b };
        let most = fold_pairs(
            values,
            values,
            |value, _| Complex::new(value.re.abs(), value.im.abs()),
            |a, b| Complex::new(larger(a.re, b.re), larger(a.im, b.im)),
        );
        let exponent = exponent_of(larger(most.re, most.im));
        let shrink = power_of_two(-exponent);
        values.iter_mut().for_each(|value| *value = *value * shrink);
        let square = |a: Complex, _| Complex::new(a.re * a.re, a.im * a.im);
        let sums = fold_pairs(values, values, square, |sum, term| sum + term);
        Self { sum: sums.re + sums.im, exponent }
    }

    pub fn plus(self, other: Self) -> Self {
        let exponent = self.exponent.max(other.exponent);
        Self { sum: self.in_units(exponent) + other.in_units(exponent), exponent }
    }

    /// The sum as a multiple of 4^`exponent`.
    fn in_units(self, exponent: i32) -> f64 {
        self.sum * power_of_two(2 * (self.exponent - exponent))
    }

    /// 2^-`exponent`: it takes a value to the scale of `sum`.
    pub fn shrink(self) -> f64 {
        power_of_two(-self.exponent)
    }

    /// NaN if the sum is not finite.
    pub fn norm(self) -> f64 {
        if self.sum.is_finite() { self.sum.sqrt() * power_of_two(self.exponent) } else { f64::NAN }
    }

    /// Whether a row with this sum can be normalised.
    pub fn check(self) -> Result<(), Reason> {
        match self.sum {
            0.0 => Err(Reason::ZeroNorm),
            0.0..=f64::MAX => Ok(()),
            _ => Err(Reason::NotFinite),
        }
    }

    /// The small, medium and large part, of which one holds the whole sum.
    pub fn to_parts(self) -> [f64; 3] {
        let part = match self.exponent {
            ..SMALL_BELOW => 0,
            SMALL_BELOW..LARGE_FROM => 1,
            LARGE_FROM.. => 2,
        };
        let mut parts = [0.0; 3];
        parts[part] = self.in_units(PART_EXPONENTS[part]);
        parts
    }

    /// The total of three parts of any sizes.
    pub fn from_parts(parts: [f64; 3]) -> Self {
        let rescaled = |(part, unit): (f64, i32)| {
            let exponent = (unit + exponent_of(part) / 2).clamp(-MAX_EXPONENT, MAX_EXPONENT);
            Self { sum: Self { sum: part, exponent: unit }.in_units(exponent), exponent }
        };
        // An empty part must not set the scale, at which a smaller part would vanish.
        let held = parts.into_iter().zip(PART_EXPONENTS).filter(|&(part, _)| part != 0.0);
        held.map(rescaled).fold(Self::ZERO, Self::plus)
    }
}
