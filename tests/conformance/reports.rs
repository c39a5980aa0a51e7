//! One report serves many runs and streams.

use std::{ptr, thread};

use raddle::capi::*;

use crate::amplitude::{Case, Encoding, TAG};
use crate::attention::{self, Attention};
use crate::harness::*;

/// 40 rows, of which every tenth from `first` on is bad.
fn bad_from(first: usize, kind: &'static [Fault]) -> Encoding {
    Encoding::new(Case::new(Type::F32, 4, 40).with_faults(first, 10, kind))
}

/// Enqueues a run that adds to `report`, and keeps its memory until it has ended.
fn add(problem: &Encoding, device: &Device, report: *mut raddle_report, tag: u32) -> Verdict {
    let job = problem.stage(device);
    job.plan()?.run(&raddle_encoder_args { report, tag, ..job.args }, device)?;
    Ok(device.wait()?)
}

fn findings(bad_rows: u64, row: u64, reason: raddle_reason, tag: u32) -> Findings {
    Findings { bad_rows, replaced_rows: 0, row, reason, tag }
}

#[test]
fn runs_add_up_and_the_lowest_row_keeps_its_reason_and_tag() {
    let (zero, not_finite) = (RADDLE_REASON_ZERO_NORM, RADDLE_REASON_NOT_FINITE);
    let replaced = Encoding::new(Case { ground_state: true, ..bad_from(0, &[Fault::Nan]).case });
    let steps = [
        (bad_from(40, &[Fault::Zero]), 1, Findings::default()),
        (bad_from(25, &[Fault::Zero]), 2, findings(2, 25, zero, 2)),
        (bad_from(31, &[Fault::Nan]), 3, findings(3, 25, zero, 2)),
        (bad_from(25, &[Fault::Nan]), 4, findings(5, 25, zero, 2)),
        (bad_from(0, &[Fault::Infinity]), u32::MAX, findings(9, 0, not_finite, u32::MAX)),
        (replaced, 6, Findings { replaced_rows: 4, ..findings(9, 0, not_finite, u32::MAX) }),
    ];
    on_each_target(|device| {
        gather([RADDLE_MEMORY_DEVICE, RADDLE_MEMORY_PINNED].map(|kind| {
            let report = Report::new(device, kind);
            for (problem, tag, expected) in &steps {
                add(problem, device, report.pointer(), *tag)?;
                report.findings()?.check(*expected)?;
                expected.explain(report.status(ptr::null_mut()))?;
            }
            report.reset()?;
            report.findings()?.check(Findings::default())?;
            report.buffer.check_guards(NAN_POISON)
        }))
    });
}

#[test]
fn different_operations_share_a_report() {
    let encoding = bad_from(12, &[Fault::Zero]);
    let attention = Attention::new(attention::Case::new(Type::F16, 9).with_lengths(&[9, 0, 10]));
    on_each_target(|device| {
        let (report, job) = (Report::new(device, RADDLE_MEMORY_DEVICE), attention.stage(device));
        add(&encoding, device, report.pointer(), 1)?;
        job.plan()?
            .run(&raddle_attention_args { report: report.pointer(), tag: 2, ..job.args }, device)?;
        report.findings()?.check(findings(4, 2, RADDLE_REASON_BAD_LENGTH, 2))
    });
}

#[test]
fn streams_race_for_one_report_and_the_lowest_row_wins() {
    let (rows, runs) = (2000, 10);
    let kinds: [&[Fault]; 4] = [&[Fault::Nan], &[Fault::Zero], &[Fault::Nan], &[Fault::Infinity]];
    let firsts = [5, 3, 4, 6];
    let problem =
        |i: usize| Encoding::new(Case::new(Type::F32, 3, rows).with_faults(firsts[i], 1, kinds[i]));
    let problems = [0, 1, 2, 3].map(problem);
    let bad_rows = runs * problems.iter().map(|problem| problem.findings().bad_rows).sum::<u64>();
    on_each_target(|device| {
        let report = Report::new(device, RADDLE_MEMORY_DEVICE);
        device.wait()?;
        let (target, address) = (device.target, report.pointer().expose_provenance());
        let race = |problem: &Encoding, tag: u32| {
            let own = Device::new(target);
            let (job, report) = (problem.stage(&own), ptr::with_exposed_provenance_mut(address));
            let (plan, args) = (job.plan()?, raddle_encoder_args { report, tag, ..job.args });
            (0..runs).try_for_each(|_| plan.run(&args, &own)).and(own.wait())
        };
        thread::scope(|scope| {
            let threads = [0, 1, 2, 3]
                .map(|i| (&problems[i], i as u32))
                .map(|(p, tag)| scope.spawn(move || race(p, tag)));
            threads.into_iter().try_for_each(|thread| thread.join().expect("a racing thread"))
        })?;
        report.findings()?.check(findings(bad_rows, 3, RADDLE_REASON_ZERO_NORM, 1))
    });
}

#[test]
fn a_captured_reset_cleans_the_report_at_each_replay() {
    let problem = bad_from(7, &[Fault::Zero]);
    on_each_gpu(|device| {
        let (report, job) = (Report::new(device, RADDLE_MEMORY_DEVICE), problem.stage(device));
        let (plan, args) = (job.plan()?, Encode::with_report(&job.args, report.pointer()));
        let graph = device.capture(|| Ok(report.reset().and(plan.run(&args, device))?))?;
        (0..3).try_for_each(|_| graph.launch())?;
        report.findings()?.check(findings(4, 7, RADDLE_REASON_ZERO_NORM, TAG))
    });
}

#[test]
fn a_pinned_report_can_be_polled() {
    let problem = bad_from(18, &[Fault::Nan]);
    on_each_target(|device| {
        let report = Report::new(device, RADDLE_MEMORY_PINNED);
        device.wait()?;
        report.poll()?.check(Findings::default())?;
        add(&problem, device, report.pointer(), 5)?;
        report.poll()?.check(findings(3, 18, RADDLE_REASON_NOT_FINITE, 5))
    });
}

#[test]
fn a_report_in_device_memory_cannot_be_polled() {
    on_each_gpu(|device| {
        refused(
            Report::new(device, RADDLE_MEMORY_DEVICE).poll(),
            RADDLE_ERROR_UNSUPPORTED,
            "report",
        )
    });
}

#[test]
fn a_report_that_was_never_reset_is_not_taken_for_findings() {
    on_each_target(|device| {
        let report = Report::new(device, RADDLE_MEMORY_DEVICE);
        report.buffer.poison(FINITE_POISON);
        refused(report.status(ptr::null_mut()), RADDLE_ERROR_INVALID_ARGUMENT, "report")
    });
}
