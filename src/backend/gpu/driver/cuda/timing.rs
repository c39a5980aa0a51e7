//! CUDA: timing work with events.

use cudarc::driver::sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE;

use super::Cuda;
use crate::backend::device::{Device, Event, EventKind, Events, Stream};
use crate::error::{Error, Result};

/// Overwriting this much takes a card longer than the host takes to enqueue a turn.
const LEAST_FLUSH_BYTES: u64 = 128 << 20;

impl Cuda {
    /// # Safety
    /// As for `Device::time`.
    pub(super) unsafe fn time_with_events(
        &self,
        turns: usize,
        work: &dyn Fn(usize) -> Result<()>,
        stream: Stream,
    ) -> Result<Vec<f64>> {
        self.with_events(2 * turns, |events| {
            let spans = events.as_chunks().0;
            // SAFETY: the events are live, and the caller vouches for the stream.
            unsafe {
                self.enqueue_turns(spans, work, stream)?;
                self.wait(stream)?;
            }
            let microseconds = |&[start, end]: &[Event; 2]| {
                // SAFETY: both events are live and timed, and were recorded in this order.
                let span = unsafe { self.microseconds_between(start, end) }?;
                span.ok_or_else(|| Error::Driver("an event is pending after its stream".into()))
            };
            spans.iter().map(microseconds).collect()
        })
    }

    /// Each turn is enqueued behind a fill of at least twice L2. That evicts the last turn's data,
    /// and keeps the card busy while the host launches, so the events hold the card's time alone.
    ///
    /// # Safety
    /// The events are live, and `stream` is 0 or live.
    unsafe fn enqueue_turns(
        &self,
        spans: &[[Event; 2]],
        work: &dyn Fn(usize) -> Result<()>,
        stream: Stream,
    ) -> Result<()> {
        let cache_bytes = u64::from(self.found.attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)?);
        let flush_bytes = LEAST_FLUSH_BYTES.max(2 * cache_bytes);
        // SAFETY: the caller vouches for the events and the stream. The scratch is used only on
        // that stream, before it is freed there.
        unsafe {
            let flush = self.allocate_scratch(flush_bytes, stream)?;
            let enqueued = spans.iter().enumerate().try_for_each(|(turn, &[start, end])| {
                self.fill(flush, 0, flush_bytes, stream)?;
                self.record(start, stream)?;
                work(turn)?;
                self.record(end, stream)
            });
            enqueued.and(self.free_scratch(flush, stream))
        }
    }

    /// Lends `body` so many new events, and destroys them whatever fails.
    fn with_events<T>(&self, count: usize, body: impl FnOnce(&[Event]) -> Result<T>) -> Result<T> {
        let mut events = Vec::with_capacity(count);
        let created = (0..count)
            .try_for_each(|_| self.create_event(EventKind::Timed).map(|event| events.push(event)));
        let outcome = created.and_then(|()| body(&events));
        let mut destroyed = Ok(());
        for event in events {
            // SAFETY: it is not used again.
            destroyed = destroyed.and(unsafe { self.destroy_event(event) });
        }
        outcome.and_then(|value| destroyed.map(|()| value))
    }
}
