//! Objects of other kinds, which are kept as text in case a description says what they make.

use std::sync::Arc;

use super::decoder::{Decoder, Header};
use crate::input::syntax::{self, Value};
use crate::model::*;

impl Decoder<'_> {
    /// Nothing in it is a fault, since it may be of no concern at all.
    pub(super) fn resource(&mut self, object: Value, api_version: &str, kind: &str) -> Resource {
        let metadata = inner(object, "metadata");
        let text = |key| metadata.and_then(|it| inner(it, key)?.scalar()).filter(|it| !it.is_empty());
        let group = api_version.rsplit_once('/').map_or("", |(group, _)| group);
        let hooks = metadata.and_then(|it| inner(inner(it, "annotations")?, "helm.sh/hook")?.scalar());
        let is_released = hooks.is_none_or(|hooks| hooks.contains("install") || hooks.contains("upgrade"));
        let is_custom = is_custom_group(group) && (is_released || text("uid").is_some());
        let json = || object.json_source().map_or_else(|| object.to_json().to_string().into(), Box::from);
        let sign_of_pods = inner(object, "spec").filter(|_| is_released).and_then(sign_of_pods);
        Resource {
            api_version: self.interner.text(api_version),
            kind: self.interner.text(kind),
            namespace: self.interner.text(text("namespace").unwrap_or(self.namespace)),
            name: text("name").unwrap_or_default().into(),
            exists: text("uid").is_some(),
            file: self.interner.text(self.file),
            line: if is_custom || sign_of_pods.is_some() { object.line() } else { 0 },
            json: is_custom.then(json),
            sign_of_pods,
        }
    }

    /// As a saved workload has it.
    pub(super) fn operated(&mut self, header: &Header) -> Option<Arc<Operated>> {
        let saved = header.annotation(names::OPERATED);
        let read = syntax::json_document(saved.optional_str()?, |document| {
            let root = document.root();
            let number = |value: Value| value.int_in(0, u32::MAX.into()).unwrap_or_default() as u32;
            let sorted = |list: Value| {
                let mut numbers = Vec::from_iter(list.items().map(number));
                numbers.sort_unstable();
                numbers.dedup();
                numbers
            };
            let operated = Operated {
                group: number(root.get("group")),
                described: self.template(header, root.get("described")),
                settings: sorted(root.get("settings")),
                is_defaulted: root.get("defaulted").flag(),
                is_scale_target: root.get("scaleTarget").flag(),
                is_blue_green: root.get("blueGreen").flag(),
                ordinals: sorted(root.get("ordinals")),
                claim_suffixes: self.labels(root.get("claimSuffixes")),
            };
            document.verdict().map(|()| Arc::new(operated))
        });
        read.flatten().inspect_err(|error| saved.fail(format_args!("not as podfit saved it: {error}"))).ok()
    }
}

fn inner<'v>(value: Value<'v>, key: &'static str) -> Option<Value<'v>> {
    value.is_map().then(|| value.get(key))?.present()
}

fn sign_of_pods(value: Value) -> Option<&'static str> {
    if !value.is_map() {
        return value.is_list().then(|| value.items().find_map(sign_of_pods))?;
    }
    let is_count = |it: Value| it.scalar().is_some_and(|text| text.parse::<u32>().is_ok());
    let has_amounts = |it: Value| {
        let mut lists = ["requests", "limits"].into_iter().filter_map(|key| inner(it, key)).chain([it]);
        lists.any(|list| ["cpu", "memory"].into_iter().any(|name| inner(list, name).is_some_and(|it| !it.is_map())))
    };
    let own = value.entries().find_map(|(key, it)| match key {
        "containers" if it.is_list() => Some("a pod template"),
        "podTemplate" | "podSpec" if it.is_map() => Some("a pod template"),
        "replicas" | "replicaCount" | "instances" | "numberOfInstances" if is_count(it) => Some("replicas"),
        "resources" if has_amounts(it) => Some("resources"),
        _ => None,
    });
    // A definition's schema has all of these words.
    own.or_else(|| value.entries().filter(|(key, _)| *key != "openAPIV3Schema").find_map(|(_, it)| sign_of_pods(it)))
}
