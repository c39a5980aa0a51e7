//! How a tensor's elements lie in its buffer, and inputs laid out so on the host.

use std::ffi::c_void;
use std::ops::Range;

use raddle::capi::*;

use super::{Buffer, Device, NAN_POISON, Type, Verdict, ensure};

/// A departure from aligned, row-major device memory.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Twist {
    /// Two axes change places in memory.
    Swap(usize, usize),
    /// An axis's stride is longer by so many elements.
    Pad(usize, i64),
    /// The first axis's stride is rounded up to a multiple of 16 bytes.
    Pitch,
    /// An axis's stride is negative.
    Reverse(usize),
    /// An axis's stride is zero.
    Repeat(usize),
    /// The data starts so many values into the buffer; a complex element is two.
    Shift(usize),
    Pinned,
}

pub type Layout = &'static [Twist];

/// Layouts that an output of two axes may have, as an input may.
pub const DISJOINT: [Layout; 9] = {
    use Twist::*;
    [
        &[Pad(0, 16)],
        &[Pad(0, 1)],
        &[Pad(1, 2)],
        &[Swap(0, 1)],
        &[Reverse(0)],
        &[Reverse(1)],
        &[Shift(1)],
        &[Shift(2)],
        &[Reverse(0), Reverse(1), Pad(0, 3), Pad(1, 1), Shift(3)],
    ]
};

#[derive(Clone)]
pub struct View {
    pub dtype: Type,
    layout: Layout,
    shape: Vec<i64>,
    strides: Vec<i64>,
    /// Where index 0 is, in bytes.
    origin: usize,
    /// Bytes up to the end of the highest element.
    span: usize,
}

impl View {
    pub fn new(dtype: Type, shape: &[i64], layout: Layout) -> Self {
        let mut order: Vec<usize> = (0..shape.len()).collect();
        let (mut strides, mut shift) = (vec![0; shape.len()], 0);
        for &twist in layout {
            match twist {
                Twist::Swap(a, b) => order.swap(a, b),
                Twist::Pad(axis, elements) => strides[axis] = elements,
                Twist::Shift(values) => shift = values * dtype.size() / dtype.parts(),
                _ => {}
            }
        }
        let (mut step, mut below, mut reach) = (1, 0, 0);
        for &axis in order.iter().rev().filter(|&&axis| !layout.contains(&Twist::Repeat(axis))) {
            let (stride, last) = (strides[axis] + step, (shape[axis] - 1).max(0));
            let unit =
                if axis == 0 && layout.contains(&Twist::Pitch) { 16 / dtype.size() } else { 1 };
            let stride = (stride as usize).next_multiple_of(unit) as i64;
            let reversed = layout.contains(&Twist::Reverse(axis));
            strides[axis] = if reversed { -stride } else { stride };
            below += if reversed { last * stride } else { 0 };
            reach += last * stride;
            step = (last + 1) * stride;
        }
        let offset = |elements: i64| shift + elements as usize * dtype.size();
        let span = if shape.contains(&0) { 0 } else { offset(reach + 1) };
        Self { dtype, layout, shape: shape.to_vec(), strides, origin: offset(below), span }
    }

    /// The index of the element that holds the `value`th value in row-major order.
    pub fn position(&self, value: usize) -> Vec<i64> {
        let element = (value / self.dtype.parts()) as i64;
        let along = |axis: usize| {
            element / self.shape[axis + 1..].iter().product::<i64>() % self.shape[axis]
        };
        (0..self.shape.len()).map(along).collect()
    }

    pub fn allocate<'d>(&self, device: &'d Device) -> Buffer<'d> {
        let pinned = self.layout.contains(&Twist::Pinned);
        let kind = if pinned { RADDLE_MEMORY_PINNED } else { RADDLE_MEMORY_DEVICE };
        Buffer::new(device, kind, self.span)
    }

    pub fn tensor(&self, buffer: &Buffer) -> raddle_tensor {
        raddle_tensor { device_type: buffer.device_type(), ..self.on_host(buffer.at(0)) }
    }

    /// In ordinary host memory that begins at `start`.
    pub fn on_host(&self, start: *const c_void) -> raddle_tensor {
        let padded = |axes: &[i64]| std::array::from_fn(|axis| *axes.get(axis).unwrap_or(&0));
        raddle_tensor {
            data: start.wrapping_byte_add(self.origin).cast_mut(),
            device_type: RADDLE_DEVICE_CPU,
            dtype: self.dtype.code(),
            rank: self.shape.len() as u32,
            shape: padded(&self.shape),
            strides: padded(&self.strides),
            ..Default::default()
        }
    }

    /// The elements in row-major order, if every other byte in and around `buffer` is `poison`.
    pub fn download(&self, buffer: &Buffer, poison: u8) -> Verdict<Vec<u8>> {
        buffer.check_guards(poison)?;
        let mut image = buffer.read(0, self.span);
        if self.layout.is_empty() {
            return Ok(image);
        }
        let elements = self.gather(&image);
        self.each_run(&mut |run| image[run].fill(poison));
        let stray = image.iter().position(|&byte| byte != poison);
        ensure!(stray.is_none(), "byte {stray:?}, which is between its elements, was written");
        Ok(elements)
    }

    fn gather(&self, image: &[u8]) -> Vec<u8> {
        let mut elements = Vec::new();
        self.each_run(&mut |run| elements.extend_from_slice(&image[run]));
        elements
    }

    /// Visits the bytes of every element in row-major order, neighbours together.
    fn each_run(&self, visit: &mut dyn FnMut(Range<usize>)) {
        if self.span > 0 {
            self.walk(0, self.origin, visit);
        }
    }

    fn walk(&self, axis: usize, start: usize, visit: &mut dyn FnMut(Range<usize>)) {
        let size = self.dtype.size();
        match (&self.shape[axis..], &self.strides[axis..]) {
            (&[length], [1]) => visit(start..start + length as usize * size),
            (&[length, ..], &[stride, ..]) => (0..length).for_each(|index| {
                let offset = (index * stride) as isize * size as isize;
                self.walk(axis + 1, start.wrapping_add_signed(offset), visit);
            }),
            _ => visit(start..start + size),
        }
    }
}

/// An input. The bytes between and around its elements are NaN.
pub struct Array {
    pub view: View,
    image: Vec<u8>,
}

impl Array {
    /// `values` are in row-major order. Along a repeated axis, the last ones stay.
    pub fn new(dtype: Type, shape: &[i64], layout: Layout, values: &[f64]) -> Self {
        assert_eq!(values.len(), shape.iter().product::<i64>() as usize * dtype.parts());
        let (view, elements) = (View::new(dtype, shape, layout), dtype.encode(values));
        if layout.is_empty() {
            return Self { view, image: elements };
        }
        let (mut image, mut rest) = (vec![NAN_POISON; view.span], &elements[..]);
        view.each_run(&mut |run| {
            let head;
            (head, rest) = rest.split_at(run.len());
            image[run].copy_from_slice(head);
        });
        Self { view, image }
    }

    /// What the library is given: the values after rounding and repeating.
    pub fn values(&self) -> Vec<f64> {
        if self.view.layout.is_empty() {
            return self.view.dtype.decode(&self.image);
        }
        self.view.dtype.decode(&self.view.gather(&self.image))
    }

    pub fn on_host(&self) -> raddle_tensor {
        self.view.on_host(self.image.as_ptr().cast())
    }

    pub fn upload<'d>(&self, device: &'d Device) -> Buffer<'d> {
        let buffer = self.view.allocate(device);
        buffer.poison(NAN_POISON);
        buffer.write(0, &self.image);
        buffer
    }
}
