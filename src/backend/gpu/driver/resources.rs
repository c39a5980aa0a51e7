//! Memory, streams and graphs, on either vendor's device.

use std::ptr;

use super::calls::{
    CAPTURE_IMPLICIT, CAPTURE_THREAD_LOCAL, Calls, PINNED_MAPPED, PINNED_PORTABLE,
    STREAM_NON_BLOCKING, call, handle,
};
use super::native::{Native, relaxed};
use super::timing::time_with_events;
use crate::backend::device::{Device, DeviceInfo, MemoryKind, Stream};
use crate::error::{Error, Result, ensure};
use crate::tensor::{Place, Tensor};

/// # Safety
/// `stream` is 0 or live.
unsafe fn is_capturing(api: &Calls, stream: Stream) -> Result<bool> {
    let mut status = 0;
    // SAFETY: the caller vouches for the stream, and the pointer is to a local.
    let code = unsafe { (api.is_capturing.call)(stream.native(), &mut status) };
    // The default stream answers so while a stream that synchronises with it is being captured.
    if code == CAPTURE_IMPLICIT {
        api.forget_failure();
        return Ok(true);
    }
    api.check(api.is_capturing.name, code).map(|()| status != 0)
}

fn sized_failure(error: Error, bytes: u64) -> Error {
    match error {
        Error::OutOfMemory(why) => {
            Error::OutOfMemory(format!("cannot allocate {bytes} bytes: {why}"))
        }
        other => other,
    }
}

/// Checks a tensor that is not simply in the memory of `device`, which is current. `found` is where
/// the driver says that it is, if it has been asked.
///
/// # Safety
/// `stream` is 0 or live.
#[cold]
unsafe fn check_unusual<D: Native>(
    device: &D,
    tensor: &Tensor,
    found: Option<Place>,
    stream: Stream,
) -> Result<()> {
    let (name, own) = (tensor.name, device.place(MemoryKind::Device));
    let check_place = |verb: &str, place: Place| {
        ensure!(
            [own, Place::Pinned(D::VENDOR), Place::Managed(D::VENDOR)].contains(&place),
            "{name} {verb} {place}, but must be {own}, pinned or managed"
        );
        Ok(())
    };
    check_place("is", tensor.place)?;
    if tensor.is_empty() {
        return Ok(());
    }
    let place = found.map_or_else(|| device.place_of(tensor.address), Ok)?;
    ensure!(
        place != Place::Pinned(D::VENDOR) || !device.is_mapped_elsewhere(tensor.address)?,
        "{name} points to registered or write-combined memory that the device sees at another \
         address: use RADDLE_MEMORY_PINNED"
    );
    // Memory that a graph allocates is unknown until the graph runs.
    // SAFETY: the caller vouches for the stream.
    if place == Place::Host && unsafe { is_capturing(device.calls(), stream) }? {
        return Ok(());
    }
    check_place("points to data", place)
}

impl<D: Native> Device for D {
    fn info(&self) -> &DeviceInfo {
        &self.facts().info
    }

    fn place(&self, kind: MemoryKind) -> Place {
        match kind {
            MemoryKind::Device => Place::Device(D::VENDOR, self.facts().ordinal),
            MemoryKind::Pinned => Place::Pinned(D::VENDOR),
        }
    }

    fn while_current(&self, body: &dyn Fn() -> Result<()>) -> Result<()> {
        self.current(|_| body())
    }

    unsafe fn check_reach(&self, stream: Stream, tensors: &[&Tensor]) -> Result<()> {
        // A kernel that touched memory out of its reach would end all GPU work in the process, so
        // the driver is asked too.
        let own = self.place(MemoryKind::Device);
        // SAFETY: the caller vouches for the stream.
        unsafe {
            self.on_stream(stream, |_| {
                for tensor in tensors {
                    let is_asked = tensor.place == own && !tensor.is_empty();
                    let place = if is_asked { Some(self.place_of(tensor.address)?) } else { None };
                    if place != Some(own) {
                        check_unusual(self, tensor, place, stream)?;
                    }
                }
                Ok(())
            })
        }
    }

    fn locate(&self, address: usize) -> Result<Place> {
        self.current(|_| self.place_of(address))
    }

    fn allocate(&self, kind: MemoryKind, bytes: u64) -> Result<usize> {
        let (mut address, size) = (ptr::null_mut(), bytes as usize);
        let everywhere = PINNED_PORTABLE | PINNED_MAPPED;
        // SAFETY: the pointer is to a local of the right type.
        let allocated = self.current_relaxed(|api| unsafe {
            match kind {
                MemoryKind::Device => call!(api, allocate(&mut address, size)),
                MemoryKind::Pinned => call!(api, allocate_pinned(&mut address, size, everywhere)),
            }
        });
        allocated.map(|()| address.expose_provenance()).map_err(|error| sized_failure(error, bytes))
    }

    unsafe fn free(&self, address: usize) -> Result<()> {
        // SAFETY: the caller vouches for the address, and each kind goes back the way it came.
        self.current_relaxed(|api| unsafe {
            match self.place_of(address)? {
                Place::Pinned(_) => {
                    call!(api, free_pinned(handle(address)))
                }
                place if place == self.place(MemoryKind::Device) => {
                    call!(api, free(handle(address)))
                }
                place => Err(Error::Invalid(format!(
                    "memory is {place}, so this context did not allocate it"
                ))),
            }
        })
    }

