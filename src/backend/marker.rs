//! The events and streams that lanes and loaders own.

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

    /// The time since `start`, or `None` if this marker has not passed. Both keep time.
    pub fn microseconds_since(&self, start: &Self) -> Result<Option<f64>> {
        // SAFETY: both events are live.
        unsafe { self.context.device().microseconds_between(start.event, self.event) }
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

/// The two ends of some work on a stream.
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
        let microseconds = self.end.microseconds_since(&self.start)?;
        Ok(microseconds.map(|microseconds| (1000.0 * microseconds).round() as u64))
    }
}

/// A stream that does not synchronise with the default one. Dropping it waits for its work.
pub struct OwnStream {
    context: Context,
    stream: Stream,
}

impl OwnStream {
    pub fn new(context: &Context) -> Result<Self> {
        Ok(Self { stream: context.device().create_stream()?, context: context.clone() })
    }

    /// It is never captured, since no caller gets it.
    pub fn get(&self) -> Stream {
        self.stream
    }

    pub fn drain(&self) {
        // SAFETY: the stream is live, and not being captured. A failure here has no remedy.
        let _ = unsafe { self.context.device().wait(self.stream) };
    }
}

impl Drop for OwnStream {
    fn drop(&mut self) {
        self.drain();
        // SAFETY: the stream is not used again. There is no one to tell of a failure.
        let _ = unsafe { self.context.device().destroy_stream(self.stream) };
    }
}
