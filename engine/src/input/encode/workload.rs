//! Workloads and Services.

use serde_json::{Value, json};

use super::values::*;
use super::{pod, storage};
use crate::input::time;
use crate::input::words::{EXIT_CODE_OPERATORS, FAILURE_ACTIONS, word_for};
use crate::model::*;

pub fn workload(workload: &Workload) -> Value {
    let (WorkloadKey { namespace, name, kind }, template) = (&workload.key, &workload.template);
    let mut metadata = object!({
        "name": name.as_str(),
        "namespace": namespace.as_str(),
        "uid": uid(workload.exists, &kind.name(), namespace, name),
        "creationTimestamp": workload.created.and_then(|it| time::format(it.get())),
        "ownerReferences": owners(namespace, workload.owner.as_deref()),
        "annotations": annotations(workload.lifetime.as_deref(), &template.spec.rules),
    });
    metadata["annotations"][names::OPERATED] = workload.operated.as_deref().map(operated).into();
    let saved = workload.manifest.as_ref().filter(|manifest| manifest.stage == Stage::Saved);
    metadata["annotations"][names::MANIFEST] = saved.map(|manifest| manifest.json.read()).into();
    let (mut spec, status) = match &workload.details {
        WorkloadDetails::Replicas(it) => {
            let keys = [names::DEPLOYMENT_REVISION, names::DESIRED_REPLICAS, names::MAX_REPLICAS];
            for (key, number) in keys.into_iter().zip([it.revision, it.desired_replicas, it.max_replicas]) {
                metadata["annotations"][key] = number.map(|number| number.to_string()).into();
            }
            (json!({}), Value::Null)
        }
        WorkloadDetails::Deployment(it) => {
            metadata["generation"] = it.is_unobserved.then_some(1).into();
            let status = object!({"observedGeneration": it.is_unobserved.then_some(0)});
            (object!({"strategy": strategy(it.rolling, "Recreate"), "paused": it.paused}), status)
        }
        WorkloadDetails::StatefulSet(it) => {
            let [update, current] = [&it.revision, &it.current_revision].map(Option::as_deref);
            (stateful_set(it), object!({"updateRevision": update, "currentRevision": current}))
        }
        WorkloadDetails::DaemonSet(it) => {
            metadata["annotations"][names::REVISION] = it.revision.as_deref().into();
            metadata["annotations"][names::TEMPLATE_GENERATION] = it.generation.as_deref().into();
            (object!({"updateStrategy": strategy(it.rolling, "OnDelete")}), Value::Null)
        }
        WorkloadDetails::Job(it) => job(it),
    };
    spec[if matches!(workload.details, WorkloadDetails::Job(_)) { "parallelism" } else { "replicas" }] =
        workload.replicas.into();
    spec["minReadySeconds"] = (workload.min_ready_seconds > 0).then_some(workload.min_ready_seconds).into();
    spec["template"] = pod::template(template);
    spec["template"]["spec"]["nodeName"] = workload.node_name.as_deref().into();
    spec["selector"] = match (kind, &workload.selector.requirements) {
        (WorkloadKind::ReplicationController, all) => {
            all.iter().map(|it| (it.key.as_str(), it.values.join(""))).collect()
        }
        _ => selector(Some(&workload.selector).filter(|selector| !selector.is_empty())),
    };
    if *kind == WorkloadKind::CronJob {
        spec =
            object!({"schedule": "@daily", "suspend": spec["suspend"].take(), "jobTemplate": object!({"spec": spec})});
    }
    manifest(&kind.api_version(), &kind.name(), metadata, object!({"spec": spec, "status": status}))
}

fn operated(it: &Operated) -> String {
    let mut described = pod::template(&it.described);
    described["spec"] = kept(described["spec"].take());
    let fields = json!({
        "group": it.group,
        "described": described,
        "settings": it.settings,
        "defaulted": it.is_defaulted,
        "scaleTarget": it.is_scale_target,
        "blueGreen": it.is_blue_green,
        "ordinals": it.ordinals,
        "claimSuffixes": labels(&it.claim_suffixes),
    });
    lean(fields).to_string()
}

