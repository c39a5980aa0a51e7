//! INT8 layers.

use std::ffi::c_void;

use super::boundary::{Growing, borrow, check_bits, check_reserved, destroy, listed, or_default};
use super::choice::{linear_kernel, raddle_choice, raddle_kernel};
use super::context::raddle_context;
use super::packed::raddle_packed;
use super::plans::{self, Handle};
use super::report::raddle_report;
use super::scaling::raddle_scaling;
use super::status::{raddle_error, raddle_status};
use super::tensor::{dtype, optional_dtype, raddle_dtype, raddle_tensor};
use crate::backend::{Call, Context, Plan, Stream};
use crate::dtype::DType;
use crate::error::{Error, Result, ensure};
use crate::ops::Bound;
use crate::ops::choice::{Forced, WORKSPACE_ALIGNMENT};
use crate::ops::int8::{Activation, Layer, Linear, LinearArgs, Side};

pub type raddle_activation = u32;
pub const RADDLE_ACTIVATION_NONE: raddle_activation = 0;
pub const RADDLE_ACTIVATION_RELU: raddle_activation = 1;
/// y * (1 + erf(y / sqrt(2))) / 2
pub const RADDLE_ACTIVATION_GELU: raddle_activation = 2;
/// y / (1 + exp(-y))
pub const RADDLE_ACTIVATION_SILU: raddle_activation = 3;

/// Bits of `raddle_linear_desc.features`. With this one, runs may give `x` a zero point.
pub const RADDLE_LINEAR_X_ZERO: u32 = 1;
/// Runs may give the weights a zero point. It needs `max_rows`.
pub const RADDLE_LINEAR_W_ZERO: u32 = 2;

/// A plan for a layer. It never changes, and threads may share it.
///
/// sum[i][j] = sum over k of (x[i][k] - x_zero[i]) * (w[j][k] - w_zero[j]), exactly, and
/// y[i][j] = activation(sum[i][j] * x_scale[i] * w_scale[j] + bias[j]), in float32.
pub struct raddle_linear(Plan<Linear>);

