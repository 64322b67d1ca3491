//! One pod's turn: its verdict on a node, its choice among them all, and the sentence that says why there is none.

use std::collections::BTreeMap;

use super::caches::{Run, Session};
use super::cycle::Cycle;
use super::draw::Draw;
use super::field::Field;
use super::preemption::Tenancies;
use crate::cluster::{Demand, PodId, Usage, View};
use crate::kernels::Bits;
use crate::model::{Plugin, Pod, Text};
use crate::rules::volumes::VolumeNeeds;
use crate::rules::{Cell, Groups, Neighbours, Reason, Refusal, Shift};

pub struct Attempt<'a> {
    pub view: View<'a>,
    pub pod: &'a Pod,
    pub run: &'a mut Run,
    pub tenancies: &'a mut Tenancies,
    pub draw: Option<Draw>,
    pub volumes: Option<Box<VolumeNeeds>>,
    /// A PreFilter's reason to refuse every node.
    pub rejection: Option<Text>,
    /// The pending pods that are promised room before this one, by row.
    nominees: BTreeMap<usize, Vec<PodId>>,
}

/// A node as it would be if some of its pods left.
#[derive(Clone)]
pub struct Trial {
    pub row: usize,
    usage: Usage,
    shift: Shift,
    pub gone: Vec<PodId>,
}

/// What the filters make of every row.
pub struct Sifting {
    /// A node with several reasons counts for each.
    pub reasons: Reasons,
    /// The rows that were refused for something that an eviction might mend. Nodes too small for the pod are among them.
    pub mendable: Bits,
}

/// How many nodes gave each reason.
pub type Reasons = BTreeMap<Reason, usize>;

impl<'a> Attempt<'a> {
    #[inline]
    pub fn new(Session { view, run, tenancies }: Session<'a>, pod: &'a Pod, seed: Option<u64>) -> Self {
        let (volumes, rejection) = match VolumeNeeds::of(view.snapshot, &run.cycle.profile, pod) {
            _ if run.cycle.sieve.is_contradictory => (None, Some(arcstr::literal!("pod affinity terms conflict"))),
            Ok(volumes) => (volumes, None),
            Err(rejection) => (None, Some(rejection)),
        };
        let mut nominees = BTreeMap::<_, Vec<_>>::new();
        for (id, other) in view.snapshot.nominated().iter().map(|id| (*id, view.snapshot.pod(*id))) {
            if other.priority() >= pod.priority()
                && (&other.name, other.namespace()) != (&pod.name, pod.namespace())
                && let Some(row) = other.status.nominated_node.as_ref().and_then(|name| view.row_named(name))
            {
                nominees.entry(row).or_default().push(id);
            }
        }
        Self { view, pod, run, tenancies, draw: seed.map(|seed| Draw::new(seed, pod)), volumes, rejection, nominees }
    }

    #[inline]
    pub fn cycle(&self) -> &Cycle {
        &self.run.cycle
    }

    #[inline]
    pub fn nominated_row(&self) -> Option<usize> {
        self.view.row_named(self.pod.status.nominated_node.as_ref()?)
    }
}

/// One node.
impl Attempt<'_> {
    pub fn trial(&self, row: usize) -> Trial {
        Trial { row, usage: self.view.usage(row).clone(), shift: Shift::default(), gone: Vec::new() }
    }

    /// Brings a pod to the trial's node if `sign` is 1, and takes it away if -1.
    pub fn shift(&self, trial: &mut Trial, pod: PodId, demand: &Demand, sign: i64) {
        trial.usage.shift(demand, sign);
        self.cycle().neighbours.shift(self.view, &mut trial.shift, trial.row, self.view.snapshot.pod(pod), sign);
    }

    pub fn verdict(&self, row: usize) -> Refusal {
        if self.nominees.contains_key(&row) {
            return self.judge(&self.trial(row));
        }
        self.filter(row, self.view.usage(row), &Shift::default(), &[], &[])
    }

    /// A node must pass both with the pods that are nominated to it and without them.
    pub fn judge(&self, trial: &Trial) -> Refusal {
        if let Some(nominees) = self.nominees.get(&trial.row) {
            let mut crowded = trial.clone();
            for nominee in nominees {
                self.shift(&mut crowded, *nominee, &Demand::of(self.view.snapshot.pod(*nominee).spec()), 1);
            }
            let refusal = self.filter(trial.row, &crowded.usage, &crowded.shift, &trial.gone, nominees);
            if !refusal.passes() {
                return refusal;
            }
        }
        self.filter(trial.row, &trial.usage, &trial.shift, &trial.gone, &[])
    }

    /// The first filter that fails decides.
    fn filter(&self, row: usize, usage: &Usage, shift: &Shift, gone: &[PodId], nominees: &[PodId]) -> Refusal {
        let cycle = self.cycle();
        if cycle.sieve.unnamed.as_ref().is_some_and(|rows| rows.has(row)) {
            return Some(Reason::NotNamed).into();
        }
        let cells = cycle.neighbours.cells(row);
        for plugin in &cycle.profile.filters {
            let refusal = match (plugin, &self.volumes) {
                (Plugin::NodePorts, _) => cycle.needs.check_ports(usage).into(),
                (Plugin::NodeResourcesFit, _) => cycle.needs.check_room(usage),
                (Plugin::PodTopologySpread, _) => cycle.neighbours.check_spread(&cells, shift).into(),
                (Plugin::InterPodAffinity, _) => cycle.neighbours.check_affinity(&cells, shift).into(),
                (_, Some(volumes)) if plugin.reads_volumes() => {
                    volumes.check(self.view.snapshot, *plugin, self.view.table.id(row), gone, nominees)
                }
                _ => cycle.sieve.refused_by(*plugin).find(|(_, rows)| rows.has(row)).map(|(reason, _)| reason).into(),
            };
            if !refusal.passes() {
                return refusal;
            }
        }
        Refusal::default()
    }

    pub fn fits(&self, row: usize) -> bool {
        self.rejection.is_none() && self.verdict(row).passes()
    }
}

