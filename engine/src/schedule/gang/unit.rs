//! A gang as a tree of what must start together, whichever API declared it.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::cluster::{PodId, Snapshot};
use crate::model::*;

#[derive(Default)]
pub struct Unit {
    /// Those that are on nodes and those that may be placed, its children's among them, by priority and then age.
    pub members: Vec<PodId>,
    pub minimum: usize,
    pub topology: Option<TopologyRequest>,
    pub children: Vec<Unit>,
    /// How many of the children must be met.
    pub min_children: usize,
    pub min_resources: Option<ResourceList>,
}

/// Those that count: all but the ones that have failed or are terminating.
pub fn members_of(snapshot: &Snapshot, gang: &Key) -> Vec<PodId> {
    let selector = Selector { requirements: [Requirement::equal(GANG_LABEL, gang.name.clone())].into() };
    let mut members = snapshot.pods_matching(&gang.namespace, &selector);
    let counts = |pod: &Pod| pod.rules().gang.is_some() && (pod.is_active() || pod.status.phase == Phase::Succeeded);
    members.retain(|id| counts(snapshot.pod(*id)));
    members
}

/// Whether a member is on a node, or has succeeded there.
pub fn is_seated(snapshot: &Snapshot, id: PodId) -> bool {
    snapshot.get_pod(id).is_some_and(|pod| !pod.is_pending())
}

fn membership(snapshot: &Snapshot, id: PodId) -> &Arc<Membership> {
    snapshot.pod(id).rules().gang.as_ref().expect("it is a member")
}

impl Unit {
    /// Of the members that are seated or `pending`. The error is why it cannot be tried.
    pub fn of(snapshot: &Snapshot, gang: &Key, pending: &[PodId]) -> Result<Self, Text> {
        let mut members = members_of(snapshot, gang);
        members.retain(|id| is_seated(snapshot, *id));
        members.extend(pending);
        let unit = Self::declared(snapshot, gang, members)?;
        match unit.members.len() {
            few if few < unit.minimum => Err(arcstr::format!("it needs {} pods, and has {few}", unit.minimum)),
            _ => Ok(unit),
        }
    }

    pub fn declared(snapshot: &Snapshot, gang: &Key, mut members: Vec<PodId>) -> Result<Self, Text> {
        members.sort_by_cached_key(|id| (std::cmp::Reverse(snapshot.pod(*id).priority()), snapshot.sequence(*id)));
        let mut said = Vec::from_iter(members.iter().map(|id| membership(snapshot, *id)));
        said.dedup_by_key(|it| Arc::as_ptr(*it));
        let (mut minimum, mut group) = (said.iter().filter_map(|it| it.minimum).max(), None);
        if let Some((name, template)) = said.iter().find_map(|it| it.pod_group.as_ref()) {
            let found = snapshot.find::<PodGroup>(&gang.namespace, name);
            let own = found.and_then(|it| match template {
                Some(template) => it.templates.iter().find(|(held, _)| held == template).map(|(_, minimum)| *minimum),
                None => Some(it.minimum),
            });
            own.ok_or_else(|| arcstr::format!("the input lacks its PodGroup {}", template.as_ref().unwrap_or(name)))?;
            (minimum, group) = (own, found);
        }
        let minimum = minimum.map_or_else(|| wanted(snapshot, &members).max(members.len()), |it| it as usize);
        let topology = group.and_then(|it| it.topology.as_ref()).or(said.iter().find_map(|it| it.topology.as_ref()));
        let (parts, policies) = group.map_or((&[][..], &[][..]), |it| (&it.parts[..], &it.sub_groups[..]));

        let mut children = Vec::from_iter(policies.iter().map(|policy| Self::of_policy(snapshot, &members, policy)));
        if !parts.is_empty() || said.iter().any(|it| it.part_topology.is_some() || !it.slices.is_empty()) {
            let mut by_part = BTreeMap::from_iter(parts.iter().map(|part| (&part.name, Vec::new())));
            members.iter().for_each(|id| by_part.entry(&membership(snapshot, *id).part).or_default().push(*id));
            for (name, mut own) in by_part {
                let (stated, first) =
                    (parts.iter().find(|it| it.name == *name), own.first().map(|id| membership(snapshot, *id)));
                let topology =
                    stated.and_then(|it| it.topology.clone()).or(first.and_then(|it| it.part_topology.clone()));
                let implied = minimum.saturating_sub(members.len() - own.len());
                let mut minimum = implied.max(stated.map_or(0, |it| it.minimum as usize));
                for policy in &mut children[..policies.len()] {
                    policy.take_over(&mut own, &mut minimum);
                }
                children.push(Self::sliced(own, minimum, topology, first.map_or(&[], |it| &it.slices)));
            }
            // The largest is the hardest to find a domain for.
            children[policies.len()..].sort_by_key(|it| std::cmp::Reverse(it.members.len()));
        }
        let min_resources = group.map(|it| it.min_resources.clone()).filter(|it| !it.is_empty());
        Ok(Self {
            members,
            minimum,
            topology: topology.cloned(),
            min_children: children.len(),
            children,
            min_resources,
        })
    }

