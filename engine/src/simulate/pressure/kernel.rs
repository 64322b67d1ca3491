//! The kernel, which kills a container at its memory limit, or when the node has no memory left.

use super::ranking::oom_score;
use super::signals::capacity;
use super::usage::{Meter, Resource};
use crate::cluster::{NodeId, PodId};
use crate::model::{RestartPolicy, Text, quantity_of};
use crate::simulate::pods::Cause;
use crate::simulate::{Kind, Simulation, Time};

/// What a pod uses beyond a memory limit, in words.
fn excess(meter: Meter) -> Option<Text> {
    let over = |what: String, usage: i64, limit: i64| {
        let [used, most] = [usage, limit].map(|amount| quantity_of("memory", amount));
        (limit > 0 && usage > limit)
            .then(|| arcstr::format!("{what} was using {used}, above its memory limit of {most}"))
    };
    let spec = meter.pod.spec();
    let is_bounded =
        spec.rules.pod_limits.get("memory").is_some() || meter.containers().all(|it| it.limits.get("memory").is_some());
    let whole = || {
        over(
            "the pod".into(),
            meter.total(Resource::Memory),
            spec.effective_limit("memory").filter(|_| is_bounded)?.units(),
        )
    };
    let each = meter.containers().find_map(|it| {
        over(format!("container {}", it.name), meter.of_container(it, Resource::Memory)?, it.limits.amount("memory"))
    });
    each.or_else(whole)
}

impl Simulation<'_> {
    pub(super) fn enforce_memory_limit(&mut self, id: PodId) {
        if let Some(why) = Some(self.meter(id)).filter(|meter| meter.pod.is_active()).and_then(excess) {
            self.kill(id, "MemoryLimit", why);
        }
    }

    /// Kills until what is used fits in the node's memory.
    pub(super) fn reclaim_memory(&mut self, node: NodeId) {
        let Some(whole) = capacity(self.control.placer.node(node), Resource::Memory) else { return };
        while self.used(node, Resource::Memory).iter().sum::<i64>() > whole {
            let growing = self.control.placer.pods_on(node).iter().map(|id| (*id, self.meter(*id)));
            let growing = growing
                .filter(|(_, it)| it.pod.is_active() && it.total(Resource::Memory) > it.request(Resource::Memory));
            let Some((score, id)) = growing.map(|(id, meter)| (oom_score(meter, whole), id)).max() else { return };
            self.kill(
                id,
                "NodeMemory",
                arcstr::format!(
                    "the node ran out of memory before the kubelet acted, and its OOM score of {score} was the highest"
                ),
            );
        }
    }

    /// A pod that restarts in place uses its request until a later row says otherwise.
    fn kill(&mut self, id: PodId, reason: &'static str, why: Text) {
        let placer = &self.control.placer;
        self.kubelets.restarted.insert(placer.sequence(id));
        if placer.pod(id).rules().restart_policy == RestartPolicy::Never {
            return self.evict(id, Cause { kind: Kind::OOMKilled, reason, grace: Some(Time::ZERO) }, why);
        }
        self.history.note_pod(self.clock.now, (Kind::OOMKilled, reason), placer.pod(id), placer, why);
    }
}
