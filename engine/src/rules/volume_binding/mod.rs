//! Bound volumes must be within the node's reach, and waiting claims must find or make one that is.

mod provisioning;

use std::collections::BTreeMap;
use std::hash::Hash;
use std::sync::Arc;

use arcstr::literal;
use smallvec::SmallVec;

use super::claims::{self, Claims, Standing, Use, promised_to};
use super::contract::{Enabled, Rule, Scope};
use super::node_affinity::meeting;
use super::partition::Partition;
use super::resource::shape;
use super::values::{Events, Incoming, NodeInfo, Refusal, Reservation, Verdict};
use crate::cluster::{NodeId, Snapshot, View};
use crate::kernels::percent;
use crate::model::{
    AccessMode, Claim, CsiDriver, CsiNode, Labels, Node, NodeTerm, PersistentVolume, Plugin, Pod, Requirement,
    Selector, StorageCapacity, StorageClass, Text, names,
};

#[derive(Clone, Default)]
pub struct VolumeBinding {
    /// In the pod's order.
    bound: SmallVec<[Bound; 2]>,
    /// Those with a selected node first, then the smallest.
    waiting: SmallVec<[Waiting; 2]>,
    /// The points of utilization and score, if the claims could take some share of anything.
    shape: Option<Vec<(i64, i64)>>,
    /// Each claim could get a new volume on any node.
    is_anywhere: bool,
}

#[derive(Clone)]
enum Bound {
    Volume(Arc<PersistentVolume>),
    /// An in-tree volume, with its plugin and the affinity that it has for nodes which have migrated that.
    Migrated(Arc<PersistentVolume>, &'static str, Vec<NodeTerm>),
    /// A volume that placement has provisioned, with the labels of the nodes that reach it.
    Provisioned(Labels),
    Missing,
}

#[derive(Clone)]
struct Waiting {
    claim: Arc<Claim>,
    class: Arc<StorageClass>,
    /// The volume whose `claimRef` names it, which rules out any other.
    promised: Option<Arc<PersistentVolume>>,
}

/// For each waiting claim, the existing volume that it takes.
type Matches<'a> = SmallVec<[Option<&'a Arc<PersistentVolume>>; 2]>;

impl Rule for VolumeBinding {
    const ENABLED: Enabled = Enabled::By(Plugin::VolumeBinding);
    const SCOPE: Scope = Scope::Cluster;
    const ALLOWS_BATCHES: bool = true;

