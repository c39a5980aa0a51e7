//! Parquet, Arrow IPC and Arrow C streams.
//!
//! The `parquet` and `arrow-*` crates read the metadata. Their readers of data allocate whatever a
//! file claims and hold a whole record batch, so pages and buffers are read here, a piece at a time.

#[cfg(not(feature = "arrow"))]
mod absent;
#[cfg(feature = "arrow")]
mod arrow;
#[cfg_attr(not(feature = "arrow"), expect(dead_code, reason = "a stream is only released"))]
mod c_stream;
#[cfg(feature = "arrow")]
mod codec;
#[cfg(feature = "arrow")]
mod extent;
#[cfg(feature = "arrow")]
mod guard;
#[cfg(feature = "arrow")]
mod number;
#[cfg(feature = "arrow")]
mod parquet;
#[cfg(feature = "arrow")]
mod shape;
#[cfg(feature = "arrow")]
mod table;
#[cfg(all(test, feature = "arrow"))]
mod tests;

#[cfg(not(feature = "arrow"))]
pub use self::absent::{open_ipc, open_parquet, open_stream};
#[cfg(feature = "arrow")]
pub use self::{arrow::open_ipc, arrow::open_stream, parquet::open as open_parquet};
