//! Those who change the cluster from outside its control plane: autoscalers, upgrades and the cloud.
//!
//! They have no timers of their own kind. Each asks to be woken, and looks once the instant has settled.

use std::sync::Arc;

use super::autoscalers::{Actor, NodeAutoscaler, Setup};
use super::clock::Time;
use super::edits::{self, Deletions};
use super::event::{Change, Nodes, Request, UpgradeFlags};
use super::horizontal::HorizontalAutoscalers;
use super::machines::Machines;
use super::templates;
use super::timed::TimedCluster;
use super::totals::Totals;
use super::upgrade::{Upgrade, UpgradeRecord};
use crate::cluster::{NodeId, Snapshot};
use crate::control::catalog::{Catalog, CatalogSource, Cloud};
use crate::error::{Error, Result, Warnings};
use crate::model::{Selector, Text, limits};

pub const NODE_STARTUP: Time = Time::from_secs(60);

/// Where nodes come from, and who asks for them.
pub struct Scaling {
    pub catalog: Arc<Catalog>,
    cloud: Option<Cloud>,
    node_startup: Time,
    autoscaler: Option<Setup>,
    /// From then on the autoscaler starts to remove no node.
    pub removes_until: Time,
    /// At the end it says why each node stays.
    pub explains: bool,
}

impl Scaling {
    /// The autoscaler, if there is one, only adds nodes.
    pub fn new(
        snapshot: &Snapshot,
        source: &CatalogSource,
        (autoscaler, groups, node_startup): (Option<NodeAutoscaler>, &[String], Time),
        warnings: &mut Warnings,
    ) -> Result<Self> {
        if autoscaler != Some(NodeAutoscaler::ClusterAutoscaler) {
            warnings.merge(&unused_groups(groups));
        }
        // In a simulation the cloud also says how an upgrade goes, so it is of use without a catalog.
        let (cloud, source) =
            (source.cloud, &CatalogSource { cloud: source.table.as_ref().and(source.cloud), ..source.clone() });
        let (autoscaler, catalog) = match autoscaler {
            Some(kind) => {
                Setup::new(kind, snapshot, source, groups, warnings).map(|(setup, catalog)| (Some(setup), catalog))?
            }
            None if source.table.is_some() || source.prices.is_some() => {
                (None, Arc::new(Catalog::read(source, snapshot, warnings)?))
            }
            None => {
                source.warn_if_unread(warnings);
                (None, Arc::default())
            }
        };
        Ok(Self { catalog, cloud, node_startup, autoscaler, removes_until: Time::ZERO, explains: false })
    }

    pub fn has_autoscaler(&self) -> bool {
        self.autoscaler.is_some()
    }
}

/// For bounds that no cluster-autoscaler will read.
pub fn unused_groups(groups: &[String]) -> Warnings {
    let mut warnings = Warnings::default();
    if !groups.is_empty() {
        warnings
            .raise("no-effect", "--group", || "--group changes nothing without --autoscaler cluster-autoscaler".into());
    }
    warnings
}

/// For a question in which only an autoscaler would launch a node, and there is none.
pub fn warn_of_node_startup(node_startup: Time, warnings: &mut Warnings) {
    if node_startup != NODE_STARTUP {
        warnings.raise("no-effect", "--node-startup", || "--node-startup changes nothing without --autoscaler".into());
    }
}

/// What they leave for the report.
#[derive(Default)]
pub struct Outcome {
    pub totals: Totals,
    pub upgrades: Vec<UpgradeRecord>,
    /// Each node and why the autoscaler keeps it, if that was asked.
    pub holds: Vec<(Text, Text)>,
    /// When the last row of a load table was played.
    pub last_row: Time,
}

pub struct Actors<'a> {
    scaling: &'a Scaling,
    pub machines: Machines,
    horizontal: HorizontalAutoscalers,
    deletions: Deletions,
    upgrades: Vec<Upgrade>,
    autoscaler: Option<Actor>,
    /// `None` where only the end matters.
    totals: Option<Totals>,
}

impl<'a> Actors<'a> {
    pub fn new(cluster: &mut TimedCluster, scaling: &'a Scaling) -> Self {
        let server = &mut **cluster.control;
        let (placer, warnings) = (&server.placer, &mut server.warnings);
        let totals = (!cluster.skips_to_end).then(|| Totals::new(placer, &scaling.catalog, warnings));
        let autoscaler = scaling.autoscaler.as_ref().map(|setup| Actor::new(setup, placer, scaling.removes_until));
        let machines = Machines { startup: scaling.node_startup, ..Machines::default() };
        cluster.wake_at(Time::ZERO);
        let (horizontal, deletions, upgrades) = Default::default();
        Self { scaling, machines, horizontal, deletions, upgrades, autoscaler, totals }
    }

