//! Makes equal values one value, across threads: the engine takes a shared pointer as proof of likeness.

use std::convert::identity;
use std::hash::Hash;
use std::sync::{Arc, Mutex, PoisonError};

use ahash::RandomState;
use arcstr::literal;
use hashbrown::HashTable;

use crate::model::{
    Container, Containers, CsiNodeDriver, Labels, List, Owner, PodDetails, PodRules, PodSecurity, PodTemplate,
    ResourceList, Selector, Shared, Text, Volume, VolumeSource,
};

const SHARDS: usize = 32;
const RECENT: usize = 512;

/// All values of one type, with their hashes.
struct Shards<T>([Mutex<HashTable<(u64, T)>>; SHARDS]);

impl<T> Default for Shards<T> {
    fn default() -> Self {
        Self(std::array::from_fn(|_| Mutex::default()))
    }
}

/// What the threads of one load share.
#[derive(Default)]
pub struct Pool {
    hasher: RandomState,
    texts: Shards<Text>,
    labels: Shards<Labels>,
    selectors: Shards<Selector>,
    drivers: Shards<List<CsiNodeDriver>>,
    resources: Shards<ResourceList>,
    owners: Shards<Shared<Owner>>,
    containers: Shards<Containers>,
    rules: Shards<Arc<PodRules>>,
    details: Shards<Arc<PodDetails>>,
    securities: Shards<Arc<PodSecurity>>,
    templates: Shards<Arc<PodTemplate>>,
}

/// The values that one thread met last, which it finds again without a lock.
struct Recent<T>(Vec<Option<(u64, T)>>);

impl<T: Clone> Recent<T> {
    fn new() -> Self {
        Self(vec![None; RECENT])
    }

    /// The held value that `is_same` as `probe`, or else the one that `make` turns `probe` into.
    fn intern<P>(
        &mut self,
        shards: &Shards<T>,
        hash: u64,
        probe: P,
        is_same: impl Fn(&T, &P) -> bool,
        make: impl FnOnce(P) -> T,
    ) -> T {
        let matches = |(held_hash, held): &(u64, T)| *held_hash == hash && is_same(held, &probe);
        let slot = &mut self.0[hash as usize % RECENT];
        if let Some((_, held)) = slot.as_ref().filter(|held| matches(held)) {
            return held.clone();
        }
        let mut shard = shards.0[(hash >> 32) as usize % SHARDS].lock().unwrap_or_else(PoisonError::into_inner);
        let entry = shard.entry(hash, matches, |(hash, _)| *hash).or_insert_with(|| (hash, make(probe)));
        slot.insert(entry.get().clone()).1.clone()
    }
}

/// One thread's way into a [`Pool`].
pub struct Interner {
    pool: Arc<Pool>,
    texts: Recent<Text>,
    labels: Recent<Labels>,
    selectors: Recent<Selector>,
    drivers: Recent<List<CsiNodeDriver>>,
    resources: Recent<ResourceList>,
    owners: Recent<Shared<Owner>>,
    containers: Recent<Containers>,
    rules: Recent<Arc<PodRules>>,
    details: Recent<Arc<PodDetails>>,
    securities: Recent<Arc<PodSecurity>>,
    templates: Recent<Arc<PodTemplate>>,
    read: Vec<Option<Read>>,
}

/// The JSON of a list of containers, whether they are on the host's network, and what was made of that.
type Read = (String, bool, Containers);

impl Default for Interner {
    fn default() -> Self {
        Self::new(Arc::default())
    }
}

impl Interner {
    pub fn new(pool: Arc<Pool>) -> Self {
        Self {
            pool,
            texts: Recent::new(),
            labels: Recent::new(),
            selectors: Recent::new(),
            drivers: Recent::new(),
            resources: Recent::new(),
            owners: Recent::new(),
            containers: Recent::new(),
            rules: Recent::new(),
            details: Recent::new(),
            securities: Recent::new(),
            templates: Recent::new(),
            read: vec![None; RECENT],
        }
    }

    fn hash(&self, value: impl Hash) -> u64 {
        self.pool.hasher.hash_one(value)
    }

    pub fn text(&mut self, text: &str) -> Text {
        if let Some(constant) = constant(text) {
            return constant;
        }
        self.texts.intern(&self.pool.texts, self.hash(text), text, |held, text| held == text, Text::from)
    }

    pub fn labels(&mut self, labels: Labels) -> Labels {
        if labels.is_empty() {
            return labels;
        }
        self.labels.intern(&self.pool.labels, self.hash(&labels), labels, PartialEq::eq, identity)
    }

    pub fn selector(&mut self, selector: Selector) -> Selector {
        self.selectors.intern(&self.pool.selectors, self.hash(&selector), selector, PartialEq::eq, identity)
    }

    pub fn drivers(&mut self, drivers: List<CsiNodeDriver>) -> List<CsiNodeDriver> {
        self.drivers.intern(&self.pool.drivers, self.hash(&drivers), drivers, PartialEq::eq, identity)
    }

    pub fn resources(&mut self, list: ResourceList) -> ResourceList {
        let is_same = |held: &ResourceList, new: &ResourceList| held == new && same_notation(held, new);
        self.resources.intern(&self.pool.resources, self.hash(&list), list, is_same, identity)
    }

