//! What the targets share. Any input may be refused, and none may panic or hang.

use std::io::sink;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

use podfit::{Cluster, Format, Monitor, PlaceOptions, Report, Result, Source};

/// Stops work that is merely large, such as a million replicas.
struct Impatient(AtomicU32);

impl Monitor for Impatient {
    fn progress(&self, _: &str, done: u64, total: u64) -> bool {
        self.0.fetch_add(1, Relaxed) < 100 && done.max(total) < 20_000
    }
}

pub fn impatient(cluster: Cluster) -> Cluster {
    cluster.with_threads(1).with_monitor(Arc::new(Impatient(AtomicU32::new(0))))
}

pub fn shop_nodes() -> Cluster {
    static NODES: LazyLock<Cluster> = LazyLock::new(|| load(include_bytes!("../datasets/examples/shop/nodes.yaml")));
    impatient(NODES.clone())
}

pub fn placed_shop() -> Cluster {
    static SHOP: LazyLock<Cluster> = LazyLock::new(|| {
        let shop = shop_nodes().apply([source(include_bytes!("../datasets/examples/shop/shop.yaml"))]);
        shop.unwrap().place(&PlaceOptions::default()).unwrap().cluster()
    });
    impatient(SHOP.clone())
}

/// Autoscaled workloads on nodes that have types.
pub fn day() -> Cluster {
    static DAY: LazyLock<Cluster> = LazyLock::new(|| {
        let day = load(include_bytes!("../datasets/examples/day/cluster.yaml"));
        day.place(&PlaceOptions::default()).unwrap().cluster()
    });
    impatient(DAY.clone())
}

fn load(bytes: &[u8]) -> Cluster {
    Cluster::load([source(bytes)]).unwrap()
}

pub fn source(bytes: &[u8]) -> Source {
    Source::bytes("fuzz", bytes)
}

pub fn render(report: Result<Report>) {
    for (report, format) in report.iter().flat_map(|report| [(report, Format::Table), (report, Format::Json)]) {
        let _ = report.write(sink(), format, None);
    }
}

/// Places a cluster, if there is one. What is saved of it must then read back.
pub fn place(cluster: Result<Cluster>) {
    let Ok(plan) = cluster.and_then(|cluster| cluster.place(&PlaceOptions::default())) else { return };
    let mut saved = Vec::new();
    plan.cluster().write(&mut saved).unwrap();
    let _ = Cluster::new().with_threads(1).apply([source(&saved)]).unwrap();
    render(Ok(plan));
}
