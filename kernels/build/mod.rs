//! The part of the build script that compiles the kernels, for each vendor.

pub mod cuda;
pub mod hip;
mod params;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{env, fs, thread};

/// Writes `params.h` into `out_dir`, and lists the kernel files.
fn prepare(out_dir: &Path) -> Result<Vec<PathBuf>, String> {
    println!("cargo::rerun-if-changed=kernels");
    println!("cargo::rerun-if-changed=src/backend/gpu/params");
    params::write_header(&out_dir.join("params.h"))?;
    kernel_files().map_err(|error| format!("kernels: {error}"))
}

fn stem_of(file: &Path) -> String {
    file.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

/// The targets that a setting lists.
fn words(list: &str) -> impl Iterator<Item = &str> {
    list.split([',', ';', ' ']).filter(|word| !word.is_empty())
}

/// What `work` gives for each item, in their order, on as many threads as Cargo has jobs.
fn in_parallel<Item: Sync, Output: Send>(
    items: &[Item],
    work: impl Fn(&Item) -> Result<Output, String> + Sync,
) -> Result<Vec<Output>, String> {
    let taken = AtomicUsize::new(0);
    let next = || {
        let index = taken.fetch_add(1, Ordering::Relaxed);
        items.get(index).map(|item| (index, work(item)))
    };
    let jobs = env::var("NUM_JOBS").ok().and_then(|jobs| jobs.parse().ok()).unwrap_or(1);
    let mut outcomes: Vec<_> = thread::scope(|scope| {
        let spawn = |_| scope.spawn(|| std::iter::from_fn(next).collect::<Vec<_>>());
        let workers: Vec<_> = (0..jobs).map(spawn).collect();
        workers.into_iter().flat_map(|worker| worker.join().expect("a worker panicked")).collect()
    });
    outcomes.sort_by_key(|&(index, _)| index);
    outcomes.into_iter().map(|(_, outcome)| outcome).collect()
}

/// Has `command` make `image` of `file`, unless nothing that went into it has changed.
fn compile_if_changed(
    mut command: Command,
    version: &str,
    file: &Path,
    image: &Path,
) -> Result<(), String> {
    let [depends, stamp] = ["d", "stamp"].map(|suffix| image.with_extension(suffix));
    command.args(["-MMD", "-MF"]).arg(&depends).arg("-o").arg(image).arg(file);
    let last = fs::read_to_string(&stamp).ok().filter(|_| image.exists());
    if last == Some(fingerprint(&command, version, &depends)) {
        return Ok(());
    }
    let _ = fs::remove_file(&stamp);
    run(&mut command)?;
    fs::write(&stamp, fingerprint(&command, version, &depends)).map_err(|error| error.to_string())
}

/// Changes with the compiler, the command, or any file that the last compilation read.
fn fingerprint(command: &Command, version: &str, depends: &Path) -> String {
    let mut hasher = DefaultHasher::new();
    (version, format!("{command:?}")).hash(&mut hasher);
    let rule = fs::read_to_string(depends).unwrap_or_default().replace("\\ ", "\0");
    for file in rule.split_whitespace().skip_while(|word| !word.ends_with(':')) {
        fs::read(file.replace('\0', " ")).ok().hash(&mut hasher);
    }
    hasher.finish().to_string()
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
    files.sort();
    Ok(files)
}

fn run(command: &mut Command) -> Result<String, String> {
    let output = command.output().map_err(|error| format!("cannot run {command:?}: {error}"))?;
    let [out, err] =
        [output.stdout, output.stderr].map(|text| String::from_utf8_lossy(&text).into_owned());
    if output.status.success() { Ok(out) } else { Err(format!("{command:?} failed:\n{out}{err}")) }
}
