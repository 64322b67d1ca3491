//! The cluster at one moment, and the questions that it answers.

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};

use super::cohorts::{Cohort, Cohorts, Found};
use super::nodes::Nodes;
use super::objects::{Objects, Stored};
use super::pod_names::{NameHash, NumberedNames, Vacancy};
use super::pods::Pods;
use super::{Glance, NodeId, PodId, RestOfRun, Usage};
use crate::model::*;

/// An immutable cluster. A clone shares everything, and takes constant time.
///
/// No order that it gives depends on hashing, or on changes that were rolled back.
#[derive(Clone, Default)]
pub struct Snapshot {
    pub(super) nodes: Nodes,
    pub(super) pods: Pods,
    pub(super) objects: Objects,
    pub(super) kubernetes: Kubernetes,
}

/// A page of a cohort, or one pod of it.
pub struct Alike<'a> {
    pub template: &'a Arc<PodTemplate>,
    pub terminating: bool,
    /// Each pod and the node that it occupies.
    pub members: &'a [(PodId, NodeId)],
    /// How many pods are like them, these included.
    pub kin: usize,
}

/// Nodes. An id must be that of a present node, unless the answer is an `Option`.
impl Snapshot {
    pub fn node_count(&self) -> usize {
        self.nodes.count()
    }

    /// Every node's `index()` is below this.
    pub fn node_id_limit(&self) -> usize {
        self.nodes.id_limit()
    }

    /// In name order.
    pub fn nodes(&self) -> impl ExactSizeIterator<Item = (NodeId, &Arc<Node>)> + Clone {
        self.nodes.order().iter().map(|id| (*id, self.node(*id)))
    }

    pub fn node(&self, id: NodeId) -> &Arc<Node> {
        self.nodes.node(id).expect("the node is present")
    }

    pub fn get_node(&self, id: NodeId) -> Option<&Arc<Node>> {
        self.nodes.node(id)
    }

    pub fn find_node(&self, name: &str) -> Option<NodeId> {
        self.nodes.find(name).filter(|id| self.nodes.node(*id).is_some())
    }

    /// A number that stays with a node through updates and is never given to another. It rises in order of arrival.
    pub fn node_stamp(&self, id: NodeId) -> u64 {
        self.nodes.slot(id).stamp
    }

    /// The pods that occupy a node, terminating ones included.
    pub fn pods_on(&self, id: NodeId) -> &[PodId] {
        &self.nodes.slot(id).pods
    }

    #[inline]
    pub fn usage(&self, id: NodeId) -> &Usage {
        &self.nodes.slot(id).usage
    }

    /// In the scheduler's units.
    pub fn allocatable(&self, id: NodeId, resource: &str) -> i64 {
        self.usage(id).of(resource).0
    }

    /// In the scheduler's units. For `pods`, their number.
    pub fn requested(&self, id: NodeId, resource: &str) -> i64 {
        self.usage(id).of(resource).1
    }

    /// Cpu, memory and pods, then by name whatever else a node has or is asked for.
    pub fn resources(&self) -> Vec<Text> {
        let others: BTreeSet<_> = self.nodes().flat_map(|(id, _)| self.usage(id).other_resources()).collect();
        [names::CPU, names::MEMORY, names::PODS].into_iter().chain(others.into_iter().cloned()).collect()
    }

    /// The name of a node that pods are on and the cluster lacks, if there is one.
    pub fn absent_node(&self) -> Option<&Text> {
        self.nodes.absent()
    }

    /// The nodes that list an image under exactly this name.
    pub fn holders_of(&self, image: &str) -> impl Iterator<Item = NodeId> + use<'_> {
        self.nodes.holders_of(image)
    }
}

/// Pods. Every list of them is in input order, and has finished and terminating ones too.
impl Snapshot {
    pub fn pod_count(&self) -> usize {
        self.pods.count()
    }

    /// In order of id, which is input order until ids are reused.
    pub fn pods(&self) -> impl Iterator<Item = (PodId, &Pod)> + Clone {
        self.pods.iter().map(|(id, record)| (id, &record.pod))
    }

    #[inline]
    pub fn pod(&self, id: PodId) -> &Pod {
        &self.pods.record(id).pod
    }

