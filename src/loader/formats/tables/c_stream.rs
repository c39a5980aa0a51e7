//! The C stream interface's `ArrowArrayStream`. The crate's own shows no more than whole batches,
//! imported with every column.

use std::ffi::{CStr, c_char, c_int, c_void};

use crate::error::{Error, Result, ensure};

type Get = Option<unsafe extern "C" fn(*mut CStream, *mut c_void) -> c_int>;

/// Released when dropped.
#[repr(C)]
pub struct CStream {
    get_schema: Get,
    get_next: Get,
    get_last_error: Option<unsafe extern "C" fn(*mut CStream) -> *const c_char>,
    release: Option<unsafe extern "C" fn(*mut CStream)>,
    private_data: *mut c_void,
}

// SAFETY: the interface lets any thread call a stream, one at a time.
unsafe impl Send for CStream {}

impl CStream {
    /// Moves the stream out, and marks the original as released.
    ///
    /// # Safety
    /// `stream` is null or an `ArrowArrayStream` that keeps to the interface.
    pub unsafe fn take(stream: *mut c_void) -> Result<Self> {
        // SAFETY: the caller's contract.
        let original = unsafe { stream.cast::<Self>().as_mut() };
        let original = original.ok_or_else(|| Error::Invalid("the Arrow stream is NULL".into()))?;
        ensure!(original.release.is_some(), "the Arrow stream has already been read or released");
        Ok(Self { release: original.release.take(), ..*original })
    }

    /// # Safety
    /// `into` is room for an `ArrowSchema`.
    pub unsafe fn get_schema(&mut self, into: *mut c_void) -> Result<()> {
        // SAFETY: the caller's contract.
        unsafe { self.get(self.get_schema, into) }
    }

    /// # Safety
    /// `into` is room for an `ArrowArray`.
    pub unsafe fn get_next(&mut self, into: *mut c_void) -> Result<()> {
        // SAFETY: the caller's contract.
        unsafe { self.get(self.get_next, into) }
    }

    unsafe fn get(&mut self, callback: Get, into: *mut c_void) -> Result<()> {
        let callback =
            callback.ok_or_else(|| Error::Invalid("the Arrow stream lacks a callback".into()))?;
        // SAFETY: the stream is live, and `into` is what the callback fills.
        let code = unsafe { callback(self, into) };
        if code == 0 {
            return Ok(());
        }
        // SAFETY: the last call failed, and the text is null or a C string until the next one.
        let text = unsafe {
            let text = self.get_last_error.map(|get| get(self)).filter(|text| !text.is_null());
            text.map(|text| CStr::from_ptr(text).to_string_lossy().into_owned())
        };
        let cause = text.unwrap_or_else(|| std::io::Error::from_raw_os_error(code).to_string());
        Err(Error::BadSource(format!("the stream's producer failed: {cause}")))
    }
}

impl Drop for CStream {
    fn drop(&mut self) {
        if let Some(release) = self.release {
            // SAFETY: the stream is live, and this is its last use.
            unsafe { release(self) }
        }
    }
}
