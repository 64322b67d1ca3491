//! All that the rest of the engine knows of a rule.

use std::hash::Hash;
use std::sync::Arc;

use super::partition::Partition;
use super::tally::{ClassSet, ClassSums, Counters, Sizes, Tally};
use super::values::{Classes, Events, Footprint, Incoming, NodeInfo, Reservation, Signature, Verdict};
use crate::cluster::{Change, NodeId, Snapshot, View};
use crate::kernels::{Ask, Bits};
use crate::model::{Plugin, Pod, PodTemplate, Text};

/// What a rule's verdict and raw score read, which decides how long they are kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// The Node object. They are kept until it changes.
    Node,
    /// That, and the pods on the node. They are kept until one comes or goes, and so the score is not normalised.
    Usage,
    /// Pods on other nodes too. They are worked out in each cycle, once for each [signature](Rule::signature).
    Topology,
    /// Anything, such as claims. Nothing is kept, and a rule that applies is prepared again for each cycle.
    Cluster,
}

/// What turns a rule on.
#[derive(Clone, Copy)]
pub enum Enabled {
    /// The profile, which also gives its order and its weight.
    By(Plugin),
    /// It filters after the profile's plugins.
    Always { weight: i64 },
}

/// A scheduler plugin. A value is its state for one pod, as PreFilter and PreScore would write it.
///
/// [`check`](Self::check) and [`score`](Self::score) are the rule. Every verdict, message and score comes from them,
/// and the bulk forms only say which nodes they need not be asked about.
pub trait Rule: Clone + Send + Sync {
    const ENABLED: Enabled;
    const SCOPE: Scope;
    /// It refuses only for want of the resources in its [footprint](Self::footprint), so what it says to a pod it
    /// says to any larger one.
    const ASKS_ONLY_FOR_ROOM: bool = false;
    /// Its [key](Self::key) has how much cpu or memory the pod asks for. While all such rules are put to the
    /// [sweep](Self::sweep), the others are not prepared again for a pod that differs only in that.
    const READS_SIZE: bool = false;
    /// For [`Scope::Usage`]: once prepared, it learns of pods only from [`NodeInfo::usage`]. So a replica can be given its
    /// node before the earlier ones are written to the cluster.
    ///
    /// For [`Scope::Cluster`]: it cannot tell apart the pods of a StatefulSet whose [claims are new](super::claims::NewClaims).
    const ALLOWS_BATCHES: bool = false;
    /// For a pod that is pinned to no node, [`prepare`](Self::prepare) reads only its template, the table's labels and
    /// taints, and what [placing leaves alone](Snapshot::unchanged_by_placing). So another thread may call it early.
    const PREPARES_AHEAD: bool = false;

