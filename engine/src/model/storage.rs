//! Volumes, claims, and what provisions and attaches them.

use arcstr::literal;

use super::{Labels, List, NodeTerm, Operator, Quantity, Requirement, Selector, Text, Timestamp, names};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Volume {
    pub name: Text,
    pub source: VolumeSource,
}

impl Volume {
    #[inline]
    pub fn is_named_claim(&self) -> bool {
        matches!(self.source, VolumeSource::Claim(_))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum VolumeSource {
    /// The reference of an image that is mounted.
    Image(Text),
    Claim(Text),
    /// A generic ephemeral volume, whose claim `<pod>-<volume>` is made from this template.
    Ephemeral(std::sync::Arc<Claim>),
    EmptyDir {
        size_limit: Option<Quantity>,
        in_memory: bool,
    },
    Disk(Box<Disk>),
}

/// A disk that a pod names directly.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Disk {
    pub kind: DiskKind,
    /// `pdName`, `volumeID`, `iqn`, `diskURI`, or RBD's `pool/image`.
    pub id: Text,
    /// RBD's monitors.
    pub monitors: Vec<Text>,
    pub read_only: bool,
}

impl Disk {
    /// Its id as its CSI driver knows it. An EBS volume may be written as `aws://ZONE/ID`.
    pub fn handle(&self) -> Text {
        let url = self.id.strip_prefix("aws://").and_then(|path| path.rsplit_once('/'));
        url.map_or_else(|| self.id.clone(), |(_, id)| id.into())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DiskKind {
    GcePersistentDisk,
    AwsElasticBlockStore,
    AzureDisk,
    Cinder,
    Iscsi,
    Rbd,
}

/// Each in-tree kind of disk, with its provisioner and the CSI driver that it has migrated to.
pub const MIGRATED: [(DiskKind, &str, Text); 4] = [
    (DiskKind::AwsElasticBlockStore, "kubernetes.io/aws-ebs", literal!("ebs.csi.aws.com")),
    (DiskKind::GcePersistentDisk, "kubernetes.io/gce-pd", literal!("pd.csi.storage.gke.io")),
    (DiskKind::AzureDisk, "kubernetes.io/azure-disk", literal!("disk.csi.azure.com")),
    (DiskKind::Cinder, "kubernetes.io/cinder", literal!("cinder.csi.openstack.org")),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(clippy::enum_variant_names, reason = "Kubernetes names them so")]
pub enum AccessMode {
    ReadWriteOnce,
    ReadOnlyMany,
    ReadWriteMany,
    ReadWriteOncePod,
}

/// A PersistentVolumeClaim, or a template for one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Claim {
    pub namespace: Text,
    pub name: Text,
    /// It came with a `uid`, or has passed admission here.
    pub exists: bool,
    /// Admission refused it. It is kept so that the input is known to have claims.
    pub refused: bool,
    pub origin: ClaimOrigin,
    /// `None` takes the default class, and the empty string none.
    pub class: Option<Text>,
    pub attributes_class: Option<Text>,
    pub request: Quantity,
    pub access_modes: List<AccessMode>,
    /// `volumeMode: Block`.
    pub block: bool,
    pub selector: Option<Selector>,
    pub volume_name: Option<Text>,
    /// `volume.kubernetes.io/selected-node`.
    pub selected_node: Option<Text>,
    /// Placement has provisioned its volume, which nodes with all of these labels can reach.
    pub provisioned_in: Option<Labels>,
    /// The pod that controls it.
    pub owner_pod: Option<Text>,
    /// Its phase is Lost.
    pub lost: bool,
    pub terminating: bool,
}

impl Claim {
    pub fn differs_only_in_name(&self, other: &Self) -> bool {
        fn rest(claim: &Claim) -> impl PartialEq {
            let Claim {
                name: _,
                namespace,
                exists,
                refused,
                origin,
                class,
                attributes_class,
                request,
                access_modes,
                block,
                selector,
                volume_name,
                selected_node,
                provisioned_in,
                owner_pod,
                lost,
                terminating,
            } = claim;
            let spec = (class, attributes_class, request, access_modes, block, selector, volume_name);
            (namespace, exists, refused, origin, spec, selected_node, provisioned_in, owner_pod, lost, terminating)
        }
        rest(self) == rest(other)
    }
}

/// Where a claim that exists came from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum ClaimOrigin {
    /// A real cluster, whose controllers have had their chance to bind it.
    #[default]
    Live,
    /// A manifest.
    Written,
    /// The template of a StatefulSet or of an ephemeral volume.
    Generated,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct PersistentVolume {
    pub name: Text,
    pub labels: Labels,
    /// Empty for none.
    pub class: Text,
    pub attributes_class: Option<Text>,
    pub capacity: Quantity,
    pub access_modes: List<AccessMode>,
    pub block: bool,
    pub node_affinity: Option<Vec<NodeTerm>>,
    /// `claimRef`: namespace and name.
    pub claim: Option<(Text, Text)>,
    /// Its phase is Available, or it has no status.
    pub available: bool,
    pub terminating: bool,
    /// The CSI driver and volume handle, with in-tree sources as their drivers see them.
    pub csi: Option<(Text, Text)>,
    /// Its source, if that is one of [`MIGRATED`].
    pub in_tree: Option<DiskKind>,
}

impl PersistentVolume {
    /// Its in-tree plugin, and its node affinity as nodes that have migrated that plugin to CSI see it.
    pub fn migrated(&self) -> Option<(&'static str, Vec<NodeTerm>)> {
        let (kind, plugin, _) = MIGRATED.into_iter().find(|(kind, ..)| Some(*kind) == self.in_tree)?;
        let driver_key = match kind {
            DiskKind::AwsElasticBlockStore => literal!("topology.ebs.csi.aws.com/zone"),
            DiskKind::GcePersistentDisk => literal!("topology.gke.io/zone"),
            DiskKind::Cinder => literal!("topology.cinder.csi.openstack.org/zone"),
            _ => return None,
        };
        let mut terms = self.node_affinity.clone().unwrap_or_default();
        let is_required = |key: &Text| terms.iter().flat_map(|term| &term.expressions).any(|it| it.key == *key);
        let keys = [names::ZONE, names::BETA_ZONE];
        let required = keys.iter().find(|key| is_required(key));
        let zone = required.or_else(|| keys.iter().find(|key| self.labels.get(key).is_some())).unwrap_or(&keys[0]);
        if let Some(zones) = self.labels.get(zone).filter(|_| required.is_none()) {
            let values = zones.split("__").map(|zone| zone.trim().into()).collect();
            let within = Requirement { key: driver_key.clone(), operator: Operator::In, values };
            terms.extend(terms.is_empty().then(NodeTerm::default));
            terms.iter_mut().for_each(|term| term.expressions.push(within.clone()));
        }
        for requirement in terms.iter_mut().flat_map(|term| &mut term.expressions) {
            if requirement.key == *zone {
                requirement.key = driver_key.clone();
            } else if requirement.key == names::BETA_REGION && *zone == names::BETA_ZONE {
                requirement.key = names::REGION;
            }
        }
        (!terms.is_empty()).then_some((plugin, terms))
    }

