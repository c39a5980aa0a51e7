//! Tensors, and the numbers for types and devices.

use std::ffi::c_void;
use std::{ptr, slice};

use super::boundary::{borrow, check_pointer, check_reserved, guard, produce};
use super::context::raddle_context;
use super::memory::{memory_kind, raddle_memory_kind};
use super::status::{raddle_error, raddle_status};
use crate::dtype::DType;
use crate::error::{Error, Result, ensure};
use crate::tensor::{MAX_RANK, Name, Place, Tensor, Vendor, dense_strides, element_count};

/// An element type: DLPack's `code + bits * 256 + lanes * 65536`. Zero is no type.
pub type raddle_dtype = u32;
pub const RADDLE_DTYPE_INT8: raddle_dtype = 0x10800;
pub const RADDLE_DTYPE_INT16: raddle_dtype = 0x11000;
pub const RADDLE_DTYPE_INT32: raddle_dtype = 0x12000;
pub const RADDLE_DTYPE_INT64: raddle_dtype = 0x14000;
pub const RADDLE_DTYPE_UINT8: raddle_dtype = 0x10801;
pub const RADDLE_DTYPE_UINT16: raddle_dtype = 0x11001;
pub const RADDLE_DTYPE_UINT32: raddle_dtype = 0x12001;
pub const RADDLE_DTYPE_UINT64: raddle_dtype = 0x14001;
pub const RADDLE_DTYPE_FLOAT16: raddle_dtype = 0x11002;
pub const RADDLE_DTYPE_FLOAT32: raddle_dtype = 0x12002;
pub const RADDLE_DTYPE_FLOAT64: raddle_dtype = 0x14002;
pub const RADDLE_DTYPE_BFLOAT16: raddle_dtype = 0x11004;
pub const RADDLE_DTYPE_COMPLEX64: raddle_dtype = 0x14005;
pub const RADDLE_DTYPE_COMPLEX128: raddle_dtype = 0x18005;
pub const RADDLE_DTYPE_BOOL: raddle_dtype = 0x10806;
/// Up to 448, with a NaN and no infinity.
pub const RADDLE_DTYPE_FLOAT8_E4M3FN: raddle_dtype = 0x1080a;
/// Up to 57,344.
pub const RADDLE_DTYPE_FLOAT8_E5M2: raddle_dtype = 0x1080c;
/// 2^(byte - 127), as the scale of a block of 32 values. 255 is a NaN.
pub const RADDLE_DTYPE_FLOAT8_E8M0FNU: raddle_dtype = 0x1080e;

/// Where a tensor's memory lives: DLPack's `DLDeviceType`.
pub type raddle_device_type = u32;
pub const RADDLE_DEVICE_CPU: raddle_device_type = 1;
pub const RADDLE_DEVICE_CUDA: raddle_device_type = 2;
/// Pinned host memory, which CUDA and CPU contexts both take.
pub const RADDLE_DEVICE_CUDA_HOST: raddle_device_type = 3;
/// An AMD card's memory, or HIP's managed memory.
pub const RADDLE_DEVICE_ROCM: raddle_device_type = 10;
/// Pinned host memory, which HIP and CPU contexts both take.
pub const RADDLE_DEVICE_ROCM_HOST: raddle_device_type = 11;
pub const RADDLE_DEVICE_CUDA_MANAGED: raddle_device_type = 13;

pub const RADDLE_MAX_RANK: u32 = 8;

/// A view of memory that the caller owns. Frozen. All zero means that the tensor is absent.
#[repr(C)]
#[derive(Clone, Copy, PartialEq)]
pub struct raddle_tensor {
    /// The element at index 0, aligned for the type; for a complex type, for one of its parts.
    /// It may be NULL if the tensor has no elements.
    pub data: *mut c_void,
    pub device_type: raddle_device_type,
    /// The ordinal, for `RADDLE_DEVICE_CUDA` and `RADDLE_DEVICE_ROCM`.
    pub device_id: i32,
    pub dtype: raddle_dtype,
    pub rank: u32,
    pub shape: [i64; 8],
    /// In elements, and always explicit. They may be negative, and in an input 0 repeats.
    pub strides: [i64; 8],
    pub reserved: [u64; 3],
}

