//! Encoding: each row of data becomes a state of 2^qubits amplitudes.

mod method;
mod pairs;
pub mod shard;

pub use self::method::{Family, Method, Scalars};
pub use self::pairs::{MAX_LISTED_PAIRS, Pairing, Pairs, pair_place};
pub use self::shard::Span;
use super::{Bound, Operation};
use crate::dtype::DType;
use crate::error::{Error, Result, ensure};
use crate::tensor::Tensor;

pub const MAX_QUBITS: u32 = 40;

/// What becomes of a row that has no state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BadRows {
    /// NaN, and an error in the report.
    Nan,
    /// The state e₀, counted in the report.
    GroundState,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BitOrder {
    Little,
    Big,
}

/// A description as the caller gave it.
pub struct EncodeRequest<'a> {
    pub method: Method,
    pub input_dtype: DType,
    pub out_dtype: Option<DType>,
    /// 0 leaves it to `max_width`.
    pub qubits: u32,
    pub bit_order: BitOrder,
    /// 0 is the method's default.
    pub reps: u32,
    pub pairing: Pairing<'a>,
    pub bad_rows: BadRows,
    pub sharded: bool,
    pub max_rows: Bound,
    pub max_width: Bound,
}

#[derive(Clone, Debug)]
pub struct Encode {
    pub method: Method,
    pub input_dtype: DType,
    pub out_dtype: DType,
    pub qubits: u32,
    pub bit_order: BitOrder,
    /// 1 for a method that has no such option.
    pub reps: u32,
    pub pairs: Pairs,
    pub bad_rows: BadRows,
    pub sharded: bool,
    pub max_rows: Bound,
    max_width: Bound,
}

#[derive(Default)]
pub struct EncodeArgs {
    /// (rows, width)
    pub input: Tensor,
    /// (rows, the span's count). It is absent only where `local_squares` is given.
    pub output: Option<Tensor>,
    /// (rows)
    pub norms: Option<Tensor>,
    pub scalars: Scalars,
    /// Counts only in a plan for shards: `Encode::span` holds for any.
    pub shard: Span,
    /// Each (rows, 3). A shard of amplitude encoding writes the first, or else reads the second.
    pub local_squares: Option<Tensor>,
    pub total_squares: Option<Tensor>,
}

impl Encode {
    pub fn new(request: EncodeRequest<'_>) -> Result<Self> {
        let EncodeRequest { method, input_dtype, pairing, sharded, max_width, .. } = request;
        method.check_input(input_dtype)?;
        let qubits = match request.qubits {
            0 => {
                ensure!(!sharded, "qubits is 0, but a plan for shards must give it");
                fewest_qubits(method, max_width)?
            }
            given => given,
        };
        ensure!(qubits <= MAX_QUBITS, "qubits is {qubits}, but must be from 1 to {MAX_QUBITS}");
        if !matches!(pairing, Pairing::Full) {
            method.check_option("pairs", method.takes_pairs())?;
        }
        let op = Self {
            method,
            input_dtype,
            out_dtype: out_dtype(&request)?,
            qubits,
            bit_order: request.bit_order,
            reps: method.reps(request.reps)?,
            pairs: Pairs::new(pairing, qubits)?,
            bad_rows: request.bad_rows,
            sharded,
            max_rows: request.max_rows,
            max_width,
        };
        max_width.most().map_or(Ok(()), |width| op.check_width(max_width.field(), width))?;
        if sharded {
            op.check_can_shard()?;
        }
        Ok(op)
    }

    pub fn amplitudes(&self) -> i64 {
        1 << self.qubits
    }

    /// Real numbers in a padded row: a complex one counts twice.
    pub fn row_reals(&self) -> i64 {
        self.amplitudes() << u32::from(self.input_dtype.is_complex())
    }

    /// The bit of an amplitude's index that is `qubit`; and so too the qubit that is that bit.
    pub fn bit_of(&self, qubit: u32) -> u32 {
        if self.bit_order == BitOrder::Big { self.qubits - 1 - qubit } else { qubit }
    }

    /// The Hadamard transforms that a state takes, beyond the one that makes e₀ uniform.
    pub fn transforms(&self) -> u32 {
        match self.method {
            Method::Iqp => 1,
            Method::IqpEmbedding | Method::ZzFeatureMap => self.reps - 1,
            _ => 0,
        }
    }

    /// What each diagonal is scaled by, so that transforms only add and subtract. It carries the
    /// factor of the H before it, and for iqp that of the one after it too.
    pub fn diagonal_gain(&self) -> f64 {
        let share = 1.0 / self.amplitudes() as f64;
        if self.method == Method::Iqp { share } else { share.sqrt() }
    }

