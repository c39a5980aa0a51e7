//! CUDA: memory, streams and graphs.

use std::ptr;

use cudarc::driver::sys::CUpointer_attribute::*;
use cudarc::driver::sys::{
    CU_MEMHOSTALLOC_DEVICEMAP, CU_MEMHOSTALLOC_PORTABLE, CUmemorytype, CUresult, CUstream,
    CUstream_flags, CUstreamCaptureMode,
};

use super::Cuda;
use super::api::{Api, call};
use crate::backend::device::{Device, DeviceInfo, MemoryKind, Stream};
use crate::error::{Error, Result, ensure};
use crate::tensor::{Place, Tensor, Vendor};

impl Stream {
    pub(super) fn native(self) -> CUstream {
        ptr::with_exposed_provenance_mut(self.0)
    }
}

/// Where the driver knows `address` to be. Memory that it has never heard of is `Place::Host`.
fn locate(api: &Api, address: usize) -> Result<Place> {
    let asked = [
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
        CU_POINTER_ATTRIBUTE_IS_MANAGED,
        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
    ];
    let mut answers = [0u32; 3];
    let mut slots = answers.each_mut().map(|answer| ptr::from_mut(answer).cast());
    // SAFETY: each of the three attributes fits in its 32-bit slot.
    unsafe {
        call!(api, cuPointerGetAttributes(3, asked.as_ptr(), slots.as_mut_ptr(), address as u64))
    }?;
    Ok(match answers {
        [0, ..] => Place::Host,
        [_, managed, _] if managed != 0 => Place::Managed,
        [kind, ..] if kind == CUmemorytype::CU_MEMORYTYPE_HOST as u32 => {
            Place::Pinned(Vendor::Cuda)
        }
        [_, _, ordinal] => Place::Device(Vendor::Cuda, ordinal as i32),
    })
}

/// # Safety
/// `stream` is 0 or live.
unsafe fn is_capturing(api: &Api, stream: Stream) -> Result<bool> {
    let mut status = 0;
    // SAFETY: the caller vouches for the stream, and the pointer is to a local.
    let code = unsafe { (api.cuStreamIsCapturing)(stream.native(), &mut status) };
    // The default stream answers so while a stream that synchronises with it is being captured.
    if code == CUresult::CUDA_ERROR_STREAM_CAPTURE_IMPLICIT as u32 {
        return Ok(true);
    }
    api.check("cuStreamIsCapturing", code).map(|()| status != 0)
}

fn sized_failure(error: Error, bytes: u64) -> Error {
    match error {
        Error::OutOfMemory(why) => {
            Error::OutOfMemory(format!("cannot allocate {bytes} bytes: {why}"))
        }
        other => other,
    }
}

impl Cuda {
    fn check_place(&self, tensor: &Tensor, verb: &str, place: Place) -> Result<()> {
        let (name, own) = (tensor.name, self.place(MemoryKind::Device));
        ensure!(
            [own, Place::Pinned(Vendor::Cuda), Place::Managed].contains(&place),
            "{name} {verb} {place}, but must be {own}, pinned or managed"
        );
        Ok(())
    }

    /// Runs `body` on a stream that belongs to this context.
    ///
    /// # Safety
    /// `stream` is 0 or live.
    unsafe fn on_stream<T>(
        &self,
        stream: Stream,
        body: impl FnOnce(&Api) -> Result<T>,
    ) -> Result<T> {
        self.current(|api| {
            if stream.0 != 0 {
                let mut owner = ptr::null_mut();
                // SAFETY: the caller vouches for the stream, and the pointer is to a local.
                unsafe { call!(api, cuStreamGetCtx(stream.native(), &mut owner)) }?;
                ensure!(
                    owner.addr() == self.context,
                    "stream belongs to another CUDA context or device"
                );
            }
            body(api)
        })
    }
}

