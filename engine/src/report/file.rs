//! Output files that are written whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::write::GzEncoder;
use tempfile::NamedTempFile;

use crate::error::{Error, Result};
use crate::runtime::Runtime;

/// Where bytes go. The Parquet writer wants one that can change threads.
pub(crate) type Sink<'a> = dyn Write + Send + 'a;

/// A file that is complete under a temporary name. Dropping it leaves its destination as it was.
#[must_use = "the file is discarded unless it is committed"]
pub(crate) struct StagedFile {
    /// As the caller named it.
    path: PathBuf,
    /// With the file that it replaces. `None` if that is a device or a pipe, which is written directly.
    temporary: Option<(NamedTempFile, PathBuf)>,
}

impl StagedFile {
    pub fn write(path: &Path, runtime: &Runtime, write: impl FnOnce(&mut Sink<'_>) -> io::Result<()>) -> Result<Self> {
        let fill = |file: &File| {
            let mut out = BufWriter::with_capacity(1 << 16, Watched { file, runtime });
            if path.extension().is_some_and(|extension| extension == "gz") {
                let mut zipped = BufWriter::with_capacity(1 << 16, GzEncoder::new(&mut out, Compression::fast()));
                write(&mut zipped)?;
                zipped.into_inner()?.finish()?;
            } else {
                write(&mut out)?;
            }
            out.flush()
        };
        let temporary = stage(path, fill);
        runtime.progress(STAGE, 0, 0)?;
        Ok(Self { path: path.to_owned(), temporary: temporary.map_err(|cause| Error::io(path.display(), &cause))? })
    }

    pub fn commit(self) -> Result<()> {
        let Some((temporary, destination)) = self.temporary else { return Ok(()) };
        temporary.persist(destination).map(drop).map_err(|failure| Error::io(self.path.display(), &failure.error))
    }
}

const STAGE: &str = "writing";

fn stage(path: &Path, fill: impl FnOnce(&File) -> io::Result<()>) -> io::Result<Option<(NamedTempFile, PathBuf)>> {
    let existing = fs::metadata(path).ok();
    if existing.as_ref().is_some_and(|metadata| !metadata.is_file()) {
        return fill(&File::create(path)?).map(|()| None);
    }
    // A symbolic link stays, and the file that it points to is replaced.
    let destination = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let folder = destination.parent().unwrap_or(&destination);
    let temporary = tempfile::Builder::new().prefix(".podfit-").make_in(folder, |path| File::create_new(path))?;
    if let Some(metadata) = existing {
        temporary.as_file().set_permissions(metadata.permissions())?;
    }
    fill(temporary.as_file())?;
    temporary.as_file().sync_data()?;
    Ok(Some((temporary, destination)))
}

/// A file whose writing the monitor can stop.
struct Watched<'a> {
    file: &'a File,
    runtime: &'a Runtime,
}

impl Write for Watched<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.runtime.progress(STAGE, 0, 0).map_err(io::Error::other)?;
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::{ErrorKind, Monitor};

    struct Stop;

    impl Monitor for Stop {
        fn progress(&self, _: &str, _: u64, _: u64) -> bool {
            false
        }
    }

    #[test]
    fn a_failed_or_interrupted_write_leaves_the_folder_as_it_was() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("out.json");
        let (calm, stopped) = (Runtime::default(), Runtime { monitor: Some(Arc::new(Stop)), ..Runtime::default() });
        StagedFile::write(&path, &calm, |out| out.write_all(b"old")).unwrap().commit().unwrap();

        let full =
            StagedFile::write(&path, &calm, |out| out.write_all(b"half").and(Err(io::ErrorKind::StorageFull.into())));
        assert_eq!(full.err().map(|error| error.kind()), Some(ErrorKind::Io));
        let interrupted = StagedFile::write(&path, &stopped, |out| out.write_all(b"new"));
        assert_eq!(interrupted.err().map(|error| error.kind()), Some(ErrorKind::Interrupted));
        drop(StagedFile::write(&path, &calm, |out| out.write_all(b"never committed")));

        assert_eq!(fs::read(&path).unwrap(), b"old");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }

    #[cfg(unix)]
    #[test]
    fn a_link_and_its_targets_permissions_are_kept() {
        use std::os::unix::fs::{PermissionsExt, symlink};
        let folder = tempfile::tempdir().unwrap();
        let (target, link) = (folder.path().join("target"), folder.path().join("link"));
        fs::write(&target, "old").unwrap();
        fs::set_permissions(&target, fs::Permissions::from_mode(0o640)).unwrap();
        symlink(&target, &link).unwrap();

        StagedFile::write(&link, &Runtime::default(), |out| out.write_all(b"new")).unwrap().commit().unwrap();

        assert!(link.is_symlink());
        assert_eq!(fs::read(&target).unwrap(), b"new");
        assert_eq!(fs::metadata(&target).unwrap().permissions().mode() & 0o777, 0o640);
    }
}
