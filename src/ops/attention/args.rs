//! A run's arguments, and what the host can check of them.

use super::storage::{Layout, check_paged, check_per_sequence, paged_length};
use super::{Attention, Features};
use crate::dtype::DType;
use crate::error::{Result, ensure};
use crate::ops::check_float;
use crate::ops::float8::Scale;
use crate::tensor::Tensor;

/// The largest size of a host `q_offset`, so that positions never overflow.
const MAX_OFFSET: u64 = 1 << 60;

#[derive(Clone, Default)]
pub struct AttentionArgs {
    /// (batch, q_len, heads, head_dim). A packed tensor has no batch.
    pub q: Tensor,
    /// (batch, kv_len, kv_heads, head_dim), or (pages, page_size, kv_heads, head_dim)
    pub k: Tensor,
    pub v: Tensor,
    pub out: Tensor,
    /// (batch, heads, q_len)
    pub lse: Option<Tensor>,
    /// Each (batch)
    pub kv_lens: Option<Tensor>,
    pub q_offsets: Option<Tensor>,
    pub q_lens: Option<Tensor>,
    /// Each (batch + 1)
    pub q_starts: Option<Tensor>,
    pub kv_starts: Option<Tensor>,
    /// (batch, max_pages)
    pub page_table: Option<Tensor>,
    /// Each (heads)
    pub alibi: Option<Tensor>,
    pub sinks: Option<Tensor>,
    /// Broadcasts to (batch, heads, q_len, kv_len).
    pub bias: Option<Tensor>,
    /// Of Q, K, V and the output.
    pub scales: [Scale; 4],
    /// One float32.
    pub amax: Option<Tensor>,
    pub scale: Option<f64>,
    /// 0 is none.
    pub softcap: f64,
    pub q_offset: Option<i64>,
    pub window_left: Option<i64>,
    pub window_right: Option<i64>,
}

/// The sizes that may change from run to run. A packed tensor's length is its total, and a paged
/// one's is what a row of the page table can hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    pub batch: i64,
    pub q_len: i64,
    pub kv_len: i64,
}

impl AttentionArgs {
    /// The names of the axes of a tensor on one `side`, which end in `last`.
    #[cold]
    fn axes(&self, side: usize, last: &str) -> String {
        let leading = match (self.is_packed(side), side, &self.page_table) {
            (true, ..) => "total",
            (_, 0, _) => "batch, q_len",
            (.., Some(_)) => "pages, page_size",
            (.., None) => "batch, kv_len",
        };
        format!("{leading}, {last}")
    }

    /// The four lengths of each of Q, K and V. A packed tensor has a batch of 1.
    #[inline]
    pub fn dims(&self) -> Result<[[i64; 4]; 3]> {
        Ok([
            self.dims_of(&self.q, 0, "heads, head_dim")?,
            self.dims_of(&self.k, 1, "kv_heads, head_dim")?,
            self.dims_of(&self.v, 1, "kv_heads, value_dim")?,
        ])
    }

    /// A `side` is 0 for the queries and 1 for the keys.
    #[inline(always)]
    fn is_packed(&self, side: usize) -> bool {
        [&self.q_starts, &self.kv_starts][side].is_some()
    }

    /// `last` names the tensor's last two axes.
    #[inline(always)]
    fn dims_of(&self, tensor: &Tensor, side: usize, last: &str) -> Result<[i64; 4]> {
        match (tensor.shape(), self.is_packed(side)) {
            (&[total, heads, dim], true) => Ok([1, total, heads, dim]),
            (&[outer, length, heads, dim], false) => Ok([outer, length, heads, dim]),
            (_, is_packed) => {
                Err(tensor.wrong_rank(4 - usize::from(is_packed), &self.axes(side, last)))
            }
        }
    }

    /// A packed tensor lacks the first of `dims`.
    #[inline(always)]
    fn expect_dims(&self, tensor: &Tensor, dims: [i64; 4], side: usize, last: &str) -> Result<()> {
        let is_packed = self.is_packed(side);
        let fits = if is_packed { tensor.has_shape(&dims[1..]) } else { tensor.has_shape(&dims) };
        if fits {
            return Ok(());
        }
        Err(tensor.wrong_shape(&dims[usize::from(is_packed)..], &self.axes(side, last)))
    }

    #[inline]
    pub fn shape(&self) -> Result<Shape> {
        let [[mut batch, q_len, _, _], [_, mut kv_len, _, _], _] = self.dims()?;
        if let Some(starts) = &self.q_starts {
            batch = (starts.dims::<1>("batch + 1")?[0] - 1).max(0);
        }
        if let Some(table) = &self.page_table {
            kv_len = paged_length(table, kv_len)?;
        }
        Ok(Shape { batch, q_len, kv_len })
    }

