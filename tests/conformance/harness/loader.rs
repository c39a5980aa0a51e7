//! Loaders and their batches.

use std::ffi::c_void;
use std::ptr;

use raddle::capi::*;

use super::abi::{Answer, call, create, query};
use super::{Context, Device};

pub struct Loader(*mut raddle_loader);

/// It is dropped before the device to whose stream it was handed.
pub struct Batch(*mut raddle_batch);

/// The start of a `DLManagedTensorVersioned`, and of its tensor.
#[repr(C)]
struct Managed {
    version: [u32; 2],
    manager: *mut c_void,
    deleter: unsafe extern "C" fn(*mut Self),
    flags: u64,
    tensor: (),
}

// SAFETY: the ABI lets threads share a loader.
unsafe impl Sync for Loader {}
// SAFETY: the ABI lets any thread end a batch.
unsafe impl Send for Batch {}

impl Loader {
    pub fn new(
        context: &Context,
        desc: *const raddle_loader_desc,
        encoding: *const raddle_encoder_desc,
    ) -> Answer<Self> {
        // SAFETY: the contract covers both descriptions, and what they point to.
        create(|made, error| unsafe {
            raddle_loader_create(context.raw(), desc, encoding, made, error)
        })
        .map(Self)
    }

    /// A null handle, for calls that must refuse one.
    pub fn null() -> Self {
        Self(ptr::null_mut())
    }

    pub fn info(&self) -> Answer<raddle_loader_info> {
        // SAFETY: the handle is null or live.
        query(|info, error| unsafe { raddle_loader_get_info(self.0, info, error) })
    }

    pub fn next(&self, device: &Device) -> Answer<Option<Batch>> {
        let mut batch = ptr::dangling_mut();
        // SAFETY: the handle is null or live, and the stream outlives the batch.
        let answer =
            call(|error| unsafe { raddle_loader_next(self.0, device.stream, &mut batch, error) });
        assert!(answer.is_ok() || batch.is_null(), "a batch came with {answer:?}");
        answer.map(|()| (!batch.is_null()).then(|| Batch(batch)))
    }

    pub fn next_into(&self, output: &raddle_tensor, device: &Device) -> Answer<raddle_batch_info> {
        // SAFETY: the handle is null or live, and the contract covers the output.
        query(|info, error| unsafe {
            raddle_loader_next_into(self.0, output, device.stream, info, error)
        })
    }

    pub fn check(&self) -> Answer {
        // SAFETY: the handle is null or live.
        call(|error| unsafe { raddle_loader_check(self.0, error) })
    }

    pub fn stats(&self) -> Answer<raddle_loader_stats> {
        // SAFETY: the handle is null or live.
        query(|stats, error| unsafe { raddle_loader_get_stats(self.0, stats, error) })
    }

    pub fn cancel(&self) -> Answer {
        // SAFETY: the handle is null or live.
        call(|error| unsafe { raddle_loader_cancel(self.0, error) })
    }
}

impl Drop for Loader {
    fn drop(&mut self) {
        // SAFETY: the handle is null or live, and is not used again.
        unsafe { raddle_loader_destroy(self.0) }
    }
}

impl Batch {
    pub fn info(&self) -> Answer<raddle_batch_info> {
        // SAFETY: the handle is live.
        query(|info, error| unsafe { raddle_batch_get_info(self.0, info, error) })
    }

    pub fn share(&self, device: &Device) -> Answer<Self> {
        // SAFETY: the handle is live, and the stream outlives the result.
        create(|shared, error| unsafe { raddle_batch_share(self.0, device.stream, shared, error) })
            .map(Self)
    }

    pub fn release(mut self, device: &Device) -> Answer {
        let batch = std::mem::take(&mut self.0);
        // SAFETY: the handle and the stream are live, and the handle is not used again.
        call(|error| unsafe { raddle_batch_release(batch, device.stream, error) })
    }

    /// What a DLPack consumer sees.
    pub fn dlpack_view(&self) -> Answer<raddle_tensor> {
        let (managed, mut view) = (self.info()?.dlpack.cast::<Managed>(), raddle_tensor::default());
        // SAFETY: the managed tensor lives as long as the batch.
        call(|error| unsafe {
            assert_eq!(((*managed).version[0], (*managed).flags), (1, 0));
            raddle_tensor_from_dlpack((&raw const (*managed).tensor).cast(), &mut view, error)
        })
        .map(|()| view)
    }

    /// Ends it as a DLPack consumer does.
    pub fn delete(mut self) -> Answer {
        let managed = self.info()?.dlpack.cast::<Managed>();
        self.0 = ptr::null_mut();
        // SAFETY: the batch is live, and is not used again.
        unsafe { ((*managed).deleter)(managed) };
        Ok(())
    }
}

impl Drop for Batch {
    fn drop(&mut self) {
        // SAFETY: the handle is null or live, and is not used again.
        unsafe { raddle_batch_destroy(self.0) }
    }
}

impl Context {
    /// The bytes that it kept for loaders.
    pub fn trim(&self) -> Answer<u64> {
        let mut freed = u64::MAX;
        // SAFETY: the handle is null or live, and the count's place is a local.
        call(|error| unsafe { raddle_context_trim(self.raw(), &mut freed, error) }).map(|()| freed)
    }
}
