mod damage;
mod refusals;
mod saved;
mod streaming;

use super::*;
use crate::loader::formats::testing::{self, file_with};
use crate::loader::source::Share;

/// What a test asks of the reader.
#[derive(Clone, Copy, Debug)]
enum With {
    Header(bool),
    Delimiter(u8),
    Decimal(u8),
    Columns(&'static [&'static str]),
    Zeros,
}

fn source(text: impl AsRef<[u8]>, options: &[With]) -> Result<Box<dyn Source>> {
    open(file_with(text.as_ref()), &selection(options))
}

fn selection(options: &[With]) -> Selection {
    let mut selection = Selection::default();
    for &option in options {
        match option {
            With::Header(has_header) => selection.dialect.has_header = Some(has_header),
            With::Delimiter(delimiter) => selection.dialect.delimiter = Some(delimiter),
            With::Decimal(decimal) => selection.dialect.decimal = Some(decimal),
            With::Columns(names) => selection.columns = names.iter().map(|&n| n.into()).collect(),
            With::Zeros => selection.nulls = Nulls::Zero,
        }
    }
    selection
}

#[track_caller]
fn reads<const WIDTH: usize>(text: impl AsRef<[u8]>, options: &[With], rows: &[[f64; WIDTH]]) {
    let expected = rows.iter().map(|row| row.to_vec()).collect();
    let shown = text.as_ref().escape_ascii();
    assert_eq!(testing::rows(source(&text, options)), Ok(expected), "{shown} with {options:?}");
}

#[track_caller]
fn refuses(text: impl AsRef<[u8]>, options: &[With], cause: &str) {
    let outcome = testing::rows(source(&text, options));
    assert!(
        outcome.as_ref().is_err_and(|error| error.to_string().contains(cause)),
        "{} with {options:?} gave {outcome:?}",
        text.as_ref().escape_ascii()
    );
}

fn utf16(text: &str, bytes_of: fn(u16) -> [u8; 2]) -> Vec<u8> {
    [0xfeff].into_iter().chain(text.encode_utf16()).flat_map(bytes_of).collect()
}
