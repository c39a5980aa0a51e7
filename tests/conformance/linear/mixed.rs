//! All features combine: a seeded random mix of them.

use super::{ACTIVATIONS, Case, INPUTS, OUTPUTS, PAIRS, check_all};
use crate::harness::*;
use crate::scaling::{FLOATS, Form, INTEGERS};

/// Often just beside a multiple of 16.
fn size(random: &mut Random, most: i64) -> i64 {
    match random.between(0, 3) {
        0 => random.between(1, 20),
        1 => random.between(1, most),
        _ => 16 * random.between(1, most / 16) + random.pick(&[-1, 0, 0, 1]),
    }
}

fn tensor(random: &mut Random, types: &[Type], of_channels: bool) -> Form {
    let dtype = random.pick(types);
    if random.one_in(2) {
        Form::vector(dtype)
    } else {
        random.pick(&Form::every(dtype, of_channels))
    }
}

fn scale(random: &mut Random, of_channels: bool) -> Option<Form> {
    Some(if random.one_in(3) { Form::HOST } else { tensor(random, &FLOATS, of_channels) })
}

/// Bad rows and channels have different numbers, so that the lowest has one reason.
fn zero(random: &mut Random, of_channels: bool) -> Option<Form> {
    let bad: &[_] =
        if of_channels { &[(5, 300.0), (65, -300.0)] } else { &[(6, -300.0), (130, 300.0)] };
    match random.between(0, 9) {
        0 => Some(Form::vector(Type::I16).but(bad)),
        1..=2 => Some(Form::HOST),
        3..=5 => Some(tensor(random, &INTEGERS, of_channels)),
        _ => None,
    }
}

/// Mostly a layout that keeps the case on the tensor cores.
fn input_layout(random: &mut Random) -> Layout {
    match random.between(0, 9) {
        0 => random.pick(&INPUTS),
        1..=2 => random.pick(&INPUTS[..5]),
        _ => &[Twist::Pitch],
    }
}

fn mixed(random: &mut Random) -> Case {
    let (m, n, k) = random.pick(&[(32, 300, 2600), (300, 600, 300), (150, 150, 1300)]);
    let case = Case::new(size(random, m), size(random, n), size(random, k)).of(random.pick(&PAIRS));
    let out = random.pick(&OUTPUTS);
    let (is_scaled, is_byte) = (out != Type::I32, out.size() == 1);
    let out_layouts: [Layout; 3] = [&[], &[Twist::Pitch], random.pick(&DISJOINT)];
    Case {
        out,
        activation: if is_scaled { random.pick(&ACTIVATIONS) } else { case.activation },
        packed: random.one_in(3),
        x_scale: scale(random, false),
        x_zero: zero(random, false),
        w_scale: scale(random, true),
        w_zero: zero(random, true),
        bias: (is_scaled && !random.one_in(3)).then(|| tensor(random, &FLOATS, true)),
        out_scale: scale(random, true).filter(|_| is_byte),
        out_zero: zero(random, true).filter(|_| is_byte),
        x_layout: input_layout(random),
        w_layout: input_layout(random),
        out_layout: random.pick(&out_layouts),
        ..case
    }
}

#[test]
fn all_features_combine() {
    let mut random = Random::of(&"linear");
    check_all((0..150).map(|_| mixed(&mut random)));
}
