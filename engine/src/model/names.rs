//! Names that Kubernetes gives a meaning.

use arcstr::literal;

use super::Text;

pub const CPU: Text = literal!("cpu");
pub const MEMORY: Text = literal!("memory");
pub const EPHEMERAL_STORAGE: Text = literal!("ephemeral-storage");
pub const PODS: Text = literal!("pods");
pub const NVIDIA_GPU: Text = literal!("nvidia.com/gpu");

pub const HOSTNAME: Text = literal!("kubernetes.io/hostname");
pub const ZONE: Text = literal!("topology.kubernetes.io/zone");
pub const REGION: Text = literal!("topology.kubernetes.io/region");
pub const BETA_ZONE: Text = literal!("failure-domain.beta.kubernetes.io/zone");
pub const BETA_REGION: Text = literal!("failure-domain.beta.kubernetes.io/region");
pub const OS: Text = literal!("kubernetes.io/os");
pub const ARCH: Text = literal!("kubernetes.io/arch");
pub const INSTANCE_TYPE: Text = literal!("node.kubernetes.io/instance-type");
pub const BETA_OS: Text = literal!("beta.kubernetes.io/os");
pub const BETA_ARCH: Text = literal!("beta.kubernetes.io/arch");
pub const BETA_INSTANCE_TYPE: Text = literal!("beta.kubernetes.io/instance-type");
pub const NODE_POOL: Text = literal!("karpenter.sh/nodepool");
pub const CAPACITY_TYPE: Text = literal!("karpenter.sh/capacity-type");
pub const NAMESPACE_NAME: Text = literal!("kubernetes.io/metadata.name");
pub const POD_TEMPLATE_HASH: Text = literal!("pod-template-hash");
pub const POD_NAME: Text = literal!("statefulset.kubernetes.io/pod-name");
pub const POD_INDEX: Text = literal!("apps.kubernetes.io/pod-index");
pub const COMPLETION_INDEX: Text = literal!("batch.kubernetes.io/job-completion-index");
pub const TEMPLATE_GENERATION: &str = "deprecated.daemonset.template.generation";
pub const DEPLOYMENT_REVISION: &str = "deployment.kubernetes.io/revision";
pub const DESIRED_REPLICAS: &str = "deployment.kubernetes.io/desired-replicas";
pub const MAX_REPLICAS: &str = "deployment.kubernetes.io/max-replicas";

pub const NOT_READY: Text = literal!("node.kubernetes.io/not-ready");
pub const UNREACHABLE: Text = literal!("node.kubernetes.io/unreachable");
pub const OUT_OF_SERVICE: Text = literal!("node.kubernetes.io/out-of-service");
pub const UNSCHEDULABLE: Text = literal!("node.kubernetes.io/unschedulable");
pub const MEMORY_PRESSURE: Text = literal!("node.kubernetes.io/memory-pressure");
pub const DISK_PRESSURE: Text = literal!("node.kubernetes.io/disk-pressure");
pub const PID_PRESSURE: Text = literal!("node.kubernetes.io/pid-pressure");
pub const NETWORK_UNAVAILABLE: Text = literal!("node.kubernetes.io/network-unavailable");

pub const DEFAULT_NAMESPACE: Text = literal!("default");
pub const DEFAULT_SCHEDULER: Text = literal!("default-scheduler");

pub const NAMESPACE_NODE_SELECTOR: &str = "scheduler.alpha.kubernetes.io/node-selector";
pub const MIGRATED_PLUGINS: &str = "storage.alpha.kubernetes.io/migrated-plugins";
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

// Annotations under which a saved cluster keeps what Kubernetes has no field for.
/// After the name of a DeviceClass, it is the resource that quotas count.
pub const DEVICES_OF_CLASS: &str = ".deviceclass.resource.k8s.io/devices";
pub const POD_CLAIM_NAME: &str = "resource.kubernetes.io/pod-claim-name";
pub const DELETE_PROTECTION: &str = "resource.kubernetes.io/delete-protection";

pub const REVISION: &str = "podfit/revision";
pub const CHOSEN: &str = "podfit/chosen";
pub const OPERATED: &str = "podfit/operated";
pub const CLAIM_ORIGIN: &str = "podfit/origin";
pub const PROVISIONED_IN: &str = "podfit/provisioned-in";
pub const GANG: &str = "podfit/gang";
pub const REPACKED: &str = "podfit/repacked";
pub const OVERDUE: &str = "podfit/overdue";
pub const DEFECTS: &str = "podfit/defects";
pub const FORMAT: &str = "podfit/format";
pub const DIGEST: &str = "podfit/digest";
pub const MANIFEST: &str = "podfit/manifest";
pub const ABRIDGED: &str = "podfit/abridged";

/// The labels by which clouds and autoscalers name a node's pool, and failing those its machine type.
pub const POOL_LABELS: [&str; 8] = [
    "karpenter.sh/nodepool",
    "eks.amazonaws.com/nodegroup",
    "cloud.google.com/gke-nodepool",
    "kubernetes.azure.com/agentpool",
    "nodepool",
    "node-pool",
    "pool",
    "node.kubernetes.io/instance-type",
];

/// Whether a StatefulSet or an indexed Job gives each of its pods another value under this label.
#[inline]
pub fn is_ordinal(key: &Text) -> bool {
    *key == POD_NAME || *key == POD_INDEX || *key == COMPLETION_INDEX
}
