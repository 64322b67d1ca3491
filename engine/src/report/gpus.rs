//! Each GPU, and how much of what is free is of no use to the pods that come.

use std::sync::Arc;

use super::{Page, Report, Table, grouped};
use crate::cluster::Snapshot;
use crate::model::{GpuShare, Node};
use crate::policy::gpus::{Mix, Room};

struct Gpu {
    node: Arc<Node>,
    index: usize,
    /// Both in thousandths.
    allocated: i32,
    fragmented: Option<f64>,
}

pub(super) fn are_shared(snapshot: &Snapshot) -> bool {
    snapshot.nodes().any(|(id, _)| snapshot.usage(id).gpus().0.shared > 0)
}

fn gpus(snapshot: &Snapshot, mix: Option<&Mix>) -> Vec<Gpu> {
    let mut gpus = Vec::new();
    for (id, node) in snapshot.nodes().filter(|(id, _)| snapshot.usage(*id).gpus().1.all > 0) {
        let (room, mix) = (Room::of(snapshot.usage(id)), mix.map(|mix| (mix, mix.allowed_on(node))));
        gpus.extend(room.gpus.iter().enumerate().map(|(index, free)| Gpu {
            node: node.clone(),
            index,
            allocated: 1000 - free,
            fragmented: mix.as_ref().map(|(mix, allowed)| room.fragmented(mix, allowed, &[*free])),
        }));
    }
    gpus
}

/// How many GPUs there are, and how many of them are allocated and fragmented.
fn totals(snapshot: &Snapshot, mix: &Mix) -> [f64; 3] {
    let add = |sum: [f64; 3], it: &Gpu| {
        [sum[0] + 1000.0, sum[1] + f64::from(it.allocated), sum[2] + it.fragmented.unwrap_or(0.0)]
    };
    gpus(snapshot, Some(mix)).iter().fold([0.0; 3], add).map(|thousandths| thousandths / 1000.0)
}

impl Report {
    /// Adds the table `gpus`. Fragmentation is measured, and summed up, only if there is a `mix`.
    pub(super) fn with_gpus(mut self, mix: Option<Arc<Mix>>) -> Self {
        let snapshot = Arc::new(self.world.snapshot.clone());
        if let Some([all, allocated, fragmented]) = mix.as_deref().map(|mix| totals(&snapshot, mix)) {
            let [allocated, fragmented] = [allocated, fragmented].map(|part| part / all.max(1.0));
            self = self.entry("gpu_allocated", allocated).entry("gpu_fragmented", fragmented);
            let page = self.page;
            self.page = Box::new(move |written: &mut Page| {
                page(written);
                written.gap();
                let (all, [allocated, fragmented]) =
                    (grouped(all as usize), [allocated, fragmented].map(|it| 100.0 * it));
                written.line(format_args!(
                    "GPUs: {all}, of which {allocated:.2}% is allocated and {fragmented:.2}% fragmented."
                ));
            });
        }
        self.with_table("gpus", &snapshot, move |snapshot| {
            Table::of(gpus(snapshot, mix.as_deref()))
                .text("node", |gpu| &gpu.node.name)
                .integer("gpu", |gpu| gpu.index)
                .optional_text("model", |gpu| Some(gpu.node.labels.get(&GpuShare::MODEL)?))
                .float("allocated", |gpu| f64::from(gpu.allocated) / 1000.0)
                .float("fragmented", |gpu| gpu.fragmented.map(|it| it / 1000.0))
                .finish()
        })
    }
}
