//! One change to a pod or to the nodes: how it is made, how much it asks, and how it is put to a person.

use std::fmt;
use std::sync::Arc;

use crate::cluster::{Draft, NodeId, Snapshot};
use crate::control::{DaemonPods, NodeTemplate};
use crate::model::*;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Change {
    Uncordon(Text),
    Label {
        node: Text,
        labels: Labels,
    },
    AddNode(NewNode),
    Tolerate(Taint),
    /// Each resource with its present and its new amount.
    Lower(Vec<(Text, i64, i64)>),
    DropSelector(Labels),
    SoftenNodeAffinity,
    SoftenAffinity(PodTerm),
    SoftenAntiAffinity(PodTerm),
    Spread(SpreadConstraint, Easing),
    DropHostPorts,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Easing {
    HonorTaints,
    RaiseSkew,
    DropMinDomains,
    Soften,
}

/// A whole new node like one that is there.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct NewNode {
    pub like: Text,
    /// The topology keys for which it has a value that no other node has.
    pub new_domains: Vec<Text>,
    /// The allocatable amounts that are larger than the original's.
    pub larger: Vec<(Text, i64)>,
}

/// No real node or domain can have this name.
pub const NEW: Text = arcstr::literal!("(new)");

impl Change {
    /// A stable name for scripts.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Uncordon(_) => "uncordon",
            Self::Label { .. } => "label",
            Self::AddNode(node) if node.new_domains.is_empty() => "node",
            Self::AddNode(_) => "domain",
            Self::Tolerate(_) => "toleration",
            Self::Lower(_) => "request",
            Self::DropSelector(_) | Self::SoftenNodeAffinity => "node-affinity",
            Self::SoftenAffinity(_) => "pod-affinity",
            Self::SoftenAntiAffinity(_) => "pod-anti-affinity",
            Self::Spread(..) => "spread",
            Self::DropHostPorts => "host-port",
        }
    }

    /// Orders changes from those that give up little to those that cost money or defeat the pod's purpose.
    pub fn effort(&self) -> u32 {
        let keeps =
            |cuts: &[(Text, i64, i64)], share| cuts.iter().all(|(_, from, to)| *to as f64 >= *from as f64 * share);
        match self {
            Self::Uncordon(_) => 1,
            Self::Tolerate(taint) if taint.key.starts_with("node-role.kubernetes.io/") => 10,
            Self::Tolerate(_) | Self::Spread(_, Easing::HonorTaints) => 2,
            Self::Lower(cuts) if keeps(cuts, 0.75) => 2,
            Self::Spread(_, Easing::RaiseSkew | Easing::DropMinDomains) => 3,
            Self::Lower(cuts) if keeps(cuts, 0.5) => 4,
            Self::Label { .. } => 4,
            Self::DropSelector(_) | Self::SoftenNodeAffinity | Self::Spread(_, Easing::Soften) => 5,
            Self::SoftenAffinity(_) | Self::SoftenAntiAffinity(_) => 5,
            Self::AddNode(node) => 6 + u32::from(!node.new_domains.is_empty()) + u32::from(!node.larger.is_empty()),
            Self::DropHostPorts | Self::Lower(_) => 9,
        }
    }

    /// Makes the change, if it is one to the nodes or to the pod's fellow replicas. `None` if it cannot be made.
    pub fn make_in(&self, draft: &mut Draft, pod: &Pod) -> Option<()> {
        let copy = |name| Some(Node::clone(draft.node(draft.find_node(name)?)));
        let node = match self {
            Self::Uncordon(name) => {
                let mut node = Node { unschedulable: false, ..copy(name)? };
                node.taints.retain(|taint| taint.key != names::UNSCHEDULABLE);
                node
            }
            Self::Label { node, labels } => {
                let node = copy(node)?;
                Node { labels: node.labels.with(labels.entries().iter().cloned()), ..node }
            }
            Self::AddNode(new) => return new.add_to(draft),
            Self::SoftenAntiAffinity(_) => {
                self.make_to_replicas(draft, pod);
                return Some(());
            }
            _ => return Some(()),
        };
        draft.put_node(Arc::new(node)).ok().map(drop)
    }

    /// Anti-affinity keeps pods away in both directions, so it must go from the replicas that are running too.
    fn make_to_replicas(&self, draft: &mut Draft, pod: &Pod) {
        let Some(owner) = pod.owner() else { return };
        let mut latest = None::<[Arc<PodTemplate>; 2]>;
        for id in draft.pods_owned_by(pod.namespace(), &owner.kind, &owner.name) {
            let own = &draft.pod(id).template;
            latest.take_if(|[before, _]| !Arc::ptr_eq(before, own));
            let [_, after] = latest.get_or_insert_with(|| {
                let mut after = PodTemplate::clone(own);
                self.make_to(&mut after.spec);
                [own.clone(), Arc::new(after)]
            });
            draft.update_pod(id, |replica| replica.template = after.clone());
        }
    }

    /// Makes the change, if it is one to the pod. A soft rule filters nothing, so it is simply left out.
    pub fn make_to(&self, spec: &mut PodSpec) {
        match self {
            Self::Uncordon(_) | Self::Label { .. } | Self::AddNode(_) => {}
            Self::Tolerate(Taint { key, value, effect }) => {
                let (key, value, effect) = (key.clone(), value.clone(), Some(*effect));
                spec.rules_mut().tolerations.push(Toleration { key, value, effect, ..Toleration::default() });
            }
            Self::Lower(cuts) => cuts.iter().for_each(|(resource, _, to)| set_request(spec, resource, *to)),
            Self::DropSelector(labels) => {
                let selector = &mut spec.rules_mut().node_selector;
                *selector = labels.iter().fold(selector.clone(), |rest, (key, _)| rest.without(key));
            }
            Self::SoftenNodeAffinity => spec.rules_mut().node_affinity.required = None,
            Self::SoftenAffinity(term) => spec.rules_mut().pod_affinity.required.retain(|held| held != term),
            Self::SoftenAntiAffinity(term) => spec.rules_mut().pod_anti_affinity.required.retain(|held| held != term),
            Self::Spread(constraint, easing) => {
                spec.rules_mut().spread.edit_each(|held| match easing {
                    _ if held != constraint => {}
                    Easing::HonorTaints => held.honor_taints = true,
                    Easing::RaiseSkew => held.max_skew = held.max_skew.saturating_add(1),
                    Easing::DropMinDomains => held.min_domains = None,
                    Easing::Soften => held.hard = false,
                });
            }
            Self::DropHostPorts => spec.containers_mut().iter_mut().for_each(|container| container.ports = [].into()),
        }
    }
}