    fn key<'a>(incoming: &Incoming<'a>) -> impl Hash + PartialEq + use<'a> {
        claims::key(incoming.pod)
    }

    fn prepare(_: View, incoming: &Incoming) -> Result<Option<Self>, Text> {
        let Incoming { snapshot, profile, pod, .. } = *incoming;
        let Some(claims) = Claims::of(snapshot, pod) else { return Ok(None) };
        let mut binding = Self::of(incoming, claims)?;
        let has_supply = || {
            snapshot.count::<StorageCapacity>() > 0 || snapshot.all::<PersistentVolume>().any(|it| it.claim.is_none())
        };
        if snapshot.switches().storage_capacity_scoring
            && !binding.waiting.is_empty()
            && (binding.waiting.iter().any(|it| it.promised.is_some()) || has_supply())
        {
            binding.shape = Some(profile.volume_shape.clone().unwrap_or_else(|| vec![(0, 10), (100, 0)]));
        }
        let is_anywhere =
            |it: &Waiting| it.claim.selected_node.is_none() && provisioning::is_anywhere(snapshot, &it.class);
        binding.is_anywhere = binding.bound.is_empty() && binding.waiting.iter().all(is_anywhere);
        Ok(Some(binding))
    }

    fn filters(&self) -> bool {
        !self.is_anywhere
    }

    fn check(&self, node: &NodeInfo) -> Verdict {
        let (bound, waiting) =
            (self.bound.iter().find(|it| !it.is_reached_by(node.view.snapshot, node.node())), self.check_waiting(node));
        let reasons = match bound {
            Some(Bound::Missing) => {
                [waiting, Some(literal!("node(s) unavailable due to one or more pvc(s) bound to non-existent pv(s)"))]
            }
            Some(_) if node.view.snapshot.switches().says_volume_affinity_conflict => {
                [Some(literal!("node(s) had volume node affinity conflict")), waiting]
            }
            Some(_) => [Some(literal!("node(s) didn't match PersistentVolume's node affinity")), waiting],
            None => [waiting, None],
        };
        Refusal { reasons: reasons.into_iter().flatten().collect(), is_unresolvable: true }.into_verdict()
    }

    /// A volume that one pod takes may be the last that some node had.
    fn holds_after(&self, view: View, _: usize, _: usize) -> bool {
        view.snapshot.count::<PersistentVolume>() == 0
    }

    fn scores(&self) -> bool {
        self.shape.is_some()
    }

    /// The mean over storage classes, of the share that the claims take of existing volumes or else of a pool.
    fn score(&self, node: &NodeInfo) -> i64 {
        let (snapshot, node, mut classes) = (node.view.snapshot, node.node(), BTreeMap::<_, (i64, i64)>::new());
        let matches = self.matches(snapshot, node);
        let provisions = matches.iter().all(Option::is_none);
        for (Waiting { claim, class, .. }, volume) in self.waiting.iter().zip(matches) {
            let is_new = provisions && claim.provisioned_in.is_none();
            let pool = || is_new.then(|| provisioning::capacity(snapshot, class, claim.request, node))?;
            let Some(size) = volume.map(|volume| volume.capacity).or_else(pool) else { continue };
            let (requested, whole) = classes.entry(&class.name).or_default();
            *requested = requested.saturating_add(claim.request.units());
            *whole = size.units().saturating_add(if provisions { 0 } else { *whole });
        }
        let used = |(requested, whole): (i64, i64)| if requested >= whole { 100 } else { percent(requested, whole) };
        let points = self.shape.as_deref().unwrap_or_default();
        let sum: i64 = classes.values().map(|amounts| shape(points, used(*amounts))).sum();
        (sum as f64 / classes.len().max(1) as f64).round() as i64
    }

    fn wakes_on(incoming: &Incoming, events: &mut Events) {
        if claims::wakes_on(incoming.pod, events) {
            events.object::<CsiDriver>();
            events.object::<CsiNode>();
            events.object::<StorageCapacity>();
        }
    }

    /// Binds the pod's waiting claims to volumes that the node can reach, or provisions them there.
    #[inline]
    fn reserve(snapshot: &Snapshot, pod: &Pod, node: NodeId, reservations: &mut Vec<Reservation>) {
        if let Some(claims) = Claims::of(snapshot, pod)
            && let incoming = Incoming::new(snapshot, snapshot.profile_of(pod), pod)
            && incoming.profile.filters_by(Plugin::VolumeBinding)
            && let Ok(binding) = Self::of(&incoming, claims)
        {
            let node = snapshot.node(node);
            let matched = binding.waiting.iter().zip(binding.matches(snapshot, node));
            reservations.extend(matched.map(|(waiting, volume)| waiting.reservation(snapshot, node, volume)));
        }
    }

    fn partition(&self, view: View, partition: &mut Partition) {
        if self.scores() {
            return partition.set_all_apart();
        }
        self.bound.iter().for_each(|bound| bound.partition(view, partition));
        // Where every waiting claim could get a new volume, it does not matter whether one is there.
        let mut selected = view.table.present().clone();
        for name in self.waiting.iter().filter_map(|it| it.claim.selected_node.as_ref()) {
            selected &= &view.rows(view.row_named(name));
        }
        let mut provisionable = selected.clone();
        self.waiting
            .iter()
            .for_each(|it| provisioning::keep_passing(view, &it.class, it.claim.request, &mut provisionable));
        partition.split_by(&selected);
        selected.without(&provisionable).iter().for_each(|row| partition.set_apart(row));
    }
}

impl VolumeBinding {
    fn of(incoming: &Incoming, Claims { uses, mut unusable, .. }: Claims) -> Result<Self, Text> {
        let (snapshot, mut binding) = (incoming.snapshot, Self::default());
        for Use { claim, standing, .. } in uses {
            match (standing, &claim.provisioned_in) {
                (Standing::Bound(volume), _) => binding.bound.push(match volume.migrated() {
                    Some((plugin, terms)) => Bound::Migrated(volume.clone(), plugin, terms),
                    None => Bound::Volume(volume.clone()),
                }),
                (Standing::Dangling(_), _) => binding.bound.push(Bound::Missing),
                (Standing::Delayed(_), Some(labels)) if !is_held(snapshot, claim) => {
                    binding.bound.push(Bound::Provisioned(labels.clone()));
                }
                (Standing::Delayed(class), _) => {
                    let promised = promised_to(snapshot, claim).find(|volume| suits(snapshot, volume, claim)).cloned();
                    binding.waiting.push(Waiting { claim: claim.clone(), class: class.clone(), promised });
                }
                (Standing::Unbound, _) => {
                    unusable.get_or_insert(literal!("pod has unbound immediate PersistentVolumeClaims"));
                }
                (Standing::Unsettled(_), _) => {}
            }
        }
        binding.waiting.sort_by_key(|it| it.claim.selected_node.is_none().then_some(it.claim.request));
        claims::pre_filter(incoming, Plugin::VolumeBinding, unusable).map(|()| binding)
    }

    fn check_waiting(&self, node: &NodeInfo) -> Option<Text> {
        let (snapshot, node) = (node.view.snapshot, node.node());
        if self.waiting.iter().any(|it| it.claim.selected_node.as_ref().is_some_and(|name| *name != node.name)) {
            return Some(provisioning::NO_VOLUME);
        }
        let matched = self.waiting.iter().zip(self.matches(snapshot, node));
        let mut unmatched = matched.filter(|(it, volume)| volume.is_none() && it.claim.provisioned_in.is_none());
        unmatched.find_map(|(it, _)| provisioning::check(snapshot, &it.class, it.claim.request, node))
    }

