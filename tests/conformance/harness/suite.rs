//! Runs a list of cases on every target, and reports their failures together.

use std::cell::LazyCell;
use std::fmt::Debug;
use std::io::{self, Write};
use std::panic::{self, AssertUnwindSafe};
use std::sync::LazyLock;
use std::{env, thread};

use super::target::targets;
use super::{Device, Problem, check};

/// Failures printed for each target.
const SHOWN: usize = 12;

pub type Verdict<T = ()> = Result<T, String>;

/// Fails the case with a message unless the condition holds. A comparison with NaN does not.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        match $condition {
            true => {}
            false => return Err(format!($($message)+)),
        }
    };
}
pub(crate) use ensure;

/// Every failure among several checks of one case.
pub fn gather(verdicts: impl IntoIterator<Item = Verdict>) -> Verdict {
    let failures: Vec<String> = verdicts.into_iter().filter_map(Result::err).collect();
    ensure!(failures.is_empty(), "{}", failures.join("\n    "));
    Ok(())
}

/// Says what is about to run, if `RADDLE_TRACE` asks. The line is not captured, so it outlives a
/// process that is stopped.
pub(super) fn trace(device: &Device, what: &dyn Debug) {
    static WANTED: LazyLock<bool> =
        LazyLock::new(|| env::var("RADDLE_TRACE").as_deref() == Ok("1"));
    if *WANTED {
        let (thread, target) = (thread::current(), device.target.name);
        let line = format!("{} on {target}: {}\n", thread.name().unwrap_or_default(), terse(what));
        let _ = io::stderr().write_all(line.as_bytes());
    }
}

pub struct Suite {
    devices: Vec<(Device, Vec<String>)>,
    cases: usize,
}

impl Suite {
    /// Fails the test if any case that `list` gives to `case` fails.
    pub fn run(list: impl FnOnce(&mut Self)) {
        let devices = targets().iter().map(|target| (Device::new(target), Vec::new())).collect();
        let mut suite = Self { devices, cases: 0 };
        list(&mut suite);
        suite.conclude();
    }

    /// From here on, each buffer is an allocation of exactly its size, and each case runs once.
    pub fn allocate_exactly(&mut self) {
        self.devices.iter_mut().for_each(|(device, _)| device.exact = true);
    }

    /// Runs one case on every target. A panic, which means that the device is lost, ends the list.
    pub fn case(&mut self, case: &dyn Debug, body: impl Fn(&Device) -> Verdict) {
        self.cases += 1;
        let mut lost = false;
        for (device, failures) in &mut self.devices {
            trace(device, case);
            let verdict = panic::catch_unwind(AssertUnwindSafe(|| body(device)));
            lost |= verdict.is_err();
            if let Err(why) = verdict.unwrap_or_else(|_| Err("panicked, as printed above".into())) {
                failures.push(format!("{}: {}\n    {why}\n", device.target.name, terse(case)));
            }
        }
        if lost {
            self.conclude();
        }
    }

    /// Makes a problem of each case, and checks it on every target.
    pub fn check<C: Copy + Debug, P: Problem>(
        &mut self,
        make: fn(C) -> P,
        cases: impl IntoIterator<Item = C>,
    ) {
        for case in cases {
            let problem = make(case);
            self.case(&case, |device| check(&problem, device));
        }
    }

    /// The same for cases that would keep a CPU too long. Without a GPU no problem is made.
    pub fn check_on_gpus<C: Copy + Debug, P: Problem>(
        &mut self,
        make: fn(C) -> P,
        cases: impl IntoIterator<Item = C>,
    ) {
        for case in cases {
            let problem = LazyCell::new(|| make(case));
            self.case(&case, |device| {
                if device.target.is_gpu() { check(&*problem, device) } else { Ok(()) }
            });
        }
    }

    fn conclude(&self) {
        assert!(self.cases > 0, "the list has no case");
        let mut summary = String::new();
        for (device, failures) in self.devices.iter().filter(|(_, failures)| !failures.is_empty()) {
            let (name, failed) = (device.target.name, failures.len());
            summary += &format!("{failed} of {} cases failed on {name}\n", self.cases);
            summary.extend(failures.iter().take(SHOWN).map(String::as_str));
        }
        assert!(summary.is_empty(), "{summary}");
    }
}

/// A case as it prints, without the fields that say nothing.
fn terse(case: &dyn Debug) -> String {
    let silent = |field: &str| [": None", ": []", ": false"].iter().any(|end| field.ends_with(end));
    format!("{case:?}").split(", ").filter(|field| !silent(field)).collect::<Vec<_>>().join(", ")
}

/// A test that is one case.
pub fn on_each_target(body: impl Fn(&Device) -> Verdict) {
    Suite::run(|suite| suite.case(&format_args!("the test's only case"), body));
}

/// A test of streams or graphs, which the CPU does not have.
pub fn on_each_gpu(body: impl Fn(&Device) -> Verdict) {
    on_each_target(|device| if device.target.is_gpu() { body(device) } else { Ok(()) });
}
