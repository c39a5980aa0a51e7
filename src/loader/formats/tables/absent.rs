//! What stands for the table readers in a build without them.

use std::ffi::c_void;
use std::fs::File;

use super::c_stream::CStream;
use crate::error::{Error, Result};
use crate::loader::source::{Selection, Source};

fn missing(format: &str) -> Result<Box<dyn Source>> {
    let message = format!("{format} needs the Cargo feature `arrow`, which this build lacks");
    Err(Error::Unsupported(message))
}

pub fn open_parquet(_: File, _: &Selection) -> Result<Box<dyn Source>> {
    missing("Parquet")
}

pub fn open_ipc(_: File, _: &Selection) -> Result<Box<dyn Source>> {
    missing("Arrow IPC")
}

/// # Safety
/// As for `CStream::take`.
pub unsafe fn open_stream(stream: *mut c_void, _: &Selection) -> Result<Box<dyn Source>> {
    // SAFETY: the caller's contract is the same.
    drop(unsafe { CStream::take(stream) }?);
    missing("an Arrow stream")
}
