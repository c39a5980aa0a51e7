use super::*;
use crate::loader::formats::arrays::testing::*;
use crate::loader::formats::testing::{
    cut_and_corrupt, file_with, numbered_rows, peak_bytes, rows, visit_rows,
};
use crate::loader::source::Share;

const FLOAT: i64 = 1;
const INT8: i64 = 6;
const INT64: i64 = 9;

fn varints(values: &[i64]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for mut value in values.iter().map(|&value| value as u64) {
        while value >= 0x80 {
            bytes.push(value as u8 | 0x80);
            value >>= 7;
        }
        bytes.push(value as u8);
    }
    bytes
}

fn number(field: i64, value: i64) -> Vec<u8> {
    varints(&[field << 3, value])
}

fn bytes(field: i64, body: &[u8]) -> Vec<u8> {
    [&varints(&[field << 3 | 2, body.len() as i64]), body].concat()
}

fn proto(dtype: i64, shape: &[i64], values: &[u8]) -> Vec<u8> {
    let dims: Vec<_> = shape.iter().flat_map(|&size| bytes(2, &number(1, size))).collect();
    [&number(1, dtype), &bytes(2, &dims), values].concat()
}

fn read(file: &[u8]) -> Result<Box<dyn Source>> {
    open(file_with(file), &Selection::default())
}

/// Each holds `TWO_ROWS`.
fn samples() -> Vec<Vec<u8>> {
    let floats = little_endian(&SIX);
    let unpacked: Vec<_> =
        floats.chunks(4).flat_map(|value| [&[5 << 3 | 5], value].concat()).collect();
    let halves = SIX.map(|value| half::f16::from_f32(value).to_bits().into());
    let pieces =
        [bytes(10, &varints(&[1, 2])), number(99, 5), number(10, 3), bytes(10, &[4, 5, 6])];
    vec![
        proto(FLOAT, &[2, 3], &bytes(4, &floats)),
        proto(FLOAT, &[2, 3, 1], &bytes(5, &floats)),
        proto(FLOAT, &[2, 3], &unpacked),
        proto(FLOAT, &[2, 3], &[bytes(5, &floats[..8]), bytes(5, &floats[8..])].concat()),
        proto(19, &[2, 3], &bytes(13, &varints(&halves))),
        proto(INT64, &[2, 3], &pieces.concat()),
        [bytes(7, &[1, 2, 3, 4, 5, 6]), number(3, 0), proto(INT8, &[2, 3], &bytes(4, &[]))]
            .concat(),
    ]
}

#[test]
fn every_way_to_write_the_values_gives_the_same_rows() {
    for sample in samples() {
        assert_eq!(rows(read(&sample)).unwrap(), TWO_ROWS);
    }
}

#[test]
fn negative_integers_keep_their_values() {
    let file = proto(INT8, &[1, 3], &bytes(7, &varints(&[-128, 0xffff_ffff, 127])));
    assert_eq!(rows(read(&file)).unwrap(), [[-128.0, -1.0, 127.0]]);
}

#[test]
fn one_value_fills_the_shape() {
    let file = proto(INT64, &[5, 2], &bytes(10, &varints(&[-300])));
    assert_eq!(rows(read(&file)).unwrap(), [[-300.0; 2]; 5]);
    let complex = proto(8, &[2, 2], &bytes(9, &little_endian(&[1.0, 2.0])));
    assert_eq!(rows(read(&complex)).unwrap(), [[1.0, 2.0, 1.0, 2.0]; 2]);
}

fn counting(rows: i64) -> Vec<u8> {
    proto(INT64, &[rows, 2], &bytes(10, &varints(&Vec::from_iter(0..2 * rows))))
}

#[test]
fn shares_of_varints_have_every_row_once() {
    let file = counting(10_000);
    let shares = (0..3).flat_map(|rank| {
        let selection = Selection { share: Share { rank, world: 3 }, ..Selection::default() };
        numbered_rows(open(file_with(&file), &selection), 700).unwrap()
    });
    assert!(
        shares.eq((0..10_000).map(|row| (row, vec![2.0 * row as f64, 2.0 * row as f64 + 1.0])))
    );
}

#[test]
fn varints_take_no_more_memory_from_a_longer_file() {
    let [short, long] = [15_000, 150_000].map(counting).map(|file| {
        peak_bytes(|| visit_rows(read(&file).unwrap().as_mut(), 1000, |_, _| true).unwrap()).1
    });
    assert_eq!(short, long);
}

#[test]
fn a_file_that_lies_or_holds_no_numbers_is_refused_with_the_cause() {
    let content = bytes(4, &little_endian(&SIX));
    let cases = [
        (proto(FLOAT, &[1 << 40, 3], &content), "cut short: 1099511627776 rows of 3 float32"),
        (proto(FLOAT, &[2, 3], &varints(&[4 << 3 | 2, 1 << 40])), "length 1099511627776"),
        (proto(FLOAT, &[1, 3], &content), "goes on past the array"),
        (proto(FLOAT, &[-1, 3], &content), "a dimension is -1"),
        (proto(FLOAT, &[1; 100], &content), "more than 64 dimensions"),
        (proto(FLOAT, &[2, 3], &content).repeat(2), "field 1 is out of place"),
        (proto(FLOAT, &[2, 3], &[content, bytes(5, &[0; 4])].concat()), "both in tensor_content"),
        (proto(FLOAT, &[1, 1], &bytes(6, &[0; 8])), "belong in field 5"),
        (proto(FLOAT, &[1, 1], &number(5, 1)), "is not written as float32"),
        (proto(INT8, &[1 << 20, 1 << 20], &number(7, 1)), "only 1 values are stored"),
        (proto(INT8, &[2, 3], &bytes(7, &[1, 2])), "take 6 values, but there are 2"),
        (proto(INT8, &[1, 1], &bytes(7, &[1, 2])), "take 1 values, but there are 2"),
        (proto(INT8, &[1, 1], &number(7, 128)), "is 128, which int8 cannot hold"),
        (proto(INT8, &[1, 1], &[bytes(7, &[0x81]), number(3, 0)].concat()), "in the middle of one"),
        (proto(INT64, &[1, 1], &bytes(10, &[0xff; 11])), "has over 64 bits"),
        (proto(7, &[1, 1], &bytes(8, b"a")), "the type is string"),
        // ONNX's TensorProto of 2 by 3 floats.
        ([number(1, 2), number(1, 3), number(2, 1)].concat(), "not one TensorFlow TensorProto"),
    ];
    for (file, cause) in cases {
        assert_refused(|| read(&file), cause);
    }
}

#[test]
fn a_file_cut_anywhere_is_refused() {
    for file in [&samples()[0], &samples()[1], &counting(3)] {
        (0..file.len()).for_each(|length| assert!(read(&file[..length]).is_err()));
    }
}

#[test]
fn damage_gives_rows_or_an_error() {
    let mut samples = samples();
    samples.push(proto(18, &[3, 2], &bytes(12, &[0; 16])));
    cut_and_corrupt(&samples, |file| open(file, &Selection::default()));
}
