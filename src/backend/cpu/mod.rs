//! The CPU back end. A run has finished when it returns, and its bits do not depend on the number
//! of threads.

mod append;
mod attention;
mod blocks;
mod compare;
mod complex;
mod element;
mod encode;
mod events;
mod float8;
mod gram;
mod int8;
mod merge;
mod offer;
mod overlap;
mod partial;
mod qubit;
mod report;
mod rows;
mod scratch;
mod simd;
mod squares;
mod storage;
mod threads;
mod vjp;

use std::ptr;
use std::time::Instant;

pub use self::element::read_numbers;
pub use self::float8::FloatQuantiser;
use self::scratch::Scratch;
use self::simd::Isa;
pub use self::simd::Level;
use self::threads::Threads;
use super::device::{Device, DeviceInfo, MemoryKind, Stream};
use crate::error::{Error, Result, ensure};
use crate::ops::choice::{Forced, Kernel, Order};
use crate::tensor::{Place, Tensor};

const MAX_THREADS: u32 = 1024;
/// What a GPU's allocations are aligned to, so that callers can count on one figure.
const ALLOCATION_ALIGNMENT: usize = 256;

pub struct Cpu {
    info: DeviceInfo,
    isa: Isa,
    threads: Threads,
    scratch: Scratch,
}

impl Cpu {
    /// `threads` of 0 is one for each processor that the process may use.
    pub fn open(ordinal: i32, threads: u32, level: Option<Level>) -> Result<Self> {
        ensure!(ordinal == 0, "device is {ordinal}, but the CPU is device 0");
        ensure!(
            threads <= MAX_THREADS,
            "cpu_threads is {threads}, but at most {MAX_THREADS} are allowed"
        );
        let processors = match threads {
            0 => std::thread::available_parallelism().map_or(1, |count| count.get() as u32),
            given => given,
        };
        let isa = Isa::new(level)?;
        let name = format!("CPU ({}, {})", std::env::consts::ARCH, isa.level().name());
        let info =
            DeviceInfo { name, processors, memory_bytes: physical_memory(), ..Default::default() };
        let threads = processors as usize;
        Ok(Self { info, isa, threads: Threads::new(threads), scratch: Scratch::new(threads) })
    }
}

fn physical_memory() -> u64 {
    // SAFETY: `sysconf` only reads its argument.
    let sizes = unsafe { [libc::sysconf(libc::_SC_PHYS_PAGES), libc::sysconf(libc::_SC_PAGESIZE)] };
    sizes
        .into_iter()
        .fold(1, |bytes: u64, size| bytes.saturating_mul(size.try_into().unwrap_or(u64::MAX)))
}

/// Refuses what a plan forces that only a GPU can choose.
pub fn check_forced(forced: Forced) -> Result<()> {
    let kernel = forced.kernel.unwrap_or(Kernel::Cpu);
    ensure!(
        UnsupportedDevice: kernel == Kernel::Cpu,
        "kernel is {}, but the context's device is the CPU",
        kernel.name()
    );
    let Forced { tile_rows, tile_columns, order, cluster_size, whole_tiles, .. } = forced;
    for (field, forced) in [
        ("tile_rows", tile_rows.is_some()),
        ("tile_columns", tile_columns.is_some()),
        ("order", order.is_some_and(|order| order != Order::InTurn)),
        ("cluster_size", cluster_size.is_some_and(|blocks| blocks != 1)),
        ("whole_tiles", whole_tiles != 0),
    ] {
        ensure!(UnsupportedDevice: !forced, "{field} is forced, but the CPU has no such choice");
    }
    Ok(())
}

fn check_null(stream: Stream) -> Result<()> {
    ensure!(stream.0 == 0, "stream is {:#x}, but the CPU back end takes NULL", stream.0);
    Ok(())
}

fn no_graphs<T>() -> Result<T> {
    Err(Error::UnsupportedDevice(
        "the CPU back end has no graphs: its runs finish before they return".into(),
    ))
}

