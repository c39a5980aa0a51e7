//! Merging attention results on the CPU.

use std::sync::Arc;

use super::Cpu;
use super::partial::{MAX_DIM, Partial, Row};
use crate::backend::device::{Executor, Loan};
use crate::error::Result;
use crate::ops::choice::{Choice, Kernel};
use crate::ops::merge::{Merge, MergeArgs};

impl Executor<Merge> for Arc<Cpu> {
    fn choose(&self, _: &Merge, _: &MergeArgs) -> Result<Choice> {
        Ok(Choice::plain(Kernel::Cpu, 0))
    }

    unsafe fn run(&self, op: &Merge, args: &MergeArgs, _: Choice, _: Loan) -> Result<()> {
        let cost = op.value_dim * args.parts.len() as i64 + MAX_DIM as i64;
        self.threads.for_each(args.rows()?, cost, |index| {
            let row = Row::numbered(index, &args.out);
            let totals = &mut [0.0; MAX_DIM][..op.value_dim as usize];
            let mut total = Partial::empty(totals);
            let values = &mut [0.0; MAX_DIM][..op.value_dim as usize];
            // SAFETY: the caller vouches for the tensors, which all hold `row`; only this task
            // writes it.
            unsafe {
                for [out, lse] in &args.parts {
                    row.of(out).read(values);
                    total.add(row.of_lse(lse).first() as f32, 1.0, values);
                }
                total.finish(row, &args.out, args.lse.as_ref());
            }
        });
        Ok(())
    }
}
