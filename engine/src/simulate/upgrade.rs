//! A pool's upgrade, as each cloud goes about it: every node gives way to a new one.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use super::clock::Time;
use super::event::UpgradeFlags;
use super::history::EventType;
use super::machines::Machines;
use super::retirement::{Progress, Retirement, Terms};
use super::templates;
use super::timed::TimedCluster;
use crate::cluster::NodeId;
use crate::control::NodeTemplate;
use crate::control::catalog::{Catalog, Cloud};
use crate::error::{Error, Result};
use crate::model::{Portion, Text};

const REASON: &str = "Upgrade";

/// What sets one cloud's way apart.
#[derive(Clone, Copy)]
pub struct Procedure {
    /// How long a budget may hold up one node, and whether its pods are then deleted anyway.
    pub patience: Option<Time>,
    pub forces: bool,
    /// From the end of a drain to the node's termination.
    linger: Time,
    /// The extra nodes all come first and serve throughout, as opposed to one coming before each drain.
    keeps_buffers: bool,
    /// All the old nodes are cordoned at once, and the drains wait for no successor.
    cordons_all: bool,
}

impl Procedure {
    pub fn of(cloud: Option<Cloud>) -> Self {
        let plain =
            Self { patience: None, forces: false, linger: Time::ZERO, keeps_buffers: false, cordons_all: false };
        let minutes = |count| Some(Time::from_mins(count));
        match cloud {
            Some(Cloud::Eks) => Self {
                patience: minutes(15),
                linger: Time::from_mins(1),
                keeps_buffers: true,
                cordons_all: true,
                ..plain
            },
            Some(Cloud::Gke) => Self { patience: minutes(60), forces: true, ..plain },
            Some(Cloud::Aks) => Self { patience: minutes(30), keeps_buffers: true, ..plain },
            None => plain,
        }
    }
}

#[derive(Clone, Default)]
pub struct UpgradeRecord {
    pub start: Time,
    /// When it finished or failed.
    pub end: Option<Time>,
    pub nodes: usize,
    pub upgraded: usize,
    /// Of the new nodes, for as long as those that they replace were still there.
    pub extra_cost: f64,
    pub failure: Option<String>,
}

pub struct Upgrade {
    pub record: UpgradeRecord,
    procedure: Procedure,
    /// How many nodes may be under way at once with a successor that is launched first, and without.
    surge: usize,
    unavailable: usize,
    buffers: Vec<Text>,
    waiting: VecDeque<Step>,
    active: Vec<Step>,
}

struct Step {
    node: Text,
    zone: Option<Text>,
    template: Arc<NodeTemplate>,
    price: f64,
    /// Its name, and when it was launched.
    successor: Option<(Text, Time)>,
    is_surge: bool,
    retirement: Option<Retirement>,
    is_gone: bool,
}

impl Upgrade {
    pub fn start(
        cluster: &mut TimedCluster,
        machines: &mut Machines,
        (catalog, cloud): (&Catalog, Option<Cloud>),
        nodes: &[NodeId],
        flags: &UpgradeFlags,
    ) -> Result<Self> {
        let cloud = cloud.or_else(|| nodes.iter().find_map(|id| Cloud::of_node(cluster.placer.node(*id))));
        if cloud.is_none() {
            cluster.control.warnings.raise("unknown-cloud", "", || {
                "the nodes are of no known cloud, so the upgrade waits for a budget for ever: give --cloud".into()
            });
        }
        let mut procedure = Procedure::of(cloud);
        (procedure.forces, procedure.patience) =
            (procedure.forces || flags.force, procedure.patience.or(flags.force.then_some(Time::ZERO)));
        let mut zones = BTreeMap::<_, Vec<_>>::new();
        for id in nodes {
            let (node, template) =
                (cluster.placer.node(*id), templates::successor(cluster, catalog, *id, flags.to.as_ref())?);
            let (zone, price) = (node.zone().cloned(), catalog.price_of(&template.node).unwrap_or(0.0));
            let (node, (successor, is_surge, retirement, is_gone)) = (node.name.clone(), Default::default());
            zones.entry(zone.clone()).or_default().push(Step {
                node,
                zone,
                template,
                price,
                successor,
                is_surge,
                retirement,
                is_gone,
            });
        }
        let total = nodes.len() as u32;
        let unavailable =
            flags.max_unavailable.map(|it| it.rounded_down(total).max(u32::from(it.rounded_up(1) > 0)) as usize);
        let surge = flags.max_surge.map(|it: Portion| it.rounded_up(total) as usize);
        let (buffers, surge, unavailable) = match (procedure.cordons_all, surge.unwrap_or(1), unavailable) {
            (true, _, at_once) => {
                (surge.unwrap_or((2 * zones.len()).max(at_once.unwrap_or(1))), 0, at_once.unwrap_or(1))
            }
            (_, surge @ 1.., _) if procedure.keeps_buffers => (surge, 0, surge),
            (_, surge, unavailable) => (0, surge, unavailable.unwrap_or(usize::from(surge == 0))),
        };
        if surge + unavailable == 0 && total > 0 {
            return Err(Error::usage("with this --max-surge and --max-unavailable no node could be upgraded"));
        }
        // Buffers take the place of the last nodes, and must be in every zone.
        let ranked = zones.into_values().flat_map(|steps| steps.into_iter().rev().enumerate().rev());
        let mut steps = Vec::from_iter(ranked);
        steps.sort_by_key(|(from_last, _)| std::cmp::Reverse(if procedure.keeps_buffers { *from_last } else { 0 }));
        let mut waiting = VecDeque::from_iter(steps.into_iter().map(|(_, step)| step));
        let last = waiting.iter_mut().rev().take(buffers);
        let buffers = last.map(|step| step.launch(cluster, machines, false)).collect::<Result<_>>()?;
        let record = UpgradeRecord { start: cluster.clock.now, nodes: nodes.len(), ..UpgradeRecord::default() };
        Ok(Self { record, procedure, surge, unavailable, buffers, waiting, active: Vec::new() })
    }

