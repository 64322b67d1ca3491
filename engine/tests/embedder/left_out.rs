//! A build names the feature that it lacks.

use podfit::{Cluster, LoadOptions, PlaceOptions, Source, Value};

use crate::program_0_1_0::example;

#[test]
fn an_archive_is_refused() {
    let mut tar = vec![0; 512];
    tar[257..265].copy_from_slice(b"ustar\x0000");
    for bytes in [tar, b"PK\x05\x06".to_vec()] {
        let error = Cluster::load([Source::bytes("dump", bytes)]).unwrap_err();
        assert_eq!(error.to_string(), "dump: is an archive, and this build lacks the feature `archives`; unpack it");
    }
}

#[test]
fn a_description_of_a_kind_is_refused() {
    let options = LoadOptions::default().kinds([Source::path(example("cache-kind.yaml"))]);
    let error = Cluster::new().apply_with([example("cache.yaml")], &options).unwrap_err();
    assert!(error.message().ends_with("this build lacks the feature `operators`"), "{error}");
}

#[test]
fn an_operators_resource_is_passed_over_with_a_warning() {
    let prometheus =
        "{apiVersion: monitoring.coreos.com/v1, kind: Prometheus, metadata: {name: a}, spec: {replicas: 2}}";
    let sources = [Source::path(example("shop/nodes.yaml")), Source::bytes("monitoring", prometheus.as_bytes())];
    let plan = Cluster::load(sources).unwrap().place(&PlaceOptions::default()).unwrap();
    assert_eq!(plan.table("ignored").unwrap().get(0, "kind"), Some(Value::from("Prometheus")));
    let warning = plan.warnings().find(|it| it.code == "unknown-kind").unwrap();
    assert!(warning.message.ends_with("this build lacks the feature `operators`"), "{}", warning.message);
}
