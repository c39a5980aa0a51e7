//! Attention on the GPU: load the kernels that take a description, choose for each run, launch.

mod builds;
mod chooser;
mod cost;
#[cfg(test)]
mod fit;
mod forced;
mod launch;
mod ragged;
mod roster;
#[cfg(test)]
mod tests;
mod tiles;

use self::builds::{Build, Flaws};
use self::chooser::Chooser;
use self::launch::Schedule;
use self::roster::RosterKernels;
use self::tiles::Problem;
use super::Gpu;
use super::driver::{Function, RowTiles};
use super::memo::Memo;
use super::merge::PartialMerger;
use super::params::TensorMap;
use crate::backend::device::{Executor, Loan};
use crate::error::{Error, Result};
use crate::ops::attention::mask::Mask;
use crate::ops::attention::{Attention, AttentionArgs, Shape};
use crate::ops::choice::{Choice, Kernel};

pub struct AttentionKernels {
    gpu: Gpu,
    chooser: Chooser,
    /// One for each of the chooser's builds.
    functions: Vec<Function>,
    /// Stands in for the Hopper kernel's in a run without LSE.
    coarse: Option<Function>,
    merger: PartialMerger,
    roster: RosterKernels,
    /// Where runs may have block scales.
    nan_scales: Option<Function>,
    workspace_bytes: u64,
    /// By what a run says of its problem: its shape, mask and offset, and whether it is ragged.
    recent: Memo<(Shape, Mask, Option<i64>, bool, Flaws), Choice>,
    /// A cache keeps its place from step to step, and the driver is slow to describe it.
    maps: Memo<RowTiles, TensorMap>,
}

impl AttentionKernels {
    pub fn load(gpu: &Gpu, op: &Attention) -> Result<Self> {
        let mut chooser = Chooser::new(gpu.card, op)?;
        let (mut functions, mut coarse) = (Vec::new(), None);
        for build in &chooser.builds {
            let (stem, name) = build.symbol(op);
            let function = gpu.driver.load(&stem, &name, build.block.shared_bytes)?;
            if build.kernel == Kernel::AttentionDecode {
                let largest = gpu.largest_cluster(function, build.block)?;
                chooser.largest_cluster = chooser.largest_cluster.min(largest);
            }
            functions.push(function);
            if let Some((stem, name)) = build.coarse_symbol(op) {
                coarse = Some(gpu.driver.load(&stem, &name, build.block.shared_bytes)?);
            }
        }
        chooser.check_forced_split(op)?;
        let (workspace_bytes, merger) = (chooser.workspace_bytes(op)?, PartialMerger::load(gpu)?);
        let (roster, gpu, recent) = (RosterKernels::load(gpu)?, gpu.clone(), Memo::new());
        let load = || gpu.driver.load("nan_scales", "attention_nan_scales", 0);
        let nan_scales = op.features.block_scales.then(load).transpose()?;
        let kernels = Self {
            gpu,
            chooser,
            functions,
            coarse,
            merger,
            roster,
            nan_scales,
            workspace_bytes,
            recent,
            maps: Memo::new(),
        };
        kernels.check_largest_run(op)?;
        Ok(kernels)
    }

    /// Refuses a fixed shape or a forced split that makes a run at the bounds too large to launch.
    fn check_largest_run(&self, op: &Attention) -> Result<()> {
        let is_set =
            op.features.fixed_shape || op.forced.splits.max(op.forced.cluster_size) > Some(1);
        if let (true, Some(batch), Some(q_len)) = (is_set, op.max_batch.most(), op.max_q_len.most())
        {
            let problem = self.chooser.problem(op, Shape { batch, q_len, kv_len: 0 });
            for build in &self.chooser.builds {
                let only = |other: &Build| std::ptr::eq(build, other);
                if let Some(choice) = self.chooser.choose(&problem, only, u64::MAX)? {
                    self.schedule(problem, choice)?;
                }
            }
        }
        Ok(())
    }

