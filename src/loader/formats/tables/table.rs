//! Which columns make a row, and how their readers become one.

use std::collections::{HashMap, HashSet};
use std::fmt::{self, Display};
use std::sync::Arc;

use super::guard::resize;
use super::number::Number;
use super::shape::Shape;
use crate::dtype::DType;
use crate::error::{Error, Result, ensure};
use crate::loader::source::{Layout, Nulls, Rows, Selection};

/// The most lists inside one another.
pub const MAX_DEPTH: usize = 8;
/// The values taken from one column before the next. The rows that they touch stay in the cache.
const TILE_VALUES: usize = 1024;

/// A column as the schema describes it.
pub struct Field {
    pub name: String,
    pub content: Content,
}

pub enum Content {
    /// Numbers inside `depth` lists.
    Numbers { number: Number, depth: usize },
    /// The name of any other type.
    Other(String),
}

/// A field that was chosen.
#[derive(Clone)]
pub struct Column {
    /// Its place among the fields.
    pub index: usize,
    pub name: String,
    pub number: Number,
    pub depth: usize,
    pub shape: Shape,
    nulls: Nulls,
}

/// One list column, or plain ones. There is at least one.
pub struct Table {
    pub columns: Vec<Arc<Column>>,
    dtype: DType,
}

impl Table {
    /// `pandas` is the metadata under that key. A list's shape is still to be set.
    pub fn choose(fields: &[Field], pandas: Option<&str>, selection: &Selection) -> Result<Self> {
        let is_named = !selection.columns.is_empty();
        let chosen =
            if is_named { named(fields, &selection.columns)? } else { all_data(fields, pandas)? };
        let column = |&index: &usize| match fields[index].content {
            Content::Numbers { number, depth } if depth == 0 || chosen.len() == 1 => {
                let (name, nulls) = (fields[index].name.clone(), selection.nulls);
                Some(Arc::new(Column {
                    index,
                    name,
                    number,
                    depth,
                    shape: Shape::default(),
                    nulls,
                }))
            }
            _ => None,
        };
        let Some(columns) = chosen.iter().map(column).collect::<Option<Vec<_>>>() else {
            let rule = "a row is one list of numbers, or any columns of plain numbers";
            let listed = listing(chosen.iter().map(|&index| &fields[index]));
            return Err(if is_named {
                Error::Invalid(format!("columns names {listed}, but {rule}"))
            } else {
                Error::BadSource(format!("{rule}, so choose with columns from {listed}"))
            });
        };
        ensure!(
            Unsupported: columns[0].depth <= MAX_DEPTH,
            "{} nests {} lists, but the limit is {MAX_DEPTH}", columns[0], columns[0].depth
        );
        let first = columns[0].number.dtype;
        let is_uniform = columns.iter().all(|column| column.number.dtype == first);
        Ok(Self { columns, dtype: if is_uniform { first } else { DType::F64 } })
    }

    /// Gives a list column the shape that `find` finds for it.
    pub fn find_shape(&mut self, find: impl FnOnce(&Column) -> Result<Shape>) -> Result<()> {
        let column = Arc::make_mut(&mut self.columns[0]);
        if column.depth > 0 {
            column.shape = find(column).map_err(|error| error.within(&column))?;
        }
        Ok(())
    }

    pub fn layout(&self, rows: Option<u64>) -> Layout {
        Layout { dtype: self.dtype, width: self.columns.iter().map(|c| c.width()).sum(), rows }
    }

    /// `readers` has one for each column, which gives its numbers as they are stored.
    pub fn join(&self, mut readers: Vec<Box<dyn Rows>>) -> Box<dyn Rows> {
        if readers.len() == 1 && self.columns[0].number == Number::plain(self.dtype) {
            return readers.remove(0);
        }
        let readers = self.columns.iter().map(|column| column.number).zip(readers).collect();
        let width = self.columns[0].width() as usize;
        Box::new(Joined { readers, width, dtype: self.dtype, stored: Vec::new() })
    }
}

impl Column {
    pub fn width(&self) -> u64 {
        self.shape.span(0)
    }

    pub fn rejects_nulls(&self) -> bool {
        self.nulls == Nulls::Reject
    }

