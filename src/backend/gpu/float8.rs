//! Quantising to 8-bit floats on the GPU.

use super::Gpu;
use super::driver::{Block, Function, Launch};
use super::params::{Element, FLOAT8_LANES, FLOAT8_THREADS, Float8Params, Reporter, View};
use crate::backend::device::{Executor, Loan};
use crate::error::Result;
use crate::ops::choice::{Choice, Kernel};
use crate::ops::int8::{Quantise, QuantiseArgs, Value};

pub struct FloatQuantiser {
    gpu: Gpu,
    function: Function,
}

impl FloatQuantiser {
    pub fn load(gpu: &Gpu) -> Result<Self> {
        Ok(Self { gpu: gpu.clone(), function: gpu.driver.load("float8", "quantise_float8", 0)? })
    }

    fn grid(&self, args: &QuantiseArgs) -> Result<Launch> {
        let blocks =
            (args.input.shape()[0] as u128).div_ceil((FLOAT8_THREADS / FLOAT8_LANES).into());
        Launch::new(blocks, Block { threads: FLOAT8_THREADS, shared_bytes: 0 }, self.gpu.card)
    }
}

impl Executor<Quantise> for FloatQuantiser {
    fn choose(&self, _: &Quantise, args: &QuantiseArgs) -> Result<Choice> {
        self.grid(args).map(|_| Choice::plain(Kernel::Quantise, 0))
    }

    unsafe fn run(&self, op: &Quantise, args: &QuantiseArgs, _: Choice, loan: Loan) -> Result<()> {
        let [rows, width] = args.input.dims("rows, width")?;
        let (scale, given, given_type) = match args.given.scale.spread(rows) {
            Value::Host(scale) => (scale as f32, View::default(), Element::F32),
            Value::Tensor(scales) => (1.0, (&scales).into(), scales.dtype.into()),
        };
        let params = Float8Params {
            input: (&args.input).into(),
            output: (&args.output).into(),
            scales: (&args.scales).into(),
            given,
            reporter: Reporter { address: loan.report as u64, tag: loan.tag },
            rows: rows as u32,
            width: width as u32,
            scale,
            rule: op.rule,
            input_type: op.input_dtype.into(),
            output_type: op.out_dtype.into(),
            given_type,
        };
        // SAFETY: the kernel takes these parameters, whose memory the caller vouches for.
        unsafe { self.gpu.launch(self.function, self.grid(args)?, &params, loan.stream) }
    }
}
