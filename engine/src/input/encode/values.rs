//! The values that many kinds have.

use serde_json::{Map, Value, json};

use crate::input::time;
use crate::input::words::{EFFECTS, OPERATORS, word_for};
use crate::model::*;

/// As `json!` for an object that will be made [`lean`], but it moves its values and makes no field for an empty one.
macro_rules! object {
    ({ $($key:tt $(:: $rest:ident)* : $value:expr),* $(,)? }) => {{
        let mut fields = serde_json::Value::Object(serde_json::Map::new());
        $(put(&mut fields, &$key $(:: $rest)*, $value);)*
        fields
    }};
}
pub(super) use object;

/// Sets a field, unless [`lean`] would take it out again.
pub fn put(object: &mut Value, key: &str, value: impl Into<Value>) {
    let value = value.into();
    if !says_nothing(&value) {
        object[key] = value;
    }
}

/// Leaves out null, false, and empty lists and maps, all of which read as absent. To keep one, wrap it in [`kept`].
pub fn lean(mut value: Value) -> Value {
    prune(&mut value);
    value
}

/// Says whether the value is worth writing.
fn prune(value: &mut Value) -> bool {
    match value {
        Value::Object(fields) => match fields.remove(KEPT) {
            Some(kept) => {
                *value = kept;
                return true;
            }
            None => fields.retain(|_, field| prune(field)),
        },
        Value::Array(items) => items.iter_mut().for_each(|item| _ = prune(item)),
        _ => {}
    }
    !says_nothing(value)
}

pub fn push(out: &mut Vec<u8>, value: &impl serde::Serialize) {
    serde_json::to_writer(out, value).expect("plain values always serialise into memory");
}

fn says_nothing(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => true,
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        _ => false,
    }
}

/// No label or resource can have this name.
pub const KEPT: &str = "\0";

/// A map that means something even when it is empty, as a selector does.
pub fn kept(value: Value) -> Value {
    verbatim(lean(value))
}

/// A value that is as lean as it may be.
pub fn verbatim(value: Value) -> Value {
    Value::from_iter([(KEPT, value)])
}

pub fn manifest(api_version: &str, kind: &str, metadata: Value, mut body: Value) -> Value {
    (body["apiVersion"], body["kind"], body["metadata"]) = (api_version.into(), kind.into(), metadata);
    lean(body)
}

pub fn named(namespace: &str, name: &str) -> Value {
    object!({"name": name, "namespace": text(namespace)})
}

/// Null if empty.
pub fn text(text: &str) -> Value {
    if text.is_empty() { Value::Null } else { text.into() }
}

pub fn texts(texts: &[Text]) -> Value {
    texts.iter().map(Text::as_str).collect()
}

pub fn each<T>(items: &[T], encode: impl Fn(&T) -> Value) -> Value {
    items.iter().map(encode).collect()
}

/// Only whether an object has a uid matters, so it is made from the name.
pub fn uid(exists: bool, kind: &str, namespace: &str, name: &str) -> Option<String> {
    exists.then(|| {
        let mut uid = [kind, ".", namespace, ".", name].concat();
        uid[..kind.len()].make_ascii_lowercase();
        uid
    })
}

/// Likewise only whether it has a deletion time.
pub fn deletion(terminating: bool) -> Option<String> {
    terminating.then(|| time::format(1)).flatten()
}

pub fn owners(namespace: &str, owner: Option<&Owner>) -> Value {
    let reference = |Owner { api_version, kind, name }: &Owner| {
        let uid = uid(true, kind, namespace, name);
        object!({"apiVersion": text(api_version), "kind": kind.as_str(), "name": name.as_str(), "uid": uid, "controller": true})
    };
    owner.map(reference).into_iter().collect()
}

pub fn labels(labels: &Labels) -> Value {
    labels.iter().map(|(key, value)| (key.as_str(), value.as_str())).collect()
}

pub fn resources(list: &ResourceList) -> Value {
    list.iter().map(|(name, amount)| (name.as_str(), amount.to_string())).collect()
}

pub fn requirements(requirements: &[Requirement]) -> Value {
    each(
        requirements,
        |it| object!({"key": it.key.as_str(), "operator": word_for(OPERATORS, it.operator), "values": texts(&it.values)}),
    )
}

/// The leading requirements that `matchLabels` would give back in the same order are written that way.
pub fn selector(selector: Option<&Selector>) -> Value {
    let Some(Selector { requirements: all }) = selector else { return Value::Null };
    let is_label = |at: &usize| {
        all[*at].operator == Operator::In && all[*at].values.len() == 1 && (*at == 0 || all[at - 1].key < all[*at].key)
    };
    let (equal, rest) = all.split_at((0..all.len()).take_while(is_label).count());
    let labels: Map<_, _> = equal.iter().map(|it| (it.key.to_string(), it.values[0].as_str().into())).collect();
    kept(object!({"matchLabels": labels, "matchExpressions": requirements(rest)}))
}

pub fn portion(portion: Portion) -> Value {
    match portion {
        Portion::Count(count) => count.into(),
        Portion::Percent(percent) => format!("{percent}%").into(),
    }
}

/// The annotations that a pod and a workload have in common.
pub fn annotations(lifetime: Option<&Lifetime>, rules: &PodRules) -> Value {
    let seconds = |time: std::time::Duration| time.as_secs_f64().to_string();
    object!({
        Lifetime::ARRIVAL: lifetime.map(|it| seconds(it.arrival)),
        Lifetime::DEPARTURE: lifetime.and_then(|it| it.departure).map(seconds),
        names::GANG: rules.gang.as_ref().map(|gang| json!(gang).to_string()),
        names::DEFECTS: text(&rules.defects.join("\n")),
    })
}

pub fn node_terms(terms: Option<&[NodeTerm]>) -> Value {
    terms.map(|terms| kept(object!({"nodeSelectorTerms": each(terms, node_term)}))).into()
}

pub fn node_term(term: &NodeTerm) -> Value {
    object!({"matchExpressions": requirements(&term.expressions), "matchFields": requirements(&term.fields)})
}

pub fn taint(taint: &Taint) -> Value {
    object!({"key": taint.key.as_str(), "value": text(&taint.value), "effect": word_for(EFFECTS, taint.effect)})
}
