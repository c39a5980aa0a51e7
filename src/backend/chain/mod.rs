//! A chain on any back end: its layers' runs, one after another, in one arena.

mod arena;
mod kept;

use self::arena::Arena;
use self::kept::{Keeper, Kept};
use super::device::{Executor, Loan};
use super::{Context, Plan, Runnable, Stream};
use crate::dtype::DType;
use crate::error::Result;
use crate::ops::Bound;
use crate::ops::choice::{Choice, WORKSPACE_ALIGNMENT};
use crate::ops::int8::{
    Chain, ChainArgs, Layer, Linear, LinearArgs, Pack, PackArgs, Quantise, QuantiseArgs, Rule,
    in_layer, is_byte, padded_width,
};
use crate::tensor::Tensor;

/// The executors of a chain's steps. One serves every description of its operation.
struct Steps {
    context: Context,
    linear: Box<dyn Executor<Linear>>,
    quantise: Box<dyn Executor<Quantise>>,
    pack: Box<dyn Executor<Pack>>,
    arena: Arena,
    _kept: Kept,
}

fn quantiser(input_dtype: DType, out_dtype: DType) -> Quantise {
    Quantise { rule: Rule::Given, input_dtype, out_dtype, max_rows: Bound::NONE }
}

impl Plan<Chain> {
    /// Packs the weights and copies the vectors, once `stream` has passed its work. It waits.
    ///
    /// # Safety
    /// The chain has a layer, its tensors are valid memory, and `stream` is 0 or live.
    pub unsafe fn chained(context: &Context, mut chain: Chain, stream: Stream) -> Result<Self> {
        // SAFETY: the caller vouches for the stream.
        unsafe { context.device().check_can_wait(stream) }?;
        let linear = chain.first().executor(context)?;
        let mut keeper = Keeper { context, stream, kept: Kept::default() };
        let mut scratch_bytes = 0;
        for (number, (op, layer)) in chain.layers.iter_mut().enumerate() {
            // SAFETY: the caller vouches for the stream and the tensors.
            *layer = in_layer(number, unsafe { keeper.layer(op, layer) })?;
            scratch_bytes = linear.workspace_bytes(op)?.max(scratch_bytes);
        }
        let steps = Steps {
            context: context.clone(),
            linear,
            quantise: quantiser(DType::F32, DType::I8).executor(context)?,
            pack: Pack.executor(context)?,
            arena: Arena::new(&chain, scratch_bytes),
            _kept: keeper.kept,
        };
        Self::with_executor(context, chain, Box::new(steps))
    }
}

/// Enqueues one step.
///
/// # Safety
/// As for `Executor::run`, but the outputs may be empty.
unsafe fn step<Op: Runnable>(
    executor: &dyn Executor<Op>,
    op: &Op,
    args: &Op::Args,
    loan: Loan,
) -> Result<()> {
    // SAFETY: the choice is the executor's own, and the caller vouches for the rest.
    unsafe { executor.enqueue(op, args, executor.choose(op, args)?, loan) }
}

impl Steps {
    /// Where layer `number` finds its input in the arena at `workspace`.
    fn input(&self, workspace: usize, number: usize, op: &Linear, rows: i64) -> Result<Tensor> {
        let (address, width) =
            (workspace + self.arena.buffers[number % 2] as usize, op.in_features);
        self.context.rows_at("x".into(), address, op.x_dtype, [rows, width], padded_width(width))
    }

    /// What the first layer reads: the caller's `x` if it has 8 bits and aligned rows.
    fn first_input(&self, workspace: usize, op: &Linear, x: &Tensor) -> Result<Tensor> {
        let is_ready = is_byte(x.dtype) && x.has_aligned_rows(16);
        if is_ready { Ok(*x) } else { self.input(workspace, 0, op, x.shape()[0]) }
    }

    /// What layer `number` writes: the caller's `out` if it is the last.
    fn output(
        &self,
        workspace: usize,
        number: usize,
        chain: &Chain,
        out: &Tensor,
    ) -> Result<Tensor> {
        match chain.layers.get(number + 1) {
            Some((next, _)) => self.input(workspace, number + 1, next, out.shape()[0]),
            None => Ok(*out),
        }
    }

    /// Brings `x` to `input`, and returns the vector whose NaNs mark its bad rows.
    ///
    /// # Safety
    /// As for `Executor::run`, and `input` is the `first_input` for `x`.
    unsafe fn admit(
        &self,
        x: &Tensor,
        input: &Tensor,
        layer: &Layer,
        loan: Loan,
    ) -> Result<Option<Tensor>> {
        let rows = x.shape()[0];
        if is_byte(x.dtype) {
            if input.address != x.address {
                let args = PackArgs { from: *x, copy: Some(*input), sums: None };
                // SAFETY: the copy lies in the arena, and the caller vouches for the rest.
                unsafe { step(&*self.pack, &Pack, &args, loan) }?;
            }
            return Ok(layer.x_scaling.scale.tensor().map(|scales| scales.spread(rows)));
        }
        let address = loan.workspace + self.arena.scales as usize;
        let scales = Some(self.context.vector_at("scales".into(), address, DType::F32, rows)?);
        let args =
            QuantiseArgs { input: *x, output: *input, given: layer.x_scaling, scales, zeros: None };
        // SAFETY: both outputs lie in the arena, and the caller vouches for the rest.
        unsafe { step(&*self.quantise, &quantiser(x.dtype, input.dtype), &args, loan) }?;
        Ok(scales)
    }
}

impl Executor<Chain> for Steps {
    fn workspace_bytes(&self, _: &Chain) -> Result<u64> {
        Ok(self.arena.bytes)
    }

    /// The first layer's choice, with the whole arena.
    fn choose(&self, chain: &Chain, args: &ChainArgs) -> Result<Choice> {
        // A choice depends on the arena's alignment, and not on its address.
        let anywhere = WORKSPACE_ALIGNMENT as usize;
        let mut own = LinearArgs::default();
        let op = chain.entrance(args, &mut own.layer);
        own.x = self.first_input(anywhere, &op, &args.x)?;
        own.out = self.output(anywhere, 0, chain, &args.out)?;
        let first = self.linear.choose(&op, &own)?;
        Ok(Choice { workspace_bytes: self.arena.bytes, ..first })
    }

    unsafe fn run(&self, chain: &Chain, args: &ChainArgs, _: Choice, loan: Loan) -> Result<()> {
        let mut own = LinearArgs::default();
        let entrance = chain.entrance(args, &mut own.layer);
        own.x = self.first_input(loan.workspace, &entrance, &args.x)?;
        // SAFETY: the caller vouches for the arguments and the arena.
        let spoiled = unsafe { self.admit(&args.x, &own.x, &own.layer, loan) }?;
        // Only the quantiser can find anything to report.
        let scratch =
            Loan { workspace: loan.workspace + self.arena.scratch as usize, report: 0, ..loan };
        for (number, (op, layer)) in chain.layers.iter().enumerate() {
            let op = if number == 0 { &entrance } else { op };
            if number > 0 {
                own.x = own.out;
                own.layer = *layer;
                own.layer.x_scaling.keep_first(args.x.shape()[0]);
            }
            own.out = self.output(loan.workspace, number, chain, &args.out)?;
            if number + 1 == chain.layers.len() {
                own.spoiled = spoiled;
            }
            // SAFETY: the layer was checked for `max_rows` rows and lies in the chain's own memory.
            // Its input, output and scratch are different parts of the arena, or the caller's.
            unsafe { step(&*self.linear, op, &own, scratch) }?;
        }
        Ok(())
    }
}
