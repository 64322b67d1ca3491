//! Every kind of object besides nodes and pods, each in a store of its own.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use super::postings::{Ids, Postings, SelectorIndex};
use super::shared::{NameIndex, Slab, hash_of, hash_of_name};
use super::touch::touch;
use crate::model::*;

/// Tells an object from the others in its store. Only workloads have a kind.
pub type Identity<'a> = (&'a str, &'a str, Option<WorkloadKind>);

#[inline]
fn hash_of_identity((namespace, name, kind): Identity<'_>) -> u64 {
    hash_of_name((namespace, kind), name)
}

/// The term under which watched objects are filed.
const WATCHED: u64 = 0;

/// A kind of object that has a store.
pub trait Stored: Indexed + Clone + Send + Sync + 'static {
    fn identity(&self) -> Identity<'_>;
    fn store(objects: &Objects) -> &Store<Self>;
    fn store_mut(objects: &mut Objects) -> &mut Store<Self>;
}

/// How a kind is found besides by name.
pub trait Indexed {
    /// The pods that it selects in its namespace.
    fn pod_selector(&self) -> Option<Cow<'_, Selector>> {
        None
    }

    fn selects(&self, labels: &Labels) -> bool {
        self.pod_selector().is_some_and(|selector| selector.matches(labels))
    }

    /// The name of the object in its namespace that it belongs to or targets.
    fn parent(&self) -> Option<&str> {
        None
    }

    /// Whether it is of a rare sort, such as one that acts on every node, which must be found without reading the rest.
    fn is_watched(&self) -> bool {
        false
    }

    /// Any other hashes to file it under.
    fn terms(&self) -> impl Iterator<Item = u64> {
        std::iter::empty()
    }

    /// Whether a controller made it here, as opposed to the input giving it.
    fn is_generated(&self) -> bool {
        false
    }
}

#[derive(Clone)]
pub struct Store<T> {
    slab: Slab<Arc<T>>,
    by_name: NameIndex,
    /// Unset while they are [put off](Objects::put_off_indexes).
    indexes: OnceLock<Indexes>,
    generated: usize,
}

/// How objects are found besides by name.
#[derive(Clone, Default)]
struct Indexes {
    /// By namespace, and by parent.
    by_trait: Postings,
    selectors: SelectorIndex,
}

impl Indexes {
    fn set(&mut self, id: u32, object: &impl Stored, present: bool) {
        let namespace = object.identity().0;
        self.by_trait.set(hash_of(namespace), id, present);
        object.terms().for_each(|term| self.by_trait.set(term, id, present));
        if object.is_watched() {
            self.by_trait.set(WATCHED, id, present);
        }
        if let Some(parent) = object.parent() {
            self.by_trait.set(hash_of((namespace, parent)), id, present);
        }
        if let Some(selector) = object.pod_selector() {
            self.selectors.set(id, Some(namespace), &selector, present);
        }
    }
}

impl<T> Default for Store<T> {
    fn default() -> Self {
        Self { slab: Slab::default(), by_name: NameIndex::default(), indexes: Indexes::default().into(), generated: 0 }
    }
}

impl<T: Stored> Store<T> {
    pub fn len(&self) -> usize {
        self.slab.len()
    }

    pub fn generated(&self) -> usize {
        self.generated
    }

