//! The ring of input buffers, and the work on the device that fills and empties them.
//!
//! Batch k has slot k mod `depth`. Its encoding waits on the device for its last copy. A reader waits
//! on the host for that encoding before it refills the slot, so a slow consumer never blocks the copy
//! stream. A slot's lock comes before the copy stream's, and the tally's and the order's come last.

use std::ptr;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use super::order::{Filled, Order};
use super::pool::{Buffer, Pool};
use super::source::Layout;
use super::stats::{Stage, Stats, Tally};
use super::{Opened, Sizes};
use crate::backend::{Call, EventKind, Marker, MemoryKind, OwnStream, Plan, Span, Stream};
use crate::error::{Error, Result};
use crate::ops::encode::{Encode, EncodeArgs, Scalars};
use crate::ops::report::{REPORT_BYTES, ReportWords};
use crate::tensor::Tensor;
use crate::unwind::lock;

struct Slot {
    /// Taken when it is first filled.
    rows: Option<Buffer>,
    /// The end of the last copy into it.
    copied: Marker,
    encoding: Span,
    /// The address of its report, in pinned memory.
    report: usize,
    /// The first row of a batch whose encoding is enqueued, and not yet booked.
    pending: Option<u64>,
}

pub struct Ring {
    /// The streams are dropped first, which waits for the work that uses the buffers.
    pub compute: OwnStream,
    pub copy: OwnStream,
    /// Keeps each copy between its own two events.
    copy_turn: Mutex<()>,
    slots: Vec<Mutex<Slot>>,
    workspace: Option<Buffer>,
    _reports: Buffer,
    /// What the device's times are counted from.
    origin: Marker,
    scalars: Scalars,
    pub plan: Plan<Encode>,
    pub pool: Arc<Pool>,
    pub name: String,
    pub layout: Layout,
    pub sizes: Sizes,
    pub order: Order,
    pub tally: Mutex<Tally>,
}

impl Ring {
    pub fn new(
        pool: &Arc<Pool>,
        opened: &Opened,
        (plan, scalars): (Plan<Encode>, Scalars),
        sizes: Sizes,
    ) -> Result<Self> {
        let (context, tally) = (pool.context(), Mutex::new(Tally::start()));
        let (compute, copy) = (OwnStream::new(context)?, OwnStream::new(context)?);
        let origin = Marker::new(context, EventKind::Timed)?;
        // SAFETY: the stream is live, and never captured.
        unsafe { origin.record(copy.get()) }?;
        origin.wait()?;
        let reports = pool.take(MemoryKind::Pinned, sizes.depth * REPORT_BYTES, compute.get())?;
        let slot = |index: u64| {
            let (copied, encoding) =
                (Marker::new(context, EventKind::Untimed)?, Span::new(context)?);
            let report = reports.address() + (index * REPORT_BYTES) as usize;
            Ok(Mutex::new(Slot { rows: None, copied, encoding, report, pending: None }))
        };
        let slots = (0..sizes.depth).map(slot).collect::<Result<_>>()?;
        let bytes = plan.workspace_bytes();
        let workspace = (bytes > 0).then(|| pool.take(MemoryKind::Device, bytes, compute.get()));
        Ok(Self {
            workspace: workspace.transpose()?,
            compute,
            copy,
            copy_turn: Mutex::default(),
            slots,
            _reports: reports,
            origin,
            scalars,
            plan,
            pool: Arc::clone(pool),
            name: opened.name.clone(),
            layout: opened.source.layout(),
            sizes,
            order: Order::new(sizes.batch_rows, sizes.depth, sizes.readers),
            tally,
        })
    }

    /// Waits until the row at `position` may be written, and returns its address. `None` if it is no
    /// longer wanted.
    pub fn claim(&self, position: u64) -> Result<Option<usize>> {
        let Sizes { batch_rows, row_bytes, .. } = self.sizes;
        let (since, had_room) = (Instant::now(), self.order.has_room(position));
        if !self.order.await_room(position) {
            return Ok(None);
        }
        let mut slot = lock(self.slot(position / batch_rows));
        if self.settle(&mut slot)? || !had_room {
            lock(&self.tally).book_pool_wait(since);
        }
        let take = || self.pool.take(MemoryKind::Device, batch_rows * row_bytes, self.copy.get());
        let rows = slot.rows.take().map_or_else(take, Ok)?;
        Ok(Some(slot.rows.insert(rows).address() + (position % batch_rows * row_bytes) as usize))
    }

    /// Enqueues a copy, within `span`, to the address that `claim` gave for `position`.
    ///
    /// # Safety
    /// `from` is pinned, and stays unchanged until the span ends. The rows lie within one batch.
    pub unsafe fn copy_in(
        &self,
        position: u64,
        (to, from, bytes): (usize, usize, u64),
        span: &Span,
    ) -> Result<()> {
        let slot = lock(self.slot(position / self.sizes.batch_rows));
        let (_turn, stream) = (lock(&self.copy_turn), self.copy.get());
        // SAFETY: the stream is the loader's own, and the caller vouches for the ranges.
        unsafe {
            span.start.record(stream)?;
            self.plan.context().device().copy(to, from, bytes, stream)?;
            span.end.record(stream)?;
            slot.copied.record(stream)
        }
    }