/// The filters read only the pod's total, so one container is given all of it.
fn set_request(spec: &mut PodSpec, resource: &Text, amount: i64) {
    let clear = |list: &mut ResourceList| list.set(resource.clone(), Quantity::ZERO);
    let rules = spec.rules_mut();
    clear(&mut rules.overhead);
    if rules.pod_requests.get(resource).is_some() {
        rules.pod_requests.set(resource.clone(), quantity_of(resource, amount));
        rules.pod_resizing = None;
    }
    for container in spec.containers_mut() {
        container.resizing = None;
        clear(&mut container.requests);
    }
    if let Some(main) = spec.containers_mut().last_mut() {
        main.requests.set(resource.clone(), quantity_of(resource, amount));
    }
}

impl NewNode {
    /// A plain copy, with every pod that it starts with.
    pub fn template(snapshot: &Snapshot, model: NodeId) -> NodeTemplate {
        NodeTemplate::copying(snapshot, model, &[]).with_daemon_pods(&DaemonPods::of(snapshot))
    }

    fn add_to(&self, draft: &mut Draft) -> Option<()> {
        let mut template = Self::template(draft, draft.find_node(&self.like)?);
        self.new_domains.iter().for_each(|key| template.move_to(key, &NEW));
        for (resource, amount) in &self.larger {
            template.node.allocatable.set(resource.clone(), quantity_of(resource, *amount));
        }
        template.put_in(draft, &NEW).ok().map(drop)
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Uncordon(node) => write!(f, "uncordon {node}"),
            Self::Label { node, labels } => write!(f, "label {node} {labels}"),
            Self::AddNode(node) => node.fmt(f),
            Self::Tolerate(taint) => write!(f, "tolerate {taint}"),
            Self::Lower(cuts) => {
                let cut = |(name, from, to): &(Text, i64, i64)| {
                    format!("the {name} request from {} to {}", quantity_of(name, *from), quantity_of(name, *to))
                };
                write!(f, "lower {}", cuts.iter().map(cut).collect::<Vec<_>>().join(" and "))
            }
            Self::DropSelector(labels) => write!(f, "drop {labels} from the nodeSelector"),
            Self::SoftenNodeAffinity => f.write_str("make the required node affinity preferred"),
            Self::SoftenAffinity(term) => write!(f, "make the pod affinity {} preferred", described(term)),
            Self::SoftenAntiAffinity(term) => write!(f, "make the pod anti-affinity {} preferred", described(term)),
            Self::Spread(SpreadConstraint { topology_key: key, max_skew, .. }, easing) => match easing {
                Easing::HonorTaints => write!(f, "set nodeTaintsPolicy: Honor on the spread over {key}"),
                Easing::RaiseSkew => {
                    write!(f, "raise maxSkew to {} on the spread over {key}", max_skew.saturating_add(1))
                }
                Easing::DropMinDomains => write!(f, "drop minDomains from the spread over {key}"),
                Easing::Soften => write!(f, "set whenUnsatisfiable: ScheduleAnyway on the spread over {key}"),
            },
            Self::DropHostPorts => f.write_str("do without the host ports"),
        }
    }
}

impl fmt::Display for NewNode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "add a node like {}", self.like)?;
        if !self.new_domains.is_empty() {
            write!(f, " in a new {}", self.new_domains.join(" and "))?;
        }
        for (index, (resource, amount)) in self.larger.iter().enumerate() {
            write!(f, " {} {} {resource}", if index == 0 { "with" } else { "and" }, quantity_of(resource, *amount))?;
        }
        Ok(())
    }
}

fn described(term: &PodTerm) -> String {
    match term.selector.as_ref().filter(|selector| !selector.is_empty()) {
        Some(selector) => format!("to {selector} by {}", term.topology_key),
        None => format!("by {}", term.topology_key),
    }
}
