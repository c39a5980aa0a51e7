//! Encoding rows of data as quantum states.

use std::ffi::c_void;

use super::boundary::{Growing, check_bits, check_reserved, destroy, listed, or_default};
use super::choice::raddle_choice;
use super::context::raddle_context;
use super::method::{method, pairing, raddle_method, raddle_pairing, scalars};
use super::plans::{self, Handle};
use super::report::raddle_report;
use super::status::{raddle_error, raddle_status};
use super::tensor::{dtype, optional_dtype, raddle_dtype, raddle_tensor};
use crate::backend::{Call, Context, Plan, Stream};
use crate::error::{Result, ensure};
use crate::ops::Bound;
use crate::ops::choice::WORKSPACE_ALIGNMENT;
use crate::ops::encode::{BadRows, BitOrder, Encode, EncodeArgs, EncodeRequest, Span};
use crate::tensor::Tensor;

/// Which bit of an amplitude's index is qubit k. Amplitude and basis encoding are the same in both.
pub type raddle_bit_order = u32;
/// Bit k, as in Qiskit and cuStateVec.
pub const RADDLE_BIT_ORDER_LITTLE: raddle_bit_order = 0;
/// Bit qubits - 1 - k, as in PennyLane.
pub const RADDLE_BIT_ORDER_BIG: raddle_bit_order = 1;

/// What becomes of a row that has no state, for one of the `RADDLE_REASON_*`.
pub type raddle_bad_rows = u32;
/// It is filled with NaN, and is an error in the report.
pub const RADDLE_BAD_ROWS_NAN: raddle_bad_rows = 0;
/// It becomes the state (1, 0, ...), and is counted in the report's `replaced_rows`.
pub const RADDLE_BAD_ROWS_GROUND_STATE: raddle_bad_rows = 1;

/// Bits of `raddle_encoder_desc.features`. With this one, each run writes a shard of each state,
/// and a whole state need not fit the device. Methods that take a Hadamard transform refuse it:
/// `RADDLE_METHOD_IQP`, and the two that have pairs when `reps` is more than 1.
pub const RADDLE_ENCODER_SHARDS: u32 = 1;

/// A plan for encoding. It never changes, and threads may share it.
pub struct raddle_encoder(Plan<Encode>);

