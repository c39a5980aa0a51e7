//! Tuning attention: listing the ways that a run could go, timing them, and storing one.

use std::ffi::c_void;
use std::ptr;

use super::attention::{raddle_attention, raddle_attention_args};
use super::boundary::{self, borrow, check_pointer, guard, produce, read_sized, write_sized};
use super::choice::raddle_choice;
use super::plans::Handle;
use super::status::{raddle_error, raddle_status};
use crate::error::{Error, Result, ensure};
use crate::ops::choice::Choice;
use crate::ops::stored::MAX_STORED_BYTES;

/// No stored choice of any release has more bytes.
pub const RADDLE_MAX_STORED_CHOICE_BYTES: u32 = 4096;
const _: () = assert!(RADDLE_MAX_STORED_CHOICE_BYTES as u64 == MAX_STORED_BYTES);

/// Counts the ways to run `args` that are worth timing, within what the plan forces. There is at
/// least one. It reads no tensor's data, and needs no workspace.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_attention_count_candidates(
    attention: *const raddle_attention,
    args: *const raddle_attention_args,
    count: *mut u32,
    error: *mut raddle_error,
) -> raddle_status {
    // SAFETY: the contract makes every pointer null or valid.
    unsafe {
        guard(error, || {
            let plan = &borrow(attention, "attention")?.0;
            let call = raddle_attention::call(&read_sized(args, "args")?)?;
            produce(count, "count", || Ok(plan.candidates(&call.args)?.len() as u32))
        })
    }
}

/// Describes one of them. They are ordered by estimated time, and number 0 is the plan's own choice.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_attention_get_candidate(
    attention: *const raddle_attention,
    args: *const raddle_attention_args,
    index: u32,
    choice: *mut raddle_choice,
    error: *mut raddle_error,
) -> raddle_status {
    // SAFETY: the contract makes every pointer null or valid.
    unsafe {
        guard(error, || {
            let plan = &borrow(attention, "attention")?.0;
            let call = raddle_attention::call(&read_sized(args, "args")?)?;
            write_sized(choice, "choice", nth(&plan.candidates(&call.args)?, index)?.into())
        })
    }
}

/// Times the `count` candidates from number `first` on, and gives each one's median in
/// `microseconds`, which has room for `count`. On a GPU that is the card's time with a cold cache.
///
/// It runs them on `stream`, several times each, and waits, so it refuses a stream that is being
/// captured. It ignores the workspace in `args` and finds its own. The outputs get their right
/// results. Bad data is added to the report once, and returned as a one-call form returns it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_attention_time_candidates(
    attention: *const raddle_attention,
    args: *const raddle_attention_args,
    first: u32,
    count: u32,
    stream: *mut c_void,
    microseconds: *mut f64,
    error: *mut raddle_error,
) -> raddle_status {
    // SAFETY: the contract makes every pointer null or valid, and the memory that `args` names.
    // The choices are candidates for `args`, and there is one median for each.
    unsafe {
        guard(error, || {
            let plan = &borrow(attention, "attention")?.0;
            let call = raddle_attention::call(&read_sized(args, "args")?)?;
            check_pointer(microseconds, "microseconds")?;
            let candidates = plan.candidates(&call.args)?;
            let choices = range(&candidates, first, count)?;
            let medians = plan.time(call, choices, boundary::stream(stream))?;
            ptr::copy_nonoverlapping(medians.as_ptr(), microseconds, medians.len());
            Ok(())
        })
    }
}

/// Times every candidate as `raddle_attention_time_candidates` does, and gives the fastest's index.
/// The plan does not change: to run that candidate, store it and create a plan from the bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_attention_tune(
    attention: *const raddle_attention,
    args: *const raddle_attention_args,
    stream: *mut c_void,
    fastest: *mut u32,
    error: *mut raddle_error,
) -> raddle_status {
    // SAFETY: the contract makes every pointer null or valid, and the memory that `args` names.
    // The choices are the candidates for `args`.
    unsafe {
        guard(error, || {
            let plan = &borrow(attention, "attention")?.0;
            let call = raddle_attention::call(&read_sized(args, "args")?)?;
            produce(fastest, "fastest", || {
                let candidates = plan.candidates(&call.args)?;
                let medians = plan.time(call, &candidates, boundary::stream(stream))?;
                let best = (0..).zip(medians).min_by(|a, b| a.1.total_cmp(&b.1));
                Ok(best.map_or(0, |(index, _)| index))
            })
        })
    }
}

/// Writes a candidate to `buffer`, which has room for `capacity` bytes, and gives their number in
/// `size`. With a NULL buffer and no capacity, it gives only the size. As a description's
/// `stored_choice`, the bytes open in this release and every later one, for the same problem on the
/// same kind of card. It reads no tensor's data. A batch or a length of 0 is unsupported.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_attention_store_candidate(
    attention: *const raddle_attention,
    args: *const raddle_attention_args,
    index: u32,
    buffer: *mut c_void,
    capacity: u64,
    size: *mut u64,
    error: *mut raddle_error,
) -> raddle_status {
    // SAFETY: the contract makes every pointer null or valid, and the bytes fit in the buffer.
    unsafe {
        guard(error, || {
            let plan = &borrow(attention, "attention")?.0;
            let args = raddle_attention::call(&read_sized(args, "args")?)?.args;
            produce(size, "size", || {
                let bytes = plan.store(&args, nth(&plan.candidates(&args)?, index)?)?;
                let needed = bytes.len() as u64;
                if buffer.is_null() {
                    ensure!(capacity == 0, "buffer is null, but capacity is {capacity}");
                } else {
                    ensure!(
                        capacity >= needed,
                        "capacity is {capacity}, but must be {needed} or more"
                    );
                    ptr::copy_nonoverlapping(bytes.as_ptr(), buffer.cast(), bytes.len());
                }
                Ok(needed)
            })
        })
    }
}

fn range(candidates: &[Choice], first: u32, count: u32) -> Result<&[Choice]> {
    ensure!(count > 0, "count is 0, but must be at least 1");
    let found = candidates.get(first as usize..).and_then(|rest| rest.get(..count as usize));
    found.ok_or_else(|| {
        Error::Invalid(format!(
            "first is {first} and count is {count}, but there are {} candidates",
            candidates.len()
        ))
    })
}

fn nth(candidates: &[Choice], index: u32) -> Result<Choice> {
    candidates.get(index as usize).copied().ok_or_else(|| {
        Error::Invalid(format!("index is {index}, but there are {} candidates", candidates.len()))
    })
}
