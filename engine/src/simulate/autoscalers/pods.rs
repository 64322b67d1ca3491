//! What both autoscalers need to know of pods: their sizes, their ages, and which of them wait for a node.

use std::cell::OnceCell;
use std::rc::Rc;
use std::sync::Arc;

use ahash::AHashMap;

use crate::cluster::{Draft, PodId, Snapshot};
use crate::control::is_per_node;
use crate::model::{Budget, Key, Pod, PodTemplate, Request, Timestamp};
use crate::simulate::clock::{Time, seconds};
use crate::simulate::timed::TimedCluster;

/// Nodes are launched for one pod so many times at most, in case the forecast and the scheduler never agree.
const MOST_LAUNCHES: u8 = 10;

pub struct Size {
    pub request: Request,
    /// It goes with its node, and needs no other.
    pub is_per_node: bool,
    /// It keeps the address by which this is known from being used again.
    _template: Arc<PodTemplate>,
    unowned: Arc<PodTemplate>,
    budgets: OnceCell<Vec<Key>>,
}

impl Size {
    /// Those that selected it when this was first asked.
    pub fn budgets(&self, snapshot: &Snapshot) -> &[Key] {
        let selecting = || snapshot.budgets_selecting(&self.unowned.namespace, &self.unowned.labels);
        self.budgets.get_or_init(|| selecting().map(|it| Key::new(&it.namespace, &it.name)).collect())
    }

    /// The pod as the filters are asked about it. An owner would only have its default spread counted, for a score.
    pub fn unowned(&self, pod: &Pod) -> Pod {
        Pod { template: self.unowned.clone(), ..pod.clone() }
    }
}

pub type SizedPod = (PodId, Rc<Size>);

#[derive(Default)]
pub struct Sizes {
    known: AHashMap<*const PodTemplate, Rc<Size>>,
    budgets: Vec<Arc<Budget>>,
}

impl Sizes {
    /// Forgets every size if the budgets now select other pods, and says whether it did.
    pub fn follow_budgets(&mut self, snapshot: &Snapshot) -> bool {
        let is_same = |(old, new): (&Arc<Budget>, &Arc<Budget>)| {
            Arc::ptr_eq(old, new)
                || (&old.namespace, &old.name, &old.selector) == (&new.namespace, &new.name, &new.selector)
        };
        let have_changed =
            self.budgets.len() != snapshot.count::<Budget>() || !self.budgets.iter().zip(snapshot.all()).all(is_same);
        if have_changed {
            *self = Self { known: AHashMap::new(), budgets: snapshot.all().cloned().collect() };
        }
        have_changed
    }

    pub fn of(&mut self, pod: &Pod) -> &Rc<Size> {
        self.known.entry(Arc::as_ptr(&pod.template)).or_insert_with(|| {
            Rc::new(Size {
                request: Request::of(pod.spec()),
                is_per_node: is_per_node(pod),
                _template: pod.template.clone(),
                budgets: OnceCell::new(),
                unowned: Arc::new(PodTemplate { owner: None, ..PodTemplate::clone(&pod.template) }),
            })
        })
    }

    /// Those of `pods` that would need another node.
    pub fn movable(&mut self, snapshot: &Snapshot, pods: &[PodId]) -> Vec<SizedPod> {
        let active = pods.iter().filter(|id| snapshot.pod(**id).is_active());
        active.map(|id| (*id, self.of(snapshot.pod(*id)).clone())).filter(|(_, size)| !size.is_per_node).collect()
    }
}

pub struct Ages {
    /// The latest time that the input's pods mention, which stands for the start.
    start: Timestamp,
    /// Each a sequence number that was still to be given at that time.
    marks: Vec<(u64, Time)>,
}

impl Ages {
    pub fn new(snapshot: &Snapshot) -> Self {
        let times = snapshot.pods().flat_map(|(_, pod)| [pod.status.created, pod.status.started]).flatten();
        Self { start: times.max().map_or(0, |time| time.get()), marks: vec![(snapshot.next_sequence(), Time::ZERO)] }
    }

    pub fn follow(&mut self, snapshot: &Snapshot, now: Time) {
        if self.marks.last().is_none_or(|(next, _)| *next < snapshot.next_sequence()) {
            self.marks.push((snapshot.next_sequence(), now));
        }
    }

    /// When a pod is that old.
    pub fn reaches(&self, snapshot: &Snapshot, id: PodId, age: Time) -> Time {
        let (status, mark) =
            (&snapshot.pod(id).status, self.marks.partition_point(|(next, _)| *next <= snapshot.sequence(id)));
        match status.started.or(status.created).filter(|_| mark == 0) {
            Some(born) => age.saturating_sub(seconds(self.start.saturating_sub(born.get()))),
            None => self.marks[mark.min(self.marks.len() - 1)].1.saturating_add(age),
        }
    }
}

/// The pods that the scheduler has turned down.
#[derive(Default)]
pub struct Unschedulable {
    /// The end of the journal and the next sequence number, when the cluster was last seen.
    seen: Option<(u64, u64)>,
    /// By sequence number.
    launches: AHashMap<u64, u8>,
}

impl Unschedulable {
    /// Whether anything but the caller's own forecasts has happened since it last asked.
    pub fn has_news(&mut self, draft: &Draft) -> bool {
        let now = Some((draft.journal().end(), draft.next_sequence()));
        std::mem::replace(&mut self.seen, now) != now
    }

    /// After a forecast.
    pub fn pass_over(&mut self, draft: &Draft) {
        self.has_news(draft);
    }

    /// Those that a new node might help.
    pub fn pods(&self, cluster: &TimedCluster) -> Vec<PodId> {
        let placer = &cluster.placer;
        let may_be_helped = |id: &PodId| {
            let pod = placer.pod(*id);
            pod.pinned_to.is_none()
                && pod.status.nominated_node.is_none()
                && placer.skip(pod).is_none()
                && self.launches.get(&placer.sequence(*id)).is_none_or(|count| *count < MOST_LAUNCHES)
        };
        cluster.pending().filter(may_be_helped).collect()
    }

    pub fn note_launch(&mut self, cluster: &mut TimedCluster, pods: &[PodId]) {
        for id in pods {
            let count = self.launches.entry(cluster.placer.sequence(*id)).or_default();
            *count = count.saturating_add(1);
            if *count == MOST_LAUNCHES {
                let pod = cluster.placer.pod(*id).key().to_string();
                cluster.control.warnings.raise("endless-churn", "launches", || {
                    format!("{MOST_LAUNCHES} nodes were launched for {pod} and it got none of them, so no more are")
                });
            }
        }
    }
}