    fn matches<'a>(&'a self, snapshot: &'a Snapshot, node: &'a Node) -> Matches<'a> {
        let mut matches = Matches::new();
        for Waiting { claim, class, promised } in &self.waiting {
            let is_spare = |volume: &&Arc<PersistentVolume>| !matches.iter().flatten().any(|it| it.name == volume.name);
            let volume = match promised {
                _ if claim.selected_node.is_some() || snapshot.count::<PersistentVolume>() == 0 => None,
                Some(volume) => Some(volume).filter(|volume| reaches(node, volume)),
                None => unclaimed(snapshot, &class.name, node)
                    .filter(|volume| may_take(snapshot, claim, volume) && is_spare(volume) && reaches(node, volume))
                    .min_by_key(|volume| (volume.capacity, &volume.name)),
            };
            matches.push(volume);
        }
        matches
    }
}

impl Waiting {
    fn reservation(&self, snapshot: &Snapshot, node: &Node, volume: Option<&Arc<PersistentVolume>>) -> Reservation {
        let mut claim = Claim::clone(&self.claim);
        let reservation = Reservation::new(claim.name.clone(), volume.map(|volume| volume.name.clone()));
        let Some(volume) = volume else {
            if claim.provisioned_in.is_none() {
                claim.provisioned_in = provisioning::topology(snapshot, &self.class, node);
                claim.selected_node = Some(node.name.clone());
            }
            return reservation.replacing(&self.claim, claim);
        };
        let owner = Some((claim.namespace.clone(), claim.name.clone()));
        let bound = PersistentVolume { claim: owner, available: false, ..PersistentVolume::clone(volume) };
        claim.volume_name = Some(volume.name.clone());
        reservation.replacing(&self.claim, claim).replacing(volume, bound)
    }
}

impl Bound {
    fn is_reached_by(&self, snapshot: &Snapshot, node: &Node) -> bool {
        let has_migrated = |plugin| snapshot.find::<CsiNode>("", &node.name).is_some_and(|it| it.has_migrated(plugin));
        match self {
            Self::Migrated(_, plugin, terms) if has_migrated(plugin) => meets(node, terms),
            Self::Volume(volume) | Self::Migrated(volume, ..) => reaches(node, volume),
            Self::Provisioned(labels) => labels.iter().all(|(key, value)| node.labels.get(key) == Some(value)),
            Self::Missing => false,
        }
    }

    fn partition(&self, view: View, partition: &mut Partition) {
        let mut split_by = |terms: &[NodeTerm]| {
            let mut reaching = view.no_rows();
            terms.iter().filter(|term| is_usable(term)).for_each(|term| reaching |= &meeting(view, &term.expressions));
            partition.split_by(&reaching);
        };
        match self {
            Self::Volume(volume) => split_by(volume.node_affinity.as_deref().unwrap_or_default()),
            Self::Migrated(volume, plugin, terms) => {
                split_by(volume.node_affinity.as_deref().unwrap_or_default());
                split_by(terms);
                let migrated = view.snapshot.all::<CsiNode>().filter(|it| it.has_migrated(plugin));
                partition.split_by(&view.rows(migrated.filter_map(|it| view.row_named(&it.name))));
            }
            Self::Provisioned(labels) => {
                partition.split_by(&meeting(view, &Selector::from_labels(labels).requirements))
            }
            Self::Missing => {}
        }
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
fn suits(snapshot: &Snapshot, volume: &PersistentVolume, claim: &Claim) -> bool {
    volume.capacity >= claim.request
        && claim.class.as_ref() == Some(&volume.class)
        && volume.block == claim.block
        && (volume.attributes_class == claim.attributes_class || !snapshot.switches().volume_attributes_class)
        && !volume.terminating
}

fn may_take(snapshot: &Snapshot, claim: &Claim, volume: &PersistentVolume) -> bool {
    suits(snapshot, volume, claim)
        && volume.available
        && claim.selector.as_ref().is_none_or(|selector| selector.matches(&volume.labels))
        && claim.access_modes.iter().all(|mode| volume.access_modes.contains(mode))
}

/// A volume's node affinity looks at labels only.
fn reaches(node: &Node, volume: &PersistentVolume) -> bool {
    volume.node_affinity.as_ref().is_none_or(|terms| meets(node, terms))
}

fn meets(node: &Node, terms: &[NodeTerm]) -> bool {
    terms.iter().any(|term| term.expressions.iter().all(|it| it.matches(&node.labels)) && is_usable(term))
}

fn is_usable(term: &NodeTerm) -> bool {
    !term.is_empty() && term.expressions.iter().all(Requirement::is_well_formed)
}
