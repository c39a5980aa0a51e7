//! What a loader reads, and how.

use std::ffi::{CStr, OsStr, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::boundary::{Growing, check_pointer, listed, or_default};
use super::tensor::raddle_tensor;
use crate::backend::Context;
use crate::error::{Error, Result, ensure};
use crate::loader::Opened;
use crate::loader::formats::Format;
use crate::loader::source::{Dialect, Nulls, Selection, Share};

const MAX_COLUMNS: i64 = 1 << 20;

/// A file's format.
pub type raddle_format = u32;
/// Found by the file's content, and then by its extension.
pub const RADDLE_FORMAT_AUTO: raddle_format = 0;
pub const RADDLE_FORMAT_PARQUET: raddle_format = 1;
/// Arrow IPC, as a file or a stream, and Feather.
pub const RADDLE_FORMAT_ARROW: raddle_format = 2;
pub const RADDLE_FORMAT_NPY: raddle_format = 3;
pub const RADDLE_FORMAT_SAFETENSORS: raddle_format = 4;
/// What `torch.save` writes. It is parsed as data, and no pickle is executed.
pub const RADDLE_FORMAT_PYTORCH: raddle_format = 5;
/// TensorFlow's `TensorProto`.
pub const RADDLE_FORMAT_TENSORPROTO: raddle_format = 6;
/// CSV and TSV.
pub const RADDLE_FORMAT_TEXT: raddle_format = 7;

/// What becomes of a missing value or row. No row is ever dropped.
pub type raddle_nulls = u32;
/// It is an error that names the row and the column.
pub const RADDLE_NULLS_REJECT: raddle_nulls = 0;
pub const RADDLE_NULLS_ZERO: raddle_nulls = 1;

/// Whether a text file has a line of column names.
pub type raddle_header = u32;
/// It is worked out from the file.
pub const RADDLE_HEADER_AUTO: raddle_header = 0;
pub const RADDLE_HEADER_PRESENT: raddle_header = 1;
pub const RADDLE_HEADER_ABSENT: raddle_header = 2;

/// Exactly one of `path`, `arrow_stream` and `host` is set. No string is read after the call.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct raddle_loader_desc {
    pub struct_size: u32,
    /// `RADDLE_ENCODER_HAS_*`, for each optional scalar that is given.
    pub present: u32,
    /// A regular file.
    pub path: *const c_char,
    /// A `struct ArrowArrayStream *`, which the loader moves out of and then calls from its own
    /// threads, one at a time. If the call fails and leaves `release` set, it is still the caller's.
    pub arrow_stream: *mut c_void,
    /// Rows in host or pinned memory, which stay valid and unchanged until the loader is destroyed.
    /// The first axis counts the rows, and the others are flattened.
    pub host: raddle_tensor,
    /// Names in UTF-8: a table's columns in this order, or one tensor of a file that holds several.
    /// None are needed where the source leaves no doubt.
    pub columns: *const *const c_char,
    pub column_count: i64,
    pub format: raddle_format,
    pub nulls: raddle_nulls,
    /// For text. The delimiter and the decimal mark are ASCII characters, or 0 to work them out.
    pub header: raddle_header,
    pub delimiter: u32,
    pub decimal: u32,
    pub reserved: u32,
    /// This process's share of the rows. `rank` is below `world`, and a `world` of 0 is 1.
    pub rank: u32,
    pub world: u32,
    /// The most rows in a batch. 0 is as many as take 96 MiB with their states, or 12 on the CPU.
    pub batch_rows: i64,
    /// Reader threads: at most 256. 0 is one for each processor, up to 16.
    pub readers: u32,
    /// The batches that are read ahead: at most 256. 0 is `readers` + 2, or fewer if they are large.
    pub depth: u32,
    /// As in `raddle_encoder_args`.
    pub scale: f64,
    pub offset: f64,
    pub alpha: f64,
    pub pad_with: f64,
}

// SAFETY: numbers and raw pointers, without padding.
unsafe impl Growing for raddle_loader_desc {
    const FIRST_SIZE: usize = 296;
}

