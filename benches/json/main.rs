//! podfit's JSON reader beside serde_json and simd-json, each filling the tape that the decoders read from one file.

#![allow(unused)]

#[path = "../../engine/src/error.rs"]
mod error;
#[path = "../../engine/src/input/syntax/json.rs"]
mod json;
#[path = "../../engine/src/model/limits.rs"]
pub mod limits;
#[path = "../../engine/src/input/syntax/tape.rs"]
mod tape;
mod model {
    pub use crate::limits;
}

use std::fmt::{self, Display, Write};
use std::hint::black_box;
use std::time::Instant;

use serde::de::{DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use simd_json::{Node, StaticNode};
use tape::{Excerpt, Tape, Token, TokenKind};

/// Fills podfit's tape from serde_json, which tells the position of nothing but a plain string.
struct Filler<'a>(&'a str, &'a mut Tape);

impl Filler<'_> {
    fn rewrite<E>(self, value: impl Display) -> Result<(), E> {
        let mark = self.1.rewritten.len();
        write!(self.1.rewritten, "{value}").unwrap();
        self.1.tokens.push(Token::new(TokenKind::Rewritten, 0, mark, self.1.rewritten.len() - mark));
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for Filler<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! rewrite {
    ($($visit:ident: $type:ty),*) => {$(
        fn $visit<E>(self, value: $type) -> Result<(), E> {
            self.rewrite(value)
        }
    )*};
}

impl<'de> Visitor<'de> for Filler<'_> {
    type Value = ();

    rewrite!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        self.1.tokens.push(Token::new(TokenKind::Null, 0, 0, 0));
        Ok(())
    }

    fn visit_borrowed_str<E>(self, text: &'de str) -> Result<(), E> {
        let at = text.as_ptr().addr() - self.0.as_ptr().addr();
        self.1.tokens.push(Token::new(TokenKind::Verbatim, at, at, text.len()));
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let index = self.1.open(TokenKind::List, 0);
        while items.next_element_seed(Filler(self.0, self.1))?.is_some() {}
        self.1.close(index, 0);
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
        let index = self.1.open(TokenKind::Map, 0);
        while fields.next_key_seed(Filler(self.0, self.1))?.is_some() {
            fields.next_value_seed(Filler(self.0, self.1))?;
        }
        self.1.close(index, 0);
        Ok(())
    }
}

/// Fills it from simd-json's own tape, whose strings lie in the text at `base`.
fn convert(nodes: &[Node], base: usize, tape: &mut Tape) {
    tape.clear();
    for node in nodes {
        let token = match node {
            Node::String(text) => Token::new(TokenKind::Verbatim, 0, text.as_ptr().addr() - base, text.len()),
            Node::Object { count, .. } => Token::new(TokenKind::Map, 0, 0, *count),
            Node::Array { count, .. } => Token::new(TokenKind::List, 0, 0, *count),
            Node::Static(StaticNode::Null) => Token::new(TokenKind::Null, 0, 0, 0),
            Node::Static(value) => {
                Filler("", tape).rewrite::<()>(value).unwrap();
                continue;
            }
        };
        tape.tokens.push(token);
    }
}

fn main() {
    let bytes = std::fs::read(std::env::args().nth(1).expect("usage: json FILE")).unwrap();
    let (mut own, mut filled, mut buffers) = (Tape::default(), Tape::default(), simd_json::Buffers::default());
    let (mut copy, mut spare) = (bytes.clone(), Some(simd_json::Tape::null()));
    // They take turns and each keeps its best time, since a busy machine only ever adds to one.
    let mut best = [f64::MAX; 4];
    let mut note = |index: usize, started: Instant| best[index] = best[index].min(started.elapsed().as_secs_f64());
    for _ in 0..500 {
        let started = Instant::now();
        json::parse(Excerpt::new(black_box(&bytes), 1).unwrap(), 0, &mut own).unwrap();
        note(0, started);

        let started = Instant::now();
        let text = str::from_utf8(black_box(&bytes)).unwrap();
        filled.clear();
        Filler(text, &mut filled).deserialize(&mut serde_json::Deserializer::from_str(text)).unwrap();
        note(1, started);
        assert_eq!(filled.tokens.len(), own.tokens.len());

        copy.copy_from_slice(&bytes);
        let (started, base, mut tape) = (Instant::now(), copy.as_ptr().addr(), spare.take().unwrap().reset());
        simd_json::fill_tape(&mut copy, &mut buffers, &mut tape).unwrap();
        note(3, started);
        convert(&tape.0, base, &mut filled);
        note(2, started);
        assert_eq!(filled.tokens.len(), own.tokens.len());
        spare = Some(tape.reset());
    }
    for (name, seconds) in ["podfit", "serde_json", "simd-json", "simd-json, to its own tape"].into_iter().zip(best) {
        println!(
            "{name:26} {:5.0} MB/s {:5.2} times podfit's time",
            bytes.len() as f64 / seconds / 1e6,
            seconds / best[0]
        );
    }
}
