//! The one error type. Each variant is a status at the C boundary.

/// Why a call failed. A message names the field, its value and the rule.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The request makes no sense.
    #[error("{0}")]
    Invalid(String),
    /// The request makes sense, but the library does not do it.
    #[error("{0}")]
    Unsupported(String),
    /// The library does it, but not on this device.
    #[error("{0}")]
    UnsupportedDevice(String),
    /// The back end is not built in, or its driver or device is missing.
    #[error("{0}")]
    Unavailable(String),
    #[error("{0}")]
    OutOfMemory(String),
    #[error("workspace_bytes is {given}, but this run needs {needed}")]
    WorkspaceTooSmall { given: u64, needed: u64 },
    /// A run found a bad row or sequence.
    #[error("{0}")]
    BadData(String),
    /// A source cannot be read, or does not hold rows of numbers beyond doubt.
    #[error("{0}")]
    BadSource(String),
    #[error("{0}")]
    Driver(String),
    #[error("every lane is full: lane_count is {lanes} and depth is {depth}, so wait for a ticket")]
    Busy { lanes: usize, depth: usize },
    #[error("the loader was cancelled")]
    Cancelled,
    #[error("a fault in Raddle itself: {0}")]
    Internal(String),
}

impl Error {
    /// The same error, with `place` before its message.
    pub fn within(mut self, place: impl std::fmt::Display) -> Self {
        match &mut self {
            Self::Invalid(message)
            | Self::Unsupported(message)
            | Self::UnsupportedDevice(message)
            | Self::Unavailable(message)
            | Self::OutOfMemory(message)
            | Self::BadData(message)
            | Self::BadSource(message)
            | Self::Driver(message)
            | Self::Internal(message) => *message = format!("{place}: {message}"),
            Self::WorkspaceTooSmall { .. } | Self::Busy { .. } | Self::Cancelled => {}
        }
        self
    }
}

pub type Result<T> = std::result::Result<T, Error>;

/// Returns `Error::Invalid`, or the variant named first, unless the condition holds.
macro_rules! ensure {
    ($variant:ident: $condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err($crate::error::Error::$variant($crate::error::words(format_args!($($message)+))));
        }
    };
    ($condition:expr, $($message:tt)+) => {
        $crate::error::ensure!(Invalid: $condition, $($message)+)
    };
}
pub(crate) use ensure;

/// The message of an `ensure!`. Being cold, it keeps refusals out of the way of runs that pass.
#[cold]
#[inline(never)]
pub fn words(message: std::fmt::Arguments) -> String {
    message.to_string()
}
