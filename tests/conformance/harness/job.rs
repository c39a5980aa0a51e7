//! A case staged on one device, and the checks that every run of it gets.

use std::any::Any;

use raddle::capi::*;

use super::suite::trace;
use super::{
    Array, Buffer, Choice, Device, FINITE_POISON, Findings, Growing, NAN_POISON, Operation, Plan,
    Report, Verdict, View, ensure,
};

/// A case with its inputs and its reference, which serve every target.
pub trait Problem {
    type Op: Operation;

    fn stage<'d>(&self, device: &'d Device) -> Job<'d, Self::Op>;

    /// Compares a run with the reference.
    fn judge(&self, outcome: &Outcome) -> Verdict;

    /// The families of kernels that a GPU may choose, or none if that is left open.
    fn kernels(&self) -> &[raddle_kernel] {
        &[]
    }
}

pub struct Outcome {
    /// The elements of each output, in the order of staging.
    pub outputs: Vec<Vec<u8>>,
    pub findings: Findings,
}

/// A way to get a run onto the job's stream, given a plan and arguments with a workspace.
pub type Launch<'a, Op> = &'a dyn Fn(&Job<Op>, Plan<Op>, &<Op as Operation>::Args) -> Verdict;

/// The plain launch. The plan is destroyed while its run may still be waiting.
pub fn enqueue<Op: Operation>(job: &Job<Op>, plan: Plan<Op>, args: &Op::Args) -> Verdict {
    Ok(plan.run(args, job.device)?)
}

/// Stages a problem, runs it plainly and judges it.
pub fn check(problem: &impl Problem, device: &Device) -> Verdict {
    problem.stage(device).verify(problem, &enqueue)
}

pub struct Job<'d, Op: Operation> {
    pub device: &'d Device,
    pub desc: Op::Desc,
    pub args: Op::Args,
    pub inputs: Vec<Buffer<'d>>,
    /// The arrays of tensors that `args` points to.
    pub lists: Vec<Vec<raddle_tensor>>,
    /// Whatever else `desc` and `args` point to.
    pub kept: Vec<Box<dyn Any>>,
    outputs: Vec<(&'static str, View, Buffer<'d>)>,
}

impl<'d, Op: Operation> Job<'d, Op> {
    pub fn new(device: &'d Device, desc: Op::Desc) -> Self {
        Self {
            device,
            desc,
            args: Growing::blank(),
            inputs: vec![],
            lists: vec![],
            kept: vec![],
            outputs: vec![],
        }
    }

    pub fn input(&mut self, array: &Array) -> raddle_tensor {
        let buffer = array.upload(self.device);
        let tensor = array.view.tensor(&buffer);
        self.inputs.push(buffer);
        tensor
    }

    pub fn output(&mut self, name: &'static str, view: View) -> raddle_tensor {
        let buffer = view.allocate(self.device);
        let tensor = view.tensor(&buffer);
        self.outputs.push((name, view, buffer));
        tensor
    }

    pub fn plan(&self) -> super::Answer<Plan<Op>> {
        Plan::new(&self.device.target.context, &self.desc)
    }

    /// What the plan chooses, exactly that much workspace, and the arguments with it.
    pub fn equip(&self, plan: &Plan<Op>) -> Verdict<(Choice, Buffer<'d>, Op::Args)> {
        let (choice, (most, alignment)) = (plan.choice(&self.args)?, Op::workspace(&plan.info()?));
        let bytes = choice.workspace_bytes;
        ensure!(bytes <= most, "{choice:?} needs more than the plan's {most} bytes of workspace");
        let workspace = Buffer::barely_aligned(self.device, bytes as usize, alignment as usize);
        let args = Op::with_workspace(&self.args, workspace.at(0), bytes);
        Ok((choice, workspace, args))
    }

    pub fn poison(&self, byte: u8) {
        self.outputs.iter().for_each(|(_, _, buffer)| buffer.poison(byte));
    }

