//! Autoscalers that cannot do their work, and upgrades that cannot finish.

use std::collections::BTreeMap;

use ahash::AHashMap;

use super::auditor::{Auditor, Subject};
use super::rule::AuditRule;
use crate::cluster::{NodeId, Snapshot};
use crate::control::catalog::Cloud;
use crate::control::{autoscaler_of, budget_health, is_per_node};
use crate::model::{Metric, MetricTarget, Node, NodePool, Pod, Request, Text, names, quantity_of};
use crate::plan::shrink::Marks;
use crate::simulate::Procedure;

/// The name of a node's pool, if it is one of Karpenter's or a cloud's.
fn pool_of(node: &Node) -> Option<&Text> {
    names::POOL_LABELS[..4].iter().find_map(|key| node.labels.get(key))
}

/// Whether each budget, by its address, can never allow an eviction.
#[derive(Default)]
struct Verdicts(AHashMap<*const crate::model::Budget, bool>);

impl Verdicts {
    /// Why no waiting would let a node be drained.
    fn obstacle(&mut self, snapshot: &Snapshot, node: NodeId) -> Option<String> {
        let pods = snapshot.pods_on(node).iter().map(|id| snapshot.pod(*id));
        pods.filter(|pod| pod.is_active() && !is_per_node(pod)).find_map(|pod| {
            let mut budgets = snapshot.budgets_selecting(pod.namespace(), pod.labels());
            let budget = budgets.next()?;
            let is_shut = *self.0.entry(std::sync::Arc::as_ptr(budget)).or_insert_with(|| {
                let health = budget_health(snapshot, budget);
                health.desired >= health.expected
            });
            match budgets.next() {
                Some(_) => Some(format!("pod {} has two budgets", pod.key())),
                None => is_shut.then(|| format!("the budget {} never lets pod {} go", budget.name, pod.key())),
            }
        })
    }
}

impl Auditor<'_> {
    /// `given` is the cluster before its pods were placed.
    pub(super) fn check_pools(&mut self, given: &Snapshot) {
        let (snapshot, mut verdicts, mut marks) = (self.snapshot, Verdicts::default(), None);
        let mut blocked = BTreeMap::<&Text, (usize, String)>::new();
        for (id, node, pool) in snapshot.nodes().filter_map(|(id, node)| Some((id, node, pool_of(node)?))) {
            let obstacle = verdicts.obstacle(snapshot, id);
            let held = marks.get_or_insert_with(|| Marks::new(given)).hold(snapshot, id).map(|why| why.to_string());
            if let Some(why) = held.or(obstacle.clone()).filter(|_| !node.is_control_plane()) {
                let subject = ("Node", &Text::new(), &node.name);
                self.report_on(
                    AuditRule::NodeNeverScalesDown,
                    subject,
                    format!("it stays however little it is used: {why}"),
                );
            }
            if let Some(why) = obstacle {
                let cloud = Cloud::of_node(node).filter(|_| node.labels.get(&names::NODE_POOL).is_none());
                let Procedure { patience, forces, .. } = Procedure::of(cloud);
                let end = match patience.map(|time| time.as_secs() / 60) {
                    Some(minutes) if forces => format!("after {minutes} minutes the pod is deleted anyway"),
                    Some(minutes) => format!("after {minutes} minutes the upgrade fails"),
                    None => "the drain waits for it".into(),
                };
                blocked.entry(pool).or_insert((0, format!("on {} {why}, and {end}", node.name))).0 += 1;
            }
        }
        for (pool, (count, why)) in blocked {
            let message = format!("an upgrade would block at {count} of its nodes: {why}");
            self.report_on(AuditRule::UpgradeBlocks, ("NodePool", &Text::new(), pool), message);
        }
    }

    pub(super) fn check_autoscalers(&mut self, subjects: &[Subject]) {
        let (snapshot, mut growth) = (self.snapshot, BTreeMap::<&Text, Vec<(Request, u32)>>::new());
        for Subject { family, pods, example } in subjects {
            let Some(autoscaler) = family.workload(snapshot).and_then(|it| autoscaler_of(snapshot, it)) else {
                continue;
            };
            let lacking = autoscaler.metrics.iter().find_map(|metric| match metric {
                Metric::Resource { name, container, target: MetricTarget::Utilization(_) } => example
                    .spec()
                    .scaling_request(name, container.as_deref())
                    .is_none_or(|it| it.is_zero())
                    .then_some(name),
                _ => None,
            });
            if let Some(name) = lacking {
                let message = format!(
                    "its autoscaler {} aims at a share of its {name} request, and a container has none",
                    autoscaler.name
                );
                self.report(AuditRule::TargetWithoutRequests, family, message);
            }
            let pool =
                |pod: &Pod| Some(snapshot.node(snapshot.find_node(pod.node.as_ref()?)?).labels.get(&names::NODE_POOL));
            let placed = Vec::from_iter(pods.iter().filter_map(|id| pool(snapshot.pod(*id))));
            if let Some(Some(name)) = placed.first().filter(|first| placed.iter().all(|it| it == *first)) {
                let more = autoscaler.max_replicas.saturating_sub(placed.len() as u32);
                growth.entry(name).or_default().push((Request::of(example.spec()), more));
            }
        }
        for (pool, more) in growth.iter().filter_map(|(name, more)| Some((snapshot.find::<NodePool>("", name)?, more)))
        {
            self.check_maxima(pool, more);
        }
    }

    /// `more` has the request of each autoscaled workload that runs only in the pool, and how many replicas it may add.
    fn check_maxima(&mut self, pool: &NodePool, more: &[(Request, u32)]) {
        let snapshot = self.snapshot;
        let nodes = snapshot.nodes().filter(|(_, node)| node.labels.get(&names::NODE_POOL) == Some(&pool.name));
        let is_exceeded = |(name, limit): (&Text, _)| {
            let added = more.iter().map(|(request, count)| request.get(name).saturating_mul((*count).into()));
            let added = Some(added.fold(0, i64::saturating_add)).filter(|added| *added > 0)?;
            let total = nodes.clone().map(|(id, _)| snapshot.requested(id, name)).fold(added, i64::saturating_add);
            let why = || {
                format!(
                    "at their autoscalers' maxima its pods request {} {name}, and its limit is {limit}",
                    quantity_of(name, total)
                )
            };
            (total > pool.limits.amount(name)).then(why)
        };
        if let Some(message) = pool.limits.iter().find_map(is_exceeded) {
            self.report_on(AuditRule::MaximaExceedPool, ("NodePool", &Text::new(), &pool.name), message);
        }
    }
}
