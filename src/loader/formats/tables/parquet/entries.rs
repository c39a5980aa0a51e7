//! A run of pages as a sequence of entries, each a value or a null.
//!
//! An entry's repetition level is the depth at which it starts something new, so 0 starts a row.
//! Its definition level says how much of the way to a value is there.

use std::sync::Arc;

use parquet::basic::Encoding;

use super::super::extent::Extent;
use super::super::guard::damaged;
use super::footer::Chunk;
use super::hybrid::Hybrid;
use super::page::{Buffer, Kind, Page, Pool, section};
use super::schema::Leaf;
use super::values::Values;
use crate::error::{Error, Result, ensure};

/// The entries whose levels are decoded at once. A few bytes of a page may stand for billions.
const WINDOW: usize = 4096;

pub struct Entries {
    pub leaf: Arc<Leaf>,
    chunk: Chunk,
    pool: Pool,
    /// The pages after the open one.
    pages: Extent,
    /// Where the page that was last touched starts in the file.
    page_start: u64,
    open: Option<OpenPage>,
    dictionary: Option<Buffer>,
    /// The window's repetition and definition levels, and how many of them have been passed.
    levels: [Vec<u8>; 2],
    passed: usize,
}

struct OpenPage {
    buffer: Buffer,
    /// `None` where a level can only be 0.
    levels: [Option<Hybrid>; 2],
    values: Values,
    /// The entries after the window.
    left: usize,
}

impl Entries {
    /// `pages` is a run of the chunk's. Nothing is read yet.
    pub fn new(leaf: Arc<Leaf>, chunk: Chunk, pages: Extent, pool: Pool) -> Self {
        let (page_start, levels) = (pages.start(), Default::default());
        Self {
            leaf,
            chunk,
            pool,
            pages,
            page_start,
            open: None,
            dictionary: None,
            levels,
            passed: 0,
        }
    }

    /// The repetition and definition levels of some next entries. They are empty at the end.
    pub fn peek(&mut self) -> Result<[&[u8]; 2]> {
        if self.passed == self.levels[0].len() {
            self.refill().map_err(|error| self.place(error))?;
        }
        Ok(self.levels.each_ref().map(|levels| &levels[self.passed..]))
    }

    /// Passes entries that `peek` showed, and leaves their values.
    pub fn pass(&mut self, count: usize) {
        self.passed += count;
    }

    /// Passes entries that `peek` showed to be values, and fills `into` with them.
    pub fn read(&mut self, into: &mut [u8]) -> Result<()> {
        self.pass(into.len() / self.leaf.size);
        self.decode(into).map_err(|error| self.place(error))
    }

    pub fn place(&self, error: Error) -> Error {
        error.within(format!("the page at byte {}", self.page_start))
    }

    fn decode(&mut self, into: &mut [u8]) -> Result<()> {
        let open = self.open.as_mut().expect("entries were shown");
        if matches!(open.values, Values::Indices(..)) && self.dictionary.is_none() {
            let first = Page::take(&mut self.chunk.pages.clone())?;
            let is_plain = [Encoding::PLAIN, Encoding::PLAIN_DICTIONARY].map(|known| known as u32);
            if first.kind != Kind::Dictionary || !is_plain.contains(&first.encoding) {
                return Err(damaged("its dictionary is missing"));
            }
            self.dictionary = Some(first.load(self.chunk.codec, &self.pool)?);
        }
        let dictionary = self.dictionary.as_ref().map_or(&[][..], |buffer| &buffer.bytes);
        open.values.read(&open.buffer.bytes, dictionary, self.leaf.size, into)
    }

    fn refill(&mut self) -> Result<()> {
        self.open.take_if(|open| open.left == 0);
        while self.open.is_none() && self.pages.length() > 0 {
            self.page_start = self.pages.start();
            let page = Page::take(&mut self.pages)?;
            self.open = (page.entries > 0).then(|| self.open_page(&page)).transpose()?;
        }
        let count = self.open.as_ref().map_or(0, |open| open.left.min(WINDOW));
        self.levels.iter_mut().for_each(|levels| levels.resize(count, 0));
        self.passed = 0;
        let Some(open) = &mut self.open else { return Ok(()) };
        open.left -= count;
        for (runs, levels) in open.levels.iter_mut().zip(&mut self.levels) {
            if let Some(runs) = runs {
                runs.read(&open.buffer.bytes, levels, |level| level as u8)?;
            }
        }
        let highest = self.levels.each_ref().map(|levels| levels.iter().fold(0, |a, &b| a.max(b)));
        if highest.into_iter().zip(self.leaf.highest_levels()).any(|(found, most)| found > most) {
            return Err(damaged("a level is deeper than the schema"));
        }
        Ok(())
    }

    fn open_page(&self, page: &Page) -> Result<OpenPage> {
        let buffer = page.load(self.chunk.codec, &self.pool)?;
        let (mut levels, mut start) = ([None, None], 0);
        for (which, highest) in self.leaf.highest_levels().into_iter().enumerate() {
            let length = match page.kind {
                Kind::DataV2 { level_bytes } => Some(level_bytes[which]),
                Kind::DataV1 { level_encodings } if highest > 0 => {
                    let is_rle = level_encodings[which] == Encoding::RLE as u32;
                    ensure!(Unsupported: is_rle, "only levels in the encoding RLE are read");
                    None
                }
                _ => Some(0),
            };
            let runs = section(&buffer.bytes, start, length)?;
            start = runs.end;
            levels[which] = highest.checked_ilog2().map(|log| Hybrid::new(runs, log as usize + 1));
        }
        let values =
            Values::new(&buffer.bytes, start, page.entries as u32, page.encoding, &self.leaf)?;
        Ok(OpenPage { buffer, levels, values, left: page.entries as usize })
    }
}

/// How many of `levels` are `level`, from the start.
pub fn leading(levels: &[u8], level: u8) -> usize {
    // Whole blocks are compared without a branch, which vectorises.
    let is_same =
        |block: &&[u8; 32]| block.iter().fold(true, |same, &found| same & (found == level));
    let start = 32 * levels.as_chunks().0.iter().take_while(is_same).count();
    start + levels[start..].iter().take_while(|&&found| found == level).count()
}