    /// Deals with a null at `depth`, where `into` is the numbers that it stands for. `at` counts
    /// the row's numbers before it.
    pub fn fill_null(&self, row: u64, at: u64, depth: usize, into: &mut [u8]) -> Result<()> {
        if self.rejects_nulls() {
            let what =
                if depth == 0 { "is null".into() } else { format!("has a null at value {at}") };
            let message = format!("row {row} of {self} {what}: set nulls to zero to read it as 0");
            return Err(Error::BadSource(message));
        }
        into.fill(0);
        Ok(())
    }

    pub fn ragged(&self, row: u64, depth: usize, length: impl Display) -> Error {
        let list = if depth == 0 { "a list" } else { "an inner list" };
        let first = self.shape.length(depth);
        Error::BadSource(format!(
            "row {row} of {self} has {list} of length {length}, but the first has length {first}"
        ))
    }
}

impl Display for Column {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "column {:.64}", format!("{:?}", self.name))
    }
}

impl Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let content = match &self.content {
            Content::Numbers { number, depth } => {
                "list of ".repeat(*depth) + &number.dtype.to_string()
            }
            Content::Other(name) => name.clone(),
        };
        write!(f, "{:.64} ({content:.40})", format!("{:?}", self.name))
    }
}

fn named(fields: &[Field], names: &[String]) -> Result<Vec<usize>> {
    let mut places = HashMap::<&str, Vec<usize>>::new();
    for (index, field) in fields.iter().enumerate() {
        places.entry(&field.name).or_default().push(index);
    }
    let place = |name: &String| match places.get(name.as_str()).map(Vec::as_slice) {
        Some(&[index]) => Ok(index),
        Some(all) => Err(Error::BadSource(format!("{} columns are called {name:?}", all.len()))),
        None => Err(Error::Invalid(format!(
            "no column is called {name:?}: there are {}",
            listing(fields)
        ))),
    };
    names.iter().map(place).collect()
}

/// Every field but those in which pandas stored its index.
fn all_data(fields: &[Field], pandas: Option<&str>) -> Result<Vec<usize>> {
    let pandas: serde_json::Value = pandas.and_then(|text| text.parse().ok()).unwrap_or_default();
    let index = pandas["index_columns"].as_array().into_iter().flatten();
    let index: HashSet<_> = index.filter_map(|name| name.as_str()).collect();
    // An unnamed index keeps its name through tools that drop the metadata.
    let is_index = |name: &str| index.contains(name) || name.starts_with("__index_level_");
    let data: Vec<_> = (0..fields.len()).filter(|&at| !is_index(&fields[at].name)).collect();
    ensure!(BadSource: !data.is_empty(), "the table has no columns of data");
    Ok(data)
}

/// Where there are too many to show, those that are not plain numbers come first.
fn listing<'a>(fields: impl IntoIterator<Item = &'a Field>) -> String {
    const SHOWN: usize = 10;
    let mut fields: Vec<_> = fields.into_iter().collect();
    let mut rest = String::new();
    if fields.len() > SHOWN {
        fields.sort_by_key(|field| matches!(field.content, Content::Numbers { depth: 0, .. }));
        rest = format!(" and {} more", fields.len() - SHOWN);
    }
    fields.iter().take(SHOWN).map(ToString::to_string).collect::<Vec<_>>().join(", ") + &rest
}

/// Columns side by side, or one whose numbers need converting.
struct Joined {
    readers: Vec<(Number, Box<dyn Rows>)>,
    /// Of each column.
    width: usize,
    dtype: DType,
    stored: Vec<u8>,
}

impl Rows for Joined {
    fn read(&mut self, into: &mut [u8]) -> Result<()> {
        let size = self.dtype.size() as usize;
        let stride = size * self.readers.len();
        for tile in into.chunks_mut(TILE_VALUES.next_multiple_of(self.width) * stride) {
            for (place, (number, reader)) in self.readers.iter_mut().enumerate() {
                resize(&mut self.stored, tile.len() / stride * number.size)?;
                reader.read(&mut self.stored)?;
                number.convert(&self.stored, self.dtype, &mut tile[place * size..], stride);
            }
        }
        Ok(())
    }
}
