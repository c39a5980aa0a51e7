//! How long each way takes over a layer, in a model that is fitted to an H100.

use super::super::params::LINEAR_STEP;
use super::builds::Way;
use crate::ops::choice::Kernel;

/// Bytes a microsecond, from memory and from L2.
const MEMORY_RATE: f32 = 2.95e6;
const CACHE_RATE: f32 = 9.3e6;
/// How much longer rows take to fetch if they do not start on cache lines.
const STRADDLING: f32 = 1.67;
/// For the start of two blocks that share their weights.
const PAIRING: f32 = 0.53;
/// A cluster lies within one group of about this many multiprocessors, and some groups have fewer.
const GROUP_PROCESSORS: u32 = 16;
const WHOLE_GROUPS: f32 = 7.5 / 8.25;

/// A family's costs, in microseconds.
struct Costs {
    launch: f32,
    /// For writing a tile: a fixed part, and one for each column.
    tile: [f32; 2],
    /// For a step: the least, and for each row that it fetches and each sum that it adds to.
    step: [f32; 3],
    /// For joining a tile's splits: a fixed part, and one for each sum.
    join: [f32; 2],
}

#[rustfmt::skip]
fn costs(kernel: Kernel) -> Costs {
    let (launch, tile, step, join) = match kernel {
        Kernel::LinearStreamed => (1.97, [0.642, 4.38e-3], [0.0691, 5.79e-4, 1.60e-4], [0.265, 5.09e-4]),
        Kernel::LinearHopper => (2.52, [0.0751, 8.85e-3], [0.0653, 6.08e-4, 1.65e-5], [0.579, 1.20e-4]),
        Kernel::LinearTiled => (2.13, [2.46, 3.55e-3], [0.456, 1.51e-3, 2.55e-5], [0.0; 2]),
        _ => (3.02, [1.77, 3.20e-3], [2.61, 8.76e-3, 2.42e-4], [0.0; 2]),
    };
    Costs { launch, tile, step, join }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Problem {
    /// m, n and k.
    pub shape: [i64; 3],
    pub straddles_lines: bool,
    pub processors: u32,
}

pub fn microseconds(way: Way, problem: Problem) -> f32 {
    let Problem { shape: [rows, columns, terms], processors, .. } = problem;
    let Costs { launch, tile, step, join } = costs(way.build.kernel);
    let [row_tiles, column_tiles] = way.tiles(rows, columns);
    let blocks = row_tiles as f32 * column_tiles as f32 * way.cluster_size() as f32;
    let usable = if way.splits > 2 {
        let groups = processors as f32 / GROUP_PROCESSORS as f32 * WHOLE_GROUPS;
        (groups * (GROUP_PROCESSORS / way.splits) as f32).round().max(1.0) * way.splits as f32
    } else {
        processors as f32
    };
    // The busiest multiprocessor's blocks, and how many of those follow one another.
    let load = (blocks / usable).ceil();
    let turns = (load / way.build.residents() as f32).ceil();

    let steps = (terms as u64).div_ceil((LINEAR_STEP * way.splits).into()) as f32;
    let x_rows = (rows as u64).next_multiple_of(8).min(way.build.rows.into()) as f32;
    let (w_rows, sums) = (way.build.columns as f32, (way.build.rows * way.build.columns) as f32);
    let slowness = if problem.straddles_lines { STRADDLING } else { 1.0 };
    let work =
        [load * step[1] * (x_rows + w_rows) * slowness, load * step[2] * sums, turns * step[0]];
    let busiest = steps * work.iter().map(|part| part * part).sum::<f32>().sqrt();
    let step_bytes = (x_rows + w_rows / way.sharers as f32) * LINEAR_STEP as f32;
    let cache = blocks * steps * step_bytes * slowness / CACHE_RATE;
    let memory = (rows + columns) as f32 * terms as f32 / MEMORY_RATE;
    let slowest = [busiest, cache, memory].iter().map(|&time| f64::from(time).powi(4)).sum::<f64>();

    let joins = if way.splits > 1 { turns * join[0] + load * join[1] * sums } else { 0.0 };
    let pairing = if way.sharers > 1 { PAIRING } else { 0.0 };
    launch + pairing + slowest.sqrt().sqrt() as f32 + joins + turns * (tile[0] + tile[1] * w_rows)
}
