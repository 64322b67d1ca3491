//! Each format that the Rust API writes, and the files that it writes them to.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use podfit::{ErrorKind, Format, Monitor, PlaceOptions, Report, Table};
use serde_json::json;

use crate::objects::*;
use crate::support::*;

const NAMES: [&str; 4] = ["plain", "=1+1", "a\u{1b}[2J\nb", "<b>\"x\", y</b>"];

/// The pods find no node, so the short answer names them.
fn report() -> Report {
    let taints = json!([{"key": "one", "effect": "NoSchedule"}, {"key": "two", "effect": "NoSchedule"}]);
    let tainted = node("a", 1).with("spec/taints", taints).with("status/allocatable/pods", 7);
    let pods = NAMES.map(|name| pod("web", 500).with("metadata/name", name).with_spec("priorityClassName", "low"));
    let mut objects = [&[tainted, priority_class("low", -5)], &pods[..]].concat();
    objects[0]["status"]["allocatable"]["example.com/fpga"] = json!(7);
    cluster(&objects).place(&PlaceOptions::default()).unwrap()
}

fn written(format: Format, table: Option<&str>) -> String {
    let mut out = Vec::new();
    report().write(&mut out, format, table).unwrap();
    String::from_utf8(out).unwrap()
}

#[test]
fn json_is_one_object_in_camel_case() {
    let result = json_of(&report());
    assert!(result["schemaVersion"] == 1 && result["summary"]["loadSeconds"].is_f64());
    assert_eq!(lines(rows(&result["pods"]), "name"), NAMES);
    let node = &result["nodes"][0];
    assert_eq!(node["taints"], json!(["one:NoSchedule", "two:NoSchedule"]));
    assert_eq!((&node["otherAllocatable"], &node["pool"]), (&json!({"example.com/fpga": 7}), &json!(null)));
}

#[test]
fn users_text_stays_text_in_each_format() {
    let csv = written(Format::Csv, None);
    let records: Vec<_> = csv::Reader::from_reader(csv.as_bytes()).into_records().map(Result::unwrap).collect();
    assert_eq!(Vec::from_iter(records.iter().map(|row| &row[1])), ["plain", "'=1+1", r"a\u{1b}[2J\nb", NAMES[3]]);
    assert!(csv.contains(",-5,"), "{csv}");
    let nodes = written(Format::Csv, Some("nodes"));
    assert!(nodes.contains(",example.com/fpga=7,") && nodes.contains(",one:NoSchedule; two:NoSchedule,"), "{nodes}");
    let (short, whole) = (written(Format::Table, None), written(Format::Table, Some("pods")));
    assert!(!short.contains('\u{1b}') && !whole.contains('\u{1b}') && whole.lines().count() == 5, "{short}{whole}");
    for html in [
        report().cluster().explain(&format!("default/{}", NAMES[3])).unwrap().to_html(),
        report().table("pods").unwrap().to_html(),
    ] {
        assert!(html.contains("&lt;b&gt;&quot;x&quot;") && !html.contains("<b>\""), "{html}");
    }
}

#[test]
fn columns_line_up_by_their_width_on_screen() {
    let columns = [("name", vec!["節点".into(), "plain".into()]), ("pods", vec![7.into(), 110.into()])];
    let table = Table::from_columns(columns.map(|(name, cells)| (name.to_owned(), cells)).into()).unwrap();
    assert_eq!(table.to_string(), "NAME   PODS\n節点      7\nplain   110\n");
}

#[test]
fn parquet_reads_back() {
    let scratch = Scratch::new();
    let path = scratch.path("pods.parquet");
    report().write_file(&path, Format::of_path(Path::new(&path)).unwrap(), None).unwrap();
    let reader = ParquetRecordBatchReaderBuilder::try_new(fs::File::open(path).unwrap()).unwrap();
    let batch = reader.build().unwrap().next().unwrap().unwrap();
    assert_eq!(Vec::from_iter(batch["name"].as_string::<i32>().iter().flatten()), NAMES);
    assert_eq!(batch["node"].null_count(), 4);
}

#[test]
fn a_table_that_is_not_there_is_refused_with_those_that_are() {
    let error = report().table("node").unwrap_err();
    assert!(error.message().starts_with("no table \"node\": this result has pods, nodes"), "{error}");
}

#[test]
fn an_interrupted_write_leaves_the_folder_as_it_was() {
    struct Stop;
    impl Monitor for Stop {
        fn progress(&self, _: &str, _: u64, _: u64) -> bool {
            false
        }
    }
    let scratch = Scratch::new();
    let path = scratch.file("out.json", "old");
    let error = cluster(&[node("a", 1)]).with_monitor(Arc::new(Stop)).save(&path).unwrap_err();
    assert_eq!((error.kind(), read(path), scratch.names().len()), (ErrorKind::Interrupted, "old".into(), 1));
}

#[cfg(unix)]
#[test]
fn a_link_and_its_targets_permissions_are_kept() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let scratch = Scratch::new();
    let (target, link) = (scratch.file("target", "old"), scratch.path("link"));
    fs::set_permissions(&target, fs::Permissions::from_mode(0o640)).unwrap();
    symlink(&target, &link).unwrap();

    report().write_file(&link, Format::Csv, None).unwrap();

    assert!(Path::new(&link).is_symlink());
    assert_eq!(read(&target), written(Format::Csv, None));
    assert_eq!(fs::metadata(&target).unwrap().permissions().mode() & 0o777, 0o640);
}
