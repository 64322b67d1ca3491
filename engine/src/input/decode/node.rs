//! Nodes.

use super::{Decoder, Header};
use crate::input::syntax::Value;
use crate::input::words::EFFECTS;
use crate::model::{
    AutoscalerAnnotations, Basis, Effect, Image, KubernetesVersion, Node, Object, ResourceList, Taint, names,
};

impl Decoder<'_> {
    pub(super) fn node(&mut self, header: &Header) -> Node {
        let (spec, status) = (header.object.get("spec"), header.object.get("status"));
        let mut images = Vec::new();
        for image in status.get("images").items() {
            let size = image.get("sizeBytes").int_in(0, i64::MAX).unwrap_or(0);
            images.extend(image.get("names").items().map(|name| Image { name: self.text(name), size }));
        }
        Node {
            name: self.interner.text(header.name),
            labels: self.labels(header.metadata.get("labels")),
            autoscaler_annotations: self.autoscaler_annotations(header.metadata),
            taints: self.taints(spec.get("taints")),
            unschedulable: spec.get("unschedulable").flag(),
            allocatable: self.node_amounts(status.get("allocatable")),
            capacity: self.node_amounts(status.get("capacity")),
            images,
            kubelet_version: status.get("nodeInfo").get("kubeletVersion").scalar().and_then(KubernetesVersion::parse),
            declared_features: self.texts(status.get("declaredFeatures")),
        }
    }

    /// The nodes of a pool mostly have the same.
    fn node_amounts(&mut self, map: Value) -> ResourceList {
        let amounts = self.amounts(map);
        self.interner.resources(amounts)
    }

    /// kubeadm's, which is also how a saved cluster keeps its version. One that says `stable` is passed over.
    pub(super) fn cluster_configuration(&mut self, header: &Header) -> Object {
        let (object, is_chosen) = (header.object, header.annotation(names::CHOSEN).flag());
        match object.get("kubernetesVersion").scalar().and_then(KubernetesVersion::parse) {
            Some(version) => Object::Version(version, if is_chosen { Basis::Chosen } else { Basis::Input }),
            None => Object::Resource(self.resource(object, object.get("apiVersion").str(), header.kind).into()),
        }
    }

    pub(super) fn taints(&mut self, list: Value) -> Vec<Taint> {
        let mut taints = Vec::<Taint>::new();
        for item in list.items() {
            let effect = item.get("effect").required().word(EFFECTS).unwrap_or(Effect::NoSchedule);
            let taint =
                Taint { key: self.text(item.get("key").required()), value: self.text(item.get("value")), effect };
            if taints.iter().rev().take(256).any(|other| (&other.key, other.effect) == (&taint.key, effect)) {
                item.fail("taints must be unique by key and effect pair");
            }
            taints.push(taint);
        }
        taints
    }

    pub(super) fn autoscaler_annotations(&mut self, metadata: Value) -> AutoscalerAnnotations {
        let known = metadata.get("annotations").entries().filter(|(key, _)| AutoscalerAnnotations::KEYS.contains(key));
        AutoscalerAnnotations(known.map(|(key, value)| (self.interner.text(key), self.text(value))).collect())
    }
}
