//! A pod's claims must find devices that the node reaches, or have them already.

mod allocator;
mod extended;
mod pools;

use std::hash::Hash;
use std::sync::Arc;

use allocator::{Failure, Search};
use arcstr::{format, literal};
use pools::Pools;
use smallvec::SmallVec;

use super::contract::{Enabled, Rule, Scope};
use super::node_affinity::meeting;
use super::partition::Partition;
use super::values::{Events, Footprint, Incoming, NodeInfo, Refusal, Reservation, Verdict};
use crate::cluster::{NodeId, Outcome, Outcomes, Snapshot, Specs, View};
use crate::kernels::Bits;
use crate::model::{
    AllocationNodes, Consumer, DeviceClaim, DeviceClass, EXTENDED_RESOURCES, Plugin, Pod, PodName, PodResourceClaim,
    ResourceClaim, ResourceClaimTemplate, ResourceSlice, SubRequest, Text, names,
};

#[derive(Clone, Default)]
pub struct DynamicResources {
    /// The pod's namespace and name.
    pod: (Text, PodName),
    allocated: SmallVec<[Arc<ResourceClaim>; 1]>,
    /// The others: what each asks for, and its name, or its entry's if it has yet to be made.
    specs: Specs,
    names: SmallVec<[(Text, bool); 2]>,
    outcomes: Option<Arc<Outcomes>>,
    /// What would go wrong on any node once it had been chosen.
    pre_bind_error: Option<Text>,
    errors: Option<Bits>,
}

/// A claim is made from its template only once something must be written to it, which most pods do just once.
enum Claim<'a> {
    Stored(&'a Arc<ResourceClaim>),
    Unmade(&'a Arc<DeviceClaim>),
}

impl<'a> Claim<'a> {
    /// The error is why the pod is never tried.
    fn of(snapshot: &'a Snapshot, pod: &Pod, entry: &PodResourceClaim) -> Result<Self, Text> {
        let PodResourceClaim { name, source, is_template } = entry;
        match snapshot.claim_of(pod, entry) {
            Some(claim) if claim.terminating => Err(format!("resourceclaim \"{}\" is being deleted", claim.name)),
            Some(claim) => match &claim.refusal {
                Some(why) => Err(format!("PodResourceClaim {name}: create ResourceClaim: {why}")),
                None => Ok(Self::Stored(claim)),
            },
            None if *is_template => match snapshot.find::<ResourceClaimTemplate>(pod.namespace(), source) {
                Some(template) => Ok(Self::Unmade(&template.spec)),
                None => Err(format!("PodResourceClaim {name}: resource claim template \"{source}\" not found")),
            },
            None => Err(format!("could not find ResourceClaim \"{}/{source}\"", pod.namespace())),
        }
    }

    fn spec(&self) -> &'a Arc<DeviceClaim> {
        match *self {
            Self::Stored(claim) => &claim.spec,
            Self::Unmade(spec) => spec,
        }
    }

    /// What it asks for, unless it is allocated.
    fn wanted(&self) -> Option<&'a Arc<DeviceClaim>> {
        (!matches!(self, Self::Stored(claim) if claim.allocation.is_some())).then(|| self.spec())
    }
}

/// The entries that bear on placement.
#[inline]
fn entries<'a>(snapshot: &Snapshot, pod: &'a Pod) -> &'a [PodResourceClaim] {
    let entries = &pod.rules().resource_claims;
    if entries.is_empty() || snapshot.switches().dynamic_resources && snapshot.has_devices() { entries } else { &[] }
}

impl Rule for DynamicResources {
    const ENABLED: Enabled = Enabled::By(Plugin::DynamicResources);
    const SCOPE: Scope = Scope::Cluster;

