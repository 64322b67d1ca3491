//! Pods that differ only in size, placed a stretch at a time.
//!
//! Shelves choose without reading the cluster. So while they choose for one stretch, another thread binds the stretch
//! before it, brings the caches up to date, and reads the one after.

use super::batch::Likeness;
use super::eligible::EligibleNodes;
use super::shelves::Shelves;
use crate::cluster::{Demand, Draft, Glance, Journal, NodeId, PodId, Snapshot};
use crate::model::{Pod, Request};
use crate::runtime::Runtime;

/// Stretches start short, since all that was read is wasted if a pod finds no row.
const SHORTEST: usize = if cfg!(test) { 2 } else { 16 };
const LONGEST: usize = 2048;
const WORTH_A_THREAD: usize = if cfg!(test) { 4 } else { 256 };

#[derive(Default)]
struct Stretch {
    pods: Vec<PodId>,
    demands: Vec<Demand>,
    bindings: Vec<(PodId, NodeId)>,
    /// No other may follow it.
    is_last: bool,
}

impl Stretch {
    /// Up to `len` of `pods`, for as long as they are like the `first` of all.
    fn read(snapshot: &Snapshot, first: &Pod, pods: impl Iterator<Item = PodId>, len: usize) -> Self {
        let with_demand = |id| {
            let pod = snapshot.get_glance(id).filter(|pod| Likeness::AllButSize.holds(Glance::of(first), *pod))?;
            Some((id, Demand::from(Request::of_plain(pod.like.spec()).filter(|it| it.cpu.min(it.memory) > 0)?)))
        };
        let mut read = (Vec::with_capacity(len), Vec::with_capacity(len));
        read.extend(pods.take(len).map_while(with_demand));
        Self { is_last: read.0.len() < len, pods: read.0, demands: read.1, bindings: Vec::new() }
    }

    /// For as long as each pod has a row.
    fn choose(&mut self, shelves: &mut Shelves, eligible: &EligibleNodes) {
        let pods = self.pods.iter().zip(&self.demands);
        self.bindings.reserve_exact(pods.len());
        self.bindings.extend(pods.map_while(|(pod, it)| Some((*pod, shelves.place(eligible, &it.request)?))));
        self.is_last |= self.bindings.len() < self.pods.len();
    }

    fn bind(self, draft: &mut Draft) -> usize {
        draft.bind_batch(&self.bindings, &self.demands);
        self.bindings.len()
    }
}

/// Binds the pod `id` and the first of `rest`, while they are alike and have a row, and says how many they are.
pub fn place(
    draft: &mut Draft,
    (shelves, eligible, mut follow): (&mut Shelves, &EligibleNodes, impl FnMut(&Draft) + Send),
    id: PodId,
    rest: impl Iterator<Item = PodId> + Send,
    runtime: &Runtime,
) -> usize {
    let (first, mut pods) = (draft.glance(id).to_pod(), std::iter::once(id).chain(rest).take(Journal::MOST_UNREAD));
    let (mut chosen, mut current, mut bound) =
        (Stretch::default(), Stretch::read(draft, &first, &mut pods, SHORTEST), 0);
    while !chosen.is_last {
        let (len, is_last, mut next) = (current.pods.len(), current.is_last, Stretch::default());
        let write = || {
            bound += chosen.bind(draft);
            follow(draft);
            if !is_last {
                next = Stretch::read(draft, &first, &mut pods, LONGEST.min(2 * len));
            }
        };
        runtime.beside(len >= WORTH_A_THREAD, write, || current.choose(shelves, eligible));
        (chosen, current) = (current, next);
    }
    bound + chosen.bind(draft)
}
