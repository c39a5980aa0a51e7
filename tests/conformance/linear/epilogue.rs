//! What follows the sum: scales, bias, activation and rounding.

use super::{ACTIVATIONS, Activation, Case, Fill, PAIRS, check_all};
use crate::harness::Type::*;
use crate::harness::*;
use crate::scaling::{BYTES, FLOATS, Form, INTEGERS};

const SCALED: [Type; 5] = [F32, F16, BF16, I8, U8];
const INFINITY: f64 = f64::INFINITY;

fn each_activation_and_output(case: impl Fn(Type) -> Case) -> Vec<Case> {
    SCALED.map(|out| ACTIVATIONS.map(|activation| case(out).through(activation))).concat()
}

#[test]
fn every_activation_is_right_in_every_output_type() {
    let cases = each_activation_and_output(|out| Case::new(70, 144, 80).giving(out));
    check_all(cases.into_iter().enumerate().flat_map(|(turn, case)| {
        [case, Case { n: 67, ..case }.of(PAIRS[turn / 3 % 4]).with_zeros()]
    }));
}

#[test]
fn activations_keep_their_accuracy_from_tiny_values_to_huge_ones() {
    let scales =
        Form::vector(F32).of(&[1e-20, 1e-9, 1e-6, 1e-5, 1e-4, 3e-4, 1e-3, 1e-2, 1.0, 1e25]);
    check_all(each_activation_and_output(|out| Case {
        x_scale: Some(scales),
        w_scale: None,
        bias: None,
        ..Case::new(40, 160, 16).giving(out)
    }));
}

#[test]
fn each_scale_and_the_bias_may_be_left_out() {
    let small = Some(Form::HOST.of(&[1e-4]));
    check_all(SCALED.into_iter().flat_map(|out| {
        let case = Case::new(20, 48, 40).giving(out);
        [
            Case { out, ..Case::new(20, 48, 1) },
            Case { x_scale: None, w_scale: small, ..case },
            Case { x_scale: small, w_scale: None, ..case },
            Case { x_scale: Some(Form::HOST.of(&[0.0])), ..case },
            Case { bias: None, out_zero: None, ..case },
            Case { out_scale: None, ..case },
        ]
    }));
}

/// The nth way to give every scale, zero point and bias. Neighbours differ in type and form.
fn with_forms(turn: usize, case: Case) -> Case {
    let form = |place: usize, types: &[Type], of_channels, may_be_host| {
        let forms = types.iter().flat_map(|&dtype| Form::every(dtype, of_channels));
        let forms: Vec<_> = forms.chain(Some(Form::HOST).filter(|_| may_be_host)).collect();
        Some(forms[(turn + 13 * place) % forms.len()])
    };
    Case {
        x_scale: form(0, &FLOATS, false, true),
        w_scale: form(1, &FLOATS, true, true),
        bias: form(2, &FLOATS, true, false),
        out_scale: case.out_scale.and(form(3, &FLOATS, true, true)),
        x_zero: form(4, &INTEGERS, false, true),
        w_zero: form(5, &INTEGERS, true, true),
        out_zero: case.out_zero.and(form(6, &INTEGERS, true, true)),
        ..case
    }
}

#[test]
fn scales_zero_points_and_biases_may_have_any_type_shape_and_stride() {
    let turns = INTEGERS.len() * Form::every(I8, true).len() + 1;
    let case =
        |turn: usize, out| with_forms(turn, Case::new(19, 37, 24).of(PAIRS[turn % 4]).giving(out));
    let bytes = (0..turns).map(|turn| case(turn, BYTES[turn / 4 % 2]));
    check_all(bytes.chain((0..turns).step_by(3).map(|turn| case(turn, F32))));
}

/// y is half of each product of a uint8 and an int8.
fn table(out: Type) -> Case {
    let case = Case { out, fill: Fill::Table, ..Case::new(256, 256, 16).of((U8, I8)) };
    Case { x_scale: Some(Form::HOST.of(&[0.5])), ..case }
}

/// Multiplying by a rounded reciprocal would miss many of these ties.
#[test]
fn exact_ties_go_to_even_before_the_zero_point_is_added() {
    static SCALES: [f64; 13] =
        [1.0, 3.0, 6.0, 7.0, 10.0, -1.0, -3.0, -7.0, 41.0, 61.0, 110.0, 0.75, 0.109375];
    static ZEROS: [f64; 3] = [0.0, 1.0, 127.0];
    let mut cases = Vec::new();
    for (turn, scale) in SCALES.chunks(1).enumerate() {
        for (form, out) in [(Form::HOST, turn), (Form::vector(F32), turn + 1)] {
            cases.push(Case {
                out_scale: Some(form.of(scale)),
                out_zero: Some(Form::HOST.of(&ZEROS[turn % 3..][..1])),
                ..table(BYTES[out % 2])
            });
        }
    }
    cases.extend(BYTES.map(|out| Case {
        out_scale: Some(Form::vector(F16).of(&SCALES)),
        out_zero: Some(Form::vector(I32).of(&ZEROS)),
        ..table(out).through(Activation::Relu)
    }));
    check_all(cases);
}

#[test]
fn an_exact_y_is_rounded_to_the_nearest_even_float() {
    // The last scale takes float16 past its range, and the second below its normal numbers.
    let scales = Form::vector(F32).of(&[1.0, 1.0 / (1u64 << 30) as f64, 16.0]);
    check_all([F32, F16, BF16].map(|out| Case { w_scale: Some(scales), ..table(out) }));
}

#[test]
fn bytes_saturate_however_far_out_of_range() {
    let scales = Form::vector(F32).of(&[1e-2, -1e-3, 1e-5, 1e-7, -1e-10, 1e-30, 1.2e-38, 3e38]);
    let zeros = |out| if out == U8 { &[0.0, 255.0] } else { &[-128.0, 127.0] };
    check_all(BYTES.into_iter().flat_map(|out| {
        let case = Case { out_scale: Some(scales), ..Case::new(33, 48, 32).giving(out) };
        let host = Case { out_scale: Some(Form::HOST.of(&[1.2e-38])), ..case };
        [case, host, Case { out_zero: Some(Form::vector(out).of(zeros(out))), ..case }]
    }));
}

#[test]
fn a_nan_stays_in_floats_and_is_zero_in_bytes_through_every_activation() {
    let with_nan = Some(Form::vector(F32).but(&[(0, f64::NAN), (18, -f64::NAN)]));
    check_all(each_activation_and_output(|out| Case {
        x_scale: with_nan,
        w_scale: with_nan,
        bias: Some(Form::vector(F16).but(&[(5, f64::NAN), (47, f64::NAN)])),
        ..Case::new(20, 48, 32).giving(out)
    }));
}

#[test]
fn infinities_follow_the_formulas_and_saturate_bytes() {
    check_all(each_activation_and_output(|out| Case {
        x_scale: Some(Form::vector(F32).but(&[(3, INFINITY), (17, -INFINITY)])),
        bias: Some(Form::vector(F32).but(&[
            (1, INFINITY),
            (2, -INFINITY),
            (40, 3e38),
            (41, -3e38),
        ])),
        ..Case::new(20, 48, 32).giving(out)
    }));
}
