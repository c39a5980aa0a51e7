//! Requests keep their place between the caller's streams, and outlive their lanes.

use std::thread;

use raddle::capi::*;

use super::Rows;
use crate::harness::*;

/// Until the device's stream has passed milliseconds of other work, the input holds NaN.
fn with_slow_input(rows: &Rows, body: impl FnOnce() -> Verdict) -> Verdict {
    let (device, input) = (rows.job.device, &rows.job.inputs[0]);
    let saved = Buffer::new(device, RADDLE_MEMORY_DEVICE, input.len);
    let ballast_bytes = if device.target.is_gpu() { 500 << 20 } else { 1 };
    let ballast = Buffer::new(device, RADDLE_MEMORY_DEVICE, ballast_bytes);
    device.copy(saved.at(0), input.at(0), input.len)?;
    input.poison(NAN_POISON);
    device.wait()?;
    (0..40).for_each(|byte| ballast.poison(byte));
    device.copy(input.at(0), saved.at(0), input.len)?;
    body()
}

fn submit_all(rows: &Rows, lanes: &Lanes) -> Answer<Vec<raddle_ticket>> {
    rows.requests.iter().map(|Request(args)| lanes.submit_after(args, rows.job.device)).collect()
}

#[test]
fn requests_wait_for_a_slow_producer_and_a_consumers_stream_waits_for_them() {
    on_each_target(|device| {
        let (rows, consumer) = (Rows::new(device)?, Device::new(device.target));
        let (lanes, bytes) = (rows.lanes(3, 7)?, rows.expected[0].len());
        let seen = Buffer::new(&consumer, RADDLE_MEMORY_DEVICE, bytes);
        with_slow_input(&rows, || {
            for ticket in submit_all(&rows, &lanes)? {
                lanes.stream_wait(ticket, &consumer)?;
            }
            consumer.copy(seen.at(0), rows.job.args.out.data, bytes)?;
            rows.job.check_same_bits(&rows.expected, &[seen.read(0, bytes)])
        })
    });
}

#[test]
fn lanes_that_end_with_work_in_flight_finish_it() {
    on_each_target(|device| {
        let rows = Rows::new(device)?;
        let lanes = rows.lanes(3, 7)?;
        with_slow_input(&rows, || {
            submit_all(&rows, &lanes)?;
            drop(lanes);
            rows.check()
        })
    });
}

#[test]
fn a_captured_stream_is_refused_and_another_threads_requests_leave_the_capture_sound() {
    on_each_gpu(|device| {
        let rows = Rows::new(device)?;
        let (chain, requests) = (rows.job.plan()?, &rows.requests);
        let lanes = Lanes::new(&chain, 1, 1)?;
        let ticket = lanes.submit(&requests[0].0)?;
        lanes.wait(ticket)?;
        let serve = || {
            let own = Lanes::new(&chain, 2, 1)?;
            requests.iter().try_for_each(|Request(args)| own.wait(own.submit(args)?))
        };
        let scrap = Buffer::new(device, RADDLE_MEMORY_DEVICE, 1);
        let graph = device.capture(|| {
            scrap.poison(0);
            thread::scope(|scope| scope.spawn(serve).join().unwrap())?;
            let joins = [
                lanes.submit_after(&requests[0].0, device).map(drop),
                lanes.stream_wait(ticket, device),
            ];
            gather(joins.map(|answer| refused(answer, RADDLE_ERROR_INVALID_ARGUMENT, "stream")))
        })?;
        graph.launch()?;
        rows.check()
    });
}
