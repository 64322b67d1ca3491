//! The pods that fitted nowhere, and which of them a change makes worth trying again.
//!
//! Trying each after every change would cost pods × changes. But a pod that failed can fit later only on a node that
//! has since changed or lost a pod, and then only if that has room for it, or after an event that its rules name.

use std::any::{Any, TypeId};
use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use ahash::{HashMap, HashSet};
use smallvec::SmallVec;

use super::group::{Group, Members, Openings, Size, holds};
use crate::cluster::{Change, Demand, Ids, NodeId, PodId, SelectorIndex, Slab, Snapshot, Usage, hash_of};
use crate::model::{Pod, PodTemplate, PreemptionPolicy, Text};
use crate::rules::Events;
use crate::schedule::framework::{Framework, Keys, Step};
use crate::schedule::placer::Placer;

/// A pod's place in the queue: its priority, and then its ticket, which rises in order of arrival.
pub type Position = (Reverse<i32>, u64);

pub const START: Position = (Reverse(i32::MAX), 0);

/// More open nodes than this cost more to look at than a cycle does.
const MOST_OPEN: usize = 32;

#[derive(Clone, Default)]
pub struct Unschedulable {
    groups: Slab<Group>,
    by_key: HashMap<u64, u32>,
    /// The group and the size of the templates that have failed, by an address that the entry keeps in use.
    by_template: HashMap<usize, (Arc<PodTemplate>, u32, Size)>,
    /// The ticket of the pod that came last.
    latest: u64,
    by_selector: SelectorIndex,
    by_leaver: SelectorIndex,
    by_kind: HashMap<TypeId, HashSet<u32>>,
    /// The groups to look at in this pass, each no later than its next pod that is worth trying, and in the next.
    agenda: BTreeSet<(Position, u32)>,
    next_pass: Vec<u32>,
    /// What nodes would have if the pods below some priorities left, until they change.
    emptied: HashMap<NodeId, SmallVec<[(i32, Usage); 1]>>,
}

/// Coming and going.
impl Unschedulable {
    /// Takes a pod that has just failed and returns its group, or `None` if anything at all may help it.
    pub fn add(&mut self, placer: &mut Placer, pod: &Pod, id: PodId, ticket: u64, preempts: bool) -> Option<u32> {
        let framework = placer.framework(pod);
        let (key, needs, size) = Self::describe(&framework, placer, pod);
        let takes_it = |id: &u32| self.groups[*id].needs == needs && self.takes(*id, &framework, placer, pod, ticket);
        let group = match self.by_key.get(&key).copied().filter(takes_it) {
            Some(group) => group,
            None => {
                let (incoming, mut events) = (framework.incoming(placer, pod), Events::default());
                framework.filters().for_each(|step| step.rule.wakes_on(&incoming, &mut events));
                let may_preempt =
                    framework.profile.preempts && pod.rules().preemption_policy != Some(PreemptionPolicy::Never);
                let preempts_below = (preempts && may_preempt).then(|| pod.priority());
                (!events.anything).then(|| self.open(pod, key, needs, preempts_below, events))?
            }
        };
        if self.by_template.len() > 64 + 4 * self.groups.len() {
            self.by_template.clear();
        }
        self.by_template.insert(Arc::as_ptr(&pod.template).addr(), (pod.template.clone(), group, size));
        self.enter(group, pod, id, ticket, size);
        self.note_failure(group, size);
        Some(group)
    }

    /// Takes a pod untried, if one like it and no larger has failed and nothing since could help.
    #[inline]
    pub fn join(&mut self, placer: &mut Placer, id: PodId, ticket: u64) -> Option<u32> {
        let address = (!self.by_template.is_empty()).then(|| Arc::as_ptr(placer.glance(id).template()).addr())?;
        let known = self.by_template.get(&address).map(|(_, group, size)| (*group, *size));
        // Looking for the group of another template pays only while pods fail one after another.
        let pod = (known.is_some() || self.latest + 1 == ticket).then(|| placer.glance(id).to_pod())?;
        let framework = placer.framework(&pod);
        let (group, size) = known.or_else(|| {
            let (key, needs, size) = Self::describe(&framework, placer, &pod);
            self.by_key.get(&key).filter(|group| self.groups[**group].needs == needs).map(|group| (*group, size))
        })?;
        self.groups.get(group)?.members.first(0, |least| holds(size, least))?;
        (pod.status.nominated_node.is_none() && self.takes(group, &framework, placer, &pod, ticket)).then_some(())?;
        let rooms = self.rooms(placer, group);
        (!self.groups[group].is_worth_trying(rooms.as_deref(), size)).then_some(())?;
        self.enter(group, &pod, id, ticket, size);
        Some(group)
    }

