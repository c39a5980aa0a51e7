//! The launches before and after one that has a roster.

use crate::backend::device::Stream;
use crate::backend::gpu::Gpu;
use crate::backend::gpu::driver::{Block, Function, Launch};
use crate::backend::gpu::params::{
    Destination, FinishParams, MERGE_THREADS, ROSTER_THREADS, RosterEntry, RosterParams,
};
use crate::error::Result;
use crate::ops::attention::roster::ROSTER_ENTRY_BYTES;

const _: () = assert!(size_of::<RosterEntry>() as u64 <= ROSTER_ENTRY_BYTES);

/// Only the device knows how many rows are left to finish, so blocks go on from row to row. There
/// are so many for each multiprocessor.
const FINISHERS: std::ops::RangeInclusive<i64> = 4..=8;

pub struct RosterKernels {
    write: Function,
    finish: Function,
}

impl RosterKernels {
    pub fn load(gpu: &Gpu) -> Result<Self> {
        Ok(Self {
            write: gpu.driver.load("roster", "attention_roster", 0)?,
            finish: gpu.driver.load("merge", "merge_roster", 0)?,
        })
    }

    /// # Safety
    /// The memory that `params` names is valid until `stream` has passed the launch.
    pub unsafe fn write(&self, gpu: &Gpu, params: &RosterParams, stream: Stream) -> Result<()> {
        let grid = Launch::new(1, Block { threads: ROSTER_THREADS, shared_bytes: 0 }, gpu.card)?;
        // SAFETY: the kernel takes these parameters.
        unsafe { gpu.launch(self.write, grid, params, stream) }
    }

    /// Merges the splits and fills the padding, out of `rows` rows.
    ///
    /// # Safety
    /// As for `write`, and earlier work on `stream` has written the roster and its partials.
    pub unsafe fn finish(
        &self,
        gpu: &Gpu,
        roster: &RosterParams,
        destination: Destination,
        rows: i64,
        stream: Stream,
    ) -> Result<()> {
        let &RosterParams { roster: address, batch, has_partials, .. } = roster;
        if !(has_partials && roster.rule.forced != 1) && roster.queries.lens.address == 0 {
            return Ok(());
        }
        let processors = i64::from(gpu.card.processors);
        let each = (rows / (8 * processors)).clamp(*FINISHERS.start(), *FINISHERS.end());
        let block = Block { threads: MERGE_THREADS, shared_bytes: 0 };
        let grid = Launch::new((each * processors) as u128, block, gpu.card)?;
        let params = FinishParams { destination, roster: address, batch, has_partials };
        // SAFETY: the kernel takes these parameters, and touches only the roster and the destination.
        unsafe { gpu.launch(self.finish, grid, &params, stream) }
    }
}
