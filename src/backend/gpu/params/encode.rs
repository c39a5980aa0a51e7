//! The arguments and sizes of the other encodings, of the gradients and of the metrics.

use super::{BadRowPolicy, Divisor, Matrix, View};
use crate::ops::encode::{BitOrder, Encode, Method, Scalars};
use crate::tensor::Tensor;

/// The threads of a block, in every kernel here.
pub const ENCODE_THREADS: u32 = 256;

/// Input whose every value x stands for `scale` · x + `offset`.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Data {
    pub matrix: Matrix,
    pub scale: f64,
    pub offset: f64,
}

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Circuit {
    pub alpha: f64,
    pub method: Method,
    pub reps: u32,
    pub qubits: u32,
    pub big_endian: bool,
}

/// How a launch deals the output to its blocks. A tile starts on a multiple of its length.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Tiling {
    pub rows: i64,
    /// The amplitude in the output's first column.
    pub first_amplitude: i64,
    /// Tiles along the output's width.
    pub row_tiles: Divisor,
    /// A tile is 2^`tile_log2` amplitudes of each of `tile_rows` rows, at most one for each thread.
    pub tile_log2: u32,
    pub tile_rows: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct EncodeParams {
    /// (rows, width)
    pub data: Data,
    /// (rows, amplitudes)
    pub output: Matrix,
    pub bad_rows: BadRowPolicy,
    pub circuit: Circuit,
    pub tiling: Tiling,
}

/// Room for the low and the high factors of all a tile's rows.
pub const PRODUCT_TABLE_ENTRIES: u32 = 1024;

pub const QUADRATIC_TILE_LOG2: u32 = 12;
pub const QUADRATIC_TILE_BITS: usize = QUADRATIC_TILE_LOG2 as usize;
/// Shared memory, in words of 8 bytes, through which a block regroups its tile.
pub const QUADRATIC_EXCHANGE_WORDS: u32 = 4352;
/// The pairs of 40 qubits.
pub const QUADRATIC_PAIRS: usize = 780;

/// One trip of a state through the chip.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pass {
    /// A tile's bits are the index's lowest `run_bits`, which only keep accesses long, and then
    /// those from `shift` on, which it transforms.
    pub run_bits: u32,
    pub shift: u32,
    /// Diagonals and transforms, in turn. A pass that `loads` starts with a transform, and one that
    /// starts from the uniform state with a diagonal.
    pub steps: u32,
    pub loads: bool,
    /// Whether it needs the phases, or to know which rows are bad.
    pub reads_features: bool,
}

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct QuadraticParams {
    pub encode: EncodeParams,
    pub pass: Pass,
    /// The terms of a row's phase: one for each qubit and each pair.
    pub terms: Divisor,
    /// What each diagonal is scaled by, since the transforms only add and subtract.
    pub gain: f64,
    /// The bytes that each bit of a place in the tile adds to its address.
    pub bit_steps: [i64; QUADRATIC_TILE_BITS],
    /// How often qubits j < k are coupled, at k (k - 1) / 2 + j.
    pub pair_counts: [u16; QUADRATIC_PAIRS],
}

pub const PRODUCT_VJP_TILE_LOG2: u32 = 11;
/// The most qubits that a block's rows have in all.
pub const PRODUCT_VJP_FACTORS: u32 = 128;

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct ProductVjpParams {
    /// (rows, width)
    pub data: Data,
    /// (rows, 2^qubits)
    pub grad_states: Matrix,
    /// (rows, width)
    pub grad_input: Matrix,
    pub bad_rows: BadRowPolicy,
    pub circuit: Circuit,
    pub rows: i64,
    /// With more than one piece: (rows, pieces, qubits), dense f64.
    pub sums: u64,
    /// A tile is 2^`tile_log2` amplitudes of each of 2^`rows_log2` rows.
    pub tile_log2: u32,
    pub rows_log2: u32,
    /// Blocks that share a row's tiles.
    pub pieces: u32,
    /// Whether this launch adds up the pieces.
    pub joins: bool,
}

/// Columns that a thread reads at once.
pub const OVERLAP_BATCH: u32 = 4;
/// The sums of one piece.
pub const OVERLAP_BYTES: u32 = 48;

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct OverlapParams {
    /// (rows, at most `length`)
    pub a: Data,
    /// (rows, `length`), or absent.
    pub b: Matrix,
    /// A metric's (rows), a shard, or a gradient.
    pub output: Matrix,
    /// (rows)
    pub norms: Matrix,
    /// (rows, 3) of f64
    pub squares: View,
    pub bad_rows: BadRowPolicy,
    pub rows: i64,
    /// The columns that the sums cover. Past its own width, `a` is `pad_with`.
    pub length: i64,
    pub pad_with: f64,
    /// The amplitude in a shard's first column.
    pub first_amplitude: i64,
    /// With more than one piece: room for the sums of each piece of each row.
    pub sums: u64,
    /// Blocks that share a row.
    pub pieces: u32,
    /// A piece is shared by 2^this threads: the whole block, if there is more than one.
    pub row_threads_log2: u32,
    /// Whether the scale, the offset or the padding changes `a`.
    pub adjusts: bool,
    /// Whether the metric is the trace distance.
    pub distance: bool,
}

impl Data {
    pub fn new(tensor: &Tensor, scalars: &Scalars) -> Self {
        let (scale, offset) = scalars.affine().unwrap_or((1.0, 0.0));
        Self { matrix: tensor.into(), scale, offset }
    }
}

impl Circuit {
    pub fn new(op: &Encode, scalars: &Scalars) -> Self {
        Self {
            alpha: scalars.alpha(),
            method: op.method,
            reps: op.reps,
            qubits: op.qubits,
            big_endian: op.bit_order == BitOrder::Big,
        }
    }
}
