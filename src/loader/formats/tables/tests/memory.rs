//! Memory follows the page or the piece, not the row group or the batch.

use super::*;
use crate::loader::formats::testing::{peak_bytes, visit_rows};

#[test]
fn one_group_ten_times_as_long_takes_the_same_memory() {
    for form in FORMS.into_iter().filter(|form| !matches!(form, Form::CStream)) {
        let peak = |rows: u32| {
            let values = numbers((0..rows * 512).map(|index| f64::from(index % 1000)));
            let file = file_with(&form.write(&[batch([("x", fixed(values, 512))])]));
            let open = if matches!(form, Form::Parquet(..)) { open_parquet } else { open_ipc };
            let read = || visit_rows(open(file, &zeroing())?.as_mut(), 16, |_, _| true);
            let (outcome, peak) = peak_bytes(read);
            outcome.unwrap();
            peak
        };
        let (short, long) = (peak(100), peak(1000));
        assert!(long <= short + short / 10, "{form:?}: {short} and {long} bytes");
    }
}
