//! The entry points that CUDA and HIP share but for their names, and how any entry point is called.
//!
//! Every result, and every enum that a driver writes, is a plain integer: a Rust enum could not
//! hold a newer driver's values.

use std::ffi::{CStr, c_char, c_uint, c_void};
use std::ptr;

use libloading::Library;

use crate::backend::device::{Event, Stream};
use crate::error::{Error, Result};
use crate::tensor::Vendor;

/// A stream, an event, a graph or an address.
pub type Handle = *mut c_void;

// The vendors number all of these alike.
const OUT_OF_MEMORY: u32 = 2;
pub const NOT_READY: u32 = 600;
pub const CAPTURE_IMPLICIT: u32 = 906;
pub const CAPTURE_THREAD_LOCAL: u32 = 1;
pub const CAPTURE_RELAXED: u32 = 2;
pub const STREAM_NON_BLOCKING: c_uint = 1;
pub const EVENT_DISABLE_TIMING: c_uint = 2;
pub const PINNED_PORTABLE: c_uint = 1;
pub const PINNED_MAPPED: c_uint = 2;

pub struct Entry<Function> {
    pub name: &'static str,
    pub call: Function,
}

/// A driver's library, which is never closed.
#[derive(Clone, Copy)]
pub struct Symbols(pub Vendor, pub &'static Library);

impl Symbols {
    /// # Safety
    /// `Function` is the entry point's prototype.
    pub unsafe fn get<Function: Copy>(self, name: &'static str) -> Result<Entry<Function>> {
        let Self(vendor, library) = self;
        let lacks =
            |_| Error::Unavailable(format!("the {vendor} driver is too old: it lacks {name}"));
        // SAFETY: the caller vouches for the type, and the library is never closed.
        Ok(Entry { name, call: *unsafe { library.get(name) }.map_err(lacks)? })
    }
}

/// An entry point that returns a code.
macro_rules! entry {
    ($($argument:ty),*) => {
        $crate::backend::gpu::driver::calls::Entry<unsafe extern "system" fn($($argument),*) -> u32>
    };
}
pub(super) use entry;

/// Defines `$Api`, which adds a vendor's own entry points to the shared `Calls`.
macro_rules! entry_points {
    ($Api:ident { $($name:ident($($argument:ty),*);)* }) => {
        #[allow(non_snake_case)]
        pub struct $Api {
            shared: Calls,
            $(pub $name: $crate::backend::gpu::driver::calls::entry!($($argument),*),)*
        }

        impl $Api {
            fn resolve(symbols: Symbols, shared: Calls) -> Result<Self> {
                // SAFETY: each type is the prototype in the vendor's header.
                unsafe { Ok(Self { shared, $($name: symbols.get(stringify!($name))?,)* }) }
            }
        }

        impl std::ops::Deref for $Api {
            type Target = Calls;

            fn deref(&self) -> &Calls {
                &self.shared
            }
        }
    };
}
pub(super) use entry_points;

/// Calls an entry point, and turns its code into a `Result`. It is as unsafe as the entry point.
macro_rules! call {
    ($api:expr, $name:ident($($argument:expr),*)) => {
        $api.check($api.$name.name, ($api.$name.call)($($argument),*))
    };
}
pub(super) use call;

pub struct Calls {
    pub name_error: entry!(u32, *mut *const c_char),
    /// Where the driver keeps a thread's last failure for the host to find.
    pub take_last_error: Option<entry!()>,
    pub exchange_capture_mode: entry!(*mut u32),
    pub allocate: entry!(*mut Handle, usize),
    pub free: entry!(Handle),
    pub allocate_pinned: entry!(*mut Handle, usize, c_uint),
    pub free_pinned: entry!(Handle),
    pub allocate_on_stream: entry!(*mut Handle, usize, Handle),
    pub free_on_stream: entry!(Handle, Handle),
    pub create_stream: entry!(*mut Handle, c_uint),
    pub destroy_stream: entry!(Handle),
    pub wait_for_stream: entry!(Handle),
    pub hold_back: entry!(Handle, Handle, c_uint),
    pub is_capturing: entry!(Handle, *mut u32),
    pub begin_capture: entry!(Handle, u32),
    pub end_capture: entry!(Handle, *mut Handle),
    pub create_event: entry!(*mut Handle, c_uint),
    pub record_event: entry!(Handle, Handle),
    pub query_event: entry!(Handle),
    pub wait_for_event: entry!(Handle),
    pub milliseconds_between: entry!(*mut f32, Handle, Handle),
    pub destroy_event: entry!(Handle),
    pub instantiate_graph: entry!(*mut Handle, Handle, u64),
    pub launch_graph: entry!(Handle, Handle),
    pub destroy_graph: entry!(Handle),
    pub destroy_ready_graph: entry!(Handle),
}

impl Calls {
    pub fn check(&self, call: &str, code: u32) -> Result<()> {
        if code == 0 { Ok(()) } else { Err(self.failure(call, code)) }
    }

    #[cold]
    fn failure(&self, call: &str, code: u32) -> Error {
        let mut name = ptr::null();
        // SAFETY: the driver stores null or a static string.
        let name = unsafe {
            let known = (self.name_error.call)(code, &mut name) == 0 && !name.is_null();
            if known { CStr::from_ptr(name) } else { c"an unknown error" }
        };
        self.forget_failure();
        let message = format!("{call} failed with {} ({code})", name.to_string_lossy());
        if code == OUT_OF_MEMORY { Error::OutOfMemory(message) } else { Error::Driver(message) }
    }

    /// Keeps the host from taking this thread's last failure for one of its own.
    pub fn forget_failure(&self) {
        if let Some(take) = &self.take_last_error {
            // SAFETY: it takes no argument.
            unsafe { (take.call)() };
        }
    }
}

pub fn handle(number: usize) -> Handle {
    ptr::with_exposed_provenance_mut(number)
}

impl Stream {
    pub(super) fn native(self) -> Handle {
        handle(self.0)
    }
}

impl Event {
    pub(super) fn native(self) -> Handle {
        handle(self.0)
    }
}
