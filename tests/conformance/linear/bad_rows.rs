//! A bad row or channel is reported once and blanked, and the others stay right.

use super::{ACTIVATIONS, Case, OUTPUTS, PAIRS, check_all};
use crate::harness::Type::*;
use crate::scaling::{BYTES, Form};

/// Outside both 8-bit types, some only by their high bits.
const BAD_ROWS: Form =
    Form::vector(I64).but(&[(7, 256.0), (8, -129.0), (64, 4_294_967_301.0), (139, -65_536.0)]);
const BAD_CHANNELS: Form =
    Form::vector(I32).but(&[(3, -129.0), (33, 65_541.0), (256, 256.0), (271, -2_147_483_648.0)]);

/// Several tiles each way, and steps to split.
fn case() -> Case {
    Case::new(140, 272, 260)
}

#[test]
fn a_zero_point_outside_its_type_blanks_its_row_or_channel() {
    check_all(OUTPUTS.into_iter().enumerate().flat_map(|(turn, out)| {
        let case = case().of(PAIRS[turn % 4]).giving(out);
        let case = if out == I32 { case } else { case.through(ACTIVATIONS[(turn + 1) % 4]) };
        let both = Case { x_zero: Some(BAD_ROWS), w_zero: Some(BAD_CHANNELS), ..case };
        [
            Case { w_zero: None, ..both },
            Case { x_zero: None, ..both },
            Case { packed: true, ..both },
        ]
    }));
}

#[test]
fn a_zero_point_is_judged_by_its_value_and_not_its_bits() {
    let case = Case::new(20, 24, 32);
    let (unsigned, signed) = (
        Form::vector(U8).of(&[0.0, 127.0, 128.0, 255.0]),
        Form::vector(I8).of(&[0.0, 127.0, -1.0]),
    );
    check_all([
        Case { x_zero: Some(unsigned), ..case },
        Case { w_zero: Some(unsigned), ..case },
        Case { x_zero: Some(signed), ..case.of((U8, U8)) },
        Case { w_zero: Some(signed), ..case.of((U8, U8)) },
        Case { x_zero: Some(Form::vector(U64).but(&[(5, u64::MAX as f64)])), ..case },
        Case { w_zero: Some(Form::vector(U32).but(&[(5, u32::MAX as f64)])), ..case },
        Case { out_zero: Some(unsigned), ..case.giving(I8) },
        Case { out_zero: Some(signed), ..case.giving(U8) },
    ]);
}

#[test]
fn an_output_scaling_that_is_unfit_blanks_its_channel() {
    const UNFIT: &[(usize, f64)] = &[
        (9, 0.0),
        (10, -0.0),
        (33, f64::NAN),
        (128, f64::INFINITY),
        (200, 1e-60),
        (201, 1e-39),
        (270, -1e60),
    ];
    check_all(BYTES.into_iter().flat_map(|out| {
        let scales = Case { out_scale: Some(Form::vector(F64).but(UNFIT)), ..case().giving(out) };
        let zeros = Case { out_zero: Some(BAD_CHANNELS), ..case().giving(out) };
        // A channel that is bad in several ways counts once.
        [scales, zeros, Case { w_zero: Some(BAD_CHANNELS), out_zero: zeros.out_zero, ..scales }]
    }));
}

#[test]
fn one_bad_number_for_all_blanks_and_reports_them_all() {
    let bad = Some(Form::tensor(I16, &[], &[]).of(&[300.0]));
    check_all([
        Case { x_zero: bad, ..case().giving(F16) },
        Case { w_zero: bad, ..case() },
        Case { out_scale: Some(Form::tensor(F32, &[1], &[]).of(&[0.0])), ..case().giving(U8) },
    ]);
}

#[test]
fn bad_rows_and_channels_are_found_without_any_terms() {
    let case = Case { k: 0, x_zero: Some(BAD_ROWS), w_zero: Some(BAD_CHANNELS), ..case() };
    check_all([case.giving(F32)]);
}
