//! Why no node would help a pod.
//!
//! The scheduler's own message counts the nodes that are there, and those are usually just full. The cause is whatever
//! keeps the pod from an empty one.

use std::collections::BTreeSet;
use std::sync::Arc;

use ahash::AHashSet;
use arcstr::literal;

use super::probe::{Asking, Probe};
use super::problem::Problem;
use super::trial::Trial;
use crate::cluster::{NodeId, Snapshot};
use crate::control::{Family, NodeTemplate, Status};
use crate::error::Result;
use crate::model::*;
use crate::plan::survive::{after_loss, is_trapped};

/// No real node or domain can have this name.
const NEW: Text = literal!("(new)");

/// The pods that the best trial leaves without a node, and one of each workload that a loss strands, each with why.
pub fn unfixable(problem: &Problem, best: &Trial) -> Result<Vec<(Pod, Text)>> {
    let snapshot = &best.world.snapshot;
    let mut pods = Vec::<(Pod, Text)>::new();
    if best.unplaced().next().is_none() && best.losses.is_empty() {
        return Ok(pods);
    }
    let probe = || problem.probe(snapshot, &vec![true; problem.bins.len()]);
    let mut inquiry = Inquiry { problem, best, offered: probe()?, probe: probe()? };
    for (record, pod) in best.unplaced() {
        let message = record.message().cloned().unwrap_or_default();
        let why = match (record.status, &pod.pinned_to, pods.last()) {
            (Status::Unschedulable, Some(node), _) => arcstr::format!("can run only on {node}: {message}"),
            (Status::Unschedulable, None, Some((last, why)))
                if last.pinned_to.is_none() && Arc::ptr_eq(&last.template, &pod.template) =>
            {
                why.clone()
            }
            (Status::Unschedulable, None, _) => inquiry.cause(pod)?.unwrap_or(message),
            _ => message,
        };
        pods.push((pod.clone(), why));
    }
    let (Some(test), mut seen) = (&problem.goal.survive, AHashSet::new()) else { return Ok(pods) };
    for loss in &best.losses {
        let casualties = Vec::from_iter(loss.workloads.iter().filter(|it| !it.ok && seen.insert(&it.family)));
        let mut waiting = ahash::AHashMap::new();
        for pod in if casualties.is_empty() { Vec::new() } else { loss.in_need_of_room(snapshot) } {
            waiting.entry(Family::of(snapshot, &pod)).or_insert(pod);
        }
        if !waiting.is_empty() {
            let after = after_loss(&best.world, test, &loss.domain, &problem.quiet)?;
            inquiry.probe = problem.probe(&after, &problem.outside(&test.by, &loss.domain))?;
        }
        for casualty in casualties {
            let cause = waiting.get(&casualty.family).map(|pod| inquiry.cause(pod)).transpose()?.flatten();
            let cause = cause.or(casualty.reason.clone()).unwrap_or_default();
            let why = arcstr::format!("when {}={} is lost: {cause}", test.by, loss.domain);
            pods.extend(casualty.family.pods(snapshot).first().map(|id| (snapshot.pod(*id).clone(), why)));
        }
    }
    Ok(pods)
}

struct Inquiry<'a> {
    problem: &'a Problem<'a>,
    best: &'a Trial,
    /// With a node of every offer, and the same as the cluster stands when the pod is refused.
    offered: Probe,
    probe: Probe,
}

/// The offers that come nearest to taking a pod, and what they lack.
type Miss = (Vec<usize>, String);