    pub fn get(&self, identity: Identity<'_>) -> Option<&Arc<T>> {
        self.find(identity).map(|id| &self.slab[id])
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<T>> + Clone {
        self.slab.iter().map(|(_, object)| object)
    }

    pub fn in_namespace(&self, namespace: &str) -> impl Iterator<Item = &Arc<T>> {
        let candidates = self.indexes().by_trait.get(hash_of(namespace)).map(|id| &self.slab[id]);
        candidates.filter(move |object| object.identity().0 == namespace)
    }

    pub fn children_of(&self, namespace: &str, parent: &str) -> impl Iterator<Item = &Arc<T>> {
        let candidates = self.indexes().by_trait.get(hash_of((namespace, parent))).map(|id| &self.slab[id]);
        candidates.filter(move |object| object.identity().0 == namespace && object.parent() == Some(parent))
    }

    pub fn watched(&self) -> impl Iterator<Item = &Arc<T>> {
        self.under(WATCHED)
    }

    /// Those that are filed under one of their [terms](Indexed::terms).
    pub fn under(&self, term: u64) -> impl Iterator<Item = &Arc<T>> {
        self.indexes().by_trait.get(term).map(|id| &self.slab[id])
    }

    pub fn has_watched(&self) -> bool {
        self.has_term(WATCHED)
    }

    pub fn has_term(&self, term: u64) -> bool {
        self.indexes().by_trait.count(term) > 0
    }

    pub fn selecting(&self, namespace: &str, labels: &Labels) -> impl Iterator<Item = &Arc<T>> {
        let mut ids = Ids::new();
        self.selectors().candidates(namespace, labels, &mut ids);
        ids.sort_unstable();
        ids.dedup();
        ids.into_iter()
            .map(|id| &self.slab[id])
            .filter(move |object| object.identity().0 == namespace && object.selects(labels))
    }

    pub fn selectors(&self) -> &SelectorIndex {
        &self.indexes().selectors
    }

    /// Returns the object that it replaces.
    pub fn put(&mut self, object: Arc<T>) -> Option<Arc<T>> {
        let is_filed_alike = |old: &T| {
            (old.parent(), old.is_watched(), old.is_generated(), old.pod_selector())
                == (object.parent(), object.is_watched(), object.is_generated(), object.pod_selector())
                && old.terms().eq(object.terms())
        };
        let hash = hash_of_identity(object.identity());
        let id = self.by_name.find(hash, |id| self.slab[id].identity() == object.identity());
        if let Some(id) = id.filter(|id| is_filed_alike(&self.slab[*id])) {
            return Some(std::mem::replace(&mut self.slab[id], object));
        }
        let old = id.and_then(|_| self.remove(object.identity()));
        self.by_name.insert(hash, self.slab.next_id());
        self.index(self.slab.next_id(), &object, true);
        self.slab.insert(object);
        old
    }

    pub fn remove(&mut self, identity: Identity<'_>) -> Option<Arc<T>> {
        let id = self.find(identity)?;
        let object = self.slab.remove(id);
        self.by_name.remove(hash_of_identity(identity), id);
        self.index(id, &object, false);
        Some(object)
    }

    /// An object's position among the others.
    pub fn find(&self, identity: Identity<'_>) -> Option<u32> {
        // Most kinds have no objects or a few, which are quicker to compare than a name is to hash.
        if self.slab.end() <= 4 {
            return self.slab.iter().find(|(_, object)| object.identity() == identity).map(|(id, _)| id);
        }
        self.by_name.find(hash_of_identity(identity), |id| self.slab[id].identity() == identity)
    }

    /// See [`Snapshot::read_ahead`](super::Snapshot::read_ahead). Each pass needs what the one before has read.
    pub fn read_ahead(&self, names: &[(&str, &str)], read: impl Fn(&T) -> usize) {
        let hashes = Vec::from_iter(names.iter().map(|(namespace, name)| hash_of_identity((namespace, name, None))));
        let ids = Vec::from_iter(hashes.into_iter().filter_map(|hash| self.by_name.find(hash, |_| true)));
        touch(&ids, |id| self.slab[*id].identity().1.len() ^ read(&self.slab[*id]));
    }

    fn index(&mut self, id: u32, object: &T, present: bool) {
        if object.is_generated() {
            self.generated = if present { self.generated + 1 } else { self.generated - 1 };
        }
        self.indexes.get_mut().into_iter().for_each(|indexes| indexes.set(id, object, present));
    }

    #[inline]
    fn indexes(&self) -> &Indexes {
        self.indexes.get_or_init(|| {
            let mut indexes = Indexes::default();
            self.slab.iter().for_each(|(id, object)| indexes.set(id, &**object, true));
            indexes
        })
    }
}

/// Does something with an object whose kind is known only at run time.
pub trait Receiver {
    fn receive<T: Stored>(&mut self, object: Arc<T>);
    fn remove<T: Stored>(&mut self, key: &Key);
}

macro_rules! stores {
    ($($field:ident: $kind:ident as $name:literal = |$object:pat_param| $identity:expr;)*) => {
        #[derive(Clone, Default)]
        pub struct Objects {
            $($field: triomphe::Arc<Store<$kind>>,)*
        }

        impl Objects {
            pub fn iter(&self) -> impl Iterator<Item = Object> {
                std::iter::empty()$(.chain(self.$field.iter().cloned().map(Object::$kind)))*
            }

            pub fn remove_of_kind(receiver: &mut impl Receiver, kind: &str, key: &Key) {
                match kind {
                    $($name => receiver.remove::<$kind>(key),)*
                    _ => {}
                }
            }

            /// The stored object of the same kind and name.
            pub fn counterpart(&self, object: &Object) -> Option<Object> {
                match object {
                    $(Object::$kind(object) => self.$field.get(object.identity()).cloned().map(Object::$kind),)*
                    _ => None,
                }
            }

            /// The keys of all the objects that manifests call `kind`, nodes and pods aside.
            pub fn keys_of_kind(&self, kind: &str) -> Vec<Key> {
                let identities = std::iter::empty()$(.chain(self.$field.iter().map(|it| (it.identity(), $name))))*;
                let of_kind = identities.filter(|((.., own), name)| own.map_or(*name == kind, |it| it.name() == kind));
                of_kind.map(|((namespace, name, _), _)| Key::new(&namespace.into(), &name.into())).collect()
            }

            /// Hands over any object but a node or a pod.
            pub fn dispatch(object: Object, receiver: &mut impl Receiver) {
                match object {
                    $(Object::$kind(object) => receiver.receive(object),)*
                    Object::Node(_) | Object::Pod(_) | Object::Release(_) | Object::Resource(_) | Object::Version(..) => {}
                    Object::Written(_) => {}
                }
            }
        }

        /// The kind, namespace and name of any object but a node or a pod.
        pub fn identify(object: &Object) -> Option<(&'static str, &str, &str)> {
            match object {
                $(Object::$kind(object) => Some(($name, object.identity().0, object.identity().1)),)*
                _ => None,
            }
        }

        $(impl Stored for $kind {
            fn identity(&self) -> Identity<'_> {
                let $object = self;
                $identity
            }

            fn store(objects: &Objects) -> &Store<Self> {
                &objects.$field
            }

            fn store_mut(objects: &mut Objects) -> &mut Store<Self> {
                unshared(&mut objects.$field)
            }
        })*
    };
}

