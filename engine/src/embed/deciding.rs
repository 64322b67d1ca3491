//! Questions about a compiled pod, which change nothing.

use serde::Serialize;

use super::{CompiledPod, Error, LiveCluster, NodeId, Result};
use crate::cluster;
use crate::model::{Pod, Text};
use crate::schedule::NodeVerdict;

/// The score of a slot that is empty, or whose node the pod cannot take.
pub const NO_SCORE: i64 = -i64::MAX;

/// The caller's say in one call.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Choices<'a> {
    /// Only these nodes may be chosen, and scores are normalised over those of them that pass.
    pub candidates: Option<&'a [NodeId]>,
    /// The same as a bitmap of slots. Given both, a node must be in both.
    pub mask: Option<&'a [u64]>,
    /// Added to each node's total, by slot.
    pub extra_scores: Option<&'a [i32]>,
    /// The [`layout`](LiveCluster::layout) that the mask and the scores were made for. The call fails under another.
    pub layout: Option<u64>,
}

/// Where room could be made for a pod.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Preemption {
    /// The node.
    pub node: NodeId,
    /// The `NAMESPACE/NAME` of each pod that would have to go, the most important first.
    pub victims: Vec<String>,
}

pub(super) fn require(name: &'static str, given: usize, needed: usize) -> Result<()> {
    if given < needed { Err(Error::ShortBuffer { name, needed, given }) } else { Ok(()) }
}

impl LiveCluster {
    pub(super) fn own<'a>(&self, pod: &'a CompiledPod) -> Result<&'a Pod> {
        (pod.lineage == self.lineage).then_some(&pod.pod).ok_or(Error::ForeignPod)
    }

    /// The nodes that `choices` leaves, unless that is all of them.
    #[inline]
    pub(super) fn offered(&self, choices: &Choices) -> Result<Option<Vec<cluster::NodeId>>> {
        if choices.layout.is_some_and(|layout| layout != self.layout) {
            return Err(Error::StaleLayout);
        }
        choices.extra_scores.map_or(Ok(()), |scores| require("extra_scores", scores.len(), self.slots()))?;
        choices.mask.map_or(Ok(()), |mask| require("mask", mask.len(), self.slots().div_ceil(64)))?;
        let is_in =
            |id: &cluster::NodeId| choices.mask.is_none_or(|mask| mask[id.index() / 64] >> (id.index() % 64) & 1 == 1);
        let mut nodes = match (choices.candidates, choices.mask) {
            (Some(candidates), _) => candidates.iter().map(|node| self.private(*node)).collect::<Result<Vec<_>>>()?,
            (None, Some(_)) => (0..self.slots()).map(cluster::NodeId::from_index).collect(),
            (None, None) => return Ok(None),
        };
        nodes.retain(is_in);
        Ok(Some(nodes))
    }

    /// Fills `bitmap` with a bit for each slot, which is set if the pod can take its node.
    pub fn filter(&mut self, pod: &CompiledPod, choices: &Choices, bitmap: &mut [u64]) -> Result<()> {
        let (pod, offered) = (self.own(pod)?, self.offered(choices)?);
        require("bitmap", bitmap.len(), self.slots().div_ceil(64))?;
        bitmap.fill(0);
        self.placer.each_feasible(pod, offered.as_deref(), |id| bitmap[id.index() / 64] |= 1 << (id.index() % 64));
        Ok(())
    }

    /// Fills `scores` with each slot's weighted total by the profile, whatever the policy, or [`NO_SCORE`].
    pub fn score(&mut self, pod: &CompiledPod, choices: &Choices, scores: &mut [i64]) -> Result<()> {
        let (pod, offered) = (self.own(pod)?, self.offered(choices)?);
        require("scores", scores.len(), self.slots())?;
        scores.fill(NO_SCORE);
        self.placer.each_total(pod, offered.as_deref(), |id, total| scores[id.index()] = total);
        let extra = scores.iter_mut().zip(choices.extra_scores.unwrap_or_default());
        extra.filter(|(score, _)| **score != NO_SCORE).for_each(|(score, extra)| *score += i64::from(*extra));
        Ok(())
    }

    /// The victims that would make room. A pod that fits as it is gets its node and no victims.
    pub fn preemption(&mut self, pod: &CompiledPod) -> Result<Option<Preemption>> {
        let pod = self.own(pod)?;
        let chosen = self.placer.choose(pod);
        self.placer.check_policy()?;
        if let Some(node) = chosen {
            return Ok(Some(Preemption { node: self.public(node), victims: Vec::new() }));
        }
        Ok(self.placer.preemption(pod).map(|found| Preemption {
            node: self.public(found.node),
            victims: found.victims.iter().map(|id| self.placer.pod(*id).key().to_string()).collect(),
        }))
    }

    /// kube-scheduler's sentence, unless the pod fits.
    pub fn refusal(&mut self, pod: &CompiledPod) -> Result<Option<String>> {
        let pod = self.own(pod)?;
        let chosen = self.placer.choose(pod);
        self.placer.check_policy()?;
        Ok(chosen.is_none().then(|| self.placer.refusal(pod).to_string()))
    }

    /// kube-scheduler's reasons why the pod cannot take one node. There are none if it can.
    pub fn reasons(&mut self, pod: &CompiledPod, node: NodeId) -> Result<Vec<String>> {
        let verdict = self.placer.verdict(self.own(pod)?, self.private(node)?);
        Ok(verdict.err().iter().flat_map(|refusal| &refusal.reasons).map(Text::to_string).collect())
    }

    /// Up to `count` nodes that the pod can take, the best first and then by name, and binds it to none. Each has the
    /// policy's value, or without one its weighted total.
    pub fn best(&mut self, pod: &CompiledPod, choices: &Choices, count: usize) -> Result<Vec<(NodeId, f64)>> {
        let (pod, offered) = (self.own(pod)?, self.offered(choices)?);
        let best = self.placer.best(pod, offered.as_deref(), choices.extra_scores, count);
        self.placer.check_policy()?;
        Ok(best.into_iter().map(|(node, value)| (self.public(node), value)).collect())
    }

    /// Every node's verdict and scores, as JSON.
    pub fn explain(&mut self, pod: &CompiledPod) -> Result<String> {
        #[derive(Serialize)]
        struct Explained<'a> {
            chosen: Option<&'a str>,
            message: Option<&'a str>,
            nodes: Vec<Verdict<'a>>,
        }
        #[derive(Serialize)]
        struct Verdict<'a> {
            name: &'a str,
            feasible: bool,
            reasons: Vec<&'a str>,
            scores: std::collections::BTreeMap<&'a str, i64>,
            total: Option<i64>,
            #[serde(skip_serializing_if = "Option::is_none")]
            policy: Option<f64>,
        }
        fn verdict(NodeVerdict { name, reasons, scores, total, value }: &NodeVerdict) -> Verdict<'_> {
            let scores = scores.iter().copied().collect();
            Verdict {
                name,
                feasible: reasons.is_empty(),
                reasons: reasons.iter().map(Text::as_str).collect(),
                scores,
                total: *total,
                policy: *value,
            }
        }
        let found = self.placer.explain(self.own(pod)?);
        self.placer.check_policy()?;
        let message = Some(found.message.as_str()).filter(|message| !message.is_empty());
        let explained =
            Explained { chosen: found.chosen.as_deref(), message, nodes: found.nodes.iter().map(verdict).collect() };
        Ok(serde_json::to_string(&explained).expect("its keys are strings"))
    }
}
