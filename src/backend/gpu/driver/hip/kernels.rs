//! HIP: loading and launching kernels, all of which are general ones.

use std::collections::BTreeMap;
use std::ffi::CString;
use std::ptr;
use std::sync::{Mutex, PoisonError};

use super::Hip;
use super::api::{LAUNCH_BUFFER, LAUNCH_BUFFER_SIZE, LAUNCH_END};
use crate::backend::device::Stream;
use crate::backend::gpu::driver::calls::{Handle, call, handle};
use crate::backend::gpu::driver::images::Image;
use crate::backend::gpu::driver::native::Native;
use crate::backend::gpu::driver::{
    Block, ByteBoxes, Card, Driver, Function, Launch, RowTiles, Tier,
};
use crate::error::{Error, Result};

impl Hip {
    /// The module made from the file `stem` on this device, which is current. Modules are never
    /// unloaded, so no enqueued run or captured graph can lose its code.
    fn module(&self, stem: &str) -> Result<Handle> {
        static LOADED: Mutex<BTreeMap<(i32, &str), usize>> = Mutex::new(BTreeMap::new());
        let image = Image::named(self.target.images, stem)?;
        let key = (self.facts.ordinal, image.stem);
        let mut loaded = LOADED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(&module) = loaded.get(&key) {
            return Ok(handle(module));
        }
        let mut module = ptr::null_mut();
        // SAFETY: the image is a whole, aligned code object that lasts as long as the process.
        unsafe { call!(self.api, hipModuleLoadData(&mut module, image.code.0.as_ptr().cast())) }?;
        loaded.insert(key, module.expose_provenance());
        Ok(module)
    }
}

fn needs_hopper<T>(what: &str) -> Result<T> {
    Err(Error::UnsupportedDevice(format!("{what} need the Hopper tier, which HIP lacks")))
}

impl Driver for Hip {
    fn card(&self) -> Card {
        Card {
            tier: Tier::General,
            processors: self.facts.info.processors,
            // A launch is described to the card by its threads, in 32 bits.
            most_threads: u32::MAX.into(),
            has_sm90a: false,
        }
    }

    /// A launch may take all of the shared memory without asking.
    fn load(&self, stem: &str, name: &str, _: u32) -> Result<Function> {
        let name = CString::new(name).map_err(|error| Error::Internal(error.to_string()))?;
        let mut function = ptr::null_mut();
        // SAFETY: the module is loaded, and the pointer is to a local.
        self.current_relaxed(|_| unsafe {
            call!(self.api, hipModuleGetFunction(&mut function, self.module(stem)?, name.as_ptr()))
        })?;
        Ok(Function(function.expose_provenance()))
    }

    fn allow_clusters(&self, _: Function, _: Block) -> Result<u32> {
        needs_hopper("clusters")
    }

    fn map_rows(&self, _: RowTiles) -> Result<[u64; 16]> {
        needs_hopper("tensor maps")
    }

    fn map_bytes(&self, _: ByteBoxes) -> Result<[u64; 16]> {
        needs_hopper("tensor maps")
    }

    unsafe fn launch(
        &self,
        function: Function,
        launch: Launch,
        params: *const [u8],
        stream: Stream,
    ) -> Result<()> {
        let Launch { blocks, block: Block { threads, shared_bytes }, cluster, overlap } = launch;
        if cluster > 1 || overlap {
            return needs_hopper("clusters and overlapped launches");
        }
        let mut size = params.len();
        let mut extra = [
            handle(LAUNCH_BUFFER),
            params.cast_mut().cast(),
            handle(LAUNCH_BUFFER_SIZE),
            ptr::from_mut(&mut size).cast(),
            handle(LAUNCH_END),
        ];
        // SAFETY: the caller vouches for the argument, which the runtime copies before it returns.
        self.current(|_| unsafe {
            call!(
                self.api,
                hipModuleLaunchKernel(
                    handle(function.0),
                    blocks,
                    1,
                    1,
                    threads,
                    1,
                    1,
                    shared_bytes,
                    stream.native(),
                    ptr::null_mut(),
                    extra.as_mut_ptr()
                )
            )
        })
    }
}
