//! One cluster held by the plain scheduler and by a placer for each vector level, and changed in step.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;

use super::generate::{App, Generator};
use super::plain::{self, Cycle, Entry, Fate, Run, key_of};
use crate::cluster::{NodeId, PodId, Snapshot};
use crate::kernels::Isa;
use crate::model::*;
use crate::runtime::Runtime;
use crate::schedule::{self, Placer, Queue, Queueing, Skip};

type Waiting = Vec<(Key, Option<Key>)>;

pub struct Twins {
    pub plain: plain::Cluster,
    pub(super) placers: Vec<(String, Placer)>,
    /// Each placer's queue, and the pods in them with their predecessors, all of which the plain scheduler retries.
    queues: Vec<Queue<()>>,
    waiting: Waiting,
    /// As each open transaction found them.
    saved: Vec<(plain::Cluster, Vec<Queue<()>>, Waiting)>,
    seeded: bool,
}

impl Twins {
    pub fn new(objects: Vec<Object>, minor: u32, seed: Option<u64>) -> Self {
        let placer = |(isa, threads): (Isa, usize)| {
            let runtime = Runtime { seed, threads, ..Runtime::default() };
            (format!("{isa:?} on {threads} threads"), Placer::new(Snapshot::default(), &runtime).with_level(isa))
        };
        let levels: Vec<Isa> = Isa::available().into_iter().collect();
        let threaded = [2, 3].map(|threads| (levels[levels.len() - 1], threads));
        let placers: Vec<_> = levels.iter().map(|isa| (*isa, 1)).chain(threaded).map(placer).collect();
        let (queues, (plain, waiting, saved)) = (vec![Queue::default(); placers.len()], Default::default());
        let mut twins = Self { plain, placers, queues, waiting, saved, seeded: seed.is_some() };
        twins.set_version(minor);
        objects.into_iter().for_each(|object| twins.put(object));
        twins
    }

    pub fn set_version(&mut self, minor: u32) {
        let kubernetes = Kubernetes::new(KubernetesVersion::minor(minor), Basis::Chosen, Seen::default());
        self.each(|placer| placer.set_kubernetes(kubernetes));
        self.plain.set_version(minor);
    }

    pub fn put(&mut self, object: Object) {
        self.each(|placer| placer.put(object.clone()).unwrap());
        self.plain.put(object);
    }

    /// Adds the apps' pods, one app after another or taking turns, and returns them as a queue.
    pub fn enqueue(&mut self, generator: &Generator, apps: Vec<App>) -> Vec<Entry> {
        let turn = generator.pick(&[1, 3, 40, usize::MAX, usize::MAX, usize::MAX]);
        let mut pods = Vec::new();
        for (number, app) in apps.into_iter().enumerate() {
            app.objects.into_iter().for_each(|object| self.put(object));
            pods.extend(app.pods.into_iter().enumerate().map(|(index, pod)| (index / turn, number, app.ordered, pod)));
        }
        pods.sort_by_key(|(round, ..)| *round);
        let (mut entries, mut latest) = (Vec::new(), BTreeMap::new());
        for (_, number, ordered, pod) in pods {
            entries.push((key_of(&pod), latest.insert(number, entries.len()).filter(|_| ordered)));
            self.put(Object::Pod(pod));
        }
        entries
    }

    pub fn remove_node(&mut self, name: &Text) {
        self.each(|placer| drop(placer.find_node(name).map(|node| placer.remove_node(node))));
        self.plain.nodes.remove(name);
    }

    pub fn remove_pod(&mut self, key: &Key) {
        self.with_pod(key, |placer, pod| drop(placer.remove_pod(pod)));
        self.plain.pods.remove(key);
    }

    pub fn remove_service(&mut self, key: &Key) {
        self.each(|placer| drop(placer.remove::<Service>(key)));
        self.plain.remove_service(key);
    }

    pub fn edit_pod(&mut self, key: &Key, change: impl Fn(&mut Pod)) {
        self.with_pod(key, |placer, pod| placer.update_pod(pod, &change));
        self.plain.edit(key, change);
    }

    pub fn terminate(&mut self, key: &Key) {
        self.with_pod(key, |placer, id| placer.set_terminating(id, true));
        self.plain.edit(key, |pod| pod.status.terminating = true);
    }

    /// Whether it has left the queues, and a pod that is still in them has it for its predecessor.
    pub fn has_gone_ahead(&self, key: &Key) -> bool {
        !self.plain.pods[key].pod.is_pending() && self.waiting.iter().any(|(_, after)| after.as_ref() == Some(key))
    }

