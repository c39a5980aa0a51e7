//! A plan: the steps that every operation shares, from checked arguments to an enqueued run.

use smallvec::SmallVec;

use super::device::{Executor, Loan};
use super::{Context, MemoryKind, Runnable, Stream};
use crate::dtype::DType;
use crate::error::{Error, Result, ensure};
use crate::ops::choice::{Choice, WORKSPACE_ALIGNMENT};
use crate::ops::report::REPORT_BYTES;
use crate::ops::{Operation, check_disjoint};
use crate::tensor::Tensor;

/// A run's arguments, with the caller's workspace and report. An absent address is 0.
#[derive(Default)]
pub struct Call<Args> {
    pub args: Args,
    pub workspace: usize,
    pub workspace_bytes: u64,
    pub report: usize,
    pub tag: u32,
}

pub struct Plan<Op: Operation> {
    op: Op,
    executor: Box<dyn Executor<Op>>,
    workspace_bytes: u64,
    context: Context,
}

impl<Op: Runnable> Plan<Op> {
    pub fn new(context: &Context, op: Op) -> Result<Self> {
        let executor = op.executor(context)?;
        Self::with_executor(context, op, executor)
    }
}

impl<Op: Operation> Plan<Op> {
    pub(super) fn with_executor(
        context: &Context,
        op: Op,
        executor: Box<dyn Executor<Op>>,
    ) -> Result<Self> {
        let workspace_bytes = executor.workspace_bytes(&op)?;
        Ok(Self { op, executor, workspace_bytes, context: context.clone() })
    }

    pub fn op(&self) -> &Op {
        &self.op
    }

    pub fn context(&self) -> &Context {
        &self.context
    }

    /// Covers every run within the bounds.
    pub fn workspace_bytes(&self) -> u64 {
        self.workspace_bytes
    }

    pub fn choose(&self, args: &Op::Args) -> Result<Choice> {
        self.op.check(args)?;
        self.executor.choose(&self.op, args)
    }

    pub fn candidates(&self, args: &Op::Args) -> Result<Vec<Choice>> {
        self.op.check(args)?;
        self.executor.candidates(&self.op, args)
    }

    /// Enqueues one run, or refuses it before anything is written.
    ///
    /// # Safety
    /// The call's tensors, workspace and report are valid memory until `stream`, which is 0 or
    /// live, has passed the run.
    pub unsafe fn run(&self, call: &Call<Op::Args>, stream: Stream) -> Result<()> {
        let loan = Loan {
            stream,
            workspace: call.workspace,
            report: call.report,
            tag: call.tag,
            draft: 0,
        };
        let choice = self.choose(&call.args)?;
        // SAFETY: the caller vouches for the stream. The checks and the caller's promise are
        // together what `enqueue` asks for.
        self.context.device().while_current(&|| unsafe {
            self.check_memory(call, stream)?;
            check_room(call.workspace_bytes, choice)?;
            self.enqueue(&call.args, choice, loan)
        })
    }

    /// All that can refuse a run, but for the size of its workspace.
    ///
    /// # Safety
    /// `stream` is 0 or live.
    pub(super) unsafe fn check(&self, call: &Call<Op::Args>, stream: Stream) -> Result<Choice> {
        let choice = self.choose(&call.args)?;
        // SAFETY: the caller vouches for the stream.
        unsafe { self.check_memory(call, stream) }.map(|()| choice)
    }

    /// Runs with scratch of its own for whatever the call lacks, waits, and returns any data error.
    ///
    /// # Safety
    /// As for `run`.
    pub unsafe fn run_and_wait(&self, call: &Call<Op::Args>, stream: Stream) -> Result<()> {
        // SAFETY: the plan's own choice is a candidate, and the caller vouches for the rest.
        unsafe { self.run_choice_and_wait(call, self.choose(&call.args)?, stream) }
    }

    /// # Safety
    /// As for `run`, and `choice` is one of the candidates for the call's arguments.
    pub(super) unsafe fn run_choice_and_wait(
        &self,
        call: &Call<Op::Args>,
        choice: Choice,
        stream: Stream,
    ) -> Result<()> {
        let device = self.context.device();
        let given = call.workspace_bytes;
        let own_workspace = if given == 0 { choice.workspace_bytes } else { 0 };
        // SAFETY: the caller vouches for the stream and the call's memory. The scratch holds a
        // report and then the workspace, and is used only on `stream`, before it is freed there.
        unsafe {
            self.check_memory(call, stream)?;
            check_room(given.max(own_workspace), choice)?;
            device.check_can_wait(stream)?;
            let scratch = device.allocate_scratch(REPORT_BYTES + own_workspace, stream)?;
            let loan = Loan {
                stream,
                workspace: if given == 0 {
                    scratch + REPORT_BYTES as usize
                } else {
                    call.workspace
                },
                report: if call.report == 0 { scratch } else { call.report },
                tag: call.tag,
                draft: 0,
            };
            let words = (device.fill(scratch, 0, REPORT_BYTES, stream))
                .and_then(|()| self.enqueue(&call.args, choice, loan))
                .and_then(|()| self.context.fetch_report(loan.report, stream));
            let freed = device.free_scratch(scratch, stream);
            words?.verdict().and(freed)
        }
    }

    /// # Safety
    /// `stream` is 0 or live.
    unsafe fn check_memory(&self, call: &Call<Op::Args>, stream: Stream) -> Result<()> {
        let (mut workspace, mut report) = (Tensor::BLANK, Tensor::BLANK);
        // `for_each` goes through nested iterators several times as fast as a loop does.
        let mut all = SmallVec::<[&Tensor; 32]>::new();
        Op::inputs(&call.args).for_each(|tensor| all.push(tensor));
        let inputs = all.len();
        Op::outputs(&call.args).for_each(|tensor| all.push(tensor));
        if call.workspace_bytes != 0 {
            self.fill_workspace(&mut workspace, call.workspace, call.workspace_bytes)?;
            all.push(&workspace);
        }
        if call.report != 0 {
            self.context.fill_report(&mut report, call.report)?;
            all.push(&report);
        }
        check_disjoint(&all, inputs)?;
        // SAFETY: the caller vouches for the stream.
        unsafe { self.context.device().check_reach(stream, &all) }
    }

    fn fill_workspace(&self, blank: &mut Tensor, address: usize, bytes: u64) -> Result<()> {
        ensure!(address != 0, "workspace is null, but workspace_bytes is {bytes}");
        ensure!(bytes < 1 << 60, "workspace_bytes is {bytes}, which no memory holds");
        ensure!(
            (address as u64).is_multiple_of(WORKSPACE_ALIGNMENT),
            "workspace starts at {address:#x}, but must be aligned to {WORKSPACE_ALIGNMENT} bytes"
        );
        let place = self.context.device().place(MemoryKind::Device);
        blank.name = "workspace".into();
        blank.fill(address, place, DType::U8, &[bytes as i64], &[1])
    }

    /// # Safety
    /// As for `Executor::run`, but the outputs may be empty.
    pub(super) unsafe fn enqueue(&self, args: &Op::Args, choice: Choice, loan: Loan) -> Result<()> {
        // SAFETY: the caller vouches for all of it.
        unsafe { self.executor.enqueue(&self.op, args, choice, loan) }
    }
}

fn check_room(given: u64, choice: Choice) -> Result<()> {
    let needed = choice.workspace_bytes;
    if given < needed { Err(Error::WorkspaceTooSmall { given, needed }) } else { Ok(()) }
}
