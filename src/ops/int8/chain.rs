//! Layers that feed one another, with 8-bit activations between them.

use super::linear::{Activation, Layer, Linear};
use super::scaling::{Scaling, Side};
use super::{check_real, is_byte};
use crate::dtype::DType;
use crate::error::{Error, Result, ensure};
use crate::ops::choice::Forced;
use crate::ops::{Bound, Operation};
use crate::tensor::Tensor;

pub const MAX_LAYERS: i64 = 4096;

#[derive(Clone, Debug)]
pub struct Chain {
    /// What a float input is quantised to.
    x_dtype: DType,
    max_rows: Bound,
    /// A layer's `x_scaling` is for `max_rows` rows, of which a run takes the first.
    pub layers: Vec<(Linear, Layer)>,
}

#[derive(Default)]
pub struct ChainArgs {
    /// (rows, the first layer's k), of 8 bits or a floating type.
    pub x: Tensor,
    /// In place of the first layer's own.
    pub x_scaling: Option<Scaling>,
    /// (rows, the last layer's n)
    pub out: Tensor,
}

/// Puts a layer's number before what is wrong with it.
pub fn in_layer<T>(number: usize, outcome: Result<T>) -> Result<T> {
    outcome.map_err(|error: Error| error.within(format_args!("layer {number}")))
}

impl Chain {
    /// It needs a layer before it is fit for a plan.
    pub fn new(x_dtype: DType, max_rows: Bound) -> Result<Self> {
        max_rows.required("a chain's arena")?;
        Ok(Self { x_dtype, max_rows, layers: Vec::new() })
    }

    pub fn max_rows(&self) -> i64 {
        self.max_rows.most().unwrap_or_default()
    }

    pub fn first(&self) -> &Linear {
        &self.layers[0].0
    }

    pub fn last(&self) -> &Linear {
        &self.layers[self.layers.len() - 1].0
    }

    pub fn push(&mut self, layer: Layer, activation: Activation, out_dtype: DType) -> Result<()> {
        let (number, before) = (self.layers.len(), self.layers.last().map(|(op, _)| op));
        let x_dtype = before.map_or(self.x_dtype, |before| before.out_dtype);
        if before.is_some() && !is_byte(x_dtype) {
            let why = format!("out_dtype is {x_dtype}, but must be int8 or uint8 to feed a layer");
            return in_layer(number - 1, Err(Error::Invalid(why)));
        }
        let described = || {
            let [out_features, in_features] = layer.w.dims("out_features, in_features")?;
            let fed = before.map_or(in_features, |before| before.out_features);
            ensure!(
                in_features == fed,
                "w has shape {:?}, so it takes {in_features} features, but the layer before gives {fed}",
                layer.w.shape()
            );
            let op = Linear {
                x_dtype,
                w_dtype: layer.w.dtype,
                out_dtype,
                activation,
                x_zero: layer.x_scaling.has_zero(),
                w_zero: layer.w_scaling.has_zero(),
                is_prepared: true,
                in_features,
                out_features,
                max_rows: self.max_rows,
                forced: Forced::default(),
            }
            .validated()?;
            op.check_layer(&layer, self.max_rows()).map(|()| op)
        };
        let op = in_layer(number, described())?;
        self.layers.push((op, layer));
        Ok(())
    }

    /// Sets `layer` to the first one, as a run's input and scaling make it, and describes that.
    pub fn entrance(&self, args: &ChainArgs, layer: &mut Layer) -> Linear {
        let op = self.first();
        *layer = self.layers[0].1;
        match &args.x_scaling {
            Some(given) => layer.x_scaling = *given,
            None => layer.x_scaling.keep_first(args.x.shape()[0]),
        }
        let x_dtype = if is_byte(args.x.dtype) { args.x.dtype } else { op.x_dtype };
        Linear { x_dtype, x_zero: layer.x_scaling.has_zero(), ..op.clone() }
    }

    fn check_entrance(&self, args: &ChainArgs, rows: i64) -> Result<()> {
        let mut layer = Layer::default();
        let op = self.entrance(args, &mut layer);
        op.check_overflow()?;
        op.check_layer(&layer, rows)?;
        if !is_byte(args.x.dtype) {
            check_real("x, unless it has 8 bits,", args.x.dtype)?;
            return layer.x_scaling.check(Side::Given, op.x_dtype, rows);
        }
        // Only the quantiser can tell the last layer of a zero point outside its type.
        layer.x_scaling.zero.tensor().map_or(Ok(()), |zeros| zeros.expect_dtype(op.x_dtype))
    }
}

impl Operation for Chain {
    type Args = ChainArgs;

    fn check(&self, args: &ChainArgs) -> Result<()> {
        let [rows, _] = args.x.dims("rows, in_features")?;
        in_layer(0, args.x.expect_shape(&[rows, self.first().in_features], "rows, in_features"))?;
        in_layer(0, self.max_rows.check("x's row count", rows))?;
        in_layer(0, self.check_entrance(args, rows))?;
        let (last, out) = (self.last(), &args.out);
        let fits = (out.expect_dtype(last.out_dtype))
            .and_then(|()| out.expect_shape(&[rows, last.out_features], "rows, out_features"));
        in_layer(self.layers.len() - 1, fits)
    }

    fn inputs(args: &ChainArgs) -> impl Iterator<Item = &Tensor> {
        [&args.x].into_iter().chain(args.x_scaling.iter().flat_map(Scaling::tensors))
    }

    fn outputs(args: &ChainArgs) -> impl Iterator<Item = &Tensor> {
        [&args.out].into_iter()
    }
}