    pub fn begin(&mut self) {
        self.forget_placed();
        self.queues.iter_mut().zip(&mut self.placers).for_each(|(queue, (_, placer))| queue.catch_up(placer));
        self.each(|placer| placer.begin());
        self.saved.push((self.plain.clone(), self.queues.clone(), self.waiting.clone()));
    }

    pub fn commit(&mut self) {
        self.each(|placer| placer.commit());
        self.saved.pop();
    }

    pub fn rollback(&mut self) {
        self.each(|placer| placer.rollback());
        if let Some(saved) = self.saved.pop() {
            (self.plain, self.queues, self.waiting) = saved;
            self.queues.iter_mut().zip(&self.placers).for_each(|(queue, (_, placer))| queue.pass_over_journal(placer));
        }
    }

    /// Goes on with a fork of each placer, and returns those that it shares with. It does nothing in a transaction.
    pub fn fork(&mut self) -> Vec<Placer> {
        let both = self.queues.iter_mut().zip(&mut self.placers).filter(|_| self.saved.is_empty());
        let fork = |(queue, (_, placer)): (&mut Queue<()>, &mut (String, Placer))| {
            queue.catch_up(placer);
            let fork = placer.fork();
            queue.pass_over_journal(&fork);
            std::mem::replace(placer, fork)
        };
        both.map(fork).collect()
    }

    /// Does `work` in a fork of each placer, which then ends.
    pub fn in_fork(&mut self, work: impl FnOnce(&mut Self)) {
        let (plain, queues, waiting) = (self.plain.clone(), vec![Queue::default(); self.queues.len()], Vec::new());
        let placers = Vec::from_iter(self.placers.iter().map(|(name, placer)| (name.clone(), placer.fork())));
        let mut fork = Self { plain, placers, queues, waiting, saved: Vec::new(), seeded: self.seeded };
        work(&mut fork);
        fork.each(Placer::end_fork);
    }

    /// One cycle and its binding.
    pub fn place(&mut self, key: &Key) {
        let Some(cycle) = Cycle::new(&self.plain, &self.plain.pods[key].pod) else { return };
        let chosen = agreed(&mut self.placers, |placer| {
            let pod = pod_id(placer, key);
            placer.place(pod).map(|node| name_of(placer, node))
        });
        assert_eq!(chosen, cycle.choice(chosen.as_ref().filter(|_| self.seeded)), "placing {:?}", cycle.pod);
        if let Some(node) = chosen {
            self.plain.bind(key, &node);
        }
    }

    /// Runs the queues with some more pods. The plain scheduler tries all that wait, and makes each decision too.
    pub fn schedule(&mut self, more: &[Entry], preempt: bool) -> Run {
        let entries = &self.add_to_queues(more)[..];
        let (run, before) = (self.schedule_placers(entries, preempt), self.plain.clone());
        let draws: Vec<_> = run.fates.iter().filter(|_| self.seeded).map(node_in).collect();
        let expected = self.plain.schedule(entries, preempt, &draws);
        let mut order: Vec<usize> = (0..entries.len()).collect();
        order.sort_by_key(|index| std::cmp::Reverse(before.pods[&entries[*index].0].pod.priority()));
        // A wrong node changes every later message, so it is the one to report.
        let differing = || order.iter().filter(|index| run.fates[**index] != expected.fates[**index]);
        let misplaced = differing().find(|index| node_in(&run.fates[**index]) != node_in(&expected.fates[**index]));
        if let Some(&index) = misplaced.or(differing().next()) {
            assert_eq!(run.fates[index], expected.fates[index], "{:?}", before.pods[&entries[index].0].pod);
        }
        assert_eq!(run.victims, expected.victims);
        self.forget_placed();
        run
    }

    /// A queue that takes one pass, too long for the plain scheduler: it remakes only the decisions that are `sampled`.
    pub fn schedule_sampled(&mut self, entries: &[Entry], sampled: impl Fn(usize) -> bool) -> Run {
        let entries = &self.add_to_queues(entries)[..];
        let run = self.schedule_placers(entries, false);
        for (index, ((key, _), fate)) in entries.iter().zip(&run.fates).enumerate() {
            let node = node_in(fate);
            if let Some(cycle) = sampled(index).then(|| Cycle::new(&self.plain, &self.plain.pods[key].pod)).flatten() {
                assert_eq!(node, cycle.choice(node.as_ref().filter(|_| self.seeded)), "entry {index}: {:?}", cycle.pod);
            }
            if let Some(node) = node {
                self.plain.bind(key, &node);
            }
        }
        run
    }