    /// The cheaper way to read many pods, since it spells out no replica.
    #[inline(always)]
    pub fn glance(&self, id: PodId) -> Glance<'_> {
        self.pods.glance(id).expect("the id is in use")
    }

    #[inline(always)]
    pub fn get_glance(&self, id: PodId) -> Option<Glance<'_>> {
        self.pods.glance(id)
    }

    /// Of a pod that exists. It holds until a pod is changed.
    #[inline]
    pub fn rest_of_run(&self, id: PodId) -> RestOfRun {
        self.pods.rest_of_run(id)
    }

    /// While this stays the same, no pod has been removed.
    pub fn removals(&self) -> u64 {
        self.pods.removals
    }

    #[inline]
    pub fn get_pod(&self, id: PodId) -> Option<&Pod> {
        self.pods.get(id).map(|record| &record.pod)
    }

    pub fn find_pod(&self, namespace: &str, name: &str) -> Option<PodId> {
        self.pods.find(NameHash::new(namespace, name), namespace, name)
    }

    /// `None` if a pod has this name.
    #[inline(always)]
    pub fn vacancy(&self, namespace: &str, name: &str) -> Option<Vacancy> {
        let hash = NameHash::new(namespace, name);
        self.pods.find(hash, namespace, name).is_none().then_some(Vacancy(Some(hash)))
    }

    /// How many of the names are free before the first that a pod has.
    pub fn vacant_names(&self, names: &NumberedNames) -> usize {
        self.pods.vacant(names)
    }

    /// The node that a pod occupies: none if it is pending or finished, or its node is absent.
    pub fn node_of(&self, id: PodId) -> Option<NodeId> {
        Some(self.glance(id).node).filter(|node| self.nodes.node(*node).is_some())
    }

    /// A number that rises in input order, stays through updates, and is never given to another pod.
    pub fn sequence(&self, id: PodId) -> u64 {
        self.glance(id).sequence
    }

    /// Whether the pod that had this id and sequence number is still there.
    #[inline]
    pub fn holds(&self, id: PodId, sequence: u64) -> bool {
        self.pods.glance(id).is_some_and(|it| it.sequence == sequence)
    }

    /// The number that the next new pod will get.
    pub fn next_sequence(&self) -> u64 {
        self.pods.last_sequence + 1
    }

    pub fn pending(&self) -> Vec<PodId> {
        self.in_input_order(self.pods.pending())
    }

    /// The pending pods that have a nominated node, in order of id.
    pub fn nominated(&self) -> &[PodId] {
        self.pods.nominated()
    }

    /// Of the pods that occupy nodes.
    pub fn lowest_priority(&self) -> Option<i32> {
        self.pods.lowest_priority()
    }

    pub fn pods_in(&self, namespace: &str) -> Vec<PodId> {
        self.members(self.cohorts().in_namespace(namespace))
    }

    pub fn pods_of_workload(&self, key: &WorkloadKey) -> Vec<PodId> {
        self.members(self.cohorts().of_workload(key))
    }

    pub fn pods_owned_by(&self, namespace: &str, kind: &str, name: &str) -> Vec<PodId> {
        self.members(self.cohorts().owned_by(namespace, kind, name))
    }

    pub fn pods_matching(&self, namespace: &str, selector: &Selector) -> Vec<PodId> {
        let mut found = Found::default();
        self.cohorts().selected_by(Some(namespace), selector, &mut found);
        let matches = |pods: &Alike| pods.template.namespace == namespace && selector.matches(&pods.template.labels);
        self.in_input_order(self.alike(found).filter(matches).flat_map(|it| it.members).map(|(pod, _)| *pod))
    }

    /// The pods that were `found`, each once, in groups that the selectors cannot tell apart.
    #[inline]
    pub fn alike(&self, Found { mut cohorts, reads_ordinals }: Found) -> impl Iterator<Item = Alike<'_>> {
        cohorts.sort_unstable();
        cohorts.dedup();
        let lists =
            cohorts.into_iter().map(|id| self.cohorts().get(id)).flat_map(|it| it.lists().map(move |list| (it, list)));
        lists.flat_map(move |(cohort, (all, terminating))| {
            let (most, kin) = if reads_ordinals { (1, 1) } else { (usize::MAX, all.len()) };
            all.pages().flat_map(move |page| page.chunks(most)).map(move |members| Alike {
                template: if reads_ordinals { self.glance(members[0].0).template() } else { &cohort.template },
                terminating,
                members,
                kin,
            })
        })
    }

    /// Those that name the claim in a volume.
    pub fn pods_using_claim(&self, namespace: &str, claim: &str) -> Vec<PodId> {
        self.in_input_order(self.pods.using_claim(namespace, claim))
    }

    pub fn is_claim_shared(&self, namespace: &str, claim: &str) -> bool {
        self.pods.is_claim_shared(namespace, claim)
    }

    pub fn cohorts(&self) -> &Cohorts {
        &self.pods.cohorts
    }

    fn members<'a>(&self, cohorts: impl Iterator<Item = &'a Cohort>) -> Vec<PodId> {
        self.in_input_order(cohorts.flat_map(Cohort::pods))
    }

    fn in_input_order(&self, pods: impl Iterator<Item = PodId>) -> Vec<PodId> {
        let mut pods: Vec<_> = pods.collect();
        // Ids are nearly in that order, and comparing them reads no pod.
        pods.sort_unstable();
        if !pods.is_sorted_by_key(|id| self.sequence(*id)) {
            pods.sort_by_cached_key(|id| self.sequence(*id));
        }
        pods
    }
}

