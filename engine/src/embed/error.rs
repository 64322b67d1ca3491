//! Why a call on a live cluster fails.

use super::NodeId;

/// The result of a call on a live cluster.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a call fails. It has then changed nothing.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The text is not JSON.
    #[error(transparent)]
    Syntax(crate::Error),
    /// The JSON or the table is not valid or is past a limit, or the policy has failed.
    #[error(transparent)]
    Input(#[from] crate::Error),
    /// A name or a key is malformed.
    #[error("{0:?} is no name: expected 1 to 253 bytes, with no slash or control character")]
    BadName(String),
    /// A bitmap or a column is too short.
    #[error("{name} has {given} entries, and needs {needed}")]
    ShortBuffer {
        /// The argument.
        name: &'static str,
        /// The entries that it must have.
        needed: usize,
        /// The entries that it has.
        given: usize,
    },
    /// The node is not in the cluster.
    #[error("the cluster has no node with the id {}", u64::from(*.0))]
    StaleNode(NodeId),
    /// Slots have changed since a mask or a column was made.
    #[error("nodes have come or gone since that layout")]
    StaleLayout,
    /// The pod was compiled for an unrelated cluster.
    #[error("the pod was compiled for another cluster")]
    ForeignPod,
    /// No transaction is open.
    #[error("no transaction is open")]
    NoTransaction,
    /// Nothing has that name.
    #[error("there is no {0}")]
    NotFound(String),
    /// A pod of that name is on a node already.
    #[error("pod {0} is on a node already")]
    AlreadyBound(String),
    /// The pod is on no node.
    #[error("pod {0} is on no node")]
    NotBound(String),
    /// The API server has ended the watch, in these words. Its kind must be listed again.
    #[error("the watch has ended: {0}")]
    WatchEnded(String),
    /// The API server would refuse the pod, in these words.
    #[error("{0}")]
    Rejected(String),
}
