//! The filters that look at one node alone (§5.1 to §5.4).

use super::{Cycle, Refusal, Trial, Verdict, for_good, for_now};
use crate::model::*;

impl Cycle<'_> {
    /// The first filter that fails decides.
    pub(super) fn filter(&self, trial: Trial) -> Verdict {
        let (node, rules) = (trial.host.node, self.pod.rules());
        let cordon = Taint::new(names::UNSCHEDULABLE, Effect::NoSchedule);
        self.profile.filters.iter().try_for_each(|plugin| match plugin {
            Plugin::NodeUnschedulable if node.unschedulable && !cordon.is_tolerated_by(&rules.tolerations) => {
                for_good("node(s) were unschedulable")
            }
            Plugin::TaintToleration if !self.tolerates(node) && self.cluster.minor < 34 => {
                let is_it =
                    |it: &&Taint| it.effect != Effect::PreferNoSchedule && !it.is_tolerated_by(&rules.tolerations);
                let Taint { key, value, .. } = node.taints.iter().find(is_it).unwrap();
                for_good(&format!("node(s) had untolerated taint {{{key}: {value}}}"))
            }
            Plugin::TaintToleration if !self.tolerates(node) => for_good("node(s) had untolerated taint(s)"),
            Plugin::NodeAffinity if !self.profile.added_affinity.admits(node) => {
                for_good("node(s) didn't match scheduler-enforced node affinity")
            }
            Plugin::NodeAffinity if !rules.selects_node(node) => {
                for_good("node(s) didn't match Pod's node affinity/selector")
            }
            Plugin::NodePorts => self.filter_ports(trial),
            Plugin::NodeResourcesFit => self.filter_resources(trial),
            Plugin::PodTopologySpread => self.filter_spread(trial),
            Plugin::InterPodAffinity => self.filter_affinity(trial),
            Plugin::VolumeRestrictions => self.filter_disks(trial),
            Plugin::NodeVolumeLimits => self.filter_attachments(trial),
            Plugin::VolumeBinding => {
                self.cluster.storage.filter_binding(&self.pod, node, &self.cluster.settled_claims(&self.pod))
            }
            Plugin::VolumeZone => self.cluster.storage.filter_zones(&self.pod, node),
            Plugin::NodeDeclaredFeatures if self.cluster.minor >= 36 => {
                let is_needed = self.pod.spec().containers.iter().any(|container| container.restarts_all);
                let is_declared = node.declared_features.contains(&"RestartAllContainersOnContainerExits".into());
                if is_needed && !is_declared {
                    for_good("node(s) didn't match Pod's required features")
                } else {
                    Ok(())
                }
            }
            _ => Ok(()),
        })
    }

    pub(super) fn tolerates(&self, node: &Node) -> bool {
        let mut hard = node.taints.iter().filter(|taint| taint.effect != Effect::PreferNoSchedule);
        hard.all(|taint| taint.is_tolerated_by(&self.pod.rules().tolerations))
    }

    fn filter_ports(&self, trial: Trial) -> Verdict {
        let ports = |pod: &Pod| Vec::from_iter(pod.spec().host_ports(self.cluster.minor >= 34).cloned());
        for wanted in ports(&self.pod) {
            if trial.tenants().flat_map(|tenant| ports(&tenant.pod)).any(|held| held.clashes_with(&wanted)) {
                return for_now("node(s) didn't have free ports for the requested pod ports");
            }
        }
        Ok(())
    }

    fn filter_resources(&self, trial: Trial) -> Verdict {
        let allocatable = &trial.host.node.allocatable;
        let mut refusal = Refusal { reasons: Vec::new(), resolvable: true };
        if trial.tenants().count() as i64 + 1 > allocatable.amount("pods") {
            refusal.reasons.push("Too many pods".into());
        }
        for (resource, amount) in self.request.iter().filter(|(name, amount)| *amount > 0 && !self.ignores(name)) {
            let requested: i64 = trial.tenants().map(|tenant| tenant.request.get(&resource)).sum();
            if amount > allocatable.amount(&resource) - requested {
                refusal.reasons.push(format!("Insufficient {resource}"));
                refusal.resolvable &= amount <= allocatable.amount(&resource) || self.cluster.minor < 34;
            }
        }
        if refusal.reasons.is_empty() { Ok(()) } else { Err(refusal) }
    }

    fn ignores(&self, resource: &Text) -> bool {
        let FitArgs { ignored_resources, ignored_groups, .. } = &self.profile.fit;
        let in_group = |group: &Text| resource.split('/').next() == Some(group);
        is_extended(resource) && (ignored_resources.contains(resource) || ignored_groups.iter().any(in_group))
    }
}
