//! The placer against a plain scheduler, on generated clusters, at each vector level and thread count.
//!
//! A failure is shrunk to few features and nodes. `PROPTEST_CASES` and `PROPTEST_RNG_SEED` search further.

mod bulk;
mod generate;
mod plain;
mod questions;
mod twins;

use std::cell::RefCell;
use std::ops::RangeInclusive;
use std::sync::Arc;

use generate::Feature::{self, *};
use generate::{App, Dice, Generator};
use plain::{Fate, Run};
use proptest::prelude::{ProptestConfig, Strategy, any};
use proptest::strategy::Union;
use proptest::test_runner::RngSeed;
use proptest::{option, proptest, sample};
use twins::Twins;

use crate::model::*;

/// The clusters that one test is run on.
struct Trials {
    count: u32,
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
        let (tally, rng_seed) = (RefCell::new(Tally::default()), RngSeed::Fixed(0));
        let config = ProptestConfig { rng_seed, failure_persistence: None, ..ProptestConfig::with_cases(self.count) };
        let clusters = (self.features(), self.nodes, self.running, any::<u128>().no_shrink());
        proptest!(config, |((features, nodes, running, seed) in clusters, ties in option::weighted(0.25, 0..1000_u64))| {
            let generator = Generator::new(Dice::new(seed, features), nodes);
            let Run { fates, victims } = trial(&generator, &mut Twins::new(generator.cluster(running), generator.minor_version(), ties));
            let mut tally = tally.borrow_mut();
            tally.placed += fates.iter().filter(|fate| matches!(fate, Fate::Placed(_))).count();
            tally.refused += fates.iter().filter(|fate| matches!(fate, Fate::Unschedulable(_))).count();
            tally.victims += victims.len();
        });
        tally.into_inner()
    }

    /// Some clusters get few features, which keeps the engine on its fastest paths, and some get nearly all.
    fn features(&self) -> impl Strategy<Value = Vec<Feature>> + use<> {
        let optional = Vec::from_iter(Feature::ALL.iter().copied().filter(|it| !self.never.contains(it)));
        let (always, count) = (self.always, optional.len());
        let share = |(least, most)| sample::subsequence(optional.clone(), count * least / 100..=count * most / 100);
        Union::new([(0, 16), (0, 40), (0, 80), (60, 100)].map(share)).prop_map(move |drawn| [always, &drawn].concat())
    }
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
fn each_version_decides_the_same() {
    for always in [&[Versions, Containers, Taints, Ports][..], &[Versions, Claims]] {
        let tally = Trials { count: 40, always, ..SMALL }.run(|generator, twins| {
            (0..3).for_each(|_| ask(generator, twins));
            batch(generator, twins, 2..=6, 1..=12)
        });
        assert!(tally.placed > 0 && tally.refused > 0, "{tally:?}");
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
fn preemptors_of_many_sizes_take_the_same_victims() {
    let never = &[Claims, Waiting, Dependencies];
    let trials = Trials { count: 20, nodes: 8..=14, running: 30..=50, always: &[Priorities, OwnRequests], never };
    let tally = trials.run(|generator, twins| batch(generator, twins, 4..=6, 10..=30));
    assert!(tally.victims > 100, "{tally:?}");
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
fn replicas_that_count_one_another_land_the_same() {
    let never = &[OwnLabels, OwnRequests, Claims, Disks, Nominations, Waiting, NamedNodes];
    for always in [&[Owners, HardSpread, SoftSpread][..], &[Affinity, AntiAffinity, SoftAffinity]] {
        let trials = Trials { count: 60, nodes: 4..=40, always, never, ..SMALL };
        let tally = trials.run(|generator, twins| batch(generator, twins, 3..=6, 2..=30));
        assert!(tally.placed > 0 && tally.refused > 0, "{tally:?}");
    }
}

#[test]
fn pods_that_are_pinned_land_the_same() {
    let never = &[OwnLabels, OwnRequests, Claims, Nominations, Waiting];
    let trials = Trials { count: 40, always: &[NamedNodes], never, ..SMALL };
    let tally = trials.run(|generator, twins| batch(generator, twins, 6..=10, 4..=16));
    assert!(tally.placed > 0 && tally.refused > 0, "{tally:?}");
}

#[test]
fn the_pods_of_stateful_sets_land_the_same() {
    let never = &[OwnRequests, Nominations, NamedNodes, Disks];
    for always in [&[Claims][..], &[Claims, Owners, HardSpread, AntiAffinity, Waiting]] {
        let tally = Trials { count: 100, nodes: 3..=20, running: 0..=1, always, never }.run(|generator, twins| {
            let apps = generator.several(2..=5, || generator.stateful_set(generator.within(2..=16)));
            let entries = twins.enqueue(generator, apps);
            twins.schedule(&entries, generator.chance(85))
        });
        assert!(tally.placed > 0 && tally.refused > 0, "{tally:?}");
    }
}

#[test]
fn long_runs_of_pods_that_differ_only_in_size_land_the_same() {
    let never = &[Owners, OwnLabels, Claims, Waiting, HardSpread, SoftSpread, Affinity, AntiAffinity, SoftAffinity];
    for (count, nodes) in [(30, 1..=40), (4, 280..=400)] {
        let tally = Trials { count, nodes, always: &[OwnRequests], never, ..SMALL }.run(|generator, twins| {
            batch(generator, twins, 2..=3, 20..=80);
            (0..5).for_each(|_| change(generator, twins));
            batch(generator, twins, 2..=3, 20..=80)
        });
        assert!(tally.placed > 0, "{tally:?}");
    }
}

#[test]
fn large_clusters_are_filled_the_same() {
    let never = &[Dependencies, Priorities, Nominations, Waiting, Claims];
    let tally = Trials { count: 6, nodes: 500..=2500, running: 0..=3, always: &[], never }.run(|generator, twins| {
        let apps = generator.several(6..=12, || generator.app(generator.pick(&[1, 2, 5, 30, 100, 100, 300, 2500])));
        let entries = twins.enqueue(generator, apps);
        twins.schedule_sampled(&entries, |_| generator.below(entries.len()) < 20)
    });
    assert!(tally.placed > 0, "{tally:?}");
}

#[test]
fn changes_forks_and_rollbacks_leave_no_stale_answer() {
    for (count, nodes) in [(80, 1..=16), (8, 60..=140)] {
        Trials { count, nodes, ..SMALL }.run(|generator, twins| {
            // The same templates come up again and again, so that whatever is cached about them is put to use.
            let regulars = generator.several(3..=3, || generator.app(60));
            regulars.iter().flat_map(|app| &app.objects).for_each(|object| twins.put(object.clone()));
            let mut parents = Vec::new();
            for step in 0..60 {
                parents.extend(generator.chance(15).then(|| twins.fork()));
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

#[test]
fn a_fork_that_has_the_caches_of_an_earlier_one_gives_no_stale_answer() {
    for (count, nodes) in [(60, 1..=16), (6, 60..=140)] {
        Trials { count, nodes, ..SMALL }.run(|generator, twins| {
            let regulars = generator.several(3..=3, || generator.app(80));
            regulars.iter().flat_map(|app| &app.objects).for_each(|object| twins.put(object.clone()));
            let mut steps = 0..80;
            let mut step = |twins: &mut Twins| {
                (0..generator.pick(&[0, 0, 1, 2])).for_each(|_| change(generator, twins));
                let pod = &regulars[generator.below(3)].pods[steps.next().unwrap()];
                twins.question(generator, pod);
                twins.put(Object::Pod(pod.clone()));
                twins.place(&plain::key_of(pod));
            };
            for _ in 0..16 {
                step(twins);
                twins.in_fork(|fork| (0..generator.pick(&[0, 1, 2, 4])).for_each(|_| step(fork)));
            }
            twins.schedule(&[], true)
        });
    }
}

#[test]
fn spread_keeps_up_with_nodes_that_change() {
    let always = &[HardSpread, SoftSpread, Taints, NodeSelectors, MissingLabels];
    Trials { count: 40, nodes: 2..=12, running: 2..=6, always, never: &[Claims] }.run(|generator, twins| {
        let App { objects, pods, .. } = generator.app(30);
        objects.into_iter().for_each(|object| twins.put(object));
        for pod in pods {
            match (generator.below(4), generator.any(twins.plain.nodes.values()).cloned()) {
                (0, Some(node)) => twins.remove_node(&node.name),
                (1 | 2, Some(node)) => twins.put(Object::Node(generator.changed_node(&node).into())),
                _ => twins.put(Object::Node(generator.node(generator.any_node()).into())),
            }
            twins.question(generator, &pod);
            twins.put(Object::Pod(pod.clone()));
            twins.place(&plain::key_of(&pod));
        }
        Run::default()
    });
}

#[test]
fn a_queue_that_lives_on_misses_no_pod_that_retrying_all_would_place() {
    for always in [&[][..], &[Priorities], &[Claims, Disks], &[HardSpread, AntiAffinity, Affinity, Dependencies]] {
        let tally = Trials { count: 30, nodes: 1..=6, running: 2..=10, always, never: &[] }.run(|generator, twins| {
            let (preempt, mut woken) = (generator.chance(85), Run::default());
            let apps = generator.several(4..=8, || generator.app(generator.within(1..=8)));
            let entries = twins.enqueue(generator, apps);
            twins.schedule(&entries, preempt);
            for _ in 0..30 {
                change(generator, twins);
                woken.fates.extend(twins.schedule(&[], preempt).fates);
            }
            woken
        });
        assert!(tally.placed > 0 && tally.refused > tally.placed, "{tally:?}");
    }
}

/// Anything that a watch might report, or a step of a transaction.
fn change(generator: &Generator, twins: &mut Twins) {
    let node = generator.any(twins.plain.nodes.values()).cloned();
    let pod = generator.any(twins.plain.pods.keys()).cloned();
    match (generator.below(21), node, pod) {
        (0..=2, Some(node), _) => twins.put(Object::Node(generator.changed_node(&node).into())),
        (3, Some(node), _) => twins.remove_node(&node.name),
        (4 | 5, ..) => twins.put(Object::Node(generator.node(generator.any_node()).into())),
        (6 | 7, _, Some(pod)) => twins.remove_pod(&pod),
        (8, _, Some(pod)) => twins.terminate(&pod),
        // The plain scheduler sees only a predecessor that is in its queue.
        (9, _, Some(pod)) if twins.has_gone_ahead(&pod) => {}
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
        (19, ..) => twins.set_version(generator.minor_version()),
        (18, ..) => drop(batch(generator, twins, 1..=2, 1..=8)),
        _ => {
            let app = generator.app(2);
            app.objects.into_iter().for_each(|object| twins.put(object));
            app.pods.into_iter().for_each(|pod| twins.put(Object::Pod(generator.running(pod))));
        }
    }
}
