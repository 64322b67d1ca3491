//! A plain scheduler: for each pod, for each node, as `docs/spec/scheduling.md` words it.
//!
//! It keeps nothing from one cycle to the next, and shares only `model` with the engine. Keep it slow and obvious.

mod affinity;
mod cycle;
mod filters;
mod preemption;
mod queue;
mod scores;
mod spread;
mod volumes;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use cycle::Cycle;
pub use queue::{Entry, Fate, Run};

use crate::model::*;

/// Every object, by name.
#[derive(Clone, Default)]
pub struct Cluster {
    pub nodes: BTreeMap<Text, Arc<Node>>,
    pub pods: BTreeMap<Key, Arc<Tenant>>,
    pub config: Arc<SchedulerConfig>,
    /// Compared as a number here, so that the table of switches is checked too.
    minor: u32,
    namespaces: BTreeMap<Text, Arc<Namespace>>,
    services: BTreeMap<Key, Arc<Service>>,
    workloads: BTreeMap<WorkloadKey, Arc<Workload>>,
    budgets: BTreeMap<Key, Arc<Budget>>,
    storage: volumes::Storage,
}

/// A pod beside its request.
pub struct Tenant {
    pub pod: Pod,
    request: Request,
}

impl Tenant {
    fn new(pod: &Pod, minor: u32) -> Self {
        let pod = Pod { template: pod.whole_template(), pinned_to: None, ..pod.clone() };
        let (mut request, mut spec) = (Request::of(pod.spec()), pod.spec().clone());
        if minor == 31 {
            let sidecars = spec.containers_mut().iter_mut().filter(|it| it.role == ContainerRole::Sidecar);
            sidecars.for_each(|it| it.role = ContainerRole::Init);
            request.non_zero = Request::of(&spec).non_zero;
        }
        Self { request, pod }
    }
}

pub fn key_of(pod: &Pod) -> Key {
    Key::new(pod.namespace(), &pod.name.as_str().into())
}

impl Cluster {
    pub fn set_version(&mut self, minor: u32) {
        (self.minor, self.storage.minor) = (minor, minor);
        self.pods.values_mut().for_each(|tenant| *tenant = Arc::new(Tenant::new(&tenant.pod, minor)));
    }

    pub fn put(&mut self, object: Object) {
        match object {
            Object::Node(node) => drop(self.nodes.insert(node.name.clone(), node)),
            Object::Pod(pod) => drop(self.pods.insert(key_of(&pod), Arc::new(Tenant::new(&pod, self.minor)))),
            Object::Namespace(namespace) => drop(self.namespaces.insert(namespace.name.clone(), namespace)),
            Object::Service(it) => drop(self.services.insert(Key::new(&it.namespace, &it.name), it)),
            Object::Workload(workload) => drop(self.workloads.insert(workload.key.clone(), workload)),
            Object::Budget(it) => drop(self.budgets.insert(Key::new(&it.namespace, &it.name), it)),
            Object::SchedulerConfig(config) => self.config = config,
            other => self.storage.put(other),
        }
    }

    pub fn remove_service(&mut self, key: &Key) {
        self.services.remove(key);
    }

    pub fn edit(&mut self, key: &Key, change: impl FnOnce(&mut Pod)) {
        let mut pod = self.pods[key].pod.clone();
        change(&mut pod);
        self.put(Object::Pod(pod));
    }

    /// Puts a pod on a node and reserves its volumes there.
    pub fn bind(&mut self, key: &Key, node: &Text) {
        let pod = &self.pods[key].pod;
        if self.profile_of(pod).is_some_and(|profile| profile.filters_by(Plugin::VolumeBinding)) {
            self.storage.reserve(pod, &self.nodes[node], &self.settled_claims(pod));
        }
        self.edit(key, |pod| {
            pod.node = Some(node.clone());
            pod.status.nominate(None);
        });
    }

    fn settled_claims(&self, pod: &Pod) -> Vec<(Text, Labels)> {
        let is_on_a_node = |pod: &&Pod| {
            !pod.status.phase.is_finished() && pod.node.as_ref().is_some_and(|it| self.nodes.contains_key(it))
        };
        self.storage.settled(pod, self.pods.values().map(|tenant| &tenant.pod).filter(is_on_a_node))
    }

    pub fn profile_of(&self, pod: &Pod) -> Option<&Profile> {
        self.config.profile(&pod.rules().scheduler_name).map(|profile| &**profile)
    }

    /// The nodes in name order, each with its pods.
    fn hosts(&self) -> Vec<Host<'_>> {
        let empty = |node| Host { node, tenants: Vec::new(), nominees: Vec::new() };
        let mut hosts: Vec<Host> = self.nodes.values().map(|node| empty(&**node)).collect();
        for tenant in self.pods.values().filter(|tenant| !tenant.pod.status.phase.is_finished()) {
            let nominated = tenant.pod.status.nominated_node.as_ref().filter(|_| tenant.pod.is_pending());
            let Some(name) = tenant.pod.node.as_ref().or(nominated) else { continue };
            let Ok(row) = hosts.binary_search_by(|host| host.node.name.cmp(name)) else { continue };
            let host = &mut hosts[row];
            if tenant.pod.node.is_some() { &mut host.tenants } else { &mut host.nominees }.push(tenant);
        }
        hosts
    }

    fn namespace_labels(&self, name: &Text) -> Labels {
        let implied = || [(names::NAMESPACE_NAME, name.clone())].into_iter().collect();
        self.namespaces.get(name).map_or_else(implied, |namespace| namespace.labels.clone())
    }
}

pub struct Host<'a> {
    pub node: &'a Node,
    tenants: Vec<&'a Tenant>,
    /// Pending pods that are nominated to the node.
    nominees: Vec<&'a Tenant>,
}

/// A node as it would be with some pods removed and others added.
#[derive(Clone, Copy)]
struct Trial<'a> {
    host: &'a Host<'a>,
    removed: &'a [&'a Tenant],
    added: &'a [&'a Tenant],
}

impl<'a> Trial<'a> {
    fn tenants(self) -> impl Iterator<Item = &'a Tenant> {
        let stays = move |tenant: &&&Tenant| !self.removed.iter().any(|gone| std::ptr::eq(*gone, **tenant));
        self.host.tenants.iter().filter(stays).chain(self.added).copied()
    }

    /// By how much the number of pods that are `counted` changes.
    fn change(self, counted: impl Fn(&Pod) -> bool) -> i64 {
        let count = |tenants: &[&Tenant]| tenants.iter().filter(|tenant| counted(&tenant.pod)).count() as i64;
        count(self.added) - count(self.removed)
    }
}

/// Why a node does not do.
#[derive(Clone, Debug)]
pub struct Refusal {
    pub reasons: Vec<String>,
    /// Whether removing pods might help.
    resolvable: bool,
}

type Verdict = Result<(), Refusal>;

fn for_now(reason: &str) -> Verdict {
    Err(Refusal { reasons: vec![reason.into()], resolvable: true })
}

fn for_good(reason: &str) -> Verdict {
    Err(Refusal { reasons: vec![reason.into()], resolvable: false })
}
