//! Batches that are handed over, and the shelf to which their buffers come back.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, Weak};

use super::pool::{Buffer, Pool};
use crate::backend::{Context, MemoryKind, Stream};
use crate::error::{Error, Result};
use crate::tensor::Tensor;
use crate::unwind::lock;

/// Beyond these, a buffer that comes back goes to the context.
const SHELVED_BUFFERS: usize = 4;

/// One loader's idle buffers for states, oldest first.
pub struct Shelf {
    idle: Mutex<VecDeque<Buffer>>,
    pool: Arc<Pool>,
    bytes: u64,
}

struct States {
    context: Context,
    /// Its first fence is the end of the encoding. Absent only while it is dropped.
    buffer: Mutex<Option<Buffer>>,
    shelf: Weak<Shelf>,
}

/// One holder's claim on some states. The buffer is reused after every holder's stream.
pub struct Batch {
    pub first_row: u64,
    pub tensor: Tensor,
    states: Arc<States>,
    /// Absent once it is released.
    stream: Option<Stream>,
}

impl Shelf {
    pub fn new(pool: &Arc<Pool>, bytes: u64) -> Arc<Self> {
        Arc::new(Self { idle: Mutex::default(), pool: Arc::clone(pool), bytes })
    }

    /// A buffer that `stream`, which is the loader's own, may write.
    pub fn take(&self, stream: Stream) -> Result<Buffer> {
        let oldest = |spare: usize| {
            let mut idle = lock(&self.idle);
            (idle.len() > spare).then(|| idle.pop_front()).flatten()
        };
        // On a GPU the last one back is left to its consumer's stream, beside which encoding can run.
        if let Some(buffer) = oldest(self.pool.context().is_gpu().into()) {
            return buffer.reused_on(stream);
        }
        match self.pool.take(MemoryKind::Device, self.bytes, stream) {
            Err(full @ Error::OutOfMemory(_)) => oldest(0).ok_or(full)?.reused_on(stream),
            outcome => outcome,
        }
    }

    /// # Safety
    /// `stream` is 0, or outlives the batch.
    pub unsafe fn hand_over(
        self: &Arc<Self>,
        buffer: Buffer,
        first_row: u64,
        tensor: Tensor,
        stream: Stream,
    ) -> Batch {
        let (context, buffer) = (self.pool.context().clone(), Mutex::new(Some(buffer)));
        let states = Arc::new(States { context, buffer, shelf: Arc::downgrade(self) });
        Batch { first_row, tensor, states, stream: Some(stream) }
    }
}

impl Drop for States {
    fn drop(&mut self) {
        let buffer = lock(&self.buffer).take().filter(Buffer::can_be_reused);
        if let Some(shelf) = self.shelf.upgrade() {
            let mut idle = lock(&shelf.idle);
            if idle.len() < SHELVED_BUFFERS {
                idle.extend(buffer);
            }
        }
    }
}

impl Batch {
    /// Another claim, for `stream`, which waits for the encoding.
    ///
    /// # Safety
    /// `stream` is 0, or outlives the result.
    pub unsafe fn share(&self, stream: Stream) -> Result<Self> {
        let buffer = lock(&self.states.buffer);
        let encoded = buffer.as_ref().and_then(Buffer::first_fence);
        // SAFETY: the caller vouches for the stream, and the check does the rest.
        unsafe {
            self.states.context.device().check_can_wait(stream)?;
            encoded.map_or(Ok(()), |encoded| encoded.hold_back(stream))?;
        }
        Ok(Self { states: Arc::clone(&self.states), stream: Some(stream), ..*self })
    }

    /// Ends the claim behind `stream`, in place of its own.
    ///
    /// # Safety
    /// `stream` is 0 or live.
    pub unsafe fn release(mut self, stream: Stream) -> Result<()> {
        self.stream = None;
        // SAFETY: the caller vouches for the stream.
        unsafe { self.fence(stream) }
    }

    unsafe fn fence(&self, stream: Stream) -> Result<()> {
        // SAFETY: the caller vouches for the stream.
        lock(&self.states.buffer).iter_mut().try_for_each(|buffer| unsafe { buffer.fence(stream) })
    }
}

impl Drop for Batch {
    fn drop(&mut self) {
        // SAFETY: the stream outlives the batch. After a failure the buffer is freed, not reused.
        let _ = self.stream.map(|stream| unsafe { self.fence(stream) });
    }
}
