//! Events, on either vendor's device.

use std::ptr;

use super::calls::{EVENT_DISABLE_TIMING, NOT_READY, call};
use super::native::Native;
use crate::backend::device::{Event, EventKind, Events, Stream};
use crate::error::Result;

impl<D: Native> Events for D {
    fn create_event(&self, kind: EventKind) -> Result<Event> {
        let flags = match kind {
            EventKind::Timed => 0,
            EventKind::Untimed => EVENT_DISABLE_TIMING,
        };
        let mut event = ptr::null_mut();
        // SAFETY: the pointer is to a local of the right type.
        self.current_relaxed(|api| unsafe { call!(api, create_event(&mut event, flags)) })?;
        Ok(Event(event.expose_provenance()))
    }

    unsafe fn destroy_event(&self, event: Event) -> Result<()> {
        // SAFETY: it is not used again. The driver frees a pending one once it has passed.
        self.current_releasing(|api| unsafe { call!(api, destroy_event(event.native())) })
    }

    unsafe fn record(&self, event: Event, stream: Stream) -> Result<()> {
        // SAFETY: the caller vouches for both.
        self.current(|api| unsafe { call!(api, record_event(event.native(), stream.native())) })
    }

    unsafe fn hold_back(&self, stream: Stream, event: Event) -> Result<()> {
        // SAFETY: the caller vouches for both.
        self.current(|api| unsafe { call!(api, hold_back(stream.native(), event.native(), 0)) })
    }

    unsafe fn wait_for_event(&self, event: Event) -> Result<()> {
        // SAFETY: the caller vouches for the event.
        self.current_relaxed(|api| unsafe { call!(api, wait_for_event(event.native())) })
    }

    unsafe fn microseconds_between(&self, start: Event, end: Event) -> Result<Option<f64>> {
        let (start, end, mut milliseconds) = (start.native(), end.native(), 0.0);
        // Only the query is sure to tell of a fault in the work.
        // SAFETY: the caller vouches for both events, and the pointer is to a local.
        self.current_relaxed(|api| unsafe {
            let code = (api.query_event.call)(end);
            if code == NOT_READY {
                return Ok(None);
            }
            api.check(api.query_event.name, code)?;
            call!(api, milliseconds_between(&mut milliseconds, start, end))?;
            Ok(Some(1000.0 * f64::from(milliseconds)))
        })
    }
}
