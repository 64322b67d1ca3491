//! The placer against a plain scheduler, on generated clusters, at each vector level and thread count.
//!
//! A failure names its seed. `PODFIT_SEEDS=17` repeats that one, and `PODFIT_SEEDS=0..5000` searches further.

mod generate;
mod plain;
mod questions;
mod twins;

use std::ops::{Range, RangeInclusive};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use generate::Feature::{self, *};
use generate::{Dice, Generator};
use plain::{Fate, Run};
use twins::Twins;

use crate::model::*;

/// The clusters that one test is run on.
struct Trials {
    count: u64,
    nodes: RangeInclusive<usize>,
    /// Apps that are there from the start.
    running: RangeInclusive<usize>,
    always: &'static [Feature],
    never: &'static [Feature],
}

const SMALL: Trials = Trials { count: 150, nodes: 1..=24, running: 0..=5, always: &[], never: &[] };

/// What the trials came to, which shows that they did not pass by doing nothing.
#[derive(Debug, Default)]
struct Tally {
    placed: usize,
    refused: usize,
    victims: usize,
}

impl Trials {
    fn run(self, trial: impl Fn(&Generator, &mut Twins) -> Run) -> Tally {
        let (mut tally, mut failed) = (Tally::default(), Vec::new());
        for seed in chosen_seeds().unwrap_or(0..self.count) {
            let dice = Dice::new(seed, self.always, self.never);
            let (nodes, running) = (dice.within(self.nodes.clone()), dice.within(self.running.clone()));
            let generator = Generator::new(dice, nodes);
            let draw = (seed % 4 == 3).then_some(seed);
            match catch_unwind(AssertUnwindSafe(|| {
                trial(&generator, &mut Twins::new(generator.cluster(running), draw))
            })) {
                Ok(Run { fates, victims }) => {
                    tally.placed += fates.iter().filter(|fate| matches!(fate, Fate::Placed(_))).count();
                    tally.refused += fates.iter().filter(|fate| matches!(fate, Fate::Unschedulable(_))).count();
                    tally.victims += victims.len();
                }
                Err(_) => {
                    eprintln!("that was seed {seed}: {nodes} nodes, {draw:?} for ties, {:?}", generator.features);
                    failed.push(seed);
                }
            }
        }
        assert!(failed.is_empty(), "these seeds fail: {failed:?}");
        tally
    }
}

fn chosen_seeds() -> Option<Range<u64>> {
    let text = std::env::var("PODFIT_SEEDS").ok()?;
    let number = |text: &str| text.parse::<u64>().expect("PODFIT_SEEDS is N or N..M");
    Some(text.split_once("..").map_or_else(|| number(&text)..number(&text) + 1, |(from, to)| number(from)..number(to)))
}

/// Schedules new apps.
fn batch(
    generator: &Generator,
    twins: &mut Twins,
    apps: RangeInclusive<usize>,
    replicas: RangeInclusive<usize>,
) -> Run {
    let apps = generator.several(apps, || generator.app(generator.within(replicas.clone())));
    let entries = twins.enqueue(generator, apps);
    twins.schedule(&entries, generator.chance(85))
}

/// Asks about a pod that the cluster does not hold.
fn ask(generator: &Generator, twins: &mut Twins) {
    let app = generator.app(2);
    app.objects.into_iter().for_each(|object| twins.put(object));
    app.pods.iter().for_each(|pod| twins.question(generator, pod));
}

#[test]
fn every_rule_gives_the_same_verdicts_and_scores() {
    Trials { running: 2..=8, ..SMALL }.run(|generator, twins| {
        (0..6).for_each(|_| ask(generator, twins));
        Run::default()
    });
}

#[test]
fn a_queue_ends_the_same() {
    let tally = SMALL.run(|generator, twins| batch(generator, twins, 1..=8, 1..=12));
    assert!(tally.placed > tally.refused / 2 && tally.refused > 0, "{tally:?}");
}

#[test]
fn profiles_and_wide_weights_decide_the_same() {
    for always in [&[Profiles][..], &[WideWeights, SoftAffinity, SoftSpread, ExtremeNodes]] {
        let tally =
            Trials { count: 60, always, ..SMALL }.run(|generator, twins| batch(generator, twins, 2..=6, 1..=20));
        assert!(tally.placed > 0, "{tally:?}");
    }
}

#[test]
fn preemption_takes_the_same_victims() {
    let trials = Trials { nodes: 1..=10, running: 8..=20, always: &[Priorities, Budgets], ..SMALL };
    let tally = trials.run(|generator, twins| {
        (0..3).for_each(|_| ask(generator, twins));
        batch(generator, twins, 2..=6, 1..=10)
    });
    assert!(tally.victims > 0, "{tally:?}");
}

