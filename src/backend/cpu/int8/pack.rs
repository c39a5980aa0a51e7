//! Copying and summing 8-bit rows.

use std::sync::Arc;

use super::super::Cpu;
use super::super::element::Run;
use super::super::simd::with_simd;
use super::{CHUNK, chunks, sum_bytes};
use crate::backend::device::{Executor, Loan};
use crate::dtype::DType;
use crate::error::Result;
use crate::ops::choice::{Choice, Kernel};
use crate::ops::int8::{Pack, PackArgs};

impl Executor<Pack> for Arc<Cpu> {
    fn choose(&self, _: &Pack, _: &PackArgs) -> Result<Choice> {
        Ok(Choice::plain(Kernel::Cpu, 0))
    }

    unsafe fn run(&self, _: &Pack, args: &PackArgs, _: Choice, _: Loan) -> Result<()> {
        let (rows, width) = (args.from.shape()[0], args.from.shape()[1]);
        let is_signed = args.from.dtype == DType::I8;
        self.threads.for_each(rows, width / 4 + 64, |row| {
            // SAFETY: the caller vouches for the tensors, and only one task writes each row.
            with_simd!(self.isa, unsafe {
                let (mut bytes, mut sum) = ([0; CHUNK], 0i32);
                for (first, length) in chunks(width, CHUNK) {
                    let bytes = &mut bytes[..length];
                    Run::at(&args.from, [row, first]).read_bytes(0, bytes);
                    sum = sum.wrapping_add(sum_bytes(bytes, is_signed));
                    if let Some(copy) = &args.copy {
                        Run::at(copy, [row, first]).scatter_from(bytes, |byte: u8| byte);
                    }
                }
                if let Some(sums) = &args.sums {
                    Run::at(sums, [row]).write([sum.into()]);
                }
            })
        });
        Ok(())
    }
}
