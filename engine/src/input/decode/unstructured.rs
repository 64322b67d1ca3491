//! What is kept of an object besides its model: that it is there, for quotas, and its text, for merges.

use std::io::Read;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::decoder::{Decoder, GLOBAL_KINDS, Header};
use crate::input::source;
use crate::input::syntax::{self, Excerpt, Value};
use crate::model::*;

/// Helm keeps a release in one Secret of at most 1 MiB.
const RELEASE_BYTES: u64 = 64 << 20;
/// A dump may have thousands, so none gets the allowance that a small gzip file has.
const RELEASE_RATIO: u64 = 250;

/// The kinds that stand for manifests which podfit does not render, each with its group and the command that does.
const RECIPES: [(&str, &str, &str); 7] = [
    ("Kustomization", "kustomize.config.k8s.io", "kustomize build"),
    ("Component", "kustomize.config.k8s.io", "kustomize build"),
    ("Kustomization", "kustomize.toolkit.fluxcd.io", "flux build kustomization"),
    ("HelmRelease", "helm.toolkit.fluxcd.io", "helm template"),
    ("HelmChart", "helm.cattle.io", "helm template"),
    ("Application", "argoproj.io", "argocd app manifests"),
    ("ApplicationSet", "argoproj.io", "argocd app manifests"),
];

impl Decoder<'_> {
    /// For an object that is about to be given as its model, in the API group `group`.
    pub(super) fn announce(&mut self, header: &Header, group: &str) {
        let Header { kind, metadata, exists, .. } = *header;
        if kind.ends_with("Configuration") || group == "podfit" {
            return;
        }
        let is_applied = |entry: Value| entry.get("operation").str() == "Apply" || entry.get("manager").str() == "helm";
        let needs_text = !exists
            || matches!(kind, "StorageClass" | "RuntimeClass")
            || header.annotation(names::LAST_APPLIED).is_present()
            || header.annotation("meta.helm.sh/release-name").is_present()
            || metadata.get("managedFields").items().any(is_applied);
        let is_global = GLOBAL_KINDS.contains(&kind);
        if needs_text || !is_global {
            let namespace = self.interner.text(if is_global { "" } else { header.namespace });
            let extra_costs =
                if kind == "Service" { service_costs(header.object.get("spec")) } else { Default::default() };
            let (resource, kind) = (resource_of(kind, group), self.interner.text(kind));
            let object = match needs_text.then(|| self.manifest(header, false)).flatten() {
                Some(Manifest { stage: Stage::Written, json }) => {
                    let [resource, name] = [&resource, header.name].map(|text| self.interner.text(text));
                    Object::Written(Written { namespace, resource, name, kind, extra_costs, json })
                }
                manifest => {
                    let id = Unstructured::id(&resource, header.name);
                    Object::Unstructured(Arc::new(Unstructured { namespace, id, kind, exists, extra_costs, manifest }))
                }
            };
            self.decoded.objects.push(object);
        }
    }

    /// For an object of a kind that podfit does not read, in which nothing is a fault.
    pub(super) fn count(&mut self, object: Value, kind: &str) {
        let text = |path: &[&'static str]| lenient(object, path).unwrap_or_default();
        let (name, exists) = (text(&["metadata", "name"]), !text(&["metadata", "uid"]).is_empty());
        let is_hook = !exists && !text(&["metadata", "annotations", "helm.sh/hook"]).is_empty();
        let group = group_of(text(&["apiVersion"]));
        let recipe = RECIPES.iter().find(|(known, own, ..)| *known == kind && (*own == group || group.is_empty()));
        if let Some((.., command)) = recipe.filter(|_| !exists && self.is_for_apply()) {
            self.decoded.warnings.raise("unbuilt-kustomization", kind, || {
                format!(
                    "{}:{}: the {kind} is passed over, with all that it adds or changes; give what `{command}` prints",
                    self.file,
                    object.line()
                )
            });
        }
        if !self.is_for_apply() || name.is_empty() || is_hook || kind == "Event" {
            return;
        }
        let namespace = Some(text(&["metadata", "namespace"])).filter(|it| !it.is_empty()).unwrap_or(self.namespace);
        let id = Unstructured::id(&resource_of(kind, group), name);
        let (namespace, kind) = (self.interner.text(namespace), self.interner.text(kind));
        let mut counted = Unstructured { namespace, id, kind, exists, ..Unstructured::default() };
        if counted.id == OPENSHIFT_SCHEDULER {
            let kept = json!({"defaultNodeSelector": text(&["spec", "defaultNodeSelector"])});
            (counted.namespace, counted.manifest) = (Text::new(), Some(Manifest::new(Stage::Saved, kept.to_string())));
        }
        if text(&["type"]) == "helm.sh/release.v1" && text(&["metadata", "labels", "status"]) == "deployed" {
            let records = helm_records(text(&["data", "release"]), &counted.namespace);
            if records.is_none() {
                let message = || {
                    format!(
                        "{}:{}: Secret {name} has no release that can be read, so it is no record for merges",
                        self.file,
                        object.line()
                    )
                };
                self.decoded.warnings.raise("unreadable-release", "", message);
            }
            self.decoded.objects.extend(records.into_iter().flatten());
        }
        self.decoded.objects.push(Object::Unstructured(Arc::new(counted)));
    }

    /// As a saved file has it.
    pub(super) fn unstructured(&mut self, header: &Header) -> Unstructured {
        let spec = header.object.get("spec");
        Unstructured {
            namespace: self.text(spec.get("namespace")),
            id: header.name.into(),
            kind: self.text(spec.get("kind")),
            exists: true,
            extra_costs: self.amounts(spec.get("extraCosts")),
            manifest: spec.get("manifest").optional_str().map(|json| Manifest::new(Stage::Saved, json)),
        }
    }

    pub(super) fn injection(&mut self, header: &Header) -> Injection {
        let spec = header.object.get("spec").required();
        Injection {
            id: header.name.into(),
            pod: self.template(header, spec.get("template")),
            names: self.texts(spec.get("names")),
        }
    }
}

