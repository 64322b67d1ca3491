//! Typed, located access to the parts of a document.

use std::borrow::Cow;
use std::cell::{Cell, OnceCell};
use std::fmt::{self, Display, Write};

use serde::{Serialize, Serializer};

use super::tape::{Excerpt, Tape, Token, TokenKind, key_bit};
use crate::error::{Error, Result};
use crate::model::{Quantity, QuantityError};

/// One document, and the first fault found in it.
///
/// A [`Value`] of the wrong type records a fault here and reads as absent. Decoders therefore run straight through,
/// and their caller asks for the [`verdict`](Self::verdict) before it keeps anything.
pub struct Document<'a> {
    source: Excerpt<'a>,
    tape: &'a Tape,
    /// The token from which field paths start.
    origin: Cell<usize>,
    fault: OnceCell<Error>,
}

impl<'a> Document<'a> {
    pub(super) fn new(source: Excerpt<'a>, tape: &'a Tape) -> Self {
        Self { source, tape, origin: Cell::new(0), fault: OnceCell::new() }
    }

    pub fn root(&self) -> Value<'_> {
        Value::at(self, 0)
    }

    pub fn has_anchors(&self) -> bool {
        self.tape.has_anchors
    }

    pub fn verdict(&self) -> Result<()> {
        self.fault.get().cloned().map_or(Ok(()), Err)
    }
}

/// A part of a document, or the lack of one. Null is the same as absent.
#[derive(Clone, Copy)]
pub struct Value<'a> {
    document: &'a Document<'a>,
    /// The value's token, or that of the map which lacks it.
    index: usize,
    missing: Option<&'static str>,
}

impl<'a> Value<'a> {
    fn at(document: &'a Document<'a>, index: usize) -> Self {
        Self { document, index, missing: None }
    }

    fn token(self) -> Token {
        self.document.tape.tokens[self.index]
    }

    fn kind(self) -> TokenKind {
        if self.missing.is_some() { TokenKind::Null } else { self.token().kind }
    }

