//! The questions of capacity planning. Each proposes changes, and has the engine say what comes of them.

pub mod audit;
pub mod catalog;
pub mod fixes;
pub mod grow;
pub mod headroom;
mod packing;
pub mod reshape;
pub mod shrink;
pub mod survive;

use std::sync::Arc;

use crate::cluster::Snapshot;
use crate::model::{Plugin, Profile, SchedulerConfig, Strategy};

/// The cluster's own filters, with a score that only fills the fullest node.
fn packing_config(snapshot: &Snapshot) -> Arc<SchedulerConfig> {
    let packing = |own: &Arc<Profile>| {
        let mut profile = Profile { scores: vec![(Plugin::NodeResourcesFit, 1)], ..Profile::clone(own) };
        profile.fit.strategy = Strategy::MostAllocated;
        Arc::new(profile)
    };
    Arc::new(SchedulerConfig { profiles: snapshot.scheduler_config().profiles.iter().map(packing).collect() })
}

/// Bisects from `good`, which passes, to `most`. It finds a number that passes while the next does not.
fn last_passing(
    mut good: usize,
    most: usize,
    mut passes: impl FnMut(usize) -> crate::Result<bool>,
) -> crate::Result<usize> {
    let mut bad = most + 1;
    while bad - good > 1 {
        let middle = good + (bad - good) / 2;
        *(if passes(middle)? { &mut good } else { &mut bad }) = middle;
    }
    Ok(good)
}
