//! Summing the squares of dense floats, and scaling them, in vectors of f64.

use crate::backend::cpu::element::Number;
use crate::backend::cpu::simd::bypass::Stores;
use crate::backend::cpu::simd::{Plain, Simd, Vector, Wide};

/// f32 or f64.
pub trait Part: Number + Into<f64> + Sync {
    /// The first `LANES` of them.
    fn read<V: Wide>(values: &[Self]) -> V;
}

impl Part for f32 {
    #[inline(always)]
    fn read<V: Wide>(values: &[Self]) -> V {
        V::read_singles(values)
    }
}

impl Part for f64 {
    #[inline(always)]
    fn read<V: Wide>(values: &[Self]) -> V {
        V::read(values)
    }
}

#[inline(always)]
pub fn sum_squares<S: Simd, I: Part>(mut values: &[I]) -> f64 {
    let mut sums = [S::Doubles::zero(); 4];
    while let Some((four, rest)) = values.split_at_checked(sums.len() * S::Doubles::LANES) {
        for (index, sum) in sums.iter_mut().enumerate() {
            let lanes = I::read::<S::Doubles>(&four[index * S::Doubles::LANES..]);
            *sum = lanes.mul_add(lanes, *sum);
        }
        values = rest;
    }
    let mut sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    while let Some((one, rest)) = values.split_at_checked(S::Doubles::LANES) {
        let lanes = I::read::<S::Doubles>(one);
        (sum, values) = (lanes.mul_add(lanes, sum), rest);
    }
    let mut sum = sum.sum();
    for &value in values {
        sum += value.into() * value.into();
    }
    sum
}

/// Writes each value's multiple, `spread` numbers apart, and zeros everywhere else.
///
/// # Safety
/// Nothing else uses `state` until the `Bypass` of `stores` has been dropped.
#[inline(always)]
pub unsafe fn scale<S: Simd, I: Part, O: Part>(
    values: &[I],
    factor: f64,
    spread: usize,
    state: &mut [O],
    stores: Stores,
) {
    let (factors, lanes) = (S::Doubles::splat(factor), S::Doubles::LANES);
    macro_rules! each {
        ($step:expr, $spread:literal, |$from:ident| $make:expr) => {
            convert(
                values,
                [$step, $spread],
                state,
                stores,
                #[inline(always)]
                |$from| $make,
            )
        };
    }
    // SAFETY: the caller vouches for the state, and each arm makes the numbers of its own values.
    let done = unsafe {
        match (size_of::<O>() == size_of::<f64>(), spread == 2) {
            (true, true) => each!(lanes, 2, |from| times(from, factors).zip(Vector::zero())),
            (true, false) => each!(lanes, 1, |from| times(from, factors)),
            (false, true) => each!(lanes, 2, |from| times(from, factors).to_complex_singles()),
            (false, false) => each!(2 * lanes, 1, |from| {
                times(from, factors).narrow(times(&from[lanes..], factors))
            }),
        }
    };
    let rest = &mut state[done * spread..];
    if !rest.is_empty() {
        rest.fill(O::from_f64(0.0));
        for (index, &value) in values[done..].iter().enumerate() {
            rest[index * spread] = O::from_f64(value.into() * factor);
        }
    }
}

#[inline(always)]
fn times<V: Wide, I: Part>(values: &[I], factors: V) -> V {
    I::read::<V>(values) * factors
}

/// Converts `step` values at a time, and returns how many that took.
///
/// # Safety
/// As for `scale`, and a `T` is `step` · `spread` numbers of the state.
#[inline(always)]
unsafe fn convert<I, O, T: Plain>(
    values: &[I],
    [step, spread]: [usize; 2],
    state: &mut [O],
    stores: Stores,
    of: impl Fn(&[I]) -> T,
) -> usize {
    let (stores, count) = (stores.for_row(state), values.len() / step);
    let to = state[..values.len() * spread].as_mut_ptr().cast::<T>();
    for index in 0..count {
        // SAFETY: a whole step lies within the values, and so its numbers within the state.
        unsafe {
            let from = values.get_unchecked(index * step..(index + 1) * step);
            stores.put(to.add(index), of(from), from.as_ptr().addr());
        }
    }
    count * step
}
