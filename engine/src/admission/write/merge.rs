//! The three-way merge of kubectl and Helm 3, the server-side one, and strategic merge patches.

use serde_json::{Map, Value};

use super::record::{ITEM, Method, Record};
use crate::input::schema::{Field, Strategy};
use crate::model::Quantity;

const DIRECTIVE: &str = "$patch";

/// Merges a release into a live object, and makes it the record. Returns the paths that it took from other managers.
pub fn release(live: &mut Value, release: &Value, record: &mut Record, schema: &Field) -> Vec<String> {
    let mut merge =
        Merge { method: record.method, is_patch: record.own.is_null(), path: Vec::new(), conflicts: Vec::new() };
    merge.value(live, release, &record.own, &mut record.others, schema);
    record.own = record.method.keys_of(release, schema);
    merge.conflicts
}

/// `kubectl patch`, which is a three-way merge that remembers nothing.
pub fn patch(live: &mut Value, patch: &Value, schema: &Field) {
    release(live, patch, &mut Record { method: Method::ThreeWay, own: Value::Null, others: Value::Null }, schema);
}

struct Merge {
    method: Method,
    is_patch: bool,
    path: Vec<String>,
    conflicts: Vec<String>,
}

impl Merge {
    /// `own` and `others` are the record's keys at this place, and null where it has none.
    fn value(&mut self, live: &mut Value, release: &Value, own: &Value, others: &mut Value, field: &Field) {
        let is_whole = self.method.replaces_whole(field) || release[DIRECTIVE] == "replace";
        let keys = release.as_array().and_then(|items| self.distinct_keys(items, field));
        match (&mut *live, release, keys) {
            (Value::Object(live), Value::Object(release), _) if !is_whole => {
                self.map(live, release, own, others, field)
            }
            (Value::Array(live), Value::Array(release), Some(keys)) => {
                self.list(live, keys.into_iter().zip(release).collect(), own, others, field);
            }
            _ => {
                if !others.is_null() && !is_same(live, release) {
                    *others = Value::Null;
                    self.conflicts.push(self.path.concat());
                }
                *live = stated(release);
            }
        }
    }

    fn map(
        &mut self,
        live: &mut Map<String, Value>,
        release: &Map<String, Value>,
        own: &Value,
        others: &mut Value,
        field: &Field,
    ) {
        let retains = (field.strategy, self.method) == (Strategy::RetainKeys, Method::ThreeWay) && !self.is_patch;
        let before = retains.then(|| live.clone());
        live.retain(|name, value| {
            release.contains_key(name) || self.stays(value, &own[name], &others[name], field.get(name))
        });
        for (name, value) in release.iter().filter(|(name, _)| !name.starts_with('$')) {
            if value.is_null() || value[DIRECTIVE] == "delete" {
                live.remove(name);
                continue;
            }
            self.path.push(format!(".{name}"));
            let held = live.entry(name).or_insert(Value::Null);
            self.value(held, value, &own[name], others.get_mut(name).unwrap_or(&mut Value::Null), field.get(name));
            self.path.pop();
        }
        let listed = release.get("$retainKeys").and_then(Value::as_array);
        if listed.is_some() || before.is_some_and(|before| before != *live) {
            live.retain(|name, _| listed.map_or(release.contains_key(name), |names| names.iter().any(|it| it == name)));
        }
    }

    /// Whether a field that the release omits stays, less the parts of it that only the record has.
    fn stays(&mut self, live: &mut Value, own: &Value, others: &Value, field: &Field) -> bool {
        if !own.is_null() && !others.is_null() && !self.method.replaces_whole(field) {
            match live {
                Value::Object(map) => self.map(map, &Map::new(), own, &mut others.clone(), field),
                Value::Array(items) => self.list(items, Vec::new(), own, &mut others.clone(), field),
                _ => {}
            }
        }
        own.is_null() || !others.is_null()
    }

    /// The release's items take its order. One that only the live list has goes before the first that it preceded.
    fn list(
        &mut self,
        live: &mut Vec<Value>,
        release: Vec<(String, &Value)>,
        own: &Value,
        others: &mut Value,
        field: &Field,
    ) {
        let positions: ahash::AHashMap<_, _> = release.iter().map(|(key, _)| key.as_str()).zip(0..).collect();
        let (mut paired, mut unpaired) = (vec![None; release.len()], Vec::new());
        let mut deleted = 0;
        for (index, item) in std::mem::take(live).into_iter().enumerate() {
            let key = self.method.key_of(&item, field).unwrap_or_default();
            match positions.get(key.as_str()) {
                Some(position) => paired[*position] = Some((index, item)),
                None if own[&key].is_null() || !others[&key][ITEM].is_null() => unpaired.push((index, item)),
                None => deleted += 1,
            }
        }
        let (places, mut unpaired) = (self.places(&paired, deleted), unpaired.into_iter().peekable());
        for (((key, written), held), index) in release.iter().zip(paired).zip(places) {
            let (_, mut item) = held.unwrap_or_default();
            live.extend(std::iter::from_fn(|| unpaired.next_if(|(own, _)| *own < index)).map(|(_, item)| item));
            if written[DIRECTIVE] != "delete" {
                self.path.push(format!("[{key}]"));
                self.value(&mut item, written, &own[key], others.get_mut(key).unwrap_or(&mut Value::Null), field);
                self.path.pop();
                live.push(item);
            }
        }
        live.extend(unpaired.map(|(_, item)| item));
    }

    /// Where each of the release's items counts as standing in the live list. A server-side apply puts a new one just
    /// before the next that was there. A three-way merge puts it first, or last if it takes a deleted one's slot.
    fn places(&self, paired: &[Option<(usize, Value)>], deleted: usize) -> Vec<usize> {
        let mut places = Vec::from_iter(paired.iter().map(|held| held.as_ref().map(|(index, _)| *index)));
        match self.method {
            Method::ThreeWay => {
                places.iter_mut().filter(|it| it.is_none()).take(deleted).for_each(|it| *it = Some(usize::MAX))
            }
            Method::ServerSide => _ = places.iter_mut().rfold(usize::MAX, |next, it| *it.get_or_insert(next)),
        }
        places.into_iter().map(Option::unwrap_or_default).collect()
    }

    /// `None` for a list that is replaced whole, as one is whose keys are missing or repeat.
    fn distinct_keys(&self, items: &[Value], field: &Field) -> Option<Vec<String>> {
        let keys: Vec<_> = items.iter().map(|item| self.method.key_of(item, field)).collect::<Option<_>>()?;
        (!field.keys.is_empty() && ahash::AHashSet::from_iter(&keys).len() == keys.len()).then_some(keys)
    }
}

/// Without the directives of a patch.
fn stated(value: &Value) -> Value {
    match value {
        Value::Object(map) => {
            let fields = map.iter().filter(|(name, _)| !name.starts_with('$'));
            fields.map(|(name, value)| (name.clone(), stated(value))).collect()
        }
        Value::Array(items) => items.iter().filter(|item| item[DIRECTIVE].is_null()).map(stated).collect(),
        scalar => scalar.clone(),
    }
}

fn is_same(a: &Value, b: &Value) -> bool {
    let amount = |value: &Value| value.as_str()?.parse::<Quantity>().ok();
    a == b || amount(a).is_some_and(|own| Some(own) == amount(b))
}
