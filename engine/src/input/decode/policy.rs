//! Namespaces, classes, LimitRanges, quotas and budgets. One that the API server would refuse is bad input.

use super::values::{condition, portion};
use super::{Decoder, Header};
use crate::input::syntax::{self, Value};
use crate::input::words::{LIMIT_SUBJECTS, OPERATORS, PREEMPTION_POLICIES};
use crate::model::*;

const HIGHEST_USER_PRIORITY: i64 = 1_000_000_000;

const SCOPES: [&str; 7] = [
    "Terminating",
    "NotTerminating",
    "BestEffort",
    "NotBestEffort",
    "PriorityClass",
    "CrossNamespacePodAffinity",
    "VolumeAttributesClass",
];

/// The objects that a quota can count under a bare name.
const COUNTED: [&str; 9] = [
    "pods",
    "services",
    "services.nodeports",
    "services.loadbalancers",
    "replicationcontrollers",
    "resourcequotas",
    "secrets",
    "configmaps",
    "persistentvolumeclaims",
];

impl Decoder<'_> {
    pub(super) fn namespace(&mut self, header: &Header) -> Namespace {
        let name = self.interner.text(header.name);
        let [default_tolerations, toleration_whitelist] =
            ["scheduler.alpha.kubernetes.io/defaultTolerations", "scheduler.alpha.kubernetes.io/tolerationsWhitelist"]
                .map(|key| self.listed_tolerations(header.annotation(key)));
        let is_ending = header.object.get("status").get("phase").str() == "Terminating";
        Namespace {
            annotations: self.annotations_for_admission(header.annotations),
            default_tolerations,
            toleration_whitelist,
            terminating: is_ending || header.metadata.get("deletionTimestamp").is_present(),
            labels: self.labels(header.metadata.get("labels")).with([(names::NAMESPACE_NAME, name.clone())]),
            name,
        }
    }

    fn listed_tolerations(&mut self, annotation: Value) -> Option<Vec<Toleration>> {
        let text = Some(annotation.optional_str()?).filter(|text| !text.is_empty()).unwrap_or("[]");
        let read = syntax::json_document(text, |list| Ok((self.tolerations(list.root()), list.verdict())));
        self.insist(annotation, []);
        let Ok(Ok((tolerations, Ok(())))) = read else {
            annotation.fail("expected a list of tolerations in JSON");
            return None;
        };
        Some(tolerations.to_vec())
    }

    pub(super) fn priority_class(&mut self, header: &Header) -> PriorityClass {
        let (object, is_built_in) =
            (header.object, matches!(header.name, "system-cluster-critical" | "system-node-critical"));
        if header.name.starts_with("system-") && !is_built_in {
            header.metadata.get("name").fail("names that start with system- are reserved");
        }
        let highest = if is_built_in { i32::MAX.into() } else { HIGHEST_USER_PRIORITY };
        PriorityClass {
            name: self.interner.text(header.name),
            value: object.get("value").int_in(i32::MIN.into(), highest).unwrap_or(0) as i32,
            global_default: object.get("globalDefault").flag(),
            preemption_policy: object.get("preemptionPolicy").word(PREEMPTION_POLICIES).unwrap_or_default(),
        }
    }

    pub(super) fn runtime_class(&mut self, header: &Header) -> RuntimeClass {
        let scheduling = header.object.get("scheduling");
        let tolerations = self.tolerations(scheduling.get("tolerations"));
        self.insist(scheduling, []);
        RuntimeClass {
            name: self.interner.text(header.name),
            overhead: self.amounts(header.object.get("overhead").get("podFixed")),
            node_selector: self.labels(scheduling.get("nodeSelector")),
            tolerations: tolerations.to_vec(),
        }
    }

    pub(super) fn limit_range(&mut self, header: &Header) -> LimitRange {
        let ((namespace, name), mut items) = (self.key(header), Vec::<LimitRangeItem>::new());
        for value in header.object.get("spec").get("limits").items() {
            // A type with a domain is some other admission plugin's.
            if value.get("type").str().contains('/') {
                continue;
            }
            let subject = value.get("type").required().word(LIMIT_SUBJECTS).unwrap_or(LimitSubject::Container);
            if items.iter().any(|item| item.subject == subject) {
                value.get("type").fail("an earlier item has this type");
            }
            let fields = ["min", "max", "default", "defaultRequest", "maxLimitRequestRatio"];
            let [min, max, default, default_request, max_ratio] = fields.map(|field| self.amounts(value.get(field)));
            let mut item = LimitRangeItem { subject, min, max, default, default_request, max_ratio };
            if subject == LimitSubject::Container {
                item.default.fill_from(&item.max);
                item.default_request.fill_from(&item.default);
                item.default_request.fill_from(&item.min);
            }
            check_limits(value, &item);
            items.push(item);
        }
        LimitRange { namespace, name, items }
    }

    pub(super) fn quota(&mut self, header: &Header) -> Quota {
        let ((namespace, name), spec) = (self.key(header), header.object.get("spec"));
        let mut scopes = Vec::new();
        for scope in spec.get("scopes").items() {
            scopes.push(Requirement { key: self.scope(scope), operator: Operator::Exists, values: Default::default() });
        }
        for item in spec.get("scopeSelector").get("matchExpressions").items() {
            let key = self.scope(item.get("scopeName").required());
            let operators = if key.ends_with("Class") { &OPERATORS[..4] } else { &OPERATORS[2..3] };
            let operator = item.get("operator").required().word(operators).unwrap_or(Operator::Exists);
            let values = self.texts::<Vec<_>>(item.get("values"));
            if values.is_empty() == matches!(operator, Operator::In | Operator::NotIn) {
                item.get("values").fail("expected values for In and NotIn, and none for Exists and DoesNotExist");
            }
            scopes.push(Requirement { key, operator, values: values.into() });
        }
        let has = |name: &str| scopes.iter().any(|scope| scope.key == name);
        if has("BestEffort") && has("NotBestEffort") || has("Terminating") && has("NotTerminating") {
            spec.get("scopes").fail("conflicting scopes");
        }
        for (line, value) in spec.get("hard").entries() {
            let resource = line.strip_prefix("requests.").or(line.strip_prefix("limits.")).unwrap_or(line);
            let is_sized =
                matches!(resource, "cpu" | "memory" | "ephemeral-storage" | "storage") || is_hugepages(resource);
            if !is_sized && !line.contains('/') && !COUNTED.contains(&line) {
                value.fail("must be a standard resource for quota, such as requests.cpu, limits.memory or pods");
            } else if has("BestEffort") && is_sized {
                value.fail("a BestEffort quota can only count pods");
            }
        }
        let used = self.amounts(header.object.get("status").get("used"));
        Quota { namespace, name, hard: self.amounts(spec.get("hard")), scopes, used }
    }

    fn scope(&mut self, value: Value) -> Text {
        value.word(&SCOPES.map(|scope| (scope, ())));
        self.text(value)
    }

    pub(super) fn budget(&mut self, header: &Header) -> Budget {
        let (spec, status) = (header.object.get("spec"), header.object.get("status"));
        let [min_available, max_unavailable] = ["minAvailable", "maxUnavailable"].map(|field| {
            let portion = portion(spec.get(field));
            if matches!(portion, Some(Portion::Percent(101..))) {
                spec.get(field).expected("at most 100%");
            }
            portion
        });
        if min_available.is_some() && max_unavailable.is_some() {
            spec.get("maxUnavailable").fail("minAvailable and maxUnavailable cannot be both set");
        }
        let policy = spec.get("unhealthyPodEvictionPolicy").word(&[("IfHealthyBudget", false), ("AlwaysAllow", true)]);
        let (namespace, name) = self.key(header);
        Budget {
            namespace,
            name,
            selector: self.selector(spec.get("selector")),
            min_available,
            max_unavailable,
            always_evicts_unhealthy: policy == Some(true),
            disruptions_allowed: status.get("disruptionsAllowed").i32(),
            expected_pods: status.get("expectedPods").count().filter(|count| *count > 0),
            sync_failed: condition(status, "DisruptionAllowed")
                .is_some_and(|it| it.get("reason").str() == "SyncFailed"),
            disrupted_pods: status.get("disruptedPods").fields().map(|(pod, _)| pod.into()).collect(),
        }
    }
}

