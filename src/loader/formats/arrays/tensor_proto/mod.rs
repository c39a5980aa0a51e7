//! TensorFlow's `TensorProto`: a type, a shape, and the elements as raw bytes or in a repeated field.

mod repeated;
mod wire;

use std::fs::File;
use std::ops::Range;

use self::repeated::{Constant, Field, Values};
use self::wire::{Body, Scalar, next_field, varint};
use super::input::{Cursor, Input};
use super::names::refuse_columns;
use super::stored::Stored;
use super::{MAX_DIMENSIONS, Matrix, bad, unread_type};
use crate::dtype::DType;
use crate::error::{Error, Result, ensure};
use crate::loader::source::{Rows, Selection, Source};

// The numbers of TensorProto's fields, then of its shape's, then of a dimension's.
const DTYPE: u64 = 1;
const TENSOR_SHAPE: u64 = 2;
const TENSOR_CONTENT: u64 = 4;
const VALUES: Range<u64> = 5..19;
const DIM: u64 = 2;
const SIZE: u64 = 1;

pub fn open(file: File, selection: &Selection) -> Result<Box<dyn Source>> {
    refuse_columns(selection)?;
    let input = Input::new(file)?;
    let Outline { field, shape, content, values } = Outline::read(&input)?;
    match (content, values) {
        (Some(_), Some(_)) => Err(bad("there are values both in tensor_content and beside it")),
        (Some(bytes), None) => Stored::plain(field.dtype, shape, bytes).open(input, selection),
        (None, values) => {
            let matrix = Matrix::new(field.dtype, &shape)?;
            // Floats that are packed in one piece are an array as they lie.
            match values.and_then(|values| values.only_piece) {
                Some(bytes)
                    if field.scalar != Scalar::Varint
                        && bytes.end - bytes.start != field.dtype.size() =>
                {
                    Stored::plain(field.dtype, shape, bytes).open(input, selection)
                }
                _ => open_repeated(Values::new(field, input.cursor()), matrix, selection),
            }
        }
    }
}

fn open_repeated(
    mut values: Values,
    matrix: Matrix,
    selection: &Selection,
) -> Result<Box<dyn Source>> {
    let parts = matrix.dtype.size() / matrix.dtype.part().size();
    let (present, needed) = (values.fork().skip(u64::MAX)?, matrix.elements() * parts);
    matrix.check_repeats(present / parts)?;
    if present == parts && needed > present {
        let mut element = vec![0; matrix.dtype.size() as usize];
        values.read(&mut element)?;
        return Ok(matrix.source(selection, 1, move |_| Ok(Box::new(Constant(element.clone())))));
    }
    // TensorFlow would make up the rest, but a file that was cut short looks just the same.
    ensure!(
        BadSource: present == needed,
        "{} rows of {} {} take {needed} values, but there are {present}",
        matrix.rows, matrix.width, matrix.dtype
    );
    let mut row = 0;
    Ok(matrix.source(selection, 1, move |rows| {
        values.skip((rows.start - row) * matrix.width * parts)?;
        row = rows.start;
        Ok(Box::new(values.fork()))
    }))
}

/// What the message says, short of its values.
struct Outline {
    field: Field,
    shape: Vec<u64>,
    content: Option<Range<u64>>,
    values: Option<Repeated>,
}

struct Repeated {
    number: u64,
    /// The values, if they are all packed in one piece.
    only_piece: Option<Range<u64>>,
}

