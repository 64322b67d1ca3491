use std::cmp::Reverse;
use std::fmt::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::*;
use crate::Monitor;
use crate::datasets::random::Random;
use crate::datasets::{node_table, pod_table};
use crate::error::Warnings;
use crate::input::Source;

fn world(nodes: &str, pods: &str) -> World {
    let source = |text: &str| Source::bytes("test.csv", text.as_bytes()).into();
    let mut objects = node_table(&source(nodes), &[], &mut Warnings::default()).unwrap();
    objects.extend(pod_table(&source(pods), &[], None, 0, &mut Warnings::default()).unwrap());
    World::default().apply(objects).unwrap()
}

/// Tries every waiting pod after every change.
fn plain_replay(world: &World) -> Vec<Stay> {
    let Trace { world, mut stays } = Trace::of(world, &Runtime::default()).unwrap();
    let mut placer = Placer::new(world.snapshot, &Runtime::default());
    let mut order = Vec::from_iter(0..stays.len());
    order.sort_by_key(|index| Reverse(stays[*index].pod.priority()));
    let mut ids = vec![None; stays.len()];
    for now in (0..=60).map(Duration::from_secs) {
        for (stay, id) in stays.iter_mut().zip(&mut ids) {
            if let Some(id) = id.take_if(|_| stay.departure == Some(now)) {
                placer.remove_pod(id);
                stay.fate = if stay.start.is_some() { Fate::Placed } else { Fate::Abandoned };
            } else if stay.arrival == now {
                *id = Some(placer.put_pod(stay.pod.clone()).unwrap());
            }
        }
        let mut goes_on = true;
        while std::mem::take(&mut goes_on) {
            for &index in &order {
                let Some(pod) = ids[index].filter(|_| stays[index].start.is_none()) else { continue };
                let mut queue = Queue::default();
                queue.add(Entry { pod, sequence: placer.sequence(pod), after: None, note: () });
                let victims = queue.run(&mut placer, &Queueing { preempt: true, watch: None }).unwrap().victims;
                let Some(node) = placer.pod(pod).node.clone() else { continue };
                (stays[index].start, stays[index].fate, stays[index].pod.node) = (Some(now), Fate::Placed, Some(node));
                for victim in victims {
                    let index = stays.iter().position(|stay| stay.pod.name == victim.pod.name).unwrap();
                    (stays[index].fate, ids[index]) = (Fate::Preempted, None);
                }
                goes_on = true;
            }
        }
    }
    stays
}

fn random_world(random: &mut Random) -> World {
    let mut nodes = "name;cpu;memory;pods;zone;labels;taints;nvidia.com/gpu\n".to_owned();
    for index in 0..random.between(2, 7) {
        let [cpu, memory, pods, zone] = [(2, 6), (2, 6), (2, 8), (0, 2)].map(|(low, high)| random.between(low, high));
        let kind = random.choice(&["disk=ssd;;", "disk=hdd;;", "disk=ssd;gpu:NoSchedule;2"]);
        writeln!(nodes, "n{index};{cpu};{memory}Gi;{pods};z{zone};{kind}").unwrap();
    }
    let mut rules = |_| {
        let key = random.choice(&["kubernetes.io/hostname", "topology.kubernetes.io/zone"]);
        let (app, operator) = (random.between(0, 2), random.choice(&["In", "In", "NotIn"]));
        let selector = format!("{{matchExpressions: [{{key: app, operator: {operator}, values: [a{app}]}}]}}");
        let term = format!("topologyKey: {key}, labelSelector: {selector}");
        let required = format!("{{requiredDuringSchedulingIgnoredDuringExecution: [{{{term}}}]}}");
        match random.between(0, 6) {
            0 => format!(";;;{{podAffinity: {required}}};"),
            1 => format!(";;;{{podAntiAffinity: {required}}};"),
            2 => format!(";;;;{{maxSkew: 1, whenUnsatisfiable: DoNotSchedule, {term}}}"),
            3 => ";disk=ssd;;;".to_owned(),
            4 => "1;;gpu;;".to_owned(),
            _ => ";;;;".to_owned(),
        }
    };
    let rules: [String; 4] = std::array::from_fn(&mut rules);
    let priorities = random.choice(&[[0, 0, 0], [0, 0, 5], [-1, 0, 5]]);
    let mut pods = "name;cpu;memory;replicas;priority;labels;arrival;departure;\
        nvidia.com/gpu;node_selector;tolerations;affinity;topology_spread_constraints\n"
        .to_owned();
    for index in 0..random.between(10, 50) {
        let [cpu, memory, app, arrival] =
            [(0, 5), (0, 5), (0, 2), (0, 30)].map(|(low, high)| random.between(low, high));
        let departure =
            if random.between(0, 9) == 0 { String::new() } else { (arrival + random.between(1, 30)).to_string() };
        let (replicas, priority) = (random.choice(&["", "", "", "3"]), random.choice(&priorities));
        let (rules, cpu, memory) = (&rules[random.between(0, 3) as usize], cpu * 500, memory * 512);
        writeln!(pods, "p{index};{cpu}m;{memory}Mi;{replicas};{priority};app=a{app};{arrival};{departure};{rules}")
            .unwrap();
    }
    world(&nodes, &pods)
}

#[test]
fn the_queue_passes_over_no_pod_that_would_fit() {
    let outcome = |stay: &Stay| (stay.pod.name.clone(), stay.fate, stay.start, stay.pod.node.clone());
    let mut waited = 0;
    for seed in 0..150 {
        let world = random_world(&mut Random::new(seed));
        let stays = replay(&world, &ReplayOptions::default(), &Runtime::default()).unwrap().stays;
        for (stay, expected) in stays.iter().zip(plain_replay(&world)) {
            assert_eq!(outcome(stay), outcome(&expected), "seed {seed}");
        }
        waited += stays.iter().filter(|stay| stay.start > Some(stay.arrival)).count();
    }
    assert!(waited > 500, "only {waited} pods waited");
}

#[test]
fn attempts_do_not_grow_with_waiting_times_events() {
    struct Calls(AtomicUsize);
    impl Monitor for Calls {
        fn progress(&self, stage: &str, _: u64, _: u64) -> bool {
            self.0.fetch_add(usize::from(stage == "replaying"), Relaxed);
            true
        }
    }
    // Small pods wait for one pool and large ones for the other, where pods come and go all the time.
    let mut pods = "name,cpu,memory,node_selector,arrival,departure\nhog,4,1Gi,pool=a,0,\n".to_owned();
    for index in 1..=1000 {
        writeln!(pods, "small-{index},{index}m,{}Mi,pool=a,0,", 1001 - index).unwrap();
        writeln!(pods, "large-{index},{}m,1Gi,pool=b,0,", 4000 + index).unwrap();
        writeln!(pods, "brief-{index},2,2Gi,pool=b,{index},{index}.5").unwrap();
    }
    let calls = Arc::new(Calls(AtomicUsize::new(0)));
    let runtime = Runtime { monitor: Some(calls.clone()), ..Runtime::default() };
    let world = world("name,cpu,memory,labels\na,4,8Gi,pool=a\nb,4,8Gi,pool=b\n", &pods);
    let replay = replay(&world, &ReplayOptions::default(), &runtime).unwrap();
    assert_eq!(replay.stays.iter().filter(|stay| stay.fate == Fate::Placed).count(), 1001);
    let steps = calls.0.load(Relaxed) * STEPS_BETWEEN_REPORTS;
    assert!((3000..8000).contains(&steps), "{steps} attempts and instants");
}
