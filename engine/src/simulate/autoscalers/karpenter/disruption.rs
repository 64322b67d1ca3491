//! One round of Karpenter's disruption: empty nodes, then drift, then several nodes at once, then one.

use ahash::AHashMap;
use arcstr::literal;

use super::consolidation::Survey;
use crate::cluster::NodeId;
use crate::error::Result;
use crate::model::DisruptionReason::{self, Drifted, Empty, Underutilized};
use crate::model::Text;
use crate::simulate::autoscalers::holds::Hold;
use crate::simulate::clock::Time;

const MOST_AT_ONCE: usize = 100;
/// After so many forecasts have failed a round ends, as upstream's does at its timeout, and the next goes on from there.
const FAILURES_A_ROUND: usize = 8;
/// A pass that has been cut short is over, and its nodes are tried again, no sooner than this after it began.
const LONG_PASS: Time = Time::from_hours(1);
/// Within such a pass, from one search among sets of nodes that came to nothing to the next.
const SEARCH_PAUSE: Time = Time::from_mins(5);

pub struct Command {
    pub reason: DisruptionReason,
    pub nodes: Vec<Text>,
    /// Positions among the offerings.
    pub launches: Vec<usize>,
}

/// One pass over the candidates, which may take several rounds.
#[derive(Default)]
pub struct Pass {
    /// By stamp and whether it was for drift, each with how many pods it had. It is tried again with a quarter fewer.
    failed: AHashMap<(u64, bool), usize>,
    /// When a round was first cut short.
    cut_since: Option<Time>,
    /// There is more to try, even if nothing changes.
    pub goes_on: bool,
    /// The cluster has changed since some node failed.
    has_missed_changes: bool,
    next_search: Time,
}

impl Pass {
    pub fn note_change(&mut self) {
        self.has_missed_changes |= !(self.failed.is_empty() && self.next_search.is_zero());
    }
}

pub struct Round<'a> {
    survey: Survey<'a>,
    /// For each pool, its nodes and how many of them are unfit.
    sizes: Vec<(u32, u32)>,
    /// The earliest that time alone ends some node's hold.
    pub release: Time,
    failures: usize,
}

impl<'a> Round<'a> {
    pub fn new(survey: Survey<'a>) -> Self {
        let mut sizes = vec![(0, 0); survey.offerings.pools.len()];
        survey.placer.nodes().filter_map(|(id, _)| survey.nodes[id].pool).for_each(|pool| sizes[pool].0 += 1);
        survey.unfit.iter().filter_map(|id| survey.nodes[*id].pool).for_each(|pool| sizes[pool].1 += 1);
        Self { survey, sizes, release: Time::MAX, failures: 0 }
    }

    pub fn decide(&mut self, pass: &mut Pass) -> Result<Option<Command>> {
        let empty = self.candidates(Empty);
        let empty = self.within_budgets(&empty, Empty, usize::MAX);
        if !empty.is_empty() {
            return Ok(Some(self.command(Empty, &empty, Vec::new())));
        }
        let mut drifted = self.candidates(Drifted);
        drifted.sort_by_key(|id| !self.survey.nodes[*id].pods.is_empty());
        if let Some(command) = self.first_that_can_go(&drifted, Drifted, pass)? {
            return Ok(Some(command));
        }
        let mut others = self.candidates(Underutilized);
        let worth = |id: &NodeId| self.survey.nodes[*id].price / self.survey.nodes[*id].cost;
        others.sort_by(|a, b| worth(b).total_cmp(&worth(a)));
        let now = self.survey.now;
        if now >= pass.next_search {
            if let Some(command) = self.longest_prefix(&others)? {
                return Ok(Some(command));
            }
            pass.next_search = if std::mem::take(&mut self.failures) > 0 { now + SEARCH_PAUSE } else { Time::ZERO };
        }
        let command = self.first_that_can_go(&others, Underutilized, pass)?;
        pass.goes_on = self.failures >= FAILURES_A_ROUND;
        pass.cut_since = pass.cut_since.or(pass.goes_on.then_some(now));
        match pass.cut_since.map(|since| since + LONG_PASS) {
            _ if pass.goes_on || command.is_some() => {}
            Some(end) if now < end => self.release = self.release.min(end),
            _ => {
                // What has failed in earlier rounds may have been freed since.
                *pass = Pass { goes_on: pass.has_missed_changes, ..Pass::default() };
            }
        }
        Ok(command)
    }

    /// The same command for the cluster as it now is, if it still holds. Of empty nodes, those that still are go.
    pub fn validate(&mut self, command: &Command) -> Result<Option<Command>> {
        let (reason, nodes) =
            (command.reason, command.nodes.iter().filter_map(|name| self.survey.placer.find_node(name)));
        let nodes = Vec::from_iter(nodes.filter(|id| self.is_for(*id, reason) && self.hold(*id, reason).is_none()));
        let nodes = self.within_budgets(&nodes, reason, usize::MAX);
        if nodes.is_empty() || (reason != Empty && nodes.len() < command.nodes.len()) {
            return Ok(None);
        }
        let launches = self.survey.plan(&nodes, reason)?.ok().filter(|it| it.len() == command.launches.len());
        Ok(launches.map(|launches| self.command(reason, &nodes, launches)))
    }

