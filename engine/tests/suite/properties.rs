//! What must hold of every timeline and every plan, on seeded random clusters.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use podfit::{Cluster, GrowOptions, HeadroomOptions, PlaceOptions, ShrinkOptions, SimulateOptions, TableSource};
use proptest::array::{uniform, uniform3, uniform4};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

use crate::objects::*;
use crate::simulation::simulated;
use crate::support::*;

const NODES: [&str; 7] = ["a1", "a2", "a3", "b1", "b2", "c1", "c2"];

fn nodes() -> impl Strategy<Value = Vec<Value>> {
    let named = |cores: [u64; 7]| NODES.iter().zip(cores).map(|(name, cores)| node(name, cores)).collect();
    uniform(select(&[2, 4, 8][..])).prop_map(named)
}

fn workloads(stem: &'static str, count: impl Into<prop::collection::SizeRange>) -> impl Strategy<Value = Vec<Value>> {
    let one = move |(index, (kind, replicas, tenths, rule)): (usize, (&str, u64, u64, u8))| {
        let plain = workload(kind, &format!("{stem}{index}"), replicas, 100 * tenths);
        match rule {
            3 => apart(plain, HOST),
            4 => spread(plain),
            _ => plain,
        }
    };
    let kinds = select(&["Deployment", "Deployment", "StatefulSet"][..]);
    vec((kinds, 1..=4_u64, 1..=15_u64, 0..=4_u8), count)
        .prop_map(move |all| all.into_iter().enumerate().map(one).collect())
}

fn fits(objects: &[Value]) -> bool {
    cluster(objects).place(&PlaceOptions::default()).is_ok_and(|plan| plan.ok())
}

fn event() -> impl Strategy<Value = String> {
    let actions = prop_oneof![
        1 => "taint NODE spot:NoExecute-?",
        1 => "drain NODE --ignore-daemonsets",
        1 => "scale deployment/urgent --replicas [0-9]",
        5 => "(cordon|uncordon|fail|fail|recover|remove) NODE",
    ];
    (0..=900, actions, select(&NODES[..]))
        .prop_map(|(time, action, node)| format!("@{time} {}", action.replace("NODE", node)))
}

#[test]
fn no_pod_is_lost_or_counted_twice_and_time_never_runs_backwards() {
    let evictions = Cell::new(0);
    check(
        300,
        (nodes(), workloads("w", 5), vec(event(), 6), select(&[0, 20][..])),
        |(nodes, workloads, events, startup)| {
            let urgent = deployment("urgent", 1, 1500).with_spec("priorityClassName", "high");
            let fixed =
                vec![priority_class("high", 9), daemon_set("agent", 50), urgent, budget("w0", "maxUnavailable", 1)];
            let objects = [nodes, fixed, workloads].concat();
            let options = SimulateOptions::default().startup(Duration::from_secs(startup));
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
                assert!(is_sound, "{event}");
            }
            assert_eq!(running, placed(&answer["pods"]));
            assert!(rows(&answer["events"]).is_sorted_by_key(|event| event["time"].as_f64()));
            for workload in having(&answer["workloads"], "kind", "Deployment") {
                let own = having(&answer["pods"], "workload", workload["name"].as_str().unwrap());
                let own: Vec<_> = own.filter(|pod| pod["status"] != "Terminating").collect();
                let counts = [own.len(), own.iter().filter(|pod| pod["ready"] == true).count()];
                assert_eq!(json!(counts), json!([workload["desired"], workload["finalReady"]]), "{workload}");
            }
            evictions.update(|sum| sum + answer["summary"]["evicted"].as_u64().unwrap());
        },
    );
    assert!(evictions.get() > 1000);
}

#[test]
fn no_drain_breaks_a_budget() {
    let waits = Cell::new(0);
    let drain = (0..=60, select(&NODES[..])).prop_map(|(time, node)| format!("@{time} drain {node}"));
    let cases = (nodes(), workloads("w", 4), uniform4(0..=3_u64), uniform4(drain), 0..=40_u64);
    check(200, cases, |(nodes, workloads, least, events, startup)| {
        let least = BTreeMap::from_iter((0..4).map(|index| (format!("w{index}"), least[index])));
        let budgets = least.iter().map(|(app, least)| budget(app, "minAvailable", *least)).collect();
        let objects = [nodes, workloads, budgets].concat();
        let options = SimulateOptions::default().startup(Duration::from_secs(startup));
        let answer = simulated(&objects, &events.each_ref().map(String::as_str), options);
        for workload in rows(&answer["workloads"]) {
            let floor = workload["initialReady"].as_u64().min(Some(least[workload["name"].as_str().unwrap()]));
            assert!(workload["lowestReady"].as_u64() >= floor, "{workload}");
        }
        waits.update(|sum| sum + having(&answer["events"], "type", "DrainBlocked").count());
    });
    assert!(waits.get() > 100);
}

#[test]
fn place_confirms_the_headroom_and_refuses_one_more_copy() {
    check(60, (nodes(), workloads("w", 2), workloads("copy", 1..=2)), |(nodes, workloads, copy)| {
        let base = cluster(&[nodes, workloads].concat()).place(&PlaceOptions::default()).unwrap().cluster();
        let copies =
            base.headroom([source(&copy)], &HeadroomOptions::default()).unwrap().get("copies").unwrap().as_i64();
        let fits = |copies: i64| {
            let times =
                |it: &Value| it.clone().with("spec/replicas", it["spec"]["replicas"].as_i64().unwrap() * copies);
            let more = base.apply([source(&Vec::from_iter(copy.iter().map(times)))]).unwrap();
            more.place(&PlaceOptions::default()).unwrap().ok()
        };
        assert!(fits(copies.unwrap()) && !fits(copies.unwrap() + 1), "{copies:?}");
    });
}