stores! {
    scheduler_config: SchedulerConfig as "KubeSchedulerConfiguration" = |_| ("", "", None);
    kubelet_config: KubeletConfig as "KubeletConfiguration" = |_| ("", "", None);
    namespaces: Namespace as "Namespace" = |it| ("", &it.name, None);
    priority_classes: PriorityClass as "PriorityClass" = |it| ("", &it.name, None);
    runtime_classes: RuntimeClass as "RuntimeClass" = |it| ("", &it.name, None);
    limit_ranges: LimitRange as "LimitRange" = |it| (&it.namespace, &it.name, None);
    quotas: Quota as "ResourceQuota" = |it| (&it.namespace, &it.name, None);
    budgets: Budget as "PodDisruptionBudget" = |it| (&it.namespace, &it.name, None);
    services: Service as "Service" = |it| (&it.namespace, &it.name, None);
    autoscalers: Autoscaler as "HorizontalPodAutoscaler" = |it| (&it.namespace, &it.name, None);
    vertical_autoscalers: VerticalAutoscaler as "VerticalPodAutoscaler" = |it| (&it.namespace, &it.name, None);
    node_pools: NodePool as "NodePool" = |it| ("", &it.name, None);
    node_classes: NodeClass as "EC2NodeClass" = |it| ("", &it.name, None);
    storage_classes: StorageClass as "StorageClass" = |it| ("", &it.name, None);
    csi_drivers: CsiDriver as "CSIDriver" = |it| ("", &it.name, None);
    csi_nodes: CsiNode as "CSINode" = |it| ("", &it.name, None);
    storage_capacities: StorageCapacity as "CSIStorageCapacity" = |it| (&it.namespace, &it.name, None);
    volumes: PersistentVolume as "PersistentVolume" = |it| ("", &it.name, None);
    attachments: VolumeAttachment as "VolumeAttachment" = |it| ("", &it.name, None);
    unstructured: Unstructured as "Unstructured" = |it| (&it.namespace, &it.id, None);
    injections: Injection as "Injection" = |it| (&it.pod.namespace, &it.id, None);
    claims: Claim as "PersistentVolumeClaim" = |it| (&it.namespace, &it.name, None);
    device_classes: DeviceClass as "DeviceClass" = |it| ("", &it.name, None);
    slices: ResourceSlice as "ResourceSlice" = |it| ("", &it.name, None);
    resource_claim_templates: ResourceClaimTemplate as "ResourceClaimTemplate" = |it| (&it.namespace, &it.name, None);
    resource_claims: ResourceClaim as "ResourceClaim" = |it| (&it.namespace, &it.name, None);
    pod_groups: PodGroup as "PodGroup" = |it| (&it.namespace, &it.name, None);
    topologies: TopologyLevels as "Topology" = |it| ("", &it.name, None);
    hyper_nodes: HyperNode as "HyperNode" = |it| ("", &it.name, None);
    revisions: ControllerRevision as "ControllerRevision" = |it| (&it.namespace, &it.name, None);
    workloads: Workload as "Workload" = |it| (&it.key.namespace, &it.key.name, Some(it.key.kind));
}

