//! Dumps as other tools leave them, in folders and in archives.

use std::io::{Cursor, Write};
use std::path::Path;

use serde_json::{Value, json};

use crate::objects::*;
use crate::support::*;

type Files = Vec<(String, String)>;

fn files<const N: usize>(files: [(&str, &dyn ToString); N]) -> Files {
    files.map(|(path, text)| (path.to_owned(), text.to_string())).into()
}

fn tar(files: &Files) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (path, text) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        archive.append_data(&mut header, path, text.as_bytes()).unwrap();
    }
    archive.into_inner().unwrap()
}

fn zip(files: &Files) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (path, text) in files {
        archive.start_file(path, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(text.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

fn folder(files: &Files) -> Scratch {
    let scratch = Scratch::new();
    for (path, text) in files {
        std::fs::create_dir_all(Path::new(&scratch.path(path)).parent().unwrap()).unwrap();
        scratch.file(path, text);
    }
    scratch
}

fn live(object: Value) -> Value {
    let name = object["metadata"]["name"].clone();
    object.with("metadata/uid", name)
}

/// Nodes a and b, and a pod that fills a. Without their kinds, if `bare`.
fn objects(bare: bool) -> [Value; 3] {
    let running = pod("api", 1500).with_spec("nodeName", "a").with("metadata/namespace", "shop");
    [node("a", 2), node("b", 2), running].map(|it| if bare { live(it).with("kind", ()) } else { live(it) })
}

/// It would fill b, if it were read.
fn decoy() -> Value {
    live(pod("decoy", 2000).with_spec("nodeName", "b"))
}

fn list(kind: &str, items: &[Value]) -> Value {
    json!({"apiVersion": "v1", "kind": format!("{kind}List"), "items": Some(items).filter(|it| !it.is_empty())})
}

/// Checks that a release of two pods finds room for one, and returns the warnings.
#[track_caller]
fn warnings_for(dump: &str, stdin: impl Into<Vec<u8>>) -> Vec<String> {
    let scratch = Scratch::new();
    let release = scratch.file("release.json", deployment("web", 2, 1500).to_string());
    let plan = answer_to(&format!("place {dump} {release}"), stdin);
    assert_eq!(lines(rows(&plan["pods"]), "status node"), ["Placed b", "Unschedulable"]);
    lines(rows(&plan["warnings"]), "code message")
}

/// In every form, at any depth and in any order.
#[track_caller]
fn assert_read(files: &Files, title: &str) {
    let deep = Files::from_iter(files.iter().rev().map(|(path, text)| (format!("case 7/dump/{path}"), text.clone())));
    let scratch = folder(&deep);
    let forms = [
        (scratch.path(""), Vec::new()),
        (format!("'{}'", scratch.path("case 7/dump")), Vec::new()),
        (scratch.file(".tgz", gzipped(&tar(&deep))), Vec::new()),
        (scratch.file(".zip", zip(files)), Vec::new()),
        ("-".into(), tar(files)),
    ];
    for (dump, stdin) in forms {
        let warnings = warnings_for(&dump, stdin);
        assert!(
            matches!(&warnings[..], [only] if only.starts_with("partial-dump") && only.contains(title)),
            "{warnings:?}"
        );
    }
}

#[test]
fn a_support_bundle_is_read_in_its_three_generations() {
    let [a, b, api] = objects(true);
    let generations: [fn(&str, &[Value]) -> Value; 3] =
        [list, |kind, items| list(kind, items).with("kind", ()), |_, items| json!(items)];
    for wrap in generations {
        let bundle = files([
            ("analysis.json", &"[{\"name\": 1"),
            ("cluster-resources/auth-cani-list/shop.json", &decoy()),
            ("cluster-resources/ingress-errors.json", &json!(["forbidden"])),
            ("cluster-resources/nodes.json", &wrap("Node", &[a.clone(), b.clone()])),
            ("cluster-resources/pods-errors.json", &"null"),
            ("cluster-resources/pods/default.json", &wrap("Pod", &[])),
            ("cluster-resources/pods/logs/shop/api/main.json", &decoy()),
            ("cluster-resources/pods/shop.json", &wrap("Pod", std::slice::from_ref(&api))),
        ]);
        assert_read(&bundle, "support bundle");
        assert_eq!(warnings_for(&folder(&bundle).path("cluster-resources"), "").len(), 1);
    }
}

#[test]
fn a_support_bundle_says_what_it_could_not_list_and_what_it_hides() {
    let bundle = files([
        ("cluster-resources/nodes.json", &json!([node("***HIDDEN***", 2), node("***HIDDEN***", 2)])),
        ("cluster-resources/pods-errors.json", &json!({"shop": "forbidden"})),
        ("cluster-resources/pvs-errors.json", &json!(["forbidden"])),
    ]);
    let plan = answer_to("place -", tar(&bundle));
    assert_eq!(
        lines(rows(&plan["warnings"]), "code"),
        ["partial-dump", "failed-listing", "failed-listing", "hidden-names"]
    );
    assert!(plan["warnings"][1]["message"].as_str().unwrap().contains("kind Pod are missing"));
}

#[test]
fn a_must_gather_is_read_though_it_has_pods_twice() {
    let [a, b, api] = objects(false);
    let gathered = files([
        ("cluster-scoped-resources/core/nodes/a.yaml", &a),
        ("cluster-scoped-resources/core/nodes/b.yaml", &b),
        ("etcd_info/member_list.json", &json!({"members": []})),
        ("namespaces/shop/core/pods.yaml", &list("Pod", std::slice::from_ref(&api))),
        ("namespaces/shop/pods/api/api.yaml", &api),
        ("namespaces/shop/pods/api/other.yaml", &decoy()),
        ("namespaces/shop/shop.yaml", &object("Namespace", "shop", json!({}))),
    ]);
    assert_read(&gathered, "must-gather");
}

#[test]
fn an_insights_archive_has_kinds_only_in_its_paths() {
    let [a, b, api] = objects(true);
    let archive = files([
        ("cluster-scoped-resources/core/nodes/c.yaml", &node("c", 9)),
        ("config/clusteroperator/dns.json", &json!({"metadata": {"name": "dns"}})),
        ("config/node/a.json", &a),
        ("config/node/b.json", &b),
        ("config/pod/shop/api.json", &api),
    ]);
    assert_read(&archive, "Insights");
}

#[test]
fn a_velero_backup_is_read_without_its_versioned_copies() {
    let [a, b, api] = objects(false);
    let backup = files([
        ("metadata/version", &"1.1.0"),
        ("resources/nodes/cluster/a.json", &a),
        ("resources/nodes/cluster/b.json", &b),
        ("resources/pods/namespaces/shop/api.json", &api),
        ("resources/pods/v1-preferredversion/namespaces/shop/decoy.json", &decoy()),
    ]);
    assert_read(&backup, "Velero");
}

#[test]
fn a_cluster_info_dump_is_read_without_its_logs() {
    let [a, b, api] = objects(true);
    let (nodes, pods, none) = (list("Node", &[a, b]), list("Pod", &[api]), list("ReplicationController", &[]));
    let names = "logs for container main of pod shop/api ====";
    let log =
        [b"==== START ", names.as_bytes(), b"\n\xff\n---\n", decoy().to_string().as_bytes(), b"==== END "].concat();
    let json = |list: &Value| format!("{{\"kind\": {}, \"items\": {}}}\n", list["kind"], list["items"]);
    let yaml = |list: &Value| format!("---\n{}", serde_saphyr::to_string(list).unwrap());
    for print in [&json as &dyn Fn(&Value) -> String, &yaml] {
        let start = [(print(&nodes) + &print(&pods)).as_bytes(), &log].concat();
        let end = format!("{names}\n{}Cluster info dumped to standard output\n", print(&none));
        let warnings = warnings_for("-", [&start, end.as_bytes()].concat());
        assert!(warnings[0].contains("cluster-info dump"), "{warnings:?}");
        piped("place -", start).assert_refused(&["cut short, in the log of container main of pod shop/api"]);
    }
    let directory = files([
        ("nodes.json", &nodes),
        ("shop/api/logs.txt", &decoy()),
        ("shop/pods.json", &pods),
        ("shop/replication-controllers.json", &none),
    ]);
    assert_read(&directory, "cluster-info dump");
}

#[test]
fn helms_preamble_and_notes_are_passed_over() {
    let scratch = Scratch::new();
    let nodes = scratch.file("nodes.json", node("a", 4).to_string());
    let placed = |options: &str, text: &str| {
        lines(rows(&answer_to(&format!("place {nodes} - {options}"), text)["pods"]), "namespace name")
    };
    let yaml = |name: &str| serde_saphyr::to_string(&pod(name, 100)).unwrap();
    let pulled = format!("Pulled: example.com/a_b:1\nDigest: sha256:0\nIt has an underscore: [\n---\n{}", yaml("web"));
    assert_eq!(placed("", &pulled), ["default web"]);
    let dry_run = |name: &str| {
        let start = format!("NAME: {name}\nLAST DEPLOYED: now\nNAMESPACE: {name}\nCOMPUTED VALUES:\na: |\n  ---\n");
        let notes = format!("NOTES:\nNAME: [\n---\n{}", yaml("decoy"));
        format!("{start}HOOKS:\n---\n{}\nMANIFEST:\n---\n{}\n{notes}", yaml("a"), yaml("b"))
    };
    let both = format!("Release \"x\" has been upgraded. Happy Helming!\n{}{}", dry_run("x"), dry_run("y"));
    assert_eq!(placed("", &both.replace('\n', "\r\n")), ["x a", "x b", "y a", "y b"]);
    assert_eq!(placed("-n z", &dry_run("x")), ["z a", "z b"]);
    piped("place -", "NAME: x\nSTATUS: deployed\nNOTES:\n---\n").assert_refused(&["no manifests"]);
    piped("place -", "NAME: x\nMANIFEST:\n---\nreplicas: 2\n").assert_refused(&["input:4: kind"]);
}

#[test]
fn an_archive_of_manifests_is_read_in_name_order() {
    let manifests = files([
        ("b.json", &pod("replaced", 100)),
        ("__MACOSX/._a.json", &"\0\u{5}"),
        ("cluster-resources/a.JSON", &pod("third", 100)),
        ("b.json", &pod("second", 100)),
        ("a/z.json", &stream(&[node("a", 1), pod("first", 100)])),
    ]);
    let padded = [gzipped(&tar(&manifests)), vec![0; 512]].concat();
    let windows = Files::from_iter(manifests[1..].iter().map(|(path, text)| (path.replace('/', "\\"), text.clone())));
    for archive in [padded, zip(&windows)] {
        let plan = answer_to("place -", archive);
        assert_eq!(lines(rows(&plan["pods"]), "name"), ["first", "second", "third"]);
        assert_eq!(plan["warnings"], json!([]));
    }
}

#[test]
fn files_that_stand_for_other_manifests_are_named() {
    let mut release = files([("a.json", &node("a", 1)), ("kustomization.yaml", &"replicas: []"), ("more.tgz", &"")]);
    let scratch = folder(&release);
    let codes = |files: &str| lines(rows(&answer(&format!("place {files}"))["warnings"]), "code");
    assert_eq!(codes(&scratch.path("")), ["unbuilt-kustomization", "skipped-file"]);
    assert_eq!(codes(&(scratch.path("a.json ") + &scratch.path("kustomization.yaml"))), ["unbuilt-kustomization"]);
    release.extend(files([("web/Chart.yaml", &"name: web")]));
    piped("place -", tar(&release)).assert_refused(&["web/Chart.yaml", "helm template"]);
    piped("place -", zip(&files([("dump.tar.gz", &"")]))).assert_refused(&["dump.tar.gz on its own"]);
}

#[test]
fn a_damaged_archive_is_refused() {
    let manifests = files([("a.json", &node("a", 1)), ("b.json", &pod("web", 9000))]);
    let (plain, zipped) = (tar(&manifests), zip(&manifests));
    let mut wrong_sum = gzipped(&plain);
    *wrong_sum.iter_mut().nth_back(5).unwrap() ^= 1;
    for archive in [&plain[..1024], &plain[..1600], &zipped[..zipped.len() - 30], &wrong_sum] {
        piped("place -", archive).assert_refused(&["damaged or cut short"]);
    }
    piped("place -", plain.repeat(2)).assert_refused(&["several archives joined"]);
    piped("place -", gzipped(&gzipped(&plain))).assert_refused(&["packed twice"]);
    piped("place -", &b"\xfd7zXZ\0"[..]).assert_refused(&["packed with xz"]);
    piped("place -", tar(&files([("x/a.json", &"{\n\"kind\" 1}")]))).assert_refused(&["input/x/a.json:2: "]);
}

#[test]
fn only_what_is_unpacked_counts_towards_an_archives_limits() {
    let (blank, mut bundle) = (" ".repeat(6 << 20), files([("a.json", &node("a", 1))]));
    bundle.extend(["b.json", "c.json", "d.log"].map(|name| (name.to_owned(), blank.clone())));
    assert_eq!(piped("place -", zip(&bundle)).code, 0);
    bundle[3].0 = "d.json".into();
    piped("place -", zip(&bundle)).assert_refused(&["d.json", "may expand 250 times"]);
    piped("place -", tar(&vec![("x".repeat(2 << 20), String::new())])).assert_refused(&["1 MiB for the header"]);
    piped("place -", tar(&vec![("x".repeat(4097), String::new())])).assert_refused(&["4,096 bytes for a path"]);
}

#[test]
fn a_gzipped_tar_is_refused_at_the_header_of_a_file_that_is_too_large_to_pass_over() {
    let bundle = |size| tar(&files([("a.json", &node("a", 1)), ("main.log", &" ".repeat(size))]));
    let (within, past) = (bundle(15 << 20), bundle(17 << 20));
    assert_eq!([gzipped(&within), past.clone()].map(|archive| piped("place -", archive).code), [0, 0]);
    // The log itself is cut off, so only its header can have told.
    piped("place -", gzipped(&past[..2048])).assert_refused(&["main.log", "may expand 250 times"]);
    let padded = [within, vec![0; 2 << 20]].concat();
    piped("place -", gzipped(&padded)).assert_refused(&["may expand 250 times"]);
}
