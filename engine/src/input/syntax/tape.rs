//! A parsed document as one flat list of tokens that point into its text.

use crate::error::{Error, Result};
use crate::model::limits;

/// Part of a file.
#[derive(Clone, Copy)]
pub struct Excerpt<'a> {
    pub text: &'a str,
    pub first_line: u64,
}

impl<'a> Excerpt<'a> {
    pub fn new(bytes: &'a [u8], first_line: u64) -> Result<Self> {
        let text = str::from_utf8(bytes).map_err(|error| {
            Error::input("expected text in UTF-8, or in UTF-16 with a byte order mark")
                .at_line(first_line + line_breaks(&bytes[..error.valid_up_to()]))
        })?;
        Ok(Self { text, first_line })
    }

    pub(super) fn line_at(self, offset: usize) -> u64 {
        self.first_line + line_breaks(&self.text.as_bytes()[..offset.min(self.text.len())])
    }
}

pub fn line_breaks(bytes: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', bytes).count() as u64
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum TokenKind {
    Null,
    /// A scalar whose text stands in the source. Strings, numbers and booleans differ only in how they are asked for.
    Verbatim,
    /// A scalar whose text had to be rewritten, and is in [`Tape::rewritten`].
    Rewritten,
    /// Followed by its keys and values in turn.
    Map,
    /// Followed by its items.
    List,
}

#[derive(Clone, Copy)]
pub(super) struct Token {
    pub kind: TokenKind,
    /// For a map, the [`key_bit`] of each of its keys, and maybe more.
    pub keys: u16,
    /// Where it starts in the source.
    pub at: u32,
    /// Where a scalar's text starts, or where a collection ends in the source.
    pub mark: u32,
    /// A scalar's bytes, or the tokens inside a collection. Nothing is absolute, so an alias is a plain copy.
    pub len: u32,
}

impl Token {
    pub fn new(kind: TokenKind, at: usize, mark: usize, len: usize) -> Self {
        Self { kind, keys: u16::MAX, at: at as u32, mark: mark as u32, len: len as u32 }
    }

    /// The number of tokens from this one to its next sibling.
    pub fn extent(self) -> usize {
        if matches!(self.kind, TokenKind::Map | TokenKind::List) { 1 + self.len as usize } else { 1 }
    }
}

/// Most fields that a decoder asks for are absent, and mostly their lengths are too.
#[inline(always)]
pub(super) fn key_bit(len: usize) -> u16 {
    1 << (len % 16)
}

#[derive(Default)]
pub struct Tape {
    pub(super) tokens: Vec<Token>,
    pub(super) rewritten: String,
    pub(super) has_anchors: bool,
    pub(super) is_json: bool,
}

impl Tape {
    pub(super) fn clear(&mut self) {
        self.tokens.clear();
        self.rewritten.clear();
        (self.has_anchors, self.is_json) = (false, false);
    }

    /// Starts a collection and returns its index.
    pub(super) fn open(&mut self, kind: TokenKind, at: usize) -> usize {
        self.tokens.push(Token::new(kind, at, at, 0));
        self.tokens.len() - 1
    }

    pub(super) fn close(&mut self, index: usize, end: usize) {
        let inside = self.tokens.len() - index - 1;
        let token = &mut self.tokens[index];
        (token.mark, token.len) = (end as u32, inside as u32);
    }

    /// Whether a scalar as long as `word` is that word. Its first byte nearly always tells.
    #[inline]
    pub(super) fn is(&self, source: &str, token: Token, word: &str) -> bool {
        (token.kind != TokenKind::Verbatim || source.as_bytes().get(token.mark as usize) == word.as_bytes().first())
            && self.text(source, token) == word
    }

    /// Empty unless the token is a scalar.
    #[inline]
    pub(super) fn text<'a>(&'a self, source: &'a str, token: Token) -> &'a str {
        let range = token.mark as usize..token.mark as usize + token.len as usize;
        match token.kind {
            TokenKind::Verbatim => &source[range],
            TokenKind::Rewritten => &self.rewritten[range],
            _ => "",
        }
    }
}

pub fn too_large() -> Error {
    Error::limit(format!("past the limit of {} MiB for one object", limits::OBJECT_BYTES >> 20))
}

pub(super) fn too_deep() -> Error {
    Error::limit(format!("past the limit of {} levels of nesting", limits::NESTING))
}
