//! Appending to a cache on the GPU.

use super::Gpu;
use super::driver::{Block, Function, Launch};
use super::params::{
    APPEND_THREADS, AppendParams, Divisor, HeadScale, Pages, Reporter, Transfer, View,
};
use crate::backend::device::{Executor, Loan};
use crate::error::Result;
use crate::ops::append::{Append, AppendArgs};
use crate::ops::choice::{Choice, Kernel};
use crate::ops::float8::{SCALE_BLOCK, Scale};
use crate::tensor::Tensor;

const BLOCK: Block = Block { threads: APPEND_THREADS, shared_bytes: 0 };
/// Only the device knows which sequences have many tokens, so each gets its share of so many blocks
/// for each multiprocessor.
const BLOCKS_EACH: i64 = 32;
const VECTOR_BYTES: u64 = 16;

pub struct AppendKernels {
    gpu: Gpu,
    lengths: Function,
    tokens: Function,
}

impl AppendKernels {
    pub fn load(gpu: &Gpu) -> Result<Self> {
        let load = |name| gpu.driver.load("append", name, 0);
        Ok(Self {
            gpu: gpu.clone(),
            lengths: load("append_lengths")?,
            tokens: load("append_tokens")?,
        })
    }

    /// The launch that copies, and its blocks for each sequence.
    fn grid(&self, args: &AppendArgs) -> Result<(Launch, i64)> {
        let ([_, tokens, kv_heads, _], batch) = (args.k.lifted_shape(), args.batch());
        let of_head: i64 = args.sides().map(|(from, to)| i64::from(pieces(from, to).0)).sum();
        let needed = ((tokens * kv_heads * of_head) as u64).div_ceil(APPEND_THREADS.into());
        let share = BLOCKS_EACH * i64::from(self.gpu.card.processors) / batch.max(1);
        let blocks = (needed as i64).min(share).max(1);
        Ok((Launch::new((batch * blocks) as u128, BLOCK, self.gpu.card)?, blocks))
    }
}

/// The pieces in which a head of one token is copied, and the bytes in each.
fn pieces(from: &Tensor, to: &Tensor) -> (u32, u64) {
    let (element, size) = (from.dtype.size(), to.shape()[3] as u64);
    if from.dtype != to.dtype {
        return (size.div_ceil(SCALE_BLOCK.into()) as u32, element);
    }
    let has_vectors = (size * element).is_multiple_of(VECTOR_BYTES)
        && from.has_aligned_rows(VECTOR_BYTES)
        && to.has_aligned_rows(VECTOR_BYTES);
    match has_vectors {
        true => ((size * element / VECTOR_BYTES) as u32, VECTOR_BYTES),
        false => (size as u32, element),
    }
}

fn transfer(from: &Tensor, to: &Tensor, scale: &Scale) -> Transfer {
    let (pieces, piece_bytes) = pieces(from, to);
    let in_pieces = |tensor| {
        let mut view = View::of_rank_4(tensor);
        view.strides[3] *= (piece_bytes / from.dtype.size()) as i64;
        view
    };
    Transfer {
        from: in_pieces(from),
        to: in_pieces(to),
        pieces,
        size: to.shape()[3] as u32,
        scale: scale.into(),
        blocks: View::of_blocks(scale),
        piece_bytes: piece_bytes as u32,
    }
}

impl Executor<Append> for AppendKernels {
    fn choose(&self, _: &Append, args: &AppendArgs) -> Result<Choice> {
        self.grid(args).map(|_| Choice::plain(Kernel::Append, 0))
    }

    unsafe fn run(&self, _: &Append, args: &AppendArgs, _: Choice, loan: Loan) -> Result<()> {
        let (gpu, (grid, blocks)) = (&self.gpu, self.grid(args)?);
        if args.batch() == 0 {
            return Ok(());
        }
        let [tokens, keys] = args.layouts()?;
        let k = transfer(&args.k, &args.k_cache, &args.scales[0]);
        let v = match (&args.v, &args.v_cache) {
            (Some(from), Some(to)) => transfer(from, to, &args.scales[1]),
            _ => Transfer { pieces: 0, scale: HeadScale::ONE, ..k },
        };
        let params = AppendParams {
            k,
            v,
            tokens: tokens.into(),
            keys: keys.into(),
            pages: Pages::new(&args.page_table, &args.k_cache),
            reporter: Reporter { address: loan.report as u64, tag: loan.tag },
            batch: args.batch() as u32,
            kv_heads: args.k_cache.shape()[2] as u32,
            blocks: Divisor::new(blocks),
            from_type: args.k.dtype.into(),
            to_type: args.k_cache.dtype.into(),
        };
        let each_sequence = Launch { blocks: params.batch.div_ceil(APPEND_THREADS), ..grid };
        // SAFETY: both kernels take these parameters, whose memory the caller vouches for.
        unsafe {
            if !args.is_counted {
                gpu.launch(self.lengths, each_sequence, &params, loan.stream)?;
            }
            gpu.launch(self.tokens, grid, &params, loan.stream)
        }
    }
}
