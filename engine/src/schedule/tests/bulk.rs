//! Each rule's bulk forms against its single-node form.

use std::collections::HashMap;
use std::sync::Arc;

use crate::cluster::View;
use crate::model::{Pod, names, quantity_of};
use crate::rules::{NodeInfo, Scope, Signature, Verdict};
use crate::schedule::Placer;
use crate::schedule::cycle::scores_anew;
use crate::schedule::framework::{Framework, Prepared, States, Step};
use crate::schedule::usage_scores::{UsageScores, score_by_rules};

pub fn check(placer: &mut Placer, pod: &Pod) {
    let cycle = placer.cycle(pod);
    let (view, rows) = (cycle.view, cycle.view.table.present());
    for rule in cycle.run.topology.prepared.iter_mut().filter(|it| it.scores) {
        scores_anew(view, rule, rows);
    }
    cycle.states().into_iter().flat_map(States::active).for_each(|rule| check_parts(view, rule));
    check_sweep(view, &cycle.run.usage);
    check_size_is_declared(view, &cycle.eligible.framework, pod);
}

fn check_size_is_declared(view: View, framework: &Framework, pod: &Pod) {
    let mut resized = pod.clone();
    for container in Arc::make_mut(&mut resized.template).spec.containers_mut() {
        for name in
            [names::CPU, names::MEMORY].into_iter().filter(|it| container.requests.amount(it) > 0).collect::<Vec<_>>()
        {
            container.requests.set(name.clone(), quantity_of(&name, container.requests.amount(&name) + 1));
        }
    }
    let [one, other] = [pod, &resized].map(|pod| framework.incoming(view.snapshot, pod));
    for Step { rule, .. } in framework.all_steps() {
        assert!(rule.reads_size() || rule.has_same_key(&one, &other), "{} reads the size", rule.name());
    }
}

fn answer(view: View, rule: &Prepared, row: usize) -> (Verdict, Option<i64>) {
    let node = NodeInfo::new(view, row);
    (rule.state.check(&node), (rule.scores && rule.step.rule.scope() != Scope::Usage).then(|| rule.state.score(&node)))
}

fn check_parts(view: View, rule: &Prepared) {
    let (name, mut left, mut by_signature) = (rule.step.rule.name(), view.table.present().clone(), HashMap::new());
    let signature = |row| {
        let mut signature = Signature::new();
        rule.state.signature(view, row, &mut signature);
        signature
    };
    for part in rule.partition(view, view.table.present()).into_parts() {
        let expected = answer(view, rule, part.example);
        part.for_each(|row| {
            assert!(left.has(row), "{name} puts a row in two parts");
            left.set(row, false);
            assert_eq!(answer(view, rule, row), expected, "{name} on {:?}", view.table.node(row));
            if rule.step.rule.scope() == Scope::Topology {
                assert_eq!(signature(row), signature(part.example), "{name}");
                assert_eq!(*by_signature.entry(signature(row)).or_insert(expected.clone()), expected, "{name}");
            }
        });
    }
    assert!(left.is_empty(), "{name} leaves a row out");
}

fn check_sweep(view: View, rules: &States) {
    let (mut scores, mut rows) = (UsageScores::default(), view.table.present().clone());
    scores.sweep(view, rules, &mut rows);
    for row in view.table.present().iter() {
        let bound = scores.bounds.get(row).map_or(i64::MAX, |bound| i64::from(*bound));
        let exact = scores.judge(view, rules, row, None);
        assert_eq!(rules.pass(&NodeInfo::new(view, row)), exact.is_some(), "{:?}", view.table.node(row));
        assert_eq!(rows.has(row), exact.is_some(), "{:?}", view.table.node(row));
        assert!(exact.is_none_or(|exact| exact == score_by_rules(view, rules, row)), "{:?}", view.table.node(row));
        assert!(exact.is_none_or(|exact| exact <= bound.min(scores.highest)), "{exact:?} is above {bound}");
    }
}