    pub fn is_running(&self) -> bool {
        self.record.end.is_none()
    }

    /// Says whether it changed anything.
    pub fn review(&mut self, cluster: &mut TimedCluster, machines: &mut Machines) -> Result<bool> {
        self.buffers.retain(|name| machines.is_launching(name));
        if !self.is_running() || !self.buffers.is_empty() {
            return Ok(false);
        }
        let mut acted = self.take_next(cluster, machines)?;
        let (now, Procedure { patience, forces, linger, keeps_buffers, cordons_all }) =
            (cluster.clock.now, self.procedure);
        let is_awaited = |step: &Step, machines: &Machines| {
            step.successor.as_ref().is_some_and(|(name, _)| machines.is_launching(name))
        };
        for step in self.active.iter_mut().filter(|step| !step.is_gone) {
            let waits = is_awaited(step, machines);
            let progress = match (&mut step.retirement, cluster.placer.find_node(&step.node)) {
                (Some(retirement), _) => retirement.advance(cluster, machines),
                (None, None) => Progress::Gone,
                _ if waits => Progress::Idle,
                (None, Some(id)) => {
                    cordon(cluster, id)?;
                    let terms = Terms { reason: REASON, patience, forces, linger, ..Terms::default() };
                    step.retirement = Some(Retirement::new(cluster, id, terms, Vec::new()));
                    Progress::Evicted
                }
            };
            acted |= progress != Progress::Idle;
            match (progress, &step.successor) {
                (Progress::GaveUp, _) => {
                    let minutes = patience.unwrap_or_default().as_secs() / 60;
                    self.record.failure = Some(format!("a budget held up {} for {minutes} minutes", step.node));
                    self.record.end = Some(now);
                    return Ok(true);
                }
                (Progress::Gone, Some((_, since))) => {
                    self.record.extra_cost += step.price * (now - *since).as_secs_f64() / 3600.0
                }
                (Progress::Gone, None) => _ = step.launch(cluster, machines, keeps_buffers && !cordons_all)?,
                _ => {}
            }
            step.is_gone = progress == Progress::Gone;
        }
        let done = self.active.extract_if(.., |step| step.is_gone && !is_awaited(step, machines)).count();
        self.record.upgraded += done;
        self.record.end = (self.active.is_empty() && self.waiting.is_empty()).then_some(now);
        Ok(acted || done > 0)
    }

    /// Starts on as many nodes as it may.
    fn take_next(&mut self, cluster: &mut TimedCluster, machines: &mut Machines) -> Result<bool> {
        let (Procedure { keeps_buffers, cordons_all, .. }, before) = (self.procedure, self.waiting.len());
        if cordons_all && before == self.record.nodes {
            let nodes = Vec::from_iter(self.waiting.iter().filter_map(|step| cluster.placer.find_node(&step.node)));
            nodes.into_iter().try_for_each(|id| cordon(cluster, id))?;
        }
        while let Some(next) = self.waiting.front() {
            let busy =
                |is_surge| self.active.iter().filter(move |it| it.is_surge == is_surge && !(cordons_all && it.is_gone));
            let is_surge = busy(true).count() < self.surge;
            let is_in_turn = keeps_buffers || self.active.iter().all(|step| step.zone == next.zone);
            let may_start = is_in_turn && (is_surge || busy(false).count() < self.unavailable);
            let Some(mut step) = self.waiting.pop_front_if(|_| may_start) else { break };
            step.is_surge = is_surge;
            if is_surge {
                step.launch(cluster, machines, false)?;
            }
            self.active.push(step);
        }
        Ok(self.waiting.len() < before)
    }
}

impl Step {
    /// A machine that is reimaged keeps its name.
    fn launch(&mut self, cluster: &mut TimedCluster, machines: &mut Machines, is_reimaged: bool) -> Result<Text> {
        let (template, own) = (self.template.clone(), self.node.clone());
        let name = match is_reimaged {
            true => machines.launch_as(cluster, own.clone(), template, REASON).map(|()| own)?,
            false => machines.launch(cluster, template, REASON)?,
        };
        self.successor = Some((name.clone(), cluster.clock.now));
        Ok(name)
    }
}

fn cordon(cluster: &mut TimedCluster, id: NodeId) -> Result<()> {
    cluster.edit_node(id, |node| {
        node.set_cordon(true);
        (EventType::Cordoned, String::new())
    })
}
