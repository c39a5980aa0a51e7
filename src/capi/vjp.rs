//! The gradient of an encoding.

use std::ffi::c_void;

use super::boundary::{Growing, check_reserved, destroy};
use super::choice::raddle_choice;
use super::context::raddle_context;
use super::encoder::raddle_encoder_desc;
use super::method::scalars;
use super::plans::{self, Handle};
use super::report::raddle_report;
use super::status::{raddle_error, raddle_status};
use super::tensor::{raddle_dtype, raddle_tensor};
use crate::backend::{Call, Context, Plan, Stream};
use crate::error::Result;
use crate::ops::choice::WORKSPACE_ALIGNMENT;
use crate::ops::vjp::{Vjp, VjpArgs};

/// A plan for the vector-Jacobian product of amplitude encoding or a product method: dL/dx from g,
/// where dL = Re <g, d state>. It is made from the encoder's own description. A bad row's gradient
/// is NaN, or 0 if the row becomes the ground state. It never changes, and threads may share it.
pub struct raddle_vjp(Plan<Vjp>);

#[repr(C)]
#[derive(Clone, Copy)]
pub struct raddle_vjp_args {
    pub struct_size: u32,
    /// `RADDLE_ENCODER_HAS_*`, for each optional scalar that is given.
    pub present: u32,
    /// (rows, width)
    pub input: raddle_tensor,
    /// g: (rows, 2^qubits), of the description's `out_dtype`.
    pub grad_states: raddle_tensor,
    /// dL/dx: (rows, width), of any floating type. For complex input it is complex, and holds the
    /// derivatives by the real and by the imaginary part.
    pub grad_input: raddle_tensor,
    /// As the encoder's run had them.
    pub scale: f64,
    pub offset: f64,
    pub alpha: f64,
    pub pad_with: f64,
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
pub struct raddle_vjp_info {
    pub struct_size: u32,
    pub workspace_alignment: u32,
    /// Covers every run within the bounds.
    pub workspace_bytes: u64,
    pub qubits: u32,
    pub grad_states_dtype: raddle_dtype,
}

// SAFETY: numbers and raw pointers, without padding.
unsafe impl Growing for raddle_vjp_args {
    const FIRST_SIZE: usize = 600;
}

// SAFETY: integers, without padding.
unsafe impl Growing for raddle_vjp_info {
    const FIRST_SIZE: usize = 24;
}

impl Handle for raddle_vjp {
    const NAME: &str = "vjp";
    type Op = Vjp;
    type Desc = raddle_encoder_desc;
    type Args = raddle_vjp_args;
    type Info = raddle_vjp_info;

    unsafe fn new(context: &Context, desc: Self::Desc, _: Stream) -> Result<Self> {
        // SAFETY: the caller vouches for the list of pairs.
        Plan::new(context, Vjp::new(unsafe { desc.read() }?)?).map(Self)
    }

    unsafe fn read(args: &Self::Args, call: &mut Call<VjpArgs>) -> Result<()> {
        check_reserved("args", args.reserved)?;
        call.take_workspace(args.workspace, args.workspace_bytes);
        call.take_report(args.report, args.tag);
        let own = &mut call.args;
        args.input.fill(&mut own.input, "input")?;
        args.grad_states.fill(&mut own.grad_states, "grad_states")?;
        args.grad_input.fill(&mut own.grad_input, "grad_input")?;
        own.scalars = scalars(args.present, [args.scale, args.offset, args.alpha, args.pad_with])?;
        Ok(())
    }

    fn completed(desc: Self::Desc, args: &VjpArgs) -> Result<Self::Desc> {
        desc.completed(&args.input, Some(&args.grad_states))
    }

    fn plan(&self) -> &Plan<Vjp> {
        &self.0
    }

    fn info(&self) -> Self::Info {
        raddle_vjp_info {
            struct_size: 0,
            workspace_alignment: WORKSPACE_ALIGNMENT as u32,
            workspace_bytes: self.0.workspace_bytes(),
            qubits: self.0.op().0.qubits,
            grad_states_dtype: self.0.op().0.out_dtype.code(),
        }
    }
}

/// Validates `desc` and loads the kernels. It may block.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_vjp_create(
    context: *const raddle_context,
    desc: *const raddle_encoder_desc,
    vjp: *mut *mut raddle_vjp,
    error: *mut raddle_error,
) -> raddle_status {
    // SAFETY: the contract makes every pointer null or valid.
    unsafe { plans::create(context, desc, vjp, error) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_vjp_get_info(
    vjp: *const raddle_vjp,
    info: *mut raddle_vjp_info,
    error: *mut raddle_error,
) -> raddle_status {
    // SAFETY: the contract makes every pointer null or valid.
    unsafe { plans::get_info(vjp, info, error) }
}

/// Says how `args` would run. It reads no tensor's data, and needs no workspace.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_vjp_get_choice(
    vjp: *const raddle_vjp,
    args: *const raddle_vjp_args,
    choice: *mut raddle_choice,
    error: *mut raddle_error,
) -> raddle_status {
    // SAFETY: the contract makes every pointer null or valid.
    unsafe { plans::get_choice(vjp, args, choice, error) }
}

/// Enqueues the gradient on `stream` and returns at once.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_vjp_run(
    vjp: *const raddle_vjp,
    args: *const raddle_vjp_args,
    stream: *mut c_void,
    error: *mut raddle_error,
) -> raddle_status {
    // SAFETY: the contract makes every pointer null or valid, and the memory that `args` names.
    unsafe { plans::run(vjp, args, stream, error) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_vjp_destroy(vjp: *mut raddle_vjp) {
    // SAFETY: the contract makes the handle null or live.
    unsafe { destroy(vjp) }
}

/// The gradient in one call: plans, finds scratch, runs, waits, and returns any bad row's error.
/// `desc` may be NULL. Its types and `qubits`, where zero, are taken from the tensors.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_encode_vjp(
    context: *const raddle_context,
    desc: *const raddle_encoder_desc,
    args: *const raddle_vjp_args,
    stream: *mut c_void,
    error: *mut raddle_error,
) -> raddle_status {
    // SAFETY: the contract makes every pointer null or valid, and the memory that `args` names.
    unsafe { plans::one_call::<raddle_vjp>(context, desc, args, stream, error) }
}
