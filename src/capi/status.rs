//! Statuses, errors and versions.

use std::ffi::c_char;

use crate::error::Error;

/// The number in the library's SONAME. It changes only if the ABI breaks.
pub const RADDLE_ABI_MAJOR: u32 = 1;
/// Grows with each release that adds to the ABI.
pub const RADDLE_ABI_MINOR: u32 = 0;

/// What a call returns: `RADDLE_OK` or one of `RADDLE_ERROR_*`. Treat an unknown one as a failure.
pub type raddle_status = i32;
pub const RADDLE_OK: raddle_status = 0;
/// The request makes no sense: a wrong shape, type, device or enum, a null pointer, an overlap.
pub const RADDLE_ERROR_INVALID_ARGUMENT: raddle_status = 1;
/// The request makes sense, but this release does not do it.
pub const RADDLE_ERROR_UNSUPPORTED: raddle_status = 2;
/// This release does it, but not on this device.
pub const RADDLE_ERROR_UNSUPPORTED_DEVICE: raddle_status = 3;
/// The back end is not built in, or its driver or device is missing.
pub const RADDLE_ERROR_UNAVAILABLE: raddle_status = 4;
pub const RADDLE_ERROR_OUT_OF_MEMORY: raddle_status = 5;
pub const RADDLE_ERROR_WORKSPACE_TOO_SMALL: raddle_status = 6;
/// A run met a bad row or sequence. It holds NaN, and the others are right.
pub const RADDLE_ERROR_BAD_DATA: raddle_status = 7;
/// A call into the GPU driver failed.
pub const RADDLE_ERROR_DRIVER: raddle_status = 8;
/// A fault in the library itself.
pub const RADDLE_ERROR_INTERNAL: raddle_status = 9;
/// Every lane is full, and nothing was enqueued. Submit again once a request has finished.
pub const RADDLE_ERROR_BUSY: raddle_status = 10;
/// A file or an Arrow stream cannot be read, or does not hold rows of numbers beyond doubt.
pub const RADDLE_ERROR_BAD_SOURCE: raddle_status = 11;
/// The loader was cancelled, and gives no more batches.
pub const RADDLE_ERROR_CANCELLED: raddle_status = 12;

/// Why a call failed. Frozen. The caller owns it, and may pass NULL instead. A call that succeeds
/// sets `status` to `RADDLE_OK` and `message` to the empty string.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct raddle_error {
    pub status: raddle_status,
    pub reserved: [u32; 7],
    /// UTF-8, ended by NUL. It is written for people, and may change between releases.
    pub message: [c_char; 480],
}

pub(super) fn status_of(error: &Error) -> raddle_status {
    match error {
        Error::Invalid(_) => RADDLE_ERROR_INVALID_ARGUMENT,
        Error::Unsupported(_) => RADDLE_ERROR_UNSUPPORTED,
        Error::UnsupportedDevice(_) => RADDLE_ERROR_UNSUPPORTED_DEVICE,
        Error::Unavailable(_) => RADDLE_ERROR_UNAVAILABLE,
        Error::OutOfMemory(_) => RADDLE_ERROR_OUT_OF_MEMORY,
        Error::WorkspaceTooSmall { .. } => RADDLE_ERROR_WORKSPACE_TOO_SMALL,
        Error::BadData(_) => RADDLE_ERROR_BAD_DATA,
        Error::BadSource(_) => RADDLE_ERROR_BAD_SOURCE,
        Error::Driver(_) => RADDLE_ERROR_DRIVER,
        Error::Busy { .. } => RADDLE_ERROR_BUSY,
        Error::Cancelled => RADDLE_ERROR_CANCELLED,
        Error::Internal(_) => RADDLE_ERROR_INTERNAL,
    }
}

/// The loaded library's `RADDLE_ABI_MAJOR * 65536 + RADDLE_ABI_MINOR`. A program needs the major
/// that it was built with, and at least its minor.
#[unsafe(no_mangle)]
pub extern "C" fn raddle_abi_version() -> u32 {
    RADDLE_ABI_MAJOR << 16 | RADDLE_ABI_MINOR
}

/// The release, such as "0.1.0". The string is static.
#[unsafe(no_mangle)]
pub extern "C" fn raddle_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// The name of a status, such as "RADDLE_ERROR_BAD_DATA", or "unknown". The string is static.
#[unsafe(no_mangle)]
pub extern "C" fn raddle_status_name(status: raddle_status) -> *const c_char {
    let name = match status {
        RADDLE_OK => c"RADDLE_OK",
        RADDLE_ERROR_INVALID_ARGUMENT => c"RADDLE_ERROR_INVALID_ARGUMENT",
        RADDLE_ERROR_UNSUPPORTED => c"RADDLE_ERROR_UNSUPPORTED",
        RADDLE_ERROR_UNSUPPORTED_DEVICE => c"RADDLE_ERROR_UNSUPPORTED_DEVICE",
        RADDLE_ERROR_UNAVAILABLE => c"RADDLE_ERROR_UNAVAILABLE",
        RADDLE_ERROR_OUT_OF_MEMORY => c"RADDLE_ERROR_OUT_OF_MEMORY",
        RADDLE_ERROR_WORKSPACE_TOO_SMALL => c"RADDLE_ERROR_WORKSPACE_TOO_SMALL",
        RADDLE_ERROR_BAD_DATA => c"RADDLE_ERROR_BAD_DATA",
        RADDLE_ERROR_BAD_SOURCE => c"RADDLE_ERROR_BAD_SOURCE",
        RADDLE_ERROR_DRIVER => c"RADDLE_ERROR_DRIVER",
        RADDLE_ERROR_INTERNAL => c"RADDLE_ERROR_INTERNAL",
        RADDLE_ERROR_BUSY => c"RADDLE_ERROR_BUSY",
        RADDLE_ERROR_CANCELLED => c"RADDLE_ERROR_CANCELLED",
        _ => c"unknown",
    };
    name.as_ptr()
}
