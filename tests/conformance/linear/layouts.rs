//! Any strides give the right answer, on every kernel that takes them.

use super::{Case, OUTPUTS, PAIRS, check_all};
use crate::harness::Twist::*;
use crate::harness::Type::*;
use crate::harness::*;

/// The first five keep rows dense and aligned.
pub const INPUTS: [Layout; 14] = [
    &[Pitch, Pad(0, 160)],
    &[Pitch, Shift(16)],
    &[Pitch, Pinned],
    &[Pitch, Reverse(0)],
    &[Repeat(0)],
    &[],
    &[Pitch, Shift(1)],
    &[Pitch, Shift(8)],
    &[Pad(0, 4)],
    &[Pitch, Pad(1, 1)],
    &[Swap(0, 1)],
    &[Pitch, Reverse(1)],
    &[Pitch, Repeat(1)],
    &[Reverse(0), Reverse(1), Pad(0, 3), Pad(1, 2), Shift(3)],
];

#[test]
fn x_and_w_may_have_any_strides() {
    check_all(INPUTS.into_iter().enumerate().flat_map(|(turn, layout)| {
        [80, 147].into_iter().flat_map(move |k| {
            let case = Case::new(67, 70, k).of(PAIRS[turn % 4]);
            let case = if k == 80 { case } else { case.with_zeros() };
            [Case { x_layout: layout, ..case }, Case { w_layout: layout, ..case }]
        })
    }));
}

/// A GPU may copy such rows to its workspace, if the plan has a bound on rows.
#[test]
fn dense_rows_of_any_length_are_taken() {
    check_all([1, 15, 17, 100, 129, 1001, 4099].into_iter().enumerate().flat_map(|(turn, k)| {
        let case = Case { x_layout: &[], w_layout: &[], ..Case::new([3, 140][turn % 2], 70, k) };
        let zeros = case.of(PAIRS[turn % 4]).with_zeros();
        [case, zeros, Case { packed: true, ..zeros }]
    }));
}

#[test]
fn weights_with_any_strides_can_be_packed() {
    check_all(INPUTS.into_iter().enumerate().map(|(turn, w_layout)| {
        let case = Case::new(9, 70, [147, 80, 1100][turn % 3]).of(PAIRS[turn % 4]).with_zeros();
        Case { w_layout, packed: true, ..case }
    }));
}

#[test]
fn the_stride_of_a_lone_row_or_term_does_not_matter() {
    let (reversed, spread): (Layout, Layout) = (&[Reverse(0), Pad(0, 3)], &[Pitch, Pad(1, 2)]);
    check_all([
        Case { x_layout: reversed, ..Case::new(1, 40, 150) },
        Case { w_layout: reversed, ..Case::new(40, 1, 150) },
        Case { x_layout: &[Repeat(0)], w_layout: &[Repeat(0)], ..Case::new(1, 1, 150) },
        Case { x_layout: spread, w_layout: spread, ..Case::new(20, 40, 1) },
    ]);
}

#[test]
fn every_kernel_writes_an_output_with_any_strides() {
    let layouts = DISJOINT.into_iter().chain([&[Shift(4)], &[Shift(8)], &[Pinned]] as [Layout; 3]);
    check_all(layouts.enumerate().flat_map(|(turn, out_layout)| {
        let outputs = OUTPUTS.into_iter().filter(move |&out| out != [F16, BF16][turn % 2]);
        outputs.map(move |out| Case { out_layout, ..Case::new(131, 80, 32).giving(out) })
    }));
}
