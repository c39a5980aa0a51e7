//! Staging the gradient of an encoding's case, and judging it. The case's output type and layout
//! are those of g.

use std::sync::Arc;

use raddle::capi::*;

use super::reference::{self, Row};
use crate::amplitude::{self, TAG};
use crate::harness::*;
use crate::methods;

/// The type and the layout of `grad_input`.
pub type Slot = (Type, Layout);

enum Encoded {
    Amplitude(amplitude::Case),
    Product(methods::Case),
}

pub struct Gradient {
    encoded: Encoded,
    input: Array,
    grad_states: Array,
    slot: Slot,
    rows: Vec<Arc<Row>>,
}

impl Gradient {
    pub fn of_amplitude((case, slot): (amplitude::Case, Slot)) -> Self {
        let amplitude::Encoding { input, rows, .. } = amplitude::Encoding::new(case);
        let (count, shape) = (case.output.parts() << case.qubits, [case.rows, 1 << case.qubits]);
        let step = case.output.parts() / case.input.parts();
        let mut g = Random::of(&case).values(case.rows * count as i64);
        // A part along the state makes the norm's share of the gradient as large as the rest.
        for (g, row) in g.chunks_mut(count).zip(&rows) {
            let along = g.iter_mut().step_by(step).zip(row.state.iter().flatten());
            along.for_each(|(g, psi)| *g += psi * (count as f64).sqrt() / 2.0);
        }
        let grad_states = Array::new(case.output, &shape, case.output_layout, &g);
        let g: Vec<f64> = grad_states.values().into_iter().step_by(step).collect();
        let slopes = |(row, g)| Arc::new(reference::of_amplitude(&case, row, g));
        let rows = rows.iter().zip(g.chunks(count / step)).map(slopes).collect();
        Self { encoded: Encoded::Amplitude(case), input, grad_states, slot, rows }
    }

    pub fn of_product((case, slot): (methods::Case, Slot)) -> Self {
        let (input, rows) = (case.input_array(), case.rows as usize);
        let (count, shape) = (case.output.parts() << case.qubits, [case.rows, 1 << case.qubits]);
        let distinct = Random::of(&case).values((rows.min(case.period()) * count) as i64);
        let g: Vec<f64> = distinct.into_iter().cycle().take(rows * count).collect();
        let grad_states = Array::new(case.output, &shape, case.output_layout, &g);
        let g = grad_states.values();
        let rows = case.map_rows(&input, |index, row| {
            reference::of_product(&case, row, &g[index * count..][..count])
        });
        Self { encoded: Encoded::Product(case), input, grad_states, slot, rows }
    }

    fn encoder(&self) -> (raddle_encoder_desc, raddle_encoder_args) {
        match self.encoded {
            Encoded::Amplitude(case) => (case.desc(), case.scalars()),
            Encoded::Product(case) => (case.desc(), case.scalars()),
        }
    }

    fn ground_state(&self) -> bool {
        self.encoder().0.bad_rows == RADDLE_BAD_ROWS_GROUND_STATE
    }

    pub fn findings(&self) -> Findings {
        let reasons = self.rows.iter().map(|row| Row::as_ref(row).err().copied());
        Findings::of_rows(reasons, self.ground_state(), TAG)
    }

    /// The error that is left after one rounding to the type is measured against the row's size.
    /// The bound in double precision is that of the differences.
    fn judge_row(&self, row: &Row, found: &[f64]) -> Verdict {
        let Ok(slopes) = row else { return judge_bad_state(found, self.ground_state(), false) };
        let dtype = self.slot.0;
        let (precision, least) = match dtype {
            Type::F16 => (2f64.powi(-11), 2f64.powi(-24)),
            Type::BF16 => (2f64.powi(-8), f32::MIN_POSITIVE.into()),
            Type::F32 | Type::C64 => (0.0, f32::MIN_POSITIVE.into()),
            _ => (0.0, f64::MIN_POSITIVE),
        };
        ensure!(found.iter().all(|value| value.is_finite()), "is not finite");
        let excess = |(found, wanted): (&f64, &f64)| {
            let excess = (found - wanted).abs() - precision * wanted.abs() - least;
            if excess > 0.0 { excess / slopes.size } else { 0.0 }
        };
        let errors: Vec<f64> = found.iter().zip(&slopes.values).map(excess).collect();
        let double = dtype.is_double() && self.grad_states.view.dtype.is_double();
        let (error, bound) = (length(&errors), if double { 1e-10 } else { 1e-5 });
        let worst =
            (0..errors.len()).max_by(|&a, &b| errors[a].total_cmp(&errors[b])).unwrap_or_default();
        let (is, wanted) = (found[worst], slopes.values[worst]);
        ensure!(
            error <= bound,
            "has error {error:.2e} > {bound:e}; value {worst} is {is:e}, not {wanted:e}"
        );
        Ok(())
    }
}

impl Problem for Gradient {
    type Op = Vjp;

    fn stage<'d>(&self, device: &'d Device) -> Job<'d, Vjp> {
        let (desc, raddle_encoder_args { present, scale, offset, alpha, pad_with, tag, .. }) =
            self.encoder();
        let mut job = Job::new(device, desc);
        let input = job.input(&self.input);
        job.args = raddle_vjp_args {
            present,
            input,
            grad_states: job.input(&self.grad_states),
            grad_input: job
                .output("grad_input", View::new(self.slot.0, &input.shape[..2], self.slot.1)),
            scale,
            offset,
            alpha,
            pad_with,
            tag,
            ..Growing::blank()
        };
        job
    }

    fn judge(&self, outcome: &Outcome) -> Verdict {
        let found = self.slot.0.decode(&outcome.outputs[0]);
        let rows = found.chunks(self.encoder().0.max_width as usize * self.slot.0.parts());
        judge_rows(self.rows.iter().zip(rows).map(|(row, found)| self.judge_row(row, found)))?;
        outcome.findings.check(self.findings())
    }

    fn kernels(&self) -> &[raddle_kernel] {
        match self.encoded {
            Encoded::Amplitude(_) => &[RADDLE_KERNEL_OVERLAP],
            Encoded::Product(_) => &[RADDLE_KERNEL_PRODUCT_VJP],
        }
    }
}