impl Inquiry<'_> {
    /// What the pod needs, and then the scheduler's reasons on new nodes. `None` if a node on offer would take it.
    fn cause(&mut self, pod: &Pod) -> Result<Option<Text>> {
        let catalog = &self.problem.catalog;
        let takes = |offer: &usize| self.probe.fits(pod, *offer);
        let takers =
            Vec::from_iter((0..catalog.offers.len()).filter(|it| self.problem.flaws[*it].is_none()).filter(takes));
        if !takers.is_empty() {
            let types = listed(takers.iter().map(|offer| &catalog.offers[*offer].kind));
            let stock = catalog.stock(&self.best.purchase);
            let limits: Option<Vec<_>> = takers.iter().map(|offer| stock.exhausted(*offer)).collect();
            let is_closed = |offer: &usize| !self.problem.open[*offer] || stock.left(*offer) == 0;
            return Ok(match limits {
                Some(limits) => Some(arcstr::format!("needs more of {types} than {} allows", listed(limits))),
                None => takers
                    .iter()
                    .all(is_closed)
                    .then(|| arcstr::format!("needs one more type than --max-types allows: {types}")),
            });
        }
        let (offers, need) = match self.usable_offers(pod) {
            Ok(offers) => self.need_of_its_rules(pod, &offers).map(|need| (offers, need))?,
            Err(miss) => miss,
        };
        let reasons = self.reasons(pod, &offers);
        Ok(Some(if reasons.is_empty() { need.into() } else { arcstr::format!("{need}: {reasons}") }))
    }

    /// The offers whose nodes have the labels and the room for the pod, wherever other pods are.
    fn usable_offers(&mut self, pod: &Pod) -> Result<Vec<usize>, Miss> {
        let (problem, class) = (self.problem, self.offered.class_of(pod, Asking::Eligible));
        let (is_eligible, footprint) = (&self.offered.classes[class], self.probe.placer.footprint(pod));
        let mut offers = Vec::from_iter(0..problem.bins.len());
        let mut keep = |passes: &dyn Fn(usize) -> bool, need: &dyn Fn(&[usize]) -> String| {
            if !offers.iter().any(|offer| passes(*offer)) {
                return Err((offers.clone(), need(&offers)));
            }
            offers.retain(|offer| passes(*offer));
            Ok(())
        };
        let kind = |offer: usize| &problem.catalog.offers[offer].kind;
        keep(&|_| true, &|_| "needs a type of node, and none is on offer".into())?;
        keep(&|offer| is_eligible[offer], &|_| need_of_eligibility(problem, pod.rules()))?;
        keep(&|offer| problem.flaws[offer].is_none(), &|offers| {
            format!(
                "needs a larger type of node, since {} {}",
                kind(offers[0]),
                problem.flaws[offers[0]].as_deref().unwrap_or_default()
            )
        })?;
        let asked = || {
            footprint
                .amounts()
                .filter_map(|(name, asked)| Some((problem.resources.iter().position(|it| it == name)?, *asked)))
        };
        keep(&|offer| asked().all(|(at, asked)| asked <= problem.bins[offer].room[at]), &|offers| {
            let most = |at: usize| offers.iter().map(|offer| problem.bins[*offer].room[at]).max().unwrap_or(0);
            match asked().find(|(at, asked)| *asked > most(*at)) {
                Some((at, asked)) => {
                    let name = &problem.resources[at];
                    let [asked, most] = [asked, most(at)].map(|amount| quantity_of(name, amount));
                    format!("needs a node with {asked} {name} free, and no type that it can use has more than {most}")
                }
                None => "needs a type of node with room for all its requests at once".into(),
            }
        })?;
        keep(&|offer| self.probe.nodes[offer].is_some(), &|_| {
            let key = problem.goal.survive.as_ref().map_or("zone", |test| test.by.as_str());
            format!("needs a type of node that it can use in another {}", noun(key))
        })?;
        Ok(offers)
    }

    /// What its volumes or its rules about other pods ask for, which keep it from the nodes of these offers.
    fn need_of_its_rules(&mut self, pod: &Pod, offers: &[usize]) -> Result<String> {
        let rules = pod.rules();
        let spread = || rules.spread.iter().filter(|constraint| constraint.hard);
        let apart = || rules.pod_anti_affinity.required.iter().map(|term| &term.topology_key);
        let near = rules.pod_affinity.required.iter().map(|term| &term.topology_key);
        let is_lacking = |key: &&Text| {
            let mut templates = offers.iter().map(|offer| &self.problem.whole[*offer]);
            templates.all(|it| !it.is_own_label(key) && it.node.labels.get(key).is_none())
        };
        if let Some(key) = spread().map(|constraint| &constraint.topology_key).find(is_lacking) {
            let hint = if *key == names::ZONE { " (give the catalog `zones`, or use --region)" } else { "" };
            return Ok(format!("needs the label {key} for its spread, which no type of node has{hint}"));
        }
        let (zone, mut weightless) = (names::ZONE, pod.clone());
        Arc::make_mut(&mut weightless.template).spec.containers = Vec::new().into();

        let (allowed, placer) = (self.probe.placer.feasible(&weightless), &self.probe.placer);
        let offered = Vec::from_iter(offers.iter().filter_map(|offer| self.probe.nodes[*offer]));
        if !allowed.is_empty() && !offered.iter().any(|node| allowed.contains(node)) {
            let keys = spread().map(|constraint| &constraint.topology_key).chain(apart()).chain(near).chain([&zone]);
            let mut domains =
                keys.filter(|key| **key != names::HOSTNAME).map(|key| (key, values(placer, &allowed, key)));
            let present = allowed.iter().filter(|node| !self.probe.nodes.contains(&Some(**node)));
            return Ok(
                match domains.find(|(key, own)| !own.is_empty() && own.is_disjoint(&values(placer, &offered, key))) {
                    Some((key, own)) => format!(
                        "needs room in the {} {}, where no node that it can use is on offer",
                        noun(key),
                        listed(own)
                    ),
                    None if present.clone().next().is_none() => "fits on no new node".into(),
                    None => format!(
                        "needs room on {}, which no new node gives",
                        listed(present.map(|id| &placer.node(*id).name))
                    ),
                },
            );
        }
        if !self.best.losses.is_empty() && is_trapped(&mut self.probe.placer, pod.clone()) {
            return Ok(
                "needs nodeTaintsPolicy: Honor, since the lost nodes still count as an empty domain of its spread"
                    .into(),
            );
        }
        // Any spread admits a new domain, but only one with `minDomains` is short of one.
        let counted = spread().filter(|it| it.min_domains.is_some()).map(|constraint| &constraint.topology_key);
        let shunned = spread().next().is_none().then_some(&zone);
        for key in apart().chain(counted).chain(shunned).filter(|key| **key != names::HOSTNAME) {
            if self.fits_in_a_new_domain(pod, offers[0], key)? {
                let known = self.best.world.snapshot.nodes().map(|(_, node)| &**node);
                let known = known.chain(offers.iter().map(|offer| &self.problem.whole[*offer].node));
                let domains =
                    BTreeSet::from_iter(known.filter(|it| rules.selects_node(it)).filter_map(|it| it.labels.get(key)));
                return Ok(format!("needs {} {}", next_after(domains.len()), noun(key)));
            }
        }
        Ok("fits on no new node".into())
    }

    fn fits_in_a_new_domain(&mut self, pod: &Pod, offer: usize, key: &Text) -> Result<bool> {
        let (placer, mut template) = (&mut self.probe.placer, NodeTemplate::clone(&self.problem.whole[offer]));
        template.move_to(key, &NEW);
        placer.begin();
        let fits = template.put_in(placer, &NEW).map(|node| placer.fits(pod, node));
        placer.rollback();
        fits
    }

    /// The scheduler's words for why the new nodes of these offers refuse the pod.
    fn reasons(&mut self, pod: &Pod, offers: &[usize]) -> String {
        let (placer, mut pod) = (&mut self.probe.placer, pod.clone());
        Arc::make_mut(&mut pod.template).spec.rules_mut().preemption_policy = Some(PreemptionPolicy::Never);
        let verdicts = placer.explain(&pod).nodes;
        let sound = offers.iter().filter(|offer| self.problem.flaws[**offer].is_none());
        let names = sound.filter_map(|offer| Some(&placer.node(self.probe.nodes[*offer]?).name));
        let own = names.filter_map(|name| verdicts.binary_search_by(|verdict| verdict.name.cmp(name)).ok());
        let reasons = BTreeSet::from_iter(own.flat_map(|at| &verdicts[at].reasons).map(Text::as_str));
        Vec::from_iter(reasons).join(", ")
    }
}

