//! States made by a diagonal of quadratic phases and Hadamard transforms, in turn.
//!
//! A round multiplies the state, at first all ones, by the diagonal. Each of the first
//! `Encode::transforms` rounds then transforms it.

use std::ops::Range;

use super::diagonal::{Diagonal, multiply};
use super::hadamard::{TILE, TILE_BITS, TILE_COST, transform, transform_high_bits};
use crate::backend::cpu::blocks::{BLOCK, with_zeros};
use crate::backend::cpu::complex::Complex;
use crate::backend::cpu::rows::{InputRow, OutputRow};
use crate::backend::cpu::simd::with_simd;
use crate::ops::encode::{Encode, Scalars};
use crate::ops::report::Reason;

pub fn encode(
    op: &Encode,
    scalars: &Scalars,
    row: InputRow,
    state: &mut OutputRow,
) -> Result<(), Reason> {
    with_zeros::<{ Diagonal::MAX_ROOM }, _>(Diagonal::room(op), |room| {
        let diagonal = Diagonal::new(op, scalars.alpha(), row, room)?;
        if op.transforms() == 0 {
            state.fill(
                #[inline(always)]
                |start, block| diagonal.block(start, block),
            );
        } else {
            Rounds { op, diagonal: &diagonal }.write(state);
        }
        Ok(())
    })
}

struct Rounds<'a> {
    op: &'a Encode,
    diagonal: &'a Diagonal<'a>,
}

impl Rounds<'_> {
    /// `state` is whole. One that fits a tile is written once.
    fn write(&self, state: &mut OutputRow) {
        let Encode { qubits, reps, .. } = *self.op;
        if qubits <= TILE_BITS {
            // SAFETY: the rounds start with the first, and no other thread has the state.
            return unsafe { self.on_tile(state, 0, 0..reps) };
        }
        for round in 0..reps {
            state.cpu.threads.for_each(1 << (qubits - TILE_BITS), TILE_COST, |tile| {
                // SAFETY: the first round writes every tile, and each belongs to one task.
                unsafe { self.on_tile(state, tile << TILE_BITS, round..round + 1) };
            });
            if round < self.op.transforms() {
                // SAFETY: every tile has just been written.
                unsafe { transform_high_bits(state, qubits) };
            }
        }
    }

    /// Takes the tile from `first` on through `rounds`, transforming only the bits within it.
    ///
    /// # Safety
    /// No other thread uses the tile. It has been written, unless `rounds` starts at 0.
    unsafe fn on_tile(&self, state: &OutputRow, first: i64, rounds: Range<u32>) {
        with_zeros::<TILE, _>(1 << self.op.qubits.min(TILE_BITS), |tile| {
            with_simd!(state.cpu.isa, {
                if rounds.start > 0 {
                    // SAFETY: the caller vouches for the tile.
                    unsafe { state.read(first, tile) };
                }
                for round in rounds {
                    self.apply_diagonal(round, first, tile);
                    if round < self.op.transforms() {
                        transform(tile, 0);
                    }
                }
                // SAFETY: the caller vouches for the tile.
                unsafe { state.write(first, tile) };
            })
        });
    }

    #[inline(always)]
    fn apply_diagonal(&self, round: u32, first: i64, tile: &mut [Complex]) {
        let mut factors = [Complex::ZERO; BLOCK];
        for (block, start) in tile.chunks_mut(BLOCK).zip((first..).step_by(BLOCK)) {
            if round == 0 {
                self.diagonal.block(start, block);
            } else {
                self.diagonal.block(start, &mut factors[..block.len()]);
                multiply(block, &factors);
            }
        }
    }
}