impl raddle_loader_desc {
    /// # Safety
    /// Here and below, each pointer is null or what its field says.
    pub(super) unsafe fn open(&self, context: &Context) -> Result<Opened> {
        let (has_path, has_stream) = (!self.path.is_null(), !self.arrow_stream.is_null());
        let (host, format) = (self.host.optional("host")?, format(self.format)?);
        let given = [has_path, has_stream, host.is_some()].into_iter().filter(|&is| is).count();
        ensure!(
            given == 1,
            "{given} of path, arrow_stream and host are set, but exactly 1 must be"
        );
        ensure!(has_path || format.is_none(), "format is set, but only a path has one");
        // SAFETY: the caller vouches for the pointers, and each is checked before it is followed.
        unsafe {
            let selection = self.selection()?;
            if let Some(host) = host {
                Opened::host(context, host, &selection)
            } else if has_path {
                let path = OsStr::from_bytes(CStr::from_ptr(self.path).to_bytes());
                ensure!(!path.is_empty(), "path is the empty string");
                Opened::file(Path::new(path), format, &selection)
            } else {
                check_pointer(self.arrow_stream.cast::<usize>(), "arrow_stream")?;
                Opened::arrow(self.arrow_stream, &selection)
            }
        }
    }

    unsafe fn selection(&self) -> Result<Selection> {
        let (rank, world) = (self.rank, or_default(self.world, 1));
        ensure!(rank < world, "rank is {rank}, but must be below world, which is {world}");
        let policies = [(RADDLE_NULLS_REJECT, Nulls::Reject), (RADDLE_NULLS_ZERO, Nulls::Zero)];
        let headers = [
            (RADDLE_HEADER_AUTO, None),
            (RADDLE_HEADER_PRESENT, Some(true)),
            (RADDLE_HEADER_ABSENT, Some(false)),
        ];
        let (delimiter, decimal) = (self.delimiter, self.decimal);
        ensure!(delimiter < 128, "delimiter is {delimiter:#x}, but must be an ASCII character");
        ensure!(
            [0, b'.', b','].map(u32::from).contains(&decimal),
            "decimal is {decimal:#x}, but must be a point or a comma"
        );
        let mark = |code: u32| (code != 0).then_some(code as u8);
        Ok(Selection {
            // SAFETY: the caller vouches for the list.
            columns: unsafe { self.names() }?,
            nulls: listed("nulls", self.nulls, "RADDLE_NULLS_", &policies)?,
            share: Share { rank: rank.into(), world: world.into() },
            dialect: Dialect {
                has_header: listed("header", self.header, "RADDLE_HEADER_", &headers)?,
                delimiter: mark(delimiter),
                decimal: mark(decimal),
            },
        })
    }

    unsafe fn names(&self) -> Result<Vec<String>> {
        let count = self.column_count;
        ensure!(
            (0..=MAX_COLUMNS).contains(&count),
            "column_count is {count}, but must be from 0 to {MAX_COLUMNS}"
        );
        // SAFETY: the caller vouches for `count` strings, and no null pointer is followed.
        let name = |index: usize| unsafe {
            check_pointer(self.columns, "columns")?;
            let name = self.columns.add(index).read();
            ensure!(!name.is_null(), "columns[{index}] is null");
            let not_text = |_| Error::Invalid(format!("columns[{index}] is not UTF-8"));
            CStr::from_ptr(name).to_str().map(String::from).map_err(not_text)
        };
        (0..count as usize).map(name).collect()
    }
}

fn format(code: raddle_format) -> Result<Option<Format>> {
    let formats = [
        (RADDLE_FORMAT_AUTO, None),
        (RADDLE_FORMAT_PARQUET, Some(Format::Parquet)),
        (RADDLE_FORMAT_ARROW, Some(Format::Arrow)),
        (RADDLE_FORMAT_NPY, Some(Format::Npy)),
        (RADDLE_FORMAT_SAFETENSORS, Some(Format::Safetensors)),
        (RADDLE_FORMAT_PYTORCH, Some(Format::PyTorch)),
        (RADDLE_FORMAT_TENSORPROTO, Some(Format::TensorProto)),
        (RADDLE_FORMAT_TEXT, Some(Format::Text)),
    ];
    listed("format", code, "RADDLE_FORMAT_", &formats)
}
