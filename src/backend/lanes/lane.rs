//! One lane: a stream, and the arena that its requests use in turn.

use crate::backend::device::{EventKind, Loan};
use crate::backend::memory::Memory;
use crate::backend::{Call, Context, Marker, OwnStream, Plan, Span, Stream};
use crate::error::Result;
use crate::ops::choice::Choice;
use crate::ops::int8::{Chain, ChainArgs};

/// Dropping it waits for its requests.
pub struct Lane {
    stream: OwnStream,
    arena: Memory,
    /// Joins a caller's stream to this one. A wait keeps the place that the event marked when the
    /// wait was enqueued, so one event serves every request.
    input: Marker,
}

impl Lane {
    pub fn new(context: &Context, arena_bytes: u64) -> Result<Self> {
        let arena = Memory::new(context, arena_bytes)?;
        let input = Marker::new(context, EventKind::Untimed)?;
        Ok(Self { stream: OwnStream::new(context)?, arena, input })
    }

    pub fn stream(&self) -> Stream {
        self.stream.get()
    }

    /// Enqueues a run within `span`, behind all that is now on `after`.
    ///
    /// # Safety
    /// `choice` is what `chain.check` gave for the call, whose memory is valid until the span ends.
    /// The arena is the chain's size, and `Device::check_can_wait` has accepted `after`.
    pub unsafe fn enqueue(
        &mut self,
        chain: &Plan<Chain>,
        (call, choice): (&Call<ChainArgs>, Choice),
        after: Option<Stream>,
        span: &Span,
    ) -> Result<()> {
        let (stream, workspace) = (self.stream(), self.arena.address());
        let loan = Loan { stream, workspace, report: call.report, tag: call.tag };
        // SAFETY: the caller vouches for the call and `after`. No one else has the lane's stream,
        // so it is not being captured, and `&mut self` keeps the runs in its arena apart.
        unsafe {
            if let Some(after) = after {
                self.input.record(after)?;
                self.input.hold_back(stream)?;
            }
            span.start.record(stream)?;
            let enqueued =
                chain.enqueue(&call.args, choice, loan).and_then(|()| span.end.record(stream));
            // The caller gets no ticket with which to outwait the layers that were enqueued.
            enqueued.inspect_err(|_| self.stream.drain())
        }
    }
}
