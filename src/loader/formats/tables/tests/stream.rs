//! What a C stream's producer sees, and what it may do.

use arrow_schema::ArrowError;

use super::*;
use crate::loader::formats::testing::rows;

#[test]
fn a_producers_failure_reaches_every_rank_with_its_words() {
    let good = batch([("x", counting(2))]);
    for rank in 0..2 {
        let items = [Ok(good.clone()), Err(ArrowError::ComputeError("the disk is gone".into()))];
        let selection =
            Selection { share: crate::loader::source::Share { rank, world: 2 }, ..zeroing() };
        let message = rows(c_stream(RecordBatchIterator::new(items, good.schema()), &selection));
        let message = message.unwrap_err().to_string();
        assert!(
            message.starts_with("after 2 rows") && message.contains("the disk is gone"),
            "{message}"
        );
    }
}

#[test]
fn the_stream_is_released_once_however_it_ends_and_parts_outlive_it() {
    let alive = Arc::new(());
    let open = |selection: &Selection| {
        let (good, alive) = (batch([("x", counting(1))]), alive.clone());
        let schema = good.schema();
        let endless = std::iter::repeat((good, alive)).map(|(batch, _)| Ok(batch));
        c_stream(RecordBatchIterator::new(endless, schema), selection)
    };
    assert!(open(&naming(&["y"])).is_err());
    assert_eq!(Arc::strong_count(&alive), 1);
    let mut source = open(&naming(&["x"])).unwrap();
    let mut part = source.next_part(1).unwrap().unwrap();
    assert_eq!(Arc::strong_count(&alive), 2);
    drop(source);
    assert_eq!(Arc::strong_count(&alive), 1);
    let mut row = [0; 8];
    part.reader.read(&mut row).unwrap();
    assert_eq!(row, 1_f64.to_ne_bytes());
}

#[test]
fn a_null_or_released_stream_is_refused() {
    let mut released = FFI_ArrowArrayStream::empty();
    for (stream, cause) in [(std::ptr::null_mut(), "is NULL"), (&raw mut released, "released")] {
        // SAFETY: the pointer is null, or a stream.
        assert_refused(unsafe { open_stream(stream.cast(), &zeroing()) }, cause);
    }
}
