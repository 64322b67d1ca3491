//! All that a placer derives from its cluster, and how that follows the cluster's journal.

use std::sync::Arc;

use ahash::HashSet;
use triomphe::Arc as Shared;

use super::cycle::Cycle;
use super::eligible::{EligibleCache, EligibleNodes};
use super::framework::{Framework, Keys};
use super::harm::Rankings;
use super::run::Run;
use super::tenants::Tenants;
use crate::cluster::{Change, Draft, NodeTable, Snapshot, View, unshared};
use crate::kernels::Isa;
use crate::model::{Budget, Pod};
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
    /// The one used last comes last.
    #[expect(clippy::vec_box, reason = "they are reordered at each use")]
    runs: Vec<Box<Run>>,
    /// The keys of runs that were dropped. Each that is wanted again makes room for one more run.
    dropped: HashSet<(usize, u64)>,
    more_runs: usize,
    tenants: Tenants,
    rankings: Rankings,
    /// How many rows have been scored one by one because they are out of name order.
    late_rows_scored: usize,
}

impl Caches {
    /// What the runs may take, at about 4 bytes a row each.
    const RUN_BYTES: usize = 64 << 20;

    /// Brings the table up to date, which every other method takes it to be.
    #[inline]
    pub fn follow(&mut self, draft: &Draft) {
        let changes = draft.journal().read(&mut self.cursor);
        let Some((table, changes)) = self.table.as_mut().zip(changes) else { return self.restart(draft) };
        let table = unshared(table);
        let labels = table.label_version();
        for change in changes {
            if let Change::Moved(moved) = change {
                let row = table.follow_move(moved);
                self.tenants.forget(row);
                self.rankings.note_changed(row);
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

    /// A copy of the draft, and caches for it that start with this table, which is the dearest to make.
    pub fn fork(&self, draft: &Draft) -> (Draft, Self) {
        match draft.fork(self.cursor) {
            Some(fork) => {
                (fork, Self { isa: self.isa, table: self.table.clone(), cursor: self.cursor, ..Self::default() })
            }
            None => (Draft::with_journal(draft.snapshot()), Self::default()),
        }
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
        let profile = snapshot.profile_of(pod);
        self.frameworks.iter().find(|it| Arc::ptr_eq(&it.profile, profile)).cloned().unwrap_or_else(|| {
            self.frameworks.push(Arc::new(Framework::new(profile.clone(), snapshot.switches())));
            self.frameworks[self.frameworks.len() - 1].clone()
        })
    }

    pub fn eligible<'a>(&'a mut self, snapshot: &'a Snapshot, pod: &Pod) -> (View<'a>, &'a EligibleNodes) {
        let position = self.eligible_position(snapshot, pod);
        let view = view_of(snapshot, &self.table, self.isa);
        (view, self.eligible.get(view, position))
    }

    fn eligible_position(&mut self, snapshot: &Snapshot, pod: &Pod) -> usize {
        let framework = self.framework(snapshot, pod);
        let view = view_of(snapshot, &self.table, self.isa);
        if self.eligible.is_full(view) {
            (self.eligible, self.runs, self.dropped) = Default::default();
        }
        self.eligible.position_for(view, &framework, pod)
    }

    /// Runs the filter pass for pods that are soon to be placed.
    pub fn prefetch(&mut self, snapshot: &Snapshot, runtime: &Runtime, pods: &[&Pod]) {
        let frameworks: Vec<_> = pods.iter().map(|pod| self.framework(snapshot, pod)).collect();
        let view = view_of(snapshot, &self.table, self.isa);
        self.eligible.prefetch(view, runtime, frameworks.iter().zip(pods.iter().copied()));
    }

    #[inline]
    pub fn cycle<'a>(&'a mut self, draft: &'a Draft, pod: &'a Pod, seed: Option<u64>) -> Cycle<'a> {
        if !self.runs.last().is_some_and(|run| run.is_at(self.view(draft), pod))
            || self.eligible.is_full(self.view(draft))
        {
            self.switch(draft, pod);
        }
        let view = view_of(draft, &self.table, self.isa);
        let run = self.runs.last_mut().expect("a run was just put there");
        let eligible = self.eligible.get(view, run.key.0);
        run.advance(view, draft.journal(), eligible, pod);
        Cycle::new(view, pod, eligible, run, (&mut self.tenants, &mut self.rankings), &mut self.late_rows_scored, seed)
    }

    /// Makes a run that serves the pod the latest.
    fn switch(&mut self, draft: &Draft, pod: &Pod) {
        if let Some(table) = self.table.as_mut().map(unshared) {
            pod.spec().requested_names().for_each(|resource| table.track(draft, resource));
        }
        let view = self.view(draft);
        let serves = |run: &Run, eligible: &EligibleNodes| {
            run.serves(view, &eligible.framework, pod) && eligible.serves(view, pod)
        };
        if !self.eligible.is_full(view)
            && self.runs.last().is_some_and(|run| serves(run, self.eligible.peek(run.key.0)))
        {
            return;
        }
        let position = self.eligible_position(draft, pod);
        let (view, framework) = (view_of(draft, &self.table, self.isa), &*self.eligible.peek(position).framework);
        let key = (position, Keys(framework.steps(Scope::Topology), &framework.incoming(draft, pod)).digest());
        if let Some(at) = self.runs.iter().rposition(|run| run.key == key && run.serves(view, framework, pod)) {
            return self.runs[at..].rotate_left(1);
        }
        let most = (Self::RUN_BYTES / (4 * view.table.len() + 4096)).clamp(8, 512);
        self.more_runs += usize::from(self.dropped.remove(&key));
        let old = (self.runs.len() >= most.min(4 + self.more_runs)).then(|| self.runs.remove(0));
        if self.dropped.len() > 2 * most {
            self.dropped.clear();
        }
        self.dropped.extend(old.as_ref().map(|run| run.key));
        self.runs.push(Run::new(view, draft.journal(), framework, key, pod, old));
    }
}

#[inline]
fn view_of<'a>(snapshot: &'a Snapshot, table: &'a Option<Shared<NodeTable>>, isa: Isa) -> View<'a> {
    View { snapshot, table: table.as_deref().expect("the journal has been followed"), isa }
}
