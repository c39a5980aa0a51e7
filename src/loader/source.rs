//! Where rows come from, as the pipeline sees it.
//!
//! A source is asked for its parts in order, by one thread at a time. Different threads then read
//! the parts side by side, so whatever is slow belongs in `Rows::read`.

use std::ops::Range;

use crate::dtype::DType;
use crate::error::Result;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Nulls {
    /// An error that names the row and the column.
    #[default]
    Reject,
    Zero,
}

/// The rows of one of `world` processes. `rank` is below `world`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Share {
    pub rank: u64,
    pub world: u64,
}

/// What a text file leaves to its reader. Each is worked out from the file unless it is given.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Dialect {
    pub has_header: Option<bool>,
    pub delimiter: Option<u8>,
    /// A point or a comma.
    pub decimal: Option<u8>,
}

/// What the caller wants of a source. An option that the format has no use for is refused.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// A table's columns, in this order, or the one tensor of a file that names its tensors. Empty
    /// where the source leaves no doubt.
    pub columns: Vec<String>,
    pub nulls: Nulls,
    pub share: Share,
    pub dialect: Dialect,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    /// The type that the rows are read in.
    pub dtype: DType,
    /// The elements in each row. The source has shown that it can hold a row this long.
    pub width: u64,
    /// The rows of this share, where the source knows them without being read through.
    pub rows: Option<u64>,
}

/// Rows that follow one another in the source. There is at least one.
pub struct Part {
    /// Counted from the source's first row, whatever the share.
    pub rows: Range<u64>,
    pub reader: Box<dyn Rows>,
}

pub trait Rows: Send {
    /// Fills `into` with the part's next rows: dense, in the layout's type and the host's byte
    /// order. It holds a whole number of them, and is aligned for that type.
    fn read(&mut self, into: &mut [u8]) -> Result<()>;
}

/// Its messages give the place and the cause. The pipeline puts the file's name before them.
pub trait Source: Send {
    fn layout(&self) -> Layout;

    /// The share's next part, or `None` at its end. It has at most `wanted_rows` rows, which is not
    /// 0, unless the format can only be read in larger pieces. Only a source that cannot count its
    /// rows leaves gaps between a share's parts.
    fn next_part(&mut self, wanted_rows: u64) -> Result<Option<Part>>;
}

impl Default for Share {
    fn default() -> Self {
        Self { rank: 0, world: 1 }
    }
}

impl Share {
    /// This rank's run of `count` rows or row groups. Runs differ in length by at most 1.
    pub fn of(self, count: u64) -> Range<u64> {
        let edge =
            |rank: u64| (u128::from(count) * u128::from(rank) / u128::from(self.world)) as u64;
        edge(self.rank)..edge(self.rank + 1)
    }
}
