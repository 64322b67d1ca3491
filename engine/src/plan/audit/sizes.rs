//! What observed use says: who would be evicted first, and what to request.

use super::{AuditRule, Auditor, Exposure, Subject, Suggestion};
use crate::control::Family;
use crate::model::quantity_of;
use crate::simulate::{Resource, Usage, eviction_order};

#[derive(Clone, Copy)]
pub struct Sizing {
    /// A request is this many times the highest use, and a limit this many times the request.
    pub request_factor: f64,
    pub limit_factor: f64,
}

impl Auditor<'_> {
    pub(super) fn check_usage(&mut self, subjects: &[Subject], usage: &Usage, sizing: Sizing) {
        let (snapshot, peaks) = (self.snapshot, usage.peaks());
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
        for subject in subjects {
            let meters: Vec<_> = subject
                .pods
                .iter()
                .map(|id| peaks.of_pod(snapshot, snapshot.pod(*id)))
                .filter(|it| it.is_listed())
                .collect();
            for container in peaks.of_pod(snapshot, subject.example).containers() {
                let sizes = [(Resource::Cpu, 1), (Resource::Memory, 1 << 20)].map(|(resource, step): (_, i64)| {
                    let peak = meters.iter().filter_map(|meter| meter.of_container(container, resource)).max()?;
                    let times = |amount: i64, factor: f64| {
                        ((amount as f64 * factor / step as f64 * (1.0 - 1e-12)).ceil() as i64)
                            .max(1)
                            .saturating_mul(step)
                    };
                    let request = times(peak, sizing.request_factor);
                    Some(
                        [request, times(request, sizing.limit_factor)]
                            .map(|amount| quantity_of(resource.name(), amount)),
                    )
                });
                if sizes != [None; 2] {
                    self.audit.suggestions.push(Suggestion {
                        family: subject.family.clone(),
                        container: container.name.clone(),
                        sizes,
                    });
                }
            }
        }
    }
}
