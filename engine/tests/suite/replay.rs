//! Replays: the order of the queue, other people's columns, and the workloads of scheduler_perf.

use crate::support::*;

fn replayed(pods: &str, options: &str) -> serde_json::Value {
    let scratch = Scratch::new();
    let (nodes, pods) = (scratch.file("n.csv", "name,cpu,memory\nnode,4,8Gi\n"), scratch.file("p.csv", pods));
    answer(&format!("replay --node-table {nodes} --pod-table {pods} {options}"))
}

#[test]
fn a_queue_says_who_may_pass() {
    let pods = "name,cpu,memory,arrival,duration\n\
        first,2,1Gi,0,100\nlarge,3,1Gi,1,10\nlong,2,1Gi,2,500\nshort,1,1Gi,3,50\nbeside,1,1Gi,4,900\n";
    let starts = |queue| lines(rows(&replayed(pods, &format!("--keep-duration --queue {queue}"))["pods"]), "start");
    assert_eq!(starts("priority"), ["0", "502", "2", "100", "100"]);
    assert_eq!(starts("fifo"), ["0", "100", "110", "110", "110"]);
    // The short one is gone by then, and the last leaves room for the large one.
    assert_eq!(starts("backfill"), ["0", "100", "110", "3", "4"]);

    let summary = &replayed(pods, "--keep-duration --queue fifo")["summary"];
    assert_eq!(lines([summary], "medianWait p90Wait medianCompletion longestCompletion"), ["106 108 157 1006"]);
    let impatient = replayed(pods, "--queue fifo");
    assert_eq!(lines(&rows(&impatient["pods"])[1..3], "status start"), ["Abandoned", "Placed 11"]);
}

#[test]
fn columns_take_other_names_units_and_values() {
    let pods = "job,cores,ram,cpu,submitted,ended\na,3,7,99,5,15\nb,3,1,99,6,30\n";
    let names = "--column name=job --column cpu=cores --column arrival=submitted --column departure=ended";
    let result = replayed(pods, &format!("{names} --column memory=ram:Gi"));
    assert_eq!(lines(rows(&result["pods"]), "name start"), ["a 5", "b 15"]);
    assert_eq!(lines(having(&result["resources"], "resource", "memory"), "peak"), ["0.875"]);
    let constant = replayed(pods, &format!("{names} --column memory=:2Gi"));
    assert_eq!(lines(having(&constant["resources"], "resource", "memory"), "peak"), ["0.25"]);

    let tables = "--node-table datasets/examples/tables/nodes.csv --pod-table datasets/examples/tables/pods.csv";
    podfit(&format!("replay {tables} --column cpu=cores")).assert_refused(&["cannot read \"cores\" as \"cpu\""]);
    podfit(&format!("replay {tables} --column cpu")).assert_refused(&["OURS=THEIRS"]);
}

#[test]
fn scheduler_perf_places_only_the_measured_pods() {
    for (name, expected) in [
        ("SchedulingBasic", "20 0"),
        ("SchedulingPodAntiAffinity", "4 0"),
        ("SchedulingPodAffinity", "10 0"),
        ("SchedulingPreferredPodAffinity", "10 0"),
        ("SchedulingPreferredPodAntiAffinity", "10 0"),
        ("SchedulingNodeAffinity", "20 0"),
        ("TopologySpreading", "10 0"),
        ("PreferredTopologySpreading", "10 0"),
        ("PreemptionBasic", "10 30"),
    ] {
        let result = answer_to("place -", podfit(&format!("generate {name} --nodes 10")).stdout);
        assert_eq!(lines([&result["summary"]], "placed preempted"), [expected], "{name}");
        assert_eq!(result["warnings"], serde_json::json!([]));
    }
}

#[test]
fn a_gang_has_one_place_in_the_line() {
    let pods = "name,cpu,memory,arrival,duration,gang\n\
        first,1,1Gi,0,100,\na,2,1Gi,1,10,pair\nshort,1,1Gi,2,50,\nb,2,1Gi,2,10,pair\nlong,1,1Gi,3,500,\n";
    let starts = |queue| lines(rows(&replayed(pods, &format!("--keep-duration --queue {queue}"))["pods"]), "start");
    assert_eq!(starts("fifo"), ["0", "100", "110", "100", "110"]);
    assert_eq!(starts("backfill"), ["0", "100", "2", "100", "110"]);
}
