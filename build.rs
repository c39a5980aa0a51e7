//! Names the shared library and embeds the GPU kernels. It never downloads anything.

use std::path::{Path, PathBuf};
use std::{env, fs};

#[cfg(any(feature = "detect-cuda", feature = "hip"))]
#[path = "kernels/build/mod.rs"]
mod kernels;

/// A kernel file, compiled.
struct Image {
    stem: String,
    path: PathBuf,
}

/// The general kernels for one kind of AMD card.
struct HipTarget {
    name: String,
    images: Vec<Image>,
}

/// What the library is told about its CUDA kernels. The default is that there are none.
#[derive(Default)]
struct CudaBuild {
    images: Vec<Image>,
    /// Compute capabilities with machine code, as 10 * major + minor.
    machine_code: Vec<u32>,
    /// The compute capability of the PTX.
    ptx: u32,
    toolkit_major: u32,
}

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if env::var("CARGO_CFG_TARGET_OS").as_deref() == Ok("linux") {
        println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libraddle.so.1");
        // Worker threads outlive their context by a moment, so `dlclose` must not unmap their code.
        println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    }
    if let Err(message) = build() {
        eprintln!("error: {message}");
        std::process::exit(1);
    }
}

fn build() -> Result<(), String> {
    let out_dir = PathBuf::from(env::var_os("OUT_DIR").ok_or("OUT_DIR is not set")?);
    let cuda_archs = targets("RADDLE_CUDA_ARCHS", "cuda", cfg!(feature = "detect-cuda"))?;
    let hip_archs = targets("RADDLE_HIP_ARCHS", "hip", cfg!(feature = "hip"))?;
    let (cuda, hip) = compile(cuda_archs.as_deref(), hip_archs.as_deref(), &out_dir)?;
    let hip: String = hip.iter().map(HipTarget::source).collect();
    (fs::write(out_dir.join("cuda_build.rs"), cuda.source()))
        .and_then(|()| fs::write(out_dir.join("hip_build.rs"), format!("&[{hip}]")))
        .map_err(|error| error.to_string())
}

/// The setting that lists a back end's targets, which it may only do if that is on.
fn targets(name: &str, feature: &str, is_on: bool) -> Result<Option<String>, String> {
    match setting(name) {
        Some(_) if !is_on => {
            Err(format!("{name} names targets, but the feature `{feature}` is off"))
        }
        archs => Ok(archs),
    }
}

type Kernels = Result<(CudaBuild, Vec<HipTarget>), String>;

#[cfg(any(feature = "detect-cuda", feature = "hip"))]
fn compile(cuda_archs: Option<&str>, hip_archs: Option<&str>, out_dir: &Path) -> Kernels {
    // Cargo has another OUT_DIR for each set of features and for clippy, which can share kernels.
    let out_dir = &setting("RADDLE_KERNEL_DIR").map_or(out_dir.to_owned(), PathBuf::from);
    fs::create_dir_all(out_dir).map_err(|error| format!("{out_dir:?}: {error}"))?;
    println!("cargo::rustc-env=RADDLE_KERNEL_PARAMS={}", out_dir.join("params.h").display());
    // HIP's are the quicker, so a missing compiler of either is soon known.
    let hip = cfg!(feature = "hip").then(|| kernels::hip::build(hip_archs, out_dir)).transpose()?;
    let cuda = cfg!(feature = "detect-cuda").then(|| kernels::cuda::build(cuda_archs, out_dir));
    Ok((cuda.transpose()?.unwrap_or_default(), hip.unwrap_or_default()))
}

#[cfg(not(any(feature = "detect-cuda", feature = "hip")))]
fn compile(_: Option<&str>, _: Option<&str>, _: &Path) -> Kernels {
    Ok(Default::default())
}

/// An environment variable that steers the build, unless it is empty.
fn setting(name: &str) -> Option<String> {
    println!("cargo::rerun-if-env-changed={name}");
    env::var(name).ok().filter(|value| !value.trim().is_empty())
}

// Each `source` is an expression of the library's type of the same name.

impl Image {
    fn source(&self) -> String {
        let Self { stem, path } = self;
        format!("Image {{ stem: {stem:?}, code: &Aligned(*include_bytes!({path:?})) }},")
    }
}

impl CudaBuild {
    fn source(&self) -> String {
        let Self { images, machine_code, ptx, toolkit_major } = self;
        let images: String = images.iter().map(Image::source).collect();
        format!(
            "CudaBuild {{ images: &[{images}], machine_code: &{machine_code:?}, ptx: {ptx}, \
             toolkit_major: {toolkit_major} }}"
        )
    }
}

impl HipTarget {
    fn source(&self) -> String {
        let images: String = self.images.iter().map(Image::source).collect();
        format!("HipTarget {{ name: {:?}, images: &[{images}] }},", self.name)
    }
}
