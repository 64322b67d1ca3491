//! Gangs: pods that are placed inside one transaction, which is kept only if enough of them find nodes.
//!
//! A gang is a tree of [units](Unit), each with a minimum and perhaps a topology. Counts of what each node has room for
//! say which domains are worth trying, and in what order. Every pod is still placed by a cycle of its own.

mod domains;
mod packing;
mod rooms;
mod trial;
mod unit;

pub use rooms::Rooms;
pub use trial::Eviction;
use trial::{Mode, Need, Trial};
use unit::{Unit, is_seated, members_of};

use super::placer::Placer;
use crate::cluster::{NodeId, PodId, Snapshot};
use crate::model::{Key, ResourceList, Text, names};
use crate::rules;

/// How a gang stands.
pub struct GangStatus {
    pub minimum: usize,
    /// Its members that are on nodes, and those of them that are Ready. Both count the ones that have succeeded.
    pub placed: usize,
    pub ready: usize,
}

impl GangStatus {
    pub fn of(snapshot: &Snapshot, gang: &Key) -> Self {
        let members = members_of(snapshot, gang);
        let seated = || members.iter().filter(|id| is_seated(snapshot, **id)).map(|id| &snapshot.pod(*id).status);
        let (placed, ready) = (seated().count(), seated().filter(|it| it.ready || it.phase.is_finished()).count());
        Self { minimum: Unit::declared(snapshot, gang, members).map_or(0, |unit| unit.minimum), placed, ready }
    }
}

impl Placer {
    /// Binds as many of a gang's `pending` members as fit, or none if that would leave it short. Says who was evicted,
    /// or `None` if nothing has changed.
    pub fn place_gang(&mut self, gang: &Key, pending: &[PodId], preempts: bool) -> Option<Vec<Eviction>> {
        let unit = Unit::of(self, gang, pending).ok()?;
        let is_outranking = |id: &PodId| self.lowest_priority().is_some_and(|lowest| lowest < self.pod(*id).priority());
        let (may_preempt, was_met) = (preempts && pending.iter().any(is_outranking), unit.is_met(self));
        let is_covered = lacking_resource(self, &unit).is_none();
        let mut trial = Trial::new(self, Mode::Plain);
        if !(is_covered && trial.place(&unit, None, usize::MAX)) {
            (may_preempt && !was_met).then_some(())?;
            trial.mode = Mode::Preempting;
            trial.place(&unit, None, unit.minimum).then_some(())?;
            trial.mode = Mode::Plain;
        }
        trial.place_the_rest(&unit);
        let evictions = trial.evictions;
        pending.iter().any(|id| self.node_of(*id).is_some()).then_some(evictions)
    }

    /// Why a gang's pending members have no nodes: how many would fit, and what stops the next.
    pub fn gang_refusal(&mut self, gang: &Key) -> Text {
        let mut pending = members_of(self, gang);
        pending.retain(|id| self.pod(*id).is_pending() && self.skip(self.pod(*id)).is_none());
        let pending = &pending;
        let start = format!("gang {}/{}", gang.namespace, gang.name);
        let unit = match Unit::of(self, gang, pending) {
            Ok(unit) => unit,
            Err(why) => return arcstr::format!("{start} cannot start: {why}"),
        };
        let (was_met, lacking) = (unit.is_met(self), lacking_resource(self, &unit).cloned());
        self.begin();
        let mut trial = Trial::new(self, Mode::Diagnosing);
        trial.place(&unit, None, usize::MAX);
        let (stop, domain) = (trial.stop, trial.domain.map(|it| format!(" in {it}")).unwrap_or_default());
        let (fitting, minimum) = (unit.seated(self), unit.minimum);
        self.rollback();
        match (stop, lacking) {
            (Some(stop), _) if was_met => arcstr::format!("{start} runs{domain}, and has no room for more: {stop}"),
            (Some(stop), _) => {
                let all = unit.members.len();
                arcstr::format!(
                    "{start} cannot start: {fitting} of its {all} pods fit{domain}, and it needs {minimum}. Next: {stop}"
                )
            }
            (None, Some(resource)) => {
                arcstr::format!("{start} cannot start: the cluster has less free {resource} than its minResources")
            }
            (None, None) => arcstr::format!("{start} cannot start: one of its tasks or subgroups has too few pods"),
        }
    }

    /// The narrowest domain that holds a gang, or those of its parts, among the ones that it asks for.
    pub fn gang_domain(&mut self, gang: &Key) -> Option<Text> {
        let unit = Unit::declared(self, gang, members_of(self, gang)).ok()?;
        Trial::new(self, Mode::Plain).domain_of(&unit)
    }

    /// Those of a gang's `pending` members that must share a domain, and how each of some nodes would serve them.
    pub fn gang_needs(&mut self, gang: &Key, pending: &[PodId], new_nodes: &[Option<NodeId>]) -> Vec<Need> {
        let mut needs = Vec::new();
        if let Ok(unit) = Unit::of(self, gang, pending) {
            Trial::new(self, Mode::Plain).needs(&unit, new_nodes, &mut needs);
        }
        needs
    }
}

/// One of the resources that must be free in the whole cluster for a gang to start, if it is not.
fn lacking_resource<'a>(snapshot: &Snapshot, unit: &'a Unit) -> Option<&'a Text> {
    let wanted: &ResourceList = unit.min_resources.as_ref().filter(|_| unit.seated(snapshot) == 0)?;
    let is_of_a_quota = |name: &Text| ["count/", "requests.", "limits."].iter().any(|start| name.starts_with(start));
    let mut lacking = wanted.iter().filter(|(name, _)| !is_of_a_quota(name)).filter(|(name, amount)| {
        let mut left = if **name == names::CPU { amount.milli() } else { amount.units().into() };
        snapshot.nodes().all(|(id, _)| {
            left -= i128::from(rules::free(snapshot, id, name).max(0));
            left > 0
        })
    });
    lacking.next().map(|(name, _)| name)
}
