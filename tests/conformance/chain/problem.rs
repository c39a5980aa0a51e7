//! A chain's case with its data, judged by the layers' reference and by running them one by one.

use std::ptr;

use raddle::capi::*;

use super::Case;
use crate::harness::*;
use crate::linear::Layer;
use crate::quantiser::{objection, quantised};

const TAG: u32 = 0xc4a1;

pub struct Network {
    pub case: Case,
    x: Array,
    /// Each is fed what the reference makes of the one before.
    layers: Vec<Layer>,
    objections: Vec<Option<raddle_reason>>,
    /// Whether a row has a hidden value that may be rounded either way, so that the reference
    /// cannot tell its output.
    is_open: Vec<bool>,
}

/// The run's input, the first layer as that feeds it, and why each row is bad if it is.
fn entrance(case: &Case) -> (Array, Layer, Vec<Option<raddle_reason>>) {
    let first = Layer::new(case.layers[0]);
    let (rows, k, dtype) = (case.rows as usize, first.case.k as usize, first.case.x);
    let (mut bytes, given, mut random) = (first.x.values(), &first.x_scaling, Random::of(case));
    let mut values = bytes[..rows * k].to_vec();
    if case.floats.is_some() {
        for (index, value) in values.iter_mut().enumerate() {
            let steps = *value - given.zero.values[index / k] + 2.0 * random.signed();
            *value = steps * given.scale.values[index / k];
        }
        case.faults.inspect(|faults| faults.spoil(&mut values, k));
    }
    let x =
        Array::new(case.floats.unwrap_or(dtype), &[case.rows, k as i64], case.x_layout, &values);
    let (mut values, mut objections) = (x.values(), vec![None; rows]);
    for row in (0..rows).filter(|_| case.floats.is_some()) {
        let (values, scale) = (&mut values[row * k..][..k], given.scale.single(row));
        objections[row] = objection(values, given, row, dtype);
        values
            .iter_mut()
            .for_each(|value| *value = quantised(*value, scale, given.zero.values[row], dtype));
    }
    bytes[..rows * k].copy_from_slice(&values);
    (x, first.refed(&bytes), objections)
}

/// Makes `layers` those of the job's description.
pub fn list(job: &mut Job<Chain>, layers: Vec<raddle_layer>) {
    let pointers: Vec<_> = layers.iter().map(ptr::from_ref).collect();
    (job.desc.layer_count, job.desc.layers) = (layers.len() as i64, pointers.as_ptr());
    job.kept.push(Box::new((layers, pointers)));
}

impl Network {
    pub fn new(case: Case) -> Self {
        let (x, first, objections) = entrance(&case);
        let (mut is_open, mut layers) = (vec![false; first.case.m as usize], vec![first]);
        for &next in &case.layers[1..] {
            let (before, width) = (&layers[layers.len() - 1], next.k as usize);
            let hidden = |place: usize| {
                let [least, most] = before.allowed(place / width, place % width);
                is_open[place / width] |= least < most;
                least
            };
            let hidden: Vec<_> = (0..before.sums.len()).map(hidden).collect();
            layers.push(Layer::fed(next, &hidden));
        }
        Self { case, x, layers, objections, is_open }
    }

    pub fn findings(&self) -> Findings {
        Findings::of_rows(self.objections.iter().copied(), false, TAG)
    }

    fn last(&self) -> &Layer {
        &self.layers[self.layers.len() - 1]
    }

    /// A NaN scale is how a quantiser marks a bad row.
    fn is_blank(&self, row: usize) -> bool {
        self.objections[row].is_some() || self.layers[0].x_scaling.scale.single(row).is_nan()
    }

