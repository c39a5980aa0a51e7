//! What every back end provides: a device with memory, streams and events, and an executor for each
//! operation.

use crate::error::Result;
use crate::ops::Operation;
use crate::ops::choice::Choice;
use crate::tensor::{Place, Tensor};

/// A borrowed native stream; 0 is the default one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stream(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryKind {
    Device,
    Pinned,
}

#[derive(Clone, Debug, Default)]
pub struct DeviceInfo {
    pub name: String,
    /// Major and minor; zero on the CPU.
    pub compute_capability: (u32, u32),
    /// Multiprocessors, or CPU threads.
    pub processors: u32,
    pub memory_bytes: u64,
    /// Why no context can be made on it, if so.
    pub obstacle: Option<String>,
}

/// A native event, which marks the place in a stream where it was last recorded.
#[derive(Clone, Copy, Debug)]
pub struct Event(pub usize);

#[derive(Clone, Copy, Debug)]
pub enum EventKind {
    Timed,
    /// Cheaper, for joining streams.
    Untimed,
}

/// Every `unsafe` call takes live events of this device, and a stream that is not being captured.
/// Only `create_event` and `wait_for_event` may block.
pub trait Events {
    fn create_event(&self, kind: EventKind) -> Result<Event>;

    /// # Safety
    /// The event is not used again. It need not have passed.
    unsafe fn destroy_event(&self, event: Event) -> Result<()>;

    unsafe fn record(&self, event: Event, stream: Stream) -> Result<()>;

    /// Makes later work on `stream` wait for the place that `event` marks now.
    unsafe fn hold_back(&self, stream: Stream, event: Event) -> Result<()>;

    unsafe fn wait_for_event(&self, event: Event) -> Result<()>;

    /// For timed events of which `start` passes first. `None` until `end` has passed.
    unsafe fn microseconds_between(&self, start: Event, end: Event) -> Result<Option<f64>>;
}

/// Addresses are plain numbers here, since the host cannot read most of them.
pub trait Device: Events + Send + Sync {
    fn info(&self) -> &DeviceInfo;

    fn place(&self, kind: MemoryKind) -> Place;

    /// Runs `body` with the device current on this thread, which spares each call in it that work.
    fn while_current(&self, body: &dyn Fn() -> Result<()>) -> Result<()>;

    /// Checks that the device can run on `stream` and reach each tensor.
    ///
    /// # Safety
    /// Here and below, a stream is 0 or a live stream.
    unsafe fn check_reach(&self, stream: Stream, tensors: &[&Tensor]) -> Result<()>;

    /// Where the driver knows `address` to be. Memory that it has never heard of is the host's.
    fn locate(&self, address: usize) -> Result<Place>;

    /// `bytes` is not zero.
    fn allocate(&self, kind: MemoryKind, bytes: u64) -> Result<usize>;

    /// # Safety
    /// `address` came from `allocate`, and nothing uses it any more.
    unsafe fn free(&self, address: usize) -> Result<()>;

    /// As `free`, for an owner that cannot try again. Enqueued work may still be using the memory.
    ///
    /// # Safety
    /// `address` came from `allocate` as `kind`, and no later work uses it.
    unsafe fn release(&self, kind: MemoryKind, address: usize) -> Result<()>;

    /// Device memory for work that is enqueued on `stream` before `free_scratch`.
    unsafe fn allocate_scratch(&self, bytes: u64, stream: Stream) -> Result<usize>;

    /// # Safety
    /// `address` came from `allocate_scratch` on the same stream.
    unsafe fn free_scratch(&self, address: usize, stream: Stream) -> Result<()>;

    /// # Safety
    /// Both ranges are apart, and valid until the stream has passed the copy.
    unsafe fn copy(&self, to: usize, from: usize, bytes: u64, stream: Stream) -> Result<()>;

    /// # Safety
    /// The range is valid until the stream has passed the fill.
    unsafe fn fill(&self, address: usize, byte: u8, bytes: u64, stream: Stream) -> Result<()>;

    fn create_stream(&self) -> Result<Stream>;

    /// # Safety
    /// The stream came from `create_stream`, and is not used again.
    unsafe fn destroy_stream(&self, stream: Stream) -> Result<()>;

    /// Refuses a stream that is being captured: a wait on it would spoil the capture.
    unsafe fn check_can_wait(&self, stream: Stream) -> Result<()>;

    /// Waits for a stream that `check_can_wait` has accepted.
    unsafe fn wait(&self, stream: Stream) -> Result<()>;

    /// The microseconds that the device spends on what `work` enqueues, for each of `turns` turns.
    /// It waits for the stream, which `check_can_wait` has accepted.
    unsafe fn time(
        &self,
        turns: usize,
        work: &dyn Fn(usize) -> Result<()>,
        stream: Stream,
    ) -> Result<Vec<f64>>;

    unsafe fn begin_capture(&self, stream: Stream) -> Result<()>;

    /// Returns a graph that is ready to launch.
    unsafe fn end_capture(&self, stream: Stream) -> Result<usize>;

    /// # Safety
    /// The graph came from `end_capture`, and all that it touches is still alive.
    unsafe fn launch_graph(&self, graph: usize, stream: Stream) -> Result<()>;

    /// # Safety
    /// The graph came from `end_capture`, and is not used again.
    unsafe fn destroy_graph(&self, graph: usize);
}

/// What the caller lends to one run beside its tensors. An absent address is 0.
#[derive(Clone, Copy, Debug)]
pub struct Loan {
    pub stream: Stream,
    pub workspace: usize,
    pub report: usize,
    pub tag: u32,
    /// Where a chain's launches are written down rather than made. Only `gpu::Bundler` sets it.
    pub draft: usize,
}

/// One back end's way to carry out one description. Arguments have passed `Operation::check`.
pub trait Executor<Op: Operation>: Send + Sync {
    /// Workspace that covers every run within the bounds.
    fn workspace_bytes(&self, _op: &Op) -> Result<u64> {
        Ok(0)
    }

    fn choose(&self, op: &Op, args: &Op::Args) -> Result<Choice>;

    /// Every way to run that is worth timing, best first by estimate. The first is `choose`'s. The
    /// others may need more workspace than `workspace_bytes`.
    fn candidates(&self, op: &Op, args: &Op::Args) -> Result<Vec<Choice>> {
        Ok(vec![self.choose(op, args)?])
    }

    /// # Safety
    /// `choice` is one of the `candidates` for `args`, whose outputs are not empty. Every tensor,
    /// the report and `choice.workspace_bytes` of workspace are valid memory that the device
    /// reaches, until the stream has passed the run. Nothing that is written overlaps anything else.
    unsafe fn run(&self, op: &Op, args: &Op::Args, choice: Choice, loan: Loan) -> Result<()>;

    /// # Safety
    /// As for `run`, but the outputs may be empty.
    unsafe fn enqueue(&self, op: &Op, args: &Op::Args, choice: Choice, loan: Loan) -> Result<()> {
        if Op::outputs(args).all(Tensor::is_empty) {
            return Ok(());
        }
        // SAFETY: the outputs are not empty, and the caller vouches for the rest.
        unsafe { self.run(op, args, choice, loan) }
    }
}