    #[inline]
    fn raw_text(self) -> &'a str {
        self.document.tape.text(self.document.source.text, self.token())
    }

    pub fn is_present(self) -> bool {
        self.kind() != TokenKind::Null
    }

    pub fn is_map(self) -> bool {
        self.kind() == TokenKind::Map
    }

    pub fn is_list(self) -> bool {
        self.kind() == TokenKind::List
    }

    pub fn present(self) -> Option<Self> {
        self.is_present().then_some(self)
    }

    pub fn required(self) -> Self {
        if !self.is_present() {
            self.fail("required, but missing");
        }
        self
    }

    /// Its size in the source, if it is a collection.
    pub fn bytes(self) -> usize {
        if self.is_map() || self.is_list() { self.token().mark.saturating_sub(self.token().at) as usize } else { 0 }
    }

    /// The tokens inside a collection. Charts often write `{}` for an empty list and `[]` for an empty map.
    #[inline]
    fn inside(self, kind: TokenKind) -> std::ops::Range<usize> {
        let token = self.token();
        match self.kind() {
            found if found == kind => return self.index + 1..self.index + token.extent(),
            TokenKind::Null => {}
            _ if token.len == 0 => {}
            _ => self.mistyped(if kind == TokenKind::Map { "a map" } else { "a list" }),
        }
        0..0
    }

    /// A map's field. Of two with one name the last wins, as with kubectl.
    pub fn get(self, key: &'static str) -> Self {
        if self.missing.is_some() {
            return self;
        }
        let token = self.token();
        let is_absent = token.kind == TokenKind::Map && token.keys & key_bit(key.len()) == 0;
        if is_absent { Self { missing: Some(key), ..self } } else { self.search(key) }
    }

    #[inline(never)]
    fn search(self, key: &'static str) -> Self {
        let mut found = Self { missing: Some(key), ..self };
        let (tape, source) = (self.document.tape, self.document.source.text);
        let inside = self.inside(TokenKind::Map);
        let mut rest = &tape.tokens[inside.clone()];
        while let [name, value, ..] = rest {
            if name.len as usize == key.len() && tape.is(source, *name, key) {
                found = Self::at(self.document, inside.end - rest.len() + 1);
            }
            rest = &rest[1 + value.extent()..];
        }
        found
    }

    /// A map's fields in order, null ones too.
    pub fn fields(self) -> impl Iterator<Item = (&'a str, Self)> + Clone {
        let mut rest = self.inside(TokenKind::Map);
        std::iter::from_fn(move || {
            let key = Self::at(self.document, rest.next()?);
            let value = Self::at(self.document, rest.start);
            rest.start += value.token().extent();
            Some((key.raw_text(), value))
        })
    }

    /// A map's fields that are not null.
    pub fn entries(self) -> impl Iterator<Item = (&'a str, Self)> + Clone {
        self.fields().filter(|(_, value)| value.is_present())
    }

    /// A list's items that are not null.
    pub fn items(self) -> impl Iterator<Item = Self> + Clone {
        self.slots().filter(|item| item.is_present())
    }

    fn slots(self) -> impl Iterator<Item = Self> + Clone {
        let mut rest = self.inside(TokenKind::List);
        std::iter::from_fn(move || {
            let item = Self::at(self.document, rest.next()?);
            rest.start = item.index + item.token().extent();
            Some(item)
        })
    }

    /// The text of a scalar, without complaint if it is something else.
    pub fn scalar(self) -> Option<&'a str> {
        matches!(self.kind(), TokenKind::Verbatim | TokenKind::Rewritten).then(|| self.raw_text())
    }

    fn parsed<T>(self, what: impl Display, parse: impl FnOnce(&'a str) -> Option<T>) -> Option<T> {
        let parsed = self.present()?.scalar().and_then(parse);
        if parsed.is_none() {
            self.expected(what);
        }
        parsed
    }

    /// A number or boolean reads as it is written.
    pub fn optional_str(self) -> Option<&'a str> {
        self.parsed("a string", Some)
    }

    /// Empty if absent.
    pub fn str(self) -> &'a str {
        self.optional_str().unwrap_or_default()
    }

    /// False if absent.
    pub fn flag(self) -> bool {
        self.parsed("true or false", boolean).unwrap_or(false)
    }

    pub fn int_in(self, least: i64, most: i64) -> Option<i64> {
        let what = fmt::from_fn(|f| match (least, most) {
            (i64::MIN, i64::MAX) => write!(f, "a whole number"),
            (_, i64::MAX) => write!(f, "a whole number, {least} or more"),
            _ => write!(f, "a whole number from {least} to {most}"),
        });
        self.parsed(what, |text| whole_number(text).filter(|number| (least..=most).contains(number)))
    }

    pub fn i64(self) -> Option<i64> {
        self.int_in(i64::MIN, i64::MAX)
    }

    pub fn i32(self) -> Option<i32> {
        self.int_in(i32::MIN.into(), i32::MAX.into()).map(|number| number as i32)
    }

    /// A 32-bit field that may not be negative.
    pub fn count(self) -> Option<u32> {
        self.int_in(0, i32::MAX.into()).map(|number| number as u32)
    }

    pub fn quantity(self) -> Option<Quantity> {
        match self.present()?.scalar().map_or(Err(QuantityError::Form), str::parse) {
            Ok(quantity) => return Some(quantity),
            Err(error @ QuantityError::TooLarge) => {
                self.refuse(|| Error::limit(format!("{} is {error}", self.shown())))
            }
            Err(error) => self.fail(format_args!("{error}, found {}", self.shown())),
        }
        None
    }

    /// One of `words`; `None` if absent or empty.
    pub fn word<T: Copy>(self, words: &[(&str, T)]) -> Option<T> {
        let text = self.optional_str().filter(|text| !text.is_empty())?;
        let found = words.iter().find(|(word, _)| *word == text).map(|(_, meaning)| *meaning);
        if found.is_none() {
            let words: Vec<_> = words.iter().map(|(word, _)| *word).collect();
            self.expected(format_args!("one of {}", words.join(", ")));
        }
        found
    }

    /// The text of a scalar, with each way of writing one number or boolean made the same.
    pub fn canonical(self) -> Cow<'a, str> {
        let text = self.scalar().unwrap_or_default();
        match text.as_bytes() {
            [b'0'..=b'9', rest @ ..] if text.starts_with('0') || !rest.iter().all(u8::is_ascii_digit) => {
                whole_number(text).map_or(text.into(), |number| number.to_string().into())
            }
            _ => boolean(text).map_or(text, |flag| if flag { "true" } else { "false" }).into(),
        }
    }

    /// A collection as it stands in the source, if that is JSON.
    pub fn json_source(self) -> Option<&'a str> {
        let (text, Token { at, mark, .. }) = (self.document.source.text, self.token());
        (self.document.tape.is_json && (self.is_map() || self.is_list())).then(|| &text[at as usize..mark as usize])
    }

    /// Where it stands in the [source](Self::json_source) of a collection that holds it. A string's quotes are left out.
    pub fn span_in(self, outer: Self) -> Option<std::ops::Range<usize>> {
        let Token { at, mark, len, .. } = self.token();
        let [start, end] = match self.kind() {
            TokenKind::Verbatim => [mark, mark + len],
            TokenKind::Map | TokenKind::List => [at, mark],
            TokenKind::Null | TokenKind::Rewritten => return None,
        };
        Some((start - outer.token().at) as usize..(end - outer.token().at) as usize)
    }

    /// The value as JSON, with every scalar as a string.
    pub fn to_json(self) -> serde_json::Value {
        serde_json::to_value(self).expect("every key is a string")
    }

    /// Makes this the object from which the paths in errors start.
    pub fn enter(self) {
        self.document.origin.set(self.index);
    }

    pub fn verdict(self) -> Result<()> {
        self.document.verdict()
    }

    pub fn expected(self, what: impl Display) {
        self.fail(format_args!("expected {what}, found {}", self.shown()));
    }

    /// Does not quote the value: text where a collection belongs may be anything, a secret included.
    #[cold]
    fn mistyped(self, what: &str) {
        match self.scalar() {
            Some(_) => self.fail(format_args!("expected {what}, found a single value")),
            None => self.expected(what),
        }
    }

    pub fn fail(self, message: impl Display) {
        self.refuse(|| Error::input(message.to_string()));
    }

    #[cold]
    pub fn refuse(self, error: impl FnOnce() -> Error) {
        if self.document.fault.get().is_none() {
            let (error, path) = (error().at_line(self.line()), self.path());
            self.document.fault.get_or_init(|| if path.is_empty() { error } else { error.in_field(path) });
        }
    }

    /// The value as a message may quote it.
    pub fn shown(self) -> String {
        const LONGEST: usize = 64;
        match (self.kind(), self.raw_text()) {
            (TokenKind::Null, _) => "nothing".into(),
            (TokenKind::Map, _) => "a map".into(),
            (TokenKind::List, _) => "a list".into(),
            (_, text) if text.len() > LONGEST => format!("{:?}…", &text[..text.floor_char_boundary(LONGEST)]),
            (_, text) => format!("{text:?}"),
        }
    }

    pub fn line(self) -> u64 {
        self.document.source.line_at(self.token().at as usize)
    }

    /// Such as `spec.containers[0].name`, from the object last entered.
    pub fn path(self) -> String {
        self.path_from(Self::at(self.document, self.document.origin.get()))
    }

    pub fn path_from(self, mut outer: Self) -> String {
        let holds = |inner: Self| (inner.index..inner.index + inner.token().extent()).contains(&self.index);
        let mut path = String::new();
        while outer.index != self.index {
            let step = if outer.is_map() {
                outer.fields().find(|(_, inner)| holds(*inner)).map(|(key, inner)| (write!(path, ".{key}"), inner))
            } else {
                let mut slots = outer.slots().enumerate();
                slots.find(|(_, inner)| holds(*inner)).map(|(index, inner)| (write!(path, "[{index}]"), inner))
            };
            let Some((_, inner)) = step else { break };
            outer = inner;
        }
        path.extend(self.missing.into_iter().flat_map(|key| [".", key]));
        path.trim_start_matches('.').to_owned()
    }
}

