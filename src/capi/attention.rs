//! Attention.

use std::ffi::c_void;
use std::slice;

use super::boundary::{Growing, check_bits, check_reserved, destroy, optional, or_default};
use super::choice::{attention_kernel, order, raddle_choice, raddle_kernel, raddle_order};
use super::context::raddle_context;
use super::plans::{self, Handle};
use super::report::raddle_report;
use super::status::{raddle_error, raddle_status};
use super::tensor::{dtype, raddle_dtype, raddle_tensor};
use crate::backend::{Call, Context, Plan, Stream};
use crate::dtype::DType;
use crate::error::{Error, Result, ensure};
use crate::ops::Bound;
use crate::ops::attention::{Attention, AttentionArgs, Features, Shape};
use crate::ops::choice::{Forced, WORKSPACE_ALIGNMENT};
use crate::ops::stored::MAX_STORED_BYTES;

/// Bits of `raddle_attention_desc.features`. With this one, a query sees no key past its position.
pub const RADDLE_ATTENTION_CAUSAL: u32 = 1;
/// Runs may give `kv_lens`.
pub const RADDLE_ATTENTION_KV_LENS: u32 = 2;
/// Runs may give `q_offsets`.
pub const RADDLE_ATTENTION_Q_OFFSETS: u32 = 4;
/// Runs may give `window_left` and `window_right`.
pub const RADDLE_ATTENTION_WINDOW: u32 = 8;
/// Every run's batch and lengths equal the bounds, so the workspace covers that shape alone.
pub const RADDLE_ATTENTION_FIXED_SHAPE: u32 = 16;
/// Runs may give `q_lens`. It needs `max_batch`.
pub const RADDLE_ATTENTION_Q_LENS: u32 = 32;
/// Every run's queries are packed, with `q_starts`. It needs `max_batch`.
pub const RADDLE_ATTENTION_Q_STARTS: u32 = 64;
/// Every run's keys and values are packed, with `kv_starts`.
pub const RADDLE_ATTENTION_KV_STARTS: u32 = 128;
/// Every run's keys and values are in pages, with `page_table` and `kv_lens`.
pub const RADDLE_ATTENTION_PAGED: u32 = 256;
/// Runs may give `softcap`. This bit and the next two choose kernels that are slower for many
/// queries, whether or not a run uses them.
pub const RADDLE_ATTENTION_SOFTCAP: u32 = 512;
/// Runs may give `alibi`.
pub const RADDLE_ATTENTION_ALIBI: u32 = 1024;
/// Runs may give `bias`.
pub const RADDLE_ATTENTION_BIAS: u32 = 2048;
/// Runs may give `sinks`.
pub const RADDLE_ATTENTION_SINKS: u32 = 4096;
/// A sequence gives the same bits alone and in any batch. It needs `max_batch`.
pub const RADDLE_ATTENTION_BATCH_INVARIANT: u32 = 8192;
/// Runs may give E8M0 scales for blocks of 32 values: MXFP8.
pub const RADDLE_ATTENTION_BLOCK_SCALES: u32 = 16384;
/// Runs may give `amax`. It chooses the kernels that `RADDLE_ATTENTION_SOFTCAP` does.
pub const RADDLE_ATTENTION_AMAX: u32 = 32768;

/// Bits of `raddle_attention_args.present`.
pub const RADDLE_ATTENTION_HAS_SCALE: u32 = 1;
pub const RADDLE_ATTENTION_HAS_Q_OFFSET: u32 = 2;
pub const RADDLE_ATTENTION_HAS_WINDOW_LEFT: u32 = 4;
pub const RADDLE_ATTENTION_HAS_WINDOW_RIGHT: u32 = 8;
pub const RADDLE_ATTENTION_HAS_Q_SCALE: u32 = 16;
pub const RADDLE_ATTENTION_HAS_K_SCALE: u32 = 32;
pub const RADDLE_ATTENTION_HAS_V_SCALE: u32 = 64;
pub const RADDLE_ATTENTION_HAS_OUT_SCALE: u32 = 128;

