//! Work on a caller's stack, which other threads may join for as long as the caller is at it.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};
use std::{mem, thread};

use crate::unwind::lock;

/// A helper's last share is often shorter than a sleeping thread takes to wake.
const PATIENCE: Duration = Duration::from_micros(200);

type Work<'a> = &'a (dyn Fn() + Sync);

#[derive(Default)]
struct State {
    /// Absent once the offer has closed.
    work: Option<Work<'static>>,
    helpers: usize,
    panic: Option<Box<dyn Any + Send>>,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    left: Condvar,
}

/// Dropping it closes it, and waits for those who have joined.
pub struct Offer(Arc<Shared>);

impl Offer {
    /// Offers `work` while `body` runs. A helper's panic goes on from here.
    pub fn scope(work: Work, body: impl FnOnce(&Self)) {
        let shared = Arc::<Shared>::default();
        let offer = Self(Arc::clone(&shared));
        // SAFETY: only helpers that are counted use the work, and `offer` waits for those before
        // this function returns or unwinds.
        lock(&shared.state).work = Some(unsafe { mem::transmute::<Work, Work<'static>>(work) });
        body(&offer);
        drop(offer);
        if let Some(payload) = lock(&shared.state).panic.take() {
            panic::resume_unwind(payload);
        }
    }

    /// What a helper calls to join in, if that is not too late. Its argument is called when the
    /// helper has finished, before the caller can learn of that.
    pub fn ticket(&self) -> impl FnOnce(&dyn Fn()) + Send + use<> {
        let shared = Arc::clone(&self.0);
        move |finished| {
            let mut state = lock(&shared.state);
            let Some(work) = state.work else { return finished() };
            state.helpers += 1;
            drop(state);
            let outcome = panic::catch_unwind(AssertUnwindSafe(work));
            finished();
            let mut state = lock(&shared.state);
            state.panic = state.panic.take().or(outcome.err());
            state.helpers -= 1;
            shared.left.notify_one();
        }
    }
}

impl Drop for Offer {
    fn drop(&mut self) {
        let Shared { state, left } = &*self.0;
        lock(state).work = None;
        let since = Instant::now();
        while lock(state).helpers > 0 && since.elapsed() < PATIENCE {
            thread::yield_now();
        }
        let ended = left.wait_while(lock(state), |state| state.helpers > 0);
        drop(ended.unwrap_or_else(PoisonError::into_inner));
    }
}
