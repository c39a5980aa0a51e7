//! Fidelity and trace distance, row by row.

use std::ffi::c_void;

use super::boundary::{Growing, check_bits, check_reserved, destroy, listed, or_default};
use super::choice::raddle_choice;
use super::context::raddle_context;
use super::plans::{self, Handle};
use super::report::raddle_report;
use super::status::{raddle_error, raddle_status};
use super::tensor::{dtype, raddle_dtype, raddle_tensor};
use crate::backend::{Call, Context, Plan, Stream};
use crate::error::{Error, Result};
use crate::ops::Bound;
use crate::ops::choice::WORKSPACE_ALIGNMENT;
use crate::ops::compare::{Compare, CompareArgs, Metric};

pub type raddle_metric = u32;
/// F = |<a|b>|^2 / (<a|a> <b|b>), clamped to [0, 1].
pub const RADDLE_METRIC_FIDELITY: raddle_metric = 0;
/// sqrt(1 - F)
pub const RADDLE_METRIC_TRACE_DISTANCE: raddle_metric = 1;

/// A plan for comparing each row of `a` with the same row of `b`, in float64. It never changes,
/// and threads may share it.
pub struct raddle_comparer(Plan<Compare>);

#[repr(C)]
#[derive(Clone, Copy)]
pub struct raddle_comparer_desc {
    pub struct_size: u32,
    pub metric: raddle_metric,
    /// complex64, complex128, float32 or float64.
    pub a_dtype: raddle_dtype,
    /// Any of the same four. 0 is `a_dtype`.
    pub b_dtype: raddle_dtype,
    /// Bounds on a run's states. 0 is no bound.
    pub max_rows: i64,
    pub max_width: i64,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct raddle_comparer_args {
    pub struct_size: u32,
    /// No scalar is optional yet, so it is 0.
    pub present: u32,
    /// Each (rows, width), with any norm. A row stride of 0 compares one state with many.
    pub a: raddle_tensor,
    pub b: raddle_tensor,
    /// (rows), float64. Where either state holds a NaN or an infinity, or else has zero norm, the
    /// row is bad and gets NaN.
    pub out: raddle_tensor,
    /// Scratch on the device, which may hold anything. No two runs may use it at once.
    pub workspace: *mut c_void,
    pub workspace_bytes: u64,
    /// Optional.
    pub report: *mut raddle_report,
    /// Any number. The report gives it back with a bad row.
    pub tag: u32,
    pub reserved: u32,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct raddle_comparer_info {
    pub struct_size: u32,
    pub workspace_alignment: u32,
    /// Covers every run within the bounds.
    pub workspace_bytes: u64,
}

// SAFETY: integers, without padding.
unsafe impl Growing for raddle_comparer_desc {
    const FIRST_SIZE: usize = 32;
}

// SAFETY: integers and raw pointers, without padding.
unsafe impl Growing for raddle_comparer_args {
    const FIRST_SIZE: usize = 568;
}

// SAFETY: integers, without padding.
unsafe impl Growing for raddle_comparer_info {
    const FIRST_SIZE: usize = 16;
}

impl TryFrom<raddle_comparer_desc> for Compare {
    type Error = Error;

    fn try_from(desc: raddle_comparer_desc) -> Result<Self> {
        let metrics = [
            (RADDLE_METRIC_FIDELITY, Metric::Fidelity),
            (RADDLE_METRIC_TRACE_DISTANCE, Metric::TraceDistance),
        ];
        let op = Self {
            metric: listed("metric", desc.metric, "RADDLE_METRIC_", &metrics)?,
            a_dtype: dtype("a_dtype", desc.a_dtype)?,
            b_dtype: dtype("b_dtype", or_default(desc.b_dtype, desc.a_dtype))?,
            max_rows: Bound::new("max_rows", desc.max_rows)?,
            max_width: Bound::new("max_width", desc.max_width)?,
        };
        op.validated()
    }
}

impl Handle for raddle_comparer {
    const NAME: &str = "comparer";
    type Op = Compare;
    type Desc = raddle_comparer_desc;
    type Args = raddle_comparer_args;
    type Info = raddle_comparer_info;

    unsafe fn new(context: &Context, desc: Self::Desc, _: Stream) -> Result<Self> {
        Plan::new(context, desc.try_into()?).map(Self)
    }

    unsafe fn read(args: &Self::Args, call: &mut Call<CompareArgs>) -> Result<()> {
        check_reserved("args", args.reserved)?;
        check_bits("present", args.present, 0)?;
        call.take_workspace(args.workspace, args.workspace_bytes);
        call.take_report(args.report, args.tag);
        let own = &mut call.args;
        args.a.fill(&mut own.a, "a")?;
        args.b.fill(&mut own.b, "b")?;
        args.out.fill(&mut own.output, "out")
    }

    fn completed(desc: Self::Desc, args: &CompareArgs) -> Result<Self::Desc> {
        Ok(Self::Desc {
            a_dtype: or_default(desc.a_dtype, args.a.dtype.code()),
            b_dtype: or_default(desc.b_dtype, args.b.dtype.code()),
            ..desc
        })
    }

    fn plan(&self) -> &Plan<Compare> {
        &self.0
    }

    fn info(&self) -> Self::Info {
        raddle_comparer_info {
            struct_size: 0,
            workspace_alignment: WORKSPACE_ALIGNMENT as u32,
            workspace_bytes: self.0.workspace_bytes(),
        }
    }
}

/// Validates `desc` and loads the kernels. It may block.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_comparer_create(
    context: *const raddle_context,
    desc: *const raddle_comparer_desc,
    comparer: *mut *mut raddle_comparer,
    error: *mut raddle_error,
) -> raddle_status {
    // SAFETY: the contract makes every pointer null or valid.
    unsafe { plans::create(context, desc, comparer, error) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_comparer_get_info(
    comparer: *const raddle_comparer,
    info: *mut raddle_comparer_info,
    error: *mut raddle_error,
) -> raddle_status {
    // SAFETY: the contract makes every pointer null or valid.
    unsafe { plans::get_info(comparer, info, error) }
}

/// Says how `args` would run. It reads no tensor's data, and needs no workspace.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_comparer_get_choice(
    comparer: *const raddle_comparer,
    args: *const raddle_comparer_args,
    choice: *mut raddle_choice,
    error: *mut raddle_error,
) -> raddle_status {
    // SAFETY: the contract makes every pointer null or valid.
    unsafe { plans::get_choice(comparer, args, choice, error) }
}

/// Enqueues the comparison on `stream` and returns at once.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_comparer_run(
    comparer: *const raddle_comparer,
    args: *const raddle_comparer_args,
    stream: *mut c_void,
    error: *mut raddle_error,
) -> raddle_status {
    // SAFETY: the contract makes every pointer null or valid, and the memory that `args` names.
    unsafe { plans::run(comparer, args, stream, error) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_comparer_destroy(comparer: *mut raddle_comparer) {
    // SAFETY: the contract makes the handle null or live.
    unsafe { destroy(comparer) }
}

/// Compares in one call: plans, finds scratch, runs, waits, and returns any bad row's error.
/// `desc` may be NULL, which gives the fidelity. Its types, where zero, are taken from the tensors.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_compare(
    context: *const raddle_context,
    desc: *const raddle_comparer_desc,
    args: *const raddle_comparer_args,
    stream: *mut c_void,
    error: *mut raddle_error,
) -> raddle_status {
    // SAFETY: the contract makes every pointer null or valid, and the memory that `args` names.
    unsafe { plans::one_call::<raddle_comparer>(context, desc, args, stream, error) }
}
