//! Memory that one of the library's own objects holds.

use super::{Context, MemoryKind};
use crate::dtype::DType;
use crate::error::Result;
use crate::tensor::{Name, Tensor};

/// Dropping it waits for the work on the device, so runs that were enqueued keep what they read.
pub struct Memory {
    context: Context,
    kind: MemoryKind,
    address: usize,
}

impl Memory {
    pub fn new(context: &Context, bytes: u64) -> Result<Self> {
        Self::of_kind(context, MemoryKind::Device, bytes)
    }

    pub fn of_kind(context: &Context, kind: MemoryKind, bytes: u64) -> Result<Self> {
        let address = context.device().allocate(kind, bytes.max(1))?;
        Ok(Self { context: context.clone(), kind, address })
    }

    pub fn address(&self) -> usize {
        self.address
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: the address came from `allocate`, and a driver ends its work before it frees.
        // There is no one to tell of a failure.
        let _ = unsafe { self.context.device().release(self.kind, self.address) };
    }
}

impl Context {
    /// Device memory as rows that are dense and `pitch` elements apart.
    pub fn rows_at(
        &self,
        name: Name,
        address: usize,
        dtype: DType,
        shape: [i64; 2],
        pitch: i64,
    ) -> Result<Tensor> {
        let place = self.device().place(MemoryKind::Device);
        Tensor::new(name, address, place, dtype, &shape, &[pitch, 1])
    }

    pub(super) fn vector_at(
        &self,
        name: Name,
        address: usize,
        dtype: DType,
        length: i64,
    ) -> Result<Tensor> {
        Ok(self.rows_at(name, address, dtype, [length, 1], 1)?.spread(length))
    }
}