/// What became of a description's `stored_choice`.
pub type raddle_stored_state = u32;
/// The description had none.
pub const RADDLE_STORED_NONE: raddle_stored_state = 0;
/// Every run makes the stored choice.
pub const RADDLE_STORED_IN_USE: raddle_stored_state = 1;
/// This release lacks its kernel, tile or order, so runs make the automatic choice. Tune again.
pub const RADDLE_STORED_RETIRED: raddle_stored_state = 2;

/// A plan for attention. It never changes, and threads may share it.
pub struct raddle_attention(pub(super) Plan<Attention>);

#[repr(C)]
#[derive(Clone, Copy)]
pub struct raddle_attention_desc {
    pub struct_size: u32,
    /// `RADDLE_ATTENTION_CAUSAL` and the bits that follow it.
    pub features: u32,
    /// float32, float16 or bfloat16. Beside 8-bit keys it may be an 8-bit float too.
    pub q_dtype: raddle_dtype,
    /// float8_e4m3fn, float8_e5m2, or `q_dtype`, which 0 is.
    pub kv_dtype: raddle_dtype,
    /// Any type that `q_dtype` may be. 0 is `q_dtype`, or bfloat16 if that has 8 bits.
    pub out_dtype: raddle_dtype,
    /// Forces a kernel. A run that it cannot take is refused.
    pub kernel: raddle_kernel,
    /// Forces the keys into this many chunks, up to 1024. 0 lets each run choose.
    /// More than 1 needs `max_batch` and `max_q_len`.
    pub splits: u32,
    /// These force the fields of a `raddle_choice` that have the same names, and 0 lets each run
    /// choose. A forced `splits` splits every tile: only a stored choice sets `whole_tiles`.
    pub tile_rows: u32,
    pub tile_columns: u32,
    pub order: raddle_order,
    /// More than 1 merges that many splits on chip, so `splits` is 0 or the same.
    pub cluster_size: u32,
    pub reserved: u32,
    pub heads: i64,
    /// Divides `heads`. Query head h reads KV head h / (heads / kv_heads). 0 is `heads`.
    pub kv_heads: i64,
    /// 1 to 576.
    pub head_dim: i64,
    /// 1 to 576. 0 is `head_dim`.
    pub value_dim: i64,
    /// Bounds on a run's tensors. 0 is no bound. Loose ones cost no speed. A packed tensor's length
    /// is its total, and that of paged keys is max_pages * page_size.
    pub max_batch: i64,
    pub max_q_len: i64,
    pub max_kv_len: i64,
    /// Optional: what `raddle_attention_store_candidate` wrote, at any alignment. It is not read
    /// after the call. The plan is fixed to its shape and window, and makes its choice. Bounds are
    /// 0 or that shape, nothing is forced, and the rest is as it was when the choice was stored.
    pub stored_choice: *const c_void,
    pub stored_choice_bytes: u64,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct raddle_attention_args {
    pub struct_size: u32,
    /// `RADDLE_ATTENTION_HAS_*`, for each optional scalar that is given.
    pub present: u32,
    /// (batch, q_len, heads, head_dim), or with `q_starts` (total, heads, head_dim).
    pub q: raddle_tensor,
    /// (batch, kv_len, kv_heads, head_dim); with `kv_starts` (total, kv_heads, head_dim); with
    /// `page_table` (pages, page_size, kv_heads, head_dim).
    pub k: raddle_tensor,
    /// As `k`, with value_dim last. It may be a view of `k`.
    pub v: raddle_tensor,
    /// As `q`, with value_dim last. A query that sees no key gets zeros.
    pub out: raddle_tensor,
    /// Optional: (batch, heads, q_len), or with `q_starts` (heads, total), float32. Gets the natural
    /// log of each row's sum of exp(score), which is -infinity with no key and no sink.
    pub lse: raddle_tensor,
    /// Optional: (batch), int32, each from 0 to what its storage holds. Keys past a length are never
    /// read.
    pub kv_lens: raddle_tensor,
    /// Optional: (batch), int32. A `q_offset` for each sequence.
    pub q_offsets: raddle_tensor,
    /// Optional: (batch), int32. Queries past a length are not read, and see no key.
    pub q_lens: raddle_tensor,
    /// Optional: (batch + 1), int32, rising. Sequence b has the rows from entry b up to entry b + 1.
    /// Rows of `out` and `lse` that no sequence has are not written.
    pub q_starts: raddle_tensor,
    /// Optional: the same for `k` and `v`.
    pub kv_starts: raddle_tensor,
    /// Optional: (batch, max_pages), int32. Key j of sequence b is in page [b, j / page_size]. Only
    /// the entries of keys that some query sees are read.
    pub page_table: raddle_tensor,
    /// Optional: (heads), of a float type. slope * |position - key| is taken off each score.
    pub alibi: raddle_tensor,
    /// Optional: broadcasts to (batch, heads, q_len, kv_len). Floats are added to the scores, and
    /// bool keeps a key where true. Queries and keys count from their sequence's first.
    pub bias: raddle_tensor,
    /// Optional: (heads), of a float type. One more score in each softmax, which has no value.
    pub sinks: raddle_tensor,
    /// Optional, for tensors of 8-bit floats, whose values are what they store times their scale.
    /// Each is float32 that broadcasts to (batch, kv_heads). The first three may instead be E8M0, in
    /// their tensor's shape with one for each 32 of its last axis, or in a padded `v` of its keys.
    pub q_scales: raddle_tensor,
    pub k_scales: raddle_tensor,
    pub v_scales: raddle_tensor,
    pub out_scales: raddle_tensor,
    /// Optional: one float32. Gets the largest magnitude in `out`, before its scale and rounding.
    pub amax: raddle_tensor,
    /// Optional: multiplies each product of a query and a key. The default is 1 / sqrt(head_dim).
    pub scale: f64,
    /// Unless 0, a scaled product s becomes softcap * tanh(s / softcap).
    pub softcap: f64,
    /// Optional: query i sits at position i + q_offset. The default is each sequence's own keys
    /// minus its queries, which puts the last query on the last key.
    pub q_offset: i64,
    /// Optional: the query at position p sees keys p - window_left to p + window_right, inclusive.
    /// -1, the default, is no bound.
    pub window_left: i64,
    pub window_right: i64,
    /// Optional: one positive scale for a whole tensor, in place of `q_scales` and so on. The default
    /// is 1.
    pub q_scale: f64,
    pub k_scale: f64,
    pub v_scale: f64,
    pub out_scale: f64,
    /// Scratch on the device, which may hold anything. No two runs may use it at once.
    pub workspace: *mut c_void,
    pub workspace_bytes: u64,
    /// Optional.
    pub report: *mut raddle_report,
    /// Any number. The report gives it back with a bad sequence.
    pub tag: u32,
    pub reserved: u32,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct raddle_attention_info {
    pub struct_size: u32,
    pub workspace_alignment: u32,
    /// Covers every run within the bounds.
    pub workspace_bytes: u64,
    pub out_dtype: raddle_dtype,
    pub stored_state: raddle_stored_state,
}

// SAFETY: integers and a raw pointer, without padding.
unsafe impl Growing for raddle_attention_desc {
    const FIRST_SIZE: usize = 120;
}

// SAFETY: numbers and raw pointers, without padding.
unsafe impl Growing for raddle_attention_args {
    const FIRST_SIZE: usize = 3456;
}

// SAFETY: integers, without padding.
unsafe impl Growing for raddle_attention_info {
    const FIRST_SIZE: usize = 24;
}

/// The result is not yet validated, since a stored choice may supply its bounds.
impl TryFrom<raddle_attention_desc> for Attention {
    type Error = Error;

    fn try_from(desc: raddle_attention_desc) -> Result<Self> {
        check_reserved("desc", desc.reserved)?;
        check_bits("features", desc.features, 2 * RADDLE_ATTENTION_AMAX - 1)?;
        let has = |bit: u32| desc.features & bit != 0;
        let given = |count: u32| (count != 0).then_some(count);
        let q_dtype = dtype("q_dtype", desc.q_dtype)?;
        let usual_out = if q_dtype.is_float8() { DType::BF16 } else { q_dtype };
        Ok(Self {
            q_dtype,
            kv_dtype: dtype("kv_dtype", or_default(desc.kv_dtype, desc.q_dtype))?,
            out_dtype: dtype("out_dtype", or_default(desc.out_dtype, usual_out.code()))?,
            heads: desc.heads,
            kv_heads: or_default(desc.kv_heads, desc.heads),
            head_dim: desc.head_dim,
            value_dim: or_default(desc.value_dim, desc.head_dim),
            features: Features {
                causal: has(RADDLE_ATTENTION_CAUSAL),
                window: has(RADDLE_ATTENTION_WINDOW),
                kv_lens: has(RADDLE_ATTENTION_KV_LENS | RADDLE_ATTENTION_PAGED),
                q_offsets: has(RADDLE_ATTENTION_Q_OFFSETS),
                q_lens: has(RADDLE_ATTENTION_Q_LENS),
                q_starts: has(RADDLE_ATTENTION_Q_STARTS),
                kv_starts: has(RADDLE_ATTENTION_KV_STARTS),
                paged: has(RADDLE_ATTENTION_PAGED),
                softcap: has(RADDLE_ATTENTION_SOFTCAP),
                alibi: has(RADDLE_ATTENTION_ALIBI),
                bias: has(RADDLE_ATTENTION_BIAS),
                sinks: has(RADDLE_ATTENTION_SINKS),
                batch_invariant: has(RADDLE_ATTENTION_BATCH_INVARIANT),
                block_scales: has(RADDLE_ATTENTION_BLOCK_SCALES),
                amax: has(RADDLE_ATTENTION_AMAX),
                fixed_shape: has(RADDLE_ATTENTION_FIXED_SHAPE),
            },
            forced: Forced {
                kernel: attention_kernel(desc.kernel)?,
                tile_rows: given(desc.tile_rows),
                tile_columns: given(desc.tile_columns),
                order: order(desc.order)?,
                splits: given(desc.splits),
                whole_tiles: 0,
                cluster_size: given(desc.cluster_size),
            },
            origin: None,
            max_batch: Bound::new("max_batch", desc.max_batch)?,
            max_q_len: Bound::new("max_q_len", desc.max_q_len)?,
            max_kv_len: Bound::new("max_kv_len", desc.max_kv_len)?,
        })
    }
}

impl raddle_attention_desc {
    /// # Safety
    /// `stored_choice` is null, or holds `stored_choice_bytes` bytes.
    unsafe fn plan(self, context: &Context) -> Result<Plan<Attention>> {
        let (op, size) = (Attention::try_from(self)?, self.stored_choice_bytes);
        if self.stored_choice.is_null() {
            ensure!(size == 0, "stored_choice is null, but stored_choice_bytes is {size}");
            return Plan::new(context, op.validated()?);
        }
        ensure!(
            size <= MAX_STORED_BYTES,
            "stored_choice_bytes is {size}, but no stored choice has more than {MAX_STORED_BYTES}"
        );
        // SAFETY: the pointer is not null, so the caller vouches for the bytes.
        let stored = unsafe { slice::from_raw_parts(self.stored_choice.cast(), size as usize) };
        Plan::reopen(context, op, stored)
    }

    /// Fills each zero type, size and bound from the tensors, and allows the features in use.
    fn completed(self, args: &AttentionArgs) -> Result<Self> {
        let [[.., heads, head_dim], [.., kv_heads, _], [.., value_dim]] = args.dims()?;
        let (Shape { batch, q_len, kv_len }, used) = (args.shape()?, args.features());
        let bits = [
            (used.kv_lens, RADDLE_ATTENTION_KV_LENS),
            (used.q_offsets, RADDLE_ATTENTION_Q_OFFSETS),
            (used.window, RADDLE_ATTENTION_WINDOW),
            (used.q_lens, RADDLE_ATTENTION_Q_LENS),
            (used.q_starts, RADDLE_ATTENTION_Q_STARTS),
            (used.kv_starts, RADDLE_ATTENTION_KV_STARTS),
            (used.paged, RADDLE_ATTENTION_PAGED),
            (used.softcap, RADDLE_ATTENTION_SOFTCAP),
            (used.alibi, RADDLE_ATTENTION_ALIBI),
            (used.bias, RADDLE_ATTENTION_BIAS),
            (used.sinks, RADDLE_ATTENTION_SINKS),
            (used.block_scales, RADDLE_ATTENTION_BLOCK_SCALES),
            (used.amax, RADDLE_ATTENTION_AMAX),
        ];
        Ok(Self {
            features: bits
                .iter()
                .filter(|(on, _)| *on)
                .fold(self.features, |all, (_, bit)| all | bit),
            q_dtype: or_default(self.q_dtype, args.q.dtype.code()),
            kv_dtype: or_default(self.kv_dtype, args.k.dtype.code()),
            out_dtype: or_default(self.out_dtype, args.out.dtype.code()),
            heads: or_default(self.heads, heads),
            kv_heads: or_default(self.kv_heads, kv_heads),
            head_dim: or_default(self.head_dim, head_dim),
            value_dim: or_default(self.value_dim, value_dim),
            max_batch: or_default(self.max_batch, batch.max(1)),
            max_q_len: or_default(self.max_q_len, q_len.max(1)),
            max_kv_len: or_default(self.max_kv_len, kv_len.max(1)),
            ..self
        })
    }
}

impl Handle for raddle_attention {
    const NAME: &str = "attention";
    type Op = Attention;
    type Desc = raddle_attention_desc;
    type Args = raddle_attention_args;
    type Info = raddle_attention_info;

    unsafe fn new(context: &Context, desc: Self::Desc, _: Stream) -> Result<Self> {
        // SAFETY: the caller vouches for the stored choice.
        unsafe { desc.plan(context) }.map(Self)
    }

    unsafe fn read(args: &Self::Args, call: &mut Call<AttentionArgs>) -> Result<()> {
        check_reserved("args", args.reserved)?;
        check_bits("present", args.present, 2 * RADDLE_ATTENTION_HAS_OUT_SCALE - 1)?;
        call.take_workspace(args.workspace, args.workspace_bytes);
        call.take_report(args.report, args.tag);
        let (own, present) = (&mut call.args, args.present);
        let [q, k, v, out] = &mut own.scales;
        q.take_number("q_scale", args.q_scale, present, RADDLE_ATTENTION_HAS_Q_SCALE)?;
        k.take_number("k_scale", args.k_scale, present, RADDLE_ATTENTION_HAS_K_SCALE)?;
        v.take_number("v_scale", args.v_scale, present, RADDLE_ATTENTION_HAS_V_SCALE)?;
        out.take_number("out_scale", args.out_scale, present, RADDLE_ATTENTION_HAS_OUT_SCALE)?;
        let whole = |field, value: i64, bit| optional(field, value, present, bit);
        own.softcap = args.softcap;
        own.scale = optional("scale", args.scale, present, RADDLE_ATTENTION_HAS_SCALE)?;
        own.q_offset = whole("q_offset", args.q_offset, RADDLE_ATTENTION_HAS_Q_OFFSET)?;
        own.window_left = whole("window_left", args.window_left, RADDLE_ATTENTION_HAS_WINDOW_LEFT)?;
        own.window_right =
            whole("window_right", args.window_right, RADDLE_ATTENTION_HAS_WINDOW_RIGHT)?;
        args.q.fill(&mut own.q, "q")?;
        args.k.fill(&mut own.k, "k")?;
        args.v.fill(&mut own.v, "v")?;
        args.out.fill(&mut own.out, "out")?;
        args.lse.fill_optional(&mut own.lse, "lse")?;
        args.kv_lens.fill_optional(&mut own.kv_lens, "kv_lens")?;
        args.q_offsets.fill_optional(&mut own.q_offsets, "q_offsets")?;
        args.q_lens.fill_optional(&mut own.q_lens, "q_lens")?;
        args.q_starts.fill_optional(&mut own.q_starts, "q_starts")?;
        args.kv_starts.fill_optional(&mut own.kv_starts, "kv_starts")?;
        args.page_table.fill_optional(&mut own.page_table, "page_table")?;
        args.alibi.fill_optional(&mut own.alibi, "alibi")?;
        args.bias.fill_optional(&mut own.bias, "bias")?;
        args.sinks.fill_optional(&mut own.sinks, "sinks")?;
        args.amax.fill_optional(&mut own.amax, "amax")?;
        args.q_scales.fill_optional(&mut q.tensor, "q_scales")?;
        args.k_scales.fill_optional(&mut k.tensor, "k_scales")?;
        args.v_scales.fill_optional(&mut v.tensor, "v_scales")?;
        args.out_scales.fill_optional(&mut out.tensor, "out_scales")
    }

    fn completed(desc: Self::Desc, args: &AttentionArgs) -> Result<Self::Desc> {
        desc.completed(args)
    }

    fn plan(&self) -> &Plan<Attention> {
        &self.0
    }

    fn info(&self) -> Self::Info {
        raddle_attention_info {
            struct_size: 0,
            workspace_alignment: WORKSPACE_ALIGNMENT as u32,
            workspace_bytes: self.0.workspace_bytes(),
            out_dtype: self.0.op().out_dtype.code(),
            stored_state: match self.0.op().origin {
                None => RADDLE_STORED_NONE,
                Some(origin) if origin.retired => RADDLE_STORED_RETIRED,
                Some(_) => RADDLE_STORED_IN_USE,
            },
        }
    }
}

/// Validates `desc` and loads the kernels. It may block.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_attention_create(
    context: *const raddle_context,
    desc: *const raddle_attention_desc,
    attention: *mut *mut raddle_attention,
    error: *mut raddle_error,
) -> raddle_status {
    // SAFETY: the contract makes every pointer null or valid.
    unsafe { plans::create(context, desc, attention, error) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_attention_get_info(
    attention: *const raddle_attention,
    info: *mut raddle_attention_info,
    error: *mut raddle_error,
) -> raddle_status {
    // SAFETY: the contract makes every pointer null or valid.
    unsafe { plans::get_info(attention, info, error) }
}

/// Says how `args` would run. It reads no tensor's data, and needs no workspace.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_attention_get_choice(
    attention: *const raddle_attention,
    args: *const raddle_attention_args,
    choice: *mut raddle_choice,
    error: *mut raddle_error,
) -> raddle_status {
    // SAFETY: the contract makes every pointer null or valid.
    unsafe { plans::get_choice(attention, args, choice, error) }
}

/// Enqueues attention on `stream` and returns at once.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_attention_run(
    attention: *const raddle_attention,
    args: *const raddle_attention_args,
    stream: *mut c_void,
    error: *mut raddle_error,
) -> raddle_status {
    // SAFETY: the contract makes every pointer null or valid, and the memory that `args` names.
    unsafe { plans::run(attention, args, stream, error) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_attention_destroy(attention: *mut raddle_attention) {
    // SAFETY: the contract makes the handle null or live.
    unsafe { destroy(attention) }
}

/// Attends in one call: plans, finds scratch, runs, waits, and returns any bad sequence's error.
/// `desc` may be NULL. Its types, sizes and bounds, where zero, are taken from the tensors, and it
/// needs no feature bit for what `args` gives.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_attend(
    context: *const raddle_context,
    desc: *const raddle_attention_desc,
    args: *const raddle_attention_args,
    stream: *mut c_void,
    error: *mut raddle_error,
) -> raddle_status {
    // SAFETY: the contract makes every pointer null or valid, and the memory that `args` names.
    unsafe { plans::one_call::<raddle_attention>(context, desc, args, stream, error) }
}
