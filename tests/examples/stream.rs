//! The example that streams a Parquet file.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::types::Float64Type;
use arrow_array::{ArrayRef, ListArray, RecordBatch, StringArray};
use parquet::arrow::ArrowWriter;

use crate::{outputs, support};

/// Each of `rows` in the column `x`, beside a column of text.
fn parquet_file(name: &str, rows: &[[f64; 3]]) -> PathBuf {
    let lists = rows.iter().map(|row| Some(row.map(Some)));
    let x: ArrayRef = Arc::new(ListArray::from_iter_primitive::<Float64Type, _, _>(lists));
    let label: ArrayRef = Arc::new(StringArray::from(vec!["a"; rows.len()]));
    let table = RecordBatch::try_from_iter([("x", x), ("label", label)]).unwrap();
    let path = support::scratch().join(name);
    let mut writer =
        ArrowWriter::try_new(File::create(&path).unwrap(), table.schema(), None).unwrap();
    writer.write(&table).unwrap();
    writer.close().unwrap();
    path
}

#[test]
fn it_streams_every_row_prints_each_stage_and_names_a_bad_row() {
    let program = support::build("examples_c/stream.c");
    let mut rows = vec![[1.0, 2.0, 2.0]; 1000];
    rows[999] = [3.0, 4.0, 0.0];
    for output in outputs(&program, &[&parquet_file("rows.parquet", &rows), Path::new("x")]) {
        let lines = ["1000 rows of 3 values", "2 qubits", "row 999 starts with 0.6000, 0.8000"];
        for words in lines.into_iter().chain(["reading", "copying to", "at once"]) {
            assert_eq!(output.matches(words).count(), 2, "{words} in {output}");
        }
    }
    rows[701] = [0.0; 3];
    let file = parquet_file("zero.parquet", &rows);
    let failed = support::run(support::program(&program, None).arg(file).arg("x"));
    assert!(failed.stderr.contains("zero.parquet: row 701 has zero norm"), "{failed:?}");
}
