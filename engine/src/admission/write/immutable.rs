//! The updates that the API server refuses, in its words.

use serde_json::Value;

use super::stored::{FIXED_IN_CLASSES, Stored};
use crate::input;
use crate::input::schema::{self, Field};
use crate::model::*;

const MUTABLE_IN_STATEFUL_SET: [&str; 7] = [
    "replicas",
    "ordinals",
    "template",
    "updateStrategy",
    "revisionHistoryLimit",
    "persistentVolumeClaimRetentionPolicy",
    "minReadySeconds",
];
const FIXED_IN_JOB: [&str; 4] = ["podFailurePolicy", "backoffLimitPerIndex", "successPolicy", "managedBy"];
/// What a Job that has never started may change of its template.
const DIRECTIVES: [&str; 5] =
    ["/metadata", "/spec/nodeSelector", "/spec/affinity/nodeAffinity", "/spec/tolerations", "/spec/schedulingGates"];

const POD: &str = "spec: Forbidden: pod updates may not change fields other than `spec.containers[*].image`,\
    `spec.initContainers[*].image`,`spec.activeDeadlineSeconds`,`spec.tolerations` (only additions to existing \
    tolerations),`spec.terminationGracePeriodSeconds` (allow it to be set to 1 if it was previously negative)";
const CLAIM: &str = "spec: Forbidden: spec is immutable after creation except resources.requests and \
    volumeAttributesClassName for bound claims";

fn immutable(path: &str, value: &Value) -> String {
    format!("{path}: Invalid value: {value}: field is immutable")
}

/// `text` is that of `later`. Only what cannot hold a secret is quoted from it.
pub fn of_workload(earlier: &Workload, stored: &Stored, later: &Workload, text: &Value) -> Vec<String> {
    use WorkloadKind::*;
    let (old, new, mut faults) = (&stored.text["spec"], &text["spec"], Vec::new());
    let schema = Field::of_kind(&later.key.kind.name()).get("spec");
    let differs = |name: &str| {
        let digest = |spec: &Value| input::digest(&spec[name], schema.get(name));
        earlier.manifest.is_some() && digest(old) != digest(new)
    };
    let is_reselected = earlier.selector != later.selector && !later.selector.is_empty();
    let names_the_selector = match later.key.kind {
        Deployment | ReplicaSet | DaemonSet | Job => true,
        // A StatefulSet's is refused in other words, below.
        StatefulSet | ReplicationController | CronJob => false,
    };
    if is_reselected && names_the_selector {
        faults.push(immutable("spec.selector", &new["selector"]));
    }
    match (&earlier.details, &later.details) {
        (_, WorkloadDetails::Deployment(it))
            if it.rolling.is_none() && new["strategy"]["rollingUpdate"].is_object() =>
        {
            let why = "may not be specified when strategy `type` is 'Recreate'";
            faults.push(format!("spec.strategy.rollingUpdate: Forbidden: {why}"));
        }
        (WorkloadDetails::StatefulSet(was), WorkloadDetails::StatefulSet(is)) => {
            let rolling = &new["updateStrategy"]["rollingUpdate"];
            if is.on_delete && rolling.is_object() {
                let why = "only allowed for updateStrategy 'RollingUpdate'";
                faults.push(format!("spec.updateStrategy.rollingUpdate: Invalid value: {rolling}: {why}"));
            }
            let mut fields = ["serviceName", "volumeClaimTemplates"].into_iter();
            if is_reselected || was.parallel != is.parallel || fields.any(differs) {
                let (last, rest) = MUTABLE_IN_STATEFUL_SET.split_last().expect("there are seven");
                let why = format!("other than '{}' and '{last}' are forbidden", rest.join("', '"));
                faults.push(format!("spec: Forbidden: updates to statefulset spec for fields {why}"));
            }
        }
        (WorkloadDetails::Job(was), WorkloadDetails::Job(is)) if later.key.kind == Job => {
            let completions = |job: &JobDetails, of: &Workload| job.completions.or(of.replicas.is_none().then_some(1));
            let is_elastic = is.indexed && is.completions == later.replicas;
            if completions(was, earlier) != completions(is, later) && !is_elastic {
                faults.push(format!(
                    "spec.completions: Invalid value: {}: field is immutable",
                    Value::from(is.completions)
                ));
            }
            let is_unstarted = was.suspended && was.status.succeeded == 0;
            if !has_same_job_template(earlier, stored, later, text, is_unstarted) {
                faults.push("spec.template: Invalid value: {…}: field is immutable".into());
            }
            let changed = FIXED_IN_JOB.into_iter().filter(|name| differs(name));
            let changed = (was.indexed != is.indexed).then_some("completionMode").into_iter().chain(changed);
            faults.extend(changed.map(|name| immutable(&format!("spec.{name}"), &new[name])));
        }
        _ => {}
    }
    faults
}

