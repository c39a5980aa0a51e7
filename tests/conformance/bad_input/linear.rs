//! The rules of a layer, its scalings and packed weights.

use std::ptr;

use raddle::capi::*;

use super::{INVALID, UNSUPPORTED, check_args, check_descs, check_refusal};
use crate::harness::Type::*;
use crate::harness::*;
use crate::linear::{Case, Layer};
use crate::samples::LAYER;

pub fn host(scale: f64, zero: i64) -> raddle_scaling {
    raddle_scaling { present: RADDLE_SCALING_HAS_SCALE, scale, zero, ..Default::default() }
}

#[test]
fn each_wrong_description_is_refused() {
    check_descs(
        &*LAYER,
        &[
            ("reserved", INVALID, |desc| desc.reserved = 1),
            ("features", INVALID, |desc| desc.features |= 4),
            ("x_dtype", INVALID, |desc| desc.x_dtype = 0),
            ("x_dtype", UNSUPPORTED, |desc| desc.x_dtype = RADDLE_DTYPE_INT16),
            ("w_dtype", INVALID, |desc| desc.w_dtype = 0),
            ("w_dtype", UNSUPPORTED, |desc| desc.w_dtype = RADDLE_DTYPE_FLOAT16),
            ("out_dtype", INVALID, |desc| desc.out_dtype = 1),
            ("out_dtype", UNSUPPORTED, |desc| desc.out_dtype = RADDLE_DTYPE_FLOAT64),
            ("out_dtype", UNSUPPORTED, |desc| desc.out_dtype = RADDLE_DTYPE_UINT32),
            ("activation", INVALID, |desc| desc.activation = 4),
            ("activation", INVALID, |desc| desc.out_dtype = RADDLE_DTYPE_INT32),
            ("kernel", INVALID, |desc| desc.kernel = RADDLE_KERNEL_ATTENTION_GENERAL),
            ("in_features", INVALID, |desc| desc.in_features = -1),
            ("in_features", INVALID, |desc| desc.in_features = 1 << 30),
            ("in_features", UNSUPPORTED, |desc| desc.in_features = i64::MAX),
            ("out_features", INVALID, |desc| desc.out_features = -1),
            ("out_features", UNSUPPORTED, |desc| desc.out_features = (1 << 30) + 1),
            ("max_rows", INVALID, |desc| desc.max_rows = -1),
            ("max_rows", INVALID, |desc| desc.max_rows = 0),
            ("max_rows", UNSUPPORTED, |desc| desc.max_rows = (1 << 30) + 1),
        ],
    );
}

#[test]
fn each_wrong_argument_is_refused() {
    check_args(
        &*LAYER,
        &[
            ("max_rows", INVALID, |args| args.x.shape[0] += 1),
            ("x", INVALID, |args| args.x.dtype = RADDLE_DTYPE_INT8),
            ("w", INVALID, |args| args.w.dtype = RADDLE_DTYPE_UINT8),
            ("w", INVALID, |args| args.w.shape.swap(0, 1)),
            ("out", INVALID, |args| args.out.dtype = RADDLE_DTYPE_UINT8),
            ("out", INVALID, |args| args.out.shape[0] -= 1),
            ("out", INVALID, |args| args.out.data = args.x.data),
            ("bias", INVALID, |args| args.out.data = args.bias.data),
            ("w_zero", INVALID, |args| args.out.data = args.w_scaling.zeros.data),
            ("bias", INVALID, |args| args.bias.shape[0] -= 1),
            ("bias", INVALID, |args| args.bias.data = ptr::null_mut()),
            ("bias", UNSUPPORTED, |args| args.bias.dtype = RADDLE_DTYPE_INT32),
        ],
    );
}

/// The same numbers in another shape.
fn reshaped(vector: &mut raddle_tensor, shape: &[i64]) {
    vector.rank = shape.len() as u32;
    vector.shape[..shape.len()].copy_from_slice(shape);
    vector.strides[..shape.len()].fill(1);
}

