//! A pod that shares GPUs needs its share free on each of so many. A GPU that is shared counts as one requested
//! `nvidia.com/gpu`, so NodeResourcesFit keeps whole pods off it.

use std::hash::Hash;
use std::sync::Arc;

use arcstr::literal;

use super::contract::{Enabled, Rule, Scope};
use super::partition::Partition;
use super::values::{Footprint, Incoming, NodeInfo, Refusal, Verdict};
use crate::cluster::{NodeId, Snapshot, Usage, View};
use crate::model::{GpuShare, Text};

const SLOTS: Text = literal!("thousandths of a GPU");

#[derive(Clone)]
pub struct SharedGpus(Arc<GpuShare>);

#[derive(Clone, Copy)]
enum Lack {
    Gpus,
    Size,
    Memory,
    Room,
}

impl Rule for SharedGpus {
    const ENABLED: Enabled = Enabled::Always { weight: 0 };
    const SCOPE: Scope = Scope::Usage;

    fn key<'a>(incoming: &Incoming<'a>) -> impl Hash + PartialEq + use<'a> {
        incoming.pod.rules().gpu_share.as_deref()
    }

    fn prepare(_: View, incoming: &Incoming) -> Result<Option<Self>, Text> {
        Ok(incoming.pod.rules().gpu_share.clone().map(Self))
    }

    fn check(&self, node: &NodeInfo) -> Verdict {
        self.lack(node.usage()).map_or(Ok(()), |lack| {
            Err(match lack {
                Lack::Gpus => Refusal::unresolvable(literal!("Insufficient nvidia.com/gpu")),
                Lack::Size => Refusal::unresolvable(literal!("node(s) didn't state their GPUs' memory")),
                Lack::Memory => Refusal::unresolvable(literal!("node(s) had GPUs with too little memory")),
                Lack::Room => Refusal::unschedulable(literal!("node(s) had no GPU with that share free")),
            })
        })
    }

    fn footprint(incoming: &Incoming, footprint: &mut Footprint) {
        let share = incoming.pod.rules().gpu_share.as_deref();
        let thousandths = share.map(|share| i64::from(share.gpus) * share.thousandths(0));
        footprint.slots.extend(thousandths.filter(|it| *it > 0).map(|it| (SLOTS, it)));
    }

    fn free_slots(snapshot: &Snapshot, node: NodeId, name: &str) -> Option<i64> {
        (name == SLOTS).then(|| snapshot.usage(node).free_gpu_thousandths())
    }

    fn partition(&self, view: View, partition: &mut Partition) {
        let mut lacking = [(); 4].map(|()| view.no_rows());
        for row in view.table.present().iter() {
            self.lack(view.usage(row)).into_iter().for_each(|lack| lacking[lack as usize].set(row, true));
        }
        lacking.iter().for_each(|rows| partition.split_by(rows));
    }
}

impl SharedGpus {
    #[inline]
    fn lack(&self, usage: &Usage) -> Option<Lack> {
        let (gpus, count) = usage.gpus();
        if gpus.fits(count, &self.0) {
            None
        } else if gpus.could_fit(count, &self.0) {
            Some(Lack::Room)
        } else if count.all < self.0.gpus.into() {
            Some(Lack::Gpus)
        } else {
            Some(if gpus.mebibytes == 0 { Lack::Size } else { Lack::Memory })
        }
    }
}
