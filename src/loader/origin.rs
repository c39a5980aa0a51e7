//! Opening each kind of source.

use std::ffi::c_void;
use std::path::Path;

use super::formats::{self, Format};
use super::host::HostRows;
use super::source::{Dialect, Selection, Source};
use crate::backend::Context;
use crate::error::{Result, ensure};
use crate::tensor::{Place, Tensor};

/// A longer path loses its start, so that a message keeps room for its cause.
const MAX_NAME_BYTES: usize = 160;

pub struct Opened {
    pub source: Box<dyn Source>,
    /// What a message about the source starts with.
    pub name: String,
    /// The address of row 0, if the rows lie dense in pinned memory, and so need no staging.
    pub pinned_rows: Option<usize>,
}

impl Opened {
    pub fn file(path: &Path, format: Option<Format>, selection: &Selection) -> Result<Self> {
        let mut name = path.display().to_string();
        let fits = |&start: &usize| name.is_char_boundary(start);
        if let Some(start @ 1..) = (name.len().saturating_sub(MAX_NAME_BYTES)..).find(fits) {
            name.replace_range(..start, "...");
        }
        Self::named(name, formats::open(path, format, selection))
    }

    /// # Safety
    /// `stream` is a live `ArrowArrayStream`, which may be moved out of.
    pub unsafe fn arrow(stream: *mut c_void, selection: &Selection) -> Result<Self> {
        check_no_dialect(selection, "an Arrow stream")?;
        // SAFETY: the caller vouches for the stream.
        let source = unsafe { formats::tables::open_stream(stream, selection) };
        Self::named("the Arrow stream".into(), source)
    }

    /// # Safety
    /// The tensor's memory is valid, and stays unchanged, for as long as the result is read.
    pub unsafe fn host(context: &Context, rows: Tensor, selection: &Selection) -> Result<Self> {
        check_no_dialect(selection, "host memory")?;
        ensure!(selection.columns.is_empty(), "columns is given, but host memory has no names");
        let mut places = [rows.place; 3];
        if !rows.is_empty() {
            let (first, end) = rows.byte_range();
            places[1] = context.device().locate(first)?;
            places[2] = context.device().locate(end - 1)?;
        }
        for place in places {
            ensure!(
                matches!(place, Place::Host | Place::Pinned(_)),
                "{} is {place}, but must be in host or pinned memory",
                rows.name
            );
        }
        // SAFETY: the host can read the memory, and the caller vouches for the rest.
        let source = unsafe { HostRows::new(rows, selection.share) }?;
        let is_pinned = context.is_gpu() && !places[1..].contains(&Place::Host);
        let pinned_rows = (is_pinned && source.is_dense()).then_some(rows.address);
        Ok(Self { source: Box::new(source), name: "host memory".into(), pinned_rows })
    }

    fn named(name: String, source: Result<Box<dyn Source>>) -> Result<Self> {
        Ok(Self { source: source.map_err(|error| error.within(&name))?, name, pinned_rows: None })
    }
}

fn check_no_dialect(selection: &Selection, what: &str) -> Result<()> {
    ensure!(
        selection.dialect == Dialect::default(),
        "header, delimiter and decimal are for CSV and TSV, but the source is {what}"
    );
    Ok(())
}
