//! Versions of Kubernetes, and the table of what differs between them. `docs/spec/versions.md` has the rules.

use std::fmt;
use std::ops::RangeBounds;
use std::str::FromStr;

use crate::error::Error;

/// Declares [`Switches`]. Each is on in a range of minor versions and patches.
macro_rules! switches {
    ($($(#[$doc:meta])* $name:ident: $($versions:expr),+;)*) => {
        /// All that the engine knows of a version. Nothing else compares version numbers.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub struct Switches {
            $($(#[$doc])* pub $name: bool,)*
        }

        impl Switches {
            fn of(version: KubernetesVersion) -> Self {
                let (_, minor, patch) = version.rank();
                Self { $($name: $(RangeBounds::<(u32, u32)>::contains(&($versions), &(minor, patch)))||+,)* }
            }
        }
    };
}

switches! {
    /// A sidecar on a node counts for the fit score as a sidecar, and not as an init container.
    scores_sidecars: (32, 0)..;
    /// A failure's message counts the nodes that a pod's terms do not name.
    counts_unnamed_nodes: (32, 0)..;
    /// VolumeAttachments count against an attach limit.
    counts_volume_attachments: (32, 0)..;
    /// A node's allocatable gives the attach limit that its CSINode lacks.
    allocatable_limits_volumes: ..(32, 0);
    /// BalancedAllocation passes over a pod that requests nothing.
    balance_skips_best_effort: (33, 0)..;
    /// InPlacePodVerticalScaling: a pod's status bears on its requests.
    in_place_resize: (33, 0)..;
    /// The words for a volume that a node cannot reach.
    says_volume_affinity_conflict: ..(33, 0);
    /// The words for a ReadWriteOncePod claim that is taken.
    says_claim_has_same_name: ..(34, 0);
    /// No eviction is tried on a node that is too small even when empty.
    too_large_is_unresolvable: (34, 0)..;
    /// PodLevelResources: the API server keeps `spec.resources`.
    pod_level_resources: (34, 0)..;
    /// A sidecar's host ports count.
    sidecars_hold_ports: (34, 0)..;
    /// An incoming pod's namespace selector that matches no labels at all takes in every namespace.
    negative_namespace_selector_takes_all: (34, 0)..;
    /// VolumeAttributesClass: a claim takes only a volume of its own.
    volume_attributes_class: (34, 0)..;
    /// DynamicResourceAllocation: the API server keeps `resourceClaims`.
    dynamic_resources: (34, 0)..;
    /// A failure's message names the taint.
    names_taints: ..(34, 2);
    /// The API server can have `Gt` and `Lt` tolerations, behind TaintTolerationComparisonOperators.
    comparing_tolerations: (35, 0)..;
    /// HPAConfigurableTolerance: an autoscaler's `behavior` can have its own tolerances.
    own_scaling_tolerance: (35, 0)..;
    /// PodTopologyLabelsAdmission: binding gives a pod its node's zone and region as labels.
    binding_copies_topology: (35, 0)..;
    /// DynamicResources scores a claim's earlier alternatives higher.
    scores_device_alternatives: (35, 0)..;
    /// The search for devices passes over a pool that is incomplete or invalid, and counts its slices on other nodes.
    passes_over_flawed_pools: (35, 0)..;
    /// DRAExtendedResource: a DeviceClass can stand for an extended resource.
    extended_resources_as_devices: (36, 0)..;
    /// The search for all of an alternative's devices stays with that alternative.
    keeps_device_alternatives_apart: (36, 0)..;
    /// DRADeviceTaints.
    device_taints: (36, 0)..;
    /// A claim's `distinctAttribute` holds, which comes with DRAConsumableCapacity.
    distinct_device_attributes: (36, 0)..;
    /// MaxUnavailableStatefulSet, which was turned off again for a while.
    stateful_set_max_unavailable: (35, 0)..(35, 4), (37, 0)..;
    /// BalancedAllocation scores the change that the pod makes, and not the balance that it leaves.
    balance_scores_change: (36, 0)..;
    /// NodeDeclaredFeatures runs.
    node_declared_features: (36, 0)..;
    /// ImageLocality adds up image volumes too.
    scores_image_volumes: (36, 0)..;
    /// A pod's status bears on its `spec.resources`.
    pod_level_resize: (36, 0)..;
    /// An image volume raises ImageLocality's ceiling, as a container does.
    counts_image_volumes: (37, 0)..;
    /// A resize holds the largest of the pod's totals, and not the sum of each container's largest.
    resize_compares_totals: (37, 0)..;
    /// StorageCapacityScoring: VolumeBinding scores.
    storage_capacity_scoring: (37, 0)..;
    /// VolumeLimitScaling: a CSIDriver can keep pods off the nodes that lack it.
    volume_limit_scaling: (37, 0)..;
}

/// A release of Kubernetes, such as `1.36` or `1.33.4`. One without a patch number stands for its latest patch.
///
/// It parses as a kubelet reports it too: `v1.33.4-eks-2d5f260`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct KubernetesVersion {
    major: u32,
    minor: u32,
    patch: Option<u32>,
}

impl KubernetesVersion {
    pub(crate) const OLDEST: Self = Self::minor(31);
    pub(crate) const NEWEST: Self = Self::minor(37);

    pub(crate) const fn minor(minor: u32) -> Self {
        Self { major: 1, minor, patch: None }
    }

    /// Rises with each release.
    pub(crate) fn rank(self) -> (u32, u32, u32) {
        (self.major, self.minor, self.patch.unwrap_or(u32::MAX))
    }

    fn nearest_known(self) -> Self {
        match (self.major, self.minor) {
            own if own < (1, Self::OLDEST.minor) => Self::OLDEST,
            own if own > (1, Self::NEWEST.minor) => Self::NEWEST,
            _ => self,
        }
    }

    pub(crate) fn parse(text: &str) -> Option<Self> {
        let release = text.strip_prefix('v').unwrap_or(text).split(['-', '+']).next()?;
        let mut numbers = release.splitn(3, '.').map(|number| number.parse().ok());
        let (major, minor) = (numbers.next()??, numbers.next()??);
        Some(Self { major, minor, patch: numbers.next().map_or(Some(None), |patch| patch.map(Some))? })
    }
}

/// 1.34, which holds where nothing says otherwise.
impl Default for KubernetesVersion {
    fn default() -> Self {
        Self::minor(34)
    }
}

impl FromStr for KubernetesVersion {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let refusal = || format!("expected a version of Kubernetes such as 1.36 or 1.33.4, found {text:.60?}");
        Self::parse(text.trim()).ok_or_else(|| Error::usage(refusal()))
    }
}

impl fmt::Display for KubernetesVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)?;
        self.patch.map_or(Ok(()), |patch| write!(f, ".{patch}"))
    }
}