fn check_limits(value: Value, item: &LimitRangeItem) {
    let rising =
        [("min", &item.min), ("defaultRequest", &item.default_request), ("default", &item.default), ("max", &item.max)];
    // The widest pair comes first, because the defaults may only have been copied from it.
    for (low, high) in [(0, 3), (0, 2), (2, 3), (0, 1), (1, 3), (1, 2)].map(|(low, high)| (rising[low], rising[high])) {
        for (name, amount) in low.1.iter() {
            if let Some(bound) = high.1.get(name).filter(|bound| amount > *bound) {
                value
                    .get(low.0)
                    .fail(format_args!("{name}: {} value {amount} is greater than {} value {bound}", low.0, high.0));
            }
        }
    }
    for (name, ratio) in item.max_ratio.iter() {
        let widest =
            item.min.get(name).zip(item.max.get(name)).map(|(min, max)| max.milli() as f64 / min.milli() as f64);
        if ratio.milli() < 1000 || widest.is_some_and(|widest| ratio.milli() as f64 / 1000.0 > widest) {
            value
                .get("maxLimitRequestRatio")
                .fail(format_args!("{name}: expected a ratio from 1 to max/min, found {ratio}"));
        }
    }
    for (field, list) in [rising[1], rising[2]] {
        if item.subject == LimitSubject::Pod && !list.is_empty() {
            value.get(field).fail("may not be specified when type is Pod");
        }
    }
    if item.subject == LimitSubject::PersistentVolumeClaim
        && item.min.get("storage").or(item.max.get("storage")).is_none()
    {
        value.fail("either minimum or maximum storage value is required");
    }
}