/// Other objects. Lists are in input order until something is removed, whose place the next arrival takes.
impl Snapshot {
    pub fn get<T: Stored>(&self, key: &Key) -> Option<&Arc<T>> {
        self.find(&key.namespace, &key.name)
    }

    /// The namespace is empty for a kind that has none.
    pub fn find<T: Stored>(&self, namespace: &str, name: &str) -> Option<&Arc<T>> {
        T::store(&self.objects).get((namespace, name, None))
    }

    /// Brings into the cache what it takes to [find](Self::find) objects by namespace and name, and to `read` them.
    pub fn read_ahead<T: Stored>(&self, names: &[(&str, &str)], read: impl Fn(&T) -> usize) {
        T::store(&self.objects).read_ahead(names, read);
    }

    /// The object of the same kind and name, for any kind but pods.
    pub fn counterpart(&self, object: &Object) -> Option<Object> {
        match object {
            Object::Node(node) => Some(Object::Node(self.node(self.find_node(&node.name)?).clone())),
            other => self.objects.counterpart(other),
        }
    }

    /// Those of a kind, by the name that manifests give it. It reads every object.
    pub fn keys_of_kind(&self, kind: &str) -> Vec<Key> {
        self.objects.keys_of_kind(kind)
    }

    pub fn count<T: Stored>(&self) -> usize {
        T::store(&self.objects).len()
    }

    /// Whether any Namespace is terminating, or any Quota may count objects.
    pub fn has_watched<T: Stored>(&self) -> bool {
        T::store(&self.objects).has_watched()
    }

    /// Whether the input gave any object of this kind.
    pub fn was_given<T: Stored>(&self) -> bool {
        self.count::<T>() > T::store(&self.objects).generated()
    }

    pub fn all<T: Stored>(&self) -> impl Iterator<Item = &Arc<T>> + Clone {
        T::store(&self.objects).iter()
    }

    pub fn in_namespace<T: Stored>(&self, namespace: &str) -> impl Iterator<Item = &Arc<T>> {
        T::store(&self.objects).in_namespace(namespace)
    }

    /// Workloads by their owner's name, autoscalers by their target's, and attachments by node. Volumes by their
    /// claim's name or, if they have none, by their host or else their class.
    pub fn children_of<T: Stored>(&self, namespace: &str, parent: &str) -> impl Iterator<Item = &Arc<T>> {
        T::store(&self.objects).children_of(namespace, parent)
    }

    pub fn workload(&self, key: &WorkloadKey) -> Option<&Arc<Workload>> {
        self.find_workload(&key.namespace, key.kind, &key.name)
    }

    pub fn find_workload(&self, namespace: &str, kind: WorkloadKind, name: &str) -> Option<&Arc<Workload>> {
        Workload::store(&self.objects).get((namespace, name, Some(kind)))
    }

    /// Its position in [`Self::workloads`].
    pub fn workload_position(&self, key: &WorkloadKey) -> Option<u32> {
        Workload::store(&self.objects).find((&key.namespace, &key.name, Some(key.kind)))
    }

