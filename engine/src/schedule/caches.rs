//! All that a placer derives from its cluster, and how that follows the cluster's journal.

use std::sync::Arc;

use super::cycle::Cycle;
use super::field::Field;
use super::preemption::Tenancies;
use super::sieve::Sieves;
use crate::cluster::{Journal, Move, NodeTable, Snapshot, View};
use crate::kernels::{Bits, Isa};
use crate::model::PodTemplate;

/// A compiled template with its field, which serves a run of replicas.
pub struct Run {
    pub cycle: Cycle,
    field: Field,
    /// The field must be rebuilt before it is read.
    is_stale: bool,
    /// The template that it served last.
    template: Arc<PodTemplate>,
    /// How many of the journal's moves it has followed.
    cursor: usize,
}

impl Run {
    #[inline]
    pub fn field(&mut self, view: View, restriction: Option<Bits>) -> (&Cycle, &mut Field) {
        if std::mem::take(&mut self.is_stale) || self.field.restriction != restriction || self.field.is_cluttered() {
            self.field.rebuild(view, &self.cycle, restriction);
        }
        (&self.cycle, &mut self.field)
    }

    /// A run that serves another template than its own must be checked at each use, since a pod may have come
    /// whose terms read a label that tells them apart.
    #[inline]
    fn is_for(&self, template: &Arc<PodTemplate>) -> bool {
        Arc::ptr_eq(&self.template, template) && self.cycle.has_labels_of(template)
    }

    #[inline]
    fn follow(&mut self, view: View, moves: &[Move], changed: &mut Vec<usize>) {
        let missed = &moves[std::mem::replace(&mut self.cursor, moves.len())..];
        // A sweep scores 64 rows in the time that it takes to update one.
        self.is_stale |= missed.len() > view.table.len() / 64 + 16;
        for moved in missed {
            let Some(row) = view.table.row_of(moved.node) else { continue };
            let tallies = self.cycle.neighbours.tally_count();
            changed.clear();
            self.cycle.neighbours.follow(view, moved, row, changed);
            self.is_stale |= self.cycle.neighbours.tally_count() != tallies;
            if self.is_stale {
                continue;
            }
            let field = &mut self.field;
            if changed.len() > 1 {
                changed.sort_unstable();
                changed.dedup();
            }
            if !changed.contains(&row) {
                field.update(view, &self.cycle, row, false);
            }
            changed.iter().for_each(|row| field.update(view, &self.cycle, *row, true));
        }
    }
}

#[derive(Default)]
pub struct Caches {
    pub isa: Isa,
    /// `None` until a question is asked, so that a placer which only stores objects costs nothing.
    table: Option<NodeTable>,
    sieves: Sieves,
    /// The one used last comes last.
    runs: Vec<Run>,
    tenancies: Tenancies,
    /// How many of the journal's moves the table has followed.
    cursor: usize,
    changed: Vec<usize>,
}

/// The caches as they stand, for one template.
pub struct Session<'a> {
    pub view: View<'a>,
    pub run: &'a mut Run,
    pub tenancies: &'a mut Tenancies,
}

impl Caches {
    /// Enough for workloads that take turns, such as those of one release.
    const RUNS: usize = 8;
    /// The journal is cleared at this length, and runs that are further behind than `LAG` go with it.
    const MOVES: usize = 1024;
    const LAG: usize = 256;

    /// Up to date with the nodes, though not yet with any template.
    pub fn sieves<'a>(&'a mut self, (journal, snapshot): (&mut Journal, &'a Snapshot)) -> (View<'a>, &'a mut Sieves) {
        self.follow(journal, snapshot);
        let table = self.table.get_or_insert_with(|| NodeTable::new(snapshot));
        (View { snapshot, table, isa: self.isa }, &mut self.sieves)
    }

    #[inline]
    pub fn session<'a>(
        &'a mut self,
        (journal, snapshot): (&mut Journal, &'a Snapshot),
        template: &Arc<PodTemplate>,
    ) -> Session<'a> {
        self.follow(journal, snapshot);
        if !self.runs.last().is_some_and(|run| run.is_for(template)) {
            self.switch(snapshot, template, journal.moves.len());
        }
        let table = self.table.get_or_insert_with(|| NodeTable::new(snapshot));
        let view = View { snapshot, table, isa: self.isa };
        let run = self.runs.last_mut().expect("a run was just put there");
        run.follow(view, &journal.moves, &mut self.changed);
        Session { view, run, tenancies: &mut self.tenancies }
    }

    /// Makes a run that serves `template` the latest.
    fn switch(&mut self, snapshot: &Snapshot, template: &Arc<PodTemplate>, cursor: usize) {
        let table = self.table.get_or_insert_with(|| NodeTable::new(snapshot));
        let view = View { snapshot, table, isa: self.isa };
        match self.runs.iter().rposition(|run| run.cycle.suits(view, template)) {
            Some(index) => {
                self.runs[index..].rotate_left(1);
                let run = self.runs.last_mut().expect("it was found");
                run.template = template.clone();
                run.is_stale |= run.cycle.adopt(view, template);
            }
            None => {
                let field = if self.runs.len() == Self::RUNS { self.runs.remove(0).field } else { Field::default() };
                let cycle = Cycle::new(view, &mut self.sieves, template);
                self.runs.push(Run { cycle, field, is_stale: true, template: template.clone(), cursor });
            }
        }
        for (resource, _) in self.runs.iter().rev().take(1).flat_map(|run| &run.cycle.needs.request().others) {
            table.track(snapshot, resource);
        }
    }

    #[inline]
    fn follow(&mut self, journal: &mut Journal, snapshot: &Snapshot) {
        if journal.overflowed || journal.selectors || !journal.nodes.is_empty() {
            self.invalidate(journal, snapshot);
        }
        let Some(table) = &mut self.table else {
            self.cursor = 0;
            return journal.clear();
        };
        for moved in &journal.moves[std::mem::replace(&mut self.cursor, journal.moves.len())..] {
            table.refresh(snapshot, moved.node).into_iter().for_each(|row| self.tenancies.forget(row));
        }
        if journal.moves.len() >= Self::MOVES {
            let view = View { snapshot, table, isa: self.isa };
            self.runs.retain(|run| journal.moves.len() - run.cursor <= Self::LAG);
            for run in &mut self.runs {
                run.follow(view, &journal.moves, &mut self.changed);
                run.cursor = 0;
            }
            self.cursor = 0;
            journal.clear();
        }
    }

    #[cold]
    fn invalidate(&mut self, journal: &mut Journal, snapshot: &Snapshot) {
        if journal.overflowed {
            self.table = None;
        }
        if journal.overflowed || !journal.nodes.is_empty() {
            self.table.iter_mut().for_each(|table| table.update(snapshot, &journal.nodes));
            (self.sieves, self.tenancies) = Default::default();
            self.runs.clear();
        }
        if journal.selectors {
            self.runs.clear();
        }
        journal.nodes.clear();
        journal.selectors = false;
    }
}
