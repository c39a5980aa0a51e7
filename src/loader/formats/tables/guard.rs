//! What keeps damaged data from harming the host.

use std::fmt::Display;

use crate::error::{Error, Result};
use crate::unwind;

pub fn damaged(cause: impl Display) -> Error {
    Error::BadSource(format!("the data is damaged: {cause}"))
}

/// Calls another crate, which may panic on damaged data.
pub fn guarded<T, E: Display>(call: impl FnOnce() -> std::result::Result<T, E>) -> Result<T> {
    unwind::catch(|| call().map_err(damaged)).map_err(|error| match error {
        Error::Internal(cause) => damaged(cause),
        error => error,
    })
}

/// `Vec::resize` that fails rather than aborts.
pub fn resize(bytes: &mut Vec<u8>, length: usize) -> Result<()> {
    let grown = bytes.try_reserve_exact(length.saturating_sub(bytes.len()));
    grown.map_err(|_| Error::OutOfMemory(format!("{length} bytes cannot be allocated")))?;
    bytes.resize(length, 0);
    Ok(())
}
