//! Which columns are read.

use arrow_array::{Date32Array, StringArray, StringViewArray, StructArray};

use super::*;
use crate::loader::formats::testing::rows;

fn mixed() -> RecordBatch {
    let point = StructArray::try_from(vec![("u", counting(2))]).unwrap();
    batch([
        ("name", Arc::new(StringArray::from(vec!["a", "b"]))),
        ("note", Arc::new(StringViewArray::from(vec!["too long to be held in a view", ""]))),
        ("point", Arc::new(point)),
        ("day", Arc::new(Date32Array::from(vec![1, 2]))),
        ("x", fixed(counting(4), 2)),
        ("a", numbers([5.0, 6.0])),
        ("b", numbers([7.0, 8.0])),
    ])
}

#[test]
fn columns_picks_by_name_and_in_order_past_any_other_type() {
    for form in FORMS {
        let read = |names| rows(form.open(&[mixed()], &naming(names))).unwrap();
        assert_eq!(read(&["x"]), [[1.0, 2.0], [3.0, 4.0]]);
        assert_eq!(read(&["b", "a", "b"]), [[7.0, 5.0, 7.0], [8.0, 6.0, 8.0]]);
    }
}

#[test]
fn doubt_is_an_error_that_lists_the_columns() {
    let cases: [(&[usize], &[&str], &str); 7] = [
        (&[0, 5], &[], r#"choose with columns from "name" (text), "a" (float64)"#),
        (&[4, 5], &[], r#"choose with columns from "x" (list of float64), "a" (float64)"#),
        (&[2, 3], &[], r#""point" (struct"#),
        (&[3, 5], &["day"], r#"columns names "day" (date"#),
        (&[4, 5], &["x", "x"], "but a row is one list of numbers"),
        (&[5, 6], &["c"], r#"no column is called "c": there are "a" (float64), "b" (float64)"#),
        (&[5, 5], &["a"], r#"2 columns are called "a""#),
    ];
    for (form, (kept, names, cause)) in FORMS.into_iter().flat_map(|form| cases.map(|c| (form, c)))
    {
        assert_refused(form.open(&[mixed().project(kept).unwrap()], &naming(names)), cause);
    }
}

#[test]
fn a_long_listing_starts_with_the_odd_columns() {
    let pixels = (0..100).map(|index| (format!("p{index}"), counting(2)));
    let wide =
        RecordBatch::try_from_iter(pixels.chain([("label".into(), mixed().column(0).clone())]));
    let batches = [wide.unwrap()];
    assert_refused(Form::CStream.open(&batches, &naming(&[])), r#"from "label" (text), "p0""#);
    assert_refused(Form::CStream.open(&batches, &naming(&[])), r#""p8" (float64) and 91 more"#);
}

#[test]
fn the_index_of_pandas_is_not_data_unless_it_is_named() {
    let frame =
        batch([("a", counting(1)), ("id", numbers([7.0])), ("__index_level_1__", numbers([9.0]))]);
    let pandas = r#"{"index_columns": ["id", {"kind": "range"}]}"#;
    let metadata = std::collections::HashMap::from([("pandas".to_owned(), pandas.to_owned())]);
    let schema = frame.schema().as_ref().clone().with_metadata(metadata);
    let batches = [frame.with_schema(Arc::new(schema)).unwrap()];
    for form in FORMS {
        assert_eq!(rows(form.open(&batches, &naming(&[]))).unwrap(), [[1.0]], "{form:?}");
        assert_eq!(rows(form.open(&batches, &naming(&["id"]))).unwrap(), [[7.0]]);
    }
}