    fn sliced(members: Vec<PodId>, minimum: usize, topology: Option<TopologyRequest>, slices: &[(Text, u32)]) -> Self {
        let mut unit = Self { minimum, topology, ..Self::default() };
        if let Some(((label, size), smaller)) = slices.split_first() {
            let (size, within) = (
                (*size).max(1) as usize,
                TopologyRequest { packing: Packing::Fewest, ..TopologyRequest::within(label.clone()) },
            );
            let slice = |pods: &[PodId]| Self::sliced(pods.to_vec(), pods.len(), Some(within.clone()), smaller);
            (unit.children, unit.min_children) = (members.chunks(size).map(slice).collect(), minimum.div_ceil(size));
        }
        Self { members, ..unit }
    }

    fn of_policy(snapshot: &Snapshot, members: &[PodId], policy: &SubGroupPolicy) -> Self {
        let (mut unit, mut by_labels) = (Self::default(), BTreeMap::<Vec<_>, Vec<_>>::new());
        for (id, labels) in members.iter().map(|id| (*id, snapshot.pod(*id).labels())) {
            if policy.selector.as_ref().is_none_or(|it| it.matches(labels)) {
                by_labels.entry(policy.label_keys.iter().map(|key| labels.get(key)).collect()).or_default().push(id);
                unit.members.push(id);
            }
        }
        let sub_group = |members| Self {
            members,
            minimum: policy.size as usize,
            topology: policy.topology.clone(),
            ..Self::default()
        };
        Self {
            children: by_labels.into_values().map(sub_group).collect(),
            min_children: policy.min_sub_groups as usize,
            ..unit
        }
    }

    /// Answers for those of a part's members that it holds too, which the part would seat with no regard to their subgroups.
    fn take_over(&mut self, part: &mut Vec<PodId>, minimum: &mut usize) {
        let (held, before) = (ahash::HashSet::from_iter(&self.members), part.len());
        part.retain(|id| !held.contains(id));
        if part.len() < before {
            self.minimum += minimum.saturating_sub(part.len());
            *minimum = minimum.saturating_sub(before - part.len());
        }
    }

    pub fn seated(&self, snapshot: &Snapshot) -> usize {
        self.members.iter().filter(|id| is_seated(snapshot, **id)).count()
    }

    pub fn met_children(&self, snapshot: &Snapshot) -> usize {
        self.children.iter().filter(|it| it.is_met(snapshot)).count()
    }

    pub fn is_met(&self, snapshot: &Snapshot) -> bool {
        self.seated(snapshot) >= self.minimum && self.met_children(snapshot) >= self.min_children
    }

    /// The members that are in no child.
    pub fn loose(&self) -> Vec<PodId> {
        let held = ahash::HashSet::from_iter(self.children.iter().flat_map(|it| &it.members));
        self.members.iter().filter(|id| !held.contains(id)).copied().collect()
    }
}

/// How many pods the members' workloads want, since a quota may have refused some.
fn wanted(snapshot: &Snapshot, members: &[PodId]) -> usize {
    let mut owners = Vec::from_iter(members.iter().filter_map(|id| snapshot.pod(*id).owner()));
    owners.dedup_by_key(|it| std::ptr::from_ref(*it));
    owners.sort_by_key(|it| (&it.kind, &it.name));
    owners.dedup();
    let size = |owner: &Owner| {
        let workload =
            snapshot.find_workload(snapshot.pod(members[0]).namespace(), owner.workload_kind()?, &owner.name)?;
        let left = match &workload.details {
            WorkloadDetails::Job(job) => job.completions.map(|all| all.saturating_sub(job.status.succeeded)),
            _ => None,
        };
        Some(workload.replicas?.min(left.unwrap_or(u32::MAX)) as usize)
    };
    owners.into_iter().filter_map(size).sum()
}
