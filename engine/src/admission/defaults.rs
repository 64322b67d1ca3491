//! What the API server fills in, whatever the cluster's policies.

use std::sync::OnceLock;

use smallvec::{SmallVec, smallvec};

use crate::model::{
    Container, Containers, Effect, Labels, List, Operator, PodRules, PodSpec, PodTemplate, Port, Quantity, Requirement,
    Selector, Text, Toleration, is_hugepages, is_pod_level, names,
};

const DEFAULT_TOLERATION_SECONDS: i64 = 300;

/// The template with its implied requests and host ports written out, so that two spellings of one pod are equal.
pub(crate) fn defaulted(template: &PodTemplate) -> PodTemplate {
    let mut result = template.clone();
    result.spec.containers = containers(&template.spec);
    if has_pod_resources(&template.spec.rules) {
        fill_pod_resources(result.spec.rules_mut(), &template.spec);
    }
    result
}

/// The containers with a request for each limit, and on the host's network a host port for each port.
pub(super) fn containers(spec: &PodSpec) -> Containers {
    let host_network = spec.rules.host_network;
    let lacks_something = |container: &Container| {
        container.limits.names().any(|name| container.requests.get(name).is_none())
            || host_network && container.ports.iter().any(|port| port.host_port == 0)
    };
    if !spec.containers.iter().any(lacks_something) {
        return spec.containers.clone();
    }
    let filled = spec.containers.iter().map(|written| {
        let mut container = written.clone();
        container.requests.fill_from(&written.limits);
        if host_network {
            let fill = |port: &mut Port| port.host_port = port.container_port;
            container.ports.edit(|ports| ports.iter_mut().filter(|port| port.host_port == 0).for_each(fill));
        }
        container
    });
    filled.collect()
}

/// The DefaultTolerationSeconds plugin.
pub(super) fn add_tolerations(rules: &mut PodRules) {
    const KEYS: [Text; 2] = [names::NOT_READY, names::UNREACHABLE];
    let default = |key| Toleration::exists(key, Effect::NoExecute, Some(DEFAULT_TOLERATION_SECONDS));
    if rules.tolerations.is_empty() {
        // Pods that share a list are told to be alike without reading it.
        static BOTH: OnceLock<List<Toleration>> = OnceLock::new();
        return rules.tolerations.clone_from(BOTH.get_or_init(|| KEYS.map(default).into()));
    }
    let lacks = |key: &Text| {
        let covers = |toleration: &Toleration| {
            (toleration.key.is_empty() || toleration.key == *key)
                && toleration.effect.is_none_or(|effect| effect == Effect::NoExecute)
        };
        !rules.tolerations.iter().any(covers)
    };
    let lacking = SmallVec::<[_; 2]>::from_iter(KEYS.into_iter().filter(lacks).map(default));
    rules.tolerations.extend(lacking);
}

/// Whether [`complete_rules`] may have something to do.
pub(super) fn is_incomplete(rules: &PodRules) -> bool {
    has_pod_resources(rules)
        || rules.spread.iter().any(|constraint| !constraint.match_label_keys.is_empty())
        || rules.pod_terms().any(|term| !term.match_label_keys.is_empty() || !term.mismatch_label_keys.is_empty())
}

/// The rules with what depends on the rest of the pod: its own requests, and its labels in its selectors.
pub(super) fn complete_rules(rules: &PodRules, written: &PodTemplate) -> PodRules {
    let mut rules = rules.clone();
    if has_pod_resources(&rules) {
        fill_pod_resources(&mut rules, &written.spec);
    }
    for terms in [&mut rules.pod_affinity, &mut rules.pod_anti_affinity] {
        terms.edit_each(|term| {
            fold(&mut term.selector, &term.match_label_keys, Operator::In, &written.labels);
            fold(&mut term.selector, &term.mismatch_label_keys, Operator::NotIn, &written.labels);
        });
    }
    rules.spread.edit_each(|constraint| {
        fold(&mut constraint.selector, &constraint.match_label_keys, Operator::In, &written.labels);
    });
    rules
}

pub(super) fn has_pod_resources(rules: &PodRules) -> bool {
    !rules.pod_requests.is_empty() || !rules.pod_limits.is_empty()
}

fn fold(selector: &mut Option<Selector>, keys: &[Text], operator: Operator, labels: &Labels) {
    let Some(selector) = selector else { return };
    let carried = keys.iter().filter_map(|key| Some((key.clone(), labels.get(key)?.clone())));
    selector.requirements.extend(carried.map(|(key, value)| Requirement { key, operator, values: smallvec![value] }));
}

/// Completes `spec.resources` from the containers as written, since this comes before any LimitRange.
fn fill_pod_resources(rules: &mut PodRules, written: &PodSpec) {
    for name in written.containers.iter().flat_map(|container| container.limits.names()) {
        if is_hugepages(name) && rules.pod_requests.get(name).is_none() && rules.pod_limits.get(name).is_none() {
            let total = written.aggregate(|container| container.limits.get(name));
            rules.pod_limits.set(name.clone(), total.unwrap_or(Quantity::ZERO));
        }
    }
    if rules.pod_limits.is_empty() {
        return;
    }
    for name in [names::CPU, names::MEMORY] {
        let total = written.aggregate(|container| container.requests.get(&name).or(container.limits.get(&name)));
        if let (None, Some(total)) = (rules.pod_requests.get(&name), total) {
            rules.pod_requests.set(name, total);
        }
    }
    let supported = rules.pod_limits.iter().filter(|(name, _)| is_pod_level(name));
    rules.pod_requests.fill_from(&supported.map(|(name, amount)| (name.clone(), amount)).collect());
}
