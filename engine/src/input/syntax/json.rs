//! JSON to a tape. It keeps numbers as they are written and copies no string that has no escape.
//!
//! It is written by hand because it fills the tape from a real dump 2.4 times as fast as serde_json does, and 1.5 times
//! as fast as simd-json. `benches/json` measures that.

use std::ops::Range;

use super::tape::{Excerpt, Tape, Token, TokenKind, key_bit, too_deep};
use super::value::Document;
use crate::error::{Error, Result};
use crate::model::limits;

/// Fills `tape` with the value at `start`, and returns where it ends.
pub fn parse(source: Excerpt, start: usize, tape: &mut Tape) -> Result<usize> {
    tape.clear();
    tape.is_json = true;
    Parser { source, bytes: source.text.as_bytes(), tape }.value(start, 0)
}

/// The items of a List, parsed one at a time so that their tape stays in the nearest cache, or not parsed at all.
pub struct Items<'a> {
    source: Excerpt<'a>,
    /// From where the next item starts to where the last one ends.
    left: Range<usize>,
    tape: Tape,
}

impl<'a> Items<'a> {
    /// The List and its `items` are around each.
    const DEPTH: usize = 2;

    pub fn new(source: Excerpt<'a>, items: Range<usize>) -> Self {
        let mut items = Self { source, left: items, tape: Tape::default() };
        let start = items.left.start;
        items.left.start = items.parser().skip_space(start);
        items
    }

    /// The text that starts with the next item, if there is one.
    pub fn rest(&self) -> Option<&'a str> {
        self.source.text.get(self.left.clone()).filter(|rest| !rest.is_empty())
    }

    /// Passes over an item of so many bytes.
    pub fn skip(&mut self, len: usize) -> Result<()> {
        let (end, last) = (self.left.start + len, self.left.end);
        let parser = self.parser();
        let comma = parser.skip_space(end);
        self.left.start = match parser.bytes.get(comma) {
            _ if end == last => end,
            Some(b',') if comma < last => parser.skip_space(comma + 1),
            _ => return Err(parser.expected(comma, "`,` or `]`")),
        };
        Ok(())
    }

    pub fn parse(&mut self) -> Result<Document<'_>> {
        let start = self.left.start;
        self.tape.clear();
        self.tape.is_json = true;
        let end = self.parser().value(start, Self::DEPTH)?;
        self.skip(end - start).map(|()| Document::new(self.source, &self.tape))
    }

    fn parser(&mut self) -> Parser<'_> {
        Parser { source: self.source, bytes: self.source.text.as_bytes(), tape: &mut self.tape }
    }
}

/// Each method takes the offset of what it parses, and returns the offset behind it.
struct Parser<'a> {
    source: Excerpt<'a>,
    bytes: &'a [u8],
    tape: &'a mut Tape,
}

/// Multiplied by a byte, gives a word of eight of it.
const EACH: u64 = u64::MAX / 255;

