//! Who chooses among the nodes that pass the filters, and among how many.

use super::Cluster;
use crate::cluster::Snapshot;
use crate::error::Warnings;
use crate::policy::Policy;

impl Cluster {
    /// Chooses nodes by `policy` in place of the profile's scores, or with `None` by those again. The filters stay.
    pub fn with_policy(mut self, policy: impl Into<Option<Policy>>) -> Self {
        self.runtime.policy = policy.into();
        self
    }

    /// Scores only as many nodes as kube-scheduler would by `percentageOfNodesToScore`, from its rotating start.
    pub fn with_sample(mut self, sample: bool) -> Self {
        self.runtime.sample = sample;
        self
    }

    /// Where the way that it decides is not what the input asks for, or changes nothing.
    pub(super) fn policy_warnings(&self, snapshot: &Snapshot) -> Warnings {
        let mut warnings = Warnings::default();
        let (profiles, nodes) = (&snapshot.scheduler_config().profiles, snapshot.node_count());
        let stated = profiles.iter().filter_map(|profile| profile.percentage_of_nodes_to_score).min();
        if let Some(percentage) = stated.filter(|percentage| *percentage < 100 && !self.runtime.sample) {
            warnings.raise("all-nodes-scored", "", || {
                format!("percentageOfNodesToScore is {percentage}, but every node is scored; --sample honours it")
            });
        }
        if self.runtime.sample && profiles.iter().all(|profile| profile.nodes_to_score(nodes) >= nodes) {
            warnings.raise("no-effect", "sample", || {
                format!("--sample changes nothing: kube-scheduler would score all {nodes} nodes too")
            });
        }
        let has_gpus = || snapshot.nodes().any(|(id, _)| snapshot.usage(id).gpus().1.all > 0);
        if self.runtime.policy.as_ref().is_some_and(Policy::is_for_gpus) && !has_gpus() {
            warnings.raise("no-effect", "policy", || "no node has nvidia.com/gpu, so the policy prefers none".into());
        }
        for key in self.runtime.policy.iter().flat_map(Policy::labels) {
            if snapshot.nodes().all(|(_, node)| node.labels.get(key).is_none()) {
                warnings.raise("no-effect", key, || format!("the policy reads the label {key}, which no node has"));
            }
        }
        warnings
    }
}
