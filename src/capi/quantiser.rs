//! Quantising activations and weights.

use std::ffi::c_void;

use super::boundary::{Growing, check_bits, check_reserved, destroy, listed, or_default};
use super::choice::raddle_choice;
use super::context::raddle_context;
use super::plans::{self, Handle};
use super::report::raddle_report;
use super::scaling::raddle_scaling;
use super::status::{raddle_error, raddle_status};
use super::tensor::{RADDLE_DTYPE_INT8, dtype, raddle_dtype, raddle_tensor};
use crate::backend::{Call, Context, Plan, Stream};
use crate::error::{Error, Result};
use crate::ops::Bound;
use crate::ops::choice::WORKSPACE_ALIGNMENT;
use crate::ops::int8::{Quantise, QuantiseArgs, Rule, Side};

/// Where each row's scale and zero point come from. A scale that is worked out is 1 for a row of
/// zeros, and otherwise at least the least normal float32.
pub type raddle_rule = u32;
/// The scale is the row's greatest magnitude over 127, or over the largest 8-bit float, and the zero
/// point is 0. It gives no uint8.
pub const RADDLE_RULE_SYMMETRIC: raddle_rule = 0;
/// The row's range, widened to hold 0, is spread over the type's 255 steps.
pub const RADDLE_RULE_ASYMMETRIC: raddle_rule = 1;
/// The run's `given`.
pub const RADDLE_RULE_GIVEN: raddle_rule = 2;
/// MXFP8: each 32 values of a row get the least E8M0 scale that holds them. It gives 8-bit floats.
pub const RADDLE_RULE_BLOCKS: raddle_rule = 3;

/// A plan for quantising rows: the tokens of an input, or the channels of a layer's weights.
/// out = saturate(round_half_even(input / scale) + zero), in float32, or the 8-bit float that is
/// nearest to input / scale, which must then be positive. It never changes, and threads may share it.
pub struct raddle_quantiser(Plan<Quantise>);

