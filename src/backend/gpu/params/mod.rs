//! The kernels' arguments and fixed sizes. The build script turns this module into `params.h`, so
//! Rust and CUDA share one definition. An address of 0 is an absent tensor.

mod amplitude;
mod attention;
mod encode;
mod float8;
mod gram;
mod int8;

pub use self::amplitude::*;
pub use self::attention::*;
pub use self::encode::*;
pub use self::float8::*;
pub use self::gram::*;
pub use self::int8::*;
use crate::backend::device::Loan;
use crate::dtype::DType;
use crate::ops::encode::BadRows;
use crate::tensor::Tensor;

/// A real element type, or the type of a complex one's parts.
#[repr(u32)]
#[derive(Clone, Copy, Debug)]
pub enum Element {
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    F16,
    BF16,
    F32,
    F64,
    E4M3,
    E5M2,
}

/// A tensor of rank 4 or less. Strides are in bytes, and 0 past the rank.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct View {
    pub address: u64,
    pub strides: [i64; 4],
}

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Reporter {
    pub address: u64,
    pub tag: u32,
}

/// For any n below 2^31, n / `value` is (n · `multiplier`) >> `shift`.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Divisor {
    pub value: u32,
    pub multiplier: u32,
    pub shift: u32,
}

/// Rows of real or complex numbers. An absent one has no address and no width.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Matrix {
    pub view: View,
    pub width: i64,
    pub element: Element,
    pub complex: bool,
    /// Whether it is complex, with each number aligned to its whole size.
    pub paired: bool,
}

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct BadRowPolicy {
    pub reporter: Reporter,
    /// Whether a bad row becomes e₀ rather than NaN.
    pub ground_state: bool,
}

impl From<DType> for Element {
    fn from(dtype: DType) -> Self {
        match dtype {
            DType::I8 => Self::I8,
            DType::I16 => Self::I16,
            DType::I32 => Self::I32,
            DType::I64 => Self::I64,
            DType::U8 | DType::Bool | DType::E8M0 => Self::U8,
            DType::E4M3 => Self::E4M3,
            DType::E5M2 => Self::E5M2,
            DType::U16 => Self::U16,
            DType::U32 => Self::U32,
            DType::U64 => Self::U64,
            DType::F16 => Self::F16,
            DType::BF16 => Self::BF16,
            DType::F32 | DType::C64 => Self::F32,
            DType::F64 | DType::C128 => Self::F64,
        }
    }
}

impl Divisor {
    /// `value` is from 1 to 2^31 - 1.
    pub fn new(value: i64) -> Self {
        let value = value as u64;
        let shift = 31 + value.next_power_of_two().ilog2();
        Self { value: value as u32, multiplier: (1u64 << shift).div_ceil(value) as u32, shift }
    }
}

impl View {
    /// With axes of length 1 put first, up to `rank`.
    #[inline]
    pub fn of_rank(rank: usize, tensor: &Tensor) -> Self {
        Self::from_axis(tensor, rank - tensor.shape().len())
    }

    #[inline]
    pub fn of_rank_4(tensor: &Tensor) -> Self {
        Self::of_rank(4, tensor)
    }

    /// The tensor's axes are the view's from `first` on.
    #[inline]
    fn from_axis(tensor: &Tensor, first: usize) -> Self {
        // An empty tensor may point anywhere, and a copy of no bytes still wants alignment.
        let address = if tensor.is_empty() { 0 } else { tensor.address as u64 };
        Self { address, strides: tensor.byte_strides(first) }
    }
}

impl From<&Tensor> for View {
    #[inline]
    fn from(tensor: &Tensor) -> Self {
        Self::from_axis(tensor, 0)
    }
}

impl From<&Option<Tensor>> for View {
    #[inline]
    fn from(tensor: &Option<Tensor>) -> Self {
        tensor.as_ref().map(Self::from).unwrap_or_default()
    }
}

impl From<&Tensor> for Matrix {
    fn from(tensor: &Tensor) -> Self {
        let complex = tensor.dtype.is_complex();
        Self {
            view: tensor.into(),
            width: tensor.shape().get(1).copied().unwrap_or(1),
            element: tensor.dtype.into(),
            complex,
            paired: complex && (tensor.address as u64).is_multiple_of(tensor.dtype.size()),
        }
    }
}

impl Matrix {
    pub const ABSENT: Self = Self {
        view: View { address: 0, strides: [0; 4] },
        width: 0,
        element: Element::F32,
        complex: false,
        paired: false,
    };
}

impl From<&Option<Tensor>> for Matrix {
    fn from(tensor: &Option<Tensor>) -> Self {
        tensor.as_ref().map_or(Self::ABSENT, Self::from)
    }
}

impl BadRowPolicy {
    pub fn new(bad_rows: BadRows, loan: Loan) -> Self {
        Self {
            reporter: Reporter { address: loan.report as u64, tag: loan.tag },
            ground_state: bad_rows == BadRows::GroundState,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prepared_divisor_divides_exactly() {
        let top = (1u64 << 31) - 1;
        for value in
            (1..2000).chain([65_537, (1 << 29) + 1, (1 << 30) - 1, 1 << 30, (1 << 30) + 1, top])
        {
            let Divisor { multiplier, shift, .. } = Divisor::new(value as i64);
            let last = top / value * value;
            for number in [0, 1, value - 1, value, value + 1, last - 1, last, top] {
                assert_eq!((number * u64::from(multiplier)) >> shift, number / value);
            }
        }
    }
}
