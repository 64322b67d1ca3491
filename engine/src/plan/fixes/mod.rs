//! The smallest changes that would let an unschedulable pod fit.
//!
//! Guesses come from looking at the nodes. Each is then made in a transaction, put to the scheduler, and stripped of
//! whatever it can do without. The number of trials has a bound that depends on neither the cluster nor the pod.

mod change;
mod obstacles;

use std::fmt;
use std::sync::Arc;

use ahash::AHashSet;
use change::Change;
use obstacles::Barrier;

use crate::cluster::NodeId;
use crate::model::{Pod, Text};
use crate::schedule::Placer;

/// How many kinds of barrier are looked behind, and behind how many of them a new node is considered.
const MOST_BARRIERS: usize = 8;
const MOST_BARRIERS_FOR_NEW_NODES: usize = 2;
const MOST_GUESSES: usize = 40;
/// More changes than this are a different pod.
const MOST_CHANGES: usize = 8;

/// Changes that together let the pod fit, and none of which can be left out.
#[derive(Clone, Debug)]
pub struct Fix {
    changes: Vec<Change>,
    /// Where the pod then goes; `None` for a node that the fix adds.
    pub node: Option<Text>,
}

impl Fix {
    /// A stable name for each change.
    pub fn kinds(&self) -> impl Iterator<Item = &'static str> {
        self.changes.iter().map(Change::kind)
    }

    /// Whether `changes` would tell a reader nothing new: they are the same, or of these kinds and more.
    fn covers(&self, changes: &[Change]) -> bool {
        let has = |kind| changes.iter().any(|change| change.kind() == kind);
        let is_one_of_many = |change: &Change| matches!(change, Change::AddNode(_) | Change::Lower(_));
        let says_less = self.changes.len() < changes.len() || self.changes.iter().any(is_one_of_many);
        self.changes == changes || (says_less && self.kinds().all(has))
    }
}

impl fmt::Display for Fix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.changes.iter().map(Change::to_string).collect::<Vec<_>>().join(", and "))
    }
}

/// Up to `most` fixes, the smallest first. The placer is left as it was.
pub fn fixes(placer: &mut Placer, pod: &Pod, most: usize) -> Vec<Fix> {
    let mut guesses = guesses(placer, pod);
    guesses.sort_by_cached_key(|changes| size(changes));
    let mut fixes = Vec::<Fix>::new();
    for guess in guesses.into_iter().take(MOST_GUESSES) {
        if fixes.len() < most && !fixes.iter().any(|fix| fix.covers(&guess)) {
            let fix = tried(placer, pod, guess).map(|fix| stripped(placer, pod, fix));
            fixes.extend(
                fix.filter(|fix| !fix.changes.is_empty() && !fixes.iter().any(|held| held.covers(&fix.changes))),
            );
        }
    }
    fixes.sort_by_key(|fix| size(&fix.changes));
    fixes
}

fn size(changes: &[Change]) -> (usize, u32) {
    (changes.len(), changes.iter().map(Change::effort).sum())
}

fn guesses(placer: &mut Placer, pod: &Pod) -> Vec<Vec<Change>> {
    let (mut guesses, footprint) = (Vec::new(), placer.footprint(pod));
    for (barrier, nodes) in obstacles::barriers(placer, pod).into_iter().take(MOST_BARRIERS) {
        guesses.extend(guesses_behind(placer, pod, &barrier, &nodes));
    }
    let models = if pod.pinned_to.is_none() { obstacles::models(placer, pod) } else { Vec::new() };
    for (barrier, nodes) in models.into_iter().take(MOST_BARRIERS_FOR_NEW_NODES) {
        let new_nodes = obstacles::new_nodes(placer, pod.rules(), &footprint, &nodes).into_iter().map(Change::AddNode);
        guesses.extend(new_nodes.map(|node| barrier.bypass().into_iter().chain([node]).collect()));
    }
    let mut seen = AHashSet::new();
    guesses.retain(|changes: &Vec<Change>| changes.len() <= MOST_CHANGES && seen.insert(changes.clone()));
    guesses
}

/// For each easing of the pod's rules, what else it would take to get the best of `nodes` that the easing opens.
fn guesses_behind(placer: &mut Placer, pod: &Pod, barrier: &Barrier, nodes: &[NodeId]) -> Vec<Vec<Change>> {
    let footprint = placer.footprint(pod);
    let weightless = Change::Lower(obstacles::requests(&footprint).map(|(name, amount)| (name, amount, 0)).collect());
    let probe = changed(pod, barrier.bypass().iter().chain([&weightless]));
    let behind: AHashSet<_> = nodes.iter().copied().collect();
    let mut guesses = Vec::new();
    for easing in obstacles::easings(pod.spec(), &footprint) {
        placer.begin();
        easing.iter().for_each(|change| _ = change.make_in(placer, pod));
        let mut open = placer.feasible(&changed(&probe, &easing));
        placer.rollback();
        open.retain(|node| behind.contains(node));
        let Some((node, cut)) = obstacles::roomiest(placer, pod.spec(), &footprint, &open) else { continue };
        for clearing in barrier.clearings(pod.rules(), placer.node(node)) {
            guesses.push(clearing.into_iter().chain(easing.iter().cloned()).chain(cut.clone()).collect());
        }
    }
    guesses
}

fn changed<'a>(pod: &Pod, changes: impl IntoIterator<Item = &'a Change>) -> Pod {
    let mut pod = pod.clone();
    let spec = &mut Arc::make_mut(&mut pod.template).spec;
    changes.into_iter().for_each(|change| change.make_to(spec));
    pod
}

fn tried(placer: &mut Placer, pod: &Pod, changes: Vec<Change>) -> Option<Fix> {
    placer.begin();
    let made = changes.iter().try_for_each(|change| change.make_in(placer, pod));
    let node = made.and_then(|()| placer.choose(&changed(pod, &changes))).map(|node| placer.node(node).name.clone());
    placer.rollback();
    node.map(|node| Fix { changes, node: (node != change::NEW).then_some(node) })
}

fn stripped(placer: &mut Placer, pod: &Pod, mut fix: Fix) -> Fix {
    for index in (0..fix.changes.len()).rev() {
        let mut fewer = fix.changes.clone();
        fewer.remove(index);
        fix = tried(placer, pod, fewer).unwrap_or(fix);
    }
    fix
}