    fn forget_placed(&mut self) {
        self.waiting.retain(|(key, _)| self.plain.pods.get(key).is_some_and(|tenant| tenant.pod.is_pending()));
    }

    /// Returns all the pods that are then in them.
    fn add_to_queues(&mut self, more: &[Entry]) -> Vec<Entry> {
        self.forget_placed();
        let known = BTreeSet::from_iter(self.waiting.iter().map(|(key, _)| key.clone()));
        for (key, after) in more.iter().filter(|(key, _)| !known.contains(key)) {
            let after = after.map(|index| more[index].0.clone());
            for (queue, (_, placer)) in self.queues.iter_mut().zip(&self.placers) {
                let (pod, after) = (pod_id(placer, key), after.as_ref().map(|key| pod_id(placer, key)));
                queue.add(schedule::Entry { pod, sequence: placer.sequence(pod), after, note: () });
            }
            self.waiting.push((key.clone(), after));
        }
        let positions = BTreeMap::from_iter(self.waiting.iter().map(|(key, _)| key).zip(0..));
        self.waiting
            .iter()
            .map(|(key, after)| (key.clone(), after.as_ref().and_then(|it| positions.get(it).copied())))
            .collect()
    }

    fn schedule_placers(&mut self, entries: &[Entry], preempt: bool) -> Run {
        let mut queues = self.queues.iter_mut();
        agreed(&mut self.placers, |placer| {
            let (queue, ids) =
                (queues.next().unwrap(), Vec::from_iter(entries.iter().map(|(key, _)| pod_id(placer, key))));
            let round = queue.run(placer, &Queueing { preempt, watch: None }).unwrap();
            let pending = BTreeMap::from_iter(queue.pending(placer).into_iter().map(|(entry, skip)| (entry.pod, skip)));
            assert!(round.placed.iter().map(|it| &it.pod).eq(ids.iter().filter(|id| !pending.contains_key(id))));
            let failed = ids.iter().copied().filter(|id| pending.get(id) == Some(&None));
            let mut messages = placer.refusals(failed).unwrap().into_iter();
            let victim = |id: &PodId| round.victims.iter().find(|victim| victim.id == *id).map(|victim| &victim.pod);
            let fate = |id: &PodId| match pending.get(id) {
                None => Fate::Placed(victim(id).unwrap_or_else(|| placer.pod(*id)).node.clone().unwrap()),
                Some(None) => Fate::Unschedulable(messages.next().unwrap().to_string()),
                Some(Some(Skip::Gated | Skip::PreEnqueue)) => Fate::Gated,
                Some(Some(Skip::OtherScheduler)) => Fate::OtherScheduler,
                Some(Some(Skip::Predecessor)) => Fate::Predecessor,
            };
            let key = |pod: PodId| entries[ids.iter().position(|id| *id == pod).unwrap()].0.clone();
            let victims = round.victims.iter().map(|victim| (key_of(&victim.pod), key(victim.by.pod)));
            Run { fates: ids.iter().map(fate).collect(), victims: victims.collect() }
        })
    }

    pub(super) fn is_seeded(&self) -> bool {
        self.seeded
    }

    fn each(&mut self, change: impl Fn(&mut Placer)) {
        self.placers.iter_mut().for_each(|(_, placer)| change(placer));
    }

    fn with_pod(&mut self, key: &Key, change: impl Fn(&mut Placer, PodId)) {
        self.each(|placer| {
            let pod = pod_id(placer, key);
            change(placer, pod);
        });
    }
}

/// The answer that all placers give.
#[track_caller]
pub fn agreed<T: Debug + PartialEq>(placers: &mut [(String, Placer)], mut ask: impl FnMut(&mut Placer) -> T) -> T {
    let ((first, placer), others) = placers.split_first_mut().unwrap();
    let answer = ask(placer);
    for (other, placer) in others {
        assert_eq!(answer, ask(placer), "{first} against {other}");
    }
    answer
}

pub fn name_of(cluster: &Snapshot, node: NodeId) -> Text {
    cluster.node(node).name.clone()
}

fn pod_id(cluster: &Snapshot, key: &Key) -> PodId {
    cluster.find_pod(&key.namespace, &key.name).unwrap()
}

fn node_in(fate: &Fate) -> Option<Text> {
    if let Fate::Placed(node) = fate { Some(node.clone()) } else { None }
}
