//! Keeping one workload for each group of a resource's pods.

use std::sync::Arc;

use ahash::AHashMap;

use super::adopt::{self, Live};
use super::carry;
use crate::cluster::Draft;
use crate::control::backlog::{Applied, Backlog};
use crate::control::owners::replicas_of;
use crate::control::revision;
use crate::error::{Result, Warnings};
use crate::input::kinds::Group;
use crate::model::*;

pub(in crate::control) struct Operator<'a> {
    pub draft: &'a mut Draft,
    pub backlog: &'a mut Backlog,
    pub warnings: &'a mut Warnings,
    /// Writes a workload, as its own controller then finds it.
    pub write: fn(&mut Draft, &mut Backlog, Arc<Workload>),
}

/// Why a resource is looked at.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Occasion {
    /// It came from a dump, so its operator has acted on it.
    Live,
    Written,
    /// Something else that bears on its pods may have changed.
    Resync,
}

impl Operator<'_> {
    pub(super) fn keep(
        &mut self,
        resource: &Resource,
        groups: Vec<Group>,
        occasion: Occasion,
        place: Option<Applied>,
    ) -> Result<()> {
        let owned = self.draft.children_of::<Workload>(&resource.namespace, &resource.name);
        let owned = owned.filter(|it| it.owner.as_ref().is_some_and(|owner| owner.kind == resource.kind));
        let mut earlier = AHashMap::from_iter(owned.filter_map(|it| Some((it.operated.as_ref()?.group, it.clone()))));
        let mut kept = Vec::new();
        for (at, mut group) in groups.into_iter().enumerate() {
            let own = earlier.remove(&operated(&group.workload).group);
            if self.borrow_template(resource, &mut group, occasion) {
                let key = self.keep_group(resource, &group, own, occasion);
                place.iter().for_each(|place| self.backlog.restore(&key, &place.followed_by(at)));
                kept.push(key);
            }
        }
        let mut gone =
            Vec::from_iter(earlier.into_values().filter(|it| it.replicas != Some(0) && !kept.contains(&it.key)));
        gone.sort_by(|a, b| a.key.cmp(&b.key));
        gone.iter().for_each(|workload| self.scale_to_zero(workload));
        Ok(())
    }

    fn scale_to_zero(&mut self, workload: &Workload) {
        (self.write)(self.draft, self.backlog, Arc::new(Workload { replicas: Some(0), ..workload.clone() }));
    }

    /// Gives a group the template of the Deployment that it refers to. False if the cluster lacks that.
    fn borrow_template(&mut self, resource: &Resource, group: &mut Group, occasion: Occasion) -> bool {
        let Some((name, is_scaled_down)) = &group.workload_ref else { return true };
        let Some(lender) = self.draft.find_workload(&resource.namespace, WorkloadKind::Deployment, name).cloned()
        else {
            self.warnings.raise("partly-modelled", name, || {
                format!(
                    "{resource}: the input lacks the Deployment {name} that has its template, so no new pod is counted"
                )
            });
            return false;
        };
        let before = self.backlog.get(&lender.key).and_then(|entry| entry.earlier.as_ref());
        let template = &before.filter(|_| occasion == Occasion::Live).unwrap_or(&lender).template;
        let workload = &mut group.workload;
        (workload.selector, workload.template) = (lender.selector.clone(), template.clone());
        let own = Arc::make_mut(workload.operated.get_or_insert_default());
        (own.described, own.settings) = (template.clone(), Vec::from_iter(template.digest().map(|it| it.0 as u32)));
        group.stated = PodTemplate::clone(template);
        if *is_scaled_down && !resource.exists && lender.replicas != Some(0) {
            self.scale_to_zero(&lender);
        }
        true
    }

    fn keep_group(
        &mut self,
        resource: &Resource,
        group: &Group,
        own: Option<Arc<Workload>>,
        occasion: Occasion,
    ) -> WorkloadKey {
        let Some(Live { workload: current, before }) =
            adopt::live_workload(self.draft, self.backlog, resource, group, own)
        else {
            return self.create(resource, group);
        };
        let mut next = with_description(&current, group);
        let is_applied = match occasion {
            Occasion::Live => !current.exists,
            Occasion::Written => true,
            Occasion::Resync => before.is_some(),
        };
        if !is_applied {
            self.draft.store(Arc::new(next));
            return current.key.clone();
        }
        if before.is_none() && current.exists {
            self.warnings.raise("missing-resource", &resource.kind, || {
                format!(
                    "the input has the live pods of {resource}, and not the resource as it is now: a setting that the \
                     new version drops, or that placement does not read, rolls nothing"
                )
            });
        }
        if let Some(template) = carry::changed_template(&current.template, before.as_deref(), group) {
            let revision = revision::salted(&template, operated(&next).settings.iter().map(|it| u64::from(*it)).sum());
            let labels = template.labels.with([(group.revision_label.clone(), revision)]);
            next.template = Arc::new(PodTemplate { labels, ..template });
        }
        if occasion != Occasion::Resync {
            let at_least = group.min_replicas.map(|least| least.max(replicas_of(self.draft, &current)));
            next.replicas = group.workload.replicas.or(at_least).or(current.replicas);
            follow_spec(&mut next, &group.workload);
        }
        if next != *current {
            (self.write)(self.draft, self.backlog, Arc::new(next));
        }
        current.key.clone()
    }

    fn create(&mut self, resource: &Resource, group: &Group) -> WorkloadKey {
        if let Some(assumed) = &group.assumes {
            self.warnings.raise("operator-defaults", assumed, || {
                format!("{resource} has no live pods to go by, so podfit assumes {assumed}")
            });
        }
        let key = adopt::free_key(self.draft, resource, group);
        let replicas = group.workload.replicas.or(group.min_replicas);
        let workload = Workload { key: key.clone(), exists: resource.exists, replicas, ..group.workload.clone() };
        (self.write)(self.draft, self.backlog, Arc::new(workload));
        key
    }
}

fn operated(workload: &Workload) -> &Operated {
    workload.operated.as_deref().expect("a group's workload is operated")
}

/// The workload as the group's, with the same pods.
fn with_description(current: &Workload, group: &Group) -> Workload {
    let ordinals = current.operated.as_ref().map(|it| it.ordinals.clone()).unwrap_or_default();
    let operated = Some(Arc::new(Operated { ordinals, ..operated(&group.workload).clone() }));
    let mut next = Workload { owner: group.workload.owner.clone(), ..current.clone() };
    next.operated = operated;
    match (&mut next.details, &group.workload.details) {
        // An operator that sets OnDelete deletes the pods itself.
        (WorkloadDetails::StatefulSet(own), WorkloadDetails::StatefulSet(described)) => {
            own.on_delete = described.on_delete
        }
        (WorkloadDetails::Deployment(own), WorkloadDetails::Deployment(described)) => own.rolling = described.rolling,
        _ => {}
    }
    next
}

/// Takes over what a new version says besides the template and the replicas.
fn follow_spec(next: &mut Workload, described: &Workload) {
    next.min_ready_seconds = described.min_ready_seconds;
    match (&mut next.details, &described.details) {
        (WorkloadDetails::StatefulSet(own), WorkloadDetails::StatefulSet(described)) => {
            (own.partition, own.max_unavailable) = (described.partition, described.max_unavailable);
            if !next.exists {
                own.claim_templates = described.claim_templates.clone();
            }
        }
        (WorkloadDetails::Deployment(own), WorkloadDetails::Deployment(described)) => own.paused = described.paused,
        (WorkloadDetails::Job(own), WorkloadDetails::Job(described)) => own.completions = described.completions,
        _ => {}
    }
}
