//! Pods, and the indexes that find them.

use std::ops::Range;

use triomphe::Arc;

use super::cohorts::Cohorts;
use super::pod_names::{NameHash, NumberedNames, PodNames};
use super::postings::Postings;
use super::records::{Glance, Record, Records, RestOfRun};
use super::shared::hash_of_name;
use super::{NodeId, PodId};
use crate::kernels::Bits;
use crate::model::{Pod, PodTemplate, Text, unshared};

#[derive(Clone, Default)]
pub struct Pods {
    records: Records,
    pub by_name: PodNames,
    by_claim: Postings,
    pub cohorts: Cohorts,
    pending: Arc<Bits>,
    /// Pending pods that have a nominated node, in rising order.
    nominated: Arc<Vec<PodId>>,
    /// How many pods of each priority occupy nodes, lowest first.
    priorities: Arc<Vec<(i32, isize)>>,
    pub last_sequence: u64,
    /// How often a pod has been removed, or taken out to be changed.
    pub removals: u64,
}

impl Pods {
    pub fn count(&self) -> usize {
        self.records.len()
    }

    #[inline]
    pub fn record(&self, id: PodId) -> &Record {
        self.records.get(id).expect("the id is in use")
    }

    #[inline]
    pub fn get(&self, id: PodId) -> Option<&Record> {
        self.records.get(id)
    }

