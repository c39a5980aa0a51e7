//! What rows each kind of column gives.

use arrow_array::types::*;
use arrow_array::{BooleanArray, Decimal128Array, LargeListArray, PrimitiveArray};
use half::f16;
use parquet::basic::Encoding;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::dtype::DType;
use crate::loader::formats::testing::{numbered_rows, rows};
use crate::loader::source::Share;

const NULL: f64 = f64::NAN;

#[test]
fn every_kind_of_list_gives_the_same_rows() {
    let expected = [[1.0, 2.0, 3.0, 4.0], [5.0, 6.0, 7.0, 8.0]];
    let large = LargeListArray::from_iter_primitive::<Float64Type, _, _>(
        expected.map(|row| Some(row.map(Some))),
    );
    let columns = [
        nest(counting(8), &[Some(4); 2]),
        Arc::new(large),
        fixed(counting(8), 4),
        nest(fixed(counting(8), 2), &[Some(2); 2]),
        fixed(nest(nest(counting(8), &[Some(2); 4]), &[Some(1); 4]), 2),
    ];
    for (form, column) in FORMS.into_iter().flat_map(|form| columns.clone().map(|c| (form, c))) {
        let found = rows(form.open(&[batch([("x", column)])], &Selection::default()));
        assert_eq!(found.unwrap(), expected, "{form:?}");
    }
}

#[test]
fn each_type_keeps_its_values_alone_and_beside_another() {
    fn case<T: ArrowPrimitiveType>(
        dtype: DType,
        ends: [T::Native; 2],
        as_f64: [f64; 2],
    ) -> (ArrayRef, DType, [f64; 2]) {
        (Arc::new(PrimitiveArray::<T>::from_iter_values(ends)), dtype, as_f64)
    }
    let decimals = |digits| {
        let array = Decimal128Array::from(vec![-125, 10]).with_precision_and_scale(digits, 2);
        (Arc::new(array.unwrap()) as ArrayRef, DType::F64, [-1.25, 0.1])
    };
    let cases = [
        case::<Int8Type>(DType::I8, [-128, 127], [-128.0, 127.0]),
        case::<Int16Type>(DType::I16, [-32768, 300], [-32768.0, 300.0]),
        case::<Int32Type>(DType::I32, [-70000, 1], [-70000.0, 1.0]),
        case::<Int64Type>(DType::I64, [i64::MIN, 1], [-(2_f64.powi(63)), 1.0]),
        case::<UInt8Type>(DType::U8, [150, 255], [150.0, 255.0]),
        case::<UInt16Type>(DType::U16, [1, 65535], [1.0, 65535.0]),
        case::<UInt32Type>(DType::U32, [1, u32::MAX], [1.0, 4294967295.0]),
        case::<UInt64Type>(DType::U64, [1, 1 << 63], [1.0, 2_f64.powi(63)]),
        case::<Float16Type>(DType::F16, [f16::NEG_ONE, f16::MAX], [-1.0, 65504.0]),
        case::<Float32Type>(DType::F32, [-0.5, 3e20], [-0.5, 3e20_f32.into()]),
        (Arc::new(BooleanArray::from(vec![true, false])), DType::U8, [1.0, 0.0]),
        decimals(5),
        decimals(15),
        decimals(25),
    ];
    for (form, (array, dtype, [a, b])) in
        FORMS.into_iter().flat_map(|form| cases.clone().map(|c| (form, c)))
    {
        let open = |batch| form.open(&[batch], &Selection::default());
        let list = open(batch([("x", fixed(array.clone(), 2))]));
        assert_eq!(list.as_ref().unwrap().layout().dtype, dtype, "{form:?}");
        assert_eq!(rows(list).unwrap(), [[a, b]], "{form:?}");
        let mixed = open(batch([("x", array), ("y", counting(2))]));
        assert_eq!(rows(mixed).unwrap(), [[a, 1.0], [b, 2.0]], "{form:?}");
    }
}

#[test]
fn every_codec_and_encoding_of_parquet_gives_the_same_rows() {
    let values = || (0..9000).map(|index| index * index % 1009 - 500);
    let expected: Vec<_> = values().map(f64::from).collect();
    let expected: Vec<_> = expected.chunks(4500).collect();
    let integers = |array: PrimitiveArray<Int32Type>| Arc::new(array) as ArrayRef;
    let (floats, integers) = (numbers(values().map(f64::from)), integers(values().collect()));
    let encoded =
        |encoding| WriterProperties::builder().set_dictionary_enabled(false).set_encoding(encoding);
    let compressed = |codec| WriterProperties::builder().set_compression(codec);
    let cases = [
        (&floats, encoded(Encoding::PLAIN)),
        (&floats, encoded(Encoding::BYTE_STREAM_SPLIT)),
        (&floats, encoded(Encoding::ALP)),
        (&integers, encoded(Encoding::DELTA_BINARY_PACKED)),
        (&floats, pages_of(1).set_dictionary_page_size_limit(64)),
        (&floats, compressed(Compression::GZIP(Default::default()))),
        (&floats, compressed(Compression::ZSTD(Default::default()))),
        (&floats, compressed(Compression::LZ4)),
    ];
    for (array, properties) in cases {
        let bytes = parquet(&[batch([("x", fixed(array.clone(), 4500))])], properties);
        assert_eq!(rows(open_parquet(file_with(&bytes), &Selection::default())).unwrap(), expected);
    }
}

