//! The kinds of object that events name.

use std::fmt;

use crate::cluster::Snapshot;
use crate::control::names_kind;
use crate::model::*;

/// What can be deleted besides a node.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Workload(WorkloadKind),
    Pod,
    Budget,
    Autoscaler,
    Quota,
    NodePool,
}

impl Kind {
    /// As kubectl takes it: singular, plural or short, and perhaps with its group.
    pub fn from_word(word: &str) -> Option<Self> {
        let others = [Self::Pod, Self::Budget, Self::Autoscaler, Self::Quota, Self::NodePool];
        WorkloadKind::ALL.map(Self::Workload).into_iter().chain(others).find(|kind| names_kind(word, &kind.to_string()))
    }

    pub fn is_in(self, snapshot: &Snapshot, key: &Key) -> bool {
        match self {
            Self::Workload(kind) => snapshot.find_workload(&key.namespace, kind, &key.name).is_some(),
            Self::Pod => snapshot.find_pod(&key.namespace, &key.name).is_some(),
            Self::Budget => snapshot.get::<Budget>(key).is_some(),
            Self::Autoscaler => snapshot.get::<Autoscaler>(key).is_some(),
            Self::Quota => snapshot.get::<Quota>(key).is_some(),
            Self::NodePool => snapshot.find::<NodePool>("", &key.name).is_some(),
        }
    }
}

/// The namespace and the name in a table's `[NAMESPACE/][KIND/]NAME`.
pub fn workload_in(cell: &str) -> (Option<&str>, &str) {
    let namespace = cell.split_once('/').map(|(first, _)| first).filter(|first| Kind::from_word(first).is_none());
    (namespace, cell.rsplit('/').next().unwrap_or(cell))
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Workload(kind) => return f.write_str(&kind.name()),
            Self::Pod => "Pod",
            Self::Budget => "PodDisruptionBudget",
            Self::Autoscaler => "HorizontalPodAutoscaler",
            Self::Quota => "ResourceQuota",
            Self::NodePool => "NodePool",
        })
    }
}
