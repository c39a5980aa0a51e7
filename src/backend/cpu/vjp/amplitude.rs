//! The gradient of amplitude encoding: scale · (g - x Re⟨x|g⟩ / ‖x‖²) / ‖x‖.
//!
//! x, g and the scale are each brought near 1 by a power of two, and those powers are applied last.
//! So only a gradient that is itself out of range overflows or underflows.

use crate::backend::cpu::blocks::{BLOCK, with_zeros};
use crate::backend::cpu::overlap::Overlap;
use crate::backend::cpu::rows::{InputRow, OutputRow};
use crate::backend::cpu::squares::{exponent_of, power_of_two};
use crate::ops::encode::Scalars;
use crate::ops::report::Reason;

pub fn differentiate(
    scalars: &Scalars,
    x: InputRow,
    g: InputRow,
    grad: &mut OutputRow,
) -> Result<(), Reason> {
    let Overlap { a: x_squares, b: g_squares, inner } = Overlap::of(grad.cpu, x, g);
    x_squares.check()?;
    let (x_shrink, g_shrink) = (x_squares.shrink(), g_squares.shrink());
    let along = inner.re / x_squares.sum;

    let scale = scalars.scale.unwrap_or(1.0);
    let factor = scale * power_of_two(-exponent_of(scale)) / x_squares.sum.sqrt();
    let exponent = exponent_of(scale) + g_squares.exponent - x_squares.exponent;
    // Three exponents make up this one, so a third of it is within range.
    let powers = [0, 1, 2].map(|part| power_of_two((exponent + part).div_euclid(3)));

    grad.fill(|first, block| {
        with_zeros::<BLOCK, _>(block.len(), |g_values| {
            x.read(first, block);
            g.read(first, g_values);
            for (value, &g) in block.iter_mut().zip(&*g_values) {
                let across = g * g_shrink - *value * x_shrink * along;
                *value = across * factor * powers[0] * powers[1] * powers[2];
            }
        });
    });
    Ok(())
}
