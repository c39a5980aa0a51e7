//! Encoding on the CPU, in f64. Each family writes a row's state, or says why it has none.

mod amplitude;
mod diagonal;
mod floats;
mod hadamard;
mod normalise;
mod one_hot;
mod product;
mod quadratic;

use std::sync::Arc;

use self::normalise::Normaliser;
use super::Cpu;
use super::complex::Complex;
use super::report::Reporter;
use super::rows::{Input, OutputRow};
use crate::backend::device::{Executor, Loan};
use crate::error::Result;
use crate::ops::choice::{Choice, Kernel};
use crate::ops::encode::{BadRows, Encode, EncodeArgs, Family};

/// What a row costs before its first amplitude, for each qubit.
const QUBIT_COST: i64 = 64;

impl Executor<Encode> for Arc<Cpu> {
    fn choose(&self, _: &Encode, _: &EncodeArgs) -> Result<Choice> {
        Ok(Choice::plain(Kernel::Cpu, 0))
    }

    unsafe fn run(&self, op: &Encode, args: &EncodeArgs, _: Choice, loan: Loan) -> Result<()> {
        let (span, scalars) = (op.span(args), &args.scalars);
        // SAFETY: the caller vouches for the input and the report.
        let (input, reporter) =
            unsafe { (Input::new(&args.input).with(scalars), Reporter::new(loan)) };
        let encode = |row| {
            let values = input.row(row);
            let Some(output) = &args.output else {
                // SAFETY: the caller vouches for the tensors, and only this task has `row`.
                return unsafe { amplitude::share_squares(self, args, row, values) };
            };
            // SAFETY: the caller vouches for the output, whose rows hold the span, and only this
            // task has `row`.
            let state = &mut unsafe { OutputRow::new(self, output, row, span, op.amplitudes()) };
            let outcome = match op.method.family() {
                // SAFETY: the caller vouches for the tensors, and only this task has `row`.
                Family::Normalise => unsafe { amplitude::encode(args, row, values, state) },
                Family::OneHot => one_hot::encode(op, values, state),
                Family::Product => product::encode(op, scalars, values, state),
                Family::Quadratic => quadratic::encode(op, scalars, values, state),
            };
            if let Err(reason) = outcome {
                match op.bad_rows {
                    BadRows::Nan => state.fill(|_, block| block.fill(Complex::NAN)),
                    BadRows::GroundState => one_hot::write(0, state),
                }
                reporter.stateless_row(row, reason, op.bad_rows);
            }
        };
        if let Some(normaliser) = Normaliser::new(self, op, args) {
            // SAFETY: the caller vouches for the tensors, and only this task has `rows`.
            let task = |rows| unsafe { normaliser.encode(rows, &encode) };
            self.threads.for_ranges(input.rows(), span.count / 2 + 16, &task);
        } else {
            let qubits = i64::from(op.qubits);
            let cost = span.count * (1 + qubits * i64::from(op.transforms()) / 2);
            self.threads.for_each(input.rows(), cost + qubits * QUBIT_COST, encode);
        }
        Ok(())
    }
}
