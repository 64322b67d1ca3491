//! The pods of a workload whose replicas have no identity: how many there are, and the order in which they go.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use ahash::AHashMap;
use smallvec::SmallVec;

use super::reconciler::Reconciler;
use crate::cluster::PodId;
use crate::control::informer::{Index, Seen, tally};
use crate::model::{Phase, Text, Timestamp, Workload, WorkloadKind};

/// One controller's pods.
#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub active: u32,
    pub available: u32,
    pub terminating: u32,
}

#[derive(Default)]
pub struct Replicas {
    /// By the name of their controller, which is the workload or one of its ReplicaSets.
    counts: SmallVec<[(Text, Counts); 2]>,
    /// `None` until some pod has to go.
    ranking: Option<Ranking>,
}

pub fn with_replicas<R>(
    api: &mut Reconciler,
    workload: &Workload,
    sync: impl FnOnce(&mut Reconciler, &mut Replicas) -> R,
) -> R {
    api.with_index(workload, |_| true, |_| Replicas::default(), sync)
}

impl Index for Replicas {
    fn shift(&mut self, seen @ Seen { pod, is_available, .. }: Seen, is_there: bool) {
        let Some(owner) = pod.owner().filter(|_| !pod.status.phase.is_finished()) else { return };
        let at = self.position(&owner.name).unwrap_or_else(|| {
            self.counts.push((owner.name.clone(), Counts::default()));
            self.counts.len() - 1
        });
        let counts = &mut self.counts[at].1;
        tally(&mut counts.active, pod.is_active(), is_there);
        tally(&mut counts.available, is_available, is_there);
        tally(&mut counts.terminating, pod.status.terminating, is_there);
        if let Some(ranking) = self.ranking.as_mut().filter(|_| pod.is_active()) {
            ranking.shift(Rank::of(at, seen), pod.node.as_ref(), is_there);
        }
    }
}

impl Replicas {
    fn position(&self, controller: &Text) -> Option<usize> {
        self.counts.iter().position(|(name, _)| name == controller)
    }

    pub fn counts(&self, controller: &Workload) -> Counts {
        self.position(&controller.key.name).map_or_else(Counts::default, |at| self.counts[at].1)
    }

    /// The pods of `controller` beyond `desired`, that it would miss least. To be asked before the sync changes any pod.
    pub fn surplus(
        &mut self,
        api: &Reconciler,
        workload: &Workload,
        controller: &Workload,
        desired: u32,
    ) -> Vec<PodId> {
        let count = self.counts(controller).active.saturating_sub(desired) as usize;
        let Some(at) = self.position(&controller.key.name).filter(|_| count > 0) else { return Vec::new() };
        let ranking = self.ranking.take().unwrap_or_else(|| {
            let pods = api.pods_of(workload).filter(|seen| seen.pod.is_active());
            let ranks = pods.filter_map(|it| Some((Rank::of(self.position(&it.pod.owner()?.name)?, it), &it.pod.node)));
            // A ReplicaSet counts the pods of those with its own controller, and so none if it has no controller.
            Ranking::new(ranks, controller.key.kind != WorkloadKind::Job && controller.owner.is_some())
        });
        self.ranking.insert(ranking).order[at].iter().take(count).map(|rank| rank.id).collect()
    }
}

/// The lowest goes first. The controller compares times only roughly, and chance decides between those that are near.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    is_bound: bool,
    phase: u8,
    is_ready: bool,
    deletion_cost: i32,
    /// How many of the workload's pods are on its node.
    crowd: Reverse<usize>,
    ready_since: Reverse<Timestamp>,
    restarts: Reverse<u16>,
    created: Reverse<(Timestamp, u64)>,
    id: PodId,
    /// The position of its controller.
    controller: usize,
}

impl Rank {
    fn of(controller: usize, Seen { id, sequence, pod, .. }: Seen) -> Self {
        let status = &pod.status;
        let [ready_since, created] = [status.ready_since.filter(|_| status.ready), status.created]
            .map(|time| time.map_or(Timestamp::MAX, |time| time.get()));
        Self {
            is_bound: pod.node.is_some(),
            phase: match status.phase {
                Phase::Pending if !status.ready => 0,
                Phase::Unknown => 1,
                _ => 2,
            },
            is_ready: status.ready,
            deletion_cost: status.deletion_cost,
            crowd: Reverse(0),
            ready_since: Reverse(ready_since),
            restarts: Reverse(status.restarts),
            created: Reverse((created, sequence)),
            id,
            controller,
        }
    }

    fn among(self, crowd: usize) -> Self {
        Self { crowd: Reverse(crowd), ..self }
    }
}

#[derive(Default)]
struct Ranking {
    /// The active pods of each controller.
    order: Vec<BTreeSet<Rank>>,
    /// Those on each node, before their crowd is counted. `None` if crowds do not count.
    by_node: Option<AHashMap<Text, SmallVec<[Rank; 1]>>>,
}

impl Ranking {
    fn new<'a>(ranks: impl Iterator<Item = (Rank, &'a Option<Text>)>, counts_crowds: bool) -> Self {
        let (mut ranking, mut by_node) = (Self::default(), AHashMap::<_, SmallVec<_>>::new());
        for (rank, node) in ranks {
            match node.as_ref().filter(|_| counts_crowds) {
                Some(node) => by_node.entry(node.clone()).or_default().push(rank),
                None => set(&mut ranking.order, rank, true),
            }
        }
        for ranks in by_node.values() {
            ranks.iter().for_each(|rank: &Rank| set(&mut ranking.order, rank.among(ranks.len()), true));
        }
        Self { by_node: counts_crowds.then_some(by_node), ..ranking }
    }

    fn shift(&mut self, rank: Rank, node: Option<&Text>, is_there: bool) {
        let Some((by_node, node)) = self.by_node.as_mut().zip(node) else {
            return set(&mut self.order, rank, is_there);
        };
        let ranks = by_node.entry(node.clone()).or_default();
        ranks.iter().for_each(|it| set(&mut self.order, it.among(ranks.len()), false));
        if is_there {
            ranks.push(rank)
        } else {
            ranks.retain(|it| it.id != rank.id)
        }
        ranks.iter().for_each(|it| set(&mut self.order, it.among(ranks.len()), true));
    }
}

fn set(order: &mut Vec<BTreeSet<Rank>>, rank: Rank, is_there: bool) {
    order.resize_with(order.len().max(rank.controller + 1), BTreeSet::new);
    let order = &mut order[rank.controller];
    _ = if is_there { order.insert(rank) } else { order.remove(&rank) };
}
