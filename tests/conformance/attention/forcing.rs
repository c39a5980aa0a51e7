//! A forced tile, order or cluster is honoured, or refused when the plan is made.

use raddle::capi::*;

use super::kernels::{self, DECODE, HOPPER, ON_GPU, TILED};
use super::{AUTOMATIC, Attention, Case, Request, TUNED_DIMS, Tile};
use crate::harness::*;

const LONGEST_FIRST: raddle_order = RADDLE_ORDER_LONGEST_FIRST;

fn problem(dtype: Type, (d, dv): (i64, i64)) -> Attention {
    let case = Case { q_len: 5, ..Case::new(dtype, 700) }.with_dims(d, dv);
    Attention::new(case.with_lengths(&[700, 33, -1]).pooled())
}

#[test]
fn either_order_may_be_forced_on_a_problem_that_is_not_causal() {
    Suite::run(|suite| {
        for tile in TUNED_DIMS.into_iter().flat_map(|dims| Tile::each_once(&TILED, dims)) {
            let case = Case { batch: 3, ..tile.case(2 * tile.rows + 1, tile.keys + 1, 1) };
            let problem = Attention::sampled(case.with_heads(2, 2), 5);
            let requests = [tile.requests(1), tile.requests(2)].concat();
            tile.on_its_targets(suite, &problem.case, |device| {
                problem.verify_each(&mut problem.stage(device), &requests, &enqueue)
            });
        }
    });
}

#[test]
fn a_tile_or_an_order_may_be_forced_without_a_kernel() {
    let problem = problem(Type::BF16, (128, 128));
    Suite::run(|suite| {
        for tile in Tile::each_once(&TILED, (128, 128)) {
            let free = Request::default();
            let mut requests = vec![Request { tile: tile.request(AUTOMATIC).tile, ..free }];
            requests.extend(
                tile.requests(AUTOMATIC).iter().map(|each| Request { order: each.order, ..free }),
            );
            tile.on_its_targets(suite, &problem.case, |device| {
                let mut job = problem.stage(device);
                gather(requests.iter().map(|request| request.honoured(&mut job).map(drop)))
            });
        }
    });
}

#[test]
fn the_candidates_of_a_kernel_are_each_tile_in_each_order_that_can_help() {
    Suite::run(|suite| {
        for (dims, causal) in TUNED_DIMS.into_iter().flat_map(|dims| [(dims, false), (dims, true)])
        {
            let tiles = Tile::each_once(&TILED, dims);
            for tile in &tiles {
                let is_apt = |request: &Request| causal || request.order != LONGEST_FIRST;
                let family = tiles.iter().filter(|other| other.kernel == tile.kernel);
                let requests = family.flat_map(|tile| tile.requests(3)).filter(is_apt);
                let mut wanted: Vec<_> = requests.map(|each| (each.tile, each.order, 3)).collect();
                wanted.sort_unstable();
                let case = Case { causal, ..tile.case(300, 900, 2) };
                tile.on_its_targets(suite, &case, |device| {
                    let mut job = case.unfilled(device);
                    Request { kernel: tile.kernel, splits: 3, ..Request::default() }
                        .apply(&mut job);
                    let plan = job.plan()?;
                    let (listed, own) = (plan.candidates(&job.args)?, plan.choice(&job.args)?);
                    let mut found: Vec<_> =
                        listed.iter().map(|c| (c.tile, c.order, c.splits)).collect();
                    found.sort_unstable();
                    ensure!(
                        found == wanted && listed[0] == own,
                        "{own:?} is chosen from {listed:?}"
                    );
                    Ok(())
                });
            }
        }
    });
}

#[test]
fn the_decode_kernel_merges_in_the_cluster_that_is_forced() {
    Suite::run(|suite| {
        for (turn, dims) in TUNED_DIMS.into_iter().enumerate() {
            let problem = problem([Type::F16, Type::BF16][turn % 2], dims);
            suite.case(&problem.case, |device| {
                if !(kernels::is_on(device.target, DECODE) && kernels::is_wanted(DECODE)) {
                    return Ok(());
                }
                let request = |splits, cluster| Request {
                    kernel: DECODE,
                    splits,
                    cluster,
                    ..Request::default()
                };
                let mut requests = vec![request(4, 1), request(AUTOMATIC, 1)];
                if device.target.tier == RADDLE_TIER_HOPPER {
                    requests.extend((2..=8).flat_map(|n| [request(n, n), request(AUTOMATIC, n)]));
                }
                let mut job = problem.stage(device);
                for request in &requests {
                    let choice = request.honoured(&mut job)?.ok_or("refused")?;
                    let is_on_chip = choice.splits == choice.cluster;
                    let is_sound = is_on_chip == (choice.workspace_bytes == 0);
                    ensure!(
                        is_sound && (is_on_chip || request.cluster == 1),
                        "{request:?} gives {choice:?}"
                    );
                }
                problem.verify_each(&mut job, &requests, &enqueue)
            });
        }
    });
}

#[test]
fn what_a_kernel_lacks_is_refused_when_the_plan_is_made() {
    let case = Case { q_len: 200, causal: true, ..Case::new(Type::BF16, 200) };
    on_each_target(|device| {
        let (target, free) = (device.target, Request::default());
        let status = if target.is_gpu() {
            RADDLE_ERROR_UNSUPPORTED
        } else {
            RADDLE_ERROR_UNSUPPORTED_DEVICE
        };
        let families = [RADDLE_KERNEL_AUTO, RADDLE_KERNEL_CPU].into_iter().chain(ON_GPU);
        let mut refusals = Vec::new();
        for kernel in families.filter(|&kernel| kernels::is_on(target, kernel)) {
            let forced = Request { kernel, ..free };
            refusals.push((Request { tile: (7, 0), ..forced }, status, "tile_rows"));
            refusals.push((Request { tile: (0, 7), ..forced }, status, "tile_columns"));
            if TILED.contains(&kernel) || kernel == RADDLE_KERNEL_CPU {
                refusals.push((Request { cluster: 2, ..forced }, status, "cluster_size"));
            }
            if !TILED.contains(&kernel) && kernel != RADDLE_KERNEL_AUTO {
                refusals.push((Request { order: LONGEST_FIRST, ..forced }, status, "order"));
            }
        }
        if target.tier < RADDLE_TIER_HOPPER {
            refusals.push((
                Request { kernel: HOPPER, ..free },
                RADDLE_ERROR_UNSUPPORTED_DEVICE,
                "kernel",
            ));
        }
        let mut job = case.unfilled(device);
        gather(refusals.into_iter().map(|(request, status, field)| {
            request.apply(&mut job);
            refused(job.plan(), status, field).map_err(|why| format!("{request:?} {why}"))
        }))
    });
}
