//! What a node has for pods, when its manifest gives only its capacity.

use std::sync::Arc;

use crate::cluster::Snapshot;
use crate::model::{KubeletConfig, Node, Quantity, Signal, is_hugepages, names, quantity_of};

/// The capacity less what the input's KubeletConfiguration keeps back. Without one it is the capacity itself, as the
/// API server would have it.
pub fn with_allocatable(snapshot: &Snapshot, mut node: Arc<Node>) -> Arc<Node> {
    if !node.allocatable.is_empty() || node.capacity.is_empty() {
        return node;
    }
    let Node { capacity, allocatable, .. } = Arc::make_mut(&mut node);
    *allocatable = capacity.clone();
    let Some(config) = snapshot.all::<KubeletConfig>().next() else { return node };
    let huge_pages =
        capacity.iter().filter(|(name, _)| is_hugepages(name)).fold(Quantity::ZERO, |sum, (_, size)| sum + size);
    for (name, whole) in capacity.iter() {
        let threshold = |signal| {
            let hard = config.thresholds.iter().find(|it| it.signal == signal && it.grace_seconds == 0);
            quantity_of(name, hard.map_or(0, |it| it.level.of(whole.units())))
        };
        let held_back = match name.as_str() {
            "memory" => threshold(Signal::MemoryAvailable) + huge_pages,
            "ephemeral-storage" => threshold(Signal::NodefsAvailable),
            _ => Quantity::ZERO,
        };
        let reserved = [&config.kube_reserved, &config.system_reserved].map(|list| list.get(name).unwrap_or_default());
        allocatable.set(name.clone(), (whole - reserved[0] - reserved[1] - held_back).max(Quantity::ZERO));
    }
    if capacity.get("pods").is_none() {
        allocatable.set(names::PODS, quantity_of("pods", config.max_pods.unwrap_or(110)));
    }
    node
}
