//! Finds the tensors in a pickle's dicts, lists and tuples.

use super::pickle::{Id, Object, Pickle};
use crate::error::{Result, ensure};
use crate::loader::formats::arrays::names::quoted;

const MAX_DEPTH: usize = 32;
/// A container that is shared is searched once for each path to it, so the paths need a limit.
const MAX_PATH_BYTES: usize = 32 << 20;
/// What a path counts as, beyond its text.
const BYTES_A_PATH: usize = 16;

/// Each tensor with its name: the keys and indices that lead to it, joined by dots.
pub fn tensors(pickle: &Pickle) -> Result<Vec<(String, Id)>> {
    let mut search = Search { pickle, path: Vec::new(), path_bytes: 0, found: Vec::new() };
    search.visit(pickle.root)?;
    ensure!(
        BadSource: !search.found.is_empty() || !matches!(pickle.objects[pickle.root], Object::Call { .. }),
        "the file holds an object of {}, which only running it could open: save a tensor, or a dict \
         of them",
        pickle.call(pickle.root).map_or("some class".into(), |(class, _)| quoted(class))
    );
    Ok(search.found)
}

/// Arrays that cannot be read count too, or a tensor beside one would be taken for the only choice.
fn is_array(callee: &str) -> bool {
    let (module, name) = callee.rsplit_once('.').unwrap_or_default();
    module.starts_with("torch.") && name.starts_with("_rebuild_")
        || module.starts_with("numpy.") && matches!(name, "_reconstruct" | "_frombuffer")
}

struct Search<'a> {
    pickle: &'a Pickle,
    path: Vec<String>,
    path_bytes: usize,
    found: Vec<(String, Id)>,
}

impl Search<'_> {
    fn visit(&mut self, id: Id) -> Result<()> {
        let pickle = self.pickle;
        match &pickle.objects[id] {
            Object::List(items) => {
                for (index, &item) in items.iter().enumerate() {
                    self.enter(index.to_string(), item)?;
                }
            }
            Object::Dict(items) => {
                for item in items.chunks(2) {
                    let key = match &pickle.objects[item[0]] {
                        Object::Text(text) => text.to_string(),
                        Object::Integer(number) => number.to_string(),
                        _ => "?".to_owned(),
                    };
                    self.enter(key, item[1])?;
                }
            }
            _ if pickle.call(id).is_some_and(|(callee, _)| is_array(callee)) => {
                let name = self.path.join(".");
                self.path_bytes += name.len();
                self.found.push((name, id));
            }
            _ => {}
        }
        Ok(())
    }

    fn enter(&mut self, key: String, id: Id) -> Result<()> {
        ensure!(
            BadSource: self.path.len() < MAX_DEPTH,
            "the pickle's dicts and lists are nested more than {MAX_DEPTH} deep"
        );
        self.path_bytes += BYTES_A_PATH + key.len();
        ensure!(
            BadSource: self.path_bytes <= MAX_PATH_BYTES,
            "the names of the items in the pickle's dicts and lists pass {MAX_PATH_BYTES} bytes"
        );
        self.path.push(key);
        self.visit(id)?;
        self.path.pop();
        Ok(())
    }
}
