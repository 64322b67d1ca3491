//! Documents to objects. Each kind's decoder runs straight through, and the document keeps the first fault.

mod affinity;
mod autoscaler;
mod decoder;
mod details;
mod devices;
mod gangs;
mod gpus;
mod hook;
mod kubelet;
mod manifest;
mod node;
mod node_pool;
mod pod;
mod policy;
mod replica;
mod resource;
mod scheduler;
mod stencil;
mod storage;
mod unstructured;
mod values;
mod vertical_autoscaler;
mod workload;

use std::ops::Range;
use std::sync::Arc;

pub use decoder::{Decoded, Decoder};
use decoder::{GLOBAL_KINDS, Header};

use super::spelling;
use super::split::Chunk;
use super::syntax::{self, Document, Excerpt, Value};
use crate::error::{Error, Result};
use crate::model::{Key, Object, WorkloadKind, limits};

type Decode = fn(&mut Decoder, &Header) -> Object;

/// Each kind that bears on placement, with its API group, but for the [`WorkloadKind`]s.
const KINDS: &[(&str, &str, Decode)] = &[
    ("Pod", "", |it, header| Object::Pod(it.pod(header))),
    ("Node", "", |it, header| Object::Node(gpus::registered(it.node(header), header).into())),
    ("ControllerRevision", "apps", |it, header| Object::ControllerRevision(it.controller_revision(header).into())),
    ("Namespace", "", |it, header| Object::Namespace(it.namespace(header).into())),
    ("Service", "", |it, header| Object::Service(it.service(header).into())),
    ("HorizontalPodAutoscaler", "autoscaling", |it, header| Object::Autoscaler(it.autoscaler(header).into())),
    ("PodDisruptionBudget", "policy", |it, header| Object::Budget(it.budget(header).into())),
    ("VerticalPodAutoscaler", "autoscaling.k8s.io", |it, header| {
        Object::VerticalAutoscaler(it.vertical_autoscaler(header).into())
    }),
    ("PriorityClass", "scheduling.k8s.io", |it, header| Object::PriorityClass(it.priority_class(header).into())),
    ("RuntimeClass", "node.k8s.io", |it, header| Object::RuntimeClass(it.runtime_class(header).into())),
    ("LimitRange", "", |it, header| Object::LimitRange(it.limit_range(header).into())),
    ("ResourceQuota", "", |it, header| Object::Quota(it.quota(header).into())),
    ("PersistentVolumeClaim", "", |it, header| Object::Claim(it.claim(header).into())),
    ("PersistentVolume", "", |it, header| Object::PersistentVolume(it.persistent_volume(header).into())),
    ("NodePool", "karpenter.sh", |it, header| Object::NodePool(it.node_pool(header).into())),
    ("EC2NodeClass", "karpenter.k8s.aws", |it, header| Object::NodeClass(it.node_class(header).into())),
    ("StorageClass", "storage.k8s.io", |it, header| Object::StorageClass(it.storage_class(header).into())),
    ("CSINode", "storage.k8s.io", |it, header| Object::CsiNode(it.csi_node(header).into())),
    ("CSIDriver", "storage.k8s.io", |it, header| Object::CsiDriver(it.csi_driver(header).into())),
    ("CSIStorageCapacity", "storage.k8s.io", |it, header| Object::StorageCapacity(it.storage_capacity(header).into())),
    ("VolumeAttachment", "storage.k8s.io", |it, header| Object::VolumeAttachment(it.attachment(header).into())),
    ("DeviceClass", "resource.k8s.io", |it, header| Object::DeviceClass(it.device_class(header).into())),
    ("ResourceSlice", "resource.k8s.io", |it, header| Object::ResourceSlice(it.resource_slice(header).into())),
    ("ResourceClaim", "resource.k8s.io", |it, header| Object::ResourceClaim(it.resource_claim(header).into())),
    ("ResourceClaimTemplate", "resource.k8s.io", |it, header| {
        Object::ResourceClaimTemplate(it.resource_claim_template(header).into())
    }),
    ("PodGroup", "scheduling.k8s.io", pod_group),
    ("PodGroup", "scheduling.x-k8s.io", pod_group),
    ("PodGroup", "scheduling.volcano.sh", pod_group),
    ("PodGroup", "scheduling.run.ai", pod_group),
    ("Workload", "scheduling.k8s.io", pod_group),
    ("Topology", "kueue.x-k8s.io", |it, header| Object::TopologyLevels(it.topology_levels(header).into())),
    ("Topology", "kai.scheduler", |it, header| Object::TopologyLevels(it.topology_levels(header).into())),
    ("HyperNode", "topology.volcano.sh", |it, header| Object::HyperNode(it.hyper_node(header).into())),
    ("KubeSchedulerConfiguration", "kubescheduler.config.k8s.io", |it, header| {
        Object::SchedulerConfig(it.scheduler_config(header).into())
    }),
    ("KubeletConfiguration", "kubelet.config.k8s.io", |it, header| {
        Object::KubeletConfig(it.kubelet_config(header).into())
    }),
    ("ClusterConfiguration", "kubeadm.k8s.io", |it, header| it.cluster_configuration(header)),
    ("Unstructured", "podfit", |it, header| Object::Unstructured(it.unstructured(header).into())),
    ("Injection", "podfit", |it, header| Object::Injection(it.injection(header).into())),
    ("Release", "podfit", |it, header| Object::Release(it.release(header, nested).into())),
];

