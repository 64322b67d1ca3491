//! Fields that bear on placement, and were misspelt or put at the wrong depth. Kubernetes would drop them too.

use super::syntax::Value;
use super::words::{PREFERRED, REQUIRED};

/// The candidate that `word` is most likely a slip for.
pub fn likely<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let plain = |text: &str| text.replace(['_', '-'], "").to_lowercase();
    let (word, allowed) = (plain(word), 1 + word.len().min(24) / 8);
    let near = candidates.into_iter().filter(|candidate| candidate.len().abs_diff(word.len()) <= 2 * allowed + 2);
    let distances = near.map(|candidate| (strsim::osa_distance(&word, &plain(candidate)), candidate));
    distances.filter(|(distance, _)| *distance <= allowed).min().map(|(_, candidate)| candidate)
}

/// A map's fields that podfit reads, each with what is inside it, and the others that it may have.
pub struct Shape {
    read: &'static [(&'static str, Option<&'static Shape>)],
    others: &'static [&'static str],
    /// It has no fields but these, so any other is a slip.
    is_closed: bool,
}

const fn closed(read: &'static [(&'static str, Option<&'static Shape>)], others: &'static [&'static str]) -> Shape {
    Shape { read, others, is_closed: true }
}

const fn open(read: &'static [(&'static str, Option<&'static Shape>)], others: &'static [&'static str]) -> Shape {
    Shape { read, others, is_closed: false }
}

const SELECTOR: Shape = closed(&[("matchLabels", None), ("matchExpressions", Some(&REQUIREMENT))], &[]);
const REQUIREMENT: Shape = closed(&[("key", None), ("operator", None), ("values", None)], &[]);
const NODE_TERM: Shape = closed(&[("matchExpressions", Some(&REQUIREMENT)), ("matchFields", Some(&REQUIREMENT))], &[]);
const NODE_AFFINITY: Shape = closed(
    &[
        (REQUIRED, Some(&closed(&[("nodeSelectorTerms", Some(&NODE_TERM))], &[]))),
        (PREFERRED, Some(&closed(&[("weight", None), ("preference", Some(&NODE_TERM))], &[]))),
    ],
    &[],
);
const POD_TERM: Shape = closed(
    &[
        ("labelSelector", Some(&SELECTOR)),
        ("namespaceSelector", Some(&SELECTOR)),
        ("namespaces", None),
        ("topologyKey", None),
        ("matchLabelKeys", None),
        ("mismatchLabelKeys", None),
    ],
    &[],
);
const POD_TERMS: Shape = closed(
    &[
        (REQUIRED, Some(&POD_TERM)),
        (PREFERRED, Some(&closed(&[("weight", None), ("podAffinityTerm", Some(&POD_TERM))], &[]))),
    ],
    &[],
);
const AFFINITY: Shape = closed(
    &[("nodeAffinity", Some(&NODE_AFFINITY)), ("podAffinity", Some(&POD_TERMS)), ("podAntiAffinity", Some(&POD_TERMS))],
    &[],
);
const SPREAD: Shape = closed(
    &[
        ("maxSkew", None),
        ("topologyKey", None),
        ("whenUnsatisfiable", None),
        ("labelSelector", Some(&SELECTOR)),
        ("minDomains", None),
        ("nodeAffinityPolicy", None),
        ("nodeTaintsPolicy", None),
        ("matchLabelKeys", None),
    ],
    &[],
);
const TOLERATION: Shape =
    closed(&[("key", None), ("operator", None), ("value", None), ("effect", None), ("tolerationSeconds", None)], &[]);
const RESOURCES: Shape = closed(&[("requests", None), ("limits", None)], &["claims"]);
const CONTAINER: Shape = open(
    &[("name", None), ("image", None), ("resources", Some(&RESOURCES)), ("ports", None), ("restartPolicy", None)],
    &["args", "command", "env", "envFrom", "imagePullPolicy", "resizePolicy", "volumeMounts"],
);
const POD_SPEC: Shape = open(
    &[
        ("containers", Some(&CONTAINER)),
        ("initContainers", Some(&CONTAINER)),
        ("affinity", Some(&AFFINITY)),
        ("nodeSelector", None),
        ("nodeName", None),
        ("tolerations", Some(&TOLERATION)),
        ("topologySpreadConstraints", Some(&SPREAD)),
        ("priority", None),
        ("priorityClassName", None),
        ("preemptionPolicy", None),
        ("runtimeClassName", None),
        ("schedulerName", None),
        ("schedulingGates", None),
        ("hostNetwork", None),
        ("overhead", None),
        ("resources", Some(&RESOURCES)),
        ("volumes", None),
    ],
    &["hostname", "resourceClaims", "restartPolicy", "securityContext", "serviceAccountName"],
);
const METADATA: Shape = open(
    &[("name", None), ("namespace", None), ("labels", None)],
    &["annotations", "creationTimestamp", "generateName", "ownerReferences", "resourceVersion"],
);
pub const POD: Shape =
    open(&[("metadata", Some(&METADATA)), ("spec", Some(&POD_SPEC))], &["apiVersion", "kind", "status"]);
const WORKLOAD_SPEC: Shape = open(
    &[
        ("replicas", None),
        ("parallelism", None),
        ("completions", None),
        ("selector", None),
        ("strategy", None),
        ("updateStrategy", None),
        ("podManagementPolicy", None),
        ("volumeClaimTemplates", None),
        ("template", Some(&POD)),
    ],
    &["completionMode"],
);
const JOB_TEMPLATE: Shape = open(&[("metadata", None), ("spec", Some(&WORKLOAD_SPEC))], &[]);
pub const WORKLOAD: Shape = open(&[("metadata", Some(&METADATA)), ("spec", Some(&WORKLOAD_SPEC))], POD.others);
pub const CRON_JOB: Shape =
    open(&[("spec", Some(&open(&[("jobTemplate", Some(&JOB_TEMPLATE))], &["schedule"])))], POD.others);
pub const NODE: Shape = open(
    &[
        ("metadata", Some(&METADATA)),
        ("spec", Some(&open(&[("taints", None), ("unschedulable", None)], &[]))),
        ("status", Some(&open(&[("allocatable", None), ("capacity", None)], &["conditions", "images"]))),
    ],
    POD.others,
);

/// Fields that are often put at the wrong depth, and where each belongs.
const HOMES: [(&[&str], &str); 4] = [
    (
        &["affinity", "nodeSelector", "tolerations", "topologySpreadConstraints", "priorityClassName", "schedulerName"],
        "in the pod's spec, beside containers",
    ),
    (&["nodeAffinity", "podAffinity", "podAntiAffinity"], "under affinity"),
    (&["requests", "limits"], "under a container's resources"),
    (&["resources"], "in a container"),
];

impl Shape {
    /// Reports each stray field in or below `value`, with advice.
    pub fn check<'a>(&self, value: Value<'a>, report: &mut impl FnMut(Value<'a>, &str, String)) {
        if value.is_list() {
            return value.items().for_each(|item| self.check(item, report));
        }
        for (key, inner) in value.is_map().then(|| value.entries()).into_iter().flatten() {
            match self.read.iter().find(|(name, _)| *name == key) {
                Some((_, shape)) => shape.iter().for_each(|shape| shape.check(inner, report)),
                None if self.others.contains(&key) => {}
                None => self.advice(key).into_iter().for_each(|advice| report(inner, key, advice)),
            }
        }
    }

    fn advice(&self, key: &str) -> Option<String> {
        let names = || self.read.iter().map(|(name, _)| *name);
        if let Some((_, home)) = HOMES.iter().find(|(fields, _)| fields.contains(&key)) {
            return Some(format!("it belongs {home}"));
        }
        let meant = likely(key, names()).map(|name| format!("did you mean {name}?"));
        meant.or_else(|| self.is_closed.then(|| format!("expected {}", names().collect::<Vec<_>>().join(", "))))
    }
}
