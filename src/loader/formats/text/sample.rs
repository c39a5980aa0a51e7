//! The top of the file, and what it shows: the delimiter, the width and what each column holds.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fs::File;

use super::cells::{Cells, comment, is_blank, shown};
use super::records::{RECORD_BYTES, Records};
use super::value::{Value, guess};
use crate::error::{Error, Result, ensure};
use crate::loader::source::Dialect;

const MAX_COLUMNS: usize = 1 << 22;
const SAMPLE_LINES: usize = 1000;
const SAMPLE_BYTES: usize = 256 << 10;
/// The sample goes past `SAMPLE_BYTES` to take this many long lines.
const LONG_LINES: usize = 8;

pub struct Line {
    pub number: u64,
    pub text: Vec<u8>,
    pub cells: usize,
    /// How many of the cells are numbers.
    pub numbers: usize,
    /// The bytes in cells that are neither numbers nor nulls.
    pub text_bytes: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Numbers,
    Text,
    Empty,
}

pub struct Sample {
    pub delimiter: u8,
    pub lines: Vec<Line>,
    /// What most rows hold in each column. There is at least one.
    pub kinds: Vec<Kind>,
}

/// How well a width fits some lines: how many have it, then how little text they hold.
type Fit = (usize, Reverse<usize>);

impl Sample {
    pub fn take(file: &File, dialect: Dialect) -> Result<Self> {
        let declared = declared_delimiter(file)?;
        let delimiters = match (dialect.delimiter.or(declared), dialect.decimal) {
            (Some(delimiter), _) => vec![delimiter],
            (None, Some(b',')) => b";\t|, ".to_vec(),
            (None, _) => b",;\t| ".to_vec(),
        };
        let (mut best, mut failure) = (None::<(Fit, usize, Self)>, None);
        for &delimiter in &delimiters {
            let mut sample = Self { delimiter, lines: Vec::new(), kinds: Vec::new() };
            let outcome = sample.read(Records::new(file, delimiter)?, declared.is_some());
            // A delimiter that splits nothing is the first one's equal, and no evidence.
            let least = if delimiter == delimiters[0] { 1 } else { 2 };
            match sample.usual_width().filter(|&(_, width)| width >= least) {
                Some((fit, width)) if best.as_ref().is_none_or(|best| fit > best.0) => {
                    best = Some((fit, width, sample));
                }
                Some(_) => {}
                None => failure = failure.or(outcome.err()).or_else(|| sample.without_numbers()),
            }
        }
        let Some((_, width, mut sample)) = best else {
            return Err(failure.unwrap_or(Error::BadSource("the file holds no rows".into())));
        };
        ensure!(
            BadSource: width <= MAX_COLUMNS,
            "the rows have more than {MAX_COLUMNS} cells, which is the limit"
        );
        sample.kinds = sample.vote(width);
        Ok(sample)
    }

    pub fn width(&self) -> usize {
        self.kinds.len()
    }

    pub fn cells<'a>(&self, text: &'a [u8]) -> Cells<'a> {
        Cells::new(text, self.delimiter)
    }

    /// Where rows start with text, one that starts with "# " may be a row.
    pub fn has_comments(&self) -> bool {
        self.kinds[0] != Kind::Text
    }

    /// On an error it keeps the lines so far. Reading the rows will meet that error again.
    fn read(&mut self, mut records: Records, skip_first: bool) -> Result<()> {
        let (mut bytes, mut counted) = (0, 0);
        while self.lines.len() < SAMPLE_LINES && counted < SAMPLE_BYTES && bytes < RECORD_BYTES {
            let mut text = Vec::new();
            let Some(number) = records.read(&mut text)? else { break };
            if number == 1 && skip_first {
                continue;
            }
            let (mut cells, mut numbers, mut text_bytes) = (0, 0, 0);
            for cell in self.cells(&text).take(MAX_COLUMNS + 1) {
                cells += 1;
                match guess(cell) {
                    Value::Number(_) => numbers += 1,
                    Value::Text => text_bytes += cell.text.len(),
                    Value::Null => {}
                }
            }
            bytes += text.len();
            counted += text.len().min(SAMPLE_BYTES / LONG_LINES);
            self.lines.push(Line { number, text, cells, numbers, text_bytes });
        }
        Ok(())
    }

    fn table_lines(&self) -> impl Iterator<Item = &Line> {
        let is_aside = |text: &[u8]| is_blank(text, self.delimiter) || comment(text).is_some();
        self.lines.iter().filter(move |line| !is_aside(&line.text))
    }

    /// The width that fits best, of those that a line with a number has. The earlier wins a tie.
    fn usual_width(&self) -> Option<(Fit, usize)> {
        let mut fits = BTreeMap::<usize, Fit>::new();
        for line in self.table_lines() {
            let (count, Reverse(text_bytes)) = fits.entry(line.cells).or_default();
            *count += 1;
            *text_bytes += line.text_bytes;
        }
        let rows = self.table_lines().filter(|line| line.numbers > 0);
        rows.map(|line| (fits[&line.cells], line.cells)).min_by_key(|&(fit, _)| Reverse(fit))
    }

    fn vote(&self, width: usize) -> Vec<Kind> {
        let mut leads = vec![None::<i16>; width];
        for line in self.table_lines().filter(|line| line.cells == width && line.numbers > 0) {
            let filled = self.cells(&line.text).zip(&mut leads);
            for (cell, lead) in filled.filter(|(cell, _)| !cell.text.is_empty()) {
                *lead.get_or_insert(0) += match guess(cell) {
                    Value::Number(_) => 1,
                    Value::Null => 0,
                    Value::Text => -1,
                };
            }
        }
        let kind = |lead| match lead {
            Some(0..) => Kind::Numbers,
            Some(_) => Kind::Text,
            None => Kind::Empty,
        };
        leads.into_iter().map(kind).collect()
    }

    fn without_numbers(&self) -> Option<Error> {
        let last = self.table_lines().last()?;
        Some(Error::BadSource(format!(
            "no row of numbers is found up to line {}, which is {}: if it is one, set delimiter",
            last.number,
            shown(&last.text)
        )))
    }
}

/// The delimiter in a first line such as `sep=;`, which is there for Excel.
fn declared_delimiter(file: &File) -> Result<Option<u8>> {
    let mut line = Vec::new();
    if Records::new(file, b',')?.read(&mut line).is_err() {
        return Ok(None);
    }
    Ok(match line[..] {
        [s, e, p, b'=', mark] | [b'"', s, e, p, b'=', mark, b'"'] => {
            ([s, e, p].eq_ignore_ascii_case(b"sep") && can_delimit(mark)).then_some(mark)
        }
        _ => None,
    })
}

pub fn can_delimit(byte: u8) -> bool {
    byte.is_ascii() && !byte.is_ascii_alphanumeric() && !b"\0\n\r\"+-.".contains(&byte)
}
