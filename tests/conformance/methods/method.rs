//! The methods, and the pairs of qubits that they couple.

use raddle::capi::*;

use self::Method::*;

#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(u32)]
pub enum Method {
    Basis = RADDLE_METHOD_BASIS,
    BasisBits = RADDLE_METHOD_BASIS_BITS,
    Angle = RADDLE_METHOD_ANGLE,
    Phase = RADDLE_METHOD_PHASE,
    IqpZ = RADDLE_METHOD_IQP_Z,
    RotationX = RADDLE_METHOD_ROTATION_X,
    RotationY = RADDLE_METHOD_ROTATION_Y,
    RotationZ = RADDLE_METHOD_ROTATION_Z,
    ZFeatureMap = RADDLE_METHOD_Z_FEATURE_MAP,
    Iqp = RADDLE_METHOD_IQP,
    IqpEmbedding = RADDLE_METHOD_IQP_EMBEDDING,
    ZzFeatureMap = RADDLE_METHOD_ZZ_FEATURE_MAP,
}

impl Method {
    pub const ALL: [Self; 12] = [
        Basis,
        BasisBits,
        Angle,
        Phase,
        IqpZ,
        RotationX,
        RotationY,
        RotationZ,
        ZFeatureMap,
        Iqp,
        IqpEmbedding,
        ZzFeatureMap,
    ];
    pub const PRODUCT: [Self; 7] =
        [Angle, Phase, IqpZ, RotationX, RotationY, RotationZ, ZFeatureMap];
    pub const ROTATIONS: [Self; 3] = [RotationX, RotationY, RotationZ];
    pub const WITH_PAIRS: [Self; 2] = [IqpEmbedding, ZzFeatureMap];
    pub const WITH_REPS: [Self; 3] = [ZFeatureMap, IqpEmbedding, ZzFeatureMap];
    pub const WITH_ALPHA: [Self; 2] = [ZFeatureMap, ZzFeatureMap];

    pub fn is_one_hot(self) -> bool {
        matches!(self, Basis | BasisBits)
    }

    pub fn is_product(self) -> bool {
        Self::PRODUCT.contains(&self)
    }

    pub fn is_real(self) -> bool {
        matches!(self, Basis | BasisBits | Angle | RotationY)
    }

    /// Values in a full row.
    pub fn width(self, qubits: u32) -> i64 {
        match (self, i64::from(qubits)) {
            (Basis, _) => 1,
            (Iqp, n) => n + n * (n - 1) / 2,
            (_, n) => n,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Pairs {
    Full,
    Linear,
    Circular,
    List(&'static [[i32; 2]]),
}

impl Pairs {
    pub fn list(self, qubits: u32) -> Vec<[i32; 2]> {
        let n = qubits as i32;
        let linear = (1..n).map(|k| [k - 1, k]);
        match self {
            Self::Full => (0..n).flat_map(|j| (j + 1..n).map(move |k| [j, k])).collect(),
            Self::Linear => linear.collect(),
            Self::Circular => linear.chain((n > 2).then_some([n - 1, 0])).collect(),
            Self::List(list) => list.to_vec(),
        }
    }

    pub fn describe(self, desc: &mut raddle_encoder_desc) {
        desc.pairing = match self {
            Self::Full => RADDLE_PAIRING_FULL,
            Self::Linear => RADDLE_PAIRING_LINEAR,
            Self::Circular => RADDLE_PAIRING_CIRCULAR,
            Self::List(_) => RADDLE_PAIRING_LIST,
        };
        if let Self::List(list @ [_, ..]) = self {
            (desc.pairs, desc.pair_count) = (list.as_ptr().cast(), list.len() as i64);
        }
    }
}
