//! Reading and writing runs of elements of any type and stride.

use std::ptr;

use half::{bf16, f16};

use super::complex::Complex;
use crate::dtype::DType;
use crate::tensor::Tensor;

/// A type that the CPU computes in.
pub trait Number: Copy {
    fn from_f32(value: f32) -> Self;
    fn from_f64(value: f64) -> Self;
}

impl Number for f32 {
    fn from_f32(value: f32) -> Self {
        value
    }

    fn from_f64(value: f64) -> Self {
        value as f32
    }
}

impl Number for f64 {
    fn from_f32(value: f32) -> Self {
        value.into()
    }

    fn from_f64(value: f64) -> Self {
        value
    }
}

impl Number for Complex {
    fn from_f32(value: f32) -> Self {
        Self::real(value.into())
    }

    fn from_f64(value: f64) -> Self {
        Self::real(value)
    }
}

/// Numbers at equal distances in host memory.
#[derive(Clone, Copy)]
pub struct Run {
    address: usize,
    /// In bytes.
    step: isize,
    dtype: DType,
}

/// # Safety
/// `vector` has rank 1, and holds at least `numbers.len()` elements that the host can read.
pub unsafe fn read_numbers(vector: &Tensor, numbers: &mut [f64]) {
    // SAFETY: the caller vouches for the elements.
    unsafe { Run::at(vector, [0]).read(numbers) }
}

impl Run {
    /// The elements from `index` on along the last axis.
    pub fn at<const RANK: usize>(tensor: &Tensor, index: [i64; RANK]) -> Self {
        let size = tensor.dtype.size() as i64;
        let offset: i64 =
            index.iter().zip(tensor.strides()).map(|(index, stride)| index * stride).sum();
        Self {
            address: tensor.address.wrapping_add_signed((offset * size) as isize),
            step: (tensor.strides()[RANK - 1] * size) as isize,
            dtype: tensor.dtype,
        }
    }

    /// Dense floats from `address` on.
    pub fn floats(address: usize) -> Self {
        Self { address, step: 4, dtype: DType::F32 }
    }

    /// Of complex elements it reads the real parts.
    ///
    /// # Safety
    /// The run holds at least `values.len()` elements, aligned and readable.
    pub unsafe fn read<R: Number>(self, values: &mut [R]) {
        // SAFETY: each arm reads the run as its own type, within what the caller vouches for.
        unsafe {
            match self.dtype {
                DType::Bool | DType::U8 => self.gather(values, |x: u8| R::from_f32(x.into())),
                DType::I8 => self.gather(values, |x: i8| R::from_f32(x.into())),
                DType::I16 => self.gather(values, |x: i16| R::from_f32(x.into())),
                DType::U16 => self.gather(values, |x: u16| R::from_f32(x.into())),
                DType::I32 => self.gather(values, |x: i32| R::from_f64(x.into())),
                DType::U32 => self.gather(values, |x: u32| R::from_f64(x.into())),
                DType::I64 => self.gather(values, |x: i64| R::from_f64(x as f64)),
                DType::U64 => self.gather(values, |x: u64| R::from_f64(x as f64)),
                DType::F16 => self.gather(values, |x: f16| R::from_f32(x.to_f32())),
                DType::BF16 => self.gather(values, |x: bf16| R::from_f32(x.to_f32())),
                DType::F32 | DType::C64 => self.gather(values, R::from_f32),
                DType::F64 | DType::C128 => self.gather(values, R::from_f64),
            }
        }
    }

    /// # Safety
    /// As for `read`.
    pub unsafe fn read_complex(self, values: &mut [Complex]) {
        // SAFETY: each arm reads the run as its own type, within what the caller vouches for.
        unsafe {
            match self.dtype {
                DType::C64 => {
                    self.gather(values, |[re, im]: [f32; 2]| Complex::new(re.into(), im.into()))
                }
                DType::C128 => self.gather(values, |[re, im]: [f64; 2]| Complex::new(re, im)),
                _ => self.read(values),
            }
        }
    }

    /// Reads a run of int8 or uint8, less `zero`.
    ///
    /// # Safety
    /// As for `read`.
    pub unsafe fn read_bytes(self, zero: i16, values: &mut [i16]) {
        // SAFETY: each arm reads single bytes, within what the caller vouches for.
        unsafe {
            match self.dtype {
                DType::U8 => self.gather(values, |x: u8| i16::from(x) - zero),
                _ => self.gather(values, |x: i8| i16::from(x) - zero),
            }
        }
    }

    /// The run's first element.
    ///
    /// # Safety
    /// As for `read`.
    pub unsafe fn first(self) -> f64 {
        let mut value = [0.0];
        // SAFETY: the caller vouches for one element.
        unsafe { self.read(&mut value) };
        value[0]
    }

    /// An integer type saturates, and gets 0 for a NaN.
    ///
    /// # Safety
    /// The run is of a real type, and has room for every value, aligned and not in use by another
    /// thread.
    pub unsafe fn write(self, values: impl IntoIterator<Item = f64>) {
        let values = values.into_iter();
        // SAFETY: each arm writes the run as its own type, within what the caller vouches for.
        unsafe {
            match self.dtype {
                DType::F16 => self.scatter(values.map(f16::from_f64)),
                DType::BF16 => self.scatter(values.map(bf16::from_f64)),
                DType::F32 => self.scatter(values.map(|value| value as f32)),
                DType::F64 => self.scatter(values),
                DType::I8 => self.scatter(values.map(|value| value as i8)),
                DType::U8 => self.scatter(values.map(|value| value as u8)),
                DType::I32 => self.scatter(values.map(|value| value as i32)),
                other => unreachable!("no operation writes {other}"),
            }
        }
    }

    /// A run of a real type gets the real parts.
    ///
    /// # Safety
    /// As for `write`, but the type may be complex.
    pub unsafe fn write_complex(self, values: &[Complex]) {
        let values = values.iter();
        // SAFETY: each arm writes the run as its own type, within what the caller vouches for.
        unsafe {
            match self.dtype {
                DType::C64 => self.scatter(values.map(|value| [value.re as f32, value.im as f32])),
                DType::C128 => self.scatter(values.map(|value| [value.re, value.im])),
                _ => self.write(values.map(|value| value.re)),
            }
        }
    }

    unsafe fn gather<T: Copy, R>(self, values: &mut [R], convert: impl Fn(T) -> R) {
        let first = ptr::with_exposed_provenance::<T>(self.address);
        let mut read_with = |step: isize| {
            for (index, value) in values.iter_mut().enumerate() {
                // SAFETY: the caller vouches for `values.len()` elements of type `T`.
                *value = convert(unsafe { first.byte_offset(index as isize * step).read() });
            }
        };
        // With a constant step the compiler reads whole vectors.
        let dense = size_of::<T>() as isize;
        if self.step == dense { read_with(dense) } else { read_with(self.step) }
    }

    unsafe fn scatter<T>(self, values: impl Iterator<Item = T>) {
        let first = ptr::with_exposed_provenance_mut::<T>(self.address);
        for (index, value) in values.enumerate() {
            // SAFETY: the caller vouches for an element of type `T` for each value.
            unsafe { first.byte_offset(index as isize * self.step).write(value) };
        }
    }
}
