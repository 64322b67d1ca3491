//! Whether a file is an archive, going by its first bytes.

use std::io::Read;

use flate2::read::MultiGzDecoder;

use crate::error::{Error, Result};
use crate::input::source::GZIP_MAGIC;

/// Enough of a file to tell its format, behind any gzip header.
pub const HEAD: u64 = 8 << 10;

const OTHER_FORMATS: [(&[u8], &str); 5] = [
    (b"\xfd7zXZ\0", "xz"),
    (b"BZh91AY", "bzip2"),
    (b"\x28\xb5\x2f\xfd", "zstd"),
    (b"7z\xbc\xaf", "7-Zip"),
    (b"Rar!\x1a", "RAR"),
];

#[derive(Clone, Copy)]
pub enum Format {
    Tar { is_gzipped: bool },
    Zip,
}

impl Format {
    /// `None` for what is no archive.
    pub fn of(head: &[u8]) -> Result<Option<Self>> {
        if let Some((_, format)) = OTHER_FORMATS.iter().find(|(magic, _)| head.starts_with(magic)) {
            return Err(Error::input(format!("is packed with {format}; unpack it, or pack it with gzip or zip")));
        }
        if head.starts_with(b"PK\x03\x04") || head.starts_with(b"PK\x05\x06") {
            return Ok(Some(Self::Zip));
        }
        let (is_gzipped, mut start) = (head.starts_with(&GZIP_MAGIC), [0; 264]);
        let mut bytes: Box<dyn Read> = if is_gzipped { Box::new(MultiGzDecoder::new(head)) } else { Box::new(head) };
        let is_tar = bytes.read_exact(&mut start).is_ok() && is_tar_header(&start);
        if start.starts_with(&GZIP_MAGIC) || start.starts_with(b"PK\x03\x04") {
            return Err(Error::input("is packed twice, as a download may be; gunzip it once"));
        }
        Ok(is_tar.then_some(Self::Tar { is_gzipped }))
    }
}

pub fn is_tar_header(block: &[u8]) -> bool {
    // A word in a manifest may stand there too, but a tar header has padding.
    matches!(block.get(257..264), Some(b"ustar\x000" | b"ustar  ")) && block.contains(&0)
}