    pub fn grant(&mut self, cluster: &mut TimedCluster, request: Request, until: Time) -> Result<()> {
        let lacks =
            |what: String| Err(Error::usage(format!("there is no {what:.200} at {} s", cluster.clock.now.as_secs())));
        match request {
            Request::Add(name, count, zone) => {
                let templates = templates::named(cluster, &self.scaling.catalog, &name, zone.as_ref())?;
                limits::NODES.check(cluster.placer.node_count() + count as usize)?;
                for template in templates.iter().cycle().take(count as usize) {
                    self.machines.launch(cluster, template.clone(), "Add")?;
                }
            }
            Request::Delete(kind, key) if !kind.is_in(&cluster.placer, &key) => {
                return lacks(format!("{kind} {}/{}", key.namespace, key.name));
            }
            Request::Delete(kind, key) => self.deletions.delete(cluster, kind, &key)?,
            Request::Restart(key) if cluster.placer.workload(&key).is_none() => return lacks(key.to_string()),
            Request::Restart(key) => edits::restart(cluster, &key)?,
            Request::Load(load) => self.horizontal.play(cluster, load, until),
        }
        Ok(())
    }

    /// Hears of an event that befalls some nodes.
    pub fn follow(
        &mut self,
        cluster: &mut TimedCluster,
        (named, ids): (&Nodes, &[NodeId]),
        change: &Change,
    ) -> Result<()> {
        let is_among = |outage: &Selector| ids.iter().any(|id| outage.matches(&cluster.placer.node(*id).labels));
        match (change, named) {
            (Change::Fail, Nodes::Selected(selector)) => self.machines.outages.push(selector.clone()),
            (Change::Recover, _) => self.machines.outages.retain(|outage| !is_among(outage)),
            (Change::Upgrade(flags), _) => self.upgrade(cluster, ids, flags)?,
            _ => {}
        }
        Ok(())
    }

    fn upgrade(&mut self, cluster: &mut TimedCluster, nodes: &[NodeId], flags: &UpgradeFlags) -> Result<()> {
        let Scaling { catalog, cloud, .. } = self.scaling;
        self.upgrades.push(Upgrade::start(cluster, &mut self.machines, (catalog, *cloud), nodes, flags)?);
        Ok(())
    }

    /// Says whether one of them changed anything. The rest then wait until the cluster has settled again.
    pub fn review(&mut self, cluster: &mut TimedCluster) -> Result<bool> {
        if let Some(totals) = &mut self.totals {
            totals.sample(cluster.clock.now, &cluster.placer, &self.scaling.catalog);
            totals.follow_readiness(cluster.clock.now, &mut cluster.history, &cluster.control.placer);
        }
        if self.machines.review(cluster)? || self.deletions.review(cluster) || self.horizontal.review(cluster)? {
            return Ok(true);
        }
        for upgrade in &mut self.upgrades {
            if upgrade.review(cluster, &mut self.machines)? {
                return Ok(true);
            }
        }
        // An upgrade's new nodes are empty at first, and the clouds keep them from being scaled down.
        let may_remove = !self.upgrades.iter().any(Upgrade::is_running);
        self.autoscaler.as_mut().map_or(Ok(false), |it| it.review(cluster, &mut self.machines, may_remove))
    }

    /// Whether nodes are on their way, or soon may be.
    pub fn is_busy(&self) -> bool {
        !self.machines.launching.is_empty()
            || self.upgrades.iter().any(|it| it.is_running() || it.record.failure.is_some())
            || self.autoscaler.as_ref().is_some_and(Actor::is_deciding)
    }

    pub fn is_playing_load(&self) -> bool {
        self.horizontal.has_rows_left()
    }

    /// How many placements they account for at most, which are no sign of pods that cannot stay anywhere.
    pub fn placements(&self) -> usize {
        self.horizontal.added + 250 * self.machines.terminated
    }

    pub fn finish(mut self, cluster: &mut TimedCluster) -> Result<Outcome> {
        let autoscaler = self.autoscaler.as_mut().filter(|_| self.scaling.explains);
        Ok(Outcome {
            holds: autoscaler.map(|it| it.holds(cluster, &self.machines)).transpose()?.unwrap_or_default(),
            totals: self.totals.unwrap_or_default(),
            upgrades: self.upgrades.into_iter().map(|it| it.record).collect(),
            last_row: self.horizontal.end,
        })
    }
}
