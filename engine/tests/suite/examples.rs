//! Each example in `datasets/examples` does what its first lines say.

use serde_json::Value;

use crate::simulation::timeline;
use crate::support::*;

const EXAMPLES: &str = "datasets/examples";

fn played(example: &str) -> Value {
    answer(&format!("simulate {EXAMPLES}/{example} --script {EXAMPLES}/{example}/events.txt"))
}

fn readiness(answer: &Value) -> Vec<String> {
    lines(rows(&answer["workloads"]), "name desired lowestReady finalReady")
}

#[test]
fn only_the_trainer_gets_the_gpu_nodes() {
    let plan = answer(&format!("place {EXAMPLES}/gpu-nodes"));
    let mut seats = lines(rows(&plan["pods"]), "workload node");
    seats.sort();
    seats.dedup();
    assert_eq!(seats, ["notebook", "trainer gpu-1", "web cpu-1", "web cpu-2"]);
}

#[test]
fn a_spot_node_empties_in_tiers_and_priorities_decide_who_stays() {
    let answer = played("spot-reclaim");
    let evicted = lines(having(&answer["events"], "type", "Evicted"), "time workload");
    assert_eq!(evicted, ["0 api", "0 api", "30 worker", "30 worker", "90 batch", "90 batch"]);
    assert_eq!(lines(having(&answer["events"], "type", "Preempted"), "time workload"), ["30 reports"; 2]);
    assert_eq!(readiness(&answer), ["api 2 0 2", "batch 2 0 0", "reports 2 0 0", "worker 2 0 2"]);
}

#[test]
fn each_web_replica_has_a_cache_beside_it() {
    let plan = answer(&format!("place {EXAMPLES}/web-and-cache"));
    let [web, cache] = ["web", "cache"].map(|workload| lines(having(&plan["pods"], "workload", workload), "node"));
    assert_eq!((web, cache.join(" ")), (cache, "node-1 node-2 node-3".into()));
}

#[test]
fn a_databases_replicas_move_one_at_a_time_and_within_their_zones() {
    let answer = played("zonal-database");
    assert_eq!(
        timeline(&answer, &["Placed"]),
        ["30 Placed db-0 node-a2", "60 Placed db-1 node-b2", "90 Placed db-2 node-c2"]
    );
    assert_eq!(readiness(&answer), ["db 3 2 3"]);
}

#[test]
fn a_dead_zone_strands_the_spread_that_ignores_taints() {
    let placed = lines(having(&played("zone-outage")["events"], "type", "Placed"), "time workload");
    assert_eq!(placed, ["350 api", "360 api", "1800 web", "1800 web"]);

    let survival = |flags| answer(&format!("survive {EXAMPLES}/zone-outage --by {ZONE} {flags}"));
    let losses = survival("");
    let first = Vec::from_iter(having(&losses["workloads"], "domain", "zone-a"));
    assert_eq!(lines(first.iter().copied(), "name stranded"), ["api 0", "web 2"]);
    assert!(first[1]["reason"].as_str().unwrap().contains("nodeTaintsPolicy: Honor"));
    assert!(survival("--require available")["ok"] == true && survival("--as remove")["ok"] == true);

    // Nodes help the one, and nothing helps the other.
    let catalog = format!("--catalog {EXAMPLES}/catalog.csv");
    let growth = answer(&format!("grow {EXAMPLES}/zone-outage --scale 8 {catalog} --survive {ZONE}"));
    assert_eq!(lines(rows(&growth["unfixable"]), "workload"), ["web"]);
    assert!(growth["unfixable"][0]["message"].as_str().unwrap().contains("nodeTaintsPolicy: Honor"));
}

#[test]
fn memory_pressure_kills_at_a_limit_and_evicts_above_a_request() {
    let example = format!("{EXAMPLES}/memory-pressure");
    let answer = answer(&format!("simulate {example} --do 'usage {example}/usage.csv' --until 5m"));
    assert_eq!(
        timeline(&answer, &["Rejected", "OOMKilled", "Evicted"]),
        ["0 Rejected scraper-2", "30 OOMKilled cache-0 small", "60 Evicted scraper-0 small"]
    );
}