impl Device for Cuda {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn place(&self, kind: MemoryKind) -> Place {
        match kind {
            MemoryKind::Device => Place::Device(Vendor::Cuda, self.found.ordinal),
            MemoryKind::Pinned => Place::Pinned(Vendor::Cuda),
        }
    }

    unsafe fn check_reach(
        &self,
        stream: Stream,
        tensors: &mut dyn Iterator<Item = &Tensor>,
    ) -> Result<()> {
        // A kernel that touched memory out of its reach would end CUDA for the whole process, so
        // the driver is asked too. Memory that a graph allocates is unknown until the graph runs.
        // SAFETY: the caller vouches for the stream.
        unsafe {
            self.on_stream(stream, |api| {
                for tensor in tensors {
                    self.check_place(tensor, "is", tensor.place)?;
                    let place =
                        if tensor.is_empty() { tensor.place } else { locate(api, tensor.address)? };
                    if place != Place::Host || !is_capturing(api, stream)? {
                        self.check_place(tensor, "points to data", place)?;
                    }
                }
                Ok(())
            })
        }
    }

    fn locate(&self, address: usize) -> Result<Place> {
        self.current(|api| locate(api, address))
    }

    fn allocate(&self, kind: MemoryKind, bytes: u64) -> Result<usize> {
        let (mut device, mut host) = (0, ptr::null_mut());
        let everywhere = CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP;
        // SAFETY: each pointer is to a local of the right type.
        let allocated = self.current_relaxed(|api| unsafe {
            match kind {
                MemoryKind::Device => {
                    call!(api, cuMemAlloc_v2(&mut device, bytes as usize)).and(Ok(device as usize))
                }
                MemoryKind::Pinned => {
                    call!(api, cuMemHostAlloc(&mut host, bytes as usize, everywhere))
                        .and(Ok(host.expose_provenance()))
                }
            }
        });
        allocated.map_err(|error| sized_failure(error, bytes))
    }

