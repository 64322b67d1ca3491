//! Policies and sampling.

use podfit::policy::{Failure, Nodes, Pod, Rule};
use podfit::{Cluster, ErrorKind, GenerateOptions, LoadOptions, Policy, Source};
use serde_json::{Value, json};

use crate::support::*;

fn tables(nodes: &str, pods: &str) -> Cluster {
    let table = |text: &str| Source::bytes("table.csv", text.as_bytes().to_vec());
    let options = LoadOptions::default().node_table(table(nodes)).pod_table(table(pods));
    Cluster::new().apply_with([""; 0], &options).unwrap()
}

fn three_nodes() -> Cluster {
    let nodes = "name,cpu,memory,labels\na,8,32Gi,price=3\nb,4,16Gi,price=2\nc,16,64Gi,\"price=9,pool=spot\"\n";
    tables(nodes, "name,cpu,memory\np,3,4Gi\nq,3,4Gi\nr,3,4Gi\n")
}

fn nodes_of(cluster: &Cluster) -> Vec<String> {
    lines(rows(&json_of(&cluster.place(&Default::default()).unwrap())["pods"]), "node")
}

fn under(cluster: &Cluster, policy: &str) -> Cluster {
    cluster.clone().with_policy(policy.parse::<Policy>().unwrap())
}

fn generated(name: &str) -> Cluster {
    Cluster::generate(name, &GenerateOptions::default().nodes(150_usize).pods(1500_usize)).unwrap()
}

/// A rule that works each value out afresh, with no columns kept.
struct Plain(fn(&Pod, &Nodes, usize) -> f64);

impl Rule for Plain {
    fn score(&self, pod: &Pod, nodes: &Nodes, values: &mut [f64]) -> Result<(), Failure> {
        values.iter_mut().enumerate().for_each(|(row, value)| *value = self.0(pod, nodes, row));
        if pod.name() == "cursed" { Err("bad luck".into()) } else { Ok(()) }
    }

    fn reads_score(&self) -> bool {
        true
    }
}

#[test]
fn names_and_expressions_choose_among_the_nodes_that_fit() {
    for (policy, expected) in [
        ("best-fit", "b a a"),
        ("worst-fit", "c a c"),
        ("first-fit", "a a b"),
        ("dot-product", "b a a"),
        ("-(free.cpu - request.cpu)", "b a a"),
        ("-double(labels.price)", "b a a"),
        ("labels['pool'] == 'spot' ? 1 : 0", "c c c"),
        ("!has(labels.pool) && free.cpu > 4", "a a b"),
        ("min(free.cpu, 7, free.pods) + (labels.price in ['9'])", "c c c"),
        ("free['example.com/absent']", "a a b"),
    ] {
        assert_eq!(nodes_of(&under(&three_nodes(), policy)).join(" "), expected, "{policy}");
    }
}

#[test]
fn worst_fit_is_its_formula_for_pods_of_many_sizes() {
    let left = |pod: &Pod, nodes: &Nodes, row: usize| {
        let [cpu, memory] =
            ["cpu", "memory"].map(|it| (nodes.free(it)[row] - pod.request(it), nodes.allocatable(it)[row]));
        50.0 * (cpu.0 * memory.1 + memory.0 * cpu.1) / (cpu.1 * memory.1)
    };
    let cluster = Cluster::generate("distinct", &GenerateOptions::default().nodes(70_usize).pods(4000_usize)).unwrap();
    let chosen = nodes_of(&under(&cluster, "worst-fit"));
    assert!(chosen.iter().any(String::is_empty), "some pods must find no room");
    assert!(chosen == nodes_of(&cluster.with_policy(Policy::rule(Plain(left)))));
}

#[test]
fn the_score_alone_is_the_profile_and_an_expression_is_its_plain_rule() {
    for cluster in [generated("mixed"), generated("distinct").with_seed(3)] {
        assert_eq!(nodes_of(&under(&cluster, "score")), nodes_of(&cluster));
        let share = |_: &Pod, nodes: &Nodes, row: usize| {
            nodes.score()[row] - 50.0 * nodes.free("cpu")[row] / nodes.allocatable("cpu")[row]
        };
        let left = |pod: &Pod, nodes: &Nodes, row: usize| (nodes.free("cpu")[row] / pod.request("cpu")).floor() % 7.0;
        for (text, rule) in [
            ("score - 50 * free.cpu / allocatable.cpu", Plain(share)),
            ("floor(free.cpu / request.cpu) % 7", Plain(left)),
        ] {
            assert_eq!(nodes_of(&under(&cluster, text)), nodes_of(&cluster.clone().with_policy(Policy::rule(rule))));
        }
    }
}

