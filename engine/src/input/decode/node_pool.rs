//! Karpenter's NodePool and EC2NodeClass.

use super::kubelet::level;
use super::values::{portion, seconds};
use super::{Decoder, Header};
use crate::input::syntax::Value;
use crate::input::words::{CONSOLIDATION_POLICIES, DISRUPTION_REASONS, OPERATORS};
use crate::model::{Disruption, NodeBudget, NodeClass, NodePool, Operator, Portion, Requirement};

/// The operators that Karpenter adds, each as one of Kubernetes' own with a shifted bound.
const INCLUSIVE: [(&str, (Operator, i64)); 2] = [("Gte", (Operator::Gt, -1)), ("Lte", (Operator::Lt, 1))];

impl Decoder<'_> {
    pub(super) fn node_pool(&mut self, header: &Header) -> NodePool {
        let spec = header.object.get("spec").required();
        let template = spec.get("template").required();
        let claim = template.get("spec");
        NodePool {
            name: self.interner.text(header.name),
            requirements: claim.get("requirements").items().map(|item| self.pool_requirement(item)).collect(),
            labels: self.labels(template.get("metadata").get("labels")),
            taints: self.taints(claim.get("taints")),
            startup_taints: self.taints(claim.get("startupTaints")),
            limits: self.amounts(spec.get("limits")),
            weight: spec.get("weight").int_in(0, 100).unwrap_or(0) as u32,
            replicas: spec.get("replicas").count(),
            node_class: self.optional_text(claim.get("nodeClassRef").get("name")),
            min_values: Vec::from_iter(claim.get("requirements").items().filter_map(|item| {
                let least = item.get("minValues").int_in(1, 50)?;
                Some((self.text(item.get("key")), least as u32))
            })),
            disruption: self.disruption(spec.get("disruption"), claim),
        }
    }

    fn disruption(&mut self, value: Value, claim: Value) -> Disruption {
        let usual = Disruption::default();
        let time = |value: Value, usual| match value.optional_str() {
            Some("Never") => None,
            Some(_) => seconds(value).map(|it| it.duration()),
            None => usual,
        };
        let budget = |item: Value| NodeBudget {
            nodes: portion(item.get("nodes")).unwrap_or(Portion::Percent(10)),
            reasons: item.get("reasons").items().filter_map(|it| it.word(DISRUPTION_REASONS)).collect(),
            schedule: self.optional_text(item.get("schedule")).map(|it| (it, self.text(item.get("duration")))),
        };
        let budgets = Vec::from_iter(value.get("budgets").items().map(budget));
        Disruption {
            policy: value.get("consolidationPolicy").word(CONSOLIDATION_POLICIES).unwrap_or(usual.policy),
            consolidate_after: time(value.get("consolidateAfter"), usual.consolidate_after),
            expire_after: time(claim.get("expireAfter"), time(value.get("expireAfter"), usual.expire_after)),
            termination_grace: time(claim.get("terminationGracePeriod"), None),
            budgets: if budgets.is_empty() { usual.budgets } else { budgets },
        }
    }

    fn pool_requirement(&mut self, item: Value) -> Requirement {
        let words = Vec::from_iter(OPERATORS.iter().map(|(word, operator)| (*word, (*operator, 0))).chain(INCLUSIVE));
        let (operator, shift) = item.get("operator").required().word(&words).unwrap_or((Operator::Exists, 0));
        let (key, list) = (item.get("key").required(), item.get("values"));
        let mut requirement = Requirement { key: self.text(key), operator, values: self.texts::<Vec<_>>(list).into() };
        let is_well_formed = match (operator, requirement.values.as_mut_slice()) {
            (Operator::Gt | Operator::Lt, [bound]) => {
                bound.parse::<u32>().map(|number| *bound = (i64::from(number) + shift).to_string().into()).is_ok()
                    || bound == "-1" && (operator, shift) == (Operator::Gt, 0)
            }
            (Operator::Gt | Operator::Lt, _) | (Operator::In, []) => false,
            _ => true,
        };
        if !is_well_formed {
            item.fail("expected at least one value for In, and one whole number for Gt, Lt, Gte and Lte");
        }
        requirement
    }

    pub(super) fn node_class(&mut self, header: &Header) -> NodeClass {
        let spec = header.object.get("spec");
        let (kubelet, mappings) = (spec.get("kubelet"), spec.get("blockDeviceMappings").items());
        let is_bottlerocket = spec.get("amiFamily").str() == "Bottlerocket"
            || spec.get("amiSelectorTerms").items().any(|term| term.get("alias").str().starts_with("bottlerocket@"));
        let device = if is_bottlerocket { "/dev/xvdb" } else { "/dev/xvda" };
        let root = mappings.clone().find(|it| it.get("rootVolume").flag());
        let disk = root.or_else(|| mappings.clone().find(|it| it.get("deviceName").str() == device));
        // Karpenter can also compute these from CEL expressions, behind a feature gate.
        let is_expression = |value: &Value| value.scalar().is_some_and(|text| text.contains([' ', '(', '*', '_']));
        let [kube_reserved, system_reserved] = ["kubeReserved", "systemReserved"].map(|field| kubelet.get(field));
        let reserved = kube_reserved.entries().chain(system_reserved.entries()).map(|(_, value)| value);
        let expression = reserved.chain([kubelet.get("maxPods")]).find(is_expression);
        if let Some(at) = expression {
            self.warn(header, at, "assumed-node", "expression", || {
                "expressions are not evaluated, so its nodes get the default reservations and pods".into()
            });
        }
        let mut class = NodeClass {
            name: self.interner.text(header.name),
            is_bottlerocket,
            pods_per_core: kubelet.get("podsPerCore").count().filter(|pods| *pods > 0),
            memory_threshold: level(kubelet.get("evictionHard").get("memory.available")),
            disk_threshold: level(kubelet.get("evictionHard").get("nodefs.available")),
            disk: disk.and_then(|it| it.get("ebs").get("volumeSize").quantity()),
            uses_instance_store: spec.get("instanceStorePolicy").str() == "RAID0",
            zones: header.object.get("status").get("subnets").items().map(|it| self.text(it.get("zone"))).collect(),
            ..NodeClass::default()
        };
        if expression.is_none() {
            class.max_pods = kubelet.get("maxPods").count();
            (class.kube_reserved, class.system_reserved) = (self.amounts(kube_reserved), self.amounts(system_reserved));
        }
        class
    }
}
