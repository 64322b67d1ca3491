//! YAML to a tape, with aliases and merge keys written out.

use ahash::{AHashMap, AHashSet};
use serde_saphyr::granit_parser::{Event, Options, Parser, ScalarStyle, ScanError};

use super::tape::{Excerpt, Tape, Token, TokenKind, too_deep, too_large};
use super::value::Document;
use crate::error::{Error, Result};
use crate::model::limits;

/// Aliases may add this many times the bytes that a document has had so far,
const ALIAS_FACTOR: usize = 1000;
/// and never more than this.
const ALIAS_BYTES: usize = 256 << 20;

/// Calls `visit` with each document from `start` on.
pub fn parse(
    source: Excerpt,
    start: usize,
    tape: &mut Tape,
    visit: &mut dyn FnMut(&Document) -> Result<()>,
) -> Result<()> {
    let mut options = Options::default();
    options.set_emit_comments(false);
    let mut builder = Builder::new(source, tape, start);
    for event in Parser::new_from_str_with_options(&source.text[start..], options) {
        let (event, span) = event.map_err(|error| syntax_error(source, start, &error))?;
        let at = start + span.start.byte_offset().unwrap_or(0);
        match event {
            Event::DocumentStart { .. } => builder = Builder::new(source, builder.tape, at),
            Event::DocumentEnd { .. } => visit(&Document::new(source, builder.tape))?,
            event => builder.add(event, at).map_err(|error| error.at_line(source.line_at(at)))?,
        }
    }
    Ok(())
}

fn syntax_error(source: Excerpt, start: usize, error: &ScanError) -> Error {
    let line = source.line_at(start) + (error.marker().line() as u64).saturating_sub(1);
    let text = source.text.lines().nth((line - source.first_line) as usize).unwrap_or_default();
    let cause = error.info();
    let error = match () {
        () if cause.contains("recursion limit") => too_deep(),
        () if text.contains("{{") && !text.starts_with('\t') => unrendered(),
        () if source.text.contains('\u{a0}') => {
            Error::input(format!("invalid YAML: {cause}; the file has no-break spaces, as text from a web page may"))
        }
        () => Error::input(format!("invalid YAML: {cause}")),
    };
    error.at_line(line)
}

fn unrendered() -> Error {
    Error::input(
        "invalid YAML: this looks like a template; render it first, as with `helm template`, \
         or in a kind's description put quotes around it",
    )
}

/// A collection that has not ended yet.
struct Open {
    index: usize,
    anchor: usize,
    children: usize,
    /// The levels of nesting inside it.
    height: usize,
    has_merge: bool,
}

struct Anchored {
    tokens: Vec<Token>,
    height: usize,
    /// The memory of its tokens, and its text.
    bytes: usize,
}

/// Builds the tape of one document.
struct Builder<'a> {
    source: Excerpt<'a>,
    tape: &'a mut Tape,
    open: Vec<Open>,
    anchors: AHashMap<usize, Anchored>,
    start: usize,
    /// Where the document or, in a List, the present item starts.
    object_start: usize,
    copied_bytes: usize,
}

impl<'a> Builder<'a> {
    fn new(source: Excerpt<'a>, tape: &'a mut Tape, start: usize) -> Self {
        tape.clear();
        Self { source, tape, open: Vec::new(), anchors: AHashMap::new(), start, object_start: start, copied_bytes: 0 }
    }