/// An object inside another. Its faults are the outer one's.
fn nested(decoder: &mut Decoder, object: Value) -> Option<Object> {
    let before = decoder.decoded.objects.len();
    decoder.item(object, ("", "")).map_err(|error| object.refuse(|| error)).ok()?;
    decoder.decoded.objects.drain(before..).next_back()
}

fn workload(decoder: &mut Decoder, header: &Header) -> Object {
    let kind = WorkloadKind::from_name(header.kind).expect("only workloads come here");
    Object::Workload(Arc::new(decoder.workload(header, kind)))
}

fn pod_group(decoder: &mut Decoder, header: &Header) -> Object {
    Object::PodGroup(decoder.pod_group(header).into())
}

/// A custom resource may borrow a kind's name, and then has a group with a domain of its own.
fn decoder_for(api_version: &str, kind: &str) -> Option<Decode> {
    let group = api_version.rsplit_once('/').map_or("", |(group, _)| group);
    let is_its = |own: &str| group == own || !group.contains('.');
    match WorkloadKind::from_name(kind) {
        Some(kind) => is_its(kind.group()).then_some(workload as Decode),
        None => KINDS.iter().find(|(known, own, _)| *known == kind && is_its(own)).map(|it| it.2),
    }
}

/// A digest of an object's uid, or 0 if it has none.
pub fn uid(metadata: Value) -> u64 {
    let uid = metadata.get("uid").str();
    if uid.is_empty() { 0 } else { twox_hash::XxHash64::oneshot(0, uid.as_bytes()).max(1) }
}

pub fn identity(object: Value) -> Option<(String, Key)> {
    let (kind, metadata) = (object.get("kind").required().str(), object.get("metadata"));
    decoder_for(object.get("apiVersion").str(), kind)?;
    let key = match kind {
        _ if kind.ends_with("Configuration") => Key::default(),
        _ if GLOBAL_KINDS.contains(&kind) => Key::global(&metadata.get("name").required().str().into()),
        _ => {
            let namespace = Some(metadata.get("namespace").str()).filter(|it| !it.is_empty()).unwrap_or("default");
            Key::new(&namespace.into(), &metadata.get("name").required().str().into())
        }
    };
    Some((kind.to_owned(), key))
}