#[repr(C)]
#[derive(Clone, Copy)]
pub struct raddle_encoder_desc {
    pub struct_size: u32,
    pub method: raddle_method,
    /// 1 to 40. 0 is the fewest that hold `max_width`.
    pub qubits: u32,
    /// Any real type. Only amplitude encoding takes complex ones, and only basis bits take bool.
    pub input_dtype: raddle_dtype,
    /// complex64 or complex128, or for states that are real float32 or float64. 0 is complex128 for
    /// float64 and complex128 input, and otherwise complex64.
    pub out_dtype: raddle_dtype,
    pub bit_order: raddle_bit_order,
    pub bad_rows: raddle_bad_rows,
    /// `RADDLE_ENCODER_SHARDS`, or 0.
    pub features: u32,
    /// Bounds on a run's input. 0 is no bound.
    pub max_rows: i64,
    pub max_width: i64,
    /// 1 to 1024, for the methods that repeat. 0 is 2 for the two feature maps, and otherwise 1.
    pub reps: u32,
    pub pairing: raddle_pairing,
    /// With `RADDLE_PAIRING_LIST`: two qubits for each of up to 65535 pairs, in host memory. It is
    /// not read after the call.
    pub pairs: *const i32,
    pub pair_count: i64,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct raddle_encoder_args {
    pub struct_size: u32,
    /// `RADDLE_ENCODER_HAS_*`, for each optional scalar that is given.
    pub present: u32,
    /// (rows, width). For a shard of amplitude encoding, the 0 to `shard_count` values of each row
    /// from column `shard_first` on.
    pub input: raddle_tensor,
    /// (rows, 2^qubits), or (rows, shard_count).
    pub out: raddle_tensor,
    /// Optional, for amplitude encoding: (rows), float32 or float64. Gets each padded row's norm,
    /// or NaN for a row that holds a NaN or an infinity.
    pub norms: raddle_tensor,
    /// Optional: each input value x becomes scale * x + offset. The defaults are 1 and 0.
    pub scale: f64,
    pub offset: f64,
    /// Optional, for the two feature maps. The default is 2.
    pub alpha: f64,
    /// For amplitude encoding, the value after the end of a short row. `scale` and `offset` do not
    /// apply to it.
    pub pad_with: f64,
    /// With `RADDLE_ENCODER_SHARDS`: the first amplitude that the run writes, and how many. A run
    /// that writes nothing reports nothing.
    pub shard_first: i64,
    pub shard_count: i64,
    /// A shard of amplitude encoding takes two runs. The first has no `out`, and writes
    /// `local_squares`. Add those up over the shards, element by element, and give the second run
    /// the result as `total_squares`. Each is (rows, 3), float64, where (s, m, l) stands for the
    /// sum of squares s * 2^-1074 + m + l * 2^1076. Only the second run reports bad rows.
    pub local_squares: raddle_tensor,
    pub total_squares: raddle_tensor,
    /// Scratch on the device, which may hold anything. No two runs may use it at once.
    pub workspace: *mut c_void,
    pub workspace_bytes: u64,
    /// Optional.
    pub report: *mut raddle_report,
    /// Any number. The report gives it back with a bad row.
    pub tag: u32,
    pub reserved: u32,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct raddle_encoder_info {
    pub struct_size: u32,
    pub workspace_alignment: u32,
    /// Covers every run within the bounds.
    pub workspace_bytes: u64,
    pub qubits: u32,
    pub out_dtype: raddle_dtype,
}

// SAFETY: integers and a raw pointer, without padding.
unsafe impl Growing for raddle_encoder_desc {
    const FIRST_SIZE: usize = 72;
}

// SAFETY: numbers and raw pointers, without padding.
unsafe impl Growing for raddle_encoder_args {
    const FIRST_SIZE: usize = 968;
}

// SAFETY: integers, without padding.
unsafe impl Growing for raddle_encoder_info {
    const FIRST_SIZE: usize = 24;
}

impl raddle_encoder_desc {
    /// # Safety
    /// `pairs` is null or holds `pair_count` pairs.
    pub(super) unsafe fn read(self) -> Result<Encode> {
        // SAFETY: the caller vouches for the list.
        unsafe { self.read_with_width(Bound::new("max_width", self.max_width)?) }
    }

    /// # Safety
    /// As for `read`.
    pub(super) unsafe fn read_with_width(self, max_width: Bound) -> Result<Encode> {
        check_bits("features", self.features, RADDLE_ENCODER_SHARDS)?;
        let orders =
            [(RADDLE_BIT_ORDER_LITTLE, BitOrder::Little), (RADDLE_BIT_ORDER_BIG, BitOrder::Big)];
        let policies = [
            (RADDLE_BAD_ROWS_NAN, BadRows::Nan),
            (RADDLE_BAD_ROWS_GROUND_STATE, BadRows::GroundState),
        ];
        Encode::new(EncodeRequest {
            method: method(self.method)?,
            input_dtype: dtype("input_dtype", self.input_dtype)?,
            out_dtype: optional_dtype("out_dtype", self.out_dtype)?,
            qubits: self.qubits,
            bit_order: listed("bit_order", self.bit_order, "RADDLE_BIT_ORDER_", &orders)?,
            reps: self.reps,
            // SAFETY: the caller vouches for the list.
            pairing: unsafe { pairing(self.pairing, self.pairs, self.pair_count) }?,
            bad_rows: listed("bad_rows", self.bad_rows, "RADDLE_BAD_ROWS_", &policies)?,
            sharded: self.features & RADDLE_ENCODER_SHARDS != 0,
            max_rows: Bound::new("max_rows", self.max_rows)?,
            max_width,
        })
    }

    /// Fills each zero type and size from the tensors. A shard's width does not say its qubits.
    pub(super) fn completed(mut self, input: &Tensor, states: Option<&Tensor>) -> Result<Self> {
        self.input_dtype = or_default(self.input_dtype, input.dtype.code());
        let Some(states) = states else { return Ok(self) };
        self.out_dtype = or_default(self.out_dtype, states.dtype.code());
        if self.qubits == 0 && self.features & RADDLE_ENCODER_SHARDS == 0 {
            let ([_, width], name) = (states.dims("rows, 2^qubits")?, states.name);
            ensure!(
                width > 1 && (width as u64).is_power_of_two(),
                "{name}'s width is {width}, but must be 2^qubits, for 1 qubit or more"
            );
            self.qubits = width.ilog2();
        }
        Ok(self)
    }
}

impl Handle for raddle_encoder {
    const NAME: &str = "encoder";
    type Op = Encode;
    type Desc = raddle_encoder_desc;
    type Args = raddle_encoder_args;
    type Info = raddle_encoder_info;

    unsafe fn new(context: &Context, desc: Self::Desc, _: Stream) -> Result<Self> {
        // SAFETY: the caller vouches for the list of pairs.
        Plan::new(context, unsafe { desc.read() }?).map(Self)
    }

    unsafe fn read(args: &Self::Args, call: &mut Call<EncodeArgs>) -> Result<()> {
        check_reserved("args", args.reserved)?;
        call.take_workspace(args.workspace, args.workspace_bytes);
        call.take_report(args.report, args.tag);
        let own = &mut call.args;
        args.input.fill(&mut own.input, "input")?;
        args.local_squares.fill_optional(&mut own.local_squares, "local_squares")?;
        match own.local_squares {
            Some(_) => args.out.fill_optional(&mut own.output, "out")?,
            None => args.out.fill(own.output.insert(Tensor::BLANK), "out")?,
        }
        args.norms.fill_optional(&mut own.norms, "norms")?;
        own.scalars = scalars(args.present, [args.scale, args.offset, args.alpha, args.pad_with])?;
        own.shard = Span { first: args.shard_first, count: args.shard_count };
        args.total_squares.fill_optional(&mut own.total_squares, "total_squares")
    }

    fn completed(desc: Self::Desc, args: &EncodeArgs) -> Result<Self::Desc> {
        desc.completed(&args.input, args.output.as_ref())
    }

    fn plan(&self) -> &Plan<Encode> {
        &self.0
    }

    fn info(&self) -> Self::Info {
        raddle_encoder_info {
            struct_size: 0,
            workspace_alignment: WORKSPACE_ALIGNMENT as u32,
            workspace_bytes: self.0.workspace_bytes(),
            qubits: self.0.op().qubits,
            out_dtype: self.0.op().out_dtype.code(),
        }
    }
}

/// Validates `desc` and loads the kernels. It may block.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_encoder_create(
    context: *const raddle_context,
    desc: *const raddle_encoder_desc,
    encoder: *mut *mut raddle_encoder,
    error: *mut raddle_error,
) -> raddle_status {
    // SAFETY: the contract makes every pointer null or valid.
    unsafe { plans::create(context, desc, encoder, error) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_encoder_get_info(
    encoder: *const raddle_encoder,
    info: *mut raddle_encoder_info,
    error: *mut raddle_error,
) -> raddle_status {
    // SAFETY: the contract makes every pointer null or valid.
    unsafe { plans::get_info(encoder, info, error) }
}

/// Says how `args` would run. It reads no tensor's data, and needs no workspace.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_encoder_get_choice(
    encoder: *const raddle_encoder,
    args: *const raddle_encoder_args,
    choice: *mut raddle_choice,
    error: *mut raddle_error,
) -> raddle_status {
    // SAFETY: the contract makes every pointer null or valid.
    unsafe { plans::get_choice(encoder, args, choice, error) }
}

/// Enqueues the encoding of `args->input` on `stream` and returns at once.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_encoder_run(
    encoder: *const raddle_encoder,
    args: *const raddle_encoder_args,
    stream: *mut c_void,
    error: *mut raddle_error,
) -> raddle_status {
    // SAFETY: the contract makes every pointer null or valid, and the memory that `args` names.
    unsafe { plans::run(encoder, args, stream, error) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_encoder_destroy(encoder: *mut raddle_encoder) {
    // SAFETY: the contract makes the handle null or live.
    unsafe { destroy(encoder) }
}

/// Encodes in one call: plans, finds scratch, runs, waits, and returns any bad row's error.
/// `desc` may be NULL. Its types and `qubits`, where zero, are taken from the tensors.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_encode(
    context: *const raddle_context,
    desc: *const raddle_encoder_desc,
    args: *const raddle_encoder_args,
    stream: *mut c_void,
    error: *mut raddle_error,
) -> raddle_status {
    // SAFETY: the contract makes every pointer null or valid, and the memory that `args` names.
    unsafe { plans::one_call::<raddle_encoder>(context, desc, args, stream, error) }
}
