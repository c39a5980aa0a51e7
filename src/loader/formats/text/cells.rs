//! Splits a record into cells.
//!
//! The `csv` crate never refuses a quote, so there a stray one silently joins two rows. Here a
//! quoted cell must end at its closing quote.

use memchr::memchr;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Quotes {
    /// None, or a pair around the whole cell.
    #[default]
    Sound,
    Unclosed,
    TextFollows,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Cell<'a> {
    /// Without the quotes and spaces around it. Quotes inside it are still doubled.
    pub text: &'a [u8],
    pub quotes: Quotes,
}

/// A record's cells. With a space as the delimiter, a run of spaces is one delimiter.
#[derive(Clone)]
pub struct Cells<'a> {
    rest: Option<&'a [u8]>,
    delimiter: u8,
    in_quotes: bool,
}

impl<'a> Cells<'a> {
    pub fn new(record: &'a [u8], delimiter: u8) -> Self {
        Self { rest: Some(record), delimiter, in_quotes: false }
    }

    /// For a line that goes on with a quoted cell of the line before.
    pub fn resumed(line: &'a [u8], delimiter: u8) -> Self {
        Self { in_quotes: true, ..Self::new(line, delimiter) }
    }

    /// Takes `text` as far as the next delimiter, and leaves the rest.
    fn take_cell(&mut self, text: &'a [u8]) -> &'a [u8] {
        let end = text.iter().position(|&byte| byte == self.delimiter);
        self.rest = end.map(|end| &text[end + 1..]);
        if self.delimiter == b' ' {
            self.rest = self.rest.map(<[u8]>::trim_ascii_start).filter(|rest| !rest.is_empty());
        }
        text[..end.unwrap_or(text.len())].trim_ascii_end()
    }

    fn take_quoted(&mut self, inside: &'a [u8]) -> Cell<'a> {
        let Some(end) = closing_quote(inside) else {
            self.rest = None;
            return Cell { text: inside, quotes: Quotes::Unclosed };
        };
        match self.take_cell(&inside[end + 1..]).len() {
            0 => Cell { text: inside[..end].trim_ascii(), quotes: Quotes::Sound },
            more => Cell { text: &inside[..end + 1 + more], quotes: Quotes::TextFollows },
        }
    }
}

impl<'a> Iterator for Cells<'a> {
    type Item = Cell<'a>;

    fn next(&mut self) -> Option<Cell<'a>> {
        let rest = self.rest?;
        if std::mem::take(&mut self.in_quotes) {
            return Some(self.take_quoted(rest));
        }
        Some(match unindented(rest, self.delimiter) {
            [b'"', inside @ ..] => self.take_quoted(inside),
            plain => Cell { text: self.take_cell(plain), quotes: Quotes::Sound },
        })
    }
}

fn closing_quote(inside: &[u8]) -> Option<usize> {
    let mut at = 0;
    loop {
        at += memchr(b'"', &inside[at..])?;
        if inside.get(at + 1) != Some(&b'"') {
            return Some(at);
        }
        at += 2;
    }
}

fn unindented(text: &[u8], delimiter: u8) -> &[u8] {
    let is_padding = |&&byte: &&u8| byte == b' ' || byte == b'\t' && delimiter != b'\t';
    &text[text.iter().take_while(is_padding).count()..]
}

pub fn is_blank(record: &[u8], delimiter: u8) -> bool {
    unindented(record, delimiter).is_empty()
}

/// Whether there is nothing but delimiters and spaces.
pub fn is_bare(record: &[u8], delimiter: u8) -> bool {
    record.iter().all(|&byte| byte == delimiter || byte.is_ascii_whitespace())
}

/// What follows the "# " of a comment. Without the space it may be a value, such as #N/A.
pub fn comment(record: &[u8]) -> Option<&[u8]> {
    record.strip_prefix(b"# ").or((record == b"#").then_some(b""))
}

/// The start of `text`, in quotes, for a message.
pub fn shown(text: &[u8]) -> String {
    const MOST: usize = 40;
    let more = if text.len() > MOST { "..." } else { "" };
    format!("{:?}{more}", String::from_utf8_lossy(&text[..text.len().min(MOST)]))
}

pub fn cell_count(cells: usize) -> String {
    format!("{cells} cell{}", if cells == 1 { "" } else { "s" })
}
