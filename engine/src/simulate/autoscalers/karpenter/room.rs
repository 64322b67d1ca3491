//! First fit on bare numbers, which spares the engine the consolidations that cannot work.

use ahash::AHashMap;

use super::offerings::covers;
use crate::cluster::{NodeId, Snapshot};

/// Cpu, memory, and a slot for each pod.
type Size = [i64; 3];

pub struct Room {
    nodes: Vec<NodeId>,
    free: Vec<Size>,
    /// The positions of the nodes that have room for a size, before anything is moved.
    by_size: AHashMap<Size, Vec<u32>>,
    /// By node id.
    is_leaving: Vec<bool>,
    taken: Vec<(u32, Size)>,
}

impl Room {
    pub fn new(snapshot: &Snapshot, takes_pods: impl Fn(NodeId) -> bool) -> Self {
        let nodes = Vec::from_iter(snapshot.nodes().map(|(id, _)| id).filter(|id| takes_pods(*id)));
        let loads = nodes.iter().map(|id| &snapshot.usage(*id).load);
        let free = loads.map(|load| [load.free(0).max(0), load.free(1).max(0), load.max_pods - load.pods]).collect();
        Self {
            nodes,
            free,
            by_size: AHashMap::new(),
            is_leaving: vec![false; snapshot.node_id_limit()],
            taken: Vec::new(),
        }
    }

    /// What the other nodes cannot take of the pods of those `leaving`, which are given largest first.
    pub fn left_over(&mut self, leaving: &[NodeId], pods: &[Size]) -> Size {
        let Self { nodes, free, by_size, is_leaving, taken } = self;
        for size in pods.chunk_by(Size::eq).map(|alike| alike[0]) {
            by_size
                .entry(size)
                .or_insert_with(|| (0..free.len() as u32).filter(|at| covers(free[*at as usize], size)).collect());
        }
        leaving.iter().for_each(|id| is_leaving[id.index()] = true);
        let mut left = [0; 3];
        for alike in pods.chunk_by(Size::eq) {
            let (size, mut count) = (alike[0], alike.len());
            for at in by_size[&size].iter().filter(|at| !is_leaving[nodes[**at as usize].index()]) {
                while count > 0 && covers(free[*at as usize], size) {
                    shift(&mut free[*at as usize], size, -1);
                    taken.push((*at, size));
                    count -= 1;
                }
                if count == 0 {
                    break;
                }
            }
            shift(&mut left, size, count as i64);
        }
        taken.drain(..).for_each(|(at, size)| shift(&mut free[at as usize], size, 1));
        leaving.iter().for_each(|id| is_leaving[id.index()] = false);
        left
    }
}

fn shift(held: &mut Size, size: Size, times: i64) {
    held.iter_mut().zip(size).for_each(|(held, amount)| *held = held.saturating_add(amount.saturating_mul(times)));
}
