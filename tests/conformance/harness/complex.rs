//! Complex numbers for the references.

use std::ops::{Add, Mul, Sub};

#[derive(Clone, Copy, Debug)]
pub struct Complex {
    pub re: f64,
    pub im: f64,
}

impl Complex {
    pub const ZERO: Self = Self::real(0.0);
    pub const ONE: Self = Self::real(1.0);

    pub const fn real(re: f64) -> Self {
        Self { re, im: 0.0 }
    }

    /// exp(i angle)
    pub fn turn(angle: f64) -> Self {
        let (im, re) = angle.sin_cos();
        Self { re, im }
    }

    /// The square of the magnitude.
    pub fn square(self) -> f64 {
        self.re * self.re + self.im * self.im
    }

    /// Elements of `parts` values each.
    pub fn from_values(values: &[f64], parts: usize) -> Vec<Self> {
        let element = |values: &[f64]| Self { re: values[0], im: *values.get(1).unwrap_or(&0.0) };
        values.chunks(parts).map(element).collect()
    }

    /// With one part, the real ones alone.
    pub fn to_values(elements: &[Self], parts: usize) -> Vec<f64> {
        match parts {
            1 => elements.iter().map(|z| z.re).collect(),
            _ => elements.iter().flat_map(|z| [z.re, z.im]).collect(),
        }
    }
}

impl Add for Complex {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { re: self.re + other.re, im: self.im + other.im }
    }
}

impl Sub for Complex {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self { re: self.re - other.re, im: self.im - other.im }
    }
}

impl Mul for Complex {
    type Output = Self;

    fn mul(self, Self { re, im }: Self) -> Self {
        Self { re: self.re * re - self.im * im, im: self.re * im + self.im * re }
    }
}

impl Mul<f64> for Complex {
    type Output = Self;

    fn mul(self, factor: f64) -> Self {
        Self { re: self.re * factor, im: self.im * factor }
    }
}

/// ⟨a|b⟩, summed by halves so that its error does not grow with the length.
pub fn inner_product(a: &[Complex], b: &[Complex]) -> Complex {
    if a.len() > 32 {
        let half = a.len() / 2;
        return inner_product(&a[..half], &b[..half]) + inner_product(&a[half..], &b[half..]);
    }
    a.iter().zip(b).fold(Complex::ZERO, |sum, (a, &b)| sum + Complex { re: a.re, im: -a.im } * b)
}