    /// The key of a pod's group, what it needs besides cpu and memory, and its size.
    fn describe(framework: &Framework, snapshot: &Snapshot, pod: &Pod) -> (u64, Vec<(Text, i64)>, Size) {
        let (mut size, mut needs) = ([i64::MIN; 2], Vec::new());
        for (name, amount) in framework.footprint(snapshot, pod).resources {
            match ["cpu", "memory"].iter().position(|main| name == *main) {
                Some(at) => size[at] = amount.min(i64::MAX - 1),
                None => needs.push((name, amount)),
            }
        }
        let keys = Keys(apart_from_size(framework), &framework.incoming(snapshot, pod));
        (hash_of((identity(pod), &needs, keys)), needs, size)
    }

    fn enter(&mut self, group: u32, pod: &Pod, id: PodId, ticket: u64, size: Size) {
        let held = &mut self.groups[group];
        held.is_mixed |= held.example.labels() != pod.labels();
        held.members.push(ticket, id, size);
        self.latest = ticket;
    }

    fn takes(&self, id: u32, framework: &Framework, snapshot: &Snapshot, pod: &Pod, ticket: u64) -> bool {
        let Group { example, members, .. } = &self.groups[id];
        members.last_ticket() < Some(ticket)
            && identity(example) == identity(pod)
            && Keys(apart_from_size(framework), &framework.incoming(snapshot, pod)).are_those_of(example)
    }

    fn open(
        &mut self,
        pod: &Pod,
        key: u64,
        needs: Vec<(Text, i64)>,
        preempts_below: Option<i32>,
        events: Events,
    ) -> u32 {
        let id = self.groups.next_id();
        events.objects.iter().for_each(|kind| _ = self.by_kind.entry(*kind).or_default().insert(id));
        self.by_key.insert(key, id);
        self.groups.insert(Group {
            example: pod.clone(),
            key,
            needs,
            preempts_below,
            events,
            is_listening: false,
            is_mixed: false,
            openings: Openings::Nodes(SmallVec::new()),
            awaits_next_pass: false,
            listed_at: None,
            failures: SmallVec::new(),
            members: Members::default(),
        })
    }

    pub fn note_failure(&mut self, id: u32, size: Size) {
        self.groups[id].note_failure(size);
        self.listen(id, true);
    }

    pub fn remove(&mut self, id: u32, ticket: u64) {
        self.groups[id].members.remove(ticket);
        if self.groups[id].members.is_empty() {
            self.listen(id, false);
            self.list(id, None);
            let Group { key, events, .. } = self.groups.remove(id);
            events.objects.iter().for_each(|kind| _ = self.by_kind.get_mut(kind).map(|groups| groups.remove(&id)));
            if self.by_key.get(&key) == Some(&id) {
                self.by_key.remove(&key);
            }
        }
    }

    /// The pods of the groups that a newly read label may tell apart.
    pub fn mixed(&self) -> Vec<PodId> {
        let mixed = self.groups.iter().filter(|(_, group)| group.is_mixed);
        mixed.flat_map(|(_, group)| group.members.iter().map(|(_, pod, _)| pod)).collect()
    }

    fn listen(&mut self, id: u32, is_on: bool) {
        let group = &mut self.groups[id];
        if std::mem::replace(&mut group.is_listening, is_on) != is_on {
            let Events { pods, leavers, .. } = &group.events;
            for (index, selections) in [(&mut self.by_selector, pods), (&mut self.by_leaver, leavers)] {
                selections.iter().for_each(|(scope, selector)| index.set(id, scope.as_deref(), selector, is_on));
            }
        }
    }
}

