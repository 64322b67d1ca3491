//! Output files that are written whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::write::GzEncoder;
use tempfile::NamedTempFile;

use crate::error::{Error, ErrorKind, Result};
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
        check_destination(path)?;
        let fill = |file: &File| {
            let mut out = BufWriter::with_capacity(1 << 16, Watched { file, runtime });
            if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz")) {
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

/// Formats that are not text, and that podfit does not write.
const OTHER_FORMATS: [&str; 22] = [
    "xlsx", "xlsm", "xlsb", "xls", "ods", "numbers", "docx", "pptx", "pdf", "png", "jpg", "zip", "tar", "tgz", "zst",
    "bz2", "xz", "arrow", "feather", "sqlite", "pkl", "pickle",
];

/// In lower case, and under any `.gz`.
pub(crate) fn extension(path: &Path) -> Option<String> {
    let name = path.file_name()?.to_string_lossy().to_lowercase();
    Some(name.trim_end_matches(".gz").rsplit_once('.')?.1.to_owned())
}

/// Refuses a name that promises another program's format, and a read-only file, which a rename would replace.
pub(crate) fn check_destination(path: &Path) -> Result<()> {
    if let Some(name) = extension(path).filter(|name| OTHER_FORMATS.contains(&name.as_str())) {
        return Err(Error::usage(format!("podfit writes no .{name} files; use .csv, .json or .parquet"))
            .in_file(path.display()));
    }
    match fs::metadata(path) {
        Ok(file) if file.is_file() && file.permissions().readonly() => {
            Err(Error::new(ErrorKind::Io, "is read-only").in_file(path.display()))
        }
        _ => Ok(()),
    }
}

const STAGE: &str = "writing";

fn stage(path: &Path, fill: impl FnOnce(&File) -> io::Result<()>) -> io::Result<Option<(NamedTempFile, PathBuf)>> {
    let existing = fs::metadata(path).ok();
    // Such a name stands for a file that is open already, and that others go on writing to.
    let is_descriptor = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"].iter().any(|name| path.starts_with(name));
    if existing.as_ref().is_some_and(|metadata| !metadata.is_file() || is_descriptor) {
        return fill(&File::options().append(true).open(path)?).map(|()| None);
    }
    // A rename asks only the folder's leave.
    existing.iter().try_for_each(|_| File::options().append(true).open(path).map(drop))?;
    // A symbolic link stays, and the file that it points to is replaced.
    let destination = fs::canonicalize(path).or_else(|_| {
        let target = fs::read_link(path).map(|target| path.with_file_name("").join(target));
        std::path::absolute(target.as_deref().unwrap_or(path))
    })?;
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