#[repr(C)]
#[derive(Clone, Copy)]
pub struct raddle_linear_desc {
    pub struct_size: u32,
    /// `RADDLE_LINEAR_X_ZERO` and `RADDLE_LINEAR_W_ZERO`.
    pub features: u32,
    /// Each int8 or uint8.
    pub x_dtype: raddle_dtype,
    pub w_dtype: raddle_dtype,
    /// float32, float16 and bfloat16 hold y, and 0 is float32. int8 and uint8 hold
    /// saturate(round_half_even(y / out_scale) + out_zero), or 0 for a NaN. int32 holds the sum
    /// itself, whatever the scales, and takes no bias or activation.
    pub out_dtype: raddle_dtype,
    pub activation: raddle_activation,
    /// These force the fields of a `raddle_choice` that have the same names, and 0 lets each run
    /// choose. They never change a result. A run that cannot be made so is refused.
    pub kernel: raddle_kernel,
    pub tile_rows: u32,
    pub tile_columns: u32,
    pub splits: u32,
    pub cluster_size: u32,
    pub reserved: u32,
    /// k. One at which a sum could overflow int32 is refused: 33,025 always fits, and 131,071 does
    /// for two int8 without zero points.
    pub in_features: i64,
    /// n
    pub out_features: i64,
    /// 0 is no bound. With one, and a k that 16 does not divide, a run on a GPU copies unaligned rows
    /// to its workspace so that tensor cores can read them.
    pub max_rows: i64,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct raddle_linear_args {
    pub struct_size: u32,
    /// No scalar is optional yet, so it is 0.
    pub present: u32,
    /// (rows, in_features). Tensor cores need the rows of `x` and `w` dense and aligned to 16 bytes.
    pub x: raddle_tensor,
    /// (out_features, in_features). Give this or `packed`.
    pub w: raddle_tensor,
    pub packed: *const raddle_packed,
    /// Optional: floats, shaped as the scales of channels are.
    pub bias: raddle_tensor,
    /// (rows, out_features)
    pub out: raddle_tensor,
    /// A row or channel to which a tensor gives a zero point outside its type, or an output scale
    /// that is zero or not finite, is reported. It becomes NaN, or 0 in an integer output.
    pub x_scaling: raddle_scaling,
    pub w_scaling: raddle_scaling,
    /// Only for int8 and uint8 output.
    pub out_scaling: raddle_scaling,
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
pub struct raddle_linear_info {
    pub struct_size: u32,
    pub workspace_alignment: u32,
    /// Covers every run within the bounds. It is 0 without zero points, if 16 divides k.
    pub workspace_bytes: u64,
    pub out_dtype: raddle_dtype,
    pub reserved: u32,
}

// SAFETY: numbers and raw pointers, without padding.
unsafe impl Growing for raddle_linear_desc {
    const FIRST_SIZE: usize = 72;
}

// SAFETY: numbers and raw pointers, without padding.
unsafe impl Growing for raddle_linear_args {
    const FIRST_SIZE: usize = 1928;
}

// SAFETY: numbers and raw pointers, without padding.
unsafe impl Growing for raddle_linear_info {
    const FIRST_SIZE: usize = 24;
}

pub(super) fn activation(code: raddle_activation) -> Result<Activation> {
    let activations = [
        (RADDLE_ACTIVATION_NONE, Activation::None),
        (RADDLE_ACTIVATION_RELU, Activation::Relu),
        (RADDLE_ACTIVATION_GELU, Activation::Gelu),
        (RADDLE_ACTIVATION_SILU, Activation::Silu),
    ];
    listed("activation", code, "RADDLE_ACTIVATION_", &activations)
}

pub(super) fn out_dtype(code: raddle_dtype) -> Result<DType> {
    Ok(optional_dtype("out_dtype", code)?.unwrap_or(DType::F32))
}

/// Fills a default `layer`. The scalings are those of the input, the weights and the output.
///
/// # Safety
/// `packed` is null or live.
pub(super) unsafe fn fill_layer(
    layer: &mut Layer,
    w: &raddle_tensor,
    packed: *const raddle_packed,
    bias: &raddle_tensor,
    [x_scaling, w_scaling, out_scaling]: [&raddle_scaling; 3],
) -> Result<()> {
    if packed.is_null() {
        w.fill(&mut layer.w, "w")?;
    } else {
        ensure!(w.is_absent(), "w and packed are both given, but a layer has one set of weights");
        // SAFETY: the caller vouches for the handle.
        let packed = &unsafe { borrow(packed, "packed") }?.0;
        layer.w = packed.w;
        layer.w_sums = Some(packed.sums);
    }
    bias.fill_optional(&mut layer.bias, "bias")?;
    x_scaling.fill(&mut layer.x_scaling, Side::X)?;
    w_scaling.fill(&mut layer.w_scaling, Side::W)?;
    out_scaling.fill(&mut layer.out_scaling, Side::Out)
}

impl TryFrom<raddle_linear_desc> for Linear {
    type Error = Error;

    fn try_from(desc: raddle_linear_desc) -> Result<Self> {
        check_reserved("desc", desc.reserved)?;
        check_bits("features", desc.features, RADDLE_LINEAR_X_ZERO | RADDLE_LINEAR_W_ZERO)?;
        let given = |count: u32| (count != 0).then_some(count);
        let op = Self {
            x_dtype: dtype("x_dtype", desc.x_dtype)?,
            w_dtype: dtype("w_dtype", desc.w_dtype)?,
            out_dtype: out_dtype(desc.out_dtype)?,
            activation: activation(desc.activation)?,
            x_zero: desc.features & RADDLE_LINEAR_X_ZERO != 0,
            w_zero: desc.features & RADDLE_LINEAR_W_ZERO != 0,
            is_prepared: false,
            in_features: desc.in_features,
            out_features: desc.out_features,
            max_rows: Bound::new("max_rows", desc.max_rows)?,
            forced: Forced {
                kernel: linear_kernel(desc.kernel)?,
                tile_rows: given(desc.tile_rows),
                tile_columns: given(desc.tile_columns),
                splits: given(desc.splits),
                cluster_size: given(desc.cluster_size),
                ..Forced::default()
            },
        };
        op.validated()
    }
}

impl Handle for raddle_linear {
    const NAME: &str = "linear";
    type Op = Linear;
    type Desc = raddle_linear_desc;
    type Args = raddle_linear_args;
    type Info = raddle_linear_info;

    unsafe fn new(context: &Context, desc: Self::Desc, _: Stream) -> Result<Self> {
        Plan::new(context, desc.try_into()?).map(Self)
    }

    unsafe fn read(args: &Self::Args, call: &mut Call<LinearArgs>) -> Result<()> {
        check_reserved("args", args.reserved)?;
        check_bits("present", args.present, 0)?;
        call.take_workspace(args.workspace, args.workspace_bytes);
        call.take_report(args.report, args.tag);
        let own = &mut call.args;
        let scalings = [&args.x_scaling, &args.w_scaling, &args.out_scaling];
        args.x.fill(&mut own.x, "x")?;
        // SAFETY: the caller vouches for the handle.
        unsafe { fill_layer(&mut own.layer, &args.w, args.packed, &args.bias, scalings) }?;
        args.out.fill(&mut own.out, "out")
    }

    fn completed(
        desc: Self::Desc,
        LinearArgs { x, layer, out, .. }: &LinearArgs,
    ) -> Result<Self::Desc> {
        let [rows, _] = x.dims("rows, in_features")?;
        let [out_features, in_features] = layer.w.dims("out_features, in_features")?;
        let zero_points = (u32::from(layer.x_scaling.has_zero()) * RADDLE_LINEAR_X_ZERO)
            | (u32::from(layer.w_scaling.has_zero()) * RADDLE_LINEAR_W_ZERO);
        Ok(Self::Desc {
            features: or_default(desc.features, zero_points),
            x_dtype: or_default(desc.x_dtype, x.dtype.code()),
            w_dtype: or_default(desc.w_dtype, layer.w.dtype.code()),
            out_dtype: or_default(desc.out_dtype, out.dtype.code()),
            in_features: or_default(desc.in_features, in_features),
            out_features: or_default(desc.out_features, out_features),
            max_rows: or_default(desc.max_rows, rows.max(1)),
            ..desc
        })
    }

    fn plan(&self) -> &Plan<Linear> {
        &self.0
    }

    fn info(&self) -> Self::Info {
        raddle_linear_info {
            struct_size: 0,
            workspace_alignment: WORKSPACE_ALIGNMENT as u32,
            workspace_bytes: self.0.workspace_bytes(),
            out_dtype: self.0.op().out_dtype.code(),
            reserved: 0,
        }
    }
}

/// Validates `desc` and loads the kernels. It may block.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_linear_create(
    context: *const raddle_context,
    desc: *const raddle_linear_desc,
    linear: *mut *mut raddle_linear,
    error: *mut raddle_error,
) -> raddle_status {
    // SAFETY: the contract makes every pointer null or valid.
    unsafe { plans::create(context, desc, linear, error) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_linear_get_info(
    linear: *const raddle_linear,
    info: *mut raddle_linear_info,
    error: *mut raddle_error,
) -> raddle_status {
    // SAFETY: the contract makes every pointer null or valid.
    unsafe { plans::get_info(linear, info, error) }
}

/// Says how `args` would run. It reads no tensor's data, and needs no workspace.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_linear_get_choice(
    linear: *const raddle_linear,
    args: *const raddle_linear_args,
    choice: *mut raddle_choice,
    error: *mut raddle_error,
) -> raddle_status {
    // SAFETY: the contract makes every pointer null or valid.
    unsafe { plans::get_choice(linear, args, choice, error) }
}

/// Enqueues the layer on `stream` and returns at once.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_linear_run(
    linear: *const raddle_linear,
    args: *const raddle_linear_args,
    stream: *mut c_void,
    error: *mut raddle_error,
) -> raddle_status {
    // SAFETY: the contract makes every pointer null or valid, and the memory that `args` names.
    unsafe { plans::run(linear, args, stream, error) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_linear_destroy(linear: *mut raddle_linear) {
    // SAFETY: the contract makes the handle null or live.
    unsafe { destroy(linear) }
}

/// A layer in one call: plans, finds scratch, runs, waits, and returns any data error. `desc` may be
/// NULL. Its features, types, sizes and bound, where zero, are taken from the arguments.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_apply_linear(
    context: *const raddle_context,
    desc: *const raddle_linear_desc,
    args: *const raddle_linear_args,
    stream: *mut c_void,
    error: *mut raddle_error,
) -> raddle_status {
    // SAFETY: the contract makes every pointer null or valid, and the memory that `args` names.
    unsafe { plans::one_call::<raddle_linear>(context, desc, args, stream, error) }
}
