//! The batches that a loader hands over.

use std::ffi::c_void;
use std::ptr;

use super::boundary::{self, Growing, borrow, check_pointer, create, destroy, guard, write_sized};
use super::dlpack::DlTensor;
use super::status::{raddle_error, raddle_status};
use super::tensor::raddle_tensor;
use crate::error::Result;
use crate::loader::Batch;

/// A claim on one batch of states, which may outlive its loader and its context. It remembers the
/// stream that it was handed to, which must outlive it, and its memory is reused only after what was
/// enqueued there before it ended.
///
/// End it once, on any thread: by `raddle_batch_destroy`, by `raddle_batch_release`, or by the deleter
/// of either of its DLPack tensors.
pub struct raddle_batch {
    batch: Batch,
    states: raddle_tensor,
    versioned: Option<DlManagedTensorVersioned>,
    legacy: Option<DlManagedTensor>,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct raddle_batch_info {
    pub struct_size: u32,
    pub reserved: u32,
    /// Counted from the source's first row, whatever the rank. The other rows follow without a gap.
    pub first_row: i64,
    /// From 1 to `batch_rows`, or 0 at the end of the source.
    pub rows: i64,
    /// (rows, 2^qubits). Absent at the end of the source.
    pub states: raddle_tensor,
    /// The same as a `DLManagedTensorVersioned *`, whose `manager_ctx` is the batch and whose deleter
    /// destroys it. NULL for states in the caller's own memory.
    pub dlpack: *mut c_void,
    /// And as a `DLManagedTensor *`, for a consumer older than DLPack 1.0.
    pub legacy_dlpack: *mut c_void,
}

// SAFETY: integers and raw pointers, without padding.
unsafe impl Growing for raddle_batch_info {
    const FIRST_SIZE: usize = 216;
}

#[repr(C)]
struct DlManagedTensorVersioned {
    version: [u32; 2],
    manager: *mut raddle_batch,
    deleter: unsafe extern "C" fn(*mut Self),
    flags: u64,
    tensor: DlTensor,
}

#[repr(C)]
struct DlManagedTensor {
    tensor: DlTensor,
    manager: *mut raddle_batch,
    deleter: unsafe extern "C" fn(*mut Self),
}

unsafe extern "C" fn delete_versioned(managed: *mut DlManagedTensorVersioned) {
    // SAFETY: DLPack calls a deleter once, with its own tensor or null.
    unsafe { destroy(managed.as_ref().map_or(ptr::null_mut(), |managed| managed.manager)) }
}

unsafe extern "C" fn delete_legacy(managed: *mut DlManagedTensor) {
    // SAFETY: DLPack calls a deleter once, with its own tensor or null.
    unsafe { destroy(managed.as_ref().map_or(ptr::null_mut(), |managed| managed.manager)) }
}

impl raddle_batch {
    /// Stores a handle on what `make` returns at `out`, or null if that is nothing or fails.
    ///
    /// # Safety
    /// `out` is null or valid.
    pub(super) unsafe fn create(
        out: *mut *mut Self,
        field: &str,
        make: impl FnOnce() -> Result<Option<Batch>>,
    ) -> Result<()> {
        // SAFETY: `out` is checked before it is written. The tensors point into the box, which does
        // not move until it is destroyed.
        unsafe {
            boundary::produce(out, field, || Ok(ptr::null_mut()))?;
            let Some(batch) = make()? else { return Ok(()) };
            let states = batch.tensor.into();
            create(out, field, || Ok(Self { batch, states, versioned: None, legacy: None }))?;
            let manager = *out;
            let states = &(*manager).states;
            let tensor = || DlTensor::of(states);
            (*manager).legacy =
                Some(DlManagedTensor { tensor: tensor(), manager, deleter: delete_legacy });
            (*manager).versioned = Some(DlManagedTensorVersioned {
                version: [1, 0],
                manager,
                deleter: delete_versioned,
                flags: 0,
                tensor: tensor(),
            });
        }
        Ok(())
    }
}

impl raddle_batch_info {
    pub(super) fn of(first_row: u64, states: raddle_tensor) -> Self {
        Self {
            struct_size: 0,
            reserved: 0,
            first_row: first_row as i64,
            rows: states.shape[0],
            states,
            dlpack: ptr::null_mut(),
            legacy_dlpack: ptr::null_mut(),
        }
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_batch_get_info(
    batch: *const raddle_batch,
    info: *mut raddle_batch_info,
    error: *mut raddle_error,
) -> raddle_status {
    fn address<T>(managed: &Option<T>) -> *mut c_void {
        managed.as_ref().map_or(ptr::null(), ptr::from_ref).cast_mut().cast()
    }
    // SAFETY: the contract makes every pointer null or valid.
    unsafe {
        guard(error, || {
            let batch = borrow(batch, "batch")?;
            let value = raddle_batch_info {
                dlpack: address(&batch.versioned),
                legacy_dlpack: address(&batch.legacy),
                ..raddle_batch_info::of(batch.batch.first_row, batch.states)
            };
            write_sized(info, "info", value)
        })
    }
}

/// Makes another claim on the same states, handed to `stream`, which waits for their encoding. The
/// host does not wait. A stream that is being captured is refused.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_batch_share(
    batch: *const raddle_batch,
    stream: *mut c_void,
    shared: *mut *mut raddle_batch,
    error: *mut raddle_error,
) -> raddle_status {
    // SAFETY: the contract makes every pointer null or valid, and the stream outlive the claim.
    unsafe {
        let share = || borrow(batch, "batch")?.batch.share(boundary::stream(stream)).map(Some);
        guard(error, || raddle_batch::create(shared, "shared", share))
    }
}

/// Ends the batch behind all that is now enqueued on `stream`, in place of the stream that it was
/// handed to, which need no longer exist. The batch ends even if the call fails: its memory is then
/// freed, which waits for the device.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_batch_release(
    batch: *mut raddle_batch,
    stream: *mut c_void,
    error: *mut raddle_error,
) -> raddle_status {
    // SAFETY: the contract makes the handle null or live, and the stream too.
    unsafe {
        guard(error, || {
            check_pointer(batch, "batch")?;
            Box::from_raw(batch).batch.release(boundary::stream(stream))
        })
    }
}

/// Ends the batch behind the stream that it was handed to. It waits for the device only where the
/// memory has to be freed: when the context is gone, or keeps enough.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_batch_destroy(batch: *mut raddle_batch) {
    // SAFETY: the contract makes the handle null or live.
    unsafe { destroy(batch) }
}