impl Objects {
    pub fn forget_workloads(&mut self) {
        (self.workloads, self.revisions, self.claims) = Default::default();
    }

    /// Has the kinds of which a cluster has many, and this one has had none, indexed only once they are looked for.
    pub fn put_off_indexes(&mut self) {
        fn put_off<T: Stored>(store: &mut triomphe::Arc<Store<T>>) {
            if store.slab.end() == 0 {
                unshared(store).indexes.take();
            }
        }
        put_off(&mut self.services);
        put_off(&mut self.budgets);
        put_off(&mut self.autoscalers);
        put_off(&mut self.csi_nodes);
    }

    /// Makes those now.
    pub fn catch_up_indexes(&self) {
        _ = [self.autoscalers.indexes(), self.csi_nodes.indexes(), self.services.indexes(), self.budgets.indexes()];
    }

    pub fn forget_claims(&mut self) {
        (self.claims, self.volumes, self.resource_claims) = Default::default();
    }
}

impl Indexed for Service {
    fn pod_selector(&self) -> Option<Cow<'_, Selector>> {
        (!self.selector.is_empty()).then(|| Cow::Owned(Selector::from_labels(&self.selector)))
    }

    fn selects(&self, labels: &Labels) -> bool {
        !self.selector.is_empty() && self.selector.iter().all(|(key, value)| labels.get(key) == Some(value))
    }
}

impl Indexed for Workload {
    fn parent(&self) -> Option<&str> {
        self.owner.as_ref().map(|owner| owner.name.as_str())
    }

    fn is_watched(&self) -> bool {
        self.key.kind == WorkloadKind::DaemonSet
    }
}

impl Indexed for Namespace {
    fn is_watched(&self) -> bool {
        self.terminating
    }
}

impl Indexed for Quota {
    fn is_watched(&self) -> bool {
        self.may_count_objects()
    }
}

