//! Bad input gets the right status and a message that names the field, and nothing is written.

mod attention;
mod chain;
mod comparer;
mod contexts;
mod encoder;
mod gram;
mod linear;
mod merger;
mod methods;
mod quantiser;
mod structs;
mod tensors;
mod vjp;

use raddle::capi::*;

use crate::harness::*;

const INVALID: raddle_status = RADDLE_ERROR_INVALID_ARGUMENT;
const UNSUPPORTED: raddle_status = RADDLE_ERROR_UNSUPPORTED;

/// The field that the message must name, the status, and a change that spoils a good value.
type Spoiler<T> = (&'static str, raddle_status, fn(&mut T));

/// Checks that `create` refuses each spoiled description.
fn check_descs<P: Problem>(problem: &P, spoilers: &[Spoiler<<P::Op as Operation>::Desc>]) {
    on_each_target(|device| {
        let job = problem.stage(device);
        gather(spoilers.iter().enumerate().map(|(index, &(field, status, spoil))| {
            let mut desc = job.desc;
            spoil(&mut desc);
            let answer = Plan::<P::Op>::new(&device.target.context, &desc);
            refused(answer, status, field).map_err(|why| format!("spoiler {index} {why}"))
        }))
    });
}

/// Checks that a run refuses each spoiled set of arguments.
fn check_args<P: Problem>(problem: &P, spoilers: &[Spoiler<<P::Op as Operation>::Args>]) {
    on_each_target(|device| {
        let job = problem.stage(device);
        gather(spoilers.iter().enumerate().map(|(index, &(field, status, spoil))| {
            check_refusal(&job, status, field, spoil)
                .map_err(|why| format!("spoiler {index} {why}"))
        }))
    });
}

/// Spoils arguments that would run, and checks the refusal, the outputs, workspace and report.
fn check_refusal<Op: Operation>(
    job: &Job<Op>,
    status: raddle_status,
    field: &str,
    spoil: impl FnOnce(&mut Op::Args),
) -> Verdict {
    let (plan, report) = (job.plan()?, Report::new(job.device, RADDLE_MEMORY_DEVICE));
    let (_, workspace, args) = job.equip(&plan)?;
    let mut args = Op::with_report(&args, report.pointer());
    spoil(&mut args);
    job.poison(FINITE_POISON);
    workspace.poison(FINITE_POISON);
    refused(plan.run(&args, job.device), status, field)?;
    job.check_untouched(FINITE_POISON)?;
    let clean = workspace.read(0, workspace.len).iter().all(|&byte| byte == FINITE_POISON);
    ensure!(clean, "the workspace was written");
    report.findings()?.check(Findings::default())
}
