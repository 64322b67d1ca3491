//! What a partial dump leaves out, and its live objects still show.
//!
//! In a snapshot a quota's `used` is only the part of its status that the snapshot's own pods and claims do not explain.
//! The rest is counted when it is needed, so it follows the pods as they come and go.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::classes;
use super::quota::{Ledger, measures_pods};
use crate::cluster::{Draft, Snapshot};
use crate::error::{Result, Warnings};
use crate::model::{Key, Labels, Object, PriorityClass, Quantity, Quota, ResourceList, RuntimeClass, Text, Workload};

/// Adds the classes that live pods use and the input lacks, and takes in the status that came with `quotas`.
pub(crate) fn complete_dump(draft: &mut Draft, quotas: &[Key], warnings: &mut Warnings) -> Result<()> {
    for class in implied_classes(draft, warnings) {
        draft.put(class)?;
    }
    let mut quotas = quotas.to_vec();
    quotas.sort_unstable();
    quotas.dedup();
    for key in &quotas {
        if let Some(quota) = draft.get::<Quota>(key) {
            let quota = Quota { used: unexplained(draft, quota, warnings), ..Quota::clone(quota) };
            draft.put(Object::Quota(Arc::new(quota)))?;
        }
    }
    Ok(())
}

/// The quota with its whole usage in `used`, as the API server would show it.
pub(crate) fn with_usage(snapshot: &Snapshot, quota: &Quota) -> Quota {
    let ledger = Ledger::count(snapshot, &quota.namespace, [Arc::new(quota.clone())]);
    Quota { used: ledger.usage().map(|line| (line.resource, line.used)).collect(), ..quota.clone() }
}

fn implied_classes(snapshot: &Snapshot, warnings: &mut Warnings) -> Vec<Object> {
    let (mut priorities, mut runtimes) = (BTreeMap::<&Text, _>::new(), BTreeMap::<&Text, _>::new());
    for rules in snapshot.pods().filter(|(_, pod)| pod.status.exists).map(|(_, pod)| pod.rules()) {
        if let (Some(name), Some(value)) = (&rules.priority_class, rules.priority) {
            priorities.entry(name).or_insert((value, rules.preemption_policy.unwrap_or_default()));
        }
        if let Some(name) = &rules.runtime_class {
            runtimes.entry(name).or_insert(&rules.overhead);
        }
    }
    priorities.retain(|name, _| classes::priority_class(snapshot, name).is_none());
    runtimes.retain(|name, _| snapshot.get::<RuntimeClass>(&Key::global(name)).is_none());
    let mut implied = Vec::new();
    for (name, (value, preemption_policy)) in priorities {
        let class = PriorityClass { name: name.clone(), value, global_default: false, preemption_policy };
        implied.push(Object::PriorityClass(Arc::new(class)));
    }
    for (name, overhead) in runtimes {
        warnings.raise("missing-runtime-class", name, || {
            format!("the input lacks RuntimeClass {name}: new pods get the overhead of live ones, and no node selector")
        });
        let (name, overhead) = (name.clone(), overhead.clone());
        let class = RuntimeClass { name, overhead, node_selector: Labels::default(), tolerations: Vec::new() };
        implied.push(Object::RuntimeClass(Arc::new(class)));
    }
    implied
}

fn unexplained(snapshot: &Snapshot, quota: &Quota, warnings: &mut Warnings) -> ResourceList {
    let seen = with_usage(snapshot, &Quota { used: ResourceList::default(), ..quota.clone() }).used;
    // With live workloads and none of their pods, those pods are about to be created and charged afresh.
    let recreated = !snapshot.pods_in(&quota.namespace).into_iter().any(|id| snapshot.pod(id).status.exists)
        && snapshot.in_namespace::<Workload>(&quota.namespace).any(|workload| workload.exists);
    let rest = quota.used.iter().map(|(line, used)| (line.clone(), used - seen.get(line).unwrap_or_default()));
    let rest: ResourceList =
        rest.filter(|(line, rest)| *rest > Quantity::ZERO && !(recreated && measures_pods(line))).collect();
    if let Some((line, amount)) = rest.iter().find(|(line, _)| measures_pods(line)) {
        warnings.raise("quota-usage", "", || {
            let Quota { namespace, name, .. } = quota;
            format!("ResourceQuota {namespace}/{name} counts {line}={amount} for pods that the input lacks; they stay charged")
        });
    }
    rest
}