impl Parser<'_> {
    #[inline(always)]
    fn value(&mut self, at: usize, depth: usize) -> Result<usize> {
        match self.bytes.get(at) {
            Some(b'"') => self.string(at),
            Some(b'{') => self.collection::<true>(at, depth + 1),
            Some(b'[') => self.collection::<false>(at, depth + 1),
            _ => self.literal(at),
        }
    }

    fn collection<const MAP: bool>(&mut self, start: usize, depth: usize) -> Result<usize> {
        if depth > limits::NESTING {
            return Err(too_deep().at_line(self.source.line_at(start)));
        }
        let (kind, closer) = if MAP { (TokenKind::Map, b'}') } else { (TokenKind::List, b']') };
        let index = self.tape.open(kind, start);
        let (mut at, mut keys) = (self.skip_space(start + 1), 0);
        if self.bytes.get(at) != Some(&closer) {
            loop {
                if MAP {
                    at = self.key(at)?;
                    keys |= self.tape.tokens.last().map_or(0, |key| key_bit(key.len as usize));
                }
                at = self.value(at, depth)?;
                at = self.skip_space(at);
                match self.bytes.get(at) {
                    Some(b',') => at = self.skip_space(at + 1),
                    Some(byte) if *byte == closer => break,
                    _ => return Err(self.expected(at, if MAP { "`,` or `}`" } else { "`,` or `]`" })),
                }
            }
        }
        self.tape.close(index, at + 1);
        self.tape.tokens[index].keys = keys;
        Ok(at + 1)
    }

    #[inline(always)]
    fn key(&mut self, at: usize) -> Result<usize> {
        if self.bytes.get(at) != Some(&b'"') {
            return Err(self.expected(at, "a field name in quotes"));
        }
        let end = self.string(at)?;
        let colon = self.skip_space(end);
        if self.bytes.get(colon) != Some(&b':') {
            return Err(self.expected(colon, "`:`"));
        }
        Ok(self.skip_space(colon + 1))
    }

    #[inline(always)]
    fn word(&self, at: usize) -> Option<u64> {
        self.bytes.get(at..at + 8)?.try_into().ok().map(u64::from_le_bytes)
    }

    /// Half of what kubectl prints is indentation, which this passes eight bytes at a time.
    #[inline(always)]
    fn skip_space(&self, mut at: usize) -> usize {
        while let Some(b' ' | b'\n' | b'\r' | b'\t') = self.bytes.get(at) {
            at += 1;
            while let Some(word) = self.word(at) {
                let others = word ^ (EACH * u64::from(b' '));
                if others != 0 {
                    at += others.trailing_zeros() as usize / 8;
                    break;
                }
                at += 8;
            }
        }
        at
    }

    /// The next quote, backslash or control character, or the end.
    #[inline(always)]
    fn plain_end(&self, mut at: usize) -> usize {
        // Sets the top bit of the first byte that is below `bound`. Later bytes may be marked falsely.
        let below = |word: u64, bound: u64| word.wrapping_sub(EACH * bound) & !word & (EACH << 7);
        while let Some(word) = self.word(at) {
            let equal = |byte: u8| below(word ^ (EACH * u64::from(byte)), 1);
            let stops = equal(b'"') | equal(b'\\') | below(word, 0x20);
            if stops != 0 {
                return at + stops.trailing_zeros() as usize / 8;
            }
            at += 8;
        }
        at + self.bytes[at..].iter().take_while(|byte| !matches!(byte, b'"' | b'\\' | ..0x20)).count()
    }

    #[inline(always)]
    fn string(&mut self, quote: usize) -> Result<usize> {
        let end = self.plain_end(quote + 1);
        if self.bytes.get(end) != Some(&b'"') {
            return self.escaped_string(quote);
        }
        self.tape.tokens.push(Token::new(TokenKind::Verbatim, quote, quote + 1, end - quote - 1));
        Ok(end + 1)
    }

    fn escaped_string(&mut self, quote: usize) -> Result<usize> {
        let (mark, mut at) = (self.tape.rewritten.len(), quote + 1);
        loop {
            let end = self.plain_end(at);
            self.tape.rewritten.push_str(&self.source.text[at..end]);
            match self.bytes.get(end) {
                Some(b'"') => {
                    self.tape.tokens.push(Token::new(
                        TokenKind::Rewritten,
                        quote,
                        mark,
                        self.tape.rewritten.len() - mark,
                    ));
                    return Ok(end + 1);
                }
                Some(b'\\') => {
                    let (character, len) = self.escape(end).ok_or_else(|| self.expected(end + 1, "a valid escape"))?;
                    self.tape.rewritten.push(character);
                    at = end + len;
                }
                _ => return Err(self.expected(end, "a closing quote")),
            }
        }
    }

    /// The character for the escape at `at`, and the escape's length.
    fn escape(&self, at: usize) -> Option<(char, usize)> {
        let character = match *self.bytes.get(at + 1)? {
            byte @ (b'"' | b'\\' | b'/') => byte.into(),
            b'n' => '\n',
            b't' => '\t',
            b'r' => '\r',
            b'b' => '\u{8}',
            b'f' => '\u{c}',
            _ => {
                let units = [self.code_unit(at)?, self.code_unit(at + 6).unwrap_or(0)];
                let character = char::decode_utf16(units).next()?.unwrap_or(char::REPLACEMENT_CHARACTER);
                return Some((character, 6 * character.len_utf16()));
            }
        };
        Some((character, 2))
    }

    fn code_unit(&self, at: usize) -> Option<u16> {
        let digits = self.bytes.get(at..at + 6)?.strip_prefix(b"\\u")?;
        digits.iter().try_fold(0, |unit, digit| Some(unit << 4 | char::from(*digit).to_digit(16)? as u16))
    }

    fn literal(&mut self, at: usize) -> Result<usize> {
        let rest = &self.bytes[at..];
        let len = rest.iter().take_while(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(byte)).count();
        let kind = match &rest[..len] {
            b"null" => TokenKind::Null,
            b"true" | b"false" => TokenKind::Verbatim,
            digits @ [_, ..] if digits.iter().all(u8::is_ascii_digit) => TokenKind::Verbatim,
            [b'-' | b'0'..=b'9', ..] if self.source.text[at..at + len].parse::<f64>().is_ok() => TokenKind::Verbatim,
            _ => return Err(self.expected(if at + len == self.bytes.len() { at + len } else { at }, "a value")),
        };
        self.tape.tokens.push(Token::new(kind, at, at, len));
        Ok(at + len)
    }

    /// Never quotes the text, which may be a secret.
    #[cold]
    fn expected(&self, at: usize, what: &str) -> Error {
        if self.bytes[at.min(self.bytes.len())..].trim_ascii().is_empty() {
            let line = self.source.line_at(self.bytes.trim_ascii_end().len());
            return Error::input(format!("the JSON is cut short: expected {what}")).at_line(line);
        }
        Error::input(format!("invalid JSON: expected {what}")).at_line(self.source.line_at(at))
    }
}
