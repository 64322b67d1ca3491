//! From a nominal size to a node's capacity and allocatable, by each cloud's own formula.

use super::cloud::Cloud;
use crate::cluster::Snapshot;
use crate::model::*;

const MI: i64 = 1 << 20;
const GI: i64 = 1 << 30;
const DEFAULT_PODS: i64 = 110;

/// Where each bracket ends, and how many parts in ten thousand are reserved of what falls in it.
type Brackets = &'static [(i64, i64)];

const CPU: Brackets = &[(1000, 600), (2000, 100), (4000, 50), (i64::MAX, 25)];
const AKS_CPU: Brackets = &[(1000, 600), (2000, 400), (4000, 200), (i64::MAX, 100)];
/// In Mi. Google's guide gives the steps in GiB, but real nodes show thousands.
const GKE_MEMORY: Brackets = &[(4000, 2500), (8000, 2000), (16_000, 1000), (128_000, 600), (i64::MAX, 200)];
const AZURE_KARPENTER_MEMORY: Brackets = &[(4096, 2500), (8192, 2000), (16_384, 1000), (131_072, 600), (i64::MAX, 200)];

fn reserved(brackets: Brackets, amount: i64) -> i64 {
    let starts = std::iter::once(0).chain(brackets.iter().map(|(end, _)| *end));
    starts.zip(brackets).map(|(start, (end, rate))| (amount.min(*end) - start).max(0) * rate).sum::<i64>() / 10_000
}

/// A cloud's formula, with the settings that the cluster's own nodes show.
pub struct Sizing {
    cloud: Cloud,
    /// The fewest pods that a worker takes, and the capacity and allocatable of the smallest disk.
    pods: Option<i64>,
    disk: Option<[i64; 2]>,
    has_managed_groups: bool,
}

/// Who starts the node.
#[derive(Clone, Copy)]
pub enum Launcher<'a> {
    Service,
    Karpenter(Option<&'a NodeClass>),
}

impl Sizing {
    pub fn new(cloud: Cloud, snapshot: &Snapshot) -> Self {
        let workers =
            Vec::from_iter(snapshot.nodes().map(|(_, it)| it).filter(|it| !it.is_control_plane() && cloud.has(it)));
        let disks =
            workers.iter().map(|it| [&it.capacity, &it.allocatable].map(|list| list.amount("ephemeral-storage")));
        Self {
            cloud,
            pods: workers.iter().map(|node| node.allocatable.amount("pods")).filter(|pods| *pods > 0).min(),
            disk: disks.filter(|[_, allocatable]| *allocatable > 0).min_by_key(|[_, allocatable]| *allocatable),
            has_managed_groups: workers.iter().any(|node| node.labels.get("eks.amazonaws.com/nodegroup").is_some()),
        }
    }

    /// Capacity and allocatable. `stated` are amounts that are known, and `memory` the capacity of a real node.
    pub fn size(
        &self,
        size: &NominalSize,
        is_arm: bool,
        launcher: Launcher,
        stated: &ResourceList,
        memory: Option<i64>,
    ) -> [ResourceList; 2] {
        let default_class = NodeClass::default();
        let class = if let Launcher::Karpenter(Some(class)) = launcher { class } else { &default_class };
        let pods = stated.get("pods").map_or_else(|| self.pods(size, launcher, class), Quantity::units);
        let (cpu, memory) = (i64::from(size.vcpus) * 1000, memory.unwrap_or_else(|| self.memory(size, is_arm)));
        let (disk, disk_reserved) = self.disk(size, class);
        let is_old_azure = self.cloud == Cloud::Aks && matches!(launcher, Launcher::Karpenter(_));
        let eviction =
            class.memory_threshold.map_or(if is_old_azure { 750 * MI } else { 100 * MI }, |it| it.of(memory));
        // Karpenter takes an exact tenth, and the kubelet a little more.
        let tenth = if self.cloud == Cloud::Eks { disk / 10 } else { Level::Percent(10.0).of(disk) };
        let amounts = [
            (names::CPU, cpu, self.reserved_cpu(size), 0),
            (names::MEMORY, memory, self.reserved_memory(size, pods, is_old_azure, class) * MI, eviction),
            (names::EPHEMERAL_STORAGE, disk, disk_reserved, class.disk_threshold.map_or(tenth, |it| it.of(disk))),
            (names::PODS, pods, 0, 0),
        ];
        let devices = size.accelerators.iter().map(|(name, count)| (name.clone(), i64::from(*count), 0, 0));
        let [mut capacity, mut allocatable] = <[ResourceList; 2]>::default();
        for (name, whole, usual, eviction) in amounts.into_iter().chain(devices) {
            let kube = if class.kube_reserved.get(&name).is_some() { class.kube_reserved.amount(&name) } else { usual };
            let kept = [kube, class.system_reserved.amount(&name), eviction].into_iter().fold(0, i64::saturating_add);
            capacity.set(name.clone(), quantity_of(&name, whole));
            allocatable.set(name.clone(), quantity_of(&name, (whole - kept).max(0)));
        }
        if let Some([whole, free]) = self.disk.filter(|_| !matches!(launcher, Launcher::Karpenter(Some(_)))) {
            capacity.set(names::EPHEMERAL_STORAGE, quantity_of("ephemeral-storage", whole.max(free)));
            allocatable.set(names::EPHEMERAL_STORAGE, quantity_of("ephemeral-storage", free));
        }
        for (name, amount) in stated.iter() {
            capacity.set(name.clone(), amount.max(capacity.get(name).unwrap_or_default()));
            allocatable.set(name.clone(), amount);
        }
        [capacity, allocatable]
    }