impl Device for Cpu {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn place(&self, _: MemoryKind) -> Place {
        Place::Host
    }

    fn while_current(&self, body: &dyn Fn() -> Result<()>) -> Result<()> {
        body()
    }

    unsafe fn check_reach(&self, stream: Stream, tensors: &[&Tensor]) -> Result<()> {
        for Tensor { name, place, .. } in tensors {
            ensure!(
                matches!(place, Place::Host | Place::Pinned(_)),
                "{name} is {place}, but the context's device is the CPU"
            );
        }
        check_null(stream)
    }

    fn locate(&self, _: usize) -> Result<Place> {
        Ok(Place::Host)
    }

    fn allocate(&self, _: MemoryKind, bytes: u64) -> Result<usize> {
        let mut memory = ptr::null_mut();
        let size = usize::try_from(bytes).unwrap_or(usize::MAX);
        // SAFETY: the alignment is a power of two and a multiple of a pointer's size.
        let failed = unsafe { libc::posix_memalign(&mut memory, ALLOCATION_ALIGNMENT, size) } != 0;
        ensure!(OutOfMemory: !failed, "the host cannot allocate {bytes} bytes");
        Ok(memory.expose_provenance())
    }

    unsafe fn free(&self, address: usize) -> Result<()> {
        // SAFETY: the address came from `posix_memalign`.
        unsafe { libc::free(ptr::with_exposed_provenance_mut(address)) };
        Ok(())
    }

    unsafe fn release(&self, _: MemoryKind, address: usize) -> Result<()> {
        // SAFETY: the address came from `allocate`, and every run has finished.
        unsafe { self.free(address) }
    }

    unsafe fn allocate_scratch(&self, bytes: u64, _: Stream) -> Result<usize> {
        self.allocate(MemoryKind::Device, bytes)
    }

    unsafe fn free_scratch(&self, address: usize, _: Stream) -> Result<()> {
        // SAFETY: the address came from `allocate`, and the run that used it has finished.
        unsafe { self.free(address) }
    }

    unsafe fn copy(&self, to: usize, from: usize, bytes: u64, stream: Stream) -> Result<()> {
        check_null(stream)?;
        let (to, from) =
            (ptr::with_exposed_provenance_mut::<u8>(to), ptr::with_exposed_provenance(from));
        // SAFETY: the caller vouches that both ranges are valid and apart.
        unsafe { ptr::copy_nonoverlapping(from, to, bytes as usize) };
        Ok(())
    }

    unsafe fn fill(&self, address: usize, byte: u8, bytes: u64, stream: Stream) -> Result<()> {
        check_null(stream)?;
        // SAFETY: the caller vouches for the range.
        unsafe {
            ptr::with_exposed_provenance_mut::<u8>(address).write_bytes(byte, bytes as usize)
        };
        Ok(())
    }

    fn create_stream(&self) -> Result<Stream> {
        Ok(Stream(0))
    }

    unsafe fn destroy_stream(&self, stream: Stream) -> Result<()> {
        check_null(stream)
    }

    unsafe fn check_can_wait(&self, stream: Stream) -> Result<()> {
        check_null(stream)
    }

    unsafe fn wait(&self, _: Stream) -> Result<()> {
        Ok(())
    }

    unsafe fn time(
        &self,
        turns: usize,
        work: &dyn Fn(usize) -> Result<()>,
        _: Stream,
    ) -> Result<Vec<f64>> {
        let timed = |turn| {
            let start = Instant::now();
            work(turn).map(|()| 1e6 * start.elapsed().as_secs_f64())
        };
        (0..turns).map(timed).collect()
    }

    unsafe fn begin_capture(&self, _: Stream) -> Result<()> {
        no_graphs()
    }

    unsafe fn end_capture(&self, _: Stream) -> Result<usize> {
        no_graphs()
    }

    unsafe fn launch_graph(&self, _: usize, _: Stream) -> Result<()> {
        no_graphs()
    }

    unsafe fn destroy_graph(&self, _: usize) {}
}
