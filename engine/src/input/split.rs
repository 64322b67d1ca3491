//! Cuts a stream into chunks that parse on their own: between documents, and between the items of a long List.
//!
//! Each part of a List repeats the List's opening, so that it is a whole document too.

use std::io::Read;
use std::ops::Range;

use super::boundary::{self, Cut};
use super::source::read_error;
use super::syntax::{self, Excerpt, line_breaks};
use crate::error::{Error, Result};
use crate::model::limits;

/// Small enough to stay in a core's cache while it is parsed, and for the memory of its objects to serve the cluster next.
pub const CHUNK_BYTES: usize = 128 << 10;
/// For a List that cannot be cut.
const WHOLE_LIST_BYTES: usize = 128 << 20;

pub struct Chunk {
    pub bytes: Vec<u8>,
    pub first_line: u64,
    /// The List goes on in the next chunk, and may yet say its kind.
    pub is_partial: bool,
    /// Where the items of such a part are, if it is JSON.
    pub json_items: Option<Range<usize>>,
}

pub struct Splitter<'a> {
    reader: &'a mut dyn Read,
    pending: Vec<u8>,
    first_line: u64,
    list: List,
}

/// What is known of the List with which the pending bytes start.
#[derive(Clone, Copy, PartialEq)]
enum List {
    Unseen,
    Divisible,
    Indivisible,
}

impl<'a> Splitter<'a> {
    pub fn new(reader: &'a mut dyn Read, first_line: u64) -> Self {
        Self { reader, pending: Vec::new(), first_line, list: List::Unseen }
    }

    pub fn next(&mut self) -> Result<Option<Chunk>> {
        loop {
            // Doubling keeps the work linear, though each search starts afresh.
            let wanted = CHUNK_BYTES.max(self.pending.len()).min(WHOLE_LIST_BYTES + 1 - self.pending.len());
            if self.fill(wanted)? < wanted {
                let mut bytes = std::mem::take(&mut self.pending);
                // Some dumps have a small file for each object, and a batch should hold many.
                bytes.shrink_to_fit();
                let chunk = Chunk { bytes, first_line: self.first_line, is_partial: false, json_items: None };
                return Ok(Some(chunk).filter(|it| !it.bytes.is_empty()));
            }
            match boundary::last_cut(&self.pending) {
                Some(cut) if cut.opening == 0 || self.may_divide(&cut) => return Ok(Some(self.take(&cut))),
                _ if self.pending.len() > WHOLE_LIST_BYTES => return Err(self.too_large()),
                _ => {}
            }
        }
    }

    fn fill(&mut self, wanted: usize) -> Result<usize> {
        self.pending.reserve(wanted);
        let read = (&mut self.reader).take(wanted as u64).read_to_end(&mut self.pending);
        read.map_err(read_error)
    }

    fn take(&mut self, cut: &Cut) -> Chunk {
        let (opening, rest) = (&self.pending[..cut.opening], &self.pending[cut.resume..]);
        let mut next = Vec::with_capacity(opening.len() + rest.len() + CHUNK_BYTES);
        next.extend_from_slice(opening);
        next.extend_from_slice(rest);
        let first_line = self.first_line;
        self.first_line += line_breaks(&self.pending[cut.opening..cut.resume]);
        let mut bytes = std::mem::replace(&mut self.pending, next);
        bytes.truncate(cut.end);
        bytes.extend_from_slice(cut.closing);
        self.list = if cut.opening == 0 { List::Unseen } else { List::Divisible };
        let json_items = (!cut.closing.is_empty()).then_some(cut.opening..cut.end);
        Chunk { bytes, first_line, is_partial: cut.opening > 0, json_items }
    }

    /// A List stays whole from its first anchor on, or if its items lack the kind that only its end gives.
    fn may_divide(&mut self, cut: &Cut) -> bool {
        let part = &self.pending[..cut.end];
        let must_look = match self.list {
            List::Unseen => true,
            List::Divisible => cut.closing.is_empty() && boundary::may_have_anchor(part),
            List::Indivisible => return false,
        };
        if must_look && !stands_alone(&[part, cut.closing].concat()) {
            self.list = List::Indivisible;
        }
        self.list != List::Indivisible
    }

    fn too_large(&self) -> Error {
        let error = Error::limit(format!(
            "past the limit of {} MiB for one object, or {} MiB for a List that must be read whole",
            limits::OBJECT_BYTES >> 20,
            WHOLE_LIST_BYTES >> 20
        ));
        error.at_line(self.first_line)
    }
}

/// True of a malformed part too, so that whoever parses it reports it at once.
fn stands_alone(part: &[u8]) -> bool {
    let mut needs_rest = false;
    let parsed = Excerpt::new(part, 1).and_then(|text| {
        syntax::each_document(text, |document| {
            let root = document.root();
            let lacks_kind = |value: syntax::Value| value.is_map() && !value.get("kind").is_present();
            needs_rest = document.has_anchors() || lacks_kind(root) && root.get("items").items().any(lacks_kind);
            Ok(())
        })
    });
    parsed.is_err() || !needs_rest
}
