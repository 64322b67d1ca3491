//! One cluster held by the plain scheduler and by a placer for each vector level, and changed in step.

use std::fmt::Debug;

use super::generate::{App, Generator};
use super::plain::{self, Cycle, Entry, Fate, Run, key_of};
use crate::cluster::{NodeId, PodId, Snapshot};
use crate::kernels::Isa;
use crate::model::*;
use crate::runtime::Runtime;
use crate::schedule::{self, Outcome, Placer, Queueing, Skip};

pub struct Twins {
    pub plain: plain::Cluster,
    /// The plain cluster as each open transaction found it.
    saved: Vec<plain::Cluster>,
    pub(super) placers: Vec<(String, Placer)>,
    seeded: bool,
}

impl Twins {
    pub fn new(objects: Vec<Object>, seed: Option<u64>) -> Self {
        let placer = |(isa, threads): (Isa, usize)| {
            let runtime = Runtime { seed, threads, monitor: None };
            (format!("{isa:?} on {threads} threads"), Placer::new(Snapshot::default(), &runtime).with_level(isa))
        };
        let levels: Vec<Isa> = Isa::available().into_iter().collect();
        let threaded = [2, 3].map(|threads| (levels[levels.len() - 1], threads));
        let placers = levels.iter().map(|isa| (*isa, 1)).chain(threaded).map(placer).collect();
        let mut twins = Self { plain: Default::default(), saved: Vec::new(), placers, seeded: seed.is_some() };
        objects.into_iter().for_each(|object| twins.put(object));
        twins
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
        let (mut entries, mut latest) = (Vec::new(), std::collections::BTreeMap::new());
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

    pub fn begin(&mut self) {
        self.each(|placer| placer.begin());
        self.saved.push(self.plain.clone());
    }

    pub fn commit(&mut self) {
        self.each(|placer| placer.commit());
        self.saved.pop();
    }

    pub fn rollback(&mut self) {
        self.each(|placer| placer.rollback());
        if let Some(saved) = self.saved.pop() {
            self.plain = saved;
        }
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

    /// A whole queue, each of whose decisions the plain scheduler makes too.
    pub fn schedule(&mut self, entries: &[Entry], preempt: bool) -> Run {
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
        run
    }

    /// A queue that takes one pass, too long for the plain scheduler: it remakes only the decisions that are `sampled`.
    pub fn schedule_sampled(&mut self, entries: &[Entry], sampled: impl Fn(usize) -> bool) -> Run {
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

    fn schedule_placers(&mut self, entries: &[Entry], preempt: bool) -> Run {
        agreed(&mut self.placers, |placer| {
            let entry =
                |(key, after): &Entry| schedule::Entry { pod: pod_id(placer, key), after: after.map(|it| it as u32) };
            let queue: Vec<_> = entries.iter().map(entry).collect();
            let done = placer.schedule(&queue, &Queueing { preempt, watch: None }).unwrap();
            let failed = queue.iter().zip(&done.outcomes).filter(|(_, outcome)| **outcome == Outcome::Unschedulable);
            let mut messages = placer.refusals(failed.map(|(entry, _)| entry.pod)).unwrap().into_iter();
            let fate = |outcome: &Outcome| match outcome {
                Outcome::Placed(node) => Fate::Placed(name_of(placer, *node)),
                Outcome::Unschedulable => Fate::Unschedulable(messages.next().unwrap().to_string()),
                Outcome::Skipped(Skip::Gated) => Fate::Gated,
                Outcome::Skipped(Skip::OtherScheduler) => Fate::OtherScheduler,
                Outcome::Skipped(Skip::Predecessor) => Fate::Predecessor,
            };
            let key = |pod: PodId| entries[queue.iter().position(|entry| entry.pod == pod).unwrap()].0.clone();
            let victims = done.victims.iter().map(|victim| (key_of(&victim.pod), key(victim.by)));
            Run { fates: done.outcomes.iter().map(fate).collect(), victims: victims.collect() }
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
pub fn agreed<T: Debug + PartialEq>(placers: &mut [(String, Placer)], ask: impl Fn(&mut Placer) -> T) -> T {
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
