//! Which plugins a profile runs at each extension point, and in what order.

use crate::input::decode::values::only;
use crate::input::syntax::Value;
use crate::model::Plugin::{self, *};
use crate::model::Profile;

const POINTS: [&str; 13] = [
    "multiPoint",
    "preEnqueue",
    "queueSort",
    "preFilter",
    "filter",
    "postFilter",
    "preScore",
    "score",
    "reserve",
    "permit",
    "preBind",
    "bind",
    "postBind",
];

/// The default plugins in order, each with its weight and the points that it implements.
const DEFAULTS: [(&str, Plugin, i64, &str); 20] = [
    ("SchedulingGates", SchedulingGates, 0, "preEnqueue"),
    ("PrioritySort", PrioritySort, 0, "queueSort"),
    ("NodeUnschedulable", NodeUnschedulable, 0, "filter"),
    ("NodeName", NodeName, 0, "filter"),
    ("TaintToleration", TaintToleration, 3, "filter preScore score"),
    ("NodeAffinity", NodeAffinity, 2, "preFilter filter preScore score"),
    ("NodePorts", NodePorts, 0, "preFilter filter"),
    ("NodeResourcesFit", NodeResourcesFit, 1, "preFilter filter preScore score"),
    ("VolumeRestrictions", VolumeRestrictions, 0, "preFilter filter"),
    ("NodeVolumeLimits", NodeVolumeLimits, 0, "preFilter filter"),
    ("VolumeBinding", VolumeBinding, 0, "preFilter filter preScore score reserve preBind"),
    ("VolumeZone", VolumeZone, 0, "preFilter filter"),
    ("PodTopologySpread", PodTopologySpread, 2, "preFilter filter preScore score"),
    ("InterPodAffinity", InterPodAffinity, 2, "preFilter filter preScore score"),
    ("DynamicResources", DynamicResources, 2, "preEnqueue preFilter filter postFilter score reserve preBind"),
    ("NodeDeclaredFeatures", NodeDeclaredFeatures, 0, "preFilter filter"),
    ("DefaultPreemption", DefaultPreemption, 0, "preEnqueue postFilter"),
    ("NodeResourcesBalancedAllocation", NodeResourcesBalancedAllocation, 1, "preScore score"),
    ("ImageLocality", ImageLocality, 1, "score"),
    ("DefaultBinder", DefaultBinder, 0, "bind"),
];

/// Plugins with their weights, in order.
type List = Vec<(Plugin, i64)>;

pub fn resolve(plugins: Value, profile: &mut Profile) {
    only(plugins, &POINTS);
    let everywhere = multi_point(plugins.get("multiPoint"));
    let lists = POINTS.map(|point| (point, at_point(plugins.get(point), point, &everywhere)));
    let at = |point: &str| {
        lists.iter().filter(|(held, _)| *held == point).flat_map(|(_, list)| list.clone()).collect::<List>()
    };
    let names = |point: &str| at(point).into_iter().map(|(plugin, _)| plugin).collect::<Vec<_>>();
    if at("queueSort").is_empty() || at("bind").is_empty() {
        plugins.fail("kube-scheduler needs PrioritySort at queueSort and DefaultBinder at bind");
    }
    // These read what their earlier half wrote, and fail every cycle without it.
    let filters = [NodePorts, NodeResourcesFit, VolumeRestrictions, VolumeBinding, PodTopologySpread, InterPodAffinity];
    let scores = [TaintToleration, PodTopologySpread, InterPodAffinity];
    for (point, earlier, dependent) in [("filter", "preFilter", &filters[..]), ("score", "preScore", &scores)] {
        if let Some(plugin) = dependent.iter().find(|it| names(point).contains(it) && !names(earlier).contains(it)) {
            plugins.get(earlier).fail(format_args!("{plugin:?} runs at {point}, and so must run at {earlier} too"));
        }
    }
    profile.honors_gates = names("preEnqueue").contains(&SchedulingGates);
    profile.preempts = names("postFilter").contains(&DefaultPreemption);
    (profile.pre_filters, profile.filters) = (names("preFilter"), names("filter"));
    profile.scores = at("score").into_iter().map(|(plugin, weight)| (plugin, weight.max(1))).collect();
}

fn multi_point(set: Value) -> List {
    let kept = DEFAULTS.iter().filter(|(name, ..)| !disables(set, name) && !disables(set, "*"));
    let mut list: List = kept.map(|(_, plugin, weight, _)| (*plugin, *weight)).collect();
    for entry in enabled(set, None) {
        match list.iter_mut().find(|(plugin, _)| *plugin == entry.0) {
            Some(held) => *held = entry,
            None => list.push(entry),
        }
    }
    list
}

fn at_point(set: Value, point: &str, everywhere: &List) -> List {
    let own = enabled(set, Some(point).filter(|point| *point != "multiPoint"));
    if disables(set, "*") {
        return own;
    }
    let is_inherited = |plugin: Plugin| {
        everywhere.iter().any(|(held, _)| *held == plugin)
            && implements(plugin, point)
            && !disables(set, &format!("{plugin:?}"))
    };
    let (first, last): (List, List) = own.iter().partition(|(plugin, _)| is_inherited(*plugin));
    let middle =
        everywhere.iter().filter(|(plugin, _)| is_inherited(*plugin) && own.iter().all(|(held, _)| held != plugin));
    first.into_iter().chain(middle.copied()).chain(last).collect()
}

fn enabled(set: Value, point: Option<&str>) -> List {
    only(set, &["enabled", "disabled"]);
    let mut list = List::new();
    for item in set.get("enabled").items() {
        only(item, &["name", "weight"]);
        // Gangs are always placed whole, and these sort the queue by priority too.
        if matches!(item.get("name").str(), "Coscheduling" | "GangScheduling") {
            let sorts =
                point.is_none_or(|point| point == "queueSort") && list.iter().all(|(held, _)| *held != PrioritySort);
            list.extend(sorts.then_some((PrioritySort, 0)));
            continue;
        }
        let Some(plugin) = item.get("name").required().word(&DEFAULTS.map(|(name, plugin, ..)| (name, plugin))) else {
            continue;
        };
        if let Some(point) = point.filter(|point| !implements(plugin, point)) {
            item.fail(format_args!("{plugin:?} does not extend {point}"));
        } else if list.iter().any(|(held, _)| *held == plugin) {
            item.fail(format_args!("{plugin:?} is listed twice"));
        }
        list.push((plugin, item.get("weight").count().unwrap_or(0).into()));
    }
    list
}

fn disables(set: Value, name: &str) -> bool {
    set.get("disabled").items().any(|item| item.get("name").str() == name)
}

fn implements(plugin: Plugin, point: &str) -> bool {
    DEFAULTS.iter().any(|(_, held, _, points)| *held == plugin && points.split(' ').any(|own| own == point))
}
