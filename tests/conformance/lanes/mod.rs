//! Lanes give each request the bits of a plain run, whoever submits it and whoever waits for it.
//!
//! What depends on when the device finishes is tested on the mock driver, in `tests/embedding`.

mod ordering;
mod refusals;
mod serving;

use raddle::capi::*;

use crate::harness::*;
use crate::samples::NETWORK;

/// The sample chain, and a request for each row of its input.
struct Rows<'d> {
    job: Job<'d, Chain>,
    requests: Vec<Request>,
    /// What plain runs make of the requests.
    expected: Vec<Vec<u8>>,
}

/// A row of a float32 matrix.
fn row_of(matrix: raddle_tensor, row: i64) -> raddle_tensor {
    let data = matrix.data.wrapping_byte_offset((4 * row * matrix.strides[0]) as isize);
    let mut view = raddle_tensor { data, ..matrix };
    view.shape[0] = 1;
    view
}

impl<'d> Rows<'d> {
    /// The output is poisoned, and the device's stream is idle.
    fn new(device: &'d Device) -> Verdict<Self> {
        let job = NETWORK.stage(device);
        let (plan, whole) = (job.plan()?, job.args);
        let (_, workspace, _) = job.equip(&plan)?;
        let request = |row| {
            Request(raddle_chain_args {
                x: row_of(whole.x, row),
                out: row_of(whole.out, row),
                ..whole
            })
        };
        let requests: Vec<_> = (0..NETWORK.case.rows).map(request).collect();
        job.poison(NAN_POISON);
        for Request(args) in &requests {
            plan.run(&Chain::with_workspace(args, workspace.at(0), workspace.len as u64), device)?;
        }
        let expected = job.collect(NAN_POISON)?;
        job.poison(FINITE_POISON);
        device.wait()?;
        Ok(Self { job, requests, expected })
    }

    /// They outlive their chain.
    fn lanes(&self, lane_count: u32, depth: u32) -> Answer<Lanes> {
        Lanes::new(&self.job.plan()?, lane_count, depth)
    }

    /// Checks the output as it stands once the device's stream has passed.
    fn check(&self) -> Verdict {
        self.job.check_same_bits(&self.expected, &self.job.collect(FINITE_POISON)?)
    }
}

/// Submitted, finished, in flight and refused.
fn check_counts(lanes: &Lanes, expected: [u64; 4]) -> Verdict {
    let raddle_lanes_stats { submitted, finished, in_flight, refused, .. } = lanes.stats()?;
    let counts = [submitted, finished, in_flight, refused];
    ensure!(counts == expected, "the stats count {counts:?}, not {expected:?}");
    Ok(())
}
