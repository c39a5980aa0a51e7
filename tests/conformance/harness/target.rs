//! Contexts, and which of them the cases run on.

use std::env;
use std::io::{self, Write};
use std::sync::LazyLock;

use raddle::capi::*;

use super::abi::{Answer, Growing, create, query, text};

pub struct Context(*mut raddle_context);

// SAFETY: the ABI lets threads share a context.
unsafe impl Sync for Context {}
// SAFETY: the ABI ties no context to a thread.
unsafe impl Send for Context {}

impl Context {
    pub fn new(desc: *const raddle_context_desc) -> Answer<Self> {
        // SAFETY: the contract covers `desc`.
        create(|handle, error| unsafe { raddle_context_create(desc, handle, error) }).map(Self)
    }

    /// A null handle, for calls that must refuse one.
    pub fn null() -> Self {
        Self(std::ptr::null_mut())
    }

    pub(super) fn raw(&self) -> *const raddle_context {
        self.0
    }

    pub fn info(&self) -> Answer<raddle_device_info> {
        // SAFETY: the handle is null or live.
        query(|info, error| unsafe { raddle_context_get_info(self.0, info, error) })
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: the handle is null or live, and is not used again.
        unsafe { raddle_context_destroy(self.0) }
    }
}

pub fn backend_info(backend: raddle_backend) -> Answer<raddle_backend_info> {
    // SAFETY: both pointers are to locals.
    query(|info, error| unsafe { raddle_backend_get_info(backend, info, error) })
}

pub struct Target {
    pub name: &'static str,
    /// `RADDLE_TIER_AUTO` on the CPU.
    pub tier: raddle_tier,
    /// What the context was asked for, on either back end.
    forced: raddle_tier,
    pub context: Context,
    /// Another context that must give the same bits. On the CPU it has one thread.
    pub twin: Context,
    pub info: raddle_device_info,
}

