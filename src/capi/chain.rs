//! Chains of INT8 layers.

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

use super::boundary::{
    self, Growing, check_bits, check_pointer, check_reserved, destroy, or_default, read_sized,
};
use super::choice::raddle_choice;
use super::context::raddle_context;
use super::linear::{activation, fill_layer, out_dtype, raddle_activation};
use super::plans::{self, Handle};
use super::report::raddle_report;
use super::scaling::raddle_scaling;
use super::status::{raddle_error, raddle_status};
use super::tensor::{RADDLE_DTYPE_INT8, dtype, raddle_dtype, raddle_tensor};
use crate::backend::{Call, Context, Plan, Stream};
use crate::error::{Result, ensure};
use crate::ops::Bound;
use crate::ops::choice::WORKSPACE_ALIGNMENT;
use crate::ops::int8::{Chain, ChainArgs, Layer, MAX_LAYERS, Scaling, Side, in_layer, is_byte};

/// Layers that one call runs in turn, with the results that `raddle_linear` gives each. It holds
/// its own packed copy of their tensors. It never changes, and threads may share it.
pub struct raddle_chain(pub(super) Arc<Plan<Chain>>);

/// One layer of a chain. The fields are those of `raddle_linear_desc` and `raddle_linear_args`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct raddle_layer {
    pub struct_size: u32,
    /// int8 or uint8 in every layer but the last.
    pub out_dtype: raddle_dtype,
    pub activation: raddle_activation,
    pub reserved: u32,
    pub w: raddle_tensor,
    pub bias: raddle_tensor,
    /// Usually the `out_scaling` of the layer before. A tensor with a number for each row has
    /// `max_rows` of them, of which a run takes the first.
    pub x_scaling: raddle_scaling,
    pub w_scaling: raddle_scaling,
    pub out_scaling: raddle_scaling,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct raddle_chain_desc {
    pub struct_size: u32,
    /// int8 or uint8: the type that the first layer is checked for, and that a float input is
    /// quantised to. 0 is int8.
    pub x_dtype: raddle_dtype,
    /// At least 1. It sets the size of the arena.
    pub max_rows: i64,
    /// 1 to 4096.
    pub layer_count: i64,
    /// The layers, from number 0 on. Nothing that they name is read after `create` has returned.
    pub layers: *const *const raddle_layer,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct raddle_chain_args {
    pub struct_size: u32,
    /// No scalar is optional yet, so it is 0.
    pub present: u32,
    /// (rows, in_features): int8, uint8, or floats, which the first layer's scaling quantises. A row
    /// that holds a NaN or an infinity is reported, and becomes NaN, or 0 in an integer output.
    pub x: raddle_tensor,
    /// (rows, out_features)
    pub out: raddle_tensor,
    /// Unless it is all zero, it stands in for the first layer's. With an 8-bit `x`, its `zeros`
    /// have the same type.
    pub x_scaling: raddle_scaling,
    /// The arena, on the device, which may hold anything. No two runs may use it at once.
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
pub struct raddle_chain_info {
    pub struct_size: u32,
    pub workspace_alignment: u32,
    /// The arena that every run needs.
    pub workspace_bytes: u64,
    /// The first layer's and the last layer's.
    pub in_features: i64,
    pub out_features: i64,
    pub out_dtype: raddle_dtype,
    pub reserved: u32,
}

// SAFETY: numbers and raw pointers, without padding.
unsafe impl Growing for raddle_layer {
    const FIRST_SIZE: usize = 1544;
}

// SAFETY: numbers and raw pointers, without padding.
unsafe impl Growing for raddle_chain_desc {
    const FIRST_SIZE: usize = 32;
}

// SAFETY: numbers and raw pointers, without padding.
unsafe impl Growing for raddle_chain_args {
    const FIRST_SIZE: usize = 784;
}

// SAFETY: numbers and raw pointers, without padding.
unsafe impl Growing for raddle_chain_info {
    const FIRST_SIZE: usize = 40;
}

/// # Safety
/// The list is null or holds `layer_count` pointers, each null or valid.
unsafe fn read_chain(desc: raddle_chain_desc) -> Result<Chain> {
    let x_dtype = dtype("x_dtype", or_default(desc.x_dtype, RADDLE_DTYPE_INT8))?;
    ensure!(Unsupported: is_byte(x_dtype), "x_dtype is {x_dtype}, but must be int8 or uint8");
    let count = desc.layer_count;
    ensure!(
        (1..=MAX_LAYERS).contains(&count),
        "layer_count is {count}, but must be from 1 to {MAX_LAYERS}"
    );
    check_pointer(desc.layers, "layers")?;
    let mut chain = Chain::new(x_dtype, Bound::new("max_rows", desc.max_rows)?)?;
    for number in 0..count as usize {
        // SAFETY: the list is not null, so it holds this layer's pointer, and no weights are packed.
        let read = || unsafe {
            let given: raddle_layer = read_sized(*desc.layers.add(number), "layer")?;
            check_reserved("layer", given.reserved)?;
            let scalings = [&given.x_scaling, &given.w_scaling, &given.out_scaling];
            let mut layer = Layer::default();
            fill_layer(&mut layer, &given.w, ptr::null(), &given.bias, scalings)?;
            Ok((layer, activation(given.activation)?, out_dtype(given.out_dtype)?))
        };
        let (layer, activation, out_dtype) = in_layer(number, read())?;
        chain.push(layer, activation, out_dtype)?;
    }
    Ok(chain)
}

impl Handle for raddle_chain {
    const NAME: &str = "chain";
    type Op = Chain;
    type Desc = raddle_chain_desc;
    type Args = raddle_chain_args;
    type Info = raddle_chain_info;

    unsafe fn new(context: &Context, desc: Self::Desc, stream: Stream) -> Result<Self> {
        // SAFETY: the caller vouches for the layers, their memory and the stream.
        unsafe { Plan::chained(context, read_chain(desc)?, stream) }.map(Arc::new).map(Self)
    }

    unsafe fn read(args: &Self::Args, call: &mut Call<ChainArgs>) -> Result<()> {
        check_reserved("args", args.reserved)?;
        check_bits("present", args.present, 0)?;
        call.take_workspace(args.workspace, args.workspace_bytes);
        call.take_report(args.report, args.tag);
        let own = &mut call.args;
        args.x.fill(&mut own.x, "x")?;
        if !args.x_scaling.is_absent() {
            args.x_scaling.fill(own.x_scaling.insert(Scaling::default()), Side::X)?;
        }
        args.out.fill(&mut own.out, "out")
    }

    fn completed(desc: Self::Desc, ChainArgs { x, .. }: &ChainArgs) -> Result<Self::Desc> {
        let [rows, _] = x.dims("rows, in_features")?;
        Ok(Self::Desc {
            x_dtype: or_default(desc.x_dtype, if is_byte(x.dtype) { x.dtype.code() } else { 0 }),
            max_rows: or_default(desc.max_rows, rows.max(1)),
            ..desc
        })
    }

    fn plan(&self) -> &Plan<Chain> {
        &self.0
    }

    fn info(&self) -> Self::Info {
        let chain = self.0.op();
        raddle_chain_info {
            struct_size: 0,
            workspace_alignment: WORKSPACE_ALIGNMENT as u32,
            workspace_bytes: self.0.workspace_bytes(),
            in_features: chain.first().in_features,
            out_features: chain.last().out_features,
            out_dtype: chain.last().out_dtype.code(),
            reserved: 0,
        }
    }
}

/// Validates `desc`, every number in its scalings included, and packs the layers. It reads them on
/// `stream`, and waits. A message starts with the number of the layer that is wrong.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_chain_create(
    context: *const raddle_context,
    desc: *const raddle_chain_desc,
    stream: *mut c_void,
    chain: *mut *mut raddle_chain,
    error: *mut raddle_error,
) -> raddle_status {
    // SAFETY: the contract makes every pointer null or valid, and the memory that `desc` names.
    unsafe { plans::create_on(context, desc, boundary::stream(stream), chain, error) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_chain_get_info(
    chain: *const raddle_chain,
    info: *mut raddle_chain_info,
    error: *mut raddle_error,
) -> raddle_status {
    // SAFETY: the contract makes every pointer null or valid.
    unsafe { plans::get_info(chain, info, error) }
}

/// Says how `args` would run in the first layer. It reads no tensor's data, and needs no workspace.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_chain_get_choice(
    chain: *const raddle_chain,
    args: *const raddle_chain_args,
    choice: *mut raddle_choice,
    error: *mut raddle_error,
) -> raddle_status {
    // SAFETY: the contract makes every pointer null or valid.
    unsafe { plans::get_choice(chain, args, choice, error) }
}

/// Enqueues every layer on `stream` and returns at once.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_chain_run(
    chain: *const raddle_chain,
    args: *const raddle_chain_args,
    stream: *mut c_void,
    error: *mut raddle_error,
) -> raddle_status {
    // SAFETY: the contract makes every pointer null or valid, and the memory that `args` names.
    unsafe { plans::run(chain, args, stream, error) }
}

/// Waits for the work on the device, as freeing its memory does.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_chain_destroy(chain: *mut raddle_chain) {
    // SAFETY: the contract makes the handle null or live.
    unsafe { destroy(chain) }
}

/// A chain in one call: packs, finds an arena, runs, waits, and returns any data error. The
/// description's `x_dtype` and `max_rows`, where zero, are taken from `x`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_apply_chain(
    context: *const raddle_context,
    desc: *const raddle_chain_desc,
    args: *const raddle_chain_args,
    stream: *mut c_void,
    error: *mut raddle_error,
) -> raddle_status {
    // SAFETY: the contract makes every pointer null or valid, and the memory that `args` names.
    unsafe { plans::one_call::<raddle_chain>(context, desc, args, stream, error) }
}
