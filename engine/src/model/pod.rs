//! Pods.

use std::fmt;
use std::sync::Arc;

use super::{
    AutoscalerAnnotations, Container, ContainerRole, Containers, Digest, GANG_SCHEDULERS, GpuIndexes, GpuShare, Key,
    Labels, List, Membership, Node, NodeAffinity, NodeTerm, PodDetails, PodName, PodResourceClaim, PodStatus, PodTerm,
    PodTerms, Port, ResourceList, Shared, SpreadConstraint, Text, Toleration, Volume, VolumeSource, names,
    unshared_slice,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pod {
    pub name: PodName,
    /// Replicas share one, and the engine takes a shared template as proof that two pods are alike.
    pub template: Arc<PodTemplate>,
    /// `spec.nodeName`.
    pub node: Option<Text>,
    /// A new DaemonSet pod's node. It stands for the required node term `metadata.name In [node]`, which is kept
    /// out of the template so that the pods can share it. The template then has no required node terms.
    pub pinned_to: Option<Text>,
    pub status: PodStatus,
}

impl Pod {
    /// A pod that has not been through admission.
    pub fn new(name: impl Into<PodName>, template: Arc<PodTemplate>) -> Self {
        Self { name: name.into(), template, node: None, pinned_to: None, status: PodStatus::default() }
    }

    /// A pod as a manifest with no status gives it: nothing says that it is not ready.
    pub fn ready(name: impl Into<PodName>, template: Arc<PodTemplate>) -> Self {
        Self { status: PodStatus { ready: true, ..PodStatus::default() }, ..Self::new(name, template) }
    }

    pub fn namespace(&self) -> &Text {
        &self.template.namespace
    }

    pub fn labels(&self) -> &Labels {
        &self.template.labels
    }

    pub fn owner(&self) -> Option<&Owner> {
        self.template.owner.as_deref()
    }

    pub fn spec(&self) -> &PodSpec {
        &self.template.spec
    }

    pub fn rules(&self) -> &PodRules {
        &self.template.spec.rules
    }

    pub fn priority(&self) -> i32 {
        self.template.priority()
    }

    /// `namespace/name`.
    pub fn key(&self) -> impl fmt::Display {
        fmt::from_fn(|f| write!(f, "{}/{}", self.namespace(), self.name))
    }

    #[inline]
    pub fn gang(&self) -> Option<Key> {
        self.rules().gang.as_ref().map(|it| Key::new(self.namespace(), &it.gang))
    }

    /// Whether it waits for a node.
    pub fn is_pending(&self) -> bool {
        self.node.is_none() && self.is_active()
    }

    /// Neither finished nor terminating, so that it counts as a replica.
    pub fn is_active(&self) -> bool {
        !self.status.phase.is_finished() && !self.status.terminating
    }

    /// Says which GPUs its share is on, or with none that it is on no node. It then has a template of its own.
    pub fn hold_gpus(&mut self, held: GpuIndexes) {
        let Some(share) = self.rules().gpu_share.as_deref() else { return };
        let names = if held.is_empty() { Vec::new() } else { share.names.clone() };
        if (&held, &names) != (&share.held, &share.names) {
            let share = Some(Arc::new(GpuShare { held, names, ..*share }));
            Arc::make_mut(&mut self.template).spec.rules_mut().gpu_share = share;
        }
    }

    /// The template with `pinned_to` written out as the node term it stands for.
    pub fn whole_template(&self) -> Arc<PodTemplate> {
        let mut template = self.template.clone();
        if let Some(node) = &self.pinned_to {
            Arc::make_mut(&mut template).spec.rules_mut().node_affinity.required =
                Some(vec![NodeTerm::named(node.clone())]);
        }
        template
    }
}

/// All that replicas have in common.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct PodTemplate {
    pub namespace: Text,
    pub labels: Labels,
    /// The controller among its `ownerReferences`.
    pub owner: Option<Shared<Owner>>,
    pub spec: PodSpec,
    /// `None` where no whole manifest gave it: in a table, or in a file that release 0.1.0 saved.
    pub details: Option<Arc<PodDetails>>,
}

impl PodTemplate {
    #[inline]
    pub fn priority(&self) -> i32 {
        self.spec.rules.priority.unwrap_or(0)
    }

    pub fn with_spec(&self, spec: PodSpec) -> Self {
        let Self { namespace, labels, owner, details, .. } = self;
        Self {
            namespace: namespace.clone(),
            labels: labels.clone(),
            owner: owner.clone(),
            spec,
            details: details.clone(),
        }
    }

