//! AMX, which multiplies tiles of 16 rows by 64 bytes.
//!
//! Linux lets a process use it only after asking, and from then on refuses that process a signal
//! stack of less than about 12 KB. So only a context that names the tier asks.

use std::arch::asm;
use std::arch::x86_64::__cpuid_count;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::avx512::Singles;

pub const SIDE: usize = 16;
/// The terms of a product that one step takes.
pub const STEP: usize = 64;

/// Its lanes are only ever moved, so may hold bytes or integers.
pub type Tile = [Singles; SIDE];

// From Linux's `asm/prctl.h`, and the number of the tiles' state in XSAVE.
const GET_PERMISSIONS: libc::c_long = 0x1022;
const ASK_PERMISSION: libc::c_long = 0x1023;
const TILE_DATA: libc::c_long = 18;

/// Whether the processor has AMX-TILE and AMX-INT8. It must have AVX2, and so this leaf.
pub fn is_present() -> bool {
    #[allow(unused_unsafe, reason = "it is safe only in newer Rust")]
    // SAFETY: every x86-64 has the instruction.
    let leaf = unsafe { __cpuid_count(7, 0) };
    leaf.edx >> 24 & 3 == 3
}

pub fn ask_permission() -> bool {
    // SAFETY: the call takes no pointer.
    unsafe { libc::syscall(libc::SYS_arch_prctl, ASK_PERMISSION, TILE_DATA) == 0 }
}

/// A process never loses the permission, and a forked child inherits it.
pub fn is_permitted() -> bool {
    static PERMITTED: AtomicBool = AtomicBool::new(false);
    if !PERMITTED.load(Relaxed) {
        let mut states = 0u64;
        // SAFETY: the pointer is to a local of the right type.
        unsafe { libc::syscall(libc::SYS_arch_prctl, GET_PERMISSIONS, &raw mut states) };
        PERMITTED.fetch_or(states >> TILE_DATA & 1 == 1, Relaxed);
    }
    PERMITTED.load(Relaxed)
}

#[derive(Default)]
#[repr(C, align(64))]
struct Config {
    palette: [u8; 16],
    row_bytes: [u16; 16],
    rows: [u8; 16],
}

/// This thread's tiles. Dropping it restores the host's configuration, which some libraries load
/// only once for each thread.
pub struct Tiles(Config);

/// Rows of bytes, `pitch` apart.
#[derive(Clone, Copy)]
pub struct Strip {
    pub address: usize,
    pub pitch: isize,
}

macro_rules! step {
    ($multiply:literal, $w:expr, $pitch:expr, $x:expr) => {
        asm!(
            "tileloadd tmm4, [{upper} + {pitch}]",
            "tileloadd tmm6, [{x} + {line}]",
            concat!($multiply, " tmm0, tmm4, tmm6"),
            "tileloadd tmm7, [{x} + {line} + 1024]",
            concat!($multiply, " tmm1, tmm4, tmm7"),
            "tileloadd tmm5, [{lower} + {pitch}]",
            concat!($multiply, " tmm2, tmm5, tmm6"),
            concat!($multiply, " tmm3, tmm5, tmm7"),
            upper = in(reg) $w,
            lower = in(reg) $w.wrapping_add_signed($pitch.wrapping_mul(SIDE as isize)),
            pitch = in(reg) $pitch,
            x = in(reg) $x,
            line = in(reg) STEP,
            options(nostack, readonly, preserves_flags),
        )
    };
}

impl Tiles {
    /// # Safety
    /// AMX is present and permitted.
    #[inline(always)]
    pub unsafe fn configure() -> Self {
        let (mut hosts, mut own) = (Config::default(), Config::default());
        own.palette[0] = 1;
        own.row_bytes[..8].fill(STEP as u16);
        own.rows[..8].fill(SIDE as u8);
        // SAFETY: the caller vouches for the instructions, and each pointer is to 64 bytes.
        unsafe {
            asm!("sttilecfg [{}]", "ldtilecfg [{}]", in(reg) &raw mut hosts, in(reg) &raw const own)
        };
        Self(hosts)
    }

    /// Makes `sums[2 * i + j]`, or adds to it, the product of the `i`th 16 rows of `w` and of each
    /// `x[step][j]`. A row of the latter holds four terms for each of 16 columns. It calls `each`
    /// with the first term of each step.
    ///
    /// # Safety
    /// `w` has 32 rows, with a step's bytes for each of `x`.
    #[inline(always)]
    pub unsafe fn multiply(
        &self,
        (w, x): (Strip, &[[Tile; 2]]),
        [w_is_signed, x_is_signed]: [bool; 2],
        (sums, adds): (&mut [Tile; 4], bool),
        each: impl Fn(usize),
    ) {
        // SAFETY: the tiles are configured, and the caller vouches for the weights.
        unsafe {
            if adds {
                asm!(
                    "tileloadd tmm0, [{0} + {1}]",
                    "tileloadd tmm1, [{0} + {1} + 1024]",
                    "tileloadd tmm2, [{0} + {1} + 2048]",
                    "tileloadd tmm3, [{0} + {1} + 3072]",
                    in(reg) sums.as_ptr(),
                    in(reg) STEP,
                );
            } else {
                asm!("tilezero tmm0", "tilezero tmm1", "tilezero tmm2", "tilezero tmm3");
            }
            for (term, x) in (0..).step_by(STEP).zip(x) {
                let (from, x) = (w.address + term, x.as_ptr());
                match (w_is_signed, x_is_signed) {
                    (true, true) => step!("tdpbssd", from, w.pitch, x),
                    (true, false) => step!("tdpbsud", from, w.pitch, x),
                    (false, true) => step!("tdpbusd", from, w.pitch, x),
                    (false, false) => step!("tdpbuud", from, w.pitch, x),
                }
                each(term);
            }
            asm!(
                "tilestored [{0} + {1}], tmm0",
                "tilestored [{0} + {1} + 1024], tmm1",
                "tilestored [{0} + {1} + 2048], tmm2",
                "tilestored [{0} + {1} + 3072], tmm3",
                in(reg) sums.as_mut_ptr(),
                in(reg) STEP,
            );
        }
    }
}

impl Drop for Tiles {
    fn drop(&mut self) {
        // SAFETY: the configuration is one that the processor gave. An empty one frees the tiles.
        unsafe { asm!("ldtilecfg [{}]", in(reg) &raw const self.0) };
    }
}
