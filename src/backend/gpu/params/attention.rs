//! The arguments and sizes of attention and its merge.

use super::{Divisor, Element, Reporter, View};
use crate::ops::attention::mask::Mask;

/// Where attention's rows go: finished into `out` and `lse`, or as partials into the workspace.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Destination {
    /// (batch, q_len, heads, value_dim)
    pub out: View,
    /// (batch, heads, q_len)
    pub lse: View,
    /// (rows from `first_split_row` on, slots, partial_floats), dense f32.
    pub partials: u64,
    /// Rows are numbered as tiles have them, over (batch, kv_heads, q_len, group). Those before this
    /// one have no partials.
    pub first_split_row: i64,
    pub q_len: i64,
    pub kv_heads: i64,
    pub group: i64,
    pub value_dim: i32,
    pub out_type: Element,
    /// Partials for each row. With 1, a kernel finishes the row itself.
    pub slots: u32,
    pub partial_floats: u32,
}

/// Rows in a tile, keys in a tile, and value columns in a block, of the general attention kernel.
pub const GENERAL_ROWS: u32 = 8;
pub const GENERAL_KEYS: u32 = 128;
pub const GENERAL_COLUMNS: u32 = 128;
/// Rows in a tile of the decode kernel.
pub const DECODE_ROWS: u32 = 16;
/// Key tiles that a warp has in flight. More only lengthen the memory's queues.
pub const DECODE_STAGES: u32 = 2;
pub const PREFILL_THREADS: u32 = 128;

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct AttentionParams {
    /// (batch, q_len, heads, head_dim)
    pub q: View,
    /// (batch, kv_len, kv_heads, head_dim)
    pub k: View,
    /// (batch, kv_len, kv_heads, value_dim)
    pub v: View,
    /// (batch) of i32
    pub kv_lens: View,
    /// (batch) of i32
    pub q_offsets: View,
    pub destination: Destination,
    pub reporter: Reporter,
    pub mask: Mask,
    /// Counts only with `has_q_offset`.
    pub q_offset: i64,
    pub has_q_offset: bool,
    pub scale: f32,
    /// The scale times log₂ e, as -1, 0 or 1 times a positive number.
    pub scale_sign: f32,
    pub scale_in_bits: f32,
    pub kv_len: i32,
    pub head_dim: i32,
    pub kv_heads: Divisor,
    /// Query heads for each KV head.
    pub group: Divisor,
    /// Tiles that cover one KV head's q_len · group rows.
    pub row_tiles: Divisor,
    /// The first tiles, which take all their keys in one chunk.
    pub whole_tiles: u32,
    /// Chunks of the other tiles' keys. With more than one but one slot, they are a cluster.
    pub splits: Divisor,
    pub sections: Sections,
}

/// The longest-first order. The batch's KV heads are cut into sections, so that the keys in use fit
/// L2. The last section is taken from its last queries to its first, with heads fastest. Going
/// back, the direction alternates, so that neighbouring tiles are about as long everywhere.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Sections {
    /// 0 takes the tiles in turn.
    pub count: u32,
    /// In each section but the last.
    pub heads: Divisor,
    pub tiles: Divisor,
    pub last_heads: Divisor,
}

/// What the driver has worked out for the copy engine.
#[repr(C, align(64))]
#[derive(Clone, Copy, Debug)]
pub struct TensorMap {
    pub opaque: [u64; 16],
}

/// Shared memory of the Hopper kernel beside its tiles.
pub const HOPPER_CONTROL_BYTES: u32 = 2048;

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct HopperParams {
    pub k: TensorMap,
    pub v: TensorMap,
    pub attention: AttentionParams,
    /// Chunks of tiles, which the blocks share out.
    pub units: u32,
}

pub const MERGE_THREADS: u32 = 128;
/// Value columns that one thread of a merge carries.
pub const MERGE_COLUMNS: u32 = 4;
/// Slots that one thread of a merge reads at once.
pub const MERGE_BATCH: u32 = 4;
/// Parts in one launch, which a kernel's 4 KB of arguments can name.
pub const MERGE_PARTS: usize = 32;

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct MergePartialsParams {
    pub destination: Destination,
    /// batch · q_len · heads, with those that are not split.
    pub rows: i64,
    /// The slots of a row's four columns are shared by 2^this threads, at most 32.
    pub lanes_log2: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct MergePartsParams {
    pub destination: Destination,
    /// batch · q_len · heads
    pub rows: i64,
    pub parts: u32,
    pub part_type: Element,
    /// The slot that this launch fills.
    pub slot: u32,
    /// Each (batch, q_len, heads, value_dim)
    pub outs: [View; MERGE_PARTS],
    /// Each (batch, heads, q_len)
    pub lses: [View; MERGE_PARTS],
}
