//! The readers of each file format.

mod arrays;
mod detect;
pub mod tables;
#[cfg(test)]
pub mod testing;
mod text;

use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::path::Path;

use super::source::{Dialect, Selection, Source};
use crate::error::{Error, Result, ensure};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Parquet,
    /// Arrow IPC, as a file or a stream, and Feather.
    Arrow,
    Npy,
    Safetensors,
    PyTorch,
    TensorProto,
    /// CSV and TSV.
    Text,
}

/// Opens the file as `format`, or as what it is found to be.
pub fn open(path: &Path, format: Option<Format>, selection: &Selection) -> Result<Box<dyn Source>> {
    // Asked before opening, which would wait for a pipe's writer.
    let kind = fs::metadata(path).map_err(unreadable)?.file_type();
    ensure!(BadSource: !kind.is_dir(), "this is a folder: name one file in it");
    ensure!(BadSource: kind.is_file(), "this is a pipe, a socket or a device: save it as a file");
    let file = File::open(path).map_err(unreadable)?;
    let head = head_of(&file).map_err(unreadable)?;
    ensure!(BadSource: !head.is_empty(), "the file is empty");
    let format = format.map_or_else(|| detect::detect(&head, path), Ok)?;
    ensure!(
        format == Format::Text || selection.dialect == Dialect::default(),
        "header, delimiter and decimal are for CSV and TSV, but the format is {format:?}"
    );
    match format {
        Format::Parquet => tables::open_parquet(file, selection),
        Format::Arrow => tables::open_ipc(file, selection),
        Format::Npy => arrays::npy::open(file, selection),
        Format::Safetensors => arrays::safetensors::open(file, selection),
        Format::PyTorch => arrays::pytorch::open(file, selection),
        Format::TensorProto => arrays::tensor_proto::open(file, selection),
        Format::Text => text::open(file, selection),
    }
}

fn head_of(mut file: &File) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    file.take(detect::HEAD_BYTES).read_to_end(&mut head)?;
    file.rewind()?;
    Ok(head)
}

fn unreadable(cause: io::Error) -> Error {
    Error::BadSource(format!("the file cannot be read: {cause}"))
}

#[cfg(test)]
mod tests {
    use super::testing::refusal;
    use super::*;

    #[test]
    fn what_is_no_file_of_rows_is_refused_with_the_cause() {
        let folder = tempfile::tempdir().unwrap();
        let why = |path: &Path| refusal(open(path, None, &Selection::default()));
        assert!(why(folder.path()).contains("a folder"));
        assert!(why(&folder.path().join("missing.npy")).contains("No such file"));
        let cases: [(&str, &[u8], &str); 4] = [
            ("rows.npy", b"", "the file is empty"),
            ("rows.csv", b"\x1f\x8b\x08\0", "compressed with gzip"),
            ("rows.csv.zst", b"\x28\xb5\x2f\xfd\x04", "compressed with zstd"),
            ("rows.h5", b"\x89HDF\r\n\x1a\n\0", r#"unknown: the file starts with "\x89HDF"#),
        ];
        for (name, bytes, cause) in cases {
            let path = folder.path().join(name);
            fs::write(&path, bytes).unwrap();
            assert!(why(&path).contains(cause), "{}", why(&path));
        }
    }

    #[test]
    fn a_pipe_is_refused_without_waiting_for_its_writer() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("pipe");
        assert!(std::process::Command::new("mkfifo").arg(&path).status().unwrap().success());
        assert!(refusal(open(&path, None, &Selection::default())).contains("a pipe"));
    }

    #[test]
    fn a_dialect_is_refused_where_there_is_no_text() {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, b"\x93NUMPY\x01\0").unwrap();
        let dialect = Dialect { delimiter: Some(b';'), ..Dialect::default() };
        let selection = Selection { dialect, ..Selection::default() };
        assert!(refusal(open(file.path(), None, &selection)).contains("are for CSV and TSV"));
    }
}
