//! Pods that the filters can tell apart only by their requests, and which other pods can change their prospects.

use std::sync::Arc;

use ahash::{AHashMap, AHashSet};

use super::rooms::Rooms;
use crate::cluster::Snapshot;
use crate::model::*;

/// If a node has room for one pod of a class and still refuses it, it refuses them all.
pub struct Classes {
    /// For each class, its indexes among the pods given.
    pub members: Vec<Vec<u32>>,
    /// For each class, whether pods on other nodes bear on its fit.
    pub depends_on_others: Vec<bool>,
    /// Each class's hard selectors, under a label that they require, or `None`.
    watchers: AHashMap<Option<Label>, Vec<(usize, Selector)>>,
    /// The classes with each label that a hard selector reads, and under `None` all of them.
    bearers: AHashMap<Option<Label>, Vec<usize>>,
    with_volumes: Vec<usize>,
}

type Label = (Text, Text);

/// All that a filter reads of a pod, but for its containers' requests.
#[derive(PartialEq, Eq, Hash)]
struct Likeness<'a> {
    namespace: &'a Text,
    labels: Labels,
    rules: &'a PodRules,
    ports: Vec<&'a Port>,
    pinned_to: &'a Option<Text>,
    /// A claim can be named after its pod.
    with_volumes: Option<&'a PodName>,
    /// A larger pod may have to preempt the very pod that its affinity needs, where a smaller one would not.
    preempting_beside_others: Option<&'a [Container]>,
    /// A profile's default constraints select by a pod's owner and Services.
    spread_by_default: Option<(&'a Labels, &'a Option<Arc<Owner>>)>,
}

impl Classes {
    /// `snapshot` has the pods that stay throughout.
    pub fn new(snapshot: &Snapshot, pods: &[&Pod], rooms: &Rooms) -> Self {
        let everyone = || pods.iter().copied().chain(snapshot.pods().map(|(_, pod)| pod));
        let read_keys: AHashSet<&Text> = everyone().flat_map(|pod| keys_read(pod.rules())).collect();
        let is_anyone_repelled = everyone().any(|pod| !pod.rules().pod_anti_affinity.required.is_empty());
        let mut classes = Self {
            members: Vec::new(),
            depends_on_others: Vec::new(),
            watchers: AHashMap::new(),
            bearers: AHashMap::new(),
            with_volumes: Vec::new(),
        };
        let mut known = AHashMap::new();
        for (index, pod) in pods.iter().enumerate() {
            let class = known.entry(Likeness::of(snapshot, pod, &read_keys, rooms.reach_of(snapshot, pod).is_some()));
            let class = *class.or_insert_with_key(|likeness| classes.add(likeness, is_anyone_repelled));
            classes.members[class].push(index as u32);
        }
        classes
    }

    fn add(&mut self, likeness: &Likeness, is_anyone_repelled: bool) -> usize {
        let class = self.members.len();
        let by_default = likeness.spread_by_default.map(|_| Selector::default());
        let selectors: Vec<_> = hard_selectors(likeness.rules).cloned().chain(by_default).collect();
        self.members.push(Vec::new());
        self.depends_on_others.push(is_anyone_repelled || !selectors.is_empty() || likeness.with_volumes.is_some());
        for selector in selectors {
            for label in anchors(&selector) {
                self.watchers.entry(label).or_default().push((class, selector.clone()));
            }
        }
        for label in entries(&likeness.labels) {
            self.bearers.entry(label).or_default().push(class);
        }
        self.with_volumes.extend(likeness.with_volumes.map(|_| class));
        class
    }

    /// The classes that may fit somewhere new, room apart, because `pod` has taken a node or left one.
    pub fn affected_by(&self, pod: &Pod, has_left: bool) -> Vec<usize> {
        let watchers = entries(pod.labels()).filter_map(|label| self.watchers.get(&label)).flatten();
        let mut classes: Vec<_> =
            watchers.filter(|(_, selector)| selector.matches(pod.labels())).map(|(class, _)| *class).collect();
        if has_left {
            let repelled = pod.rules().pod_anti_affinity.required.iter().flat_map(|term| &term.selector);
            classes.extend(repelled.flat_map(anchors).filter_map(|label| self.bearers.get(&label)).flatten());
        }
        if has_left && !pod.spec().volumes.is_empty() {
            classes.extend(&self.with_volumes);
        }
        classes
    }
}

impl<'a> Likeness<'a> {
    fn of(snapshot: &Snapshot, pod: &'a Pod, read_keys: &AHashSet<&Text>, may_preempt: bool) -> Self {
        let profile = snapshot.scheduler_config().profile(&pod.rules().scheduler_name);
        let defaults = profile.and_then(|profile| profile.default_spread.as_deref()).unwrap_or_default();
        Self {
            namespace: pod.namespace(),
            labels: pod.labels().entries().iter().filter(|(key, _)| read_keys.contains(key)).cloned().collect(),
            rules: pod.rules(),
            ports: pod.spec().host_ports().collect(),
            pinned_to: &pod.pinned_to,
            with_volumes: (!pod.spec().volumes.is_empty()).then_some(&pod.name),
            preempting_beside_others: (may_preempt && !pod.rules().pod_affinity.required.is_empty())
                .then_some(&pod.spec().containers),
            spread_by_default: defaults.iter().any(|spread| spread.hard).then(|| (pod.labels(), &pod.template.owner)),
        }
    }
}

fn hard_selectors(rules: &PodRules) -> impl Iterator<Item = &Selector> {
    let terms = rules.pod_affinity.required.iter().chain(&rules.pod_anti_affinity.required);
    let spread = rules.spread.iter().filter(|constraint| constraint.hard);
    terms.flat_map(|term| &term.selector).chain(spread.flat_map(|constraint| &constraint.selector))
}

fn keys_read(rules: &PodRules) -> impl Iterator<Item = &Text> {
    let required = hard_selectors(rules).flat_map(|selector| &selector.requirements);
    required.map(|requirement| &requirement.key).chain(rules.spread.iter().flat_map(|spread| &spread.match_label_keys))
}

/// Index entries, of which a pod that the selector matches has at least one.
fn anchors(selector: &Selector) -> Vec<Option<Label>> {
    match selector.requirements.iter().find(|requirement| requirement.operator == Operator::In) {
        Some(one_of) => one_of.values.iter().map(|value| Some((one_of.key.clone(), value.clone()))).collect(),
        None => vec![None],
    }
}

fn entries(labels: &Labels) -> impl Iterator<Item = Option<Label>> {
    labels.entries().iter().cloned().map(Some).chain([None])
}