/// Waking. `at` is how far the pass has come.
impl Unschedulable {
    /// Wakes the groups whose rules name a change, and adds to `freed` any node that it may have opened. `latest` is the
    /// template that moved last at this point of the pass, whose next replica wakes no other group.
    #[inline]
    pub fn follow<'a>(
        &mut self,
        change: &'a Change,
        latest: &mut Option<&'a Arc<PodTemplate>>,
        at: Position,
        freed: &mut Vec<NodeId>,
    ) {
        if self.groups.len() == 0 {
            return self.forget_nodes();
        }
        let mut woken = Ids::new();
        let mut wake_where = |is_due: &dyn Fn(&Group) -> bool| {
            woken.extend(self.groups.iter().filter(|(_, group)| group.is_listening && is_due(group)).map(|(id, _)| id));
        };
        match change {
            Change::Moved(moved) => {
                if !self.emptied.is_empty() {
                    self.emptied.remove(&moved.node);
                }
                if moved.sign < 0 {
                    freed.push(moved.node);
                    let PodTemplate { namespace, labels, spec, .. } = &*moved.template;
                    for term in &spec.rules.pod_anti_affinity.required {
                        wake_where(&|group| group.events.repellers && term.selects(group.example.labels()));
                    }
                    self.by_leaver.candidates(namespace, labels, &mut woken);
                }
                if latest.replace(&moved.template).is_none_or(|last| !Arc::ptr_eq(last, &moved.template)) {
                    self.by_selector.candidates(&moved.template.namespace, &moved.template.labels, &mut woken);
                }
            }
            Change::Node(node) => {
                self.emptied.remove(&node.id);
                freed.push(node.id);
                wake_where(&|group| group.events.nodes.iter().any(|helps| helps(node)));
            }
            Change::Unnominated(node) => freed.push(*node),
            Change::Object(object) => {
                woken.extend(self.by_kind.get(&Any::type_id(&**object)).into_iter().flatten().copied())
            }
            Change::Pending(_) | Change::Status(_) => {}
        }
        woken.into_iter().for_each(|id| self.wake(id, None, at));
    }

    /// For a caller that passes over changes, as it may while there are no groups.
    #[inline]
    pub fn forget_nodes(&mut self) {
        if !self.emptied.is_empty() {
            self.emptied.clear();
        }
    }

    /// Wakes the groups for whose smallest pod one of these nodes is eligible and has room.
    pub fn offer(&mut self, placer: &mut Placer, mut nodes: Vec<NodeId>, at: Position) {
        nodes.sort_unstable();
        nodes.dedup();
        nodes.retain(|node| placer.get_node(*node).is_some());
        for id in Vec::from_iter(self.groups.iter().filter(|(_, group)| group.is_listening).map(|(id, _)| id)) {
            if nodes.len() > MOST_OPEN {
                self.wake(id, None, at);
                continue;
            }
            for node in &nodes {
                if self.room(placer, id, *node).is_some() && placer.is_eligible(&self.groups[id].example, *node) {
                    self.wake(id, Some(*node), at);
                }
            }
        }
    }

    fn wake(&mut self, id: u32, node: Option<NodeId>, at: Position) {
        let group = &mut self.groups[id];
        group.failures.clear();
        match (&mut group.openings, node) {
            (Openings::Nodes(nodes), Some(node)) if nodes.contains(&node) => {}
            (Openings::Nodes(nodes), Some(node)) if nodes.len() < MOST_OPEN => nodes.push(node),
            (openings, _) => *openings = Openings::Anywhere,
        }
        let (priority, is_anywhere) = (Reverse(group.example.priority()), matches!(group.openings, Openings::Anywhere));
        if (priority, 0) < at && !std::mem::replace(&mut group.awaits_next_pass, true) {
            self.next_pass.push(id);
        }
        if priority >= at.0 {
            self.list(id, Some(if priority == at.0 { at.1 } else { 0 }));
        }
        // Until one of its pods fails again, all of them will be tried whatever happens.
        self.listen(id, !is_anywhere);
    }

    fn list(&mut self, id: u32, ticket: Option<u64>) {
        let group = &mut self.groups[id];
        let (priority, old) = (Reverse(group.example.priority()), std::mem::replace(&mut group.listed_at, ticket));
        if old != ticket {
            old.into_iter().for_each(|old| _ = self.agenda.remove(&((priority, old), id)));
            self.agenda.extend(ticket.map(|ticket| ((priority, ticket), id)));
        }
    }

    /// The cpu and memory that a node could give the group, unless that is too little for any of its pods.
    fn room(&mut self, snapshot: &Snapshot, id: u32, node: NodeId) -> Option<Size> {
        let group = &self.groups[id];
        let usage =
            match group.preempts_below.filter(|priority| snapshot.lowest_priority().is_some_and(|it| it < *priority)) {
                None => snapshot.usage(node),
                Some(priority) => {
                    let known = self.emptied.entry(node).or_default();
                    let at = known.iter().position(|(held, _)| *held == priority).unwrap_or_else(|| {
                        let (mut usage, pods) =
                            (snapshot.usage(node).clone(), snapshot.pods_on(node).iter().map(|id| snapshot.pod(*id)));
                        pods.filter(|pod| pod.priority() < priority)
                            .for_each(|pod| usage.shift(&Demand::of(pod.spec(), snapshot.switches()), -1));
                        known.push((priority, usage));
                        known.len() - 1
                    });
                    &known[at].1
                }
            };
        let room = [usage.load.free(0), usage.load.free(1)];
        let has_the_rest = || group.needs.iter().all(|(resource, amount)| *amount <= usage.free(resource));
        (holds(room, group.members.least()) && has_the_rest()).then_some(room)
    }

    /// Those of the group's open nodes, or `None` if it is open anywhere.
    fn rooms(&mut self, snapshot: &Snapshot, id: u32) -> Option<SmallVec<[Size; 4]>> {
        let Openings::Nodes(nodes) = self.groups[id].openings.clone() else { return None };
        let present = nodes.into_iter().filter(|node| snapshot.get_node(*node).is_some());
        let (nodes, rooms) = present.filter_map(|node| Some((node, self.room(snapshot, id, node)?))).unzip();
        self.groups[id].openings = Openings::Nodes(nodes);
        Some(rooms)
    }
}

