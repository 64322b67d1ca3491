//! Which Kubernetes a cluster runs, by the user's choice or by what its objects show.

use crate::admission::warn_if_later;
use crate::cluster::{Draft, Snapshot};
use crate::error::{Error, Result, Warnings};
use crate::model::*;

/// Takes in what `objects` show, before they are applied. A choice outranks the input, whose newest version holds.
pub(super) fn settle(draft: &mut Draft, warnings: &mut Warnings, objects: &[Vec<Object>]) -> Result<()> {
    let earlier = *draft.kubernetes();
    let Kubernetes { stated: mut version, mut basis, mut seen, .. } = earlier;
    for object in objects.iter().flatten() {
        let stated = match object {
            Object::Version(version, basis) => Some((*version, *basis)),
            Object::Node(node) => node.kubelet_version.map(|version| (version, Basis::Input)),
            Object::Pod(pod) if pod.status.exists => {
                seen.dynamic_resources |= !pod.rules().resource_claims.is_empty();
                seen.pod_level_resources |= !pod.rules().pod_requests.is_empty();
                seen.comparing_tolerations |= pod.rules().tolerations.iter().any(Toleration::compares);
                None
            }
            _ => None,
        };
        let outranks = |(own, why): &(KubernetesVersion, Basis)| {
            *why == Basis::Chosen || (*why, own.rank()) > (basis, version.rank())
        };
        (version, basis) = stated.filter(outranks).unwrap_or((version, basis));
    }
    let mut kubernetes = known(version, basis, seen, warnings);
    // What was there before is looked at again only if it now counts differently.
    let held = (kubernetes.switches != earlier.switches).then(|| draft.objects());
    let held = Vec::from_iter(held.into_iter().flatten());
    let all = || held.iter().chain(objects.iter().flatten());
    kubernetes.seen.topology_selector |= kubernetes.switches.binding_copies_topology && all().any(selects_by_topology);
    draft.set_kubernetes(kubernetes);
    all().try_for_each(|object| check_fields(draft, warnings, object))
}

/// The Kubernetes of that version, or with a warning of the nearest that podfit knows.
pub(crate) fn known(version: KubernetesVersion, basis: Basis, seen: Seen, warnings: &mut Warnings) -> Kubernetes {
    let kubernetes = Kubernetes::new(version, basis, seen);
    if kubernetes.version != version {
        let (oldest, newest, taken) = (KubernetesVersion::OLDEST, KubernetesVersion::NEWEST, kubernetes.version);
        warnings.raise("unknown-version", &version.to_string(), || {
            format!("podfit knows Kubernetes {oldest} to {newest}, and answers for {version} as for {taken}")
        });
    }
    kubernetes
}

fn selects_by_topology(object: &Object) -> bool {
    let is_topology = |key: &Text| *key == names::ZONE || *key == names::REGION;
    let reads =
        |selector: &Option<Selector>| selector.iter().flat_map(|it| &it.requirements).any(|it| is_topology(&it.key));
    let has_term = |rules: &PodRules| {
        rules.pod_terms().any(|it| reads(&it.selector)) || rules.spread.iter().any(|it| reads(&it.selector))
    };
    match object {
        Object::Pod(pod) => has_term(pod.rules()),
        Object::Workload(workload) => has_term(&workload.template.spec.rules),
        Object::Budget(budget) => reads(&budget.selector),
        Object::Service(service) => service.selector.iter().any(|(key, _)| is_topology(key)),
        _ => false,
    }
}

/// Those of a pod are left to admission.
#[inline]
fn check_fields(snapshot: &Snapshot, warnings: &mut Warnings, object: &Object) -> Result<()> {
    match object {
        Object::Claim(claim) if claim.attributes_class.is_some() => {
            let holder = || format!("claim {}/{}", claim.namespace, claim.name);
            warn_if_later(snapshot, warnings, "volumeAttributesClassName", |it| it.volume_attributes_class, holder);
        }
        Object::Workload(it) if rolls_several_at_once(it) => {
            let holder = || format!("StatefulSet {}/{}", it.key.namespace, it.key.name);
            warn_if_later(snapshot, warnings, "maxUnavailable", |it| it.stateful_set_max_unavailable, holder);
        }
        Object::CsiDriver(driver) if driver.is_required_on_node => {
            let holder = || format!("CSIDriver {}", driver.name);
            warn_if_later(snapshot, warnings, "preventPodSchedulingIfMissing", |it| it.volume_limit_scaling, holder);
        }
        Object::SchedulerConfig(config) if config.profiles.iter().any(|it| it.volume_shape.is_some()) => {
            let (own, first) =
                (snapshot.kubernetes().version, Kubernetes::first_with(|it| it.storage_capacity_scoring));
            let why = format!("kube-scheduler {own} would not start with VolumeBinding's shape, which takes {first}");
            return snapshot
                .switches()
                .storage_capacity_scoring
                .then_some(())
                .ok_or_else(|| Error::input(why).in_object("KubeSchedulerConfiguration"));
        }
        _ => {}
    }
    Ok(())
}

fn rolls_several_at_once(workload: &Workload) -> bool {
    matches!(&workload.details, WorkloadDetails::StatefulSet(it) if it.max_unavailable.is_some_and(|most| most != Portion::Count(1)))
}
