//! Shards that need no communication: each is its part of the reference's whole state.

use raddle::capi::*;

use super::{ragged_cuts, spans};
use crate::harness::Type::*;
use crate::harness::*;
use crate::methods::Method::*;
use crate::methods::{Case, Data, Pairs, check_all, every_method};

fn without_transform(input: Type, qubits: u32, rows: i64) -> impl Iterator<Item = Case> {
    every_method(input, qubits, rows).into_iter().filter(|case| !case.has_transform())
}

fn cut(case: Case, cuts: &[i64]) -> impl Iterator<Item = Case> + use<> {
    spans(case.qubits, cuts).into_iter().map(move |span| Case { shard: Some(span), ..case })
}

#[test]
fn shards_cut_anywhere_join_into_the_whole_state() {
    let sizes = [(F32, 1, 300), (F64, 4, 300), (F32, 9, 21), (F64, 13, 3), (F32, 15, 2)];
    let cases =
        sizes.into_iter().flat_map(|(input, qubits, rows)| without_transform(input, qubits, rows));
    check_all(cases.enumerate().flat_map(|(turn, case)| {
        cut(Case { big_endian: turn % 3 == 0, ..case }, &ragged_cuts(case.qubits))
    }));
}

#[test]
fn a_shard_may_be_a_half_or_the_whole() {
    let cases = [5, 14].into_iter().flat_map(|qubits| without_transform(F32, qubits, 3));
    check_all(cases.flat_map(|case| cut(case, &[1 << (case.qubits - 1)]).chain(cut(case, &[]))));
}

#[test]
fn a_shard_may_have_any_type_strides_and_alignment() {
    let cases = [F32, F64].into_iter().flat_map(|input| without_transform(input, 14, 2));
    check_all(cases.flat_map(|case| {
        let output = if case.method.is_real() { case.input } else { case.output };
        DISJOINT.map(|output_layout| Case {
            output,
            output_layout,
            shard: Some((4001, 5002)),
            ..case
        })
    }));
}

#[test]
fn each_shard_reports_a_bad_row_and_only_the_first_holds_the_ground_states_one() {
    let cases = [(4, 100), (14, 3)]
        .into_iter()
        .flat_map(|(qubits, rows)| without_transform(F32, qubits, rows));
    check_all(
        cases
            .flat_map(|case| [false, true].map(|ground_state| Case { ground_state, ..case }))
            .flat_map(|case| cut(case.with_faults(1, 3, NOT_FINITE), &[5, 5])),
    );
}

#[test]
fn shards_of_40_qubits_are_right_beyond_32_bits() {
    let (size, count) = (1i64 << 40, 9001);
    let mut cases = Vec::new();
    for (turn, first) in
        [0, (1 << 32) - 4000, size / 2 - 4000, size / 7 * 5, size - count].into_iter().enumerate()
    {
        for case in without_transform(F64, 40, 3) {
            // The third row's 1 is in another shard, at the same low 32 bits as the first row's.
            let step = if first < size / 2 { 1 << 31 } else { -1 << 31 };
            let data =
                if case.method.is_one_hot() { Data::Hot(first + 4321, step) } else { case.data };
            let case =
                Case { data, shard: Some((first, count)), big_endian: turn % 2 == 1, ..case };
            cases.extend([C64, C128].map(|output| Case { output, ..case }));
        }
    }
    let far = |case| Case { shard: Some((size - count, count)), ..case };
    let pairs = Pairs::List(&[[39, 0], [31, 32], [38, 39], [33, 12]]);
    cases.push(far(Case { pairs, ..Case::new(IqpEmbedding, F32, 40, 2) }));
    cases.push(far(Case { data: Data::Hot(size - 1, 1), ..Case::new(Basis, U64, 40, 2) }));
    cases.push(far(Case::new(BasisBits, F32, 40, 2).with_faults(1, 1, &[Fault::Last(2.0)])));
    cases.push(far(Case::new(Phase, F32, 40, 2).with_faults(1, 1, &[Fault::Nan])));
    check_all(cases);
}

#[test]
fn methods_that_take_a_transform_refuse_shards_and_say_why() {
    Suite::run(|suite| {
        for case in every_method(F32, 4, 1).into_iter().filter(Case::has_transform) {
            suite.case(&case, |device| {
                let desc = Case { shard: Some((0, 8)), ..case }.desc();
                let answer = Plan::<Encode>::new(&device.target.context, &desc);
                refused(answer, RADDLE_ERROR_UNSUPPORTED, "Hadamard transform")
            });
        }
    });
}