    pub fn why_it_stays(&mut self, id: NodeId) -> Result<Text> {
        let (candidate, reason) = (&self.survey.nodes[id], if self.is_for(id, Empty) { Empty } else { Underutilized });
        Ok(match self.hold(id, reason).or_else(|| candidate.budget_hold(self.survey.placer)) {
            Some(hold) => hold.why,
            None if candidate.pool.is_some_and(|pool| self.allowance(pool, reason) == 0) => {
                literal!("its NodePool's budgets allow no disruption")
            }
            None => self
                .survey
                .plan(&[id], reason)?
                .err()
                .unwrap_or(literal!("it could go, but the nodes never come to rest")),
        })
    }

    fn command(&self, reason: DisruptionReason, nodes: &[NodeId], launches: Vec<usize>) -> Command {
        Command { reason, nodes: nodes.iter().map(|id| self.survey.placer.node(*id).name.clone()).collect(), launches }
    }

    fn is_for(&self, id: NodeId, reason: DisruptionReason) -> bool {
        let candidate = &self.survey.nodes[id];
        candidate.pool.is_some()
            && if reason == Drifted { candidate.has_drifted } else { candidate.pods.is_empty() == (reason == Empty) }
    }

    fn hold(&self, id: NodeId, reason: DisruptionReason) -> Option<Hold> {
        let Survey { nodes, offerings, unfit, now, .. } = &self.survey;
        match nodes[id].pool {
            None => Some(literal!("it is of no NodePool that Karpenter scales").into()),
            Some(_) if unfit.binary_search(&id).is_ok() => {
                Some(literal!("it is down, or its drain has not finished").into())
            }
            Some(pool) => nodes[id].hold(&offerings.pools[pool].0, reason, *now),
        }
    }

    /// In name order. Their pods' budgets have not been asked yet.
    fn candidates(&mut self, reason: DisruptionReason) -> Vec<NodeId> {
        let mut ids =
            Vec::from_iter(self.survey.placer.nodes().map(|(id, _)| id).filter(|id| self.is_for(*id, reason)));
        ids.retain(|id| self.hold(*id, reason).map(|hold| self.release = self.release.min(hold.until)).is_none());
        ids
    }

    /// How many more of a pool's nodes its budgets let go.
    fn allowance(&self, pool: usize, reason: DisruptionReason) -> u32 {
        let ((size, unfit), budgets) = (self.sizes[pool], &self.survey.offerings.pools[pool].0.disruption.budgets);
        let budgets = budgets.iter().filter(|it| it.reasons.is_empty() || it.reasons.contains(&reason));
        budgets.map(|it| it.nodes.rounded_up(size)).min().unwrap_or(u32::MAX).saturating_sub(unfit)
    }

    fn may_evict_from(&self, id: NodeId, reason: DisruptionReason) -> bool {
        let candidate = &self.survey.nodes[id];
        let has_deadline = |pool: usize| self.survey.offerings.pools[pool].0.disruption.termination_grace.is_some();
        (reason == Drifted && candidate.pool.is_some_and(has_deadline))
            || candidate.budget_hold(self.survey.placer).is_none()
    }

    fn within_budgets(&self, nodes: &[NodeId], reason: DisruptionReason, most: usize) -> Vec<NodeId> {
        let mut left = Vec::from_iter((0..self.sizes.len()).map(|pool| self.allowance(pool, reason)));
        let is_allowed = |id: &NodeId| {
            let pool = self.survey.nodes[*id].pool.filter(|pool| left[*pool] > 0 && self.may_evict_from(*id, reason));
            pool.map(|pool| left[pool] -= 1).is_some()
        };
        nodes.iter().copied().filter(is_allowed).take(most).collect()
    }

    /// By upstream's binary search, which may miss a longer one.
    fn longest_prefix(&mut self, candidates: &[NodeId]) -> Result<Option<Command>> {
        let nodes = self.within_budgets(candidates, Underutilized, MOST_AT_ONCE + 1);
        let (mut low, mut high, mut best) = (2, nodes.len(), None);
        while low <= high {
            let set = &nodes[..low.midpoint(high)];
            let plan = self.survey.is_worth_trying(set).then(|| self.survey.plan(set, Underutilized)).transpose()?;
            self.failures += usize::from(matches!(plan, Some(Err(_))));
            match plan {
                Some(Ok(launches)) => (low, best) = (set.len() + 1, Some(self.command(Underutilized, set, launches))),
                _ => high = set.len() - 1,
            }
        }
        Ok(best)
    }

    fn first_that_can_go(
        &mut self,
        candidates: &[NodeId],
        reason: DisruptionReason,
        pass: &mut Pass,
    ) -> Result<Option<Command>> {
        let allowances = Vec::from_iter((0..self.sizes.len()).map(|pool| self.allowance(pool, reason)));
        for id in candidates.iter().copied() {
            if self.failures >= FAILURES_A_ROUND {
                break;
            }
            let (key, pods) =
                ((self.survey.placer.node_stamp(id), reason == Drifted), self.survey.nodes[id].pods.len());
            let is_tried = self.survey.nodes[id].pool.is_some_and(|pool| allowances[pool] > 0)
                && pass.failed.get(&key).is_none_or(|had| 4 * pods <= 3 * had)
                && (reason == Drifted || self.survey.is_worth_trying(&[id]))
                && self.may_evict_from(id, reason);
            match is_tried.then(|| self.survey.plan(&[id], reason)).transpose()? {
                Some(Ok(launches)) => return Ok(Some(self.command(reason, &[id], launches))),
                Some(Err(_)) => {
                    pass.failed.insert(key, pods);
                    self.failures += 1;
                }
                None => {}
            }
        }
        Ok(None)
    }
}
