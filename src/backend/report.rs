//! Resetting and reading a report, wherever it lives.

use std::ptr;
use std::sync::atomic::{AtomicU64, Ordering};

use super::{Context, MemoryKind, Stream};
use crate::dtype::DType;
use crate::error::{Result, ensure};
use crate::ops::report::{REPORT_BYTES, ReportWords};
use crate::tensor::{Place, Tensor};

impl Context {
    /// Makes a tensor of the report at `address`, for the checks that tensors get.
    pub(super) fn fill_report(&self, blank: &mut Tensor, address: usize) -> Result<()> {
        ensure!(address != 0, "report is null");
        let place = self.device().place(MemoryKind::Device);
        blank.name = "report".into();
        blank.fill(address, place, DType::U64, &[REPORT_BYTES as i64 / 8], &[1])
    }

    /// # Safety
    /// Here and below, `address` holds a report and `stream` is 0 or live.
    pub unsafe fn reset_report(&self, address: usize, stream: Stream) -> Result<()> {
        // SAFETY: the caller vouches for both.
        unsafe {
            self.check_report(address, stream)?;
            self.device().fill(address, 0, REPORT_BYTES, stream)
        }
    }

    /// Waits for `stream`, and returns the report as it then stands.
    pub unsafe fn await_report(&self, address: usize, stream: Stream) -> Result<ReportWords> {
        // SAFETY: the caller vouches for both.
        unsafe {
            self.check_report(address, stream)?;
            self.device().check_can_wait(stream)?;
            self.fetch_report(address, stream)
        }
    }

    /// Reads a report in host-visible memory as it stands now, while runs may be adding to it.
    pub unsafe fn poll_report(&self, address: usize) -> Result<ReportWords> {
        self.fill_report(&mut Tensor::default(), address)?;
        ensure!(
            Unsupported: !matches!(self.device().locate(address)?, Place::Device(..)),
            "report is in device memory, but a poll reads pinned memory: keep it there, or copy it there"
        );
        let words = ptr::with_exposed_provenance::<AtomicU64>(address);
        // SAFETY: the report is aligned host memory, and all its writers are atomic.
        let word = |index: usize| unsafe { &*words.add(index) }.load(Ordering::Acquire);
        Ok(ReportWords {
            bad_rows: word(0),
            replaced_rows: word(1),
            lowest: word(2),
            detail: word(3),
        })
    }

    pub(super) unsafe fn fetch_report(
        &self,
        address: usize,
        stream: Stream,
    ) -> Result<ReportWords> {
        if let Self::Cpu(_) = self {
            // SAFETY: the caller vouches for the report, to which other threads may be adding.
            return unsafe { self.poll_report(address) };
        }
        let mut words = ReportWords::default();
        let host = ptr::from_mut(&mut words).expose_provenance();
        // SAFETY: a copy to pageable memory has ended when it returns, so `words` outlives it.
        unsafe {
            self.device().copy(host, address, size_of::<ReportWords>() as u64, stream)?;
            self.device().wait(stream)?;
        }
        Ok(words)
    }

    unsafe fn check_report(&self, address: usize, stream: Stream) -> Result<()> {
        let mut view = Tensor::BLANK;
        self.fill_report(&mut view, address)?;
        // SAFETY: the caller vouches for the stream.
        unsafe { self.device().check_reach(stream, &[&view]) }
    }
}
