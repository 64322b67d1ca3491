//! PriorityClasses and RuntimeClasses.
//!
//! Each function changes the rules as far as it can before it objects, because a running pod is never refused.

use crate::cluster::Snapshot;
use crate::error::Warnings;
use crate::model::{
    Effect, Key, PodRules, PreemptionPolicy, PriorityClass, RuntimeClass, Text, Toleration, TolerationOperator,
};

/// How a pod arrives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Mode {
    /// It asks to be created.
    New,
    /// It is written as already on a node. It gets its defaults and classes, and nothing refuses it.
    Running,
}

pub(super) const STRAY_OVERHEAD: &str =
    "pod rejected: Pod Overhead set without corresponding RuntimeClass defined Overhead";

const BUILT_IN: [(&str, i32); 2] =
    [("system-cluster-critical", 2_000_000_000), ("system-node-critical", 2_000_001_000)];

/// The value and preemption policy of the class called `name`.
pub(super) fn priority_class(snapshot: &Snapshot, name: &Text) -> Option<(i32, PreemptionPolicy)> {
    let built_in = BUILT_IN.iter().find(|(known, _)| name == known);
    (built_in.map(|(_, value)| (*value, PreemptionPolicy::default()))).or_else(|| {
        snapshot.get::<PriorityClass>(&Key::global(name)).map(|class| (class.value, class.preemption_policy))
    })
}

pub(super) fn apply_priority(
    snapshot: &Snapshot,
    rules: &mut PodRules,
    mode: Mode,
    warnings: &mut Warnings,
) -> Result<(), String> {
    if rules.priority_class.is_none() {
        let defaults = snapshot.all::<PriorityClass>().filter(|class| class.global_default);
        rules.priority_class = defaults.min_by_key(|class| class.value).map(|class| class.name.clone());
    }
    let (value, policy) = match &rules.priority_class {
        None => (0, PreemptionPolicy::default()),
        Some(name) => priority_class(snapshot, name).ok_or_else(|| {
            if mode == Mode::Running && rules.priority.is_none() {
                warnings.raise("missing-priority-class", name, || {
                    format!("the input lacks PriorityClass {name}, so running pods that name it have priority 0")
                });
            }
            format!("no PriorityClass with name {name} was found")
        })?,
    };
    let (given_value, given_policy) =
        (*rules.priority.get_or_insert(value), *rules.preemption_policy.get_or_insert(policy));
    let clash = |what: String, computed: String| {
        Err(format!(
            "the {what} must not be provided in pod spec; \
             priority admission controller computed {computed} from the given PriorityClass name"
        ))
    };
    if given_value != value {
        return clash(format!("integer value of priority ({given_value})"), value.to_string());
    }
    if given_policy != policy {
        return clash(format!("string value of PreemptionPolicy ({given_policy:?})"), format!("{policy:?}"));
    }
    Ok(())
}

pub(super) fn apply_runtime(
    snapshot: &Snapshot,
    rules: &mut PodRules,
    mode: Mode,
    warnings: &mut Warnings,
) -> Result<(), String> {
    let Some(name) = &rules.runtime_class else { return Ok(()) };
    let Some(class) = snapshot.get::<RuntimeClass>(&Key::global(name)) else {
        if mode == Mode::Running && rules.overhead.is_empty() {
            warnings.raise("missing-runtime-class", name, || {
                format!("the input lacks RuntimeClass {name}, so running pods that name it have no overhead")
            });
        }
        return Err(format!("pod rejected: RuntimeClass \"{name}\" not found"));
    };
    if rules.overhead.is_empty() {
        rules.overhead = class.overhead.clone();
    } else if !class.overhead.is_empty() && rules.overhead != class.overhead {
        return Err("pod rejected: Pod's Overhead doesn't match RuntimeClass's defined Overhead".to_owned());
    }
    for (key, value) in class.node_selector.iter() {
        if let Some(own) = rules.node_selector.get(key).filter(|own| *own != value) {
            return Err(format!(
                "conflict: runtimeClass.scheduling.nodeSelector[{key}] = {value}; pod.spec.nodeSelector[{key}] = {own}"
            ));
        }
    }
    if !class.node_selector.is_empty() || !class.tolerations.is_empty() {
        rules.node_selector = rules.node_selector.with(class.node_selector.entries().iter().cloned());
        rules.tolerations = without_redundant(&[&rules.tolerations[..], &class.tolerations].concat()).into();
    }
    Ok(())
}

pub(super) fn has_stray_overhead(snapshot: &Snapshot, rules: &PodRules) -> bool {
    let class = || snapshot.get::<RuntimeClass>(&Key::global(rules.runtime_class.as_ref()?));
    !rules.overhead.is_empty() && class().is_none_or(|class| class.overhead.is_empty())
}

pub(super) fn without_redundant(all: &[Toleration]) -> Vec<Toleration> {
    let mut kept: Vec<Toleration> = Vec::new();
    for (index, toleration) in all.iter().enumerate() {
        let later = all[index + 1..].iter().filter(|later| *later != toleration);
        if !kept.iter().chain(later).any(|other| covers(other, toleration)) {
            kept.push(toleration.clone());
        }
    }
    kept
}

/// Whether `broad` tolerates all that `narrow` does, for at least as long.
pub(super) fn covers(broad: &Toleration, narrow: &Toleration) -> bool {
    let any_value = broad.operator == TolerationOperator::Exists;
    let outlasts = broad.seconds.is_none_or(|most| narrow.seconds.is_some_and(|seconds| seconds <= most));
    (broad.key == narrow.key || broad.key.is_empty() && any_value)
        && (broad.effect.is_none() || broad.effect == narrow.effect)
        && (broad.effect != Some(Effect::NoExecute) || outlasts)
        && (any_value || narrow.operator == broad.operator && broad.value == narrow.value)
}
