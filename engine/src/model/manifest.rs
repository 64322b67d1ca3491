//! What an object's manifest says besides what placement reads, kept so that a release can be merged into it.

use std::fmt;

use super::{Labels, PodSecurity};
use crate::error::Error;

/// An object as text, which is only parsed again if another is merged into it or it into another.
#[derive(Clone, PartialEq)]
pub struct Manifest {
    pub stage: Stage,
    /// It may hold secrets, unless the stage is [`Stage::Saved`].
    pub json: Box<str>,
    /// Why it is bad input as a new object. As an update it may be completed by the merge, or else is refused.
    pub fault: Option<Error>,
}

impl Manifest {
    pub fn new(stage: Stage, json: impl Into<Box<str>>) -> Self {
        Self { stage, json: json.into(), fault: None }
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

/// What admission and rollouts read of a pod or a template, and placement does not.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct PodDetails {
    /// Of a template: of all its fields once defaulted, but for its labels, requests and limits, which are compared
    /// as they are. Of a pod without a controller: of those fields of its containers that no update may change.
    pub digest: Option<Digest>,
    /// Those that [`is_read_by_admission`].
    pub annotations: Labels,
    pub security: PodSecurity,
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
    const PREFIXES: [&str; 13] = [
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
        "openshift.io/node-selector",
        "openshift.io/sa.scc.uid-range",
    ];
    PREFIXES.iter().any(|prefix| annotation.starts_with(prefix))
}
