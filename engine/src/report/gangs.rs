//! How each gang that was acted on stands.

use ahash::AHashMap;

use super::table::Table;
use crate::control::{Placement, Status};
use crate::model::{Key, Text};
use crate::runtime::Runtime;
use crate::schedule::{GangStatus, Placer};

pub(super) fn table(placement: &Placement) -> Table {
    let (snapshot, mut gangs, mut positions) =
        (&placement.world.snapshot, Vec::<(Key, Option<Text>)>::new(), AHashMap::new());
    for record in &placement.pods {
        let Some(gang) = record.glance(snapshot).like.gang() else { continue };
        let position = *positions.entry(gang.clone()).or_insert(gangs.len());
        gangs.extend((position == gangs.len()).then_some((gang, None)));
        let message = &mut gangs[position].1;
        if message.is_none() && matches!(record.status, Status::Unschedulable | Status::Rejected | Status::Skipped) {
            *message = record.message().cloned();
        }
    }
    let mut placer = Placer::new(snapshot.clone(), &Runtime::alone());
    let row = |(gang, message): (Key, _)| (GangStatus::of(snapshot, &gang), placer.gang_domain(&gang), gang, message);
    Table::of(gangs.into_iter().map(row).collect())
        .text("namespace", |(_, _, gang, _)| &gang.namespace)
        .text("name", |(_, _, gang, _)| &gang.name)
        .integer("minimum", |(status, ..)| status.minimum)
        .integer("placed", |(status, ..)| status.placed)
        .optional_text("domain", |(_, domain, ..)| domain.as_deref())
        .optional_text("message", |(.., message)| message.as_deref())
        .finish()
}