fn strategy(rolling: Option<RollingUpdate>, other: &str) -> Value {
    rolling.map_or(object!({"type": other}), |it| {
        object!({"rollingUpdate": object!({"maxSurge": portion(it.max_surge), "maxUnavailable": portion(it.max_unavailable)})})
    })
}

fn stateful_set(set: &StatefulSetDetails) -> Value {
    let claim =
        |it: &Claim| object!({"metadata": object!({"name": it.name.as_str()}), "spec": storage::claim_spec(it)});
    object!({
        "podManagementPolicy": set.parallel.then_some("Parallel"),
        "ordinals": object!({"start": (set.first_ordinal > 0).then_some(set.first_ordinal)}),
        "updateStrategy": object!({
            "type": set.on_delete.then_some("OnDelete").or(set.lacks_rolling_update.then_some("RollingUpdate")),
            "rollingUpdate": object!({"partition": (set.partition > 0).then_some(set.partition), "maxUnavailable": set.max_unavailable.map(portion)}),
        }),
        "persistentVolumeClaimRetentionPolicy": object!({"whenScaled": set.deletes_claims.then_some("Delete")}),
        "volumeClaimTemplates": each(&set.claim_templates, claim),
    })
}

/// Its spec and its status.
fn job(job: &JobDetails) -> (Value, Value) {
    let spec = object!({
        "completions": job.completions,
        "completionMode": job.indexed.then_some("Indexed"),
        "manualSelector": job.manual_selector,
        "suspend": job.suspended,
        "backoffLimit": job.backoff_limit,
        "backoffLimitPerIndex": job.backoff_limit_per_index,
        "maxFailedIndexes": job.max_failed_indexes,
        "podFailurePolicy": object!({"rules": each(&job.failure_policy, failure_rule)}),
        "podReplacementPolicy": job.replaces_only_failed.then_some("Failed"),
    });
    let JobStatus { succeeded, failed, completed_indexes, failed_indexes, finished } = &job.status;
    let status = object!({
        "succeeded": (*succeeded > 0).then_some(*succeeded),
        "failed": (*failed > 0).then_some(*failed),
        "completedIndexes": text(&completed_indexes.to_string()),
        "failedIndexes": text(&failed_indexes.to_string()),
        "conditions": finished.then(|| json!([{"type": "Complete", "status": "True"}])),
    });
    (spec, status)
}

fn failure_rule(rule: &FailureRule) -> Value {
    let action = word_for(FAILURE_ACTIONS, rule.action);
    match &rule.on {
        FailurePattern::ExitCodes { container, is_in, values } => {
            let (container, operator) = (container.as_deref(), word_for(EXIT_CODE_OPERATORS, *is_in));
            object!({"action": action, "onExitCodes": object!({"containerName": container, "operator": operator, "values": &values[..]})})
        }
        FailurePattern::Conditions(patterns) => {
            let patterns = each(patterns, |(kind, status)| object!({"type": kind.as_str(), "status": status.as_str()}));
            object!({"action": action, "onPodConditions": patterns})
        }
    }
}

pub fn controller_revision(it: &ControllerRevision) -> Value {
    let mut metadata = named(&it.namespace, &it.name);
    metadata["labels"] = object!({"controller-revision-hash": (it.hash != it.name).then_some(it.hash.as_str())});
    metadata["ownerReferences"] = owners(&it.namespace, it.owner.as_deref());
    let data = object!({"spec": object!({"template": it.template.as_deref().map(pod::template)})});
    manifest("apps/v1", "ControllerRevision", metadata, object!({"revision": it.number, "data": data}))
}

pub fn service(service: &Service) -> Value {
    manifest(
        "v1",
        "Service",
        named(&service.namespace, &service.name),
        object!({"spec": object!({"selector": labels(&service.selector)})}),
    )
}
