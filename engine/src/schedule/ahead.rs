//! Rules that another thread prepares for the workloads whose turns are to come.
//!
//! Most Deployments are small, so much of placing one is setting it up. Nobody waits for that thread: what it has not
//! made in time is made at the turn, and comes to the same.

use std::collections::VecDeque;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, OnceLock};

use rayon::ThreadPool;

use crate::cluster::{NodeTable, Snapshot, View, touch};
use crate::kernels::Isa;
use crate::model::{Pod, PodTemplate, Shared};
use crate::rules::{Incoming, RuleId, State};
use crate::runtime::Runtime;

/// So many workloads are handed over at a time, and so many such windows are under way.
const WINDOW: usize = if cfg!(test) { 2 } else { 128 };
const UNDER_WAY: usize = if cfg!(test) { 1 } else { 3 };

/// The states of one workload's rules, until each is taken.
pub type Early = [Option<(RuleId, State)>];

/// Those of each of its workloads in turn.
type Window = Vec<Option<(RuleId, State)>>;

pub struct Ahead {
    given: Arc<Given>,
    pool: Arc<ThreadPool>,
    /// The workload whose turn it is.
    turn: usize,
    /// Its window, which is empty unless that was made in time, and those that follow.
    states: Window,
    under_way: VecDeque<Arc<OnceLock<Window>>>,
}

/// What the other thread reads.
struct Given {
    snapshot: Snapshot,
    table: Shared<NodeTable>,
    isa: Isa,
    rules: Vec<RuleId>,
    templates: Vec<Arc<PodTemplate>>,
}

impl Given {
    fn prepare(&self, window: usize) -> Window {
        let view = View { snapshot: &self.snapshot, table: &self.table, isa: self.isa };
        let mut states = Vec::with_capacity(WINDOW * self.rules.len());
        for template in self.templates.iter().skip(window * WINDOW).take(WINDOW) {
            let pod = Pod::new("", template.clone());
            let incoming = Incoming::new(view.snapshot, view.snapshot.profile_of(&pod), &pod);
            states.extend(self.rules.iter().map(|rule| Some((*rule, rule.prepare(view, &incoming).ok()??))));
        }
        states
    }
}

impl Ahead {
    /// For the first pods of the workloads, in the order of their turns. `None` unless there are threads and many pods.
    pub fn new<'a>(
        (snapshot, table, isa): (&Snapshot, &Shared<NodeTable>, Isa),
        runtime: &Runtime,
        pods: impl ExactSizeIterator<Item = &'a Pod>,
    ) -> Option<Box<Self>> {
        let pool = (pods.len() > UNDER_WAY * WINDOW).then(|| runtime.pool())??;
        let given = Given {
            snapshot: snapshot.unchanged_by_placing(),
            table: table.clone(),
            isa,
            rules: RuleId::ALL.iter().copied().filter(|rule| rule.prepares_ahead()).collect(),
            templates: pods.map(|pod| pod.template.clone()).collect(),
        };
        let mut ahead = Self { given: given.into(), pool, turn: 0, states: Vec::new(), under_way: VecDeque::new() };
        (1..=UNDER_WAY).for_each(|window| ahead.order(window));
        Some(ahead.into())
    }

    fn order(&mut self, window: usize) {
        if window * WINDOW >= self.given.templates.len() {
            return;
        }
        let (given, made) = (self.given.clone(), Arc::new(OnceLock::new()));
        self.under_way.push_back(made.clone());
        // A panic would come again at the turn, where the caller can catch it.
        let make =
            move || _ = made.set(panic::catch_unwind(AssertUnwindSafe(|| given.prepare(window))).unwrap_or_default());
        if cfg!(test) { make() } else { self.pool.spawn_fifo(make) }
    }

    /// Says whether that workload's rules have been prepared.
    #[inline]
    pub fn turn_to(&mut self, turn: usize) -> bool {
        for window in self.turn / WINDOW + 1..=turn / WINDOW {
            self.states =
                self.under_way.pop_front().and_then(|it| Arc::into_inner(it)?.into_inner()).unwrap_or_default();
            self.order(window + UNDER_WAY);
            touch(&self.states, |it| it.is_some().into());
        }
        self.turn = turn;
        !self.states.is_empty()
    }

    /// Those of the pod, if it is of the workload whose turn it is.
    #[inline]
    pub fn states_for(&mut self, pod: &Pod) -> &mut Early {
        let Given { rules, templates, .. } = &*self.given;
        let is_its = pod.pinned_to.is_none() && Arc::ptr_eq(&templates[self.turn], &pod.template);
        self.states.chunks_mut(rules.len()).nth(self.turn % WINDOW).filter(|_| is_its).unwrap_or_default()
    }
}
