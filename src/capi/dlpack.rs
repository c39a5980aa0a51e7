//! Converters from and to DLPack's `DLTensor`.

use std::ffi::c_void;
use std::slice;

use super::boundary::{borrow, check_pointer, guard, produce};
use super::status::{raddle_error, raddle_status};
use super::tensor::raddle_tensor;

/// `DLTensor`, whose layout is the same in every version of DLPack.
#[repr(C)]
pub(super) struct DlTensor {
    data: *mut c_void,
    device_type: u32,
    device_id: i32,
    ndim: u32,
    code: u8,
    bits: u8,
    lanes: u16,
    shape: *const i64,
    strides: *const i64,
    byte_offset: u64,
}

impl DlTensor {
    /// Its `shape` and `strides` point into `view`.
    pub(super) fn of(view: &raddle_tensor) -> Self {
        let [code, bits, lanes, _] = view.dtype.to_le_bytes();
        Self {
            data: view.data,
            device_type: view.device_type,
            device_id: view.device_id,
            ndim: view.rank,
            code,
            bits,
            lanes: lanes.into(),
            shape: view.shape.as_ptr(),
            strides: view.strides.as_ptr(),
            byte_offset: 0,
        }
    }
}

/// Views the memory of `dl_tensor`, a `const DLTensor *`. Nothing is copied or owned.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_tensor_from_dlpack(
    dl_tensor: *const c_void,
    tensor: *mut raddle_tensor,
    error: *mut raddle_error,
) -> raddle_status {
    // SAFETY: the contract makes every pointer null or valid, and DLPack gives `shape` and any
    // `strides` an entry for each axis.
    unsafe {
        guard(error, || {
            let source = borrow(dl_tensor.cast::<DlTensor>(), "dl_tensor")?;
            let dtype = u32::from(source.code)
                | u32::from(source.bits) << 8
                | u32::from(source.lanes) << 16;
            let offset = if source.data.is_null() { 0 } else { source.byte_offset as usize };
            let mut view = raddle_tensor {
                data: source.data.wrapping_byte_add(offset),
                device_type: source.device_type,
                device_id: source.device_id,
                ..raddle_tensor::dense(dtype, source.ndim, source.shape)?.0
            };
            if !source.strides.is_null() {
                check_pointer(source.strides, "dl_tensor.strides")?;
                let rank = view.rank as usize;
                view.strides[..rank].copy_from_slice(slice::from_raw_parts(source.strides, rank));
            }
            produce(tensor, "tensor", || view.required("dl_tensor").and(Ok(view)))
        })
    }
}

/// Fills `dl_tensor`, a `DLTensor *`. Its `shape` and `strides` point into `*tensor`, which must
/// outlive it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_tensor_to_dlpack(
    tensor: *const raddle_tensor,
    dl_tensor: *mut c_void,
    error: *mut raddle_error,
) -> raddle_status {
    // SAFETY: the contract makes every pointer null or valid.
    unsafe {
        guard(error, || {
            let view = borrow(tensor, "tensor")?;
            view.required("tensor")?;
            produce(dl_tensor.cast(), "dl_tensor", || Ok(DlTensor::of(view)))
        })
    }
}