#[repr(C)]
#[derive(Clone, Copy)]
pub struct raddle_quantiser_desc {
    pub struct_size: u32,
    pub rule: raddle_rule,
    /// float32, float16, bfloat16 or float64.
    pub input_dtype: raddle_dtype,
    /// int8, uint8, float8_e4m3fn or float8_e5m2. 0 is int8.
    pub out_dtype: raddle_dtype,
    /// 0 is no bound.
    pub max_rows: i64,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct raddle_quantiser_args {
    pub struct_size: u32,
    /// No scalar is optional yet, so it is 0.
    pub present: u32,
    /// (rows, width). A row that holds a NaN or an infinity is reported. Its output and zero point
    /// become 0, or NaN in a float, and its scale NaN, which a layer passes on.
    pub input: raddle_tensor,
    /// (rows, width)
    pub out: raddle_tensor,
    /// (rows), float32. Gets each row's scale. It is optional under `RADDLE_RULE_GIVEN`. Under
    /// `RADDLE_RULE_BLOCKS` it is (rows, width / 32 rounded up), float8_e8m0fnu.
    pub scales: raddle_tensor,
    /// (rows), of the output's type. Gets each row's zero point. Only the asymmetric rule needs it.
    pub zeros: raddle_tensor,
    /// Only for `RADDLE_RULE_GIVEN`. A row to which a tensor gives a scale that is zero or not
    /// finite, or a zero point outside the output's type, is bad too.
    pub given: raddle_scaling,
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
pub struct raddle_quantiser_info {
    pub struct_size: u32,
    pub workspace_alignment: u32,
    /// Covers every run within the bounds.
    pub workspace_bytes: u64,
    pub out_dtype: raddle_dtype,
    pub reserved: u32,
}

// SAFETY: numbers and raw pointers, without padding.
unsafe impl Growing for raddle_quantiser_desc {
    const FIRST_SIZE: usize = 24;
}

// SAFETY: numbers and raw pointers, without padding.
unsafe impl Growing for raddle_quantiser_args {
    const FIRST_SIZE: usize = 1136;
}

// SAFETY: numbers and raw pointers, without padding.
unsafe impl Growing for raddle_quantiser_info {
    const FIRST_SIZE: usize = 24;
}

impl TryFrom<raddle_quantiser_desc> for Quantise {
    type Error = Error;

    fn try_from(desc: raddle_quantiser_desc) -> Result<Self> {
        let rules = [
            (RADDLE_RULE_SYMMETRIC, Rule::Symmetric),
            (RADDLE_RULE_ASYMMETRIC, Rule::Asymmetric),
            (RADDLE_RULE_GIVEN, Rule::Given),
            (RADDLE_RULE_BLOCKS, Rule::Blocks),
        ];
        let op = Self {
            rule: listed("rule", desc.rule, "RADDLE_RULE_", &rules)?,
            input_dtype: dtype("input_dtype", desc.input_dtype)?,
            out_dtype: dtype("out_dtype", or_default(desc.out_dtype, RADDLE_DTYPE_INT8))?,
            max_rows: Bound::new("max_rows", desc.max_rows)?,
        };
        op.validated()
    }
}

impl Handle for raddle_quantiser {
    const NAME: &str = "quantiser";
    type Op = Quantise;
    type Desc = raddle_quantiser_desc;
    type Args = raddle_quantiser_args;
    type Info = raddle_quantiser_info;

    unsafe fn new(context: &Context, desc: Self::Desc, _: Stream) -> Result<Self> {
        Plan::new(context, desc.try_into()?).map(Self)
    }

    unsafe fn read(args: &Self::Args, call: &mut Call<QuantiseArgs>) -> Result<()> {
        check_reserved("args", args.reserved)?;
        check_bits("present", args.present, 0)?;
        call.take_workspace(args.workspace, args.workspace_bytes);
        call.take_report(args.report, args.tag);
        let own = &mut call.args;
        args.input.fill(&mut own.input, "input")?;
        args.out.fill(&mut own.output, "out")?;
        args.given.fill(&mut own.given, Side::Given)?;
        args.scales.fill_optional(&mut own.scales, "scales")?;
        args.zeros.fill_optional(&mut own.zeros, "zeros")
    }

    fn completed(desc: Self::Desc, args: &QuantiseArgs) -> Result<Self::Desc> {
        Ok(Self::Desc {
            input_dtype: or_default(desc.input_dtype, args.input.dtype.code()),
            out_dtype: or_default(desc.out_dtype, args.output.dtype.code()),
            ..desc
        })
    }

    fn plan(&self) -> &Plan<Quantise> {
        &self.0
    }

    fn info(&self) -> Self::Info {
        raddle_quantiser_info {
            struct_size: 0,
            workspace_alignment: WORKSPACE_ALIGNMENT as u32,
            workspace_bytes: self.0.workspace_bytes(),
            out_dtype: self.0.op().out_dtype.code(),
            reserved: 0,
        }
    }
}

/// Validates `desc` and loads the kernels. It may block.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_quantiser_create(
    context: *const raddle_context,
    desc: *const raddle_quantiser_desc,
    quantiser: *mut *mut raddle_quantiser,
    error: *mut raddle_error,
) -> raddle_status {
    // SAFETY: the contract makes every pointer null or valid.
    unsafe { plans::create(context, desc, quantiser, error) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_quantiser_get_info(
    quantiser: *const raddle_quantiser,
    info: *mut raddle_quantiser_info,
    error: *mut raddle_error,
) -> raddle_status {
    // SAFETY: the contract makes every pointer null or valid.
    unsafe { plans::get_info(quantiser, info, error) }
}

/// Says how `args` would run. It reads no tensor's data, and needs no workspace.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_quantiser_get_choice(
    quantiser: *const raddle_quantiser,
    args: *const raddle_quantiser_args,
    choice: *mut raddle_choice,
    error: *mut raddle_error,
) -> raddle_status {
    // SAFETY: the contract makes every pointer null or valid.
    unsafe { plans::get_choice(quantiser, args, choice, error) }
}

/// Enqueues the quantising on `stream` and returns at once.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_quantiser_run(
    quantiser: *const raddle_quantiser,
    args: *const raddle_quantiser_args,
    stream: *mut c_void,
    error: *mut raddle_error,
) -> raddle_status {
    // SAFETY: the contract makes every pointer null or valid, and the memory that `args` names.
    unsafe { plans::run(quantiser, args, stream, error) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_quantiser_destroy(quantiser: *mut raddle_quantiser) {
    // SAFETY: the contract makes the handle null or live.
    unsafe { destroy(quantiser) }
}

/// Quantises in one call: plans, runs, waits, and returns any data error. `desc` may be NULL, for
/// the symmetric rule. Its types, where zero, are taken from the tensors.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_quantise(
    context: *const raddle_context,
    desc: *const raddle_quantiser_desc,
    args: *const raddle_quantiser_args,
    stream: *mut c_void,
    error: *mut raddle_error,
) -> raddle_status {
    // SAFETY: the contract makes every pointer null or valid, and the memory that `args` names.
    unsafe { plans::one_call::<raddle_quantiser>(context, desc, args, stream, error) }
}
