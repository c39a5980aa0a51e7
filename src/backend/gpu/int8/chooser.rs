//! Which way a layer's run takes: the one that a model of an H100 says is fastest.

use super::super::params::LINEAR_STEP;
use super::builds::Way;
use crate::error::{Error, Result};
use crate::ops::choice::Kernel;
use crate::tensor::Tensor;

/// Bytes a microsecond: from memory, and from L2 into one multiprocessor.
const MEMORY_RATE: f64 = 3.0e6;
const INTAKE_RATE: f64 = 8.0e4;
/// Products a microsecond on one multiprocessor, with `wgmma`.
const PRODUCT_RATE: f64 = 6.6e6;

/// Why `kernel` cannot read `rows`, if so.
fn obstacle(kernel: Kernel, rows: &Tensor) -> Option<&'static str> {
    let (count, terms, stride) = (rows.shape()[0], rows.shape()[1], rows.strides()[0]);
    if kernel == Kernel::LinearGeneral {
        None
    } else if terms == 0 || !rows.has_aligned_rows(16) {
        Some("rows that are dense, aligned to 16 bytes and not empty")
    } else if kernel == Kernel::LinearHopper && count > 1 && !(terms..1 << 40).contains(&stride) {
        Some("rows that follow one another without overlap")
    } else {
        None
    }
}

/// An estimate, for `rows` x `columns` sums of `terms` terms.
fn microseconds(way: Way, [rows, columns, terms]: [i64; 3], processors: u32) -> f64 {
    let [row_tiles, column_tiles] = way.tiles(rows, columns);
    let blocks = (row_tiles * column_tiles) as f64 * f64::from(way.cluster_size());
    let usable = f64::from(processors) * if way.splits > 2 { 0.9 } else { 1.0 };
    let turns = (blocks / usable).ceil();
    let steps = (terms as u64).div_ceil((LINEAR_STEP * way.splits).into()) as f64;
    let (tile_rows, tile_columns) = (f64::from(way.build.rows), f64::from(way.build.columns));
    let own_terms = steps * f64::from(LINEAR_STEP);
    let intake = (tile_rows.min(rows as f64) + tile_columns) * own_terms / INTAKE_RATE;
    let products = tile_rows * tile_columns * own_terms / PRODUCT_RATE;
    let memory = ((rows + columns) * terms) as f64 / MEMORY_RATE;
    let join = if way.splits > 1 { 1.0 } else { 0.0 };
    let (start, each) = match way.build.kernel {
        Kernel::LinearGeneral => (3.0, 20.0 * products),
        Kernel::LinearStreamed => (1.5, 1.3 * intake + 0.2),
        Kernel::LinearTiled => (4.0, 2.0 * products + 1.0),
        _ => (
            2.5,
            products.max(intake) * if way.sharers > 1 { 0.97 } else { 1.0 }
                + tile_columns / 400.0
                + join,
        ),
    };
    start + join + (turns * each).hypot(memory)
}

/// The fastest of `ways`, which are not empty, that can read both operands.
pub fn choose(ways: &[Way], [x, w]: [&Tensor; 2], processors: u32) -> Result<Way> {
    let shape = [x.shape()[0], w.shape()[0], x.shape()[1]];
    let obstacles = |way: Way| {
        [x, w].into_iter().find_map(|rows| Some((rows, obstacle(way.build.kernel, rows)?)))
    };
    let mut best: Option<(f64, Way)> = None;
    for of_build in ways.chunk_by(|one, other| one.build == other.build) {
        for &way in if obstacles(of_build[0]).is_none() { of_build } else { &[] } {
            let estimate = microseconds(way, shape, processors);
            if best.is_none_or(|(least, _)| estimate < least) {
                best = Some((estimate, way));
            }
        }
    }
    best.map(|(_, way)| way).ok_or_else(|| {
        let (rows, needs) = obstacles(ways[0]).unwrap_or((x, ""));
        Error::Unsupported(format!(
            "{} has shape {:?} and strides {:?} from {:#x}, but the forced {} needs {needs}",
            rows.name,
            rows.shape(),
            rows.strides(),
            rows.address,
            ways[0].build.kernel.name()
        ))
    })
}
