//! The one-call forms: they plan, find scratch, run, wait, and return any data error.

use std::ptr;

use raddle::capi::*;

use crate::amplitude::{self, Encoding};
use crate::attention::{self, Attention};
use crate::harness::*;
use crate::samples::test_each_sample;

fn takes_a_description_and_a_workspace<P: Problem>(problem: &P, device: &Device) -> Verdict {
    problem.stage(device).verify(problem, &|job, _, args| {
        Ok(P::Op::one_call(&device.target.context, &job.desc, args, device)?)
    })
}
test_each_sample!(takes_a_description_and_a_workspace);

fn finds_its_own_scratch<P: Problem>(problem: &P, device: &Device) -> Verdict {
    check_bare(problem, device, false, Findings::default())
}
test_each_sample!(finds_its_own_scratch);

/// Makes the call with no workspace and no report, and judges its status and its outputs.
fn check_bare<P: Problem>(
    problem: &P,
    device: &Device,
    infer: bool,
    findings: Findings,
) -> Verdict {
    let job = problem.stage(device);
    let desc = if infer { ptr::null() } else { &raw const job.desc };
    job.poison(FINITE_POISON);
    // Another stream makes the call, so only the call's own wait orders it before the reads.
    device.wait()?;
    let caller = Device::new(device.target);
    findings.explain(P::Op::one_call(&device.target.context, desc, &job.args, &caller))?;
    problem.judge(&Outcome { outputs: job.collect(FINITE_POISON)?, findings })
}

#[test]
fn encoding_infers_its_description_and_returns_a_bad_row() {
    let case =
        amplitude::Case { width: 11, output: Type::F64, ..amplitude::Case::new(Type::F16, 5, 12) };
    let problems = [case, case.with_faults(7, 2, FAULTS)].map(Encoding::new);
    on_each_target(|device| {
        gather(problems.iter().map(|p| check_bare(p, device, true, p.findings())))
    });
}

#[test]
fn attention_infers_its_description_and_returns_a_bad_sequence() {
    let case = attention::Case::new(Type::F16, 1300).with_heads(64, 2).with_dims(40, 72);
    let case = attention::Case { window_left: Some(1200), out_dtype: Some(Type::F32), ..case };
    let problems = [[1300, 9], [1300, 1301]]
        .map(|lengths| Attention::new(case.clone().with_lengths(&lengths)));
    on_each_target(|device| {
        gather(problems.iter().map(|p| check_bare(p, device, true, p.findings())))
    });
}

#[test]
fn merging_infers_its_description() {
    on_each_target(|device| check_bare(&*crate::samples::PARTS, device, true, Findings::default()));
}

#[test]
fn an_output_that_is_no_state_is_refused() {
    on_each_target(|device| {
        let mut job = crate::samples::SHORT_ROWS.stage(device);
        job.args.output.shape[1] = 60;
        job.poison(NAN_POISON);
        let answer = Encode::one_call(&device.target.context, ptr::null(), &job.args, device);
        refused(answer, RADDLE_ERROR_INVALID_ARGUMENT, "output")
            .and(job.check_untouched(NAN_POISON))
    });
}
