//! Amplitude encoding of the usual rows: dense floats, whose squares sum within range as they are.

use std::ops::Range;

use crate::backend::cpu::Cpu;
use crate::backend::cpu::element::{Number, Run};
use crate::backend::cpu::simd::with_simd;
use crate::dtype::DType;
use crate::ops::encode::{Encode, EncodeArgs, Method};
use crate::tensor::Tensor;

/// The numbers of a long row that one task takes.
const STRETCH: usize = 1 << 13;
/// Within these sums, no square that matters has overflowed or underflowed.
const SAFE_SUMS: Range<f64> = 1e-270..1e270;

/// A run that has such rows.
pub struct Normaliser<'a> {
    cpu: &'a Cpu,
    args: &'a EncodeArgs,
    output: &'a Tensor,
}

impl<'a> Normaliser<'a> {
    pub fn new(cpu: &'a Cpu, op: &Encode, args: &'a EncodeArgs) -> Option<Self> {
        let (input, output) = (&args.input, args.output.as_ref()?);
        let is_dense = |tensor| Run::at(tensor, [0, 0]).dense_dtype().is_some();
        let is_plain = args.scalars.affine().is_none() && args.scalars.pad_with == 0.0;
        let is_float = matches!(input.dtype.part(), DType::F32 | DType::F64);
        let is_whole = op.method == Method::Amplitude && args.total_squares.is_none();
        let is_usual = is_whole && is_plain && is_float && is_dense(input) && is_dense(output);
        is_usual.then_some(Self { cpu, args, output })
    }

    /// Leaves each row whose sum is out of range, as a bad one's is, to `otherwise`.
    ///
    /// # Safety
    /// The tensors are valid and hold `rows`, which no other thread writes.
    pub unsafe fn encode(&self, rows: Range<i64>, otherwise: &dyn Fn(i64)) {
        // SAFETY: the caller vouches for the tensors, and each arm names their parts' types.
        unsafe {
            match (self.args.input.dtype.part(), self.output.dtype.part()) {
                (DType::F32, DType::F32) => self.encode_as::<f32, f32>(rows, otherwise),
                (DType::F32, _) => self.encode_as::<f32, f64>(rows, otherwise),
                (_, DType::F32) => self.encode_as::<f64, f32>(rows, otherwise),
                _ => self.encode_as::<f64, f64>(rows, otherwise),
            }
        }
    }

    unsafe fn encode_as<I, O>(&self, rows: Range<i64>, otherwise: &dyn Fn(i64))
    where
        I: Copy + Into<f64> + Sync,
        O: Number,
    {
        let (cpu, input, output) = (self.cpu, &self.args.input, self.output);
        let parts = |tensor: &Tensor| 1 + usize::from(tensor.dtype.is_complex());
        let [width, length] =
            [input, output].map(|tensor| tensor.shape()[1] as usize * parts(tensor));
        // The output's numbers for each of the input's.
        let spread = parts(output) / parts(input);
        let stretch = |index: i64, end: usize| {
            (index as usize * STRETCH).min(end)..((index as usize + 1) * STRETCH).min(end)
        };
        with_simd!(
            cpu.isa,
            for row in rows {
                // SAFETY: the caller vouches for the row, which is dense.
                let values = unsafe { Run::at(input, [row, 0]).as_slice::<I>(width) };
                let sum = if width <= STRETCH {
                    sum_squares(values)
                } else {
                    let of =
                        |index| with_simd!(cpu.isa, sum_squares(&values[stretch(index, width)]));
                    let count = width.div_ceil(STRETCH) as i64;
                    cpu.threads
                        .reduce(0..count, STRETCH as i64 / 2, &of, &|lower, upper| lower + upper)
                };
                if !SAFE_SUMS.contains(&sum) {
                    otherwise(row);
                    continue;
                }
                let (norm, state) = (sum.sqrt(), Run::at(output, [row, 0]));
                if let Some(norms) = &self.args.norms {
                    // SAFETY: the caller vouches for the row's element.
                    unsafe { Run::at(norms, [row]).write([norm]) };
                }
                if length <= STRETCH * spread {
                    // SAFETY: the caller vouches for the row, which is dense.
                    scale(values, 1.0 / norm, spread, unsafe { state.as_slice_mut::<O>(length) });
                    continue;
                }
                let count = (length / spread).div_ceil(STRETCH) as i64;
                cpu.threads.for_each(count, STRETCH as i64, |index| {
                    let part = stretch(index, length / spread);
                    let state = state.moved((part.start * spread * size_of::<O>()) as isize);
                    // SAFETY: the stretch lies within the row, and no other task has it.
                    let state = unsafe { state.as_slice_mut::<O>(part.len() * spread) };
                    with_simd!(
                        cpu.isa,
                        scale(&values[stretch(index, width)], 1.0 / norm, spread, state)
                    );
                });
            }
        );
    }
}

#[inline(always)]
fn sum_squares<I: Copy + Into<f64>>(values: &[I]) -> f64 {
    let (mut wide, mut narrow) = ([0.0; 32], [0.0; 8]);
    let rest = add_squares(&mut wide, values);
    let rest = add_squares(&mut narrow, rest);
    for (lane, sum) in narrow.iter_mut().enumerate() {
        *sum += (wide[lane] + wide[lane + 8]) + (wide[lane + 16] + wide[lane + 24]);
    }
    let [a, b, c, d] = [0, 1, 2, 3].map(|lane| narrow[lane] + narrow[lane + 4]);
    rest.iter().fold((a + c) + (b + d), |sum, &value| sum + value.into() * value.into())
}

/// Returns the values that do not fill the lanes.
#[inline(always)]
fn add_squares<'a, I: Copy + Into<f64>, const LANES: usize>(
    sums: &mut [f64; LANES],
    values: &'a [I],
) -> &'a [I] {
    let (whole, rest) = values.as_chunks::<LANES>();
    for values in whole {
        for (sum, &value) in sums.iter_mut().zip(values) {
            *sum += value.into() * value.into();
        }
    }
    rest
}

/// Writes each value's multiple, `spread` numbers apart, and zeros everywhere else.
#[inline(always)]
fn scale<I: Copy + Into<f64>, O: Number>(
    values: &[I],
    factor: f64,
    spread: usize,
    state: &mut [O],
) {
    let (state, padding) = state.split_at_mut(values.len() * spread);
    let zero = O::from_f64(0.0);
    if spread == 2 {
        for (amplitude, &value) in state.as_chunks_mut().0.iter_mut().zip(values) {
            *amplitude = [O::from_f64(value.into() * factor), zero];
        }
    } else {
        for (number, &value) in state.iter_mut().zip(values) {
            *number = O::from_f64(value.into() * factor);
        }
    }
    if !padding.is_empty() {
        padding.fill(zero);
    }
}
