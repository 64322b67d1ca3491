//! The policies that look at each GPU. A node's value is kept for each class of pod until the node changes.

use std::sync::Arc;

use ahash::HashMap;
use smallvec::SmallVec;

use super::measures::Room;
use super::mix::{Ask, Mix};
use crate::cluster::View;
use crate::kernels::Bits;
use crate::model::{Pod, PodTemplate};
use crate::policy::named::ByGpu;

pub struct GpuScorer {
    policy: ByGpu,
    /// A trace's, which then is never learnt again.
    given: Option<Arc<Mix>>,
    mix: Arc<Mix>,
    /// What each of its classes counts for in `most-usable`.
    weights: Vec<f64>,
    /// The pods that have come to a node since the mix was learnt.
    arrivals: usize,
    /// The table's row for each position, and the positions that have GPUs.
    rows: Vec<usize>,
    with_gpus: Vec<usize>,
    /// Each distinct answer of [`Mix::allowed_on`], and which is each position's.
    allowed: Vec<Vec<bool>>,
    groups: Vec<usize>,
    /// How often each position has changed, from 1, and by class the value that it had at which count.
    versions: Vec<u32>,
    values: HashMap<(Ask, u32), Vec<(u32, f64)>>,
    /// The policy's measure of each room in each group, since many nodes are alike.
    measures: HashMap<(usize, Room), f64>,
}

impl GpuScorer {
    /// What the values and the measures may each take before they are forgotten, in entries of at most 100 bytes.
    const MOST_VALUES: usize = 1 << 21;
    const MOST_MEASURES: usize = 1 << 16;

    pub fn new(policy: ByGpu, given: Option<Arc<Mix>>) -> Self {
        let (mix, weights, rows, with_gpus, allowed, groups, versions, values, measures) = Default::default();
        Self { policy, given, mix, weights, arrivals: 0, rows, with_gpus, allowed, groups, versions, values, measures }
    }

    pub fn restart(&mut self, view: View, rows: &[usize]) {
        self.with_gpus = (0..rows.len()).filter(|at| view.usage(rows[*at]).gpus().1.all > 0).collect();
        (self.rows, self.versions) = (rows.to_vec(), vec![1; rows.len()]);
        self.learn(view);
    }

    pub fn refresh(&mut self, position: usize, is_arrival: bool) {
        self.versions[position] += 1;
        self.arrivals += usize::from(is_arrival);
    }

    /// Of the policies that have a mix, `most-usable` knows only the pods that are on nodes.
    fn learn(&mut self, view: View) {
        let snapshot = view.snapshot;
        let running =
            || snapshot.nodes().flat_map(|(node, _)| snapshot.pods_on(node)).map(|id| (&snapshot.pod(*id).template, 1));
        self.mix = match self.policy {
            ByGpu::Fgd => self.given.clone().unwrap_or_else(|| Arc::new(Mix::of_cluster(snapshot))),
            ByGpu::MostUsable => Arc::new(Mix::new(snapshot, running(), 0.99)),
            ByGpu::Packing | ByGpu::Clustering => Arc::default(),
        };
        (self.arrivals, self.values, self.measures, self.allowed) = Default::default();
        self.groups = vec![0; self.rows.len()];
        for position in self.with_gpus.iter().copied() {
            let allowed = self.mix.allowed_on(view.table.node(self.rows[position]));
            self.groups[position] = self.allowed.iter().position(|it| *it == allowed).unwrap_or(self.allowed.len());
            self.allowed.extend((self.groups[position] == self.allowed.len()).then_some(allowed));
        }
        if self.policy == ByGpu::MostUsable {
            self.weigh(view);
        }
    }

    /// A class counts for more if it has few places left to go, and if it is small enough to fill what others leave.
    fn weigh(&mut self, view: View) {
        /// Twenty GPUs, which keep a class that fits nearly nowhere from outweighing the rest.
        const FLOOR: f64 = 20_000.0;
        let rooms =
            Vec::from_iter(self.with_gpus.iter().map(|at| (Room::of(view.usage(self.rows[*at])), self.groups[*at])));
        let weights = self.mix.classes.iter().map(|class| {
            let usable: f64 = rooms.iter().map(|(room, group)| room.usable(class, &self.allowed[*group])).sum();
            if class.ask.gpus == 0 { 0.0 } else { class.weight / (class.ask.demand() as f64 * (usable + FLOOR)).sqrt() }
        });
        self.weights = weights.collect();
        let total = self.weights.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        self.weights.iter_mut().for_each(|weight| *weight /= total);
    }