    pub fn owner(&mut self, owner: Owner) -> Shared<Owner> {
        self.owners.intern(&self.pool.owners, self.hash(&owner), owner, |held, owner| **held == *owner, Shared::new)
    }

    pub fn containers(&mut self, containers: Vec<Container>) -> Containers {
        let is_same = |held: &Containers, new: &Vec<Container>| {
            let spelt_alike = |(a, b): (&Container, &Container)| {
                same_notation(&a.requests, &b.requests)
                    && same_notation(&a.limits, &b.limits)
                    && same_notation(a.held_requests(), b.held_requests())
                    && same_notation(a.held_limits(), b.held_limits())
            };
            **held == **new && held.iter().zip(new).all(spelt_alike)
        };
        self.containers.intern(&self.pool.containers, self.hash(&containers), containers, is_same, Containers::from)
    }

    /// What this thread has lately made of the same text. Otherwise the place to [remember](Self::remember) it in.
    pub fn recall(&self, json: &str, host_network: bool) -> Result<Containers, usize> {
        let slot = self.hash(json) as usize % RECENT;
        let known = self.read[slot].as_ref().filter(|(text, own, _)| text == json && *own == host_network);
        known.map(|(.., containers)| containers.clone()).ok_or(slot)
    }

    pub fn remember(&mut self, slot: usize, json: &str, host_network: bool, containers: &Containers) {
        self.read[slot] = Some((json.to_owned(), host_network, containers.clone()));
    }

    pub fn rules(&mut self, rules: PodRules) -> Arc<PodRules> {
        let is_same = |held: &Arc<PodRules>, new: &PodRules| {
            **held == *new
                && same_notation(&held.pod_requests, &new.pod_requests)
                && same_notation(&held.pod_limits, &new.pod_limits)
                && same_notation(&held.overhead, &new.overhead)
        };
        self.rules.intern(&self.pool.rules, self.hash(&rules), rules, is_same, Arc::new)
    }

    pub fn security(&mut self, security: PodSecurity) -> Arc<PodSecurity> {
        self.securities.intern(
            &self.pool.securities,
            self.hash(&security),
            security,
            |held, new| **held == *new,
            Arc::new,
        )
    }

    pub fn details(&mut self, details: PodDetails) -> Arc<PodDetails> {
        self.details.intern(&self.pool.details, self.hash(&details), details, |held, new| **held == *new, Arc::new)
    }

    /// The template's parts must have been interned, so that their addresses stand for them.
    pub fn template(&mut self, template: PodTemplate) -> Arc<PodTemplate> {
        let addresses = |template: &PodTemplate| {
            let (labels, spec) = (template.labels.entries(), &template.spec);
            let labels = labels.first().map(std::ptr::from_ref);
            let (owner, details) =
                (template.owner.as_ref().map(Shared::as_ptr), template.details.as_ref().map(Arc::as_ptr));
            (labels, owner, details, spec.containers.as_ptr(), Arc::as_ptr(&spec.rules))
        };
        let is_same = |held: &Arc<PodTemplate>, new: &PodTemplate| {
            let (held_volumes, new_volumes) = (&held.spec.volumes, &new.spec.volumes);
            addresses(held) == addresses(new)
                && (&held.namespace, held_volumes) == (&new.namespace, new_volumes)
                && held_volumes.iter().map(size_notation).eq(new_volumes.iter().map(size_notation))
        };
        let hash = self.hash((addresses(&template), &template.namespace, &template.spec.volumes));
        self.templates.intern(&self.pool.templates, hash, template, is_same, Arc::new)
    }
}

/// Equal quantities may be spelt differently. If they were merged, messages would depend on which thread came first.
fn same_notation(a: &ResourceList, b: &ResourceList) -> bool {
    a.iter().zip(b.iter()).all(|((_, a), (_, b))| a.notation() == b.notation())
}

fn size_notation(volume: &Volume) -> Option<crate::model::Notation> {
    match &volume.source {
        VolumeSource::EmptyDir { size_limit, .. } => size_limit.map(|size| size.notation()),
        VolumeSource::Ephemeral(claim) => Some(claim.request.notation()),
        _ => None,
    }
}

/// The commonest strings are static, which spares the threads a contended reference count.
fn constant(text: &str) -> Option<Text> {
    use crate::model::names::*;
    Some(match text {
        "" => Text::new(),
        "cpu" => CPU,
        "memory" => MEMORY,
        "pods" => PODS,
        "ephemeral-storage" => EPHEMERAL_STORAGE,
        "app" => literal!("app"),
        "apps/v1" => literal!("apps/v1"),
        "Deployment" => literal!("Deployment"),
        "ReplicaSet" => literal!("ReplicaSet"),
        "Service" => literal!("Service"),
        "pod-template-hash" => POD_TEMPLATE_HASH,
        "default" => DEFAULT_NAMESPACE,
        "default-scheduler" => DEFAULT_SCHEDULER,
        "kubernetes.io/hostname" => HOSTNAME,
        "topology.kubernetes.io/zone" => ZONE,
        "node.kubernetes.io/not-ready" => NOT_READY,
        "node.kubernetes.io/unreachable" => UNREACHABLE,
        _ => return None,
    })
}
