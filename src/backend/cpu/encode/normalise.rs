//! Amplitude encoding of the usual rows: dense floats, whose squares sum within range as they are.

use std::ops::{Range, RangeInclusive};

use super::floats::{Part, scale, sum_squares};
use crate::backend::cpu::Cpu;
use crate::backend::cpu::element::Run;
use crate::backend::cpu::simd::bypass::{Bypass, Stores};
use crate::backend::cpu::simd::{Simd, with_simd};
use crate::dtype::DType;
use crate::ops::encode::{Encode, EncodeArgs, Method};
use crate::tensor::Tensor;

/// The numbers of a long row that one task takes.
const STRETCH: usize = 1 << 13;
/// The most short rows whose square roots are taken together.
const GROUP: usize = 32;
/// How many bytes ahead the input may be fetched while a large output is written. A row ahead is
/// best, since the next sum then needs no memory, but it must stay in the second-level cache.
const AHEAD: RangeInclusive<usize> = 4 << 10..=512 << 10;
/// Within these sums, no square that matters has overflowed or underflowed.
const SAFE_SUMS: Range<f64> = 1e-270..1e270;

/// A matrix whose rows are dense.
#[derive(Clone, Copy)]
struct Dense {
    first: Run,
    /// In bytes.
    pitch: i64,
    /// The real numbers in an element, and in a row.
    parts: usize,
    length: usize,
}

impl Dense {
    fn of(tensor: &Tensor) -> Self {
        let parts = 1 + usize::from(tensor.dtype.is_complex());
        let pitch = tensor.strides()[0].wrapping_mul(tensor.dtype.size() as i64);
        Self {
            first: Run::at(tensor, [0, 0]),
            pitch,
            parts,
            length: tensor.shape()[1] as usize * parts,
        }
    }

    #[inline(always)]
    fn row(self, row: i64) -> Run {
        self.first.moved(row.wrapping_mul(self.pitch) as isize)
    }
}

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

    unsafe fn encode_as<I: Part, O: Part>(&self, rows: Range<i64>, otherwise: &dyn Fn(i64)) {
        let [input, output] = [&self.args.input, self.output].map(Dense::of);
        let bypass = self.bypass();
        // SAFETY: the caller vouches for the rows.
        with_simd!(self.cpu.isa, S => unsafe {
            self.encode_groups::<S, I, O>(rows, [input, output], bypass.stores(), otherwise)
        });
    }

    #[inline(always)]
    unsafe fn encode_groups<S: Simd, I: Part, O: Part>(
        &self,
        rows: Range<i64>,
        [input, output]: [Dense; 2],
        stores: Stores,
        otherwise: &dyn Fn(i64),
    ) {
        // The output's numbers for each of the input's.
        let spread = output.parts / input.parts;
        let together = (STRETCH / 16 / input.length.max(1)).clamp(1, GROUP);
        // SAFETY: the caller vouches for the rows.
        let values = |row| unsafe { input.row(row).as_slice::<I>(input.length) };
        for first in rows.clone().step_by(together) {
            let group = first..rows.end.min(first + together as i64);
            let factors = &mut [0.0; GROUP][..together];
            for (row, sum) in group.clone().zip(&mut *factors) {
                let is_short = input.length <= STRETCH;
                *sum =
                    if is_short { sum_squares::<S, I>(values(row)) } else { self.sum(values(row)) };
            }
            // SAFETY: the caller vouches for the rows.
            unsafe { self.sums_to_factors(group.clone(), factors, otherwise) };
            for (row, &factor) in group.zip(&*factors).filter(|&(_, &factor)| factor > 0.0) {
                let (state, length) = (output.row(row), output.length);
                // SAFETY: the caller vouches for the state, which nothing else here touches.
                unsafe {
                    if length <= STRETCH * spread {
                        scale::<S, I, O>(
                            values(row),
                            factor,
                            spread,
                            state.as_slice_mut::<O>(length),
                            stores,
                        );
                    } else {
                        self.scale::<I, O>(values(row), factor, spread, (state, length));
                    }
                }
            }
        }
    }

    fn bypass(&self) -> Bypass {
        let pitch = Dense::of(&self.args.input).pitch as usize;
        Bypass::new(self.output, if AHEAD.contains(&pitch) { pitch } else { *AHEAD.start() })
    }

    /// Also writes the norms. A row that has been left to `otherwise` gets 0.
    ///
    /// # Safety
    /// As for `encode`.
    #[inline(always)]
    unsafe fn sums_to_factors(&self, rows: Range<i64>, sums: &mut [f64], otherwise: &dyn Fn(i64)) {
        for (row, sum) in rows.zip(&mut *sums) {
            if !SAFE_SUMS.contains(sum) {
                otherwise(row);
                *sum = f64::INFINITY;
            } else if let Some(norms) = &self.args.norms {
                // SAFETY: the caller vouches for the row's element.
                unsafe { Run::at(norms, [row]).write([sum.sqrt()]) };
            }
        }
        sums.iter_mut().for_each(|sum| *sum = 1.0 / sum.sqrt());
    }

    /// `sum_squares` of a long row, which the threads share.
    fn sum<I: Part>(&self, values: &[I]) -> f64 {
        let (cpu, width) = (self.cpu, values.len());
        let of = |index| {
            let part = &values[stretches(index..index + 1, width)];
            with_simd!(cpu.isa, S => sum_squares::<S, I>(part))
        };
        let count = width.div_ceil(STRETCH) as i64;
        cpu.threads.reduce(0..count, STRETCH as i64 / 2, &of, &|lower, upper| lower + upper)
    }

    /// `scale` for a long state, which the threads share.
    ///
    /// # Safety
    /// `state` is dense and has room for `length` numbers, which nothing else uses.
    unsafe fn scale<I: Part, O: Part>(
        &self,
        values: &[I],
        factor: f64,
        spread: usize,
        (state, length): (Run, usize),
    ) {
        let count = (length / spread).div_ceil(STRETCH) as i64;
        self.cpu.threads.for_ranges(count, STRETCH as i64, &|indices| {
            let part = stretches(indices.clone(), length / spread);
            let values = &values[stretches(indices, values.len())];
            let state = state.moved((part.start * spread * size_of::<O>()) as isize);
            let bypass = self.bypass();
            // SAFETY: the stretches lie within the row, and no other task has them.
            unsafe {
                let state = state.as_slice_mut::<O>(part.len() * spread);
                with_simd!(self.cpu.isa, S => {
                    scale::<S, I, O>(values, factor, spread, state, bypass.stores())
                });
            }
        });
    }
}

fn stretches(indices: Range<i64>, end: usize) -> Range<usize> {
    (indices.start as usize * STRETCH).min(end)..(indices.end as usize * STRETCH).min(end)
}
