//! The devices that reach one node, pool by pool.

use smallvec::SmallVec;

use crate::cluster::Snapshot;
use crate::model::{Device, Node, ResourceSlice, Text};

/// kube-scheduler's order is random. This one is by driver, pool and slice.
#[derive(Default)]
pub struct Pools<'a> {
    pub devices: SmallVec<[(&'a ResourceSlice, &'a Device); 16]>,
    pub flaws: Vec<Flaw<'a>>,
}

/// A pool that is incomplete or invalid.
pub struct Flaw<'a> {
    /// Where its devices start.
    pub position: usize,
    pub slice: &'a ResourceSlice,
    pub is_incomplete: bool,
    /// A name that two of its devices have.
    pub duplicate: Option<&'a Text>,
}

impl<'a> Pools<'a> {
    pub fn reaching(snapshot: &'a Snapshot, node: &'a Node) -> Self {
        let mut slices = SmallVec::<[&ResourceSlice; 4]>::from_iter(snapshot.slices_reaching(node).map(|it| &**it));
        slices.sort_unstable_by_key(|it| (&it.driver, &it.pool, std::cmp::Reverse(it.generation), &it.name));
        let mut pools = Self::default();
        for pool in slices.chunk_by(|one, next| (&one.driver, &one.pool) == (&next.driver, &next.pool)) {
            let (slice, position) = (pool[0], pools.devices.len());
            let newest = pool.iter().copied().take_while(|it| it.generation == slice.generation);
            pools.devices.extend(newest.clone().flat_map(|it| it.devices.iter().map(move |device| (it, device))));
            // The API server sees to it that no one slice has a name twice.
            let (count, mut seen) = (newest.count(), ahash::HashSet::default());
            let names = pools.devices[position..].iter().map(|(_, device)| &device.name);
            let duplicate = (count > 1).then(|| names.into_iter().find(|name| !seen.insert(*name))).flatten();
            let (mut is_incomplete, is_strict) =
                (count as i64 != slice.slice_count, snapshot.switches().passes_over_flawed_pools);
            if is_incomplete && is_strict {
                if snapshot.slices_beside(slice).any(|it| it.generation > slice.generation) {
                    pools.devices.truncate(position);
                    continue;
                }
                let all = snapshot.slices_beside(slice).filter(|it| it.generation == slice.generation);
                is_incomplete = all.count() as i64 != slice.slice_count;
            }
            if is_incomplete || duplicate.is_some() {
                pools.flaws.push(Flaw { position, slice, is_incomplete, duplicate });
                pools.devices.truncate(if is_strict { position } else { usize::MAX });
            }
        }
        pools
    }
}
