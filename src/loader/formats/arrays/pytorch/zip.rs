//! The form since PyTorch 1.6: a zip archive of one folder, whose entries are not compressed.

use std::ops::Range;

use rawzip::{CompressionMethod, FileReader, RECOMMENDED_BUFFER_SIZE, ZipArchive};

use super::pickle::Pickle;
use super::{Container, missing_storage};
use crate::error::{Error, Result, ensure};
use crate::loader::formats::arrays::bad;
use crate::loader::formats::arrays::input::Input;
use crate::loader::formats::arrays::names::quoted;
use crate::loader::formats::unreadable;

pub struct Zip {
    entries: Entries,
    pickle: Pickle,
    is_big_endian: bool,
}

impl Zip {
    pub fn read(input: &Input) -> Result<Self> {
        let entries = Entries::read(input)?;
        let Some(pickle) = entries.find("data.pkl")? else {
            return Err(bad(match entries.first.ends_with(b".npy") {
                true => "the file is an .npz archive: unzip it, and name one of its .npy files",
                false => "the file is a zip archive, but not PyTorch's: it has no data.pkl",
            }));
        };
        let pickle = Pickle::read(&mut input.cursor_in(pickle))?;
        let mut is_big_endian = false;
        if let Some(bytes) = entries.find("byteorder")? {
            let mut cursor = input.cursor_in(bytes);
            let order = cursor.take(cursor.left().min(8))?;
            is_big_endian = order == b"big";
            ensure!(BadSource: is_big_endian || order == b"little", "byteorder is not little or big");
        }
        Ok(Self { entries, pickle, is_big_endian })
    }
}

impl Container for Zip {
    fn pickle(&self) -> &Pickle {
        &self.pickle
    }

    fn is_big_endian(&self) -> bool {
        self.is_big_endian
    }

    fn storage(&self, key: &str) -> Result<Range<u64>> {
        self.entries.find(&format!("data/{key}"))?.ok_or_else(|| missing_storage(key))
    }
}

/// The directory is gone through for each name, so that its size does not matter to memory.
struct Entries {
    archive: ZipArchive<FileReader>,
    length: u64,
    /// The first entry's path, which gives the folder.
    first: Vec<u8>,
}

impl Entries {
    fn read(input: &Input) -> Result<Self> {
        let mut buffer = vec![0; RECOMMENDED_BUFFER_SIZE];
        let file = input.file().try_clone().map_err(unreadable)?;
        let archive = ZipArchive::from_file(file, &mut buffer).map_err(damaged)?;
        let mut entries = archive.entries(&mut buffer);
        let first = entries.next_entry().map_err(damaged)?;
        let first = first.map_or(Vec::new(), |entry| entry.file_path().as_ref().to_vec());
        Ok(Self { archive, length: input.length, first })
    }

    /// Where the folder's entry of this name has its bytes.
    fn find(&self, name: &str) -> Result<Option<Range<u64>>> {
        let folder = self.first.split(|&byte| byte == b'/').next().unwrap_or_default();
        let path = [folder, b"/", name.as_bytes()].concat();
        let name = quoted(name);
        let mut buffer = vec![0; RECOMMENDED_BUFFER_SIZE];
        let mut entries = self.archive.entries(&mut buffer);
        let mut found = None;
        while let Some(entry) = entries.next_entry().map_err(damaged)? {
            if entry.file_path().as_ref() != path {
                continue;
            }
            ensure!(BadSource: found.is_none(), "the zip archive has {name} twice");
            ensure!(
                BadSource: entry.compression_method() == CompressionMethod::STORE
                    && !entry.flags().is_encrypted(),
                "{name} is compressed or encrypted, which torch.save does not do: save it again"
            );
            let body = self.archive.get_entry(entry.wayfinder()).map_err(damaged)?;
            let (start, end) = body.compressed_data_range();
            ensure!(
                BadSource: end <= self.length,
                "{name} claims to end at byte {end}, but the file has {}", self.length
            );
            found = Some(start..end);
        }
        Ok(found)
    }
}

fn damaged(cause: rawzip::Error) -> Error {
    bad(format!("the zip archive is cut short or damaged: {cause}"))
}
