//! Fidelity and trace distance on the CPU.

use std::sync::Arc;

use super::Cpu;
use super::element::Run;
use super::overlap::Overlap;
use super::report::Reporter;
use super::rows::Input;
use crate::backend::device::{Executor, Loan};
use crate::error;
use crate::ops::choice::{Choice, Kernel};
use crate::ops::compare::{Compare, CompareArgs, Metric};
use crate::ops::report::Reason;

impl Executor<Compare> for Arc<Cpu> {
    fn workspace_bytes(&self, _: &Compare) -> error::Result<u64> {
        Ok(0)
    }

    fn choose(&self, _: &Compare, _: &CompareArgs) -> error::Result<Choice> {
        Ok(Choice::plain(Kernel::Cpu, 0))
    }

    unsafe fn run(
        &self,
        op: &Compare,
        args: &CompareArgs,
        _: Choice,
        loan: Loan,
    ) -> error::Result<()> {
        // SAFETY: the caller vouches for the inputs and the report.
        let (a, b, reporter) =
            unsafe { (Input::new(&args.a), Input::new(&args.b), Reporter::new(loan)) };
        self.threads.for_each(a.rows(), 4 * a.width() + 64, |row| {
            let overlap = Overlap::of(self, a.row(row), b.row(row));
            let value = measure(op.metric, overlap).unwrap_or_else(|reason| {
                reporter.bad_row(row, reason);
                f64::NAN
            });
            // SAFETY: the output has an element for each row, and no other task writes this one.
            unsafe { Run::at(&args.output, [row]).write([value]) };
        });
        Ok(())
    }
}

fn measure(metric: Metric, Overlap { a, b, inner }: Overlap) -> Result<f64, Reason> {
    match (a.check(), b.check()) {
        (_, Err(Reason::NotFinite)) => return Err(Reason::NotFinite),
        (a, b) => a.and(b)?,
    }
    let fidelity = (inner.abs_squared() / (a.sum * b.sum)).min(1.0);
    Ok(match metric {
        Metric::Fidelity => fidelity,
        Metric::TraceDistance => (1.0 - fidelity).sqrt(),
    })
}
