//! A chain gives what its layers give one by one, bit for bit.

use super::{Case, Network};
use crate::harness::Type::*;
use crate::harness::*;
use crate::linear::{self, INPUTS, OUTPUTS};
use crate::scaling::{BYTES, FLOATS, Form, INTEGERS};

fn check_all(cases: impl IntoIterator<Item = Case>) {
    Suite::run(|suite| {
        for network in cases.into_iter().map(Network::new) {
            suite.case(&network.case, |device| network.check(device));
        }
    });
}

#[test]
fn any_depth_ends_in_any_type() {
    let widths = [64, 256, 32, 128, 48, 160, 16];
    check_all(
        (1..widths.len()).flat_map(|depth| OUTPUTS.map(|out| Case::new(9, &widths[..=depth], out))),
    );
}

#[test]
fn widths_may_be_odd_or_zero() {
    let widths: [&[i64]; 7] = [
        &[1, 1, 1],
        &[7, 129, 3, 65],
        &[130, 15, 257, 17, 1],
        &[33, 1025, 31],
        &[0, 20, 5],
        &[20, 0, 5],
        &[20, 5, 0],
    ];
    check_all(widths.into_iter().flat_map(|widths| {
        let zeros = Case::new(70, widths, F16).each(linear::Case::with_zeros);
        [Case::new(5, widths, F32), Case { floats: Some(F32), ..zeros }]
    }));
}

/// A GPU changes kernels as the rows grow.
#[test]
fn a_run_may_have_fewer_rows_than_the_most() {
    let case = Case::new(300, &[96, 200, 72, 10], F32);
    check_all([0, 1, 8, 31, 33, 129, 299].into_iter().flat_map(|rows| {
        let zeros = case.clone().between(U8).each(linear::Case::with_zeros);
        [Case { rows, ..case.clone() }, Case { rows, floats: Some(F16), ..zeros }]
    }));
}

/// A layer starts while the one before it runs, and writes the buffer that that one reads.
#[test]
fn no_layer_overtakes_the_one_before_it() {
    let deep = [&[40, 2048, 24, 1500, 300][..]; 8].concat();
    check_all([
        Case::new(3, &deep, F32),
        Case::new(40, &deep[..12], F32).each(linear::Case::with_zeros),
        Case::new(700, &[64, 1024, 48, 640, 10], BF16),
    ]);
}

#[test]
fn each_layer_has_its_own_types_and_zero_points() {
    let mut random = Random::of(&"types");
    check_all((0..24).map(|_| {
        let (mut fed, case) =
            (random.pick(&BYTES), Case::new(random.between(1, 50), &[48, 70, 33, 20], I8));
        case.each(|layer| {
            let layer = layer.of((fed, random.pick(&BYTES))).giving(random.pick(&BYTES));
            let mut zero = || random.pick(&[None, Some(Form::HOST), Some(Form::vector(I32))]);
            fed = layer.out;
            linear::Case { x_zero: zero(), w_zero: zero(), out_zero: zero(), ..layer }
        })
    }));
}

#[test]
fn a_layers_tensors_may_have_any_type_shape_and_stride() {
    let mut random = Random::of(&"forms");
    check_all((0..40).map(|turn| {
        let case = Case {
            rows: 6,
            floats: [None, Some(F32)][turn % 2],
            ..Case::new(11, &[20, 37, 9], I8)
        };
        case.each(|layer| {
            let w_layout = random.pick(&INPUTS);
            let mut form = |types: &[Type], of_channels| {
                let dtype = random.pick(types);
                Some(random.pick(&Form::every(dtype, of_channels)))
            };
            linear::Case {
                x_scale: form(&FLOATS, false),
                x_zero: form(&INTEGERS, false),
                w_scale: form(&FLOATS, true),
                w_zero: form(&INTEGERS, true),
                bias: form(&FLOATS, true),
                out_scale: form(&FLOATS, true),
                out_zero: form(&INTEGERS, true),
                w_layout,
                ..layer
            }
        })
    }));
}

#[test]
fn x_and_out_may_have_any_strides() {
    check_all(INPUTS.into_iter().zip(DISJOINT.into_iter().cycle()).flat_map(
        |(x_layout, out_layout)| {
            let case = Case { x_layout, out_layout, ..Case::new(35, &[80, 40, 24], F16) };
            let alone = Case { x_layout, out_layout, ..Case::new(140, &[75, 24], I8) };
            [
                Case { floats: Some(BF16), ..case.clone() },
                case,
                alone.each(linear::Case::with_zeros),
            ]
        },
    ));
}

#[test]
fn a_float_input_is_quantised_by_the_first_layers_scaling() {
    check_all(FLOATS.into_iter().flat_map(|floats| {
        let case = |width| Case { floats: Some(floats), ..Case::new(13, &[width, 40, 10], F32) };
        let host = Some(Form::HOST);
        let unsigned = case(1100).between(U8).first(|layer| linear::Case {
            x_scale: host,
            x_zero: host,
            ..layer
        });
        [case(64), unsigned, case(17).first(linear::Case::with_zeros)]
    }));
}

#[test]
fn a_runs_scaling_stands_in_for_the_first_layers() {
    let mut cases = Vec::new();
    for (dtype, floats) in [(I8, None), (U8, None), (I8, Some(F32)), (U8, Some(BF16))] {
        let (host, scales, zeros) =
            (Some(Form::HOST), Some(Form::vector(F16)), Some(Form::vector(dtype)));
        for (x_scale, x_zero) in [(host, None), (None, host), (scales, None), (scales, zeros)] {
            let case =
                Case { rows: 14, floats, scaled_by_run: true, ..Case::new(20, &[50, 40, 10], F32) };
            cases.push(case.between(dtype).first(|layer| linear::Case {
                x_scale,
                x_zero,
                ..layer
            }));
        }
    }
    check_all(cases);
}

#[test]
fn an_8_bit_input_may_have_the_other_signedness() {
    let network = Network::new(Case::new(9, &[50, 40, 10], F32).between(U8));
    on_each_target(|device| {
        let mut job = network.stage(device);
        job.desc.x_dtype = I8.code();
        job.verify(&network, &enqueue)
    });
}

#[test]
fn a_bad_row_of_input_reaches_the_output_blank() {
    let scales = Some(Form::vector(F32).but(&[(2, 0.0), (30, f64::NAN)]));
    let zeros = Some(Form::vector(I16).but(&[(4, 256.0)]));
    let marked = Some(Form::vector(F32).but(&[(0, f64::NAN), (33, f64::NAN)]));
    let mut cases = Vec::new();
    for (out, rows, depth) in
        OUTPUTS.map(|out| [(out, 34, 1), (out, 34, 3), (out, 300, 2)]).concat()
    {
        let case = Case::new(rows, &[50, 40, 33, 10][..=depth], out);
        let floats = Case { floats: Some(F32), ..case.clone() };
        cases.push(floats.clone().with_faults(1, 4));
        let unfit = floats.first(|layer| linear::Case { x_scale: scales, x_zero: zeros, ..layer });
        let marked = case.first(|layer| linear::Case { x_scale: marked, ..layer });
        cases.extend([unfit, marked].map(|case| Case { scaled_by_run: true, ..case }));
    }
    check_all(cases);
}
