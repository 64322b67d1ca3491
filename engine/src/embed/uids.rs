//! The uids of pods and nodes. Only a watch needs them, so they are kept beside the cluster.

use std::sync::Arc;

use crate::input::watch::Uid;

const CHUNK: usize = 256;
type Chunk = [(u64, Uid); CHUNK];

/// By id, each with the sequence number or stamp of the object that it was noted for. A clone takes constant time.
#[derive(Clone, Default)]
pub struct Uids(Arc<Vec<Arc<Chunk>>>);

impl Uids {
    /// Whether the object at `index` is known to have some other uid.
    pub fn differs(&self, index: usize, stamp: u64, uid: Uid) -> bool {
        uid != 0 && ![0, uid].contains(&self.get(index, stamp))
    }

    pub fn get(&self, index: usize, stamp: u64) -> Uid {
        let entry = self.0.get(index / CHUNK).map(|chunk| chunk[index % CHUNK]);
        entry.filter(|(held, _)| *held == stamp).map_or(0, |(_, uid)| uid)
    }

    /// An object keeps the first uid that it is seen with.
    pub fn note(&mut self, index: usize, stamp: u64, uid: Uid) {
        if uid != 0 && self.get(index, stamp) == 0 {
            let chunks = Arc::make_mut(&mut self.0);
            chunks.resize_with(chunks.len().max(index / CHUNK + 1), || Arc::new([(0, 0); CHUNK]));
            Arc::make_mut(&mut chunks[index / CHUNK])[index % CHUNK] = (stamp, uid);
        }
    }
}