#[test]
fn a_null_is_named_or_becomes_zero_in_its_place() {
    let inner = lists([Some(&[1.0, 2.0][..]), Some(&[3.0, 4.0]), Some(&[5.0, 6.0]), None]);
    let cases: [(RecordBatch, &str, &[&[f64]]); 5] = [
        (
            batch([("x", lists([Some(&[1.0, 2.0][..]), None, Some(&[3.0, 4.0])]))]),
            r#"row 1 of column "x" is null"#,
            &[&[1.0, 2.0], &[0.0, 0.0], &[3.0, 4.0]],
        ),
        (
            batch([("x", lists([None, Some(&[3.0, 4.0][..])]))]),
            r#"row 0 of column "x" is null"#,
            &[&[0.0, 0.0], &[3.0, 4.0]],
        ),
        (
            batch([("x", fixed(numbers([1.0, 2.0, 3.0, NULL]), 2))]),
            r#"row 1 of column "x" has a null at value 1"#,
            &[&[1.0, 2.0], &[3.0, 0.0]],
        ),
        (
            batch([("x", nest(inner, &[Some(2); 2]))]),
            r#"row 1 of column "x" has a null at value 2"#,
            &[&[1.0, 2.0, 3.0, 4.0], &[5.0, 6.0, 0.0, 0.0]],
        ),
        (
            batch([("a", counting(3)), ("b", numbers([4.0, 5.0, NULL]))]),
            r#"row 2 of column "b" is null"#,
            &[&[1.0, 4.0], &[2.0, 5.0], &[3.0, 0.0]],
        ),
    ];
    for (form, (batch, cause, zeroed)) in
        FORMS.into_iter().flat_map(|form| cases.clone().map(|c| (form, c)))
    {
        let batches = [batch];
        assert_refused(form.open(&batches, &Selection::default()), cause);
        assert_eq!(rows(form.open(&batches, &zeroing())).unwrap(), zeroed, "{form:?}");
    }
}

