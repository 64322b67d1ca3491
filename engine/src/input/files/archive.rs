//! Tar and zip files, read as streams. Nothing is written to disk, so a member's path is only ever a name.

use std::cell::Cell;
use std::fmt::Display;
use std::io::{self, BufReader, Read};

use flate2::bufread::MultiGzDecoder;
use zip::ZipArchive;

use super::format::{Format, is_tar_header};
use super::select::Member;
use crate::error::{Error, Result};
use crate::input::source::{self, Consumed, Expansion, Source, read_error};

/// An archive is read twice, so one from a pipe has to be kept.
const PIPED_BYTES: u64 = 1 << 30;
const MEMBERS: usize = 2_000_000;
/// Of all members together.
const NAME_BYTES: usize = 256 << 20;
const PATH_BYTES: usize = 4096;
const BLOCK_BYTES: u64 = 512;
/// The headers before one member of a tar file, which the library holds in memory.
const HEADER_BYTES: u64 = 1 << 20;

pub struct Archive {
    format: Format,
    /// One that can be opened again.
    source: Source,
}

/// Takes a member's position and its bytes, and says whether to go on.
type Visit<'a> = dyn FnMut(usize, &mut dyn Read) -> Result<bool> + 'a;

impl Archive {
    /// `bytes` are those of `source`, which has been opened once.
    pub fn new(format: Format, source: &Source, bytes: impl Read) -> Result<Self> {
        if source.size().is_some() {
            return Ok(Self { format, source: source.clone() });
        }
        let mut kept = Vec::new();
        if bytes.take(PIPED_BYTES + 1).read_to_end(&mut kept).map_err(read_error)? as u64 > PIPED_BYTES {
            return Err(Error::limit("past the limit of 1 GiB for an archive from a pipe; give it as a file"));
        }
        Ok(Self { format, source: Source::bytes(source.name(), kept) })
    }

    /// A fresh count towards the limit on what is unpacked.
    pub fn expansion(&self) -> Expansion {
        Expansion::of(Consumed::new(self.source.size().unwrap_or(0).into()))
    }

    /// Its files and links, in the order in which they are stored.
    pub fn list(&self, progress: &mut dyn FnMut() -> Result<()>) -> Result<Vec<Member>> {
        let (mut members, mut name_bytes) = (Vec::new(), 0);
        self.walk(&Consumed::default(), &mut |member, _| {
            if member.path.len() > PATH_BYTES {
                return Err(Error::limit("past the limit of 4,096 bytes for a path in an archive"));
            }
            name_bytes += member.path.len();
            members.push(member);
            if members.len() > MEMBERS || name_bytes > NAME_BYTES {
                return Err(Error::limit(
                    "past the limit of 2,000,000 files in an archive, or 256 MiB for their names",
                ));
            }
            progress().map(|()| true)
        })?;
        Ok(members)
    }

    /// Goes through the members that [`Self::list`] gives.
    pub fn each(&self, consumed: &Consumed, visit: &mut Visit) -> Result<()> {
        let mut positions = 0..;
        self.walk(consumed, &mut |_, bytes| visit(positions.next().unwrap_or_default(), &mut Sound(bytes)))
    }

    fn walk(&self, consumed: &Consumed, visit: &mut dyn FnMut(Member, &mut dyn Read) -> Result<bool>) -> Result<()> {
        match self.format {
            Format::Tar { is_gzipped } => {
                let bytes = BufReader::with_capacity(64 << 10, self.source.open(consumed).map_err(read_error)?);
                if !is_gzipped {
                    return walk_tar(bytes, None, visit);
                }
                // Gzip has no index, so a member that is passed over is unpacked all the same, and counts.
                let expansion = self.expansion();
                walk_tar(expansion.watch(MultiGzDecoder::new(bytes)), Some(&expansion), visit)
            }
            Format::Zip => walk_zip(self.source.seekable().map_err(read_error)?, consumed, visit),
        }
    }
}