const DTYPES: [(raddle_dtype, DType); 18] = [
    (RADDLE_DTYPE_INT8, DType::I8),
    (RADDLE_DTYPE_INT16, DType::I16),
    (RADDLE_DTYPE_INT32, DType::I32),
    (RADDLE_DTYPE_INT64, DType::I64),
    (RADDLE_DTYPE_UINT8, DType::U8),
    (RADDLE_DTYPE_UINT16, DType::U16),
    (RADDLE_DTYPE_UINT32, DType::U32),
    (RADDLE_DTYPE_UINT64, DType::U64),
    (RADDLE_DTYPE_FLOAT16, DType::F16),
    (RADDLE_DTYPE_FLOAT32, DType::F32),
    (RADDLE_DTYPE_FLOAT64, DType::F64),
    (RADDLE_DTYPE_BFLOAT16, DType::BF16),
    (RADDLE_DTYPE_COMPLEX64, DType::C64),
    (RADDLE_DTYPE_COMPLEX128, DType::C128),
    (RADDLE_DTYPE_BOOL, DType::Bool),
    (RADDLE_DTYPE_FLOAT8_E4M3FN, DType::E4M3),
    (RADDLE_DTYPE_FLOAT8_E5M2, DType::E5M2),
    (RADDLE_DTYPE_FLOAT8_E8M0FNU, DType::E8M0),
];

/// A type whose 0 stands for a default.
pub(super) fn optional_dtype(field: &str, code: raddle_dtype) -> Result<Option<DType>> {
    (code != 0).then(|| dtype(field, code)).transpose()
}

#[inline]
fn known_dtype(code: raddle_dtype) -> Option<DType> {
    DTYPES.iter().find_map(|&(listed, dtype)| (listed == code).then_some(dtype))
}

pub(super) fn dtype(field: impl std::fmt::Display, code: raddle_dtype) -> Result<DType> {
    known_dtype(code).ok_or_else(|| {
        Error::Invalid(format!("{field} is {code:#x}, which is none of RADDLE_DTYPE_*"))
    })
}

pub(super) fn place_codes(place: Place) -> (raddle_device_type, i32) {
    match place {
        Place::Host => (RADDLE_DEVICE_CPU, 0),
        Place::Pinned(Vendor::Cuda) => (RADDLE_DEVICE_CUDA_HOST, 0),
        Place::Pinned(Vendor::Hip) => (RADDLE_DEVICE_ROCM_HOST, 0),
        Place::Managed(Vendor::Cuda) => (RADDLE_DEVICE_CUDA_MANAGED, 0),
        // DLPack has no number for it, and every HIP context takes this one.
        Place::Managed(Vendor::Hip) => (RADDLE_DEVICE_ROCM_HOST, 0),
        Place::Device(Vendor::Cuda, ordinal) => (RADDLE_DEVICE_CUDA, ordinal),
        Place::Device(Vendor::Hip, ordinal) => (RADDLE_DEVICE_ROCM, ordinal),
    }
}

impl Default for raddle_tensor {
    fn default() -> Self {
        Self {
            data: ptr::null_mut(),
            device_type: 0,
            device_id: 0,
            dtype: 0,
            rank: 0,
            shape: [0; MAX_RANK],
            strides: [0; MAX_RANK],
            reserved: [0; 3],
        }
    }
}

impl From<Tensor> for raddle_tensor {
    /// For a row-major tensor.
    fn from(tensor: Tensor) -> Self {
        let (rank, strides) = (tensor.shape().len(), dense_strides(tensor.shape()));
        let (dtype, data) = (tensor.dtype.code(), ptr::with_exposed_provenance_mut(tensor.address));
        let mut view = Self { dtype, rank: rank as u32, strides, ..Self::default() };
        view.shape[..rank].copy_from_slice(tensor.shape());
        view.placed(data, tensor.place)
    }
}

impl raddle_tensor {
    #[inline]
    pub(super) fn is_absent(&self) -> bool {
        let Self { data, device_type, device_id, dtype, rank, shape, strides, reserved } = self;
        let any = |words: &[i64; MAX_RANK]| words.iter().fold(0, |bits, word| bits | word);
        *dtype == 0
            && (any(shape) | any(strides)) as u64 | reserved[0] | reserved[1] | reserved[2] == 0
            && device_type | rank | *device_id as u32 == 0
            && data.is_null()
    }

    pub(super) fn optional(&self, field: &'static str) -> Result<Option<Tensor>> {
        let mut slot = None;
        self.fill_optional(&mut slot, field).map(|()| slot)
    }

    pub(super) fn required(&self, field: &'static str) -> Result<Tensor> {
        let mut tensor = Tensor::BLANK;
        self.fill(&mut tensor, field).map(|()| tensor)
    }

    /// As `optional`, in the place of `None`.
    #[inline(always)]
    pub(super) fn fill_optional(
        &self,
        slot: &mut Option<Tensor>,
        field: &'static str,
    ) -> Result<()> {
        if self.is_absent() { Ok(()) } else { self.fill(slot.insert(Tensor::BLANK), field) }
    }

    /// As `required`, in the place of a blank tensor.
    #[inline(always)]
    pub(super) fn fill(&self, tensor: &mut Tensor, field: impl Into<Name>) -> Result<()> {
        tensor.name = field.into();
        self.fill_named(tensor)
    }

