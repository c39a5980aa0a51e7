//! CUDA: finding devices, and holding a context without disturbing the host's.

mod api;
mod graph;
mod kernels;

use std::ptr;

use cudarc::driver::sys::CUdevice_attribute::{self, *};
use cudarc::driver::sys::CUpointer_attribute::*;
use cudarc::driver::sys::{CUcontext, CUdevice, CUmemorytype};

use self::api::Api;
use super::calls::{Calls, call};
use super::images::CUDA;
use super::native::{Facts, Native, Undo, relax, relaxed};
use super::{Card, Survey, Tier, check_usable, text};
use crate::backend::device::{DeviceInfo, Stream};
use crate::error::{Result, ensure};
use crate::tensor::{Place, Vendor};

pub fn is_built_in() -> bool {
    !CUDA.images.is_empty()
}

pub fn survey() -> Result<Survey> {
    ensure!(
        Unavailable: is_built_in(),
        "this build has no CUDA kernels: build it with nvcc and the feature `cuda`"
    );
    let api = Api::get()?;
    let (mut version, mut devices) = (0, 0);
    // SAFETY: each pointer is to a local of the right type.
    let started = unsafe {
        call!(api, cuInit(0))
            .and_then(|()| call!(api, cuDriverGetVersion(&mut version)))
            .and_then(|()| call!(api, cuDeviceGetCount(&mut devices)))
    };
    Survey::new(Vendor::Cuda, started.map(|()| (version as u32, devices)))
}

pub fn describe(ordinal: i32) -> Result<DeviceInfo> {
    Found::at(ordinal)?.info()
}

/// A device, before any context is made on it.
#[derive(Clone, Copy)]
struct Found {
    api: &'static Api,
    device: CUdevice,
    driver_version: u32,
}

impl Found {
    fn at(ordinal: i32) -> Result<Self> {
        let Survey { driver_version, .. } = survey()?.with_device(Vendor::Cuda, ordinal)?;
        let (api, mut device) = (Api::get()?, 0);
        // SAFETY: the pointer is to a local of the right type.
        unsafe { call!(api, cuDeviceGet(&mut device, ordinal)) }?;
        Ok(Self { api, device, driver_version })
    }

    fn attribute(self, attribute: CUdevice_attribute) -> Result<u32> {
        let mut value = 0;
        // SAFETY: the pointer is to a local of the right type.
        unsafe { call!(self.api, cuDeviceGetAttribute(&mut value, attribute, self.device)) }?;
        Ok(value as u32)
    }

    fn info(self) -> Result<DeviceInfo> {
        let (mut name, mut memory_bytes) = ([0u8; 256], 0);
        // SAFETY: the name has room for the length given, and for a NUL after it.
        unsafe {
            call!(self.api, cuDeviceGetName(name.as_mut_ptr().cast(), 255, self.device))?;
            call!(self.api, cuDeviceTotalMem_v2(&mut memory_bytes, self.device))?;
        }
        let major = self.attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        let minor = self.attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        Ok(DeviceInfo {
            name: text(&name),
            compute_capability: (major, minor),
            processors: self.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            memory_bytes: memory_bytes as u64,
            obstacle: self.obstacle(10 * major + minor),
        })
    }

    fn obstacle(self, capability: u32) -> Option<String> {
        let (driver, needed) = (self.driver_version / 1000, CUDA.toolkit_major);
        if driver < needed {
            return Some(format!(
                "the driver is for CUDA {driver}, but this build needs CUDA {needed}"
            ));
        }
        (capability < CUDA.ptx).then(|| match capability {
            ..75 => format!("the card is sm_{capability}, but the oldest supported is sm_75"),
            _ => format!(
                "this build has no kernels for sm_{capability}: add it to RADDLE_CUDA_ARCHS"
            ),
        })
    }
}

/// An open device: a retained primary context, or a borrowed one.
pub struct Cuda {
    found: Found,
    /// A `CUcontext`.
    context: usize,
    retained: bool,
    facts: Facts,
    card: Card,
}

impl Cuda {
    /// # Safety
    /// `native` is 0, or a `CUcontext` that outlives the result.
    pub unsafe fn open(ordinal: i32, native: usize) -> Result<Self> {
        let found = Found::at(ordinal)?;
        let info = found.info()?;
        check_usable(Vendor::Cuda, ordinal, &info)?;
        let card = Card {
            tier: Tier::General,
            processors: info.processors,
            most_threads: u64::MAX,
            has_sm90a: CUDA.has_kernels_for("_sm90a"),
        };
        let has_memory_pools = found.attribute(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)? != 0;
        let retained = native == 0;
        let mut context: CUcontext = ptr::with_exposed_provenance_mut(native);
        if retained {
            // SAFETY: the pointer is to a local of the right type, and `drop` releases the context.
            relaxed(found.api, || unsafe {
                call!(found.api, cuDevicePrimaryCtxRetain(&mut context, found.device))
            })?;
        }
        let context = context.expose_provenance();
        let facts = Facts { ordinal, info, has_memory_pools };
        let mut cuda = Self { found, context, retained, facts, card };
        cuda.check_context_device()?;
        cuda.card.tier = cuda.best_tier()?;
        Ok(cuda)
    }