    /// Waits for the readers. At the source's end it waits for the device too, and names any bad row.
    pub fn await_batch(&self) -> Result<Option<Filled>> {
        let since = Instant::now();
        let filled = self.order.await_batch();
        lock(&self.tally).stats.waiting_for_rows += since.elapsed();
        if let Ok(Some(_)) = filled {
            return filled;
        }
        let ending = filled.and_then(|_| self.check());
        lock(&self.tally).end();
        ending.map(|()| None)
    }

    /// Enqueues the encoding of what `await_batch` gave, calls `then`, and makes `consumer` wait. If
    /// it fails, nothing still writes `output`, and the batch is still the next.
    ///
    /// # Safety
    /// The compute stream may write `output`, and `Device::check_can_wait` has accepted `consumer`.
    pub unsafe fn encode(
        &self,
        filled: Filled,
        output: Tensor,
        consumer: Stream,
        then: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let (mut slot, stream) = (lock(self.slot(filled.batch)), self.compute.get());
        // SAFETY: the slot was settled before it was filled, so no run has its report, which is in
        // host memory. The rows are the ring's, and the caller vouches for the rest.
        let enqueue = || unsafe {
            ptr::with_exposed_provenance_mut::<u8>(slot.report)
                .write_bytes(0, REPORT_BYTES as usize);
            if self.plan.context().is_gpu() {
                slot.copied.hold_back(stream)?;
            }
            slot.encoding.start.record(stream)?;
            self.plan.run(&self.call(&slot, filled.rows, output)?, stream)?;
            slot.encoding.end.record(stream)?;
            then()?;
            slot.encoding.end.hold_back(consumer)
        };
        enqueue().inspect_err(|_| self.compute.drain())?;
        slot.pending = Some(filled.first_row);
        drop(slot);
        self.order.take();
        let stats = &mut lock(&self.tally).stats;
        stats.batches += 1;
        stats.rows += filled.rows;
        Ok(())
    }

    pub fn check(&self) -> Result<()> {
        self.slots.iter().try_for_each(|slot| self.settle(&mut lock(slot)).map(drop))?;
        lock(&self.tally).stats.report.verdict().map_err(|error| error.within(&self.name))
    }

    /// It never waits, so a slot that is in use is booked later.
    pub fn stats(&self) -> Result<Stats> {
        for mut slot in self.slots.iter().filter_map(|slot| slot.try_lock().ok()) {
            if slot.pending.is_some() && slot.encoding.nanoseconds()?.is_some() {
                self.settle(&mut slot)?;
            }
        }
        Ok(lock(&self.tally).now())
    }

    /// Books a span once it has ended, and returns whether that took a wait.
    pub fn finish(&self, stage: Stage, span: &Span) -> Result<bool> {
        let mut length = span.end.microseconds_since(&span.start)?;
        let waits = length.is_none();
        if waits {
            span.end.wait()?;
            length = span.end.microseconds_since(&span.start)?;
        }
        let times = span.start.microseconds_since(&self.origin)?.zip(length);
        let (start, length) =
            times.ok_or_else(|| Error::Driver("an event is pending after its wait".into()))?;
        lock(&self.tally).book(stage, start..start + length);
        Ok(waits)
    }

    fn slot(&self, batch: u64) -> &Mutex<Slot> {
        &self.slots[(batch % self.sizes.depth) as usize]
    }

    /// Books the slot's last encoding once it has ended, and returns whether that took a wait.
    fn settle(&self, slot: &mut Slot) -> Result<bool> {
        let Some(first_row) = slot.pending else { return Ok(false) };
        let waited = self.finish(Stage::Encode, &slot.encoding)?;
        // SAFETY: the report is aligned host memory, and the run that wrote it has ended.
        let report = unsafe { ptr::with_exposed_provenance::<ReportWords>(slot.report).read() };
        lock(&self.tally).stats.report.add(report, first_row);
        slot.pending = None;
        Ok(waited)
    }

    fn call(&self, slot: &Slot, rows: u64, output: Tensor) -> Result<Call<EncodeArgs>> {
        let address = |buffer: &Option<Buffer>| buffer.as_ref().map_or(0, Buffer::address);
        let (context, shape) = (self.plan.context(), [rows as i64, self.layout.width as i64]);
        let (start, dtype) = (address(&slot.rows), self.layout.dtype);
        let args = EncodeArgs {
            input: context.rows_at("rows".into(), start, dtype, shape, shape[1])?,
            output: Some(output),
            norms: None,
            scalars: self.scalars,
            shard: Default::default(),
            local_squares: None,
            total_squares: None,
        };
        let (workspace, workspace_bytes) = (address(&self.workspace), self.plan.workspace_bytes());
        Ok(Call { args, workspace, workspace_bytes, report: slot.report, tag: 0 })
    }
}