    /// The hostname of the only node that can reach it, as with a local disk.
    pub fn host(&self) -> Option<&Text> {
        let [term] = self.node_affinity.as_deref()? else { return None };
        let names_one =
            |it: &&Requirement| it.key == names::HOSTNAME && it.operator == Operator::In && it.values.len() == 1;
        term.expressions.iter().find(names_one).map(|requirement| &requirement.values[0])
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct StorageClass {
    pub name: Text,
    pub provisioner: Text,
    /// `volumeBindingMode: WaitForFirstConsumer`.
    pub delayed: bool,
    /// One must match, unless there are none.
    pub allowed_topologies: Vec<Selector>,
    pub is_default: bool,
    pub created: Option<Timestamp>,
}

impl StorageClass {
    /// The class of a claim that names none: of those marked as default the newest, then the first by name.
    pub fn default_of<'a>(classes: impl Iterator<Item = &'a std::sync::Arc<Self>>) -> Option<&'a std::sync::Arc<Self>> {
        let age = |class: &Self| std::cmp::Reverse(class.created.unwrap_or(Timestamp::MAX));
        classes.filter(|class| class.is_default).min_by_key(|class| (age(class), &class.name))
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct CsiNode {
    pub name: Text,
    pub drivers: List<CsiNodeDriver>,
    /// The in-tree plugins whose volumes go to their CSI drivers.
    pub migrated_plugins: List<Text>,
}

impl CsiNode {
    pub fn has_migrated(&self, plugin: &str) -> bool {
        self.migrated_plugins.iter().any(|it| it == plugin)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct CsiNodeDriver {
    pub name: Text,
    /// `allocatable.count`.
    pub attach_limit: Option<u32>,
    pub topology_keys: Vec<Text>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct CsiDriver {
    pub name: Text,
    pub storage_capacity: bool,
    /// `preventPodSchedulingIfMissing`.
    pub is_required_on_node: bool,
}

/// A CSIStorageCapacity.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct StorageCapacity {
    pub namespace: Text,
    pub name: Text,
    pub class: Text,
    pub node_topology: Option<Selector>,
    /// `maximumVolumeSize`, or without it `capacity`.
    pub largest: Option<Quantity>,
    pub capacity: Option<Quantity>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct VolumeAttachment {
    pub name: Text,
    pub attacher: Text,
    pub node: Text,
    pub volume: Option<Text>,
}
