//! Gram matrices: the fidelities of all pairs.

use std::ffi::c_void;

use super::boundary::{Growing, destroy, listed, or_default};
use super::choice::raddle_choice;
use super::context::raddle_context;
use super::method::{method, raddle_method, scalars};
use super::plans::{self, Handle};
use super::status::{raddle_error, raddle_status};
use super::tensor::{dtype, optional_dtype, raddle_dtype, raddle_tensor};
use crate::backend::{Call, Context, Plan, Stream};
use crate::error::{Error, Result, ensure};
use crate::ops::Bound;
use crate::ops::choice::WORKSPACE_ALIGNMENT;
use crate::ops::gram::{Gram, GramArgs, Source};

/// What the rows of a Gram matrix's `a` and `b` are.
pub type raddle_source = u32;
/// States of norm 1: complex64, complex128, float32 or float64. They are not normalised again.
/// Beyond norm 2, their entries may be NaN.
pub const RADDLE_SOURCE_STATES: raddle_source = 0;
/// The features of a product method, of any real type. No state is made, so any width will do.
pub const RADDLE_SOURCE_FEATURES: raddle_source = 1;

/// A plan for Gram matrices: out[i][j] = |<a_i|b_j>|^2, clamped to [0, 1]. A row that holds a
/// NaN or an infinity has NaN in all its entries, and is no error. It never changes, and threads
/// may share it.
pub struct raddle_gram(Plan<Gram>);

