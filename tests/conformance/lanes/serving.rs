//! Results, tickets and stats.

use std::collections::HashSet;
use std::sync::LazyLock;
use std::{ptr, thread};

use raddle::capi::*;

use super::{Rows, check_counts};
use crate::chain::{Case, Network};
use crate::harness::*;
use crate::samples::NETWORK;

/// Tries until the lanes have room. It gives the ticket, and how often they were full.
fn insist(lanes: &Lanes, Request(args): &Request) -> Answer<(raddle_ticket, u64)> {
    let mut refusals = 0;
    loop {
        match lanes.submit(args) {
            Err(refusal) if refusal.status == RADDLE_ERROR_BUSY => refusals += 1,
            answer => return answer.map(|ticket| (ticket, refusals)),
        }
        thread::yield_now();
    }
}

#[test]
fn a_request_matches_the_reference_and_reports_its_bad_rows() {
    let spoiled = Network::new(Case::with_faults(NETWORK.case.clone(), 2, 5));
    Suite::run(|suite| {
        for network in [&*NETWORK, &spoiled] {
            suite.case(&network.case, |device| {
                network.stage(device).verify(network, &|_, chain, args| {
                    let lanes = Lanes::new(&chain, 1, 1)?;
                    let args = Chain::with_workspace(args, ptr::null_mut(), 0);
                    Ok(lanes.wait(lanes.submit_after(&args, device)?)?)
                })
            });
        }
    });
}

#[test]
fn requests_of_different_sizes_follow_one_another_in_a_lane() {
    on_each_target(|device| Rows::cut(device, &NETWORK, &[1, 9, 2, 8, 1])?.serve_together());
}

/// Rows of requests whose tiles, and so whose grids, grow and shrink.
const COUNTS: [i64; 14] = [1, 300, 7, 33, 8, 129, 2, 64, 16, 1100, 9, 100, 31, 1];

fn network_for_counts(widths: &[i64]) -> Network {
    let case = Case::new(COUNTS.iter().sum(), widths, Type::F32);
    Network::new(Case { floats: Some(Type::F32), ..case })
}

#[test]
fn a_lane_goes_between_grids_whose_blocks_take_one_tile_and_several() {
    let network = LazyLock::new(|| network_for_counts(&[128, 8192, 32]));
    on_each_gpu(|device| Rows::cut(device, &network, &COUNTS)?.serve_together());
}

#[test]
fn a_lane_goes_from_any_kernels_and_clusters_to_any_others() {
    let network = LazyLock::new(|| network_for_counts(&[4096, 128, 1024, 64]));
    on_each_gpu(|device| {
        let rows = Rows::cut(device, &network, &COUNTS)?;
        let plan = rows.job.plan()?;
        let cluster = |Request(args): &Request| Ok(plan.choice(args)?.cluster);
        let clusters: HashSet<_> = rows.requests.iter().map(cluster).collect::<Answer<_>>()?;
        let is_hopper = device.target.tier == RADDLE_TIER_HOPPER;
        ensure!(!is_hopper || clusters.len() > 1, "the first layer's clusters are {clusters:?}");
        rows.serve_together()
    });
}

