//! Picks one of a file's tensors by `columns`.

use super::bad;
use crate::error::{Error, Result, ensure};
use crate::loader::source::Selection;

/// How many names a message lists.
const LISTED: usize = 8;

/// For a file whose one array has no name.
pub fn refuse_columns(selection: &Selection) -> Result<()> {
    ensure!(selection.columns.is_empty(), "columns is given, but the file's one array has no name");
    Ok(())
}

/// The tensor that is named, or the only one.
pub fn choose<'a, T>(tensors: &'a [(String, T)], selection: &Selection) -> Result<&'a (String, T)> {
    let count = tensors.len();
    ensure!(BadSource: count > 0, "the file holds no tensor");
    match &selection.columns[..] {
        [] if count == 1 => Ok(&tensors[0]),
        [] => Err(bad(format!("name one of {count} tensors in columns: {}", listed(tensors)))),
        [wanted] => {
            let mut matches = tensors.iter().filter(|(name, _)| name == wanted);
            match (matches.next(), matches.next()) {
                (Some(found), None) => Ok(found),
                (Some(_), _) => Err(bad(format!("several tensors are named {}", quoted(wanted)))),
                _ => Err(bad(format!(
                    "no tensor is named {}: the file has {}",
                    quoted(wanted),
                    listed(tensors)
                ))),
            }
        }
        names => Err(Error::Invalid(format!(
            "columns has {} names, but only one tensor is read at a time",
            names.len()
        ))),
    }
}

/// Text from a file, made short and printable for a message.
pub fn quoted(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}

fn listed<T>(tensors: &[(String, T)]) -> String {
    let names: Vec<_> = tensors.iter().take(LISTED).map(|(name, _)| quoted(name)).collect();
    match tensors.len() - names.len() {
        0 => names.join(", "),
        more => format!("{} and {more} more", names.join(", ")),
    }
}
