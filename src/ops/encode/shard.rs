//! Shards: a run of one state's amplitudes, and the sums by which shards agree on a norm.

use super::{Encode, EncodeArgs, Method};
use crate::dtype::DType;
use crate::error::{Result, ensure};

/// A sum of squares in three parts (small, medium, large) is
/// small · 4^-`SMALL_EXPONENT` + medium + large · 4^`LARGE_EXPONENT`, as in Blue's norm.
pub const SMALL_EXPONENT: i32 = 537;
pub const LARGE_EXPONENT: i32 = 538;
/// A shard's whole sum goes to one part: the small one if every value is below 2^this,
pub const SMALL_BELOW: i32 = -460;
/// and the large one if any is 2^this or more. Neither 2^41 squares nor their total then overflow.
pub const LARGE_FROM: i32 = 480;

/// The amplitudes from `first` on, `count` of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub first: i64,
    pub count: i64,
}

impl Encode {
    /// The amplitudes that a run covers.
    pub fn span(&self, args: &EncodeArgs) -> Span {
        if self.sharded { args.shard } else { Span { first: 0, count: self.amplitudes() } }
    }

    /// Refuses shards of a state whose every amplitude depends on all of a transform's.
    pub(super) fn check_can_shard(&self) -> Result<()> {
        let (method, reps) = (self.method, self.reps);
        let what = match method {
            Method::Iqp => format!("{method} encoding"),
            _ => format!("{method} encoding with reps = {reps}"),
        };
        ensure!(
            Unsupported: self.transforms() == 0,
            "{what} has no shards: it takes a Hadamard transform, which mixes all of a state's \
             amplitudes"
        );
        Ok(())
    }

    pub(super) fn check_shard(&self, args: &EncodeArgs, rows: i64) -> Result<()> {
        let (Span { first, count }, all) = (args.shard, self.amplitudes());
        ensure!(
            self.sharded || args.shard == Span::default(),
            "shard_first is {first} and shard_count is {count}, but the plan is not for shards"
        );
        ensure!(
            first >= 0 && count >= 0 && count <= all - first,
            "shard_first is {first} and shard_count is {count}, but a state's amplitudes are 0 to {}",
            all - 1
        );
        let needs_norm = self.sharded && self.method == Method::Amplitude;
        for squares in args.local_squares.iter().chain(&args.total_squares) {
            ensure!(needs_norm, "{} is given, but only amplitude's shards have it", squares.name);
            squares.expect_dtype(DType::F64)?;
            squares.expect_shape(&[rows, 3], "rows, 3")?;
        }
        if args.local_squares.is_some() {
            let others = args.output.iter().chain(&args.norms).chain(&args.total_squares);
            let other = others.map(|tensor| tensor.name.0).next();
            ensure!(
                other.is_none(),
                "local_squares and {} are both given, but they belong to a shard's first and \
                 second run",
                other.unwrap_or_default()
            );
        } else {
            ensure!(
                !needs_norm || args.total_squares.is_some(),
                "total_squares is absent, but a shard of amplitude encoding needs it: run with \
                 local_squares first, and add those up over the shards"
            );
        }
        Ok(())
    }
}
