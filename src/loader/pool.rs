//! The buffers that a context keeps between its loaders, since pinning and allocating are slow.

use std::collections::VecDeque;
use std::mem::{self, ManuallyDrop};
use std::sync::{Arc, Mutex, Weak};

use crate::backend::{Context, EventKind, Marker, Memory, MemoryKind, Stream};
use crate::error::{Error, Result};
use crate::unwind::lock;

const IDLE_PINNED_BYTES: u64 = 256 << 20;
/// Or an eighth of the card, if that is less.
const IDLE_DEVICE_BYTES: u64 = 1 << 30;
const IDLE_BLOCKS: usize = 128;

struct Block {
    memory: Memory,
    kind: MemoryKind,
    bytes: u64,
    /// The ends of all enqueued work that may still use it.
    fences: Vec<Marker>,
}

pub struct Pool {
    context: Context,
    /// Oldest first. The CPU keeps none, and so a forked child never takes this lock.
    idle: Option<Mutex<VecDeque<Block>>>,
}

/// Dropping it gives its memory back to the pool, or frees it if the pool is gone. All enqueued work
/// that uses it must then be behind a fence.
pub struct Buffer {
    context: Context,
    block: ManuallyDrop<Block>,
    /// Absent once a fence is missing. Only freeing, which waits for the whole device, is safe then.
    home: Option<Weak<Pool>>,
}

impl Pool {
    pub fn new(context: Context) -> Arc<Self> {
        Arc::new(Self { idle: context.is_gpu().then(Mutex::default), context })
    }

    pub fn context(&self) -> &Context {
        &self.context
    }

    /// Frees what is idle, and returns its size.
    pub fn trim(&self) -> u64 {
        let idle = self.idle.as_ref().map(|idle| mem::take(&mut *lock(idle)));
        idle.iter().flatten().map(|block| block.bytes).sum()
    }

    /// A buffer for work on `stream`, which is one of a loader's own. Pinned ones are never fenced,
    /// so the host may write them at once.
    pub fn take(self: &Arc<Self>, kind: MemoryKind, bytes: u64, stream: Stream) -> Result<Buffer> {
        let block = self.find(kind, bytes).map_or_else(|| self.allocate(kind, bytes), Ok)?;
        let (block, home) = (ManuallyDrop::new(block), Some(Arc::downgrade(self)));
        Buffer { context: self.context.clone(), block, home }.reused_on(stream)
    }

    fn find(&self, kind: MemoryKind, bytes: u64) -> Option<Block> {
        let mut idle = lock(self.idle.as_ref()?);
        let index = idle.iter().position(|block| (block.kind, block.bytes) == (kind, bytes))?;
        idle.remove(index)
    }

    fn allocate(&self, kind: MemoryKind, bytes: u64) -> Result<Block> {
        let memory = match Memory::of_kind(&self.context, kind, bytes) {
            Err(Error::OutOfMemory(_)) if self.trim() > 0 => {
                Memory::of_kind(&self.context, kind, bytes)
            }
            outcome => outcome,
        };
        Ok(Block { memory: memory?, kind, bytes, fences: Vec::new() })
    }

    fn put(&self, block: Block) {
        let kind = block.kind;
        let limit = match kind {
            MemoryKind::Pinned => IDLE_PINNED_BYTES,
            MemoryKind::Device => {
                IDLE_DEVICE_BYTES.min(self.context.device().info().memory_bytes / 8)
            }
        };
        let Some(idle) = self.idle.as_ref().filter(|_| block.bytes <= limit) else { return };
        // It is dropped after the lock, since freeing waits for the device.
        let mut evicted = Vec::new();
        let mut idle = lock(idle);
        idle.push_back(block);
        let alike = |block: &Block| block.kind == kind;
        let bytes = |block: &Block| if alike(block) { block.bytes } else { 0 };
        while idle.len() > IDLE_BLOCKS || idle.iter().map(bytes).sum::<u64>() > limit {
            let oldest = idle.iter().position(alike).unwrap_or(0);
            evicted.push(idle.remove(oldest));
        }
    }
}

impl Buffer {
    pub fn address(&self) -> usize {
        self.block.memory.address()
    }

    pub fn can_be_reused(&self) -> bool {
        self.home.is_some()
    }

    /// Keeps the buffer from being reused before all that is now on `stream`.
    ///
    /// # Safety
    /// `stream` is 0 or live.
    pub unsafe fn fence(&mut self, stream: Stream) -> Result<()> {
        // SAFETY: the caller vouches for the stream, and the check does the rest.
        let fence = unsafe {
            self.context.device().check_can_wait(stream).and_then(|()| {
                let marker = Marker::new(&self.context, EventKind::Untimed)?;
                marker.record(stream).map(|()| marker)
            })
        };
        fence.map(|fence| self.block.fences.push(fence)).inspect_err(|_| self.home = None)
    }

    /// The earliest fence since it was last reused.
    pub fn first_fence(&self) -> Option<&Marker> {
        self.block.fences.first()
    }

    /// Makes `stream`, which is one of a loader's own, wait for the buffer's earlier users.
    pub fn reused_on(mut self, stream: Stream) -> Result<Self> {
        // SAFETY: a loader's streams are live, and never captured.
        self.block.fences.iter().try_for_each(|fence| unsafe { fence.hold_back(stream) })?;
        self.block.fences.clear();
        Ok(self)
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        let block = unsafe { ManuallyDrop::take(&mut self.block) };
        if let Some(pool) = self.home.as_ref().and_then(Weak::upgrade) {
            pool.put(block);
        }
    }
}
