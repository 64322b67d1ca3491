//! What an object's manifest says besides what placement reads, kept so that a release can be merged into it.

use std::fmt;
use std::sync::Arc;

use super::{KeptText, Labels, Notation, PodSecurity, Quantity, ResourceList, Text};

/// An object as text, which is only parsed again if another is merged into it or it into another.
#[derive(Clone, PartialEq)]
pub struct Manifest {
    pub stage: Stage,
    /// It may hold secrets, unless the stage is [`Stage::Saved`].
    pub json: KeptText,
}

impl Manifest {
    pub fn new(stage: Stage, json: impl Into<Text>) -> Self {
        Self { stage, json: KeptText::Plain(json.into()) }
    }
}

impl fmt::Debug for Manifest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Manifest").field("stage", &self.stage).finish_non_exhaustive()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// As its author wrote it.
    Written,
    /// As an API server holds it.
    Stored,
    /// Only what a later merge can keep or must check, with digests for private values.
    Saved,
}

/// An object as quotas count it and merges read it, for the kinds whose model has no place for either.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Unstructured {
    /// Empty for a kind that has none.
    pub namespace: Text,
    /// Its resource and its name: `ingresses.networking.k8s.io/web`.
    pub id: Text,
    pub kind: Text,
    /// It came with a `uid`, or has passed admission here.
    pub exists: bool,
    /// What it costs on the lines of a quota besides those that count it, as a Service's node ports do.
    pub extra_costs: ResourceList,
    pub manifest: Option<Manifest>,
}

/// The same for an object that is being written. Most need no record, so this takes no memory of its own.
#[derive(Clone, PartialEq)]
pub struct Written {
    pub namespace: Text,
    pub resource: Text,
    pub name: Text,
    pub kind: Text,
    pub extra_costs: ResourceList,
    pub json: KeptText,
}

impl fmt::Debug for Written {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Written").field("kind", &self.kind).field("name", &self.name).finish_non_exhaustive()
    }
}

impl From<Written> for Unstructured {
    fn from(Written { namespace, resource, name, kind, extra_costs, json }: Written) -> Self {
        let (id, manifest) = (Self::id(&resource, &name), Some(Manifest { stage: Stage::Written, json }));
        Self { namespace, id, kind, exists: false, extra_costs, manifest }
    }
}

/// In place of a resource: what Helm's Secret says of the object whose id follows.
pub const HELM_RECORDS: &str = "helm.sh";
pub const OPENSHIFT_SCHEDULER: &str = "schedulers.config.openshift.io/cluster";

impl Unstructured {
    pub fn id(resource: &str, name: &str) -> Text {
        [resource, name].join("/").into()
    }

    pub fn resource(&self) -> &str {
        self.parts().0
    }

    pub fn name(&self) -> &str {
        self.parts().1
    }

    fn parts(&self) -> (&str, &str) {
        self.id.bytes().position(|byte| byte == b'/').map_or(("", ""), |at| (&self.id[..at], &self.id[at + 1..]))
    }

    /// `None` if that line of a quota does not measure it.
    pub fn cost(&self, line: &str) -> Option<Quantity> {
        let is_counted = line.strip_prefix("count/").unwrap_or(line) == self.resource();
        is_counted.then_some(Quantity::from_units(1, Notation::Decimal)).or_else(|| self.extra_costs.get(line))
    }
}

/// The resource whose objects a line of a quota would count.
pub fn counted_resource(line: &str) -> &str {
    if line.starts_with("services.") { "services" } else { line.strip_prefix("count/").unwrap_or(line) }
}

/// What admission and rollouts read of a pod or a template, and placement does not.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct PodDetails {
    /// Of a template: of all its fields once defaulted, but for its labels, requests and limits, which are compared
    /// as they are. Of a pod without a controller: of those fields of its containers that no update may change.
    pub digest: Option<Digest>,
    /// Those that [`is_read_by_admission`].
    pub annotations: Labels,
    /// Shared by itself, as the digest tells most details apart.
    pub security: Arc<PodSecurity>,
}

/// Stands for a value without giving it away. It is the same in every run and release.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Digest(pub u64);

impl Digest {
    const PREFIX: &str = "xxh64:";

    pub fn parse(text: &str) -> Option<Self> {
        u64::from_str_radix(text.strip_prefix(Self::PREFIX)?, 16).ok().map(Self)
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{:016x}", Self::PREFIX, self.0)
    }
}

/// Whether admission reads this annotation of a pod or a namespace. No other is kept, as it may hold anything.
pub fn is_read_by_admission(annotation: &str) -> bool {
    const PREFIXES: [&str; 15] = [
        "sidecar.istio.io/inject",
        "sidecar.istio.io/proxyCPU",
        "sidecar.istio.io/proxyMemory",
        "sidecar.istio.io/status",
        "linkerd.io/inject",
        "config.linkerd.io/proxy-cpu-",
        "config.linkerd.io/proxy-memory-",
        "container.apparmor.security.beta.kubernetes.io/",
        "container.seccomp.security.alpha.kubernetes.io/",
        "seccomp.security.alpha.kubernetes.io/pod",
        "scheduler.alpha.kubernetes.io/node-selector",
        "scheduler.alpha.kubernetes.io/defaultTolerations",
        "scheduler.alpha.kubernetes.io/tolerationsWhitelist",
        "openshift.io/node-selector",
        "openshift.io/sa.scc.uid-range",
    ];
    PREFIXES.iter().any(|prefix| annotation.starts_with(prefix))
}
