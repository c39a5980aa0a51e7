//! Contexts, and queries about back ends and devices.

use std::ffi::{c_char, c_void};
use std::sync::Arc;

use super::boundary::{
    Growing, borrow, c_text, check_reserved, create, destroy, guard, listed, produce,
    read_sized_or_zero, write_sized,
};
use super::status::{raddle_error, raddle_status};
use super::tensor::{RADDLE_DEVICE_CPU, place_codes, raddle_device_type};
use crate::backend::{Backend, Context, ContextRequest, DeviceInfo, Level, MemoryKind, Tier};
use crate::error::{Error, Result};
use crate::loader::Pool;
use crate::tensor::{Place, Vendor};

pub type raddle_backend = u32;
pub const RADDLE_BACKEND_CPU: raddle_backend = 0;
pub const RADDLE_BACKEND_CUDA: raddle_backend = 1;
/// AMD cards. Where it is not built in, asking for it gives `RADDLE_ERROR_UNAVAILABLE`.
pub const RADDLE_BACKEND_HIP: raddle_backend = 2;

/// The most specialised kernels that a context may use. GPUs and CPUs each have their own.
pub type raddle_tier = u32;
/// The best that the device and the build allow.
pub const RADDLE_TIER_AUTO: raddle_tier = 0;
/// Plain threads, which run on any card. HIP has no other tier.
pub const RADDLE_TIER_GENERAL: raddle_tier = 1;
/// Also `mma.sync` and `cp.async`.
pub const RADDLE_TIER_SM80: raddle_tier = 2;
/// Also clusters and overlapped launches.
pub const RADDLE_TIER_HOPPER: raddle_tier = 3;
/// What every processor of the architecture has: SSE2, or NEON.
pub const RADDLE_TIER_CPU_PORTABLE: raddle_tier = 256;
/// AVX2, with FMA and F16C.
pub const RADDLE_TIER_CPU_AVX2: raddle_tier = 257;
/// Also AVX-VNNI.
pub const RADDLE_TIER_CPU_AVX2_VNNI: raddle_tier = 258;
/// AVX-512 F, BW, DQ and VL.
pub const RADDLE_TIER_CPU_AVX512: raddle_tier = 259;
/// Also AVX-512 VNNI.
pub const RADDLE_TIER_CPU_AVX512_VNNI: raddle_tier = 260;
/// Also AMX, for INT8 layers. Linux grants it to a whole process, which can then set no signal stack
/// below about 12 KB. Naming this tier asks for that. Otherwise it is used only if the host has asked.
pub const RADDLE_TIER_CPU_AMX: raddle_tier = 261;

/// One back end on one device. Threads may share it, and a process may hold several.
pub struct raddle_context(pub(super) Context, pub(super) Arc<Pool>);

