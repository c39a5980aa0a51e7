//! The rows of an array whose elements lie in a file at fixed steps.

use std::ops::Range;
use std::sync::Arc;

use super::Matrix;
use super::gather::gather;
use super::input::Input;
use crate::dtype::DType;
use crate::error::{Result, ensure};
use crate::loader::source::{Rows, Selection, Source};

/// Column-major data takes a read for each column, so rows are read ahead until a read has this much.
const COLUMN_BYTES: u64 = 512;
/// The most that a part reads ahead.
const AHEAD_BYTES: u64 = 16 << 20;

pub enum Order {
    RowMajor,
    ColumnMajor,
    /// In elements, with a stride for each axis. Only such an array may leave bytes unused.
    Strided {
        offset: u64,
        strides: Vec<u64>,
    },
}

pub struct Stored {
    pub dtype: DType,
    pub shape: Vec<u64>,
    /// Within the file.
    pub bytes: Range<u64>,
    pub order: Order,
    pub is_big_endian: bool,
    /// Whether the real and the imaginary parts of floats are stored with the other sign.
    pub negated: [bool; 2],
}

impl Stored {
    /// Row-major and little-endian.
    pub fn plain(dtype: DType, shape: Vec<u64>, bytes: Range<u64>) -> Self {
        let order = Order::RowMajor;
        Self { dtype, shape, bytes, order, is_big_endian: false, negated: [false; 2] }
    }

    pub fn open(self, input: Input, selection: &Selection) -> Result<Box<dyn Source>> {
        let matrix = Matrix::new(self.dtype, &self.shape)?;
        let size = self.dtype.size();
        let (offset, strides) = self.checked_strides(matrix)?;
        matrix.check_repeats((self.bytes.end - self.bytes.start) / size)?;

        // A stride that is never taken may be any number.
        let step = |count, stride| if count > 1 && matrix.rows > 0 { stride * size } else { 0 };
        let axes: Vec<_> = self.shape.iter().zip(strides).map(|(&n, s)| (n, step(n, s))).collect();
        let row_step = axes[0].1;
        let is_by_column = row_step > 0 && axes.iter().any(|&(_, step)| step > row_step);
        let ahead_rows = match is_by_column {
            true => (COLUMN_BYTES / row_step).min(AHEAD_BYTES / matrix.row_bytes()),
            false => 0,
        };

        let start = self.bytes.start + offset * size;
        let array = Arc::new(Array { stored: self, input, matrix, start, axes, ahead_rows });
        Ok(matrix.source(selection, ahead_rows, move |rows| {
            Ok(Box::new(Reader { array: array.clone(), rows, ahead: Vec::new(), taken: 0 }))
        }))
    }

    /// The offset and strides, once every element is known to lie within `bytes`.
    fn checked_strides(&self, matrix: Matrix) -> Result<(u64, Vec<u64>)> {
        let present = self.bytes.end - self.bytes.start;
        let Order::Strided { offset, strides } = &self.order else {
            matrix.check_bytes(present)?;
            let stride = |axis: usize| match self.order {
                Order::ColumnMajor => self.shape[..axis].iter().product::<u64>(),
                _ => self.shape[axis + 1..].iter().product(),
            };
            return Ok((0, (0..self.shape.len()).map(stride).collect()));
        };
        let shape = &self.shape;
        ensure!(
            BadSource: strides.len() == shape.len(),
            "there are {} strides for {} dimensions", strides.len(), shape.len()
        );
        if matrix.rows == 0 {
            return Ok((0, strides.clone()));
        }
        let reaches = shape.iter().zip(strides).map(|(n, stride)| stride.saturating_mul(n - 1));
        let stored = present / self.dtype.size();
        ensure!(
            BadSource: reaches.fold(*offset, u64::saturating_add) < stored,
            "the shape {shape:?}, with strides {strides:?} and offset {offset}, reaches past the \
             {stored} values that are stored"
        );
        Ok((*offset, strides.clone()))
    }

    /// Turns elements as they are stored into the host's.
    fn convert(&self, elements: &mut [u8]) {
        let part = self.dtype.part().size() as usize;
        let parts = self.dtype.size() as usize / part;
        for index in (0..parts).filter(|&index| self.negated[index]) {
            let sign = index * part + if self.is_big_endian { 0 } else { part - 1 };
            elements.chunks_exact_mut(parts * part).for_each(|element| element[sign] ^= 0x80);
        }
        if self.is_big_endian != cfg!(target_endian = "big") {
            match part {
                2 => reverse_each::<2>(elements),
                4 => reverse_each::<4>(elements),
                8 => reverse_each::<8>(elements),
                _ => {}
            }
        }
    }
}

fn reverse_each<const SIZE: usize>(bytes: &mut [u8]) {
    bytes.as_chunks_mut::<SIZE>().0.iter_mut().for_each(|value| value.reverse());
}

/// What the parts of a source share.
struct Array {
    stored: Stored,
    input: Input,
    matrix: Matrix,
    /// Where the first element is.
    start: u64,
    /// The count and the step in bytes of each axis, the rows' first.
    axes: Vec<(u64, u64)>,
    ahead_rows: u64,
}

impl Array {
    /// Fills `into` from the front of `rows`, and takes those rows off it.
    fn read(&self, rows: &mut Range<u64>, into: &mut [u8]) -> Result<()> {
        let mut axes = self.axes.clone();
        axes[0].0 = into.len() as u64 / self.matrix.row_bytes();
        let position = self.start + rows.start * axes[0].1;
        gather(&self.input, position, self.matrix.dtype.size(), &axes, into)
            .map_err(|error| error.within(format_args!("from row {}", rows.start)))?;
        self.stored.convert(into);
        rows.start += axes[0].0;
        Ok(())
    }
}

struct Reader {
    array: Arc<Array>,
    /// Those not yet read from the file.
    rows: Range<u64>,
    ahead: Vec<u8>,
    /// The bytes of `ahead` that have been given out.
    taken: usize,
}

impl Rows for Reader {
    fn read(&mut self, mut into: &mut [u8]) -> Result<()> {
        while !into.is_empty() {
            if self.taken == self.ahead.len() {
                let rows = self.array.ahead_rows.min(self.rows.end - self.rows.start);
                let bytes = (rows * self.array.matrix.row_bytes()) as usize;
                if into.len() >= bytes {
                    return self.array.read(&mut self.rows, into);
                }
                self.ahead.resize(bytes, 0);
                self.array.read(&mut self.rows, &mut self.ahead)?;
                self.taken = 0;
            }
            let ready = &self.ahead[self.taken..];
            let (now, later) = into.split_at_mut(ready.len().min(into.len()));
            now.copy_from_slice(&ready[..now.len()]);
            self.taken += now.len();
            into = later;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests;
