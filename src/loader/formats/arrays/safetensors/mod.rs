//! safetensors: a length, a JSON header that places each tensor, and the elements.

use std::fs::File;

use safetensors::Dtype;
use safetensors::tensor::Metadata;

use super::input::Input;
use super::names::{choose, quoted};
use super::stored::Stored;
use super::{bad, unread_type};
use crate::dtype::DType;
use crate::error::{Error, Result, ensure};
use crate::loader::source::{Selection, Source};

/// Room for tens of thousands of tensors. Parsing takes many times as much memory.
const MAX_HEADER_BYTES: u64 = 4 << 20;

pub fn open(file: File, selection: &Selection) -> Result<Box<dyn Source>> {
    let input = Input::new(file)?;
    let mut cursor = input.cursor();
    let length = cursor.number(8)?;
    ensure!(
        BadSource: length <= MAX_HEADER_BYTES,
        "the header claims {length} bytes, but the limit is {MAX_HEADER_BYTES}"
    );
    // This also checks that the tensors have their shapes' sizes, and follow one another.
    let header: Metadata = serde_json::from_slice(cursor.take(length)?).map_err(invalid_header)?;
    let (start, present, needed) = (cursor.position(), cursor.left(), header.data_len() as u64);
    let cause = if present < needed { "is cut short" } else { "goes on past its tensors" };
    ensure!(
        BadSource: present == needed,
        "the file {cause}: the header claims {needed} bytes of data, but there are {present}"
    );

    let mut tensors: Vec<_> = header.tensors().into_iter().collect();
    tensors.sort_by(|a, b| a.0.cmp(&b.0));
    let (name, tensor) = choose(&tensors, selection)?;
    let within = |error: Error| error.within(format_args!("tensor {}", quoted(name)));
    let shape = tensor.shape.iter().map(|&size| size as u64).collect();
    let (from, to) = tensor.data_offsets;
    let bytes = start + from as u64..start + to as u64;
    let dtype = element_type(tensor.dtype).map_err(within)?;
    Stored::plain(dtype, shape, bytes).open(input, selection).map_err(within)
}

/// The cause may quote the file.
fn invalid_header(cause: serde_json::Error) -> Error {
    bad(format!(
        "the header is not valid: {:.200}",
        cause.to_string().replace(char::is_control, " ")
    ))
}

fn element_type(dtype: Dtype) -> Result<DType> {
    Ok(match dtype {
        Dtype::BOOL => DType::Bool,
        Dtype::I8 => DType::I8,
        Dtype::I16 => DType::I16,
        Dtype::I32 => DType::I32,
        Dtype::I64 => DType::I64,
        Dtype::U8 => DType::U8,
        Dtype::U16 => DType::U16,
        Dtype::U32 => DType::U32,
        Dtype::U64 => DType::U64,
        Dtype::F16 => DType::F16,
        Dtype::BF16 => DType::BF16,
        Dtype::F32 => DType::F32,
        Dtype::F64 => DType::F64,
        Dtype::C64 => DType::C64,
        other => return Err(unread_type(other)),
    })
}

#[cfg(test)]
mod tests;
