//! The chain's own rules. A message about a layer starts with its number.

use std::ptr;

use raddle::capi::*;

use super::linear::host;
use super::{INVALID, UNSUPPORTED, check_args, check_descs};
use crate::chain::{Case, Network, list};
use crate::harness::Type::*;
use crate::harness::*;
use crate::linear;
use crate::samples::NETWORK;
use crate::scaling::{COUNT, Form};

/// Checks a refusal that starts with a layer's number, and has each of `words`.
fn refused_in<T>(
    answer: Answer<T>,
    status: raddle_status,
    number: usize,
    words: &[&str],
) -> Verdict {
    let why = answer.err().ok_or(format!("succeeded, in place of naming {words:?}"))?;
    let is_numbered = why.message.starts_with(&format!("layer {number}: "));
    let is_told = why.status == status && words.iter().all(|word| why.message.contains(word));
    ensure!(
        is_numbered && is_told,
        "gave {why:?}, in place of {status} in layer {number} naming {words:?}"
    );
    Ok(())
}

#[test]
fn each_wrong_description_is_refused() {
    check_descs(
        &*NETWORK,
        &[
            ("x_dtype", INVALID, |desc| desc.x_dtype = 1),
            ("x_dtype", UNSUPPORTED, |desc| desc.x_dtype = RADDLE_DTYPE_FLOAT32),
            ("max_rows", INVALID, |desc| desc.max_rows = 0),
            ("max_rows", INVALID, |desc| desc.max_rows = -1),
            ("max_rows", UNSUPPORTED, |desc| desc.max_rows = i64::MAX),
            ("x_scale", INVALID, |desc| desc.max_rows += 1),
            ("layer_count", INVALID, |desc| desc.layer_count = 0),
            ("layer_count", INVALID, |desc| desc.layer_count = 4097),
            ("layers", INVALID, |desc| desc.layers = ptr::null()),
            ("layer 0", INVALID, |desc| {
                (desc.layer_count, desc.layers) = (1, const { &ptr::null() })
            }),
        ],
    );
}

#[test]
fn each_wrong_layer_is_refused_with_its_number_and_the_reason() {
    /// The layer, the words of the message, the status, and the change.
    type Spoiler = (usize, &'static [&'static str], raddle_status, fn(&mut raddle_layer));
    let spoilers: [Spoiler; 19] = [
        (1, &["struct_size"], INVALID, |layer| layer.struct_size -= 8),
        (2, &["reserved"], INVALID, |layer| layer.reserved = 1),
        (1, &["activation"], INVALID, |layer| layer.activation = 4),
        (1, &["out_dtype"], INVALID, |layer| layer.out_dtype = 1),
        (2, &["out_dtype"], UNSUPPORTED, |layer| layer.out_dtype = RADDLE_DTYPE_FLOAT64),
        (1, &["out_dtype", "to feed a layer"], INVALID, |layer| {
            (layer.out_dtype, layer.out_scaling) = (RADDLE_DTYPE_FLOAT16, Default::default())
        }),
        (2, &["activation"], INVALID, |layer| layer.out_dtype = RADDLE_DTYPE_INT32),
        (1, &["w "], INVALID, |layer| layer.w = raddle_tensor::default()),
        (1, &["w "], INVALID, |layer| layer.w.rank = 1),
        (1, &["w "], INVALID, |layer| {
            (layer.w.device_type, layer.w.device_id) = (RADDLE_DEVICE_CUDA, 7)
        }),
        (2, &["w_dtype"], UNSUPPORTED, |layer| layer.w.dtype = RADDLE_DTYPE_FLOAT16),
        (2, &["takes 32", "gives 33"], INVALID, |layer| layer.w.shape[1] -= 1),
        (0, &["overflow", "33026"], INVALID, |layer| {
            (layer.w.shape[1], layer.w.strides[1]) = (33_026, 0)
        }),
        (1, &["bias"], INVALID, |layer| layer.bias.shape[0] -= 1),
        (2, &["x_zero is 128"], INVALID, |layer| layer.x_scaling = host(1.0, 128)),
        (1, &["w_zero is -129"], INVALID, |layer| layer.w_scaling = host(1.0, -129)),
        (1, &["out_scale is 0"], INVALID, |layer| layer.out_scaling = host(0.0, 0)),
        (0, &["out_scale is inf"], INVALID, |layer| layer.out_scaling = host(f64::INFINITY, 0)),
        (2, &["out_scale"], INVALID, |layer| layer.out_scaling = host(2.0, 0)),
    ];
    on_each_target(|device| {
        let mut job = NETWORK.stage(device);
        let good = NETWORK.describe(&mut job);
        gather(spoilers.map(|(number, words, status, spoil)| {
            let mut layers = good.clone();
            spoil(&mut layers[number]);
            list(&mut job, layers);
            refused_in(job.plan(), status, number, words)
        }))
    });
}

