//! Nodes, and the rules by which pods choose among them.

use super::Feature::*;
use super::*;

pub(super) const IMAGES: [(&str, i64); 3] = [("web:1", 400 << 20), ("db:latest", 1500 << 20), ("tiny:1", 30 << 20)];
const TAINT_KEYS: [&str; 3] = ["dedicated", "spot", "draining"];

impl Generator {
    pub fn node(&self, name: Text) -> Node {
        let hostname = if self.uses(MissingLabels, 5) { self.any_node() } else { name.clone() };
        let mut labels = vec![
            (names::HOSTNAME, hostname),
            (names::ZONE, self.any_zone()),
            label("rack", format!("rack-{}", self.below(self.node_count.div_ceil(4)))),
            label("pool", self.text(&POOLS)),
            label("generation", self.text(&["3", "4", "10", "new"])),
        ];
        labels.retain(|_| !self.uses(MissingLabels, 12));
        let images = self.subset(if self.has(Images) { 35 } else { 0 }, IMAGES);
        Node {
            name,
            labels: labels.into_iter().collect(),
            autoscaler_annotations: Default::default(),
            taints: self.taints(),
            unschedulable: self.uses(Taints, 5),
            allocatable: self.allocatable(),
            capacity: ResourceList::default(),
            images: images.into_iter().map(|(name, size)| Image { name: name.into(), size }).collect(),
            kubelet_version: None,
            declared_features: Vec::from_iter(
                self.uses(Versions, 60).then(|| "RestartAllContainersOnContainerExits".into()),
            ),
        }
    }

    /// The node with one thing changed.
    pub fn changed_node(&self, node: &Node) -> Node {
        let (node, other) = (node.clone(), self.node(node.name.clone()));
        match self.below(6) {
            0 => Node { labels: other.labels, ..node },
            1 => Node { taints: other.taints, ..node },
            2 => Node { allocatable: other.allocatable, ..node },
            3 => Node { images: other.images, ..node },
            4 => Node { unschedulable: !node.unschedulable, ..node },
            _ => Node { labels: node.labels.with([(names::ZONE, self.fresh_name("new-zone"))]), ..node },
        }
    }

    fn allocatable(&self) -> ResourceList {
        let (mut cpu, gib) = self.pick(&[(2000, 4), (4000, 16), (4000, 16), (8000, 16), (16_000, 128)]);
        let mut memory: i64 = gib << 30;
        if self.has(UnevenNodes) {
            (cpu, memory) = (cpu - self.below(200) as i64, memory - self.below(1 << 28) as i64);
        }
        if self.uses(ExtremeNodes, 20) {
            (cpu, memory) = self.pick(&[(0, memory), (cpu, 0), (1 << 33, memory), (cpu, (1 << 55) + 1), (1, 1)]);
        }
        let others = [(GPU, self.pick(&[1, 8])), (HUGEPAGES, 1 << 30), ("ephemeral-storage", 50 << 30)];
        let (mut others, limit) = (
            self.subset(if self.has(OtherResources) { 60 } else { 0 }, others),
            format!("attachable-volumes-csi-{DRIVER}"),
        );
        others.extend((self.has(Claims) && self.uses(Versions, 40)).then_some((limit.as_str(), 1)));
        amounts([("cpu", cpu), ("memory", memory), ("pods", self.pick(&[4, 110, 110, 110]))].into_iter().chain(others))
    }

    fn taints(&self) -> Vec<Taint> {
        let taint = |key: &str| {
            let effect = match () {
                () if self.uses(Taints, 10) => self.pick(&[Effect::NoSchedule, Effect::NoExecute]),
                () if self.uses(SoftTaints, 20) => Effect::PreferNoSchedule,
                () => return None,
            };
            Some(Taint { key: key.into(), value: self.text(&["", "yes"]), effect })
        };
        let mut taints = Vec::from_iter(TAINT_KEYS.into_iter().filter_map(taint));
        self.shuffle(&mut taints);
        taints
    }

    pub(super) fn toleration(&self) -> Toleration {
        let effect = self.pick(&[None, None, Some(Effect::NoSchedule), Some(Effect::PreferNoSchedule)]);
        let any = Toleration { operator: TolerationOperator::Exists, effect, ..Toleration::default() };
        match self.below(8) {
            0 => any,
            1 => Toleration { key: names::UNSCHEDULABLE, ..any },
            2..=4 => Toleration { key: self.text(&TAINT_KEYS), ..any },
            _ => Toleration { key: self.text(&TAINT_KEYS), value: "yes".into(), effect, ..Toleration::default() },
        }
    }

    pub(super) fn node_affinity(&self) -> NodeAffinity {
        let preference = || Weighted { weight: self.pick(&[1, 7, 50, 100]), term: self.node_term() };
        NodeAffinity {
            required: self.uses(NodeSelectors, 30).then(|| self.several(1..=2, || self.node_term())),
            preferred: if self.uses(NodePreferences, 50) {
                self.several(1..=3, preference).into()
            } else {
                List::default()
            },
        }
    }

    fn node_term(&self) -> NodeTerm {
        let expression = || match self.below(7) {
            0 => requirement("pool", Operator::In, [self.text(&POOLS), self.text(&POOLS)]),
            1 => requirement("pool", Operator::NotIn, [self.text(&POOLS)]),
            2 => requirement(&names::ZONE, Operator::In, [self.any_zone(), self.any_zone()]),
            3 => requirement(&names::HOSTNAME, self.pick(&[Operator::In, Operator::NotIn]), [self.any_node()]),
            4 => requirement("rack", self.pick(&[Operator::Exists, Operator::Exists, Operator::DoesNotExist]), []),
            _ => requirement("generation", self.pick(&[Operator::Gt, Operator::Lt]), [self.text(&["3", "5"])]),
        };
        let field = || requirement("metadata.name", self.pick(&[Operator::In, Operator::NotIn]), [self.any_node()]);
        match self.below(20) {
            0 => NodeTerm::default(),
            _ if self.uses(NamedNodes, 30) => {
                NodeTerm { expressions: self.several(0..=1, expression), fields: self.several(1..=2, field) }
            }
            _ => NodeTerm { expressions: self.several(1..=2, expression), fields: Vec::new() },
        }
    }
}
