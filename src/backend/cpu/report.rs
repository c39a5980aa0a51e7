//! Adding to a report from any thread, by the protocol in `ops::report`.

use std::ptr;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use crate::backend::device::Loan;
use crate::ops::encode::BadRows;
use crate::ops::report::{Reason, next_detail};

#[derive(Clone, Copy)]
pub struct Reporter<'a> {
    /// In the order of `ReportWords`.
    words: Option<&'a [AtomicU64; 4]>,
    tag: u32,
}

impl Reporter<'_> {
    /// # Safety
    /// `loan.report` is 0, or an aligned report that outlives the reporter.
    pub unsafe fn new(loan: Loan) -> Self {
        // SAFETY: the caller vouches for the address, and atomics may be shared.
        let words = unsafe { ptr::with_exposed_provenance::<[AtomicU64; 4]>(loan.report).as_ref() };
        Self { words, tag: loan.tag }
    }

    pub fn bad_row(self, row: i64, reason: Reason) {
        let Some([bad_rows, _, lowest, detail]) = self.words else { return };
        let key = !(row as u64);
        if lowest.fetch_max(key, SeqCst) < key {
            let swap =
                |seen| (lowest.load(SeqCst) == key).then(|| next_detail(seen, reason, self.tag));
            // A refusal means that a lower row has taken over.
            let _ = detail.fetch_update(SeqCst, SeqCst, swap);
        }
        bad_rows.fetch_add(1, SeqCst);
    }

    /// Reports a row that has no state, or only counts it if `policy` replaces it.
    pub fn stateless_row(self, row: i64, reason: Reason, policy: BadRows) {
        if policy == BadRows::Nan {
            self.bad_row(row, reason);
        } else if let Some([_, replaced_rows, ..]) = self.words {
            replaced_rows.fetch_add(1, SeqCst);
        }
    }
}
