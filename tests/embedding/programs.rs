//! Builds the mock driver and the programs that host the library, each once.

use std::io::{self, Write};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

use crate::support::{self, DRIVER_NAMES, scenario};

/// Whether the library has CUDA kernels. Without them it never reaches a driver.
pub static HAS_CUDA: LazyLock<bool> = LazyLock::new(|| {
    let program = support::build("tests/embedding/host/has_cuda.c");
    let mut command = support::program(&program, Some(support::no_driver()));
    let has_cuda = support::run(&mut command).success() == "1\n";
    if !has_cuda {
        // Unlike `eprintln!`, this is shown for tests that pass.
        let note = "note: this build has no CUDA kernels, so each test of the mock driver checks \
                    the status that says so instead\n";
        io::stderr().write_all(note.as_bytes()).unwrap();
    }
    has_cuda
});

/// The folder that holds the mock.
pub static MOCK: LazyLock<PathBuf> = LazyLock::new(|| build_mock("mock", &[]));

/// The scenarios that drive the mock.
pub static ON_MOCK: LazyLock<PathBuf> = LazyLock::new(|| {
    let scenarios = [
        "availability",
        "captures",
        "cards",
        "contexts",
        "failures",
        "lanes",
        "loader",
        "loader_lifetimes",
        "misuse",
        "runs",
        "tuning",
    ];
    let mut compiler = with_cuda_header(host(&["cpu", "heap", "jobs", "pass", "rig"], &scenarios));
    support::link(compiler.arg(MOCK.join("libcuda.so.1")), "on_mock")
});

pub static DRIVERLESS: LazyLock<PathBuf> =
    LazyLock::new(|| support::link(&mut host(&["cpu"], &["driverless"]), "driverless"));

pub static LOADING: LazyLock<PathBuf> = LazyLock::new(|| {
    let mut plugin = scenario::compile(&["tests/embedding/host/cpu.c"]);
    support::link(plugin.args(["-shared", "-fPIC"]), "libplugin.so");
    let program = support::scratch().join("loading");
    support::run(host(&[], &["loading"]).arg("-ldl").arg("-o").arg(&program)).success();
    program
});

/// A compiler for a program of these files of `host/` and of `scenarios/`.
fn host(parts: &[&str], scenarios: &[&str]) -> Command {
    let mut compiler = scenario::compile_program(&[]);
    compiler.arg("-I").arg(support::source("tests/embedding/host"));
    add_files(&mut compiler, "host", parts);
    add_files(&mut compiler, "scenarios", scenarios);
    compiler
}

fn add_files(compiler: &mut Command, folder: &str, stems: &[&str]) {
    let path = |stem| support::source(&format!("tests/embedding/{folder}/{stem}.c"));
    compiler.args(stems.iter().map(path));
}

/// Lets a compiler find `mock.h`, and the `cuda.h` beside the `nvcc` that the build would use.
fn with_cuda_header(mut compiler: Command) -> Command {
    let named = env::var_os("NVCC").and_then(|nvcc| Some(Path::new(&nvcc).parent()?.to_owned()));
    let home = env::var_os("CUDA_HOME").map(|home| Path::new(&home).join("bin"));
    let path = env::var_os("PATH").unwrap_or_default();
    let usual = [".tools/cuda/nvidia/cu13/bin", "/usr/local/cuda/bin"].map(support::source);
    let bins = named.into_iter().chain(home).chain(env::split_paths(&path)).chain(usual);
    let mut includes =
        bins.filter(|bin| bin.join("nvcc").is_file()).map(|bin| bin.join("../include"));
    let include = includes.find(|folder| folder.join("cuda.h").is_file());
    compiler.arg("-isystem").arg(include.expect("cuda.h was not found: set CUDA_HOME"));
    compiler.arg("-I").arg(support::source("tests/embedding/mock"));
    compiler
}

/// Builds the mock into a new folder, under each of the driver's names.
pub fn build_mock(folder: &str, options: &[String]) -> PathBuf {
    let folder = support::scratch().join(folder);
    fs::create_dir(&folder).unwrap();
    let mut compiler = with_cuda_header(scenario::compile(&[]));
    add_files(
        &mut compiler,
        "mock",
        &["devices", "events", "hazards", "kernels", "memory", "state", "streams"],
    );
    // With the warning, `cuda.h` must declare every entry point, and so checks its prototype.
    compiler.args(["-O1", "-Wmissing-prototypes", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1"]);
    support::run(compiler.args(options).arg("-o").arg(folder.join("mock.so"))).success();
    for name in DRIVER_NAMES {
        symlink("mock.so", folder.join(name)).unwrap();
    }
    folder
}
