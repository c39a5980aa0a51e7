//! Files of arrays. Each reader says where its array lies, and `stored` reads the rows.

mod gather;
mod input;
mod names;
pub mod npy;
pub mod pytorch;
pub mod safetensors;
mod stored;
pub mod tensor_proto;
#[cfg(test)]
mod testing;

use std::ops::Range;

use crate::dtype::DType;
use crate::error::{Error, Result, ensure};
use crate::loader::source::{Layout, Part, Rows, Selection, Source};

const MAX_DIMENSIONS: usize = 64;
/// An array of up to this many elements may be made by repeating any few.
const FREELY_REPEATED: u64 = 1 << 24;

/// An array whose first axis counts the rows. Its size in bytes, and a row's, fit in an `i64`.
#[derive(Clone, Copy)]
struct Matrix {
    dtype: DType,
    rows: u64,
    width: u64,
}

impl Matrix {
    fn new(dtype: DType, shape: &[u64]) -> Result<Self> {
        ensure!(BadSource: !shape.is_empty(), "the array is a single number, not rows");
        ensure!(
            BadSource: shape.len() <= MAX_DIMENSIONS,
            "the array has more than {MAX_DIMENSIONS} dimensions"
        );
        let bytes = shape.iter().try_fold(dtype.size(), |bytes, &n| bytes.checked_mul(n.max(1)));
        ensure!(
            BadSource: bytes.is_some_and(|bytes| bytes <= i64::MAX as u64),
            "the shape {shape:?} is larger than any file"
        );
        let (rows, width) = (shape[0], shape[1..].iter().product());
        ensure!(BadSource: width > 0, "the shape is {shape:?}, so a row has no values");
        Ok(Self { dtype, rows, width })
    }

    fn elements(self) -> u64 {
        self.rows * self.width
    }

    fn row_bytes(self) -> u64 {
        self.width * self.dtype.size()
    }

    /// Refuses data that is not exactly the array's size.
    fn check_bytes(self, present: u64) -> Result<()> {
        let needed = self.rows * self.row_bytes();
        let cause = if present < needed { "is cut short" } else { "goes on past the array" };
        ensure!(
            BadSource: present == needed,
            "the data {cause}: {} rows of {} {} take {needed} bytes, but there are {present}",
            self.rows, self.width, self.dtype
        );
        Ok(())
    }

    /// Refuses a vast array that is made of few `stored` elements.
    fn check_repeats(self, stored: u64) -> Result<()> {
        let Self { rows, width, .. } = self;
        ensure!(
            BadSource: rows.max(width) <= stored || rows.max(1) * width <= FREELY_REPEATED,
            "the shape claims {rows} rows of {width} values, but only {stored} values are stored"
        );
        Ok(())
    }

    /// The share's rows, in parts of at least `least_rows` but for the last. `reader` is asked for
    /// each part in order.
    fn source(
        self,
        selection: &Selection,
        least_rows: u64,
        reader: impl FnMut(Range<u64>) -> Result<Box<dyn Rows>> + Send + 'static,
    ) -> Box<dyn Source> {
        let left = selection.share.of(self.rows);
        let rows = Some(left.end - left.start);
        let layout = Layout { dtype: self.dtype, width: self.width, rows };
        Box::new(Parts { layout, left, least_rows, reader })
    }
}

struct Parts<F> {
    layout: Layout,
    left: Range<u64>,
    least_rows: u64,
    reader: F,
}

impl<F: FnMut(Range<u64>) -> Result<Box<dyn Rows>> + Send> Source for Parts<F> {
    fn layout(&self) -> Layout {
        self.layout.clone()
    }

    fn next_part(&mut self, wanted_rows: u64) -> Result<Option<Part>> {
        if self.left.is_empty() {
            return Ok(None);
        }
        let end = self.left.start.saturating_add(wanted_rows.max(self.least_rows));
        let rows = self.left.start..end.min(self.left.end);
        self.left.start = rows.end;
        Ok(Some(Part { reader: (self.reader)(rows.clone())?, rows }))
    }
}

fn bad(message: impl Into<String>) -> Error {
    Error::BadSource(message.into())
}

fn unread_type(name: impl std::fmt::Display) -> Error {
    bad(format!(
        "the type is {name}, but only bool, integers, floats of 16 to 64 bits, complex64 and \
         complex128 are read"
    ))
}