#[test]
fn place_and_simulate_confirm_what_shrink_removes() {
    let removed = Cell::new(0);
    check(60, (nodes(), workloads("w", 4)), |(nodes, workloads)| {
        let rest = [workloads, vec![budget("w0", "maxUnavailable", 1)]].concat();
        let whole = [&nodes[..], &rest].concat();
        let gone = lines(rows(&json_of(&cluster(&whole).shrink(&ShrinkOptions::default()).unwrap())["remove"]), "node");
        if fits(&whole) {
            let kept = nodes.into_iter().filter(|node| !gone.iter().any(|name| node["metadata"]["name"] == **name));
            assert!(fits(&Vec::from_iter(kept.chain(rest))));
            let steps =
                gone.iter().zip(0..).map(|(node, hour)| format!("@{hour}h drain {node}\n@{hour}h30m remove {node}"));
            let timeline = cluster(&whole).simulate(steps, &SimulateOptions::default()).unwrap();
            assert!(timeline.ok(), "{timeline}");
            removed.update(|sum| sum + gone.len());
        }
    });
    assert!(removed.get() > 60);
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
    let (scratch, gaps) = (Scratch::new(), RefCell::new(Vec::new()));
    check(100, (uniform3(8..=12_u64), workloads("w", 5)), |([a, b, c], workloads)| {
        let offers = [("a-small", 2, 2 * a), ("b-medium", 4, 4 * b), ("c-large", 8, 8 * c)];
        let listed =
            offers.map(|(kind, cores, price)| format!("{kind},{cores},{}Gi,{price},{}\n", 4 * cores, &kind[..1]));
        let catalog = scratch.file("catalog.csv", format!("type,cpu,memory,price,zones\n{}", listed.concat()));
        let objects = [vec![daemon_set("agent", 100)], workloads].concat();
        let growth = Cluster::grow(&cluster(&objects), &GrowOptions::default().catalog(TableSource::from(catalog)));
        let answer = json_of(&growth.unwrap());

        let counts =
            offers.map(|(kind, ..)| having(&answer["add"], "type", kind).map(|it| it["count"].as_u64().unwrap()).sum());
        assert!(fits(&[bought(&offers, &counts), objects.clone()].concat()));
        let [cost, bound] = ["cost", "lowerBound"].map(|name| answer["summary"][name].as_f64().unwrap());
        let best = optimum(&offers, &objects, cost as u64) as f64;
        assert!(bound <= best, "the bound {bound} is above {best}");
        gaps.borrow_mut().push(cost / best - 1.0);
    });
    let gaps = gaps.into_inner();
    let (mean, worst) = (gaps.iter().sum::<f64>() / gaps.len() as f64, gaps.iter().copied().fold(0.0, f64::max));
    println!("grow is {:.2}% above the optimum on average, and {:.2}% at worst", 100.0 * mean, 100.0 * worst);
    assert!(mean < 0.02);
}

#[test]
fn the_lower_bound_is_never_above_the_cost_and_often_meets_it() {
    let (scratch, met) = (Scratch::new(), Cell::new(0));
    // Scarce types leave pods out, and the cluster's own nodes and a reserve each change what must be bought.
    let offers = uniform3((1..=999_u64, select(&["", "", "1", "2"][..])));
    let cases = (offers, nodes(), 0..=2_usize, workloads("w", 5), select(&[0.0, 0.3][..]), any::<bool>());
    check(30, cases, |(offers, nodes, own, workloads, reserve, pack)| {
        let row = |(cores, (cents, most)): (u64, (u64, &str))| {
            format!("t{cores},{cores},{}Gi,{},{most},a b\n", 4 * cores, cents as f64 / 100.0)
        };
        let listed = String::from_iter([1, 2, 4].into_iter().zip(offers).map(row));
        let catalog =
            TableSource::from(scratch.file("catalog.csv", format!("type,cpu,memory,price,max,zones\n{listed}")));
        let objects = [&nodes[..own], &[daemon_set("agent", 100)], &workloads].concat();
        let growth =
            cluster(&objects).grow(&GrowOptions::default().catalog(catalog).reserve(reserve).pack(pack)).unwrap();
        let [cost, bound] = ["cost", "lower_bound"].map(|name| growth.get(name).unwrap().as_f64().unwrap());
        assert!(bound <= cost, "{growth}");
        met.update(|count| count + usize::from(bound == cost && cost > 0.0));
    });
    assert!(met.get() >= 2, "{met:?}");
}

#[test]
fn a_duration_is_the_sum_of_its_parts_in_any_order() {
    let units = select(&[("ms", 0.001), ("s", 1.0), ("m", 60.0), ("h", 3600.0), ("d", 86400.0)][..]);
    check(2000, vec((r"[0-9]{1,3}(\.[0-9]{0,3})?|\.[0-9]{1,3}", units), 1..=4), |parts| {
        let text: String = parts.iter().map(|(number, (unit, _))| format!("{number}{unit}")).collect();
        let seconds: f64 = parts.iter().map(|(number, (_, unit))| number.parse::<f64>().unwrap() * unit).sum();
        assert_eq!(podfit::parse_duration(&text).unwrap(), Duration::from_micros((seconds * 1e6).round() as u64));
    });
    for text in [
        "",
        "h",
        ".s",
        "1h30",
        "1.2.3s",
        "1 2s",
        "1+2s",
        "1h-1m",
        "-1h",
        "1M",
        "1x",
        "-1",
        "inf",
        "nan",
        "99999999999999999999d",
    ] {
        assert!(podfit::parse_duration(text).is_err(), "{text}");
    }
}