impl Decoder<'_> {
    pub fn chunk(mut self, chunk: &Chunk) -> Result<Decoded> {
        let text = Excerpt::new(&chunk.bytes, chunk.first_line)?;
        // A fault may mean that it is YAML which begins as JSON does, and only a parse of the whole tells.
        if chunk.json_items.clone().is_none_or(|items| self.one_by_one(text, items).is_err()) {
            (self.decoded, self.defects, self.stencil) = Default::default();
            syntax::each_document(text, |document| self.document(document, chunk.is_partial))?;
        }
        Ok(self.decoded)
    }

    /// For a part of a List in JSON.
    fn one_by_one(&mut self, text: Excerpt, items: Range<usize>) -> Result<()> {
        let emptied = [&text.text[..items.start], &text.text[items.end..]].concat();
        let source = syntax::json_start(text.text.as_bytes(), 0).map(|start| &text.text[start..]);
        let mut items = syntax::Items::new(text, items);
        syntax::each_document(Excerpt { text: &emptied, ..text }, |list| {
            let list = list.root();
            self.saved_format = manifest::saved_format(list, source)?;
            let implied = if list.is_list() { self.implied } else { self.item_kind(list) };
            list.verdict()?;
            while let Some(rest) = items.rest() {
                match self.replica(rest, implied) {
                    Some(len) => items.skip(len)?,
                    None => items.parse()?.root().present().map_or(Ok(()), |item| self.in_full(item, implied))?,
                }
            }
            Ok(())
        })
    }

    /// `is_partial` says that it is part of a List whose kind may still be to come.
    pub fn document(&mut self, document: &Document, is_partial: bool) -> Result<()> {
        let root = document.root();
        self.saved_format = manifest::saved_format(root, root.json_source())?;
        if root.is_list() {
            return root.items().try_for_each(|item| self.item(item, self.implied));
        }
        if is_partial {
            return root.get("items").items().try_for_each(|item| self.item(item, self.item_kind(root)));
        }
        root.present().map_or(Ok(()), |root| self.item(root, self.implied))
    }

    /// `implied` is the version and kind that a typed List gives its items.
    fn item<'v>(&mut self, object: Value<'v>, implied: (&'v str, &'v str)) -> Result<()> {
        match object.json_source().and_then(|source| self.replica(source, implied)) {
            Some(_) => Ok(()),
            None => self.in_full(object, implied),
        }
    }

    /// The same for one that does not fit the stencil.
    fn in_full<'v>(&mut self, object: Value<'v>, implied: (&'v str, &'v str)) -> Result<()> {
        object.enter();
        if !object.is_map() {
            let message = "expected a Kubernetes object, with apiVersion, kind and metadata";
            return Err(Error::input(message).at_line(object.line()));
        }
        let (stated, items) = (object.get("kind").optional_str(), object.get("items"));
        let is_list = match stated {
            None | Some("") => object.fields().any(|(key, _)| key == "items"),
            Some(kind) => kind.ends_with("List"),
        };
        if is_list && (items.is_list() || !items.is_present()) {
            return items.items().try_for_each(|item| self.item(item, self.item_kind(object)));
        }
        let kind = stated.unwrap_or(implied.1);
        if object.bytes() > limits::OBJECT_BYTES {
            return Err(syntax::too_large().at_line(object.line()));
        }
        if kind.is_empty() {
            return self.kindless(object);
        }
        let api_version = object.get("apiVersion").optional_str().unwrap_or(implied.0);
        match decoder_for(api_version, kind) {
            Some(decode) => self.object(object, kind, decode, implied),
            None => {
                self.unknown(object, api_version, kind);
                self.count(object, kind);
                Ok(())
            }
        }
    }

    /// A `PodList` from the raw API has pods that do not say so.
    fn item_kind<'v>(&self, list: Value<'v>) -> (&'v str, &'v str) {
        match list.get("kind").str().strip_suffix("List") {
            None | Some("") => self.implied,
            Some(kind) => (list.get("apiVersion").str(), kind),
        }
    }

    /// `kubectl get --watch` wraps each object in an event. Anything else without a kind is a mistake.
    fn kindless(&mut self, object: Value) -> Result<()> {
        match (object.get("object"), object.entries().next()) {
            (wrapped, _) if wrapped.is_map() && self.is_watched && object.get("type").str() == "DELETED" => {
                Err(Error::input("a DELETED line cannot be put; pass it to watch").in_field("type"))
            }
            (wrapped, _) if wrapped.is_map() => self.item(wrapped, ("", "")),
            (_, None) => Ok(()),
            _ => Err(Error::input("required, but missing: is this a Kubernetes manifest?")
                .in_field("kind")
                .at_line(object.line())),
        }
    }

    fn object(&mut self, object: Value, kind: &str, decode: Decode, implied: (&str, &str)) -> Result<()> {
        let metadata = object.get("metadata");
        let (name, prefix) = (metadata.get("name"), metadata.get("generateName"));
        let is_generated =
            name.str().is_empty() && prefix.is_present() && (kind == "Pod" || WorkloadKind::from_name(kind).is_some());
        let namespace = Some(metadata.get("namespace").str()).filter(|it| !it.is_empty()).unwrap_or(self.namespace);
        let exists = !metadata.get("uid").str().is_empty();
        let (annotations, own) = (metadata.get("annotations"), if is_generated { prefix } else { name });
        let mut header = Header { object, metadata, annotations, kind, name: own.str(), namespace, exists };
        if header.name.is_empty() && !kind.ends_with("Configuration") {
            name.fail("required, but missing");
        }
        let events = self.hook_events(&header);
        match &events {
            Some(events) if events.is_empty() => return Ok(()),
            Some(_) if is_generated => header.name = header.name.trim_end_matches('-'),
            _ => {}
        }
        let decoded = decode(self, &header);
        object.verdict().map_err(|error| error.in_object(header.title()))?;
        if !exists {
            self.check_spelling(&header);
        }
        if let Some(events) = events {
            self.add_hooks(&header, events, &decoded);
            return Ok(());
        }
        if let Object::Pod(pod) = &decoded {
            self.cut_stencil(&header, pod, implied);
        }
        let is_replaced_whole = matches!(
            decoded,
            Object::ResourceSlice(_)
                | Object::ResourceClaim(_)
                | Object::PodGroup(_)
                | Object::TopologyLevels(_)
                | Object::HyperNode(_)
        );
        if self.is_for_apply()
            && !is_replaced_whole
            && !matches!(decoded, Object::Pod(_) | Object::Workload(_) | Object::Claim(_))
        {
            let group = KINDS.iter().find(|(known, ..)| *known == kind).map_or("", |(_, group, _)| group);
            self.announce(&header, group);
        }
        self.decoded.unnamed.extend(is_generated.then_some(self.decoded.objects.len()));
        self.decoded.uids.extend(self.is_watched.then(|| (self.decoded.objects.len(), uid(metadata))));
        self.decoded.objects.push(decoded);
        Ok(())
    }

    fn check_spelling(&mut self, header: &Header) {
        let shape = match header.kind {
            "Pod" => &spelling::POD,
            "Node" => &spelling::NODE,
            "CronJob" => &spelling::CRON_JOB,
            kind if WorkloadKind::from_name(kind).is_some() => &spelling::WORKLOAD,
            _ => return,
        };
        shape.check(header.object, &mut |field, key, advice| {
            self.warn(header, field, "unknown-field", key, || format!("{} is passed over; {advice}", field.path()));
        });
    }

    /// A kind that has no decoder may be a slip for one that has.
    fn unknown(&mut self, object: Value, api_version: &str, kind: &str) {
        let mut resource = self.resource(object, api_version, kind);
        let workloads = WorkloadKind::ALL.map(WorkloadKind::name);
        let meant =
            || spelling::likely(kind, workloads.iter().map(|it| it.as_str()).chain(KINDS.iter().map(|it| it.0)));
        if let Some(meant) = (!api_version.contains('.')).then(meant).flatten() {
            resource.sign_of_pods = None;
            self.decoded.warnings.raise("unknown-kind", kind, || {
                format!(
                    "{}:{}: {kind} {} is passed over; did you mean {meant}?",
                    self.file,
                    object.line(),
                    resource.name
                )
            });
        }
        self.decoded.objects.push(Object::Resource(Arc::new(resource)));
    }
}
