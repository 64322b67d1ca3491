//! VolumeBinding: bound volumes must be within the node's reach, and waiting claims must find or make one that is.

use std::sync::Arc;

use smallvec::SmallVec;

use super::claims::{State, Use, promised_to};
use super::provisioning;
use crate::cluster::{Draft, NodeId, Snapshot, View};
use crate::kernels::Bits;
use crate::model::{
    AccessMode, Claim, Labels, Node, NodeTerm, PersistentVolume, Requirement, Selector, StorageClass, Text, names,
};
use crate::rules::node_affinity::meeting;
use crate::rules::{Reason, Refusal};

#[derive(Default)]
pub struct Binding {
    /// In the pod's order.
    pub bound: SmallVec<[Bound; 2]>,
    /// Those with a selected node first, then the smallest.
    pub waiting: SmallVec<[Waiting; 2]>,
}

pub enum Bound {
    Volume(Arc<PersistentVolume>),
    /// A volume that placement has provisioned, with the labels of the nodes that reach it.
    Provisioned(Labels),
    Missing,
}

pub struct Waiting {
    pub claim: Arc<Claim>,
    pub class: Arc<StorageClass>,
    /// The volume whose `claimRef` names it, which rules out any other.
    pub promised: Option<Arc<PersistentVolume>>,
}

/// For each waiting claim, the existing volume that it takes.
type Matches<'a> = SmallVec<[Option<&'a Arc<PersistentVolume>>; 2]>;

impl Binding {
    pub(super) fn of(snapshot: &Snapshot, claims: &[Use]) -> Self {
        let mut binding = Self::default();
        for &Use { claim, state, .. } in claims {
            match (state, &claim.provisioned_in) {
                (State::Bound(volume), _) => binding.bound.push(Bound::Volume(volume.clone())),
                (State::Dangling(_), _) => binding.bound.push(Bound::Missing),
                (State::Delayed(_), Some(labels)) if !is_held(snapshot, claim) => {
                    binding.bound.push(Bound::Provisioned(labels.clone()));
                }
                (State::Delayed(class), _) => {
                    let promised = promised_to(snapshot, claim).find(|volume| suits(volume, claim)).cloned();
                    binding.waiting.push(Waiting { claim: claim.clone(), class: class.clone(), promised });
                }
                (State::Unbound | State::Unsettled(_), _) => {}
            }
        }
        binding.waiting.sort_by_key(|it| it.claim.selected_node.is_none().then_some(it.claim.request));
        binding
    }

    pub fn check(&self, snapshot: &Snapshot, node: &Node) -> Refusal {
        let bound = self.bound.iter().find_map(|bound| bound.check(node));
        let mut refusal: Refusal = bound.into_iter().chain(self.check_waiting(snapshot, node)).collect();
        refusal.reasons.sort_unstable();
        refusal
    }

    /// The rows that reach every bound volume, and are any node that a waiting claim has selected.
    pub fn reaching(&self, view: View) -> Bits {
        let mut rows = view.table.present().clone();
        self.bound.iter().for_each(|bound| bound.keep_reaching(view, &mut rows));
        for selected in self.waiting.iter().filter_map(|it| it.claim.selected_node.as_ref()) {
            rows &= &Bits::of(view.table.len(), view.row_named(selected));
        }
        rows
    }

    /// The rows where every waiting claim could get a new volume, so that it does not matter whether one is there.
    pub fn provisionable(&self, view: View) -> Bits {
        let mut rows = view.table.present().clone();
        self.waiting.iter().for_each(|it| provisioning::keep_passing(view, &it.class, it.claim.request, &mut rows));
        rows
    }

    fn check_waiting(&self, snapshot: &Snapshot, node: &Node) -> Option<Reason> {
        if self.waiting.iter().any(|it| it.claim.selected_node.as_ref().is_some_and(|name| *name != node.name)) {
            return Some(Reason::NoVolumeToBind);
        }
        let matched = self.waiting.iter().zip(self.matches(snapshot, node));
        let mut unmatched = matched.filter(|(it, volume)| volume.is_none() && it.claim.provisioned_in.is_none());
        unmatched.find_map(|(it, _)| provisioning::check(snapshot, &it.class, it.claim.request, node))
    }