/// In words, why no offer passes the rules that read only the node.
fn need_of_eligibility(problem: &Problem, rules: &PodRules) -> String {
    let nodes = Vec::from_iter(problem.catalog.offers.iter().map(|offer| (&offer.kind, &offer.template.node)));
    let is_lacking = |(key, value): &&(Text, Text)| nodes.iter().all(|(_, node)| node.labels.get(key) != Some(value));
    let untolerated = nodes.iter().filter(|(_, node)| rules.selects_node(node)).find_map(|(kind, node)| {
        Some((kind, node.taints.iter().find(|it| it.is_hard() && !it.is_tolerated_by(&rules.tolerations))?))
    });
    match (rules.node_selector.entries().iter().find(is_lacking), untolerated) {
        (Some((key, value)), _) => format!("needs the label {key}={value}, which no type of node has"),
        (_, Some((kind, taint))) => format!("needs a toleration, such as for {taint} on {kind}"),
        _ => "needs labels that no type of node has".into(),
    }
}

fn values<'a>(snapshot: &'a Snapshot, nodes: &[NodeId], key: &Text) -> BTreeSet<&'a Text> {
    nodes.iter().filter_map(|id| snapshot.node(*id).labels.get(key)).collect()
}

/// `zone` for `topology.kubernetes.io/zone`.
fn noun(key: &str) -> &str {
    key.rsplit('/').next().unwrap_or(key)
}

fn next_after(count: usize) -> &'static str {
    ["a", "a second", "a third", "a fourth", "a fifth", "a sixth", "a seventh"].get(count).unwrap_or(&"another")
}

/// The first few in name order, as alternatives.
fn listed<'a>(names: impl IntoIterator<Item = &'a Text>) -> String {
    const MOST: usize = 3;
    let names = BTreeSet::from_iter(names.into_iter().map(Text::as_str));
    let rest = (names.len() > MOST).then(|| format!("{} more", names.len() - MOST));
    Vec::from_iter(names.into_iter().take(MOST).chain(rest.as_deref())).join(" or ")
}
