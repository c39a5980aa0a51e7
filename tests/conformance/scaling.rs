//! Scales, zero points and biases, in every form that the INT8 operations take.

use raddle::capi::*;

use crate::harness::Type::*;
use crate::harness::*;

pub const BYTES: [Type; 2] = [I8, U8];
pub const FLOATS: [Type; 4] = [F32, F16, BF16, F64];
pub const INTEGERS: [Type; 8] = [I8, U8, I16, U16, I32, U32, I64, U64];

/// The least and the greatest value of an 8-bit type.
pub fn limits(dtype: Type) -> (i64, i64) {
    if dtype == U8 { (0, 255) } else { (-128, 127) }
}

pub fn any_byte(dtype: Type, random: &mut Random) -> f64 {
    let (least, greatest) = limits(dtype);
    random.between(least, greatest) as f64
}

/// An 8-bit value from a quotient and a zero point.
pub fn saturated(quotient: f64, zero: f64, dtype: Type) -> f64 {
    let (least, greatest) = limits(dtype);
    let value = (quotient.round_ties_even() + zero).clamp(least as f64, greatest as f64);
    if value.is_nan() { 0.0 } else { value }
}

/// A tensor's shape, where `COUNT` stands for the number of rows or channels.
pub type Shape = &'static [i64];
pub const COUNT: i64 = -1;
/// The last is for channels only.
pub const SHAPES: [Shape; 5] = [&[], &[1], &[COUNT], &[COUNT, 1], &[1, COUNT]];

/// How a case gives a number to each row or channel.
#[derive(Clone, Copy, Debug)]
pub struct Form {
    /// Without it, there is one number in the arguments.
    pub tensor: Option<(Type, Shape, Layout)>,
    /// The numbers take turns among these. Without any, they are random.
    pub turns: &'static [f64],
    /// Places, and what they hold instead.
    pub but: &'static [(usize, f64)],
}

impl Form {
    pub const HOST: Self = Self { tensor: None, turns: &[], but: &[] };

    pub const fn tensor(dtype: Type, shape: Shape, layout: Layout) -> Self {
        Self { tensor: Some((dtype, shape, layout)), ..Self::HOST }
    }

    pub const fn vector(dtype: Type) -> Self {
        Self::tensor(dtype, &[COUNT], &[])
    }

    pub const fn of(self, turns: &'static [f64]) -> Self {
        Self { turns, ..self }
    }

    pub const fn but(self, but: &'static [(usize, f64)]) -> Self {
        Self { but, ..self }
    }

    /// Every shape of tensor, and every layout of the shapes that hold several numbers.
    pub fn every(dtype: Type, of_channels: bool) -> Vec<Self> {
        use Twist::*;
        let shapes = SHAPES.into_iter().take(4 + usize::from(of_channels));
        let mut forms: Vec<_> = shapes.map(|shape| Self::tensor(dtype, shape, &[])).collect();
        let layouts: [Layout; 5] =
            [&[Pad(0, 2)], &[Reverse(0)], &[Repeat(0)], &[Shift(1)], &[Pinned]];
        forms.extend(layouts.map(|layout| Self::tensor(dtype, &[COUNT], layout)));
        forms.push(Self::tensor(dtype, &[COUNT, 1], &[Pad(0, 4), Reverse(0)]));
        if of_channels {
            forms.push(Self::tensor(dtype, &[1, COUNT], &[Pad(1, 1)]));
        }
        forms
    }
}

/// A form, filled in.
pub struct Numbers {
    pub array: Option<Array>,
    /// One for each row or channel, as the library is given them.
    pub values: Vec<f64>,
    host: Option<f64>,
}

impl Numbers {
    /// Without a form, nothing is given and every number is `default`.
    pub fn new(
        form: Option<Form>,
        count: i64,
        default: f64,
        mut draw: impl FnMut() -> f64,
    ) -> Self {
        let repeated = |number| vec![number; count as usize];
        let Some(Form { tensor, turns, but }) = form else {
            return Self { array: None, values: repeated(default), host: None };
        };
        let mut number = |index: usize| match but.iter().find(|&&(place, _)| place == index) {
            Some(&(_, number)) => number,
            None if turns.is_empty() => draw(),
            None => turns[index % turns.len()],
        };
        let Some((dtype, shape, layout)) = tensor else {
            let number = number(0);
            return Self { array: None, values: repeated(number), host: Some(number) };
        };
        let shape: Vec<_> = shape.iter().map(|&n| if n == COUNT { count } else { n }).collect();
        let values: Vec<_> = (0..shape.iter().product::<i64>() as usize).map(number).collect();
        let array = Array::new(dtype, &shape, layout, &values);
        let values = array.values().into_iter().cycle().take(count as usize).collect();
        Self { array: Some(array), values, host: None }
    }

    /// A scale or a bias, which counts as its nearest float32.
    pub fn single(&self, index: usize) -> f64 {
        (self.values[index] as f32).into()
    }

    pub fn can_divide(&self, index: usize) -> bool {
        (self.values[index] as f32).is_normal()
    }

    pub fn is_within(&self, index: usize, dtype: Type) -> bool {
        let (least, greatest) = limits(dtype);
        (least as f64..=greatest as f64).contains(&self.values[index])
    }

    pub fn stage<Op: Operation>(&self, job: &mut Job<Op>) -> raddle_tensor {
        self.array.as_ref().map(|array| job.input(array)).unwrap_or_default()
    }
}

pub struct Scaling {
    pub scale: Numbers,
    pub zero: Numbers,
}

impl Scaling {
    pub fn stage<Op: Operation>(&self, job: &mut Job<Op>) -> raddle_scaling {
        raddle_scaling {
            present: self.scale.host.map_or(0, |_| RADDLE_SCALING_HAS_SCALE),
            scale: self.scale.host.unwrap_or(0.0),
            zero: self.zero.host.unwrap_or(0.0) as i64,
            scales: self.scale.stage(job),
            zeros: self.zero.stage(job),
            ..Default::default()
        }
    }
}
