//! Which requests are in which lane, and how long the finished ones took.
//!
//! A lane finishes its requests in order, so a ticket is a lane and a place in that order, and one
//! count for each lane answers for all of its old tickets. Nothing here waits or grows.

use std::collections::VecDeque;
use std::sync::Arc;

use super::histogram::Histogram;
use super::{MAX_LANES, Stats};
use crate::backend::Context;
use crate::backend::Span;
use crate::error::{Error, Result};

/// Spans beyond a lane's depth. They stand in for those whose request has finished while a thread
/// that waited for it has yet to wake.
const SPARE_SPANS: usize = 4;

/// One lane's requests. A thread that waits holds a clone of the span, which is not recorded again
/// until that is dropped: the thread would otherwise wait for a later request.
struct Queue {
    /// Oldest first.
    in_flight: VecDeque<Arc<Span>>,
    idle: Vec<Arc<Span>>,
    /// Places that are reserved, for requests that threads are enqueuing.
    entering: usize,
    finished: u64,
}

impl Queue {
    fn new(context: &Context, depth: usize) -> Result<Self> {
        let spans = depth + SPARE_SPANS;
        let idle = (0..spans).map(|_| Span::new(context).map(Arc::new)).collect::<Result<_>>()?;
        Ok(Self { in_flight: VecDeque::with_capacity(depth), idle, entering: 0, finished: 0 })
    }

    fn load(&self) -> usize {
        self.in_flight.len() + self.entering
    }

    fn issued(&self) -> u64 {
        self.finished + self.in_flight.len() as u64
    }

    fn free_span(&self) -> Option<usize> {
        self.idle.iter().rposition(|span| Arc::strong_count(span) == 1)
    }
}

/// A place in a lane. It goes back through `issue` or `cancel`.
pub struct Reservation {
    pub lane: usize,
    pub span: Arc<Span>,
}

pub struct Books {
    queues: Vec<Queue>,
    depth: usize,
    latencies: Histogram,
    refused: u64,
}

impl Books {
    pub fn new(context: &Context, lanes: usize, depth: usize) -> Result<Self> {
        let queues = (0..lanes).map(|_| Queue::new(context, depth)).collect::<Result<_>>()?;
        Ok(Self { queues, depth, latencies: Histogram::new(), refused: 0 })
    }

    /// Reserves a place in the least loaded lane.
    pub fn reserve(&mut self) -> Result<Reservation> {
        // No news from the device can better an empty lane.
        if !self.queues.iter().any(|queue| queue.load() == 0 && queue.free_span().is_some()) {
            self.retire_all()?;
        }
        let open = self.queues.iter().enumerate().filter(|(_, queue)| queue.load() < self.depth);
        let best = open.filter_map(|(lane, queue)| Some((queue.load(), lane, queue.free_span()?)));
        let Some((_, lane, span)) = best.min() else {
            self.refused += 1;
            return Err(Error::Busy { lanes: self.queues.len(), depth: self.depth });
        };
        self.queues[lane].entering += 1;
        Ok(Reservation { lane, span: self.queues[lane].idle.swap_remove(span) })
    }

    /// The ticket of a request that is now the last on its lane's stream.
    pub fn issue(&mut self, Reservation { lane, span }: Reservation) -> u64 {
        let queue = &mut self.queues[lane];
        queue.entering -= 1;
        queue.in_flight.push_back(span);
        queue.issued() * u64::from(MAX_LANES) + lane as u64
    }

    pub fn cancel(&mut self, Reservation { lane, span }: Reservation) {
        self.queues[lane].entering -= 1;
        self.queues[lane].idle.push(span);
    }

    /// The span of the ticket's request, or `None` if that has finished.
    pub fn pending(&mut self, ticket: u64) -> Result<Option<Arc<Span>>> {
        let (number, lane) = (ticket / u64::from(MAX_LANES), ticket % u64::from(MAX_LANES));
        let lane = lane as usize;
        if !self.queues.get(lane).is_some_and(|queue| (1..=queue.issued()).contains(&number)) {
            return Err(Error::Invalid(format!(
                "ticket is {ticket}, but must be one that these lanes have issued"
            )));
        }
        self.retire(lane, number)?;
        let queue = &self.queues[lane];
        let place = number.checked_sub(queue.finished + 1);
        Ok(place.map(|place| Arc::clone(&queue.in_flight[place as usize])))
    }

    pub fn stats(&mut self) -> Result<Stats> {
        self.retire_all()?;
        let microseconds = |nanoseconds: u64| nanoseconds as f64 / 1000.0;
        Ok(Stats {
            finished: self.latencies.count(),
            in_flight: self.queues.iter().map(|queue| queue.in_flight.len() as u64).sum(),
            refused: self.refused,
            p50: microseconds(self.latencies.percentile(50)),
            p99: microseconds(self.latencies.percentile(99)),
            most: microseconds(self.latencies.most()),
        })
    }

    pub fn reset_stats(&mut self) -> Result<()> {
        self.retire_all()?;
        self.latencies.clear();
        self.refused = 0;
        Ok(())
    }

    /// Books the lane's requests that have finished, as far as its `last`th.
    fn retire(&mut self, lane: usize, last: u64) -> Result<()> {
        let queue = &mut self.queues[lane];
        while queue.finished < last
            && let Some(oldest) = queue.in_flight.front()
            && let Some(nanoseconds) = oldest.nanoseconds()?
        {
            self.latencies.add(nanoseconds);
            queue.idle.extend(queue.in_flight.pop_front());
            queue.finished += 1;
        }
        Ok(())
    }

    fn retire_all(&mut self) -> Result<()> {
        (0..self.queues.len()).try_for_each(|lane| self.retire(lane, u64::MAX))
    }
}
