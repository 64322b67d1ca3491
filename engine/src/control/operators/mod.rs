//! What operators do: each group of a custom resource's pods becomes a workload that the other controllers run.
//!
//! If the cluster has the pods or their workload already, those are taken over, and only what a later version of the
//! resource changes is carried over to them.

mod adopt;
mod carry;
mod group;

use std::collections::BTreeSet;
use std::sync::Arc;

use ahash::{AHashMap, AHashSet};

use super::backlog::Applied;
use crate::cluster::Snapshot;
use crate::error::Result;
use crate::input::kinds::{Expander, Held};
use crate::model::*;
use group::Occasion;
pub(super) use group::Operator;

/// A resource with its place in the input.
type Arrival = (Arc<Resource>, Applied);

impl Operator<'_> {
    /// Takes in resources. Returns the other objects that are to be applied for them.
    pub fn run(&mut self, arrivals: Vec<Arrival>, has_live_pods: bool) -> Result<Vec<Object>> {
        let (mut objects, mut is_current) = (Vec::new(), AHashSet::new());
        let has_arrivals = !arrivals.is_empty();
        self.warn_of_lost_descriptions(&arrivals);
        // Live resources go first and together, so that each sees the others as they were before a release.
        for (occasion, round) in rounds(arrivals) {
            let mut held = Vec::new();
            for (resource, place) in round {
                let resources = Arc::make_mut(&mut self.backlog.resources);
                held.extend(resources.put(resource, self.warnings)?.map(|it| (it, Some(place))));
            }
            if !held.is_empty() {
                is_current = held.iter().map(|(it, _)| it.key.clone()).collect();
            }
            self.reconcile(held, occasion, &mut objects)?;
        }
        let may_differ = |it: &&Held| {
            self.backlog.borrowers.contains(&it.key)
                || !is_current.contains(&it.key) && (has_live_pods || has_arrivals && it.has_relations())
        };
        let stale = self.backlog.resources.all().filter(may_differ).map(|it| (it.clone(), None)).collect();
        self.reconcile(stale, Occasion::Resync, &mut objects)?;
        Ok(objects)
    }

    /// A saved file keeps what a description made, and not the description.
    fn warn_of_lost_descriptions(&mut self, arrivals: &[Arrival]) {
        let custom = arrivals.iter().map(|(resource, _)| resource).filter(|it| it.json.is_some());
        let mut operated = None;
        for resource in custom.filter(|it| !self.backlog.resources.describes(it)) {
            let operated = operated.get_or_insert_with(|| {
                let owners =
                    self.draft.workloads().filter(|it| it.operated.is_some()).filter_map(|it| it.owner.as_deref());
                BTreeSet::from_iter(owners.filter_map(|it| Some((it.kind.as_str(), it.api_version.split_once('/')?.0))))
            });
            let Resource { file, line, kind, name, .. } = &**resource;
            if operated.contains(&(kind.as_str(), resource.group())) {
                self.warnings.raise("unknown-kind", &format!("{kind}.{}", resource.group()), || {
                    format!("{file}:{line}: {kind} {name} is passed over, though the saved cluster has pods of that kind; give --kinds again")
                });
            }
        }
    }

    fn reconcile(
        &mut self,
        resources: Vec<(Held, Option<Applied>)>,
        occasion: Occasion,
        objects: &mut Vec<Object>,
    ) -> Result<()> {
        if resources.is_empty() {
            return Ok(());
        }
        let all = self.backlog.resources.clone();
        let mut expander = Expander::new(&all);
        for (held, place) in resources {
            let expansion = expander.expand(&held, self.warnings)?;
            if expansion.groups.iter().any(|group| group.workload_ref.is_some()) {
                self.backlog.borrowers.insert(held.key.clone());
            }
            self.keep(&held.resource, expansion.groups, occasion, place)?;
            let is_news = |it: &Object| occasion == Occasion::Written || !is_present(self.draft, it);
            objects.extend(expansion.objects.into_iter().filter(is_news));
        }
        Ok(())
    }
}

/// The live resources, and then the written ones that no live one follows.
fn rounds(arrivals: Vec<Arrival>) -> [(Occasion, Vec<Arrival>); 2] {
    let identity = |it: &Resource| [&it.api_version, &it.kind, &it.namespace, &it.name].map(Text::clone);
    let (mut live, mut written) = (Vec::new(), Vec::new());
    let mut last_live = AHashMap::new();
    for (at, arrival) in arrivals.into_iter().enumerate() {
        if arrival.0.exists {
            last_live.extend(arrival.0.json.is_some().then(|| (identity(&arrival.0), at)));
            live.push(arrival);
        } else {
            written.push((at, arrival));
        }
    }
    written.retain(|(at, (resource, _))| last_live.get(&identity(resource)).is_none_or(|last| last < at));
    [(Occasion::Live, live), (Occasion::Written, written.into_iter().map(|(_, arrival)| arrival).collect())]
}

fn is_present(snapshot: &Snapshot, object: &Object) -> bool {
    match object {
        Object::Budget(it) => snapshot.find::<Budget>(&it.namespace, &it.name).is_some(),
        Object::Autoscaler(it) => snapshot.find::<Autoscaler>(&it.namespace, &it.name).is_some(),
        Object::Claim(it) => snapshot.find::<Claim>(&it.namespace, &it.name).is_some(),
        _ => false,
    }
}

/// The autoscalers that target a custom resource, pointed at the workload that stands for its pods.
pub(super) fn retargeted(snapshot: &Snapshot) -> Vec<Object> {
    let retarget = |autoscaler: &Arc<Autoscaler>| {
        let is_target = |it: &&Arc<Workload>| {
            it.operated.as_ref().is_some_and(|operated| operated.is_scale_target)
                && it.owner.as_ref().is_some_and(|owner| owner.kind == autoscaler.target_kind)
        };
        let key = &snapshot.children_of(&autoscaler.namespace, &autoscaler.target_name).find(is_target)?.key;
        let (target_kind, target_name) = (key.kind.name(), key.name.clone());
        Some(Object::Autoscaler(Arc::new(Autoscaler { target_kind, target_name, ..Autoscaler::clone(autoscaler) })))
    };
    let is_custom = |it: &&Arc<Autoscaler>| WorkloadKind::from_name(&it.target_kind).is_none();
    snapshot.all().filter(is_custom).filter_map(retarget).collect()
}