    /// Pods are alike whose own claims ask for the same, and have nothing yet.
    fn key<'a>(&Incoming { snapshot, pod, .. }: &Incoming<'a>) -> impl Hash + PartialEq + use<'a> {
        let part = |entry: &'a PodResourceClaim| {
            let wanted = Claim::of(snapshot, pod, entry).ok().and_then(|claim| claim.wanted());
            let own = entry.is_template.then(|| wanted.ok_or(&pod.name));
            (pod.namespace(), entry, own)
        };
        (Vec::from_iter(pod.rules().resource_claims.iter().map(part)), extended::claim(snapshot, pod))
    }

    #[inline]
    fn pre_enqueue(snapshot: &Snapshot, pod: &Pod) -> Option<Text> {
        let missing = entries(snapshot, pod).iter().find_map(|entry| Claim::of(snapshot, pod, entry).err());
        missing.filter(|_| snapshot.profile_of(pod).filters_by(Plugin::DynamicResources))
    }

    #[inline]
    fn prepare(view: View, incoming: &Incoming) -> Result<Option<Self>, Text> {
        let extended = extended::claim(view.snapshot, incoming.pod);
        let applies = extended.is_some() || !incoming.pod.rules().resource_claims.is_empty();
        applies.then(|| Self::new(view, incoming.pod, extended)).transpose()
    }

    fn filters(&self) -> bool {
        self.outcomes.is_some() || !self.allocated.is_empty()
    }

    fn check(&self, node: &NodeInfo) -> Verdict {
        self.specs.last().map_or(Ok(()), |claim| extended::check(claim, node))?;
        let reason = match self.outcomes.as_deref().filter(|it| !it.found.has(node.row)) {
            Some(it) if it.errors.has(node.row) => self.error_on(node),
            Some(it) if it.timed_out.has(node.row) => literal!("timed out trying to allocate devices"),
            Some(_) => literal!("cannot allocate all claims"),
            None if self.allocated.iter().any(|it| !is_reached(it, node)) => {
                literal!("resourceclaim not available on the node")
            }
            None => return self.pre_bind_error.clone().map_or(Ok(()), |why| Err(Refusal::unresolvable(why))),
        };
        Err(Refusal::unresolvable(reason))
    }

    fn errors(&self) -> Option<&Bits> {
        self.errors.as_ref()
    }

    /// A claim that nobody else uses, and that has kept the pod from a node, loses its devices.
    fn post_filter(&self, view: View, is_refused: &dyn Fn(usize) -> bool) -> Option<Reservation> {
        let rows = self.outcomes.as_ref().map_or(view.table.present(), |it| &it.found);
        let claim = self.allocated.iter().find(|claim| {
            let is_in_the_way =
                |row| view.table.present().has(row) && !is_reached(claim, &NodeInfo::new(view, row)) && is_refused(row);
            claim.reserved_for.iter().all(|it| it.pod() == Some(&self.pod.1)) && rows.iter().any(is_in_the_way)
        })?;
        let freed = ResourceClaim { allocation: None, reserved_for: SmallVec::new(), ..ResourceClaim::clone(claim) };
        Some(Reservation::of_devices(claim.name.clone()).replacing(claim, freed))
    }

    fn scores(&self) -> bool {
        self.outcomes.as_ref().is_some_and(|it| !it.scores.is_empty())
    }

    fn score(&self, node: &NodeInfo) -> i64 {
        self.outcomes.as_ref().and_then(|it| it.scores.get(node.row)).map_or(0, |score| i64::from(*score))
    }

    fn normalize(&self, scores: &mut [i64]) {
        let highest = scores.iter().copied().fold(1, i64::max);
        scores.iter_mut().for_each(|score| *score = *score * 100 / highest);
    }

    fn wakes_on(incoming: &Incoming, events: &mut Events) {
        if !incoming.pod.rules().resource_claims.is_empty()
            || extended::claim(incoming.snapshot, incoming.pod).is_some()
        {
            events.object::<ResourceClaim>();
            events.object::<ResourceClaimTemplate>();
            events.object::<ResourceSlice>();
            events.object::<DeviceClass>();
        }
    }

    /// The devices of each class that the pod's own claims are sure to take.
    fn footprint(&Incoming { snapshot, pod, .. }: &Incoming, footprint: &mut Footprint) {
        if let Some(claim) = extended::claim(snapshot, pod) {
            footprint.slots.extend(extended::amounts(&claim).map(|(name, amount)| (name.clone(), amount)));
        }
        let own = entries(snapshot, pod).iter().filter(|entry| entry.is_template);
        let claims = own.filter_map(|entry| Claim::of(snapshot, pod, entry).ok());
        for request in claims.flat_map(|claim| &claim.spec().requests) {
            if let [sub @ SubRequest { admin_access: false, .. }] = &request.sub_requests[..] {
                let (name, count) =
                    (format!("{}{}", sub.class, names::DEVICES_OF_CLASS), sub.count.map_or(1, i64::from));
                match footprint.slots.iter_mut().find(|(held, _)| *held == name) {
                    Some((_, sum)) => *sum += count,
                    None => footprint.slots.push((name, count)),
                }
            }
        }
    }

    fn free_slots(snapshot: &Snapshot, node: NodeId, name: &str) -> Option<i64> {
        let class = match name.strip_suffix(names::DEVICES_OF_CLASS) {
            Some(class) => snapshot.find::<DeviceClass>("", class)?,
            None => snapshot.class_for_resource(name).filter(|_| snapshot.allocatable(node, name) == 0)?,
        };
        let free = Pools::reaching(snapshot, snapshot.node(node)).devices.into_iter().filter(|(slice, device)| {
            !snapshot.is_in_use(slice, device)
                && class.selectors.iter().all(|it| it.matches(&slice.driver, device) == Ok(true))
        });
        Some(free.count() as i64)
    }

    #[inline]
    fn reserve(snapshot: &Snapshot, pod: &Pod, node: NodeId, reservations: &mut Vec<Reservation>) {
        let may_apply = !entries(snapshot, pod).is_empty() || snapshot.may_give_devices_for_resources();
        if may_apply && snapshot.profile_of(pod).filters_by(Plugin::DynamicResources) {
            reserve(snapshot, pod, node, reservations);
        }
    }

    fn partition(&self, view: View, partition: &mut Partition) {
        self.specs.last().into_iter().for_each(|claim| extended::partition(claim, view, partition));
        if let Some(outcomes) = &self.outcomes {
            [&outcomes.found, &outcomes.timed_out, &outcomes.errors].into_iter().for_each(|it| partition.split_by(it));
        }
        for allocation in self.allocated.iter().filter_map(|claim| claim.allocation.as_ref()) {
            match &allocation.nodes {
                AllocationNodes::Named(name) => partition.split_by(&view.rows(view.row_named(name))),
                AllocationNodes::Selected(terms) if terms.iter().all(|term| term.fields.is_empty()) => {
                    terms.iter().for_each(|term| partition.split_by(&meeting(view, &term.expressions)));
                }
                AllocationNodes::Selected(_) => partition.set_all_apart(),
                AllocationNodes::All => {}
            }
        }
    }
}

