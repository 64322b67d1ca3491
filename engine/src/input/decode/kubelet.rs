//! A KubeletConfiguration's reservations and eviction thresholds.

use super::values::seconds;
use super::{Decoder, Header};
use crate::input::syntax::Value;
use crate::input::words::{SIGNALS, word_for};
use crate::model::{KubeletConfig, Level, Quantity, Signal, Threshold, names, quantity_of};

impl Decoder<'_> {
    pub(super) fn kubelet_config(&mut self, header: &Header) -> KubeletConfig {
        let (object, defaults) = (header.object, KubeletConfig::default());
        let hard = object.get("evictionHard");
        let keeps_defaults = !hard.is_present() || object.get("mergeDefaultEvictionSettings").flag();
        let is_kept = |it: &Threshold| keeps_defaults && !hard.get(word_for(SIGNALS, it.signal)).is_present();
        let mut thresholds: Vec<_> = defaults.thresholds.into_iter().filter(is_kept).collect();
        for (signal, level, _) in levels(hard) {
            thresholds.push(Threshold { signal, level, grace_seconds: 0, minimum_reclaim: None });
        }
        for (signal, level, value) in levels(object.get("evictionSoft")) {
            let name = word_for(SIGNALS, signal);
            let grace = seconds(object.get("evictionSoftGracePeriod").get(name));
            if grace.is_none() {
                value.fail(format_args!("grace period must be specified for the soft eviction threshold {name}"));
            }
            thresholds.push(Threshold {
                signal,
                level,
                grace_seconds: grace.map_or(0, |it| it.0 as i64),
                minimum_reclaim: None,
            });
        }
        for threshold in &mut thresholds {
            threshold.minimum_reclaim =
                level(object.get("evictionMinimumReclaim").get(word_for(SIGNALS, threshold.signal)));
        }
        let (transition, enforced) =
            (object.get("evictionPressureTransitionPeriod"), object.get("enforceNodeAllocatable"));
        let mut reserved = ["kubeReserved", "systemReserved"].map(|field| self.amounts(object.get(field)));
        // A list of cpus takes the place of both reservations of cpu.
        if let Some(cpus) = cpu_count(object.get("reservedSystemCPUs")) {
            reserved[0].set(names::CPU, Quantity::ZERO);
            reserved[1].set(names::CPU, quantity_of("cpu", 1000 * cpus));
        }
        let [kube_reserved, system_reserved] = reserved;
        KubeletConfig {
            thresholds,
            transition_seconds: seconds(transition)
                .map(|it| it.0 as i64)
                .filter(|it| *it > 0)
                .unwrap_or(defaults.transition_seconds),
            max_pod_grace_seconds: object.get("evictionMaxPodGracePeriod").i64().unwrap_or(0),
            enforces_pods: !enforced.is_present() || enforced.items().any(|item| item.str() == "pods"),
            kube_reserved,
            system_reserved,
            max_pods: object.get("maxPods").int_in(0, i32::MAX.into()).filter(|most| *most > 0),
        }
    }
}

/// How many cpus a list such as `0-1,8` names.
fn cpu_count(value: Value) -> Option<i64> {
    let range = |text: &str| {
        let (first, last) = text.split_once('-').unwrap_or((text, text));
        Some(first.trim().parse::<u16>().ok()?..=last.trim().parse().ok()?).filter(|range| !range.is_empty())
    };
    let ranges: Option<Vec<_>> = value.optional_str().filter(|text| !text.is_empty())?.split(',').map(range).collect();
    if ranges.is_none() {
        value.expected("a list of cpus such as 0-1,8");
    }
    let mut cpus = roaring::RoaringBitmap::new();
    ranges?.into_iter().for_each(|range| _ = cpus.insert_range(u32::from(*range.start())..=u32::from(*range.end())));
    Some(cpus.len() as i64)
}

/// The thresholds in a map of signals, less those that are switched off.
fn levels(map: Value<'_>) -> impl Iterator<Item = (Signal, Level, Value<'_>)> {
    // The kubelet derives these from the other two file systems, whatever is set.
    let stated =
        map.entries().filter(|(name, _)| !name.starts_with("containerfs.") && *name != "allocatableMemory.available");
    stated.filter_map(|(name, value)| {
        let Some((_, signal)) = SIGNALS.iter().find(|(known, _)| *known == name) else {
            let known: Vec<_> = SIGNALS.iter().map(|(known, _)| *known).collect();
            value.fail(format_args!("unsupported eviction signal: expected {}", known.join(", ")));
            return None;
        };
        let level = level(value).filter(|_| !matches!(value.str(), "0%" | "100%"))?;
        if level == Level::Amount(Quantity::ZERO) {
            value.expected("a positive quantity");
        }
        Some((*signal, level, value))
    })
}

pub(super) fn level(value: Value) -> Option<Level> {
    let level = match value.optional_str()?.strip_suffix('%') {
        Some(percent) => percent.parse().ok().filter(|it| (0.0..=100.0).contains(it)).map(Level::Percent),
        None => value.quantity().filter(|amount| *amount >= Quantity::ZERO).map(Level::Amount),
    };
    if level.is_none() {
        value.expected("a quantity that is not negative, or a percentage up to 100%");
    }
    level
}
