//! What observed use says: who would be evicted first, and what to request.

use super::auditor::{Auditor, Subject};
use super::findings::{Exposure, Size, Suggestion};
use super::rule::AuditRule;
use crate::admission::qos;
use crate::cluster::Snapshot;
use crate::control::{Family, autoscaler_of};
use crate::error::Warnings;
use crate::input::usage::{MEASURED, Series};
use crate::model::{Container, Metric, MetricTarget, PodSpec, Text, amount_of, quantity_of};
use crate::plan::observed::{Observed, Samples, Statistic, running};
use crate::plan::resize::Resize;
use crate::simulate::{Meters, Resource, eviction_order};

/// Sizes are rounded up to a millicore and to a Mi.
const STEPS: [i64; 2] = [1, 1 << 20];

/// An autoscaler does nothing about a ratio that is this close to 1.
const TOLERANCE: f64 = 0.1;

/// Each pair is for cpu and for memory.
#[derive(Clone, Copy)]
pub struct Sizing {
    pub statistics: [Statistic; 2],
    /// A request is this many times the statistic, and a limit this many times the request.
    pub request_factor: f64,
    pub limit_factor: f64,
    pub floors: [i64; 2],
    /// No limit is added or changed, and no request passes its limit.
    pub keeps_limits: bool,
}

impl Sizing {
    fn size(&self, container: &Container, samples: &Samples, at: usize) -> Option<Size> {
        let (name, step, used) = (MEASURED[at], STEPS[at], samples.figure(self.statistics[at]));
        let times = |amount: i64, factor: f64| {
            ((amount as f64 * factor / step as f64 * (1.0 - 1e-12)).ceil() as i64).max(1).saturating_mul(step)
        };
        // A recommendation has its margin already.
        let wanted = used.map(|it| times(it, self.request_factor)).or(samples.recommended.map(|it| times(it, 1.0)))?;
        let limit = container.limits.get(name).filter(|it| !it.is_zero()).map(|it| amount_of(name, it));
        let proposed = wanted.max(self.floors[at]).min(limit.filter(|_| self.keeps_limits).unwrap_or(i64::MAX));
        Some(Size {
            samples: samples.count(),
            used,
            peak: samples.figure(Statistic::MAX),
            request: container.requests.amount(name),
            limit,
            proposed,
            proposed_limit: if self.keeps_limits { limit } else { Some(times(proposed, self.limit_factor)) },
            targets: None,
        })
    }
}

impl Suggestion {
    pub fn resize(&self) -> Resize {
        let list = |part: fn(&Size) -> Option<i64>| {
            let amounts =
                MEASURED.into_iter().zip(&self.sizes).filter_map(|(name, it)| Some((name, part(it.as_ref()?)?)));
            amounts.map(|(name, amount)| (name.into(), quantity_of(name, amount))).collect()
        };
        let (requests, limits) = (list(|it| Some(it.proposed)), list(|it| it.proposed_limit));
        Resize { family: self.family.clone(), container: self.container.clone(), requests, limits }
    }
}

impl Auditor<'_> {
    pub(super) fn check_evictions(&mut self, subjects: &[Subject], series: &[Series]) {
        let (snapshot, peaks) = (self.snapshot, Meters::of_peaks(series));
        let wanted: ahash::AHashSet<_> = subjects.iter().map(|subject| &subject.family).collect();
        for (node, _) in snapshot.nodes() {
            let pods = snapshot.pods_on(node).iter().map(|id| snapshot.pod(*id)).filter(|pod| pod.is_active());
            let meters: Vec<_> = pods.map(|pod| peaks.of_pod(snapshot, pod)).collect();
            let order = meters
                .iter()
                .any(|meter| meter.is_listed())
                .then(|| eviction_order(&meters, Resource::Memory, Default::default()));
            for (place, rank) in order.into_iter().flatten().zip(1..) {
                let (pod, family) = (meters[place.index].pod, Family::of(snapshot, meters[place.index].pod));
                if !wanted.contains(&family) {
                    continue;
                }
                if rank == 1 {
                    let node = &snapshot.node(node).name;
                    self.report(
                        AuditRule::EvictedFirst,
                        &family,
                        format!("pod {} would be evicted first from {node}: {}", pod.name, place.why),
                    );
                }
                self.audit.exposures.push(Exposure {
                    pod: pod.clone(),
                    rank,
                    usage: place.usage,
                    request: place.request,
                });
            }
        }
    }
}

