//! Extended resources that a DeviceClass stands for: a node gives them from its allocatable, or else as devices.

use std::sync::Arc;

use crate::cluster::{Snapshot, View};
use crate::model::{DeviceClaim, DeviceRequest, Pod, Request, Text};
use crate::rules::node_resources_fit::below;
use crate::rules::partition::Partition;
use crate::rules::resource::Resource;
use crate::rules::values::{NodeInfo, Refusal, Verdict};

/// The claim that the scheduler would make for them, if the pod asks for any.
#[inline]
pub fn claim(snapshot: &Snapshot, pod: &Pod) -> Option<Arc<DeviceClaim>> {
    snapshot.may_give_devices_for_resources().then_some(())?;
    let mut claim = DeviceClaim::default();
    for (resource, amount) in Request::of(pod.spec()).others.iter().filter(|(_, amount)| *amount > 0) {
        let Some(class) = snapshot.class_for_resource(resource) else { continue };
        let (name, count) =
            (arcstr::format!("request-{}", claim.requests.len()), u32::try_from(*amount).unwrap_or(u32::MAX));
        claim.requests.push(DeviceRequest::for_resource(name, resource, &class.name, count));
    }
    (!claim.requests.is_empty()).then(|| Arc::new(claim))
}

pub fn amounts(claim: &DeviceClaim) -> impl Iterator<Item = (&Text, i64)> {
    claim.sub_requests().filter_map(|(request, sub)| Some((request.resource.as_ref()?, sub.count?.into())))
}

/// As NodeResourcesFit would, on a node that has some of the resource.
pub fn check(claim: &DeviceClaim, node: &NodeInfo) -> Verdict {
    let mut refusal = Refusal::default();
    for (name, amount) in amounts(claim) {
        let (allocatable, _) = node.usage().of(name);
        if allocatable > 0 && amount > node.usage().free(name) {
            refusal.is_unresolvable |= amount > allocatable;
            refusal.reasons.push(arcstr::format!("Insufficient {name}"));
        }
    }
    refusal.into_verdict()
}

pub fn partition(claim: &DeviceClaim, view: View, partition: &mut Partition) {
    for (name, amount) in amounts(claim) {
        for (amount, in_all) in [(1, true), (amount, true), (amount, false)] {
            partition.split_by(&below(view, &Resource::named(name), amount, view.table.present(), in_all));
        }
    }
}
