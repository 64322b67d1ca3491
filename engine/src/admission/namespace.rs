//! What a namespace imposes on new pods: its end, its node selector, its tolerations and its Pod Security level.

use super::classes::{covers, without_redundant};
use super::pod_security::Standard;
use super::qos::{Qos, qos};
use super::rejection::Rejection;
use crate::cluster::Snapshot;
use crate::error::Warnings;
use crate::input;
use crate::model::*;

const CONFLICT: &str = "pod node label selector conflicts with its";
const NOT_WHITELISTED: &str =
    "pod tolerations (possibly merged with namespace default tolerations) conflict with its namespace whitelist";

#[derive(Default)]
pub(super) struct NamespacePolicy {
    pub is_terminating: bool,
    node_selector: Labels,
    /// The selector is OpenShift's.
    is_project: bool,
    /// The defaults and the whitelist, if PodTolerationRestriction is on.
    tolerations: Option<[Vec<Toleration>; 2]>,
    standard: Option<Standard>,
}

impl NamespacePolicy {
    /// `None` if it imposes nothing.
    pub fn of(snapshot: &Snapshot, name: &Text, warnings: &mut Warnings) -> Option<Self> {
        let absent = Namespace::default();
        let namespace = snapshot.find::<Namespace>("", name).map_or(&absent, |it| it);
        let upstream = namespace.annotations.get(names::NAMESPACE_NODE_SELECTOR).cloned();
        let project =
            || namespace.annotations.get("openshift.io/node-selector").cloned().or_else(|| cluster_selector(snapshot));
        let pairs = upstream.clone().or_else(project).unwrap_or_default();
        let pairs = pairs.split(',').filter_map(|pair| pair.split_once('='));
        let lists = [&namespace.default_tolerations, &namespace.toleration_whitelist];
        let mut policy = Self {
            is_terminating: namespace.terminating,
            node_selector: pairs.map(|(key, value)| (key.trim().into(), value.trim().into())).collect(),
            is_project: upstream.is_none(),
            tolerations: lists.iter().any(|it| it.is_some()).then(|| lists.map(|it| it.clone().unwrap_or_default())),
            standard: Standard::of(namespace),
        };
        if upstream.is_some() || policy.tolerations.is_some() {
            policy.drop_plugins_that_are_off(snapshot, name, warnings);
        }
        let is_set = policy.is_terminating || policy.standard.is_some() || policy.tolerations.is_some();
        (is_set || !policy.node_selector.is_empty()).then_some(policy)
    }

    /// The two upstream plugins are off by default, which only a live pod can show.
    fn drop_plugins_that_are_off(&mut self, snapshot: &Snapshot, name: &Text, warnings: &mut Warnings) {
        let pods = snapshot.pods_in(name).into_iter().map(|id| snapshot.pod(id));
        let live = pods.filter(|pod| pod.status.created.is_some() && !pod.status.mirror);
        let Some(youngest) = live.max_by_key(|pod| pod.status.created) else { return };
        let mut warn = |plugin: &str| {
            warnings.raise("plugin-off", plugin, || {
                format!("namespace {name} is annotated for {plugin}, which is taken to be off: pod {} lacks what it would add", youngest.name)
            });
        };
        let rules = youngest.rules();
        if !self.is_project && self.node_selector.iter().any(|(key, value)| rules.node_selector.get(key) != Some(value))
        {
            self.node_selector = Labels::default();
            warn("PodNodeSelector");
        }
        let is_tolerated = |added: &Toleration| rules.tolerations.iter().any(|own| covers(own, added));
        if !self.added_tolerations(youngest.spec()).iter().all(is_tolerated) {
            self.tolerations = None;
            warn("PodTolerationRestriction");
        }
    }

    fn added_tolerations(&self, spec: &PodSpec) -> Vec<Toleration> {
        let Some([defaults, _]) = &self.tolerations else { return Vec::new() };
        let pressure = Toleration::exists(names::MEMORY_PRESSURE, Effect::NoSchedule, None);
        defaults.iter().cloned().chain((qos(spec) != Qos::BestEffort).then_some(pressure)).collect()
    }

    /// The pod's rules with the namespace's merged in, if it has any.
    pub fn mutate(&self, spec: &PodSpec) -> Result<Option<PodRules>, Rejection> {
        if self.node_selector.is_empty() && self.tolerations.is_none() {
            return Ok(None);
        }
        let mut rules = PodRules::clone(&spec.rules);
        if self.node_selector.iter().any(|(key, value)| rules.node_selector.get(key).is_some_and(|own| own != value)) {
            let whose = if self.is_project { "project" } else { "namespace" };
            return Err(Rejection::forbidden([format!("{CONFLICT} {whose} node label selector")]));
        }
        rules.node_selector = rules.node_selector.with(self.node_selector.entries().iter().cloned());
        if let Some([_, whitelist]) = &self.tolerations {
            rules.tolerations =
                without_redundant(&[&rules.tolerations[..], &self.added_tolerations(spec)].concat()).into();
            let is_allowed = |own: &Toleration| whitelist.iter().any(|allowed| covers(allowed, own));
            if !whitelist.is_empty() && !rules.tolerations.iter().all(is_allowed) {
                return Err(Rejection::bare(NOT_WHITELISTED));
            }
        }
        Ok(Some(rules))
    }

    pub fn check_security(&self, template: &PodTemplate, warnings: &mut Warnings) -> Result<(), Rejection> {
        let Some(standard) = &self.standard else { return Ok(()) };
        if template.details.is_none() {
            warnings.raise("unchecked-pod-security", &template.namespace, || {
                let (namespace, level) = (&template.namespace, &standard.name);
                format!("namespace {namespace} enforces {level}, but the input has no security contexts for some of its new pods")
            });
        }
        standard.check(template).map_err(|why| Rejection::forbidden([why]))
    }
}

/// OpenShift's default for projects that have no selector.
fn cluster_selector(snapshot: &Snapshot) -> Option<Text> {
    let scheduler = snapshot.find::<Unstructured>("", OPENSHIFT_SCHEDULER)?.manifest.as_ref()?;
    Some(input::manifest(&scheduler.json.read())?["defaultNodeSelector"].as_str()?.into())
}
