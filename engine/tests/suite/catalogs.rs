//! Nominal sizes, the clouds' own lists, prices and NodePools. Every type and price here is invented.

use podfit::{Cloud, GrowOptions, ShrinkOptions, TableSource};
use serde_json::{Value, json};

use crate::load::table;
use crate::objects::*;
use crate::planning::grown;
use crate::support::*;

const MI: i64 = 1 << 20;
const ARCH: &str = "kubernetes.io/arch";
const TYPE: &str = "node.kubernetes.io/instance-type";

/// The millicores, Mi and pods of the one node that a small pod is bought.
fn size(catalog: &str, options: GrowOptions) -> [i64; 3] {
    let scratch = Scratch::new();
    let options = options.catalog(TableSource::from(scratch.file("catalog", catalog)));
    let mut saved = Vec::new();
    cluster(&[pod("web", 1)]).grow(&options).unwrap().cluster().write(&mut saved).unwrap();
    let saved: Value = serde_json::from_slice(&saved).unwrap();
    let node = having(&saved["items"], "kind", "Node").next().unwrap();
    [("cpu", 1000.0), ("memory", 1.0 / MI as f64), ("pods", 1.0)].map(|(name, unit)| {
        let text = node["status"]["allocatable"][name].as_str().unwrap();
        let (digits, suffix) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
        let scale = [("", 1.0), ("m", 1e-3), ("Mi", MI as f64), ("Gi", 1024.0 * MI as f64)];
        (digits.parse::<f64>().unwrap() * scale.iter().find(|it| it.0 == suffix).unwrap().1 * unit).round() as i64
    })
}

fn node_pool(requirements: Value) -> Value {
    let spec = json!({"template": {"spec": {"requirements": requirements}}});
    object("NodePool", "main", spec).with("apiVersion", "karpenter.sh/v1")
}

fn only(key: &str, value: &str) -> Value {
    json!({"key": key, "operator": "In", "values": [value]})
}

fn bought(objects: &[Value], catalog: &str, options: GrowOptions, columns: &str) -> Vec<String> {
    lines(rows(&grown(objects, catalog, options)["add"]), columns)
}

#[test]
fn each_cloud_has_its_formula() {
    let catalog = "type,vcpus,memory_mib,enis,ips_per_eni,price\nx,4,32768,4,15,1\n";
    let on = |cloud| size(catalog, GrowOptions::default().cloud(cloud));
    // What is kept back of the memory is what real nodes of this size show.
    assert_eq!(on(Cloud::Eks), [3920, 30310 - 993, 58]);
    assert_eq!(on(Cloud::Gke), [3920, 32118 - 3706, 110]);
    assert_eq!(on(Cloud::Aks), [3860, 32118 - 2350, 110]);
}

#[test]
fn a_real_node_of_the_type_overrides_the_formula() {
    let real = node("a", 3).with("metadata/labels", json!({TYPE: "x1.xlarge"}));
    let catalog = "type,vcpus,memory_mib,price\nx1.xlarge,8,32768,1\n";
    assert_eq!(bought(&[real, deployment("web", 9, 1000)], catalog, GrowOptions::default(), "count"), ["2"]);
}

#[test]
fn each_clouds_own_list_gives_the_node_that_a_table_gives() {
    let aws = json!({"InstanceTypes": [{
        "InstanceType": "x1.xlarge", "VCpuInfo": {"DefaultVCpus": 4}, "MemoryInfo": {"SizeInMiB": 32768},
        "ProcessorInfo": {"SupportedArchitectures": ["i386", "x86_64"]},
        "NetworkInfo": {"MaximumNetworkInterfaces": 4, "Ipv4AddressesPerInterface": 15},
    }]});
    let google = |zone| json!({"name": "x1-highmem-4", "guestCpus": 4, "memoryMb": 32768, "zone": zone});
    let capabilities = [("vCPUs", "8"), ("vCPUsAvailable", "4"), ("MemoryGB", "32")];
    let azure = json!([{"resourceType": "disks", "name": "Premium_LRS"}, {
        "resourceType": "virtualMachines", "name": "Standard_X8-4_v1", "locations": ["north"], "restrictions": [],
        "capabilities": capabilities.map(|(name, value)| json!({"name": name, "value": value})),
    }]);
    let scratch = Scratch::new();
    let prices = scratch.file("prices.csv", "type,on_demand\nx1.xlarge,1\nx1-highmem-4,1\nstandard_x8-4_v1,1\n");
    let of = |list: Value| size(&list.to_string(), GrowOptions::default().prices(TableSource::from(prices.clone())));
    assert_eq!(of(aws), [3920, 29317, 58]);
    assert_eq!(of(json!([google("north-1-a"), google("north-1-b")])), [3920, 28412, 110]);
    assert_eq!(of(azure), [3860, 29768, 110]);
}

