//! Topology spread, and disruption budgets.

use std::sync::Arc;

use super::{AuditRule, Auditor, Skew, Subject};
use crate::control::{Family, budget_health};
use crate::model::{Budget, SpreadConstraint, names};
use crate::rules::{Balance, PodTopologySpread};

impl Auditor<'_> {
    pub(super) fn check_spread(&mut self, subject: &Subject) {
        for is_hard in [true, false] {
            let own: Vec<_> = subject.example.rules().spread.iter().filter(|it| it.hard == is_hard).cloned().collect();
            if own.is_empty() {
                continue;
            }
            // The scheduler's filter counts a soft constraint just as it would a hard one.
            let mut probe = subject.example.clone();
            Arc::make_mut(&mut probe.template).spec.rules_mut().spread =
                own.iter().map(|it| SpreadConstraint { hard: true, ..it.clone() }).collect();
            let balances = self.placer.prepare::<PodTopologySpread>(&probe).map(|(view, rule)| rule.balances(view));
            for (constraint, balance) in own.into_iter().zip(balances.into_iter().flatten()) {
                self.check_balance(subject, &constraint, &balance);
                self.audit.skews.push(Skew { family: subject.family.clone(), constraint, balance });
            }
        }
    }

    fn check_balance(&mut self, subject: &Subject, constraint: &SpreadConstraint, balance: &Balance) {
        let (key, most) = (&constraint.topology_key, i64::from(constraint.max_skew));
        if balance.skew > most {
            let counts =
                Vec::from_iter(balance.counts.iter().map(|(domain, count)| format!("{domain}={count}"))).join(", ");
            let counts = if counts.is_empty() { counts } else { format!(" ({counts})") };
            self.report(
                AuditRule::Skew,
                &subject.family,
                format!("the skew over {key} is {}, above its maxSkew of {most}{counts}", balance.skew),
            );
        }
        // A lost zone counts as an empty one, so each of the others may then hold no more than `maxSkew`.
        let is_zonal = *key == names::ZONE || *key == names::BETA_ZONE;
        let is_floored =
            !constraint.honor_taints || constraint.min_domains.is_some_and(|least| least as usize >= balance.domains);
        let stranded = balance.pods - (balance.domains as i64 - 1) * most;
        if constraint.hard && is_zonal && is_floored && balance.domains > 1 && stranded > 0 {
            let cause = if constraint.honor_taints {
                "minDomains needs every zone"
            } else {
                "a lost zone still counts as an empty one without nodeTaintsPolicy: Honor"
            };
            self.report(
                AuditRule::SpreadStrands,
                &subject.family,
                format!("in a zone outage its hard spread would leave replacements Pending: {cause}"),
            );
        }
    }

    pub(super) fn check_budgets(&mut self, subjects: &[Subject]) {
        let snapshot = self.snapshot;
        let covers = |budget: &Budget, it: &Subject| {
            budget.namespace == it.family.namespace
                && budget.selector.as_ref().is_some_and(|own| own.matches(it.example.labels()))
        };
        for budget in snapshot
            .all::<Budget>()
            .filter(|budget| self.scope.workloads.is_empty() || subjects.iter().any(|it| covers(budget, it)))
        {
            let subject = Family {
                namespace: budget.namespace.clone(),
                name: budget.name.clone(),
                kind: "PodDisruptionBudget".into(),
            };
            let pods = budget
                .selector
                .as_ref()
                .map(|selector| snapshot.pods_matching(&budget.namespace, selector))
                .unwrap_or_default();
            let Some(pod) = pods.first().map(|id| snapshot.pod(*id)) else {
                self.report(AuditRule::SelectorMatchesNothing, &subject, "its selector matches no pod".into());
                continue;
            };
            let (health, rival) = (
                budget_health(snapshot, budget),
                snapshot.budgets_selecting(pod.namespace(), pod.labels()).find(|it| it.name != budget.name),
            );
            let why = match rival {
                Some(rival) => format!(
                    "pod {} is under the budget {} too, and the Eviction API refuses a pod that has two",
                    pod.name, rival.name
                ),
                None if health.expected == 0 => {
                    "its pods have no controller with replicas, so it allows no disruption".into()
                }
                None if health.desired >= health.expected => format!(
                    "it needs {} healthy pods of {}, so it can never allow a drain",
                    health.desired, health.expected
                ),
                None => continue,
            };
            self.report(AuditRule::BudgetBlocksDrain, &subject, why);
        }
    }
}
