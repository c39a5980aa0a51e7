//! The rows of a (rows, width) tensor as complex numbers, whatever its type and strides.

use std::ops::Range;

use super::Cpu;
use super::blocks::{BLOCK, with_zeros};
use super::complex::Complex;
use super::element::Run;
use super::simd::bypass::{Bypass, Stores};
use super::simd::{Plain, with_simd};
use crate::dtype::DType;
use crate::ops::encode::{Scalars, Span};
use crate::tensor::Tensor;

/// A tensor that a run reads.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    tensor: &'a Tensor,
    affine: Option<(f64, f64)>,
    pad_with: f64,
}

impl<'a> Input<'a> {
    /// # Safety
    /// `tensor` has two axes, and is valid memory that nothing writes while the result lives.
    pub unsafe fn new(tensor: &'a Tensor) -> Self {
        Self { tensor, affine: None, pad_with: 0.0 }
    }

    /// The same rows after `scale` and `offset`, and padded with `pad_with`.
    pub fn with(self, scalars: &Scalars) -> Self {
        Self { affine: scalars.affine(), pad_with: scalars.pad_with, ..self }
    }

    pub fn rows(self) -> i64 {
        self.tensor.shape()[0]
    }

    pub fn width(self) -> i64 {
        self.tensor.shape()[1]
    }

    pub fn is_complex(self) -> bool {
        self.tensor.dtype.is_complex()
    }

    pub fn row(self, row: i64) -> InputRow<'a> {
        assert!((0..self.rows()).contains(&row));
        InputRow { input: self, row }
    }
}

#[derive(Clone, Copy)]
pub struct InputRow<'a> {
    input: Input<'a>,
    row: i64,
}

impl InputRow<'_> {
    pub fn width(self) -> i64 {
        self.input.width()
    }

    /// The values from column `first` on. Those past the width are padding.
    #[inline(always)]
    pub fn read(self, first: i64, values: &mut [Complex]) {
        assert!(first >= 0);
        let Input { tensor, affine, pad_with } = self.input;
        let given = (self.width() - first).clamp(0, values.len() as i64);
        let (given, padding) = values.split_at_mut(given as usize);
        if !given.is_empty() {
            // SAFETY: these columns lie within a row of the tensor that `Input::new` was promised.
            unsafe { Run::at(tensor, [self.row, first]).read_complex(given) };
        }
        if let Some((scale, offset)) = affine {
            given.iter_mut().for_each(|value| *value = *value * scale + Complex::real(offset));
        }
        padding.fill(Complex::real(pad_with));
    }

    /// One value of a real row.
    #[inline(never)]
    pub fn feature(self, column: usize) -> f64 {
        let mut value = [Complex::ZERO];
        self.read(column as i64, &mut value);
        value[0].re
    }
}

/// A row that a run writes: the part `span` of a vector of `len` values. Every index that its
/// methods take or give counts from the start of that vector.
pub struct OutputRow<'a> {
    pub cpu: &'a Cpu,
    tensor: &'a Tensor,
    row: i64,
    span: Span,
    len: i64,
}

impl<'a> OutputRow<'a> {
    /// # Safety
    /// `tensor` is valid memory of a floating-point type. Its row `row` holds `span.count` values,
    /// which nothing else uses while the result lives.
    pub unsafe fn new(cpu: &'a Cpu, tensor: &'a Tensor, row: i64, span: Span, len: i64) -> Self {
        Self { cpu, tensor, row, span, len }
    }

    pub fn span(&self) -> Span {
        self.span
    }

    /// Writes the row from the blocks that `make` fills, given their first index. Blocks start at
    /// multiples of `BLOCK`, so the first and the last may reach outside the span.
    pub fn fill(&mut self, make: impl Fn(i64, &mut [Complex]) + Sync) {
        /// The values that one task writes, through one buffer.
        const STRETCH: i64 = 16 * BLOCK as i64;
        let (first, end) = (self.span.first, self.span.first + self.span.count);
        if first == end {
            return;
        }
        let origin = first - first % BLOCK as i64;
        // A short row would spend more on the fence after its stores than they save.
        let is_short = self.span.count < STRETCH;
        self.cpu.threads.for_each((end - origin + STRETCH - 1) / STRETCH, STRETCH, |task| {
            let from = origin + task * STRETCH;
            let bypass = if is_short { Bypass::off() } else { Bypass::new(self.tensor, 0) };
            with_zeros::<BLOCK, _>(self.len.min(BLOCK as i64) as usize, |block| {
                with_simd!(
                    self.cpu.isa,
                    for start in (from..end.min(from + STRETCH)).step_by(BLOCK) {
                        make(start, block);
                        let kept = (first - start).max(0)..(end - start).min(block.len() as i64);
                        let values = &block[kept.start as usize..kept.end as usize];
                        let run = self.run(start + kept.start..start + kept.end);
                        // SAFETY: `run` has checked the bounds, and each block belongs to one task,
                        // which does not use it again.
                        unsafe { write_through(bypass.stores(), run, values) };
                    }
                )
            });
        });
    }

    /// # Safety
    /// No other thread uses these values.
    #[inline(always)]
    pub unsafe fn write(&self, first: i64, values: &[Complex]) {
        // SAFETY: `run` checks the bounds, and the caller rules out a race.
        unsafe { self.run(first..first + values.len() as i64).write_complex(values) };
    }

    /// # Safety
    /// These values have been written, and no other thread is writing them.
    #[inline(always)]
    pub unsafe fn read(&self, first: i64, values: &mut [Complex]) {
        // SAFETY: `run` checks the bounds, and the caller rules out a race.
        unsafe { self.run(first..first + values.len() as i64).read_complex(values) };
    }

    #[inline(always)]
    fn run(&self, indices: Range<i64>) -> Run {
        let Span { first, count } = self.span;
        assert!(first <= indices.start && indices.end <= first + count);
        Run::at(self.tensor, [self.row, indices.start - first])
    }
}

/// # Safety
/// As for `Run::write_complex`, and nothing else uses the run until the `Bypass` has been dropped.
#[inline(always)]
unsafe fn write_through(stores: Stores, run: Run, values: &[Complex]) {
    // SAFETY: each arm writes a dense run as its own type, within what the caller vouches for.
    unsafe {
        let done = match run.dense_dtype().filter(|_| stores.is_on()) {
            Some(DType::C64) => put_lines::<_, 8>(stores, run, values, |part| part as f32),
            Some(DType::C128) => put_lines::<_, 4>(stores, run, values, |part| part),
            _ => 0,
        };
        run.after(done).write_complex(&values[done..]);
    }
}

/// Writes the values that make whole groups of `COUNT`, and returns how many those are.
///
/// # Safety
/// As for `write_through`, and the run is dense pairs of `Part`.
#[inline(always)]
unsafe fn put_lines<Part: Plain, const COUNT: usize>(
    stores: Stores,
    run: Run,
    values: &[Complex],
    convert: impl Fn(f64) -> Part,
) -> usize {
    let groups = values.as_chunks::<COUNT>().0;
    // SAFETY: the caller vouches for the run, which has room for every group.
    unsafe {
        let lines = run.as_slice_mut::<[[Part; 2]; COUNT]>(groups.len());
        let stores = stores.for_row(lines);
        for (line, group) in lines.iter_mut().zip(groups) {
            let parts = std::array::from_fn(|at| [convert(group[at].re), convert(group[at].im)]);
            stores.put(line, parts, group.as_ptr().addr());
        }
    }
    COUNT * groups.len()
}