#[test]
fn random_follows_the_seed() {
    let random = under(&generated("uniform"), "random");
    assert_eq!(nodes_of(&random), nodes_of(&random));
    assert_ne!(nodes_of(&random), nodes_of(&random.clone().with_seed(1)));
    assert!(std::collections::BTreeSet::from_iter(nodes_of(&random)).len() > 130);
}

#[test]
fn a_wrong_policy_is_refused_at_its_place() {
    let refused = |policy: &str, parts| podfit(&format!("place {SHOP} --policy '{policy}'")).assert_refused(parts);
    refused("bestfit", &["did you mean best-fit?"]);
    refused("score + fre.cpu", &["column 9", "did you mean free?", "\n  score + fre.cpu\n          ^"]);
    refused("free.cpus", &["did you mean cpu?"]);
    refused("score + * 2", &["column 9"]);
    refused("score +", &["ends too soon"]);
    refused("pow(score)", &["pow takes 2"]);
    refused("labels.pool + 1", &["a label is text"]);
    refused("free.gpu / allocatable.gpu", &["Pod shop/", "NaN for node general-"]);
    refused(&format!("{}1{}", "(".repeat(1000), ")".repeat(1000)), &["in the policy"]);
    refused(&"1+".repeat(3000), &["limit"]);
}

#[test]
fn a_rule_that_fails_fails_the_operation() {
    let cluster = tables("name,cpu,memory\na,8,32Gi\n", "name,cpu,memory\np,1,1Gi\ncursed,1,1Gi\n");
    let error = cluster.with_policy(Policy::rule(Plain(|_, _, _| 0.0))).place(&Default::default()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Policy);
    assert_eq!(error.to_string(), "Pod default/cursed: the policy failed: bad luck");
}

#[test]
fn explain_shows_the_values_of_the_policy() {
    let explained = json_of(&under(&three_nodes(), "-free.cpu / 8").explain("p").unwrap());
    assert_eq!(lines(rows(&explained["nodes"]), "name policy"), ["a -1", "b -0.5", "c -2"]);
    assert_eq!(explained["summary"]["node"], "b");
}

#[test]
fn every_command_takes_a_policy() {
    let search = "datasets/examples/search.yaml";
    let (survive, headroom) = (format!("survive --by {ZONE}"), format!("headroom --of {search}"));
    for command in ["simulate --do 'fail general-a1'", &survive, &headroom, "grow", "shrink"] {
        answer(&format!("{command} {SHOP} --policy best-fit"));
        podfit(&format!("{command} {SHOP} --policy 'sqrt(-1)'")).assert_refused(&["NaN"]);
    }
}

#[test]
fn a_sample_turns_through_the_zones() {
    let nodes = "name,count,cpu,memory,zone\na,200,8,32Gi,one\nb,100,8,32Gi,two\n";
    let cluster = tables(nodes, "name,cpu,memory,replicas\nweb,1,1Gi,4\n");
    let config = |percentage: u8| {
        let version = "kubescheduler.config.k8s.io/v1";
        let config = json!({"apiVersion": version, "kind": "KubeSchedulerConfiguration", "percentageOfNodesToScore": percentage});
        cluster.apply([source(&[config])]).unwrap()
    };
    // A hundred nodes each time: 0 to 49 of both zones, 50 to 99 of both, the rest of the first, and round again.
    assert_eq!(nodes_of(&under(&config(10), "first-fit").with_sample(true)), ["a-0", "a-50", "a-100", "a-0"]);
    assert_eq!(nodes_of(&config(10).with_sample(true)), ["a-0", "b-50", "a-100", "b-0"]);

    let warned =
        |cluster: Cluster| -> Value { json_of(&cluster.place(&Default::default()).unwrap())["warnings"].take() };
    assert_eq!(lines(rows(&warned(config(10))), "code"), ["all-nodes-scored"]);
    assert_eq!(lines(rows(&warned(config(100).with_sample(true))), "code"), ["no-effect"]);
    assert_eq!([warned(config(10).with_sample(true)), warned(config(100))], [json!([]), json!([])]);
}
