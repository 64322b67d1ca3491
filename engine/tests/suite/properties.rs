//! What must hold of every timeline and every plan, on seeded random clusters.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use podfit::{Cluster, GrowOptions, HeadroomOptions, PlaceOptions, ShrinkOptions, SimulateOptions, TableSource};
use serde_json::{Value, json};

use crate::objects::*;
use crate::simulation::simulated;
use crate::support::*;

const NODES: [&str; 7] = ["a1", "a2", "a3", "b1", "b2", "c1", "c2"];

fn random_nodes(dice: &mut Dice) -> Vec<Value> {
    NODES.map(|name| node(name, dice.pick(&[2, 4, 8]))).into()
}

fn random_workloads(dice: &mut Dice, stem: &str, count: u64) -> Vec<Value> {
    let one = |index| {
        let (kind, name) = (dice.pick(&["Deployment", "Deployment", "StatefulSet"]), format!("{stem}{index}"));
        let plain = workload(kind, &name, dice.between(1, 4), 100 * dice.between(1, 15));
        match dice.between(0, 4) {
            0 => apart(plain, HOST),
            1 => spread(plain),
            _ => plain,
        }
    };
    (0..count).map(one).collect()
}

fn fits(objects: &[Value]) -> bool {
    cluster(objects).place(&PlaceOptions::default()).is_ok_and(|plan| plan.ok())
}

fn random_event(dice: &mut Dice) -> String {
    let (time, node) = (dice.between(0, 900), dice.pick(&NODES));
    match dice.between(0, 7) {
        0 => format!("@{time} taint {node} spot:NoExecute{}", dice.pick(&["", "-"])),
        1 => format!("@{time} drain {node} --ignore-daemonsets"),
        2 => format!("@{time} scale deployment/urgent --replicas {}", dice.between(0, 9)),
        _ => format!("@{time} {} {node}", dice.pick(&["cordon", "uncordon", "fail", "fail", "recover", "remove"])),
    }
}

#[test]
fn no_pod_is_lost_or_counted_twice_and_time_never_runs_backwards() {
    let mut evictions = 0;
    for seed in 0..300 {
        let dice = &mut Dice(seed);
        let urgent = deployment("urgent", 1, 1500).with_spec("priorityClassName", "high");
        let fixed = vec![priority_class("high", 9), daemon_set("agent", 50), urgent, budget("w0", "maxUnavailable", 1)];
        let objects = [random_nodes(dice), fixed, random_workloads(dice, "w", 5)].concat();
        let events = Vec::from_iter((0..6).map(|_| random_event(dice)));
        let options = SimulateOptions::default().startup(Duration::from_secs(dice.pick(&[0, 20])));
        let start = json_of(&cluster(&objects).place(&PlaceOptions::default()).unwrap());
        let answer = json_of(&cluster(&objects).simulate(&events, &options).unwrap());

        // Each event, played over the first placement, must make sense, and together they must give the last.
        let placed = |pods| BTreeSet::from_iter(lines(having(pods, "status", "Placed"), "name node"));
        let mut running = placed(&start["pods"]);
        for event in rows(&answer["events"]).iter().filter(|event| !event["node"].is_null()) {
            let seat = lines([event], "name node").remove(0);
            let is_sound = match event["type"].as_str().unwrap() {
                "Placed" => running.insert(seat),
                "Evicted" | "Removed" => running.remove(&seat),
                // A pod that is terminating already may be preempted too.
                "Preempted" => (running.remove(&seat), true).1,
                _ => true,
            };
            assert!(is_sound, "seed {seed}: {event}");
        }
        assert_eq!(running, placed(&answer["pods"]), "seed {seed}");
        assert!(rows(&answer["events"]).is_sorted_by_key(|event| event["time"].as_f64()), "seed {seed}");
        for workload in having(&answer["workloads"], "kind", "Deployment") {
            let own = having(&answer["pods"], "workload", workload["name"].as_str().unwrap());
            let own: Vec<_> = own.filter(|pod| pod["status"] != "Terminating").collect();
            let counts = [own.len(), own.iter().filter(|pod| pod["ready"] == true).count()];
            assert_eq!(json!(counts), json!([workload["desired"], workload["finalReady"]]), "seed {seed}: {workload}");
        }
        evictions += answer["summary"]["evicted"].as_u64().unwrap();
    }
    assert!(evictions > 1000);
}

#[test]
fn no_drain_breaks_a_budget() {
    let mut waits = 0;
    for seed in 0..200 {
        let dice = &mut Dice(seed);
        let least = BTreeMap::from_iter((0..4).map(|index| (format!("w{index}"), dice.between(0, 3))));
        let budgets = least.iter().map(|(app, least)| budget(app, "minAvailable", *least)).collect();
        let objects = [random_nodes(dice), random_workloads(dice, "w", 4), budgets].concat();
        let events = [0; 4].map(|_| format!("@{} drain {}", dice.between(0, 60), dice.pick(&NODES)));
        let options = SimulateOptions::default().startup(Duration::from_secs(dice.between(0, 40)));
        let answer = simulated(&objects, &events.each_ref().map(String::as_str), options);
        for workload in rows(&answer["workloads"]) {
            let floor = workload["initialReady"].as_u64().min(Some(least[workload["name"].as_str().unwrap()]));
            assert!(workload["lowestReady"].as_u64() >= floor, "seed {seed}: {workload}");
        }
        waits += having(&answer["events"], "type", "DrainBlocked").count();
    }
    assert!(waits > 100);
}

