//! The questions that change nothing, put to both schedulers.

use std::collections::BTreeMap;

use super::generate::Dice;
use super::plain::{Cycle, Host, key_of};
use super::twins::{Twins, agreed, name_of};
use crate::model::*;
use crate::schedule::Placer;

type Placers = [(String, Placer)];

impl Twins {
    /// Asks some of the questions in any order, so that none can rely on another to have brought a cache up to date.
    pub fn question(&mut self, dice: &Dice, pod: &Pod) {
        let (seeded, placers) = (self.is_seeded(), &mut self.placers[..]);
        let Some(cycle) = Cycle::new(&self.plain, pod) else { return };
        for _ in 0..3 {
            match dice.below(6) {
                0 => compare_feasible(placers, &cycle, pod),
                1 => compare_totals(placers, &cycle, pod, dice, seeded),
                2 => compare_explanation(placers, &cycle, pod),
                3 => placers.iter_mut().for_each(|(_, placer)| super::bulk::check(placer, pod)),
                _ => compare_decision(placers, &cycle, pod, seeded),
            }
        }
    }
}

fn compare_feasible(placers: &mut Placers, cycle: &Cycle, pod: &Pod) {
    let expected = names_of(&cycle.feasible());
    let singly = agreed(placers, |placer| {
        let nodes: Vec<_> = placer.nodes().map(|(id, node)| (id, node.name.clone())).collect();
        nodes.into_iter().filter(|(id, _)| placer.fits(pod, *id)).map(|(_, name)| name).collect::<Vec<_>>()
    });
    assert_eq!(singly, expected, "nodes that fit {pod:?}");
    let mut together =
        agreed(placers, |placer| placer.feasible(pod).into_iter().map(|id| name_of(placer, id)).collect::<Vec<_>>());
    together.sort();
    assert_eq!(together, expected, "feasible nodes for {pod:?}");
}

/// Scores are normalised over the nodes that are both feasible and offered.
fn compare_totals(placers: &mut Placers, cycle: &Cycle, pod: &Pod, dice: &Dice, seeded: bool) {
    let offered = dice.chance(50).then(|| names_of(&dice.subset(60, &cycle.hosts)));
    let totals: BTreeMap<Text, i64> = agreed(placers, |placer| {
        let offered =
            offered.as_ref().map(|names| Vec::from_iter(names.iter().flat_map(|name| placer.find_node(name))));
        let mut totals = Vec::new();
        placer.each_total(pod, offered.as_deref(), |id, total| totals.push((id, total)));
        totals.into_iter().map(|(id, total)| (name_of(placer, id), total)).collect()
    });
    let mut feasible = cycle.feasible();
    feasible.retain(|host| offered.as_ref().is_none_or(|names| names.contains(&host.node.name)));
    let expected = cycle.scores(&feasible).into_iter().map(|scores| scores.values().sum());
    assert_eq!(totals, names_of(&feasible).into_iter().zip(expected).collect(), "totals for {pod:?} of {offered:?}");

    let extra = BTreeMap::from_iter(totals.keys().map(|name| (name, dice.pick(&[-3, 0, 0, 1, 2, 40, 100]))));
    let chosen = agreed(placers, |placer| {
        let ids = Vec::from_iter(totals.keys().flat_map(|name| placer.find_node(name)));
        let mut column = vec![1000; placer.node_id_limit()];
        ids.iter().zip(extra.values()).for_each(|(id, more)| column[id.index()] = *more);
        placer.choose_among(pod, offered.as_ref().map(|_| &ids[..]), Some(&column)).map(|id| name_of(placer, id))
    });
    let total = |name: &Text| totals[name] + i64::from(extra[name]);
    if let Some(chosen) = chosen.filter(|_| pod.status.nominated_node.is_none()) {
        let first_best = totals.keys().rev().max_by_key(|name| total(name)).unwrap();
        assert!(chosen == *first_best || (seeded && total(&chosen) == total(first_best)), "{pod:?} with {extra:?}");
    }
}

fn compare_explanation(placers: &mut Placers, cycle: &Cycle, pod: &Pod) {
    let earned = |scores: Vec<(String, i64)>| BTreeMap::from_iter(scores.into_iter().filter(|(_, score)| *score != 0));
    let owned = |scores: Vec<(&str, i64)>| scores.into_iter().map(|(name, score)| (name.to_owned(), score)).collect();
    let named = |(plugin, score): (Plugin, i64)| (format!("{plugin:?}"), score);
    let verdicts = agreed(placers, |placer| {
        let nodes = placer.explain(pod).nodes.into_iter();
        BTreeMap::from_iter(nodes.map(|node| (node.name, (node.reasons.join(", "), earned(owned(node.scores))))))
    });
    let mut scores = cycle.scores(&cycle.feasible()).into_iter();
    assert_eq!(verdicts.len(), cycle.hosts.len());
    for host in &cycle.hosts {
        let expected = match cycle.verdict(host, &[]) {
            Ok(()) => (String::new(), earned(scores.next().into_iter().flatten().map(named).collect())),
            Err(refusal) => (refusal.reasons.join(", "), BTreeMap::new()),
        };
        assert_eq!(verdicts[&host.node.name], expected, "{:?} for {pod:?}", host.node);
    }
}

/// The node, or else the message and the victims.
fn compare_decision(placers: &mut Placers, cycle: &Cycle, pod: &Pod, seeded: bool) {
    let chosen = agreed(placers, |placer| placer.choose(pod).map(|id| name_of(placer, id)));
    assert_eq!(chosen, cycle.choice(chosen.as_ref().filter(|_| seeded)), "the node for {pod:?}");
    if chosen.is_some() {
        return;
    }
    assert_eq!(agreed(placers, |placer| placer.refusal(pod).to_string()), cycle.message(), "{pod:?}");
    let preemption = agreed(placers, |placer| {
        let found = placer.preemption(pod)?;
        Some((name_of(placer, found.node), Vec::from_iter(found.victims.iter().map(|id| key_of(placer.pod(*id))))))
    });
    let drawn = preemption.as_ref().filter(|_| seeded).map(|(node, _)| node);
    let expected = cycle.may_preempt().then(|| cycle.preemption(drawn));
    if let Some(Err(sentence)) = &expected {
        let said = agreed(placers, |placer| format!("{:?}", placer.explain(pod).preemption_message));
        assert!(said.contains(sentence), "{said} is not {sentence:?}, for {pod:?}");
    }
    let expected = expected.and_then(Result::ok).map(|it| (it.node, it.victims.iter().map(key_of).collect()));
    assert_eq!(preemption, expected, "the victims of {pod:?}");
}

fn names_of(hosts: &[&Host]) -> Vec<Text> {
    hosts.iter().map(|host| host.node.name.clone()).collect()
}
