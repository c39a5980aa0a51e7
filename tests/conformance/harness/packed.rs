//! Packed weights.

use raddle::capi::*;

use super::abi::{Answer, create};
use super::{Context, Device};

pub struct Packed(*mut raddle_packed);

impl Packed {
    /// Reads `w` on the device's stream.
    pub fn new(context: &Context, w: *const raddle_tensor, device: &Device) -> Answer<Self> {
        // SAFETY: the contract covers `w`, the context is null or live, and the stream is live.
        create(|packed, error| unsafe {
            raddle_packed_create(context.raw(), w, device.stream, packed, error)
        })
        .map(Self)
    }

    pub fn raw(&self) -> *const raddle_packed {
        self.0
    }
}

impl Drop for Packed {
    fn drop(&mut self) {
        // SAFETY: the handle is live, and is not used again.
        unsafe { raddle_packed_destroy(self.0) }
    }
}
