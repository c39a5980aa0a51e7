//! The gradient's own rules.

use raddle::capi::*;

use super::{INVALID, UNSUPPORTED, check_args, check_descs, check_refusal};
use crate::amplitude::Case;
use crate::harness::*;
use crate::samples::PRODUCT_GRADIENT;
use crate::vjp::{Gradient, slot_for};

#[test]
fn each_wrong_description_is_refused() {
    check_descs(
        &*PRODUCT_GRADIENT,
        &[
            ("method", INVALID, |desc| desc.method = 999),
            ("method", UNSUPPORTED, |desc| desc.method = RADDLE_METHOD_BASIS_BITS),
            ("method", UNSUPPORTED, |desc| {
                (desc.method, desc.max_width) = (RADDLE_METHOD_BASIS, 1)
            }),
            ("method", UNSUPPORTED, |desc| (desc.method, desc.max_width) = (RADDLE_METHOD_IQP, 0)),
            ("method", UNSUPPORTED, |desc| desc.method = RADDLE_METHOD_IQP_EMBEDDING),
            ("method", UNSUPPORTED, |desc| desc.method = RADDLE_METHOD_ZZ_FEATURE_MAP),
            ("features", UNSUPPORTED, |desc| desc.features = RADDLE_ENCODER_SHARDS),
            ("reps", INVALID, |desc| desc.reps = 2),
            ("qubits", INVALID, |desc| desc.qubits = 41),
        ],
    );
}

#[test]
fn each_wrong_argument_is_refused() {
    check_args(
        &*PRODUCT_GRADIENT,
        &[
            ("reserved", INVALID, |args| args.reserved = 1),
            ("present", INVALID, |args| args.present = 8),
            ("scale", INVALID, |args| args.scale = 2.0),
            ("alpha", INVALID, |args| args.present = RADDLE_ENCODER_HAS_ALPHA),
            ("pad_with", INVALID, |args| args.pad_with = 1.0),
            ("max_rows", INVALID, |args| args.input.shape[0] += 1),
            ("grad_states", INVALID, |args| args.grad_states.dtype = RADDLE_DTYPE_FLOAT32),
            ("grad_states", INVALID, |args| args.grad_states.shape[0] -= 1),
            ("grad_input", INVALID, |args| args.grad_input.dtype = RADDLE_DTYPE_COMPLEX64),
            ("grad_input", INVALID, |args| args.grad_input.dtype = RADDLE_DTYPE_INT32),
            ("grad_input", INVALID, |args| args.grad_input.shape[1] -= 1),
            ("grad_input", INVALID, |args| args.grad_input.data = args.input.data),
            ("grad_input", INVALID, |args| args.grad_input.data = args.grad_states.data),
        ],
    );
}

#[test]
fn complex_input_refuses_a_real_gradient() {
    let problem = Gradient::of_amplitude((Case::new(Type::C64, 3, 2), slot_for(Type::C64)));
    on_each_target(|device| {
        check_refusal(&problem.stage(device), INVALID, "grad_input", |args| {
            args.grad_input.dtype = RADDLE_DTYPE_FLOAT64
        })
    });
}
