//! The values that descriptions work on, and the filters that they have besides Jinja's.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use minijinja::value::{Rest, Value, ValueKind};
use minijinja::{Environment, Error, ErrorKind, State, UndefinedBehavior};

use crate::error;
use crate::input::syntax;
use crate::model::Quantity;

pub type Map = BTreeMap<String, Value>;

/// The library lets each allocate 64 bytes.
const EXPRESSION_STEPS: u64 = 1_000_000;

pub static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Chainable);
    environment.set_fuel(Some(EXPRESSION_STEPS));
    // The library tells only a filter how much fuel has gone.
    environment.add_filter("with_steps", |state: &State, value: Value| {
        vec![value, state.fuel_levels().map_or(0, |(spent, _)| spent).into()]
    });
    environment.add_filter("pick", |map: Value, keys: Rest<String>| filtered(&map, |key| keys.contains(key)));
    environment.add_filter("omit", |map: Value, keys: Rest<String>| filtered(&map, |key| !keys.contains(key)));
    environment.add_filter("quantity", quantity);
    environment.add_filter("java_size", java_size);
    environment.add_filter("ceil", |number: f64| number.ceil() as i64);
    environment
});

/// The lists whose items a merge matches up, each with the field that it goes by.
const MERGE_KEYS: [(&str, &str); 4] = [
    ("containers", "name"),
    ("initContainers", "name"),
    ("volumes", "name"),
    ("topologySpreadConstraints", "topologyKey"),
];

/// Under these fields `True` and `no` are somebody's text, and not booleans.
const TEXTS: [&str; 9] =
    ["labels", "annotations", "nodeSelector", "matchLabels", "selector", "name", "value", "values", "status"];

/// A whole resource, as expressions see it.
#[derive(Clone)]
pub struct Contents(pub Value);

impl Contents {
    pub fn read(json: &str, kind: &str) -> error::Result<Self> {
        let object = fields(&syntax::json_document(json, |document| Ok(of(document.root(), false))).flatten()?);
        match ["metadata", "spec"].into_iter().find(|it| object.get(*it).is_some_and(|it| !is_map(it))) {
            Some(field) => Err(error::Error::input("expected a map").in_field(field).in_object(kind)),
            None => Ok(Self(object.into())),
        }
    }

    pub fn generate_name(&self) -> Option<String> {
        text(&get(&get(&self.0, "metadata"), "generateName"))
    }

    /// Unless it has one of its own.
    pub fn keep_status_of(&mut self, earlier: &Self) {
        let mut object = fields(&self.0);
        object.entry("status".into()).or_insert_with(|| get(&earlier.0, "status"));
        self.0 = object.into();
    }
}

/// Part of a document, without its nulls. A document's scalars have no types, so they are told by their looks.
pub fn of(value: syntax::Value, is_text: bool) -> Value {
    match value.scalar() {
        Some(text) => scalar(text, is_text),
        None if value.is_list() => value.items().map(|item| of(item, is_text)).collect(),
        None if value.is_map() => {
            let fields = value.entries().map(|(key, it)| (key.to_owned(), of(it, is_text || TEXTS.contains(&key))));
            Map::from_iter(fields).into()
        }
        None => Value::UNDEFINED,
    }
}

pub fn scalar(text: &str, is_text: bool) -> Value {
    let is_any = |words: [&str; 3]| !is_text && words.iter().any(|word| word.eq_ignore_ascii_case(text));
    match text.parse::<i64>() {
        Ok(number) if itoa::Buffer::new().format(number) == text => number.into(),
        _ if text == "true" || is_any(["true", "yes", "on"]) => true.into(),
        _ if text == "false" || is_any(["false", "no", "off"]) => false.into(),
        _ => text.into(),
    }
}

/// For a field that is a boolean, however YAML spells it.
pub fn is_set(value: &Value) -> bool {
    value.as_str().map_or(value.is_true(), |text| scalar(text, false).is_true())
}

pub fn is_absent(value: &Value) -> bool {
    value.is_undefined() || value.is_none()
}

