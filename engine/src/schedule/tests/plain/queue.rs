//! The queue: by priority, pass after pass, until one places nothing and withdraws no nomination.

use std::cmp::Reverse;

use super::{Cluster, Cycle, key_of};
use crate::model::*;

#[derive(Clone, Debug, PartialEq)]
pub enum Fate {
    Placed(Text),
    Unschedulable(String),
    Gated,
    OtherScheduler,
    Predecessor,
}

/// A pod, and the place in the queue of another that must be placed before it is tried.
pub type Entry = (Key, Option<usize>);

#[derive(Debug, Default, PartialEq)]
pub struct Run {
    pub fates: Vec<Fate>,
    /// Each with its preemptor.
    pub victims: Vec<(Key, Key)>,
}

impl Cluster {
    /// `draws` has, for each entry, the node that wins if it ties. It may be empty.
    pub fn schedule(&mut self, entries: &[Entry], preempt: bool, draws: &[Option<Text>]) -> Run {
        let mut run = Run { fates: vec![Fate::Predecessor; entries.len()], victims: Vec::new() };
        let mut queue: Vec<usize> = (0..entries.len()).collect();
        queue.sort_by_key(|index| Reverse(self.pods[&entries[*index].0].pod.priority()));
        let nominations = |all: &Self| all.pods.values().filter(|it| it.pod.status.nominated_node.is_some()).count();
        loop {
            let promised = nominations(self);
            for &index in &queue {
                let ((key, after), drawn) = (&entries[index], draws.get(index).and_then(Option::as_ref));
                if after.is_none_or(|earlier| matches!(run.fates[earlier], Fate::Placed(_))) {
                    run.fates[index] = self.attempt(key, preempt, drawn, &mut run.victims);
                }
            }
            let tried = queue.len();
            queue.retain(|index| !matches!(run.fates[*index], Fate::Placed(_)));
            if (queue.len(), nominations(self)) == (tried, promised) {
                return run;
            }
        }
    }

    /// Victims leave at once, and their preemptor has the next cycle.
    fn attempt(&mut self, key: &Key, preempt: bool, drawn: Option<&Text>, victims: &mut Vec<(Key, Key)>) -> Fate {
        loop {
            let Some(cycle) = Cycle::new(self, &self.pods[key].pod) else { return Fate::OtherScheduler };
            if cycle.profile.honors_gates && !cycle.pod.rules().scheduling_gates.is_empty() {
                return Fate::Gated;
            }
            if let Some(node) = cycle.choice(drawn) {
                self.bind(key, &node);
                return Fate::Placed(node);
            }
            let failure = Fate::Unschedulable(cycle.message());
            if !(preempt && cycle.may_preempt()) {
                return failure;
            }
            let Ok(candidate) = cycle.preemption(drawn) else {
                self.edit(key, |pod| _ = pod.status.nominate(None));
                return failure;
            };
            for victim in candidate.victims.iter().map(key_of) {
                self.pods.remove(&victim);
                victims.push((victim, key.clone()));
            }
            self.nominate(key, candidate.node);
        }
    }

    /// Pods of lower priority lose their nominations to the node.
    fn nominate(&mut self, key: &Key, node: Text) {
        let (priority, node) = (self.pods[key].pod.priority(), Some(node));
        let rivals = self.pods.values().map(|tenant| &tenant.pod).filter(|pod| pod.status.nominated_node == node);
        for rival in rivals.filter(|pod| pod.priority() < priority).map(key_of).collect::<Vec<_>>() {
            self.edit(&rival, |pod| _ = pod.status.nominate(None));
        }
        self.edit(key, |pod| _ = pod.status.nominate(node));
    }
}
