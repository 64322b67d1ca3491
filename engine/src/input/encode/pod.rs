//! Pods and their specs.

use std::sync::Arc;

use memchr::memmem;
use serde_json::{Value, json};

use super::values::*;
use super::{security, storage};
use crate::input::time;
use crate::input::words::*;
use crate::model::*;

/// Stands for the node that a pod is pinned to, and can be no node's name.
const PIN: Text = arcstr::literal!("\0");
const WRITTEN_PIN: &[u8] = br#""\u0000""#;

/// Keeps the text of the last pod, which but for a name and a node is the same for a run of replicas.
#[derive(Default)]
pub struct Writer {
    /// With whether it is bound, and whether it is pinned.
    last: Option<(Arc<PodTemplate>, PodStatus, [bool; 2])>,
    metadata: Vec<u8>,
    /// Before the node that it is pinned to, and after that.
    spec: [Vec<u8>; 2],
    status: Vec<u8>,
}

impl Writer {
    pub fn write(&mut self, pod: &Pod, out: &mut Vec<u8>) {
        let (template, nodes) = (&pod.template, [pod.node.is_some(), pod.pinned_to.is_some()]);
        let is_same =
            |(last, status, had): &(_, _, _)| Arc::ptr_eq(last, template) && (status, *had) == (&pod.status, nodes);
        if !self.last.as_ref().is_some_and(is_same) {
            let is_alike = |last: &PodTemplate| (&last.spec, &last.details) == (&template.spec, &template.details);
            if !self.last.as_ref().is_some_and(|(last, _, had)| had[1] == nodes[1] && is_alike(last)) {
                self.spec = spec_around_pin(pod);
            }
            (self.metadata, self.status) = (bytes(&lean(metadata(pod))), bytes(&lean(status(pod))));
            self.last = Some((template.clone(), pod.status.clone(), nodes));
        }
        out.extend_from_slice(br#"{"apiVersion":"v1","kind":"Pod","metadata":{"#);
        push_field(out, "name", Some(&pod.name));
        push_field(out, "uid", uid(pod.status.exists, "Pod", pod.namespace(), &pod.name).as_deref());
        out.extend_from_slice(&self.metadata[1..]);
        out.extend_from_slice(br#","spec":{"#);
        push_field(out, "nodeName", pod.node.as_deref());
        out.extend_from_slice(&self.spec[0][1..]);
        pod.pinned_to.iter().for_each(|node| push(out, &node.as_str()));
        out.extend_from_slice(&self.spec[1]);
        if self.status != b"{}" {
            out.extend_from_slice(br#","status":"#);
            out.extend_from_slice(&self.status);
        }
        out.push(b'}');
    }
}

fn spec_around_pin(pod: &Pod) -> [Vec<u8>; 2] {
    if pod.pinned_to.is_none() {
        return [bytes(&lean(spec(&pod.template))), Vec::new()];
    }
    const TERM: &[u8] = br#""requiredDuringSchedulingIgnoredDuringExecution":"#;
    let text = bytes(&lean(spec(&Pod { pinned_to: Some(PIN), ..pod.clone() }.whole_template())));
    let find = |from: usize, needle| from + memmem::find(&text[from..], needle).expect("the pin has been written");
    let at = find(find(0, TERM), WRITTEN_PIN);
    [text[..at].to_vec(), text[at + WRITTEN_PIN.len()..].to_vec()]
}

fn push_field(out: &mut Vec<u8>, key: &str, text: Option<&str>) {
    if let Some(text) = text {
        ["\"", key, "\":"].iter().for_each(|part| out.extend_from_slice(part.as_bytes()));
        push(out, &text);
        out.push(b',');
    }
}

fn bytes(value: &Value) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(512);
    push(&mut bytes, value);
    bytes
}

/// Without the name and the uid.
fn metadata(pod: &Pod) -> Value {
    let status = &pod.status;
    let annotations = &mut annotations(status.lifetime.as_deref(), pod.rules());
    add_details(annotations, &pod.template);
    put(annotations, names::REPACKED, (status.repacked && pod.node.is_none()).then_some("true"));
    put(annotations, names::OVERDUE, status.overdue.then_some("true"));
    put(annotations, "kubernetes.io/config.mirror", status.mirror.then_some("true"));
    put(
        annotations,
        "controller.kubernetes.io/pod-deletion-cost",
        (status.deletion_cost != 0).then(|| status.deletion_cost.to_string()),
    );
    object!({
        "namespace": pod.namespace().as_str(),
        "labels": labels(pod.labels()),
        "annotations": annotations.take(),
        "ownerReferences": owners(pod.namespace(), pod.owner()),
        "creationTimestamp": status.created.and_then(|it| time::format(it.get())),
        "deletionTimestamp": deletion(status.terminating),
    })
}

fn status(pod: &Pod) -> Value {
    let (status, containers) = (&pod.status, &pod.spec().containers);
    let phase = match (status.phase, status.ready, &pod.node) {
        (Phase::Pending, true, Some(_)) => Some(Phase::Running),
        (Phase::Pending, true, None) => None,
        (phase, ..) => Some(phase),
    };
    let resizing = |is_regular: bool| {
        let own = containers.iter().filter(|it| (it.role == ContainerRole::Regular) == is_regular);
        let held = own.filter_map(|it| Some((it.name.as_str(), it.resizing.as_ref()?)));
        let sizes =
            |held: &Resizing| object!({"requests": resources(&held.reported[0]), "limits": resources(&held.limits)});
        let allocated = |held: &Resizing| resources(&held.reported[1]);
        held.map(
            |(name, held)| object!({"name": name, "resources": kept(sizes(held)), "allocatedResources": allocated(held)}),
        )
        .collect::<Value>()
    };
    let own = pod.rules().pod_resizing.as_deref();
    let is_refused = containers.iter().any(Container::is_refused_resize)
        || own.is_some_and(|held| pod.rules().pod_requests.exceeds(held));
    let (mut regular, ready_since) = (resizing(true), status.ready_since.and_then(|it| time::format(it.get())));
    if let Some(statuses) = regular.as_array_mut().filter(|_| status.restarts > 0) {
        let first = containers.iter().find(|it| it.role == ContainerRole::Regular).map(|it| it.name.as_str());
        match statuses.first_mut() {
            Some(resized) => resized["restartCount"] = status.restarts.into(),
            None => statuses.push(object!({"name": first, "restartCount": status.restarts})),
        }
    }
    let conditions = [
        (phase != Some(Phase::Pending) && !status.ready).then(|| object!({"type": "Ready", "status": "False"})),
        (status.ready && (ready_since.is_some() || !matches!(phase, None | Some(Phase::Running))))
            .then(|| object!({"type": "Ready", "status": "True", "lastTransitionTime": ready_since})),
        status
            .preempted
            .then(|| object!({"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"})),
        is_refused.then(|| object!({"type": "PodResizePending", "status": "True", "reason": "Infeasible"})),
    ];
    object!({
        "phase": phase.map(|phase| word_for(PHASES, phase)),
        "conditions": conditions.into_iter().flatten().collect::<Value>(),
        "startTime": status.started.and_then(|it| time::format(it.get())),
        "nominatedNodeName": status.nominated_node.as_deref(),
        "resources": object!({"requests": own.map(resources)}),
        "containerStatuses": regular,
        "initContainerStatuses": resizing(false),
    })
}

fn add_details(annotations: &mut Value, template: &PodTemplate) {
    put(annotations, names::ABRIDGED, template.details.is_none().then_some("true"));
    put(annotations, names::DIGEST, template.digest().map(|digest| digest.to_string()));
    let for_admission = template.details.iter().flat_map(|details| details.annotations.iter());
    for (key, value) in for_admission.chain(template.spec.rules.autoscaler_annotations.0.iter()) {
        put(annotations, key.as_str(), value.as_str());
    }
    template.spec.rules.gpu_share.iter().for_each(|share| add_share(annotations, share));
}

fn add_share(annotations: &mut Value, share: &GpuShare) {
    let stated = |number: f64| Value::from((number > 0.0 && !share.is_in_resources).then(|| number.to_string()));
    put(annotations, GpuShare::FRACTION, stated(f64::from(share.memory) / f64::from(GpuShare::WHOLE)));
    put(annotations, GpuShare::FRACTION_MEBIBYTES, stated(share.mebibytes.into()));
    put(annotations, GpuShare::FRACTION_GPUS, stated(if share.gpus > 1 { share.gpus.into() } else { 0.0 }));
    put(annotations, GpuShare::HELD, text(&Vec::from_iter(share.held.iter().map(u16::to_string)).join(",")));
}

pub fn template(template: &PodTemplate) -> Value {
    let mut metadata = object!({"labels": labels(&template.labels)});
    add_details(&mut metadata["annotations"], template);
    object!({"metadata": metadata, "spec": spec(template)})
}

fn spec(PodTemplate { spec, details, .. }: &PodTemplate) -> Value {
    let container = |it: &&Container| {
        let mut written = container(it);
        let own = details.as_ref().and_then(|details| details.security.of_container(&it.name));
        own.into_iter().for_each(|own| security::add_to_container(&mut written, own));
        written
    };
    let (rules, defaults) = (&*spec.rules, PodRules::default());
    let (regular, init): (Vec<_>, Vec<_>) = spec.containers.iter().partition(|it| it.role == ContainerRole::Regular);
    let grace = rules.termination_grace_seconds;
    let mut written = object!({
        "containers": kept(each(&regular, container)),
        "initContainers": each(&init, container),
        "volumes": each(&spec.volumes, storage::volume),
        "nodeSelector": labels(&rules.node_selector),
        "affinity": object!({
            "nodeAffinity": node_affinity(&rules.node_affinity),
            "podAffinity": pod_terms(&rules.pod_affinity),
            "podAntiAffinity": pod_terms(&rules.pod_anti_affinity),
        }),
        "tolerations": each(&rules.tolerations, toleration),
        "topologySpreadConstraints": each(&rules.spread, spread),
        "resources": object!({"requests": resources(&rules.pod_requests), "limits": resources(&rules.pod_limits)}),
        "overhead": resources(&rules.overhead),
        "resourceClaims": each(&rules.resource_claims, |it| {
            let field = if it.is_template { "resourceClaimTemplateName" } else { "resourceClaimName" };
            object!({"name": it.name.as_str(), field: it.source.as_str()})
        }),
        "priority": rules.priority,
        "priorityClassName": rules.priority_class.as_deref(),
        "preemptionPolicy": rules.preemption_policy.map(|policy| word_for(PREEMPTION_POLICIES, policy)),
        "runtimeClassName": rules.runtime_class.as_deref(),
        "schedulerName": (rules.scheduler_name != defaults.scheduler_name).then_some(rules.scheduler_name.as_str()),
        "schedulingGates": each(&rules.scheduling_gates, |gate| object!({"name": gate.as_str()})),
        "hostNetwork": rules.host_network,
        "hostUsers": rules.host_network_without_host_users.then(|| kept(false.into())),
        "restartPolicy": (rules.restart_policy != defaults.restart_policy).then(|| word_for(RESTART_POLICIES, rules.restart_policy)),
        "terminationGracePeriodSeconds": (grace != defaults.termination_grace_seconds).then_some(grace),
        "activeDeadlineSeconds": rules.active_deadline_seconds,
    });
    details.iter().for_each(|details| security::add_to(&mut written, &details.security));
    written
}

fn container(container: &Container) -> Value {
    let port = |it: &Port| {
        let (host_port, protocol) = ((it.host_port != 0).then_some(it.host_port), word_for(PROTOCOLS, it.protocol));
        object!({"containerPort": it.container_port, "hostPort": host_port, "hostIP": text(&it.host_ip), "protocol": protocol})
    };
    object!({
        "name": container.name.as_str(),
        "image": text(&container.image),
        "restartPolicy": (container.role == ContainerRole::Sidecar).then_some("Always"),
        "resources": object!({"requests": resources(&container.requests), "limits": resources(&container.limits)}),
        "ports": each(&container.ports, port),
        "restartPolicyRules": container.restarts_all.then(|| json!([{"action": "RestartAllContainers"}])),
    })
}

pub fn toleration(toleration: &Toleration) -> Value {
    object!({
        "key": text(&toleration.key),
        "operator": (toleration.operator != TolerationOperator::Equal).then(|| word_for(TOLERATION_OPERATORS, toleration.operator)),
        "value": text(&toleration.value),
        "effect": toleration.effect.map(|effect| word_for(EFFECTS, effect)),
        "tolerationSeconds": toleration.seconds,
    })
}

pub fn node_affinity(affinity: &NodeAffinity) -> Value {
    let preferred =
        each(&affinity.preferred, |it| object!({"weight": it.weight, "preference": kept(node_term(&it.term))}));
    object!({REQUIRED: node_terms(affinity.required.as_deref()), PREFERRED: preferred})
}

fn pod_terms(terms: &PodTerms) -> Value {
    let term = |term: &PodTerm| {
        object!({
            "labelSelector": selector(term.selector.as_ref()),
            "namespaces": texts(&term.namespaces),
            "namespaceSelector": selector(term.namespace_selector.as_ref()),
            "topologyKey": term.topology_key.as_str(),
            "matchLabelKeys": texts(&term.match_label_keys),
            "mismatchLabelKeys": texts(&term.mismatch_label_keys),
        })
    };
    let preferred = each(&terms.preferred, |it| object!({"weight": it.weight, "podAffinityTerm": term(&it.term)}));
    object!({REQUIRED: each(&terms.required, term), PREFERRED: preferred})
}

pub fn spread(constraint: &SpreadConstraint) -> Value {
    object!({
        "maxSkew": constraint.max_skew,
        "topologyKey": constraint.topology_key.as_str(),
        "whenUnsatisfiable": word_for(WHEN_UNSATISFIABLE, constraint.hard),
        "labelSelector": selector(constraint.selector.as_ref()),
        "minDomains": constraint.min_domains,
        "nodeAffinityPolicy": (!constraint.honor_affinity).then_some("Ignore"),
        "nodeTaintsPolicy": constraint.honor_taints.then_some("Honor"),
        "matchLabelKeys": texts(&constraint.match_label_keys),
    })
}
