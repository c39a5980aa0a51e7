//! A layer's case with its data, staged and judged.

use raddle::capi::*;

use super::builds::{GENERAL, HOPPER, STREAMED, TILED};
use super::{Case, reference};
use crate::harness::*;
use crate::scaling::{Numbers, Scaling, any_byte, limits};

const TAG: u32 = 0x1a7e;

pub struct Layer {
    pub case: Case,
    pub x: Array,
    pub w: Array,
    pub bias: Numbers,
    pub x_scaling: Scaling,
    pub w_scaling: Scaling,
    pub out_scaling: Scaling,
    pub sums: Vec<i64>,
}

impl Layer {
    pub fn new(case: Case) -> Self {
        let shape = [case.m, case.k];
        let values = case.fill.matrix(case.x, shape, &mut Random::of(&(case, "x")));
        Self::fed(case, &values)
    }

    /// Random scales make y a few units wide, where the activations bend, and spread it over most
    /// of an 8-bit output.
    pub fn fed(case: Case, x: &[f64]) -> Self {
        let (Case { m, n, k, .. }, random) = (case, &mut Random::of(&case));
        let x = Array::new(case.x, &[m, k], case.x_layout, x);
        let w =
            Array::new(case.w, &[n, k], case.w_layout, &case.fill.matrix(case.w, [n, k], random));
        let x_zero = Numbers::new(case.x_zero, m, 0.0, || any_byte(case.x, random));
        let w_zero = Numbers::new(case.w_zero, n, 0.0, || any_byte(case.w, random));
        let sums = reference::sums([&x, &w], [&x_zero, &w_zero], k as usize);

        let total: f64 = sums.iter().map(|sum| sum.abs() as f64).sum();
        let unit = (1.5 * (sums.len() + 1) as f64 / (total + 1.0)).sqrt();
        let mut scales = |form, count, unit: f64| {
            let draw = || unit * (1.0 + random.signed() / 2.0) * random.pick(&[1.0, 1.0, -1.0]);
            Numbers::new(form, count, 1.0, draw)
        };
        let x_scaling = Scaling { scale: scales(case.x_scale, m, unit), zero: x_zero };
        let w_scaling = Scaling { scale: scales(case.w_scale, n, unit), zero: w_zero };
        let (scale, middle) = (scales(case.out_scale, n, 0.04), limits(case.out).0 + 128);
        let zero =
            Numbers::new(case.out_zero, n, 0.0, || (middle + random.between(-50, 50)) as f64);
        let bias = Numbers::new(case.bias, n, 0.0, || random.signed());
        Self { case, x, w, bias, x_scaling, w_scaling, out_scaling: Scaling { scale, zero }, sums }
    }

    /// The same layer, scales and all, for another input.
    pub fn refed(self, x: &[f64]) -> Self {
        let Case { m, k, .. } = self.case;
        let x = Array::new(self.case.x, &[m, k], self.case.x_layout, x);
        let zeros = [&self.x_scaling.zero, &self.w_scaling.zero];
        Self { sums: reference::sums([&x, &self.w], zeros, k as usize), x, ..self }
    }

    pub fn findings(&self) -> Findings {
        if self.sums.is_empty() {
            return Findings::default();
        }
        let rows = (0..self.case.m as usize).filter(|&row| self.is_bad_row(row));
        let channels = (0..self.case.n as usize).filter(|&channel| self.is_bad_channel(channel));
        let mut bad: Vec<_> = rows.map(|row| (row as u64, RADDLE_REASON_BAD_SCALING)).collect();
        bad.extend(channels.map(|channel| (channel as u64, RADDLE_REASON_BAD_CHANNEL)));
        bad.sort_unstable();
        Findings::of(&bad, TAG)
    }

    /// Names the first wrong element, and the box that holds them all.
    pub fn judge_output(&self, output: &[u8]) -> Verdict {
        let (found, n) = (self.case.out.decode(output), self.case.n as usize);
        let is_wrong = |&place: &usize| !self.allows(place / n, place % n, found[place]);
        let wrong: Vec<usize> = (0..found.len()).filter(is_wrong).collect();
        let (Some(&first), Some(last)) = (wrong.first(), wrong.last()) else { return Ok(()) };
        let (row, channel, channels) = (first / n, first % n, wrong.iter().map(|place| place % n));
        let [least, most] = self.allowed(row, channel);
        let wanted = if least < most { format!("{least} to {most}") } else { least.to_string() };
        Err(format!(
            "has {} at ({row}, {channel}), not {wanted}, from the sum {}; {} of {} are wrong, in \
             rows {row} to {} and channels {} to {}",
            found[first],
            self.sums[first],
            wrong.len(),
            found.len(),
            last / n,
            channels.clone().min().unwrap_or_default(),
            channels.max().unwrap_or_default(),
        ))
    }
}

impl Problem for Layer {
    type Op = Linear;

    fn stage<'d>(&self, device: &'d Device) -> Job<'d, Linear> {
        let case = &self.case;
        let mut job = Job::<Linear>::new(device, case.desc());
        job.args = raddle_linear_args {
            tag: TAG,
            x: job.input(&self.x),
            w: job.input(&self.w),
            bias: self.bias.stage(&mut job),
            out: job.output("out", View::new(case.out, &[case.m, case.n], case.out_layout)),
            x_scaling: self.x_scaling.stage(&mut job),
            w_scaling: self.w_scaling.stage(&mut job),
            out_scaling: self.out_scaling.stage(&mut job),
            ..Growing::blank()
        };
        if case.packed {
            let packed = Packed::new(&device.target.context, &job.args.w, device).expect("packing");
            // Packed weights owe nothing more to the tensor that they came from.
            job.inputs[1].poison(FINITE_POISON);
            (job.args.w, job.args.packed) = (raddle_tensor::default(), packed.raw());
            job.kept.push(Box::new(packed));
        }
        job
    }

    fn judge(&self, outcome: &Outcome) -> Verdict {
        self.judge_output(&outcome.outputs[0])?;
        outcome.findings.check(self.findings())
    }

    fn kernels(&self) -> &[raddle_kernel] {
        &[GENERAL, STREAMED, TILED, HOPPER]
    }
}
