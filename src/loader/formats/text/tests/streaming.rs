//! Parts, shares and memory.

use super::With::*;
use super::*;
use crate::loader::formats::testing::{numbered_rows, peak_bytes, visit_rows};

fn counting(rows: u64) -> String {
    (0..rows)
        .map(|row| format!("{row},\"a\r\nb\",7\r\n\r\n"))
        .fold("x,note,y\r\n".into(), |a, b| a + &b)
}

fn shared(file: File, rank: u64, world: u64) -> Result<Box<dyn Source>> {
    open(file, &Selection { share: Share { rank, world }, ..selection(&[Columns(&["x"])]) })
}

#[test]
fn ranks_take_runs_that_make_up_the_file() {
    for (rows, world) in [(10, 3), (2, 5), (5000, 2)] {
        let mut all = Vec::new();
        for rank in 0..world {
            let source = shared(file_with(counting(rows).as_bytes()), rank, world);
            let share = numbered_rows(source, 1 + 2 * rank).unwrap();
            assert!(share.iter().map(|row| row.0).eq(Share { rank, world }.of(rows)));
            all.extend(share);
        }
        assert!(all.into_iter().eq((0..rows).map(|row| (row, vec![row as f64]))));
    }
}

#[test]
fn a_file_that_shrinks_after_it_was_counted_is_refused() {
    let file = file_with(counting(10).as_bytes());
    let source = shared(file.try_clone().unwrap(), 1, 2);
    file.set_len(counting(7).len() as u64).unwrap();
    assert!(
        testing::refusal(source).contains("changed while it was read: it now ends before row 7")
    );
}

#[test]
fn parts_are_parsed_in_any_order_and_outlive_the_source() {
    let mut source = source("1,2\n3,x\n5,6\n", &[]).unwrap();
    let parts: Vec<_> = std::iter::from_fn(|| source.next_part(1).unwrap()).collect();
    drop(source);
    let first_values = parts.into_iter().rev().map(|mut part| {
        let mut row = [[0; 8]; 2];
        part.reader.read(row.as_flattened_mut()).ok().map(|()| f64::from_ne_bytes(row[0]))
    });
    assert!(first_values.eq([Some(5.0), None, Some(1.0)]));
}

#[test]
fn a_line_end_split_between_two_reads_counts_once() {
    for padding in 0..5 {
        let text = " ".repeat(padding) + &"1,2\r\n".repeat(14_000) + "3";
        refuses(text, &[], "line 14001 (row 14000)");
    }
}

#[test]
fn memory_does_not_grow_with_the_file() {
    let peak = |rows: usize| {
        let line = format!("1,\"{}\"\n", "a".repeat(20_000));
        let file = file_with(format!("x,note\n{}", line.repeat(rows)).as_bytes());
        let mut count = 0;
        let ((), peak) = peak_bytes(|| {
            let mut source = shared(file, 0, 1).unwrap();
            let visit = |_, _: &[u8]| {
                count += 1;
                true
            };
            visit_rows(source.as_mut(), u64::MAX, visit).unwrap();
        });
        assert_eq!(count, rows);
        peak
    };
    assert!(peak(2500) <= peak(250) * 11 / 10);
}

#[test]
fn rows_longer_than_the_sample_are_read() {
    let line = |cell: &str| vec![cell; 70_000].join(";") + "\n";
    let rows = testing::rows(source(["Title\n".into(), line("name"), line("0,5")].concat(), &[]));
    assert_eq!(rows, Ok(vec![vec![0.5; 70_000]]));
}

#[test]
fn a_row_without_an_end_is_refused_at_the_limit() {
    let endless = |start: &str, filler: &str| {
        let text = start.to_owned() + &filler.repeat(records::RECORD_BYTES / filler.len() + 1);
        testing::refusal(source("1,2\n".repeat(1000) + &text, &[]))
    };
    assert!(endless("3,", "4444").contains("line 1001 does not end within 64 MiB"));
    assert!(
        endless("3,\"", "\n").contains("1001 opens a quote that is not closed within 65536 lines")
    );
    let unclosed = endless("3,\"", &("4".repeat(2000) + "\n"));
    assert!(unclosed.contains("line 1001 opens a quote that is not closed within 64 MiB"));
}

#[test]
fn too_many_columns_are_refused() {
    let source = source("7".to_owned() + &",".repeat(1 << 22), &[Delimiter(b',')]);
    assert!(testing::refusal(source).contains("more than 4194304 cells"));
}