    /// Waits for the outputs, and checks that nothing around their elements was written.
    pub fn collect(&self, poison: u8) -> Verdict<Vec<Vec<u8>>> {
        self.device.wait()?;
        let download = |(name, view, buffer): &(&str, View, Buffer)| {
            view.download(buffer, poison).map_err(|why| format!("{name}: {why}"))
        };
        self.outputs.iter().map(download).collect()
    }

    /// Every byte of the outputs' buffers, as it stands once the stream has passed.
    pub fn read_outputs(&self) -> Vec<Vec<u8>> {
        self.outputs.iter().map(|(_, _, buffer)| buffer.read(0, buffer.len)).collect()
    }

    /// Checks that the outputs hold nothing but `poison`.
    pub fn check_untouched(&self, poison: u8) -> Verdict {
        let clean = self.collect(poison)?.iter().flatten().all(|&byte| byte == poison);
        ensure!(clean, "an output was written");
        Ok(())
    }

    /// Runs over NaN with a report, and judges the outcome. Then runs again for the same bits: over
    /// other poison, without a report, and with a plan from the target's twin context.
    pub fn verify(&self, problem: &impl Problem<Op = Op>, launch: Launch<Op>) -> Verdict {
        self.verified_outputs(problem, launch).map(drop)
    }

    /// The elements of each output, once `verify` has passed them.
    pub fn verified_outputs(
        &self,
        problem: &impl Problem<Op = Op>,
        launch: Launch<Op>,
    ) -> Verdict<Vec<Vec<u8>>> {
        let plan = self.plan()?;
        let (choice, workspace, args) = self.equip(&plan)?;
        trace(self.device, &choice);
        let run = |plan, args: &Op::Args, poison| {
            self.poison(poison);
            workspace.poison(poison);
            launch(self, plan, args)?;
            let outputs = self.collect(poison)?;
            workspace.check_guards(poison).map_err(|why| format!("workspace: {why}"))?;
            Verdict::Ok(outputs)
        };
        let run_twice = || {
            let report = Report::new(self.device, RADDLE_MEMORY_DEVICE);
            let outputs = run(plan, &Op::with_report(&args, report.pointer()), NAN_POISON)?;
            let outcome = Outcome { outputs, findings: report.findings()? };
            problem.judge(&outcome)?;
            self.check_kernel(&choice, problem.kernels())?;
            if self.device.exact {
                return Ok(outcome.outputs);
            }
            let again =
                run(Plan::new(&self.device.target.twin, &self.desc)?, &args, FINITE_POISON)?;
            self.check_same_bits(&outcome.outputs, &again).map(|()| again)
        };
        let verdict = run_twice().map_err(|why: String| format!("{choice:?} {why}"));
        self.device.choices.borrow_mut().push(choice);
        verdict
    }

    fn check_kernel(&self, choice: &Choice, on_gpu: &[raddle_kernel]) -> Verdict {
        let wanted = if self.device.target.is_gpu() { on_gpu } else { &[RADDLE_KERNEL_CPU] };
        let is_wanted = wanted.is_empty() || wanted.contains(&choice.kernel);
        ensure!(is_wanted, "is kernel {}, not one of {wanted:?}", choice.kernel);
        Ok(())
    }

    pub fn check_same_bits(&self, first: &[Vec<u8>], second: &[Vec<u8>]) -> Verdict {
        for ((name, view, _), (first, second)) in self.outputs.iter().zip(first.iter().zip(second))
        {
            if first != second {
                let (first, second) = (view.dtype.decode(first), view.dtype.decode(second));
                let differs = |&index: &usize| first[index].to_bits() != second[index].to_bits();
                let index = (0..first.len()).find(differs).unwrap_or_default();
                let (was, is) = (first[index], second[index]);
                return Err(format!(
                    "{name}: element {:?} was {was:e}, but {is:e} the second time",
                    view.position(index)
                ));
            }
        }
        Ok(())
    }
}
