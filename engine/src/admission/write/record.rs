//! What a writer sent last time, which decides what its next release deletes.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::input::{
    self,
    schema::{Field, Form, Strategy},
};
use crate::model::names;

/// The field of a stored manifest that holds its record once podfit has merged into it.
pub const STORED: &str = "podfit/record";
/// In a set of keys, the list item itself.
pub const ITEM: &str = ".";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Method {
    ThreeWay,
    ServerSide,
}

/// A set of keys is a tree of maps, in which a list's items stand under their [`Method::key_of`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub method: Method,
    pub own: Value,
    /// Those of other managers, which only a server-side apply heeds.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub others: Value,
}

impl Method {
    /// What tells an item of a list from the rest. `None` if the list does not merge, or the item lacks its key.
    pub fn key_of(self, item: &Value, list: &Field) -> Option<String> {
        let keys = if self == Self::ThreeWay { list.keys.get(..1)? } else { list.keys };
        let part = |key: &&str| match (&item[*key], list.get(key).form) {
            (Value::Null, Form::Default(default)) => Some(default.to_owned()),
            (Value::Number(number), _) => Some(number.to_string()),
            (value, _) => value.as_str().map(str::to_owned),
        };
        let parts: Vec<_> = keys.iter().map(part).collect::<Option<_>>()?;
        (!parts.is_empty()).then(|| parts.join(","))
    }

    pub fn replaces_whole(self, field: &Field) -> bool {
        field.strategy == Strategy::Replace || (field.strategy, self) == (Strategy::Atomic, Self::ServerSide)
    }

    /// The keys that `value` has.
    pub fn keys_of(self, value: &Value, field: &Field) -> Value {
        Value::Object(match value {
            Value::Object(map) if !self.replaces_whole(field) => {
                let stated = map.iter().filter(|(_, value)| !value.is_null());
                stated.map(|(name, value)| (name.clone(), self.keys_of(value, field.get(name)))).collect()
            }
            Value::Array(items) => {
                items.iter().filter_map(|item| Some((self.key_of(item, field)?, self.keys_of(item, field)))).collect()
            }
            _ => Map::new(),
        })
    }

    /// Adds the keys of a `fieldsV1` to `keys`.
    fn add_managed(self, keys: &mut Value, managed: &Value, field: &Field) {
        if keys.is_null() {
            *keys = Map::new().into();
        }
        for (name, inner) in managed.as_object().into_iter().flatten() {
            let item = || self.key_of(&serde_json::from_str(name.strip_prefix("k:")?).ok()?, field);
            if let Some(name) = name.strip_prefix("f:") {
                self.add_managed(&mut keys[name], inner, field.get(name));
            } else if let Some(key) = item().or((name == ITEM).then(|| ITEM.to_owned())) {
                self.add_managed(&mut keys[key], inner, field);
            }
        }
    }
}

impl Record {
    pub fn of_release(method: Method, release: &Value, schema: &Field) -> Self {
        Self { method, own: method.keys_of(release, schema), others: Value::Null }
    }

    /// The first that a live object has. `helm` gives what Helm's Secret says of it.
    pub fn of_live(live: &Value, schema: &Field, helm: impl FnOnce() -> Option<Self>) -> Option<Self> {
        if let Some(stored) = live.get(STORED) {
            return Deserialize::deserialize(stored).ok();
        }
        let entries = || live["metadata"]["managedFields"].as_array().into_iter().flatten();
        let keys = |method: Method, entries: &mut dyn Iterator<Item = &Value>| {
            let mut keys = Value::Null;
            entries.for_each(|entry| method.add_managed(&mut keys, &entry["fieldsV1"], schema));
            keys
        };
        let owns_spec = |entry: &Value| entry["fieldsV1"].get("f:spec").is_some() || live.get("spec").is_none();
        let is_release = |entry: &&Value| entry["operation"] == "Apply" && entry.get("subresource").is_none();
        let applied = entries().filter(is_release).find(|entry| owns_spec(entry)).map(|applied| Self {
            method: Method::ServerSide,
            own: keys(Method::ServerSide, &mut std::iter::once(applied)),
            others: keys(Method::ServerSide, &mut entries().filter(|entry| !std::ptr::eq(*entry, applied))),
        });
        let annotated = || {
            let last = input::manifest(live["metadata"]["annotations"][names::LAST_APPLIED].as_str()?)?;
            Some(Self::of_release(Method::ThreeWay, &last, schema))
        };
        let updated = || {
            let own = keys(Method::ThreeWay, &mut entries().filter(|entry| entry["manager"] == "helm"));
            (!own.is_null()).then_some(Self { method: Method::ThreeWay, own, others: Value::Null })
        };
        applied.or_else(annotated).or_else(helm).or_else(updated)
    }

    /// Keeps it, or that there is none, in an object's text.
    pub fn store(record: Option<&Self>, manifest: &mut Value) {
        manifest[STORED] = serde_json::to_value(record).expect("every key is a string");
    }
}