/// The Kubernetes that a cluster runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kubernetes {
    /// One that podfit knows.
    pub version: KubernetesVersion,
    /// The one that was chosen or found.
    pub stated: KubernetesVersion,
    pub basis: Basis,
    pub seen: Seen,
    pub switches: Switches,
}

/// Why a cluster is taken to run its version, weakest first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Basis {
    #[default]
    Default,
    Input,
    Chosen,
}

/// What the cluster's objects show.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Seen {
    /// A live pod has `resourceClaims`, `spec.resources`, or a `Gt` or `Lt` toleration, so that feature gate is on.
    pub dynamic_resources: bool,
    pub pod_level_resources: bool,
    pub comparing_tolerations: bool,
    /// Something selects pods by zone or region. Until then those labels are not worth copying to each pod.
    pub topology_selector: bool,
}

impl Default for Kubernetes {
    fn default() -> Self {
        Self::new(KubernetesVersion::default(), Basis::Default, Seen::default())
    }
}

impl Kubernetes {
    /// Of the known version that is nearest to the `stated` one.
    pub fn new(stated: KubernetesVersion, basis: Basis, seen: Seen) -> Self {
        let version = stated.nearest_known();
        let mut switches = Switches::of(version);
        switches.dynamic_resources |= seen.dynamic_resources;
        switches.pod_level_resources |= seen.pod_level_resources;
        switches.comparing_tolerations |= seen.comparing_tolerations;
        Self { version, stated, basis, seen, switches }
    }

    /// The first minor version that has a switch on.
    pub fn first_with(is_on: impl Fn(&Switches) -> bool) -> KubernetesVersion {
        let mut known =
            (KubernetesVersion::OLDEST.minor..KubernetesVersion::NEWEST.minor).map(KubernetesVersion::minor);
        known.find(|version| is_on(&Switches::of(*version))).unwrap_or(KubernetesVersion::NEWEST)
    }
}