    /// Uploads the layers' tensors.
    pub fn describe(&self, job: &mut Job<Chain>) -> Vec<raddle_layer> {
        let describe = |layer: &Layer| raddle_layer {
            out_dtype: layer.case.out.code(),
            activation: layer.case.activation as raddle_activation,
            w: job.input(&layer.w),
            bias: layer.bias.stage(job),
            x_scaling: layer.x_scaling.stage(job),
            w_scaling: layer.w_scaling.stage(job),
            out_scaling: layer.out_scaling.stage(job),
            ..Growing::blank()
        };
        self.layers.iter().map(describe).collect()
    }

    /// What the device makes of the layers as plans of their own, for `max_rows` rows.
    fn one_by_one(&self, device: &Device) -> Verdict<Vec<f64>> {
        let mut values = self.layers[0].x.values();
        for layer in &self.layers {
            let (mut job, case) = (layer.stage(device), layer.case);
            job.args.x = job.input(&Array::new(case.x, &[case.m, case.k], case.x_layout, &values));
            let plan = job.plan()?;
            let (_, _workspace, args) = job.equip(&plan)?;
            job.poison(NAN_POISON);
            plan.run(&args, device)?;
            values = case.out.decode(&job.collect(NAN_POISON)?[0]);
        }
        Ok(values)
    }

    /// Verifies a run, and that its good rows have the bits of the layers run one by one.
    pub fn check(&self, device: &Device) -> Verdict {
        let (last, outputs) =
            (self.last().case, self.stage(device).verified_outputs(self, &enqueue)?);
        let (found, apart, n) =
            (last.out.decode(&outputs[0]), self.one_by_one(device)?, last.n as usize);
        let differs =
            |&at: &usize| !self.is_blank(at / n) && found[at].to_bits() != apart[at].to_bits();
        (0..found.len()).find(differs).map_or(Ok(()), |at| {
            let place = (at / n, at % n);
            Err(format!(
                "has {} at {place:?}, but its layers one by one give {}",
                found[at], apart[at]
            ))
        })
    }
}

impl Problem for Network {
    type Op = Chain;

    fn stage<'d>(&self, device: &'d Device) -> Job<'d, Chain> {
        let (case, first, last) = (&self.case, self.layers[0].case, self.last().case);
        let desc =
            raddle_chain_desc { x_dtype: first.x.code(), max_rows: first.m, ..Growing::blank() };
        let mut job = Job::<Chain>::new(device, desc);
        job.args = raddle_chain_args {
            tag: TAG,
            x: job.input(&self.x),
            out: job.output("out", View::new(last.out, &[case.rows, last.n], case.out_layout)),
            ..Growing::blank()
        };
        let mut layers = self.describe(&mut job);
        if case.scaled_by_run {
            job.args.x_scaling = layers[0].x_scaling;
            let raddle_scaling { scales, zeros, .. } = &mut job.args.x_scaling;
            [scales, zeros]
                .into_iter()
                .for_each(|vector| vector.shape[0] = vector.shape[0].min(case.rows));
            // Nothing of the layer's own may remain.
            let present = RADDLE_SCALING_HAS_SCALE;
            layers[0].x_scaling =
                raddle_scaling { present, scale: 9.0, zero: 9, ..Default::default() };
        }
        list(&mut job, layers);
        job
    }

    fn judge(&self, outcome: &Outcome) -> Verdict {
        let (last, n) = (self.last(), self.last().case.n as usize);
        let found = last.case.out.decode(&outcome.outputs[0]);
        judge_rows((0..self.case.rows as usize).map(|row| {
            for (channel, &value) in found[row * n..][..n].iter().enumerate() {
                if self.is_blank(row) {
                    let is_blank =
                        value == last.blank() || (value.is_nan() && last.blank().is_nan());
                    ensure!(is_blank, "is bad, but has {value} in channel {channel}");
                    continue;
                }
                ensure!(
                    last.allows(row, channel, value) || self.is_open[row],
                    "has {value} in channel {channel}, not within {:?}",
                    last.allowed(row, channel)
                );
            }
            Ok(())
        }))?;
        outcome.findings.check(self.findings())
    }
}
