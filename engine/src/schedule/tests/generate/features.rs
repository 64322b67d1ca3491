//! What a generated cluster may use.

macro_rules! features {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub enum Feature {
            $($(#[$doc])* $name,)*
        }

        impl Feature {
            pub const ALL: &[Self] = &[$(Self::$name,)*];
        }
    };
}

features! {
    Taints,
    SoftTaints,
    NodeSelectors,
    NodePreferences,
    /// Pods that name their nodes, as a DaemonSet's do.
    NamedNodes,
    /// Nodes without a zone, a rack or a hostname, and nodes that share a hostname.
    MissingLabels,
    Images,
    /// Nodes that differ a little in size, so that few of them tie.
    UnevenNodes,
    /// Sizes that 32 bits and a float's mantissa cannot hold, and nodes that lack cpu or memory.
    ExtremeNodes,
    Ports,
    OtherResources,
    /// Several containers, unstated requests, overhead and pod-level requests.
    Containers,
    /// Replicas that each ask for another amount.
    OwnRequests,
    /// Replicas that each have a label of their own, as a StatefulSet's do.
    OwnLabels,
    /// Controllers and Services, which bring the default spread.
    Owners,
    HardSpread,
    SoftSpread,
    Affinity,
    AntiAffinity,
    SoftAffinity,
    /// Hard rules that select the pods of other workloads, so that a later pod can let an earlier one in.
    Dependencies,
    Namespaces,
    Terminating,
    Priorities,
    Nominations,
    Budgets,
    Claims,
    Disks,
    /// Scheduling gates, other schedulers, and replicas that wait for their predecessor.
    Waiting,
    Profiles,
    /// Any version of Kubernetes and not only 1.34, with the fields that later ones read.
    Versions,
    /// Weights whose sums overflow 16 and 32 bits.
    WideWeights,
}
