//! The part of the build script that compiles each `.cu` file here into a fatbin.
//!
//! A file whose name ends in `_sm80` is built only for sm_80 and later, and one that ends in
//! `_sm90a` only for that target, with no PTX.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::{env, fs, thread};

use crate::{CudaBuild, setting};

const OLDEST_TOOLKIT: u32 = 13;
const DEFAULT_ARCHS: &str = "sm_80,sm_90a";
/// Rust files whose `repr(C)` types and constants the kernels share.
const SHARED_SOURCES: [&str; 7] = [
    "src/backend/gpu/params/mod.rs",
    "src/ops/attention/mask.rs",
    "src/ops/encode/method.rs",
    "src/ops/encode/shard.rs",
    "src/ops/int8/linear.rs",
    "src/ops/int8/quantise.rs",
    "src/ops/report.rs",
];

/// A target such as `sm_90a`.
struct Arch {
    number: u32,
    name: String,
}

struct Compiler {
    nvcc: PathBuf,
    version: String,
    host: PathBuf,
    archs: Vec<Arch>,
    out_dir: PathBuf,
}

pub fn build(archs: Option<&str>, out_dir: &Path) -> Result<CudaBuild, String> {
    let Some((nvcc, version)) = find_nvcc()? else {
        let advice = "no nvcc of CUDA 13 or later was found: set NVCC, or run `make library`";
        if cfg!(feature = "cuda") || archs.is_some() {
            return Err(format!("CUDA kernels were asked for, but {advice}"));
        }
        println!("cargo::rerun-if-env-changed=PATH");
        println!("cargo::warning=building for the CPU only, as {advice}");
        return Ok(CudaBuild::default());
    };
    println!("cargo::rerun-if-changed=kernels");
    println!("cargo::rerun-if-changed=src/backend/gpu/params");
    write_params_header(&out_dir.join("params.h"))?;
    let host = cc::Build::new().cpp(true).cargo_metadata(false).try_get_compiler();
    let compiler = Compiler {
        version,
        nvcc,
        host: host.map_err(|error| error.to_string())?.path().to_owned(),
        archs: parse_archs(archs.unwrap_or(DEFAULT_ARCHS))?,
        out_dir: out_dir.to_owned(),
    };
    Ok(CudaBuild {
        images: compiler.compile_all()?,
        machine_code: compiler.archs.iter().map(|arch| arch.number).collect(),
        ptx: compiler.archs[0].number,
        toolkit_major: major_version(&compiler.version),
    })
}

fn major_version(version: &str) -> u32 {
    let major = version.split("release ").nth(1).and_then(|rest| rest.split('.').next());
    major.and_then(|major| major.parse().ok()).unwrap_or(0)
}

/// The first `nvcc` that is new enough, and what it says of its version.
fn find_nvcc() -> Result<Option<(PathBuf, String)>, String> {
    let examine = |nvcc: PathBuf| {
        let version = run(Command::new(&nvcc).arg("--version"))?;
        match major_version(&version) {
            OLDEST_TOOLKIT.. => Ok((nvcc, version)),
            major => {
                Err(format!("{nvcc:?} is of CUDA {major}, but the kernels need {OLDEST_TOOLKIT}"))
            }
        }
    };
    if let Some(named) = setting("NVCC") {
        return examine(named.into()).map(Some);
    }
    let home = setting("CUDA_HOME").map(|home| Path::new(&home).join("bin"));
    let path = env::var_os("PATH").unwrap_or_default();
    // The last but one is where `make` puts NVIDIA's wheels.
    let usual = [".tools/cuda/nvidia/cu13/bin", "/usr/local/cuda/bin"].map(PathBuf::from);
    let folders = home.into_iter().chain(env::split_paths(&path)).chain(usual);
    Ok(folders.map(|folder| folder.join("nvcc")).find_map(|nvcc| examine(nvcc).ok()))
}

/// The targets, oldest first.
fn parse_archs(list: &str) -> Result<Vec<Arch>, String> {
    let parse = |word: &str| {
        let name = word.trim_start_matches("sm_").to_owned();
        match name.trim_end_matches('a').parse() {
            Ok(number @ 75..) => Ok(Arch { number, name }),
            _ => Err(format!(
                "RADDLE_CUDA_ARCHS names {word}, but targets look like sm_75 or sm_90a"
            )),
        }
    };
    let words = list.split([',', ';', ' ']).filter(|word| !word.is_empty());
    let mut archs = words.map(parse).collect::<Result<Vec<_>, _>>()?;
    archs.sort_by_key(|arch| arch.number);
    if archs.is_empty() { Err("RADDLE_CUDA_ARCHS names no target".into()) } else { Ok(archs) }
}

