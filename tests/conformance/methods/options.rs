//! Each option means what its definition says, a zero included.

use super::Method::{self, *};
use super::{Case, Data, Encoding, Pairs, SIZES, check_all, every_method_and_size};
use crate::harness::Type::*;
use crate::harness::*;

/// Each method at each size, in both precisions and bit orders by turns.
fn cases(methods: &[Method]) -> Vec<Case> {
    let mut cases = Vec::new();
    for (turn, (qubits, rows)) in SIZES.into_iter().enumerate() {
        for (index, input) in [F32, F64].into_iter().enumerate() {
            let big_endian = (turn + index) % 2 == 1;
            let case = |&method| Case { big_endian, ..Case::new(method, input, qubits, rows) };
            cases.extend(methods.iter().map(case));
        }
    }
    cases
}

#[test]
fn either_bit_order_is_right() {
    let both = |case| [false, true].map(|big_endian| Case { big_endian, ..case });
    check_all(every_method_and_size(F32).flat_map(both));
}

#[test]
fn any_number_of_repeats_is_right() {
    let some = |case: Case| [1, 2, 3, 4, 7].map(|reps| case.with_reps(reps));
    let most =
        |input| Method::WITH_REPS.map(|method| Case::new(method, input, 4, 5).with_reps(1024));
    let cases = cases(&Method::WITH_REPS).into_iter().flat_map(some);
    check_all(cases.chain(most(F32)).chain(most(F64)));
}

#[test]
fn alpha_multiplies_the_phase_even_when_it_is_zero() {
    check_all(cases(&Method::WITH_ALPHA).into_iter().flat_map(|case| {
        let options = [(0.0, 1), (0.0, 2), (1.0, 1), (-0.37, 3)];
        options.map(|(alpha, reps)| Case { alpha: Some(alpha), ..case.with_reps(reps) })
    }));
}

#[test]
fn each_pairing_couples_its_own_pairs() {
    let mut all = Vec::new();
    for case in cases(&Method::WITH_PAIRS) {
        let last = case.qubits as i32 - 1;
        let reversed = vec![[last, 0], [2, 1]].leak();
        let repeated = vec![[0, last], [0, 1], [last, 0], [0, 1], [1, last], [0, last]].leak();
        let lists = [&[][..], reversed, repeated].map(Pairs::List);
        for pairs in [Pairs::Linear, Pairs::Circular].into_iter().chain(lists) {
            all.extend([1, 2].map(|reps| Case { pairs, ..case.with_reps(reps) }));
        }
    }
    check_all(all);
}

#[test]
fn a_circle_of_one_or_two_qubits_gains_no_pair() {
    check_all(Method::WITH_PAIRS.into_iter().flat_map(|method| {
        [1, 2, 3].map(|qubits| Case { pairs: Pairs::Circular, ..Case::new(method, F64, qubits, 5) })
    }));
}

#[test]
fn one_pair_may_fill_the_longest_list() {
    let pairs = Pairs::List(vec![[2, 0]; 65_535].leak());
    Suite::run(|suite| {
        for method in Method::WITH_PAIRS {
            let problem = Encoding::new(Case { pairs, ..Case::new(method, F64, 3, 5) });
            suite.case(&method, |device| check(&problem, device));
        }
    });
}

#[test]
fn the_list_of_pairs_is_not_read_after_the_plan_is_made() {
    const LIST: [[i32; 2]; 2] = [[0, 3], [2, 1]];
    let problem =
        Encoding::new(Case { pairs: Pairs::List(&LIST), ..Case::new(ZzFeatureMap, F32, 4, 5) });
    on_each_target(|device| {
        problem.stage(device).verify(&problem, &|job, _, args| {
            let (mut list, mut desc) = (LIST, job.desc);
            desc.pairs = list.as_ptr().cast();
            let plan = Plan::new(&device.target.context, &desc)?;
            std::hint::black_box(&mut list).fill([0, 1]);
            enqueue(job, plan, args)
        })
    });
}

#[test]
fn rotations_leave_the_qubits_past_a_short_row_alone() {
    check_all(cases(&Method::ROTATIONS).into_iter().flat_map(|case| {
        // The offset must not turn the qubits that have no feature.
        let case = Case { offset: Some(0.5), ..case };
        [1, case.width / 2 + 1, case.width - 1].map(|width| Case { width, ..case })
    }));
}

#[test]
fn scale_and_offset_apply_to_every_feature() {
    let maps = [(Some(-2.5), None), (None, Some(0.375)), (Some(0.0), Some(3.0)), (Some(0.0), None)];
    let features = every_method_and_size(F32).filter(|case| !case.method.is_one_hot());
    check_all(features.flat_map(|case| maps.map(|(scale, offset)| Case { scale, offset, ..case })));
}

#[test]
fn scale_and_offset_apply_to_indices_and_bits() {
    check_all(cases(&[Basis, BasisBits]).into_iter().flat_map(|case| {
        let last = if case.method == Basis { f64::from((1 << case.qubits) - 1) } else { 1.0 };
        let maps = [(-1.0, Some(last)), (0.0, Some(last)), (0.0, None), (0.5, None)];
        maps.map(|(scale, offset)| Case { scale: Some(scale), offset, ..case })
    }));
}

/// A fused multiply-add would give other features, and indices and bits that are not whole.
#[test]
fn the_product_is_rounded_before_the_offset_is_added() {
    check_all(every_method_and_size(F64).map(|case| {
        let (data, scale, offset) = match case.method.is_one_hot() {
            true => (Data::Around(0.2, 0.0), 10.0, -1.0),
            false => (Data::Around(1e14 / 0.7, 4.0), 0.7, -1e14),
        };
        Case { data, scale: Some(scale), offset: Some(offset), ..case }
    }));
}