#[test]
fn threads_submit_and_wait_at_once_and_every_request_is_served_and_counted() {
    const ROUNDS: u64 = 20;
    Suite::run(|suite| {
        for shape @ (lane_count, depth) in [(1, 1), (1, 8), (3, 2), (8, 1)] {
            suite.case(&shape, |device| {
                let rows = Rows::new(device)?;
                let lanes = &rows.lanes(lane_count, depth)?;
                let serve = |share: &[Request]| {
                    let mut all = Vec::new();
                    for _ in 0..ROUNDS {
                        let round = share.iter().map(|request| insist(lanes, request));
                        let round: Vec<_> = round.collect::<Answer<_>>()?;
                        round.iter().rev().try_for_each(|&(ticket, _)| lanes.wait(ticket))?;
                        all.extend(round);
                    }
                    Answer::Ok(all)
                };
                let served: Answer<Vec<_>> = thread::scope(|scope| {
                    let shares = rows.requests.chunks(4);
                    let threads: Vec<_> =
                        shares.map(|share| scope.spawn(|| serve(share))).collect();
                    threads.into_iter().map(|thread| thread.join().unwrap()).collect()
                });
                let (tickets, refusals): (HashSet<_>, Vec<_>) =
                    served?.into_iter().flatten().unzip();
                let count = ROUNDS * rows.requests.len() as u64;
                ensure!(tickets.len() as u64 == count, "{} tickets are distinct", tickets.len());
                check_counts(lanes, [count, count, 0, refusals.iter().sum()])?;
                rows.check()
            });
        }
    });
}

#[test]
fn polling_alone_finishes_a_request_and_its_ticket_stays_finished() {
    on_each_target(|device| {
        let rows = Rows::new(device)?;
        let (lanes, mut tickets) = (rows.lanes(1, 1)?, Vec::new());
        for Request(args) in rows.requests.iter().cycle().take(200) {
            let ticket = lanes.submit(args)?;
            while !lanes.poll(ticket)? {
                ensure!(device.target.is_gpu(), "a request was unfinished when submit returned");
            }
            tickets.push(ticket);
        }
        lanes.reset_stats()?;
        for ticket in tickets {
            ensure!(ticket != 0 && lanes.poll(ticket)?, "ticket {ticket} is no longer finished");
            lanes.wait(ticket)?;
            lanes.stream_wait(ticket, device)?;
        }
        rows.check()
    });
}

#[test]
fn latencies_are_ordered_and_a_reset_forgets_them() {
    on_each_target(|device| {
        let rows = Rows::new(device)?;
        let lanes = rows.lanes(2, 2)?;
        let latencies = || {
            let stats = lanes.stats()?;
            Answer::Ok([stats.p50_microseconds, stats.p99_microseconds, stats.max_microseconds])
        };
        for count in [21, 1] {
            check_counts(&lanes, [0; 4])?;
            ensure!(latencies()? == [0.0; 3], "there are latencies without requests");
            for Request(args) in &rows.requests[..count] {
                lanes.wait(lanes.submit(args)?)?;
            }
            check_counts(&lanes, [count as u64, count as u64, 0, 0])?;
            let found = latencies()?;
            ensure!(found[0] > 0.0 && found.is_sorted(), "p50, p99 and max are {found:?}");
            lanes.reset_stats()?;
        }
        Ok(())
    });
}

#[test]
fn a_request_without_rows_gets_a_ticket_and_writes_nothing() {
    on_each_target(|device| {
        let rows = Rows::new(device)?;
        let (lanes, mut args) = (rows.lanes(1, 1)?, rows.job.args);
        (args.x.shape[0], args.out.shape[0]) = (0, 0);
        lanes.wait(lanes.submit(&args)?)?;
        check_counts(&lanes, [1, 1, 0, 0])?;
        rows.job.check_untouched(FINITE_POISON)
    });
}

#[test]
fn the_info_gives_the_shape_or_its_default_and_the_chains_arena() {
    on_each_target(|device| {
        let chain = NETWORK.stage(device).plan()?;
        let made = [
            (Lanes::described(&chain, ptr::null())?, (4, 4)),
            (Lanes::new(&chain, 64, 0)?, (64, 4)),
            (Lanes::new(&chain, 1, 256)?, (1, 256)),
        ];
        for (lanes, shape) in made {
            let raddle_lanes_info { lane_count, depth, arena_bytes, .. } = lanes.info()?;
            ensure!((lane_count, depth) == shape, "{lane_count} lanes of {depth}, not {shape:?}");
            ensure!(arena_bytes == chain.info()?.workspace_bytes, "the arena has {arena_bytes}");
        }
        Ok(())
    });
}
