//! Timing work with events.

use super::native::Native;
use crate::backend::device::{Device, Event, EventKind, Events, Stream};
use crate::error::{Error, Result};

/// Overwriting this much takes a card longer than the host takes to enqueue a turn.
const LEAST_FLUSH_BYTES: u64 = 128 << 20;

/// # Safety
/// As for `Device::time`.
pub unsafe fn time_with_events(
    device: &impl Native,
    turns: usize,
    work: &dyn Fn(usize) -> Result<()>,
    stream: Stream,
) -> Result<Vec<f64>> {
    with_events(device, 2 * turns, |events| {
        let spans = events.as_chunks().0;
        // SAFETY: the events are live, and the caller vouches for the stream.
        unsafe {
            enqueue_turns(device, spans, work, stream)?;
            device.wait(stream)?;
        }
        let microseconds = |&[start, end]: &[Event; 2]| {
            // SAFETY: both events are live and timed, and were recorded in this order.
            let span = unsafe { device.microseconds_between(start, end) }?;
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
    device: &impl Native,
    spans: &[[Event; 2]],
    work: &dyn Fn(usize) -> Result<()>,
    stream: Stream,
) -> Result<()> {
    let cache_bytes = device.cache_bytes()?;
    let flush_bytes = LEAST_FLUSH_BYTES.max(2 * cache_bytes);
    // SAFETY: the caller vouches for the events and the stream. The scratch is used only on
    // that stream, before it is freed there.
    unsafe {
        let flush = device.allocate_scratch(flush_bytes, stream)?;
        let enqueued = spans.iter().enumerate().try_for_each(|(turn, &[start, end])| {
            device.fill(flush, 0, flush_bytes, stream)?;
            device.record(start, stream)?;
            work(turn)?;
            device.record(end, stream)
        });
        enqueued.and(device.free_scratch(flush, stream))
    }
}

/// Lends `body` so many new events, and destroys them whatever fails.
fn with_events<T>(
    device: &impl Native,
    count: usize,
    body: impl FnOnce(&[Event]) -> Result<T>,
) -> Result<T> {
    let mut events = Vec::with_capacity(count);
    let created = (0..count)
        .try_for_each(|_| device.create_event(EventKind::Timed).map(|event| events.push(event)));
    let outcome = created.and_then(|()| body(&events));
    let mut destroyed = Ok(());
    for event in events {
        // SAFETY: it is not used again.
        destroyed = destroyed.and(unsafe { device.destroy_event(event) });
    }
    outcome.and_then(|value| destroyed.map(|()| value))
}
