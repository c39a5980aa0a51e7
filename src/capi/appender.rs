//! Appending to a cache of keys and values.

use std::ffi::c_void;

use super::boundary::{Growing, check_bits, check_reserved, destroy, or_default};
use super::choice::raddle_choice;
use super::context::raddle_context;
use super::plans::{self, Handle};
use super::report::raddle_report;
use super::status::{raddle_error, raddle_status};
use super::tensor::{dtype, raddle_dtype, raddle_tensor};
use crate::backend::{Call, Context, Plan, Stream};
use crate::error::Result;
use crate::ops::append::{Append, AppendArgs};
use crate::ops::choice::WORKSPACE_ALIGNMENT;
use crate::tensor::Tensor;

/// A bit of `raddle_appender_args.flags`: `kv_lens` counts the new tokens already, and is left as it
/// is. So a model's layers share one `kv_lens`, which the first of them makes longer.
pub const RADDLE_APPENDER_COUNTED: u32 = 1;

/// Bits of `raddle_appender_args.present`.
pub const RADDLE_APPENDER_HAS_K_SCALE: u32 = 1;
pub const RADDLE_APPENDER_HAS_V_SCALE: u32 = 2;

/// A plan for appending to a cache. It never changes, and threads may share it.
pub struct raddle_appender(Plan<Append>);

