//! The scheduler's configuration and the kubelet's.

use serde_json::{Value, json};

use super::pod;
use super::values::*;
use crate::input::words::{SIGNALS, word_for};
use crate::model::*;

pub fn cluster(version: KubernetesVersion, basis: Basis) -> Value {
    let metadata = json!({"annotations": {names::CHOSEN: (basis == Basis::Chosen).then_some("true")}});
    manifest(
        "kubeadm.k8s.io/v1beta4",
        "ClusterConfiguration",
        metadata,
        json!({"kubernetesVersion": format!("v{version}")}),
    )
}

pub fn scheduler(config: &SchedulerConfig) -> Value {
    let profiles = each(&config.profiles, |it| {
        json!({
            "schedulerName": it.scheduler_name.as_str(),
            "percentageOfNodesToScore": it.percentage_of_nodes_to_score,
            "plugins": plugins(it),
            "pluginConfig": arguments(it),
        })
    });
    manifest("kubescheduler.config.k8s.io/v1", "KubeSchedulerConfiguration", Value::Null, json!({"profiles": profiles}))
}

/// Each point that differs from the default profile, listed in full.
fn plugins(profile: &Profile) -> Value {
    let defaults = Profile::default();
    let name = |plugin: &Plugin| json!({"name": format!("{plugin:?}")});
    let exactly =
        |differs: bool, enabled: Value| differs.then(|| json!({"disabled": [{"name": "*"}], "enabled": enabled}));
    let unless = |is_on: bool, plugin: Plugin| (!is_on).then(|| json!({"disabled": [name(&plugin)]}));
    let scores = each(&profile.scores, |(plugin, weight)| json!({"name": format!("{plugin:?}"), "weight": weight}));
    json!({
        "preEnqueue": unless(profile.honors_gates, Plugin::SchedulingGates),
        "preFilter": exactly(profile.pre_filters != defaults.pre_filters, each(&profile.pre_filters, name)),
        "filter": exactly(profile.filters != defaults.filters, each(&profile.filters, name)),
        "postFilter": unless(profile.preempts, Plugin::DefaultPreemption),
        "score": exactly(profile.scores != defaults.scores, scores),
    })
}

fn arguments(profile: &Profile) -> Value {
    let (fit, soft) = (&profile.fit, profile.soft_pod_affinity_weight);
    let (strategy, points) = match &fit.strategy {
        Strategy::LeastAllocated => ("LeastAllocated", &[][..]),
        Strategy::MostAllocated => ("MostAllocated", &[][..]),
        Strategy::RequestedToCapacityRatio(points) => ("RequestedToCapacityRatio", &points[..]),
    };
    let shape = |points: &[(i64, i64)]| each(points, |(at, score)| json!({"utilization": at, "score": score}));
    json!([
        {"name": "VolumeBinding", "args": kept(json!({"shape": profile.volume_shape.as_deref().map(shape)}))},
        {"name": "NodeResourcesFit", "args": {
            "ignoredResources": texts(&fit.ignored_resources),
            "ignoredResourceGroups": texts(&fit.ignored_groups),
            "scoringStrategy": {
                "type": strategy,
                "resources": each(&fit.resources, |(name, weight)| json!({"name": name.as_str(), "weight": weight})),
                "requestedToCapacityRatio": {"shape": shape(points)},
            },
        }},
        {"name": "NodeResourcesBalancedAllocation", "args": {
            "resources": each(&profile.balanced_resources, |name| json!({"name": name.as_str()})),
        }},
        {"name": "PodTopologySpread", "args": {
            "defaultingType": if profile.default_spread.is_some() { "List" } else { "System" },
            "defaultConstraints": each(profile.default_spread.as_deref().unwrap_or_default(), pod::spread),
        }},
        {"name": "InterPodAffinity", "args": {
            "hardPodAffinityWeight": profile.hard_pod_affinity_weight,
            "softPodAffinityWeight": (soft != 1).then_some(soft),
            "ignorePreferredTermsOfExistingPods": profile.ignore_preferred_terms_of_existing_pods,
        }},
        {"name": "NodeAffinity", "args": kept(json!({"addedAffinity": pod::node_affinity(&profile.added_affinity)}))},
    ])
}

pub fn level(level: Level) -> String {
    match level {
        Level::Amount(amount) => amount.to_string(),
        Level::Percent(percent) => format!("{percent:?}%"),
    }
}

pub fn kubelet(config: &KubeletConfig) -> Value {
    let by_signal = |value: &dyn Fn(&Threshold) -> Option<String>| -> Value {
        config.thresholds.iter().filter_map(|it| Some((word_for(SIGNALS, it.signal), value(it)?))).collect()
    };
    let body = json!({
        "evictionHard": kept(by_signal(&|it| (it.grace_seconds == 0).then(|| level(it.level)))),
        "evictionSoft": by_signal(&|it| (it.grace_seconds > 0).then(|| level(it.level))),
        "evictionSoftGracePeriod": by_signal(&|it| (it.grace_seconds > 0).then(|| format!("{}s", it.grace_seconds))),
        "evictionMinimumReclaim": by_signal(&|it| it.minimum_reclaim.map(level)),
        "evictionPressureTransitionPeriod": format!("{}s", config.transition_seconds),
        "evictionMaxPodGracePeriod": config.max_pod_grace_seconds,
        "enforceNodeAllocatable": [if config.enforces_pods { "pods" } else { "none" }],
        "kubeReserved": resources(&config.kube_reserved),
        "systemReserved": resources(&config.system_reserved),
        "maxPods": config.max_pods,
    });
    manifest("kubelet.config.k8s.io/v1beta1", "KubeletConfiguration", Value::Null, body)
}
