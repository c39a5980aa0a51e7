//! The bodies of the calls that every operation has. In each, the contract covers the pointers and
//! the memory that the arguments name.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use super::boundary::{
    self, Growing, borrow, guard, read_sized, read_sized_or_zero, view_sized, write_sized,
};
use super::choice::raddle_choice;
use super::context::raddle_context;
use super::report::raddle_report;
use super::status::{raddle_error, raddle_status};
use crate::backend::{Call, Context, Plan, Stream};
use crate::error::Result;
use crate::ops::Operation;

pub(super) type ArgsOf<H> = <<H as Handle>::Op as Operation>::Args;

/// A plan as C holds it, and how its structs are read.
pub(super) trait Handle: Sized {
    /// The parameter's name in a message.
    const NAME: &str;
    type Op: Operation<Args: Default>;
    type Desc: Growing;
    type Args: Growing;
    type Info: Growing;

    /// `stream` is for a description that holds tensors.
    ///
    /// # Safety
    /// Each pointer in `desc` is null or valid, and the stream is 0 or live.
    unsafe fn new(context: &Context, desc: Self::Desc, stream: Stream) -> Result<Self>;

    /// Fills a default `call` where it lies, since moving one costs as much as checking it.
    ///
    /// # Safety
    /// Each list in `args` is null or valid.
    unsafe fn read(args: &Self::Args, call: &mut Call<ArgsOf<Self>>) -> Result<()>;

    /// # Safety
    /// As for `read`.
    unsafe fn call(args: &Self::Args) -> Result<Call<ArgsOf<Self>>> {
        let mut call = Call::default();
        // SAFETY: the caller vouches for the lists.
        unsafe { Self::read(args, &mut call) }.map(|()| call)
    }

    /// A one-call form's description, with what it leaves at zero taken from the tensors.
    fn completed(desc: Self::Desc, args: &ArgsOf<Self>) -> Result<Self::Desc>;

    fn plan(&self) -> &Plan<Self::Op>;

    fn info(&self) -> Self::Info;
}

impl<Args> Call<Args> {
    pub(super) fn take_workspace(&mut self, workspace: *mut c_void, bytes: u64) {
        (self.workspace, self.workspace_bytes) = (workspace.expose_provenance(), bytes);
    }

    pub(super) fn take_report(&mut self, report: *mut raddle_report, tag: u32) {
        (self.report, self.tag) = (report.expose_provenance(), tag);
    }
}

pub(super) unsafe fn create<H: Handle>(
    context: *const raddle_context,
    desc: *const H::Desc,
    handle: *mut *mut H,
    error: *mut raddle_error,
) -> raddle_status {
    // SAFETY: the contract makes every pointer null or valid.
    unsafe { create_on(context, desc, Stream(0), handle, error) }
}

pub(super) unsafe fn create_on<H: Handle>(
    context: *const raddle_context,
    desc: *const H::Desc,
    stream: Stream,
    handle: *mut *mut H,
    error: *mut raddle_error,
) -> raddle_status {
    // SAFETY: the contract makes every pointer null or valid.
    unsafe {
        let make = || H::new(&borrow(context, "context")?.0, read_sized(desc, "desc")?, stream);
        guard(error, || boundary::create(handle, H::NAME, make))
    }
}

pub(super) unsafe fn get_info<H: Handle>(
    handle: *const H,
    info: *mut H::Info,
    error: *mut raddle_error,
) -> raddle_status {
    // SAFETY: the contract makes every pointer null or valid.
    unsafe { guard(error, || write_sized(info, "info", borrow(handle, H::NAME)?.info())) }
}

pub(super) unsafe fn get_choice<H: Handle>(
    handle: *const H,
    args: *const H::Args,
    choice: *mut raddle_choice,
    error: *mut raddle_error,
) -> raddle_status {
    // SAFETY: the contract makes every pointer null or valid.
    unsafe {
        guard(error, || {
            let plan = borrow(handle, H::NAME)?.plan();
            let call = H::call(&read_sized(args, "args")?)?;
            write_sized(choice, "choice", plan.choose(&call.args)?.into())
        })
    }
}

pub(super) unsafe fn run<H: Handle>(
    handle: *const H,
    args: *const H::Args,
    stream: *mut c_void,
    error: *mut raddle_error,
) -> raddle_status {
    // SAFETY: the contract makes every pointer null or valid, and the memory that `args` names.
    unsafe {
        guard(error, || {
            let plan = borrow(handle, H::NAME)?.plan();
            let mut room = MaybeUninit::uninit();
            let mut call = Call::default();
            H::read(view_sized(args, "args", &mut room)?, &mut call)?;
            plan.run(&call, boundary::stream(stream))
        })
    }
}

pub(super) unsafe fn one_call<H: Handle>(
    context: *const raddle_context,
    desc: *const H::Desc,
    args: *const H::Args,
    stream: *mut c_void,
    error: *mut raddle_error,
) -> raddle_status {
    // SAFETY: the contract makes every pointer null or valid, and the memory that `args` names.
    unsafe {
        guard(error, || {
            let context = &borrow(context, "context")?.0;
            let call = H::call(&read_sized(args, "args")?)?;
            let desc = H::completed(read_sized_or_zero(desc, "desc")?, &call.args)?;
            let stream = boundary::stream(stream);
            H::new(context, desc, stream)?.plan().run_and_wait(&call, stream)
        })
    }
}
