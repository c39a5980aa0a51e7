//! A checked view of the caller's memory. It holds an address and never reads through it.

use std::fmt;

use crate::dtype::DType;
use crate::error::{Error, Result, ensure};

pub const MAX_RANK: usize = 8;

/// No view holds more elements or spans more bytes, so sums of offsets fit in `i64`.
const MAX_EXTENT: u64 = 1 << 60;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vendor {
    Cuda,
    Hip,
}

/// Where memory lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Host,
    Pinned(Vendor),
    Managed(Vendor),
    Device(Vendor, i32),
}

impl fmt::Display for Vendor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Cuda => "CUDA",
            Self::Hip => "HIP",
        })
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Host => write!(f, "in host memory"),
            Self::Pinned(vendor) => write!(f, "in {vendor} pinned memory"),
            Self::Managed(vendor) => write!(f, "in {vendor} managed memory"),
            Self::Device(vendor, ordinal) => write!(f, "on {vendor} device {ordinal}"),
        }
    }
}

/// A field's name in a message: `q`, or `outs[3]`.
#[derive(Clone, Copy, Debug)]
pub struct Name(pub &'static str, pub Option<u32>);

impl From<&'static str> for Name {
    fn from(field: &'static str) -> Self {
        Self(field, None)
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.1 {
            Some(index) => write!(f, "{}[{index}]", self.0),
            None => f.write_str(self.0),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Tensor {
    pub name: Name,
    pub address: usize,
    pub place: Place,
    pub dtype: DType,
    rank: u8,
    is_empty: bool,
    /// Its bytes before `address`, and from there on. They saturate.
    reach: [u64; 2],
    /// Both are 0 past the rank.
    shape: [i64; MAX_RANK],
    strides: [i64; MAX_RANK],
}

impl Default for Tensor {
    #[inline]
    fn default() -> Self {
        Self::BLANK
    }
}

impl Tensor {
    pub const BLANK: Self = Self {
        name: Name("", None),
        address: 0,
        place: Place::Host,
        dtype: DType::U8,
        rank: 0,
        is_empty: false,
        reach: [0; 2],
        shape: [0; MAX_RANK],
        strides: [0; MAX_RANK],
    };

    /// Checks that the view is aligned and fits in the address space. `shape` and `strides` have
    /// one length, at most `MAX_RANK`.
    #[inline]
    pub fn new(
        name: Name,
        address: usize,
        place: Place,
        dtype: DType,
        shape: &[i64],
        strides: &[i64],
    ) -> Result<Self> {
        let mut tensor = Self { name, ..Self::BLANK };
        tensor.fill(address, place, dtype, shape, strides).map(|()| tensor)
    }

    /// `new` for a named `BLANK` that is where it will stay: a run has too many to move them about.
    #[inline(always)]
    pub fn fill(
        &mut self,
        address: usize,
        place: Place,
        dtype: DType,
        shape: &[i64],
        strides: &[i64],
    ) -> Result<()> {
        (self.address, self.place, self.dtype) = (address, place, dtype);
        self.rank = shape.len() as u8;
        if self.take_usual_axes(shape, strides) {
            Ok(())
        } else {
            self.take_any_axes(shape, strides)
        }
    }

    /// Does what `take_any_axes` does, with less work, for a good view that has elements and runs
    /// forwards. For any other it returns false.
    #[inline(always)]
    fn take_usual_axes(&mut self, shape: &[i64], strides: &[i64]) -> bool {
        let (mut count, mut last) = (1u64, 0u64);
        let own = self.shape.iter_mut().zip(&mut self.strides);
        for ((&length, &stride), own) in shape.iter().zip(strides).zip(own) {
            let (steps, stride) =
                ((length as u64).wrapping_sub(1), if length == 1 { 0 } else { stride });
            if (steps >> 28) | (stride as u64 >> 32) | (count >> 31) != 0 {
                return false;
            }
            (*own.0, *own.1) = (length, stride);
            (count, last) = (count * length as u64, last + steps * stride as u64);
        }
        let (address, bytes) = (self.address as u64, (last % (1 << 50) + 1) * self.dtype.size());
        self.reach = [0, bytes];
        last >> 50 == 0
            && (1..usize::MAX as u64 / 2).contains(&address)
            && address & (self.dtype.part().size() - 1) == 0
    }

    #[cold]
    fn take_any_axes(&mut self, shape: &[i64], strides: &[i64]) -> Result<()> {
        let Self { name, address, dtype, .. } = *self;
        self.is_empty = element_count(name, shape)? == 0;
        (self.reach, self.strides) = ([0, dtype.size()], [0; MAX_RANK]);
        for (axis, (&length, &stride)) in shape.iter().zip(strides).enumerate() {
            self.set_axis(axis, length, stride);
        }
        if self.is_empty {
            return Ok(());
        }
        ensure!(address != 0, "{name} has shape {shape:?}, but its data is null");
        let alignment = dtype.part().size();
        ensure!(
            address as u64 & (alignment - 1) == 0,
            "{name} starts at {address:#x}, but {dtype} must be aligned to {alignment} bytes"
        );
        let [before, after] = self.reach.map(i128::from);
        let (first, end) = (address as i128 - before, address as i128 + after);
        let spans_memory =
            first > 0 && end <= usize::MAX as i128 && end - first <= MAX_EXTENT.into();
        ensure!(
            spans_memory,
            "{name} has shape {shape:?} and strides {strides:?}, which leave the address space"
        );
        Ok(())
    }

    #[inline]
    fn set_axis(&mut self, axis: usize, length: i64, stride: i64) {
        self.shape[axis] = length;
        // The stride of an axis of length 1 means nothing, and frameworks put anything there.
        if length > 1 && !self.is_empty {
            self.strides[axis] = stride;
            let elements = stride.unsigned_abs().saturating_mul(length as u64 - 1);
            let side = &mut self.reach[usize::from(stride > 0)];
            *side = side.saturating_add(elements.saturating_mul(self.dtype.size()));
        }
    }

    pub fn shape(&self) -> &[i64] {
        &self.shape[..self.rank.into()]
    }

    /// In elements; 0 on an axis of length 1 and in an empty tensor.
    pub fn strides(&self) -> &[i64] {
        &self.strides[..self.rank.into()]
    }

    pub fn is_empty(&self) -> bool {
        self.is_empty
    }

    /// Whether neighbours along the last axis are neighbours in memory.
    #[inline]
    pub fn has_dense_rows(&self) -> bool {
        self.shape().last().is_none_or(|&length| length <= 1) || self.strides().last() == Some(&1)
    }

    /// Whether each run along the last axis is dense and starts on a multiple of `bytes`, a power
    /// of two.
    #[inline]
    pub fn has_aligned_rows(&self, bytes: u64) -> bool {
        debug_assert!(bytes.is_power_of_two());
        let strides = match *self.strides() {
            [] | [_] => 0,
            [a, _] => a,
            [a, b, c, _] => a | b | c,
            [ref outer @ .., _] => outer.iter().fold(0, |bits, stride| bits | stride),
        };
        let starts = self.address as u64 | (strides as u64).wrapping_mul(self.dtype.size());
        self.has_dense_rows() && starts & (bytes - 1) == 0
    }

    /// A tensor with at most one axis longer than 1, as a vector of `length`: its first elements,
    /// or its only one repeated.
    pub fn spread(&self, length: i64) -> Self {
        let (shape, strides, reach) = ([0; MAX_RANK], [0; MAX_RANK], [0, self.dtype.size()]);
        let mut vector = Self { rank: 1, is_empty: length == 0, reach, shape, strides, ..*self };
        vector.set_axis(0, length, self.strides().iter().sum());
        vector
    }

    /// The shape that `with_rank` gives for a rank of `N`.
    #[inline]
    pub fn lifted_shape<const N: usize>(&self) -> [i64; N] {
        shifted(&self.shape, N - usize::from(self.rank), 1)
    }

    /// `N` strides in bytes, of which its own are those from `first` on. The others are 0.
    #[inline]
    pub fn byte_strides<const N: usize>(&self, first: usize) -> [i64; N] {
        let (strides, size) = (shifted::<N>(&self.strides, first, 0), self.dtype.size() as i64);
        std::array::from_fn(|axis| strides[axis] * size)
    }

    /// With axes of length 1 put first, up to `rank`, which is at least its own.
    #[inline]
    pub fn with_rank(&self, rank: usize) -> Self {
        let (added, mut tensor) = (rank - self.shape().len(), *self);
        if added > 0 {
            tensor.shape[..added].fill(1);
            tensor.strides[..added].fill(0);
            tensor.shape[added..rank].copy_from_slice(self.shape());
            tensor.strides[added..rank].copy_from_slice(self.strides());
            tensor.rank = rank as u8;
        }
        tensor
    }

    /// The first `count` of its rows, of which it has at least so many.
    pub fn first_rows(&self, count: i64) -> Result<Self> {
        let mut shape = self.shape;
        shape[0] = count;
        let Self { name, address, place, dtype, rank, .. } = *self;
        Self::new(name, address, place, dtype, &shape[..rank.into()], self.strides())
    }

    /// The lowest address, and one past the highest, of a tensor that is not empty.
    #[inline]
    pub fn byte_range(&self) -> (usize, usize) {
        let [before, after] = self.reach;
        (self.address.wrapping_sub(before as usize), self.address.wrapping_add(after as usize))
    }

    /// The shape, if the rank is `N`. `axes` names them for the message.
    #[inline]
    pub fn dims<const N: usize>(&self, axes: &str) -> Result<[i64; N]> {
        self.shape().try_into().map_err(|_| self.wrong_rank(N, axes))
    }

    #[cold]
    pub fn wrong_rank(&self, rank: usize, axes: &str) -> Error {
        let (name, shape) = (self.name, self.shape());
        Error::Invalid(format!("{name} has shape {shape:?}, but must have rank {rank}: ({axes})"))
    }

    #[inline(always)]
    pub fn has_shape(&self, shape: &[i64]) -> bool {
        usize::from(self.rank) == shape.len() && self.shape.iter().zip(shape).all(|(a, b)| a == b)
    }

    #[inline(always)]
    pub fn expect_shape(&self, expected: &[i64], axes: &str) -> Result<()> {
        if self.has_shape(expected) { Ok(()) } else { Err(self.wrong_shape(expected, axes)) }
    }

    #[cold]
    pub fn wrong_shape(&self, expected: &[i64], axes: &str) -> Error {
        let (name, shape) = (self.name, self.shape());
        Error::Invalid(format!("{name} has shape {shape:?}, but must be {expected:?}: ({axes})"))
    }

    #[inline(always)]
    pub fn expect_dtype(&self, expected: DType) -> Result<()> {
        if self.dtype == expected { Ok(()) } else { Err(self.wrong_dtype(expected)) }
    }

    #[cold]
    fn wrong_dtype(&self, expected: DType) -> Error {
        Error::Invalid(format!("{} is {}, but must be {expected}", self.name, self.dtype))
    }
}

/// `added` times `filler`, and then the first of `numbers`.
#[inline(always)]
fn shifted<const N: usize>(numbers: &[i64; MAX_RANK], added: usize, filler: i64) -> [i64; N] {
    match added {
        0 => std::array::from_fn(|axis| numbers[axis]),
        _ => std::array::from_fn(|axis| axis.checked_sub(added).map_or(filler, |own| numbers[own])),
    }
}

/// The number of elements in `shape`. The limit also holds with its zero lengths left out.
#[inline]
pub fn element_count(name: Name, shape: &[i64]) -> Result<u64> {
    let (mut count, mut is_empty) = (1u64, false);
    for &length in shape {
        ensure!(length >= 0, "{name} has shape {shape:?}, with a negative length");
        (count, is_empty) = (count.saturating_mul(length.max(1) as u64), is_empty || length == 0);
        ensure!(count < MAX_EXTENT, "{name} has shape {shape:?}, which is 2^60 elements or more");
    }
    Ok(if is_empty { 0 } else { count })
}

/// Row-major strides for a shape that `element_count` accepts.
pub fn dense_strides(shape: &[i64]) -> [i64; MAX_RANK] {
    let mut strides = [0; MAX_RANK];
    let mut step = 1;
    for (axis, &length) in shape.iter().enumerate().rev() {
        strides[axis] = step;
        step *= length.max(1);
    }
    strides
}