    /// All that [`prepare`](Self::prepare) reads of the pod. Pods with equal keys share one state.
    fn key<'a>(incoming: &Incoming<'a>) -> impl Hash + PartialEq + use<'a, Self>;

    /// Why the pod is not to be tried at all, for now.
    fn pre_enqueue(_snapshot: &Snapshot, _pod: &Pod) -> Option<Text> {
        None
    }

    /// `None` if the rule cannot bear on this key whatever happens in the cluster; it then costs nothing. The error
    /// is PreFilter's reason to refuse every node.
    fn prepare(view: View, incoming: &Incoming) -> Result<Option<Self>, Text>;

    /// Comes next, and takes in the pods that are on nodes by then.
    fn count_pods(&mut self, _view: View) {}

    /// Whether this state can refuse a node.
    fn filters(&self) -> bool {
        true
    }

    /// The verdict on one node, as it is or as it would be with other pods. A node that passes both with some pods and
    /// without them must pass with any part of them.
    fn check(&self, _node: &NodeInfo) -> Verdict {
        Ok(())
    }

    /// No pod of a lower priority bears on any verdict, so evicting those cannot help.
    fn lowest_priority_read(&self) -> i32 {
        i32::MIN
    }

    /// For [`Scope::Cluster`]: the rows whose refusal is an error, which ends a cycle that gets that far with one.
    fn errors(&self) -> Option<&Bits> {
        None
    }

    /// For [`Scope::Cluster`]: a write that may help a pod which fits nowhere. `is_refused` says whether this rule is
    /// the first to refuse a row.
    fn post_filter(&self, _view: View, _is_refused: &dyn Fn(usize) -> bool) -> Option<Reservation> {
        None
    }

    /// For [`Scope::Cluster`], if it [allows batches](Self::ALLOWS_BATCHES) and filters: true only if no verdict changes
    /// when so many such pods come to a row that passes.
    fn holds_after(&self, _view: View, _row: usize, _pods: usize) -> bool {
        false
    }

    /// The only nodes that are filtered at all, for a rule of [`Scope::Node`] whose PreFilter names them.
    fn node_names<'a>(&'a self, _pod: &'a Pod) -> Option<&'a [Text]> {
        None
    }

    /// Whether this state gives scores. If not, each node gets 0.
    fn scores(&self) -> bool {
        false
    }

    /// PreScore's error, which fails a cycle that has more than one node to choose from.
    fn score_error(&self) -> Option<Text> {
        None
    }

    /// Comes before the scores of each cycle, in the scopes that keep none.
    fn pre_score(&mut self, _view: View, _feasible: &dyn Fn() -> Bits) {}

    fn score(&self, _node: &NodeInfo) -> i64 {
        0
    }

    /// Brings the raw scores of the feasible nodes to between 0 and 100. Equal ones may be given only once.
    fn normalize(&self, _scores: &mut [i64]) {}

    /// Takes in a change, and adds to `changed` each other row that it bears on. The view is as it is after all
    /// changes. False if the rule must be prepared again.
    fn follow(&mut self, _view: View, _change: &Change, _changed: &mut Vec<usize>) -> bool {
        true
    }

    /// Comes after the changes that were read together, when the view agrees with them.
    fn caught_up(&mut self, _view: View, _changed: &mut Vec<usize>) {}

    /// About how many pods preparing it again would read.
    fn pods_read(&self) -> usize {
        0
    }

    /// The changes that can turn a refusal into a pass, besides a change to that node or a pod leaving it.
    fn wakes_on(_incoming: &Incoming, _events: &mut Events) {}

    /// What the pod takes of any node, for those who estimate before they place.
    fn footprint(_incoming: &Incoming, _footprint: &mut Footprint) {}

    /// Whether it reads this label of nodes though no pod names it, so that nodes which differ in it are not alike.
    fn reads_label(_key: &str) -> bool {
        false
    }

    /// How many a node has left of the [slots](Footprint::slots) of this name, if they are this rule's.
    fn free_slots(_snapshot: &Snapshot, _node: NodeId, _name: &str) -> Option<i64> {
        None
    }

    /// For [`Scope::Cluster`]: what binding the pod to a node takes besides room. It must be nothing where
    /// [`prepare`](Self::prepare) gives `None`, or the profile does not run the rule.
    fn reserve(_snapshot: &Snapshot, _pod: &Pod, _node: NodeId, _reservations: &mut Vec<Reservation>) {}

    /// A bulk form: splits the rows until those of each part get one verdict, and one raw score unless the scope is
    /// [`Scope::Usage`].
    fn partition(&self, _view: View, partition: &mut Partition) {
        partition.set_all_apart();
    }

    /// A bulk form for [`Scope::Topology`]: rows with equal signatures get equal verdicts and raw scores, until
    /// [`follow`](Self::follow) names them. The rows of one part must have equal signatures.
    fn signature(&self, _view: View, row: usize, signature: &mut Signature) {
        signature.push(row as i64);
    }

    /// A bulk form for [`Scope::Topology`]: keeps the classes that pass.
    #[inline]
    fn keep_classes(&self, view: View, classes: &impl Classes, kept: &mut Vec<usize>) {
        kept.retain(|class| self.check(&NodeInfo::new(view, classes.example(*class))).is_ok());
    }

    /// A bulk form for [`Scope::Topology`]: PreScore, and then the raw score of each class that is `feasible`.
    #[inline]
    fn score_classes(&mut self, view: View, classes: &impl Classes, feasible: &[usize], scores: &mut [i64]) {
        self.pre_score(view, &|| classes.rows(feasible));
        for (score, class) in scores.iter_mut().zip(feasible) {
            *score = self.score(&NodeInfo::new(view, classes.example(*class)));
        }
    }

    /// For [`Scope::Topology`]: a number that rises whenever some signature's verdict or raw score may have changed.
    /// `None` if they may at any time, or hang on [`pre_score`](Self::pre_score).
    fn generation(&self) -> Option<u64> {
        None
    }

    /// A bulk form for [`Scope::Topology`]: adds all the counts that it reads, and says for how many replicas of a template
    /// that it serves their tallies can stand in for it. Unless that is 0, it owes the next two.
    fn counters<'a>(
        &'a mut self,
        _view: View<'a>,
        _template: &Arc<PodTemplate>,
        _counters: &mut Counters<'a>,
    ) -> usize {
        0
    }

    /// Those of `classes` that pass. Its own tallies come first.
    fn keep_tallied(&self, _tallies: &[Tally], _classes: ClassSet) -> ClassSet {
        unreachable!("the rule has no counters")
    }

    /// Adds the normalised and weighted score of each class that is `feasible`.
    fn score_tallied(
        &self,
        _tallies: &[Tally],
        _feasible: ClassSet,
        _sizes: &Sizes,
        _weight: i64,
        _sums: &mut ClassSums,
    ) {
        unreachable!("the rule has no counters")
    }

    /// A bulk form for [`Scope::Usage`]: reports each of `rows` that scores above 0, with its score.
    fn each_score(&self, view: View, rows: &Bits, mut report: impl FnMut(usize, i64)) {
        rows.iter().for_each(|row| report(row, self.score(&NodeInfo::new(view, row))));
    }

    /// A bulk form for [`Scope::Usage`]: puts the filter and the weighted score to the vector sweep, or drops from
    /// `rows` what the sweep cannot. False, with nothing changed, if it cannot be done.
    fn sweep(&self, _view: View, _weight: i64, _rows: &mut Bits, _ask: &mut Ask) -> bool {
        false
    }
}
