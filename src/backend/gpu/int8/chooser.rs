//! Which way a layer's run takes: the one that a model of an H100 says is fastest.

use super::builds::Way;
use super::cost::{Problem, microseconds};
use crate::error::{Error, Result};
use crate::ops::choice::Kernel;
use crate::tensor::Tensor;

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

/// The fastest of `ways`, which are not empty, that can read both operands.
pub fn choose(ways: &[Way], [x, w]: [&Tensor; 2], processors: u32) -> Result<Way> {
    let problem = Problem {
        shape: [x.shape()[0], w.shape()[0], x.shape()[1]],
        straddles_lines: !w.has_aligned_rows(128),
        processors,
    };
    let obstacles = |way: Way| {
        [x, w].into_iter().find_map(|rows| Some((rows, obstacle(way.build.kernel, rows)?)))
    };
    let mut best: Option<(f32, Way)> = None;
    for of_build in ways.chunk_by(|one, other| one.build == other.build) {
        for &way in if obstacles(of_build[0]).is_none() { of_build } else { &[] } {
            let estimate = microseconds(way, problem);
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
