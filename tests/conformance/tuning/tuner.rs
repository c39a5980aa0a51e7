//! Safe wrappers of the tuning calls. "The contract" is the harness's.

use std::ffi::{CStr, c_void};
use std::ptr;

use raddle::capi::*;

use crate::harness::{Attend, Device, Growing, Job, Verdict, ensure};

type Args = raddle_attention_args;

/// A failure is the status's name and the message.
fn call(export: impl FnOnce(*mut raddle_error) -> raddle_status) -> Verdict {
    let mut error = raddle_error { status: 0, reserved: [0; 7], message: [0; 480] };
    let status = export(&mut error);
    // SAFETY: every status has a static name, and a message ends with a NUL.
    let text = |text| unsafe { CStr::from_ptr(text) }.to_string_lossy();
    let (name, message) = (text(raddle_status_name(status)), text(error.message.as_ptr()));
    ensure!(status == RADDLE_OK, "{name}: {message}");
    Ok(())
}

/// Checks that a call failed with `RADDLE_ERROR_<status>`, and said `words`.
pub fn fails<T>(verdict: Verdict<T>, status: &str, words: &str) -> Verdict {
    let why = verdict.err().unwrap_or_else(|| "success".into());
    let fits = why.starts_with(&format!("RADDLE_ERROR_{status}:")) && why.contains(words);
    ensure!(fits, "gave {why}, in place of {status} with `{words}`");
    Ok(())
}

/// `desc` with `stored`, which must outlive the calls that take the result.
pub fn with_stored(desc: raddle_attention_desc, stored: &[u8]) -> raddle_attention_desc {
    let (stored_choice, stored_choice_bytes) = (stored.as_ptr().cast(), stored.len() as u64);
    raddle_attention_desc { stored_choice, stored_choice_bytes, ..desc }
}

/// Kernel, tile rows and keys, order, splits, whole tiles, cluster size and workspace.
pub type Way = ([u32; 7], u64);

fn way(export: impl FnOnce(*mut raddle_choice, *mut raddle_error) -> i32) -> Verdict<Way> {
    let mut it = raddle_choice::blank();
    call(|error| export(&mut it, error))?;
    let raddle_choice { kernel, tile_rows, tile_columns, order, splits, whole_tiles, .. } = it;
    let parts = [kernel, tile_rows, tile_columns, order, splits, whole_tiles, it.cluster_size];
    Ok((parts, it.workspace_bytes))
}

/// A plan, and the stream that it times on.
pub struct Tuner {
    plan: *mut raddle_attention,
    stream: *mut c_void,
}

impl Tuner {
    /// Plans in a new context like the device's, which takes the same streams and memory.
    pub fn new(device: &Device, desc: &raddle_attention_desc) -> Verdict<Self> {
        let (backend, tier) = (device.target.info.backend, device.target.tier);
        let like = raddle_context_desc { backend, tier, ..Growing::blank() };
        let (mut context, mut plan) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: the contract covers `desc`, and a plan outlives its context's handle.
        unsafe {
            call(|error| raddle_context_create(&like, &mut context, error))?;
            let made = call(|error| raddle_attention_create(context, desc, &mut plan, error));
            raddle_context_destroy(context);
            made.map(|()| Self { plan, stream: device.stream })
        }
    }

    pub fn of(job: &Job<Attend>) -> Verdict<Self> {
        Self::new(job.device, &job.desc)
    }

    pub fn null() -> Self {
        Self { plan: ptr::null_mut(), stream: ptr::null_mut() }
    }

    pub fn info(&self) -> Verdict<raddle_attention_info> {
        let mut info = raddle_attention_info::blank();
        // SAFETY: the handle is null or live.
        call(|error| unsafe { raddle_attention_get_info(self.plan, &mut info, error) })
            .and(Ok(info))
    }

    pub fn choice(&self, args: &Args) -> Verdict<Way> {
        // SAFETY: the handle is null or live.
        way(|out, error| unsafe { raddle_attention_get_choice(self.plan, args, out, error) })
    }

    pub fn count_into(&self, args: *const Args, count: *mut u32) -> Verdict {
        // SAFETY: the contract covers both pointers, and the handle is null or live.
        call(|error| unsafe { raddle_attention_count_candidates(self.plan, args, count, error) })
    }

    pub fn candidate(&self, args: *const Args, index: u32) -> Verdict<Way> {
        // SAFETY: the contract covers `args`, and the handle is null or live.
        way(|out, error| unsafe {
            raddle_attention_get_candidate(self.plan, args, index, out, error)
        })
    }

    pub fn candidates(&self, args: &Args) -> Verdict<Vec<Way>> {
        let mut count = 0;
        self.count_into(args, &mut count)?;
        (0..count).map(|index| self.candidate(args, index)).collect()
    }

    pub fn time_into(&self, args: *const Args, first: u32, count: u32, times: *mut f64) -> Verdict {
        let Self { plan, stream } = *self;
        // SAFETY: the contract covers both pointers, and the handle is null or live.
        call(|error| unsafe {
            raddle_attention_time_candidates(plan, args, first, count, stream, times, error)
        })
    }

    pub fn tune_into(&self, args: *const Args, fastest: *mut u32) -> Verdict {
        // SAFETY: the contract covers both pointers, and the handle is null or live.
        call(|error| unsafe { raddle_attention_tune(self.plan, args, self.stream, fastest, error) })
    }

    pub fn store_into(
        &self,
        args: *const Args,
        index: u32,
        (buffer, capacity): (*mut u8, u64),
        size: *mut u64,
    ) -> Verdict {
        let (plan, buffer) = (self.plan, buffer.cast());
        // SAFETY: the contract covers every pointer, and the handle is null or live.
        call(|error| unsafe {
            raddle_attention_store_candidate(plan, args, index, buffer, capacity, size, error)
        })
    }

    /// Asks for the size, and then fills a buffer of exactly that size.
    pub fn store(&self, args: &Args, index: u32) -> Verdict<Vec<u8>> {
        let (mut asked, mut size) = (0, 0);
        self.store_into(args, index, (ptr::null_mut(), 0), &mut asked)?;
        let mut bytes = vec![0xa5; asked as usize + 1];
        self.store_into(args, index, (bytes.as_mut_ptr(), asked), &mut size)?;
        ensure!(size == asked && bytes.pop() == Some(0xa5), "{size} bytes, not {asked}");
        Ok(bytes)
    }
}

impl Drop for Tuner {
    fn drop(&mut self) {
        // SAFETY: the handle is null or live, and is not used again.
        unsafe { raddle_attention_destroy(self.plan) }
    }
}
