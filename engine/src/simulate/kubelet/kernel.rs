//! The kernel, which kills a container at its memory limit, or when the node has no memory left.

use super::ranking::CRITICAL_PRIORITY;
use crate::admission::{Qos, qos};
use crate::model::{Text, quantity_of};
use crate::simulate::usage::{Meter, Resource};

/// What a pod uses beyond a memory limit, in words.
pub fn excess(meter: Meter) -> Option<Text> {
    let over = |what: String, usage: i64, limit: i64| {
        let [used, most] = [usage, limit].map(|amount| quantity_of("memory", amount));
        (limit > 0 && usage > limit)
            .then(|| arcstr::format!("{what} was using {used}, above its memory limit of {most}"))
    };
    let spec = meter.pod.spec();
    let is_bounded =
        spec.rules.pod_limits.get("memory").is_some() || meter.containers().all(|it| it.limits.get("memory").is_some());
    let limit = spec.effective_limit("memory").filter(|_| is_bounded);
    let each = meter.containers().find_map(|it| {
        over(format!("container {}", it.name), meter.of_container(it, Resource::Memory)?, it.limits.amount("memory"))
    });
    each.or_else(|| over("the pod".into(), meter.total(Resource::Memory), limit?.units()))
}

/// The kernel's badness, in thousandths of the node's memory. QoS class matters here, and not to the kubelet.
pub fn oom_score(meter: Meter, capacity: i64) -> i64 {
    let share = |amount: i64| (1000.0 * amount as f64 / capacity as f64) as i64;
    let adjustment = match qos(meter.pod.spec()) {
        _ if meter.pod.priority() > CRITICAL_PRIORITY => -997,
        Qos::Guaranteed => -997,
        Qos::BestEffort => 1000,
        Qos::Burstable => (1000 - share(meter.request(Resource::Memory))).clamp(3, 999),
    };
    share(meter.total(Resource::Memory)).saturating_add(adjustment)
}