impl Outline {
    fn read(input: &Input) -> Result<Self> {
        let (mut dtype, mut shape, mut content, mut values) = (None, None, None, None::<Repeated>);
        let mut cursor = input.cursor();
        while let Some((number, body)) = next_field(&mut cursor)? {
            match (number, body) {
                (DTYPE, Body::Scalar(Scalar::Varint)) if dtype.is_none() => {
                    dtype = Some(varint(&mut cursor)?);
                }
                (TENSOR_SHAPE, Body::Bytes(length)) if shape.is_none() => {
                    shape = Some(read_shape(input, cursor.skip(length)?)?);
                }
                (TENSOR_CONTENT, Body::Bytes(length)) if content.is_none() => {
                    content = Some(cursor.skip(length)?).filter(|bytes| !bytes.is_empty());
                }
                (DTYPE | TENSOR_SHAPE | TENSOR_CONTENT, _) => return Err(stray(number, &cursor)),
                (_, Body::Bytes(0)) => {}
                _ if VALUES.contains(&number) => {
                    if values.as_ref().is_some_and(|values| values.number != number) {
                        return Err(stray(number, &cursor));
                    }
                    let is_only = values.is_none() && matches!(body, Body::Bytes(_));
                    let only_piece = is_only.then_some(body.skip(&mut cursor)?);
                    values = Some(Repeated { number, only_piece });
                }
                _ => _ = body.skip(&mut cursor)?,
            }
        }
        let field = field_of(dtype.ok_or_else(|| bad("the TensorProto has no dtype"))?)?;
        let number = values.as_ref().map_or(field.number, |values| values.number);
        ensure!(
            BadSource: number == field.number,
            "the values are in field {number}, but those of {} belong in field {}",
            field.dtype, field.number
        );
        let shape = shape.ok_or_else(|| bad("the TensorProto has no shape"))?;
        Ok(Self { field, shape, content, values })
    }
}

/// Stops once there are too many dimensions.
fn read_shape(input: &Input, bytes: Range<u64>) -> Result<Vec<u64>> {
    let (mut cursor, mut shape) = (input.cursor_in(bytes), Vec::new());
    while shape.len() <= MAX_DIMENSIONS {
        match next_field(&mut cursor)? {
            None => break,
            Some((DIM, Body::Bytes(length))) => {
                shape.push(read_size(input.cursor_in(cursor.skip(length)?))?);
            }
            Some((DIM, _)) => return Err(stray(DIM, &cursor)),
            Some((_, body)) => _ = body.skip(&mut cursor)?,
        }
    }
    Ok(shape)
}

fn read_size(mut cursor: Cursor) -> Result<u64> {
    let mut size = 0;
    while let Some(field) = next_field(&mut cursor)? {
        match field {
            (SIZE, Body::Scalar(Scalar::Varint)) => size = varint(&mut cursor)?,
            (_, body) => _ = body.skip(&mut cursor)?,
        }
    }
    ensure!(BadSource: size as i64 >= 0, "a dimension is {}, which is not a size", size as i64);
    Ok(size)
}

fn stray(number: u64, cursor: &Cursor) -> Error {
    bad(format!(
        "byte {}: field {number} is out of place, so this is not one TensorFlow TensorProto",
        cursor.position()
    ))
}

/// From the number of a `DataType`.
fn field_of(data_type: u64) -> Result<Field> {
    let (dtype, number) = match data_type {
        1 => (DType::F32, 5),
        2 => (DType::F64, 6),
        3 => (DType::I32, 7),
        4 => (DType::U8, 7),
        5 => (DType::I16, 7),
        6 => (DType::I8, 7),
        7 => return Err(unread_type("string")),
        8 => (DType::C64, 9),
        9 => (DType::I64, 10),
        10 => (DType::Bool, 11),
        14 => (DType::BF16, 13),
        17 => (DType::U16, 7),
        18 => (DType::C128, 12),
        19 => (DType::F16, 13),
        22 => (DType::U32, 16),
        23 => (DType::U64, 17),
        _ => return Err(unread_type(format_args!("TensorFlow's number {data_type}"))),
    };
    let scalar =
        if dtype.holds_states() { Scalar::Fixed(dtype.part().size()) } else { Scalar::Varint };
    Ok(Field { dtype, number, scalar })
}

#[cfg(test)]
mod tests;
