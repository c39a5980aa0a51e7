//! CUDA: finding devices, and holding a context without disturbing the host's.

mod api;
mod events;
mod kernels;
mod resources;
mod timing;

use std::ffi::CStr;
use std::ptr;

use cudarc::driver::sys::CUdevice_attribute::{self, *};
use cudarc::driver::sys::{CUcontext, CUdevice, CUstreamCaptureMode};

use self::api::{Api, call};
use super::images::CUDA;
use super::{Card, Survey, Tier};
use crate::backend::device::DeviceInfo;
use crate::error::{Error, Result, ensure};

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
    started.map_err(|why| Error::Unavailable(format!("the CUDA driver cannot start: {why}")))?;
    ensure!(Unavailable: devices > 0, "the CUDA driver has no device");
    Ok(Survey { driver_version: version as u32, devices: devices as u32 })
}

pub fn describe(ordinal: i32) -> Result<DeviceInfo> {
    Found::at(ordinal)?.info()
}

/// A device, before any context is made on it.
#[derive(Clone, Copy)]
struct Found {
    api: &'static Api,
    device: CUdevice,
    ordinal: i32,
    driver_version: u32,
}

impl Found {
    fn at(ordinal: i32) -> Result<Self> {
        let Survey { driver_version, devices } = survey()?;
        ensure!(ordinal >= 0, "device is {ordinal}, but ordinals start at 0");
        ensure!(
            Unavailable: (ordinal as u32) < devices,
            "device is {ordinal}, but the last CUDA device is {}",
            devices - 1
        );
        let (api, mut device) = (Api::get()?, 0);
        // SAFETY: the pointer is to a local of the right type.
        unsafe { call!(api, cuDeviceGet(&mut device, ordinal)) }?;
        Ok(Self { api, device, ordinal, driver_version })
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
            name: CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into(),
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
    info: DeviceInfo,
    card: Card,
    has_memory_pools: bool,
}

impl Cuda {
    /// # Safety
    /// `native` is 0, or a `CUcontext` that outlives the result.
    pub unsafe fn open(ordinal: i32, native: usize) -> Result<Self> {
        let found = Found::at(ordinal)?;
        let info = found.info()?;
        if let Some(obstacle) = &info.obstacle {
            return Err(Error::UnsupportedDevice(format!("CUDA device {ordinal}: {obstacle}")));
        }
        let card = Card {
            tier: Tier::General,
            processors: info.processors,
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
        let mut cuda = Self { found, context, retained, info, card, has_memory_pools };
        cuda.check_context_device()?;
        cuda.card.tier = cuda.best_tier()?;
        Ok(cuda)
    }

    fn check_context_device(&self) -> Result<()> {
        let mut device = 0;
        // SAFETY: the pointer is to a local of the right type.
        self.current(|api| unsafe { call!(api, cuCtxGetDevice(&mut device)) })?;
        let ordinal = self.found.ordinal;
        ensure!(device == self.found.device, "native_context is not on device {ordinal}");
        Ok(())
    }

    /// Runs `body` with the context current, and then restores the thread's own.
    fn current<T>(&self, body: impl FnOnce(&Api) -> Result<T>) -> Result<T> {
        let api = self.found.api;
        // SAFETY: the context is retained, or the host vouches for it.
        unsafe { call!(api, cuCtxPushCurrent_v2(ptr::with_exposed_provenance_mut(self.context))) }?;
        let _pop = Undo(|| {
            // SAFETY: this pops what was pushed above. It fails only if the driver has shut down.
            unsafe { (api.cuCtxPopCurrent_v2)(&mut ptr::null_mut()) };
        });
        body(api)
    }

    /// As `current`, for calls that allocate, free, load or wait.
    fn current_relaxed<T>(&self, body: impl FnOnce(&Api) -> Result<T>) -> Result<T> {
        relaxed(self.found.api, || self.current(body))
    }

    /// As `current_relaxed`, for a release that no one can try again: it goes on without the mode.
    fn current_releasing(&self, body: impl FnOnce(&Api) -> Result<()>) -> Result<()> {
        let mode = relax(self.found.api);
        self.current(body).and(mode.map(drop))
    }
}

impl Drop for Cuda {
    fn drop(&mut self) {
        let Found { api, device, .. } = self.found;
        if self.retained {
            // There is no one to tell of a failure, and the reference must go even without the mode.
            let _mode = relax(api);
            // SAFETY: this ends the reference that `open` took.
            unsafe { (api.cuDevicePrimaryCtxRelease_v2)(device) };
        }
    }
}

/// Runs `body` in the relaxed capture mode. In the default mode, a call that allocates, frees or
/// waits would spoil a graph that any other thread is capturing.
fn relaxed<T>(api: &'static Api, body: impl FnOnce() -> Result<T>) -> Result<T> {
    let _mode = relax(api)?;
    body()
}

/// Relaxes the thread's capture mode until the result is dropped.
fn relax(api: &'static Api) -> Result<Undo<impl FnMut()>> {
    let mut mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED as u32;
    // SAFETY: the pointer is to a local that holds a valid mode.
    unsafe { call!(api, cuThreadExchangeStreamCaptureMode(&mut mode)) }?;
    Ok(Undo(move || {
        // SAFETY: `mode` is now the thread's earlier mode.
        unsafe { (api.cuThreadExchangeStreamCaptureMode)(&mut mode) };
    }))
}

/// Runs its closure on every way out of a scope.
struct Undo<F: FnMut()>(F);

impl<F: FnMut()> Drop for Undo<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}
