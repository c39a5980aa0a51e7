//! CUDA: events.

use std::ptr;

use cudarc::driver::sys::{CUevent, CUevent_flags, CUresult};

use super::Cuda;
use super::api::call;
use crate::backend::device::{Event, EventKind, Events, Stream};
use crate::error::Result;

impl Event {
    fn native(self) -> CUevent {
        ptr::with_exposed_provenance_mut(self.0)
    }
}

impl Events for Cuda {
    fn create_event(&self, kind: EventKind) -> Result<Event> {
        let flags = match kind {
            EventKind::Timed => CUevent_flags::CU_EVENT_DEFAULT,
            EventKind::Untimed => CUevent_flags::CU_EVENT_DISABLE_TIMING,
        };
        let mut event = ptr::null_mut();
        // SAFETY: the pointer is to a local of the right type.
        self.current_relaxed(|api| unsafe { call!(api, cuEventCreate(&mut event, flags as u32)) })?;
        Ok(Event(event.expose_provenance()))
    }

    unsafe fn destroy_event(&self, event: Event) -> Result<()> {
        // SAFETY: it is not used again. The driver frees a pending one once it has passed.
        self.current_releasing(|api| unsafe { call!(api, cuEventDestroy_v2(event.native())) })
    }

    unsafe fn record(&self, event: Event, stream: Stream) -> Result<()> {
        // SAFETY: the caller vouches for both.
        self.current(|api| unsafe { call!(api, cuEventRecord(event.native(), stream.native())) })
    }

    unsafe fn hold_back(&self, stream: Stream, event: Event) -> Result<()> {
        // SAFETY: the caller vouches for both.
        self.current(|api| unsafe {
            call!(api, cuStreamWaitEvent(stream.native(), event.native(), 0))
        })
    }

    unsafe fn wait_for_event(&self, event: Event) -> Result<()> {
        // SAFETY: the caller vouches for the event.
        self.current_relaxed(|api| unsafe { call!(api, cuEventSynchronize(event.native())) })
    }

    unsafe fn microseconds_between(&self, start: Event, end: Event) -> Result<Option<f64>> {
        let (start, end, mut milliseconds) = (start.native(), end.native(), 0.0);
        // Only the query is sure to tell of a fault in the work.
        // SAFETY: the caller vouches for both events, and the pointer is to a local.
        self.current_relaxed(|api| unsafe {
            let code = (api.cuEventQuery)(end);
            if code == CUresult::CUDA_ERROR_NOT_READY as u32 {
                return Ok(None);
            }
            api.check("cuEventQuery", code)?;
            call!(api, cuEventElapsedTime_v2(&mut milliseconds, start, end))?;
            Ok(Some(1000.0 * f64::from(milliseconds)))
        })
    }
}