pub(super) fn suggestions(
    snapshot: &Snapshot,
    subject: &Subject,
    observed: &Observed,
    sizing: &Sizing,
    warnings: &mut Warnings,
) -> Vec<Suggestion> {
    let (family, spec) = (&subject.family, subject.example.spec());
    let suggestion = |container: &Container| {
        let size = |at| sizing.size(container, observed.of_container(family, spec, &container.name, at)?, at);
        let (sizes, replicas) = ([size(0), size(1)], subject.pods.len());
        let it = Suggestion {
            family: family.clone(),
            container: container.name.clone(),
            replicas,
            sizes,
            qos: [qos(spec); 2],
        };
        sizes.iter().any(Option::is_some).then_some(it)
    };
    let (mut suggestions, mut resized) = (Vec::from_iter(running(spec).filter_map(suggestion)), spec.clone());
    suggestions.iter().for_each(|it| _ = it.resize().apply(&mut resized));
    suggestions.iter_mut().for_each(|it| it.qos[1] = qos(&resized));
    if let Some(autoscaler) = family.workload(snapshot).and_then(|it| autoscaler_of(snapshot, it)) {
        autoscaler.metrics.iter().for_each(|it| retarget(it, [spec, &resized], &mut suggestions, warnings));
    }
    if suggestions.is_empty() && (0..2).any(|at| observed.of_pods(family, at).is_some()) {
        warnings.raise("usage-of-whole-pods", "", || {
            format!("workloads such as {family} have several containers, and get no sizes from the use of whole pods")
        });
    }
    suggestions.iter().for_each(|it| warn(it, sizing, warnings));
    suggestions
}

/// A target of utilisation is a share of the requests, so new requests move the use at which it scales.
fn retarget(metric: &Metric, specs: [&PodSpec; 2], suggestions: &mut [Suggestion], warnings: &mut Warnings) {
    let Metric::Resource { name, container, target: MetricTarget::Utilization(target) } = metric else { return };
    let Some(at) = MEASURED.iter().position(|resource| name == resource) else { return };
    let counts = |own: &Text| container.as_ref().is_none_or(|only| only == own);
    let [now, then] = specs
        .map(|spec| running(spec).filter(|it| counts(&it.name)).map(|it| it.requests.amount(name) as f64).sum::<f64>());
    let equal = (f64::from(*target) * now / then).round() as u32;
    for it in suggestions.iter_mut().filter(|it| counts(&it.container) && now > 0.0) {
        let Some(size) = &mut it.sizes[at] else { continue };
        size.targets = Some([*target, equal]);
        if (now / then - 1.0).abs() > TOLERANCE {
            warnings.raise("autoscaler-target", &format!("{} {name}", it.family), || {
                let (family, more) = (&it.family, if now > then { "more" } else { "fewer" });
                format!(
                    "{family} would scale to {more} replicas, unless its {name} target of {target}% becomes {equal}%"
                )
            });
        }
    }
}

fn warn(
    Suggestion { family, container, sizes: [cpu, memory], qos: [now, then], .. }: &Suggestion,
    sizing: &Sizing,
    warnings: &mut Warnings,
) {
    if now != then {
        let (now, then) = (now.name(), then.name());
        warnings.raise("qos-change", &format!("{now}{then}"), || {
            format!("the suggested sizes take workloads such as {family} from {now} to {then}")
        });
    }
    if cpu.is_some_and(|it| it.limit.is_none()) && !sizing.keeps_limits {
        warnings.raise("new-cpu-limit", "", || {
            format!(
                "the suggestions give workloads such as {family} a cpu limit that they lack; --keep-limits does not"
            )
        });
    }
    if let Some((peak, limit)) =
        memory.and_then(|it| it.peak.zip(it.proposed_limit)).filter(|(peak, limit)| peak > limit)
    {
        let [peak, limit] = [peak, limit].map(|amount| quantity_of("memory", amount));
        warnings.raise("limit-below-peak", &family.to_string(), || {
            format!("{container} of {family} has used {peak}, and would be killed at its suggested limit of {limit}")
        });
    }
}