#[test]
fn a_list_that_is_wrong_is_refused_with_its_place() {
    let scratch = Scratch::new();
    let prices = scratch.file("prices.csv", "type,on_demand\nx1-highmem-4,1\n");
    let run =
        |list: &str| podfit(&format!("grow {SHOP} --catalog {} --prices {prices}", scratch.file("types.json", list)));
    run("[{\"name\": \"x1-highmem-4\",\n\"guestCpus\": \"many\"}]").assert_refused(&["types.json:2", "guestCpus"]);
    run("{\"Reservations\": []}").assert_refused(&["types.json", "describe-instance-types"]);
    run("[]").assert_refused(&["types.json", "no rows"]);
}

#[test]
fn a_type_with_no_price_or_no_memory_is_left_out_with_a_warning() {
    let catalog = "type,vcpus,memory_mib,price\nx1.nano,1,0,0.01\nx1.large,2,8192,\nx1.xlarge,4,16384,1\n";
    let answer = grown(&[pod("web", 100)], catalog, GrowOptions::default());
    assert_eq!(lines(rows(&answer["add"]), "type"), ["x1.xlarge"]);
    let codes = lines(rows(&answer["warnings"]), "code");
    assert!(["no-price", "implausible-quantity"].iter().all(|code| codes.contains(&code.to_string())), "{codes:?}");
}

#[test]
fn a_price_may_name_its_currency() {
    for price in ["$0.19", "US$ 0.19", "0.19 USD", "\"0,19 €\"", "£0.19"] {
        let catalog = format!("type,cpu,memory,price\nplain,4,16Gi,{price}\n");
        assert_eq!(bought(&[pod("web", 100)], &catalog, GrowOptions::default(), "cost"), ["0.19"], "{price}");
    }
}

#[test]
fn prices_are_those_of_the_region_and_a_wrong_file_is_refused() {
    let scratch = Scratch::new();
    let catalog = scratch.file("types.csv", "type,cpu,memory,zones\nplain,64,256Gi,a\n");
    let run = |prices: &str, flags: &str| {
        let prices = scratch.file("prices.csv", format!("type,region,on_demand,spot\n{prices}"));
        podfit(&format!("grow datasets/examples/search.yaml --catalog {catalog} --prices {prices} {flags}"))
    };
    let two = "plain,north,2,0.5\nplain,south,3,\n";
    assert!(run(two, "--region south").stdout.starts_with("Add 1 node at a cost of 3."));
    assert!(run(two, "--region north --spot").stdout.starts_with("Add 1 node at a cost of 0.5."));
    run(two, "").assert_refused(&["prices.csv", "--region", "north, south"]);
    run("plain,north,$2,€1\n", "").assert_refused(&["prices.csv:2", "spot", "USD"]);
    run("plain,north,2,\nplain,north,3,\n", "").assert_refused(&["prices.csv:3", "row 2"]);
}

#[test]
fn a_region_that_nothing_goes_by_is_warned_of() {
    let warned = |nodes: &[Value], catalog: &str, prices: &str| {
        let options = GrowOptions::default().prices(table(prices)).region("north");
        let answer = grown(&[nodes, &[pod("web", 2000)]].concat(), catalog, options);
        lines(having(&answer["warnings"], "code", "no-effect"), "message")
    };
    let (plain, nominal) = ("type,cpu,memory\nx1.large,4,16Gi\n", "type,vcpus,memory_mib\nx1.large,4,16384\n");
    let (everywhere, regional) = ("type,on_demand\nx1.large,1\n", "type,region,on_demand\nx1.large,north,1\n");
    let warning = ["--region changes nothing, since the price list has no regions"];
    assert_eq!(warned(&[], plain, everywhere), warning);
    assert_eq!(warned(&[], plain, "type,region,on_demand\nx1.large,,1\n"), warning);
    assert_eq!(warned(&[], plain, regional), [""; 0]);
    // It labels a nominal type, unless the nodes say where they are.
    assert_eq!(warned(&[], nominal, everywhere), [""; 0]);
    let placed =
        node("a", 1).with("metadata/labels", json!({ZONE: "south-a", "topology.kubernetes.io/region": "south"}));
    assert_eq!(warned(&[placed], nominal, everywhere), warning);
}