fn has_same_job_template(
    earlier: &Workload,
    stored: &Stored,
    later: &Workload,
    text: &Value,
    is_unstarted: bool,
) -> bool {
    let (was, is) = (&earlier.template, &later.template);
    let fixed = |text: &Value| {
        let mut template = text["spec"]["template"].clone();
        DIRECTIVES.iter().for_each(|path| template.pointer_mut(path).into_iter().for_each(|it| *it = Value::Null));
        let affinity = template
            .pointer_mut("/spec/affinity")
            .filter(|it| it["podAffinity"].is_null() && it["podAntiAffinity"].is_null());
        affinity.into_iter().for_each(|it| *it = Value::Null);
        input::digest(&template, &schema::TEMPLATE)
    };
    match was.digest().zip(is.digest()) {
        _ if was.spec.containers != is.spec.containers => false,
        _ if is_unstarted => !stored.is_whole || fixed(&stored.text) == fixed(text),
        Some((first, second)) => first == second && was.labels == is.labels,
        None => was.spec.volumes == is.spec.volumes,
    }
}

/// `earlier` has been through admission, so only what `later` states is compared.
pub fn of_pod(earlier: &PodTemplate, later: &PodTemplate) -> Vec<String> {
    let (was, is) = (&*earlier.spec.rules, &*later.spec.rules);
    let has = |held: &ResourceList, stated: &ResourceList| stated.iter().all(|(name, it)| held.get(name) == Some(it));
    let is_there = |it: &Container| {
        let same = earlier.spec.containers.iter().find(|held| held.name == it.name);
        same.is_some_and(|held| {
            held.role == it.role && has(&held.requests, &it.requests) && has(&held.limits, &it.limits)
        })
    };
    let is_same = earlier.digest().zip(later.digest()).is_none_or(|(first, second)| first == second)
        && later.spec.containers.iter().all(is_there)
        && later.spec.volumes.iter().all(|volume| earlier.spec.volumes.contains(volume))
        && (has(&was.pod_requests, &is.pod_requests) && has(&was.pod_limits, &is.pod_limits))
        && is.scheduling_gates.iter().all(|gate| was.scheduling_gates.contains(gate))
        && (is.priority_class.is_none() || is.priority_class == was.priority_class)
        && (was.host_network, &was.scheduler_name) == (is.host_network, &is.scheduler_name);
    // A gated pod may still be narrowed to some nodes.
    let is_redirected = was.scheduling_gates.is_empty()
        && (is.node_selector.iter().any(|(key, value)| was.node_selector.get(key) != Some(value))
            || is.node_affinity != was.node_affinity);
    Vec::from_iter((!is_same || is_redirected).then(|| POD.to_owned()))
}

pub fn of_claim(was: &Claim, is: &Claim) -> Vec<String> {
    let changes = |was: &Option<Text>, is: &Option<Text>| was.is_some() && is.is_some() && was != is;
    let is_bound = was.volume_name.is_some() || was.provisioned_in.is_some();
    let is_changed = changes(&was.class, &is.class)
        || changes(&was.volume_name, &is.volume_name)
        || (&was.access_modes, was.block, &was.selector) != (&is.access_modes, is.block, &is.selector)
        || (!is_bound && was.request != is.request);
    let shrinks = "spec.resources.requests.storage: Forbidden: field can not be less than status.capacity";
    Vec::from_iter(is_changed.then_some(CLAIM).or((is.request < was.request).then_some(shrinks)).map(str::to_owned))
}

/// Of any other kind. `texts` are the earlier and the later one, if both are known.
pub fn of_other(earlier: &Object, later: &Object, texts: Option<[&Value; 2]>) -> Vec<String> {
    let forbidden = |name: &str| format!("{name}: Forbidden: updates to {name} are forbidden.");
    let field = |path: &str| {
        let text = input::manifest_of(later);
        immutable(path, path.split('.').fold(&text, |value, name| &value[name]))
    };
    let mut faults = Vec::new();
    match (earlier, later) {
        (Object::PriorityClass(was), Object::PriorityClass(is)) => {
            faults.extend((was.value != is.value).then(|| "value: Forbidden: may not be changed in an update.".into()));
            faults.extend((was.preemption_policy != is.preemption_policy).then(|| field("preemptionPolicy")));
        }
        (Object::StorageClass(was), Object::StorageClass(is)) => {
            faults.extend((was.provisioner != is.provisioner).then(|| forbidden("provisioner")));
            faults.extend((was.delayed != is.delayed).then(|| field("volumeBindingMode")));
        }
        (Object::Quota(was), Object::Quota(is)) => {
            let bare = |quota: &Quota| {
                let scopes = quota.scopes.iter().filter(|it| it.operator == Operator::Exists);
                std::collections::BTreeSet::from_iter(scopes.map(|it| it.key.clone()))
            };
            let scopes = || Value::from_iter(bare(is).iter().map(Text::as_str));
            faults.extend((bare(was) != bare(is)).then(|| immutable("spec.scopes", &scopes())));
        }
        (Object::PersistentVolume(was), Object::PersistentVolume(is)) => {
            let is_moved =
                was.node_affinity.is_some() && is.node_affinity.is_some() && was.node_affinity != is.node_affinity;
            faults.extend(is_moved.then(|| field("spec.nodeAffinity")));
        }
        _ => {}
    }
    if let (Some([was, is]), Object::StorageClass(_) | Object::RuntimeClass(_)) = (texts, later) {
        let digest = |text: &Value, name: &str| input::digest(&text[name], Field::of_kind("").get(name));
        let changed = FIXED_IN_CLASSES.into_iter().filter(|name| digest(was, name) != digest(is, name));
        faults.extend(changed.map(|name| if name == "handler" { immutable(name, &is[name]) } else { forbidden(name) }));
    }
    faults
}
