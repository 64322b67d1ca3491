//! The kinds of object that events name.

use std::fmt;

use crate::cluster::Snapshot;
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
        use WorkloadKind::*;
        const WORDS: [(&str, &str, Kind); 12] = [
            ("deployment", "deploy", Kind::Workload(Deployment)),
            ("statefulset", "sts", Kind::Workload(StatefulSet)),
            ("replicaset", "rs", Kind::Workload(ReplicaSet)),
            ("replicationcontroller", "rc", Kind::Workload(ReplicationController)),
            ("daemonset", "ds", Kind::Workload(DaemonSet)),
            ("job", "job", Kind::Workload(Job)),
            ("cronjob", "cj", Kind::Workload(CronJob)),
            ("pod", "po", Kind::Pod),
            ("poddisruptionbudget", "pdb", Kind::Budget),
            ("horizontalpodautoscaler", "hpa", Kind::Autoscaler),
            ("resourcequota", "quota", Kind::Quota),
            ("nodepool", "nodepool", Kind::NodePool),
        ];
        let word = word.split('.').next()?.to_lowercase();
        let is_it = |long: &str, short: &str| word == short || word.strip_suffix('s').unwrap_or(&word) == long;
        WORDS.into_iter().find(|(long, short, _)| is_it(long, short)).map(|(.., kind)| kind)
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