#[test]
fn a_node_pool_restricts_what_is_bought_and_labels_it() {
    let catalog = "type,arch,cpu,memory,on_demand,spot\nintel,amd64,4,16Gi,2,0.5\narm,arm64,4,16Gi,1,0.4\n";
    let web = || deployment("web", 8, 1000);
    let under = |pool, web| bought(&[pool, web], catalog, GrowOptions::default(), "type count capacityType nodePool");
    let (amd64, on_demand) = (only(ARCH, "amd64"), only("karpenter.sh/capacity-type", "on-demand"));
    assert_eq!(under(node_pool(json!([amd64])), web()), ["intel 2 spot main"]);
    let pool = || node_pool(json!([amd64, on_demand]));
    assert_eq!(under(pool(), web()), ["intel 2 on-demand main"]);
    assert_eq!(under(pool().with("spec/limits/cpu", 7), web()), ["intel 1 on-demand main"]);

    let taints = json!([{"key": "team", "effect": "NoSchedule"}]);
    assert_eq!(under(pool().with("spec/template/spec/taints", taints.clone()), web()), [""; 0]);
    let labelled = pool().with("spec/template/metadata/labels/team", "shop");
    let starting = labelled.with("spec/template/spec/startupTaints", taints);
    assert_eq!(under(starting, web().with_spec("nodeSelector/team", "shop")), ["intel 2 on-demand main"]);
}

#[test]
fn a_fleet_can_have_few_types_and_even_zones() {
    let catalog = "type,cpu,memory,price,zones\nsmall,1,4Gi,1.1,a b c\nlarge,8,32Gi,8,a b c\n";
    let objects = [deployment("web", 33, 1000)];
    let counts = |options| {
        let answer = grown(&objects, catalog, options);
        let count = |kind| having(&answer["add"], "type", kind).map(|it| it["count"].as_u64().unwrap()).sum::<u64>();
        ["small", "large"].map(count)
    };
    assert_eq!(counts(GrowOptions::default()), [1, 4]);
    assert_eq!(counts(GrowOptions::default().max_types(1_usize)), [33, 0]);

    let zonal = [deployment("web", 24, 1000).with_spec("nodeSelector", json!({ZONE: "a"}))];
    let options = GrowOptions::default().max_types(1_usize).balance_zones(true);
    assert_eq!(bought(&zonal, catalog, options, "type zone count"), ["large a 3", "large b 2", "large c 2"]);
}

#[test]
fn zones_are_balanced_with_a_type_that_all_have_or_else_warned_of() {
    let typed = |name: &str, kind: &str, cores| {
        node(name, cores).with("metadata/labels", json!({HOST: name, ZONE: name[..1], TYPE: kind}))
    };
    let nodes = [
        typed("a1", "large", 8),
        typed("b1", "large", 8),
        typed("a2", "small", 2),
        typed("b2", "small", 2),
        typed("c2", "small", 2),
    ];
    let answer = |web: Value, options: GrowOptions| {
        let answer = json_of(&cluster(&[&nodes[..], &[web]].concat()).grow(&options.balance_zones(true)).unwrap());
        assert_eq!(answer["ok"], true);
        [lines(rows(&answer["add"]), "type zone count"), lines(rows(&answer["warnings"]), "code")].concat()
    };
    for options in [GrowOptions::default(), GrowOptions::default().max_types(1_usize)] {
        assert_eq!(answer(deployment("web", 29, 2000), options.clone()), ["small a 6", "small b 6", "small c 6"]);
        assert_eq!(answer(deployment("web", 6, 8000), options), ["large a 2", "large b 2", "uneven-zones"]);
    }
}

#[test]
fn few_types_are_bought_though_the_first_purchase_crowds_out_a_daemon_set() {
    let agent = daemon_set("agent", 500).with_spec("containers/0/ports", json!([{"containerPort": 1, "hostPort": 1}]));
    let catalog = "type,cpu,memory,price\nsmall,2,8Gi,1\nlarge,4,16Gi,3\n";
    let objects = [deployment("web", 6, 1000), deployment("api", 1, 2000), agent];
    let answer = grown(&objects, catalog, GrowOptions::default().max_types(1_usize));
    assert_eq!((&answer["ok"], lines(rows(&answer["add"]), "type count")), (&json!(true), vec!["large 4".into()]));
}

#[test]
fn the_answer_has_its_runners_up_and_what_binds() {
    let catalog = "type,cpu,memory,price\nsmall,2,8Gi,1.5\nplain,4,16Gi,2\nlean,4,2Gi,1.9\n";
    let answer = grown(&[deployment("web", 8, 1000)], catalog, GrowOptions::default());
    assert_eq!(lines([&answer["summary"]], "cost bindingResource"), ["4 cpu"]);
    let runners_up = lines(rows(&answer["alternatives"]), "type count insteadOf cost confirmed");
    assert_eq!(runners_up, ["small 4 plain 6 true", "lean 4 plain 7.6 true"]);
}

