//! What draws a pod to nodes and to other pods, or keeps it from them.

use super::{Labels, List, Node, Operator, Requirement, Selector, Text};

/// Requirements on a node's labels and name that must all hold. A term with none matches no node.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct NodeTerm {
    pub expressions: Vec<Requirement>,
    /// Their key is `metadata.name`.
    pub fields: Vec<Requirement>,
}

impl NodeTerm {
    /// The term that a DaemonSet gives its pod.
    pub fn named(node: Text) -> Self {
        Self { expressions: Vec::new(), fields: vec![Requirement::equal(arcstr::literal!("metadata.name"), node)] }
    }

    pub fn is_empty(&self) -> bool {
        self.expressions.is_empty() && self.fields.is_empty()
    }

    /// A term that is not well formed matches no node.
    pub fn is_well_formed(&self) -> bool {
        let suits =
            |field: &Requirement| matches!(field.operator, Operator::In | Operator::NotIn) && field.values.len() == 1;
        self.expressions.iter().all(Requirement::is_well_formed) && self.fields.iter().all(suits)
    }

    pub fn matches(&self, node: &Node) -> bool {
        !self.is_empty()
            && self.expressions.iter().all(|expression| expression.matches(&node.labels))
            && self.fields.iter().all(|field| field.accepts(Some(&node.name)))
            && self.is_well_formed()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Weighted<T> {
    pub weight: i32,
    pub term: T,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct NodeAffinity {
    /// One of these must match; `None` requires nothing.
    pub required: Option<Vec<NodeTerm>>,
    pub preferred: List<Weighted<NodeTerm>>,
}

impl NodeAffinity {
    pub fn admits(&self, node: &Node) -> bool {
        self.required.as_ref().is_none_or(|terms| terms.iter().any(|term| term.matches(node)))
    }
}

/// Some pods, and the label whose value says which nodes are near them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct PodTerm {
    pub selector: Option<Selector>,
    pub namespaces: List<Text>,
    pub namespace_selector: Option<Selector>,
    pub topology_key: Text,
    /// Admission folds these two lists into `selector`; the scheduler does not read them.
    pub match_label_keys: List<Text>,
    pub mismatch_label_keys: List<Text>,
}

impl PodTerm {
    /// Whether the term looks beyond the namespace of the pod that has it.
    pub fn names_namespaces(&self) -> bool {
        !self.namespaces.is_empty() || self.namespace_selector.is_some()
    }

    pub fn selects(&self, labels: &Labels) -> bool {
        self.selector.as_ref().is_some_and(|selector| selector.matches(labels))
    }
}

/// The terms of `podAffinity`, or of `podAntiAffinity`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct PodTerms {
    pub required: List<PodTerm>,
    pub preferred: List<Weighted<PodTerm>>,
}

impl PodTerms {
    pub fn iter(&self) -> impl Iterator<Item = &PodTerm> {
        self.required.iter().chain(self.preferred.iter().map(|weighted| &weighted.term))
    }

    pub fn edit_each(&mut self, mut change: impl FnMut(&mut PodTerm)) {
        self.required.edit_each(&mut change);
        self.preferred.edit_each(|weighted| change(&mut weighted.term));
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SpreadConstraint {
    pub max_skew: i32,
    pub topology_key: Text,
    /// `whenUnsatisfiable: DoNotSchedule`, as opposed to `ScheduleAnyway`.
    pub hard: bool,
    pub selector: Option<Selector>,
    pub min_domains: Option<i32>,
    /// `nodeAffinityPolicy: Honor`, the default.
    pub honor_affinity: bool,
    /// `nodeTaintsPolicy: Honor`; the default is `Ignore`.
    pub honor_taints: bool,
    pub match_label_keys: List<Text>,
}

impl SpreadConstraint {
    /// A constraint with the default policies and the null selector.
    pub fn new(topology_key: Text, max_skew: i32, hard: bool) -> Self {
        Self {
            max_skew,
            topology_key,
            hard,
            selector: None,
            min_domains: None,
            honor_affinity: true,
            honor_taints: false,
            match_label_keys: List::default(),
        }
    }
}
