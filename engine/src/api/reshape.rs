//! Changes made to a cluster before a question is asked of it.

use super::Cluster;
use crate::control::replicas_of;
use crate::error::Result;
use crate::input::table::TableSource;
use crate::plan::{reshape, resize, sharing};

impl Cluster {
    /// Multiplies the replicas of every Deployment, StatefulSet, ReplicaSet and ReplicationController, and rounds up.
    pub fn scale(&self, factor: f64) -> Result<Self> {
        let scaled = self.changed(|world| reshape::scale(world, factor))?;
        let is_idle = factor != 1.0 && scaled.has_the_replicas_of(self);
        Ok(scaled.idle_if(
            is_idle,
            "--scale",
            "no workload's replicas come out otherwise; pods and Jobs are not scaled",
        ))
    }

    /// Sets each workload that has an autoscaler to that autoscaler's maximum.
    pub fn scale_to_hpa_max(&self) -> Result<Self> {
        let scaled = self.changed(reshape::scale_to_hpa_max)?;
        let is_idle = scaled.warnings().all(|it| it.code != "no-autoscalers") && scaled.has_the_replicas_of(self);
        Ok(scaled.idle_if(is_idle, "--scale hpa-max", "each autoscaler's target is at its maximum"))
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
        let repacked = self.changed(reshape::repack)?;
        let is_idle = !repacked.world.snapshot.pods().any(|(_, pod)| pod.status.repacked);
        Ok(repacked.idle_if(is_idle, "--repack", "no running pod has a controller that would move it"))
    }

    /// Gives the pods of Alibaba's trace their shares of GPUs, which reading it rounds up to whole ones.
    pub fn share_gpus(&self) -> Result<Self> {
        self.changed(|world| {
            Ok(sharing::share_gpus(world)?.unwrap_or_else(|| {
                let mut world = world.clone();
                world
                    .warnings
                    .raise("no-effect", "share-gpus", || "--share-gpus finds no pod that was rounded up".into());
                world
            }))
        })
    }

    /// Treats the pods of the scheduler `name` as the default scheduler's.
    pub fn with_scheduler_alias(&self, name: &str) -> Result<Self> {
        let snapshot = &self.world.snapshot;
        let mut templates =
            snapshot.workloads().map(|it| &it.template).chain(snapshot.pods().map(|(_, it)| &it.template));
        let is_idle = templates.all(|it| it.spec.rules.scheduler_name != name);
        let aliased = self.changed(|world| reshape::alias(world, name))?;
        Ok(aliased.idle_if(is_idle, &format!("--scheduler-alias {name}"), "no pod so far names that scheduler"))
    }

    fn has_the_replicas_of(&self, earlier: &Self) -> bool {
        let (now, before) = (&self.world.snapshot, &earlier.world.snapshot);
        now.workloads()
            .all(|it| before.workload(&it.key).is_some_and(|was| replicas_of(before, was) == replicas_of(now, it)))
    }

    pub(super) fn idle_if(mut self, is_idle: bool, option: &str, why: &str) -> Self {
        if is_idle {
            self.world.warnings.raise("no-effect", option, || format!("{option} changes nothing: {why}"));
        }
        self
    }
}
