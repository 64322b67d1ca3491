//! Loading manifests, and placing each workload, through the public API.

use criterion::{Criterion, Throughput};
use podfit::{Cluster, GenerateOptions, PlaceOptions, Source};

#[path = "../engine/src/allocator.rs"]
mod allocator;

fn loading(criterion: &mut Criterion) {
    let mut json = Vec::new();
    Cluster::generate("distinct", &GenerateOptions::default().nodes(500_usize)).unwrap().write(&mut json).unwrap();
    let yaml = serde_saphyr::to_string(&serde_json::from_slice::<serde_json::Value>(&json).unwrap()).unwrap();
    let mut group = criterion.benchmark_group("load");
    for (format, text) in [("json", json), ("yaml", yaml.into_bytes())] {
        group.throughput(Throughput::Bytes(text.len() as u64));
        let source = Source::bytes(format, text);
        group.bench_function(format, |bencher| bencher.iter(|| Cluster::load([source.clone()]).unwrap()));
    }
}

fn placing(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("place");
    group.throughput(Throughput::Elements(150_000));
    for name in ["uniform", "spread", "affinity", "mixed", "distinct", "production"] {
        let cluster = Cluster::generate(name, &GenerateOptions::default()).unwrap();
        group.bench_function(name, |bencher| {
            bencher.iter_with_large_drop(|| cluster.place(&PlaceOptions::default()).unwrap());
        });
    }
}

fn main() {
    let criterion = &mut Criterion::default().sample_size(10).configure_from_args();
    loading(criterion);
    placing(criterion);
    criterion.final_summary();
}
