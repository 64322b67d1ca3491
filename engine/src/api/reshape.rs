//! Changes made to a cluster before a question is asked of it.

use super::Cluster;
use crate::error::Result;
use crate::input::table::TableSource;
use crate::plan::{reshape, resize};

impl Cluster {
    /// Multiplies the replicas of every Deployment, StatefulSet, ReplicaSet and ReplicationController, and rounds up.
    pub fn scale(&self, factor: f64) -> Result<Self> {
        self.changed(|world| reshape::scale(world, factor))
    }

    /// Sets each workload that has an autoscaler to that autoscaler's maximum.
    pub fn scale_to_hpa_max(&self) -> Result<Self> {
        self.changed(reshape::scale_to_hpa_max)
    }

    /// Overrides requests from a table of `namespace`, `workload`, `container`, `cpu` and `memory`, and optionally
    /// `cpu_limit` and `memory_limit`. The next placement rolls them out.
    pub fn with_requests(&self, table: impl Into<TableSource>) -> Result<Self> {
        self.changed(|world| resize::with_requests(world, &table.into(), self.namespace()))
    }

    /// Gives containers the requests that the cluster's VerticalPodAutoscalers recommend, and moves limits as they would.
    pub fn with_vpa_requests(&self) -> Result<Self> {
        self.changed(resize::with_recommendations)
    }

    /// Takes every pod that a controller would replace off its node, so that the next placement places it afresh.
    pub fn repack(&self) -> Result<Self> {
        self.changed(reshape::repack)
    }

    /// Treats the pods of the scheduler `name` as the default scheduler's.
    pub fn with_scheduler_alias(&self, name: &str) -> Result<Self> {
        self.changed(|world| reshape::alias(world, name))
    }
}
