//! Whether strided views share memory. Interleaved slices of one buffer do not.
//!
//! Both questions are one: does Σ step·x reach a target, with each x a whole number in a range?

use crate::tensor::{MAX_RANK, Tensor};

/// Trials before a search gives up and answers "they overlap". Usual layouts take a handful.
const SEARCH_LIMIT: u32 = 1 << 16;

/// `step · x` for x in 0..=most.
#[derive(Clone, Copy, Default)]
struct Term {
    step: i128,
    most: i128,
}

/// Whether any byte belongs to both tensors.
#[inline]
pub fn share_bytes(a: &Tensor, b: &Tensor) -> bool {
    let ((a_first, a_end), (b_first, b_end)) = (a.byte_range(), b.byte_range());
    b_first < a_end && a_first < b_end && !a.is_empty() && !b.is_empty() && meet(a, b)
}

/// Walks up from a's first byte and down from b's last, and sees whether the two can meet.
#[cold]
fn meet(a: &Tensor, b: &Tensor) -> bool {
    let ((a_first, _), (_, b_end)) = (a.byte_range(), b.byte_range());
    let mut terms = [Term::default(); 2 * MAX_RANK + 1];
    terms[..MAX_RANK].copy_from_slice(&axes(a, a.dtype.size()));
    terms[MAX_RANK..2 * MAX_RANK].copy_from_slice(&axes(b, b.dtype.size()));
    terms[2 * MAX_RANK] = Term { step: 1, most: i128::from(a.dtype.size() + b.dtype.size() - 2) };
    reaches(&mut terms, (b_end - 1 - a_first) as i128)
}

/// Whether two indices of the tensor name one element.
#[inline]
pub fn repeats_elements(tensor: &Tensor) -> bool {
    !tensor.is_empty() && !is_nested(tensor) && folds_back(tensor)
}

#[cold]
fn folds_back(tensor: &Tensor) -> bool {
    let mut all = axes(tensor, 1);
    all.sort_unstable_by_key(|term| term.step);
    // Let `top` be the axis of largest step on which two such indices differ. They differ by
    // 1..=most there, and by -most..=most on each axis below.
    let mut span_below = 0;
    (0..MAX_RANK).any(|top| {
        let Term { step, most } = all[top];
        let slack = span_below - step;
        span_below += step * most;
        most > 0 && slack >= 0 && {
            let mut terms = all.map(|term| Term { most: 2 * term.most, ..term });
            terms[top].most = most - 1;
            reaches(&mut terms[..=top], slack)
        }
    })
}

/// Whether each axis steps past all that those after it span, as in any slice of a row-major tensor.
#[inline]
fn is_nested(tensor: &Tensor) -> bool {
    let mut span = 0;
    tensor.shape().iter().zip(tensor.strides()).rev().all(|(&length, &stride)| {
        let steps_past = length == 1 || stride.abs() > span;
        span += stride.abs() * (length - 1);
        steps_past
    })
}

fn axes(tensor: &Tensor, unit: u64) -> [Term; MAX_RANK] {
    let mut terms = [Term::default(); MAX_RANK];
    for ((term, &length), &stride) in terms.iter_mut().zip(tensor.shape()).zip(tensor.strides()) {
        *term = Term {
            step: i128::from(stride).abs() * i128::from(unit),
            most: i128::from(length - 1),
        };
    }
    terms
}

fn reaches(terms: &mut [Term], target: i128) -> bool {
    terms.sort_unstable_by_key(|term| term.step);
    // A term whose range bridges the next one's step acts as one with it. That keeps slices of one
    // buffer to a few trials, however long they are.
    let mut kept = 0;
    for index in 0..terms.len() {
        let Term { step, most } = terms[index];
        if step == 0 || most == 0 {
            continue;
        }
        match terms[..kept].last_mut() {
            Some(below) if step % below.step == 0 && step / below.step <= below.most + 1 => {
                below.most += step / below.step * most;
            }
            _ => {
                terms[kept] = terms[index];
                kept += 1;
            }
        }
    }
    search(&terms[..kept], target, &mut 0)
}

/// `terms` rise in step.
fn search(terms: &[Term], target: i128, trials: &mut u32) -> bool {
    let Some((&Term { step, most }, rest)) = terms.split_last() else {
        return target == 0;
    };
    let rest_span: i128 = rest.iter().map(|term| term.step * term.most).sum();
    let fewest = ((target - rest_span).max(0) + step - 1) / step;
    (fewest..=most.min(target.div_euclid(step))).any(|x| {
        *trials += 1;
        *trials > SEARCH_LIMIT || search(rest, target - x * step, trials)
    })
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::dtype::DType;
    use crate::tensor::Place;

    fn views() -> impl Strategy<Value = Tensor> {
        let axes = prop::collection::vec((0..5i64, -12..13i64), 0..4);
        let dtype = prop::sample::select(vec![DType::U8, DType::F32, DType::C64]);
        (axes, dtype, 0..24usize).prop_map(|(axes, dtype, start)| {
            let (shape, strides): (Vec<_>, Vec<_>) = axes.into_iter().unzip();
            Tensor::new("x".into(), 4096 + 4 * start, Place::Host, dtype, &shape, &strides).unwrap()
        })
    }

    fn bytes(tensor: &Tensor) -> Vec<i64> {
        let size = tensor.dtype.size() as i64;
        let mut bytes: Vec<i64> = (0..size).map(|byte| tensor.address as i64 + byte).collect();
        for (&length, &stride) in tensor.shape().iter().zip(tensor.strides()) {
            let step = |byte: i64| (0..length).map(move |index| byte + index * stride * size);
            bytes = bytes.into_iter().flat_map(step).collect();
        }
        bytes
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 4000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn answers_match_a_listing_of_every_byte(a in views(), b in views()) {
            let distinct: HashSet<i64> = bytes(&a).into_iter().collect();
            prop_assert_eq!(repeats_elements(&a), distinct.len() < bytes(&a).len());
            prop_assert_eq!(share_bytes(&a, &b), bytes(&b).iter().any(|byte| distinct.contains(byte)));
        }
    }

    #[test]
    fn large_interleaved_slices_are_told_apart() {
        let slice = |column: usize| {
            let (shape, strides) = ([1 << 24, 32, 128], [8192, 128, 1]);
            Tensor::new("x".into(), 4096 + 4 * column, Place::Host, DType::F32, &shape, &strides)
                .unwrap()
        };
        assert!(!share_bytes(&slice(0), &slice(4096)));
        assert!(share_bytes(&slice(0), &slice(4095)));
    }

    #[test]
    fn long_slices_with_different_row_strides_are_told_apart() {
        let slice = |column: usize, stride: i64| {
            let (address, shape) = (4096 + 4 * column, [1 << 24, 2]);
            Tensor::new("x".into(), address, Place::Host, DType::F32, &shape, &[stride, 1]).unwrap()
        };
        assert!(!share_bytes(&slice(0, 12), &slice(2, 6)));
        assert!(share_bytes(&slice(0, 12), &slice(1, 6)));
    }
}
