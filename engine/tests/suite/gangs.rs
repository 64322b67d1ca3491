//! Pods that start together or not at all.

use podfit::embed::LiveCluster;
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::support::*;

/// One node of 4 cores in each rack that is named, as `n0` and so on. A rack `a1` is in the block `a`.
fn nodes(racks: &str) -> Vec<Value> {
    let node = |(index, rack): (usize, &str)| {
        let labels = json!({HOST: format!("n{index}"), "rack": rack, "block": rack[..1]});
        let status = json!({"allocatable": {"cpu": "4", "memory": "16Gi", "pods": "110"}});
        json!({"kind": "Node", "metadata": {"name": format!("n{index}"), "labels": labels}, "status": status})
    };
    racks.split(' ').enumerate().map(node).collect()
}

fn merged(mut base: Value, more: &Value) -> Value {
    let Value::Object(fields) = more else { return more.clone() };
    fields.iter().for_each(|(key, value)| base[key] = merged(base[key].take(), value));
    base
}

/// Its pods take a whole node each.
fn template(more: &Value) -> Value {
    merged(
        json!({"spec": {"containers": [{"name": "main", "image": "main", "resources": {"requests": {"cpu": "4"}}}]}}),
        more,
    )
}

fn job(name: &str, pods: usize, more: &Value) -> Value {
    let template = merged(template(more), &json!({"spec": {"restartPolicy": "Never"}}));
    object("batch/v1", "Job", name, json!({"parallelism": pods, "template": template}))
}

fn object(version: &str, kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec})
}

fn queued(object: Value) -> Value {
    merged(object, &json!({"metadata": {"labels": {"kueue.x-k8s.io/queue-name": "q"}}, "spec": {"suspend": true}}))
}

fn in_kueue(pods: usize, annotations: Value) -> Value {
    queued(job("train", pods, &json!({"metadata": {"annotations": annotations}})))
}

fn input(racks: &str, objects: &[Value]) -> String {
    stream(&[&nodes(racks)[..], objects].concat())
}

fn gangs(racks: &str, objects: &[Value]) -> Vec<String> {
    lines(rows(&answer_to("place -", input(racks, objects))["gangs"]), "minimum placed domain")
}

/// A command line with these nodes, and a pods table whose rows are `name,cpu,replicas,gang,gang_minimum,gang_topology,priority`.
fn with_table(scratch: &Scratch, racks: &str, rows: &str) -> String {
    let rows = String::from_iter(rows.split(' ').map(|row| format!("1Gi,{row}\n")));
    let table =
        scratch.file("pods.csv", format!("memory,name,cpu,replicas,gang,gang_minimum,gang_topology,priority\n{rows}"));
    format!("{} --pod-table {table}", scratch.file("nodes.json", input(racks, &[])))
}

