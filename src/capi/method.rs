//! The methods of encoding, and their options.

use std::slice;

use super::boundary::{check_bits, check_pointer, listed, optional};
use crate::error::{Result, ensure};
use crate::ops::encode::{MAX_LISTED_PAIRS, Method, Pairing, Scalars};

/// How a row x becomes a state of n qubits. In an amplitude's index b, qubit k has the value b_k,
/// and z_k = 1 - 2 b_k. H is the Hadamard transform of all qubits, and e_0 is (1, 0, ...).
pub type raddle_method = u32;
/// A row of 1 to 2^n numbers is padded to 2^n and divided by its norm.
pub const RADDLE_METHOD_AMPLITUDE: raddle_method = 0;
/// A row is one index, and that amplitude is 1 in either bit order.
pub const RADDLE_METHOD_BASIS: raddle_method = 1;
/// A row is n bits, and qubit k has the value x_k.
pub const RADDLE_METHOD_BASIS_BITS: raddle_method = 2;
/// This and the next six are the product methods: a row is n features, and qubit k's state depends
/// on x_k alone. Here it is (cos x, sin x).
pub const RADDLE_METHOD_ANGLE: raddle_method = 3;
/// (1, exp(ix)) / sqrt 2
pub const RADDLE_METHOD_PHASE: raddle_method = 4;
/// (1 + exp(ix), 1 - exp(ix)) / 2
pub const RADDLE_METHOD_IQP_Z: raddle_method = 5;
/// (cos x/2, -i sin x/2). The rotations take 1 to n features, and leave the other qubits (1, 0).
pub const RADDLE_METHOD_ROTATION_X: raddle_method = 6;
/// (cos x/2, sin x/2)
pub const RADDLE_METHOD_ROTATION_Y: raddle_method = 7;
/// (exp(-ix/2), 0)
pub const RADDLE_METHOD_ROTATION_Z: raddle_method = 8;
/// (diag(1, exp(i alpha x)) H)^reps (1, 0)
pub const RADDLE_METHOD_Z_FEATURE_MAP: raddle_method = 9;
/// H D H e_0, where D = diag exp(i t(b)) and t = sum x_k b_k + sum J_jk b_j b_k. A row is the n
/// values x, and then J for the pairs (0, 1), (0, 2), ... (1, 2), ...
pub const RADDLE_METHOD_IQP: raddle_method = 10;
/// (D H)^reps e_0 of n features, with t = -(sum x_k z_k + sum over pairs x_j x_k z_j z_k) / 2.
pub const RADDLE_METHOD_IQP_EMBEDDING: raddle_method = 11;
/// (D H)^reps e_0 of n features, with
/// t = alpha (sum x_k b_k + sum over pairs (pi - x_j) (pi - x_k) (b_j xor b_k)).
pub const RADDLE_METHOD_ZZ_FEATURE_MAP: raddle_method = 12;

/// The pairs of qubits that `RADDLE_METHOD_IQP_EMBEDDING` and `RADDLE_METHOD_ZZ_FEATURE_MAP` couple.
pub type raddle_pairing = u32;
/// Every pair.
pub const RADDLE_PAIRING_FULL: raddle_pairing = 0;
/// (0, 1), (1, 2), ...
pub const RADDLE_PAIRING_LINEAR: raddle_pairing = 1;
/// The same, and (n - 1, 0) if n is more than 2.
pub const RADDLE_PAIRING_CIRCULAR: raddle_pairing = 2;
/// Those that the description lists, which may be none. A pair that is repeated counts twice.
pub const RADDLE_PAIRING_LIST: raddle_pairing = 3;

/// Bits of `present` in the arguments of an encoder, of its gradient and of a Gram matrix.
pub const RADDLE_ENCODER_HAS_SCALE: u32 = 1;
pub const RADDLE_ENCODER_HAS_OFFSET: u32 = 2;
pub const RADDLE_ENCODER_HAS_ALPHA: u32 = 4;

pub(super) fn method(code: raddle_method) -> Result<Method> {
    let methods = [
        (RADDLE_METHOD_AMPLITUDE, Method::Amplitude),
        (RADDLE_METHOD_BASIS, Method::Basis),
        (RADDLE_METHOD_BASIS_BITS, Method::BasisBits),
        (RADDLE_METHOD_ANGLE, Method::Angle),
        (RADDLE_METHOD_PHASE, Method::Phase),
        (RADDLE_METHOD_IQP_Z, Method::IqpZ),
        (RADDLE_METHOD_ROTATION_X, Method::RotationX),
        (RADDLE_METHOD_ROTATION_Y, Method::RotationY),
        (RADDLE_METHOD_ROTATION_Z, Method::RotationZ),
        (RADDLE_METHOD_Z_FEATURE_MAP, Method::ZFeatureMap),
        (RADDLE_METHOD_IQP, Method::Iqp),
        (RADDLE_METHOD_IQP_EMBEDDING, Method::IqpEmbedding),
        (RADDLE_METHOD_ZZ_FEATURE_MAP, Method::ZzFeatureMap),
    ];
    listed("method", code, "RADDLE_METHOD_", &methods)
}

/// # Safety
/// `pairs` is null, or holds `count` pairs for as long as the result lives.
pub(super) unsafe fn pairing<'a>(
    code: raddle_pairing,
    pairs: *const i32,
    count: i64,
) -> Result<Pairing<'a>> {
    let pairings = [
        (RADDLE_PAIRING_FULL, Pairing::Full),
        (RADDLE_PAIRING_LINEAR, Pairing::Linear),
        (RADDLE_PAIRING_CIRCULAR, Pairing::Circular),
        (RADDLE_PAIRING_LIST, Pairing::List(&[])),
    ];
    let named = listed("pairing", code, "RADDLE_PAIRING_", &pairings)?;
    ensure!(
        code == RADDLE_PAIRING_LIST || (pairs.is_null() && count == 0),
        "pairs or pair_count is set, but pairing is not RADDLE_PAIRING_LIST"
    );
    ensure!(
        (0..=MAX_LISTED_PAIRS).contains(&count),
        "pair_count is {count}, but must be from 0 to {MAX_LISTED_PAIRS}"
    );
    if count == 0 {
        return Ok(named);
    }
    check_pointer(pairs, "pairs")?;
    // SAFETY: the pointer is aligned and not null, so the caller vouches for `count` pairs.
    Ok(Pairing::List(unsafe { slice::from_raw_parts(pairs.cast(), count as usize) }))
}

pub(super) fn scalars(present: u32, [scale, offset, alpha, pad_with]: [f64; 4]) -> Result<Scalars> {
    let known = RADDLE_ENCODER_HAS_SCALE | RADDLE_ENCODER_HAS_OFFSET | RADDLE_ENCODER_HAS_ALPHA;
    check_bits("present", present, known)?;
    Ok(Scalars {
        scale: optional("scale", scale, present, RADDLE_ENCODER_HAS_SCALE)?,
        offset: optional("offset", offset, present, RADDLE_ENCODER_HAS_OFFSET)?,
        alpha: optional("alpha", alpha, present, RADDLE_ENCODER_HAS_ALPHA)?,
        pad_with,
    })
}
