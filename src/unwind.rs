//! Turns a panic into an error, without a word on the host's standard error.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};

use crate::error::{Error, Result};

thread_local! {
    static QUIET: Cell<bool> = const { Cell::new(false) };
}

/// Runs `body`, and returns a panic's message as `Error::Internal`.
pub fn catch<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    install_hook();
    let was_quiet = QUIET.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(body));
    QUIET.set(was_quiet);
    outcome.unwrap_or_else(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text.or(payload.downcast_ref::<&str>().copied());
        Err(Error::Internal(text.unwrap_or("a panic").to_owned()))
    })
}

/// For a lock under which no step can stop halfway through a change, so that poison means nothing.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Marks a thread that the library owns, whose panics end up in [`catch`] on the calling thread.
pub fn silence_this_thread() {
    QUIET.set(true);
}

/// The shared library has a hook of its own. In a Rust host, other panics reach the host's hook.
fn install_hook() {
    static INSTALLED: Once = Once::new();
    // The hook cannot be changed while unwinding, which is when a host's destructors call in.
    if !INSTALLED.is_completed() && !std::thread::panicking() {
        INSTALLED.call_once(|| {
            let previous = panic::take_hook();
            panic::set_hook(Box::new(move |info| {
                if !QUIET.get() {
                    previous(info);
                }
            }));
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_an_error_with_its_message() {
        let outcome: Result<()> = catch(|| panic!("index {} is out of range", 7));
        assert_eq!(outcome, Err(Error::Internal("index 7 is out of range".into())));
        assert!(!QUIET.get());
    }
}