#[test]
fn a_ragged_row_is_named_wherever_it_is_and_whatever_makes_up_for_it() {
    for form in FORMS {
        for (row, length) in (1..8).flat_map(|row| [0, 1, 3, 4].map(|length| (row, length))) {
            let mut lengths = [Some(2); 9];
            (lengths[row], lengths[8]) = (Some(length), Some(4 - length));
            let batches = [batch([("x", nest(counting(18), &lengths))])];
            for selection in [Selection::default(), zeroing()] {
                assert_refused(
                    form.open(&batches, &selection),
                    &format!(r#"row {row} of column "x" has a list of"#),
                );
            }
        }
        let inner = nest(counting(8), &[2, 2, 1, 3].map(Some));
        let nested = [batch([("x", nest(inner, &[Some(2); 2]))])];
        let cause =
            r#"row 1 of column "x" has an inner list of length 1, but the first has length 2"#;
        assert_refused(form.open(&nested, &Selection::default()), cause);
    }
}

#[test]
fn lists_that_show_no_width_are_refused() {
    let cases = [
        (lists([]), "there are no rows"),
        (lists([None, None]), "every list is null"),
        (lists([None, Some(&[][..]), Some(&[1.0])]), r#"column "x": row 1 has an empty list"#),
        ((0..9).fold(counting(1), |inner, _| fixed(inner, 1)), "nests 9 lists, but the limit is 8"),
    ];
    for (form, (column, cause)) in
        FORMS.into_iter().flat_map(|form| cases.clone().map(|c| (form, c)))
    {
        assert_refused(form.open(&[batch([("x", column)])], &zeroing()), cause);
    }
}

#[test]
fn plain_columns_may_have_no_rows() {
    for form in FORMS {
        let empty = batch([("a", counting(0)), ("b", counting(0))]);
        assert_eq!(rows(form.open(&[empty], &Selection::default())), Ok(Vec::new()));
    }
}

#[test]
fn shares_go_by_row_group_or_batch() {
    let all = batch([("x", counting(10))]);
    let batches =
        [all.slice(0, 1), all.slice(1, 0), all.slice(1, 4), all.slice(5, 2), all.slice(7, 3)];
    for form in FORMS {
        let second = Selection { share: Share { rank: 1, world: 2 }, ..Selection::default() };
        let found = numbered_rows(form.open(&batches, &second), 2).unwrap();
        let found: Vec<_> = found.into_iter().map(|(number, _)| number).collect();
        let is_dealt = matches!(form, Form::CStream);
        assert_eq!(found, if is_dealt { &[1, 2, 3, 4, 7, 8, 9][..] } else { &[5, 6, 7, 8, 9] });
    }
}

#[test]
fn a_row_group_is_cut_at_its_pages_into_parts_that_read_in_any_order() {
    let bytes = parquet(&[batch([("x", fixed(counting(20), 2))])], pages_of(2));
    for (wanted_rows, ends) in [(1, &[2, 4, 6, 8, 10][..]), (5, &[4, 8, 10]), (10, &[10])] {
        let mut source = open_parquet(file_with(&bytes), &zeroing()).unwrap();
        let parts: Vec<_> = std::iter::from_fn(|| source.next_part(wanted_rows).unwrap()).collect();
        assert_eq!(parts.iter().map(|part| part.rows.end).collect::<Vec<_>>(), ends);
        for mut part in parts.into_iter().rev() {
            let mut row = [0; 16];
            part.reader.read(&mut row).unwrap();
            assert_eq!(row[..8], (2.0 * part.rows.start as f64 + 1.0).to_ne_bytes());
        }
    }
}

/// A column of `count` entries with the given list lengths inside, and the numbers that it stands
/// for. Each of `is_null` in turn says whether an entry is null.
fn holed(
    lengths: &[i32],
    count: usize,
    is_null: &mut dyn Iterator<Item = bool>,
) -> (ArrayRef, Vec<f64>) {
    let mut nulls: Vec<_> = is_null.take(count).collect();
    nulls[count / 2] = false;
    let Some((&length, inner)) = lengths.split_first() else {
        let value = |(index, &is_null)| if is_null { NULL } else { index as f64 + 1.0 };
        let values: Vec<_> = nulls.iter().enumerate().map(value).collect();
        return (numbers(values.clone()), values.into_iter().map(|value| value.max(0.0)).collect());
    };
    let lengths_here: Vec<_> = nulls.iter().map(|is_null| (!is_null).then_some(length)).collect();
    let (child, values) =
        holed(inner, lengths_here.iter().flatten().count() * length as usize, is_null);
    let span = lengths.iter().product::<i32>() as usize;
    let mut values = values.chunks(span);
    let entry =
        |&is_null: &bool| if is_null { vec![0.0; span] } else { values.next().unwrap().to_vec() };
    (nest(child, &lengths_here), nulls.iter().flat_map(entry).collect())
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(8),
        failure_persistence: None,
        ..ProptestConfig::with_cases(400)
    })]

    #[test]
    fn the_ranks_together_read_each_row_once(
        form in prop::sample::select(&FORMS[..]),
        lengths in prop::collection::vec(1..5, 0..4),
        nulls in prop::collection::vec(prop::bool::weighted(0.15), 1..20),
        (count, batch_rows) in (1..60_usize, 1..60_usize),
        (wanted_rows, world) in (1..12_u64, 1..4_u64),
    ) {
        let (column, values) = holed(&lengths, count, &mut nulls.into_iter().cycle());
        let all = batch([("x", column)]);
        let cut = |start| all.slice(start, batch_rows.min(count - start));
        let batches: Vec<_> = (0..count).step_by(batch_rows).map(cut).collect();
        let mut found = Vec::new();
        for rank in 0..world {
            let selection = Selection { share: Share { rank, world }, ..zeroing() };
            found.extend(numbered_rows(form.open(&batches, &selection), wanted_rows).unwrap());
        }
        found.sort_by_key(|(number, _)| *number);
        let expected = (0..).zip(values.chunks(values.len() / count).map(Vec::from));
        prop_assert_eq!(found, expected.collect::<Vec<_>>());
    }

    #[test]
    fn columns_whose_pages_end_at_different_rows_stay_in_step(
        page_bytes in 1..200_usize,
        wanted_rows in 1..50_u64,
    ) {
        let narrow = Arc::new((1..=100).collect::<PrimitiveArray<Int32Type>>());
        let holes = |row: u32| if row.is_multiple_of(3) { NULL } else { row.into() };
        let all = batch([("a", counting(100)), ("b", narrow), ("c", numbers((1..=100).map(holes)))]);
        let properties = pages_of(100).set_dictionary_enabled(false).set_data_page_size_limit(page_bytes);
        let source = open_parquet(file_with(&parquet(&[all], properties)), &zeroing());
        let row = |row: u32| (u64::from(row) - 1, vec![row.into(), row.into(), holes(row).max(0.0)]);
        prop_assert_eq!(numbered_rows(source, wanted_rows).unwrap(), (1..=100).map(row).collect::<Vec<_>>());
    }
}