    unsafe fn release(&self, kind: MemoryKind, address: usize) -> Result<()> {
        // SAFETY: the caller vouches for the address, and the driver ends its work before it frees.
        self.current_releasing(|api| unsafe {
            match kind {
                MemoryKind::Device => call!(api, free(handle(address))),
                MemoryKind::Pinned => {
                    call!(api, free_pinned(handle(address)))
                }
            }
        })
    }

    unsafe fn allocate_scratch(&self, bytes: u64, stream: Stream) -> Result<usize> {
        if !self.facts().has_memory_pools {
            return self.allocate(MemoryKind::Device, bytes);
        }
        let mut address = ptr::null_mut();
        // SAFETY: the caller vouches for the stream, and the pointer is to a local.
        self.current_relaxed(|api| unsafe {
            call!(api, allocate_on_stream(&mut address, bytes as usize, stream.native()))
        })
        .map_err(|error| sized_failure(error, bytes))?;
        Ok(address.expose_provenance())
    }

    unsafe fn free_scratch(&self, address: usize, stream: Stream) -> Result<()> {
        // SAFETY: the caller vouches for both. Without pools, the wait ends all use of the memory.
        self.current_releasing(|api| unsafe {
            if self.facts().has_memory_pools {
                return call!(api, free_on_stream(handle(address), stream.native()));
            }
            let waited = call!(api, wait_for_stream(stream.native()));
            waited.and(call!(api, free(handle(address))))
        })
    }

    unsafe fn copy(&self, to: usize, from: usize, bytes: u64, stream: Stream) -> Result<()> {
        // SAFETY: the caller vouches for the ranges and the stream.
        relaxed(self.calls(), || unsafe {
            self.on_stream(stream, |_| self.enqueue_copy(to, from, bytes as usize, stream))
        })
    }

    unsafe fn fill(&self, address: usize, byte: u8, bytes: u64, stream: Stream) -> Result<()> {
        // SAFETY: the caller vouches for the range and the stream.
        unsafe {
            self.on_stream(stream, |_| self.enqueue_fill(address, byte, bytes as usize, stream))
        }
    }

    fn create_stream(&self) -> Result<Stream> {
        let (mut stream, flags) = (ptr::null_mut(), STREAM_NON_BLOCKING);
        // SAFETY: the pointer is to a local of the right type.
        self.current_relaxed(|api| unsafe { call!(api, create_stream(&mut stream, flags)) })?;
        Ok(Stream(stream.expose_provenance()))
    }

    unsafe fn destroy_stream(&self, stream: Stream) -> Result<()> {
        // SAFETY: the caller vouches for the stream.
        self.current_releasing(|api| unsafe { call!(api, destroy_stream(stream.native())) })
    }

    unsafe fn check_can_wait(&self, stream: Stream) -> Result<()> {
        // SAFETY: the caller vouches for the stream.
        let capturing = unsafe { self.on_stream(stream, |api| is_capturing(api, stream)) }?;
        ensure!(!capturing, "stream is being captured in a graph, but this call would wait for it");
        Ok(())
    }

    unsafe fn wait(&self, stream: Stream) -> Result<()> {
        // SAFETY: the caller vouches for the stream.
        self.current_relaxed(|api| unsafe { call!(api, wait_for_stream(stream.native())) })
    }

    unsafe fn time(
        &self,
        turns: usize,
        work: &dyn Fn(usize) -> Result<()>,
        stream: Stream,
    ) -> Result<Vec<f64>> {
        // SAFETY: the caller vouches for the stream.
        unsafe { time_with_events(self, turns, work, stream) }
    }

    unsafe fn begin_capture(&self, stream: Stream) -> Result<()> {
        ensure!(stream.0 != 0, "stream is null, but the default stream cannot be captured");
        // SAFETY: the caller vouches for the stream.
        unsafe {
            self.on_stream(stream, |api| {
                ensure!(!is_capturing(api, stream)?, "stream is already being captured");
                call!(api, begin_capture(stream.native(), CAPTURE_THREAD_LOCAL))
            })
        }
    }

    unsafe fn end_capture(&self, stream: Stream) -> Result<usize> {
        let (mut graph, mut ready) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: the caller vouches for the stream. The graph is this call's own, and what is
        // instantiated from it does not need it.
        relaxed(self.calls(), || unsafe {
            self.on_stream(stream, |api| {
                ensure!(is_capturing(api, stream)?, "stream is not being captured");
                call!(api, end_capture(stream.native(), &mut graph))?;
                let instantiated = call!(api, instantiate_graph(&mut ready, graph, 0));
                let _ = call!(api, destroy_graph(graph));
                instantiated
            })
        })?;
        Ok(ready.expose_provenance())
    }

    unsafe fn launch_graph(&self, graph: usize, stream: Stream) -> Result<()> {
        let graph = handle(graph);
        // SAFETY: the caller vouches for the graph and the stream.
        unsafe { self.on_stream(stream, |api| call!(api, launch_graph(graph, stream.native()))) }
    }

    unsafe fn destroy_graph(&self, graph: usize) {
        let graph = handle(graph);
        // SAFETY: the caller vouches for the graph. The driver frees a running one when it ends.
        let _ = self.current_releasing(|api| unsafe { call!(api, destroy_ready_graph(graph)) });
    }
}
