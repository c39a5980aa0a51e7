//! The events that lanes own.

use crate::backend::device::{Event, EventKind};
use crate::backend::{Context, Stream};
use crate::error::Result;

/// An event that lives as long as this value. It marks the place where it was last recorded.
pub struct Marker {
    context: Context,
    event: Event,
}

impl Marker {
    pub fn new(context: &Context, kind: EventKind) -> Result<Self> {
        Ok(Self { event: context.device().create_event(kind)?, context: context.clone() })
    }

    /// # Safety
    /// Here and in `hold_back`, `stream` is 0 or live, of this context, and not being captured.
    pub unsafe fn record(&self, stream: Stream) -> Result<()> {
        // SAFETY: the event is live, and the caller vouches for the stream.
        unsafe { self.context.device().record(self.event, stream) }
    }

    pub unsafe fn hold_back(&self, stream: Stream) -> Result<()> {
        // SAFETY: the event is live, and the caller vouches for the stream.
        unsafe { self.context.device().hold_back(stream, self.event) }
    }

    pub fn wait(&self) -> Result<()> {
        // SAFETY: the event is live.
        unsafe { self.context.device().wait_for_event(self.event) }
    }
}

impl Drop for Marker {
    fn drop(&mut self) {
        // SAFETY: the event is not used again. There is no one to tell of a failure.
        let _ = unsafe { self.context.device().destroy_event(self.event) };
    }
}

/// The two ends of one request on its lane.
pub struct Span {
    pub start: Marker,
    pub end: Marker,
}

impl Span {
    pub fn new(context: &Context) -> Result<Self> {
        let marker = || Marker::new(context, EventKind::Timed);
        Ok(Self { start: marker()?, end: marker()? })
    }

    /// How long it took, or `None` if it has not ended. It never waits.
    pub fn nanoseconds(&self) -> Result<Option<u64>> {
        let (device, start, end) = (self.end.context.device(), self.start.event, self.end.event);
        // SAFETY: both events are live, and keep time.
        let microseconds = unsafe { device.microseconds_between(start, end) }?;
        Ok(microseconds.map(|microseconds| (1000.0 * microseconds).round() as u64))
    }
}