#[test]
fn every_api_starts_a_gang_whole_or_not_at_all() {
    let group =
        |version: &str, spec: Value, pods: Value| vec![object(version, "PodGroup", "g", spec), job("train", 4, &pods)];
    let (three, policy) = (json!({"minMember": 3}), json!({"gang": {"minCount": 3}}));
    let annotated = |scheduler: &str, key: &str| json!({"metadata": {"annotations": {key: "g"}}, "spec": {"schedulerName": scheduler}});
    let bare = |index: usize| {
        let labels = json!({"kueue.x-k8s.io/queue-name": "q", "kueue.x-k8s.io/pod-group-name": "g"});
        let metadata = json!({"name": format!("p{index}"), "labels": labels, "annotations": {"kueue.x-k8s.io/pod-group-total-count": "3"}});
        template(
            &json!({"kind": "Pod", "metadata": metadata, "spec": {"schedulingGates": [{"name": "kueue.x-k8s.io/admission"}]}}),
        )
    };
    let apis = [
        group(
            "scheduling.k8s.io/v1alpha2",
            json!({"schedulingPolicy": policy}),
            json!({"spec": {"schedulingGroup": {"podGroupName": "g"}}}),
        ),
        group(
            "scheduling.x-k8s.io/v1alpha1",
            three.clone(),
            json!({"metadata": {"labels": {"scheduling.x-k8s.io/pod-group": "g"}}}),
        ),
        group("scheduling.volcano.sh/v1beta1", three.clone(), annotated("volcano", "scheduling.k8s.io/group-name")),
        group("scheduling.run.ai/v2alpha2", three, annotated("kai-scheduler", "pod-group-name")),
        vec![
            object(
                "scheduling.k8s.io/v1alpha1",
                "Workload",
                "w",
                json!({"podGroups": [{"name": "g", "policy": policy}]}),
            ),
            job("train", 4, &json!({"spec": {"workloadRef": {"name": "w", "podGroup": "g"}}})),
        ],
        vec![merged(job("train", 4, &json!({})), &json!({"spec": {"scheduling": {"schedulingPolicy": policy}}}))],
        vec![in_kueue(3, json!({}))],
        (0..3).map(bare).collect(),
    ];
    let scratch = Scratch::new();
    for objects in apis {
        assert_eq!(gangs("a1 a1 a1", &objects), ["3 3"], "{objects:?}");
        let saved = scratch.path("saved.json");
        let short = answer_to(&format!("place - --save {saved}"), input("a1 a1", &objects));
        for line in lines(rows(&short["pods"]), "status message") {
            assert!(line.starts_with("Unschedulable gang default/") && line.contains("2 of its"), "{line}");
            assert!(line.ends_with("needs 3. Next: 0/2 nodes are available: 2 Insufficient cpu."), "{line}");
        }
        let resumed = answer_to(&format!("place {saved} -"), stream(&nodes("a1 a1 a1")[2..]));
        assert_eq!(lines(rows(&resumed["gangs"]), "minimum placed"), ["3 3"], "{objects:?}");
    }
}

#[test]
fn kueue_takes_the_smallest_domain_and_the_fewest_racks() {
    let topology = object(
        "kueue.x-k8s.io/v1beta2",
        "Topology",
        "t",
        json!({"levels": [{"nodeLabel": "block"}, {"nodeLabel": "rack"}]}),
    );
    let (racks, ask) = ("a1 a1 a1 a2 a3 a3 b1 b1", |pods, how: &str, level: &str| {
        [topology.clone(), in_kueue(pods, json!({format!("kueue.x-k8s.io/podset-{how}-topology"): level}))]
    });
    assert_eq!(gangs(racks, &ask(2, "required", "rack")), ["2 2 a/a3"]);
    assert_eq!(gangs(racks, &ask(4, "required", "rack")), ["4 0"]);
    assert_eq!(gangs(racks, &ask(7, "preferred", "rack")), ["7 7"]);
    let wide = answer_to("place -", input(racks, &ask(4, "preferred", "rack")));
    assert_eq!(lines(rows(&wide["gangs"]), "domain"), ["a"]);
    assert_eq!(lines(rows(&wide["pods"]), "node"), ["n0", "n1", "n2", "n3"]);
    let sliced = |pods| {
        [in_kueue(
            pods,
            json!({"kueue.x-k8s.io/podset-slice-required-topology": "rack", "kueue.x-k8s.io/podset-slice-size": "2"}),
        )]
    };
    assert_eq!([gangs(racks, &sliced(6)), gangs(racks, &sliced(8))], [["6 6 a1,a3,b1"], ["8 0"]]);
}

