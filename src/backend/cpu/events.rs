//! Events on the CPU, where work has finished before anything can follow it: readings of the clock.

use std::ptr;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use super::Cpu;
use crate::backend::device::{Event, EventKind, Events, Stream};
use crate::error::Result;

type Reading = Mutex<Instant>;

/// # Safety
/// The event came from `create_event`, and outlives the result.
unsafe fn reading<'a>(event: Event) -> MutexGuard<'a, Instant> {
    // SAFETY: such an event is the address of a live `Reading`.
    let reading = unsafe { &*ptr::with_exposed_provenance::<Reading>(event.0) };
    reading.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Events for Cpu {
    fn create_event(&self, _: EventKind) -> Result<Event> {
        Ok(Event(Box::into_raw(Box::new(Reading::new(Instant::now()))).expose_provenance()))
    }

    unsafe fn destroy_event(&self, event: Event) -> Result<()> {
        // SAFETY: the address came from `Box::into_raw`, and is not used again.
        drop(unsafe { Box::from_raw(ptr::with_exposed_provenance_mut::<Reading>(event.0)) });
        Ok(())
    }

    unsafe fn record(&self, event: Event, _: Stream) -> Result<()> {
        // SAFETY: the caller vouches for the event.
        *unsafe { reading(event) } = Instant::now();
        Ok(())
    }

    unsafe fn hold_back(&self, _: Stream, _: Event) -> Result<()> {
        Ok(())
    }

    unsafe fn wait_for_event(&self, _: Event) -> Result<()> {
        Ok(())
    }

    unsafe fn microseconds_between(&self, start: Event, end: Event) -> Result<Option<f64>> {
        // SAFETY: the caller vouches for both events.
        let [start, end] = [start, end].map(|event| *unsafe { reading(event) });
        Ok(Some(1e6 * end.duration_since(start).as_secs_f64()))
    }
}
