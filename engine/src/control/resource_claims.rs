//! What the API server and the resourceclaim controller make of claims on devices.

use std::sync::Arc;

use crate::admission::Admission;
use crate::cluster::{Draft, PodId, Snapshot};
use crate::error::Warnings;
use crate::model::*;

/// Gives a written claim the identity and status of the one that it replaces.
pub(super) fn inherit(snapshot: &Snapshot, claim: &mut Arc<ResourceClaim>) {
    if let Some(earlier) = snapshot.find::<ResourceClaim>(&claim.namespace, &claim.name)
        && !claim.exists
        && (earlier.exists || earlier.allocation.is_some())
    {
        *claim = earlier.clone();
    }
}

/// Brings the claims of an input in step with its pods and namespaces.
pub(super) fn settle(draft: &mut Draft, warnings: &mut Warnings) {
    if draft.count::<ResourceClaim>() + draft.count::<ResourceClaimTemplate>() == 0 {
        return;
    }
    let snapshot = draft.snapshot();
    for it in snapshot.all::<ResourceClaimTemplate>().filter(|it| !it.exists) {
        check_admin_access::<ResourceClaimTemplate>(draft, Key::new(&it.namespace, &it.name), &it.spec, warnings);
    }
    for claim in snapshot.all::<ResourceClaim>() {
        let ResourceClaim { namespace, name, .. } = &**claim;
        if !claim.exists {
            check_admin_access::<ResourceClaim>(draft, Key::new(namespace, name), &claim.spec, warnings);
        }
        let mut pods = claim.reserved_for.iter().filter_map(Consumer::pod);
        if let Some(pod) = pods.find(|pod| snapshot.find_pod(namespace, pod).is_none()) {
            warnings.raise("missing-claim-pod", "", || {
                format!("ResourceClaim {namespace}/{name} is reserved for pod {pod}, which the input lacks; it keeps its devices")
            });
        }
    }
    for (_, pod) in snapshot.pods().filter(|(_, pod)| !pod.rules().resource_claims.is_empty()) {
        let is_allocated = |entry| snapshot.claim_of(pod, entry).is_some_and(|claim| claim.allocation.is_some());
        if pod.status.phase.is_finished() {
            draft.release_claims(pod, true);
        } else if pod.node.is_some() && snapshot.has_devices() && !pod.rules().resource_claims.iter().all(is_allocated)
        {
            warnings.raise("unallocated-claim", "", || {
                format!("pod {} is on a node, but the input has no allocation for one of its claims, so that takes no device", pod.key())
            });
        }
    }
}

fn check_admin_access<T: crate::cluster::Stored>(
    draft: &mut Draft,
    key: Key,
    spec: &DeviceClaim,
    warnings: &mut Warnings,
) {
    const LABEL: &str = "resource.kubernetes.io/admin-access";
    let Key { namespace, name } = &key;
    if !spec.sub_requests().any(|(_, sub)| sub.admin_access) {
        return;
    }
    let why = format!("admin access to devices requires the `{LABEL}: true` label on the containing namespace");
    match draft.find::<Namespace>("", namespace).map(|it| it.labels.get(LABEL).is_some_and(|value| value == "true")) {
        Some(true) => {}
        Some(false) => {
            warnings.raise("rejected-claim", name, || format!("{namespace}/{name} is refused: {why}"));
            draft.remove::<T>(&key);
        }
        None => warnings.raise("admin-access", namespace, || {
            format!("{namespace}/{name} is taken to be allowed, though the input lacks its Namespace: {why}")
        }),
    }
}

/// Warns of what the cluster's version would have dropped, since it probably runs with more feature gates on.
pub(super) fn warn_of_gates(snapshot: &Snapshot, warnings: &mut Warnings) {
    let switches = snapshot.switches();
    let mut devices = snapshot.all::<ResourceSlice>().flat_map(|slice| slice.devices.iter());
    let has_taints = !switches.device_taints && devices.any(|device| !device.taints.is_empty());
    let has_names = !switches.extended_resources_as_devices
        && snapshot.all::<DeviceClass>().any(|it| it.extended_resource.is_some());
    for (field, _) in [("a device's taints", has_taints), ("extendedResourceName", has_names)].iter().filter(|it| it.1)
    {
        warnings.raise("device-feature", field, || {
            format!("this version of Kubernetes drops {field} by default; see --kubernetes")
        });
    }
}

/// Warns if a pod's claims play no part.
pub(crate) fn warn(snapshot: &Snapshot, pod: &Pod, warnings: &mut Warnings) {
    let cause = match () {
        () if pod.rules().resource_claims.is_empty() => return,
        () if !snapshot.switches().dynamic_resources => "this version of Kubernetes drops them by default",
        () if !snapshot.has_devices() => "the input has no ResourceSlices and no DeviceClasses",
        () => return,
    };
    warnings.raise("resource-claims", "", || {
        format!("pod {} has resourceClaims, but {cause}, so devices are taken to be free", pod.key())
    });
}

/// Makes a pending pod's claims from their templates, up to the first that is refused.
///
/// Only a quota can tell whether they exist yet, so without one they are left for the scheduler to make.
pub(super) fn create(draft: &mut Draft, admission: &mut Admission, id: PodId) {
    if draft.count::<Quota>() == 0 || !draft.switches().dynamic_resources {
        return;
    }
    let pod = draft.pod(id).clone();
    for entry in pod.rules().resource_claims.iter().filter(|entry| entry.is_template) {
        let template = draft.find::<ResourceClaimTemplate>(pod.namespace(), &entry.source);
        let claim = match (draft.claim_of(&pod, entry), template) {
            (Some(claim), _) if claim.refusal.is_none() => continue,
            (Some(refused), _) => ResourceClaim::clone(refused),
            (None, Some(template)) => draft.new_claim(&pod, entry, &template.spec),
            (None, None) => return,
        };
        let refusal = admission.resource_claim(draft, &claim).err().map(|it| it.message(&claim.name));
        let is_refused = refusal.is_some();
        if !is_refused || claim.refusal != refusal {
            draft.store(Arc::new(ResourceClaim { refusal, ..claim }));
        }
        if is_refused {
            return;
        }
    }
}

/// Tries again, in order of arrival, the claims that a namespace's quotas have refused.
pub(super) fn retry(draft: &mut Draft, admission: &mut Admission, namespace: &Text) {
    let owners = draft.refused_claims().filter(|it| it.namespace == *namespace).filter_map(|it| it.made_for.as_ref());
    let mut pods = Vec::from_iter(owners.filter_map(|(pod, _)| draft.find_pod(namespace, pod)));
    pods.sort_by_key(|id| draft.sequence(*id));
    pods.into_iter().for_each(|id| create(draft, admission, id));
}