#[repr(C)]
#[derive(Clone, Copy)]
pub struct raddle_appender_desc {
    pub struct_size: u32,
    /// Of the new tokens: float32, float16, bfloat16, or an 8-bit float.
    pub dtype: raddle_dtype,
    /// 0 is `dtype`. Wider tokens are quantised into float8_e4m3fn or float8_e5m2.
    pub cache_dtype: raddle_dtype,
    pub reserved: u32,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct raddle_appender_args {
    pub struct_size: u32,
    /// `RADDLE_APPENDER_HAS_*`, for each optional scalar that is given.
    pub present: u32,
    /// The new keys: (batch, tokens, kv_heads, head_dim), or with `new_starts` (total, kv_heads,
    /// head_dim).
    pub k: raddle_tensor,
    /// Optional: as `k`, with value_dim last.
    pub v: raddle_tensor,
    /// (batch, kv_len, kv_heads, head_dim), or with `page_table` (pages, page_size, kv_heads,
    /// head_dim).
    pub k_cache: raddle_tensor,
    /// Given with `v`: as `k_cache`, with value_dim last.
    pub v_cache: raddle_tensor,
    /// (batch), int32. Each grows by its sequence's new tokens, which then are its last keys. One
    /// that outgrows the cache is reported, and none of its tokens is written.
    pub kv_lens: raddle_tensor,
    /// Optional: (batch, max_pages), int32, as attention's.
    pub page_table: raddle_tensor,
    /// Optional: (batch), int32. How many of its tokens each sequence appends, as `q_lens`.
    pub new_lens: raddle_tensor,
    /// Optional: (batch + 1), int32. Where each sequence's tokens start, as `q_starts`.
    pub new_starts: raddle_tensor,
    /// Optional, where tokens are quantised: as attention's. float32 is read. E8M0 is written, with
    /// the least scale that holds each block of 32 along a head.
    pub k_scales: raddle_tensor,
    pub v_scales: raddle_tensor,
    /// Optional: one scale for a whole cache, in place of those. The default is 1.
    pub k_scale: f64,
    pub v_scale: f64,
    /// `RADDLE_APPENDER_COUNTED`, or 0.
    pub flags: u64,
    /// Scratch on the device, of which no kernel needs any yet.
    pub workspace: *mut c_void,
    pub workspace_bytes: u64,
    /// Optional.
    pub report: *mut raddle_report,
    /// Any number. The report gives it back with a bad sequence.
    pub tag: u32,
    pub reserved: u32,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct raddle_appender_info {
    pub struct_size: u32,
    pub workspace_alignment: u32,
    /// Covers every run.
    pub workspace_bytes: u64,
}

// SAFETY: integers, without padding.
unsafe impl Growing for raddle_appender_desc {
    const FIRST_SIZE: usize = 16;
}

// SAFETY: integers and raw pointers, without padding.
unsafe impl Growing for raddle_appender_args {
    const FIRST_SIZE: usize = 1824;
}

// SAFETY: integers, without padding.
unsafe impl Growing for raddle_appender_info {
    const FIRST_SIZE: usize = 16;
}

impl Handle for raddle_appender {
    const NAME: &str = "appender";
    type Op = Append;
    type Desc = raddle_appender_desc;
    type Args = raddle_appender_args;
    type Info = raddle_appender_info;

    unsafe fn new(context: &Context, desc: Self::Desc, _: Stream) -> Result<Self> {
        check_reserved("desc", desc.reserved)?;
        let op = Append {
            dtype: dtype("dtype", desc.dtype)?,
            cache_dtype: dtype("cache_dtype", or_default(desc.cache_dtype, desc.dtype))?,
        };
        Plan::new(context, op.validated()?).map(Self)
    }

    unsafe fn read(args: &Self::Args, call: &mut Call<AppendArgs>) -> Result<()> {
        check_bits("present", args.present, 2 * RADDLE_APPENDER_HAS_V_SCALE - 1)?;
        check_reserved("args", args.reserved)?;
        let counted = u64::from(RADDLE_APPENDER_COUNTED);
        check_bits("flags", args.flags, counted)?;
        call.take_workspace(args.workspace, args.workspace_bytes);
        call.take_report(args.report, args.tag);
        let own = &mut call.args;
        own.is_counted = args.flags & counted != 0;
        args.k.fill(&mut own.k, "k")?;
        args.v.fill_optional(&mut own.v, "v")?;
        args.k_cache.fill(&mut own.k_cache, "k_cache")?;
        args.v_cache.fill_optional(&mut own.v_cache, "v_cache")?;
        args.kv_lens.fill(own.kv_lens.insert(Tensor::BLANK), "kv_lens")?;
        args.page_table.fill_optional(&mut own.page_table, "page_table")?;
        args.new_lens.fill_optional(&mut own.new_lens, "new_lens")?;
        args.new_starts.fill_optional(&mut own.new_starts, "new_starts")?;
        let [k, v] = &mut own.scales;
        k.take_number("k_scale", args.k_scale, args.present, RADDLE_APPENDER_HAS_K_SCALE)?;
        args.k_scales.fill_optional(&mut k.tensor, "k_scales")?;
        v.take_number("v_scale", args.v_scale, args.present, RADDLE_APPENDER_HAS_V_SCALE)?;
        args.v_scales.fill_optional(&mut v.tensor, "v_scales")
    }

    fn completed(desc: Self::Desc, args: &AppendArgs) -> Result<Self::Desc> {
        Ok(Self::Desc {
            dtype: or_default(desc.dtype, args.k.dtype.code()),
            cache_dtype: or_default(desc.cache_dtype, args.k_cache.dtype.code()),
            ..desc
        })
    }

    fn plan(&self) -> &Plan<Append> {
        &self.0
    }

    fn info(&self) -> Self::Info {
        raddle_appender_info {
            struct_size: 0,
            workspace_alignment: WORKSPACE_ALIGNMENT as u32,
            workspace_bytes: self.0.workspace_bytes(),
        }
    }
}

/// Validates `desc` and loads the kernels. It may block.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_appender_create(
    context: *const raddle_context,
    desc: *const raddle_appender_desc,
    appender: *mut *mut raddle_appender,
    error: *mut raddle_error,
) -> raddle_status {
    // SAFETY: the contract makes every pointer null or valid.
    unsafe { plans::create(context, desc, appender, error) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_appender_get_info(
    appender: *const raddle_appender,
    info: *mut raddle_appender_info,
    error: *mut raddle_error,
) -> raddle_status {
    // SAFETY: the contract makes every pointer null or valid.
    unsafe { plans::get_info(appender, info, error) }
}

/// Says how `args` would run. It reads no tensor's data, and needs no workspace.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_appender_get_choice(
    appender: *const raddle_appender,
    args: *const raddle_appender_args,
    choice: *mut raddle_choice,
    error: *mut raddle_error,
) -> raddle_status {
    // SAFETY: the contract makes every pointer null or valid.
    unsafe { plans::get_choice(appender, args, choice, error) }
}

/// Enqueues the append on `stream` and returns at once.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_appender_run(
    appender: *const raddle_appender,
    args: *const raddle_appender_args,
    stream: *mut c_void,
    error: *mut raddle_error,
) -> raddle_status {
    // SAFETY: the contract makes every pointer null or valid, and the memory that `args` names.
    unsafe { plans::run(appender, args, stream, error) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_appender_destroy(appender: *mut raddle_appender) {
    // SAFETY: the contract makes the handle null or live.
    unsafe { destroy(appender) }
}

/// Appends in one call: plans, runs, waits, and returns any bad sequence's error. `desc` may be NULL.
/// Its types, where zero, are taken from the tensors.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_append(
    context: *const raddle_context,
    desc: *const raddle_appender_desc,
    args: *const raddle_appender_args,
    stream: *mut c_void,
    error: *mut raddle_error,
) -> raddle_status {
    // SAFETY: the contract makes every pointer null or valid, and the memory that `args` names.
    unsafe { plans::one_call::<raddle_appender>(context, desc, args, stream, error) }
}
