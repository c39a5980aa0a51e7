//! What a chain's case says.

use std::fmt;

use crate::harness::Type::*;
use crate::harness::*;
use crate::linear::{self, ACTIVATIONS};

#[derive(Clone)]
pub struct Case {
    /// Each for `max_rows` rows.
    pub layers: Vec<linear::Case>,
    /// Of the run.
    pub rows: i64,
    /// The type of a float input.
    pub floats: Option<Type>,
    pub faults: Option<Faults>,
    /// The run brings the first layer's `x_scaling`.
    pub scaled_by_run: bool,
    pub x_layout: Layout,
    pub out_layout: Layout,
}

impl fmt::Debug for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { layers, rows, floats, faults, scaled_by_run, x_layout, out_layout } = self;
        write!(f, "{rows} of {} rows, floats: {floats:?}, faults: {faults:?}, ", layers[0].m)?;
        write!(
            f,
            "scaled_by_run: {scaled_by_run}, x_layout: {x_layout:?}, out_layout: {out_layout:?}"
        )?;
        layers.iter().try_for_each(
            |linear::Case { k, n, x, w, out, activation, x_zero, w_zero, .. }| {
                let zeros =
                    [x_zero, w_zero].map(|zero| if zero.is_some() { " - zero" } else { "" });
                write!(
                    f,
                    ", {k} {x:?}{} by {w:?}{} to {n} {out:?} {activation:?}",
                    zeros[0], zeros[1]
                )
            },
        )
    }
}

impl Case {
    /// `widths` has the input's and then each layer's. The layers take turns among the activations.
    pub fn new(rows: i64, widths: &[i64], out: Type) -> Self {
        let layer = |(number, ends): (usize, &[i64])| {
            let out = if number + 2 == widths.len() { out } else { I8 };
            let case = linear::Case::new(rows, ends[1], ends[0]).giving(out);
            if out == I32 { case } else { case.through(ACTIVATIONS[(number + 1) % 4]) }
        };
        Self {
            layers: widths.windows(2).enumerate().map(layer).collect(),
            rows,
            floats: None,
            faults: None,
            scaled_by_run: false,
            x_layout: &[],
            out_layout: &[],
        }
    }

    pub fn each(self, change: impl FnMut(linear::Case) -> linear::Case) -> Self {
        Self { layers: self.layers.into_iter().map(change).collect(), ..self }
    }

    pub fn first(mut self, change: impl FnOnce(linear::Case) -> linear::Case) -> Self {
        self.layers[0] = change(self.layers[0]);
        self
    }

    /// With another type for the input and between the layers.
    pub fn between(mut self, dtype: Type) -> Self {
        let hidden = self.layers.len() - 1;
        self.layers[..hidden].iter_mut().for_each(|layer| *layer = layer.giving(dtype));
        self.each(|layer| linear::Case { x: dtype, ..layer })
    }

    pub fn with_faults(self, first: usize, step: usize) -> Self {
        Self { faults: Some(Faults { first, step, kinds: NOT_FINITE }), ..self }
    }
}
