//! Either autoscaler, behind one face.

use std::str::FromStr;
use std::sync::Arc;

use super::cluster_autoscaler::{ClusterAutoscaler, Groups};
use super::karpenter::{Karpenter, Offerings};
use crate::cluster::{Draft, Snapshot};
use crate::control::catalog::{Catalog, CatalogSource};
use crate::error::{Error, Result, Warnings};
use crate::model::Text;
use crate::simulate::clock::Time;
use crate::simulate::machines::Machines;
use crate::simulate::timed::TimedCluster;

/// What adds nodes for pending pods, and removes those that it can do without.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum NodeAutoscaler {
    /// It chooses each node's type within the NodePools.
    Karpenter,
    /// It resizes node groups.
    ClusterAutoscaler,
}

impl NodeAutoscaler {
    pub(crate) fn name(self) -> &'static str {
        ["Karpenter", "cluster-autoscaler"][self as usize]
    }
}

impl FromStr for NodeAutoscaler {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let found =
            [Self::Karpenter, Self::ClusterAutoscaler].into_iter().find(|it| it.name().eq_ignore_ascii_case(name));
        found
            .ok_or_else(|| Error::usage(format!("no autoscaler {name:.60?}: expected karpenter or cluster-autoscaler")))
    }
}

/// What an autoscaler may launch, worked out once for any number of simulations.
pub enum Setup {
    Karpenter(Arc<Offerings>),
    ClusterAutoscaler(Arc<Groups>),
}

impl Setup {
    /// `groups` are written `NAME=MIN:MAX`.
    pub fn new(
        kind: NodeAutoscaler,
        snapshot: &Snapshot,
        source: &CatalogSource,
        groups: &[String],
        warnings: &mut Warnings,
    ) -> Result<(Self, Arc<Catalog>)> {
        warnings.raise("modelled-autoscaler", "", || {
            format!(
                "{} is modelled from its source with its default flags, and what it leaves to chance goes by name",
                kind.name()
            )
        });
        if kind == NodeAutoscaler::Karpenter {
            let offerings = Offerings::read(snapshot, source, warnings)?;
            return Ok((Self::Karpenter(offerings.clone()), offerings.catalog.clone()));
        }
        let catalog = Catalog::read(source, snapshot, warnings)?;
        let groups = Groups::new(snapshot, source.table.as_ref().map(|_| &catalog), groups, warnings)?;
        Ok((Self::ClusterAutoscaler(Arc::new(groups)), Arc::new(catalog)))
    }
}

pub enum Actor {
    Karpenter(Box<Karpenter>),
    ClusterAutoscaler(Box<ClusterAutoscaler>),
}

impl Actor {
    /// From `removes_until` on it starts to remove no node.
    pub fn new(setup: &Setup, draft: &Draft, removes_until: Time) -> Self {
        match setup {
            Setup::Karpenter(it) => Self::Karpenter(Box::new(Karpenter::new(it.clone(), draft, removes_until))),
            Setup::ClusterAutoscaler(it) => {
                Self::ClusterAutoscaler(Box::new(ClusterAutoscaler::new(it.clone(), draft, removes_until)))
            }
        }
    }

    /// Of a cluster that has settled. Says whether it changed anything.
    pub fn review(&mut self, cluster: &mut TimedCluster, machines: &mut Machines, may_remove: bool) -> Result<bool> {
        match self {
            Self::Karpenter(it) => it.review(cluster, machines, may_remove),
            Self::ClusterAutoscaler(it) => it.review(cluster, machines, may_remove),
        }
    }

    /// Whether pods have yet to hear if it will launch anything for them.
    pub fn is_deciding(&self) -> bool {
        match self {
            Self::Karpenter(it) => it.is_deciding(),
            Self::ClusterAutoscaler(it) => it.is_deciding(),
        }
    }

    /// Each node, and why it stays.
    pub fn holds(&mut self, cluster: &mut TimedCluster, machines: &Machines) -> Result<Vec<(Text, Text)>> {
        match self {
            Self::Karpenter(it) => it.holds(cluster, machines),
            Self::ClusterAutoscaler(it) => Ok(it.holds(cluster)),
        }
    }
}