    #[inline(always)]
    pub fn glance(&self, id: PodId) -> Option<Glance<'_>> {
        self.records.glance(id)
    }

    #[inline]
    pub fn rest_of_run(&self, id: PodId) -> RestOfRun {
        self.records.rest_of_run(id)
    }

    /// With some that are not in use.
    pub fn ids(&self) -> impl Iterator<Item = PodId> + Clone + use<> {
        (0..self.records.end()).map(PodId)
    }

    pub fn iter(&self) -> impl Iterator<Item = (PodId, &Record)> + Clone {
        self.ids().filter_map(|id| Some((id, self.get(id)?)))
    }

    #[inline]
    pub fn find(&self, hash: NameHash, namespace: &str, name: &str) -> Option<PodId> {
        let is_it = |id| self.glance(PodId(id)).is_some_and(|it| it.name() == name && it.like.namespace() == namespace);
        self.by_name.find(hash, namespace, name, is_it).map(PodId)
    }

    /// How many of the names are free before the first that is not.
    pub fn vacant(&self, names: &NumberedNames) -> usize {
        let is_taken = |name: &str| self.find(NameHash::new(names.namespace, name), names.namespace, name).is_some();
        let taken = self.by_name.may_have(names).then(|| names.iter().position(|name| is_taken(&name)));
        taken.flatten().unwrap_or(names.numbers.len())
    }

    pub fn pending(&self) -> impl Iterator<Item = PodId> {
        self.pending.iter().map(|id| PodId(id as u32))
    }

    pub fn nominated(&self) -> &[PodId] {
        &self.nominated
    }

    pub fn lowest_priority(&self) -> Option<i32> {
        self.priorities.first().map(|(priority, _)| *priority)
    }

    pub fn using_claim(&self, namespace: &str, claim: &str) -> impl Iterator<Item = PodId> {
        self.by_claim.get(hash_of_name(namespace, claim)).map(PodId).filter(move |id| {
            let pod = &self.record(*id).pod;
            pod.namespace() == namespace && claims_of(pod).any(|name| name == claim)
        })
    }

    pub fn is_claim_shared(&self, namespace: &str, claim: &str) -> bool {
        self.by_claim.count(hash_of_name(namespace, claim)) > 1 && self.using_claim(namespace, claim).nth(1).is_some()
    }

    pub fn reserve(&mut self, more: usize) {
        self.by_name.reserve(more);
    }

    pub fn new_sequence(&mut self) -> u64 {
        self.last_sequence += 1;
        self.last_sequence
    }

    /// The ids that the next pods will get, or none while freed ones come first.
    pub fn fresh_ids(&self) -> Range<u32> {
        let next = self.records.next_id().0;
        next..if next < self.records.end() { next } else { u32::MAX }
    }

    /// Stores a pod, which occupies no node until it is seated. It has no `hash` if its name is indexed already.
    #[inline]
    pub fn insert(&mut self, hash: Option<NameHash>, pod: Pod, sequence: u64) -> PodId {
        let id = self.records.next_id();
        let cohort = self.cohorts.of(&pod.template);
        let position = self.cohorts.members_mut(cohort, pod.status.terminating).push((id, NodeId::NONE));
        hash.into_iter().for_each(|hash| self.by_name.insert(hash, pod.namespace(), &pod.name, id.0));
        claims_of(&pod).for_each(|claim| self.by_claim.insert(hash_of_name(pod.namespace().as_str(), claim), id.0));
        if pod.is_pending() {
            self.set_pending(id, true, pod.status.nominated_node.is_some());
        }
        self.records.insert(Record { pod, sequence, node: NodeId::NONE, cohort, position });
        id
    }

    /// The same for copies of a pending pod that has no claims and no nomination.
    pub fn insert_replicas(&mut self, like: &Pod, names: &NumberedNames, mut added: impl FnMut(PodId, u64)) {
        let (first, count) = (self.records.next_id(), names.numbers.len() as u32);
        if first.0 < self.records.end() {
            for name in names.iter() {
                let (hash, sequence) = (NameHash::new(names.namespace, &name), self.new_sequence());
                added(self.insert(Some(hash), Pod { name, ..like.clone() }, sequence), sequence);
            }
            return;
        }
        self.by_name.insert_block(names, first.0);
        let cohort = self.cohorts.of(&like.template);
        let members = self.cohorts.members_mut(cohort, false);
        let (ids, position, sequence) = (first.0..first.0 + count, members.len() as u32, self.last_sequence + 1);
        members.extend(ids.clone());
        unshared(&mut self.pending).set_range(first.index()..ids.end as usize, true);
        ids.zip(sequence..).for_each(|(id, sequence)| added(PodId(id), sequence));
        let pod = Pod { name: names.stem.into(), ..like.clone() };
        self.records.extend(Record { pod, sequence, node: NodeId::NONE, cohort, position }, names.numbers.clone());
        self.last_sequence += u64::from(count);
    }

    /// Binds pending pods of one priority that have no nomination. `bound` hears of a few at a time, with their template.
    #[inline]
    pub fn bind_batch<'a>(
        &mut self,
        bindings: &[(PodId, NodeId)],
        name_of: impl Fn(NodeId) -> &'a Text,
        mut bound: impl FnMut(&[(PodId, NodeId)], &std::sync::Arc<PodTemplate>),
    ) {
        let (pending, mut rest) = (unshared(&mut self.pending), bindings);
        while let Some((first, _)) = rest.first() {
            let (count, record, position) = self.records.bind(rest, &name_of);
            let alike = rest.split_off(..count).expect("they were among them");
            self.cohorts.members_mut(record.cohort, false).set(position as usize, alike);
            pending.set_range(first.index()..first.index() + count, false);
            bound(alike, &record.pod.template);
        }
        if let Some(first) = bindings.first().and_then(|(id, _)| self.glance(*id)) {
            self.count_priority(first.like.priority(), bindings.len() as isize);
        }
    }

    /// Gives a pending pod the name of its node, and returns its nomination.
    #[inline(always)]
    pub fn settle(&mut self, id: PodId, node: Text) -> Option<Text> {
        let pod = &mut self.records.get_mut(id).pod;
        pod.node = Some(node);
        let nominated = pod.status.nominate(None);
        self.set_pending(id, false, nominated.is_some());
        nominated
    }

    /// Removes a pod that occupies no node.
    pub fn remove(&mut self, id: PodId) -> Record {
        let record = self.records.remove(id);
        self.removals += 1;
        let (pod, namespace) = (&record.pod, record.pod.namespace().as_str());
        self.leave(record.cohort, pod.status.terminating, record.position);
        self.by_name.remove(NameHash::new(namespace, &pod.name), id.0);
        claims_of(pod).for_each(|claim| self.by_claim.remove(hash_of_name(namespace, claim), id.0));
        if pod.is_pending() {
            self.set_pending(id, false, pod.status.nominated_node.is_some());
        }
        record
    }

    fn leave(&mut self, cohort: u32, terminating: bool, position: u32) {
        if let Some(moved) = self.cohorts.leave(cohort, terminating, position) {
            self.records.get_mut(moved).position = position;
        }
    }

    /// For a pod that occupies a node. Of the indexes, only its cohort tells terminating pods from others.
    pub fn set_terminating(&mut self, id: PodId, terminating: bool) {
        let Record { pod, node, cohort, position, .. } = self.records.get_mut(id);
        let later = self.cohorts.members_mut(*cohort, terminating).push((id, *node));
        let (cohort, earlier) = (*cohort, std::mem::replace(position, later));
        pod.status.terminating = terminating;
        self.leave(cohort, !terminating, earlier);
    }

    /// Records that a pod now occupies `node`, or with `NodeId::NONE` no longer occupies one.
    #[inline(always)]
    pub fn seat(&mut self, id: PodId, node: NodeId) {
        let record = self.records.get_mut(id);
        record.node = node;
        let members = self.cohorts.members_mut(record.cohort, record.pod.status.terminating);
        members.set(record.position as usize, &[(id, node)]);
        let priority = record.pod.priority();
        self.count_priority(priority, if node == NodeId::NONE { -1 } else { 1 });
    }

    #[inline(always)]
    fn count_priority(&mut self, priority: i32, more: isize) {
        let priorities = unshared(&mut self.priorities);
        match priorities.binary_search_by_key(&priority, |(held, _)| *held) {
            Ok(index) if priorities[index].1 + more == 0 => drop(priorities.remove(index)),
            Ok(index) => priorities[index].1 += more,
            Err(index) => priorities.insert(index, (priority, more)),
        }
    }

    /// Changes a pod in what only says whether it waits, and where it is nominated or bound.
    #[inline]
    pub fn edit<R>(&mut self, id: PodId, change: impl FnOnce(&mut Pod) -> R) -> R {
        let pod = &mut self.records.get_mut(id).pod;
        let state = |pod: &Pod| (pod.is_pending(), pod.status.nominated_node.is_some());
        let before = state(pod);
        let result = change(pod);
        let after = state(pod);
        for ((pending, nominated), present) in [(before, false), (after, true)] {
            if pending && before != after {
                self.set_pending(id, present, nominated);
            }
        }
        result
    }

    #[inline(always)]
    fn set_pending(&mut self, id: PodId, present: bool, nominated: bool) {
        let pending = unshared(&mut self.pending);
        pending.reach(id.index());
        pending.set(id.index(), present);
        if nominated {
            let ids = unshared(&mut self.nominated);
            match ids.binary_search(&id) {
                Ok(index) => drop(ids.remove(index)),
                Err(index) => ids.insert(index, id),
            }
        }
    }
}

fn claims_of(pod: &Pod) -> impl Iterator<Item = &str> {
    pod.spec().named_claims().map(Text::as_str)
}