#[test]
fn nominations_hold_the_same_room() {
    let trials = Trials {
        count: 80,
        nodes: 1..=6,
        running: 4..=12,
        always: &[Priorities, Nominations, Terminating],
        never: &[],
    };
    let tally = trials.run(|generator, twins| batch(generator, twins, 3..=8, 1..=8));
    assert!(tally.placed > 0, "{tally:?}");
}

#[test]
fn volumes_bind_the_same() {
    let tally = Trials { count: 80, always: &[Claims, Disks], ..SMALL }.run(|generator, twins| {
        let run = batch(generator, twins, 2..=8, 1..=8);
        (0..3).for_each(|_| ask(generator, twins));
        run
    });
    assert!(tally.placed > 0, "{tally:?}");
}

#[test]
fn long_runs_of_replicas_land_the_same() {
    let trials = Trials { count: 16, nodes: 60..=150, always: &[Owners], never: &[Claims], ..SMALL };
    let tally = trials.run(|generator, twins| batch(generator, twins, 2..=4, 20..=160));
    assert!(tally.placed > 0, "{tally:?}");
}

#[test]
fn large_clusters_are_filled_the_same() {
    let never = &[Dependencies, Priorities, Nominations, Waiting, Claims];
    let tally = Trials { count: 12, nodes: 500..=4000, running: 0..=3, always: &[], never }.run(|generator, twins| {
        let apps = generator.several(6..=12, || generator.app(generator.pick(&[1, 2, 5, 30, 100, 100, 300, 2500])));
        let entries = twins.enqueue(generator, apps);
        twins.schedule_sampled(&entries, |_| generator.below(entries.len()) < 20)
    });
    assert!(tally.placed > 0, "{tally:?}");
}

#[test]
fn changes_and_rollbacks_leave_no_stale_answer() {
    for (count, nodes) in [(80, 1..=16), (8, 60..=140)] {
        Trials { count, nodes, ..SMALL }.run(|generator, twins| {
            // The same templates come up again and again, so that whatever is cached about them is put to use.
            let regulars = generator.several(3..=3, || generator.app(60));
            regulars.iter().flat_map(|app| &app.objects).for_each(|object| twins.put(object.clone()));
            for step in 0..60 {
                (0..generator.pick(&[1, 1, 1, 2, 12])).for_each(|_| change(generator, twins));
                let pod = &regulars[generator.below(3)].pods[step];
                if generator.chance(50) {
                    twins.question(generator, pod);
                } else {
                    twins.put(Object::Pod(pod.clone()));
                    twins.place(&plain::key_of(pod));
                }
            }
            let pending = twins.plain.pods.iter().filter(|(_, tenant)| tenant.pod.is_pending());
            twins.schedule(&Vec::from_iter(pending.map(|(key, _)| (key.clone(), None))), true)
        });
    }
}

/// Anything that a watch might report, or a step of a transaction.
fn change(generator: &Generator, twins: &mut Twins) {
    let node = generator.any(twins.plain.nodes.values()).cloned();
    let pod = generator.any(twins.plain.pods.keys()).cloned();
    match (generator.below(20), node, pod) {
        (0..=2, Some(node), _) => twins.put(Object::Node(generator.changed_node(&node).into())),
        (3, Some(node), _) => twins.remove_node(&node.name),
        (4 | 5, ..) => twins.put(Object::Node(generator.node(generator.any_node()).into())),
        (6 | 7, _, Some(pod)) => twins.remove_pod(&pod),
        (8, _, Some(pod)) => twins.edit_pod(&pod, |pod| pod.status.terminating = true),
        (9, _, Some(pod)) => twins.edit_pod(&pod, |pod| pod.node = None),
        (10, _, Some(pod)) => {
            let labels = generator.pod_labels(None);
            twins.edit_pod(&pod, |pod| Arc::make_mut(&mut pod.template).labels = labels.clone());
        }
        (11, ..) => generator.any_policy().into_iter().for_each(|policy| twins.put(policy)),
        (12, ..) => twins.remove_service(&generator.any_service()),
        (13 | 14, ..) => twins.begin(),
        (15 | 16, ..) => twins.rollback(),
        (17, ..) => twins.commit(),
        (18, ..) => drop(batch(generator, twins, 1..=2, 1..=8)),
        _ => {
            let app = generator.app(2);
            app.objects.into_iter().for_each(|object| twins.put(object));
            app.pods.into_iter().for_each(|pod| twins.put(Object::Pod(generator.running(pod))));
        }
    }
}
