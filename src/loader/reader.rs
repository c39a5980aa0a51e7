//! The reader threads. Each takes the source's next part, and brings it to the ring piece by piece.

use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Instant;
use std::{ptr, slice};

use super::pool::Buffer;
use super::ring::Ring;
use super::sizes::STAGES;
use super::source::{Part, Rows, Source};
use super::stats::Stage;
use super::{Opened, Sizes};
use crate::backend::{MemoryKind, Span};
use crate::error::{Error, Result};
use crate::unwind::{self, lock};

/// Dropping it cancels the threads, and waits for them.
pub struct Readers {
    ring: Arc<Ring>,
    threads: Vec<JoinHandle<()>>,
    /// Kept, so that it ends on the thread that ends the loader.
    source: Arc<Mutex<Box<dyn Source>>>,
}

/// A place from which one copy at a time is made.
struct Staging {
    /// Taken when it is first filled.
    buffer: Option<Buffer>,
    copy: Span,
    is_copying: bool,
}

struct Reader {
    ring: Arc<Ring>,
    pinned_rows: Option<usize>,
    /// They are used in turn. The CPU has none, and reads straight into the ring.
    stagings: Vec<Staging>,
    /// Where it is, which is where a failure lies.
    position: u64,
}

impl Readers {
    pub fn start(ring: &Arc<Ring>, opened: Opened) -> Result<Self> {
        let Opened { source, pinned_rows, .. } = opened;
        let source = Arc::new(Mutex::new(source));
        let mut readers = Self { ring: Arc::clone(ring), threads: Vec::new(), source };
        for index in 0..ring.sizes.readers {
            let (ring, source) = (Arc::clone(ring), Arc::clone(&readers.source));
            let reader = Reader { ring, pinned_rows, stagings: Vec::new(), position: 0 };
            let builder = thread::Builder::new().name(format!("raddle-read-{index}"));
            let thread = builder.spawn(move || reader.run(&source)).map_err(|why| {
                Error::OutOfMemory(format!("the system refuses reader thread {index}: {why}"))
            });
            readers.threads.push(thread?);
        }
        Ok(readers)
    }
}

impl Drop for Readers {
    fn drop(&mut self) {
        self.ring.order.cancel();
        // A garbage collector can end the loader from inside its own Arrow stream's callback.
        let own = thread::current().id();
        if self.threads.iter().all(|thread| thread.thread().id() != own) {
            self.threads.drain(..).for_each(|thread| drop(thread.join()));
        }
    }
}

impl Reader {
    fn run(mut self, source: &Mutex<Box<dyn Source>>) {
        unwind::silence_this_thread();
        let outcome = unwind::catch(|| self.read_parts(source));
        if outcome.is_err() {
            // A copy may still be reading a staging buffer.
            self.ring.copy.drain();
        }
        self.stagings.clear();
        let failure = outcome.err().map(|error| (self.position, error.within(&self.ring.name)));
        self.ring.order.leave(failure);
    }

    fn read_parts(&mut self, source: &Mutex<Box<dyn Source>>) -> Result<()> {
        let context = self.ring.plan.context();
        for _ in 0..if context.is_gpu() { STAGES } else { 0 } {
            self.stagings.push(Staging {
                buffer: None,
                copy: Span::new(context)?,
                is_copying: false,
            });
        }
        while let Some(part) = self.next_part(source)? {
            self.read_part(part)?;
        }
        self.stagings.iter_mut().try_for_each(|staging| staging.finish(&self.ring).map(drop))
    }

    fn next_part(&mut self, source: &Mutex<Box<dyn Source>>) -> Result<Option<Part>> {
        let (mut source, ring) = (lock(source), &self.ring);
        let Some(position) = ring.order.wanted() else { return Ok(None) };
        self.position = position;
        let since = Instant::now();
        let part = unwind::catch(|| source.next_part(ring.sizes.piece_rows));
        lock(&ring.tally).stats.reading += since.elapsed();
        match &part {
            Ok(Some(part)) => self.position = ring.order.deal(&part.rows),
            Ok(None) => ring.order.end_source(),
            // This is noted under the source's lock, so that no one asks it again.
            Err(_) => ring.order.abandon_source(),
        }
        part
    }

    fn read_part(&mut self, Part { mut rows, mut reader }: Part) -> Result<()> {
        let Sizes { batch_rows, piece_rows, .. } = self.ring.sizes;
        while !rows.is_empty() {
            let Some(target) = self.ring.claim(self.position)? else { break };
            let room = batch_rows - self.position % batch_rows;
            let piece = rows.start..rows.start + (rows.end - rows.start).min(piece_rows).min(room);
            // SAFETY: the piece lies within its batch, and no other reader has its positions.
            unsafe { self.bring(reader.as_mut(), &piece, target) }?;
            lock(&self.ring.tally).stats.rows_read += piece.end - piece.start;
            self.ring.order.fill(self.position, piece.clone());
            self.position += piece.end - piece.start;
            rows.start = piece.end;
        }
        Ok(())
    }

    /// # Safety
    /// `target` is what `Ring::claim` gave for the reader's position, and has room for the piece.
    unsafe fn bring(
        &mut self,
        rows: &mut dyn Rows,
        piece: &Range<u64>,
        target: usize,
    ) -> Result<()> {
        let (ring, Sizes { row_bytes, piece_rows, .. }) = (&self.ring, self.ring.sizes);
        let bytes = (piece.end - piece.start) * row_bytes;
        let mut read = |address: usize| {
            let (start, since) = (ptr::with_exposed_provenance_mut(address), Instant::now());
            // SAFETY: the address is host memory of this size that no one else now uses.
            let outcome = rows.read(unsafe { slice::from_raw_parts_mut(start, bytes as usize) });
            lock(&ring.tally).stats.reading += since.elapsed();
            outcome
        };
        let Some(staging) = self.stagings.first_mut() else { return read(target) };
        let since = Instant::now();
        if staging.finish(ring)? {
            lock(&ring.tally).book_pool_wait(since);
        }
        let from = match self.pinned_rows {
            Some(first) => first + (piece.start * row_bytes) as usize,
            None => {
                let take =
                    || ring.pool.take(MemoryKind::Pinned, piece_rows * row_bytes, ring.copy.get());
                let buffer = staging.buffer.take().map_or_else(take, Ok)?;
                let address = staging.buffer.insert(buffer).address();
                read(address)?;
                lock(&ring.tally).stats.bytes_staged += bytes;
                address
            }
        };
        // SAFETY: the memory is pinned, and is not written again before `finish`.
        unsafe { ring.copy_in(self.position, (target, from, bytes), &staging.copy) }?;
        staging.is_copying = true;
        self.stagings.rotate_left(1);
        Ok(())
    }
}

impl Staging {
    /// Books its last copy once that has ended, and returns whether that took a wait.
    fn finish(&mut self, ring: &Ring) -> Result<bool> {
        Ok(std::mem::take(&mut self.is_copying) && ring.finish(Stage::Copy, &self.copy)?)
    }
}
