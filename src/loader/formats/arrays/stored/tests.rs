use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::loader::formats::arrays::testing::assert_refused;
use crate::loader::formats::testing::{file_with, numbered_rows, peak_bytes, rows, visit_rows};
use crate::loader::source::Share;

fn input_of(bytes: &[u8]) -> Input {
    Input::new(file_with(bytes)).unwrap()
}

/// A file of zeros, which takes no room on disk.
fn zeros(length: u64) -> Input {
    let file = file_with(&[]);
    file.set_len(length).unwrap();
    Input::new(file).unwrap()
}

fn view(dtype: DType, input: &Input, offset: u64, axes: &[(u64, u64)]) -> Stored {
    let (shape, strides) = axes.iter().copied().unzip();
    Stored {
        order: Order::Strided { offset, strides },
        ..Stored::plain(dtype, shape, 0..input.length)
    }
}

/// Compares every byte of a view with what indexing gives.
fn check_view(dtype: DType, offset: u64, axes: &[(u64, u64)], wanted_rows: u64) {
    let size = dtype.size() as usize;
    let indices = axes.iter().fold(vec![offset], |starts, &(count, stride)| {
        starts.iter().flat_map(|start| (0..count).map(move |n| start + n * stride)).collect()
    });
    let length = (*indices.last().unwrap() as u32 + 1) * size as u32;
    let bytes: Vec<_> = (0..length).map(|n| (n.wrapping_mul(0x9e37_79b1) >> 24) as u8).collect();
    let input = input_of(&bytes);
    let mut source = view(dtype, &input, offset, axes).open(input, &Selection::default()).unwrap();
    let mut got = Vec::new();
    let gather_row = |_, row: &[u8]| {
        got.extend_from_slice(row);
        true
    };
    visit_rows(source.as_mut(), wanted_rows, gather_row).unwrap();
    let expected = indices.iter().flat_map(|&index| &bytes[index as usize * size..][..size]);
    assert!(got.iter().eq(expected), "{dtype} {axes:?} in parts of {wanted_rows}");
}

proptest! {
    #![proptest_config(Config {
        cases: 200,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn any_strides_give_what_indexing_gives(
        dtype in prop::sample::select(&[DType::U8, DType::F16, DType::F32, DType::F64, DType::C128]),
        offset in 0..5_u64,
        axes in prop::collection::vec((1..9_u64, prop_oneof![0..4_u64, 0..70_u64, 0..3000_u64]), 1..5),
        wanted_rows in 1..12_u64,
    ) {
        check_view(dtype, offset, &axes, wanted_rows);
    }
}

#[test]
fn views_larger_than_the_window_are_read_in_pieces() {
    let views: [&[(u64, u64)]; 6] = [
        &[(5001, 1), (31, 5001)],
        &[(331, 1), (403, 331)],
        &[(301, 1), (19, 301), (23, 19 * 301)],
        &[(7, 40_002), (20_001, 2)],
        &[(40, 3000), (1000, 1)],
        &[(300, 3), (150, 900), (3, 1)],
    ];
    for axes in views {
        for wanted_rows in [1, 50, 20_000] {
            check_view(DType::F64, 3, axes, wanted_rows);
        }
    }
}

#[test]
fn shares_have_every_row_once_and_under_its_own_number() {
    let input = input_of(&Vec::from_iter(0..200));
    let shares = (0..7).flat_map(|rank| {
        let selection = Selection { share: Share { rank, world: 7 }, ..Selection::default() };
        let stored = view(DType::U8, &input, 0, &[(100, 1), (2, 100)]);
        numbered_rows(stored.open(input.clone(), &selection), 4).unwrap()
    });
    assert!(shares.eq((0..100).map(|row| (row, vec![row as f64, row as f64 + 100.0]))));
}

/// The heap that reading a part of 4 rows takes, beyond the buffer that it is read into.
fn heap_for_a_part(order: Order, rows: u64, width: u64) -> usize {
    let input = zeros(rows * width * 8);
    let stored = Stored { order, ..Stored::plain(DType::F64, vec![rows, width], 0..input.length) };
    let mut into = vec![1; 4 * width as usize * 8];
    let read = || {
        let mut source = stored.open(input, &Selection::default())?;
        source.next_part(4)?.unwrap().reader.read(&mut into)
    };
    let (outcome, peak) = peak_bytes(read);
    assert!(outcome.is_ok() && !into.contains(&1));
    peak
}

#[test]
fn dense_rows_go_straight_into_the_buffer() {
    assert!(heap_for_a_part(Order::RowMajor, 1000, 1 << 16) < 1024);
}

#[test]
fn column_major_rows_take_no_more_memory_from_a_longer_file() {
    let [short, long] = [1000, 10_000].map(|rows| heap_for_a_part(Order::ColumnMajor, rows, 1000));
    assert_eq!(short, long);
    assert!(heap_for_a_part(Order::ColumnMajor, 64, 1 << 16) < 17 << 20);
}

#[test]
fn a_row_beyond_four_gibibytes_is_found() {
    use std::os::unix::fs::FileExt;
    let input = zeros(1 << 33);
    input.file().write_all_at(&[7, 9], (1 << 32) + 5).unwrap();
    let stored = view(DType::U8, &input, 5, &[(2, 1 << 32), (2, 1)]);
    assert_eq!(rows(stored.open(input, &Selection::default())).unwrap(), [[0.0; 2], [7.0, 9.0]]);
}

#[test]
fn a_file_that_shrinks_is_an_error_that_names_the_row() {
    let input = zeros(100);
    let source =
        view(DType::U8, &input, 0, &[(10, 10), (10, 1)]).open(input.clone(), &Selection::default());
    input.file().set_len(65).unwrap();
    assert_refused(|| source, "from row 6: the file has shrunk from 100 bytes");
}

#[test]
fn a_view_stays_within_its_storage_and_repeats_within_reason() {
    let cases: [(u64, &[_], &str); 7] = [
        (1, &[(2, 3), (3, 1)], "reaches past the 6 values"),
        (u64::MAX, &[(1, 1), (2, 1)], "reaches past"),
        (0, &[(3, 1 << 63), (2, 1)], "reaches past"),
        (0, &[(1 << 40, 0), (2, 1)], "only 6 values are stored"),
        (0, &[(2, 1), (1 << 40, 0)], "only 6 values are stored"),
        (0, &[(0, 1), (1 << 40, 1)], "only 6 values are stored"),
        (0, &[(1 << 32, 0), (1 << 32, 0)], "larger than any file"),
    ];
    for (offset, axes, cause) in cases {
        let input = zeros(24);
        let stored = view(DType::F32, &input, offset, axes);
        assert_refused(|| stored.open(input, &Selection::default()), cause);
    }
}

#[test]
fn a_stride_that_is_never_taken_may_be_anything() {
    check_view(DType::F64, 0, &[(1, u64::MAX), (3, 1), (1, u64::MAX)], 2);
    let input = zeros(0);
    let stored = view(DType::F64, &input, u64::MAX, &[(0, u64::MAX), (3, u64::MAX)]);
    assert!(rows(stored.open(input, &Selection::default())).unwrap().is_empty());
}