/// A target's name, back end and tier.
type Kind = (&'static str, raddle_backend, raddle_tier);

const TARGETS: [Kind; 11] = [
    ("cpu", RADDLE_BACKEND_CPU, RADDLE_TIER_AUTO),
    ("portable", RADDLE_BACKEND_CPU, RADDLE_TIER_CPU_PORTABLE),
    ("avx2", RADDLE_BACKEND_CPU, RADDLE_TIER_CPU_AVX2),
    ("avx2-vnni", RADDLE_BACKEND_CPU, RADDLE_TIER_CPU_AVX2_VNNI),
    ("avx512", RADDLE_BACKEND_CPU, RADDLE_TIER_CPU_AVX512),
    ("avx512-vnni", RADDLE_BACKEND_CPU, RADDLE_TIER_CPU_AVX512_VNNI),
    ("amx", RADDLE_BACKEND_CPU, RADDLE_TIER_CPU_AMX),
    ("general", RADDLE_BACKEND_CUDA, RADDLE_TIER_GENERAL),
    ("sm80", RADDLE_BACKEND_CUDA, RADDLE_TIER_SM80),
    ("hopper", RADDLE_BACKEND_CUDA, RADDLE_TIER_HOPPER),
    ("hip", RADDLE_BACKEND_HIP, RADDLE_TIER_GENERAL),
];

impl Target {
    fn open((name, backend, forced): Kind) -> Answer<Self> {
        let is_cpu = backend == RADDLE_BACKEND_CPU;
        let desc = raddle_context_desc { backend, tier: forced, ..Growing::blank() };
        let context = Context::new(&desc)?;
        let twin = Context::new(&raddle_context_desc { cpu_threads: is_cpu.into(), ..desc })?;
        let tier = if is_cpu { RADDLE_TIER_AUTO } else { forced };
        Ok(Self { name, tier, forced, info: context.info()?, context, twin })
    }

    pub fn is_gpu(&self) -> bool {
        self.tier != RADDLE_TIER_AUTO
    }

    /// The `device_type` of its pinned memory.
    pub fn pinned_type(&self) -> raddle_device_type {
        let is_hip = self.info.backend == RADDLE_BACKEND_HIP;
        if is_hip { RADDLE_DEVICE_ROCM_HOST } else { RADDLE_DEVICE_CUDA_HOST }
    }

    /// A context like the target's own, which takes the same streams and memory.
    pub fn fresh_context(&self) -> Answer<Context> {
        let (backend, tier) = (self.info.backend, self.forced);
        Context::new(&raddle_context_desc { backend, tier, ..Growing::blank() })
    }
}

/// The back end, if its device 0 can be used, or else why not.
fn usable(backend: raddle_backend) -> Result<raddle_backend, String> {
    // SAFETY: both pointers are to locals.
    let ask = |info, error| unsafe { raddle_device_get_info(backend, 0, info, error) };
    let info = query(ask).map_err(|refusal| refusal.message)?;
    if info.usable == 0 { Err(text(&info.reason)) } else { Ok(backend) }
}

fn open_targets() -> Result<Vec<Target>, String> {
    // Cases are sized for one card, so a machine with both vendors' has CUDA's by default.
    let gpu = usable(RADDLE_BACKEND_CUDA)
        .or_else(|cuda| usable(RADDLE_BACKEND_HIP).map_err(|hip| format!("{cuda}; {hip}")));
    if let (Err(why), Ok("1")) = (&gpu, env::var("RADDLE_REQUIRE_GPU").as_deref()) {
        return Err(format!("RADDLE_REQUIRE_GPU is 1, but there is no usable GPU: {why}"));
    }
    if let Ok(names) = env::var("RADDLE_TARGETS") {
        let open = |wanted: &str| {
            let found = TARGETS.into_iter().find(|&(name, ..)| name == wanted.trim());
            let kind = found.ok_or(format!("RADDLE_TARGETS has no target {wanted:?}"))?;
            Target::open(kind).map_err(|refusal| format!("target {}: {refusal:?}", kind.0))
        };
        return names.split(',').map(open).collect();
    }
    let mut targets = vec![Target::open(TARGETS[0])?];
    // A GPU host's time goes to the GPU's tiers, and any other's to the CPU's.
    let tiered = gpu.unwrap_or(RADDLE_BACKEND_CPU);
    for kind @ (.., tier) in TARGETS.into_iter().skip(1).filter(|kind| kind.1 == tiered) {
        let optional = tier > RADDLE_TIER_GENERAL;
        match Target::open(kind) {
            Err(refusal) if optional && refusal.status == RADDLE_ERROR_UNSUPPORTED_DEVICE => {}
            // The best tier is `cpu` again. Opening it has still let that use AMX.
            Ok(target) if text(&target.info.name) == text(&targets[0].info.name) => {}
            opened => targets.push(opened?),
        }
    }
    Ok(targets)
}

/// A static is never dropped, and the mock driver checks at the end that nothing is left.
extern "C" fn close_targets() {
    for context in targets().iter().flat_map(|target| [&target.context, &target.twin]) {
        // SAFETY: the handle is live, and every test has ended.
        unsafe { raddle_context_destroy(context.0) }
    }
}

pub fn targets() -> &'static [Target] {
    static OPENED: LazyLock<Result<Vec<Target>, String>> = LazyLock::new(|| {
        let targets = open_targets()?;
        // SAFETY: the function does not unwind.
        unsafe { libc::atexit(close_targets) };
        let names: Vec<_> = targets.iter().map(|target| target.name).collect();
        // Unlike `eprintln`, this is not captured, so a run that passes still says what it covered.
        let _ = writeln!(io::stderr(), "conformance targets: {}", names.join(", "));
        Ok(targets)
    });
    OPENED.as_ref().unwrap_or_else(|why| panic!("{why}"))
}

/// Whether `RADDLE_KERNELS` leaves in the GPU kernels that have this short name.
pub fn is_kernel_wanted(name: &str) -> bool {
    const NAMES: [&str; 8] =
        ["auto", "cpu", "general", "decode", "prefill", "streamed", "tiled", "hopper"];
    static WANTED: LazyLock<Option<Vec<&str>>> = LazyLock::new(|| {
        let listed = |wanted: &str| {
            let found = NAMES.into_iter().find(|&name| name == wanted.trim());
            found.unwrap_or_else(|| panic!("RADDLE_KERNELS has no kernel {wanted:?}"))
        };
        Some(env::var("RADDLE_KERNELS").ok()?.split(',').map(listed).collect())
    });
    WANTED.as_ref().is_none_or(|wanted| wanted.contains(&name))
}
