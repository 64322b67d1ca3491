//! JSON and YAML text to documents. Both fill one kind of tape, so the decoders know neither.

mod json;
mod tape;
mod value;
mod yaml;

use crate::error::{Error, Result};
pub use json::Items;
use tape::Tape;
pub use tape::{Excerpt, line_breaks, too_large};
pub use value::{Document, Value};

/// Calls `visit` with each document of `text`, which holds JSON values, then perhaps YAML documents.
pub fn each_document(text: Excerpt, mut visit: impl FnMut(&Document) -> Result<()>) -> Result<()> {
    // Growing a tape would copy it, and what is reserved and never written costs nothing.
    let mut tape = Tape { tokens: Vec::with_capacity(text.text.len().min(1 << 20) / 5), ..Tape::default() };
    let mut offset = 0;
    while let Some(start) = json_start(text.text.as_bytes(), offset) {
        match json::parse(text, start, &mut tape) {
            Ok(end) => offset = end,
            // YAML's flow style can begin as JSON does. If it is not that either, JSON's complaint is the useful one.
            Err(error) if yaml::parse(text, start, &mut tape, &mut |_| Ok(())).is_err() => return Err(error),
            Err(_) => break,
        }
        visit(&Document::new(text, &tape))?;
    }
    if text.text[offset..].trim_ascii().is_empty() {
        return Ok(());
    }
    yaml::parse(text, offset, &mut tape, &mut visit)
}

/// Calls `visit` with the one JSON value that is all of `text`. Past a limit, that is taken to have failed.
pub fn json_document<T>(text: &str, visit: impl FnOnce(&Document) -> Result<T>) -> Result<Result<T>> {
    if u32::try_from(text.len()).is_err() {
        return Ok(Err(too_large()));
    }
    let (source, mut tape) = (Excerpt { text, first_line: 1 }, Tape::default());
    // Growing it would take a tenth of the time that a watch's object does.
    tape.tokens.reserve((text.len() / 6).min(1 << 10));
    match json::parse(source, text.len() - text.trim_ascii_start().len(), &mut tape) {
        Ok(end) if text[end..].trim_ascii().is_empty() => Ok(visit(&Document::new(source, &tape))),
        Ok(end) => Err(Error::input("invalid JSON: expected nothing after the value").at_line(source.line_at(end))),
        Err(error) if error.kind() == crate::ErrorKind::Limit => Ok(Err(error)),
        Err(error) => Err(error),
    }
}

/// Where a JSON object or array starts, if one is the first thing at or after `offset`.
pub fn json_start(bytes: &[u8], offset: usize) -> Option<usize> {
    let mut rest = bytes[offset..].trim_ascii_start();
    while let Some(after) = rest.strip_prefix(b"---").or_else(|| rest.strip_prefix("\u{feff}".as_bytes())) {
        rest = after.trim_ascii_start();
    }
    let (first, inside) = rest.split_first()?;
    let is_json = matches!((first, inside.trim_ascii_start().first()), (b'{', Some(b'"') | None) | (b'[', _));
    is_json.then_some(bytes.len() - rest.len())
}
