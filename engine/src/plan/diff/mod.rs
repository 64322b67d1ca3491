//! What does a release change? The cluster is placed, audited and put through zone outages before it and after.

mod levels;
mod workloads;

use std::collections::{BTreeMap, BTreeSet};

pub use levels::Level;
use levels::Meter;
pub use workloads::WorkloadChange;

use super::audit::{AuditRule, Finding, Scope, audit};
use super::cost::{Costs, Grouping, costs};
use super::survive::{Loss, Test, domains, survive};
use crate::control::catalog::Catalog;
use crate::control::{self, Family, PlaceOptions, Placement, Status, World};
use crate::error::Result;
use crate::model::{RejectedWrite, Text, names};
use crate::runtime::Runtime;

/// How often victims of preemption are replaced, in a cluster that is being brought to rest.
const ROUNDS: usize = 8;

pub struct Diff {
    /// After the change.
    pub world: World,
    /// `place` says no now and did not before, whether or not a trouble says why.
    pub is_refused: bool,
    pub nodes: [usize; 2],
    pub workloads: Vec<WorkloadChange>,
    pub pools: Vec<Level>,
    pub quotas: Vec<Level>,
    /// The new ones first.
    pub troubles: Vec<Trouble>,
    /// Each with whether it is new, as opposed to resolved. The new ones come first.
    pub findings: Vec<(Finding, bool)>,
    /// What the loss of each zone comes to, before and after.
    pub zones: BTreeMap<Text, [Option<Loss>; 2]>,
    pub costs: Option<[Costs; 2]>,
}

/// Pods of one workload that met one fate, its rollout that is `Stalled`, or a write that is `Refused`.
pub struct Trouble {
    pub family: Family,
    pub status: &'static str,
    /// How many pods, before and after. The other troubles have none.
    pub pods: Option<[usize; 2]>,
    pub is_new: bool,
    pub message: Text,
}

/// Places until nothing more happens, so that whatever happens next is the change's doing.
pub fn at_rest(world: &World, runtime: &Runtime) -> Result<Placement> {
    let mut placement = control::place(world.clone(), &Default::default(), runtime)?;
    for _ in 0..ROUNDS {
        if placement.pods.iter().any(|record| record.status == Status::Preempted) {
            placement = control::place(placement.world, &Default::default(), runtime)?;
        }
    }
    Ok(placement)
}

/// `is_strict` if pods that are already pending in `changed` may be the change's doing too.
pub fn diff(
    before: &Placement,
    changed: World,
    is_strict: bool,
    catalog: Option<&Catalog>,
    runtime: &Runtime,
) -> Result<Diff> {
    let (old, options) = (&before.world, PlaceOptions { strict: is_strict, ..Default::default() });
    let mut meter = Meter::new(&old.snapshot, &changed.snapshot);
    let after = control::place_watched(changed, &options, runtime, |snapshot| meter.watch(snapshot))?;
    let [pools, quotas] = meter.levels(&old.snapshot, &after.world.snapshot);
    let (mut world, mut workloads) = (after.world.clone(), workloads::changes(before, &after));
    let worlds = [old, &after.world];
    let costs = catalog
        .map(|catalog| worlds.map(|it| costs(&it.snapshot, catalog, &Grouping::Workload, None, &mut world.warnings)));
    costs.iter().for_each(|costs| price(&mut workloads, costs));
    Ok(Diff {
        world,
        is_refused: before.ok && !after.ok && !is_strict,
        nodes: worlds.map(|it| it.snapshot.node_count()),
        workloads,
        pools,
        quotas,
        troubles: troubles(before, &after),
        findings: findings(worlds, runtime)?,
        zones: zones(worlds, runtime)?,
        costs,
    })
}

fn price(workloads: &mut [WorkloadChange], costs: &[Costs; 2]) {
    let by_group = costs
        .each_ref()
        .map(|it| BTreeMap::from_iter(it.groups.iter().map(|it| ((it.group.clone(), it.kind.clone()), it.requested))));
    for WorkloadChange { family, costs, .. } in workloads {
        let key = (arcstr::format!("{}/{}", family.namespace, family.name), Some(family.kind.clone()));
        *costs = Some(by_group.each_ref().map(|costs| costs.get(&key).copied().unwrap_or(0.0)));
    }
}

