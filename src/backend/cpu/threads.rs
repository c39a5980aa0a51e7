//! A context's threads. They start with the first call that is large enough to need them.

use std::mem;
use std::ops::Range;
use std::sync::OnceLock;

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::unwind;

/// The least work, in multiply-adds or values moved, that repays handing it to another thread.
const TASK_COST: u64 = 1 << 16;

pub struct Threads {
    count: usize,
    /// The process that may use the pool. A forked child inherits the pool but not its threads.
    owner: u32,
    /// `None` if the system refused the threads.
    pool: OnceLock<Option<ThreadPool>>,
}

impl Threads {
    pub fn new(count: usize) -> Self {
        Self { count, owner: std::process::id(), pool: OnceLock::new() }
    }

    pub fn count(&self) -> usize {
        self.count
    }

    /// Calls `task` with each index below `count`, each costing about `cost`. Calls may nest.
    pub fn for_each(&self, count: i64, cost: i64, task: impl Fn(i64) + Sync) {
        match self.pool_for(count as u64, cost as u64) {
            Some((pool, batch)) => pool.install(|| {
                (0..count as usize)
                    .into_par_iter()
                    .with_min_len(batch)
                    .for_each(|index| task(index as i64))
            }),
            None => (0..count).for_each(task),
        }
    }

    /// Merges the results of `task` for `indices`, which are not empty. The tree halves the range
    /// at each level, whichever threads run it.
    pub fn reduce<T: Send>(
        &self,
        indices: Range<i64>,
        cost: i64,
        task: &(dyn Fn(i64) -> T + Sync),
        merge: &(impl Fn(T, T) -> T + Sync),
    ) -> T {
        let Range { start, end } = indices;
        if end - start == 1 {
            return task(start);
        }
        let middle = start.midpoint(end);
        let lower = || self.reduce(start..middle, cost, task, merge);
        let upper = || self.reduce(middle..end, cost, task, merge);
        let (lower, upper) = match self.pool_for((end - start) as u64, cost as u64) {
            Some((pool, _)) => pool.join(lower, upper),
            None => (lower(), upper()),
        };
        merge(lower, upper)
    }

    /// The pool, and the fewest tasks to hand a thread at once, if sharing the work pays.
    fn pool_for(&self, count: u64, cost: u64) -> Option<(&ThreadPool, usize)> {
        let batch = TASK_COST.div_ceil(cost.max(1));
        if self.count == 1 || count < 2 * batch || std::process::id() != self.owner {
            return None;
        }
        let start = || {
            ThreadPoolBuilder::new()
                .num_threads(self.count)
                .thread_name(|index| format!("raddle-{index}"))
                .start_handler(|_| unwind::silence_this_thread())
                .build()
                .ok()
        };
        Some((self.pool.get_or_init(start).as_ref()?, batch as usize))
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        if std::process::id() != self.owner {
            // Ending the pool takes locks that the parent's threads may have held at the fork.
            mem::forget(self.pool.take());
        }
    }
}