    /// Writes the value of each position that the pod `fits`.
    pub fn fill(&mut self, view: View, pod: &Pod, fits: &Bits, out: &mut [f64]) {
        let learns = self.policy == ByGpu::MostUsable || self.policy == ByGpu::Fgd && self.given.is_none();
        if learns && self.arrivals >= self.mix.pods.clamp(8, 1000).max(self.mix.pods / 8) {
            self.learn(view);
        }
        if self.values.len() * self.rows.len() > Self::MOST_VALUES || self.measures.len() > Self::MOST_MEASURES {
            (self.values, self.measures) = Default::default();
        }
        out.fill(if self.policy == ByGpu::Fgd { sigmoid(0.0) } else { 0.0 });
        let key = (self.read(&pod.template, 0), pod.rules().gpu_share.as_ref().map_or(0, |share| share.mebibytes));
        let (mut known, with_gpus) =
            (self.values.remove(&key).unwrap_or_default(), std::mem::take(&mut self.with_gpus));
        for (nth, position) in with_gpus.iter().copied().enumerate().filter(|(_, position)| fits.has(*position)) {
            known.resize(with_gpus.len(), (0, 0.0));
            if known[nth].0 != self.versions[position] {
                known[nth] = (self.versions[position], self.judge(view, pod, key.0, position).0);
            }
            out[position] = known[nth].1;
        }
        self.with_gpus = with_gpus;
        self.values.extend((!known.is_empty()).then_some((key, known)));
    }

    /// The GPU for a share of one, where that need not be the tightest.
    pub fn gpu_for(&mut self, view: View, pod: &Pod, position: usize) -> Option<u16> {
        self.with_gpus.binary_search(&position).ok()?;
        self.judge(view, pod, self.read(&pod.template, 0), position).1
    }

    /// As much of what a pod asks for as the policy reads.
    fn read(&self, template: &PodTemplate, mebibytes: u32) -> Ask {
        let ask = Ask::of(template, mebibytes);
        match self.policy {
            ByGpu::MostUsable => ask,
            ByGpu::Fgd => Ask { memory: 0, ..ask },
            ByGpu::Packing | ByGpu::Clustering => Ask { cpu: 0, memory: 0, ..ask },
        }
    }

    fn judge(&mut self, view: View, pod: &Pod, ask: Ask, position: usize) -> (f64, Option<u16>) {
        let (row, share) = (self.rows[position], pod.rules().gpu_share.as_deref());
        let (room, (gpus, count)) = (Room::of(view.usage(row)), view.usage(row).gpus());
        let ask = if share.is_some_and(|it| it.mebibytes > 0) { self.read(&pod.template, gpus.mebibytes) } else { ask };
        match self.policy {
            ByGpu::Packing => return (packing(&room, ask).into(), None),
            ByGpu::Clustering => return (clustering(view, row, &room, ask).into(), None),
            ByGpu::Fgd | ByGpu::MostUsable => {}
        }
        let before = self.measure(position, room.clone());
        let mut value = |gpu| {
            let after = room.after(ask, gpu);
            // Of nodes that lose the same, the fuller one is better by a hair.
            let left = f64::from(after.total()) / 1000.0;
            let loss = before - self.measure(position, after);
            (if self.policy == ByGpu::Fgd { sigmoid(loss) } else { ask.demand() as f64 - loss - left }, gpu)
        };
        let Some(share) = share.filter(|share| share.gpus == 1) else { return value(None) };
        let open = SmallVec::<[_; 8]>::from_iter(gpus.openings(count, share));
        let distinct = open.iter().enumerate().filter(|(at, (_, free))| open[..*at].iter().all(|it| it.1 != *free));
        let values = distinct.map(|(_, (gpu, _))| value(Some(*gpu)));
        values.reduce(|best, next| if next.0 > best.0 { next } else { best }).unwrap_or((f64::MIN, None))
    }

    /// What is fragmented for `fgd`, and what is usable for `most-usable`.
    fn measure(&mut self, position: usize, room: Room) -> f64 {
        let Self { policy, mix, weights, allowed, groups, measures, .. } = self;
        *measures.entry((groups[position], room)).or_insert_with_key(|(group, room)| match policy {
            ByGpu::Fgd => room.fragmented(mix, &allowed[*group], &room.gpus),
            _ => mix.classes.iter().zip(&*weights).map(|(it, weight)| weight * room.usable(it, &allowed[*group])).sum(),
        })
    }
}

/// FGD's score for a fall in fragmentation.
fn sigmoid(fall: f64) -> f64 {
    (1.0 / (1.0 + (-fall / 1000.0).exp()) * 100.0).trunc()
}

/// A GPU that is shared already, else a node that is in use, else the smallest idle node.
fn packing(room: &Room, ask: Ask) -> i32 {
    let (count, tightest) = (room.gpus.len() as i32, room.tightest_first(ask).first().map(|at| room.gpus[*at]));
    match tightest.filter(|_| ask.gpus > 0) {
        None => 0,
        Some(_) if room.total() == 1000 * count => (33 - count).max(count),
        Some(1000) => (50 - ask.gpus).max(33),
        Some(free) => 100 - free / 100,
    }
}

/// A node whose pods ask for GPUs in the same way.
fn clustering(view: View, row: usize, room: &Room, ask: Ask) -> i32 {
    let kind = |ask: Ask| (ask.gpus > 0).then_some(if ask.thousandths < 1000 { 0 } else { ask.gpus });
    let Some(own) = kind(ask) else { return 0 };
    let pods = view.snapshot.pods_on(view.table.id(row)).iter();
    let kinds = pods.filter_map(|id| kind(Ask::of(&view.snapshot.pod(*id).template, 0)));
    let base = match kinds.fold((false, false), |(same, others), kind| (same || kind == own, others || kind != own)) {
        (true, false) => 75,
        (true, true) => 50,
        (false, false) => 25,
        (false, true) => 0,
    };
    base + 25 * (8000 - room.total()) / 8000
}