#[repr(C)]
#[derive(Clone, Copy)]
pub struct raddle_context_desc {
    pub struct_size: u32,
    pub backend: raddle_backend,
    /// The device's ordinal. The CPU is device 0.
    pub device: i32,
    /// CPU only. 0 is one thread for each processor, and 1 keeps all work on the caller's thread.
    pub cpu_threads: u32,
    /// A tier that the device or the build lacks is refused.
    pub tier: raddle_tier,
    pub reserved: u32,
    /// CUDA only. A `CUcontext` on `device` to borrow, which must outlive the context and its plans.
    /// NULL is the device's primary context, which the CUDA runtime and PyTorch use too.
    pub native_context: *mut c_void,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct raddle_backend_info {
    pub struct_size: u32,
    /// 1 if this build of the library has the back end, else 0.
    pub built_in: u32,
    /// Devices present. `raddle_device_get_info` says whether each is usable.
    pub device_count: u32,
    /// 1000 * major + 10 * minor, of CUDA or of ROCm. 0 if there is no driver.
    pub driver_version: u32,
    /// Why `device_count` is 0, or the empty string.
    pub reason: [c_char; 256],
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct raddle_device_info {
    pub struct_size: u32,
    pub backend: raddle_backend,
    /// What a tensor in this device's own memory holds as its `device_type` and `device_id`.
    pub device_type: raddle_device_type,
    pub device_id: i32,
    /// 1 if a context can be made on it, else 0.
    pub usable: u32,
    /// The compute capability: 9.4 for gfx942, and 0.0 on the CPU.
    pub compute_major: u32,
    pub compute_minor: u32,
    /// Multiprocessors, or CPU threads.
    pub processors: u32,
    pub memory_bytes: u64,
    pub name: [c_char; 256],
    /// Why `usable` is 0, or the empty string.
    pub reason: [c_char; 256],
}

// SAFETY: integers and a raw pointer, without padding.
unsafe impl Growing for raddle_context_desc {
    const FIRST_SIZE: usize = 32;
}

// SAFETY: integers, without padding.
unsafe impl Growing for raddle_backend_info {
    const FIRST_SIZE: usize = 272;
}

// SAFETY: integers, without padding.
unsafe impl Growing for raddle_device_info {
    const FIRST_SIZE: usize = 552;
}

fn backend(code: raddle_backend) -> Result<Backend> {
    let backends = [
        (RADDLE_BACKEND_CPU, Backend::Cpu),
        (RADDLE_BACKEND_CUDA, Backend::Gpu(Vendor::Cuda)),
        (RADDLE_BACKEND_HIP, Backend::Gpu(Vendor::Hip)),
    ];
    listed("backend", code, "RADDLE_BACKEND_", &backends)
}

impl TryFrom<raddle_context_desc> for ContextRequest {
    type Error = Error;

    fn try_from(desc: raddle_context_desc) -> Result<Self> {
        check_reserved("desc", desc.reserved)?;
        let tiers = [
            (RADDLE_TIER_AUTO, (None, None)),
            (RADDLE_TIER_GENERAL, (Some(Tier::General), None)),
            (RADDLE_TIER_SM80, (Some(Tier::Sm80), None)),
            (RADDLE_TIER_HOPPER, (Some(Tier::Hopper), None)),
            (RADDLE_TIER_CPU_PORTABLE, (None, Some(Level::Portable))),
            (RADDLE_TIER_CPU_AVX2, (None, Some(Level::Avx2))),
            (RADDLE_TIER_CPU_AVX2_VNNI, (None, Some(Level::Avx2Vnni))),
            (RADDLE_TIER_CPU_AVX512, (None, Some(Level::Avx512))),
            (RADDLE_TIER_CPU_AVX512_VNNI, (None, Some(Level::Avx512Vnni))),
            (RADDLE_TIER_CPU_AMX, (None, Some(Level::Amx))),
        ];
        let (tier, level) = listed("tier", desc.tier, "RADDLE_TIER_", &tiers)?;
        Ok(Self {
            backend: backend(desc.backend)?,
            ordinal: desc.device,
            cpu_threads: desc.cpu_threads,
            tier,
            level,
            native: desc.native_context.expose_provenance(),
        })
    }
}

fn device_info(place: Place, info: &DeviceInfo) -> raddle_device_info {
    let (device_type, device_id) = place_codes(place);
    let backend = match place {
        Place::Device(Vendor::Hip, _) => RADDLE_BACKEND_HIP,
        _ if device_type == RADDLE_DEVICE_CPU => RADDLE_BACKEND_CPU,
        _ => RADDLE_BACKEND_CUDA,
    };
    raddle_device_info {
        struct_size: 0,
        backend,
        device_type,
        device_id,
        usable: info.obstacle.is_none().into(),
        compute_major: info.compute_capability.0,
        compute_minor: info.compute_capability.1,
        processors: info.processors,
        memory_bytes: info.memory_bytes,
        name: c_text(&info.name),
        reason: c_text(info.obstacle.as_deref().unwrap_or_default()),
    }
}

/// Says whether a back end is built in and how many devices it has. A missing back end or driver
/// is an answer here, not a failure.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_backend_get_info(
    backend: raddle_backend,
    info: *mut raddle_backend_info,
    error: *mut raddle_error,
) -> raddle_status {
    // SAFETY: the contract makes every pointer null or valid.
    unsafe {
        guard(error, || {
            let found = self::backend(backend)?.info();
            let answer = raddle_backend_info {
                struct_size: 0,
                built_in: found.built_in.into(),
                device_count: *found.devices.as_ref().unwrap_or(&0),
                driver_version: found.driver_version,
                reason: c_text(&found.devices.err().map(|why| why.to_string()).unwrap_or_default()),
            };
            write_sized(info, "info", answer)
        })
    }
}

/// Describes one device, usable or not, without making a context on it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_device_get_info(
    backend: raddle_backend,
    device: i32,
    info: *mut raddle_device_info,
    error: *mut raddle_error,
) -> raddle_status {
    // SAFETY: the contract makes every pointer null or valid.
    unsafe {
        guard(error, || {
            let backend = self::backend(backend)?;
            let place = match backend {
                Backend::Cpu => Place::Host,
                Backend::Gpu(vendor) => Place::Device(vendor, device),
            };
            write_sized(info, "info", device_info(place, &backend.device_info(device)?))
        })
    }
}

/// Makes a context. A NULL `desc` is the CPU with its defaults. Asking for a GPU never yields the
/// CPU. Like every `create`, it stores NULL if it fails.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_context_create(
    desc: *const raddle_context_desc,
    context: *mut *mut raddle_context,
    error: *mut raddle_error,
) -> raddle_status {
    // SAFETY: the contract makes every pointer null or valid, `native_context` too.
    unsafe {
        guard(error, || {
            create(context, "context", || {
                let context = Context::open(read_sized_or_zero(desc, "desc")?.try_into()?)?;
                Ok(raddle_context(context.clone(), Pool::new(context)))
            })
        })
    }
}

/// Describes the context's device.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_context_get_info(
    context: *const raddle_context,
    info: *mut raddle_device_info,
    error: *mut raddle_error,
) -> raddle_status {
    // SAFETY: the contract makes every pointer null or valid.
    unsafe {
        guard(error, || {
            let device = borrow(context, "context")?.0.device();
            write_sized(info, "info", device_info(device.place(MemoryKind::Device), device.info()))
        })
    }
}

/// Frees the buffers that a GPU context keeps for its next loader, which may wait for the device.
/// `freed_bytes` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_context_trim(
    context: *const raddle_context,
    freed_bytes: *mut u64,
    error: *mut raddle_error,
) -> raddle_status {
    // SAFETY: the contract makes every pointer null or valid.
    unsafe {
        guard(error, || {
            let (pool, unwanted) = (&borrow(context, "context")?.1, &mut 0);
            let out = if freed_bytes.is_null() { unwanted } else { freed_bytes };
            produce(out, "freed_bytes", || Ok(pool.trim()))
        })
    }
}

/// Ends the handle. Plans and graphs keep the device open, so they may be destroyed before or
/// after. Free memory and streams first: those calls take the context.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_context_destroy(context: *mut raddle_context) {
    // SAFETY: the contract makes the handle null or live.
    unsafe { destroy(context) }
}