    /// Makes the context current until the result is dropped.
    fn push(&self) -> Result<Undo<impl FnMut()>> {
        let api = self.found.api;
        // SAFETY: the context is retained, or the host vouches for it.
        unsafe { call!(api, cuCtxPushCurrent_v2(ptr::with_exposed_provenance_mut(self.context))) }?;
        Ok(Undo(move || {
            // SAFETY: this pops what was pushed above. It fails only if the driver has shut down.
            unsafe { (api.cuCtxPopCurrent_v2.call)(&mut ptr::null_mut()) };
        }))
    }

    fn check_context_device(&self) -> Result<()> {
        let mut device = 0;
        // SAFETY: the pointer is to a local of the right type.
        self.current(|_| unsafe { call!(self.found.api, cuCtxGetDevice(&mut device)) })?;
        let ordinal = self.facts.ordinal;
        ensure!(device == self.found.device, "native_context is not on device {ordinal}");
        Ok(())
    }
}

impl Drop for Cuda {
    fn drop(&mut self) {
        let Found { api, device, .. } = self.found;
        if self.retained {
            // There is no one to tell of a failure, and the reference must go even without the mode.
            let _mode = relax(api);
            // SAFETY: this ends the reference that `open` took.
            unsafe { (api.cuDevicePrimaryCtxRelease_v2.call)(device) };
        }
    }
}

impl Native for Cuda {
    const VENDOR: Vendor = Vendor::Cuda;

    fn calls(&self) -> &'static Calls {
        self.found.api
    }

    fn facts(&self) -> &Facts {
        &self.facts
    }

    #[inline]
    fn current<T>(&self, body: impl FnOnce(&Calls) -> Result<T>) -> Result<T> {
        let (api, mut earlier) = (self.found.api, ptr::null_mut());
        // SAFETY: the pointer is to a local of the right type.
        let is_known = unsafe { (api.cuCtxGetCurrent.call)(&mut earlier) } == 0;
        let _pop =
            if is_known && earlier.addr() == self.context { None } else { Some(self.push()?) };
        body(api)
    }

    unsafe fn check_owns(&self, stream: Stream) -> Result<()> {
        let mut owner = ptr::null_mut();
        // SAFETY: the caller vouches for the stream, and the pointer is to a local.
        unsafe { call!(self.found.api, cuStreamGetCtx(stream.native(), &mut owner)) }?;
        ensure!(owner.addr() == self.context, "stream belongs to another CUDA context or device");
        Ok(())
    }

    #[inline]
    fn place_of(&self, address: usize) -> Result<Place> {
        let api = self.found.api;
        let asked = [
            CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
            CU_POINTER_ATTRIBUTE_IS_MANAGED,
            CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
        ];
        let mut answers = [0u32; 3];
        let mut slots = answers.each_mut().map(|answer| ptr::from_mut(answer).cast());
        // SAFETY: each of the three attributes fits in its 32-bit slot.
        unsafe {
            call!(
                api,
                cuPointerGetAttributes(3, asked.as_ptr(), slots.as_mut_ptr(), address as u64)
            )
        }?;
        Ok(match answers {
            [0, ..] => Place::Host,
            [_, managed, _] if managed != 0 => Place::Managed(Vendor::Cuda),
            [kind, ..] if kind == CUmemorytype::CU_MEMORYTYPE_HOST as u32 => {
                Place::Pinned(Vendor::Cuda)
            }
            [_, _, ordinal] => Place::Device(Vendor::Cuda, ordinal as i32),
        })
    }

    fn is_mapped_elsewhere(&self, address: usize) -> Result<bool> {
        let (asked, address, mut mapped) = (CU_POINTER_ATTRIBUTE_DEVICE_POINTER, address as u64, 0);
        let mut slot = ptr::from_mut::<u64>(&mut mapped).cast();
        // SAFETY: the attribute fits in its 64-bit slot.
        unsafe { call!(self.found.api, cuPointerGetAttributes(1, &asked, &mut slot, address)) }?;
        // 0 is the driver's default for an attribute that it cannot give.
        Ok(mapped != 0 && mapped != address)
    }

    fn cache_bytes(&self) -> Result<u64> {
        self.found.attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE).map(u64::from)
    }

    unsafe fn enqueue_copy(&self, to: usize, from: usize, bytes: usize, on: Stream) -> Result<()> {
        // SAFETY: the caller vouches for the ranges and the stream.
        unsafe { call!(self.found.api, cuMemcpyAsync(to as u64, from as u64, bytes, on.native())) }
    }

    unsafe fn enqueue_fill(&self, to: usize, byte: u8, bytes: usize, on: Stream) -> Result<()> {
        // SAFETY: the caller vouches for the range and the stream.
        unsafe { call!(self.found.api, cuMemsetD8Async(to as u64, byte, bytes, on.native())) }
    }
}
