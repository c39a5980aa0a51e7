//! What a layer's run does to its operands first, in its workspace: the sums that zero points need,
//! and copies of dense rows whose length keeps them from being aligned.

use super::super::driver::{Card, Tier};
use crate::dtype::DType;
use crate::error::Result;
use crate::ops::int8::{Layer, Linear, LinearArgs, PackArgs, padded_width};
use crate::tensor::Tensor;

/// `x` and `w` as the layer's kernel finds them.
pub struct Operands<'a> {
    pub rows: [&'a Tensor; 2],
    /// The address of each one's sums, or 0.
    pub sums: [u64; 2],
}

fn sums_bytes(rows: i64) -> u64 {
    (4 * rows as u64).next_multiple_of(128)
}

fn copy_bytes(rows: i64, op: &Linear) -> u64 {
    ((rows * padded_width(op.in_features)) as u64).next_multiple_of(128)
}

/// Whether the plan has room for copies. Other unaligned rows are left to the general kernel, so
/// that the usual plan needs no workspace.
fn may_copy(op: &Linear, card: Card) -> bool {
    let is_odd = op.in_features % 16 != 0 && op.max_rows.most().is_some();
    is_odd && !op.is_prepared && card.tier >= Tier::Sm80 && op.forced.kernel.is_none()
}

pub fn most_workspace_bytes(op: &Linear, card: Card) -> u64 {
    let (rows, columns) = (op.max_rows.most().unwrap_or(0), op.out_features);
    u64::from(op.w_zero) * sums_bytes(rows)
        + u64::from(op.x_zero && !op.is_prepared) * sums_bytes(columns)
        + u64::from(may_copy(op, card)) * (copy_bytes(rows, op) + copy_bytes(columns, op))
}

/// Whether a run may have anything to do first. One that has not reads its arguments as they are.
pub fn may_be_needed(op: &Linear, layer: &Layer, card: Card) -> bool {
    let sums_w = layer.x_scaling.has_zero() && layer.w_sums.is_none();
    sums_w || layer.w_scaling.has_zero() || may_copy(op, card)
}

/// What must be packed first. Nothing is, where neither output is given.
pub struct Packs {
    pub of: [PackArgs; 2],
    pub workspace_bytes: u64,
}

impl Packs {
    /// `workspace` is aligned, and not 0 if any is needed.
    pub fn new(op: &Linear, args: &LinearArgs, card: Card, workspace: usize) -> Result<Self> {
        let layer = &args.layer;
        let mut workspace_bytes = 0;
        let mut pack = |from: Tensor, is_summed: bool| {
            let mut part = |bytes: u64, dtype: DType, shape: &[i64], strides: &[i64]| {
                let address = workspace + workspace_bytes as usize;
                workspace_bytes += bytes;
                Tensor::new(from.name, address, from.place, dtype, shape, strides)
            };
            let (rows, pitch) = (from.shape()[0], padded_width(op.in_features));
            let is_copied = may_copy(op, card) && !from.has_aligned_rows(16);
            let copy = is_copied
                .then(|| part(copy_bytes(rows, op), from.dtype, from.shape(), &[pitch, 1]));
            let sums = is_summed.then(|| part(sums_bytes(rows), DType::I32, &[rows], &[1]));
            Ok(PackArgs { from, copy: copy.transpose()?, sums: sums.transpose()? })
        };
        let x = pack(args.x, layer.w_scaling.has_zero())?;
        let w = pack(layer.w, layer.x_scaling.has_zero() && layer.w_sums.is_none())?;
        Ok(Self { of: [x, w], workspace_bytes })
    }
}

impl<'a> Operands<'a> {
    pub fn new(args: &'a LinearArgs, packs: Option<&'a Packs>) -> Self {
        let (layer, [x, w]) = (&args.layer, [0, 1].map(|side| packs.map(|packs| &packs.of[side])));
        let rows = |pack: Option<&'a PackArgs>, given| {
            pack.and_then(|pack| pack.copy.as_ref()).unwrap_or(given)
        };
        let sums = |pack: Option<&'a PackArgs>| pack.and_then(|pack| pack.sums.as_ref());
        let w_sums = sums(w).or(layer.w_sums.as_ref().filter(|_| layer.x_scaling.has_zero()));
        Self {
            rows: [rows(x, &args.x), rows(w, &layer.w)],
            sums: [sums(x), w_sums].map(|sums| sums.map_or(0, |sums| sums.address as u64)),
        }
    }
}
