//! The workloads whose turns are to come, which are read a few at a time beforehand.
//!
//! A small workload's cycle mostly waits for memory, since each read needs the one before.

use std::cmp::Reverse;

use smallvec::SmallVec;

use crate::cluster::{PodId, Snapshot, label_term, touch};
use crate::model::PodTemplate;
use crate::rules::controller_selector;
use crate::schedule::placer::Placer;

/// What is read of so many stays in the nearest caches until it is wanted.
const AT_A_TIME: usize = 16;

/// A priority, and a position among the arrivals.
pub type Turn = (Reverse<i32>, u32);

pub struct Upcoming {
    /// The first pod of each, in the order of their turns.
    firsts: Vec<(Turn, PodId)>,
    /// How many have had their turns or are having them, and how many have been read.
    begun: usize,
    read: usize,
}

impl Upcoming {
    /// The pods are in order of arrival.
    pub fn new(mut firsts: Vec<(Turn, PodId)>) -> Self {
        firsts.sort_by_key(|((priority, _), _)| *priority);
        // One has nothing to overlap with.
        Self { begun: 0, read: usize::from(firsts.len() == 1), firsts }
    }

    pub fn firsts(&self) -> impl ExactSizeIterator<Item = PodId> + Clone {
        self.firsts.iter().map(|(_, pod)| *pod)
    }

    /// It changes nothing but how long the next turns take.
    #[inline]
    pub fn read_before(&mut self, placer: &mut Placer, turn: Turn) {
        let count = self.firsts[self.begun..].iter().take_while(|(next, _)| *next <= turn).count();
        self.begun += count;
        let is_prepared = count > 0 && placer.caches.ahead.as_mut().is_some_and(|it| it.turn_to(self.begun - 1));
        if self.read < self.begun {
            read(placer, self.firsts[self.begun - 1..].iter().take(AT_A_TIME).map(|(_, pod)| *pod), is_prepared);
            self.read = self.begun - 1 + AT_A_TIME;
        }
    }
}

fn read(snapshot: &Snapshot, pods: impl Iterator<Item = PodId>, are_prepared: bool) {
    let templates = pods.filter_map(|id| Some(&**snapshot.get_glance(id)?.template()));
    let templates = SmallVec::<[&PodTemplate; AT_A_TIME]>::from_iter(templates);
    touch(&templates, |it| it.labels.entries().len() + it.spec.containers.first().map_or(0, |it| it.ports.len()));
    touch(&templates, |it| {
        let rules = &*it.spec.rules;
        rules.spread.len() + rules.tolerations.len() + rules.scheduler_name.len() + rules.pod_terms().count()
    });
    touch(&templates, |it| it.owner.as_ref().map_or(0, |owner| owner.name.len()));
    touch(&templates, |it| it.labels.iter().map(|(_, value)| value.len()).sum());

    // A workload's selectors mostly ask for its own labels.
    let labels = templates.iter().flat_map(|it| it.labels.iter()).take(4 * AT_A_TIME);
    let terms = SmallVec::<[u64; 4 * AT_A_TIME]>::from_iter(labels.map(|(key, value)| label_term(key, value)));
    touch(&terms, |term| snapshot.cohorts().have_label(*term).into());

    let defaulted = templates.iter().filter(|it| !are_prepared && it.spec.rules.spread.is_empty());
    let selectors = SmallVec::<[_; AT_A_TIME]>::from_iter(defaulted.filter_map(|it| controller_selector(snapshot, it)));
    touch(&selectors, |it| it.requirements.last().map_or(0, |it| it.values.len()));
}
