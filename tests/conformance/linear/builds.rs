//! The builds of the layer's GPU kernels: where each exists, what it takes, and how it is forced.

use std::fmt;

use raddle::capi::*;

use crate::harness::*;

pub const GENERAL: raddle_kernel = RADDLE_KERNEL_LINEAR_GENERAL;
pub const STREAMED: raddle_kernel = RADDLE_KERNEL_LINEAR_STREAMED;
pub const TILED: raddle_kernel = RADDLE_KERNEL_LINEAR_TILED;
pub const HOPPER: raddle_kernel = RADDLE_KERNEL_LINEAR_HOPPER;

pub struct Family {
    pub kernel: raddle_kernel,
    /// As `RADDLE_KERNELS` has it.
    pub name: &'static str,
    pub least_tier: raddle_tier,
    /// Rows and channels.
    pub tiles: &'static [(u32, u32)],
    /// The terms that a block takes at a time.
    pub step: i64,
    /// A split's blocks are a cluster, so only the Hopper tier has one.
    pub most_splits: u32,
    /// Whether two tiles may form a cluster that shares its weights.
    pub pairs: bool,
}

#[rustfmt::skip]
pub static FAMILIES: [Family; 4] = [
    Family { kernel: GENERAL, name: "general", least_tier: RADDLE_TIER_GENERAL,
             tiles: &[(64, 64)], step: 64, most_splits: 1, pairs: false },
    Family { kernel: STREAMED, name: "streamed", least_tier: RADDLE_TIER_SM80,
             tiles: &[(8, 16), (8, 32), (16, 16), (16, 32), (32, 16), (32, 32)],
             step: 8 * 128, most_splits: 8, pairs: false },
    Family { kernel: TILED, name: "tiled", least_tier: RADDLE_TIER_SM80,
             tiles: &[(128, 128)], step: 128, most_splits: 1, pairs: false },
    Family { kernel: HOPPER, name: "hopper", least_tier: RADDLE_TIER_HOPPER,
             tiles: &[(64, 32), (64, 64), (64, 128), (128, 64), (128, 128), (128, 256)],
             step: 128, most_splits: 8, pairs: true },
];

#[derive(Clone, Copy)]
pub struct Build {
    pub family: &'static Family,
    pub tile: (u32, u32),
    pub splits: u32,
    pub cluster: u32,
}

impl fmt::Debug for Build {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { family: Family { name, .. }, tile: (rows, columns), splits, cluster } = self;
        write!(f, "[linear-{name}, tile {rows}x{columns}, splits {splits}, cluster {cluster}]")
    }
}

impl Build {
    /// Every tile of every family, without a split or a cluster.
    pub fn plain() -> impl Iterator<Item = Self> {
        FAMILIES.iter().flat_map(|family| {
            family.tiles.iter().map(move |&tile| Self { family, tile, splits: 1, cluster: 1 })
        })
    }

    pub fn split(self, splits: u32) -> Self {
        Self { splits, cluster: splits, ..self }
    }

    pub fn paired(self) -> Option<Self> {
        self.family.pairs.then_some(Self { splits: 1, cluster: 2, ..self })
    }

    /// The same tile with every split and cluster.
    pub fn variants(self) -> Vec<Self> {
        (1..=self.family.most_splits)
            .map(|splits| self.split(splits))
            .chain(self.paired())
            .collect()
    }

    /// The same tile whole, with one of its splits, and paired.
    pub fn some_variants(self, random: &mut Random) -> Vec<Self> {
        let most = i64::from(self.family.most_splits);
        let split = (most > 1).then(|| self.split(random.between(2, most) as u32));
        [self].into_iter().chain(split).chain(self.paired()).collect()
    }

    pub fn is_on(&self, target: &Target) -> bool {
        target.tier >= if self.cluster > 1 { RADDLE_TIER_HOPPER } else { self.family.least_tier }
    }

    pub fn is_wanted(&self) -> bool {
        is_kernel_wanted(self.family.name)
    }

    /// Whether the header says that the kernel takes these tensors.
    pub fn takes(&self, args: &raddle_linear_args) -> bool {
        let (kernel, k) = (self.family.kernel, args.x.shape[1]);
        let reads = |matrix: &raddle_tensor| {
            let [pitch, step] = [matrix.strides[0], matrix.strides[1]];
            let is_pitched = pitch % 16 == 0 && (kernel != HOPPER || pitch >= k);
            matrix.data.addr().is_multiple_of(16)
                && (k == 1 || step == 1)
                && (matrix.shape[0] == 1 || is_pitched)
        };
        kernel == GENERAL || (k > 0 && reads(&args.x) && (!args.packed.is_null() || reads(&args.w)))
    }

    pub fn forced(&self, desc: raddle_linear_desc) -> raddle_linear_desc {
        raddle_linear_desc {
            kernel: self.family.kernel,
            tile_rows: self.tile.0,
            tile_columns: self.tile.1,
            splits: self.splits,
            cluster_size: self.cluster,
            ..desc
        }
    }

    pub fn is(&self, choice: &Choice) -> bool {
        (choice.kernel, choice.tile, choice.splits, choice.cluster)
            == (self.family.kernel, self.tile, self.splits, self.cluster)
    }
}
