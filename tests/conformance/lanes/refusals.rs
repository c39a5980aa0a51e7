//! Bad input is refused by name, and takes no place in a lane.

use std::ptr;

use raddle::capi::*;

use super::{Rows, check_counts};
use crate::harness::*;

fn invalid<T>(answer: Answer<T>, field: &str) -> Verdict {
    refused(answer, RADDLE_ERROR_INVALID_ARGUMENT, field)
}

#[test]
fn a_bad_description_is_refused() {
    on_each_target(|device| {
        let chain = Rows::new(device)?.job.plan()?;
        let reserved = raddle_lanes_desc { reserved: 1, ..Growing::blank() };
        gather([
            invalid(Lanes::new(&Plan::null(), 1, 1), "chain"),
            invalid(Lanes::new(&chain, 65, 1), "lane_count is 65"),
            invalid(Lanes::new(&chain, 1, 257), "depth is 257"),
            invalid(Lanes::new(&chain, u32::MAX, u32::MAX), "lane_count"),
            invalid(Lanes::described(&chain, &reserved), "reserved"),
        ])
    });
}

#[test]
fn a_bad_request_writes_nothing_and_takes_no_place() {
    on_each_target(|device| {
        let rows = Rows::new(device)?;
        let (lanes, good) = (rows.lanes(1, 1)?, rows.job.args);
        let submit = |spoil: &dyn Fn(&mut raddle_chain_args)| {
            let mut args = good;
            spoil(&mut args);
            lanes.submit(&args)
        };
        gather([
            invalid(lanes.submit(ptr::null()), "args"),
            invalid(lanes.submit_to(&good, ptr::null_mut()), "ticket"),
            invalid(submit(&|args| args.workspace = good.x.data), "workspace"),
            invalid(submit(&|args| args.workspace_bytes = 8), "workspace_bytes is 8"),
            invalid(submit(&|args| args.x = Default::default()), "x"),
            invalid(submit(&|args| args.x.shape[0] += 1), "max_rows"),
            invalid(submit(&|args| args.out.shape[1] -= 1), "layer 2"),
            invalid(submit(&|args| args.out.data = args.x.data), "overlaps"),
        ])?;
        check_counts(&lanes, [0; 4])?;
        rows.job.check_untouched(FINITE_POISON)?;
        Ok(lanes.wait(lanes.submit(&good)?)?)
    });
}

#[test]
fn a_ticket_that_was_never_issued_is_refused() {
    on_each_target(|device| {
        let rows = Rows::new(device)?;
        let lanes = rows.lanes(2, 1)?;
        let issued = lanes.submit(&rows.job.args)?;
        for ticket in (0..300).chain([1 << 32, u64::MAX]).filter(|&ticket| ticket != issued) {
            let words = format!("ticket is {ticket}");
            invalid(lanes.poll(ticket), &words)?;
            invalid(lanes.wait(ticket), &words)?;
            invalid(lanes.stream_wait(ticket, device), &words)?;
        }
        Ok(lanes.wait(issued)?)
    });
}

#[test]
fn null_lanes_are_refused_by_every_call() {
    on_each_target(|device| {
        let (lanes, args) = (Lanes::null(), raddle_chain_args::blank());
        let answers = [
            lanes.info().map(drop),
            lanes.submit(&args).map(drop),
            lanes.submit_after(&args, device).map(drop),
            lanes.poll(1).map(drop),
            lanes.wait(1),
            lanes.stream_wait(1, device),
            lanes.stats().map(drop),
            lanes.reset_stats(),
        ];
        gather(answers.map(|answer| invalid(answer, "lanes")))
    });
}