#[repr(C)]
#[derive(Clone, Copy)]
pub struct raddle_gram_desc {
    pub struct_size: u32,
    pub source: raddle_source,
    pub input_dtype: raddle_dtype,
    /// 0 is float64 for float64 and complex128 input, and otherwise float32. Only features may ask
    /// for the other.
    pub out_dtype: raddle_dtype,
    /// For features, as in `raddle_encoder_desc`. For states, both are 0.
    pub method: raddle_method,
    pub reps: u32,
    /// Bounds on `a` and on `b`. 0 is no bound.
    pub max_rows: i64,
    pub max_width: i64,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct raddle_gram_args {
    pub struct_size: u32,
    /// `RADDLE_ENCODER_HAS_*`, for each optional scalar that is given.
    pub present: u32,
    /// (rows, width)
    pub a: raddle_tensor,
    /// Optional: (columns, width). Without it, `a` stands for both, at half the cost: the matrix is
    /// then exactly symmetric, with exactly 1 on its diagonal.
    pub b: raddle_tensor,
    /// (rows, columns)
    pub out: raddle_tensor,
    /// Optional, for features, as in `raddle_encoder_args`.
    pub scale: f64,
    pub offset: f64,
    pub alpha: f64,
    /// Scratch on the device, which may hold anything. No two runs may use it at once.
    pub workspace: *mut c_void,
    pub workspace_bytes: u64,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct raddle_gram_info {
    pub struct_size: u32,
    pub workspace_alignment: u32,
    /// Covers every run within the bounds.
    pub workspace_bytes: u64,
    pub out_dtype: raddle_dtype,
    pub reserved: u32,
}

// SAFETY: integers, without padding.
unsafe impl Growing for raddle_gram_desc {
    const FIRST_SIZE: usize = 40;
}

// SAFETY: numbers and raw pointers, without padding.
unsafe impl Growing for raddle_gram_args {
    const FIRST_SIZE: usize = 576;
}

// SAFETY: integers, without padding.
unsafe impl Growing for raddle_gram_info {
    const FIRST_SIZE: usize = 24;
}

impl TryFrom<raddle_gram_desc> for Gram {
    type Error = Error;

    fn try_from(desc: raddle_gram_desc) -> Result<Self> {
        let sources = [(RADDLE_SOURCE_STATES, false), (RADDLE_SOURCE_FEATURES, true)];
        let source = if listed("source", desc.source, "RADDLE_SOURCE_", &sources)? {
            Source::features(method(desc.method)?, desc.reps)?
        } else {
            ensure!(
                (desc.method, desc.reps) == (0, 0),
                "method or reps is set, but source is not RADDLE_SOURCE_FEATURES"
            );
            Source::States
        };
        let input_dtype = dtype("input_dtype", desc.input_dtype)?;
        let out_dtype = optional_dtype("out_dtype", desc.out_dtype)?;
        let op = Self {
            source,
            input_dtype,
            out_dtype: out_dtype.unwrap_or(Self::usual_output(input_dtype)),
            max_rows: Bound::new("max_rows", desc.max_rows)?,
            max_width: Bound::new("max_width", desc.max_width)?,
        };
        op.validated()
    }
}

impl Handle for raddle_gram {
    const NAME: &str = "gram";
    type Op = Gram;
    type Desc = raddle_gram_desc;
    type Args = raddle_gram_args;
    type Info = raddle_gram_info;

    unsafe fn new(context: &Context, desc: Self::Desc, _: Stream) -> Result<Self> {
        Plan::new(context, desc.try_into()?).map(Self)
    }

    unsafe fn read(args: &Self::Args, call: &mut Call<GramArgs>) -> Result<()> {
        call.take_workspace(args.workspace, args.workspace_bytes);
        let own = &mut call.args;
        args.a.fill(&mut own.a, "a")?;
        args.b.fill_optional(&mut own.b, "b")?;
        args.out.fill(&mut own.output, "out")?;
        own.scalars = scalars(args.present, [args.scale, args.offset, args.alpha, 0.0])?;
        Ok(())
    }

    fn completed(desc: Self::Desc, args: &GramArgs) -> Result<Self::Desc> {
        Ok(Self::Desc {
            input_dtype: or_default(desc.input_dtype, args.a.dtype.code()),
            out_dtype: or_default(desc.out_dtype, args.output.dtype.code()),
            ..desc
        })
    }

    fn plan(&self) -> &Plan<Gram> {
        &self.0
    }

    fn info(&self) -> Self::Info {
        raddle_gram_info {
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
pub unsafe extern "C" fn raddle_gram_create(
    context: *const raddle_context,
    desc: *const raddle_gram_desc,
    gram: *mut *mut raddle_gram,
    error: *mut raddle_error,
) -> raddle_status {
    // SAFETY: the contract makes every pointer null or valid.
    unsafe { plans::create(context, desc, gram, error) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_gram_get_info(
    gram: *const raddle_gram,
    info: *mut raddle_gram_info,
    error: *mut raddle_error,
) -> raddle_status {
    // SAFETY: the contract makes every pointer null or valid.
    unsafe { plans::get_info(gram, info, error) }
}

/// Says how `args` would run. It reads no tensor's data, and needs no workspace.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_gram_get_choice(
    gram: *const raddle_gram,
    args: *const raddle_gram_args,
    choice: *mut raddle_choice,
    error: *mut raddle_error,
) -> raddle_status {
    // SAFETY: the contract makes every pointer null or valid.
    unsafe { plans::get_choice(gram, args, choice, error) }
}

/// Enqueues the matrix on `stream` and returns at once.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_gram_run(
    gram: *const raddle_gram,
    args: *const raddle_gram_args,
    stream: *mut c_void,
    error: *mut raddle_error,
) -> raddle_status {
    // SAFETY: the contract makes every pointer null or valid, and the memory that `args` names.
    unsafe { plans::run(gram, args, stream, error) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_gram_destroy(gram: *mut raddle_gram) {
    // SAFETY: the contract makes the handle null or live.
    unsafe { destroy(gram) }
}

/// A Gram matrix in one call: plans, finds scratch, runs and waits. `desc` may be NULL, for states.
/// Its types, where zero, are taken from the tensors.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_compute_gram(
    context: *const raddle_context,
    desc: *const raddle_gram_desc,
    args: *const raddle_gram_args,
    stream: *mut c_void,
    error: *mut raddle_error,
) -> raddle_status {
    // SAFETY: the contract makes every pointer null or valid, and the memory that `args` names.
    unsafe { plans::one_call::<raddle_gram>(context, desc, args, stream, error) }
}
