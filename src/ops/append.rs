//! Appending new keys and values to a padded or paged cache.

use super::attention::MAX_LENGTH;
use super::attention::storage::{Layout, check_paged, check_per_sequence, paged_length};
use super::float8::Scale;
use super::{Operation, check_float};
use crate::dtype::DType;
use crate::error::{Result, ensure};
use crate::tensor::Tensor;

/// A description. Only `validated` makes one fit for a plan.
#[derive(Clone, Debug)]
pub struct Append {
    pub dtype: DType,
    pub cache_dtype: DType,
}

#[derive(Default)]
pub struct AppendArgs {
    /// (batch, tokens, kv_heads, _), or packed without the batch.
    pub k: Tensor,
    pub v: Option<Tensor>,
    /// (batch, kv_len, kv_heads, _), or (pages, page_size, kv_heads, _)
    pub k_cache: Tensor,
    pub v_cache: Option<Tensor>,
    /// (batch). It is always given.
    pub kv_lens: Option<Tensor>,
    pub page_table: Option<Tensor>,
    pub new_lens: Option<Tensor>,
    pub new_starts: Option<Tensor>,
    /// Of the two caches, where the tokens are quantised. Those of blocks are written.
    pub scales: [Scale; 2],
    /// The lengths count the new tokens already, and are only read.
    pub is_counted: bool,
}

impl Append {
    pub fn validated(self) -> Result<Self> {
        let Self { dtype, cache_dtype } = self;
        if !(dtype.is_float8() || dtype == DType::E8M0) || self.quantises() {
            check_float("dtype", dtype)?;
        }
        ensure!(
            Unsupported: !self.quantises() || cache_dtype.is_float8(),
            "cache_dtype is {cache_dtype}, but must be float8_e4m3fn, float8_e5m2, or the tokens' {dtype}"
        );
        Ok(self)
    }

    pub fn quantises(&self) -> bool {
        self.dtype != self.cache_dtype
    }
}

impl AppendArgs {
    pub fn batch(&self) -> i64 {
        self.kv_lens.iter().flat_map(Tensor::shape).product()
    }

    /// The new tokens and their cache: of K, and of V if it is given.
    pub fn sides(&self) -> impl Iterator<Item = (&Tensor, &Tensor)> {
        [(&self.k, &self.k_cache)].into_iter().chain(self.v.as_ref().zip(self.v_cache.as_ref()))
    }

    /// Of the new tokens and of the cache, once the ranks have been checked.
    pub fn layouts(&self) -> Result<[Layout<'_>; 2]> {
        let (tokens, mut keys) = (self.k.lifted_shape::<4>()[1], self.k_cache.shape()[1]);
        if let Some(table) = &self.page_table {
            keys = paged_length(table, keys)?;
        }
        Ok([
            Layout {
                lens: &self.new_lens,
                starts: &self.new_starts,
                length: tokens,
                longest: tokens,
            },
            Layout { lens: &self.kv_lens, starts: &None, length: keys, longest: keys },
        ])
    }
}

impl Operation for Append {
    type Args = AppendArgs;

    fn check(&self, args: &AppendArgs) -> Result<()> {
        ensure!(
            args.v.is_some() == args.v_cache.is_some(),
            "v and v_cache go together, but one is missing"
        );
        let is_packed = args.new_starts.is_some();
        let new_axes =
            if is_packed { "total, kv_heads, size" } else { "batch, tokens, kv_heads, size" };
        let cache_axes = match args.page_table {
            Some(_) => "pages, page_size, kv_heads, size",
            None => "batch, kv_len, kv_heads, size",
        };
        let [_, keys, kv_heads, _] = args.k_cache.dims(cache_axes)?;
        let (batch, tokens) = match &args.new_starts {
            Some(starts) => {
                ((starts.dims::<1>("batch + 1")?[0] - 1).max(0), args.k.dims::<3>(new_axes)?[0])
            }
            None => args.k.dims::<4>(new_axes).map(|[batch, tokens, ..]| (batch, tokens))?,
        };
        check_per_sequence(batch, &[&args.kv_lens, &args.new_lens], &[&args.new_starts])?;
        let [outer, keys] = match &args.page_table {
            Some(table) => table
                .dims::<2>("batch, max_pages")
                .and_then(|_| check_paged(table, &args.k_cache, batch))?,
            None => [batch, keys],
        };
        for (new, cache) in args.sides() {
            let [.., size] = cache.dims::<4>(cache_axes)?;
            new.expect_dtype(self.dtype)?;
            cache.expect_dtype(self.cache_dtype)?;
            cache.expect_shape(&[outer, keys, kv_heads, size], cache_axes)?;
            new.expect_shape(&[batch, tokens, kv_heads, size][usize::from(is_packed)..], new_axes)?;
            ensure!(
                Unsupported: [batch, keys, size, tokens.saturating_mul(kv_heads)].iter().all(|&n| n <= MAX_LENGTH),
                "{} and {} are too large: the batch, kv_len, the head size, and the tokens times \
                 kv_heads may each be at most 2^30", new.name, cache.name
            );
        }
        for (scale, cache) in args.scales.iter().zip([Some(&args.k_cache), args.v_cache.as_ref()]) {
            let name = scale.name;
            ensure!(
                !scale.is_given() || (self.quantises() && cache.is_some()),
                "{name} or {name}s is given, but there are no such tokens to quantise"
            );
            cache.map_or(Ok(()), |cache| scale.check(cache, [batch, kv_heads], &[1]))?;
        }
        Ok(())
    }

    fn inputs(args: &AppendArgs) -> impl Iterator<Item = &Tensor> {
        let optional = [&args.v, &args.page_table, &args.new_lens, &args.new_starts];
        let lengths = args.kv_lens.iter().filter(|_| args.is_counted);
        [&args.k]
            .into_iter()
            .chain(optional.into_iter().flatten())
            .chain(lengths)
            .chain(args.scales.iter().flat_map(Scale::per_head))
    }

    fn outputs(args: &AppendArgs) -> impl Iterator<Item = &Tensor> {
        let lengths = args.kv_lens.iter().filter(|_| !args.is_counted);
        [&args.k_cache]
            .into_iter()
            .chain(&args.v_cache)
            .chain(lengths)
            .chain(args.scales.iter().flat_map(Scale::blocks))
    }
}
