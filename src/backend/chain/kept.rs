//! A chain's own copy of its layers, so that the caller's may be freed or changed.

use super::super::cpu::read_numbers;
use super::super::memory::Memory;
use super::super::{Context, Packed, Stream};
use crate::dtype::DType;
use crate::error::{Error, Result, ensure};
use crate::ops::int8::{Layer, Linear, Scaling, Side, Value};
use crate::tensor::Tensor;

#[derive(Default)]
pub struct Kept {
    weights: Vec<Packed>,
    vectors: Vec<Memory>,
}

/// Makes the copies. Its stream is 0 or live, and each tensor that it is given is valid memory.
pub struct Keeper<'a> {
    pub context: &'a Context,
    pub stream: Stream,
    pub kept: Kept,
}

fn zeroed<T: Clone + Default>(length: usize) -> Result<Vec<T>> {
    let mut values = Vec::new();
    let why = |_| Error::OutOfMemory(format!("the host cannot hold {length} numbers"));
    values.try_reserve_exact(length).map_err(why)?;
    values.resize(length, T::default());
    Ok(values)
}

impl Keeper<'_> {
    /// The layer with its weights packed, and every number in its vectors checked.
    ///
    /// # Safety
    /// Here and below, what `Keeper` says of its stream and tensors holds.
    pub unsafe fn layer(&mut self, op: &Linear, layer: &Layer) -> Result<Layer> {
        // SAFETY: the caller vouches for the stream and the tensors.
        unsafe {
            self.context.device().check_reach(self.stream, &layer.tensors().collect::<Vec<_>>())?;
            let packed = Packed::new(self.context, layer.w, self.stream)?;
            let (w, w_sums) = (packed.w, Some(packed.sums));
            self.kept.weights.push(packed);
            let bias = layer.bias.map(|bias| self.bias(&bias));
            Ok(Layer {
                w,
                w_sums,
                bias: bias.transpose()?,
                x_scaling: self.scaling(layer.x_scaling, Side::X, op.x_dtype)?,
                w_scaling: self.scaling(layer.w_scaling, Side::W, op.w_dtype)?,
                out_scaling: self.scaling(layer.out_scaling, Side::Out, op.out_dtype)?,
            })
        }
    }

    /// A NaN would pass for 0 in an 8-bit output. An infinity saturates, and may mask a channel.
    unsafe fn bias(&mut self, bias: &Tensor) -> Result<Tensor> {
        // SAFETY: the caller vouches for the stream and the tensor.
        let numbers = unsafe { self.fetch(bias) }?;
        for (index, number) in numbers.iter().enumerate() {
            ensure!(!number.is_nan(), "bias is NaN at index {index}");
        }
        // SAFETY: as above.
        unsafe { self.floats(bias, &numbers) }
    }

    unsafe fn scaling(
        &mut self,
        mut scaling: Scaling,
        side: Side,
        dtype: DType,
    ) -> Result<Scaling> {
        let check = |numbers: &[f64], alone: &dyn Fn(f64) -> Scaling| {
            numbers.iter().enumerate().try_for_each(|(index, &number)| {
                let checked = alone(number).check(side, dtype, 1);
                checked.map_err(|error| error.within(format_args!("at index {index}")))
            })
        };
        // SAFETY: the caller vouches for the stream and the tensors.
        unsafe {
            if let Value::Tensor(tensor) = scaling.scale {
                let scales = self.fetch(&tensor)?;
                check(&scales, &|scale| Scaling {
                    scale: Value::Host(scale),
                    ..Scaling::default()
                })?;
                scaling.scale = match scales[..] {
                    [scale] => Value::Host(scale),
                    _ => Value::Tensor(self.floats(&tensor, &scales)?),
                };
            }
            if let Value::Tensor(tensor) = scaling.zero {
                let zeros = self.fetch(&tensor)?;
                check(&zeros, &|zero| Scaling {
                    zero: Value::Host(zero as i64),
                    ..Scaling::default()
                })?;
                let byte = |zero: f64| [zero as i64 as u8];
                scaling.zero = match zeros[..] {
                    [zero] => Value::Host(zero as i64),
                    _ => Value::Tensor(self.store(&tensor, dtype, &zeros, byte)?),
                };
            }
        }
        Ok(scaling)
    }

    unsafe fn fetch(&self, vector: &Tensor) -> Result<Vec<f64>> {
        let length = vector.shape().iter().product();
        let mut numbers = zeroed(length as usize)?;
        if length > 0 {
            let (first, end) = vector.byte_range();
            let mut words = zeroed::<u64>((end - first).div_ceil(8))?;
            let (host, device) = (words.as_mut_ptr().expose_provenance(), self.context.device());
            let mut on_host = vector.spread(length);
            on_host.address = host + (vector.address - first);
            // SAFETY: `words` holds the vector's whole span, aligned for any type, and a copy to
            // pageable memory has ended when it returns.
            unsafe {
                device.copy(host, first, (end - first) as u64, self.stream)?;
                device.wait(self.stream)?;
                read_numbers(&on_host, &mut numbers);
            }
        }
        Ok(numbers)
    }

    unsafe fn floats(&mut self, like: &Tensor, numbers: &[f64]) -> Result<Tensor> {
        // SAFETY: the caller vouches for the stream.
        unsafe { self.store(like, DType::F32, numbers, |number| (number as f32).to_ne_bytes()) }
    }

    /// `encode` gives a number's bytes as a `dtype`.
    unsafe fn store<const SIZE: usize>(
        &mut self,
        like: &Tensor,
        dtype: DType,
        numbers: &[f64],
        encode: impl Fn(f64) -> [u8; SIZE],
    ) -> Result<Tensor> {
        let mut bytes = zeroed::<u8>(numbers.len() * SIZE)?;
        for (element, &number) in bytes.as_chunks_mut().0.iter_mut().zip(numbers) {
            *element = encode(number);
        }
        let (memory, device) =
            (Memory::new(self.context, bytes.len() as u64)?, self.context.device());
        let address = memory.address();
        self.kept.vectors.push(memory);
        // SAFETY: both ranges are this long, and pageable memory has been read when a copy returns.
        unsafe {
            device.copy(
                address,
                bytes.as_ptr().expose_provenance(),
                bytes.len() as u64,
                self.stream,
            )?;
            device.wait(self.stream)?;
        }
        self.context.vector_at(like.name, address, dtype, numbers.len() as i64)
    }
}
