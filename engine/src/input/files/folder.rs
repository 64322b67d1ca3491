//! The files under a folder.

use std::path::{Path, PathBuf};
use std::{fs, io};

use ahash::AHashSet;

use super::select::Member;
use crate::error::{Error, Result};

/// Each file and where it is. It passes over hidden entries, and follows links to each folder once.
pub fn list(folder: &Path) -> Result<Vec<(Member, PathBuf)>> {
    let mut walk = Walk::default();
    walk.enter(folder, "")?;
    // Links come last, so that a folder which can be reached without one is known by its own path.
    let mut followed = 0;
    while let Some((link, prefix)) = walk.links.get(followed).cloned() {
        walk.enter(&link, &prefix)?;
        followed += 1;
    }
    Ok(walk.files)
}

#[derive(Default)]
struct Walk {
    seen: AHashSet<PathBuf>,
    /// Links to folders, each with the start of its members' paths.
    links: Vec<(PathBuf, String)>,
    files: Vec<(Member, PathBuf)>,
}

impl Walk {
    fn enter(&mut self, folder: &Path, prefix: &str) -> Result<()> {
        let failed = |cause| Error::io(folder.display(), &cause);
        if !self.seen.insert(folder.canonicalize().map_err(failed)?) {
            return Ok(());
        }
        let mut entries = fs::read_dir(folder).and_then(Iterator::collect::<io::Result<Vec<_>>>).map_err(failed)?;
        entries.retain(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
        entries.sort_by_cached_key(fs::DirEntry::file_name);
        for entry in entries {
            let (place, path) = (entry.path(), format!("{prefix}{}", entry.file_name().to_string_lossy()));
            let is_link = entry.file_type().map_err(failed)?.is_symlink();
            match fs::metadata(&place).ok() {
                Some(found) if found.is_dir() && is_link => self.links.push((place, path + "/")),
                Some(found) if found.is_dir() => self.enter(&place, &(path + "/"))?,
                found => {
                    let size = found.map_or(0, |found| found.len());
                    self.files.push((Member { path, size, is_link }, place));
                }
            }
        }
        Ok(())
    }
}
