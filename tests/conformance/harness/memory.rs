//! Buffers on a target, with guard bytes on both sides. All access is on the device's stream.

use std::ffi::c_void;
use std::ptr;

use raddle::capi::*;

use super::abi::{Answer, call};
use super::{Device, Verdict, ensure};

/// A NaN in every floating type, and -1 in the signed integers.
pub const NAN_POISON: u8 = 0xff;
/// Large and finite in every type, so that it cannot pass for a bad row's NaN.
pub const FINITE_POISON: u8 = 0x7b;

const GUARD_BYTES: usize = 1024;

#[derive(Clone, Copy, PartialEq)]
enum Source {
    Library(raddle_memory_kind),
    /// Host pages that exist only once they are touched.
    Mapping,
}

#[derive(Clone, Copy)]
pub(super) struct Block {
    base: *mut c_void,
    bytes: usize,
    source: Source,
}

impl Block {
    fn allocate(device: &Device, kind: raddle_memory_kind, bytes: usize) -> Answer<Self> {
        let mut base = ptr::null_mut();
        // SAFETY: the context is live, and the address's place is a local.
        call(|error| unsafe {
            raddle_memory_alloc(device.context(), kind, bytes as u64, &mut base, error)
        })?;
        Ok(Self { base, bytes, source: Source::Library(kind) })
    }

    fn map(bytes: usize) -> Self {
        let access = libc::PROT_READ | libc::PROT_WRITE;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: a new anonymous mapping touches nothing that exists.
        let base = unsafe { libc::mmap(ptr::null_mut(), bytes, access, flags, -1, 0) };
        assert_ne!(base, libc::MAP_FAILED, "cannot map {bytes} bytes");
        Self { base, bytes, source: Source::Mapping }
    }

    /// Ignores failures: after a kernel fault, which the case has reported, every call fails.
    pub(super) fn free(self, device: &Device) {
        let _ = device.wait();
        // SAFETY: the block goes back the way it came, and the stream has finished with it.
        unsafe {
            match self.source {
                Source::Mapping => libc::munmap(self.base, self.bytes),
                _ => raddle_memory_free(device.context(), self.base, ptr::null_mut()),
            }
        };
    }
}

pub struct Buffer<'d> {
    device: &'d Device,
    block: Block,
    /// Bytes on each side. A buffer that has them goes back among the device's spares.
    guard: usize,
    pub len: usize,
}

impl<'d> Buffer<'d> {
    /// Starts on a multiple of 256 bytes.
    pub fn new(device: &'d Device, kind: raddle_memory_kind, len: usize) -> Self {
        Self::guarded(device, kind, len, GUARD_BYTES)
    }

    /// Device memory that is aligned to `alignment` and, where it has guards, to no more.
    pub fn barely_aligned(device: &'d Device, len: usize, alignment: usize) -> Self {
        Self::guarded(device, RADDLE_MEMORY_DEVICE, len, GUARD_BYTES + alignment)
    }

    /// An allocation of its own, without guards.
    pub fn exact(device: &'d Device, kind: raddle_memory_kind, len: usize) -> Answer<Self> {
        Ok(Self { device, block: Block::allocate(device, kind, len)?, guard: 0, len })
    }

    /// Gigabytes, of which a case touches little. On the CPU the rest takes no memory.
    pub fn sparse(device: &'d Device, len: usize) -> Answer<Self> {
        if device.target.is_gpu() {
            return Self::exact(device, RADDLE_MEMORY_DEVICE, len);
        }
        Ok(Self { device, block: Block::map(len), guard: 0, len })
    }

    fn guarded(device: &'d Device, kind: raddle_memory_kind, len: usize, guard: usize) -> Self {
        if device.exact {
            return Self::exact(device, kind, len).expect("allocating");
        }
        let bytes = (len + 2 * guard).next_power_of_two().max(1 << 16);
        let mut spare = device.spare.borrow_mut();
        let fits = |block: &Block| (block.bytes, block.source) == (bytes, Source::Library(kind));
        let block = match spare.iter().position(fits) {
            Some(index) => spare.swap_remove(index),
            None => Block::allocate(device, kind, bytes).expect("allocating"),
        };
        Self { device, block, guard, len }
    }

    pub fn at(&self, offset: usize) -> *mut c_void {
        self.block.base.wrapping_byte_add(self.guard + offset)
    }

    /// The `device_type` of a tensor in this buffer.
    pub fn device_type(&self) -> raddle_device_type {
        let pinned = self.block.source == Source::Library(RADDLE_MEMORY_PINNED);
        let target = self.device.target;
        if pinned { target.pinned_type() } else { target.info.device_type }
    }

    /// Fills the buffer and its guards.
    pub fn poison(&self, byte: u8) {
        self.device.fill(self.block.base, byte, self.len + 2 * self.guard).expect("filling");
    }

    pub fn write(&self, offset: usize, bytes: &[u8]) {
        assert!(offset + bytes.len() <= self.len);
        self.transfer(self.at(offset), bytes.as_ptr().cast(), bytes.len());
    }

    pub fn read(&self, offset: usize, len: usize) -> Vec<u8> {
        assert!(offset + len <= self.len);
        self.download(self.at(offset), len)
    }

    /// Checks that both guards still hold `poison`.
    pub fn check_guards(&self, poison: u8) -> Verdict {
        for (side, start) in [("before", self.block.base), ("after", self.at(self.len))] {
            let changed = self.download(start, self.guard).iter().filter(|&&b| b != poison).count();
            ensure!(changed == 0, "{changed} guard bytes {side} its {} bytes changed", self.len);
        }
        Ok(())
    }

    fn download(&self, from: *const c_void, len: usize) -> Vec<u8> {
        let mut bytes = vec![0u8; len];
        self.transfer(bytes.as_mut_ptr().cast(), from, len);
        bytes
    }

    /// A copy that has ended when it returns. One between pinned and ordinary memory is the host's
    /// own work, so the stream is drained before it too.
    fn transfer(&self, to: *mut c_void, from: *const c_void, len: usize) {
        if self.device_type() == self.device.target.pinned_type() {
            self.device.wait().expect("waiting");
        }
        self.device.copy(to, from, len).and_then(|()| self.device.wait()).expect("copying");
    }
}

impl Drop for Buffer<'_> {
    fn drop(&mut self) {
        if self.guard == 0 {
            self.block.free(self.device);
        } else {
            self.device.spare.borrow_mut().push(self.block);
        }
    }
}