#[test]
fn a_wrong_number_in_a_layers_tensor_is_refused_with_its_index() {
    const NAN: Option<Form> = Some(Form::vector(F16).but(&[(3, f64::NAN)]));
    const HUGE: Option<Form> =
        Some(Form::tensor(F64, &[COUNT], &[Twist::Reverse(0)]).but(&[(3, 1e39)]));
    const ZERO: Option<Form> = Some(Form::vector(F32).but(&[(3, 0.0)]));
    const OUTSIDE: Option<Form> = Some(Form::vector(I64).but(&[(3, 4_294_967_296.0)]));
    type Spoiler = (&'static str, fn(&mut linear::Case));
    let spoilers: [Spoiler; 7] = [
        ("x_scale", |layer| layer.x_scale = NAN),
        ("w_scale", |layer| layer.w_scale = HUGE),
        ("out_scale", |layer| layer.out_scale = ZERO),
        ("out_scale", |layer| layer.out_scale = NAN),
        ("x_zero", |layer| layer.x_zero = OUTSIDE),
        ("w_zero", |layer| layer.w_zero = OUTSIDE),
        ("out_zero", |layer| layer.out_zero = OUTSIDE),
    ];
    Suite::run(|suite| {
        for (field, spoil) in spoilers {
            let mut case = Case::new(5, &[9, 8, 7], U8);
            spoil(&mut case.layers[1]);
            let network = Network::new(case);
            suite.case(&field, |device| {
                refused_in(network.stage(device).plan(), INVALID, 1, &[field, "index 3"])
            });
        }
    });
}

#[test]
fn each_wrong_argument_is_refused() {
    check_args(
        &*NETWORK,
        &[
            ("x", INVALID, |args| args.x = raddle_tensor::default()),
            ("x", INVALID, |args| args.x.rank = 1),
            ("layer 0: x", INVALID, |args| args.x.shape[1] -= 1),
            ("layer 0: x", UNSUPPORTED, |args| args.x.dtype = RADDLE_DTYPE_INT32),
            ("layer 0: x's row count", INVALID, |args| args.x.shape[0] += 1),
            ("max_rows", INVALID, |args| args.x.shape[0] += 1),
            ("out", INVALID, |args| args.out = raddle_tensor::default()),
            ("layer 2: out", INVALID, |args| args.out.shape[0] -= 1),
            ("layer 2: out", INVALID, |args| args.out.dtype = RADDLE_DTYPE_INT32),
            ("out", INVALID, |args| args.out.data = args.x.data),
            ("out", INVALID, |args| args.out.data = args.workspace),
            ("reserved", INVALID, |args| args.x_scaling.reserved[0] = 1),
            ("layer 0: x_zero", INVALID, |args| args.x_scaling = host(1.0, 128)),
            ("layer 0: x_scale", INVALID, |args| args.x_scaling = host(f64::NAN, 0)),
            ("scale", INVALID, |args| args.x_scaling = host(0.0, 0)),
        ],
    );
}

#[test]
fn what_a_run_changes_in_the_first_layer_is_checked_again() {
    let case = Case::new(2, &[70_000, 3, 2], F32);
    check_args(
        &Network::new(case),
        &[
            ("overflow", INVALID, |args| args.x.dtype = RADDLE_DTYPE_UINT8),
            ("overflow", INVALID, |args| args.x_scaling.zero = 1),
        ],
    );
    let case = Case::new(5, &[9, 8, 7], F32).first(linear::Case::with_zeros);
    check_args(
        &Network::new(Case { scaled_by_run: true, ..case }),
        &[
            ("layer 0: x_zero", INVALID, |args| args.x_scaling.zeros.dtype = RADDLE_DTYPE_UINT8),
            ("layer 0: x_scale", INVALID, |args| args.x_scaling.scales.shape[0] -= 1),
        ],
    );
}
