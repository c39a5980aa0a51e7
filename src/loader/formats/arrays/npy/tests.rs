use super::*;
use crate::loader::formats::arrays::testing::*;
use crate::loader::formats::testing::{cut_and_corrupt, file_with, rows};

fn npy(version: u8, header: &str, data: &[u8]) -> Vec<u8> {
    let length = &(header.len() as u32).to_le_bytes()[..if version == 1 { 2 } else { 4 }];
    [b"\x93NUMPY", &[version, 0][..], length, header.as_bytes(), data].concat()
}

fn array(descr: &str, fortran_order: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header =
        format!("{{'descr': {descr}, 'fortran_order': {fortran_order}, 'shape': {shape}, }} \n");
    npy(1, &header, data)
}

fn floats(shape: &str) -> Vec<u8> {
    array("'<f4'", "False", shape, &little_endian(&SIX))
}

fn read(bytes: &[u8]) -> Result<Box<dyn Source>> {
    open(file_with(bytes), &Selection::default())
}

/// Each holds `TWO_ROWS`.
fn samples() -> Vec<Vec<u8>> {
    let terse = "{\"shape\":(2L,3L),\"fortran_order\":False,\"descr\":\"|u1\"}";
    vec![
        floats("(2, 3)"),
        floats("(2, 1, 3, 1)"),
        array("'>i2'", "False", "(2, 3)", &[0, 1, 0, 2, 0, 3, 0, 4, 0, 5, 0, 6]),
        array("'|i1'", "True", "(2, 3)", &[1, 4, 2, 5, 3, 6]),
        npy(2, terse, &[1, 2, 3, 4, 5, 6]),
        npy(3, terse, &[1, 2, 3, 4, 5, 6]),
    ]
}

#[test]
fn every_version_order_and_byte_order_gives_the_same_rows() {
    for sample in samples() {
        assert_eq!(rows(read(&sample)).unwrap(), TWO_ROWS);
    }
}

#[test]
fn a_column_major_image_is_flattened_in_row_major_order() {
    let file = array("'|u1'", "True", "(2, 2, 2)", &[1, 5, 3, 7, 2, 6, 4, 8]);
    assert_eq!(rows(read(&file)).unwrap(), [[1.0, 2.0, 3.0, 4.0], [5.0, 6.0, 7.0, 8.0]]);
}

#[test]
fn the_parts_of_a_big_endian_complex_number_keep_their_places() {
    let data = [1.0_f32.to_be_bytes(), 2.0_f32.to_be_bytes()].concat();
    assert_eq!(rows(read(&array("'>c8'", "False", "(1, 1)", &data))).unwrap(), [[1.0, 2.0]]);
}

#[test]
fn a_vector_has_a_row_for_each_value_and_an_empty_array_has_none() {
    assert_eq!(rows(read(&floats("(6,)"))).unwrap(), SIX.map(|value| [f64::from(value)]));
    assert!(rows(read(&array("'<f8'", "True", "(0, 3)", &[]))).unwrap().is_empty());
}

#[test]
fn a_file_that_lies_or_holds_no_numbers_is_refused_with_the_cause() {
    let cases = [
        (floats("(1000000000000, 3)"), "cut short: 1000000000000 rows of 3 float32 take"),
        (floats("(1, 3)"), "goes on past the array"),
        (floats("(4294967296, 4294967296)"), "larger than any file"),
        (floats("(2, 99999999999999999999)"), "byte 64: the header should have a size"),
        (floats("(-2, 3)"), "should have a size"),
        (floats("(2, 0)"), "a row has no values"),
        (floats("()"), "a single number"),
        (floats(&format!("({}6)", "1, ".repeat(64))), "more than 64 dimensions"),
        (floats(&"(".repeat(60_000)), "should have a size"),
        (floats("(2, 3), 'shape': (3, 2)"), "a stray key, \"shape\""),
        (floats("(2, 3)} {"), "should have padding"),
        (array("'|O'", "False", "(2,)", b"\x80\x04N."), "pickled Python objects"),
        (array("[('a', '<f4')]", "False", "(1,)", &[0; 4]), "named fields"),
        (array("'<U1'", "False", "(1,)", &[0; 4]), "the type is \"<U1\""),
        (array("'<V2'", "False", "(1,)", &[0; 2]), "bfloat16"),
        (array("'<f4'", "1", "(1,)", &[0; 4]), "True or False"),
        (npy(1, "{'descr': '<f4'}", &[]), "lacks one of"),
        (npy(4, "{}", &[]), "version is 4.0"),
        (b"\x93NUMPY\x02\0\xff\xff\xff\xff{".to_vec(), "claims 4294967295 bytes"),
        (b"1,2,3\n4,5,6\n".to_vec(), "does not start as .npy"),
    ];
    for (file, cause) in cases {
        assert_refused(|| read(&file), cause);
    }
    assert_refused(|| open(file_with(&floats("(2, 3)")), &named(&["x"])), "has no name");
}

#[test]
fn a_file_cut_anywhere_is_refused() {
    let file = floats("(2, 3)");
    (0..file.len()).for_each(|length| assert_refused(|| read(&file[..length]), "cut short"));
}

#[test]
fn damage_gives_rows_or_an_error() {
    cut_and_corrupt(&samples(), |file| open(file, &Selection::default()));
}
