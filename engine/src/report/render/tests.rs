use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrow_array::cast::AsArray;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use serde_json::json;

use super::*;

const NAMES: [&str; 4] = ["plain", "=1+1", "a\u{1b}[2J\nb", "<b>\"x\", y</b>"];

fn names(names: &Arc<Vec<&'static str>>) -> Table {
    Table::within(names, |names| names)
        .text("pod_name", |name| name)
        .integer("offset", |name| -(name.len() as i64))
        .float("share", |name| (*name == "plain").then_some(0.5))
        .list("reasons", |_| vec!["one".into(), "two".into()])
        .map("scores", |_| vec![("Fit".into(), 7)])
        .finish()
}

fn report() -> Report {
    let result = Arc::new(NAMES.to_vec());
    Report::new(Default::default(), false)
        .entry("load_seconds", 1.5)
        .with_table("pods", &result, names)
        .with_page(&result, |names, page| names.iter().for_each(|name| page.line(name)))
}

fn written(format: Format, table: Option<&str>) -> String {
    let mut out = Vec::new();
    report().write(&mut out, format, table).unwrap();
    String::from_utf8(out).unwrap()
}

#[test]
fn json_is_one_object_in_camel_case() {
    let result: serde_json::Value = serde_json::from_str(&written(Format::Json, None)).unwrap();
    assert_eq!((&result["schemaVersion"], &result["summary"]), (&json!(1), &json!({"loadSeconds": 1.5})));
    let first =
        json!({"podName": "plain", "offset": -5, "share": 0.5, "reasons": ["one", "two"], "scores": {"Fit": 7}});
    assert_eq!(result["pods"][0], first);
    assert_eq!(result["pods"][2]["podName"], NAMES[2]);
}

#[test]
fn users_text_stays_text() {
    let csv = written(Format::Csv, None);
    let names: Vec<_> =
        ::csv::Reader::from_reader(csv.as_bytes()).records().map(|row| row.unwrap()[0].to_owned()).collect();
    assert_eq!(names, ["plain", "'=1+1", r"a\u{1b}[2J\nb", NAMES[3]]);
    assert!(csv.contains("plain,-5,0.5,one; two,Fit=7\n"), "{csv}");
    for (table, lines) in [(None, 4), (Some("pods"), 5)] {
        let text = written(Format::Table, table);
        assert!(!text.contains('\u{1b}') && text.lines().count() == lines, "{text}");
    }
    for html in [report().to_html(), report().table("pods").unwrap().to_html()] {
        assert!(html.contains("&lt;b&gt;&quot;x&quot;") && !html.contains("<b>\""), "{html}");
    }
}

#[test]
fn columns_line_up_by_their_width_on_screen() {
    let table = names(&Arc::new(vec!["節点", "plain"])).to_string();
    let starts = ["POD_NAME  OFFSET  SHARE", "節点          -6       ", "plain         -5    0.5"];
    assert!(table.lines().zip(starts).filter(|(line, start)| line.starts_with(start)).count() == 3, "{table}");
}

#[test]
fn parquet_reads_back() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("pods.parquet");
    report().write_file(&path, Format::of_path(&path).unwrap(), None).unwrap();
    let reader = ParquetRecordBatchReaderBuilder::try_new(std::fs::File::open(path).unwrap()).unwrap();
    let batch = reader.build().unwrap().next().unwrap().unwrap();
    assert_eq!(batch["pod_name"].as_string::<i32>().iter().flatten().collect::<Vec<_>>(), NAMES);
    assert_eq!(batch["share"].null_count(), 3);
}

#[test]
fn a_table_is_built_once_and_only_if_read() {
    let builds = Arc::new(AtomicUsize::new(0));
    let report = report()
        .with_table("counted", &builds, |builds| Table::of(vec![builds.fetch_add(1, Ordering::Relaxed)]).finish());
    report.write(io::sink(), Format::Csv, None).unwrap();
    assert_eq!(builds.load(Ordering::Relaxed), 0);
    assert_eq!([(); 2].map(|()| report.table("counted").unwrap().len()), [1, 1]);
    assert_eq!(builds.load(Ordering::Relaxed), 1);
    assert_eq!(report.table("node").unwrap_err().message(), "no table \"node\": this result has pods, counted");
}