#[test]
fn each_wrong_scaling_is_refused() {
    check_args(
        &*LAYER,
        &[
            ("reserved", INVALID, |args| args.x_scaling.reserved[4] = 1),
            ("present", INVALID, |args| args.w_scaling.present = 2),
            ("x_scale", INVALID, |args| {
                args.x_scaling = raddle_scaling { present: 0, ..host(2.0, 0) }
            }),
            ("x_scale", INVALID, |args| args.x_scaling.present = RADDLE_SCALING_HAS_SCALE),
            ("w_zero", INVALID, |args| args.w_scaling.zero = 1),
            ("x_scale", INVALID, |args| args.x_scaling = host(f64::NAN, 0)),
            ("w_scale", INVALID, |args| args.w_scaling = host(1e39, 0)),
            ("out_scale", INVALID, |args| args.out_scaling = host(0.0, 0)),
            ("out_scale", INVALID, |args| args.out_scaling = host(1e-39, 0)),
            ("out_scale", INVALID, |args| args.out_scaling = host(f64::NEG_INFINITY, 0)),
            ("x_zero", INVALID, |args| args.x_scaling = host(1.0, -1)),
            ("x_zero", INVALID, |args| args.x_scaling = host(1.0, 256)),
            ("w_zero", INVALID, |args| args.w_scaling = host(1.0, 128)),
            ("w_zero", INVALID, |args| args.w_scaling = host(1.0, 1 << 32)),
            ("out_zero", INVALID, |args| args.out_scaling = host(1.0, -129)),
            ("x_scale", UNSUPPORTED, |args| args.x_scaling.scales.dtype = RADDLE_DTYPE_INT32),
            ("out_zero", INVALID, |args| args.out_scaling.zeros = args.out_scaling.scales),
            ("x_zero", INVALID, |args| args.x_scaling.zeros.dtype = RADDLE_DTYPE_BOOL),
            ("x_scale", INVALID, |args| args.x_scaling.scales = args.w_scaling.scales),
            ("w_zero", INVALID, |args| args.w_scaling.zeros = args.x_scaling.zeros),
            ("x_scale", INVALID, |args| {
                reshaped(&mut args.x_scaling.scales, &[1, args.x.shape[0]])
            }),
            ("w_scale", INVALID, |args| {
                reshaped(&mut args.w_scaling.scales, &[2, args.w.shape[0] / 2])
            }),
            ("out_scale", INVALID, |args| reshaped(&mut args.out_scaling.scales, &[1, 1, 1])),
            ("out_scale", INVALID, |args| args.out_scaling.scales.device_type = 99),
        ],
    );
}

#[test]
fn what_the_plan_has_no_use_for_is_refused() {
    check_args(
        &Layer::new(Case::new(5, 7, 9).giving(I32)),
        &[
            ("RADDLE_LINEAR_X_ZERO", INVALID, |args| args.x_scaling.zero = 1),
            ("RADDLE_LINEAR_W_ZERO", INVALID, |args| args.w_scaling.zero = 1),
            ("bias", INVALID, |args| args.bias = args.w_scaling.scales),
            ("out_scale", INVALID, |args| args.out_scaling = host(2.0, 0)),
        ],
    );
    let floats = Layer::new(Case::new(5, 7, 9).giving(F16));
    check_args(&floats, &[("out_zero", INVALID, |args| args.out_scaling.zero = 1)]);
}

#[test]
fn more_rows_than_kernels_count_are_refused() {
    let layer = Layer::new(Case::new(1, 0, 16));
    on_each_target(|device| {
        let mut job = layer.stage(device);
        job.desc.max_rows = 0;
        check_refusal(&job, UNSUPPORTED, "x's row count", |args| {
            (args.x.shape[0], args.x.strides[0], args.out.shape[0]) = (1 << 31, 0, 1 << 31)
        })
    });
}

#[test]
fn packed_weights_must_be_the_plans_and_come_alone() {
    on_each_target(|device| {
        let job = LAYER.stage(device);
        let give = |field, spoil: fn(&mut raddle_tensor), is_alone: bool| {
            let mut w = job.args.w;
            spoil(&mut w);
            let packed = Packed::new(&device.target.context, &w, device)?;
            check_refusal(&job, INVALID, field, |args| {
                (args.w, args.packed) =
                    (if is_alone { Default::default() } else { w }, packed.raw())
            })
        };
        gather([
            give("packed", |_| {}, false),
            give("w", |w| w.shape[1] -= 1, true),
            give("w", |w| w.dtype = RADDLE_DTYPE_UINT8, true),
        ])
    });
}

#[test]
fn weights_that_cannot_be_packed_are_refused() {
    on_each_target(|device| {
        let (job, context) = (LAYER.stage(device), &device.target.context);
        let pack = |spoil: fn(&mut raddle_tensor)| {
            let mut w = job.args.w;
            spoil(&mut w);
            Packed::new(context, &w, device)
        };
        let huge = |w: &mut raddle_tensor| {
            (w.shape[0], w.shape[1], w.strides) = (1 << 30, 1 << 20, [0; 8])
        };
        gather([
            refused(Packed::new(&Context::null(), &job.args.w, device), INVALID, "context"),
            refused(Packed::new(context, ptr::null(), device), INVALID, "w"),
            refused(pack(|w| *w = raddle_tensor::default()), INVALID, "w"),
            refused(pack(|w| w.rank = 1), INVALID, "w"),
            refused(pack(|w| w.dtype = RADDLE_DTYPE_FLOAT16), UNSUPPORTED, "w"),
            refused(pack(|w| (w.device_type, w.device_id) = (RADDLE_DEVICE_CUDA, 7)), INVALID, "w"),
            refused(
                pack(|w| (w.shape[0], w.strides[0]) = (1 << 31, 0)),
                UNSUPPORTED,
                "out_features",
            ),
            refused(
                pack(|w| (w.shape[1], w.strides[1]) = (1 << 31, 0)),
                UNSUPPORTED,
                "in_features",
            ),
            refused(pack(huge), RADDLE_ERROR_OUT_OF_MEMORY, "bytes"),
        ])
    });
}
