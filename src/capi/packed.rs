//! Packed weights.

use std::ffi::c_void;

use super::boundary::{self, borrow, create, destroy, guard};
use super::context::raddle_context;
use super::status::{raddle_error, raddle_status};
use super::tensor::raddle_tensor;
use crate::backend::Packed;

/// A layer's weights in device memory of their own, laid out for the fast kernels, with the sums
/// that a zero point of the input needs. They never change, and threads and plans may share them.
pub struct raddle_packed(pub(super) Packed);

/// Packs `w`, which is (out_features, in_features), int8 or uint8, with any strides. It reads `w`
/// on `stream` and waits, so `w` may be freed afterwards.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_packed_create(
    context: *const raddle_context,
    w: *const raddle_tensor,
    stream: *mut c_void,
    packed: *mut *mut raddle_packed,
    error: *mut raddle_error,
) -> raddle_status {
    // SAFETY: the contract makes every pointer null or valid, and the memory that `w` names.
    unsafe {
        let make = || {
            let (context, w) = (&borrow(context, "context")?.0, borrow(w, "w")?.required("w")?);
            Packed::new(context, w, boundary::stream(stream)).map(raddle_packed)
        };
        guard(error, || create(packed, "packed", make))
    }
}

/// Waits for the work on the device, as freeing its memory does.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_packed_destroy(packed: *mut raddle_packed) {
    // SAFETY: the contract makes the handle null or live.
    unsafe { destroy(packed) }
}
