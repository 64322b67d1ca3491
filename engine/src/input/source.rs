//! Where manifests come from, and how their bytes become text.

use std::cell::Cell;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use ahash::AHashSet;
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use crate::error::{Error, ErrorKind, Result};
use crate::model::limits;

/// Manifests to read: YAML or JSON, gzipped or not.
#[derive(Clone)]
pub struct Source {
    path: PathBuf,
    bytes: Option<Arc<[u8]>>,
}

impl Source {
    /// A file, a folder, or `-` for standard input.
    pub fn path(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), bytes: None }
    }

    /// Manifests in memory. Errors call them `name`.
    pub fn bytes(name: impl Into<String>, bytes: impl Into<Arc<[u8]>>) -> Self {
        Self { path: name.into().into(), bytes: Some(bytes.into()) }
    }

    fn is_stdin(&self) -> bool {
        self.bytes.is_none() && self.path.as_os_str() == "-"
    }

    pub(super) fn name(&self) -> String {
        if self.is_stdin() { "standard input".into() } else { self.path.display().to_string() }
    }

    /// `None` for a stream.
    pub(super) fn size(&self) -> Option<usize> {
        match &self.bytes {
            Some(bytes) => Some(bytes.len()),
            None => fs::metadata(&self.path).ok().filter(fs::Metadata::is_file).map(|file| file.len() as usize),
        }
    }

    /// The source itself or, for a folder, the manifests under it in name order.
    pub(super) fn files(&self) -> Result<Vec<Self>> {
        if self.bytes.is_some() || self.is_stdin() || !self.path.is_dir() {
            return Ok(vec![self.clone()]);
        }
        let mut files = Vec::new();
        walk(&self.path, &mut AHashSet::new(), &mut files)?;
        if files.is_empty() {
            return Err(Error::input("the folder holds no .yaml, .yml or .json file").in_file(self.name()));
        }
        Ok(files)
    }

    /// Its name and all its text.
    pub(crate) fn text(&self) -> Result<(String, String)> {
        let mut text = String::new();
        let read = self
            .open(&Rc::default())
            .and_then(|file| file.take(limits::OBJECT_BYTES as u64 + 1).read_to_string(&mut text));
        let size = read.map_err(|cause| read_error(cause).in_file(self.name()))?;
        if size > limits::OBJECT_BYTES {
            Err(super::syntax::too_large().in_file(self.name()))
        } else {
            Ok((self.name(), text))
        }
    }

    /// The text as UTF-8. `consumed` grows by the bytes that are taken from the source itself.
    pub(super) fn open(&self, consumed: &Rc<Cell<usize>>) -> io::Result<Box<dyn Read>> {
        Ok(Box::new(decoded(self.unpacked(consumed)?)))
    }

    /// The bytes, gunzipped if need be.
    pub(super) fn unpacked(&self, consumed: &Rc<Cell<usize>>) -> io::Result<Box<dyn Read>> {
        let inner: Box<dyn Read> = match &self.bytes {
            Some(bytes) => Box::new(io::Cursor::new(bytes.clone())),
            None if self.is_stdin() => Box::new(io::stdin()),
            None => Box::new(File::open(&self.path)?),
        };
        let before = consumed.get();
        let mut raw = Counted { inner, consumed: consumed.clone() };
        let mut magic = Vec::new();
        raw.by_ref().take(2).read_to_end(&mut magic)?;
        let is_gzip = magic == [0x1f, 0x8b];
        let raw = io::Cursor::new(magic).chain(raw);
        Ok(match is_gzip {
            true => Box::new(Gunzip { inner: MultiGzDecoder::new(raw), consumed: consumed.clone(), before, out: 0 }),
            false => Box::new(raw),
        })
    }
}

/// Turns UTF-16 into UTF-8, and drops a byte order mark.
pub(super) fn decoded(bytes: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}

/// Unwraps an error of ours that had to pass through a reader.
pub(super) fn read_error(cause: io::Error) -> Error {
    cause.downcast().unwrap_or_else(|cause| Error::new(ErrorKind::Io, cause.to_string()))
}

impl<P: AsRef<Path>> From<P> for Source {
    fn from(path: P) -> Self {
        Self::path(path.as_ref())
    }
}

/// Leaves out the bytes, which may hold secrets.
impl std::fmt::Debug for Source {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Source").field(&self.path).finish()
    }
}

/// Passes over hidden entries, and follows links to each folder once.
fn walk(folder: &Path, seen: &mut AHashSet<PathBuf>, files: &mut Vec<Source>) -> Result<()> {
    let failed = |cause| Error::io(folder.display(), &cause);
    if !seen.insert(folder.canonicalize().map_err(failed)?) {
        return Ok(());
    }
    let mut entries = fs::read_dir(folder).and_then(Iterator::collect::<io::Result<Vec<_>>>).map_err(failed)?;
    entries.sort_by_cached_key(fs::DirEntry::file_name);
    for entry in entries {
        let name = entry.file_name().to_string_lossy().to_lowercase();
        let extension = name.trim_end_matches(".gz").rsplit_once('.').map(|(_, extension)| extension);
        if name.starts_with('.') {
            continue;
        } else if entry.path().is_dir() {
            walk(&entry.path(), seen, files)?;
        } else if matches!(extension, Some("yaml" | "yml" | "json" | "jsonl" | "ndjson")) {
            files.push(Source::path(entry.path()));
        }
    }
    Ok(())
}

struct Counted {
    inner: Box<dyn Read>,
    consumed: Rc<Cell<usize>>,
}

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.inner.read(buffer).inspect(|read| self.consumed.update(|consumed| consumed + read))
    }
}

/// Dumps of near-identical pods shrink about 100 times, and gzip can do 1,000.
const GZIP_RATIO: usize = 250;
/// So little does no harm at any ratio.
const GZIP_ALLOWANCE: usize = 16 << 20;

struct Gunzip<R> {
    inner: MultiGzDecoder<R>,
    consumed: Rc<Cell<usize>>,
    before: usize,
    out: usize,
}

impl<R: Read> Read for Gunzip<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let damaged = |cause| io::Error::other(Error::input(format!("the gzip data is damaged or cut short: {cause}")));
        let read = self.inner.read(buffer).map_err(damaged)?;
        self.out += read;
        if self.out > GZIP_ALLOWANCE.max(GZIP_RATIO * (self.consumed.get() - self.before)) {
            let message =
                format!("past the limit for gzip, which may expand {GZIP_RATIO} times; unpack it if it is sound");
            return Err(io::Error::other(Error::limit(message)));
        }
        Ok(read)
    }
}
