//! Attention: O = softmax(scale · Q Kᵀ) V over the keys that each query may see.

mod args;
pub mod mask;
pub mod roster;
pub mod split;
pub mod storage;
mod stored;

pub use self::args::{AttentionArgs, Shape};
use self::mask::Mask;
pub use self::stored::Origin;
use super::choice::Forced;
use super::{Bound, Operation, check_float};
use crate::dtype::DType;
use crate::error::{Result, ensure};
use crate::tensor::Tensor;

pub const MAX_HEAD_DIM: i64 = 576;
pub const MAX_SPLITS: u32 = 1024;
/// The most keys, and queries times heads, in one sequence: kernels count them in 32 bits.
pub const MAX_LENGTH: i64 = 1 << 30;

/// What a plan's runs may use.
#[derive(Clone, Copy, Debug, Default)]
pub struct Features {
    pub causal: bool,
    pub window: bool,
    pub kv_lens: bool,
    pub q_offsets: bool,
    pub q_lens: bool,
    /// These three are the storage of every run.
    pub q_starts: bool,
    pub kv_starts: bool,
    pub paged: bool,
    pub softcap: bool,
    pub alibi: bool,
    pub bias: bool,
    pub sinks: bool,
    pub batch_invariant: bool,
    pub block_scales: bool,
    pub amax: bool,
    /// Every run's batch and lengths equal the bounds.
    pub fixed_shape: bool,
}

impl Features {
    /// Whether a score may be more than a scaled product.
    pub fn adjusts_scores(self) -> bool {
        self.softcap || self.alibi || self.bias
    }
}

/// A description. Only `validated` makes one fit for a plan.
#[derive(Clone, Debug)]
pub struct Attention {
    pub q_dtype: DType,
    pub kv_dtype: DType,
    pub out_dtype: DType,
    pub heads: i64,
    pub kv_heads: i64,
    pub head_dim: i64,
    pub value_dim: i64,
    pub features: Features,
    pub forced: Forced,
    /// Present in a description that was reopened from a stored choice.
    pub origin: Option<Origin>,
    pub max_batch: Bound,
    pub max_q_len: Bound,
    pub max_kv_len: Bound,
}

impl Attention {
    pub fn validated(self) -> Result<Self> {
        let Self { heads, kv_heads, .. } = self;
        self.check_types()?;
        ensure!((1..=MAX_LENGTH).contains(&heads), "heads is {heads}, but must be from 1 to 2^30");
        ensure!(
            kv_heads > 0 && heads % kv_heads == 0,
            "kv_heads: k has {kv_heads} heads, which does not divide q's {heads}"
        );
        check_head_dim("head_dim", self.head_dim)?;
        check_head_dim("value_dim", self.value_dim)?;
        if let Some(splits) = self.forced.splits {
            ensure!(
                Unsupported: splits <= MAX_SPLITS,
                "splits is {splits}, but at most {MAX_SPLITS} can be forced"
            );
        }
        let most = |bound: Bound| bound.most().unwrap_or(1);
        self.check_lengths("max_", most(self.max_q_len), most(self.max_kv_len))?;
        self.fixed_shape()?;
        ensure!(
            !(self.features.kv_starts && self.features.paged),
            "kv_starts and page_table are both given, but keys are packed or paged, not both"
        );
        self.check_roster()?;
        Ok(self)
    }

    fn check_types(&self) -> Result<()> {
        let Self { q_dtype, kv_dtype, out_dtype, .. } = *self;
        for (field, dtype) in [("q_dtype", q_dtype), ("out_dtype", out_dtype)] {
            ensure!(
                Unsupported: check_float(field, dtype).is_ok() || (dtype.is_float8() && kv_dtype.is_float8()),
                "{field} is {dtype}, but must be float32, float16 or bfloat16, or beside 8-bit keys \
                 float8_e4m3fn or float8_e5m2"
            );
        }
        if !kv_dtype.is_float8() {
            ensure!(
                Unsupported: kv_dtype == q_dtype,
                "kv_dtype is {kv_dtype}, but k and v must be of 8 bits or have q's type, {q_dtype}"
            );
            ensure!(
                !self.features.block_scales,
                "features has RADDLE_ATTENTION_BLOCK_SCALES, but k is {kv_dtype}"
            );
        }
        Ok(())
    }

    /// Query heads that share one KV head.
    pub fn group(&self) -> i64 {
        self.heads / self.kv_heads
    }

