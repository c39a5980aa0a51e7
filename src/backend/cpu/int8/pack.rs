//! Copying and summing 8-bit rows.

use std::sync::Arc;

use super::super::Cpu;
use super::super::element::Run;
use super::{CHUNK, chunks};
use crate::backend::device::{Executor, Loan};
use crate::error::Result;
use crate::ops::choice::{Choice, Kernel};
use crate::ops::int8::{Pack, PackArgs};

impl Executor<Pack> for Arc<Cpu> {
    fn choose(&self, _: &Pack, _: &PackArgs) -> Result<Choice> {
        Ok(Choice::plain(Kernel::Cpu, 0))
    }

    unsafe fn run(&self, _: &Pack, args: &PackArgs, _: Choice, _: Loan) -> Result<()> {
        let (rows, width) = (args.from.shape()[0], args.from.shape()[1]);
        // SAFETY: the caller vouches for the tensors, and only one task writes each row.
        self.threads.for_each(rows, width, |row| unsafe {
            let (mut values, mut sum) = ([0; CHUNK], 0i32);
            for (first, length) in chunks(width) {
                let values = &mut values[..length];
                Run::at(&args.from, [row, first]).read_bytes(0, values);
                sum = sum.wrapping_add(values.iter().map(|&value| i32::from(value)).sum());
                if let Some(copy) = &args.copy {
                    Run::at(copy, [row, first]).write(values.iter().map(|&value| value.into()));
                }
            }
            if let Some(sums) = &args.sums {
                Run::at(sums, [row]).write([sum.into()]);
            }
        });
        Ok(())
    }
}