    pub(super) fn reserve(&self, draft: &mut Draft, node: NodeId) {
        let node = draft.node(node).clone();
        let matches: SmallVec<[_; 2]> = self.matches(draft, &node).into_iter().map(|it| it.cloned()).collect();
        for (Waiting { claim, class, .. }, volume) in self.waiting.iter().zip(matches) {
            let mut claim = Claim::clone(claim);
            if let Some(volume) = volume {
                let owner = Some((claim.namespace.clone(), claim.name.clone()));
                claim.volume_name = Some(volume.name.clone());
                draft.store(Arc::new(PersistentVolume {
                    claim: owner,
                    available: false,
                    ..Arc::unwrap_or_clone(volume)
                }));
            } else if claim.provisioned_in.is_none() {
                claim.provisioned_in = provisioning::topology(draft, class, &node);
                claim.selected_node = Some(node.name.clone());
            }
            draft.store(Arc::new(claim));
        }
    }

    fn matches<'a>(&'a self, snapshot: &'a Snapshot, node: &'a Node) -> Matches<'a> {
        let mut matches = Matches::new();
        for Waiting { claim, class, promised } in &self.waiting {
            let is_spare = |volume: &&Arc<PersistentVolume>| !matches.iter().flatten().any(|it| it.name == volume.name);
            let volume = match promised {
                _ if claim.selected_node.is_some() => None,
                Some(volume) => Some(volume).filter(|volume| reaches(node, volume)),
                None => unclaimed(snapshot, &class.name, node)
                    .filter(|volume| may_take(claim, volume) && is_spare(volume) && reaches(node, volume))
                    .min_by_key(|volume| (volume.capacity, &volume.name)),
            };
            matches.push(volume);
        }
        matches
    }
}

impl Bound {
    fn keep_reaching(&self, view: View, rows: &mut Bits) {
        match self {
            Self::Volume(volume) => {
                let Some(terms) = &volume.node_affinity else { return };
                let mut reaching = view.no_rows();
                terms
                    .iter()
                    .filter(|term| is_usable(term))
                    .for_each(|term| reaching |= &meeting(view, &term.expressions));
                *rows &= &reaching;
            }
            Self::Provisioned(labels) => *rows &= &meeting(view, &Selector::from_labels(labels).requirements),
            Self::Missing => rows.clear(),
        }
    }

    pub fn check(&self, node: &Node) -> Option<Reason> {
        let reached = match self {
            Self::Volume(volume) => reaches(node, volume),
            Self::Provisioned(labels) => labels.iter().all(|(key, value)| node.labels.get(key) == Some(value)),
            Self::Missing => return Some(Reason::VolumeMissing),
        };
        (!reached).then_some(Reason::VolumeAffinity)
    }
}

/// Whether a provisioned claim is still pinned: only one node may mount it, and a pod on the selected node does.
fn is_held(snapshot: &Snapshot, claim: &Claim) -> bool {
    let is_shared = |mode: &AccessMode| matches!(mode, AccessMode::ReadWriteMany | AccessMode::ReadOnlyMany);
    let holds = |pod| snapshot.node_of(pod).is_some() && snapshot.pod(pod).node == claim.selected_node;
    !claim.access_modes.iter().any(is_shared)
        && snapshot.pods_using_claim(&claim.namespace, &claim.name).into_iter().any(holds)
}

/// The volumes of a class that no claim has, less those that are local to other nodes.
fn unclaimed<'a>(
    snapshot: &'a Snapshot,
    class: &'a Text,
    node: &'a Node,
) -> impl Iterator<Item = &'a Arc<PersistentVolume>> {
    let parents = [Some(class), node.labels.get(&names::HOSTNAME)].into_iter().flatten();
    let volumes = parents.flat_map(|parent| snapshot.children_of::<PersistentVolume>("", parent));
    volumes.filter(move |volume| volume.claim.is_none() && volume.class == *class)
}

/// What even a volume that is promised to the claim must be.
fn suits(volume: &PersistentVolume, claim: &Claim) -> bool {
    volume.capacity >= claim.request
        && claim.class.as_ref() == Some(&volume.class)
        && (volume.block, &volume.attributes_class) == (claim.block, &claim.attributes_class)
        && !volume.terminating
}

fn may_take(claim: &Claim, volume: &PersistentVolume) -> bool {
    suits(volume, claim)
        && volume.available
        && claim.selector.as_ref().is_none_or(|selector| selector.matches(&volume.labels))
        && claim.access_modes.iter().all(|mode| volume.access_modes.contains(mode))
}

/// A volume's node affinity looks at labels only.
fn reaches(node: &Node, volume: &PersistentVolume) -> bool {
    let is_met = |term: &NodeTerm| term.expressions.iter().all(|it| it.matches(&node.labels)) && is_usable(term);
    volume.node_affinity.as_ref().is_none_or(|terms| terms.iter().any(is_met))
}

fn is_usable(term: &NodeTerm) -> bool {
    !term.is_empty() && term.expressions.iter().all(Requirement::is_well_formed)
}
