//! What each field of a Parquet schema holds.

use parquet::basic::{ConvertedType, LogicalType, Repetition, Type as Physical};
use parquet::schema::types::{ColumnDescriptor, SchemaDescriptor, Type};

use super::super::number::Number;
use super::super::table::{Content, Field};
use crate::dtype::DType;

/// How a field of numbers is stored.
#[derive(Clone)]
pub struct Leaf {
    /// Its place among a row group's columns.
    pub index: usize,
    pub physical: Physical,
    /// The bytes of a value. A boolean is given one.
    pub size: usize,
    /// For each list from the outermost, the definition level at which it has an entry.
    pub list_levels: Vec<u8>,
    /// The definition level of a value that is there.
    pub value_level: u8,
}

impl Leaf {
    /// Of repetition, then of definition.
    pub fn highest_levels(&self) -> [u8; 2] {
        [self.list_levels.len() as u8, self.value_level]
    }

    /// The depth at which an entry ends, and whether it is an empty list there.
    pub fn reach(&self, definition: u8) -> (usize, bool) {
        let depth = self.list_levels.partition_point(|&level| level <= definition);
        (depth, self.list_levels.get(depth) == Some(&(definition + 1)))
    }
}

/// Each field, and its leaf if it holds numbers.
pub fn fields(schema: &SchemaDescriptor) -> (Vec<Field>, Vec<Option<Leaf>>) {
    let roots = schema.root_schema().get_fields();
    let mut leaves = vec![None; roots.len()];
    for index in 0..schema.num_columns() {
        leaves[schema.get_column_root_idx(index)] = Some(index);
    }
    let describe = |(root, index): (&Type, Option<usize>)| {
        let found = index.zip(list_levels(root)).ok_or("struct or map".to_owned());
        let found = found.and_then(|(index, list_levels)| {
            let column = schema.column(index);
            let lists = "list of ".repeat(list_levels.len());
            let number = number(&column).ok_or_else(|| lists + &type_name(&column))?;
            let (physical, value_level) = (column.physical_type(), column.max_def_level() as u8);
            Ok((number, Leaf { index, physical, size: number.size, list_levels, value_level }))
        });
        let (content, leaf) = match found {
            Ok((number, leaf)) => {
                (Content::Numbers { number, depth: leaf.list_levels.len() }, Some(leaf))
            }
            Err(name) => (Content::Other(name), None),
        };
        (Field { name: root.name().to_owned(), content }, leaf)
    };
    roots.iter().map(AsRef::as_ref).zip(leaves).map(describe).unzip()
}

/// `None` unless only lists lead to a single leaf. Older writers leave out a list's middle group, or
/// just repeat the leaf.
fn list_levels(mut node: &Type) -> Option<Vec<u8>> {
    let (mut levels, mut level, mut is_in_list) = (Vec::new(), 0, false);
    loop {
        let info = node.get_basic_info();
        let is_repeated = info.repetition() == Repetition::REPEATED;
        level += u8::from(info.repetition() != Repetition::REQUIRED);
        levels.extend(is_repeated.then_some(level));
        if node.is_primitive() {
            return Some(levels);
        }
        let is_list = info.converted_type() == ConvertedType::LIST;
        match node.get_fields() {
            [only] if is_list || (is_in_list && is_repeated) => node = only,
            _ => return None,
        }
        is_in_list = is_list;
    }
}

fn number(column: &ColumnDescriptor) -> Option<Number> {
    let physical = column.physical_type();
    let size = match physical {
        Physical::BOOLEAN => 1,
        Physical::INT32 | Physical::FLOAT => 4,
        Physical::INT64 | Physical::DOUBLE => 8,
        Physical::FIXED_LEN_BYTE_ARRAY => column.type_length() as usize,
        Physical::INT96 | Physical::BYTE_ARRAY => return None,
    };
    // The crate gives every logical type that has one its converted type.
    let dtype = match (column.converted_type(), column.logical_type_ref(), physical) {
        (ConvertedType::DECIMAL, ..) => {
            let is_big_endian = physical == Physical::FIXED_LEN_BYTE_ARRAY;
            return Number::decimal(size, column.type_scale(), is_big_endian);
        }
        (ConvertedType::INT_8, ..) => DType::I8,
        (ConvertedType::INT_16, ..) => DType::I16,
        (ConvertedType::INT_32, ..) | (ConvertedType::NONE, None, Physical::INT32) => DType::I32,
        (ConvertedType::INT_64, ..) | (ConvertedType::NONE, None, Physical::INT64) => DType::I64,
        (ConvertedType::UINT_8, ..) | (ConvertedType::NONE, None, Physical::BOOLEAN) => DType::U8,
        (ConvertedType::UINT_16, ..) => DType::U16,
        (ConvertedType::UINT_32, ..) => DType::U32,
        (ConvertedType::UINT_64, ..) => DType::U64,
        (ConvertedType::NONE, Some(LogicalType::Float16), _) => DType::F16,
        (ConvertedType::NONE, None, Physical::FLOAT) => DType::F32,
        (ConvertedType::NONE, None, Physical::DOUBLE) => DType::F64,
        _ => return None,
    };
    (dtype.size() as usize <= size).then(|| Number::padded(dtype, size))
}

fn type_name(column: &ColumnDescriptor) -> String {
    let name = match (column.logical_type_ref(), column.converted_type()) {
        (Some(LogicalType::String), _) | (None, ConvertedType::UTF8) => "text".to_owned(),
        (Some(LogicalType::Unknown), _) => "null".to_owned(),
        (Some(logical), _) => format!("{logical:?}"),
        (None, ConvertedType::NONE) => column.physical_type().to_string(),
        (None, converted) => converted.to_string(),
    };
    name.split(['(', ' ']).next().unwrap_or_default().to_lowercase()
}
