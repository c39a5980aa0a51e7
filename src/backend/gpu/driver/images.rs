//! The kernels that the build script embedded.

use crate::error::{Error, Result};

/// A driver reads its code in place, as aligned structs.
#[repr(C, align(64))]
pub struct Aligned<Bytes: ?Sized>(pub Bytes);

/// One kernel file, as a fatbin or as a code object.
pub struct Image {
    pub stem: &'static str,
    pub code: &'static Aligned<[u8]>,
}

impl Image {
    pub fn named(images: &'static [Self], stem: &str) -> Result<&'static Self> {
        let found = images.iter().find(|image| image.stem == stem);
        found.ok_or_else(|| Error::Internal(format!("no kernel file is named {stem}")))
    }
}

pub struct CudaBuild {
    /// Empty if the back end is not built in.
    pub images: &'static [Image],
    /// Compute capabilities with machine code, as 10 * major + minor.
    pub machine_code: &'static [u32],
    /// The compute capability of the PTX, which any card from that one on can compile.
    pub ptx: u32,
    pub toolkit_major: u32,
}

impl CudaBuild {
    /// Whether any kernel file's stem ends in `suffix`.
    pub fn has_kernels_for(&self, suffix: &str) -> bool {
        self.images.iter().any(|image| image.stem.ends_with(suffix))
    }

    /// Whether a card runs machine code of this build, rather than its PTX or nothing.
    pub fn is_native(&self, capability: u32) -> bool {
        self.machine_code.iter().any(|&built| built / 10 == capability / 10 && built <= capability)
    }
}

/// The general kernels for one kind of AMD card.
pub struct HipTarget {
    /// Such as `gfx942`.
    pub name: &'static str,
    pub images: &'static [Image],
}

pub static CUDA: CudaBuild = include!(concat!(env!("OUT_DIR"), "/cuda_build.rs"));
/// Empty if the back end is not built in.
pub static HIP: &[HipTarget] = include!(concat!(env!("OUT_DIR"), "/hip_build.rs"));