fn write_params_header(path: &Path) -> Result<(), String> {
    let mut config = cbindgen::Config {
        namespace: Some("raddle".into()),
        pragma_once: true,
        no_includes: true,
        sys_includes: vec!["stdint.h".into()],
        ..Default::default()
    };
    config.layout.aligned_n = Some("alignas".into());
    let roots = [
        "AmplitudeParams",
        "GramParams",
        "HopperParams",
        "LinearHopperParams",
        "MergePartsParams",
        "MergePartialsParams",
        "OverlapParams",
        "PackParams",
        "ProductVjpParams",
        "QuadraticParams",
        "QuantiseParams",
        "Reason",
        "ReportWords",
        "RowProgress",
    ];
    config.export.include = roots.map(String::from).into();
    let builder = SHARED_SOURCES.iter().fold(cbindgen::Builder::new(), |builder, source| {
        println!("cargo::rerun-if-changed={source}");
        builder.with_src(source)
    });
    builder.with_config(config).generate().map_err(|error| error.to_string())?.write_to_file(path);
    Ok(())
}

impl Compiler {
    fn compile_all(&self) -> Result<Vec<(String, PathBuf)>, String> {
        let queue = Mutex::new(kernel_files().map_err(|error| format!("kernels: {error}"))?);
        let next = || queue.lock().ok()?.pop();
        let work = || std::iter::from_fn(next).map(|file| self.compile(&file)).collect::<Vec<_>>();
        let jobs = env::var("NUM_JOBS").ok().and_then(|jobs| jobs.parse().ok()).unwrap_or(1);
        let outcomes = thread::scope(|scope| {
            let workers: Vec<_> = (0..jobs).map(|_| scope.spawn(work)).collect();
            let finished =
                workers.into_iter().map(|worker| worker.join().expect("a worker panicked"));
            finished.flatten().collect::<Result<Vec<_>, _>>()
        });
        let mut images: Vec<_> = outcomes?.into_iter().flatten().collect();
        images.sort();
        Ok(images)
    }

    /// The file's stem and fatbin, unless no target can run it.
    fn compile(&self, file: &Path) -> Result<Option<(String, PathBuf)>, String> {
        let stem = file.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let oldest = if stem.ends_with("_sm80") { 80 } else { 0 };
        // The probe shows by its old PTX that the driver has passed over the machine code.
        let ptx = if stem == "probe" { 75 } else { self.archs[0].number.max(oldest) };
        let portable = !stem.ends_with("_sm90a");
        let runs = |arch: &&Arch| if portable { arch.number >= oldest } else { arch.name == "90a" };
        let archs: Vec<_> = self.archs.iter().filter(runs).collect();
        if archs.is_empty() {
            return Ok(None);
        }
        let [image, depends, stamp] =
            ["fatbin", "d", "stamp"].map(|suffix| self.out_dir.join(format!("{stem}.{suffix}")));
        let mut command = Command::new(&self.nvcc);
        command.args([
            "-fatbin",
            "-std=c++17",
            "-O3",
            "-Xfatbin=-compress-all",
            "-Werror=all-warnings",
        ]);
        command.args(
            archs
                .iter()
                .map(|Arch { name, .. }| format!("-gencode=arch=compute_{name},code=sm_{name}")),
        );
        command.args(portable.then(|| format!("-gencode=arch=compute_{ptx},code=compute_{ptx}")));
        command.arg("-ccbin").arg(&self.host).arg("-Ikernels").arg("-I").arg(&self.out_dir);
        command.args(["-MMD", "-MF"]).arg(&depends).arg("-o").arg(&image).arg(file);

        let last = fs::read_to_string(&stamp).ok().filter(|_| image.exists());
        if last != Some(self.fingerprint(&command, &depends)) {
            let _ = fs::remove_file(&stamp);
            run(&mut command)?;
            fs::write(&stamp, self.fingerprint(&command, &depends))
                .map_err(|error| error.to_string())?;
        }
        Ok(Some((stem, image)))
    }

    /// Changes with the compiler, the command, or any file that the last compilation read.
    fn fingerprint(&self, command: &Command, depends: &Path) -> String {
        let mut hasher = DefaultHasher::new();
        (&self.version, format!("{command:?}")).hash(&mut hasher);
        let rule = fs::read_to_string(depends).unwrap_or_default().replace("\\ ", "\0");
        for file in rule.split_whitespace().skip_while(|word| !word.ends_with(':')) {
            fs::read(file.replace('\0', " ")).ok().hash(&mut hasher);
        }
        hasher.finish().to_string()
    }
}

fn kernel_files() -> std::io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for folder in fs::read_dir("kernels")? {
        let folder = folder?.path();
        if folder.is_dir() {
            files.extend(fs::read_dir(folder)?.flatten().map(|entry| entry.path()));
        }
    }
    files.retain(|file| file.extension().is_some_and(|suffix| suffix == "cu"));
    Ok(files)
}

fn run(command: &mut Command) -> Result<String, String> {
    let output = command.output().map_err(|error| format!("cannot run {command:?}: {error}"))?;
    let [out, err] =
        [output.stdout, output.stderr].map(|text| String::from_utf8_lossy(&text).into_owned());
    if output.status.success() { Ok(out) } else { Err(format!("{command:?} failed:\n{out}{err}")) }
}
