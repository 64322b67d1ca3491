//! DefaultPreemption (§8).

use std::cmp::Reverse;

use super::{Cycle, Host, Tenant, key_of};
use crate::model::*;

pub struct Candidate {
    pub node: Text,
    /// Most important first.
    pub victims: Vec<Pod>,
    violations: usize,
}

impl Cycle<'_> {
    /// Whether victims are looked for at all.
    pub fn may_preempt(&self) -> bool {
        let is_leaving = |pod: &Pod| pod.status.terminating && pod.status.preempted;
        let awaits_victims = self.nominated_host().is_some_and(|host| {
            self.verdict(host, &[]).is_err_and(|refusal| refusal.resolvable)
                && self.outranked(host).iter().any(|tenant| is_leaving(&tenant.pod))
        });
        let is_patient = self.pod.rules().preemption_policy == Some(PreemptionPolicy::Never);
        self.profile.preempts && self.rejection.is_none() && !is_patient && !awaits_victims
    }

    /// The best node to make room on, or the sentence that says why there is none. `drawn` wins a tie.
    pub fn preemption(&self, drawn: Option<&Text>) -> Result<Candidate, String> {
        let tried: Vec<_> = self.hosts.iter().map(|host| self.candidate(host)).collect();
        if tried.iter().all(Result::is_err) {
            return Err(self.tally(tried.into_iter().filter_map(Result::err).flatten()));
        }
        let harm = |Candidate { node, victims, violations }: &Candidate| {
            let sum: i64 = victims.iter().map(|victim| i64::from(victim.priority()) + (1 << 31)).sum();
            let start = Reverse(start_time(&victims[0]));
            (*violations, victims[0].priority(), sum, victims.len(), start, Some(node) != drawn)
        };
        Ok(tried.into_iter().flatten().min_by_key(harm).expect("one node is a candidate"))
    }

    fn candidate(&self, host: &Host) -> Result<Candidate, Vec<String>> {
        if !self.verdict(host, &[]).is_err_and(|refusal| refusal.resolvable) {
            return Err(vec!["Preemption is not helpful for scheduling".into()]);
        }
        let mut removed = self.outranked(host);
        if removed.is_empty() {
            return Err(vec!["No preemption victims found for incoming pod".into()]);
        }
        self.verdict(host, &removed).map_err(|refusal| refusal.reasons)?;
        removed.sort_by_key(|tenant| (Reverse(tenant.pod.priority()), start_time(&tenant.pod), key_of(&tenant.pod)));

        let mut reprieves: Vec<(&Tenant, bool)> = removed.iter().copied().zip(self.violating(&removed)).collect();
        reprieves.sort_by_key(|(_, is_violating)| !is_violating);
        let mut violations = 0;
        for (spared, is_violating) in reprieves {
            let others: Vec<&Tenant> = removed.iter().copied().filter(|it| !std::ptr::eq(*it, spared)).collect();
            match self.verdict(host, &others) {
                Ok(()) => removed = others,
                Err(_) => violations += usize::from(is_violating),
            }
        }
        let victims = removed.iter().map(|tenant| tenant.pod.clone()).collect();
        Ok(Candidate { node: host.node.name.clone(), victims, violations })
    }

    fn outranked<'h>(&self, host: &Host<'h>) -> Vec<&'h Tenant> {
        host.tenants.iter().copied().filter(|tenant| tenant.pod.priority() < self.pod.priority()).collect()
    }

    /// For each pod in turn, whether removing it and those before it overdraws a budget that selects it.
    fn violating(&self, tenants: &[&Tenant]) -> Vec<bool> {
        let mut violating = vec![false; tenants.len()];
        for budget in self.cluster.budgets.values() {
            let Some(selector) = budget.selector.as_ref().filter(|selector| !selector.is_empty()) else { continue };
            let mut allowed = budget.disruptions_allowed.unwrap_or(0);
            for (Tenant { pod, .. }, is_violating) in tenants.iter().zip(&mut violating) {
                if *pod.namespace() == budget.namespace
                    && !pod.labels().is_empty()
                    && selector.matches(pod.labels())
                    && !budget.disrupted_pods.iter().any(|name| *name == pod.name.as_str())
                {
                    allowed -= 1;
                    *is_violating |= allowed < 0;
                }
            }
        }
        violating
    }
}

fn start_time(pod: &Pod) -> Timestamp {
    pod.status.started.map_or(Timestamp::MAX, |time| time.get())
}
