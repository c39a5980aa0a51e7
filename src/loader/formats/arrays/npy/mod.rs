//! NumPy's `.npy`: a signature, a version, a header that is a Python dict, and the elements.

use std::fs::File;

use super::input::Input;
use super::names::{quoted, refuse_columns};
use super::stored::{Order, Stored};
use super::{bad, unread_type};
use crate::dtype::DType;
use crate::error::{Error, Result, ensure};
use crate::loader::source::{Selection, Source};

const MAX_HEADER_BYTES: u64 = 64 << 10;

pub fn open(file: File, selection: &Selection) -> Result<Box<dyn Source>> {
    refuse_columns(selection)?;
    let input = Input::new(file)?;
    let mut cursor = input.cursor();
    ensure!(BadSource: cursor.take(6)? == b"\x93NUMPY", "the file does not start as .npy files do");
    let length = match (cursor.byte()?, cursor.byte()?) {
        (1, 0) => cursor.number(2)?,
        (2 | 3, 0) => cursor.number(4)?,
        (major, minor) => {
            return Err(bad(format!("the .npy version is {major}.{minor}, not 1.0, 2.0 or 3.0")));
        }
    };
    ensure!(
        BadSource: length <= MAX_HEADER_BYTES,
        "the header claims {length} bytes, but the limit is {MAX_HEADER_BYTES}"
    );
    let end = cursor.position() + length;
    let Header { descr, order, shape } = Parser { rest: cursor.take(length)?, end }.header()?;
    let (dtype, is_big_endian) = element_type(&descr)?;
    let stored = Stored { order, is_big_endian, ..Stored::plain(dtype, shape, end..input.length) };
    stored.open(input, selection)
}

/// The type, and whether it is big-endian.
fn element_type(descr: &str) -> Result<(DType, bool)> {
    let dtype = match descr.strip_prefix(['<', '>', '|', '=']).unwrap_or(descr) {
        "b1" => DType::Bool,
        "i1" => DType::I8,
        "i2" => DType::I16,
        "i4" => DType::I32,
        "i8" => DType::I64,
        "u1" => DType::U8,
        "u2" => DType::U16,
        "u4" => DType::U32,
        "u8" => DType::U64,
        "f2" => DType::F16,
        "f4" => DType::F32,
        "f8" => DType::F64,
        "c8" => DType::C64,
        "c16" => DType::C128,
        "O" => {
            return Err(bad(
                "the array holds pickled Python objects, as ragged rows do: save an array of numbers",
            ));
        }
        "V2" => {
            return Err(bad(
                "the type is 2 raw bytes, which is all that NumPy records of bfloat16: save float32, \
                 or use safetensors",
            ));
        }
        _ => return Err(unread_type(quoted(descr))),
    };
    Ok((dtype, descr.starts_with('>') || !descr.starts_with('<') && cfg!(target_endian = "big")))
}

struct Header {
    descr: String,
    order: Order,
    shape: Vec<u64>,
}

struct Parser<'a> {
    rest: &'a [u8],
    /// Where in the file the header ends.
    end: u64,
}

impl Parser<'_> {
    fn header(mut self) -> Result<Header> {
        let (mut descr, mut order, mut shape) = (None, None, None);
        self.expect("{")?;
        self.items("}", |parser| {
            let key = parser.string()?;
            parser.expect(":")?;
            match key.as_str() {
                "descr" if descr.is_none() => descr = Some(parser.descr()?),
                "fortran_order" if order.is_none() => order = Some(parser.order()?),
                "shape" if shape.is_none() => shape = Some(parser.shape()?),
                _ => return Err(bad(format!("the header has a stray key, {}", quoted(&key)))),
            }
            Ok(())
        })?;
        if !self.rest.trim_ascii().is_empty() {
            return Err(self.lacks("padding"));
        }
        match (descr, order, shape) {
            (Some(descr), Some(order), Some(shape)) => Ok(Header { descr, order, shape }),
            _ => Err(bad("the header lacks one of descr, fortran_order and shape")),
        }
    }

    fn descr(&mut self) -> Result<String> {
        ensure!(
            BadSource: !self.accept("["),
            "the array has named fields: save numpy.lib.recfunctions.structured_to_unstructured of it"
        );
        self.string()
    }

    fn order(&mut self) -> Result<Order> {
        if self.accept("True") {
            return Ok(Order::ColumnMajor);
        }
        self.accept("False").then_some(Order::RowMajor).ok_or_else(|| self.lacks("True or False"))
    }

    fn shape(&mut self) -> Result<Vec<u64>> {
        let mut shape = Vec::new();
        self.expect("(")?;
        self.items(")", |parser| {
            let digits = parser.rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
            let size = String::from_utf8_lossy(&parser.rest[..digits]).parse();
            shape.push(size.map_err(|_| parser.lacks("a size"))?);
            parser.rest = &parser.rest[digits..];
            // Python 2 marked long integers.
            parser.accept("L");
            Ok(())
        })?;
        Ok(shape)
    }

    /// Items with commas between them, and perhaps after them, up to `close`.
    fn items(&mut self, close: &str, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        while !self.accept(close) {
            item(self)?;
            if !self.accept(",") {
                return self.expect(close);
            }
        }
        Ok(())
    }

    fn string(&mut self) -> Result<String> {
        if let [quote @ (b'\'' | b'"'), rest @ ..] = self.rest.trim_ascii_start()
            && let Some(length) = rest.iter().position(|byte| byte == quote)
        {
            self.rest = &rest[length + 1..];
            return Ok(String::from_utf8_lossy(&rest[..length]).into_owned());
        }
        Err(self.lacks("a string"))
    }

    /// Passes over spaces, and then over `token` if it is next.
    fn accept(&mut self, token: &str) -> bool {
        self.rest = self.rest.trim_ascii_start();
        self.rest.strip_prefix(token.as_bytes()).map(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, token: &str) -> Result<()> {
        if self.accept(token) { Ok(()) } else { Err(self.lacks(&quoted(token))) }
    }

    fn lacks(&self, what: &str) -> Error {
        let position = self.end - self.rest.len() as u64;
        bad(format!("byte {position}: the header should have {what} here"))
    }
}

#[cfg(test)]
mod tests;
