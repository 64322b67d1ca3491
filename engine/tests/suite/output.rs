//! Formats, exit codes, and output that is whole or absent.

use std::process::{Command, Stdio};

use serde_json::json;

use crate::objects::*;
use crate::support::*;

#[test]
fn the_exit_status_is_the_verdict() {
    assert_eq!(podfit(&format!("place {SHOP}")).code, 1);
    assert_eq!(podfit(&format!("place {SHOP} --scale 0.5")).code, 0);
    let pending = pod("large", 9000).with("metadata/uid", "1");
    let dump = stream(&[node("a", 4), pending]);
    assert_eq!([piped("place -", dump.as_str()).code, piped("place - --strict", dump).code], [0, 1]);
}

#[test]
fn a_seed_draws_among_ties_and_always_the_same() {
    let objects = stream(&[node("a", 4), node("b", 4), node("c", 4), pod("web", 100)]);
    let chosen = |flags: &str| lines(rows(&answer_to(&format!("place - {flags}"), objects.as_str())["pods"]), "node");
    let draws = Vec::from_iter((0..12).map(|seed| chosen(&format!("--seed {seed}")).remove(0)));
    assert_eq!((chosen(""), chosen("--seed 7 --threads 1")), (vec!["a".into()], vec![draws[7].clone()]));
    assert_eq!(std::collections::BTreeSet::from_iter(draws).len(), 3);
}

#[test]
fn a_table_written_as_csv_or_parquet_reads_back() {
    let scratch = Scratch::new();
    for name in ["sizes.csv", "sizes.parquet", "sizes.csv.gz"] {
        let (file, example) = (scratch.path(name), "datasets/examples/memory-pressure");
        podfit(&format!("audit {example} --usage {example}/usage.csv --table suggestions --out {file}"));
        let plan = answer(&format!("place {example} --requests {file}"));
        assert_eq!(lines(having(&plan["pods"], "name", "db-0"), "memory"), [(3360_u64 << 20).to_string()], "{name}");
    }
}

#[test]
fn users_text_stays_text() {
    let name = "=cmd|'x'!A1\u{1b}[2J\"<b>\n";
    let objects = stream(&[node("a", 1), node("b", 1), spread(deployment("web", 2, 900).with("metadata/name", name))]);
    for line in ["place -", "place - --table pods", "audit - -o prometheus", "simulate - --do 'fail a'"] {
        let run = piped(line, objects.as_str());
        assert!(run.stdout.contains("=cmd") && !run.stdout.contains('\u{1b}'), "{line}: {run:?}");
    }
    let csv = piped("place - -o csv", objects.as_str()).stdout;
    let records: Vec<_> = csv::Reader::from_reader(csv.as_bytes()).into_records().map(Result::unwrap).collect();
    assert!(records.len() == 2 && records.iter().flatten().all(|cell| !cell.starts_with('=')), "{csv}");
    let metrics = piped("audit - -o prometheus", objects.as_str()).stdout;
    assert!(metrics.lines().all(|line| line.starts_with("# ") || line.starts_with("podfit_")), "{metrics}");
}

#[test]
fn a_failure_leaves_files_as_they_were() {
    let scratch = Scratch::new();
    let (out, saved) = (scratch.file("out.json", "old"), scratch.file("saved.json", "old"));
    piped(&format!("place - --out {out} --save {saved}"), json!({"kind": "Node"}).to_string()).assert_refused(&[]);
    podfit(&format!("place {SHOP} --out {out} --save {out}/below")).assert_refused(&["below"]);

    // A limit on the size of files stands in for a full disk.
    let line = format!("ulimit -f 2; exec {} place {SHOP} --out {out} --save {saved}", env!("CARGO_BIN_EXE_podfit"));
    assert_eq!(Command::new("sh").args(["-c", &line]).current_dir(root()).output().unwrap().status.code(), Some(2));
    assert_eq!((read(out), read(saved), scratch.names().len()), ("old".into(), "old".into(), 2));
}

#[test]
fn no_output_replaces_an_input_or_a_file_that_is_read_only() {
    let (scratch, text) = (Scratch::new(), stream(&[node("a", 4)]));
    let (dump, table) = (scratch.file("dump.json", &text), scratch.file("pods.txt", "name,cpu,memory\na,1,1Gi\n"));
    let (folder, locked) = (scratch.path("."), scratch.file("locked.csv", "old"));
    let mut permissions = std::fs::metadata(&locked).unwrap().permissions();
    permissions.set_readonly(true);
    std::fs::set_permissions(&locked, permissions).unwrap();
    for (line, why) in [
        (format!("place {dump} --out {folder}/dump.json"), "--out would replace"),
        (format!("place {folder} --out {dump}"), "--out would replace"),
        (format!("simulate {SHOP} --do 'apply {dump}' --out {dump}"), "--out would replace"),
        (format!("place {dump} --pod-table {table} --save {table}"), "--save would replace"),
        (format!("place {dump} --out {} --save {folder}/new.json", scratch.path("new.json")), "the same place"),
        (format!("place {dump} --save /dev/stdout"), "the same place"),
        (format!("place {dump} --out {locked}"), "is read-only"),
        (format!("place {dump} -o csv --out {folder}/plan.xlsx"), "writes no .xlsx"),
        (format!("place {dump} --out {folder}/plan.yaml"), "writes no .yaml"),
        (format!("place {dump} --save {folder}/cluster.csv"), "writes no table"),
    ] {
        podfit(&line).assert_refused(&[why]);
    }
    assert_eq!((read(&dump), read(locked), scratch.names().len()), (text, "old".into(), 3));
    assert_eq!(podfit(&format!("place {dump} --save {dump}")).code, 0);
}

#[cfg(unix)]
#[test]
fn a_name_for_an_open_file_adds_to_it() {
    let scratch = Scratch::new();
    for (name, redirection) in [("/dev/stdout", ">>"), ("/dev/stderr", "2>>")] {
        let (log, program) = (scratch.file("log", "earlier\n"), env!("CARGO_BIN_EXE_podfit"));
        let line = format!("{program} place {SHOP} -o csv --out {name} {redirection} {log}");
        Command::new("sh").args(["-c", &line]).current_dir(root()).output().unwrap();
        assert!(read(log).starts_with("earlier\nnamespace,"), "{name}");
    }
}

#[test]
fn a_closed_pipe_is_no_error() {
    let mut command = Command::new(env!("CARGO_BIN_EXE_podfit"));
    let mut child = command.args(["generate", "mixed"]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
}

#[test]
fn ctrl_c_while_writing_leaves_no_file() {
    let scratch = Scratch::new();
    let arguments = ["generate", "distinct", "--nodes", "500000", "--out", &scratch.path("large.json")];
    let mut child = Command::new(env!("CARGO_BIN_EXE_podfit")).args(arguments).spawn().unwrap();
    while scratch.names().is_empty() && child.try_wait().unwrap().is_none() {
        std::thread::yield_now();
    }
    Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap();
    assert_eq!((child.wait().unwrap().code(), scratch.names()), (Some(130), Vec::new()));
}

#[cfg(unix)]
#[test]
fn it_knows_when_it_is_a_kubectl_plugin() {
    let scratch = Scratch::new();
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_podfit"), scratch.path("kubectl-podfit")).unwrap();
    let help = Command::new(scratch.path("kubectl-podfit")).args(["place", "--help"]).output().unwrap().stdout;
    assert!(String::from_utf8(help).unwrap().contains("Usage: kubectl podfit place"));
    assert!(podfit("completions bash").stdout.contains("--eviction-ranking"));
}
