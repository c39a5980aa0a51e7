//! Every encoding method but amplitude: the one-hot, product and quadratic families.

mod bad_rows;
mod case;
mod hard_cases;
mod huge;
mod layouts;
mod method;
mod mixed;
mod options;
mod problem;
pub mod reference;
mod sizes;
mod values;

pub use self::case::{Case, Data};
pub use self::method::{Method, Pairs};
pub use self::problem::Encoding;
use crate::harness::{Suite, Type};

/// Qubits and rows: many rows to a GPU's block, a few, and several blocks or passes to a row.
const SIZES: [(u32, i64); 3] = [(3, 601), (9, 21), (14, 3)];

pub fn check_all(cases: impl IntoIterator<Item = Case>) {
    Suite::run(|suite| suite.check(Encoding::new, cases));
}

/// Each method with its defaults, and the two that have pairs with and without a transform.
pub fn every_method(input: Type, qubits: u32, rows: i64) -> Vec<Case> {
    let case = |method| Case::new(method, input, qubits, rows);
    let others = [case(Method::IqpEmbedding).with_reps(2), case(Method::ZzFeatureMap).with_reps(1)];
    Method::ALL.map(case).into_iter().chain(others).collect()
}

fn every_method_and_size(input: Type) -> impl Iterator<Item = Case> {
    SIZES.into_iter().flat_map(move |(qubits, rows)| every_method(input, qubits, rows))
}
