//! Which way a layer's run takes: the one that a model of an H100 says is fastest.

use super::super::memo::Memo;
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

/// The ways that a plan allows, which are not empty.
pub struct Chooser {
    ways: Vec<Way>,
    processors: u32,
    /// By the problem, and by whether the `mma.sync` kernels and the Hopper one can read it.
    recent: Memo<(Problem, [bool; 2]), Way>,
}

impl Chooser {
    pub fn new(ways: Vec<Way>, processors: u32) -> Self {
        Self { ways, processors, recent: Memo::new() }
    }

    /// The fastest way that can read both operands.
    pub fn choose(&self, [x, w]: [&Tensor; 2]) -> Result<Way> {
        let problem = Problem {
            shape: [x.shape()[0], w.shape()[0], x.shape()[1]],
            straddles_lines: !w.has_aligned_rows(128),
            processors: self.processors,
        };
        let obstacles =
            |kernel| [x, w].into_iter().find_map(|rows| Some((rows, obstacle(kernel, rows)?)));
        let reads = |kernel| obstacles(kernel).is_none();
        self.recent.get((problem, [Kernel::LinearTiled, Kernel::LinearHopper].map(reads)), || {
            let builds = self.ways.chunk_by(|one, other| one.build == other.build);
            let usable = builds.filter(|ways| reads(ways[0].build.kernel)).flatten();
            let estimates = usable.map(|&way| (microseconds(way, problem), way));
            let best = estimates.min_by(|one, other| one.0.total_cmp(&other.0));
            best.map(|(_, way)| way).ok_or_else(|| {
                let kernel = self.ways[0].build.kernel;
                let (rows, needs) = obstacles(kernel).unwrap_or((x, ""));
                Error::Unsupported(format!(
                    "{} has shape {:?} and strides {:?} from {:#x}, but the forced {} needs {needs}",
                    rows.name,
                    rows.shape(),
                    rows.strides(),
                    rows.address,
                    kernel.name()
                ))
            })
        })
    }
}
