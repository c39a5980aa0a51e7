//! A forced kernel, tile, split or cluster is honoured, or refused.

use raddle::capi::*;

use super::builds::FAMILIES;
use super::{Build, Case, Layer};
use crate::harness::*;

const UNSUPPORTED: raddle_status = RADDLE_ERROR_UNSUPPORTED;
const UNSUPPORTED_DEVICE: raddle_status = RADDLE_ERROR_UNSUPPORTED_DEVICE;

#[test]
fn each_field_may_be_forced_without_the_others() {
    let layer = Layer::new(Case::new(140, 70, 1100));
    on_each_gpu(|device| {
        let (mut job, free) = (layer.stage(device), layer.case.desc());
        let builds = Build::plain().flat_map(Build::variants);
        gather(builds.filter(|build| build.is_on(device.target) && build.is_wanted()).map(
            |build| {
                let Build { family, tile: (tile_rows, tile_columns), splits, cluster } = build;
                let kernel = family.kernel;
                let mut descs = vec![
                    raddle_linear_desc { kernel, splits, ..free },
                    raddle_linear_desc { kernel, cluster_size: cluster, ..free },
                ];
                if cluster == 1 {
                    descs.push(raddle_linear_desc { kernel, ..free });
                    descs.push(raddle_linear_desc { tile_rows, ..free });
                    descs.push(raddle_linear_desc { tile_columns, ..free });
                }
                descs.into_iter().try_for_each(|desc| {
                    job.desc = desc;
                    let asked = [
                        desc.kernel,
                        desc.tile_rows,
                        desc.tile_columns,
                        desc.splits,
                        desc.cluster_size,
                    ];
                    let choice = job.plan().and_then(|plan| plan.choice(&job.args));
                    let choice = choice.map_err(|why| format!("{asked:?} gives {why:?}"))?;
                    let given = [
                        choice.kernel,
                        choice.tile.0,
                        choice.tile.1,
                        choice.splits,
                        choice.cluster,
                    ];
                    let is_kept =
                        asked.iter().zip(given).all(|(&asked, given)| [0, given].contains(&asked));
                    ensure!(is_kept, "{asked:?} gives {choice:?}");
                    Ok(())
                })
            },
        ))
    });
}

#[test]
fn a_kernel_that_the_target_lacks_is_refused_when_the_plan_is_made() {
    on_each_target(|device| {
        let target = device.target;
        let lacking = FAMILIES.iter().filter(|family| target.tier < family.least_tier);
        let cpu = target.is_gpu().then_some(RADDLE_KERNEL_CPU);
        gather(lacking.map(|family| family.kernel).chain(cpu).map(|kernel| {
            let desc = raddle_linear_desc { kernel, ..Case::new(8, 16, 32).desc() };
            refused(Plan::<Linear>::new(&target.context, &desc), UNSUPPORTED_DEVICE, "kernel")
        }))
    });
}

#[test]
fn what_no_build_has_is_refused_when_the_plan_is_made() {
    on_each_target(|device| {
        let (target, free) = (device.target, Case::new(8, 16, 32).desc());
        let status = if target.is_gpu() { UNSUPPORTED } else { UNSUPPORTED_DEVICE };
        let present = FAMILIES.iter().filter(|family| target.tier >= family.least_tier);
        let kernels = present.map(|family| (family.kernel, family.most_splits));
        gather(kernels.chain([(RADDLE_KERNEL_AUTO, 8)]).flat_map(|(kernel, most_splits)| {
            let forced = raddle_linear_desc { kernel, ..free };
            [
                ("tile_rows", raddle_linear_desc { tile_rows: 7, ..forced }),
                ("tile_columns", raddle_linear_desc { tile_columns: 7, ..forced }),
                ("splits", raddle_linear_desc { splits: most_splits + 1, ..forced }),
                ("cluster_size", raddle_linear_desc { cluster_size: most_splits + 1, ..forced }),
            ]
            .map(|(field, desc)| {
                refused(Plan::<Linear>::new(&target.context, &desc), status, field)
                    .map_err(|why| format!("kernel {kernel} {why}"))
            })
        }))
    });
}

#[test]
fn a_run_that_the_forced_kernel_cannot_take_writes_nothing() {
    let layer = Layer::new(Case { w_layout: &[Twist::Swap(0, 1)], ..Case::new(20, 24, 32) });
    on_each_gpu(|device| {
        let mut job = layer.stage(device);
        let args = job.args;
        job.poison(FINITE_POISON);
        for build in
            Build::plain().filter(|build| build.is_on(device.target) && !build.takes(&args))
        {
            job.desc = build.forced(job.desc);
            let answer = job.plan()?.run(&args, device);
            let is_refused = answer.as_ref().is_err_and(|why| why.status == UNSUPPORTED);
            ensure!(is_refused, "{build:?} gives {answer:?}");
        }
        job.check_untouched(FINITE_POISON)
    });
}