    /// Whether only the device knows how many keys each sequence has.
    pub fn is_ragged(&self) -> bool {
        self.kv_lens.is_some() || self.kv_starts.is_some()
    }

    #[inline]
    pub fn has_block_scales(&self) -> bool {
        self.scales.iter().any(|scale| scale.blocks().is_some())
    }

    /// Of the queries and of the keys. No sequence may be longer than the bias.
    #[inline]
    pub fn layouts(&self, shape: Shape) -> [Layout<'_>; 2] {
        let layout = |lens, starts, length: i64, from_last: usize| {
            let biased = self.bias.iter().flat_map(|bias| bias.shape().iter().rev().nth(from_last));
            let longest = biased.filter(|&&size| size != 1).fold(length, |a, &b| a.min(b));
            Layout { lens, starts, length, longest }
        };
        [
            layout(&self.q_lens, &self.q_starts, shape.q_len, 1),
            layout(&self.kv_lens, &self.kv_starts, shape.kv_len, 0),
        ]
    }

    /// What a plan for these arguments needs.
    #[inline]
    pub fn features(&self) -> Features {
        Features {
            window: self.window_left.or(self.window_right).is_some(),
            kv_lens: self.kv_lens.is_some(),
            q_offsets: self.q_offsets.is_some(),
            q_lens: self.q_lens.is_some(),
            q_starts: self.q_starts.is_some(),
            kv_starts: self.kv_starts.is_some(),
            paged: self.page_table.is_some(),
            softcap: self.softcap != 0.0,
            alibi: self.alibi.is_some(),
            bias: self.bias.is_some(),
            sinks: self.sinks.is_some(),
            block_scales: self.has_block_scales(),
            amax: self.amax.is_some(),
            ..Features::default()
        }
    }

    pub(super) fn check_features(&self, on: Features) -> Result<()> {
        let used = self.features();
        let storage = |f: Features| [f.q_starts, f.kv_starts, f.paged];
        let optional = |f: Features| {
            let Features {
                kv_lens, q_offsets, q_lens, window, softcap, alibi, bias, sinks, ..
            } = f;
            [
                kv_lens,
                q_offsets,
                q_lens,
                window,
                softcap,
                alibi,
                bias,
                sinks,
                f.block_scales,
                f.amax,
            ]
        };
        let is_allowed = optional(used).into_iter().zip(optional(on)).all(|(used, on)| on || !used);
        if !is_allowed || storage(used) != storage(on) {
            self.name_the_feature(used, on)?;
        }
        ensure!(used.kv_lens || !used.paged, "kv_lens is missing, but page_table needs it");
        Ok(())
    }

    #[cold]
    fn name_the_feature(&self, used: Features, on: Features) -> Result<()> {
        let window = if self.window_left.is_some() { "window_left" } else { "window_right" };
        let storage = [
            ("q_starts", used.q_starts, on.q_starts, "Q_STARTS"),
            ("kv_starts", used.kv_starts, on.kv_starts, "KV_STARTS"),
            ("page_table", used.paged, on.paged, "PAGED"),
        ];
        for &(field, given, needed, feature) in &storage {
            ensure!(
                given || !needed,
                "{field} is missing, but the plan's features have RADDLE_ATTENTION_{feature}"
            );
        }
        let optional = [
            ("kv_lens", used.kv_lens, on.kv_lens, "KV_LENS"),
            ("q_offsets", used.q_offsets, on.q_offsets, "Q_OFFSETS"),
            ("q_lens", used.q_lens, on.q_lens, "Q_LENS"),
            (window, used.window, on.window, "WINDOW"),
            ("softcap", used.softcap, on.softcap, "SOFTCAP"),
            ("alibi", used.alibi, on.alibi, "ALIBI"),
            ("bias", used.bias, on.bias, "BIAS"),
            ("sinks", used.sinks, on.sinks, "SINKS"),
            ("a scale of type float8_e8m0fnu", used.block_scales, on.block_scales, "BLOCK_SCALES"),
            ("amax", used.amax, on.amax, "AMAX"),
        ];
        for &(field, given, allowed, feature) in storage.iter().chain(&optional) {
            ensure!(
                allowed || !given,
                "{field} is given, but the plan's features lack RADDLE_ATTENTION_{feature}"
            );
        }
        Ok(())
    }

