//! Gradients of encodings on the CPU, in f64.

mod amplitude;
mod product;

use std::sync::Arc;

use super::Cpu;
use super::complex::Complex;
use super::report::Reporter;
use super::rows::{Input, OutputRow};
use crate::backend::device::{Executor, Loan};
use crate::error::Result;
use crate::ops::choice::{Choice, Kernel};
use crate::ops::encode::{BadRows, Method, Span};
use crate::ops::vjp::{Vjp, VjpArgs};

impl Executor<Vjp> for Arc<Cpu> {
    fn choose(&self, _: &Vjp, _: &VjpArgs) -> Result<Choice> {
        Ok(Choice::plain(Kernel::Cpu, 0))
    }

    unsafe fn run(&self, Vjp(op): &Vjp, args: &VjpArgs, _: Choice, loan: Loan) -> Result<()> {
        let (threads, scalars) = (&self.threads, &args.scalars);
        // SAFETY: the caller vouches for the inputs and the report.
        let (input, grad_states, reporter) = unsafe {
            let input = Input::new(&args.input).with(scalars);
            (input, Input::new(&args.grad_states), Reporter::new(loan))
        };
        let span = Span { first: 0, count: input.width() };
        threads.for_each(input.rows(), 8 * op.amplitudes() + 128, |row| {
            let (x, g) = (input.row(row), grad_states.row(row));
            // SAFETY: the caller vouches for `grad_input`, which has the input's shape, and only
            // this task has `row`.
            let grad =
                &mut unsafe { OutputRow::new(self, &args.grad_input, row, span, span.count) };
            let outcome = match op.method {
                Method::Amplitude => amplitude::differentiate(scalars, x, g, grad),
                _ => product::differentiate(op, scalars, x, g, grad),
            };
            if let Err(reason) = outcome {
                let value = if op.bad_rows == BadRows::Nan { Complex::NAN } else { Complex::ZERO };
                grad.fill(|_, block| block.fill(value));
                reporter.stateless_row(row, reason, op.bad_rows);
            }
        });
        Ok(())
    }
}
