//! What a loader has done, and how its time was spent.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::{Duration, Instant};

use crate::ops::report::ReportWords;

/// Intervals are booked out of order, so each stage keeps so many for the other's to meet.
const KEPT_INTERVALS: usize = 1024;

#[derive(Clone, Copy, Default)]
pub struct Stats {
    pub batches: u64,
    pub rows: u64,
    pub rows_read: u64,
    pub bytes_staged: u64,
    pub pool_waits: u64,
    /// Of the batches whose encoding has ended, with rows counted from the source's first.
    pub report: ReportWords,
    pub elapsed: Duration,
    pub reading: Duration,
    pub waiting_for_pool: Duration,
    pub waiting_for_rows: Duration,
    /// The device's time, in microseconds.
    pub copying: f64,
    pub encoding: f64,
    pub overlap: f64,
}

#[derive(Clone, Copy)]
pub enum Stage {
    Copy,
    Encode,
}

pub struct Tally {
    pub stats: Stats,
    started: Instant,
    has_ended: bool,
    /// By stage. One stage's intervals are on one stream, so never meet each other.
    kept: [VecDeque<Range<f64>>; 2],
}

impl Tally {
    pub fn start() -> Self {
        let (stats, started) = (Stats::default(), Instant::now());
        Self { stats, started, has_ended: false, kept: Default::default() }
    }

    /// Stops the clock.
    pub fn end(&mut self) {
        self.stats = self.now();
        self.has_ended = true;
    }

    pub fn now(&self) -> Stats {
        let elapsed = if self.has_ended { self.stats.elapsed } else { self.started.elapsed() };
        // An event's time is a float32, so a start late in a long job is coarser than a length.
        let overlap = self.stats.overlap.min(self.stats.copying).min(self.stats.encoding);
        Stats { elapsed, overlap, ..self.stats }
    }

    pub fn book_pool_wait(&mut self, since: Instant) {
        self.stats.pool_waits += 1;
        self.stats.waiting_for_pool += since.elapsed();
    }

    pub fn book(&mut self, stage: Stage, interval: Range<f64>) {
        let [copies, encodings] = &mut self.kept;
        let (total, own, others) = match stage {
            Stage::Copy => (&mut self.stats.copying, copies, encodings),
            Stage::Encode => (&mut self.stats.encoding, encodings, copies),
        };
        let shared = |other: &Range<f64>| {
            (interval.end.min(other.end) - interval.start.max(other.start)).max(0.0)
        };
        *total += interval.end - interval.start;
        self.stats.overlap += others.iter().map(shared).sum::<f64>();
        if own.len() == KEPT_INTERVALS {
            own.pop_front();
        }
        own.push_back(interval);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlap_is_the_time_in_both_stages_whichever_is_booked_first() {
        let mut tally = Tally::start();
        tally.book(Stage::Copy, 0.0..10.0);
        tally.book(Stage::Copy, 30.0..40.0);
        tally.book(Stage::Encode, 8.0..33.0);
        tally.book(Stage::Copy, 12.0..20.0);
        tally.book(Stage::Encode, 41.0..45.0);
        let Stats { copying, encoding, overlap, .. } = tally.now();
        assert_eq!((copying, encoding, overlap), (28.0, 29.0, 13.0));
    }
}
