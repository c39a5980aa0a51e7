//! Host memory as a source. The first axis counts the rows, and the others are flattened.

use std::ops::Range;
use std::ptr;

use super::source::{Layout, Part, Rows, Share, Source};
use crate::error::{Result, ensure};
use crate::tensor::Tensor;

#[derive(Clone)]
pub struct HostRows {
    tensor: Tensor,
    share_rows: u64,
    unread: Range<u64>,
    /// From this axis on, the elements follow one another in memory.
    dense_from: usize,
}

impl HostRows {
    /// # Safety
    /// The host can read the tensor for as long as the result or any of its parts is read.
    pub unsafe fn new(tensor: Tensor, share: Share) -> Result<Self> {
        let (name, shape) = (tensor.name, tensor.shape());
        ensure!(!shape.is_empty(), "{name} has rank 0, but its first axis must count the rows");
        let is_dense = |&axis: &usize| {
            shape[axis] == 1 || tensor.strides()[axis] == shape[axis + 1..].iter().product::<i64>()
        };
        let dense_from = shape.len() - (0..shape.len()).rev().take_while(is_dense).count();
        let unread = share.of(shape[0] as u64);
        Ok(Self { tensor, share_rows: unread.end - unread.start, unread, dense_from })
    }

    pub fn is_dense(&self) -> bool {
        self.dense_from == 0
    }

    /// Fills `into` with what lies along `axis` and those after it, from `address` on.
    fn gather(&self, axis: usize, address: usize, into: &mut [u8]) {
        let from = ptr::with_exposed_provenance(address);
        if axis >= self.dense_from {
            // SAFETY: these elements are dense and within the tensor, which `new` was vouched for.
            return unsafe { ptr::copy_nonoverlapping(from, into.as_mut_ptr(), into.len()) };
        }
        let step = self.tensor.strides()[axis] as isize * self.tensor.dtype.size() as isize;
        let (bytes, is_last) = (self.slice_bytes(axis), axis + 1 >= self.dense_from);
        // SAFETY: what lies at each step is then dense, and within the tensor.
        unsafe {
            match bytes {
                4 if is_last => pick::<4>(from, step, into),
                8 if is_last => pick::<8>(from, step, into),
                _ => into.chunks_exact_mut(bytes).zip(0..).for_each(|(slice, index)| {
                    self.gather(axis + 1, address.wrapping_add_signed(index * step), slice);
                }),
            }
        }
    }

    /// The dense size of what one index of `axis` holds.
    fn slice_bytes(&self, axis: usize) -> usize {
        let elements: i64 = self.tensor.shape()[axis + 1..].iter().product();
        elements as usize * self.tensor.dtype.size() as usize
    }

    fn take(&mut self, count: u64) -> Range<u64> {
        let first = self.unread.start;
        self.unread.start = self.unread.end.min(first + count);
        first..self.unread.start
    }
}

/// Copies the usual elements without a call for each.
///
/// # Safety
/// `N` bytes can be read at each step.
unsafe fn pick<const N: usize>(from: *const u8, step: isize, into: &mut [u8]) {
    for (element, index) in into.as_chunks_mut::<N>().0.iter_mut().zip(0..) {
        // SAFETY: the caller vouches for the bytes, and an array of them needs no alignment.
        *element = unsafe { from.wrapping_offset(index * step).cast::<[u8; N]>().read() };
    }
}

impl Source for HostRows {
    fn layout(&self) -> Layout {
        let width = self.tensor.shape()[1..].iter().product::<i64>() as u64;
        Layout { dtype: self.tensor.dtype, width, rows: Some(self.share_rows) }
    }

    fn next_part(&mut self, wanted_rows: u64) -> Result<Option<Part>> {
        let rows = self.take(wanted_rows);
        let reader = Box::new(Self { unread: rows.clone(), ..self.clone() });
        Ok((!rows.is_empty()).then_some(Part { rows, reader }))
    }
}

impl Rows for HostRows {
    fn read(&mut self, into: &mut [u8]) -> Result<()> {
        let row_bytes = self.slice_bytes(0);
        let rows = self.take((into.len() / row_bytes) as u64);
        let offset = rows.start as i64 * self.tensor.strides()[0] * self.tensor.dtype.size() as i64;
        let into = &mut into[..(rows.end - rows.start) as usize * row_bytes];
        self.gather(0, self.tensor.address.wrapping_add_signed(offset as isize), into);
        Ok(())
    }
}