    /// Rows of the output: one for each query head of each query.
    pub fn rows(&self, shape: Shape) -> i64 {
        let batch = if self.features.q_starts { 1 } else { shape.batch };
        batch.saturating_mul(shape.q_len).saturating_mul(self.heads)
    }

    /// The shape of every run, for a plan that promises one.
    pub fn fixed_shape(&self) -> Result<Option<Shape>> {
        if !self.features.fixed_shape {
            return Ok(None);
        }
        let purpose = "RADDLE_ATTENTION_FIXED_SHAPE";
        Ok(Some(Shape {
            batch: self.max_batch.required(purpose)?,
            q_len: self.max_q_len.required(purpose)?,
            kv_len: self.max_kv_len.required(purpose)?,
        }))
    }

    pub fn scale(&self, args: &AttentionArgs) -> f32 {
        args.scale.unwrap_or_else(|| (self.head_dim as f64).sqrt().recip()) as f32
    }

    pub fn mask(&self, args: &AttentionArgs) -> Mask {
        Mask::new(self.features.causal, args.window_left, args.window_right)
    }

    /// `prefix` makes the names those of the bounds.
    fn check_lengths(&self, prefix: &str, q_len: i64, kv_len: i64) -> Result<()> {
        let heads = self.heads;
        ensure!(Unsupported: kv_len <= MAX_LENGTH, "{prefix}kv_len is {kv_len}, but at most 2^30 is supported");
        ensure!(
            Unsupported: q_len <= MAX_LENGTH / heads,
            "{prefix}q_len is {q_len} with {heads} heads, but their product may be at most 2^30"
        );
        Ok(())
    }

    fn check_bounds(&self, shape: Shape) -> Result<()> {
        self.max_batch.check("the batch", shape.batch)?;
        self.max_q_len.check("q's length", shape.q_len)?;
        self.max_kv_len.check("k's length", shape.kv_len)?;
        if let Some(fixed) = self.fixed_shape()? {
            ensure!(shape == fixed, "q and k have {shape:?}, but the plan is fixed to {fixed:?}");
        }
        self.check_lengths("", shape.q_len, shape.kv_len)
    }
}

impl Operation for Attention {
    type Args = AttentionArgs;

    fn check(&self, args: &AttentionArgs) -> Result<()> {
        args.check_features(self.features)?;
        let shape = args.shape()?;
        args.check_tensors(self, shape)?;
        self.check_bounds(shape)?;
        args.check_scalars()?;
        self.check_stored_window(args)
    }

    fn inputs(args: &AttentionArgs) -> impl Iterator<Item = &Tensor> {
        let AttentionArgs { kv_lens, q_offsets, q_lens, q_starts, kv_starts, page_table, .. } =
            args;
        let [q, k, v, out] = args.scales.each_ref().map(|scale| &scale.tensor);
        let AttentionArgs { alibi, bias, sinks, .. } = args;
        let optional = [
            kv_lens, q_offsets, q_lens, q_starts, kv_starts, page_table, alibi, bias, sinks, q, k,
            v, out,
        ];
        [&args.q, &args.k, &args.v]
            .into_iter()
            .chain(optional.into_iter().filter_map(Option::as_ref))
    }

    fn outputs(args: &AttentionArgs) -> impl Iterator<Item = &Tensor> {
        [&args.out].into_iter().chain(&args.lse).chain(&args.amax)
    }
}

pub const OUT_AXES: &str = "batch, q_len, heads, value_dim";

pub(super) fn check_head_dim(field: &str, size: i64) -> Result<()> {
    ensure!(size > 0, "{field} is {size}, but must be from 1 to {MAX_HEAD_DIM}");
    ensure!(Unsupported: size <= MAX_HEAD_DIM, "{field} is {size}, but must be from 1 to {MAX_HEAD_DIM}");
    Ok(())
}

#[cfg(test)]
impl Attention {
    /// An unbounded bf16 description with no features.
    pub fn example(heads: i64, kv_heads: i64, head_dim: i64) -> Self {
        let unbounded = Bound::new("bound", 0).unwrap();
        Self {
            q_dtype: DType::BF16,
            kv_dtype: DType::BF16,
            out_dtype: DType::BF16,
            heads,
            kv_heads,
            head_dim,
            value_dim: head_dim,
            features: Features::default(),
            forced: Forced::default(),
            origin: None,
            max_batch: unbounded,
            max_q_len: unbounded,
            max_kv_len: unbounded,
        }
    }
}