#[test]
fn volcano_takes_the_lowest_tier_and_minds_each_task() {
    let hyper = |name: &str, tier: u8, members: Value| {
        object("topology.volcano.sh/v1alpha1", "HyperNode", name, json!({"tier": tier, "members": members}))
    };
    let of = |kind: &str, selector: Value| json!({"type": kind, "selector": selector});
    let task = |name: &str, pods| {
        let annotations = json!({"scheduling.k8s.io/group-name": "g", "volcano.sh/task-spec": name});
        job(name, pods, &json!({"metadata": {"annotations": annotations}, "spec": {"schedulerName": "volcano"}}))
    };
    let place = |spec: Value, workers| {
        let objects = [
            hyper("s0", 1, json!([of("Node", json!({"regexMatch": {"pattern": "^n[01]$"}}))])),
            hyper("s1", 1, json!([of("Node", json!({"labelMatch": {"matchLabels": {"rack": "a2"}}}))])),
            hyper("top", 2, ["s0", "s1"].map(|name| of("HyperNode", json!({"exactMatch": {"name": name}}))).into()),
            object("scheduling.volcano.sh/v1beta1", "PodGroup", "g", spec),
            task("worker", workers),
            task("ps", 1),
        ];
        answer_to("place -", input("a1 a1 a2 b1", &objects))
    };
    let within = |tier: u8, pods: usize| {
        let placed = place(json!({"minMember": pods, "networkTopology": {"highestTierAllowed": tier}}), pods - 1);
        lines(rows(&placed["gangs"]), "placed domain")
    };
    assert_eq!([within(2, 2), within(2, 3), within(1, 3)], [["2 s0"], ["3 top"], ["0"]]);
    let tasks = place(json!({"minMember": 3, "minTaskMember": {"ps": 1, "worker": 2}}), 4);
    assert_eq!(lines(having(&tasks["pods"], "status", "Unschedulable"), "workload"), ["worker"]);
    assert_eq!(lines(rows(&tasks["warnings"]), "code"), ["gang-scheduler"]);
    assert_eq!(place(json!({"minMember": 2, "minResources": {"cpu": "17"}}), 1)["summary"]["placed"], 0);
}

#[test]
fn each_partition_of_a_volcano_task_stays_in_a_domain() {
    let rack = |name: &str| {
        let members = json!([{"type": "Node", "selector": {"labelMatch": {"matchLabels": {"rack": name}}}}]);
        object("topology.volcano.sh/v1alpha1", "HyperNode", name, json!({"tier": 1, "members": members}))
    };
    let place = |policy: Value| {
        let policy = merged(policy, &json!({"networkTopology": {"highestTierAllowed": 1}}));
        let task = json!({"name": "w", "replicas": 6, "template": template(&json!({})), "partitionPolicy": policy});
        let job = object("batch.volcano.sh/v1alpha1", "Job", "v", json!({"tasks": [task]}));
        let placed = answer_to("place -", input("a1 a2 a1 a2 a1 a2", &[rack("a1"), rack("a2"), job]));
        lines(having(&placed["pods"], "status", "Placed"), "node").join(" ")
    };
    assert_eq!(place(json!({"totalPartitions": 2, "partitionSize": 3})), "n0 n2 n4 n1 n3 n5");
    assert_eq!(place(json!({"totalPartitions": 3, "partitionSize": 2})), "");
    assert_eq!(place(json!({"totalPartitions": 3, "partitionSize": 2, "minPartitions": 2})), "n0 n2 n1 n3");
}