/// All nodes.
impl Attempt<'_> {
    /// The field of the rows that are `offered`, filtered, and how many of them are feasible.
    #[inline]
    pub fn field(&mut self, offered: Option<Bits>) -> (&Cycle, &mut Field, usize) {
        let is_plain = self.volumes.is_none() && self.rejection.is_none() && self.nominees.is_empty();
        let restriction = if is_plain { offered } else { Some(self.restriction(offered)) };
        let (cycle, field) = self.run.field(self.view, restriction);
        let feasible = field.filter(cycle);
        (cycle, field, feasible)
    }

    /// Applies what a field does not know of.
    fn restriction(&self, offered: Option<Bits>) -> Bits {
        let mut rows = offered.unwrap_or_else(|| self.view.table.present().clone());
        if self.rejection.is_some() {
            rows.clear();
        }
        if let Some(volumes) = &self.volumes {
            let cycle = self.cycle();
            rows &= &cycle.sieve.allowed;
            for plugin in cycle.profile.filters.iter().filter(|plugin| plugin.reads_volumes()) {
                rows -= &volumes.refused(self.view, *plugin, &cycle.attach_slots, &rows);
            }
        }
        self.nominees.keys().filter(|row| !self.verdict(**row).passes()).for_each(|row| rows.set(*row, false));
        rows
    }

    /// The row that kube-scheduler would choose.
    #[inline]
    pub fn choose(&mut self) -> Option<usize> {
        self.choose_with(None, None)
    }

    /// The same among the rows that are `offered`, with an `extra` score for each node id.
    #[inline]
    pub fn choose_with(&mut self, offered: Option<Bits>, extra: Option<&[i32]>) -> Option<usize> {
        let is_offered = |row: &usize| offered.as_ref().is_none_or(|rows| rows.has(*row));
        if let Some(row) = self.nominated_row().filter(|row| is_offered(row) && self.fits(*row)) {
            return Some(row);
        }
        let (view, draw) = (self.view, self.draw);
        let (cycle, field, feasible) = self.field(offered);
        if feasible == 0 || (feasible > 1 && cycle.sieve.is_unscorable) {
            return None;
        }
        if let Some(extra) = extra {
            let mut totals = Vec::with_capacity(feasible);
            field.totals(view, cycle, |row, total| {
                totals.push((total + i64::from(extra[view.table.id(row).index()]), row))
            });
            let (best, _) = *totals.iter().max()?;
            let tied =
                Bits::of(view.table.len(), totals.into_iter().filter(|(total, _)| *total == best).map(|(_, row)| row));
            return draw.map_or_else(|| tied.first(), |draw| draw.among(&tied));
        }
        let (first, total) = field.best(view, cycle)?;
        draw.map_or(Some(first), |draw| draw.among(&field.ties(view, cycle, total)))
    }

    /// Runs each filter over the rows that the earlier ones left, as sets wherever it can.
    pub fn sift(&self) -> Sifting {
        let (view, cycle) = (self.view, self.cycle());
        let mut sifting = Sifting { reasons: Reasons::new(), mendable: view.no_rows() };
        let mut left = view.table.present().clone();
        let one_by_one = |sifting: &mut Sifting, left: &mut Bits, judge: &dyn Fn(usize) -> Refusal| {
            left.retain(|row| {
                let refusal = judge(row);
                refusal.reasons.iter().for_each(|reason| *sifting.reasons.entry(*reason).or_default() += 1);
                sifting.mendable.set(row, !refusal.passes() && !refusal.hopeless);
                refusal.passes()
            });
        };
        let refuse = |sifting: &mut Sifting, left: &mut Bits, reason: Reason, rows: &Bits| {
            *sifting.reasons.entry(reason).or_default() += left.count_in(rows);
            *left -= rows;
        };
        if !self.nominees.is_empty() {
            let mut promised = Bits::of(view.table.len(), self.nominees.keys().copied());
            left -= &promised;
            one_by_one(&mut sifting, &mut promised, &|row| self.verdict(row));
        }
        cycle.sieve.unnamed.iter().for_each(|rows| refuse(&mut sifting, &mut left, Reason::NotNamed, rows));
        for plugin in &cycle.profile.filters {
            match (plugin, &self.volumes) {
                (Plugin::NodePorts, _) if !cycle.needs.demand.ports.is_empty() => {
                    one_by_one(&mut sifting, &mut left, &|row| cycle.needs.check_ports(view.usage(row)).into());
                }
                (Plugin::PodTopologySpread, _) if cycle.neighbours.has_hard_spread() => {
                    self.sift_by_neighbours(&mut sifting, &mut left, Neighbours::check_spread);
                }
                (Plugin::InterPodAffinity, _) if cycle.neighbours.has_hard_affinity() => {
                    self.sift_by_neighbours(&mut sifting, &mut left, Neighbours::check_affinity);
                }
                (Plugin::NodeResourcesFit, _) => {
                    for (reason, rows) in cycle.needs.shortages(view, &left) {
                        *sifting.reasons.entry(reason).or_default() += rows.count();
                        sifting.mendable |= &rows;
                        left -= &rows;
                    }
                }
                (_, Some(volumes)) if plugin.reads_volumes() => {
                    let mut refused = volumes.refused(view, *plugin, &cycle.attach_slots, &left);
                    left -= &refused;
                    one_by_one(&mut sifting, &mut refused, &|row| {
                        volumes.check(view.snapshot, *plugin, view.table.id(row), &[], &[])
                    });
                }
                _ => {}
            }
            cycle.sieve.refused_by(*plugin).for_each(|(reason, rows)| refuse(&mut sifting, &mut left, reason, rows));
        }
        sifting
    }

    /// Puts one row of each group of alike ones to a filter that counts other pods.
    fn sift_by_neighbours(
        &self,
        sifting: &mut Sifting,
        left: &mut Bits,
        check: fn(&Neighbours, &[Cell], &Shift) -> Option<Reason>,
    ) {
        let (neighbours, mut groups) = (&self.cycle().neighbours, Groups::new(left.clone()));
        neighbours.refine(&mut groups);
        let (sets, apart) = groups.finish();
        for (first, rows) in sets.chain(apart.into_iter().map(|row| (row, Bits::of(self.view.table.len(), [row])))) {
            let Some(reason) = check(neighbours, &neighbours.cells(first), &Shift::default()) else { continue };
            *sifting.reasons.entry(reason).or_default() += rows.count();
            *left -= &rows;
            if !Refusal::from(Some(reason)).hopeless {
                sifting.mendable |= &rows;
            }
        }
    }

    /// kube-scheduler's sentence for a pod that has no node.
    pub fn refusal(&mut self) -> Text {
        let nodes = self.view.snapshot.node_count();
        if nodes == 0 {
            return arcstr::literal!("no nodes available to schedule pods");
        }
        if let Some(rejection) = &self.rejection {
            return arcstr::format!("0/{nodes} nodes are available: {rejection}.");
        }
        if self.cannot_be_scored() {
            return arcstr::literal!(
                "running PreScore plugin \"NodeAffinity\": a preferred node affinity term is not valid"
            );
        }
        self.sentence(&self.sift().reasons)
    }

    pub fn cannot_be_scored(&mut self) -> bool {
        self.cycle().sieve.is_unscorable && self.field(None).2 > 1
    }

    pub fn sentence(&self, reasons: &Reasons) -> Text {
        let (request, given) = (self.cycle().needs.request(), reasons.iter().filter(|(_, count)| **count > 0));
        let mut parts: Vec<_> = given.map(|(reason, count)| format!("{count} {}", reason.text(request))).collect();
        parts.sort_unstable();
        arcstr::format!("0/{} nodes are available: {}.", self.view.snapshot.node_count(), parts.join(", "))
    }
}
