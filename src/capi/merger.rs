//! Merging attention results that were computed over different keys.

use std::ffi::c_void;

use super::boundary::{Growing, check_bits, check_pointer, check_reserved, destroy, or_default};
use super::choice::raddle_choice;
use super::context::raddle_context;
use super::plans::{self, Handle};
use super::status::{raddle_error, raddle_status};
use super::tensor::{dtype, raddle_dtype, raddle_tensor};
use crate::backend::{Call, Context, Plan, Stream};
use crate::error::{Error, Result, ensure};
use crate::ops::Bound;
use crate::ops::attention::OUT_AXES;
use crate::ops::choice::WORKSPACE_ALIGNMENT;
use crate::ops::merge::{DEFAULT_MAX_PARTS, Merge, MergeArgs, check_part_count};
use crate::tensor::{Name, Tensor};

/// A plan for merging: lse = ln sum exp(lses[i]), and out = sum exp(lses[i] - lse) * outs[i].
/// It never changes, and threads may share it.
pub struct raddle_merger(Plan<Merge>);

#[repr(C)]
#[derive(Clone, Copy)]
pub struct raddle_merger_desc {
    pub struct_size: u32,
    /// The type of each of `outs`: float32, float16 or bfloat16.
    pub part_dtype: raddle_dtype,
    /// float32, float16 or bfloat16. 0 is `part_dtype`.
    pub out_dtype: raddle_dtype,
    pub reserved: u32,
    /// 1 to 576.
    pub value_dim: i64,
    /// Up to 2^20. 0 is 32, the most that never need a workspace.
    pub max_parts: i64,
    /// A bound on batch * q_len * heads. 0 is no bound, and is for at most 32 parts.
    pub max_rows: i64,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct raddle_merger_args {
    pub struct_size: u32,
    /// No scalar is optional yet, so it is 0.
    pub present: u32,
    /// The length of `outs` and of `lses`, at least 1. Both arrays are read before the call returns.
    pub parts: i64,
    /// Each (batch, q_len, heads, value_dim). A row whose LSE is -infinity may hold anything.
    pub outs: *const raddle_tensor,
    /// Each (batch, heads, q_len), float32.
    pub lses: *const raddle_tensor,
    /// (batch, q_len, heads, value_dim)
    pub out: raddle_tensor,
    /// Optional: (batch, heads, q_len), float32.
    pub lse: raddle_tensor,
    /// Scratch on the device, which may hold anything. No two runs may use it at once.
    pub workspace: *mut c_void,
    pub workspace_bytes: u64,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct raddle_merger_info {
    pub struct_size: u32,
    pub workspace_alignment: u32,
    /// Covers every run within the bounds.
    pub workspace_bytes: u64,
    pub out_dtype: raddle_dtype,
    pub reserved: u32,
}

// SAFETY: integers, without padding.
unsafe impl Growing for raddle_merger_desc {
    const FIRST_SIZE: usize = 40;
}

// SAFETY: integers and raw pointers, without padding.
unsafe impl Growing for raddle_merger_args {
    const FIRST_SIZE: usize = 400;
}

// SAFETY: integers, without padding.
unsafe impl Growing for raddle_merger_info {
    const FIRST_SIZE: usize = 24;
}

impl TryFrom<raddle_merger_desc> for Merge {
    type Error = Error;

    fn try_from(desc: raddle_merger_desc) -> Result<Self> {
        check_reserved("desc", desc.reserved)?;
        let op = Self {
            part_dtype: dtype("part_dtype", desc.part_dtype)?,
            out_dtype: dtype("out_dtype", or_default(desc.out_dtype, desc.part_dtype))?,
            value_dim: desc.value_dim,
            max_parts: or_default(desc.max_parts, DEFAULT_MAX_PARTS),
            max_rows: Bound::new("max_rows", desc.max_rows)?,
        };
        op.validated()
    }
}

impl raddle_merger_desc {
    /// Fills each zero type, size and bound from the tensors.
    fn completed(self, args: &MergeArgs) -> Result<Self> {
        let [_, _, _, value_dim] = args.out.dims(OUT_AXES)?;
        Ok(Self {
            part_dtype: or_default(self.part_dtype, args.parts[0][0].dtype.code()),
            out_dtype: or_default(self.out_dtype, args.out.dtype.code()),
            value_dim: or_default(self.value_dim, value_dim),
            max_parts: or_default(self.max_parts, args.parts.len() as i64),
            max_rows: or_default(self.max_rows, args.rows()?.max(1)),
            ..self
        })
    }
}

impl Handle for raddle_merger {
    const NAME: &str = "merger";
    type Op = Merge;
    type Desc = raddle_merger_desc;
    type Args = raddle_merger_args;
    type Info = raddle_merger_info;

    unsafe fn new(context: &Context, desc: Self::Desc, _: Stream) -> Result<Self> {
        Plan::new(context, desc.try_into()?).map(Self)
    }

    unsafe fn read(args: &Self::Args, call: &mut Call<MergeArgs>) -> Result<()> {
        check_bits("present", args.present, 0)?;
        check_part_count("parts", args.parts)?;
        check_pointer(args.outs, "outs")?;
        check_pointer(args.lses, "lses")?;
        call.take_workspace(args.workspace, args.workspace_bytes);
        let (own, count) = (&mut call.args, args.parts as usize);
        let has_room = own.parts.try_reserve_exact(count).is_ok();
        ensure!(OutOfMemory: has_room, "the host cannot list {count} parts");
        own.parts.resize(count, [Tensor::BLANK; 2]);
        for (index, [own_out, own_lse]) in own.parts.iter_mut().enumerate() {
            // SAFETY: neither list is null, so each holds `count` tensors.
            let (out, lse) = unsafe { (&*args.outs.add(index), &*args.lses.add(index)) };
            out.fill(own_out, Name("outs", Some(index as u32)))?;
            lse.fill(own_lse, Name("lses", Some(index as u32)))?;
        }
        args.out.fill(&mut own.out, "out")?;
        args.lse.fill_optional(&mut own.lse, "lse")
    }

    fn completed(desc: Self::Desc, args: &MergeArgs) -> Result<Self::Desc> {
        desc.completed(args)
    }

    fn plan(&self) -> &Plan<Merge> {
        &self.0
    }

    fn info(&self) -> Self::Info {
        raddle_merger_info {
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
pub unsafe extern "C" fn raddle_merger_create(
    context: *const raddle_context,
    desc: *const raddle_merger_desc,
    merger: *mut *mut raddle_merger,
    error: *mut raddle_error,
) -> raddle_status {
    // SAFETY: the contract makes every pointer null or valid.
    unsafe { plans::create(context, desc, merger, error) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_merger_get_info(
    merger: *const raddle_merger,
    info: *mut raddle_merger_info,
    error: *mut raddle_error,
) -> raddle_status {
    // SAFETY: the contract makes every pointer null or valid.
    unsafe { plans::get_info(merger, info, error) }
}

/// Says how `args` would run. It reads no tensor's data, and needs no workspace.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_merger_get_choice(
    merger: *const raddle_merger,
    args: *const raddle_merger_args,
    choice: *mut raddle_choice,
    error: *mut raddle_error,
) -> raddle_status {
    // SAFETY: the contract makes every pointer null or valid.
    unsafe { plans::get_choice(merger, args, choice, error) }
}

/// Enqueues the merge on `stream` and returns at once.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_merger_run(
    merger: *const raddle_merger,
    args: *const raddle_merger_args,
    stream: *mut c_void,
    error: *mut raddle_error,
) -> raddle_status {
    // SAFETY: the contract makes every pointer null or valid, and the memory that `args` names.
    unsafe { plans::run(merger, args, stream, error) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_merger_destroy(merger: *mut raddle_merger) {
    // SAFETY: the contract makes the handle null or live.
    unsafe { destroy(merger) }
}

/// Merges in one call: plans, finds scratch, runs and waits. `desc` may be NULL. Its types, sizes
/// and bounds, where zero, are taken from the tensors.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_merge(
    context: *const raddle_context,
    desc: *const raddle_merger_desc,
    args: *const raddle_merger_args,
    stream: *mut c_void,
    error: *mut raddle_error,
) -> raddle_status {
    // SAFETY: the contract makes every pointer null or valid, and the memory that `args` names.
    unsafe { plans::one_call::<raddle_merger>(context, desc, args, stream, error) }
}
