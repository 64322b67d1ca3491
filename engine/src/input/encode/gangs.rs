//! PodGroups and topologies. A PodGroup is written with the fields of whichever APIs it takes to say all that it holds.

use serde_json::{Value, json};

use super::values::*;
use crate::model::*;

pub fn pod_group(group: &PodGroup) -> Value {
    if let Some(name) = group.name.strip_suffix(PodGroup::name_of_workload("").as_str()) {
        let template =
            |(name, minimum): &(Text, u32)| json!({"name": name.as_str(), "policy": {"gang": {"minCount": minimum}}});
        let body = json!({"spec": {"podGroups": each(&group.templates, template)}});
        return manifest("scheduling.k8s.io/v1alpha1", "Workload", named(&group.namespace, name), body);
    }
    let part = |it: &PodGroupPart| within(&it.topology, json!({"name": it.name.as_str(), "minMember": it.minimum}));
    let policy = |it: &SubGroupPolicy| {
        let (selector, keys) = (selector(it.selector.as_ref()), texts(&it.label_keys));
        let fields = json!({"labelSelector": selector, "matchLabelKeys": keys, "subGroupSize": it.size, "minSubGroups": it.min_sub_groups});
        within(&it.topology, fields)
    };
    let spec = json!({
        "minMember": group.minimum,
        "minResources": resources(&group.min_resources),
        "subGroups": each(&group.parts, part),
        "subGroupPolicy": each(&group.sub_groups, policy),
    });
    let body = json!({"spec": within(&group.topology, spec)});
    manifest("scheduling.volcano.sh/v1beta1", "PodGroup", named(&group.namespace, &group.name), body)
}

fn within(request: &Option<TopologyRequest>, mut fields: Value) -> Value {
    let Some(TopologyRequest { preferred, required, .. }) = request else { return fields };
    for (level, field, mode) in
        [(preferred, "preferredTopologyLevel", "soft"), (required, "requiredTopologyLevel", "hard")]
    {
        match level {
            Some(TopologyLevel::Label(label)) => fields["topologyConstraint"][field] = text(label),
            Some(TopologyLevel::Tier(tier)) => {
                fields["networkTopology"] = json!({"mode": mode, "highestTierAllowed": tier})
            }
            Some(TopologyLevel::TierName(name)) => {
                fields["networkTopology"] = json!({"mode": mode, "highestTierName": text(name)})
            }
            None => {}
        }
    }
    fields
}

pub fn topology(topology: &TopologyLevels) -> Value {
    let body = json!({"spec": {"levels": each(&topology.labels, |label| json!({"nodeLabel": label.as_str()}))}});
    manifest("kueue.x-k8s.io/v1beta2", "Topology", named("", &topology.name), body)
}

pub fn hyper_node(node: &HyperNode) -> Value {
    let member = |it: &HyperNodeMember| match it {
        HyperNodeMember::HyperNode(name) => {
            json!({"type": "HyperNode", "selector": {"exactMatch": {"name": text(name)}}})
        }
        HyperNodeMember::Node(name) => json!({"type": "Node", "selector": {"exactMatch": {"name": text(name)}}}),
        HyperNodeMember::NodesNamed(it) => {
            json!({"type": "Node", "selector": {"regexMatch": {"pattern": it.as_str()}}})
        }
        HyperNodeMember::NodesLabelled(it) => json!({"type": "Node", "selector": {"labelMatch": selector(Some(it))}}),
    };
    let spec = json!({"tier": node.tier, "tierName": text(&node.tier_name), "members": each(&node.members, member)});
    manifest("topology.volcano.sh/v1alpha1", "HyperNode", named("", &node.name), json!({"spec": spec}))
}
