//! |⟨a|b⟩|² of states, in their own precision. Each slab of the width is summed in registers, and
//! the slabs' sums with compensation.

use std::ops::RangeInclusive;

use super::slab::Slab;
use super::store;
use super::tile::{Side, add_compensated};
use crate::backend::cpu::Cpu;
use crate::backend::cpu::blocks::{BLOCK, inner_product, reduce_blocks, with_zeros};
use crate::backend::cpu::complex::Complex;
use crate::backend::cpu::rows::InputRow;
use crate::backend::cpu::scratch::room_for;
use crate::backend::cpu::simd::patch::{self, Patch};
use crate::backend::cpu::simd::{Simd, Vector, prefetch, scalars_mut, with_simd};
use crate::dtype::DType;
use crate::error::Result;
use crate::ops::gram::GramArgs;

/// From the widest panel to the most rows whose slab stays in the second-level cache.
pub const EDGES: RangeInclusive<i64> = 32..=256;

/// One entry, in f64, whose sum the threads share.
pub fn entry(cpu: &Cpu, a: InputRow, b: InputRow) -> f64 {
    let of_block = |first, a_values: &mut [Complex]| {
        with_zeros::<BLOCK, _>(a_values.len(), |b_values| {
            with_simd!(cpu.isa, {
                a.read(first, a_values);
                b.read(first, b_values);
                inner_product(a_values, b_values)
            })
        })
    };
    reduce_blocks(&cpu.threads, a.width(), of_block, |lower, upper| lower + upper).abs_squared()
}

/// # Safety
/// The tensors are valid, and no other thread has this tile or its mirror image.
pub unsafe fn tile(cpu: &Cpu, args: &GramArgs, a: Side, b: Side) -> Result<()> {
    // SAFETY: the caller vouches for the tile, and the vectors are of the tensors' precision.
    with_simd!(cpu.isa, S => unsafe {
        match args.output.dtype {
            DType::F32 => tile_of::<S, <S as Simd>::Singles>(cpu, args, a, b),
            _ => tile_of::<S, <S as Simd>::Doubles>(cpu, args, a, b),
        }
    })
}

/// The running sums of a patch, and what rounding has added to them.
type Totals<V> = [Patch<V>; 2];

#[inline(always)]
unsafe fn tile_of<S: Simd, V: Vector>(cpu: &Cpu, args: &GramArgs, a: Side, b: Side) -> Result<()> {
    let (width, step, across) = (a.input.width(), patch::rows::<S>(), 2 * V::LANES);
    let (patches, panels) = (a.len.div_ceil(step), b.len.div_ceil(across));
    let parts = 1 + usize::from(a.input.is_complex());
    let own = room_for::<Totals<V>>(panels * patches * parts) + room_for::<[V; 2]>(patches * step);
    let mut lease = cpu.scratch.lease(own + Slab::<V>::room(&args.a, patches * step))?;
    let room = &mut lease.room();
    let (totals, entries) = (room.take(panels * patches * parts), room.take(patches * step));
    let mut slab = Slab::<V>::new(&args.a, patches * step, room);
    for column in (0..width).step_by(slab.most) {
        let next = column + slab.most as i64;
        // SAFETY: the rows and the column lie within `a`.
        unsafe { slab.read_rows(&args.a, [a.first, column], a.len) };
        for (panel, totals) in totals.chunks_exact_mut(patches * parts).enumerate() {
            let (left, columns) =
                (b.first + (panel * across) as i64, across.min(b.len - panel * across));
            // SAFETY: the rows and the column lie within `b`.
            unsafe { slab.read_panel(args.right(), [left, column], columns) };
            // What lies below the diagonal of a square matrix is mirrored instead.
            let rows = if args.b.is_some() {
                a.len
            } else {
                a.len.min((left - a.first) as usize + columns)
            };
            let ahead =
                if panel + 1 < panels { [left + across as i64, column] } else { [b.first, next] };
            let count = rows.div_ceil(step);
            for (index, totals) in totals.chunks_exact_mut(parts).take(count).enumerate() {
                for row in (index..across).step_by(count) {
                    slab.fetch(args.right(), [ahead[0] + row as i64, ahead[1]]);
                }
                for row in (index * step + panel..(index + 1) * step).step_by(panels) {
                    slab.fetch(&args.a, [a.first + row as i64, next]);
                }
                add_slab::<S, V>(&slab, index * step, column == 0, totals);
                if next >= width {
                    square(totals, &mut entries[index * step..][..step]);
                }
            }
            if next >= width {
                let entries = scalars_mut(entries.as_flattened_mut());
                // SAFETY: the caller vouches for the tile, which holds these entries.
                unsafe { store::block(args, [a.first, left], [rows, columns], entries, across) };
            }
        }
    }
    Ok(())
}

/// Adds to the totals of the patch from row `top` on: one for real states, and two for complex.
#[inline(always)]
fn add_slab<S: Simd, V: Vector>(
    slab: &Slab<V>,
    top: usize,
    is_first: bool,
    totals: &mut [Totals<V>],
) {
    let mut products = [[[V::zero(); 2]; patch::MAX_ROWS]; 3];
    for (plane, product) in products[..2 * totals.len() - 1].iter_mut().enumerate() {
        // A tile's totals outgrow the second-level cache.
        let share = size_of_val(totals).div_ceil(2 * totals.len() - 1);
        (0..share).step_by(64).for_each(|at| prefetch(totals.as_ptr().addr() + plane * share + at));
        *product = slab.product::<S>(plane, top);
    }
    let [p, q, r] = products.each_ref().map(|patch| patch.as_flattened());
    for (part, [sums, excesses]) in totals.iter_mut().enumerate() {
        let (sums, excesses) = (sums.as_flattened_mut(), excesses.as_flattened_mut());
        for at in 0..2 * patch::rows::<S>() {
            let term = if part == 0 { p[at] + q[at] } else { r[at] - p[at] + q[at] };
            if is_first {
                (sums[at], excesses[at]) = (term, V::zero());
            } else {
                add_compensated(&mut sums[at], &mut excesses[at], term);
            }
        }
    }
}

#[inline(always)]
fn square<V: Vector>(totals: &[Totals<V>], entries: &mut [[V; 2]]) {
    entries.fill([V::zero(); 2]);
    for [sums, _] in totals {
        for (entry, &sum) in entries.as_flattened_mut().iter_mut().zip(sums.as_flattened()) {
            *entry = sum.mul_add(sum, *entry);
        }
    }
}
