//! Judging states, and rows of any result.

use super::{Type, Verdict};

/// The promised relative L2 error of a state.
pub fn state_bound(double: bool) -> f64 {
    if double { 1e-12 } else { 2e-6 }
}

/// The L2 norm of values whose squares are within range.
pub fn length(values: &[f64]) -> f64 {
    // Two levels keep the sum's own error far below the bound on complex128.
    let squares = |chunk: &[f64]| chunk.iter().map(|value| value * value).sum::<f64>();
    values.chunks(2048).map(squares).sum::<f64>().sqrt()
}

/// Checks the relative L2 error of a state or a shard of type `dtype`. `expected` may be real
/// where that is complex.
pub fn judge_state(found: &[f64], expected: &[f64], dtype: Type, bound: f64) -> Verdict {
    let widened = found.len() > expected.len();
    let wanted = |index: usize| match widened {
        true => [expected[index / 2], 0.0][index % 2],
        false => expected[index],
    };
    let square = |index: usize| (found[index] - wanted(index)).powi(2);
    let error = (0..found.len()).map(square).sum::<f64>().sqrt();
    // A shard may be too small for the type, or for the squares above.
    let least = if dtype.is_double() { 1e-150 } else { f32::MIN_POSITIVE.into() };
    let norm = length(expected);
    if error <= bound * norm + least * (found.len() as f64).sqrt() {
        return Ok(());
    }
    let worst = (0..found.len()).max_by(|&a, &b| square(a).abs().total_cmp(&square(b).abs()));
    let (worst, error) = (worst.unwrap_or_default(), error / norm);
    let (is, wanted) = (found[worst], wanted(worst));
    Err(format!("has error {error:.2e} > {bound:.1e}; value {worst} is {is:e}, not {wanted:e}"))
}

/// Checks that a bad row's values are NaN, or else zeros after an optional 1.
pub fn judge_bad_state(found: &[f64], ground_state: bool, starts_with_one: bool) -> Verdict {
    let is_right = |index: usize| match ground_state {
        true => found[index] == f64::from(starts_with_one && index == 0),
        false => found[index].is_nan(),
    };
    let wrong = (0..found.len()).find(|&index| !is_right(index));
    wrong.map_or(Ok(()), |at| Err(format!("is bad, but value {at} is {}", found[at])))
}

/// The first failure among the rows' verdicts, and a count of the others.
pub fn judge_rows(verdicts: impl Iterator<Item = Verdict>) -> Verdict {
    let mut failures =
        verdicts.enumerate().filter_map(|(row, verdict)| Some((row, verdict.err()?)));
    let Some((row, why)) = failures.next() else { return Ok(()) };
    Err(format!("row {row} {why} ({} later rows are wrong)", failures.count()))
}