pub fn is_list(value: &Value) -> bool {
    matches!(value.kind(), ValueKind::Seq | ValueKind::Iterable)
}

pub fn is_map(value: &Value) -> bool {
    value.kind() == ValueKind::Map
}

/// Undefined unless `map` is one and has the field.
pub fn get(map: &Value, key: &str) -> Value {
    map.get_attr(key).unwrap_or_default()
}

/// A scalar as a manifest would spell it.
pub fn text(value: &Value) -> Option<String> {
    match value.kind() {
        ValueKind::Bool => Some(value.is_true().to_string()),
        ValueKind::Number | ValueKind::String => Some(value.to_string()),
        _ => None,
    }
}

/// A list's items. Anything else that is there counts as a list of one.
pub fn items(value: &Value) -> Vec<Value> {
    let all = if is_list(value) { value.try_iter().into_iter().flatten().collect() } else { vec![value.clone()] };
    all.into_iter().filter(|item| !is_absent(item)).collect()
}

pub fn fields(map: &Value) -> Map {
    let keys = map.try_iter().ok().filter(|_| is_map(map)).into_iter().flatten();
    let fields = keys.filter_map(|key| Some((text(&key)?, map.get_item(&key).ok()?)));
    fields.filter(|(_, value)| !is_absent(value)).collect()
}

/// Later layers win, as in a strategic merge patch of a pod.
pub fn merged(layers: impl IntoIterator<Item = Value>) -> Value {
    layers.into_iter().fold(Value::UNDEFINED, |below, above| merge("", below, above))
}

fn merge(field: &str, below: Value, above: Value) -> Value {
    if is_map(&below) && is_map(&above) {
        let mut all = fields(&below);
        for (key, value) in fields(&above) {
            let merged = merge(&key, all.remove(&key).unwrap_or_default(), value);
            all.insert(key, merged);
        }
        return all.into();
    }
    match MERGE_KEYS.iter().find(|(list, _)| *list == field) {
        Some((_, key)) if is_list(&below) && is_list(&above) => {
            let mut all = items(&below);
            let places = BTreeMap::from_iter(all.iter().enumerate().map(|(at, item)| (get(item, key), at)));
            for item in items(&above) {
                match places.get(&get(&item, key)) {
                    Some(at) => all[*at] = merge("", all[*at].clone(), item),
                    None => all.push(item),
                }
            }
            all.into()
        }
        _ if is_absent(&above) => below,
        _ => above,
    }
}

fn filtered(map: &Value, keeps: impl Fn(&String) -> bool) -> Value {
    Map::from_iter(fields(map).into_iter().filter(|(key, _)| keeps(key))).into()
}

/// In cores or bytes, and 0 if absent.
fn quantity(value: Value) -> Result<Value, Error> {
    if is_absent(&value) {
        return Ok(0.into());
    }
    let text = text(&value).unwrap_or_default();
    let amount = text.parse::<Quantity>().map_err(|why| invalid(format!("{why}, found {text:.60?}")))?;
    Ok(if amount.is_whole() { amount.units().into() } else { (amount.milli() as f64 / 1000.0).into() })
}

/// The bytes in a size such as `512m` or `2 gb`, whose units are powers of 1024, or else in a quantity.
fn java_size(value: Value, bare_unit: Option<String>) -> Result<Value, Error> {
    let written = text(&value).unwrap_or_default().to_lowercase();
    let digits = written.trim_end_matches(|it: char| !it.is_ascii_digit());
    let unit = Some(written[digits.len()..].trim()).filter(|it| !it.is_empty()).or(bare_unit.as_deref()).unwrap_or("b");
    let power = ["", "k", "m", "g", "t", "p"].iter().position(|it| *it == unit.trim_end_matches(['i', 'b']));
    match (digits.parse::<f64>(), power) {
        (Ok(number), Some(power)) => Ok(((number * 1024_f64.powi(power as i32)) as i64).into()),
        _ => quantity(value),
    }
}

fn invalid(why: String) -> Error {
    Error::new(ErrorKind::InvalidOperation, why)
}
