//! The form before PyTorch 1.6: a signature, a version, facts about the machine, the object and the
//! storages' keys, each a pickle. Then comes each storage, after its count of elements.

use std::collections::HashMap;
use std::ops::Range;

use super::pickle::Pickle;
use super::tensor::Storage;
use super::{Container, missing_storage};
use crate::error::{Result, ensure};
use crate::loader::formats::arrays::bad;
use crate::loader::formats::arrays::input::Input;
use crate::loader::formats::arrays::names::quoted;

/// The first pickle's one number, and its end.
pub const SIGNATURE: &[u8] = b"\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19.";
const VERSION: u64 = 1001;

pub struct Legacy {
    input: Input,
    pickle: Pickle,
    keys: Pickle,
    /// Where the storages start.
    start: u64,
}

impl Legacy {
    pub fn read(input: &Input) -> Result<Self> {
        let mut cursor = input.cursor();
        // From protocol 4 on, a frame's length comes first.
        let framing = if cursor.take(2)?[1] >= 4 { 9 } else { 0 };
        let length = framing + SIGNATURE.len() as u64;
        ensure!(
            BadSource: cursor.take(length.min(cursor.left()))?.ends_with(SIGNATURE),
            "the file is a pickle that torch.save did not write, and pickles are never run"
        );
        let version = Pickle::read(&mut cursor).map(|pickle| pickle.count(pickle.root))?;
        ensure!(BadSource: version == Some(VERSION), "the file's version is not {VERSION}");
        ensure!(
            BadSource: Pickle::read(&mut cursor).map(|facts| facts.has_flag(facts.root, "little_endian"))?,
            "the file has the form before PyTorch 1.6, and is not little-endian: save it again"
        );
        let (pickle, keys) = (Pickle::read(&mut cursor)?, Pickle::read(&mut cursor)?);
        Ok(Self { input: input.clone(), pickle, keys, start: cursor.position() })
    }
}

impl Container for Legacy {
    fn pickle(&self) -> &Pickle {
        &self.pickle
    }

    fn is_big_endian(&self) -> bool {
        false
    }

    fn storage(&self, wanted: &str) -> Result<Range<u64>> {
        let storages =
            (0..self.pickle.objects.len()).filter_map(|id| Storage::of(&self.pickle, id));
        let storages: HashMap<_, _> = storages.map(|storage| (storage.key, storage)).collect();
        let mut cursor = self.input.cursor_in(self.start..self.input.length);
        let mut found = None;
        for &key in self.keys.list(self.keys.root).unwrap_or_default() {
            let storage = self.keys.text(key).and_then(|key| storages.get(key));
            let storage =
                storage.ok_or_else(|| bad("the file lists a storage that nothing uses"))?;
            let elements = cursor.number(8)?;
            ensure!(
                BadSource: elements == storage.elements,
                "the pickle claims {} values for storage {}, but it has {elements}",
                storage.elements, quoted(storage.key)
            );
            let bytes = cursor.skip(storage.bytes()?)?;
            if storage.key == wanted {
                found = Some(bytes);
            }
        }
        let found = found.ok_or_else(|| missing_storage(wanted))?;
        ensure!(
            BadSource: cursor.left() == 0,
            "the file goes on past its last storage, which ends at byte {}", cursor.position()
        );
        Ok(found)
    }
}