/// As [`Value::to_json`] gives it.
impl Serialize for Value<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self.scalar() {
            Some(text) => out.serialize_str(text),
            None if self.is_map() => out.collect_map(self.fields()),
            None if self.is_list() => out.collect_seq(self.slots()),
            None => out.serialize_unit(),
        }
    }
}

/// kubectl reads YAML 1.1, where `yes` and `on` are true.
fn boolean(text: &str) -> Option<bool> {
    let among = |words: [&str; 4]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    among(["true", "yes", "on", "y"]).then_some(true).or(among(["false", "no", "off", "n"]).then_some(false))
}

/// Also in the forms that kubectl turns into integers: `0x10`, `010`, `1_000`, `3.0` and Helm's `1e+06`.
fn whole_number(text: &str) -> Option<i64> {
    if let Some(digits) = text.strip_prefix("0x") {
        return i64::from_str_radix(digits, 16).ok();
    }
    let octal =
        text.strip_prefix("0o").or(text.strip_prefix('0')).and_then(|digits| i64::from_str_radix(digits, 8).ok());
    octal.or_else(|| text.parse().ok()).or_else(|| {
        let number: f64 = text.replace('_', "").parse().ok()?;
        (number.fract() == 0.0 && number.abs() <= 2_f64.powi(53)).then_some(number as i64)
    })
}