/// A trouble is new if `place` would say no for it, and it has more pods than it had.
fn troubles(before: &Placement, after: &Placement) -> Vec<Trouble> {
    let [earlier, later] = [before, after].map(tally);
    let trouble = |(key, (count, fails, message)): (_, (usize, bool, Text))| {
        let had = earlier.get(&key).map(|(count, ..)| *count);
        let (family, status) = key;
        let pods = (count > 0).then(|| [had.unwrap_or(0), count]);
        Trouble { family, status, pods, is_new: fails && Some(count) > had, message }
    };
    let mut troubles = Vec::from_iter(later.into_iter().map(trouble));
    troubles.sort_by_key(|it| (!it.is_new, std::cmp::Reverse(it.pods.map(|[_, after]| after))));
    troubles
}

/// For each workload and fate: how many pods, whether any turns the verdict, and the first message.
fn tally(placement: &Placement) -> BTreeMap<(Family, &'static str), (usize, bool, Text)> {
    let (snapshot, mut tally) = (&placement.world.snapshot, BTreeMap::new());
    for record in placement.pods.iter().filter(|it| !matches!(it.status, Status::Placed | Status::Removed)) {
        let preemptor = || Some(arcstr::format!("to make room for {}", record.preempted_by()?));
        let (count, fails, _) = tally
            .entry((Family::of(snapshot, record.pod(snapshot)), record.status.name()))
            .or_insert_with(|| (0, false, record.message().cloned().or_else(preemptor).unwrap_or_default()));
        (*count, *fails) = (*count + 1, *fails || record.fails);
    }
    for record in &placement.workloads {
        if let Some(why) = record.rollout.as_ref().and_then(|rollout| rollout.stall()) {
            tally.insert((Family::of_workload(&record.key), "Stalled"), (0, record.fails, why.clone()));
        }
    }
    for RejectedWrite { kind, key, message } in placement.rejected.iter().cloned() {
        tally.insert((Family { namespace: key.namespace, name: key.name, kind }, "Refused"), (0, true, message));
    }
    tally
}

/// Which node a finding falls on is the scheduler's luck, so those of nodes count only if their number changes.
fn findings(worlds: [&World; 2], runtime: &Runtime) -> Result<Vec<(Finding, bool)>> {
    let [before, after] = worlds.map(|world| audit(world, &Scope::default(), None, runtime));
    let all = [after?.findings, before?.findings];
    let keys = all.each_ref().map(|it| BTreeSet::from_iter(it.iter().map(|it| (it.rule, it.subject.clone()))));
    let of_nodes =
        |rule: AuditRule, side: usize| keys[side].iter().filter(|it| it.0 == rule && it.1.kind == "Node").count();
    let mut changes = Vec::new();
    for (side, findings) in all.into_iter().enumerate() {
        let risen = AuditRule::ALL.iter().filter(|rule| of_nodes(**rule, side) > of_nodes(**rule, 1 - side));
        let risen = Vec::from_iter(risen.copied());
        let is_own = |it: &Finding| {
            !keys[1 - side].contains(&(it.rule, it.subject.clone()))
                && (it.subject.kind != "Node" || risen.contains(&it.rule))
        };
        changes.extend(findings.into_iter().filter(is_own).map(|finding| (finding, side == 0)));
    }
    Ok(changes)
}

fn zones(worlds: [&World; 2], runtime: &Runtime) -> Result<BTreeMap<Text, [Option<Loss>; 2]>> {
    let test = Test { by: names::ZONE, removes: false, is_lenient: false };
    let mut zones = BTreeMap::<Text, [Option<Loss>; 2]>::new();
    for (side, world) in worlds.into_iter().enumerate() {
        if domains(&world.snapshot, &test.by).is_ok_and(|zones| zones.len() > 1) {
            for loss in survive(world, &test, runtime)? {
                let zone = zones.entry(loss.domain.clone()).or_default();
                zone[side] = Some(loss);
            }
        }
    }
    Ok(zones)
}
