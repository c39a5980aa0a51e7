//! Weights that are packed once, for any number of runs.

use super::memory::Memory;
use super::{Call, Context, Plan, Stream};
use crate::dtype::DType;
use crate::error::Result;
use crate::ops::Operation;
use crate::ops::int8::{Pack, PackArgs, padded_width};
use crate::tensor::Tensor;

pub struct Packed {
    /// (n, k)
    pub w: Tensor,
    /// (n), int32
    pub sums: Tensor,
    _memory: Memory,
}

impl Packed {
    /// Waits for `stream`.
    ///
    /// # Safety
    /// `from` is valid memory, and `stream` is 0 or live.
    pub unsafe fn new(context: &Context, from: Tensor, stream: Stream) -> Result<Self> {
        Pack.check(&PackArgs { from, copy: None, sums: None })?;
        let (rows, width) = (from.shape()[0], from.shape()[1]);
        let pitch = padded_width(width);
        let memory = Memory::new(context, (rows * (pitch + 4)) as u64)?;
        let w = context.rows_at(from.name, memory.address(), from.dtype, [rows, width], pitch)?;
        let after = memory.address() + (rows * pitch) as usize;
        let sums = context.vector_at(from.name, after, DType::I32, rows)?;
        let args = PackArgs { from, copy: Some(w), sums: Some(sums) };
        let call = Call { args, workspace: 0, workspace_bytes: 0, report: 0, tag: 0 };
        // SAFETY: the caller vouches for `from` and the stream, and the rest was allocated above.
        unsafe { Plan::new(context, Pack)?.run_and_wait(&call, stream) }?;
        Ok(Self { w, sums, _memory: memory })
    }
}