fn lenient<'v>(object: Value<'v>, path: &[&'static str]) -> Option<&'v str> {
    path.iter().try_fold(object, |value, name| value.is_map().then(|| value.get(name)))?.scalar()
}

fn group_of(api_version: &str) -> &str {
    api_version.rsplit_once('/').map_or("", |(group, _)| group)
}

/// The plural that the API gives a kind unless its definition says otherwise, and its group: `ingresses.networking.k8s.io`.
fn resource_of(kind: &str, group: &str) -> String {
    let kind = kind.to_ascii_lowercase();
    let plural = match kind.strip_suffix('y') {
        _ if kind == "endpoints" => kind,
        Some(stem) if !stem.ends_with(['a', 'e', 'o']) => format!("{stem}ies"),
        _ if kind.ends_with(['s', 'x']) || kind.ends_with("ch") => kind + "es",
        _ => kind + "s",
    };
    if group.is_empty() { plural } else { format!("{plural}.{group}") }
}

fn service_costs(spec: Value) -> ResourceList {
    let (kind, ports) = (spec.get("type").str(), spec.get("ports").items());
    let allocates = spec.get("allocateLoadBalancerNodePorts").present().is_none_or(Value::flag);
    let node_ports = match kind {
        "NodePort" | "LoadBalancer" => ports.filter(|port| allocates || port.get("nodePort").is_present()).count(),
        _ => 0,
    };
    let costs = [("services.nodeports", node_ports), ("services.loadbalancers", usize::from(kind == "LoadBalancer"))];
    costs
        .into_iter()
        .filter(|(_, count)| *count > 0)
        .map(|(line, count)| (line.into(), quantity_of(line, count as i64)))
        .collect()
}

/// Each object of a release as Helm sent it, from the Secret's base64 of base64 of gzip of JSON.
fn helm_records(encoded: &str, namespace: &str) -> Option<Vec<Object>> {
    let (packed, mut json) = (BASE64_STANDARD.decode(BASE64_STANDARD.decode(encoded).ok()?).ok()?, String::new());
    source::gunzipped(packed.as_slice())
        .ok()?
        .take(RELEASE_BYTES.min(RELEASE_RATIO * packed.len() as u64))
        .read_to_string(&mut json)
        .ok()?;
    let (release, mut records) = (serde_json::from_str::<serde_json::Value>(&json).ok()?, Vec::new());
    let read = syntax::each_document(Excerpt { text: release["manifest"].as_str()?, first_line: 1 }, |document| {
        let text = |path: &[&'static str]| lenient(document.root(), path).unwrap_or_default();
        let (kind, own) = (text(&["kind"]), text(&["metadata", "namespace"]));
        if !matches!(kind, "" | "Secret" | "ConfigMap" | "CustomResourceDefinition") {
            let id = Unstructured::id(&resource_of(kind, group_of(text(&["apiVersion"]))), text(&["metadata", "name"]));
            let record = json!({"method": release["apply_method"], "object": document.root()});
            records.push(Object::Unstructured(Arc::new(Unstructured {
                namespace: (if GLOBAL_KINDS.contains(&kind) {
                    ""
                } else if own.is_empty() {
                    namespace
                } else {
                    own
                })
                .into(),
                id: Unstructured::id(HELM_RECORDS, &id),
                exists: true,
                manifest: Some(Manifest::new(Stage::Stored, record.to_string())),
                ..Unstructured::default()
            })));
        }
        Ok(())
    });
    read.ok().map(|()| records)
}
