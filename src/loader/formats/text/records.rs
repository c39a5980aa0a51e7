//! Cuts a file into records: lines, joined where a quoted cell goes on over a line end.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek};

use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};
use memchr::{memchr, memchr3};

use super::cells::{Cells, Quotes};
use crate::error::{Result, ensure};
use crate::loader::formats::unreadable;

pub const RECORD_BYTES: usize = 64 << 20;
const RECORD_LINES: u64 = 1 << 16;
const BUFFER_BYTES: usize = 64 << 10;

pub struct Records {
    input: BufReader<DecodeReaderBytes<File, Vec<u8>>>,
    delimiter: u8,
    lines_read: u64,
    /// The last line ended with CR, so an LF that comes next belongs to it.
    after_return: bool,
}

impl Records {
    /// Starts at the top of the file. It moves the position that all handles of the file share.
    pub fn new(file: &File, delimiter: u8) -> Result<Self> {
        let mut file = file.try_clone().map_err(unreadable)?;
        file.rewind().map_err(unreadable)?;
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file);
        let input = BufReader::with_capacity(BUFFER_BYTES, text);
        Ok(Self { input, delimiter, lines_read: 0, after_return: false })
    }

    /// Replaces `record` with the next, and gives the line it starts on, counted from 1.
    pub fn read(&mut self, record: &mut Vec<u8>) -> Result<Option<u64>> {
        record.clear();
        let first = self.lines_read + 1;
        if !self.append_line(record, first)? {
            return Ok(None);
        }
        let mut unclosed =
            memchr(b'"', record).is_some() && is_unclosed(Cells::new(record, self.delimiter));
        while unclosed {
            ensure!(
                BadSource: self.lines_read + 1 - first < RECORD_LINES,
                "line {first} opens a quote that is not closed within {RECORD_LINES} lines"
            );
            record.push(b'\n');
            let start = record.len();
            let more = self.append_line(record, first)?;
            ensure!(BadSource: more, "line {first} opens a quote that is never closed");
            let cells = Cells::resumed(&record[start..], self.delimiter);
            ensure!(
                BadSource: cells.clone().all(|cell| cell.quotes != Quotes::TextFollows),
                "line {first} opens a quote, and text follows the one that closes it on line {}",
                self.lines_read
            );
            unclosed = is_unclosed(cells);
        }
        Ok(Some(first))
    }

    /// Appends a line without its end, to the record that starts on line `first`. False at the end.
    fn append_line(&mut self, record: &mut Vec<u8>, first: u64) -> Result<bool> {
        let (start, line) = (record.len(), self.lines_read + 1);
        loop {
            let text = self.input.fill_buf().map_err(unreadable)?;
            if std::mem::take(&mut self.after_return) && text.first() == Some(&b'\n') {
                self.input.consume(1);
                continue;
            }
            let length = memchr3(b'\n', b'\r', 0, text).unwrap_or(text.len());
            let end = text.get(length).copied();
            ensure!(
                BadSource: end != Some(0),
                "line {line} holds a zero byte: the file is damaged, or is neither UTF-8 nor \
                 UTF-16 with a byte order mark"
            );
            ensure!(
                BadSource: record.len() + length <= RECORD_BYTES,
                "line {first} {} within {} MiB, the limit for a row",
                if line > first { "opens a quote that is not closed" } else { "does not end" },
                RECORD_BYTES >> 20
            );
            record.extend_from_slice(&text[..length]);
            if text.is_empty() && record.len() == start {
                return Ok(false);
            }
            let is_whole = end.is_some() || text.is_empty();
            self.input.consume(length + usize::from(end.is_some()));
            if is_whole {
                (self.lines_read, self.after_return) = (line, end == Some(b'\r'));
                return Ok(true);
            }
        }
    }
}

fn is_unclosed(cells: Cells) -> bool {
    cells.last().is_some_and(|cell| cell.quotes == Quotes::Unclosed)
}
