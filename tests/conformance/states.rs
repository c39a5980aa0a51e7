//! Unit states whose inner products are hard to get right.

use crate::harness::{Complex, Random, length};

#[derive(Clone, Copy, Debug)]
pub enum States {
    /// From equal to unrelated, so that fidelities cover their range at any width.
    Spread,
    /// Nearly equal.
    Close,
    /// Amplitudes of one size, so that a running sum of their products always rounds the same way.
    /// Every third row flips its last eighth, which keeps the clamp from hiding that.
    Flat,
    /// One large amplitude, and tiny ones whose products a running sum would drop.
    Spiked,
}

pub const HARD: [States; 3] = [States::Close, States::Flat, States::Spiked];

impl States {
    /// `rows` related states of `width` amplitudes, each of `parts` values.
    pub fn values(self, rows: i64, width: i64, parts: usize, random: &mut Random) -> Vec<f64> {
        let count = width as usize * parts;
        let common = random.values(count as i64);
        let mut all = Vec::with_capacity(rows as usize * count);
        for row in 0..rows as usize {
            let distance = match self {
                Self::Spread => random.pick(&[0.0, 0.1, 0.5, 1.0, 2.0, 100.0]),
                _ => random.pick(&[0.0, 1e-6, 3e-3]),
            };
            let tiny = ([1.0, 1e-2, 1e-4][row % 3] / count as f64).sqrt();
            let value = |(index, &common): (usize, &f64)| match self {
                Self::Spread | Self::Close => common + distance * random.signed(),
                Self::Flat if row % 3 == 1 && index >= count - count / 8 => -common.signum(),
                Self::Flat => common.signum(),
                Self::Spiked if index == 0 => 1.0,
                Self::Spiked => tiny * common.signum(),
            };
            let values: Vec<f64> = common.iter().enumerate().map(value).collect();
            let angle = 3.0 * random.signed();
            let phase =
                if parts == 2 { Complex::turn(angle) } else { Complex::real(angle.signum()) };
            let (factor, mut state) =
                (phase * length(&values).recip(), Complex::from_values(&values, parts));
            state.iter_mut().for_each(|amplitude| *amplitude = *amplitude * factor);
            all.extend(Complex::to_values(&state, parts));
        }
        all
    }
}
