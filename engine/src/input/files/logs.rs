//! Takes out the containers' logs that `kubectl cluster-info dump` prints between its lists.

use std::io::{self, Read};

use memchr::{memchr, memmem, memrchr};

use crate::error::Error;
use crate::input::syntax::{json_start, line_breaks};

/// Enough of the text for [`may_follow`].
pub const HEAD: u64 = 1 << 10;
const BLOCK_BYTES: u64 = 64 << 10;
/// More than the longest marker, whose names Kubernetes limits.
const MARKER_BYTES: usize = 1 << 10;

const START: &[u8] = b"==== START logs for container ";
const END: &[u8] = b"==== END logs for container ";
/// Old releases of kubectl end with this.
const LAST_WORDS: &[u8] = b"Cluster info dumped to standard output";

/// Whether text that starts so may be such a dump. JSON gives a List's kind first, and YAML last.
pub fn may_follow(head: &[u8]) -> bool {
    json_start(head, 0).is_none() || memmem::find(head, b"\"NodeList\"").is_some()
}

/// The text with only the line breaks left of each log, so that errors name the right lines.
pub struct WithoutLogs<R> {
    text: R,
    /// Read and not yet searched, as it may be the start of a marker.
    rest: Vec<u8>,
    kept: io::Cursor<Vec<u8>>,
    /// Inside a log, the marker that ends it. That need not start a line.
    end: Option<Vec<u8>>,
    is_cluster_info: bool,
}

impl<R: Read> WithoutLogs<R> {
    pub fn new(text: R) -> Self {
        Self { text, rest: Vec::new(), kept: io::Cursor::default(), end: None, is_cluster_info: false }
    }

    /// Whether what has been read had a log, or a List that hardly anything else prints.
    pub fn is_cluster_info(&self) -> bool {
        self.is_cluster_info
    }

    /// Returns whether there is more.
    fn refill(&mut self) -> io::Result<bool> {
        let mut block = std::mem::take(&mut self.rest);
        let has_more = self.text.by_ref().take(BLOCK_BYTES).read_to_end(&mut block)? as u64 == BLOCK_BYTES;
        if has_more {
            // A marker ends its line, so none lies across either of these places.
            let tail = block.len() - MARKER_BYTES;
            self.rest = block.split_off(tail + memrchr(b'\n', &block[tail..]).map_or(0, |at| at + 1));
        } else if let Some(before) = block.trim_ascii_end().strip_suffix(LAST_WORDS) {
            block.truncate(before.len());
        }
        self.kept = io::Cursor::new(self.sift(&block));
        match &self.end {
            Some(end) if !has_more => {
                let owner = String::from_utf8_lossy(&end[END.len()..]);
                let message =
                    format!("the dump is cut short, in the log of container {}", owner.trim_end_matches([' ', '=']));
                Err(io::Error::other(Error::input(message)))
            }
            _ => Ok(has_more),
        }
    }

    fn sift(&mut self, mut block: &[u8]) -> Vec<u8> {
        let mut kept = Vec::with_capacity(block.len());
        loop {
            if let Some(end) = &self.end {
                let found = memmem::find(block, end).map(|at| at + end.len());
                let (log, after) = block.split_at(found.unwrap_or(block.len()));
                kept.resize(kept.len() + line_breaks(log) as usize, b'\n');
                if found.is_none() {
                    return kept;
                }
                (block, self.end) = (after, None);
            }
            let start = memmem::find_iter(block, START).find(|at| *at == 0 || block[at - 1] == b'\n');
            let (lists, log) = block.split_at(start.unwrap_or(block.len()));
            kept.extend_from_slice(lists);
            self.is_cluster_info |= start.is_some() || memmem::find(lists, b"ReplicationControllerList").is_some();
            let Some(log) = log.strip_prefix(START) else { return kept };
            let (names, after) = log.split_at(memchr(b'\n', log).unwrap_or(log.len()));
            (block, self.end) = (after, Some([END, names.trim_ascii_end()].concat()));
        }
    }
}

impl<R: Read> Read for WithoutLogs<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let read = self.kept.read(buffer)?;
            if read > 0 || buffer.is_empty() {
                return Ok(read);
            }
            if !self.refill()? {
                return self.kept.read(buffer);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markers_are_found_wherever_a_block_ends() {
        let names = "logs for container c of pod a/b ====";
        for length in (BLOCK_BYTES as usize - MARKER_BYTES - 150..BLOCK_BYTES as usize + 10).step_by(7) {
            let (list, log) = ("l".repeat(length), "x".repeat(length));
            let dump =
                format!("{list}\n==== START {names}\n==== END logs for container d\n{log}==== END {names}\nnext\n");
            let mut kept = String::new();
            WithoutLogs::new(dump.as_bytes()).read_to_string(&mut kept).unwrap();
            assert!(kept == format!("{list}\n\n\n\nnext\n"), "{length}");
        }
    }
}
