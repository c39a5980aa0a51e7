//! What a chain and packed weights read and when, and what a chain asks of its caller.

use raddle::capi::*;

use super::{Case, Network};
use crate::harness::Type::*;
use crate::harness::*;
use crate::samples::{LAYER, NETWORK};

#[test]
fn a_chain_owes_nothing_to_the_tensors_that_it_was_made_from() {
    on_each_target(|device| {
        let maker = NETWORK.stage(device);
        let chain = maker.plan()?;
        maker.inputs.iter().for_each(|buffer| buffer.poison(FINITE_POISON));
        NETWORK.stage(device).verify(&*NETWORK, &|_, _, args| Ok(chain.run(args, device)?))
    });
}

/// Spoils `buffers` until copies that wait behind milliseconds of other work, and calls `read`.
fn behind_a_slow_producer<T>(
    device: &Device,
    buffers: &[Buffer],
    read: impl FnOnce() -> Answer<T>,
) -> Answer<T> {
    let like = |len| Buffer::new(device, RADDLE_MEMORY_DEVICE, len);
    let (ballast, mut saved) = (like(if device.target.is_gpu() { 500 << 20 } else { 1 }), vec![]);
    for buffer in buffers {
        saved.push(like(buffer.len));
        device.copy(saved[saved.len() - 1].at(0), buffer.at(0), buffer.len)?;
        buffer.poison(NAN_POISON);
    }
    device.wait()?;
    (0..40).for_each(|byte| ballast.poison(byte));
    buffers
        .iter()
        .zip(&saved)
        .try_for_each(|(to, from)| device.copy(to.at(0), from.at(0), to.len))?;
    read()
}

#[test]
fn a_chain_reads_its_layers_on_the_stream_that_it_is_given() {
    on_each_target(|device| {
        let job = NETWORK.stage(device);
        let chain =
            behind_a_slow_producer(device, &job.inputs, || Plan::on_stream(&job.desc, device))?;
        job.verify(&*NETWORK, &|_, _, args| Ok(chain.run(args, device)?))
    });
}

#[test]
fn packing_reads_the_weights_on_the_stream_that_it_is_given() {
    on_each_target(|device| {
        let mut job = LAYER.stage(device);
        let pack = || Packed::new(&device.target.context, &job.args.w, device);
        let packed = behind_a_slow_producer(device, &job.inputs, pack)?;
        (job.args.w, job.args.packed) = (raddle_tensor::default(), packed.raw());
        job.verify(&*LAYER, &enqueue)
    });
}

#[test]
fn packed_weights_and_their_context_may_end_with_a_run_enqueued() {
    on_each_target(|device| {
        LAYER.stage(device).verify(&*LAYER, &|job, plan, args| {
            let packed = Packed::new(&device.target.fresh_context()?, &args.w, device)?;
            enqueue(
                job,
                plan,
                &raddle_linear_args { w: Default::default(), packed: packed.raw(), ..*args },
            )
        })
    });
}

#[test]
fn packing_is_refused_under_capture_and_leaves_it_sound() {
    on_each_gpu(|device| {
        let layer = LAYER.stage(device);
        NETWORK.stage(device).verify(&*NETWORK, &|job, plan, args| {
            let graph = device.capture(|| {
                let answers = [
                    Packed::new(&device.target.context, &layer.args.w, device).map(drop),
                    Plan::on_stream(&job.desc, device).map(drop),
                ];
                plan.run(args, device)?;
                gather(
                    answers.map(|answer| refused(answer, RADDLE_ERROR_INVALID_ARGUMENT, "stream")),
                )
            })?;
            graph.launch()?;
            Ok(device.wait()?)
        })
    });
}

/// The first layer of a run must not write the arena while the last of the run before reads it.
#[test]
fn runs_on_one_stream_may_share_an_arena_and_outlive_the_chain() {
    let network =
        Network::new(Case { floats: Some(F32), ..Case::new(16, &[32, 512, 4096, 64], F32) });
    on_each_target(|device| {
        let mut job = network.stage(device);
        let x = job.input(&Array::new(F32, &[16, 32], &[], &[0.0; 16 * 32]));
        let out = job.input(&Array::new(F32, &[16, 64], &[], &[0.0; 16 * 64]));
        job.verify(&network, &|_, chain, args| {
            let other = raddle_chain_args { x, out, ..*args };
            Ok([&other, args, &other, &other]
                .into_iter()
                .try_for_each(|args| chain.run(args, device))?)
        })
    });
}

#[test]
fn the_arena_does_not_grow_with_depth_and_the_info_tells_both_ends() {
    let networks = [3, 12]
        .map(|depth| Network::new(Case::new(50, &[vec![200; depth], vec![7]].concat(), BF16)));
    on_each_target(|device| {
        let [shallow, deep] =
            networks.each_ref().map(|network| network.stage(device).plan()?.info());
        let (shallow, deep) = (shallow?, deep?);
        let bytes = [shallow.workspace_bytes, deep.workspace_bytes];
        ensure!(bytes[0] == bytes[1], "the arenas have {bytes:?} bytes");
        let ends = (deep.in_features, deep.out_features, deep.out_dtype);
        ensure!(ends == (200, 7, BF16.code()), "the ends are {ends:?}");
        Ok(())
    });
}
