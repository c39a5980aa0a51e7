//! Random mixes of every option, type, layout and fault.

use super::{Case, Data, Method, Pairs, check_all};
use crate::harness::*;

fn pairs(qubits: u32, random: &mut Random) -> Pairs {
    let n = i64::from(qubits);
    let count = if n > 1 { random.between(0, 2 * n) } else { 0 };
    let pair = |_| {
        let j = random.between(0, n - 1);
        [j as i32, ((j + random.between(1, n - 1)) % n) as i32]
    };
    let list = Pairs::List((0..count).map(pair).collect::<Vec<_>>().leak());
    random.pick(&[Pairs::Full, Pairs::Linear, Pairs::Circular, list, list])
}

fn mix(seed: u32) -> Case {
    let random = &mut Random::of(&seed);
    let (method, qubits) = (random.pick(&Method::ALL), random.between(1, 14) as u32);
    let (rows, input) = (random.between(1, (1 << 15 >> qubits).min(700)), random.pick(&Type::REAL));
    let mut case = Case {
        output: random.pick(&Type::OF_STATES[..if method.is_real() { 4 } else { 2 }]),
        big_endian: random.one_in(2),
        ground_state: random.one_in(2),
        input_layout: if random.one_in(2) { random.pick(&DISJOINT) } else { &[] },
        output_layout: if random.one_in(2) { random.pick(&DISJOINT) } else { &[] },
        data: random.pick(&[Data::Random, Data::Random, Data::Sparse]),
        ..Case::new(method, input, qubits, rows)
    };
    if Method::ROTATIONS.contains(&method) {
        case.width = random.between(1, case.width);
    }
    if Method::WITH_REPS.contains(&method) {
        case.reps = random.pick(&[None, Some(1), Some(2), Some(3)]);
    }
    if Method::WITH_ALPHA.contains(&method) && random.one_in(2) {
        case.alpha = Some(3.0 * random.signed());
    }
    if Method::WITH_PAIRS.contains(&method) {
        case.pairs = pairs(qubits, random);
    }
    if !method.is_one_hot() && random.one_in(2) {
        case.scale = Some(case.scale.unwrap_or(1.0) * 2.0 * random.signed());
        case.offset = Some(random.signed());
    }
    if random.one_in(3) {
        case = case.with_faults(random.between(0, rows - 1) as usize, 7, NOT_FINITE);
    }
    if !case.has_transform() && random.one_in(3) {
        let first = random.between(0, 1 << qubits);
        case.shard = Some((first, random.between(0, (1 << qubits) - first)));
    }
    case
}

#[test]
fn random_mixes_are_right() {
    check_all((0..600).map(mix));
}
