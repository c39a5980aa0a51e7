//! Which columns make up a row, and in what order.

use std::borrow::Cow;
use std::collections::HashMap;

use super::cells::{Cells, shown};
use super::sample::{Kind, Sample};
use crate::error::{Error, Result, ensure};

const LISTED_NAMES: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The column fills this place in the row.
    Element(u32),
    Ignored,
    /// It is there only because lines end with a delimiter, so it must stay empty.
    Margin,
}

/// Each column's name, without end. Without a header they are numbered from 1.
pub fn names(header: Option<&[u8]>, delimiter: u8) -> impl Iterator<Item = Cow<'_, str>> {
    let mut cells = header.map(|header| Cells::new(header, delimiter));
    (1..).map(move |column: u64| match &mut cells {
        Some(cells) => match String::from_utf8_lossy(cells.next().unwrap_or_default().text) {
            name if name.contains('"') => name.replace("\"\"", "\"").into(),
            name => name,
        },
        None => format!("column_{column}").into(),
    })
}

pub fn roles(sample: &Sample, header: Option<&[u8]>, wanted: &[String]) -> Result<Vec<Role>> {
    if wanted.is_empty() { all_numbers(sample, header) } else { by_name(sample, header, wanted) }
}

fn all_numbers(sample: &Sample, header: Option<&[u8]>) -> Result<Vec<Role>> {
    let columns = || names(header, sample.delimiter).zip(sample.kinds.iter().copied());
    // pandas and R leave their index without a name, and pandas reads that back as "Unnamed: 0".
    let is_index = |name: &str| name.is_empty() || name.starts_with("Unnamed: 0");
    let start = columns().take_while(|(name, _)| is_index(name)).count();
    let in_use = |(name, kind): &(Cow<str>, Kind)| {
        *kind != Kind::Empty || header.is_some() && !name.is_empty()
    };
    let end = columns().zip(1..).filter(|(column, _)| in_use(column)).last().map_or(0, |at| at.1);
    ensure!(BadSource: start < end, "the only column is an index, which has no name");
    let of_text = |is_text| {
        let table = columns().take(end).skip(start);
        table.filter(move |&(_, kind)| (kind == Kind::Text) == is_text).map(|(name, _)| name)
    };
    ensure!(
        BadSource: of_text(true).next().is_none(),
        "split at {:?}, there is text in {} beside numbers in {}: set columns to those that are meant",
        char::from(sample.delimiter),
        listed(of_text(true)),
        listed(of_text(false))
    );
    let role = |column: usize| match column.checked_sub(start) {
        None => Role::Ignored,
        Some(_) if column >= end => Role::Margin,
        Some(element) => Role::Element(element as u32),
    };
    Ok((0..sample.width()).map(role).collect())
}

fn by_name(sample: &Sample, header: Option<&[u8]>, wanted: &[String]) -> Result<Vec<Role>> {
    let names = || names(header, sample.delimiter).take(sample.width());
    let mut elements = HashMap::new();
    for (element, name) in wanted.iter().enumerate() {
        ensure!(elements.insert(name.trim(), element).is_none(), "columns holds {name:?} twice");
    }
    let mut roles = vec![Role::Ignored; sample.width()];
    let mut found = vec![None; wanted.len()];
    for (column, name) in names().enumerate() {
        let Some(&element) = elements.get(&*name) else { continue };
        if let Some(other) = found[element].replace(column + 1) {
            let message = format!("columns {other} and {} are both called {name:?}", column + 1);
            return Err(Error::BadSource(message));
        }
        roles[column] = Role::Element(element as u32);
    }
    let Some(missing) = found.iter().position(Option::is_none) else { return Ok(roles) };
    let hint = match header {
        Some(_) => "",
        None => ". No header was found: if the first row is one, set header to true",
    };
    Err(Error::BadSource(format!(
        "no column is called {:?}: there are {}{hint}",
        wanted[missing],
        listed(names())
    )))
}

fn listed<'a>(mut names: impl Iterator<Item = Cow<'a, str>>) -> String {
    let first = names.by_ref().take(LISTED_NAMES).map(|name| shown(name.as_bytes()));
    let list = first.collect::<Vec<_>>().join(", ");
    match names.count() {
        0 if list.is_empty() => "no other column".into(),
        0 => list,
        more => format!("{list} and {more} more"),
    }
}
