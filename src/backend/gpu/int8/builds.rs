//! The builds of the layer's kernels, and the ways in which a card can run each.

use super::super::driver::{Block, Card, Tier};
use super::super::params::{
    LINEAR_GENERAL_SIDE, LINEAR_GENERAL_THREADS, LINEAR_STREAMED_LIGHT_SIDES,
    LINEAR_STREAMED_THREADS, LINEAR_TILED_SHARED_BYTES, LINEAR_TILED_SIDE, LINEAR_TILED_THREADS,
};
use super::hopper;
use crate::error::{Error, Result, ensure};
use crate::ops::choice::{Choice, Forced, Kernel};

/// The largest cluster that every card with clusters can place.
const MOST_SPLITS: u32 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Build {
    pub kernel: Kernel,
    pub rows: u32,
    pub columns: u32,
}

/// A build, and what the blocks of its clusters do. At most one of the two counts is above 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Way {
    pub build: Build,
    /// Blocks that divide one tile's terms.
    pub splits: u32,
    /// Blocks with different rows that share the fetching of the weights.
    pub sharers: u32,
}

const fn build(kernel: Kernel, rows: u32, columns: u32) -> Build {
    Build { kernel, rows, columns }
}

pub const BUILDS: [Build; 14] = [
    build(Kernel::LinearGeneral, LINEAR_GENERAL_SIDE, LINEAR_GENERAL_SIDE),
    build(Kernel::LinearStreamed, 8, 16),
    build(Kernel::LinearStreamed, 16, 16),
    build(Kernel::LinearStreamed, 32, 16),
    build(Kernel::LinearStreamed, 8, 32),
    build(Kernel::LinearStreamed, 16, 32),
    build(Kernel::LinearStreamed, 32, 32),
    build(Kernel::LinearTiled, LINEAR_TILED_SIDE, LINEAR_TILED_SIDE),
    build(Kernel::LinearHopper, 64, 32),
    build(Kernel::LinearHopper, 64, 64),
    build(Kernel::LinearHopper, 64, 128),
    build(Kernel::LinearHopper, 128, 64),
    build(Kernel::LinearHopper, 128, 128),
    build(Kernel::LinearHopper, 128, 256),
];

impl Build {
    fn runs_on(self, card: Card) -> bool {
        match self.kernel {
            Kernel::LinearGeneral => true,
            Kernel::LinearHopper => card.tier == Tier::Hopper && card.has_sm90a,
            _ => card.tier >= Tier::Sm80,
        }
    }

    /// Its file's stem, its name there, and its block.
    pub fn source(self) -> (&'static str, String, Block) {
        let is_light = self.rows + self.columns <= LINEAR_STREAMED_LIGHT_SIDES;
        let (stem, family, threads, shared_bytes) = match self.kernel {
            Kernel::LinearGeneral => ("linear_general", "general", LINEAR_GENERAL_THREADS, 0),
            Kernel::LinearStreamed => (
                "linear_streamed_sm80",
                "streamed",
                LINEAR_STREAMED_THREADS + 32 * u32::from(is_light),
                0,
            ),
            Kernel::LinearTiled => {
                ("linear_tiled_sm80", "tiled", LINEAR_TILED_THREADS, LINEAR_TILED_SHARED_BYTES)
            }
            _ => ("linear_hopper_sm90a", "hopper", 128 + 2 * self.rows, hopper::MOST_SHARED_BYTES),
        };
        (
            stem,
            format!("linear_{family}_{}x{}", self.rows, self.columns),
            Block { threads, shared_bytes },
        )
    }

    /// The most blocks that a multiprocessor holds.
    pub fn residents(self) -> u32 {
        if self.kernel == Kernel::LinearHopper { 128 / self.rows } else { 2 }
    }

    fn ways(self, card: Card) -> impl Iterator<Item = Way> {
        let is_hopper = self.kernel == Kernel::LinearHopper;
        let can_split =
            card.tier == Tier::Hopper && (is_hopper || self.kernel == Kernel::LinearStreamed);
        let most = if can_split { MOST_SPLITS } else { 1 };
        let counts = (1..=most).map(|splits| (splits, 1)).chain(is_hopper.then_some((1, 2)));
        counts.map(move |(splits, sharers)| Way { build: self, splits, sharers })
    }
}

impl Way {
    pub fn cluster_size(self) -> u32 {
        self.splits * self.sharers
    }

    /// The rows and the columns of what one cluster works on at a time.
    pub fn tiles(self, rows: i64, columns: i64) -> [u64; 2] {
        let Build { rows: tile_rows, columns: tile_columns, .. } = self.build;
        [
            (rows as u64).div_ceil((tile_rows * self.sharers).into()),
            (columns as u64).div_ceil(tile_columns.into()),
        ]
    }

    pub fn choice(self, workspace_bytes: u64) -> Choice {
        Choice {
            tile_rows: self.build.rows,
            tile_columns: self.build.columns,
            splits: self.splits,
            cluster_size: self.cluster_size(),
            ..Choice::plain(self.build.kernel, workspace_bytes)
        }
    }
}

impl From<Choice> for Way {
    fn from(choice: Choice) -> Self {
        let build = build(choice.kernel, choice.tile_rows, choice.tile_columns);
        Self { build, splits: choice.splits, sharers: choice.cluster_size / choice.splits }
    }
}

/// The ways that the card has and that have what is forced, by build. There is at least one.
pub fn allowed_ways(card: Card, forced: Forced) -> Result<Vec<Way>> {
    let is_wanted = |build: &Build| forced.kernel.is_none_or(|kernel| kernel == build.kernel);
    let builds = BUILDS.into_iter().filter(|build| build.runs_on(card)).filter(is_wanted);
    let mut ways: Vec<_> = builds.flat_map(|build| build.ways(card)).collect();
    ensure!(
        UnsupportedDevice: !ways.is_empty(),
        "kernel is {}, which this context's {:?} tier lacks",
        forced.kernel.map_or("", Kernel::name),
        card.tier
    );
    let mut narrow = |field: &str, forced: Option<u32>, of: fn(&Way) -> u32| {
        let Some(value) = forced else { return Ok(()) };
        let mut offered: Vec<_> = ways.iter().map(of).collect();
        ways.retain(|way| of(way) == value);
        offered.sort_unstable();
        offered.dedup();
        let why =
            || format!("{field} is {value}, but the kernels that remain have only {offered:?}");
        if ways.is_empty() { Err(Error::Unsupported(why())) } else { Ok(()) }
    };
    narrow("tile_rows", forced.tile_rows, |way| way.build.rows)?;
    narrow("tile_columns", forced.tile_columns, |way| way.build.columns)?;
    narrow("splits", forced.splits, |way| way.splits)?;
    narrow("cluster_size", forced.cluster_size, |way| way.cluster_size())?;
    Ok(ways)
}
