//! Pods and pod templates.

use std::num::NonZero;
use std::sync::Arc;

use super::values::{condition, is_true, lifetime, timestamp};
use super::{Decoder, Header};
use crate::input::syntax::Value;
use crate::input::words::*;
use crate::model::*;

impl Decoder<'_> {
    pub(super) fn pod(&mut self, header: &Header) -> Pod {
        let (spec, status) = (header.object.get("spec").required(), header.object.get("status"));
        let (node, owner) = (self.optional_text(spec.get("nodeName")), self.owner(header.metadata));
        let mut rules = self.rules(header, header.metadata, spec);
        if !header.exists && node.is_some() && !rules.scheduling_gates.is_empty() {
            spec.get("nodeName").fail("cannot be set until all schedulingGates have been cleared");
        }
        if node.is_some() && !rules.pod_requests.is_empty() {
            rules.pod_resizing = self.pod_resizing(&rules.pod_requests, status);
        }
        let is_daemon = header.exists && owner.as_ref().is_some_and(|owner| owner.kind == "DaemonSet");
        let pinned_to = is_daemon.then(|| take_pin(&mut rules)).flatten();
        let mut template = PodTemplate {
            namespace: self.interner.text(header.namespace),
            labels: self.pod_labels(header.metadata, &rules),
            details: self.pod_details(header, spec, owner.is_none()),
            owner,
            spec: self.spec(spec, node.is_some().then_some(status), rules),
        };
        self.share_gpus(header, header.object, &mut template.spec);
        let status = self.status(header, status, node.is_some());
        Pod { name: header.name.into(), template: self.interner.template(template), node, pinned_to, status }
    }

    pub(super) fn template(&mut self, header: &Header, template: Value) -> Arc<PodTemplate> {
        let spec = template.get("spec").required();
        let rules = self.rules(header, template.get("metadata"), spec);
        let mut read = PodTemplate {
            namespace: self.interner.text(header.namespace),
            labels: self.pod_labels(template.get("metadata"), &rules),
            owner: None,
            spec: self.spec(spec, None, rules),
            details: self.template_details(template),
        };
        self.share_gpus(header, template, &mut read.spec);
        self.interner.template(read)
    }

    fn status(&mut self, header: &Header, status: Value, has_node: bool) -> PodStatus {
        let stated = status.get("phase").word(PHASES);
        let is_preempted = |it: Value| is_true(it) && it.get("reason").str() == "PreemptionByScheduler";
        let ready = condition(status, "Ready");
        let restarts = status.get("containerStatuses").items().filter_map(|it| it.get("restartCount").count()).max();
        PodStatus {
            exists: header.exists,
            phase: stated.unwrap_or(if has_node { Phase::Running } else { Phase::Pending }),
            ready: ready.map_or(matches!(stated, None | Some(Phase::Running)), is_true),
            terminating: header.metadata.get("deletionTimestamp").is_present(),
            overdue: header.annotation(names::OVERDUE).flag(),
            repacked: header.annotation(names::REPACKED).flag(),
            assumed: false,
            details: StatusDetails {
                preempted: condition(status, "DisruptionTarget").is_some_and(is_preempted),
                mirror: header.annotation("kubernetes.io/config.mirror").is_present(),
                deletion_cost: header
                    .annotation("controller.kubernetes.io/pod-deletion-cost")
                    .str()
                    .parse()
                    .unwrap_or(0),
                restarts: restarts.map_or(0, |most| most.try_into().unwrap_or(u16::MAX)),
                ready_since: ready
                    .filter(|it| is_true(*it))
                    .and_then(|it| NonZero::new(timestamp(it.get("lastTransitionTime"))?)),
                created: timestamp(header.metadata.get("creationTimestamp")).and_then(NonZero::new),
                started: timestamp(status.get("startTime")).and_then(NonZero::new),
                nominated_node: self.optional_text(status.get("nominatedNodeName")),
                lifetime: lifetime(header),
            }
            .into(),
        }
    }

    /// `status` is given for a pod on a node, whose containers may be in the middle of a resize.
    fn spec(&mut self, spec: Value, status: Option<Value>, rules: PodRules) -> PodSpec {
        let containers = self.known_containers(spec, status, rules.host_network);
        let volumes = spec.get("volumes").items().filter_map(|volume| self.volume(volume)).collect();
        PodSpec { containers, volumes, rules: self.interner.rules(rules) }
    }

    /// Many templates and pods have the same text for their containers, which is then decoded once.
    fn known_containers(&mut self, spec: Value, status: Option<Value>, host_network: bool) -> Containers {
        const LONGEST: usize = 4 << 10;
        let says_all = !spec.get("initContainers").is_present()
            && status.is_none_or(|it| !it.get("containerStatuses").is_present());
        let Some(json) = spec.get("containers").json_source().filter(|json| says_all && json.len() <= LONGEST) else {
            return self.containers(spec, status, host_network);
        };
        self.interner.recall(json, host_network).unwrap_or_else(|slot| {
            let containers = self.containers(spec, status, host_network);
            if spec.verdict().is_ok() {
                self.interner.remember(slot, json, host_network, &containers);
            }
            containers
        })
    }

    fn containers(&mut self, spec: Value, status: Option<Value>, host_network: bool) -> Containers {
        let mut containers = Vec::new();
        for (list, statuses) in [("initContainers", "initContainerStatuses"), ("containers", "containerStatuses")] {
            for item in spec.get(list).items() {
                if let Err(error) = limits::CONTAINERS.check(containers.len() + 1) {
                    item.refuse(|| error);
                    break;
                }
                let role = match list {
                    "containers" => ContainerRole::Regular,
                    _ if item.get("restartPolicy").str() == "Always" => ContainerRole::Sidecar,
                    _ => ContainerRole::Init,
                };
                let mut container = self.container(item, role, host_network);
                if let Some(status) = status.filter(|_| role != ContainerRole::Init) {
                    container.resizing = self.resizing(&container, status, statuses);
                }
                containers.push(container);
            }
        }
        self.interner.containers(containers)
    }

    fn container(&mut self, item: Value, role: ContainerRole, host_network: bool) -> Container {
        let resources = item.get("resources");
        let mut ports = Vec::new();
        for port in item.get("ports").items() {
            let host_port = port.get("hostPort").i32().unwrap_or(0);
            if host_port != 0 || host_network {
                ports.push(Port {
                    container_port: port.get("containerPort").i32().unwrap_or(0),
                    host_port,
                    host_ip: self.text(port.get("hostIP")),
                    protocol: port.get("protocol").word(PROTOCOLS).unwrap_or_default(),
                });
            }
        }
        let [name, image] = ["name", "image"].map(|field| self.text(item.get(field)));
        let [requests, limits] = ["requests", "limits"].map(|list| self.resources(resources.get(list)));
        let restarts_all =
            item.get("restartPolicyRules").items().any(|it| it.get("action").str() == "RestartAllContainers");
        let details = ContainerDetails { name, image, role, ports: ports.into(), restarts_all, resizing: None };
        Container { requests, limits, details: details.into() }
    }

    fn resizing(&mut self, container: &Container, status: Value, list: &'static str) -> Option<Box<Resizing>> {
        let own = status.get(list).items().find(|it| it.get("name").str() == container.name)?;
        let actual = own.get("resources").present()?;
        let [has, allocated] = [actual.get("requests"), own.get("allocatedResources")];
        let requests = self.held(&container.requests, &[has, allocated], status);
        let limits = self.held(&container.limits, &[actual.get("limits")], status);
        // Either report stands in for the other where that is absent.
        let reported = [has.present().unwrap_or(allocated), allocated.present().unwrap_or(has)];
        let is_settled = requests == container.requests
            && limits == container.limits
            && reported.iter().flat_map(|it| it.entries()).all(|(name, it)| requests.get(name) == it.quantity());
        (!is_settled).then(|| Box::new(Resizing { requests, limits, reported: reported.map(|it| self.resources(it)) }))
    }

    fn pod_resizing(&mut self, wanted: &ResourceList, status: Value) -> Option<Box<ResourceList>> {
        let sources = [status.get("resources").present()?.get("requests"), status.get("allocatedResources")];
        let mut held = self.held(wanted, &sources, status);
        held.fill_from(wanted);
        (held != *wanted).then(|| Box::new(held))
    }

    /// The largest of each amount, without those that are `wanted` if the node has turned them down.
    fn held(&mut self, wanted: &ResourceList, sources: &[Value], status: Value) -> ResourceList {
        let is_refused = condition(status, "PodResizePending").is_some_and(|it| it.get("reason").str() == "Infeasible");
        let mut held = if is_refused { ResourceList::default() } else { wanted.clone() };
        for (name, value) in sources.iter().flat_map(|source| source.entries()) {
            if let Some(amount) = value.quantity().filter(|amount| held.get(name) < Some(*amount)) {
                held.set(self.interner.text(name), amount);
            }
        }
        held
    }

    fn rules(&mut self, header: &Header, metadata: Value, spec: Value) -> PodRules {
        let (affinity, resources) = (spec.get("affinity"), spec.get("resources"));
        let (defaults, host_network) = (PodRules::default(), spec.get("hostNetwork").flag());
        let mut rules = PodRules {
            gang: None,
            node_selector: self.labels(spec.get("nodeSelector")),
            node_affinity: self.node_affinity(affinity.get("nodeAffinity")),
            tolerations: self.tolerations(spec.get("tolerations")),
            pod_affinity: self.pod_terms(affinity.get("podAffinity")),
            pod_anti_affinity: self.pod_terms(affinity.get("podAntiAffinity")),
            spread: self.spread(spec.get("topologySpreadConstraints")),
            pod_requests: self.resources(resources.get("requests")),
            pod_limits: self.resources(resources.get("limits")),
            pod_resizing: None,
            overhead: self.resources(spec.get("overhead")),
            resource_claims: self.pod_resource_claims(header, spec).into(),
            priority: spec.get("priority").i32(),
            priority_class: self.optional_text(spec.get("priorityClassName")),
            preemption_policy: self.choice(spec.get("preemptionPolicy"), PREEMPTION_POLICIES),
            runtime_class: self.optional_text(spec.get("runtimeClassName")),
            scheduler_name: self.optional_text(spec.get("schedulerName")).unwrap_or(defaults.scheduler_name),
            scheduling_gates: spec.get("schedulingGates").items().map(|gate| self.text(gate.get("name"))).collect(),
            host_network,
            gpu_share: None,
            host_network_without_host_users: host_network
                && spec.get("hostUsers").present().is_some_and(|it| !it.flag()),
            restart_policy: self.choice(spec.get("restartPolicy"), RESTART_POLICIES).unwrap_or_default(),
            termination_grace_seconds: spec
                .get("terminationGracePeriodSeconds")
                .i64()
                .unwrap_or(defaults.termination_grace_seconds),
            active_deadline_seconds: spec.get("activeDeadlineSeconds").i64(),
            autoscaler_annotations: self.autoscaler_annotations(metadata),
            defects: {
                let saved = header.annotation(names::DEFECTS).str().lines().map(Text::from);
                self.defects.drain(..).chain(saved).collect()
            },
        };
        self.join_gang(header, metadata, spec, &mut rules);
        rules
    }
}

/// Takes out the node term that a DaemonSet gives its pod, and returns the node.
fn take_pin(rules: &mut PodRules) -> Option<Text> {
    let [term] = rules.node_affinity.required.as_deref()? else { return None };
    let node = term.fields.first()?.values.first()?.clone();
    rules.node_affinity.required.take_if(|terms| terms[0] == NodeTerm::named(node.clone())).map(|_| node)
}