impl Indexed for ControllerRevision {
    fn parent(&self) -> Option<&str> {
        self.owner.as_ref().map(|owner| owner.name.as_str())
    }
}

impl Indexed for Budget {
    fn pod_selector(&self) -> Option<Cow<'_, Selector>> {
        self.selector.as_ref().map(Cow::Borrowed)
    }
}

impl Indexed for Autoscaler {
    fn parent(&self) -> Option<&str> {
        Some(&self.target_name)
    }
}

impl Indexed for VolumeAttachment {
    fn parent(&self) -> Option<&str> {
        Some(&self.node)
    }
}

impl Indexed for PersistentVolume {
    fn parent(&self) -> Option<&str> {
        Some(self.claim.as_ref().map(|(_, name)| name).or(self.host()).unwrap_or(&self.class))
    }
}

impl Indexed for Claim {
    fn is_generated(&self) -> bool {
        self.origin == ClaimOrigin::Generated
    }
}

impl Indexed for Unstructured {
    fn parent(&self) -> Option<&str> {
        Some(self.resource())
    }
}

pub fn pool_term(driver: &str, pool: &str) -> u64 {
    hash_of(("pool", driver, pool))
}

pub fn device_term(driver: &str, pool: &str, device: &str) -> u64 {
    hash_of((driver, pool, device))
}

impl Indexed for ResourceSlice {
    fn parent(&self) -> Option<&str> {
        self.node_name().map(Text::as_str)
    }

    fn is_watched(&self) -> bool {
        self.node_name().is_none()
    }

    fn terms(&self) -> impl Iterator<Item = u64> {
        std::iter::once(pool_term(&self.driver, &self.pool))
    }
}

impl Indexed for ResourceClaim {
    fn parent(&self) -> Option<&str> {
        self.made_for.as_ref().map(|(pod, _)| pod.as_str())
    }

    fn is_watched(&self) -> bool {
        self.refusal.is_some()
    }

    fn terms(&self) -> impl Iterator<Item = u64> {
        self.devices().iter().filter(|it| !it.admin_access).map(|it| device_term(&it.driver, &it.pool, &it.device))
    }
}

impl Indexed for DeviceClass {}
impl Indexed for PodGroup {}
impl Indexed for TopologyLevels {}
impl Indexed for HyperNode {}
impl Indexed for ResourceClaimTemplate {}
impl Indexed for Injection {}
impl Indexed for SchedulerConfig {}
impl Indexed for CsiNode {}
impl Indexed for KubeletConfig {}
impl Indexed for PriorityClass {}
impl Indexed for RuntimeClass {}
impl Indexed for LimitRange {}
impl Indexed for VerticalAutoscaler {}
impl Indexed for StorageClass {}
impl Indexed for CsiDriver {}
impl Indexed for NodePool {}
impl Indexed for NodeClass {}
impl Indexed for StorageCapacity {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn indexes_that_were_put_off_find_what_is_there_by_then_and_follow_from_then_on() {
        let service = |name: &str| {
            let selector = Labels::from_iter([("app".into(), "web".into())]);
            Arc::new(Service { namespace: "shop".into(), name: name.into(), selector })
        };
        let selecting = |objects: &Objects| {
            Vec::from_iter(objects.services.selecting("shop", &service("").selector).map(|it| it.name.to_string()))
        };
        let mut objects = Objects::default();
        objects.put_off_indexes();
        ["a", "b", "c"].into_iter().for_each(|name| _ = Service::store_mut(&mut objects).put(service(name)));
        Service::store_mut(&mut objects).remove(("shop", "b", None));
        let earlier = objects.clone();
        assert!(objects.services.indexes.get().is_none());
        assert_eq!(selecting(&objects), ["a", "c"]);
        Service::store_mut(&mut objects).put(service("d"));
        assert_eq!(selecting(&objects), ["a", "d", "c"]);
        assert_eq!(selecting(&earlier), ["a", "c"]);
    }
}
