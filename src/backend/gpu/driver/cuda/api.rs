//! The CUDA driver's entry points, resolved once.
//!
//! cudarc supplies the types and finds the library. Its own wrappers are not used, since they panic
//! on a missing symbol and return a closed enum.

use std::ffi::{c_char, c_int, c_uint, c_void};
use std::sync::OnceLock;

use cudarc::driver::sys::{
    self, CUcontext, CUdevice, CUdevice_attribute, CUdeviceptr, CUfunction, CUfunction_attribute,
    CUkernel, CUlaunchConfig, CUlibrary, CUpointer_attribute,
};
use libloading::Library;

use super::super::calls::{Calls, Handle, Symbols, entry_points};
use crate::error::{Error, Result, ensure};
use crate::tensor::Vendor;

entry_points! { Api {
    cuInit(c_uint);
    cuDriverGetVersion(*mut c_int);
    cuDeviceGetCount(*mut c_int);
    cuDeviceGet(*mut CUdevice, c_int);
    cuDeviceGetName(*mut c_char, c_int, CUdevice);
    cuDeviceGetAttribute(*mut c_int, CUdevice_attribute, CUdevice);
    cuDeviceTotalMem_v2(*mut usize, CUdevice);
    cuDevicePrimaryCtxRetain(*mut CUcontext, CUdevice);
    cuDevicePrimaryCtxRelease_v2(CUdevice);
    cuCtxGetCurrent(*mut CUcontext);
    cuCtxPushCurrent_v2(CUcontext);
    cuCtxPopCurrent_v2(*mut CUcontext);
    cuCtxGetDevice(*mut CUdevice);
    cuLibraryLoadData(*mut CUlibrary, *const c_void, *mut c_void, *mut c_void, c_uint, *mut c_void, *mut c_void, c_uint);
    cuLibraryGetKernel(*mut CUkernel, CUlibrary, *const c_char);
    cuKernelGetFunction(*mut CUfunction, CUkernel);
    cuFuncGetAttribute(*mut c_int, CUfunction_attribute, CUfunction);
    cuFuncSetAttribute(CUfunction, CUfunction_attribute, c_int);
    cuOccupancyMaxPotentialClusterSize(*mut c_int, CUfunction, *const CUlaunchConfig);
    cuTensorMapEncodeTiled(*mut sys::CUtensorMap, sys::CUtensorMapDataType, u32, *mut c_void, *const u64, *const u64, *const u32, *const u32, sys::CUtensorMapInterleave, sys::CUtensorMapSwizzle, sys::CUtensorMapL2promotion, sys::CUtensorMapFloatOOBfill);
    cuLaunchKernelEx(*const CUlaunchConfig, CUfunction, *mut *mut c_void, *mut *mut c_void);
    cuGraphCreate(*mut Handle, c_uint);
    cuGraphAddKernelNode_v2(*mut Handle, Handle, *const Handle, usize, *const sys::CUDA_KERNEL_NODE_PARAMS_v2);
    cuGraphKernelNodeSetAttribute(Handle, sys::CUlaunchAttributeID, *const sys::CUlaunchAttributeValue);
    cuGraphAddDependencies_v2(Handle, *const Handle, *const Handle, *const sys::CUgraphEdgeData, usize);
    cuGraphUpload(Handle, Handle);
    cuGraphExecKernelNodeSetParams_v2(Handle, Handle, *const sys::CUDA_KERNEL_NODE_PARAMS_v2);
    cuPointerGetAttributes(c_uint, *const CUpointer_attribute, *mut *mut c_void, CUdeviceptr);
    cuMemcpyAsync(CUdeviceptr, CUdeviceptr, usize, Handle);
    cuMemsetD8Async(CUdeviceptr, u8, usize, Handle);
    cuStreamGetCtx(Handle, *mut CUcontext);
}}

fn shared(symbols: Symbols) -> Result<Calls> {
    // SAFETY: each field's type is the prototype in `cuda.h`.
    unsafe {
        Ok(Calls {
            take_last_error: None,
            name_error: symbols.get("cuGetErrorName")?,
            exchange_capture_mode: symbols.get("cuThreadExchangeStreamCaptureMode")?,
            allocate: symbols.get("cuMemAlloc_v2")?,
            free: symbols.get("cuMemFree_v2")?,
            allocate_pinned: symbols.get("cuMemHostAlloc")?,
            free_pinned: symbols.get("cuMemFreeHost")?,
            allocate_on_stream: symbols.get("cuMemAllocAsync")?,
            free_on_stream: symbols.get("cuMemFreeAsync")?,
            create_stream: symbols.get("cuStreamCreate")?,
            destroy_stream: symbols.get("cuStreamDestroy_v2")?,
            wait_for_stream: symbols.get("cuStreamSynchronize")?,
            hold_back: symbols.get("cuStreamWaitEvent")?,
            is_capturing: symbols.get("cuStreamIsCapturing")?,
            begin_capture: symbols.get("cuStreamBeginCapture_v2")?,
            end_capture: symbols.get("cuStreamEndCapture")?,
            create_event: symbols.get("cuEventCreate")?,
            record_event: symbols.get("cuEventRecord")?,
            query_event: symbols.get("cuEventQuery")?,
            wait_for_event: symbols.get("cuEventSynchronize")?,
            milliseconds_between: symbols.get("cuEventElapsedTime_v2")?,
            destroy_event: symbols.get("cuEventDestroy_v2")?,
            instantiate_graph: symbols.get("cuGraphInstantiateWithFlags")?,
            launch_graph: symbols.get("cuGraphLaunch")?,
            destroy_graph: symbols.get("cuGraphDestroy")?,
            destroy_ready_graph: symbols.get("cuGraphExecDestroy")?,
        })
    }
}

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
        let load = || {
            let symbols = Symbols(Vendor::Cuda, find_library()?);
            Self::resolve(symbols, shared(symbols)?)
        };
        API.get_or_init(load).as_ref().map_err(Error::clone)
    }
}