    /// A plan for shards passes, since it never holds a whole state.
    pub fn check_state_fits(&self, memory_bytes: u64) -> Result<()> {
        let (qubits, dtype) = (self.qubits, self.out_dtype);
        let bytes = dtype.size() << qubits;
        let gib = |bytes: u64| bytes as f64 / f64::from(1 << 30);
        ensure!(
            OutOfMemory: self.sharded || bytes <= memory_bytes,
            "qubits is {qubits}, so one {dtype} state takes {bytes} bytes ({:.1} GiB), \
             but the device has {:.1} GiB",
            gib(bytes),
            gib(memory_bytes)
        );
        Ok(())
    }

    /// Checks a run's rows and scalars, and returns the count of rows.
    pub(super) fn check_input(&self, input: &Tensor, scalars: &Scalars) -> Result<i64> {
        let [rows, width] = input.dims("rows, width")?;
        input.expect_dtype(self.input_dtype)?;
        // A shard may lie wholly in the padding.
        if width > 0 || !(self.sharded && self.method == Method::Amplitude) {
            self.check_width("input's width", width)?;
        }
        self.max_width.check("input's width", width)?;
        self.max_rows.check("input's row count", rows)?;
        scalars.check(self.method)?;
        Ok(rows)
    }

    fn check_width(&self, what: &str, width: i64) -> Result<()> {
        let (method, qubits) = (self.method, self.qubits);
        let (least, most) = method.widths(qubits);
        if (least..=most).contains(&width) {
            return Ok(());
        }
        let rule = match method {
            Method::Amplitude => format!("a row holds 1 to {most} values"),
            Method::Basis => "a row of basis encoding is one index".into(),
            Method::Iqp => format!("a row of iqp encoding holds {most}: each qubit's, each pair's"),
            _ if least < most => format!("a row of {method} encoding holds 1 to {most} values"),
            _ => format!("a row of {method} encoding holds {most}"),
        };
        Err(Error::Invalid(format!("{what} is {width}, but with qubits = {qubits} {rule}")))
    }
}

impl Operation for Encode {
    type Args = EncodeArgs;

    fn check(&self, args: &EncodeArgs) -> Result<()> {
        let rows = self.check_input(&args.input, &args.scalars)?;
        self.check_shard(args, rows)?;
        let (width, count) = (args.input.shape()[1], self.span(args).count);
        ensure!(
            self.method != Method::Amplitude || width <= count,
            "input's width is {width}, but it holds the shard's own values, and shard_count is {count}"
        );
        if let Some(output) = &args.output {
            output.expect_dtype(self.out_dtype)?;
            let axes = if self.sharded { "rows, shard_count" } else { "rows, 2^qubits" };
            output.expect_shape(&[rows, count], axes)?;
        }
        if let Some(norms) = &args.norms {
            self.method.check_option("norms", self.method == Method::Amplitude)?;
            let dtype = norms.dtype;
            ensure!(
                matches!(dtype, DType::F32 | DType::F64),
                "norms is {dtype}, but must be float32 or float64"
            );
            norms.expect_shape(&[rows], "rows")?;
        }
        Ok(())
    }

    fn inputs(args: &EncodeArgs) -> impl Iterator<Item = &Tensor> {
        [&args.input].into_iter().chain(&args.total_squares)
    }

    fn outputs(args: &EncodeArgs) -> impl Iterator<Item = &Tensor> {
        args.output.iter().chain(&args.norms).chain(&args.local_squares)
    }
}

fn out_dtype(request: &EncodeRequest<'_>) -> Result<DType> {
    let (method, input) = (request.method, request.input_dtype);
    let default = if input.is_double() { DType::C128 } else { DType::C64 };
    let output = request.out_dtype.unwrap_or(default);
    ensure!(
        Unsupported: output.holds_states(),
        "out_dtype is {output}, but must be complex64, complex128, float32 or float64"
    );
    ensure!(
        output.is_complex() || !input.is_complex(),
        "out_dtype is {output}, but {input} input makes complex states"
    );
    ensure!(
        output.is_complex() || method.is_real(),
        "out_dtype is {output}, but {method} encoding makes complex states"
    );
    Ok(output)
}

/// The smallest register whose widest row is `max_width` or more.
fn fewest_qubits(method: Method, max_width: Bound) -> Result<u32> {
    ensure!(method != Method::Basis, "qubits is 0, but an index does not decide it: give it");
    let width = max_width.required("qubits = 0")?;
    (1..=MAX_QUBITS).find(|&qubits| method.widths(qubits).1 >= width).ok_or_else(|| {
        Error::Invalid(format!(
            "{} is {width}, which for {method} encoding takes over {MAX_QUBITS} qubits",
            max_width.field()
        ))
    })
}