    pub fn workloads(&self) -> impl Iterator<Item = &Arc<Workload>> + Clone {
        self.all()
    }

    pub fn daemon_sets(&self) -> impl Iterator<Item = &Arc<Workload>> {
        Workload::store(&self.objects).watched()
    }

    /// An empty selector selects every pod of the namespace.
    pub fn budgets_selecting(&self, namespace: &str, labels: &Labels) -> impl Iterator<Item = &Arc<Budget>> {
        Budget::store(&self.objects).selecting(namespace, labels)
    }

    pub fn services_selecting(&self, namespace: &str, labels: &Labels) -> impl Iterator<Item = &Arc<Service>> {
        Service::store(&self.objects).selecting(namespace, labels)
    }

    /// Whether some Service may look at the pod label `key`.
    pub fn services_read(&self, key: &str) -> bool {
        Service::store(&self.objects).selectors().reads(key)
    }

    /// A number that rises whenever a Service or some pod's affinity term is the first to look at a label key.
    #[inline]
    pub fn label_keys_read(&self) -> u64 {
        self.cohorts().terms().keys_added() + Service::store(&self.objects).selectors().keys_added()
    }

    #[inline]
    pub fn kubernetes(&self) -> &Kubernetes {
        &self.kubernetes
    }

    /// What differs between versions of Kubernetes.
    #[inline]
    pub fn switches(&self) -> &Switches {
        &self.kubernetes.switches
    }

    pub fn scheduler_config(&self) -> &Arc<SchedulerConfig> {
        static DEFAULT: LazyLock<Arc<SchedulerConfig>> = LazyLock::new(Arc::default);
        self.all().next().unwrap_or(&DEFAULT)
    }

    /// The profile that a pod names, or else the first.
    pub fn profile_of(&self, pod: &Pod) -> &Arc<Profile> {
        static DEFAULT: LazyLock<Arc<Profile>> = LazyLock::new(Arc::default);
        self.scheduler_config().profile_or_first(&pod.rules().scheduler_name).unwrap_or(&DEFAULT)
    }

    /// Whether this very version of an object is the one that the cluster has.
    pub fn has<T: Stored>(&self, object: &Arc<T>) -> bool {
        T::store(&self.objects).get(object.identity()).is_some_and(|held| Arc::ptr_eq(held, object))
    }

    pub fn kubelet_config(&self) -> &Arc<KubeletConfig> {
        static DEFAULT: LazyLock<Arc<KubeletConfig>> = LazyLock::new(Arc::default);
        self.all().next().unwrap_or(&DEFAULT)
    }

    /// The cluster without its nodes, its pods, and what controllers write. Holding it makes no change to those dearer.
    pub fn policies(&self) -> Self {
        let mut objects = self.objects.clone();
        objects.forget_workloads();
        Self { objects, kubernetes: self.kubernetes, ..Self::default() }
    }

    /// See [`Draft::put_off_indexes`](super::Draft::put_off_indexes).
    pub fn catch_up_indexes(&self) {
        self.objects.catch_up_indexes();
    }

    /// The cluster without its nodes, its pods, and the claims and volumes that binding those writes.
    pub fn unchanged_by_placing(&self) -> Self {
        let mut objects = self.objects.clone();
        objects.forget_claims();
        Self { objects, kubernetes: self.kubernetes, ..Self::default() }
    }

    /// Everything: nodes in order of arrival, the other objects with workloads last, then pods in input order.
    pub fn objects(&self) -> impl Iterator<Item = Object> {
        let mut nodes: Vec<_> = self.nodes().collect();
        nodes.sort_by_key(|(id, _)| self.node_stamp(*id));
        let nodes = nodes.into_iter().map(|(_, node)| Object::Node(node.clone()));
        let pods = self.in_input_order(self.pods.ids().filter(|id| self.get_glance(*id).is_some()));
        let Kubernetes { stated, basis, .. } = self.kubernetes;
        let nodes = nodes.chain((basis != Basis::Default).then_some(Object::Version(stated, basis)));
        nodes.chain(self.objects.iter()).chain(pods.into_iter().map(|id| Object::Pod(self.glance(id).to_pod())))
    }
}

impl std::fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Snapshot({} nodes, {} pods)", self.node_count(), self.pod_count())
    }
}
