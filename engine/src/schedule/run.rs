//! What is kept from one cycle to the next for pods that are alike, such as a run of replicas.

use std::sync::Arc;

use smallvec::SmallVec;

use super::ahead::Early;
use super::batch::Batch;
use super::candidates::{Candidates, Rules};
use super::eligible::EligibleNodes;
use super::framework::{Framework, Keys, Prepared, States, Step};
use super::replicas::Replicas;
use crate::cluster::{Journal, View};
use crate::kernels::Bits;
use crate::model::{Pod, Shared, unshared};
use crate::rules::Scope;

/// Its pods have the same keys in the scopes of nodes and topology. They may differ in what they ask for.
#[derive(Clone)]
pub struct Run {
    /// The position of its eligible nodes.
    pub eligible: usize,
    /// The pod that the rules of topology were prepared for, and the one that the others were.
    first: Pod,
    latest: Pod,
    /// Keys leave out the labels that nothing reads, so `latest` is like `first` only until this changes.
    label_keys_read: u64,
    /// Two pods of the latest template that were pinned to different nodes have had the same keys.
    ignores_pin: bool,
    pub usage: States,
    pub topology: States,
    pub cluster: States,
    candidates: Candidates,
    /// The candidates must be rebuilt before they are read.
    is_stale: bool,
    /// The latest pod asks for something else than the one before it.
    is_resized: bool,
    /// No pod has been placed by it since its rules were prepared.
    is_fresh: bool,
    cursor: u64,
    changed: Vec<usize>,
}

impl Run {
    /// In the memory of one that is no longer wanted, if there is one.
    pub fn new(
        view: View,
        journal: &Journal,
        framework: &Framework,
        eligible: usize,
        (pod, early): (&Pod, &mut Early),
        old: Option<Shared<Self>>,
    ) -> Shared<Self> {
        let mut shared = old.filter(Shared::is_unique).unwrap_or_else(|| {
            let (usage, topology, cluster, candidates, changed) = Default::default();
            let (first, latest) = (pod.clone(), pod.clone());
            Shared::new(Self {
                eligible,
                first,
                latest,
                label_keys_read: 0,
                ignores_pin: false,
                usage,
                topology,
                cluster,
                candidates,
                is_stale: true,
                is_resized: false,
                is_fresh: true,
                cursor: 0,
                changed,
            })
        });
        let run = unshared(&mut shared);
        if std::mem::replace(&mut run.eligible, eligible) != eligible {
            run.candidates.forget_tiers();
        }
        run.candidates.forget_work();
        run.restart(view, journal, framework, pod, early);
        shared
    }

    fn restart(&mut self, view: View, journal: &Journal, framework: &Framework, pod: &Pod, early: &mut Early) {
        let incoming = framework.incoming(view.snapshot, pod);
        self.usage.prepare_all(view, framework.steps(Scope::Usage), &incoming, early);
        self.topology.prepare_all(view, framework.steps(Scope::Topology), &incoming, early);
        self.cluster.prepare_all(view, framework.steps(Scope::Cluster), &incoming, &mut []);
        (self.first, self.latest, self.label_keys_read) = (pod.clone(), pod.clone(), view.snapshot.label_keys_read());
        (self.is_stale, self.is_fresh, self.ignores_pin, self.cursor) = (true, true, false, journal.end());
    }

    /// Whether it served a replica of this pod last, which needs no look at any key.
    #[inline]
    pub fn is_at(&self, view: View, pod: &Pod) -> bool {
        Arc::ptr_eq(&self.latest.template, &pod.template)
            && ((self.ignores_pin && pod.pinned_to.is_some()) || self.latest.pinned_to == pod.pinned_to)
            && self.label_keys_read == view.snapshot.label_keys_read()
    }

    pub fn ignores_pin(&self) -> bool {
        self.ignores_pin
    }

    /// For a pod that has the same eligible nodes.
    pub fn serves(&self, view: View, framework: &Framework, pod: &Pod) -> bool {
        Keys(framework.steps(Scope::Topology), &framework.incoming(view.snapshot, pod)).are_those_of(&self.first)
    }

    /// Readies it for a cycle of a pod that it serves.
    #[inline]
    pub fn advance(&mut self, view: View, journal: &Journal, eligible: &EligibleNodes, pod: &Pod) {
        let framework = &*eligible.framework;
        self.is_resized = false;
        if !self.is_at(view, pod) {
            self.turn_to(view, journal, framework, pod);
        } else if !self.cluster.is_empty() {
            let incoming = framework.incoming(view.snapshot, pod);
            self.cluster.prepare_all(view, framework.steps(Scope::Cluster), &incoming, &mut []);
        }
        if self.follow(view, journal, framework, pod) && !self.is_stale {
            let rules = Rules { view, eligible, usage: &self.usage, topology: &mut self.topology };
            self.changed.iter().for_each(|row| self.candidates.update(&rules, *row));
        }
    }

