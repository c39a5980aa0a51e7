//! Scales and zero points.

use super::boundary::{check_bits, check_reserved, optional};
use super::tensor::raddle_tensor;
use crate::error::{Result, ensure};
use crate::ops::float8::Scale;
use crate::ops::int8::{Scaling, Side, Value};
use crate::tensor::Tensor;

/// The bit of `raddle_scaling.present`.
pub const RADDLE_SCALING_HAS_SCALE: u32 = 1;

/// How integers stand for real numbers: real = (integer - zero) * scale. Frozen. All zero is a
/// scale of 1 and a zero point of 0.
///
/// Each of the two is a number here or a tensor on the device, never both. A tensor holds one
/// number, or one for each row of an input, or for each channel of weights and of a layer's output.
/// Its shape is (), (1), (count) or (count, 1); for channels, (1, count) too.
#[repr(C)]
#[derive(Clone, Copy, Default, PartialEq)]
pub struct raddle_scaling {
    /// `RADDLE_SCALING_HAS_SCALE`, if `scale` is given.
    pub present: u32,
    pub reserved: [u32; 5],
    /// It is rounded to float32, and must then be finite. One that divides may not be zero, and a
    /// subnormal one counts as zero.
    pub scale: f64,
    /// Within the integers' own type.
    pub zero: i64,
    /// float32, float16, bfloat16 or float64.
    pub scales: raddle_tensor,
    /// Of any integer type.
    pub zeros: raddle_tensor,
}

impl raddle_scaling {
    pub(super) fn is_absent(&self) -> bool {
        let Self { present, reserved, scale, zero, scales, zeros } = self;
        (*present, *reserved, *scale, *zero) == (0, [0; 5], 0.0, 0)
            && scales.is_absent()
            && zeros.is_absent()
    }

    /// Fills a default `scaling`.
    pub(super) fn fill(&self, scaling: &mut Scaling, side: Side) -> Result<()> {
        let [scale_name, zero_name] = side.names();
        check_reserved(format_args!("the scaling of {scale_name}"), self.reserved)?;
        check_bits("a scaling's present", self.present, RADDLE_SCALING_HAS_SCALE)?;
        let scale = optional(scale_name, self.scale, self.present, RADDLE_SCALING_HAS_SCALE)?;
        fill_either(&mut scaling.scale, scale_name, scale, &self.scales)?;
        fill_either(
            &mut scaling.zero,
            zero_name,
            (self.zero != 0).then_some(self.zero),
            &self.zeros,
        )
    }
}

/// Leaves `value` as it is if neither is given.
#[inline]
fn fill_either<T>(
    value: &mut Value<T>,
    name: &'static str,
    number: Option<T>,
    tensor: &raddle_tensor,
) -> Result<()> {
    if !tensor.is_absent() {
        *value = Value::Tensor(Tensor::BLANK);
        value.tensor_mut().map_or(Ok(()), |own| tensor.fill(own, name))?;
        ensure!(number.is_none(), "{name} is given both as a number and as a tensor");
    } else if let Some(number) = number {
        *value = Value::Host(number);
    }
    Ok(())
}

impl Scale {
    /// `bit` of `present` says whether `number` is given.
    #[inline]
    pub(super) fn take_number(
        &mut self,
        name: &'static str,
        number: f64,
        present: u32,
        bit: u32,
    ) -> Result<()> {
        (self.name, self.number) = (name, optional(name, number, present, bit)?);
        Ok(())
    }
}
