//! Workloads, and the Services and autoscalers that point at them.

use super::values::{condition, is_true, lifetime, portion, timestamp};
use super::{Decoder, Header};
use crate::input::syntax::Value;
use crate::model::*;

impl Decoder<'_> {
    pub(super) fn workload(&mut self, header: &Header, kind: WorkloadKind) -> Workload {
        use WorkloadKind::*;
        let (outer, status) = (header.object.get("spec").required(), header.object.get("status"));
        let spec = if kind == CronJob { outer.get("jobTemplate").required().get("spec").required() } else { outer };
        let (written, is_job) = (spec.get("template").required(), matches!(kind, Job | CronJob));
        let template = self.template(header, written);
        let ((namespace, name), owner) = (self.key(header), self.owner(header.metadata));
        Workload {
            key: WorkloadKey { namespace, name, kind },
            exists: header.exists,
            created: timestamp(header.metadata.get("creationTimestamp")),
            manifest: self.workload_manifest(header, owner.as_deref()),
            operated: self.operated(header),
            owner,
            replicas: spec.get(if is_job { "parallelism" } else { "replicas" }).count(),
            selector: self.workload_selector(spec.get("selector"), kind, &template.labels),
            node_name: self.optional_text(written.get("spec").get("nodeName")),
            template,
            min_ready_seconds: spec.get("minReadySeconds").count().unwrap_or(0),
            lifetime: lifetime(header),
            details: match kind {
                ReplicaSet | ReplicationController => WorkloadDetails::Replicas,
                Deployment => WorkloadDetails::Deployment(DeploymentDetails {
                    rolling: rolling(spec.get("strategy"), "Recreate", [Portion::Percent(25); 2]),
                    paused: spec.get("paused").flag(),
                }),
                StatefulSet => WorkloadDetails::StatefulSet(Box::new(self.stateful_set(spec, status))),
                DaemonSet => WorkloadDetails::DaemonSet(DaemonSetDetails {
                    rolling: rolling(spec.get("updateStrategy"), "OnDelete", [Portion::Count(0), Portion::Count(1)]),
                    revision: self.optional_text(header.annotation(names::REVISION)),
                }),
                Job | CronJob => {
                    let mut job = job(spec, status, outer.get("suspend").flag());
                    job.suspended &= kind == CronJob || !super::gangs::is_queued(header.metadata);
                    WorkloadDetails::Job(Box::new(job))
                }
            },
        }
    }

    fn workload_selector(&mut self, value: Value, kind: WorkloadKind, labels: &Labels) -> Selector {
        let selector = match kind {
            WorkloadKind::Job | WorkloadKind::CronJob => return self.selector(value).unwrap_or_default(),
            WorkloadKind::ReplicationController => {
                let own = self.labels(value);
                Selector::from_labels(if own.is_empty() { labels } else { &own })
            }
            _ => self.selector(value.required()).unwrap_or_default(),
        };
        if selector.is_empty() {
            value.fail("expected a selector that names at least one label");
        } else if !selector.matches(labels) {
            value.fail(format_args!("does not match the template's labels: expected them to meet {selector:.200}"));
        }
        selector
    }

    fn stateful_set(&mut self, spec: Value, status: Value) -> StatefulSetDetails {
        let strategy = spec.get("updateStrategy");
        let claim = |item: Value| Claim {
            name: self.text(item.get("metadata").get("name").required()),
            ..self.claim_spec(item)
        };
        StatefulSetDetails {
            claim_templates: spec.get("volumeClaimTemplates").items().map(claim).collect(),
            parallel: spec.get("podManagementPolicy").word(&[("OrderedReady", false), ("Parallel", true)])
                == Some(true),
            first_ordinal: spec.get("ordinals").get("start").count().unwrap_or(0),
            on_delete: strategy.get("type").word(&[("RollingUpdate", false), ("OnDelete", true)]) == Some(true),
            partition: strategy.get("rollingUpdate").get("partition").count().unwrap_or(0),
            revision: self.optional_text(status.get("updateRevision")),
        }
    }

    pub(super) fn service(&mut self, header: &Header) -> Service {
        let (namespace, name) = self.key(header);
        Service { namespace, name, selector: self.labels(header.object.get("spec").get("selector")) }
    }

    pub(super) fn autoscaler(&mut self, header: &Header) -> Autoscaler {
        let ((namespace, name), spec) = (self.key(header), header.object.get("spec").required());
        let (target, min_replicas) =
            (spec.get("scaleTargetRef").required(), spec.get("minReplicas").count().unwrap_or(1));
        Autoscaler {
            namespace,
            name,
            target_kind: self.text(target.get("kind").required()),
            target_name: self.text(target.get("name").required()),
            min_replicas,
            max_replicas: spec.get("maxReplicas").required().int_in(min_replicas.into(), i32::MAX.into()).unwrap_or(1)
                as u32,
        }
    }
}

/// `None` for the `other` strategy. `defaults` are the surge and the unavailability.
fn rolling(strategy: Value, other: &str, defaults: [Portion; 2]) -> Option<RollingUpdate> {
    let is_rolling = strategy.get("type").word(&[("RollingUpdate", true), (other, false)]).unwrap_or(true);
    let limits = strategy.get("rollingUpdate");
    let max_surge = portion(limits.get("maxSurge")).unwrap_or(defaults[0]);
    let max_unavailable = portion(limits.get("maxUnavailable")).unwrap_or(defaults[1]);
    if is_rolling && [max_surge, max_unavailable].iter().all(|portion| portion.rounded_up(100) == 0) {
        limits.get("maxUnavailable").fail("may not be 0 when maxSurge is 0");
    }
    is_rolling.then_some(RollingUpdate { max_surge, max_unavailable })
}

fn job(spec: Value, status: Value, suspended: bool) -> JobDetails {
    let range = |text: &str| {
        let (first, last) = text.split_once('-').unwrap_or((text, text));
        Some((first.parse().ok()?, last.parse().ok()?))
    };
    let policy = spec.get("podReplacementPolicy").word(&[("Failed", true), ("TerminatingOrFailed", false)]);
    JobDetails {
        completions: spec.get("completions").count(),
        indexed: spec.get("completionMode").word(&[("NonIndexed", false), ("Indexed", true)]) == Some(true),
        manual_selector: spec.get("manualSelector").flag(),
        suspended: suspended || spec.get("suspend").flag(),
        backoff_limit: spec.get("backoffLimit").count(),
        replaces_only_failed: policy.unwrap_or(spec.get("podFailurePolicy").is_present()),
        succeeded: status.get("succeeded").count().unwrap_or(0),
        completed_indexes: status.get("completedIndexes").str().split(',').filter_map(range).collect(),
        finished: ["Complete", "Failed"].iter().any(|kind| condition(status, kind).is_some_and(is_true)),
    }
}
