//! The devices that placed pods were given.

use std::sync::Arc;

use super::table::Table;
use crate::control::{Placement, Status};
use crate::model::{AllocatedDevice, Allocation, Pod, Text};

/// One device of one claim of one pod.
struct Given {
    pod: usize,
    entry: Text,
    allocation: Arc<Allocation>,
    device: usize,
}

impl Given {
    fn pod<'a>(&self, placement: &'a Placement) -> &'a Pod {
        placement.pods[self.pod].pod(&placement.world.snapshot)
    }

    fn device(&self) -> &AllocatedDevice {
        &self.allocation.devices[self.device]
    }
}

pub(super) fn table(placement: &Arc<Placement>) -> Table {
    let (snapshot, all, mut rows) = (&placement.world.snapshot, || placement.clone(), Vec::new());
    let records = if snapshot.has_devices() { &placement.pods[..] } else { &[] };
    for (index, record) in records.iter().enumerate().filter(|(_, record)| record.status == Status::Placed) {
        let pod = record.pod(snapshot);
        for it in snapshot.claim_entries(pod) {
            if let Some(allocation) = snapshot.claim_of(pod, it).and_then(|claim| claim.allocation.as_ref()) {
                let row = |device| Given { pod: index, entry: it.name.clone(), allocation: allocation.clone(), device };
                rows.extend((0..allocation.devices.len()).map(row));
            }
        }
    }
    Table::of(rows)
        .text_in("namespace", all(), |all, row| Some(row.pod(all).namespace()))
        .text_in("pod", all(), |all, row| Some(&row.pod(all).name))
        .text("claim", |row| &row.entry)
        .text("request", |row| &row.device().request)
        .text("driver", |row| &row.device().driver)
        .text("pool", |row| &row.device().pool)
        .text("device", |row| &row.device().device)
        .text_in("node", all(), |all, row| row.pod(all).node.as_deref())
        .finish()
}
