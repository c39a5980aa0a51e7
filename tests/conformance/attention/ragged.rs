//! Batches whose work the device shares out by their real lengths.

use super::{AUTOMATIC, Attention, Case, Storage, check_all};
use crate::harness::*;

#[test]
fn one_long_sequence_among_short_ones_is_split_on_the_device() {
    Suite::run(|suite| {
        for kv_storage in [Storage::Padded, Storage::Packed, Storage::Paged(16)] {
            let case = Case { kv_storage, splits: &[AUTOMATIC], ..Case::new(Type::BF16, 9000) };
            let mut lengths = vec![7; 40];
            lengths[..6].copy_from_slice(&[3, 9000, 0, 700, 1, 2100]);
            let problem =
                Attention::new(case.with_heads(16, 4).with_dims(8, 32).with_lengths(&lengths));
            suite.case(&problem.case, |device| {
                let job = problem.stage(device);
                let choice = job.plan()?.choice(&job.args)?;
                // The emulated card is so small that one sequence fills it.
                let is_small = device.target.is_gpu() && device.target.info.processors < 8;
                ensure!(choice.splits == 0 || is_small, "the choice is {choice:?}");
                problem.sweep(job, &enqueue)
            });
        }
    });
}

#[test]
fn prompts_and_decode_steps_share_one_packed_batch() {
    check_all([Type::F32, Type::BF16].map(|dtype| Case {
        q_len: 140,
        q_lens: vec![1, 140, 1, 0, 33, 1],
        causal: true,
        q_storage: Storage::Packed,
        kv_storage: Storage::Paged(16),
        splits: &[AUTOMATIC, 1],
        ..Case::new(dtype, 1500).with_heads(2, 1).with_lengths(&[1500, 140, 5, 9, 1100, 300])
    }));
}

#[test]
fn a_roster_has_more_sequences_than_its_kernel_has_threads() {
    check_all([Storage::Padded, Storage::Packed].map(|q_storage| {
        let case = Case::new(Type::F16, 5)
            .with_heads(1, 1)
            .with_dims(8, 8)
            .with_lengths(&[5, 2, 0, 3, -1]);
        let case = Case { batch: 601, q_len: 2, q_lens: vec![2, 0, 1], q_storage, ..case };
        Case { splits: &[AUTOMATIC, 2], ..case }
    }));
}

/// Each has enough keys for a roster to taper them on a large card.
#[test]
fn long_work_is_right_where_its_chunks_grow_shorter() {
    let few = Case::new(Type::BF16, 9000).with_heads(4, 4).with_lengths(&[9000, 7001, 8192]);
    let many = Case::new(Type::F16, 2100).with_heads(1, 1).with_lengths(&[2100, 5, 1300, 0, 900]);
    let cases = [
        Case { batch: 15, kv_storage: Storage::Paged(16), ..few },
        Case { batch: 601, q_lens: vec![1], ..many },
    ];
    check_all(cases.map(|case| Case { q_len: 1, splits: &[AUTOMATIC], ..case.with_dims(8, 8) }));
}
