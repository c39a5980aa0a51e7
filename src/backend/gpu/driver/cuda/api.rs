//! The CUDA driver's entry points, resolved once.
//!
//! cudarc supplies the types and finds the library. Its own wrappers panic on a missing symbol and
//! return a closed enum, which a newer driver's code would make invalid, so every result and every
//! enum that the driver writes is a plain integer here.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::ptr;
use std::sync::OnceLock;

use cudarc::driver::sys::{
    self, CUcontext, CUdevice, CUdevice_attribute, CUdeviceptr, CUevent, CUfunction,
    CUfunction_attribute, CUgraph, CUgraphExec, CUkernel, CUlaunchConfig, CUlibrary,
    CUpointer_attribute, CUresult, CUstream,
};

use libloading::Library;

use crate::error::{Error, Result, ensure};

macro_rules! entry_points {
    ($($name:ident($($argument:ty),*);)*) => {
        #[allow(non_snake_case)]
        pub struct Api {
            $(pub $name: unsafe extern "system" fn($($argument),*) -> u32,)*
        }

        impl Api {
            fn resolve(library: &'static Library) -> Result<Self> {
                let lacks = |name| Error::Unavailable(format!("the CUDA driver is too old: it lacks {name}"));
                // SAFETY: each type is the prototype in `cuda.h`, and the library is never closed.
                unsafe {
                    Ok(Self {
                        $($name: *library.get(stringify!($name)).map_err(|_| lacks(stringify!($name)))?,)*
                    })
                }
            }
        }
    };
}

entry_points! {
    cuInit(c_uint);
    cuDriverGetVersion(*mut c_int);
    cuGetErrorName(u32, *mut *const c_char);
    cuDeviceGetCount(*mut c_int);
    cuDeviceGet(*mut CUdevice, c_int);
    cuDeviceGetName(*mut c_char, c_int, CUdevice);
    cuDeviceGetAttribute(*mut c_int, CUdevice_attribute, CUdevice);
    cuDeviceTotalMem_v2(*mut usize, CUdevice);
    cuDevicePrimaryCtxRetain(*mut CUcontext, CUdevice);
    cuDevicePrimaryCtxRelease_v2(CUdevice);
    cuCtxPushCurrent_v2(CUcontext);
    cuCtxPopCurrent_v2(*mut CUcontext);
    cuCtxGetDevice(*mut CUdevice);
    cuThreadExchangeStreamCaptureMode(*mut u32);
    cuLibraryLoadData(*mut CUlibrary, *const c_void, *mut c_void, *mut c_void, c_uint, *mut c_void, *mut c_void, c_uint);
    cuLibraryGetKernel(*mut CUkernel, CUlibrary, *const c_char);
    cuKernelGetFunction(*mut CUfunction, CUkernel);
    cuFuncGetAttribute(*mut c_int, CUfunction_attribute, CUfunction);
    cuFuncSetAttribute(CUfunction, CUfunction_attribute, c_int);
    cuOccupancyMaxPotentialClusterSize(*mut c_int, CUfunction, *const CUlaunchConfig);
    cuTensorMapEncodeTiled(*mut sys::CUtensorMap, sys::CUtensorMapDataType, u32, *mut c_void, *const u64, *const u64, *const u32, *const u32, sys::CUtensorMapInterleave, sys::CUtensorMapSwizzle, sys::CUtensorMapL2promotion, sys::CUtensorMapFloatOOBfill);
    cuLaunchKernelEx(*const CUlaunchConfig, CUfunction, *mut *mut c_void, *mut *mut c_void);
    cuPointerGetAttributes(c_uint, *const CUpointer_attribute, *mut *mut c_void, CUdeviceptr);
    cuMemAlloc_v2(*mut CUdeviceptr, usize);
    cuMemFree_v2(CUdeviceptr);
    cuMemHostAlloc(*mut *mut c_void, usize, c_uint);
    cuMemFreeHost(*mut c_void);
    cuMemAllocAsync(*mut CUdeviceptr, usize, CUstream);
    cuMemFreeAsync(CUdeviceptr, CUstream);
    cuMemcpyAsync(CUdeviceptr, CUdeviceptr, usize, CUstream);
    cuMemsetD8Async(CUdeviceptr, u8, usize, CUstream);
    cuStreamCreate(*mut CUstream, c_uint);
    cuStreamDestroy_v2(CUstream);
    cuStreamSynchronize(CUstream);
    cuStreamWaitEvent(CUstream, CUevent, c_uint);
    cuStreamGetCtx(CUstream, *mut CUcontext);
    cuStreamIsCapturing(CUstream, *mut u32);
    cuStreamBeginCapture_v2(CUstream, u32);
    cuStreamEndCapture(CUstream, *mut CUgraph);
    cuEventCreate(*mut CUevent, c_uint);
    cuEventRecord(CUevent, CUstream);
    cuEventQuery(CUevent);
    cuEventSynchronize(CUevent);
    cuEventElapsedTime_v2(*mut f32, CUevent, CUevent);
    cuEventDestroy_v2(CUevent);
    cuGraphInstantiateWithFlags(*mut CUgraphExec, CUgraph, u64);
    cuGraphLaunch(CUgraphExec, CUstream);
    cuGraphDestroy(CUgraph);
    cuGraphExecDestroy(CUgraphExec);
}

/// Calls an entry point, and turns its code into a `Result`. It is as unsafe as the entry point.
macro_rules! call {
    ($api:expr, $name:ident($($argument:expr),*)) => {
        $api.check(stringify!($name), ($api.$name)($($argument),*))
    };
}
pub(super) use call;

/// The driver's own name comes first. cudarc starts with `libcuda.so`, which may be a toolkit's stub,
/// and once that is loaded it would stand in for the driver in the whole process.
fn find_library() -> Result<&'static Library> {
    // SAFETY: loading runs only the driver's own initialisers, and `culib` is known to find one.
    unsafe {
        if let Ok(library) = Library::new("libcuda.so.1") {
            return Ok(Box::leak(Box::new(library)));
        }
        ensure!(Unavailable: sys::is_culib_present(), "no CUDA driver was found: libcuda.so.1 cannot be loaded");
        Ok(sys::culib())
    }
}

impl Api {
    pub fn get() -> Result<&'static Self> {
        static API: OnceLock<Result<Api>> = OnceLock::new();
        API.get_or_init(|| Self::resolve(find_library()?)).as_ref().map_err(Error::clone)
    }

    pub fn check(&self, call: &str, code: u32) -> Result<()> {
        if code == CUresult::CUDA_SUCCESS as u32 {
            return Ok(());
        }
        let mut name = ptr::null();
        // SAFETY: the driver stores null or a static string.
        let name = unsafe {
            let known = (self.cuGetErrorName)(code, &mut name) == 0 && !name.is_null();
            if known { CStr::from_ptr(name) } else { c"an unknown error" }
        };
        let message = format!("{call} failed with {} ({code})", name.to_string_lossy());
        let out_of_memory = code == CUresult::CUDA_ERROR_OUT_OF_MEMORY as u32;
        Err(if out_of_memory { Error::OutOfMemory(message) } else { Error::Driver(message) })
    }
}
