//! What a placer does for a caller who steers its decisions, or makes them.

use super::placer::{Placer, rows_of};
use super::preemption::Preemption;
use super::steering::Steering;
use crate::cluster::{NodeId, PodId};
use crate::error::Result;
use crate::model::Pod;
use crate::policy::Policy;
use crate::rules::{NodeInfo, Refusal, Verdict};

impl Placer {
    pub fn set_policy(&mut self, policy: Option<Policy>) {
        self.runtime.policy = policy;
        self.steering = Steering::of(&self.runtime);
    }

    /// Runs one cycle for a pending pod, and binds it if it has a node. It never preempts.
    pub fn place_steered(&mut self, id: PodId) -> Option<NodeId> {
        let node = self.choose(&self.pod(id).clone())?;
        self.assume_chosen(id, node);
        Some(node)
    }

    /// As [`assume`](Self::assume), on the node that was just chosen: the sample turns, and the policy picks a GPU.
    pub(super) fn assume_chosen(&mut self, id: PodId, node: NodeId) {
        let Some(steering) = &mut self.steering else { return self.assume(id, node) };
        steering.advance();
        let mut pod = self.pod(id).clone();
        let is_picked = self.pick_gpu(&mut pod, node);
        self.assume(id, node);
        if is_picked && pod.rules().gpu_share != self.pod(id).rules().gpu_share {
            let held = pod.rules().gpu_share.iter().flat_map(|share| share.held.clone()).collect();
            self.update_pod(id, |bound| bound.hold_gpus(held));
        }
    }

    /// Has the policy pick the GPU for a pod that is about to share one. If it does not, binding takes the tightest.
    pub fn pick_gpu(&mut self, pod: &mut Pod, node: NodeId) -> bool {
        pod.hold_gpus(Default::default());
        if self.steering.is_none() || pod.rules().gpu_share.as_ref().is_none_or(|share| share.gpus != 1) {
            return false;
        }
        let (cycle, steering) = self.steered(pod);
        let gpu = steering.zip(cycle.view.table.row_of(node)).and_then(|(steering, row)| steering.gpu_for(&cycle, row));
        drop(cycle);
        pod.hold_gpus(gpu.into_iter().collect());
        gpu.is_some()
    }

    /// Fails if the policy has failed since this was last asked. The decisions since then were not the policy's.
    #[inline]
    pub fn check_policy(&mut self) -> Result<()> {
        self.steering.as_mut().map_or(Ok(()), |steering| steering.take_failure())
    }

    /// Why the pod cannot take one node, if it cannot.
    pub fn verdict(&mut self, pod: &Pod, node: NodeId) -> Verdict {
        let cycle = self.cycle(pod);
        let row = cycle.view.table.row_of(node).expect("the node is present");
        match cycle.rejection() {
            Some(rejection) => Err(Refusal::unresolvable(rejection.clone())),
            None if cycle.fits(row) => Ok(()),
            None => cycle.verdict(&NodeInfo::new(cycle.view, row)),
        }
    }

    /// Each of the nodes `offered` where evictions would make room, the least harmful first.
    pub fn preemptions(&mut self, pod: &Pod, offered: Option<&[NodeId]>) -> Vec<Preemption> {
        let mut cycle = self.cycle(pod);
        if cycle.ineligibility().is_none() { cycle.preemptions(rows_of(cycle.view, offered)) } else { Vec::new() }
    }

    /// The `count` best of the nodes `offered`, with the policy's values or else the totals. Ties are in name order.
    pub fn best(
        &mut self,
        pod: &Pod,
        offered: Option<&[NodeId]>,
        extra: Option<&[i32]>,
        count: usize,
    ) -> Vec<(NodeId, f64)> {
        let (mut cycle, steering) = self.steered(pod);
        let (table, offered) = (cycle.view.table, rows_of(cycle.view, offered));
        let mut values = steering.and_then(|it| it.values(&mut cycle, offered.clone(), extra)).unwrap_or_else(|| {
            let (mut totals, extra) = (Vec::new(), |row| extra.map_or(0, |it| i64::from(it[table.id(row).index()])));
            cycle.each_total(offered, |row, total| totals.push((row, (total + extra(row)) as f64)));
            totals
        });
        // Adding zero makes the two zeros one.
        let order = |one: &(usize, f64), other: &(usize, f64)| {
            (other.1 + 0.0).total_cmp(&(one.1 + 0.0)).then_with(|| table.rank(one.0).cmp(&table.rank(other.0)))
        };
        if count < values.len() {
            values.select_nth_unstable_by(count, order);
            values.truncate(count);
        }
        values.sort_unstable_by(order);
        values.into_iter().map(|(row, value)| (table.id(row), value)).collect()
    }
}

/// The draft's transactions, which also take back the sample's turning.
impl Placer {
    pub fn begin(&mut self) {
        self.steering.iter_mut().flat_map(|it| &mut it.sample).for_each(|sample| sample.saved.push(sample.start));
        (**self).begin();
    }

    pub fn commit(&mut self) {
        self.steering.iter_mut().flat_map(|it| &mut it.sample).for_each(|sample| _ = sample.saved.pop());
        (**self).commit();
    }

    pub fn rollback(&mut self) {
        if let Some(sample) = self.steering.as_mut().and_then(|it| it.sample.as_mut()) {
            sample.start = sample.saved.pop().unwrap_or(sample.start);
        }
        self.caches.note_rollback();
        (**self).rollback();
    }
}