    unsafe fn free(&self, address: usize) -> Result<()> {
        // SAFETY: the caller vouches for the address, and each kind goes back the way it came.
        self.current_relaxed(|api| unsafe {
            match locate(api, address)? {
                Place::Pinned(_) => {
                    call!(api, cuMemFreeHost(ptr::with_exposed_provenance_mut(address)))
                }
                place if place == self.place(MemoryKind::Device) => {
                    call!(api, cuMemFree_v2(address as u64))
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
                MemoryKind::Device => call!(api, cuMemFree_v2(address as u64)),
                MemoryKind::Pinned => {
                    call!(api, cuMemFreeHost(ptr::with_exposed_provenance_mut(address)))
                }
            }
        })
    }

    unsafe fn allocate_scratch(&self, bytes: u64, stream: Stream) -> Result<usize> {
        if !self.has_memory_pools {
            return self.allocate(MemoryKind::Device, bytes);
        }
        let mut address = 0;
        // SAFETY: the caller vouches for the stream, and the pointer is to a local.
        self.current_relaxed(|api| unsafe {
            call!(api, cuMemAllocAsync(&mut address, bytes as usize, stream.native()))
        })
        .map_err(|error| sized_failure(error, bytes))?;
        Ok(address as usize)
    }

    unsafe fn free_scratch(&self, address: usize, stream: Stream) -> Result<()> {
        // SAFETY: the caller vouches for both. Without pools, the wait ends all use of the memory.
        self.current_releasing(|api| unsafe {
            if self.has_memory_pools {
                return call!(api, cuMemFreeAsync(address as u64, stream.native()));
            }
            let waited = call!(api, cuStreamSynchronize(stream.native()));
            waited.and(call!(api, cuMemFree_v2(address as u64)))
        })
    }

    unsafe fn copy(&self, to: usize, from: usize, bytes: u64, stream: Stream) -> Result<()> {
        // SAFETY: the caller vouches for the ranges and the stream.
        super::relaxed(self.found.api, || unsafe {
            self.on_stream(stream, |api| {
                call!(api, cuMemcpyAsync(to as u64, from as u64, bytes as usize, stream.native()))
            })
        })
    }

    unsafe fn fill(&self, address: usize, byte: u8, bytes: u64, stream: Stream) -> Result<()> {
        // SAFETY: the caller vouches for the range and the stream.
        unsafe {
            self.on_stream(stream, |api| {
                call!(api, cuMemsetD8Async(address as u64, byte, bytes as usize, stream.native()))
            })
        }
    }

    fn create_stream(&self) -> Result<Stream> {
        let (mut stream, flags) = (ptr::null_mut(), CUstream_flags::CU_STREAM_NON_BLOCKING as u32);
        // SAFETY: the pointer is to a local of the right type.
        self.current_relaxed(|api| unsafe { call!(api, cuStreamCreate(&mut stream, flags)) })?;
        Ok(Stream(stream.expose_provenance()))
    }

    unsafe fn destroy_stream(&self, stream: Stream) -> Result<()> {
        // SAFETY: the caller vouches for the stream.
        self.current_releasing(|api| unsafe { call!(api, cuStreamDestroy_v2(stream.native())) })
    }

    unsafe fn check_can_wait(&self, stream: Stream) -> Result<()> {
        // SAFETY: the caller vouches for the stream.
        let capturing = unsafe { self.on_stream(stream, |api| is_capturing(api, stream)) }?;
        ensure!(!capturing, "stream is being captured in a graph, but this call would wait for it");
        Ok(())
    }

    unsafe fn wait(&self, stream: Stream) -> Result<()> {
        // SAFETY: the caller vouches for the stream.
        self.current_relaxed(|api| unsafe { call!(api, cuStreamSynchronize(stream.native())) })
    }

    unsafe fn time(
        &self,
        turns: usize,
        work: &dyn Fn(usize) -> Result<()>,
        stream: Stream,
    ) -> Result<Vec<f64>> {
        // SAFETY: the caller vouches for the stream.
        unsafe { self.time_with_events(turns, work, stream) }
    }

    unsafe fn begin_capture(&self, stream: Stream) -> Result<()> {
        ensure!(stream.0 != 0, "stream is null, but the default stream cannot be captured");
        let mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL as u32;
        // SAFETY: the caller vouches for the stream.
        unsafe {
            self.on_stream(stream, |api| {
                ensure!(!is_capturing(api, stream)?, "stream is already being captured");
                call!(api, cuStreamBeginCapture_v2(stream.native(), mode))
            })
        }
    }

    unsafe fn end_capture(&self, stream: Stream) -> Result<usize> {
        let (mut graph, mut ready) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: the caller vouches for the stream. The graph is this call's own, and what is
        // instantiated from it does not need it.
        super::relaxed(self.found.api, || unsafe {
            self.on_stream(stream, |api| {
                ensure!(is_capturing(api, stream)?, "stream is not being captured");
                call!(api, cuStreamEndCapture(stream.native(), &mut graph))?;
                let instantiated = call!(api, cuGraphInstantiateWithFlags(&mut ready, graph, 0));
                (api.cuGraphDestroy)(graph);
                instantiated
            })
        })?;
        Ok(ready.expose_provenance())
    }

    unsafe fn launch_graph(&self, graph: usize, stream: Stream) -> Result<()> {
        let graph = ptr::with_exposed_provenance_mut(graph);
        // SAFETY: the caller vouches for the graph and the stream.
        unsafe { self.on_stream(stream, |api| call!(api, cuGraphLaunch(graph, stream.native()))) }
    }

    unsafe fn destroy_graph(&self, graph: usize) {
        let graph = ptr::with_exposed_provenance_mut(graph);
        // SAFETY: the caller vouches for the graph. The driver frees a running one when it ends.
        let _ = self.current_releasing(|api| unsafe { call!(api, cuGraphExecDestroy(graph)) });
    }
}
