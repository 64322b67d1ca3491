//! Carrying what a resource changes over to a template that may have come from live pods.

use std::collections::BTreeMap;

use crate::admission::defaulted;
use crate::input::kinds::Group;
use crate::model::*;

/// The template for the group's new pods, if its present ones are to be replaced.
///
/// Without the version `before`, all that the resource states is held against the `current` template.
pub fn changed_template(current: &PodTemplate, before: Option<&Operated>, group: &Group) -> Option<PodTemplate> {
    let after = group.workload.operated.as_deref()?;
    let (live, nothing) = (defaulted(current), PodTemplate::default());
    let alias = alias(&live, &group.stated, &after.described);
    let normal = |template: &PodTemplate| {
        let mut template = defaulted(template);
        let main = template.spec.containers_mut().iter_mut().find(|it| alias.is_some_and(|(own, _)| it.name == *own));
        main.into_iter().zip(alias).for_each(|(container, (_, name))| container.name = name.clone());
        template
    };
    let (described, stated) = (normal(&after.described), normal(&group.stated));
    let mut next = live.clone();
    let is_restarted = match before {
        Some(before) => {
            Change { from: &normal(&before.described), to: &described, described: &described }.apply(&mut next);
            let is_known = |setting| before.settings.binary_search(setting).is_ok();
            if before.is_defaulted { !after.settings.iter().all(is_known) } else { before.settings != after.settings }
        }
        None => {
            Change { from: &nothing, to: &contradicting(&stated, &live), described: &described }.apply(&mut next);
            false
        }
    };
    (is_restarted || next != live).then(|| {
        Change { from: &nothing, to: &stated, described: &described }.apply(&mut next);
        PodTemplate { details: described.details.or(next.details.clone()), ..next }
    })
}

/// If live pods have none of the described containers, the main one goes by another name there: both names.
fn alias<'a>(live: &'a PodTemplate, stated: &'a PodTemplate, described: &PodTemplate) -> Option<(&'a Text, &'a Text)> {
    let first = |it: &'a PodTemplate| it.spec.containers.iter().find(|it| it.role == ContainerRole::Regular);
    let (own, other) = (&first(stated)?.name, &first(live)?.name);
    (container(live, own).is_none() && container(described, other).is_none()).then_some((own, other))
}

/// Without the labels and the init containers that live pods lack, as those of an older operator may.
fn contradicting(stated: &PodTemplate, live: &PodTemplate) -> PodTemplate {
    let labels = stated.labels.entries().iter().filter(|(key, _)| live.labels.get(key).is_some());
    let counts = |it: &&Container| it.role != ContainerRole::Init || container(live, &it.name).is_some();
    let containers = stated.spec.containers.iter().filter(counts).cloned().collect();
    PodTemplate {
        labels: labels.cloned().collect(),
        spec: PodSpec { containers, ..stated.spec.clone() },
        ..stated.clone()
    }
}

fn container<'a>(template: &'a PodTemplate, name: &str) -> Option<&'a Container> {
    template.spec.containers.iter().find(|it| it.name == name)
}

/// Wherever `from` and `to` differ, a template gets what is `described`.
struct Change<'a, T> {
    from: &'a T,
    to: &'a T,
    described: &'a T,
}

impl<'a, T> Change<'a, T> {
    fn of<U>(&self, part: impl Fn(&'a T) -> &'a U) -> Change<'a, U> {
        Change { from: part(self.from), to: part(self.to), described: part(self.described) }
    }

    fn value(&self, live: &mut T)
    where
        T: Clone + PartialEq,
    {
        if self.from != self.to {
            live.clone_from(self.described);
        }
    }

    fn by_key<V: Clone + PartialEq>(&self, live: &T, entries: impl Fn(&T) -> BTreeMap<Text, V>) -> BTreeMap<Text, V> {
        let [from, to, described, mut live] = [self.from, self.to, self.described, live].map(entries);
        for key in from.keys().chain(to.keys()).filter(|key| from.get(*key) != to.get(*key)) {
            match described.get(key) {
                Some(value) => live.insert(key.clone(), value.clone()),
                None => live.remove(key),
            };
        }
        live
    }
}

impl<T: Clone + Eq> Change<'_, List<T>> {
    /// A list that has all the new items already keeps those that the operator or admission has added.
    fn list(&self, live: &mut List<T>) {
        let has_all = |list: &[T], items: &[T]| items.iter().all(|item| list.contains(item));
        if !has_all(self.to, self.from) || !has_all(live, self.to) {
            self.value(live);
        }
    }
}

impl Change<'_, Labels> {
    fn labels(&self, live: &mut Labels) {
        *live = self.by_key(live, |it| it.entries().iter().cloned().collect()).into_iter().collect();
    }
}

impl Change<'_, ResourceList> {
    fn amounts(&self, live: &mut ResourceList) {
        let entries = |it: &ResourceList| it.iter().map(|(name, amount)| (name.clone(), amount)).collect();
        *live = self.by_key(live, entries).into_iter().collect();
    }
}

impl Change<'_, PodTemplate> {
    fn apply(&self, live: &mut PodTemplate) {
        self.of(|it| &it.labels).labels(&mut live.labels);
        self.of(|it| &*it.spec.rules).rules(live.spec.rules_mut());
        live.spec.containers = self.containers(live).into();

        let by_name = |it: &PodTemplate| it.spec.volumes.iter().map(|it| (it.name.clone(), it.clone())).collect();
        let volumes = self.by_key(live, by_name);
        if volumes != by_name(live) {
            live.spec.volumes = volumes.into_values().collect();
        }
    }

    fn containers(&self, live: &PodTemplate) -> Vec<Container> {
        let is_dropped = |name| container(self.from, name).is_some() && container(self.to, name).is_none();
        let mut all = Vec::from_iter(live.spec.containers.iter().filter(|it| !is_dropped(&it.name)).cloned());
        let nothing = Container::default();
        for to in self.to.spec.containers.iter() {
            let (from, described) = (container(self.from, &to.name), container(self.described, &to.name).unwrap_or(to));
            let Some(live) = all.iter_mut().find(|it| it.name == to.name) else {
                all.extend(from.is_none().then(|| described.clone()));
                continue;
            };
            let change = Change { from: from.unwrap_or(&nothing), to, described };
            change.of(|it| &it.requests).amounts(&mut live.requests);
            change.of(|it| &it.limits).amounts(&mut live.limits);
            change.of(|it| &it.ports).value(&mut live.ports);
            // Where the operator picks the image, the container's name stands in for it.
            if described.image != described.name {
                change.of(|it| &it.image).value(&mut live.image);
            }
        }
        all.sort_by_key(|it| it.role == ContainerRole::Regular);
        all
    }
}

impl Change<'_, PodRules> {
    fn rules(&self, live: &mut PodRules) {
        macro_rules! carry {
            ($way:ident: $($($field:ident).+),+) => { $(self.of(|it| &it.$($field).+).$way(&mut live.$($field).+);)+ };
        }
        carry!(labels: node_selector);
        carry!(amounts: pod_requests, pod_limits);
        carry!(list: tolerations, spread, node_affinity.preferred, pod_affinity.required, pod_affinity.preferred);
        carry!(list: pod_anti_affinity.required, pod_anti_affinity.preferred);
        carry!(value: node_affinity.required, priority_class, runtime_class, scheduler_name, host_network);
        carry!(value: host_network_without_host_users, termination_grace_seconds, defects);
    }
}