    pub fn in_gang(&self, membership: Membership) -> Self {
        let mut template = Self { labels: membership.label(&self.labels), ..self.clone() };
        template.spec.rules_mut().gang = Some(Arc::new(membership));
        template
    }

    /// Whether all that placement reads of them is the same, but for their containers' amounts of cpu and memory.
    /// It compares addresses where it can, so it may overlook a likeness.
    #[inline]
    pub fn differs_only_in_size(&self, other: &Self) -> bool {
        let (own, theirs) = (&self.spec, &other.spec);
        Arc::ptr_eq(&own.rules, &theirs.rules)
            && (&self.namespace, &self.labels, &self.owner) == (&other.namespace, &other.labels, &other.owner)
            && own.volumes == theirs.volumes
            && own.containers.len() == theirs.containers.len()
            && own.containers.iter().zip(&*theirs.containers).all(|(own, theirs)| own.differs_only_in_size(theirs))
    }

    /// The same, but for their ordinals and the names of their claims, as with the pods of a StatefulSet.
    #[inline]
    pub fn differs_only_in_ordinal(&self, other: &Self) -> bool {
        fn pairwise<T>(own: &[T], theirs: &[T], are_alike: impl Fn(&T, &T) -> bool) -> bool {
            own.len() == theirs.len() && own.iter().zip(theirs).all(|(own, theirs)| are_alike(own, theirs))
        }
        let (own, theirs) = (&self.spec, &other.spec);
        Arc::ptr_eq(&own.rules, &theirs.rules)
            && Containers::ptr_eq(&own.containers, &theirs.containers)
            && (&self.namespace, &self.owner) == (&other.namespace, &other.owner)
            && pairwise(self.labels.entries(), other.labels.entries(), |(key, own), (other, theirs)| {
                key == other && (names::is_ordinal(key) || own == theirs)
            })
            && pairwise(&own.volumes, &theirs.volumes, |own, theirs| {
                (own.is_named_claim() && theirs.is_named_claim()) || own == theirs
            })
    }

    /// With none of what [`Self::differs_only_in_ordinal`] passes over.
    pub fn without_ordinal(&self) -> Self {
        let labels = self.labels.entries().iter().filter(|(key, _)| !names::is_ordinal(key));
        let mut template = Self { labels: labels.cloned().collect(), ..self.clone() };
        template.spec.volumes.retain(|volume| !volume.is_named_claim());
        template
    }

    pub fn digest(&self) -> Option<Digest> {
        self.details.as_ref()?.digest
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Owner {
    pub api_version: Text,
    pub kind: Text,
    pub name: Text,
}

/// The parts are shared separately, because pods that differ in one usually agree in the others.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PodSpec {
    /// Init containers and sidecars in their order, then the regular ones in theirs.
    pub containers: Containers,
    /// Only those that bear on placement or eviction.
    pub volumes: List<Volume>,
    pub rules: Arc<PodRules>,
}

impl Default for PodSpec {
    fn default() -> Self {
        Self { containers: Vec::new().into(), volumes: List::default(), rules: Arc::default() }
    }
}

impl PodSpec {
    pub fn rules_mut(&mut self) -> &mut PodRules {
        Arc::make_mut(&mut self.rules)
    }

    pub fn containers_mut(&mut self) -> &mut [Container] {
        unshared_slice(&mut self.containers)
    }

    /// How many of its volumes are claims or disks, and so bear on placement.
    #[inline]
    pub fn outside_volumes(&self) -> usize {
        self.volumes
            .iter()
            .filter(|volume| !matches!(volume.source, VolumeSource::EmptyDir { .. } | VolumeSource::Image(_)))
            .count()
    }

    /// The ports that the pod holds on its node while it runs, with or without those of its sidecars.
    pub fn host_ports(&self, with_sidecars: bool) -> impl Iterator<Item = &Port> {
        let counts = move |role| role == ContainerRole::Regular || (with_sidecars && role == ContainerRole::Sidecar);
        let running = self.containers.iter().filter(move |container| counts(container.role));
        running.flat_map(|container| &container.ports).filter(|port| port.host_port > 0)
    }

    /// The claims that its volumes name, as opposed to those that they hold the templates of.
    #[inline]
    pub fn named_claims(&self) -> impl Iterator<Item = &Text> {
        self.volumes.iter().filter_map(|it| if let VolumeSource::Claim(name) = &it.source { Some(name) } else { None })
    }

