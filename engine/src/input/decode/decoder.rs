//! What every kind's decoder works with.

use super::stencil::Stencil;
use crate::error::Warnings;
use crate::input::intern::Interner;
use crate::input::syntax::Value;
use crate::model::{Hook, Object, Packer, Text};

/// The objects of one chunk.
#[derive(Default)]
pub struct Decoded {
    pub objects: Vec<Object>,
    /// The positions of those that have only a `generateName`, which stands in for their name so far.
    pub unnamed: Vec<usize>,
    pub hooks: Vec<Hook>,
    /// The position and the uid of each that comes from a watch.
    pub uids: Vec<(usize, u64)>,
    pub warnings: Warnings,
}

pub struct Decoder<'a> {
    pub(super) interner: &'a mut Interner,
    pub(super) file: &'a str,
    pub(super) namespace: &'a str,
    /// The version and kind of objects that state none.
    pub(super) implied: (&'static str, &'static str),
    pub(super) decoded: Decoded,
    /// What the API server would say against the pod spec being read.
    pub(super) defects: Vec<Text>,
    /// The version of the format, if podfit saved the document being read.
    pub(super) saved_format: Option<u32>,
    /// Of the last pod that was decoded whole, if others can be made from it.
    pub(super) stencil: Option<Stencil>,
    /// The texts of workloads are kept and most others are soon dropped, so they share no block.
    pub(super) workload_texts: Packer,
    pub(super) other_texts: Packer,
    /// The objects come from a watch, so none is merged into another.
    pub(super) is_watched: bool,
    /// The object is the outcome of a merge.
    pub(super) is_merged: bool,
    /// The objects are an event's, so a selector that does not match is a write to refuse, and not bad input.
    pub(super) is_event: bool,
}

impl<'a> Decoder<'a> {
    pub fn new(interner: &'a mut Interner, file: &'a str, namespace: &'a str) -> Self {
        let (decoded, defects, stencil, workload_texts, other_texts) = Default::default();
        Self {
            interner,
            file,
            namespace,
            implied: ("", ""),
            decoded,
            defects,
            stencil,
            workload_texts,
            other_texts,
            saved_format: None,
            is_watched: false,
            is_merged: false,
            is_event: false,
        }
    }

    /// For a file whose path says what its objects are.
    pub fn implying(self, implied: (&'static str, &'static str)) -> Self {
        Self { implied, ..self }
    }

    pub fn of_event(self, is_event: bool) -> Self {
        Self { is_event, ..self }
    }

    pub fn watching(self) -> Self {
        Self { is_watched: true, ..self }
    }

    pub fn merging(self) -> Self {
        Self { is_merged: true, ..self }
    }

    /// Whether the objects are yet to meet an API server's merges and quotas.
    pub(super) fn is_for_apply(&self) -> bool {
        self.saved_format.is_none() && !self.is_watched && !self.is_merged
    }

    pub fn finish(self) -> Decoded {
        self.decoded
    }

    pub(super) fn warn(
        &mut self,
        header: &Header,
        at: Value,
        code: &'static str,
        cause: &str,
        what: impl FnOnce() -> String,
    ) {
        self.decoded
            .warnings
            .raise(code, cause, || format!("{}:{}: {}: {}", self.file, at.line(), header.title(), what()));
    }
}

/// What every object has.
pub(super) struct Header<'a> {
    pub object: Value<'a>,
    pub metadata: Value<'a>,
    pub annotations: Value<'a>,
    pub kind: &'a str,
    pub name: &'a str,
    pub namespace: &'a str,
    /// It has a `uid`.
    pub exists: bool,
}

impl Header<'_> {
    pub fn annotation(&self, key: &'static str) -> Value<'_> {
        self.annotations.get(key)
    }

    /// `Deployment shop/web`.
    pub fn title(&self) -> String {
        let is_global = GLOBAL_KINDS.contains(&self.kind) || self.name.is_empty();
        let namespace = if is_global { String::new() } else { format!("{}/", self.namespace) };
        format!("{} {namespace}{}", self.kind, self.name).trim_end().to_owned()
    }
}

pub(super) const GLOBAL_KINDS: &[&str] = &[
    "Node",
    "NodePool",
    "EC2NodeClass",
    "Namespace",
    "PriorityClass",
    "RuntimeClass",
    "PersistentVolume",
    "StorageClass",
    "CSINode",
    "CSIDriver",
    "VolumeAttachment",
    "DeviceClass",
    "ResourceSlice",
    "Topology",
    "HyperNode",
];
