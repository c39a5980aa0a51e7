//! How a column stores a number, and how that becomes an element of a row.

use half::f16;

use crate::dtype::DType;

const _: () = assert!(cfg!(target_endian = "little"), "values are copied as they are stored");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Number {
    /// The type that holds it.
    pub dtype: DType,
    /// The bytes that a column's reader gives for it. Parquet pads short integers to 4.
    pub size: usize,
    decimal: Option<Decimal>,
}

/// A signed integer that counts units of 10^-scale.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Decimal {
    scale: i32,
    is_big_endian: bool,
}

impl Number {
    pub fn plain(dtype: DType) -> Self {
        Self::padded(dtype, dtype.size() as usize)
    }

    pub fn padded(dtype: DType, size: usize) -> Self {
        Self { dtype, size, decimal: None }
    }

    /// `None` for more than 128 bits.
    pub fn decimal(size: usize, scale: i32, is_big_endian: bool) -> Option<Self> {
        let decimal = Some(Decimal { scale, is_big_endian });
        (1..=16).contains(&size).then_some(Self { dtype: DType::F64, size, decimal })
    }

    /// Writes `stored` as `dtype`, which is its own type or f64, at every `stride`th byte of `into`.
    pub fn convert(self, stored: &[u8], dtype: DType, into: &mut [u8], stride: usize) {
        macro_rules! write_each {
            (|$bytes:ident| $element:expr) => {
                for ($bytes, into) in stored.chunks_exact(self.size).zip(into.chunks_mut(stride)) {
                    let element = $element;
                    into[..element.len()].copy_from_slice(&element);
                }
            };
        }
        macro_rules! widen {
            ($type:ty) => {
                write_each!(|bytes| (<$type>::from_le_bytes(front(bytes)) as f64).to_le_bytes())
            };
        }
        if let Some(decimal) = self.decimal {
            let unit = 10_f64.powi(decimal.scale);
            return write_each!(|bytes| (decimal.units(bytes) as f64 / unit).to_le_bytes());
        }
        match self.dtype {
            own if own == dtype => match own.size() {
                1 => write_each!(|bytes| front::<1>(bytes)),
                2 => write_each!(|bytes| front::<2>(bytes)),
                4 => write_each!(|bytes| front::<4>(bytes)),
                _ => write_each!(|bytes| front::<8>(bytes)),
            },
            DType::I8 => widen!(i8),
            DType::I16 => widen!(i16),
            DType::I32 => widen!(i32),
            DType::I64 => widen!(i64),
            DType::U8 => widen!(u8),
            DType::U16 => widen!(u16),
            DType::U32 => widen!(u32),
            DType::U64 => widen!(u64),
            DType::F32 => widen!(f32),
            DType::F16 => {
                write_each!(|bytes| f16::from_le_bytes(front(bytes)).to_f64().to_le_bytes())
            }
            other => unreachable!("a column of {other} is read as {dtype}"),
        }
    }
}

impl Decimal {
    fn units(self, bytes: &[u8]) -> i128 {
        let mut wide = [0; 16];
        wide[..bytes.len()].copy_from_slice(bytes);
        let spare = 8 * (16 - bytes.len());
        let at_top = if self.is_big_endian {
            i128::from_be_bytes(wide)
        } else {
            i128::from_le_bytes(wide) << spare
        };
        at_top >> spare
    }
}

fn front<const N: usize>(bytes: &[u8]) -> [u8; N] {
    *bytes.first_chunk().expect("a number is no shorter than its type")
}