    /// Prepares again the rules whose keys differ from the last pod's.
    fn turn_to(&mut self, view: View, journal: &Journal, framework: &Framework, pod: &Pod) {
        let (incoming, latest) =
            (framework.incoming(view.snapshot, pod), framework.incoming(view.snapshot, &self.latest));
        let differs = |step: &&Step| !step.rule.has_same_key(&incoming, &latest);
        let differing = SmallVec::<[_; 4]>::from_iter(framework.steps(Scope::Usage).iter().filter(differs));
        let pins = self.latest.pinned_to.as_ref().zip(pod.pinned_to.as_ref());
        self.ignores_pin = differing.is_empty()
            && Arc::ptr_eq(&self.latest.template, &pod.template)
            && pins.is_some_and(|(last, own)| last != own);
        if !differing.is_empty() {
            // A rule that is prepared now must not be told of what came before.
            self.follow(view, journal, framework, pod);
            differing.into_iter().for_each(|step| self.usage.prepare_again(view, *step, &incoming));
            (self.is_stale, self.is_resized) = (true, true);
        }
        self.cluster.prepare_all(view, framework.steps(Scope::Cluster), &incoming, &mut []);
        (self.latest, self.label_keys_read) = (pod.clone(), view.snapshot.label_keys_read());
    }

    /// More changes than this take longer to read than the rules do to count their pods afresh.
    fn worth_following(&self, view: View) -> usize {
        self.candidates.most_updates(view) + self.pods_read() / 2
    }

    fn pods_read(&self) -> usize {
        self.topology.prepared.iter().map(|it| it.state.pods_read()).sum()
    }

    /// Whether it has counted many pods, and could still go on from there.
    pub fn is_dear_to_lose(&self, view: View, journal: &Journal) -> bool {
        const MANY: usize = 512;
        self.pods_read() >= MANY && journal.end() <= self.cursor + self.worth_following(view) as u64
    }

    /// Tells the rules of each change, and lists the rows to judge again. False if there was none.
    #[inline]
    fn follow(&mut self, view: View, journal: &Journal, framework: &Framework, pod: &Pod) -> bool {
        let changes = match journal.read(&mut self.cursor) {
            Some([]) => return false,
            Some(changes) if changes.len() <= 32 || changes.len() <= self.worth_following(view) => changes,
            _ => {
                self.restart(view, journal, framework, pod, &mut []);
                return false;
            }
        };
        self.changed.clear();
        changes.iter().filter_map(|change| view.table.row_changed(change)).for_each(|row| self.changed.push(row));
        self.is_stale |= self.changed.len() > self.candidates.most_updates(view);
        for (states, pod) in [(&mut self.usage, &self.latest), (&mut self.topology, &self.first)] {
            // One that is prepared again goes to the end, among those that have been told.
            for at in (0..states.prepared.len()).rev() {
                let Prepared { state, step, .. } = &mut states.prepared[at];
                if !state.follow(view, changes, &mut self.changed) {
                    let step = *step;
                    states.prepare_again(view, step, &framework.incoming(view.snapshot, pod));
                    self.is_stale = true;
                }
            }
        }
        if self.changed.len() > 2 && !self.is_stale {
            self.changed.sort_unstable();
        }
        self.changed.dedup();
        true
    }

    /// The candidates among `restriction`, and whether they had to be rebuilt.
    #[inline]
    pub fn candidates<'a>(
        &'a mut self,
        view: View<'a>,
        eligible: &'a EligibleNodes,
        restriction: Option<Bits>,
    ) -> (&'a mut Candidates, Rules<'a>, bool) {
        let (candidates, rules) =
            (&mut self.candidates, Rules { view, eligible, usage: &self.usage, topology: &mut self.topology });
        self.is_fresh = false;
        let is_stale = std::mem::take(&mut self.is_stale) || candidates.is_cluttered();
        let unapplied = if is_stale { Err(restriction) } else { candidates.restrict(&rules, restriction) };
        let was_rebuilt = unapplied.map_err(|restriction| candidates.rebuild(&rules, restriction)).is_err();
        (candidates, rules, was_rebuilt)
    }

    /// Whether only the rules of usage can refuse an eligible row, and the next pod is likely to differ in size too, so
    /// that candidates would be made for this pod alone.
    pub fn has_sizes_in_turn(&self) -> bool {
        self.is_resized && self.topology.filters().next().is_none()
    }

    /// Whether its rules of usage can do without the cluster while it chooses for several pods.
    pub fn allows_batches(&self) -> bool {
        self.usage.prepared.iter().all(|it| it.step.rule.allows_batches())
    }

    /// Starts `replicas` on a batch, if that is worth more than to keep its own candidates up to date. Says for how many
    /// pods they will do.
    pub fn start(
        &mut self,
        view: View,
        rows: (&EligibleNodes, &Bits),
        batch: &Batch,
        replicas: &mut Replicas,
    ) -> usize {
        if !((std::mem::take(&mut self.is_fresh) || batch.is_full()) && self.allows_batches()) {
            return 0;
        }
        replicas.start(view, rows, &self.usage, &mut self.topology, view.snapshot.glance(batch.next()).template())
    }

    /// Whether the usual scores of its size are all that decides which of the eligible nodes a pod gets. The candidates
    /// must be current.
    pub fn goes_by_size(&self, framework: &Framework) -> bool {
        let is_swept = |step: &Step| self.usage.active().any(|it| it.step.rule == step.rule);
        let is_all = framework.all_steps().all(|step| !step.rule.reads_size() || is_swept(step));
        is_all && self.allows_batches() && self.candidates.is_all_usual() && self.topology.active().next().is_none()
    }
}
