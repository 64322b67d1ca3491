//! Any object that podfit reads.

use std::sync::Arc;

use super::*;

/// With a word for its tag, since a narrower one has every move copy it askew.
#[derive(Clone, Debug, PartialEq)]
#[repr(usize)]
pub enum Object {
    Node(Arc<Node>),
    Pod(Pod),
    Workload(Arc<Workload>),
    ControllerRevision(Arc<ControllerRevision>),
    Namespace(Arc<Namespace>),
    Service(Arc<Service>),
    Autoscaler(Arc<Autoscaler>),
    VerticalAutoscaler(Arc<VerticalAutoscaler>),
    Budget(Arc<Budget>),
    PriorityClass(Arc<PriorityClass>),
    RuntimeClass(Arc<RuntimeClass>),
    LimitRange(Arc<LimitRange>),
    Quota(Arc<Quota>),
    Claim(Arc<Claim>),
    PersistentVolume(Arc<PersistentVolume>),
    StorageClass(Arc<StorageClass>),
    CsiNode(Arc<CsiNode>),
    CsiDriver(Arc<CsiDriver>),
    StorageCapacity(Arc<StorageCapacity>),
    VolumeAttachment(Arc<VolumeAttachment>),
    DeviceClass(Arc<DeviceClass>),
    ResourceSlice(Arc<ResourceSlice>),
    ResourceClaim(Arc<ResourceClaim>),
    ResourceClaimTemplate(Arc<ResourceClaimTemplate>),
    PodGroup(Arc<PodGroup>),
    TopologyLevels(Arc<TopologyLevels>),
    HyperNode(Arc<HyperNode>),
    NodePool(Arc<NodePool>),
    NodeClass(Arc<NodeClass>),
    SchedulerConfig(Arc<SchedulerConfig>),
    KubeletConfig(Arc<KubeletConfig>),
    /// The version that kubeadm's ClusterConfiguration states, which may be one that podfit does not know.
    Version(KubernetesVersion, Basis),
    Resource(Arc<Resource>),
    Unstructured(Arc<Unstructured>),
    /// It stands just before the object itself, and is never stored.
    Written(Written),
    Injection(Arc<Injection>),
    /// It follows the objects of its source, and is never stored.
    Release(Arc<Release>),
}

impl Unstructured {
    pub fn of_workload(key: &WorkloadKey) -> Self {
        let id = Self::id(key.kind.resource(), &key.name);
        Self { namespace: key.namespace.clone(), id, kind: key.kind.name(), ..Self::default() }
    }
}

/// The containers that webhooks add to a workload's pods.
#[derive(Clone, Debug, PartialEq)]
pub struct Injection {
    /// The workload's kind and name: `Deployment/web`.
    pub id: Text,
    /// Of a live pod, which has them among its own.
    pub pod: Arc<PodTemplate>,
    pub names: Vec<Text>,
}

impl Injection {
    pub fn id(kind: &str, name: &str) -> Text {
        [kind, name].join("/").into()
    }

    /// `Deployment shop/web`.
    pub fn title(&self) -> String {
        self.id.replacen('/', &format!(" {}/", self.pod.namespace), 1)
    }
}

/// What Helm does to a release, which decides the hooks that it runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum HelmAction {
    /// `pre-install` and `post-install`.
    Install,
    /// `pre-upgrade` and `post-upgrade`.
    Upgrade,
}

/// What is left to do or to tell once the objects of a release are stored.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Release {
    /// `None` until it is given or guessed.
    pub action: Option<HelmAction>,
    pub hooks: Vec<Hook>,
    /// Those that wait for the pre-hooks.
    pub workloads: Vec<WorkloadKey>,
    /// Its bare pods, which wait too.
    pub pods: Vec<Key>,
    /// Its custom resources, until their workloads are known.
    pub resources: Vec<Arc<Resource>>,
    pub rejected: Vec<RejectedWrite>,
}

impl Release {
    /// Of the objects of one file, folder or stream, less those that are live.
    pub fn of<'a>(objects: impl IntoIterator<Item = &'a Object>, hooks: Vec<Hook>) -> Self {
        let mut release = Self { hooks, ..Self::default() };
        for object in objects {
            match object {
                Object::Workload(it) if !it.exists => release.workloads.push(it.key.clone()),
                Object::Pod(it) if !it.status.exists && it.node.is_none() => {
                    release.pods.push(Key::new(it.namespace(), &it.name.as_str().into()))
                }
                Object::Resource(it) if !it.exists && it.json.is_some() => release.resources.push(it.clone()),
                _ => {}
            }
        }
        // A pod that is written twice is still created once.
        let mut seen = std::collections::BTreeSet::new();
        release.pods.retain(|key| seen.insert(key.clone()));
        release
    }
}

/// An object that Helm creates at one event.
#[derive(Clone, Debug, PartialEq)]
pub struct Hook {
    pub name: Text,
    pub action: HelmAction,
    pub is_post: bool,
    pub weight: i64,
    /// The delete policies `before-hook-creation`, `hook-succeeded` and `hook-failed`.
    pub replaces_earlier: bool,
    pub is_deleted_after: bool,
    pub is_deleted_on_failure: bool,
    pub object: Object,
}

impl Hook {
    /// Whether Helm waits for it to end.
    pub fn runs(&self) -> bool {
        matches!(&self.object, Object::Pod(_)) || self.job().is_some()
    }

    pub fn job(&self) -> Option<&Arc<Workload>> {
        match &self.object {
            Object::Workload(job) if job.key.kind == WorkloadKind::Job => Some(job),
            _ => None,
        }
    }
}

/// A creation or an update that the API server refuses.
#[derive(Clone, Debug, PartialEq)]
pub struct RejectedWrite {
    pub kind: Text,
    pub key: Key,
    pub message: Text,
}

impl RejectedWrite {
    pub fn warning(&self) -> String {
        let place =
            if self.key.namespace.is_empty() { String::new() } else { format!(" in namespace {}", self.key.namespace) };
        format!("the API server refuses a write{place}: {}", self.message)
    }

    pub fn workload(&self) -> Option<WorkloadKey> {
        let Key { namespace, name } = self.key.clone();
        Some(WorkloadKey { namespace, name, kind: WorkloadKind::from_name(&self.kind)? })
    }
}
