//! Seeded damage to files. `RADDLE_MUTATE_SECONDS` makes each test go on for that long, and
//! `RADDLE_MUTATE_SEED` gives it other cases.

use std::collections::HashSet;
use std::fs::File;
use std::io::Seek;
use std::os::unix::fs::FileExt;
use std::time::{Duration, Instant};

use super::{file_with, peak_bytes, visit_rows};
use crate::error::{Error, Result};
use crate::loader::source::Source;
use crate::unwind;

const QUICK_CASES: u64 = 2000;
/// The most that reading a damaged sample may take from the heap.
const HEAP_BYTES: usize = 256 << 20;
/// A small file may rightly hold more than this, by repeating values. The rest is not read.
const READ_BYTES: usize = 1 << 20;

/// Cuts and corrupts `samples`, which must be good files. Each case must give rows or an error,
/// without a panic and in bounded memory. A case that gives a new kind of message is mutated further.
pub fn cut_and_corrupt(samples: &[Vec<u8>], open: impl Fn(File) -> Result<Box<dyn Source>>) {
    let setting = |name| std::env::var(name).map_or(0, |text| text.parse().unwrap());
    let deadline = Instant::now() + Duration::from_secs(setting("RADDLE_MUTATE_SECONDS"));
    let mut random = Random(setting("RADDLE_MUTATE_SEED"));
    let mut file = file_with(&[]);
    let mut slowest = Duration::ZERO;
    let mut attempt = |bytes: &[u8]| {
        file.write_all_at(bytes, 0).unwrap();
        file.set_len(bytes.len() as u64).unwrap();
        file.rewind().unwrap();
        let start = Instant::now();
        let read = || read_some(open(file.try_clone().unwrap())?);
        let (outcome, peak) = peak_bytes(|| unwind::catch(read));
        slowest = slowest.max(start.elapsed());
        if matches!(outcome, Err(Error::Internal(_))) || peak > HEAP_BYTES {
            panic!("{outcome:?} with {peak} bytes of heap, from b\"{}\"", bytes.escape_ascii());
        }
        outcome
    };
    for sample in samples {
        attempt(sample).unwrap();
        for length in (0..sample.len()).step_by(sample.len().div_ceil(256)) {
            let _ = attempt(&sample[..length]);
        }
    }
    let (mut found, mut kinds, mut cases) = (samples.to_vec(), HashSet::new(), 0);
    while cases < QUICK_CASES || Instant::now() < deadline {
        let parents = if random.below(2) == 0 { samples } else { &found };
        let mut bytes = random.pick(parents).clone();
        for _ in 0..1 << random.below(3) {
            let donor = random.pick(samples);
            mutate(&mut bytes, donor, &mut random);
        }
        if let Err(error) = attempt(&bytes)
            && found.len() < 4096
            && kinds.insert(kind_of(&error))
        {
            found.push(bytes);
        }
        cases += 1;
    }
    println!("{cases} cases, {} kinds of message, the slowest in {slowest:?}", kinds.len());
}

fn read_some(mut source: Box<dyn Source>) -> Result<()> {
    let layout = source.layout();
    if layout.width.checked_mul(layout.dtype.size()).unwrap() > READ_BYTES as u64 {
        return Ok(());
    }
    let mut total = 0;
    visit_rows(source.as_mut(), 7, |_, row| {
        total += row.len().max(256);
        total < READ_BYTES
    })
}

/// The message's own words, without its numbers and what it quotes.
fn kind_of(error: &Error) -> String {
    let message = error.to_string();
    let own = message.split('"').step_by(2).flat_map(str::chars);
    own.filter(char::is_ascii_alphabetic).collect()
}

fn mutate(bytes: &mut Vec<u8>, donor: &[u8], random: &mut Random) {
    let at = random.below(bytes.len() + 1);
    let short = 1 + random.below(8);
    let edge = (1_u128 << random.below(65)).wrapping_add(random.below(3) as u128).wrapping_sub(1);
    let from = random.below(donor.len());
    let piece = &donor[from..donor.len().min(from + (1 << random.below(7)))];
    let here = bytes.get(at).copied().unwrap_or(0);
    let (removed, added) = match random.below(12) {
        0 => (1, vec![here ^ (1 << random.below(8))]),
        1 => (1, vec![here.wrapping_add(*random.pick(&[1, 2, 254, 255]))]),
        2 => (1, vec![random.next() as u8]),
        3 => (1, vec![donor[from]]),
        4 => (short, edge.to_le_bytes()[..short].to_vec()),
        5 => (short, vec![*random.pick(&[0, 0xff]); short]),
        6 => (random.below(3), edge.to_string().into_bytes()),
        7 => (short, Vec::new()),
        8 => (piece.len(), piece.to_vec()),
        9 => (0, piece.to_vec()),
        10 => (0, piece.repeat(1 << random.below(8))),
        _ => (bytes.len(), Vec::new()),
    };
    bytes.splice(at..bytes.len().min(at + removed), added);
}

/// SplitMix64.
struct Random(u64);

impl Random {
    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }

    fn below(&mut self, bound: usize) -> usize {
        (self.next() % bound as u64) as usize
    }

    fn pick<'a, T>(&mut self, choices: &'a [T]) -> &'a T {
        &choices[self.below(choices.len())]
    }
}