    fn fill_named(&self, tensor: &mut Tensor) -> Result<()> {
        let (rank, [a, b, c]) = (self.rank as usize, self.reserved);
        let (Some(dtype), Some(place), ..=MAX_RANK, 0) =
            (known_dtype(self.dtype), self.place(), rank, a | b | c)
        else {
            return self.refuse(tensor.name);
        };
        let address = self.data.expose_provenance();
        tensor.fill(address, place, dtype, &self.shape[..rank], &self.strides[..rank])
    }

    #[cold]
    fn refuse(&self, name: Name) -> Result<()> {
        ensure!(!self.is_absent(), "{name} is absent (all zero), but is required");
        check_reserved(name, self.reserved)?;
        check_rank(name, self.rank)?;
        dtype(format_args!("{name}.dtype"), self.dtype)?;
        let code = self.device_type;
        Err(Error::Invalid(format!(
            "{name}.device_type is {code}, which is none of RADDLE_DEVICE_*"
        )))
    }

    #[inline]
    fn place(&self) -> Option<Place> {
        Some(match self.device_type {
            RADDLE_DEVICE_CPU => Place::Host,
            RADDLE_DEVICE_CUDA => Place::Device(Vendor::Cuda, self.device_id),
            RADDLE_DEVICE_CUDA_HOST => Place::Pinned(Vendor::Cuda),
            RADDLE_DEVICE_ROCM => Place::Device(Vendor::Hip, self.device_id),
            RADDLE_DEVICE_ROCM_HOST => Place::Pinned(Vendor::Hip),
            RADDLE_DEVICE_CUDA_MANAGED => Place::Managed(Vendor::Cuda),
            _ => return None,
        })
    }

    /// A row-major view with no data or device yet, and its element count.
    ///
    /// # Safety
    /// `shape` is null or holds `rank` lengths.
    pub(super) unsafe fn dense(
        dtype: raddle_dtype,
        rank: u32,
        shape: *const i64,
    ) -> Result<(Self, u64)> {
        let mut tensor = Self { dtype, rank, ..Self::default() };
        let rank = check_rank("tensor".into(), rank)?;
        if rank > 0 {
            check_pointer(shape, "shape")?;
            // SAFETY: the caller vouches for `rank` lengths.
            tensor.shape[..rank].copy_from_slice(unsafe { slice::from_raw_parts(shape, rank) });
        }
        let count = element_count("tensor".into(), &tensor.shape[..rank])?;
        tensor.strides = dense_strides(&tensor.shape[..rank]);
        Ok((tensor, count))
    }

    fn placed(self, data: *mut c_void, place: Place) -> Self {
        let (device_type, device_id) = place_codes(place);
        Self { data, device_type, device_id, ..self }
    }
}

fn check_rank(name: Name, rank: u32) -> Result<usize> {
    ensure!(
        rank <= RADDLE_MAX_RANK,
        "{name}.rank is {rank}, but must be from 0 to {RADDLE_MAX_RANK}"
    );
    Ok(rank as usize)
}

/// Describes row-major memory that the caller already has, of `kind` on the context's device.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_tensor_wrap(
    context: *const raddle_context,
    kind: raddle_memory_kind,
    data: *mut c_void,
    dtype: raddle_dtype,
    rank: u32,
    shape: *const i64,
    tensor: *mut raddle_tensor,
    error: *mut raddle_error,
) -> raddle_status {
    // SAFETY: the contract makes every pointer null or valid.
    unsafe {
        guard(error, || {
            let place = borrow(context, "context")?.0.device().place(memory_kind(kind)?);
            let view = raddle_tensor::dense(dtype, rank, shape)?.0.placed(data, place);
            produce(tensor, "tensor", || view.required("tensor").and(Ok(view)))
        })
    }
}

/// Allocates a row-major tensor, uninitialised. Free its `data` with `raddle_memory_free`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_tensor_alloc(
    context: *const raddle_context,
    kind: raddle_memory_kind,
    dtype: raddle_dtype,
    rank: u32,
    shape: *const i64,
    tensor: *mut raddle_tensor,
    error: *mut raddle_error,
) -> raddle_status {
    // SAFETY: the contract makes every pointer null or valid.
    unsafe {
        guard(error, || {
            let (context, kind) = (borrow(context, "context")?, memory_kind(kind)?);
            let (view, count) = raddle_tensor::dense(dtype, rank, shape)?;
            let bytes = count * self::dtype("dtype", dtype)?.size();
            let place = context.0.device().place(kind);
            produce(tensor, "tensor", || Ok(view.placed(context.allocate(kind, bytes)?, place)))
        })
    }
}
