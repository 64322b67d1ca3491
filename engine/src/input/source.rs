//! Where manifests come from, and how their bytes become text.

use std::cell::Cell;
use std::fs::{self, File};
use std::io::{self, BufReader, Read, Seek};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use crate::error::{Error, ErrorKind, Result};
use crate::model::limits;

pub(super) const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

/// A count of the bytes that have been taken from sources, as they are stored.
pub(super) type Consumed = Rc<Cell<usize>>;

/// Manifests to read: YAML or JSON, gzipped or not, or a tar or zip archive of them.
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
            None if self.is_stdin() => None,
            None => fs::metadata(&self.path).ok().filter(fs::Metadata::is_file).map(|file| file.len() as usize),
        }
    }

    /// Its path, if it is a folder.
    pub(super) fn folder(&self) -> Option<&Path> {
        (self.bytes.is_none() && !self.is_stdin() && self.path.is_dir()).then_some(&self.path)
    }

    /// Its name and all its text. A comment in another encoding does no harm, and a damaged name matches nothing.
    pub(crate) fn text(&self) -> Result<(String, String)> {
        let mut text = Vec::new();
        let read = self
            .unpacked(&Rc::default())
            .and_then(|file| decoded(file).take(limits::OBJECT_BYTES as u64 + 1).read_to_end(&mut text));
        let size = read.map_err(|cause| read_error(cause).in_file(self.name()))?;
        if size > limits::OBJECT_BYTES {
            Err(super::syntax::too_large().in_file(self.name()))
        } else {
            Ok((self.name(), String::from_utf8_lossy(&text).into_owned()))
        }
    }

    /// The bytes, gunzipped if need be.
    pub(super) fn unpacked(&self, consumed: &Consumed) -> io::Result<Box<dyn Read>> {
        gunzipped(self.open(consumed)?)
    }

    /// The bytes as they are stored.
    pub(super) fn open(&self, consumed: &Consumed) -> io::Result<Box<dyn Read>> {
        let inner: Box<dyn Read> = if self.is_stdin() { Box::new(io::stdin()) } else { self.seekable()? };
        Ok(Box::new(Counted { inner, consumed: consumed.clone() }))
    }

    /// Not for standard input.
    pub(super) fn seekable(&self) -> io::Result<Box<dyn Seekable>> {
        Ok(match &self.bytes {
            Some(bytes) => Box::new(io::Cursor::new(bytes.clone())),
            None => Box::new(BufReader::new(File::open(&self.path)?)),
        })
    }
}

pub(super) trait Seekable: Read + Seek {}

impl<T: Read + Seek> Seekable for T {}

/// The first `length` bytes, and then all of them.
pub(super) fn peek<R: Read>(mut bytes: R, length: u64) -> io::Result<(Vec<u8>, impl Read + use<R>)> {
    let mut head = Vec::with_capacity(length as usize);
    bytes.by_ref().take(length).read_to_end(&mut head)?;
    Ok((head.clone(), io::Cursor::new(head).chain(bytes)))
}

/// Leaves bytes that are not gzipped as they are.
pub(super) fn gunzipped<'a>(bytes: impl Read + 'a) -> io::Result<Box<dyn Read + 'a>> {
    let (magic, inner) = peek(bytes, 2)?;
    if magic != GZIP_MAGIC {
        return Ok(Box::new(inner));
    }
    let consumed = Consumed::default();
    let packed = Counted { inner, consumed: consumed.clone() };
    Ok(Box::new(Expansion::of(consumed).watch(Gunzip(MultiGzDecoder::new(packed)))))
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

struct Counted<R> {
    inner: R,
    consumed: Consumed,
}

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.inner.read(buffer).inspect(|read| self.consumed.update(|consumed| consumed + read))
    }
}

struct Gunzip<R>(MultiGzDecoder<R>);

impl<R: Read> Read for Gunzip<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let damaged = |cause| io::Error::other(Error::input(format!("the gzip data is damaged or cut short: {cause}")));
        self.0.read(buffer).map_err(damaged)
    }
}

/// The limit on what comes out of a gzip file or an archive.
#[derive(Clone)]
pub(super) struct Expansion {
    packed: Consumed,
    unpacked: Rc<Cell<usize>>,
}

impl Expansion {
    /// Dumps of near-identical pods shrink about 100 times, and gzip can do 1,000.
    const RATIO: usize = 250;
    /// So little does no harm at any ratio.
    const ALLOWANCE: usize = 16 << 20;

    pub fn of(packed: Consumed) -> Self {
        Self { packed, unpacked: Rc::default() }
    }

    /// The same bytes, which fail once they and all others that it watches are past the limit.
    pub fn watch<R: Read>(&self, bytes: R) -> impl Read + use<R> {
        Watched(bytes, self.clone())
    }

    /// Fails if so many bytes are past the limit.
    pub fn check(&self, unpacked: u64) -> Result<()> {
        let ratio = Self::RATIO;
        if unpacked > Self::ALLOWANCE.max(ratio.saturating_mul(self.packed.get())) as u64 {
            let message =
                format!("past the limit for gzip and zip, which may expand {ratio} times; unpack it if it is sound");
            return Err(Error::limit(message));
        }
        Ok(())
    }
}

struct Watched<R>(R, Expansion);

impl<R: Read> Read for Watched<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Self(bytes, expansion) = self;
        let read = bytes.read(buffer)?;
        expansion.unpacked.update(|before| before + read);
        expansion.check(expansion.unpacked.get() as u64).map(|()| read).map_err(io::Error::other)
    }
}
