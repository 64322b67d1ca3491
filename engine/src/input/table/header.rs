//! What a heading names.

use std::fmt;

use crate::model::{Text, is_extended, is_label_key, names};

/// The most columns that are read from one table.
pub const MAX_COLUMNS: usize = 256;

/// Without letter case and punctuation, so that `Node Selector`, `nodeSelector` and `node_selector` agree.
fn folded(heading: &str) -> impl Iterator<Item = char> {
    heading.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase)
}

/// The one of `known` that the heading spells.
pub fn known_name<'a>(heading: &str, known: &[&'a str]) -> Option<&'a str> {
    known.iter().copied().find(|name| folded(heading).eq(folded(name)))
}

pub fn column_name(heading: &str, known: &[&str]) -> Option<Text> {
    known_name(heading, known).map(Text::from).or_else(|| resource_name(heading))
}

pub fn resource_name(heading: &str) -> Option<Text> {
    if let Some(name) = known_name(heading, &["cpu", "memory", "ephemeral-storage"]) {
        return Some(name.into());
    }
    if let Some(size) = folded(heading).collect::<String>().strip_prefix("hugepages") {
        let unit = size.trim_start_matches(|digit: char| digit.is_ascii_digit());
        let number = &size[..size.len() - unit.len()];
        let unit = known_name(unit, &["Ki", "Mi", "Gi"]).filter(|_| !number.is_empty())?;
        return Some(arcstr::format!("hugepages-{number}{unit}"));
    }
    // The part behind the domain may have capitals of its own, so it is folded only if the domain shows a change.
    let heading = heading.trim();
    let (domain, _) = heading.split_once('/').filter(|(domain, _)| domain.contains('.'))?;
    let name = if domain.contains(char::is_uppercase) { heading.to_lowercase() } else { heading.to_owned() };
    (is_extended(&name) && is_label_key(&name)).then(|| name.into())
}

/// Whether the heading is `name` misspelt, or with a unit or another word added.
pub fn resembles(heading: &str, name: &str) -> bool {
    let (heading, name): (String, String) = (folded(heading).take(64).collect(), folded(name).collect());
    heading.starts_with(&name) || strsim::damerau_levenshtein(&heading, &name) <= name.len() / 4
}

/// Words that people use for one another. Each list has some column's name.
const SYNONYMS: [&[&str]; 9] = [
    &["count", "replicas", "replica_count", "quantity", "qty", "number", "num", "amount", "instances", "copies"],
    &["count", "nodes", "node_count", "num_nodes", "desired_size", "desired_capacity"],
    &["replicas", "pod_count", "num_pods", "parallelism"],
    &["pods", "max_pods", "pod_capacity", "pod_limit"],
    &["node", "host", "hostname"],
    &["namespace", "ns"],
    &["zone", "az", "availability_zone"],
    &["node_selector", "selector"],
    &["taints", "tolerations"],
];

/// The columns that would change the answer in their own kind of table.
const ELSEWHERE: [(&str, &[&str]); 4] = [
    ("nodes", &["count", "pods", "max_pods", "zone", "taints"]),
    ("pods", &["replicas", "priority", "node_selector", "tolerations", "affinity", "topology_spread_constraints"]),
    ("pods", &["arrival", "departure", "gang", "gang_minimum", "gang_topology"]),
    ("requests", &["cpu_limit", "memory_limit"]),
];

/// What to do about a heading that is not read, if it seems meant to be.
pub fn advice<'a>(heading: &str, mut absent: impl Iterator<Item = &'a str>) -> Option<String> {
    let is_synonym =
        |name: &str| SYNONYMS.iter().any(|words| words.contains(&name) && known_name(heading, words).is_some());
    if let Some(name) = absent.find(|name| resembles(heading, name) || is_synonym(name)) {
        Some(format!("did you mean {name}?"))
    } else if let Some((table, _)) = ELSEWHERE.iter().find(|(_, names)| known_name(heading, names).is_some()) {
        Some(format!("only a table of {table} has it"))
    } else if known_name(heading, &["disk", "storage"]).is_some() {
        Some("did you mean ephemeral-storage?".to_owned())
    } else if known_name(heading, &["gpu", "gpus", "gpu_count", "num_gpus"]).is_some() {
        Some("name the resource in full, such as nvidia.com/gpu".to_owned())
    } else if heading.contains("kubernetes.io/") {
        Some(format!("labels go in the labels column, as in {}=a", names::ZONE))
    } else {
        None
    }
}

/// The first few headings, for a message.
pub fn listed(headings: &[String]) -> String {
    let shown: Vec<_> = headings.iter().take(12).map(|heading| quoted(heading).to_string()).collect();
    match shown.len() {
        0 => "no columns".to_owned(),
        count => shown.join(", ") + if count < headings.len() { ", …" } else { "" },
    }
}

/// The start of a user's text, in quotes and with control characters escaped.
pub fn quoted(text: &str) -> impl fmt::Display {
    fmt::from_fn(move |f| match text.char_indices().nth(60) {
        Some((end, _)) => write!(f, "{:?}…", &text[..end]),
        None => write!(f, "{text:?}"),
    })
}