    /// How many of the cloud's disks it attaches. `listed` is the catalog's `max_volumes`.
    pub fn attach_limit(&self, size: &NominalSize, listed: Option<u32>) -> Option<u32> {
        // A node that is full of pods has all its network interfaces.
        let taken = size.interfaces.filter(|_| size.shares_slots).map_or(0, |(count, _)| count.saturating_sub(1));
        match self.cloud {
            Cloud::Eks => listed.map(|slots| slots.saturating_sub(taken).max(1)),
            Cloud::Gke => listed.or(Some(if size.shares_cores { 15 } else { 127 })),
            Cloud::Aks => listed,
        }
    }

    fn pods(&self, size: &NominalSize, launcher: Launcher, class: &NodeClass) -> i64 {
        let usual = match (self.cloud, launcher) {
            (Cloud::Eks, Launcher::Service) if self.has_managed_groups => {
                addresses(size).min(if size.vcpus < 30 { 110 } else { 250 })
            }
            (Cloud::Eks, _) => addresses(size),
            _ => size.max_pods.map(i64::from).or(self.pods).unwrap_or(DEFAULT_PODS),
        };
        let by_cores = class.pods_per_core.filter(|_| !class.is_bottlerocket);
        let by_cores = by_cores.map_or(i64::MAX, |each| i64::from(each) * i64::from(size.vcpus));
        class.max_pods.map_or(usual, i64::from).min(by_cores)
    }

    /// What the hypervisor and the kernel leave, as Karpenter and cluster-autoscaler estimate it.
    fn memory(&self, size: &NominalSize, is_arm: bool) -> i64 {
        let nominal = i64::from(size.memory_mib);
        if self.cloud == Cloud::Eks {
            let usable = (nominal - if is_arm { 64 } else { 0 }).max(0);
            return (usable - (usable * 75 + 999) / 1000) * MI;
        }
        let fixed = 16 + if nominal > 3072 { 64 } else { 0 } + if nominal <= 8192 { 8 } else { 0 };
        let kernel = nominal * MI / 64 + (nominal * MI * 175 / 100_000).min(248 * MI) + fixed * MI;
        (nominal * MI - kernel).max(0) / MI * MI
    }

    fn reserved_cpu(&self, size: &NominalSize) -> i64 {
        match self.cloud {
            Cloud::Gke if size.shares_cores && size.vcpus == 2 => 1060,
            Cloud::Eks | Cloud::Gke => reserved(CPU, i64::from(size.vcpus) * 1000),
            Cloud::Aks => reserved(AKS_CPU, i64::from(size.vcpus) * 1000),
        }
    }

    /// In Mi.
    fn reserved_memory(&self, size: &NominalSize, pods: i64, is_old_azure: bool, class: &NodeClass) -> i64 {
        let nominal = i64::from(size.memory_mib);
        match self.cloud {
            Cloud::Eks => 255 + 11 * if class.is_bottlerocket { pods } else { addresses(size) },
            Cloud::Gke if nominal <= 1024 => 255,
            Cloud::Gke => reserved(GKE_MEMORY, nominal),
            Cloud::Aks if is_old_azure => reserved(AZURE_KARPENTER_MEMORY, nominal),
            Cloud::Aks => (50 + 20 * pods).min(nominal / 4),
        }
    }

    /// The size of the file system, and what is reserved of it. Those of GKE and AKS are their default disks'.
    fn disk(&self, size: &NominalSize, class: &NodeClass) -> (i64, i64) {
        let local =
            size.extra.get("local-nvme").filter(|_| class.uses_instance_store).and_then(|it| it.parse::<u32>().ok());
        let local = local.map(|gigabytes| i64::from(gigabytes) * 1_000_000_000);
        match self.cloud {
            Cloud::Eks => (local.or(class.disk.map(Quantity::units)).unwrap_or(20 * GI), GI),
            Cloud::Gke => (98_831_908 << 10, 41 * GI),
            Cloud::Aks => (129_886_128 << 10, 0),
        }
    }
}

/// How many pods the VPC CNI has addresses for, with two on the host's network.
fn addresses(size: &NominalSize) -> i64 {
    let counted =
        size.interfaces.map(|(count, each)| i64::from(count.min(1 << 10)) * i64::from(each.saturating_sub(1)) + 2);
    counted.or(size.max_pods.map(i64::from)).unwrap_or(DEFAULT_PODS)
}
