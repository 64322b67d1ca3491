//! All that a placer derives from its cluster, and how that follows the cluster's journal.

use std::borrow::Cow;
use std::sync::Arc;

use ahash::HashSet;

use super::ahead::Ahead;
use super::batch::{Batch, Likeness};
use super::cycle::Cycle;
use super::eligible::{EligibleCache, EligibleNodes};
use super::framework::{Framework, Keys};
use super::rankings::Rankings;
use super::replicas::Replicas;
use super::run::Run;
use super::shelves::Shelves;
use super::tenants::Tenants;
use crate::cluster::{Change, Draft, Move, NodeTable, Snapshot, View, hash_of};
use crate::kernels::Isa;
use crate::model::{Budget, Pod, Shared, unshared};
use crate::rules::Scope;
use crate::runtime::Runtime;

#[derive(Default)]
pub struct Caches {
    pub isa: Isa,
    /// `None` until a question is asked, so that a placer which only stores objects costs nothing.
    table: Option<Shared<NodeTable>>,
    cursor: u64,
    frameworks: Vec<Arc<Framework>>,
    eligible: EligibleCache,
    /// Each under the position of its eligible nodes and a digest of its topology keys. The one used last comes last.
    runs: Vec<((usize, u64), Shared<Run>)>,
    /// The keys of runs that were dropped. Each that is wanted again makes room for one more run.
    dropped: HashSet<(usize, u64)>,
    more_runs: usize,
    pub ahead: Option<Box<Ahead>>,
    replicas: Option<Box<Replicas>>,
    shelves: Option<Box<Shelves>>,
    /// How many pods shelves could have placed since some were last made.
    unshelved: usize,
    tenants: Tenants,
    rankings: Rankings,
    /// How many rows have been scored one by one because they are out of name order.
    late_rows_scored: usize,
}

impl Caches {
    /// What the runs may take, at about 4 bytes a row each.
    const RUN_BYTES: usize = 64 << 20;

    /// Shelves cost about as much to make as so many sweeps. The tests' runs are short, and must reach them too.
    const WORTH_SHELVING: usize = if cfg!(test) { 2 } else { 128 };

    /// Brings the table up to date, which every other method takes it to be.
    #[inline]
    pub fn follow(&mut self, draft: &Draft) {
        let changes = draft.journal().read(&mut self.cursor);
        let Some((table, changes)) = self.table.as_mut().zip(changes) else { return self.restart(draft) };
        let table = unshared(table);
        let labels = table.label_version();
        for change in changes {
            if let Change::Moved(moved) = change {
                follow_move((table, &mut self.tenants, &mut self.rankings), moved);
                continue;
            }
            if !table.follow(draft, change) || change.reconfigures() {
                return self.restart(draft);
            }
            if let Some(row) = table.row_changed(change) {
                self.tenants.forget(row);
                self.rankings.note_changed(row);
                self.eligible.note_changed(row);
            } else if let Some(budget) = change.object::<Budget>() {
                for row in self.tenants.under(draft, budget).into_iter().filter_map(|node| table.row_of(node)) {
                    self.tenants.forget(row);
                    self.rankings.note_changed(row);
                }
            }
        }
        table.refresh(draft);
        if labels != table.label_version() {
            self.runs.clear();
        }
        // Sorting the table again costs about as much as scoring each row twenty times.
        if self.late_rows_scored > 20 * table.len() {
            self.restart(draft);
        }
    }

    /// A copy of the draft, and caches for it that share the table and the runs until either side changes them.
    pub fn fork(&self, draft: &Draft) -> (Draft, Self) {
        let Some(fork) = draft.fork(self.cursor) else {
            return (Draft::with_journal(draft.snapshot()), Self::default());
        };
        let (table, frameworks) = (self.table.clone(), self.frameworks.clone());
        let (eligible, runs) = (self.eligible.clone(), self.runs.clone());
        let Self { isa, cursor, more_runs, .. } = *self;
        (fork, Self { isa, table, cursor, frameworks, eligible, runs, more_runs, ..Self::default() })
    }

    /// Whether they have a table of their own, and are nearly up to date.
    pub fn are_worth_leaving(&self, draft: &Draft) -> bool {
        self.table.as_ref().is_some_and(Shared::is_unique) && draft.journal().few_since(self.cursor).is_some()
    }

    /// That the next scenario has some of the same workloads is no reason for more runs, as a few stay in a near cache.
    pub fn note_rollback(&mut self) {
        self.dropped.clear();
    }

    pub fn forget_runs(&mut self) {
        self.runs.clear();
    }

    #[cold]
    fn restart(&mut self, snapshot: &Snapshot) {
        let table = Some(Shared::new(NodeTable::new(snapshot, self.table.is_some())));
        *self = Self { isa: self.isa, table, cursor: self.cursor, more_runs: self.more_runs, ..Self::default() };
    }

    #[inline]
    pub fn view<'a>(&'a self, snapshot: &'a Snapshot) -> View<'a> {
        view_of(snapshot, &self.table, self.isa)
    }