#[test]
fn place_confirms_the_headroom_and_refuses_one_more_copy() {
    for seed in 0..60 {
        let dice = &mut Dice(seed);
        let base = cluster(&[random_nodes(dice), random_workloads(dice, "w", 2)].concat());
        let parts = dice.between(1, 2);
        let (base, copy) =
            (base.place(&PlaceOptions::default()).unwrap().cluster(), random_workloads(dice, "copy", parts));
        let copies =
            base.headroom([source(&copy)], &HeadroomOptions::default()).unwrap().get("copies").unwrap().as_i64();
        let fits = |copies: i64| {
            let times =
                |it: &Value| it.clone().with("spec/replicas", it["spec"]["replicas"].as_i64().unwrap() * copies);
            let more = base.apply([source(&Vec::from_iter(copy.iter().map(times)))]).unwrap();
            more.place(&PlaceOptions::default()).unwrap().ok()
        };
        assert!(fits(copies.unwrap()) && !fits(copies.unwrap() + 1), "seed {seed}: {copies:?}");
    }
}

#[test]
fn place_and_simulate_confirm_what_shrink_removes() {
    let mut removed = 0;
    for seed in 0..60 {
        let dice = &mut Dice(seed);
        let (nodes, rest) =
            (random_nodes(dice), [random_workloads(dice, "w", 4), vec![budget("w0", "maxUnavailable", 1)]].concat());
        let whole = [&nodes[..], &rest].concat();
        let gone = lines(rows(&json_of(&cluster(&whole).shrink(&ShrinkOptions::default()).unwrap())["remove"]), "node");
        if fits(&whole) {
            let kept = nodes.into_iter().filter(|node| !gone.iter().any(|name| node["metadata"]["name"] == **name));
            assert!(fits(&Vec::from_iter(kept.chain(rest))), "seed {seed}");
            let steps =
                gone.iter().zip(0..).map(|(node, hour)| format!("@{hour}h drain {node}\n@{hour}h30m remove {node}"));
            let timeline = cluster(&whole).simulate(steps, &SimulateOptions::default()).unwrap();
            assert!(timeline.ok(), "seed {seed}: {timeline}");
            removed += gone.len();
        }
    }
    assert!(removed > 60);
}

/// A type of node in its one zone, with its cores and price.
type Offer = (&'static str, u64, u64);

/// The cost of the cheapest purchase under `ceiling` that `place` confirms, by trying each.
fn optimum(offers: &[Offer; 3], objects: &[Value], ceiling: u64) -> u64 {
    let upto = |at: usize| 0..=ceiling / offers[at].2;
    let purchases = upto(0).flat_map(|a| upto(1).flat_map(move |b| upto(2).map(move |c| [a, b, c])));
    let cost = |counts: &[u64; 3]| counts.iter().zip(offers).map(|(count, offer)| count * offer.2).sum::<u64>();
    let mut purchases: Vec<_> = purchases.filter(|counts| cost(counts) < ceiling).collect();
    purchases.sort_by_key(cost);
    purchases.iter().find(|counts| fits(&[bought(offers, counts), objects.into()].concat())).map_or(ceiling, cost)
}

/// Named as `grow` names them, since a tie goes by name.
fn bought(offers: &[Offer; 3], counts: &[u64; 3]) -> Vec<Value> {
    let named = |(kind, cores, _): Offer, index| {
        let name = format!("new-{kind}-{}-{index}", &kind[..1]);
        node(&name, cores).with("metadata/labels", json!({HOST: name, ZONE: kind[..1]}))
    };
    offers.iter().zip(counts).flat_map(|(offer, count)| (0..*count).map(move |index| named(*offer, index))).collect()
}

/// Prints the gaps with `--nocapture`.
#[test]
fn grow_is_confirmed_by_place_and_is_near_the_exhaustive_optimum() {
    let (scratch, mut gaps) = (Scratch::new(), Vec::new());
    for seed in 0..100 {
        let dice = &mut Dice(seed);
        let offers = [("a-small", 2), ("b-medium", 4), ("c-large", 8)]
            .map(|(kind, cores)| (kind, cores, cores * dice.between(8, 12)));
        let listed =
            offers.map(|(kind, cores, price)| format!("{kind},{cores},{}Gi,{price},{}\n", 4 * cores, &kind[..1]));
        let catalog = scratch.file("catalog.csv", format!("type,cpu,memory,price,zones\n{}", listed.concat()));
        let objects = [vec![daemon_set("agent", 100)], random_workloads(dice, "w", 5)].concat();
        let growth = Cluster::grow(&cluster(&objects), &GrowOptions::default().catalog(TableSource::from(catalog)));
        let answer = json_of(&growth.unwrap());

        let counts =
            offers.map(|(kind, ..)| having(&answer["add"], "type", kind).map(|it| it["count"].as_u64().unwrap()).sum());
        assert!(fits(&[bought(&offers, &counts), objects.clone()].concat()), "seed {seed}");
        let [cost, bound] = ["cost", "lowerBound"].map(|name| answer["summary"][name].as_f64().unwrap());
        let best = optimum(&offers, &objects, cost as u64) as f64;
        assert!(bound <= best, "seed {seed}: the bound {bound} is above {best}");
        gaps.push(cost / best - 1.0);
    }
    let (mean, worst) = (gaps.iter().sum::<f64>() / gaps.len() as f64, gaps.iter().copied().fold(0.0, f64::max));
    println!("grow is {:.2}% above the optimum on average, and {:.2}% at worst", 100.0 * mean, 100.0 * worst);
    assert!(mean < 0.02);
}
