//! What `torch.save` writes: a pickle that describes tensors, and their storages beside it.

mod legacy;
mod pickle;
mod search;
mod tensor;
mod zip;

use std::fs::File;
use std::ops::Range;

use self::pickle::Pickle;
use super::bad;
use super::input::Input;
use super::names::{choose, quoted, refuse_columns};
use super::stored::Stored;
use crate::error::{Error, Result};
use crate::loader::source::{Selection, Source};

/// One of the two ways to pack the pickle and the storages in a file.
trait Container {
    fn pickle(&self) -> &Pickle;

    fn is_big_endian(&self) -> bool;

    /// Where in the file a storage is.
    fn storage(&self, key: &str) -> Result<Range<u64>>;
}

pub fn open(file: File, selection: &Selection) -> Result<Box<dyn Source>> {
    let input = Input::new(file)?;
    match input.cursor().take(2)? {
        b"PK" => open_in(&zip::Zip::read(&input)?, &input, selection),
        [0x80, _] => open_in(&legacy::Legacy::read(&input)?, &input, selection),
        _ => Err(bad("the file is neither a zip archive nor a pickle, as PyTorch's files are")),
    }
}

fn open_in(
    container: &impl Container,
    input: &Input,
    selection: &Selection,
) -> Result<Box<dyn Source>> {
    let pickle = container.pickle();
    let tensors = search::tensors(pickle)?;
    let open = |id| {
        let stored = tensor::describe(pickle, id, |key| container.storage(key))?;
        Stored { is_big_endian: container.is_big_endian(), ..stored }.open(input.clone(), selection)
    };
    if matches!(tensors[..], [(_, id)] if id == pickle.root) {
        refuse_columns(selection)?;
        return open(pickle.root);
    }
    let (name, id) = choose(&tensors, selection)?;
    open(*id).map_err(|error| error.within(format_args!("tensor {}", quoted(name))))
}

fn missing_storage(key: &str) -> Error {
    bad(format!("the file lacks storage {}", quoted(key)))
}

#[cfg(test)]
mod tests;