    fn add(&mut self, event: Event, at: usize) -> Result<()> {
        if at.saturating_sub(self.object_start) > limits::OBJECT_BYTES && !self.open.is_empty() {
            return Err(too_large().at_line(self.source.line_at(self.object_start)));
        }
        match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let is_plain = matches!(style, ScalarStyle::Plain { .. })
                    && tag.is_none_or(|tag| tag.core_suffix() != Some("str"));
                self.scalar(&value, is_plain, at);
                self.finish(self.tape.tokens.len() - 1, anchor_id, 0, at)
            }
            Event::MappingStart { anchor_id, .. } => self.begin(TokenKind::Map, anchor_id, at),
            Event::SequenceStart { anchor_id, .. } => self.begin(TokenKind::List, anchor_id, at),
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } => self.end(at),
            Event::Alias { anchor_id, .. } => self.alias(anchor_id, at),
            _ => Ok(()),
        }
    }

    fn scalar(&mut self, value: &str, is_plain: bool, at: usize) {
        let kind = match value {
            "" | "~" | "null" | "Null" | "NULL" if is_plain => TokenKind::Null,
            _ => TokenKind::Rewritten,
        };
        if let Some(parent) = self.open.last_mut() {
            let is_key = self.tape.tokens[parent.index].kind == TokenKind::Map && parent.children.is_multiple_of(2);
            parent.has_merge |= is_key && is_plain && value == "<<";
        }
        self.tape.tokens.push(Token::new(kind, at, self.tape.rewritten.len(), value.len()));
        self.tape.rewritten.push_str(value);
    }

    fn begin(&mut self, kind: TokenKind, anchor: usize, at: usize) -> Result<()> {
        if self.open.len() >= limits::NESTING {
            return Err(too_deep());
        }
        let tokens = &self.tape.tokens;
        let is_item = match self.open.as_slice() {
            [root] => tokens[root.index].kind == TokenKind::List,
            [_, parent] => self.tape.text("", tokens[parent.index - 1]) == "items",
            _ => false,
        };
        if is_item {
            self.object_start = at;
        }
        let index = self.tape.open(kind, at);
        self.open.push(Open { index, anchor, children: 0, height: 0, has_merge: false });
        Ok(())
    }

    fn end(&mut self, at: usize) -> Result<()> {
        let Some(open) = self.open.pop() else { return Ok(()) };
        if open.has_merge {
            self.merge(open.index)?;
        }
        self.tape.close(open.index, at);
        self.finish(open.index, open.anchor, open.height + 1, at)
    }

    fn alias(&mut self, anchor: usize, at: usize) -> Result<()> {
        let anchored = self.anchors.get(&anchor).ok_or_else(|| Error::input("invalid YAML: an alias to itself"))?;
        let (index, height, bytes) = (self.tape.tokens.len(), anchored.height, anchored.bytes);
        if self.open.len() + height > limits::NESTING {
            return Err(too_deep());
        }
        self.charge(bytes, at)?;
        self.tape.tokens.extend(&self.anchors[&anchor].tokens);
        self.finish(index, 0, height, at)
    }

    fn charge(&mut self, bytes: usize, at: usize) -> Result<()> {
        self.copied_bytes += bytes;
        if self.copied_bytes > ALIAS_BYTES.min(ALIAS_FACTOR * (at.saturating_sub(self.start) + 100)) {
            return Err(Error::limit(format!(
                "past the limit for YAML aliases, which may expand a document {ALIAS_FACTOR} times and by {} MiB",
                ALIAS_BYTES >> 20
            )));
        }
        Ok(())
    }

    /// Hands the value that starts at token `index` to its parent.
    fn finish(&mut self, index: usize, anchor: usize, height: usize, at: usize) -> Result<()> {
        if anchor != 0 {
            let tokens = self.tape.tokens[index..].to_vec();
            let bytes = tokens.iter().map(|token| size_of::<Token>() + self.tape.text("", *token).len()).sum();
            self.charge(bytes, at)?;
            self.anchors.insert(anchor, Anchored { tokens, height, bytes });
            self.tape.has_anchors = true;
        }
        let Some(parent) = self.open.last_mut() else { return Ok(()) };
        if height > 0 && self.tape.tokens[parent.index].kind == TokenKind::Map && parent.children.is_multiple_of(2) {
            // `{{ .Values.name }}` is a map whose key is a map.
            return Err(unrendered());
        }
        parent.children += 1;
        parent.height = parent.height.max(height);
        Ok(())
    }

    /// Replaces each `<<` of the map at `index` by the fields it names. As with kubectl they override the fields above
    /// it and yield to those below, and of a list of maps the first wins.
    fn merge(&mut self, index: usize) -> Result<()> {
        let inside = self.tape.tokens.split_off(index + 1);
        let (rewritten, tokens) = (&self.tape.rewritten, &mut self.tape.tokens);
        let key = |field: &[Token]| &rewritten[field[0].mark as usize..][..field[0].len as usize];
        let (mut seen, mut winners) = (AHashSet::new(), Vec::new());
        for field in runs(&inside, 1).collect::<Vec<_>>().into_iter().rev() {
            if key(field) != "<<" {
                winners.extend(seen.insert(key(field)).then_some(field));
                continue;
            }
            for map in runs(&field[if field[1].kind == TokenKind::List { 2 } else { 1 }..], 0) {
                if !matches!(map[0].kind, TokenKind::Map | TokenKind::Null) {
                    let error = Error::input("invalid YAML: `<<` takes a map or a list of maps");
                    return Err(error.at_line(self.source.line_at(field[0].at as usize)));
                }
                let fields = runs(&map[1..], 1).collect::<Vec<_>>();
                winners.extend(fields.into_iter().rev().filter(|field| seen.insert(key(field))));
            }
        }
        tokens.extend(winners.into_iter().rev().flatten());
        Ok(())
    }
}

/// The tokens of each value in turn, with `keys` tokens before it.
fn runs(mut tokens: &[Token], keys: usize) -> impl Iterator<Item = &[Token]> {
    std::iter::from_fn(move || tokens.split_off(..keys + tokens.get(keys)?.extent()))
}