#[test]
fn the_purchase_does_not_depend_on_the_threads() {
    let scratch = Scratch::new();
    let catalog = scratch.file("catalog.csv", "type,cpu,memory,price\nsmall,3,12Gi,3.2\nlarge,8,32Gi,8\n");
    let objects = stream(&[deployment("web", 30, 300), deployment("api", 8, 1900)]);
    let grown = |threads| answer_to(&format!("grow - --catalog {catalog} --threads {threads}"), objects.as_str());
    let [one, three] = [1, 3].map(grown);
    assert!(!rows(&one["add"]).is_empty());
    assert_eq!((&one["add"], &one["alternatives"]), (&three["add"], &three["alternatives"]));
}

#[test]
fn the_lower_bound_counts_the_loss_of_a_zone() {
    let catalog = "type,cpu,memory,price,zones\nplain,4,16Gi,1,a b c\n";
    let answer = grown(&[deployment("web", 24, 1000)], catalog, GrowOptions::default().survive(ZONE));
    assert_eq!(lines([&answer["summary"]], "cost lowerBound"), ["9 9"]);
}

#[test]
fn shrink_replaces_dear_nodes_and_spares_those_that_are_marked() {
    let scratch = Scratch::new();
    let catalog = scratch.file("catalog.csv", "type,cpu,memory,price\ndear,8,32Gi,10\ncheap,4,16Gi,1\n");
    let dear = |name| node(name, 8).with("metadata/labels", json!({TYPE: "dear"}));
    let marked = dear("a").with("metadata/annotations", json!({"karpenter.sh/do-not-disrupt": "true"}));
    let whole = cluster(&[marked, dear("b"), dear("c"), deployment("web", 15, 1000)]);
    let options = ShrinkOptions::default().catalog(TableSource::from(catalog));
    let summary = |options| {
        let answer = json_of(&whole.shrink(&options).unwrap());
        lines([&answer["summary"]], "nodesRemoved nodesAdded costBefore cost")
    };
    assert_eq!(summary(options.clone()), ["1 0 30 20"]);
    assert_eq!(summary(options.replace(true)), ["2 2 30 12"]);
}

#[test]
fn a_catalog_that_may_be_misread_gets_a_warning() {
    for (catalog, words) in [
        ("type,vcpus,memory_mib,price\nx1.large,2,8,1\n", "\"8\" is read as MiB"),
        ("type,vcpus,memory_mib,price\nx1.large,4000,999999,1\n", "more than any machine has"),
        ("type,cpu,memory,price\nplain,4,16Ti,1\n", "out of all proportion"),
        ("type,cpu,memory,price\nplain,4,16Gi,$0.00\n", "0 is read as free"),
        ("type,cpu,memory,price,spot\nplain,4,16Gi,1,3\n", "are the columns swapped?"),
        ("type,cpu,memory,price,on_demand\nplain,4,16Gi,1,3\n", "\"on_demand\" is passed over"),
        ("type,cpu,memory,price,zone,zones\nplain,4,16Gi,1,a,b\n", "\"zone\" is passed over"),
        ("type,Region,cpu,memory,price\nplain,north,4,16Gi,1\n", "\"Region\" is passed over"),
        ("type,vcpus,memory_mib,enis,price\nx1.large,2,8192,3,1\n", "it needs ips_per_eni"),
    ] {
        let answer = grown(&[pod("web", 100)], catalog, GrowOptions::default());
        let said = lines(rows(&answer["warnings"]), "message");
        assert!(said.iter().any(|it| it.contains(words)), "{catalog} gave {said:?}");
    }
}

#[test]
fn a_price_list_must_go_with_its_catalog() {
    let scratch = Scratch::new();
    let catalog = scratch.file("types.csv", "type,cpu,memory,price\nplain,64,256Gi,$2\n");
    let run = |prices: &str| {
        piped(&format!("grow datasets/examples/search.yaml --catalog {catalog} --prices -"), prices.to_owned())
    };
    assert!(run("type,price\nother,$1\n").stderr.contains("prices no type of the catalog"));
    run("type,price\nplain,€1\n").assert_refused(&["types.csv:2", "the price list is in EUR"]);
}

#[test]
fn a_row_that_states_what_is_allocatable_keeps_its_gpus() {
    let catalog = "type,cpu,memory,vcpus,memory_mib,gpus,price\ng1.large,4,16Gi,4,16384,1,1\n";
    let trainer = pod("train", 100).with_spec("containers/0/resources/limits", json!({"nvidia.com/gpu": 1}));
    assert_eq!(bought(&[trainer], catalog, GrowOptions::default(), "type count"), ["g1.large 1"]);
}
