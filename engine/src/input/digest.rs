//! Digests that are equal for values which the API server would store alike.
//!
//! Saved files hold them, so what a value hashes to may never change.

use smallvec::SmallVec;
use twox_hash::XxHash64;

use super::schema::{Field, Form, default_pull_policy};
use super::syntax::{self, Value};
use crate::model::{Digest, Quantity};

/// `None` for a value that is as good as absent. A digest that stands in place of a value gives itself.
pub(super) fn of(value: Value, field: &Field) -> Option<Digest> {
    match value.scalar() {
        _ if field.form == Form::Skipped => None,
        Some(text) => Digest::parse(text).or_else(|| of_scalar(value, text, field.form)),
        None if value.is_map() => of_map(value, field),
        None if value.is_list() => {
            let items = value.items().map(|item| of(item, field).map_or(0, |digest| digest.0));
            items.fold(None, |sum, item| Some(joined(sum.unwrap_or(1), item))).map(Digest)
        }
        None => None,
    }
}

/// The same of a value that has been merged.
pub fn digest(value: &serde_json::Value, field: &Field) -> Option<Digest> {
    syntax::json_document(&value.to_string(), |document| Ok(of(document.root(), field))).ok()?.ok()?
}

fn of_scalar(value: Value, text: &str, form: Form) -> Option<Digest> {
    let hash = match form {
        Form::Entry => of_text(text),
        _ if text.is_empty() => return None,
        Form::Verbatim => of_text(text),
        Form::Quantity => match text.parse::<Quantity>() {
            Ok(quantity) if quantity.is_zero() => return None,
            Ok(quantity) => XxHash64::oneshot(0, &quantity.milli().to_le_bytes()),
            Err(_) => of_text(text),
        },
        _ => match (value.canonical(), form) {
            (text, Form::Default(default)) if text == default => return None,
            (text, _) => of_text(&text),
        },
    };
    Some(Digest(hash))
}

fn of_map(map: Value, field: &Field) -> Option<Digest> {
    let neighbour = |name| map.get(name).scalar().unwrap_or_default();
    let mut entries = SmallVec::<[(u64, Option<Digest>); 16]>::new();
    for (name, value) in map.fields() {
        let inner = field.get(name);
        let name = match inner.form {
            Form::Skipped => continue,
            Form::PullPolicy(image) if value.scalar() == Some(default_pull_policy(neighbour(image))) => continue,
            Form::Alias(other) if !neighbour(other).is_empty() => continue,
            Form::Alias(other) => other,
            _ => name,
        };
        entries.push((of_text(name), of(value, inner)));
    }
    // Of two fields with one name the last wins.
    entries.sort_by_key(|(name, _)| *name);
    let lasts = entries.chunk_by(|a, b| a.0 == b.0).filter_map(|alike| Some((alike[0].0, alike.last()?.1?)));
    let sum = lasts.fold(None, |sum, (name, value)| Some(joined(joined(sum.unwrap_or(2), name), value.0)));
    sum.or((field.form == Form::Optional).then_some(2)).map(Digest)
}

fn of_text(text: &str) -> u64 {
    XxHash64::oneshot(0, text.as_bytes())
}

pub(super) fn joined(first: u64, second: u64) -> u64 {
    XxHash64::oneshot(first, &second.to_le_bytes())
}
