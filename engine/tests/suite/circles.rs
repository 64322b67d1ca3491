//! Which files of the engine use which, read from their `use` lines and paths.

use std::collections::{BTreeMap, BTreeSet};

use crate::support::*;

/// Such as `plan::grow::bound`. The crate's root is empty.
pub type Module = String;

struct File {
    /// Each path that it imports or re-exports, by the name that it gets. A glob's is `*`.
    imports: Vec<(String, String)>,
    /// The names of the items that it defines.
    items: BTreeSet<String>,
    /// The paths and bare names in the rest of its code.
    mentions: BTreeSet<String>,
}

impl File {
    fn read(text: &str) -> Self {
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap_or_default();
        let mut file = Self { imports: Vec::new(), items: BTreeSet::new(), mentions: BTreeSet::new() };
        let mut lines = code.lines().map(|line| line.split("//").next().unwrap_or_default());
        while let Some(line) = lines.next() {
            let is_visibility = |word: &&str| matches!(*word, "pub" | "pub(crate)" | "pub(super)");
            match Vec::from_iter(line.split_whitespace().skip_while(is_visibility))[..] {
                ["mod", ..] => continue,
                ["use", ref start @ ..] => {
                    let mut tree = start.join(" ");
                    while !tree.ends_with(';') {
                        tree += lines.next().unwrap().trim();
                    }
                    file.import(&tree);
                    continue;
                }
                ["struct" | "enum" | "trait", name, ..] => file.items.extend(paths_in(name).take(1)),
                ["const", "fn", name, ..] | ["fn" | "const" | "static" | "type", name, ..]
                    if !line.starts_with(' ') =>
                {
                    file.items.extend(paths_in(name).take(1));
                }
                _ => {}
            }
            file.mentions.extend(line.split('"').step_by(2).flat_map(paths_in));
        }
        file
    }

    fn import(&mut self, tree: &str) {
        let mut prefixes = vec![String::new()];
        for piece in tree.split_inclusive(['{', '}', ',', ';']) {
            let (text, mark) = piece.split_at(piece.len() - 1);
            let path = prefixes.last().unwrap().clone() + text.trim();
            if mark == "{" {
                prefixes.push(path);
            } else if !text.trim().is_empty() {
                let path = path.trim_end_matches("::self");
                let (path, name) = path.split_once(" as ").unwrap_or((path, path.rsplit(':').next().unwrap()));
                self.imports.push((name.to_owned(), path.to_owned()));
            }
            prefixes.truncate(prefixes.len() - usize::from(mark == "}"));
        }
    }
}

/// Leaves out fields and methods.
fn paths_in(code: &str) -> impl Iterator<Item = String> {
    let words = code.split(|mark: char| !mark.is_alphanumeric() && !"_:.".contains(mark));
    let words = words.flat_map(|word| word.split("..")).filter_map(|word| word.split('.').next());
    words.map(|word| word.trim_matches(':').to_owned()).filter(|word| !word.is_empty())
}

pub struct Sources(BTreeMap<Module, File>);

impl Sources {
    pub fn new(files: impl IntoIterator<Item = (Module, impl AsRef<str>)>) -> Self {
        Self(files.into_iter().map(|(module, text)| (module, File::read(text.as_ref()))).collect())
    }

    /// Without its tests.
    pub fn of_engine() -> Self {
        let folder = root().join("engine/src");
        Self::new(files_under(&folder).into_iter().filter_map(|path| {
            let name = path.strip_prefix(&folder).unwrap().to_str()?.strip_suffix(".rs")?;
            let parts = Vec::from_iter(name.split('/').filter(|part| !matches!(*part, "mod" | "lib")));
            (!parts.contains(&"tests")).then(|| (parts.join("::"), read(&path)))
        }))
    }

    /// The file that defines what `path` names in `module`. `depth` counts imports, since globs may lead in circles.
    fn resolve(&self, module: &str, path: &str, depth: usize) -> Option<&Module> {
        let (own, file) = self.0.get_key_value(module).filter(|_| depth < 6)?;
        let (first, rest) = path.split_once("::").unwrap_or((path, ""));
        let child = if module.is_empty() { first.to_owned() } else { format!("{module}::{first}") };
        match first {
            "crate" => self.resolve("", rest, depth),
            "super" => self.resolve(module.rsplit_once("::").map_or("", |(parent, _)| parent), rest, depth),
            _ if !rest.is_empty() && self.0.contains_key(&child) => self.resolve(&child, rest, depth),
            _ if file.items.contains(first) => Some(own),
            _ => match file.imports.iter().find(|(name, _)| name == first) {
                Some((_, import)) => self.resolve(module, &path.replacen(first, import, 1), depth + 1),
                None if matches!(first, "std" | "") => None,
                None => (file.imports.iter().filter(|(name, _)| name == "*"))
                    .find_map(|(_, glob)| self.resolve(module, &glob.replace('*', path), depth + 3)),
            },
        }
    }

    /// The other files of its own top-level module that a file uses. To re-export something is not to use it.
    fn used_by(&self, module: &Module) -> BTreeSet<&Module> {
        let used = self.0[module].mentions.iter().filter_map(|path| self.resolve(module, path, 0));
        used.filter(|other| *other != module && other.split(':').next() == module.split(':').next()).collect()
    }

    /// Each use that lies on a circle.
    pub fn circular_uses(&self) -> Vec<(&Module, &Module)> {
        let uses = BTreeMap::from_iter(self.0.keys().map(|module| (module, self.used_by(module))));
        let leads = |from: &Module, to: &Module| {
            let (mut seen, mut next) = (BTreeSet::new(), Vec::from_iter(&uses[from]));
            while let Some(module) = next.pop() {
                next.extend(seen.insert(*module).then(|| &uses[module]).into_iter().flatten());
            }
            seen.contains(to)
        };
        let pairs = uses.iter().flat_map(|(user, used)| used.iter().map(|used| (*user, *used)));
        pairs.filter(|(user, used)| leads(used, user)).collect()
    }
}
