//! Every step with no time between: what the cluster comes to.

use super::manager::Control;
use super::record::{PodRecord, Status, WorkloadRecord};
use super::server::Policy;
use super::world::World;
use crate::cluster::Snapshot;
use crate::error::Result;
use crate::model::{Key, RejectedWrite};
use crate::runtime::Runtime;
use crate::schedule::Explanation;

#[derive(Clone, Default)]
pub struct PlaceOptions {
    pub strict: bool,
    /// A pod whose last attempt is to be explained.
    pub explain: Option<Key>,
}

pub struct Placement {
    pub world: World,
    pub ok: bool,
    /// In input order.
    pub pods: Vec<PodRecord>,
    pub workloads: Vec<WorkloadRecord>,
    pub rejected: Vec<RejectedWrite>,
    pub explanation: Option<Explanation>,
}

pub fn place(world: World, options: &PlaceOptions, runtime: &Runtime) -> Result<Placement> {
    place_watched(world, options, runtime, |_| ())
}

/// The same, with a look at the cluster after each turn of the controllers and the scheduler.
pub fn place_watched(
    world: World,
    options: &PlaceOptions,
    runtime: &Runtime,
    mut watch: impl FnMut(&Snapshot),
) -> Result<Placement> {
    let mut control = Control::owning(world, runtime);
    control.policy = Policy { strict: options.strict, replaces_victims: false, ..Policy::default() };
    control.watch = options.explain.clone();
    while control.step()? {
        watch(&control.placer);
    }
    control.into_placement()
}

impl Control {
    /// All that has happened to a cluster that has settled.
    pub fn into_placement(mut self) -> Result<Placement> {
        self.withdraw_followers();
        let mut pods = self.take_log();
        let unplaced = self.unplaced()?;
        let watched = self.watch.as_ref().and_then(|key| self.placer.find_pod(&key.namespace, &key.name));
        if let Some(record) = unplaced.iter().find(|it| it.status == Status::Unschedulable && it.id() == watched) {
            let pod = record.pod(&self.placer).clone();
            let mut explanation = self.placer.explain(&pod);
            if let Some(message) = record.message().cloned().filter(|_| pod.gang().is_some()) {
                explanation = Explanation { nodes: explanation.nodes, message, ..Explanation::default() };
            }
            self.explanation = Some(explanation);
        }
        let workloads = self.workload_records(&unplaced);
        merge_in_input_order(&mut pods, unplaced);
        let ok = !pods.iter().any(|record| record.fails) && !workloads.iter().any(|record| record.fails);
        let (rejected, explanation) = (std::mem::take(&mut self.rejected), self.explanation.take());
        Ok(Placement {
            world: self.into_world(),
            ok: ok && rejected.is_empty(),
            pods,
            workloads,
            rejected,
            explanation,
        })
    }
}

/// The log is mostly in order and the others are few, so this spares a sort the memory of a second log.
fn merge_in_input_order(log: &mut Vec<PodRecord>, mut others: Vec<PodRecord>) {
    if !log.is_sorted_by_key(|record| record.sequence) {
        log.sort_by_key(|record| record.sequence);
    }
    others.sort_by_key(|record| record.sequence);
    let (mut unmoved, mut end) = (log.len(), log.len() + others.len());
    log.reserve_exact(others.len());
    log.extend_from_slice(&others);
    for record in others.into_iter().rev() {
        while unmoved > 0 && log[unmoved - 1].sequence > record.sequence {
            (unmoved, end) = (unmoved - 1, end - 1);
            log.swap(unmoved, end);
        }
        end -= 1;
        log[end] = record;
    }
}
