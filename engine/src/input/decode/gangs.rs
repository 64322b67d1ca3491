//! How each API declares a gang: on a pod, on its workload, or in a PodGroup. And the topologies that gangs name.

use std::sync::Arc;

use super::decoder::{Decoder, Header};
use crate::input::syntax::Value;
use crate::model::*;

const QUEUE: &str = "kueue.x-k8s.io/queue-name";
const POD_SET: &str = "kueue.x-k8s.io/podset-";
/// The gates by which Kueue holds a pod until it admits it.
const KUEUE_GATES: [&str; 2] = ["kueue.x-k8s.io/admission", "kueue.x-k8s.io/topology"];

/// Whether Kueue admits the object. It is then demand even while it is suspended.
pub(super) fn is_queued(metadata: Value) -> bool {
    metadata.get("labels").get(QUEUE).is_present()
}

/// Most pods have none of the keys, which one look at each shows.
fn may_name_a_gang(metadata: Value) -> bool {
    let mut keys = ["labels", "annotations"].into_iter().flat_map(|field| metadata.get(field).fields());
    keys.any(|(key, _)| {
        ["scheduling.", "kueue.", "pod-group", "podfit/gang"].iter().any(|start| key.starts_with(start))
    })
}

impl Decoder<'_> {
    /// Takes in the gang of a pod, or of a workload's pods. `metadata` and `spec` are the pod's or the template's.
    pub(super) fn join_gang(&mut self, header: &Header, metadata: Value, spec: Value, rules: &mut PodRules) {
        let is_plain = !may_name_a_gang(metadata)
            && spec.fields().all(|(key, _)| !matches!(key, "workloadRef" | "schedulingGroup"))
            && (header.kind == "Pod"
                || !may_name_a_gang(header.metadata) && !header.object.get("spec").get("scheduling").is_present());
        if !is_plain {
            rules.gang = self.membership(header, metadata, spec).map(Arc::new);
            if is_queued(metadata) || is_queued(header.metadata) {
                rules.scheduling_gates.retain(|gate| !KUEUE_GATES.contains(&gate.as_str()));
                if !spec.get("nodeName").is_present() {
                    self.warn(header, metadata, "gang-queue", "", || {
                        "Kueue's quotas are not modelled, so it is admitted if it fits".into()
                    });
                }
            }
        }
        let scheduler = &rules.scheduler_name;
        let is_other = *scheduler != names::DEFAULT_SCHEDULER && rules.has_gang_scheduler();
        if is_other && !spec.get("nodeName").is_present() {
            self.warn(header, spec.get("schedulerName"), "gang-scheduler", scheduler, || {
                format!("pods of {scheduler} are placed with kube-scheduler's default profile, unless one has that name; its queues and scores are not modelled")
            });
        }
    }

    /// The labels of a pod, with that of its gang.
    pub(super) fn pod_labels(&mut self, metadata: Value, rules: &PodRules) -> Labels {
        let labels = self.labels(metadata.get("labels"));
        rules.gang.as_ref().map(|gang| self.interner.labels(gang.label(&labels))).unwrap_or(labels)
    }

    fn membership(&mut self, header: &Header, metadata: Value, spec: Value) -> Option<Membership> {
        let (labels, annotations) = (metadata.get("labels"), metadata.get("annotations"));
        if let Some(saved) = header.annotation(names::GANG).present().or(annotations.get(names::GANG).present()) {
            let mut membership = serde_json::from_str(saved.str()).inspect_err(|why| saved.fail(why)).ok()?;
            if annotations.fields().any(|(key, _)| key.starts_with(POD_SET)) {
                self.pod_set_topology(annotations, &mut membership);
            }
            return Some(membership);
        }
        let scheduler = spec.get("schedulerName").str();
        let volcano =
            ["scheduling.k8s.io/group-name", "scheduling.volcano.sh/group-name"].map(|key| annotations.get(key));
        let groups = [spec.get("schedulingGroup").get("podGroupName"), labels.get("scheduling.x-k8s.io/pod-group")]
            .into_iter()
            .chain(volcano.into_iter().filter(|_| scheduler.contains("volcano")))
            .chain(
                (!scheduler.is_empty() && scheduler != "default-scheduler").then(|| annotations.get("pod-group-name")),
            );
        let mut groups = groups.filter(|it| !it.str().is_empty());
        let mut membership = if let Some(name) = groups.next().map(|name| self.text(name)) {
            Membership { pod_group: Some((name.clone(), None)), ..Membership::of(name) }
        } else if let Some(reference) = spec.get("workloadRef").present() {
            let [name, group, replica] =
                ["name", "podGroup", "podGroupReplicaKey"].map(|field| reference.get(field).str());
            let gang = [name, group, replica].join("-").trim_end_matches('-').into();
            Membership {
                pod_group: Some((PodGroup::name_of_workload(name), Some(group.into()))),
                ..Membership::of(gang)
            }
        } else if let Some(name) = self.optional_text(labels.get("kueue.x-k8s.io/pod-group-name")) {
            Membership {
                minimum: annotations.get("kueue.x-k8s.io/pod-group-total-count").required().count(),
                ..Membership::of(name)
            }
        } else {
            self.own_gang(header, annotations, scheduler)?
        };
        let parts = [
            annotations.get("kueue.x-k8s.io/role-hash"),
            annotations.get("volcano.sh/task-spec"),
            labels.get("volcano.sh/task-spec"),
            labels.get("kai.scheduler/subgroup-name"),
        ];
        membership.part = parts.into_iter().find_map(|it| self.optional_text(it)).unwrap_or_default();
        self.pod_set_topology(annotations, &mut membership);
        if membership.part.is_empty() && membership.part_topology.is_some() && header.kind != "Pod" {
            membership.part = header.name.into();
        }
        Some(membership)
    }

    /// That of a workload whose pods are one gang.
    fn own_gang(&mut self, header: &Header, annotations: Value, scheduler: &str) -> Option<Membership> {
        const MIN_MEMBER: &str = "scheduling.volcano.sh/group-min-member";
        let (mut membership, scheduling) =
            (Membership::of(header.name.into()), header.object.get("spec").get("scheduling"));
        let stated = header.annotation(MIN_MEMBER).present().or(annotations.get(MIN_MEMBER).present());
        if header.kind == "Job" && scheduling.get("schedulingPolicy").get("gang").is_present() {
            membership.minimum = scheduling.get("schedulingPolicy").get("gang").get("minCount").count();
            membership.topology = self.constraint(scheduling);
        } else if matches!(header.kind, "Job" | "StatefulSet" | "Pod") && is_queued(header.metadata) {
            let has_topology = annotations.fields().any(|(key, _)| key.starts_with(POD_SET));
            (header.kind != "Pod" || has_topology && !header.metadata.get("ownerReferences").is_present())
                .then_some(())?;
            membership.minimum = header.annotation("kueue.x-k8s.io/job-min-parallelism").count();
        } else {
            membership.minimum =
                Some(stated.filter(|_| scheduler.contains("volcano") && header.kind != "Pod")?.count()?);
        }
        Some(membership)
    }

    fn pod_set_topology(&mut self, annotations: Value, membership: &mut Membership) {
        if let Some(group) = self.optional_text(annotations.get("kueue.x-k8s.io/podset-group-name")) {
            membership.part = group;
        }
        membership.slices.clear();
        let mut level = |key| self.optional_text(annotations.get(key)).map(TopologyLevel::Label);
        let required = level("kueue.x-k8s.io/podset-required-topology");
        let preferred = level("kueue.x-k8s.io/podset-preferred-topology");
        membership.part_topology = if required.is_some() || preferred.is_some() {
            Some(TopologyRequest { preferred, required, packing: Packing::Fewest })
        } else {
            let is_asked = annotations.get("kueue.x-k8s.io/podset-unconstrained-topology").flag();
            is_asked.then(|| TopologyRequest { packing: Packing::SmallestGaps, ..TopologyRequest::default() })
        };
        if let Some(label) = self.optional_text(annotations.get("kueue.x-k8s.io/podset-slice-required-topology")) {
            membership
                .slices
                .push((label, annotations.get("kueue.x-k8s.io/podset-slice-size").required().count().unwrap_or(1)));
        }
        if let Some(nested) = annotations.get("kueue.x-k8s.io/podset-slice-required-topology-constraints").present() {
            #[derive(serde::Deserialize)]
            struct Slice {
                topology: Text,
                size: u32,
            }
            let slices = serde_json::from_str::<Vec<Slice>>(nested.str()).inspect_err(|why| nested.fail(why));
            membership.slices.extend(slices.into_iter().flatten().map(|it| (it.topology, it.size)));
        }
    }

    /// Kubernetes' own `schedulingConstraints`.
    fn constraint(&mut self, spec: Value) -> Option<TopologyRequest> {
        let first = spec.get("schedulingConstraints").get("topology").items().next()?;
        Some(TopologyRequest::within(self.text(first.get("key").required())))
    }

    /// Volcano's `networkTopology`, or KAI's `topologyConstraint`.
    fn topology_request(&mut self, spec: Value) -> Option<TopologyRequest> {
        if let Some(network) = spec.get("networkTopology").present() {
            let named = self.optional_text(network.get("highestTierName")).map(TopologyLevel::TierName);
            let highest = named.unwrap_or(TopologyLevel::Tier(network.get("highestTierAllowed").i64().unwrap_or(1)));
            return Some(match network.get("mode").word(&[("hard", false), ("soft", true)]) {
                Some(true) => {
                    TopologyRequest { preferred: Some(TopologyLevel::Tier(i64::MAX)), ..TopologyRequest::default() }
                }
                _ => TopologyRequest { required: Some(highest), ..TopologyRequest::default() },
            });
        }
        let [preferred, required] = ["preferredTopologyLevel", "requiredTopologyLevel"]
            .map(|field| self.optional_text(spec.get("topologyConstraint").get(field)).map(TopologyLevel::Label));
        (preferred.is_some() || required.is_some()).then_some(TopologyRequest {
            preferred,
            required,
            packing: Packing::Scores,
        })
    }

    /// No two APIs give one field different meanings, so one reader serves them all.
    pub(super) fn pod_group(&mut self, header: &Header) -> PodGroup {
        let ((namespace, name), spec) = (self.key(header), header.object.get("spec"));
        let gang_size = |policy: Value| policy.get("gang").present().map(|it| it.get("minCount").count().unwrap_or(1));
        let minimum = gang_size(spec.get("schedulingPolicy")).or(spec.get("minMember").count()).unwrap_or(0);
        let mut parts = Vec::from_iter(spec.get("minTaskMember").entries().map(|(name, it)| PodGroupPart {
            name: name.into(),
            minimum: it.count().unwrap_or(0),
            topology: None,
        }));
        if parts.iter().map(|it| u64::from(it.minimum)).sum::<u64>() > minimum.into() {
            parts.clear();
        }
        let sub_groups = spec.get("subGroups").items();
        let is_leaf = |it: &Value| sub_groups.clone().all(|other| other.get("parent").str() != it.get("name").str());
        for item in sub_groups.clone().filter(is_leaf) {
            let (name, minimum) = (self.text(item.get("name").required()), item.get("minMember").count().unwrap_or(0));
            parts.push(PodGroupPart { name, minimum, topology: self.topology_request(item) });
        }
        let parents = sub_groups.clone().filter_map(|it| it.get("parent").present());
        if let Some(parent) = parents.chain(spec.get("parentCompositePodGroupName").present()).next() {
            self.warn(header, parent, "gang-feature", "", || {
                "what a parent group asks of its children is not modelled".into()
            });
        }
        let policy = |item: Value| SubGroupPolicy {
            selector: self.selector(item.get("labelSelector")),
            label_keys: self.texts(item.get("matchLabelKeys")),
            size: item.get("subGroupSize").count().unwrap_or(1),
            min_sub_groups: item.get("minSubGroups").count().unwrap_or(0),
            topology: self.topology_request(item),
        };
        let sub_groups = spec.get("subGroupPolicy").items().map(policy).collect();
        let template =
            |item: Value| (self.text(item.get("name").required()), gang_size(item.get("policy")).unwrap_or(0));
        let templates = spec.get("podGroups").items().map(template).collect();
        PodGroup {
            name: if header.kind == "Workload" { PodGroup::name_of_workload(&name) } else { name },
            namespace,
            minimum,
            min_resources: self.amounts(spec.get("minResources")),
            topology: self.constraint(spec).or_else(|| self.topology_request(spec)),
            parts,
            sub_groups,
            templates,
        }
    }

    pub(super) fn topology_levels(&mut self, header: &Header) -> TopologyLevels {
        let levels = header.object.get("spec").get("levels").items();
        TopologyLevels {
            name: header.name.into(),
            labels: levels.map(|it| self.text(it.get("nodeLabel").required())).collect(),
        }
    }

    pub(super) fn hyper_node(&mut self, header: &Header) -> HyperNode {
        let spec = header.object.get("spec").required();
        let member = |item: Value| {
            let (selector, is_node) =
                (item.get("selector"), item.get("type").required().word(&[("Node", true), ("HyperNode", false)])?);
            let (name, pattern) =
                (self.optional_text(selector.get("exactMatch").get("name")), selector.get("regexMatch").get("pattern"));
            let member = match (name, is_node) {
                (Some(name), true) => Some(HyperNodeMember::Node(name)),
                (Some(name), false) => Some(HyperNodeMember::HyperNode(name)),
                (None, true) if pattern.is_present() => {
                    _ = regex_lite::Regex::new(pattern.str()).inspect_err(|why| pattern.fail(why));
                    Some(HyperNodeMember::NodesNamed(self.text(pattern)))
                }
                (None, true) => self.selector(selector.get("labelMatch")).map(HyperNodeMember::NodesLabelled),
                (None, false) => None,
            };
            if member.is_none() {
                selector.fail("expected exactMatch or, for nodes, regexMatch or labelMatch");
            }
            member
        };
        let members = spec.get("members").items().filter_map(member).collect();
        let (tier, tier_name) = (spec.get("tier").required().i64().unwrap_or(0), self.text(spec.get("tierName")));
        HyperNode { name: header.name.into(), tier, tier_name, members }
    }
}