    fn problem<'a>(&self, op: &'a Attention, args: &AttentionArgs) -> Result<Problem<'a>> {
        let plain = self.chooser.problem(op, args.shape()?);
        Ok(Problem {
            mask: op.mask(args),
            q_offset: args.q_offset,
            is_ragged: args.is_ragged(),
            ..plain
        })
    }

    fn schedule<'a>(
        &'a self,
        problem: Problem<'a>,
        choice: Choice,
    ) -> Result<(Function, Schedule<'a>)> {
        let mut loaded = self.chooser.builds.iter().zip(&self.functions);
        let (build, &function) = loaded
            .find(|(build, _)| build.makes(choice))
            .ok_or_else(|| Error::Internal(format!("the plan has no kernel for {choice:?}")))?;
        Ok((function, Schedule::new(self.gpu.card, &self.chooser, problem, build, choice)?))
    }

    fn map(&self, tiles: RowTiles) -> Result<TensorMap> {
        self.maps.get(tiles, || self.gpu.driver.map_rows(tiles).map(|opaque| TensorMap { opaque }))
    }

    /// Why the builds that the plan forces cannot take a run.
    fn refusal(&self, flaws: &Flaws) -> Error {
        let explain = |build: &Build| {
            let (kernel, (tensor, need)) = (build.kernel.name(), build.obstacle(flaws)?);
            Some(format!("kernel is {kernel}, which needs {tensor} to have {need}"))
        };
        let reason = self.chooser.builds.iter().rev().find_map(explain);
        reason.map_or(Error::Internal("no choice fits the workspace".into()), Error::Unsupported)
    }
}

impl Executor<Attention> for AttentionKernels {
    fn workspace_bytes(&self, _: &Attention) -> Result<u64> {
        Ok(self.workspace_bytes)
    }

    fn choose(&self, op: &Attention, args: &AttentionArgs) -> Result<Choice> {
        let (like, flaws) = (self.problem(op, args)?.coarse(), Flaws::of(args));
        let find = || {
            let usable = |build: &Build| build.obstacle(&flaws).is_none();
            let choice = self.chooser.choose(&like, usable, self.workspace_bytes)?;
            let choice = choice.ok_or_else(|| self.refusal(&flaws))?;
            self.schedule(like, choice).map(|_| choice)
        };
        self.recent.get((like.shape, like.mask, like.q_offset, like.is_ragged, flaws), find)
    }

    fn candidates(&self, op: &Attention, args: &AttentionArgs) -> Result<Vec<Choice>> {
        let (problem, own) = (self.problem(op, args)?, self.choose(op, args)?);
        if op.features.batch_invariant {
            return Ok(vec![own]);
        }
        let flaws = Flaws::of(args);
        let mut others = self.chooser.rank(&problem, |build| build.obstacle(&flaws).is_none())?;
        others.retain(|&choice| choice != own && self.schedule(problem, choice).is_ok());
        Ok([own].into_iter().chain(others).collect())
    }

    unsafe fn run(
        &self,
        op: &Attention,
        args: &AttentionArgs,
        choice: Choice,
        loan: Loan,
    ) -> Result<()> {
        let problem = self.problem(op, args)?;
        let (function, schedule) = self.schedule(problem, choice)?;
        if let Some(amax) = &args.amax {
            // SAFETY: it holds one float32.
            unsafe { self.gpu.device().fill(amax.address, 0, 4, loan.stream) }?;
        }
        if problem.shape.batch == 0 || args.out.is_empty() {
            return Ok(());
        }
        let (gpu, params) = (&self.gpu, schedule.params(args, loan));
        let roster = schedule.roster_params(args, &params);
        // SAFETY: each kernel takes the parameters that it is given, whose memory the caller vouches
        // for, and it fills every slot that the merge reads.
        unsafe {
            if let Some(roster) = &roster {
                self.roster.write(gpu, roster, loan.stream)?;
            }
            if choice.kernel == Kernel::AttentionHopper {
                let function = self.coarse.filter(|_| args.lse.is_none()).unwrap_or(function);
                let (grid, map) = (schedule.hopper_grid(args), |tiles| self.map(tiles));
                schedule.with_hopper_params(map, args, &params, |params| {
                    gpu.launch(function, grid, params, loan.stream)
                })?;
            } else {
                gpu.launch(function, schedule.grid, &params, loan.stream)?;
            }
            let rows = op.rows(problem.shape);
            match &roster {
                Some(roster) => {
                    self.roster.finish(gpu, roster, params.destination, rows, loan.stream)
                }
                None => self.merger.run(gpu, params.destination, rows, loan.stream),
            }?;
            let is_asked = || loan.report != 0 && args.has_block_scales();
            if let Some(function) = self.nan_scales.filter(|_| is_asked()) {
                let (grid, params) = schedule.for_nan_scales(gpu.card, params)?;
                gpu.launch(function, grid, &params, loan.stream)?;
            }
            Ok(())
        }
    }
}