impl DynamicResources {
    fn new(view: View, pod: &Pod, extended: Option<Arc<DeviceClaim>>) -> Result<Self, Text> {
        let (snapshot, mut it) =
            (view.snapshot, Self { pod: (pod.namespace().clone(), pod.name.clone()), ..Self::default() });
        for entry in entries(snapshot, pod) {
            match Claim::of(snapshot, pod, entry)? {
                Claim::Stored(claim) => it.add(claim),
                Claim::Unmade(spec) => {
                    it.specs.push(spec.clone());
                    it.names.push((entry.name.clone(), true));
                }
            }
        }
        it.names.extend(extended.as_ref().map(|_| (EXTENDED_RESOURCES.name.clone(), true)));
        it.specs.extend(extended);
        let mut requests = it.specs.iter().flat_map(|spec| spec.sub_requests());
        if let Some((request, sub)) = requests.find(|(_, sub)| snapshot.find::<DeviceClass>("", &sub.class).is_none()) {
            return Err(format!("request {}: device class {} does not exist", request.path_of(sub), sub.class));
        }
        drop(requests);
        let search = |row: usize| match Search::run(snapshot, view.table.node(row), &it.specs) {
            Ok(search) => Outcome::Found(search.score()),
            Err(Failure::NotFound) => Outcome::NotFound,
            Err(Failure::TimedOut) => Outcome::TimedOut,
            Err(Failure::Error { .. }) => Outcome::Error,
        };
        let (table, present) = (view.table, view.table.present());
        it.outcomes =
            (!it.specs.is_empty()).then(|| table.devices().outcomes(it.specs.clone(), present, table.len(), search));
        it.errors = it.outcomes.as_ref().filter(|it| !it.errors.is_empty()).map(|it| it.errors.and(present));
        if it.pre_bind_error.is_some() {
            let passes = |row: &usize| {
                it.check(&NodeInfo::new(view, *row)).err().and_then(|it| it.reasons.into_iter().next())
                    == it.pre_bind_error
            };
            let chosen = view.rows(present.iter().filter(passes));
            *it.errors.get_or_insert_with(|| view.no_rows()) |= &chosen;
        }
        Ok(it)
    }

