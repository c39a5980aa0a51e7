//! Finds a file's format: by its first bytes, and failing that by its extension.

use std::path::Path;

use super::Format;
use crate::error::{Error, Result};

/// How much of a file is looked at.
pub const HEAD_BYTES: u64 = 512;

const SIGNATURES: &[(&[u8], Format)] = &[
    (b"PAR1", Format::Parquet),
    (b"PARE", Format::Parquet),
    (b"ARROW1", Format::Arrow),
    (b"FEA1", Format::Arrow),
    (b"\xff\xff\xff\xff", Format::Arrow),
    (b"\x93NUMPY", Format::Npy),
    (b"PK\x03\x04", Format::PyTorch),
    // Pickles. That reader says why it takes none but PyTorch's own.
    (b"\x80\x02", Format::PyTorch),
    (b"\x80\x03", Format::PyTorch),
    (b"\x80\x04", Format::PyTorch),
    (b"\x80\x05", Format::PyTorch),
    // The byte order marks of UTF-16.
    (b"\xff\xfe", Format::Text),
    (b"\xfe\xff", Format::Text),
];

const COMPRESSORS: &[(&[u8], &str)] = &[
    (b"\x1f\x8b", "gzip"),
    (b"\x28\xb5\x2f\xfd", "zstd"),
    (b"BZh", "bzip2"),
    (b"\xfd7zXZ\0", "xz"),
    (b"\x04\x22\x4d\x18", "LZ4"),
    (b"7z\xbc\xaf\x27\x1c", "7-Zip"),
];

const KNOWN: &str =
    "Parquet, Arrow IPC, .npy, safetensors, PyTorch, TensorFlow TensorProto, CSV and TSV";

pub fn detect(head: &[u8], path: &Path) -> Result<Format> {
    if let Some(format) = by_content(head) {
        return Ok(format);
    }
    if let Some(compressor) = starting(head, COMPRESSORS) {
        let message = format!("the file is compressed with {compressor}: unpack it first");
        return Err(Error::BadSource(message));
    }
    by_extension(path).ok_or_else(|| {
        let start = head[..head.len().min(8)].escape_ascii();
        Error::BadSource(format!(
            "the format is unknown: the file starts with \"{start}\", and those read are {KNOWN}"
        ))
    })
}

fn by_content(head: &[u8]) -> Option<Format> {
    // Text comes first, since a column may be called PAR1. Then safetensors, which starts with a
    // length that may look like any short signature.
    let is_text = |byte: &u8| *byte >= b' ' || b"\t\n\x0c\r\x1a".contains(byte);
    match head {
        _ if head.iter().all(is_text) => Some(Format::Text),
        [_, _, _, _, 0, 0, 0, 0, b'{', ..] => Some(Format::Safetensors),
        // Field 1, the type, then field 2, the shape.
        [0x08, 1..0x40, 0x12, ..] => Some(Format::TensorProto),
        _ => starting(head, SIGNATURES),
    }
}

fn starting<T: Copy>(head: &[u8], table: &[(&[u8], T)]) -> Option<T> {
    table.iter().find(|(signature, _)| head.starts_with(signature)).map(|&(_, found)| found)
}

fn by_extension(path: &Path) -> Option<Format> {
    Some(match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
        "parquet" | "pq" => Format::Parquet,
        "arrow" | "arrows" | "feather" | "ipc" => Format::Arrow,
        "npy" => Format::Npy,
        "safetensors" => Format::Safetensors,
        "pt" | "pth" => Format::PyTorch,
        "pb" => Format::TensorProto,
        "csv" | "tsv" | "txt" => Format::Text,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn content_counts_before_the_extension() {
        let cases: [(&[u8], Format); 9] = [
            (b"PAR1\x15\x04", Format::Parquet),
            (b"ARROW1\0\0", Format::Arrow),
            (b"\xff\xff\xff\xff\x78\0\0\0\x10", Format::Arrow),
            (b"\x93NUMPY\x01\0", Format::Npy),
            (b"\x40\0\0\0\0\0\0\0{\"x\"", Format::Safetensors),
            (b"PK\x03\x04\0\0\x08\x08", Format::PyTorch),
            (b"\x08\x02\x12\x08", Format::TensorProto),
            (b"\xef\xbb\xbfa;b\r\n1,5;2\r\n", Format::Text),
            (b"\xff\xfe1\0,\x002\0", Format::Text),
        ];
        for (head, format) in cases {
            for name in ["rows", "rows.npy", "rows.csv"] {
                assert_eq!(detect(head, name.as_ref()), Ok(format));
            }
        }
    }

    #[test]
    fn a_signature_by_chance_misleads_nothing() {
        for head in ["PAR1,PAR2\n1,2\n", "ARROW1\n1\n", "BZh\n1\n"] {
            assert_eq!(by_content(head.as_bytes()), Some(Format::Text));
        }
        for length in [0x0280_u64, 0x8b1f, 0xfeff, 0x12_0208] {
            let head = [&length.to_le_bytes()[..], b"{"].concat();
            assert_eq!(detect(&head, "rows".as_ref()), Ok(Format::Safetensors));
        }
    }

    #[test]
    fn the_extension_decides_what_content_cannot() {
        assert_eq!(detect(b"1\0,\x002\0", "rows.CSV".as_ref()), Ok(Format::Text));
        assert_eq!(detect(b"\x12\0\x08\x01", "rows.pb".as_ref()), Ok(Format::TensorProto));
    }
}