#[test]
fn custom_kinds_are_gangs_when_their_operators_make_them_so() {
    let (pods, jobs) = (
        template(&json!({})),
        |name: &str, jobs: usize| json!({"name": name, "replicas": jobs, "template": {"spec": {"parallelism": 2, "template": template(&json!({}))}}}),
    );
    let role = |replicas: usize| json!({"replicas": replicas, "template": pods});
    let task = |name: &str, replicas: usize| merged(role(replicas), &json!({"name": name}));
    let set = object("jobset.x-k8s.io/v1alpha2", "JobSet", "s", json!({"replicatedJobs": [jobs("w", 2)]}));
    let torch = object(
        "kubeflow.org/v1",
        "PyTorchJob",
        "t",
        json!({"pytorchReplicaSpecs": {"Master": role(1), "Worker": role(3)}}),
    );
    let serving = object(
        "leaderworkerset.x-k8s.io/v1",
        "LeaderWorkerSet",
        "l",
        json!({"replicas": 2, "leaderWorkerTemplate": {"size": 2, "workerTemplate": pods}}),
    );
    let workers = merged(role(3), &json!({"groupName": "gpu"}));
    let ray = object(
        "ray.io/v1",
        "RayCluster",
        "r",
        json!({"headGroupSpec": {"template": pods}, "workerGroupSpecs": [workers]}),
    );
    let volcano = |spec: Value| {
        object("batch.volcano.sh/v1alpha1", "Job", "v", merged(json!({"tasks": [task("ps", 1), task("w", 3)]}), &spec))
    };
    for (object, flags, placed, gangs) in [
        (set.clone(), "", 3, &[][..]),
        (queued(set.clone()), "", 0, &["s 4 0"]),
        (torch.clone(), "", 3, &[]),
        (torch, "--gang pytorchjob", 0, &["t 4 0"]),
        (serving, "--gang LeaderWorkerSet", 2, &["l-0 2 2", "l-1 2 0"]),
        (queued(ray), "", 0, &["r 4 0"]),
        (volcano(json!({})), "", 0, &["v 4 0"]),
        (volcano(json!({"minAvailable": 2})), "", 3, &["v 2 3"]),
        (job("j", 4, &json!({})), "--gang Job", 0, &["j 4 0"]),
    ] {
        let answer = answer_to(&format!("place - {flags}"), input("a1 a1 a2", std::slice::from_ref(&object)));
        assert_eq!(lines(rows(&answer["gangs"]), "name minimum placed"), gangs, "{object}");
        assert_eq!(answer["summary"]["placed"], placed, "{object}");
    }
    let exclusive =
        merged(set, &json!({"metadata": {"annotations": {"alpha.jobset.sigs.k8s.io/exclusive-topology": "rack"}}}));
    let apart = answer_to("place -", input("a1 a2 a1 a2 a1", &[exclusive]));
    assert_eq!(lines(rows(&apart["pods"]), "node"), ["n0", "n2", "n1", "n3"]);
}

#[test]
fn a_gang_preempts_whole_or_evicts_no_one() {
    let scratch = Scratch::new();
    let saved = scratch.path("saved.json");
    answer(&format!(
        "place {} --save {saved}",
        with_table(&scratch, "a1 a1 a2 a2 a3", "fixed,4,1,,,,9 mid,4,1,,,,2 low,4,3,,,,1")
    ));
    let place = |row: &str| answer(&format!("place {saved} {}", with_table(&scratch, "a1", row)));
    assert_eq!(lines(rows(&place("big,4,3,g,,rack,5")["pods"]), "status"), ["Unschedulable"; 3]);
    let placed = place("pair,4,2,g,,rack,5");
    assert_eq!(lines(rows(&placed["gangs"]), "placed domain"), ["2 a2"]);
    assert_eq!(lines(having(&placed["pods"], "status", "Preempted"), "workload"), ["low"; 2]);
}

