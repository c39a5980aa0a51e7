//! Appending to a cache on the CPU.

use std::ptr;
use std::sync::Arc;

use super::Cpu;
use super::element::Run;
use super::float8::{quantise, scale_of_head, unfit};
use super::report::Reporter;
use super::storage::{Slots, span};
use crate::backend::device::{Executor, Loan};
use crate::error::Result;
use crate::ops::append::{Append, AppendArgs};
use crate::ops::attention::storage::Layout;
use crate::ops::choice::{Choice, Kernel};
use crate::ops::report::Reason;

impl Executor<Append> for Arc<Cpu> {
    fn choose(&self, _: &Append, _: &AppendArgs) -> Result<Choice> {
        Ok(Choice::plain(Kernel::Cpu, 0))
    }

    unsafe fn run(&self, _: &Append, args: &AppendArgs, _: Choice, loan: Loan) -> Result<()> {
        // SAFETY: the caller vouches for the report.
        let (reporter, layouts) = (unsafe { Reporter::new(loan) }, args.layouts()?);
        let elements = args.k.shape().iter().product::<i64>() / args.batch().max(1);
        self.threads.for_each(args.batch(), elements / 4 + 16, |batch| {
            // SAFETY: the caller vouches for the tensors, and no other task has this sequence.
            if let Some(fault) = unsafe { append(args, layouts, batch) } {
                reporter.bad_row(batch, fault);
            }
        });
        Ok(())
    }
}

/// # Safety
/// The tensors are valid, and nothing else uses this sequence's length or its new slots.
unsafe fn append(args: &AppendArgs, [new, cached]: [Layout; 2], batch: i64) -> Option<Reason> {
    // SAFETY: the vectors have this sequence, and the lengths are an output unless they are counted.
    let (tokens, keys) = unsafe {
        let tokens = span(new, batch);
        if let (Some(lens), None, false) = (cached.lens, tokens.fault, args.is_counted) {
            let length = Run::at(lens, [batch]);
            if length.first() >= 0.0 {
                length.write([length.first() + tokens.length as f64]);
            }
        }
        (tokens, span(cached, batch))
    };
    let too_short = (keys.length < tokens.length).then_some(Reason::BadLength);
    // SAFETY: the scales have this sequence.
    let bad_scale =
        unsafe { unfit(&args.scales, &Reason::of_scales()[1..], batch, args.k_cache.shape()[2]) };
    if let fault @ Some(_) = tokens.fault.or(keys.fault).or(too_short).or(bad_scale) {
        return fault;
    }
    // SAFETY: the length is within what the table holds.
    let slots = unsafe { Slots::new(&args.page_table, &args.k_cache, batch, 0) };
    let fresh = keys.length - tokens.length..keys.length;
    for ((from, to), scale) in args.sides().zip(&args.scales) {
        let from = from.with_rank(4);
        let listed = fresh.clone().zip(tokens.first..).filter(|&(key, _)| slots.has(key..key + 1));
        for (key, token) in listed {
            let ([outer, index], _) = slots.find(key);
            for head in 0..to.shape()[2] {
                let source = Run::at(&from, [batch, token, head, 0]);
                let (at, size) = ([outer, index, head, 0], to.shape()[3]);
                // SAFETY: the rows lie within their tensors, which do not overlap.
                unsafe {
                    if from.dtype == to.dtype {
                        copy(source, Run::at(to, at), size, to.dtype.size());
                    } else {
                        let blocks = scale.blocks().map(|all| Run::at(all, at));
                        quantise(
                            source,
                            size as usize,
                            (Run::at(to, at), to.dtype),
                            scale_of_head(scale, batch, head),
                            blocks,
                        );
                    }
                }
            }
        }
    }
    (!slots.has(fresh)).then_some(Reason::BadPage)
}

/// # Safety
/// Each run has `count` elements of `size` bytes, and they do not overlap.
unsafe fn copy(from: Run, to: Run, count: i64, size: u64) {
    let is_dense = from.dense_dtype().and(to.dense_dtype()).is_some() && count > 0;
    let (pieces, bytes) = if is_dense { (1, count as u64 * size) } else { (count as usize, size) };
    for piece in 0..pieces {
        let source = ptr::with_exposed_provenance::<u8>(from.after(piece).address());
        let target = ptr::with_exposed_provenance_mut(to.after(piece).address());
        // SAFETY: the caller vouches for the elements.
        unsafe { ptr::copy_nonoverlapping(source, target, bytes as usize) };
    }
}
