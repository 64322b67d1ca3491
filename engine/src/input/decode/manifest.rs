//! The text that is kept of an object for merges, and the marks of a file that podfit saved.

use serde::Serializer;

use super::{Decoder, Header};
use crate::error::{Error, Result};
use crate::input::syntax::Value;
use crate::input::words::{FIRST_FORMAT_OPENING, SAVED_FORMAT};
use crate::model::*;

impl Decoder<'_> {
    pub(super) fn manifest(&mut self, header: &Header, of_workload: bool) -> Option<Manifest> {
        if self.is_watched || self.is_merged {
            return None;
        }
        if let Some(json) = header.annotation(names::MANIFEST).scalar() {
            return Some(Manifest::new(Stage::Saved, json));
        }
        let stage = if header.exists { Stage::Stored } else { Stage::Written };
        let write = |kept: &mut String| match header.object.json_source() {
            Some(json) => push_without_indents(kept, json),
            None => kept.push_str(&without_status(header.object)),
        };
        let packer = if of_workload { &mut self.workload_texts } else { &mut self.other_texts };
        self.saved_format.is_none().then(|| Manifest { stage, json: packer.add(write) })
    }

    /// Nobody writes to a Deployment's ReplicaSets or a CronJob's Jobs, which are most of a dump's workloads.
    pub(super) fn workload_manifest(&mut self, header: &Header, owner: Option<&Owner>) -> Option<Shared<Manifest>> {
        let is_made = header.exists && owner.is_some_and(|owner| owner.workload_kind().is_some());
        (!is_made).then(|| self.manifest(header, true))?.map(Shared::new)
    }
}

/// Most of what kubectl prints is indentation, and no string in JSON spans lines.
fn push_without_indents(kept: &mut String, json: &str) {
    const INDENT: &str = "        ";
    let mut start = 0;
    for end in memchr::memchr_iter(b'\n', json.as_bytes()).chain([json.len()]) {
        let mut line = &json[start..end];
        while let Some(rest) = line.strip_prefix(INDENT) {
            line = rest;
        }
        kept.push_str(line.trim_ascii_start());
        start = end + 1;
    }
}

fn without_status(object: Value) -> String {
    let mut json = serde_json::Serializer::new(Vec::with_capacity(1 << 10));
    json.collect_map(object.fields().filter(|(name, _)| *name != "status")).expect("memory takes any text");
    String::from_utf8(json.into_inner()).expect("JSON is UTF-8")
}

/// The version of the format, if `root` is a List that podfit saved, or a part of one. `source` is its text as JSON.
pub(super) fn saved_format(root: Value, source: Option<&str>) -> Result<Option<u32>> {
    if !root.is_map() || root.get("kind").scalar() != Some("List") {
        return Ok(None);
    }
    let opening = source.and_then(|source| source.strip_prefix(FIRST_FORMAT_OPENING));
    if opening
        .is_some_and(|items| items.starts_with(['\n', '\r']) && items.trim_start().starts_with(r#"{"apiVersion":""#))
    {
        return Ok(Some(1));
    }
    match root.get("metadata").get("annotations").get(names::FORMAT).count() {
        Some(format) if format > SAVED_FORMAT => {
            Err(Error::input(format!("this cluster was saved in format {format}, which takes a later podfit")))
        }
        format => Ok(format),
    }
}
