//! A context's threads. They start with the first call that is large enough to need them.
//!
//! The calling thread works through a loop itself, and offers it to whichever helpers are idle. It
//! never waits for a helper that has not begun, so loops can nest and callers can share a context.

use std::mem;
use std::ops::Range;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::offer::Offer;
use crate::error::Result;
use crate::unwind;

/// The least work that repays handing it to another thread. Costs are rough counts of cycles.
const SHARE_COST: u64 = 1 << 15;

pub struct Threads {
    /// With the caller's.
    count: usize,
    /// The process that may use the pool. A forked child inherits the pool but not its threads.
    owner: u32,
    /// `None` if the system refused the threads.
    pool: OnceLock<Option<ThreadPool>>,
    /// The helpers that no loop has been offered to.
    idle: Arc<AtomicI64>,
}

impl Threads {
    pub fn new(count: usize) -> Self {
        let idle = Arc::new(AtomicI64::new(count as i64 - 1));
        Self { count, owner: std::process::id(), pool: OnceLock::new(), idle }
    }

    pub fn count(&self) -> usize {
        self.count
    }

    /// Calls `task` with each index below `count`, each costing about `cost`.
    pub fn for_each(&self, count: i64, cost: i64, task: impl Fn(i64) + Sync) {
        self.for_ranges(count, cost, &|indices| indices.for_each(&task));
    }

    /// The same, and returns one of the tasks' errors.
    pub fn try_each(
        &self,
        count: i64,
        cost: i64,
        task: impl Fn(i64) -> Result<()> + Sync,
    ) -> Result<()> {
        let failure = OnceLock::new();
        self.for_each(count, cost, |index| {
            if let Err(error) = task(index) {
                failure.get_or_init(|| error);
            }
        });
        failure.into_inner().map_or(Ok(()), Err)
    }

    /// The same, for a task that takes some neighbouring indices at a time.
    pub fn for_ranges(&self, count: i64, cost: i64, task: &(dyn Fn(Range<i64>) + Sync)) {
        let least = SHARE_COST.div_ceil(cost.max(1) as u64) as i64;
        let Some(pool) = self.pool_for(count / least) else { return task(0..count) };
        let next = AtomicI64::new(0);
        // Shares start long, so that each thread streams through memory, and end short.
        let end =
            |first: i64| count.min(first + least.max((count - first) / (4 * self.count as i64)));
        let take = || {
            let advance = |first| (first < count).then(|| end(first));
            next.fetch_update(Relaxed, Relaxed, advance).ok().map(|first| first..end(first))
        };
        let help = || std::iter::from_fn(take).for_each(task);
        Offer::scope(&help, |offer| {
            let mut helpers = 0;
            while let Some(share) = take() {
                while helpers < (count - share.end + least - 1) / least && self.engage_helper() {
                    let (help, idle) = (offer.ticket(), Arc::clone(&self.idle));
                    pool.spawn(move || {
                        help(&|| {
                            idle.fetch_add(1, Relaxed);
                        })
                    });
                    helpers += 1;
                }
                task(share);
            }
        });
    }

    /// Merges the results of `task` for `indices`, which are not empty. The tree halves the range
    /// at each level, whichever threads run it.
    pub fn reduce<T: Send + Sync>(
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
        let edges = [start, start.midpoint(end), end];
        let half = |side: usize| self.reduce(edges[side]..edges[side + 1], cost, task, merge);
        let half_cost = cost.saturating_mul((end - start) / 2);
        if (half_cost as u64) < SHARE_COST {
            return merge(half(0), half(1));
        }
        let halves = [OnceLock::new(), OnceLock::new()];
        self.for_each(2, half_cost, |side| {
            halves[side as usize].get_or_init(|| half(side as usize));
        });
        let [lower, upper] = halves.map(|half| half.into_inner().expect("both halves have run"));
        merge(lower, upper)
    }

    fn engage_helper(&self) -> bool {
        self.idle.fetch_update(Relaxed, Relaxed, |idle| (idle > 0).then_some(idle - 1)).is_ok()
    }

    /// The pool, if there are several `shares`.
    fn pool_for(&self, shares: i64) -> Option<&ThreadPool> {
        if self.count == 1 || shares < 2 || std::process::id() != self.owner {
            return None;
        }
        let start = || {
            ThreadPoolBuilder::new()
                .num_threads(self.count - 1)
                .thread_name(|index| format!("raddle-{index}"))
                .start_handler(|_| unwind::silence_this_thread())
                .build()
                .ok()
        };
        self.pool.get_or_init(start).as_ref()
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

#[cfg(test)]
mod tests {
    use std::sync::Barrier;
    use std::thread;

    use super::*;
    use crate::error::Error;

    const COSTLY: i64 = SHARE_COST as i64;

    #[test]
    fn nested_loops_of_several_callers_take_each_index_once() {
        let threads = Threads::new(3);
        thread::scope(|scope| {
            for count in [0, 1, 2, 7, 200] {
                let threads = &threads;
                scope.spawn(move || {
                    let visits: Vec<_> = (0..count * 9).map(|_| AtomicI64::new(0)).collect();
                    threads.for_each(count, COSTLY, |outer| {
                        threads.for_each(9, COSTLY / 2, |inner| {
                            visits[(9 * outer + inner) as usize].fetch_add(1, Relaxed);
                        });
                    });
                    assert!(visits.iter().all(|visits| visits.load(Relaxed) == 1));
                });
            }
        });
    }

    #[test]
    fn a_small_loop_or_a_single_thread_starts_no_pool() {
        for (count, cost) in [(4, 1), (1, COSTLY)] {
            let (threads, caller) = (Threads::new(count), thread::current().id());
            threads.for_each(1000, cost, |_| assert_eq!(thread::current().id(), caller));
            assert!(threads.pool.get().is_none());
        }
    }

    #[test]
    fn a_panic_on_either_thread_reaches_the_caller_and_the_helper_serves_again() {
        let (threads, caller) = (Threads::new(2), thread::current().id());
        for is_the_callers in [false, true, false] {
            let both = Barrier::new(2);
            let outcome = unwind::catch(|| {
                threads.try_each(2, COSTLY, |_| {
                    both.wait();
                    assert!((thread::current().id() == caller) != is_the_callers, "on purpose");
                    Ok(())
                })
            });
            assert_eq!(outcome, Err(Error::Internal("on purpose".into())));
        }
    }

    #[test]
    fn a_reduction_has_one_tree_whatever_the_threads_and_the_cost() {
        let tree = |count, cost| {
            let merge = |lower, upper| format!("({lower} {upper})");
            Threads::new(count).reduce(0..37, cost, &|index| index.to_string(), &merge)
        };
        assert_eq!(tree(1, 1), tree(4, COSTLY / 4));
    }
}