    pub(super) fn check_tensors(&self, op: &Attention, shape: Shape) -> Result<()> {
        let Attention { heads, kv_heads, head_dim, value_dim, .. } = *op;
        let Shape { batch, q_len, kv_len } = shape;
        self.q.expect_dtype(op.q_dtype)?;
        self.k.expect_dtype(op.kv_dtype)?;
        self.v.expect_dtype(op.kv_dtype)?;
        self.out.expect_dtype(op.out_dtype)?;
        let [outer, keys] = match &self.page_table {
            Some(table) => check_paged(table, &self.k, batch)?,
            None => [batch, kv_len],
        };
        let (packed_q, packed_kv) = (self.q_starts.is_some(), self.kv_starts.is_some());
        self.expect_dims(&self.q, [batch, q_len, heads, head_dim], 0, "heads, head_dim")?;
        self.expect_dims(&self.k, [outer, keys, kv_heads, head_dim], 1, "kv_heads, head_dim")?;
        self.expect_dims(&self.v, [outer, keys, kv_heads, value_dim], 1, "kv_heads, value_dim")?;
        self.expect_dims(&self.out, [batch, q_len, heads, value_dim], 0, "heads, value_dim")?;
        if let Some(lse) = &self.lse {
            lse.expect_dtype(DType::F32)?;
            let axes = if packed_q { "heads, total" } else { "batch, heads, q_len" };
            lse.expect_shape(&[batch, heads, q_len][usize::from(packed_q)..], axes)?;
        }
        let lengths = [&self.kv_lens, &self.q_offsets, &self.q_lens];
        check_per_sequence(batch, &lengths, &[&self.q_starts, &self.kv_starts])?;
        for per_head in self.alibi.iter().chain(&self.sinks) {
            check_float(per_head.name.0, per_head.dtype)?;
            per_head.expect_shape(&[heads], "heads")?;
        }
        // V's blocks may also run along the keys, where those have an axis of their own.
        let v_axes: &[usize] = if packed_kv || self.page_table.is_some() { &[1] } else { &[1, 3] };
        let [q, k, v, out] = &self.scales;
        q.check(&self.q, [batch, kv_heads], &[1])?;
        k.check(&self.k, [batch, kv_heads], &[1])?;
        v.check(&self.v, [batch, kv_heads], v_axes)?;
        out.check(&self.out, [batch, kv_heads], &[])?;
        if let Some(amax) = &self.amax {
            amax.expect_dtype(DType::F32)?;
            amax.expect_shape(&[1][..amax.shape().len().min(1)], "one number")?;
        }
        self.bias.iter().try_for_each(|bias| self.check_bias(bias, [batch, heads, q_len, kv_len]))
    }

    /// Packed and paged storage has no one length, so there the bias may have any.
    fn check_bias(&self, bias: &Tensor, full: [i64; 4]) -> Result<()> {
        let (dtype, shape) = (bias.dtype, bias.shape());
        ensure!(
            Unsupported: dtype == DType::Bool || check_float("bias", dtype).is_ok(),
            "bias is {dtype}, but must be bool, float32, float16 or bfloat16"
        );
        let any_keys = self.kv_starts.is_some() || self.page_table.is_some();
        let axes = full.into_iter().zip([false, false, self.q_starts.is_some(), any_keys]);
        let mut pairs = shape.iter().rev().zip(axes.rev());
        ensure!(
            shape.len() <= 4
                && pairs.all(|(&own, (full, is_free))| own == 1 || own == full || is_free),
            "bias has shape {shape:?}, but must broadcast to {full:?}: (batch, heads, q_len, kv_len)"
        );
        Ok(())
    }

    pub(super) fn check_scalars(&self) -> Result<()> {
        if let Some(scale) = self.scale {
            ensure!(
                (scale as f32).is_finite(),
                "scale is {scale:?}, but must be finite in float32"
            );
        }
        let softcap = self.softcap;
        ensure!(
            softcap == 0.0 || (1e-30..=1e30).contains(&softcap),
            "softcap is {softcap:?}, but must be from 1e-30 to 1e30, or 0 for none"
        );
        if let Some(offset) = self.q_offset {
            ensure!(self.q_offsets.is_none(), "q_offset and q_offsets are both given: choose one");
            ensure!(
                offset.unsigned_abs() <= MAX_OFFSET,
                "q_offset is {offset}, but must be within ±2^60"
            );
        }
        for (field, side) in
            [("window_left", self.window_left), ("window_right", self.window_right)]
        {
            let side = side.unwrap_or(-1);
            ensure!(side >= -1, "{field} is {side}, but must be 0 or more, or -1 for no bound");
        }
        Ok(())
    }
}