#[test]
fn gangs_are_whole_and_within_their_domains_whatever_the_input() {
    check(12, prop::collection::vec((1..5_u8, 1..7_usize, 1..7_usize, 0..3_usize), 1..7), |gangs| {
        let row = |(index, (cpu, pods, minimum, level)): (usize, &(u8, usize, usize, usize))| {
            format!("g{index},{cpu},{pods},g{index},{minimum},{},", ["", "rack", "block"][*level])
        };
        let (scratch, racks) = (Scratch::new(), "a1 a1 a2 b1 b1 b1 b2");
        let table = Vec::from_iter(gangs.iter().enumerate().map(row)).join(" ");
        let placed = answer(&format!("place {}", with_table(&scratch, racks, &table)));
        for (index, (_, _, minimum, level)) in gangs.iter().enumerate() {
            let nodes = lines(
                having(&placed["pods"], "workload", &format!("g{index}")).filter(|it| it["status"] == "Placed"),
                "node",
            );
            let domain =
                |node: &String| &racks.split(' ').nth(node[1..].parse().unwrap()).unwrap()[..[0, 2, 1][*level]];
            assert!(nodes.is_empty() || nodes.len() >= *minimum, "{table}");
            assert!(nodes.iter().all(|node| domain(node) == domain(&nodes[0])), "{table}");
            assert_eq!(placed["gangs"][index]["placed"], nodes.len());
        }
    });
}

#[test]
fn every_question_takes_a_gang_whole() {
    let (scratch, racks) = (Scratch::new(), "a1 a1 a1 a2 a2 a2 a3");
    let pair = stream(&[in_kueue(2, json!({"kueue.x-k8s.io/podset-required-topology": "rack"}))]);
    let headroom = answer_to(&format!("headroom {} --of -", scratch.file("empty.json", input(racks, &[]))), pair);
    assert_eq!(headroom["summary"]["copies"], 2, "{headroom}");

    let grown = answer(&format!("grow {}", with_table(&scratch, "a1 a2 a2 a2 a3", "big,4,5,g,,rack,")));
    assert_eq!((&grown["ok"], &grown["summary"]["nodesAdded"]), (&json!(true), &json!(2)), "{grown}");

    let survives = |row: &str| {
        answer(&format!("survive {} --by {HOST} --require available", with_table(&scratch, racks, row)))["ok"].clone()
    };
    assert_eq!(
        [survives("t,4,3,g,,rack,"), survives("t,4,3,g,2,rack,"), survives("t,4,3,g,,block,")],
        [false, true, true]
    );

    let explained = answer(&format!("explain {} --pod t-1", with_table(&scratch, racks, "t,4,4,g,,rack,")));
    let message = "3 of its 4 pods fit in a1, and it needs 4. Next: 0/7 nodes are available: 3 Insufficient cpu, 4 node(s) were outside";
    assert!(explained["ok"] == false && explained.to_string().contains(message), "{explained}");
}

#[test]
fn a_replay_reports_waits_by_the_size_of_gang() {
    let scratch = Scratch::new();
    let rows_of =
        "name,cpu,memory,gang,arrival,departure\nfirst,4,1Gi,,0,10\na,4,1Gi,g,1,6\nb,4,1Gi,g,2,7\nsmall,4,1Gi,,3,23\n";
    let line = format!("replay - --keep-duration --pod-table {}", scratch.file("pods.csv", rows_of));
    let replayed = answer_to(&line, input("a1 a1", &[]));
    assert_eq!(lines(rows(&replayed["pods"]), "name start"), ["first 0", "a 23", "b 23", "small 3"]);
    assert_eq!(lines(rows(&replayed["waits"]), "size gangs started longestWait"), ["1 2 2 0", "2 1 1 21"]);
}

#[test]
fn a_live_cluster_places_a_gang_in_one_call() {
    let mut live = LiveCluster::new(&Default::default());
    nodes("a1 a2 a2").iter().for_each(|node| live.put(&node.to_string()).unwrap());
    let pod = live.compile(&template(&json!({"kind": "Pod", "metadata": {"name": "p"}})).to_string()).unwrap();
    let members = ["a", "b", "c"].map(|name| (&pod, name));
    assert_eq!(live.place_gang(&members, 3, Some("rack")).unwrap(), [None; 3]);
    assert!(live.place_gang(&[members[0]; 2], 1, None).is_err());
    let placed = live.place_gang(&members, 2, Some("rack")).unwrap();
    assert_eq!(placed, [live.find_node("n1").ok(), live.find_node("n2").ok(), None]);
}
