//! Some columns of a tile's rows, as real planes that are ready to multiply.
//!
//! A complex product takes three real ones: with p = a.re · b.re, q = a.im · b.im and
//! r = (a.re - a.im) · (b.re + b.im), ⟨a|b⟩ is (p + q) + i (r - p + q).

use crate::backend::cpu::element::{Number, Run};
use crate::backend::cpu::scratch::{Room, room_for};
use crate::backend::cpu::simd::patch::{Patch, pitch, product, rows_to_panel};
use crate::backend::cpu::simd::{Arithmetic, Simd, Vector, prefetch, scalars, scalars_mut};
use crate::tensor::Tensor;

/// More columns would push a tile's rows out of the second-level cache.
const BYTES: usize = 512;
/// The most terms that join one running sum in f32. Beside one large amplitude each may round the
/// same way, and twice as many could then break the promised error.
const SINGLES_RUN: usize = 32;

pub struct Slab<'a, V> {
    /// The columns that a slab has room for, and those that this one has.
    pub most: usize,
    depth: usize,
    /// Of a row in a plane, in vectors.
    pitch: usize,
    planes: usize,
    rows: &'a mut [V],
    /// Rows of `b` on their way to the panels.
    passing: &'a mut [V],
    panels: &'a mut [[V; 2]],
}

impl<'a, V: Vector> Slab<'a, V> {
    fn most(states: &Tensor) -> usize {
        (BYTES / size_of::<V::Scalar>()).min(states.shape()[1] as usize).next_multiple_of(V::LANES)
    }

    fn planes(states: &Tensor) -> usize {
        if states.dtype.is_complex() { 3 } else { 1 }
    }

    fn lengths(states: &Tensor, rows: usize) -> [usize; 3] {
        let (most, planes) = (Self::most(states), Self::planes(states));
        [rows * pitch::<V>(most), V::LANES * pitch::<V>(most), 2 * most]
            .map(|length| planes * length)
    }

    pub fn room(states: &Tensor, rows: usize) -> usize {
        Self::lengths(states, rows).map(room_for::<V>).iter().sum()
    }

    /// For `rows` rows of `states`, which have the precision of `V`.
    #[inline(always)]
    pub fn new(states: &Tensor, rows: usize, room: &mut Room<'a>) -> Self {
        let [rows, passing, panels] = Self::lengths(states, rows).map(|length| room.take(length));
        let (most, planes, panels) =
            (Self::most(states), Self::planes(states), panels.as_chunks_mut().0);
        Self { most, depth: 0, pitch: pitch::<V>(most), planes, rows, passing, panels }
    }

    /// Starts the slab whose first value is at `corner` of `a`.
    ///
    /// # Safety
    /// Here and below, the tensor is valid and holds the corner and `count` rows from there on.
    #[inline(always)]
    pub unsafe fn read_rows(&mut self, a: &Tensor, corner: [i64; 2], count: usize) {
        self.depth = self.most.min((a.shape()[1] - corner[1]) as usize);
        // SAFETY: the caller vouches for the rows, and the depth is within their width.
        unsafe { read_planes(a, corner, [count, self.depth], -1.0, self.rows, self.pitch) };
    }

    /// Takes in up to two vectors' worth of the rows of `b`, at the same column.
    #[inline(always)]
    pub unsafe fn read_panel(&mut self, b: &Tensor, [first, column]: [i64; 2], count: usize) {
        for half in 0..2 {
            let corner = [first + (half * V::LANES) as i64, column];
            let count = count.saturating_sub(half * V::LANES).min(V::LANES);
            // SAFETY: the caller vouches for the rows, which are as wide as those of `a`.
            unsafe { read_planes(b, corner, [count, self.depth], 1.0, self.passing, self.pitch) };
            let planes = self.passing.chunks_exact(V::LANES * self.pitch);
            for (rows, panel) in planes.zip(self.panels.chunks_exact_mut(self.most)) {
                rows_to_panel(rows, self.pitch, panel, half);
            }
        }
    }

    /// Asks for a row of a slab that is yet to be read. `index` need not lie within `states`.
    #[inline(always)]
    pub fn fetch(&self, states: &Tensor, index: [i64; 2]) {
        if index[0] < states.shape()[0] && index[1] < states.shape()[1] {
            let (first, bytes) =
                (Run::at(states, index).address(), self.most * states.dtype.size() as usize);
            (0..bytes).step_by(64).for_each(|at| prefetch(first.wrapping_add(at)));
        }
    }

    /// p, q or r of the patch from row `top` on.
    #[inline(always)]
    pub fn product<S: Simd>(&self, plane: usize, top: usize) -> Patch<V> {
        let rows = &self.rows[plane * (self.rows.len() / self.planes) + top * self.pitch..];
        let panel = &self.panels[plane * self.most..][..self.depth];
        let run = if size_of::<V::Scalar>() == size_of::<f32>() { SINGLES_RUN } else { self.most };
        let mut sums: Patch<V> = [[V::zero(); 2]; _];
        for (index, panel) in panel.chunks(run).enumerate() {
            let terms =
                product::<S, V>(&scalars(rows)[index * run..], [self.pitch * V::LANES, 1], panel);
            for (sums, [left, right]) in sums.iter_mut().zip(terms) {
                *sums = [sums[0] + left, sums[1] + right];
            }
        }
        sums
    }
}

/// Fills `planes` with the real parts and then, of complex states, with the imaginary parts and
/// with re + `sign` · im. Rows past `count` become zeros, since stale subnormal numbers are slow.
#[inline(always)]
unsafe fn read_planes<V: Vector>(
    states: &Tensor,
    [first, column]: [i64; 2],
    [count, depth]: [usize; 2],
    sign: f32,
    planes: &mut [V],
    pitch: usize,
) {
    let (sign, length) = (V::Scalar::from_f32(sign), planes.len() / Slab::<V>::planes(states));
    for plane in planes.chunks_exact_mut(length) {
        plane[count * pitch..].fill(V::zero());
    }
    for row in 0..count {
        let (run, rest) =
            (Run::at(states, [first + row as i64, column]), &mut planes[row * pitch..]);
        if !states.dtype.is_complex() {
            // SAFETY: the caller vouches for the values, which are of this type.
            unsafe { run.gather(&mut scalars_mut(rest)[..depth], |value: V::Scalar| value) };
            continue;
        }
        let (re, rest) = rest.split_at_mut(length);
        let (im, mixed) = rest.split_at_mut(length);
        let [re, im, mixed] = [re, im, mixed].map(|plane| &mut scalars_mut(plane)[..depth]);
        let mut copy = [[sign; 2]; BYTES / size_of::<f32>()];
        // SAFETY: the caller vouches for the values, which are pairs of this type.
        let values = unsafe {
            if run.dense_dtype().is_some() {
                run.as_slice::<[V::Scalar; 2]>(depth)
            } else {
                run.gather(&mut copy[..depth], |pair| pair);
                &copy[..depth]
            }
        };
        split(values, sign, re, im, mixed);
    }
}

#[inline(always)]
fn split<T: Arithmetic>(values: &[[T; 2]], sign: T, re: &mut [T], im: &mut [T], mixed: &mut [T]) {
    for (((&[x, y], re), im), mixed) in values.iter().zip(re).zip(im).zip(mixed) {
        (*re, *im, *mixed) = (x, y, x + sign * y);
    }
}