    pub fn image_volumes(&self) -> impl Iterator<Item = &Text> {
        self.volumes
            .iter()
            .filter_map(|it| if let VolumeSource::Image(image) = &it.source { Some(image) } else { None })
    }

    /// What a node must have among its `declaredFeatures`.
    pub fn required_features(&self) -> [Option<&'static str>; 2] {
        let restarts_all = self.containers.iter().any(|container| container.restarts_all);
        [
            restarts_all.then_some("RestartAllContainersOnContainerExits"),
            self.rules.host_network_without_host_users.then_some("UserNamespacesHostNetworkSupport"),
        ]
    }
}

/// The rest of a pod's spec.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PodRules {
    pub node_selector: Labels,
    pub node_affinity: NodeAffinity,
    pub tolerations: List<Toleration>,
    pub pod_affinity: PodTerms,
    pub pod_anti_affinity: PodTerms,
    pub spread: List<SpreadConstraint>,
    /// `spec.resources`.
    pub pod_requests: ResourceList,
    pub pod_limits: ResourceList,
    /// What the node holds in place of `pod_requests`, if a resize in progress makes that differ.
    pub pod_resizing: Option<Box<ResourceList>>,
    pub overhead: ResourceList,
    pub resource_claims: List<PodResourceClaim>,
    pub gang: Option<Arc<Membership>>,
    pub priority: Option<i32>,
    pub priority_class: Option<Text>,
    pub preemption_policy: Option<PreemptionPolicy>,
    pub runtime_class: Option<Text>,
    pub scheduler_name: Text,
    pub scheduling_gates: List<Text>,
    pub host_network: bool,
    pub host_network_without_host_users: bool,
    pub gpu_share: Option<Arc<GpuShare>>,
    pub restart_policy: RestartPolicy,
    pub termination_grace_seconds: i64,
    pub active_deadline_seconds: Option<i64>,
    pub autoscaler_annotations: AutoscalerAnnotations,
    /// What the API server would say of values that these types cannot hold, such as an unknown toleration operator.
    pub defects: List<Text>,
}

impl Default for PodRules {
    fn default() -> Self {
        Self {
            node_selector: Labels::default(),
            node_affinity: NodeAffinity::default(),
            tolerations: List::default(),
            pod_affinity: PodTerms::default(),
            pod_anti_affinity: PodTerms::default(),
            spread: List::default(),
            pod_requests: ResourceList::default(),
            pod_limits: ResourceList::default(),
            pod_resizing: None,
            overhead: ResourceList::default(),
            resource_claims: List::default(),
            gang: None,
            priority: None,
            priority_class: None,
            preemption_policy: None,
            runtime_class: None,
            scheduler_name: names::DEFAULT_SCHEDULER,
            scheduling_gates: List::default(),
            host_network: false,
            host_network_without_host_users: false,
            gpu_share: None,
            restart_policy: RestartPolicy::Always,
            termination_grace_seconds: 30,
            active_deadline_seconds: None,
            autoscaler_annotations: AutoscalerAnnotations::default(),
            defects: List::default(),
        }
    }
}

impl PodRules {
    /// Whether `node` passes the node selector and the required node affinity.
    pub fn selects_node(&self, node: &Node) -> bool {
        self.node_selector.iter().all(|(key, value)| node.labels.get(key) == Some(value))
            && self.node_affinity.admits(node)
    }

    /// Whether its scheduler, if that is not kube-scheduler, is one that comes with a gang API.
    pub fn has_gang_scheduler(&self) -> bool {
        self.gang.is_some() || GANG_SCHEDULERS.contains(&self.scheduler_name.as_str())
    }

    /// Whether its scheduler, if that is not kube-scheduler, is one that shares GPUs.
    pub fn shares_gpus_elsewhere(&self) -> bool {
        self.gpu_share.is_some() || self.scheduler_name == GpuShare::HAMI_SCHEDULER
    }

    /// Every pod affinity and anti-affinity term.
    pub fn pod_terms(&self) -> impl Iterator<Item = &PodTerm> {
        self.pod_affinity.iter().chain(self.pod_anti_affinity.iter())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum PreemptionPolicy {
    #[default]
    PreemptLowerPriority,
    Never,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum RestartPolicy {
    #[default]
    Always,
    OnFailure,
    Never,
}