    /// That of the profile which the pod names, or else of the first.
    pub fn framework(&mut self, snapshot: &Snapshot, pod: &Pod) -> Arc<Framework> {
        framework_for(&mut self.frameworks, snapshot, pod).clone()
    }

    pub fn eligible<'a>(&'a mut self, snapshot: &'a Snapshot, pod: &Pod) -> (View<'a>, &'a EligibleNodes) {
        let position = self.eligible_position(snapshot, pod);
        let view = view_of(snapshot, &self.table, self.isa);
        (view, self.eligible.get(view, position))
    }

    fn eligible_position(&mut self, snapshot: &Snapshot, pod: &Pod) -> usize {
        let framework = framework_for(&mut self.frameworks, snapshot, pod);
        let view = view_of(snapshot, &self.table, self.isa);
        if self.eligible.is_full(view) {
            (self.eligible, self.runs, self.dropped, self.shelves) = Default::default();
        }
        self.eligible.position_for(view, framework, pod)
    }

    /// Runs the filter pass for pods that are soon to be placed, and starts on their other rules.
    pub fn prefetch<'a>(
        &mut self,
        snapshot: &'a Snapshot,
        runtime: &Runtime,
        pods: impl ExactSizeIterator<Item = &'a Pod> + Clone,
    ) {
        let framed = pods.clone().map(|pod| (framework_for(&mut self.frameworks, snapshot, pod).clone(), pod));
        self.eligible.prefetch(view_of(snapshot, &self.table, self.isa), runtime, framed);
        self.ahead = self.table.as_ref().and_then(|table| Ahead::new((snapshot, table, self.isa), runtime, pods));
    }

    /// Gets ready for a batch of pods that differ at most in their ordinals, and says for how many of them
    /// [`Self::choose_batch`] will do. `None` if each must be spelt out for a cycle of its own.
    pub fn start_batch(&mut self, draft: &Draft, batch: &Batch, seed: Option<u64>) -> Option<usize> {
        let mut replicas = self.replicas.take().unwrap_or_default();
        let first = draft.glance(batch.next());
        let cycle = self.cycle_in(draft, first.like, seed, batch.has_several() || first.is_numbered());
        let open = match batch.likeness {
            Likeness::AllButOrdinal => cycle.rows_for_any_ordinal().map(Cow::Owned),
            _ => cycle.is_anonymous().then_some(Cow::Borrowed(&cycle.eligible.rows)),
        };
        let most = open.map(|open| cycle.run.start(cycle.view, (cycle.eligible, &open), batch, &mut replicas));
        self.late_rows_scored += if most > Some(0) { self.view(draft).table.late_rows().len() } else { 0 };
        self.replicas = Some(replicas);
        most
    }

    /// The cluster may have changed since the start only by the earlier parts of the batch.
    pub fn choose_batch(&mut self, draft: &Draft, batch: &mut Batch) {
        if let Some((replicas, (_, run))) = self.replicas.as_mut().zip(self.runs.last()) {
            let (view, eligible) = (view_of(draft, &self.table, self.isa), self.eligible.peek(run.eligible));
            replicas.choose(view, eligible, &run.usage, &run.topology, batch);
        }
    }

    /// The same for its next pod alone, whatever has changed. Says whether that has a row.
    pub fn choose_next(&mut self, draft: &Draft, batch: &mut Batch) -> bool {
        let mut cycle = self.cycle_in(draft, draft.glance(batch.next()).like, None, true);
        cycle.choose(None, None).map(|row| batch.take(cycle.view, row)).is_some()
    }

    /// Whether the rows that were open at the start still are, once a row has got its pods of the batch.
    pub fn holds_after(&self, draft: &Draft, batch: &Batch, row: usize) -> bool {
        let mut filters = self.runs.last().into_iter().flat_map(|(_, run)| run.cluster.filters());
        filters.all(|it| it.state.holds_after(self.view(draft), row, batch.unwritten(row).count.into()))
    }

    /// For this pod and those that differ from it only in size, if they can go by shelves and many have wanted to.
    /// With them comes a way to [follow](Self::follow) their bindings meanwhile, which must be the only changes.
    pub fn shelves<'a>(
        &'a mut self,
        draft: &Draft,
        pod: &Pod,
        seed: Option<u64>,
    ) -> Option<(&'a mut Shelves, &'a EligibleNodes, impl FnMut(&Draft) + Send + use<'a>)> {
        let mut cycle = self.cycle(draft, pod, seed);
        let position =
            (cycle.is_anonymous() && cycle.candidates(None).2 > 0 && cycle.run.goes_by_size(&cycle.eligible.framework))
                .then_some(cycle.run.eligible)?;
        let (view, eligible) = (view_of(draft, &self.table, self.isa), self.eligible.peek(position));
        self.shelves.take_if(|it| it.eligible == position && !it.follow(view, draft.journal()));
        if self.shelves.as_ref().is_none_or(|it| it.eligible != position) {
            self.unshelved = (self.unshelved + 1) % Self::WORTH_SHELVING;
            (self.unshelved == 0).then_some(())?;
            self.shelves = Shelves::new(view, draft.journal(), position, eligible).map(Box::new);
        }
        let (table, cursor) = (unshared(self.table.as_mut()?), &mut self.cursor);
        let (tenants, rankings) = (&mut self.tenants, &mut self.rankings);
        let follow = move |draft: &Draft| {
            for change in draft.journal().read(cursor).expect("it has kept up") {
                let Change::Moved(moved) = change else { unreachable!("a binding only moves a pod") };
                follow_move((table, tenants, rankings), moved);
            }
            table.refresh(draft);
        };
        Some((self.shelves.as_mut()?, eligible, follow))
    }

    #[inline]
    pub fn cycle<'a>(&'a mut self, draft: &'a Draft, pod: &'a Pod, seed: Option<u64>) -> Cycle<'a> {
        self.cycle_in(draft, pod, seed, false)
    }

    fn cycle_in<'a>(&'a mut self, draft: &'a Draft, pod: &'a Pod, seed: Option<u64>, is_batch: bool) -> Cycle<'a> {
        if !self.runs.last().is_some_and(|(_, run)| run.is_at(self.view(draft), pod))
            || self.eligible.is_full(self.view(draft))
        {
            self.switch(draft, pod, is_batch);
        }
        let view = view_of(draft, &self.table, self.isa);
        let run = unshared(&mut self.runs.last_mut().expect("a run was just put there").1);
        let eligible = self.eligible.get(view, run.eligible);
        run.advance(view, draft.journal(), eligible, pod);
        Cycle::new(view, pod, eligible, run, (&mut self.tenants, &mut self.rankings), &mut self.late_rows_scored, seed)
    }

    /// Makes a run that serves the pod the latest.
    fn switch(&mut self, draft: &Draft, pod: &Pod, is_batch: bool) {
        if let Some(table) = self.table.as_mut().map(unshared) {
            pod.spec().requested_names().for_each(|resource| table.track(draft, resource));
        }
        let view = self.view(draft);
        let serves = |run: &Run, eligible: &EligibleNodes| {
            run.serves(view, &eligible.framework, pod) && eligible.serves(view, pod)
        };
        if !self.eligible.is_full(view)
            && self.runs.last().is_some_and(|(_, run)| serves(run, self.eligible.peek(run.eligible)))
        {
            return;
        }
        let position = self.eligible_position(draft, pod);
        let (view, framework) = (view_of(draft, &self.table, self.isa), &*self.eligible.peek(position).framework);
        // Keys are long to hash, and a batch of replicas seldom has those of another template.
        let digest = match is_batch {
            true => hash_of(Arc::as_ptr(&pod.template)),
            false => Keys(framework.steps(Scope::Topology), &framework.incoming(draft, pod)).digest(),
        };
        let key = (position, digest);
        if let Some(at) = self.runs.iter().rposition(|(own, run)| *own == key && run.serves(view, framework, pod)) {
            return self.runs[at..].rotate_left(1);
        }
        let most = (Self::RUN_BYTES / (4 * view.table.len() + 4096)).clamp(8, 512);
        self.more_runs += usize::from(self.dropped.remove(&key));
        let is_spare = |(_, run): &(_, Shared<Run>)| !run.is_dear_to_lose(view, draft.journal());
        let spare = || self.runs.iter().position(is_spare).or((self.runs.len() >= most).then_some(0));
        let old =
            (self.runs.len() >= most.min(4 + self.more_runs)).then(spare).flatten().map(|at| self.runs.remove(at));
        if self.dropped.len() > 2 * most {
            self.dropped.clear();
        }
        self.dropped.extend(old.as_ref().map(|(key, _)| *key));
        let (early, old) = (self.ahead.as_mut().map(|it| it.states_for(pod)), old.map(|(_, run)| run));
        let run = Run::new(view, draft.journal(), framework, position, (pod, early.unwrap_or_default()), old);
        self.runs.push((key, run));
    }
}

#[inline(always)]
fn follow_move((table, tenants, rankings): (&mut NodeTable, &mut Tenants, &mut Rankings), moved: &Move) {
    let row = table.follow_move(moved);
    tenants.follow(row, moved);
    rankings.note_changed(row);
}

fn framework_for<'a>(known: &'a mut Vec<Arc<Framework>>, snapshot: &Snapshot, pod: &Pod) -> &'a Arc<Framework> {
    let profile = snapshot.profile_of(pod);
    let at = known.iter().position(|it| Arc::ptr_eq(&it.profile, profile)).unwrap_or_else(|| {
        known.push(Arc::new(Framework::new(profile.clone(), snapshot.switches())));
        known.len() - 1
    });
    &known[at]
}

#[inline]
fn view_of<'a>(snapshot: &'a Snapshot, table: &'a Option<Shared<NodeTable>>, isa: Isa) -> View<'a> {
    View { snapshot, table: table.as_deref().expect("the journal has been followed"), isa }
}
