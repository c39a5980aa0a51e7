//! INT8 layers, and what surrounds them: quantising, packing and chaining.

mod chain;
mod linear;
mod pack;
mod quantise;
mod scaling;

pub use self::chain::{Chain, ChainArgs, MAX_LAYERS, in_layer};
pub use self::linear::{Activation, Layer, Linear, LinearArgs};
pub use self::pack::{Pack, PackArgs, padded_width};
pub use self::quantise::{Quantise, QuantiseArgs, Rule};
pub use self::scaling::{Scaling, Side, Value, is_divisor, range};
use crate::dtype::DType;
use crate::error::{Result, ensure};

/// The most rows, channels or terms. Kernels count them in 32 bits, with room for a tile's overhang.
pub const MAX_LENGTH: i64 = 1 << 30;

fn check_length(what: &str, length: i64) -> Result<()> {
    ensure!(length >= 0, "{what} is {length}, but cannot be negative");
    ensure!(Unsupported: length <= MAX_LENGTH, "{what} is {length}, but can be at most 2^30");
    Ok(())
}

pub fn is_byte(dtype: DType) -> bool {
    matches!(dtype, DType::I8 | DType::U8)
}

fn check_byte(field: &str, dtype: DType) -> Result<()> {
    ensure!(Unsupported: is_byte(dtype), "{field} is {dtype}, but must be int8 or uint8");
    Ok(())
}

fn check_real(field: impl std::fmt::Display, dtype: DType) -> Result<()> {
    ensure!(
        Unsupported: matches!(dtype, DType::F16 | DType::BF16 | DType::F32 | DType::F64),
        "{field} is {dtype}, but must be float32, float16, bfloat16 or float64"
    );
    Ok(())
}
