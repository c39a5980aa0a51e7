//! What the Hopper kernel needs beside its layer: tensor maps, and a ring of stages that fits.

use super::super::Gpu;
use super::super::driver::{ByteBoxes, Function, Launch};
use super::super::params::{
    BoxMaps, LINEAR_HOPPER_GROUP_BYTES, LINEAR_HOPPER_MOST_STAGES, LINEAR_STEP, LinearHopperParams,
    LinearParams,
};
use super::builds::{Build, Way};
use crate::backend::device::Loan;
use crate::error::Result;
use crate::ops::int8::padded_width;
use crate::tensor::Tensor;

/// A multiprocessor's shared memory, and what each block costs beyond its own.
const SHARED_BYTES: u32 = 228 * 1024;
const RESERVED_BYTES: u32 = 1024;
pub const MOST_SHARED_BYTES: u32 = SHARED_BYTES - RESERVED_BYTES;
/// A ring this deep hides the wait for memory.
const ENOUGH_STAGES: u32 = 10;
/// Weights of this size do not stay in L2 from one run to the next.
const UNCACHED_BYTES: u64 = 16 << 20;

/// The stages of a block that shares its multiprocessor between `residents`, and its shared memory.
fn ring(build: Build, stage_rows: u32, residents: u32) -> (u32, u32) {
    let fixed = build.rows / 64 * LINEAR_HOPPER_GROUP_BYTES;
    let each = (stage_rows + build.columns) * LINEAR_STEP;
    let room = SHARED_BYTES / residents - RESERVED_BYTES - fixed;
    let stages = (room / each).min(LINEAR_HOPPER_MOST_STAGES);
    (stages, fixed + stages * each)
}

fn maps(gpu: &Gpu, rows: &Tensor, box_rows: u32) -> Result<BoxMaps> {
    let shape @ [count, terms] = [rows.shape()[0], rows.shape()[1]];
    let row_stride = if count > 1 { rows.strides()[0] } else { padded_width(terms) };
    let map = |box_rows: u32| {
        let boxes = ByteBoxes { address: rows.address as u64, shape, row_stride, box_rows };
        let is_used = (1..=count).contains(&box_rows.into());
        if is_used { gpu.driver.map_bytes(boxes) } else { Ok([0; 16]) }
    };
    Ok(BoxMaps { whole: map(box_rows)?, last: map(count as u32 % box_rows)? })
}

/// From a launch with a cluster for each tile, makes the one whose blocks stay for tile after tile.
///
/// # Safety
/// As for `Gpu::launch_or_draft`, and `function` is the kernel of `way`.
pub unsafe fn launch(
    gpu: &Gpu,
    (function, way): (Function, Way),
    [x, w]: [&Tensor; 2],
    mut launch: Launch,
    layer: &LinearParams,
    loan: Loan,
) -> Result<()> {
    let (build, processors) = (way.build, gpu.card.processors);
    let stage_rows = layer.x.count.next_multiple_of(8).min(build.rows);
    // A block that leaves room lets the next kernel start early, but has a shallower ring.
    let is_deep =
        ring(build, stage_rows, build.residents()).0 >= layer.split_steps.min(ENOUGH_STAGES);
    let residents = if is_deep || launch.blocks > processors { build.residents() } else { 1 };
    let stages;
    (stages, launch.block.shared_bytes) = ring(build, stage_rows, residents);
    if way.splits == 1 {
        let clusters = (processors / launch.cluster * residents).max(1);
        launch.blocks = launch.blocks.min(clusters * launch.cluster);
    }
    let weight_bytes = u64::from(layer.w.count) * u64::from(layer.terms);
    let params = LinearHopperParams {
        x: maps(gpu, x, build.rows)?,
        w: maps(gpu, w, build.columns / way.sharers)?,
        layer: *layer,
        stage_rows,
        stages,
        drops_weights: layer.row_tiles == 1 && weight_bytes >= UNCACHED_BYTES,
    };
    // SAFETY: the kernel takes these parameters, whose memory the caller vouches for.
    unsafe { gpu.launch_or_draft(function, launch, &params, loan) }
}

#[cfg(test)]
mod tests {
    use super::super::builds::BUILDS;
    use super::*;
    use crate::ops::choice::Kernel;

    #[test]
    fn every_ring_fits_and_holds_a_splits_sums_and_all_that_the_products_read() {
        for build in BUILDS.into_iter().filter(|build| build.kernel == Kernel::LinearHopper) {
            for stage_rows in (8..=build.rows).step_by(8) {
                for residents in 1..=build.residents() {
                    let (stages, bytes) = ring(build, stage_rows, residents);
                    assert!(stages >= 4 && residents * (bytes + RESERVED_BYTES) <= SHARED_BYTES);
                    let stage_bytes = stages * (stage_rows + build.columns) * LINEAR_STEP;
                    assert!(4 * build.rows * build.columns <= stage_bytes);
                    assert!(build.rows - stage_rows <= stages * build.columns);
                }
            }
        }
    }
}