/// Passes.
impl Unschedulable {
    pub fn has_work(&self) -> bool {
        !(self.agenda.is_empty() && self.next_pass.is_empty())
    }

    /// The next pod of this pass that is worth trying, with its group and size, if that comes before `limit`.
    #[inline]
    pub fn next(&mut self, snapshot: &Snapshot, limit: Option<Position>) -> Option<(PodId, u32, Size)> {
        while let Some(&((_, from), id)) = self.agenda.first().filter(|(at, _)| limit.is_none_or(|limit| *at < limit)) {
            let rooms = self.rooms(snapshot, id);
            let group = &mut self.groups[id];
            let found = group.members.first(from, |size| group.is_worth_trying(rooms.as_deref(), size));
            if found.is_none() && !group.awaits_next_pass {
                group.openings = Openings::Nodes(SmallVec::new());
            }
            self.list(id, found.map(|(ticket, ..)| ticket.max(from + 1)));
            if let Some((_, pod, size)) = found.filter(|(ticket, ..)| *ticket == from) {
                return Some((pod, id, size));
            }
        }
        None
    }

    pub fn start_pass(&mut self) {
        for id in std::mem::take(&mut self.next_pass) {
            if self.groups.get(id).is_some() && std::mem::take(&mut self.groups[id].awaits_next_pass) {
                self.list(id, Some(0));
            }
        }
    }
}

/// What the queue and preemption read of a pod, besides what its rules do.
fn identity(pod: &Pod) -> impl std::hash::Hash + PartialEq {
    (&pod.rules().scheduler_name, pod.priority(), pod.rules().preemption_policy, &pod.pinned_to)
}

fn apart_from_size(framework: &Framework) -> impl Iterator<Item = &Step> + Clone {
    framework.filters().filter(|step| !step.rule.asks_only_for_room())
}
