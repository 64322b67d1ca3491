//! What release 0.1.0 could do with no features, and the answers that it gave.

use podfit::{Cluster, Format, GrowOptions, PlaceOptions, Report, Value};

pub fn example(name: &str) -> String {
    format!("{}/../datasets/examples/{name}", env!("CARGO_MANIFEST_DIR"))
}

fn figure(report: &Report, name: &str) -> f64 {
    report.get(name).and_then(Value::as_f64).unwrap()
}

#[test]
fn grow_finds_the_same_purchase_and_bound() {
    let cluster = Cluster::load(["shop/nodes.yaml", "search.yaml"].map(example)).unwrap().scale(20.0).unwrap();
    let growth = cluster.grow(&GrowOptions::default().catalog(example("catalog.csv"))).unwrap();
    assert!(growth.ok());
    assert_eq!(["cost", "lower_bound"].map(|name| (figure(&growth, name) * 100.0).round()), [57.0, 29.0]);
}

#[test]
fn a_custom_resource_does_not_stop_a_cluster_from_loading() {
    let cluster = Cluster::load(["shop", "cache.yaml"].map(example)).unwrap();
    assert_eq!(figure(&cluster.place(&PlaceOptions::default()).unwrap(), "placed"), 28.0);
}

#[test]
fn parquet_and_html_are_written() {
    let plan = Cluster::load([example("shop")]).unwrap().place(&PlaceOptions::default()).unwrap();
    assert!(plan.to_html().contains("28 of 30 pods placed"));
    let mut nodes = Vec::new();
    plan.write(&mut nodes, Format::Parquet, Some("nodes")).unwrap();
    assert!(nodes.starts_with(b"PAR1"));
}
