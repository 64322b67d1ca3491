//! The values that many kinds have.

use super::{Decoder, Header};
use crate::error::Error;
use crate::input::spelling::likely;
use crate::input::syntax::Value;
use crate::input::table::Seconds;
use crate::input::time;
use crate::input::words::OPERATORS;
use crate::model::*;

impl Decoder<'_> {
    /// Empty if absent.
    pub(super) fn text(&mut self, value: Value) -> Text {
        self.interner.text(value.str())
    }

    /// `None` if absent or empty.
    pub(super) fn optional_text(&mut self, value: Value) -> Option<Text> {
        value.optional_str().filter(|text| !text.is_empty()).map(|text| self.interner.text(text))
    }

    pub(super) fn texts<C: FromIterator<Text>>(&mut self, list: Value) -> C {
        list.items().map(|item| self.text(item)).collect()
    }

    /// The object's namespace and name.
    pub(super) fn key(&mut self, header: &Header) -> (Text, Text) {
        (self.interner.text(header.namespace), self.interner.text(header.name))
    }

    pub(super) fn labels(&mut self, map: Value) -> Labels {
        let labels = self.own_labels(map);
        self.interner.labels(labels)
    }

    /// A null value is the empty string, as `node-role.kubernetes.io/worker:` is meant to be.
    pub(super) fn own_labels(&mut self, map: Value) -> Labels {
        map.fields().map(|(key, value)| (self.interner.text(key), self.text(value))).collect()
    }

    /// Negative amounts pass, since a pod that has one is refused and is not bad input.
    pub(super) fn resources(&mut self, map: Value) -> ResourceList {
        let mut entry = |(name, value): (&str, Value)| {
            let quantity = value.quantity()?;
            if name == "cpu" && i64::try_from(quantity.milli()).is_err() {
                value.refuse(|| Error::limit(format!("{} is past the limit of 64 bits for millicores", value.shown())));
            }
            Some((self.interner.text(name), quantity))
        };
        map.entries().filter_map(&mut entry).collect()
    }

    pub(super) fn amounts(&mut self, map: Value) -> ResourceList {
        let is_negative = |text: &str| text.trim_start().starts_with('-');
        for (_, value) in map.entries().filter(|(_, value)| value.scalar().is_some_and(is_negative)) {
            value.expected("a quantity that is not negative");
        }
        self.resources(map)
    }

    /// A label selector, whose requirements the caller or admission must still find well formed.
    pub(super) fn loose_selector(&mut self, value: Value) -> Option<Selector> {
        let value = value.present()?;
        let mut selector = Selector::from_labels(&self.own_labels(value.get("matchLabels")));
        selector.requirements.extend(self.requirements(value.get("matchExpressions"), &OPERATORS[..4]));
        Some(self.interner.selector(selector))
    }

    /// A label selector outside a pod, where a malformed one is bad input.
    pub(super) fn selector(&mut self, value: Value) -> Option<Selector> {
        let selector = self.loose_selector(value)?;
        if let Some((key, _)) = value.entries().find(|(key, _)| !matches!(*key, "matchLabels" | "matchExpressions")) {
            value.fail(format_args!("expected matchLabels or matchExpressions, found {key:.64?}"));
        }
        self.insist(value, &selector.requirements);
        Some(selector)
    }

    /// Makes bad input of what would be a defect in a pod.
    pub(super) fn insist<'r>(&mut self, value: Value, requirements: impl IntoIterator<Item = &'r Requirement>) {
        if let Some(broken) = requirements.into_iter().find(|requirement| !requirement.is_well_formed()) {
            value.fail(format_args!(
                "expected a valid label key, with valid values for In and NotIn and none for Exists and DoesNotExist, found {:.80?}",
                broken.to_string()
            ));
        }
        self.defects.drain(..).for_each(|defect| value.fail(defect));
    }

    pub(super) fn requirements(&mut self, list: Value, operators: &[(&str, Operator)]) -> Vec<Requirement> {
        let requirement = |item: Value| Requirement {
            key: self.text(item.get("key")),
            operator: item.get("operator").required().word(operators).unwrap_or(Operator::Exists),
            values: item.get("values").items().map(|value| self.text(value)).collect(),
        };
        list.items().map(requirement).collect()
    }

    /// The controller among an object's owners.
    pub(super) fn owner(&mut self, metadata: Value) -> Option<Shared<Owner>> {
        let owners = metadata.get("ownerReferences");
        let owner = owners.items().find(|owner| owner.get("controller").flag())?;
        let [api_version, kind, name] = ["apiVersion", "kind", "name"].map(|field| self.text(owner.get(field)));
        Some(self.interner.owner(Owner { api_version, kind, name }))
    }
}

pub(super) fn timestamp(value: Value) -> Option<Timestamp> {
    let parsed = time::parse(value.optional_str()?);
    if parsed.is_none() {
        value.expected("a time such as 2025-03-01T08:00:00Z");
    }
    parsed
}

pub(super) fn seconds(value: Value) -> Option<Seconds> {
    value.optional_str()?.parse().inspect_err(|why| value.fail(why)).ok()
}

pub(super) fn lifetime(header: &Header) -> Option<Box<Lifetime>> {
    let [arrival, departure] = [Lifetime::ARRIVAL, Lifetime::DEPARTURE].map(|key| header.annotation(key));
    let [from, to] = [arrival, departure].map(|value| seconds(value).map(Seconds::duration));
    Lifetime::between(from, to).inspect_err(|why| departure.fail(why)).ok()?
}

/// A number of pods, or a percentage of them.
pub(super) fn portion(value: Value) -> Option<Portion> {
    let Some(percent) = value.optional_str()?.strip_suffix('%') else { return value.count().map(Portion::Count) };
    let percent = percent.parse().ok().map(Portion::Percent);
    if percent.is_none() {
        value.expected("a whole number, or a percentage such as 25%");
    }
    percent
}

/// The condition of that type, if the status has one.
pub(super) fn condition<'a>(status: Value<'a>, kind: &str) -> Option<Value<'a>> {
    status.get("conditions").items().find(|condition| condition.get("type").str() == kind)
}

pub(super) fn is_true(condition: Value) -> bool {
    condition.get("status").str().eq_ignore_ascii_case("true")
}

/// Refuses any field but those `known`.
pub(super) fn only(map: Value, known: &[&str]) {
    if let Some((key, value)) = map.fields().find(|(key, _)| !known.contains(key)) {
        match likely(key, known.iter().copied()) {
            Some(meant) => value.fail(format_args!("unknown field; did you mean {meant}?")),
            None => value.fail(format_args!("unknown field; expected {}", known.join(", "))),
        }
    }
}