    fn add(&mut self, claim: &Arc<ResourceClaim>) {
        let ResourceClaim { namespace, name, .. } = &**claim;
        let error = if claim.allocation.is_some() {
            self.allocated.push(claim.clone());
            (claim.reserved_for.len() >= ResourceClaim::MOST_CONSUMERS && !claim.is_reserved_for(&self.pod.1)).then(|| {
                let invalid = "is invalid: status.reservedFor: Too many: 257: must have at most 256 items";
                format!("add reservation to claim {namespace}/{name}: ResourceClaim.resource.k8s.io \"{name}\" {invalid}")
            })
        } else {
            let is_repeated = self.names.iter().any(|(held, is_entry)| held == name && !is_entry);
            self.specs.push(claim.spec.clone());
            self.names.push((name.clone(), false));
            is_repeated.then(|| format!("claim {namespace}/{name} got allocated elsewhere in the meantime"))
        };
        let error = error.map(|why| format!("running PreBind plugin \"DynamicResources\": {why}"));
        self.pre_bind_error = self.pre_bind_error.take().or(error);
    }

    /// Outcomes are shared between pods, and so hold no text, which names a claim.
    fn error_on(&self, node: &NodeInfo) -> Text {
        let (namespace, pod) = &self.pod;
        let error = match Search::run(node.view.snapshot, node.node(), &self.specs) {
            Err(Failure::Error { claim: Some(claim), text }) => match &self.names[claim] {
                (entry, true) => format!("claim {namespace}/{pod}-{entry}{text}"),
                (name, false) => format!("claim {namespace}/{name}{text}"),
            },
            Err(Failure::Error { text, .. }) => text,
            _ => Text::new(),
        };
        format!("running \"DynamicResources\" filter plugin: {error}")
    }
}

fn is_reached(claim: &ResourceClaim, node: &NodeInfo) -> bool {
    claim.allocation.as_ref().is_none_or(|allocation| allocation.reaches(node.node()))
}

/// Allocates the claims that are not, and reserves each for the pod. On a node that lacks the devices they stay so.
fn reserve(snapshot: &Snapshot, pod: &Pod, node: NodeId, reservations: &mut Vec<Reservation>) {
    let found = |entry| Some((entry, Claim::of(snapshot, pod, entry).ok()?));
    let is_needed = |claim: &Arc<DeviceClaim>| claim.requests.iter().any(|it| it.applies_on(snapshot.node(node)));
    let extended = extended::claim(snapshot, pod).filter(is_needed);
    let last = extended.as_ref().map(|claim| (&EXTENDED_RESOURCES, Claim::Unmade(claim)));
    let claims: SmallVec<[_; 2]> = entries(snapshot, pod).iter().filter_map(found).chain(last).collect();
    if claims.is_empty() {
        return;
    }
    let specs: Specs = claims.iter().filter_map(|(_, claim)| claim.wanted()).cloned().collect();
    let (search, mut position) = (Search::run(snapshot, snapshot.node(node), &specs).ok(), 0);
    for (entry, claim) in claims {
        let mut after = match claim {
            Claim::Stored(before) => ResourceClaim::clone(before),
            Claim::Unmade(spec) => snapshot.new_claim(pod, entry, spec),
        };
        if after.allocation.is_none() {
            let Some(search) = &search else { continue };
            (after.allocation, after.is_protected) = (Some(Arc::new(search.allocation(position))), true);
            position += 1;
        }
        if !after.is_reserved_for(&pod.name) {
            after.reserved_for.push(Consumer { resource: names::PODS, name: pod.name.clone() });
        }
        let reservation = Reservation::of_devices(after.name.clone());
        reservations.push(match claim {
            Claim::Stored(before) => reservation.replacing(before, after),
            Claim::Unmade(_) => reservation.creating(after),
        });
    }
}
