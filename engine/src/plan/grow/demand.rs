//! Pods as items for bin packing.

use std::collections::BTreeMap;
use std::sync::Arc;

use ahash::AHashMap;

use super::Problem;
use crate::cluster::{NodeId, Snapshot};
use crate::error::Result;
use crate::model::{Pod, PodRules, PodSpec, PodTemplate, Request, names};
use crate::plan::catalog::Purchase;
use crate::plan::packing::{Item, Size, holds};
use crate::schedule::Placer;

/// The linear program slows with the square of this, so beyond it sizes are rounded up until they coincide.
const MOST_KINDS: usize = 96;

/// A cluster with one more node of each offer that is open, to ask which of them a pod could use.
pub struct Probe {
    placer: Placer,
    nodes: Vec<Option<NodeId>>,
}

/// An item, and the positions of its pods among those that were given.
pub type Kind = (Item, Vec<usize>);

impl Problem<'_> {
    pub(super) fn size_of(&self, spec: &PodSpec) -> Size {
        let request = Request::of(spec);
        self.resources.iter().map(|name| if *name == names::PODS { 1 } else { request.get(name) }).collect()
    }

    /// `used` says how many names each offer has given out. A node in a lost zone would bring that zone back to life.
    pub(super) fn probe(&self, snapshot: &Snapshot, used: &Purchase, open: &[bool]) -> Result<Probe> {
        let mut placer = Placer::new(snapshot.clone(), &self.quiet);
        let nodes = used
            .iter()
            .enumerate()
            .map(|(offer, used)| open[offer].then(|| placer.put_node(self.catalog.node(offer, *used))).transpose())
            .collect::<Result<_>>()?;
        Ok(Probe { placer, nodes })
    }

    /// Groups the pods that a new node could take now.
    ///
    /// Spread and affinity pick a zone for the next replica only, so unless `is_strict` they rule out no offer.
    pub(super) fn kinds(&self, probe: &mut Probe, pods: &[&Pod], is_strict: bool) -> Vec<Kind> {
        let mut runs = Vec::<Kind>::new();
        let mut loose = AHashMap::new();
        for (index, pod) in pods.iter().enumerate().filter(|(_, pod)| pod.pinned_to.is_none()) {
            match runs.last_mut().filter(|(_, members)| {
                members.last() == Some(&index.wrapping_sub(1)) && are_alike(pods[index - 1], pod)
            }) {
                Some((_, members)) => members.push(index),
                None => {
                    let size = self.size_of(pod.spec());
                    let roomy: Vec<_> = self.bins.iter().map(|bin| holds(&bin.room, &size)).collect();
                    let mut fitting = |pod: &Pod| -> Vec<bool> {
                        probe.nodes.iter().map(|node| node.is_some_and(|node| probe.placer.fits(pod, node))).collect()
                    };
                    let both = |fits: &[bool]| -> Vec<bool> {
                        fits.iter().zip(&roomy).map(|(fits, roomy)| *fits && *roomy).collect()
                    };
                    let strict = both(&fitting(pod));
                    let allowed = match is_strict || !strict.contains(&true) || !pod.spec().volumes.is_empty() {
                        true => strict,
                        false => both(loose.entry(node_rules(pod.rules())).or_insert_with(|| fitting(&bare(pod)))),
                    };
                    runs.push((
                        Item { size, count: 0, per_bin: if is_solitary(pod) { 1 } else { usize::MAX }, allowed },
                        vec![index],
                    ));
                }
            }
        }
        runs.retain(|(item, _)| item.allowed.contains(&true));
        (0..)
            .map(|coarseness| merged(&runs, coarseness))
            .find(|kinds| kinds.len() <= MOST_KINDS)
            .expect("in the end few are left")
    }
}

/// Runs that are alike as one kind, at sizes that keep fewer leading bits as `coarseness` grows.
fn merged(runs: &[Kind], coarseness: u32) -> Vec<Kind> {
    let rounded = |amount: &i64| match coarseness {
        0 => *amount,
        _ => (*amount as u64)
            .next_multiple_of(1 << (64 - amount.leading_zeros()).saturating_sub(6_u32.saturating_sub(coarseness)))
            as i64,
    };
    let mut kinds = BTreeMap::<_, (Item, Vec<usize>, usize)>::new();
    for (item, members) in runs {
        let key = (item.size.iter().map(rounded).collect::<Size>(), &item.allowed, item.per_bin);
        let (kind, all, longest) = kinds.entry(key).or_insert_with(|| (item.clone(), Vec::new(), 0));
        kind.size.iter_mut().zip(&item.size).for_each(|(most, size)| *most = (*most).max(*size));
        all.extend(members);
        *longest = members.len().max(*longest);
    }
    let kind = |(mut item, members, longest): (Item, Vec<usize>, usize)| {
        // Pods that shun only their own replicas may share a node with those of other runs.
        (item.count, item.per_bin) = (members.len(), item.per_bin.saturating_mul(members.len() / longest));
        (item, members)
    };
    let mut kinds: Vec<Kind> = kinds.into_values().rev().map(kind).collect();
    if coarseness > 6 {
        kinds.sort_by_key(|(item, _)| std::cmp::Reverse(item.count));
        kinds.truncate(MOST_KINDS);
    }
    kinds
}

fn are_alike(one: &Pod, other: &Pod) -> bool {
    let (a, b) = (&one.template, &other.template);
    Arc::ptr_eq(a, b)
        || (a.owner == b.owner
            && (a.owner.is_some() || a.labels == b.labels)
            && a.namespace == b.namespace
            && a.spec.containers == b.spec.containers
            && a.spec.rules == b.spec.rules)
}

/// Whether no two of its replicas can share a node.
pub(super) fn is_solitary(pod: &Pod) -> bool {
    let mut shunned = pod.rules().pod_anti_affinity.required.iter();
    pod.spec().host_ports().next().is_some()
        || shunned
            .any(|term| term.topology_key == names::HOSTNAME && !term.names_namespaces() && term.selects(pod.labels()))
}

pub(super) fn node_rules(rules: &PodRules) -> PodRules {
    let PodRules { node_selector, node_affinity, tolerations, scheduler_name, .. } = rules.clone();
    let node_affinity = crate::model::NodeAffinity { preferred: Vec::new(), ..node_affinity };
    PodRules {
        node_selector,
        node_affinity,
        tolerations,
        scheduler_name,
        priority: Some(i32::MAX),
        ..PodRules::default()
    }
}

/// A pod that asks for nothing and has only this one's node rules.
pub(super) fn bare(pod: &Pod) -> Pod {
    let spec = PodSpec { rules: Arc::new(node_rules(pod.rules())), ..PodSpec::default() };
    Pod::new("", Arc::new(PodTemplate { spec, ..PodTemplate::default() }))
}
