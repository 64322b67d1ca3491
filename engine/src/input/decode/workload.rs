//! Workloads, and the Services that point at them.

use std::num::NonZero;

use super::values::{condition, is_true, lifetime, portion, timestamp};
use super::{Decoder, Header};
use crate::input::syntax::Value;
use crate::input::words::{EXIT_CODE_OPERATORS, FAILURE_ACTIONS};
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
            created: timestamp(header.metadata.get("creationTimestamp")).and_then(NonZero::new),
            manifest: self.workload_manifest(header, owner.as_deref()),
            owner,
            replicas: spec.get(if is_job { "parallelism" } else { "replicas" }).count(),
            selector: self.workload_selector(header, spec.get("selector"), kind, &template.labels),
            template,
            min_ready_seconds: spec.get("minReadySeconds").count().unwrap_or(0),
            extras: Rare::from(WorkloadExtras {
                operated: self.operated(header),
                node_name: self.optional_text(written.get("spec").get("nodeName")),
                lifetime: lifetime(header),
            }),
            details: match kind {
                ReplicaSet | ReplicationController => {
                    let number = |key| header.annotation(key).str().parse().ok();
                    WorkloadDetails::Replicas(ReplicaSetDetails {
                        revision: number(names::DEPLOYMENT_REVISION),
                        desired_replicas: number(names::DESIRED_REPLICAS),
                        max_replicas: number(names::MAX_REPLICAS),
                    })
                }
                Deployment => WorkloadDetails::Deployment(DeploymentDetails {
                    rolling: rolling(spec.get("strategy"), "Recreate", [Portion::Percent(25); 2]),
                    paused: spec.get("paused").flag(),
                    is_unobserved: (status.get("observedGeneration").i64())
                        .is_some_and(|observed| Some(observed) < header.metadata.get("generation").i64()),
                }),
                StatefulSet => WorkloadDetails::StatefulSet(Box::new(self.stateful_set(spec, status))),
                DaemonSet => WorkloadDetails::DaemonSet(Box::new(DaemonSetDetails {
                    rolling: rolling(spec.get("updateStrategy"), "OnDelete", [Portion::Count(0), Portion::Count(1)]),
                    revision: self.optional_text(header.annotation(names::REVISION)),
                    generation: self.optional_text(header.annotation(names::TEMPLATE_GENERATION)),
                })),
                Job | CronJob => {
                    let mut job = self.job(header, spec, status, outer.get("suspend").flag());
                    job.suspended &= kind == CronJob || !super::gangs::is_queued(header.metadata);
                    WorkloadDetails::Job(Box::new(job))
                }
            },
        }
    }

    fn workload_selector(&mut self, header: &Header, value: Value, kind: WorkloadKind, labels: &Labels) -> Selector {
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
        } else if (header.exists || !self.is_event) && !selector.matches(labels) {
            value.fail(format_args!("does not match the template's labels: expected them to meet {selector:.200}"));
        }
        selector
    }

    fn stateful_set(&mut self, spec: Value, status: Value) -> StatefulSetDetails {
        let strategy = spec.get("updateStrategy");
        let when_scaled = spec.get("persistentVolumeClaimRetentionPolicy").get("whenScaled");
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
            max_unavailable: portion(strategy.get("rollingUpdate").get("maxUnavailable")),
            lacks_rolling_update: strategy.get("type").str() == "RollingUpdate"
                && !strategy.get("rollingUpdate").is_present(),
            deletes_claims: when_scaled.word(&[("Retain", false), ("Delete", true)]) == Some(true),
            revision: self.optional_text(status.get("updateRevision")),
            current_revision: self.optional_text(status.get("currentRevision")),
        }
    }

    fn job(&mut self, header: &Header, spec: Value, status: Value, suspended: bool) -> JobDetails {
        // A saved Job has these only in the text that it keeps for merges.
        let kept = header.annotation(names::MANIFEST).str();
        let states = |field: &'static str| spec.get(field).is_present() || kept.contains(field);
        let policy = spec.get("podReplacementPolicy").word(&[("Failed", true), ("TerminatingOrFailed", false)]);
        let endings = ["Complete", "Failed", "SuccessCriteriaMet", "FailureTarget"];
        JobDetails {
            completions: spec.get("completions").count(),
            indexed: spec.get("completionMode").word(&[("NonIndexed", false), ("Indexed", true)]) == Some(true),
            manual_selector: spec.get("manualSelector").flag(),
            suspended: suspended || spec.get("suspend").flag(),
            backoff_limit: spec.get("backoffLimit").count(),
            backoff_limit_per_index: spec.get("backoffLimitPerIndex").count(),
            max_failed_indexes: spec.get("maxFailedIndexes").count(),
            failure_policy: spec.get("podFailurePolicy").get("rules").items().map(|it| self.failure_rule(it)).collect(),
            replaces_only_failed: policy.unwrap_or(spec.get("podFailurePolicy").is_present()),
            has_deadline: states("activeDeadlineSeconds"),
            has_success_policy: states("successPolicy"),
            status: JobStatus {
                succeeded: status.get("succeeded").count().unwrap_or(0),
                failed: status.get("failed").count().unwrap_or(0),
                completed_indexes: Indexes::parse(status.get("completedIndexes").str()),
                failed_indexes: Indexes::parse(status.get("failedIndexes").str()),
                finished: endings.iter().any(|kind| condition(status, kind).is_some_and(is_true)),
            },
        }
    }

    fn failure_rule(&mut self, rule: Value) -> FailureRule {
        let on = match rule.get("onExitCodes").present() {
            Some(codes) => FailurePattern::ExitCodes {
                container: self.optional_text(codes.get("containerName")),
                is_in: codes.get("operator").required().word(EXIT_CODE_OPERATORS).unwrap_or(true),
                values: codes.get("values").items().filter_map(Value::i32).collect(),
            },
            None => {
                let pattern = |it: Value| {
                    let status = self.optional_text(it.get("status")).unwrap_or(arcstr::literal!("True"));
                    (self.text(it.get("type").required()), status)
                };
                FailurePattern::Conditions(rule.get("onPodConditions").items().map(pattern).collect())
            }
        };
        FailureRule { action: rule.get("action").required().word(FAILURE_ACTIONS).unwrap_or_default(), on }
    }

    pub(super) fn controller_revision(&mut self, header: &Header) -> ControllerRevision {
        let ((namespace, name), owner) = (self.key(header), self.owner(header.metadata));
        let kind = owner.as_ref().and_then(|owner| owner.workload_kind());
        let template = kind.and_then(|_| header.object.get("data").get("spec").get("template").present());
        let label = self.optional_text(header.metadata.get("labels").get("controller-revision-hash"));
        ControllerRevision {
            hash: label.unwrap_or_else(|| name.clone()),
            number: header.object.get("revision").i64().unwrap_or(0),
            template: template.filter(|it| it.get("spec").is_map()).map(|it| self.template(header, it)),
            namespace,
            name,
            owner,
        }
    }

    pub(super) fn service(&mut self, header: &Header) -> Service {
        let (namespace, name) = self.key(header);
        Service { namespace, name, selector: self.labels(header.object.get("spec").get("selector")) }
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
