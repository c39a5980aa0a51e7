//! Running one layer on many builds, which must all be right and give the same bits.

use std::cell::OnceCell;

use raddle::capi::*;

use super::{Build, Case, Layer};
use crate::harness::*;

/// A layer that remembers its first right output, and holds later ones to that.
struct Sweep<'a> {
    layer: &'a Layer,
    first: OnceCell<Vec<u8>>,
}

impl Problem for Sweep<'_> {
    type Op = Linear;

    fn stage<'d>(&self, device: &'d Device) -> Job<'d, Linear> {
        self.layer.stage(device)
    }

    fn judge(&self, outcome: &Outcome) -> Verdict {
        let (output, case) = (&outcome.outputs[0], &self.layer.case);
        if self.first.get() != Some(output) {
            self.layer.judge_output(output)?;
            let first = self.first.get_or_init(|| output.clone());
            if let Some(byte) = first.iter().zip(output).position(|(was, is)| was != is) {
                let (place, n) = (byte / case.out.size(), case.n as usize);
                let [was, is] = [first, output].map(|bytes| case.out.decode(bytes)[place]);
                let at = (place / n, place % n);
                return Err(format!("has {is} at {at:?}, but the first right build has {was}"));
            }
        }
        outcome.findings.check(self.layer.findings())
    }

    fn kernels(&self) -> &[raddle_kernel] {
        self.layer.kernels()
    }
}

impl Sweep<'_> {
    /// Checks that a forced build runs as asked, or refuses tensors that it does not take.
    fn check_forced(&self, job: &Job<Linear>, build: Build) -> Verdict {
        let answer = job.plan().map_err(|why| format!("{build:?} {why:?}"))?.choice(&job.args);
        // An empty tensor has no rows by which to be taken or not.
        let (takes, is_open) = (build.takes(&job.args), self.layer.sums.is_empty());
        match answer {
            Ok(choice) if takes || is_open => {
                ensure!(build.is(&choice), "{build:?} was forced, but {choice:?} is chosen");
                job.verify(self, &enqueue)
            }
            Err(why) if (!takes || is_open) && why.status == RADDLE_ERROR_UNSUPPORTED => Ok(()),
            Err(why) => Err(format!("{build:?} gives {why:?}")),
            Ok(_) => Err(format!("{build:?} does not refuse tensors that it cannot take")),
        }
    }
}

impl Layer {
    /// Runs those of `builds` that the target has, and for `None` the plan's own choice.
    pub fn sweep(&self, device: &Device, builds: &[Option<Build>]) -> Verdict {
        let is_run = |build: &&Option<Build>| match build {
            Some(build) => build.is_on(device.target) && build.is_wanted(),
            None => !device.target.is_gpu() || is_kernel_wanted("auto"),
        };
        let (sweep, mut staged) = (Sweep { layer: self, first: OnceCell::new() }, None);
        let mut verdicts = Vec::new();
        for build in builds.iter().filter(is_run) {
            let job = staged.get_or_insert_with(|| self.stage(device));
            job.desc = build.map_or(self.case.desc(), |build| build.forced(self.case.desc()));
            let verdict = match *build {
                Some(build) => sweep.check_forced(job, build),
                None => job.verify(&sweep, &enqueue),
            };
            // After a kernel's fault the next build would panic, and lose the culprit's name.
            let is_lost = verdict.is_err() && device.wait().is_err();
            verdicts.push(verdict);
            if is_lost {
                break;
            }
        }
        gather(verdicts)
    }
}

/// Checks a case on `builds`, and then as the plan chooses.
pub fn check_on(suite: &mut Suite, case: Case, builds: impl IntoIterator<Item = Build>) {
    let (layer, builds): (_, Vec<_>) =
        (Layer::new(case), builds.into_iter().map(Some).chain([None]).collect());
    suite.case(&case, |device| layer.sweep(device, &builds));
}

/// Every tile: whole, with a split that changes from case to case, and paired.
pub fn some_builds(case: &Case) -> Vec<Build> {
    let mut random = Random::of(case);
    Build::plain().flat_map(|build| build.some_variants(&mut random)).collect()
}

/// A test that checks each case on `some_builds`.
pub fn check_all(cases: impl IntoIterator<Item = Case>) {
    Suite::run(|suite| {
        cases.into_iter().for_each(|case| check_on(suite, case, some_builds(&case)))
    });
}
