//! Which rows go to which batch, and who waits for whom. It knows no memory and no device.
//!
//! Each row that is dealt out gets the next position, and batch k holds the positions from
//! k · `batch_rows` on. A gap in the source's rows ends a batch early, and skips its other positions.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Condvar, Mutex, PoisonError};

use crate::error::{Error, Result};
use crate::unwind::lock;

/// A batch, as far as it has been filled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Filled {
    pub batch: u64,
    pub first_row: u64,
    pub rows: u64,
    length: u64,
}

#[derive(Default)]
struct Books {
    /// The next position, and the row that would follow on without a gap.
    position: u64,
    next_row: u64,
    filling: BTreeMap<u64, Filled>,
    /// The count of batches that the consumer has taken.
    taken: u64,
    readers: u64,
    has_ended: bool,
    is_cancelled: bool,
    /// The failure at the lowest position, so that timing does not decide which is told.
    failure: Option<(u64, Error)>,
}

pub struct Order {
    batch_rows: u64,
    depth: u64,
    books: Mutex<Books>,
    for_readers: Condvar,
    for_consumer: Condvar,
}

impl Order {
    pub fn new(batch_rows: u64, depth: u64, readers: u64) -> Self {
        let books = Mutex::new(Books { readers, ..Books::default() });
        Self { batch_rows, depth, books, for_readers: Condvar::new(), for_consumer: Condvar::new() }
    }

    /// The next position, unless no more parts are wanted.
    pub fn wanted(&self) -> Option<u64> {
        let books = lock(&self.books);
        (!books.has_ended && books.wants(books.position)).then_some(books.position)
    }

    /// Gives the source's next rows their positions, and returns the first.
    pub fn deal(&self, rows: &Range<u64>) -> u64 {
        let mut books = lock(&self.books);
        if rows.start != books.next_row {
            self.end_batch(&mut books);
        }
        let first = books.position;
        (books.position, books.next_row) = (first.saturating_add(rows.end - rows.start), rows.end);
        first
    }

    pub fn end_source(&self) {
        let mut books = lock(&self.books);
        books.has_ended = true;
        self.end_batch(&mut books);
    }

    /// Ends a source that has failed. Its last batch is never full.
    pub fn abandon_source(&self) {
        lock(&self.books).has_ended = true;
    }

    /// Whether the batch of `position` can be filled without a wait.
    pub fn has_room(&self, position: u64) -> bool {
        self.fits(&lock(&self.books), position)
    }

    /// Waits until the consumer has taken the batch that last had this one's buffer. Returns whether
    /// the position is still wanted.
    pub fn await_room(&self, position: u64) -> bool {
        let waits = |books: &mut Books| books.wants(position) && !self.fits(books, position);
        let books = self.for_readers.wait_while(lock(&self.books), waits);
        books.unwrap_or_else(PoisonError::into_inner).wants(position)
    }

    /// Notes that `rows`, which lie within one batch, are in its buffer or on their way there.
    pub fn fill(&self, position: u64, rows: Range<u64>) {
        let mut books = lock(&self.books);
        let filled = self.batch_of(&mut books, position);
        filled.first_row = rows.start - position % self.batch_rows;
        filled.rows += rows.end - rows.start;
        if filled.rows == filled.length {
            self.for_consumer.notify_all();
        }
    }

    /// A reader's last call. Batches before a failure's position are still delivered.
    pub fn leave(&self, failure: Option<(u64, Error)>) {
        let mut books = lock(&self.books);
        books.readers -= 1;
        if let Some(failure) = failure {
            let both = books.failure.take().into_iter().chain([failure]);
            books.failure = both.min_by_key(|&(position, _)| position);
            self.for_readers.notify_all();
        }
        self.for_consumer.notify_all();
    }

    pub fn cancel(&self) {
        lock(&self.books).is_cancelled = true;
        self.for_readers.notify_all();
        self.for_consumer.notify_all();
    }

    /// Waits until the next batch is full, or no reader is left to fill it.
    pub fn await_batch(&self) -> Result<Option<Filled>> {
        let waits =
            |books: &mut Books| !books.is_cancelled && books.readers > 0 && books.ready().is_none();
        let books = self.for_consumer.wait_while(lock(&self.books), waits);
        let books = books.unwrap_or_else(PoisonError::into_inner);
        match (books.is_cancelled, books.ready(), &books.failure) {
            (true, ..) => Err(Error::Cancelled),
            (_, None, Some((_, error))) => Err(error.clone()),
            (_, ready, _) => Ok(ready),
        }
    }

    /// Takes the batch that `await_batch` gave.
    pub fn take(&self) {
        let mut books = lock(&self.books);
        books.filling.pop_first();
        books.taken += 1;
        self.for_readers.notify_all();
    }

    fn fits(&self, books: &Books, position: u64) -> bool {
        position / self.batch_rows < books.taken + self.depth
    }

    fn end_batch(&self, books: &mut Books) {
        let length = books.position % self.batch_rows;
        if length > 0 {
            self.batch_of(books, books.position).length = length;
            books.position = books.position.saturating_add(self.batch_rows - length);
            self.for_consumer.notify_all();
        }
    }

    fn batch_of<'a>(&self, books: &'a mut Books, position: u64) -> &'a mut Filled {
        let (batch, length) = (position / self.batch_rows, self.batch_rows);
        books.filling.entry(batch).or_insert(Filled { batch, first_row: 0, rows: 0, length })
    }
}

impl Books {
    fn wants(&self, position: u64) -> bool {
        !self.is_cancelled && self.failure.as_ref().is_none_or(|&(failed, _)| position < failed)
    }

    fn ready(&self) -> Option<Filled> {
        self.filling.get(&self.taken).copied().filter(|filled| filled.rows == filled.length)
    }
}
