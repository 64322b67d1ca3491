//! A policy written in Rust.

use super::nodes::Nodes;
use super::pod::Pod;

/// Why a [`Rule`] gives up. The operation then fails with [`ErrorKind::Policy`](crate::ErrorKind::Policy).
pub type Failure = Box<dyn std::error::Error + Send + Sync>;

/// Scores all nodes for one pod at a time. [`Policy::rule`](crate::Policy::rule) makes a policy of it.
///
/// Planning tries many clusters, on several threads, so a rule should depend on nothing but its arguments.
pub trait Rule: Send + Sync {
    /// Fills `values`, which starts as a zero for each of `nodes`. Those of nodes that the pod does not fit are not
    /// read, and no other may be NaN. It is not asked about a pod that fits nowhere.
    fn score(&self, pod: &Pod, nodes: &Nodes, values: &mut [f64]) -> Result<(), Failure>;

    /// Whether it needs [`Nodes::score`], which takes longer to work out than all else in a decision.
    fn reads_score(&self) -> bool {
        false
    }
}