fn walk_tar(
    bytes: impl Read,
    expansion: Option<&Expansion>,
    visit: &mut dyn FnMut(Member, &mut dyn Read) -> Result<bool>,
) -> Result<()> {
    let allowed = Cell::new(HEADER_BYTES);
    let mut archive = tar::Archive::new(Rationed { bytes, allowed: &allowed });
    for entry in archive.entries().map_err(unsound)? {
        let mut entry = entry.map_err(unsound)?;
        let (kind, size) = (entry.header().entry_type(), entry.size());
        allowed.set(size.saturating_add(HEADER_BYTES));
        let path = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        if let Some(expansion) = expansion {
            // The holes of a sparse file are not stored.
            let stored = if kind.is_gnu_sparse() { entry.header().entry_size().map_err(unsound)? } else { size };
            let end = entry.raw_file_position().saturating_add(stored);
            expansion.check(end).map_err(|error| error.in_object(format_args!("{path:.200}")))?;
        }
        let is_link = kind.is_symlink() || kind.is_hard_link();
        let is_member = kind.is_file() || kind.is_contiguous() || kind.is_gnu_sparse() || is_link;
        if is_member && !visit(Member { path, size, is_link }, &mut entry)? {
            return Ok(());
        }
    }
    allowed.set(u64::MAX);
    check_end(archive.into_inner())
}

/// The library stops at the first empty block, or between two members. Reading on also has gzip check its sum.
fn check_end(mut rest: impl Read) -> Result<()> {
    let (mut block, mut has_end) = (Vec::new(), false);
    loop {
        block.clear();
        match rest.by_ref().take(BLOCK_BYTES).read_to_end(&mut block) {
            Ok(0) => return if has_end { Ok(()) } else { Err(damaged("its end is missing")) },
            Ok(_) if is_tar_header(&block) => {
                return Err(Error::input("is several archives joined end to end; give each on its own"));
            }
            Ok(_) => has_end = true,
            // BSD's tar pads what it writes to a pipe, behind the gzip data.
            Err(cause) if cause.to_string() == "invalid gzip header" => return Ok(()),
            Err(cause) => return Err(unsound(cause)),
        }
    }
}

fn walk_zip(
    bytes: Box<dyn source::Seekable>,
    consumed: &Consumed,
    visit: &mut dyn FnMut(Member, &mut dyn Read) -> Result<bool>,
) -> Result<()> {
    let mut archive = ZipArchive::new(bytes).map_err(damaged)?;
    for index in 0..archive.len() {
        let mut file = archive.by_index(index).map_err(|cause| match cause {
            zip::result::ZipError::Io(_) | zip::result::ZipError::InvalidArchive(_) => damaged(cause),
            _ => Error::input(format!("unpack it first, as it has a password or is not deflated: {cause}")),
        })?;
        consumed.update(|consumed| consumed.saturating_add(file.compressed_size() as usize));
        // Some programs on Windows store their own separator.
        let path = String::from_utf8_lossy(file.name_raw()).replace('\\', "/");
        if !path.ends_with('/') && !visit(Member { path, size: file.size(), is_link: file.is_symlink() }, &mut file)? {
            break;
        }
    }
    Ok(())
}

fn damaged(cause: impl Display) -> Error {
    Error::input(format!("the archive is damaged or cut short: {cause}"))
}

fn unsound(cause: io::Error) -> Error {
    cause.downcast().unwrap_or_else(damaged)
}

/// A member's bytes, where a failure to read them is the archive's fault.
struct Sound<R>(R);

impl<R: Read> Read for Sound<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).map_err(|cause| io::Error::other(unsound(cause)))
    }
}

/// Fails once more has been read than is `allowed`.
struct Rationed<'a, R> {
    bytes: R,
    allowed: &'a Cell<u64>,
}

impl<R: Read> Read for Rationed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.bytes.read(buffer)?;
        let too_long =
            || io::Error::other(Error::limit("past the limit of 1 MiB for the header of a file in an archive"));
        self.allowed.set(self.allowed.get().checked_sub(read as u64).ok_or_else(too_long)?);
        Ok(read)
    }
}
