//! Compiles each file of general kernels into a code object for each AMD target.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::{compile_if_changed, in_parallel, prepare, run, stem_of, words};
use crate::{HipTarget, Image, setting};

const DEFAULT_ARCHS: &str = "gfx90a,gfx942,gfx1100,gfx1151,gfx1201";
/// Where `make` puts ROCm's device libraries. They are of LLVM 19, which later ones read too.
const FETCHED_LIBRARIES: &str = ".tools/hip/lib/amdgcn/bitcode";
const OTHER_CLANGS: [&str; 3] = ["clang++-19", "clang++-20", "clang++-21"];
const ADVICE: &str = "install ROCm 6 or 7 and set ROCM_PATH; or install clang-19, lld-19 and \
                      ROCm's device libraries, as `make library-hip` does";

struct Compiler {
    clang: PathBuf,
    version: String,
    /// The folder of `ocml.bc`.
    libraries: PathBuf,
}

pub fn build(archs: Option<&str>, out_dir: &Path) -> Result<Vec<HipTarget>, String> {
    let lacking = |what| format!("HIP kernels were asked for, but {what}: {ADVICE}");
    let compiler = Compiler::find().map_err(lacking)?;
    let archs = compiler.parse_archs(archs.unwrap_or(DEFAULT_ARCHS))?;
    // The tests compile the same kernels for the host with it.
    println!("cargo::rustc-env=RADDLE_HIP_CLANG={}", compiler.clang.display());
    let mut files = prepare(out_dir)?;
    files.retain(|file| is_general(&stem_of(file)));
    let target = |arch: &str| {
        let images = in_parallel(&files, |file| compiler.compile(file, arch, out_dir))?;
        Ok(HipTarget { name: arch.into(), images })
    };
    archs.into_iter().map(target).collect()
}

/// The probe asks a question that only CUDA has.
fn is_general(stem: &str) -> bool {
    !stem.contains("_sm") && stem != "probe"
}

/// CDNA and older cards have only the wide waves, and RDNA does best with the narrow ones.
fn wave_width(arch: &str) -> u32 {
    if arch.starts_with("gfx1") { 32 } else { 64 }
}

impl Compiler {
    /// What the settings name, or else an installed ROCm's, or else what `make` fetches.
    fn find() -> Result<Self, String> {
        let rocm = PathBuf::from(setting("ROCM_PATH").unwrap_or("/opt/rocm".into()));
        let clangs: Vec<PathBuf> = match setting("HIP_CLANG_PATH") {
            Some(folder) => vec![Path::new(&folder).join("clang++")],
            None => [rocm.join("llvm/bin/clang++"), rocm.join("lib/llvm/bin/clang++")]
                .into_iter()
                .chain(OTHER_CLANGS.map(PathBuf::from))
                .collect(),
        };
        let examine = |clang| Some((clang, run(Command::new(clang).arg("--version")).ok()?));
        let (clang, version) =
            clangs.iter().find_map(examine).ok_or(format!("none of {clangs:?} runs"))?;
        let linker = run(Command::new(clang).arg("-print-prog-name=lld"))?;
        if !Path::new(linker.trim()).is_file() {
            return Err(format!("{clang:?} has no lld"));
        }
        let folders = match setting("HIP_DEVICE_LIB_PATH") {
            Some(folder) => vec![folder.into()],
            None => vec![rocm.join("amdgcn/bitcode"), FETCHED_LIBRARIES.into()],
        };
        let libraries = folders.iter().find(|folder| folder.join("ocml.bc").is_file());
        let libraries = libraries.ok_or(format!("none of {folders:?} holds ocml.bc"))?;
        Ok(Self { clang: clang.clone(), version, libraries: libraries.clone() })
    }

    /// Each target once. The device libraries have a file for each that they know.
    fn parse_archs<'a>(&self, list: &'a str) -> Result<Vec<&'a str>, String> {
        let mut archs = Vec::new();
        for word in words(list) {
            let is_number = |number: &&str| number.bytes().all(|digit| digit.is_ascii_hexdigit());
            let number = word.strip_prefix("gfx").filter(is_number).ok_or(format!(
                "RADDLE_HIP_ARCHS names {word}, but targets look like gfx90a or gfx1100"
            ))?;
            if !self.libraries.join(format!("oclc_isa_version_{number}.bc")).is_file() {
                return Err(format!(
                    "the device libraries in {:?} do not know {word}: set RADDLE_HIP_ARCHS to \
                     targets that they have, or use a newer ROCm",
                    self.libraries
                ));
            }
            if !archs.contains(&word) {
                archs.push(word);
            }
        }
        if archs.is_empty() { Err("RADDLE_HIP_ARCHS names no target".into()) } else { Ok(archs) }
    }

    fn compile(&self, file: &Path, arch: &str, out_dir: &Path) -> Result<Image, String> {
        let (stem, wave) = (stem_of(file), wave_width(arch));
        let mut command = Command::new(&self.clang);
        command.args(["-xhip", "--offload-device-only", "--no-gpu-bundle-output", "-nogpuinc"]);
        // ROCm 6 and 7 both load version 5.
        command.args(["-mcode-object-version=5", "-std=c++17", "-O3", "-fno-strict-aliasing"]);
        command.arg(format!("--offload-arch={arch}")).arg(format!("-DRADDLE_WAVE={wave}"));
        command.arg(if wave == 64 { "-mwavefrontsize64" } else { "-mno-wavefrontsize64" });
        command.arg(format!("--rocm-device-lib-path={}", self.libraries.display()));
        command.arg("-Ikernels").arg("-I").arg(out_dir);
        let path = out_dir.join(format!("{stem}.{arch}.hsaco"));
        compile_if_changed(command, &self.version, file, &path)?;
        Ok(Image { stem, path })
    }
}
