//! Running one problem in many ways, each checked to be the way that was asked for.

use raddle::capi::*;

use super::{AUTOMATIC, Attention, kernels};
use crate::harness::*;

/// Failed requests printed for one case.
const SHOWN: usize = 8;

/// What a plan forces. A zero leaves that part to the library.
#[derive(Clone, Copy, Debug, Default)]
pub struct Request {
    pub kernel: raddle_kernel,
    /// Rows and keys.
    pub tile: (u32, u32),
    pub order: raddle_order,
    pub splits: u32,
    pub cluster: u32,
}

impl Request {
    /// Makes the job's plans force it.
    pub fn apply(self, job: &mut Job<Attend>) {
        let Self { kernel, tile: (tile_rows, tile_columns), order, splits, cluster } = self;
        job.desc = raddle_attention_desc {
            kernel,
            tile_rows,
            tile_columns,
            order,
            splits,
            cluster_size: cluster,
            ..job.desc
        };
    }

    /// Applies it, and gives the choice that meets it, or none where its kernel must refuse the job.
    pub fn honoured(self, job: &mut Job<Attend>) -> Verdict<Option<Choice>> {
        self.apply(job);
        let refusal = |kernel| kernels::refusal(job.device.target, kernel, &job.args);
        let answer = job.plan().and_then(|plan| plan.choice(&job.args));
        let verdict = match refusal(self.kernel) {
            Some(status) => refused(answer, status, "kernel").map(|()| None),
            None => answer.map_err(String::from).and_then(|choice| {
                ensure!(self.is_met_by(&choice), "the choice is {choice:?}");
                ensure!(refusal(choice.kernel).is_none(), "{choice:?} cannot take the tensors");
                Ok(Some(choice))
            }),
        };
        verdict.map_err(|why| format!("{} {self:?}: {why}", kernels::name(self.kernel)))
    }

    fn is_met_by(self, choice: &Choice) -> bool {
        let parts = [
            (self.kernel, choice.kernel),
            (self.tile.0, choice.tile.0),
            (self.tile.1, choice.tile.1),
            (self.order, choice.order),
            (self.splits, choice.splits),
            (self.cluster, choice.cluster),
        ];
        let may_leave_whole = self.splits == AUTOMATIC && choice.splits > 1;
        parts.iter().all(|&(forced, chosen)| forced == 0 || forced == chosen)
            && (choice.whole_tiles == 0 || may_leave_whole)
    }

    /// The request once for each tile and order that it leaves open, on its kernel's least tier.
    fn variants(self, job: &mut Job<Attend>) -> Vec<Self> {
        let is_home = job.device.target.tier == kernels::least_tier(self.kernel);
        if !(kernels::TILED.contains(&self.kernel) && is_home && self.splits != AUTOMATIC) {
            return vec![self];
        }
        self.apply(job);
        let pinned = |choice: &Choice| Self { tile: choice.tile, order: choice.order, ..self };
        match job.plan().and_then(|plan| plan.candidates(&job.args)) {
            Ok(candidates) => [self].into_iter().chain(candidates.iter().map(pinned)).collect(),
            // Whether the refusal is right is for `honoured` to say.
            Err(_) => vec![self],
        }
    }
}

impl Attention {
    /// Verifies the job with each of the case's splits, under the automatic kernel and each forced
    /// one.
    pub fn sweep(&self, mut job: Job<Attend>, launch: Launch<Attend>) -> Verdict {
        let mut requests = Vec::new();
        for kernel in kernels::asked_for(job.device.target) {
            for &splits in self.case.splits {
                requests
                    .extend(Request { kernel, splits, ..Request::default() }.variants(&mut job));
            }
        }
        self.verify_each(&mut job, &requests, launch)
    }

    /// Verifies the job under each request. Those that come to one choice are run once, and those
    /// that differ only in their order must give the same bits.
    pub fn verify_each(
        &self,
        job: &mut Job<Attend>,
        requests: &[Request],
        launch: Launch<Attend>,
    ) -> Verdict {
        let has_orders = requests.iter().any(|request| request.order == RADDLE_ORDER_LONGEST_FIRST);
        let device = job.device;
        let (mut seen, mut passed) = (Vec::new(), Vec::<(Choice, Vec<Vec<u8>>)>::new());
        let mut verify = |request: Request| {
            let Some(choice) = request.honoured(job)?.filter(|choice| !seen.contains(choice))
            else {
                return Ok(());
            };
            seen.push(choice.clone());
            let outputs = job.verified_outputs(self, launch)?;
            // Which tiles are left whole depends on the order.
            if has_orders && choice.whole_tiles == 0 {
                let is_twin =
                    |other: &Choice| Choice { order: other.order, ..choice.clone() } == *other;
                if let Some((_, twin)) = passed.iter().find(|(other, _)| is_twin(other)) {
                    let verdict = job.check_same_bits(twin, &outputs);
                    return verdict
                        .map_err(|why| format!("{choice:?} after the other order, {why}"));
                }
                passed.push((choice, outputs));
            }
            Ok(())
        };
        let mut failures = Vec::new();
        for &request in requests {
            if let Err(why) = verify(request) {
                failures.push(why);
                // After a kernel fault the next call would panic, and take these messages with it.
                if device.wait().is_err() {
                    break;
                }
            }
        }
        if failures.len() > SHOWN {
            let more = failures.drain(SHOWN..).count();
            failures.push(format!("and {more} more"));
        }
        gather(failures.into_iter().map(Err))
    }
}
