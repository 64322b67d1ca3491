//! Storage classes, volumes, claims and inline disks.

use std::sync::Arc;

use super::Feature::*;
use super::*;

impl Generator {
    /// `local` binds to existing volumes, `zonal` provisions, and `eager` leaves a claim unbound.
    pub(super) fn storage(&self) -> Vec<Object> {
        if !self.has(Claims) {
            return Vec::new();
        }
        let in_some_zone = || selector(&names::ZONE, self.any_zone());
        let class = |name: &str, provisioner: &str, delayed| {
            let (name, provisioner, allowed_topologies) =
                (name.into(), provisioner.into(), self.several(0..=2, in_some_zone));
            Object::StorageClass(
                StorageClass { name, provisioner, delayed, allowed_topologies, ..Default::default() }.into(),
            )
        };
        let mut objects = vec![
            class("local", "kubernetes.io/no-provisioner", true),
            class("zonal", DRIVER, true),
            class("eager", DRIVER, false),
            Object::CsiDriver(
                CsiDriver {
                    name: DRIVER.into(),
                    storage_capacity: self.chance(40),
                    is_required_on_node: self.uses(Versions, 30),
                }
                .into(),
            ),
        ];
        objects.extend(self.several(1..=4, || {
            let (name, class, namespace) = (self.fresh_name("capacity"), "zonal".into(), names::DEFAULT_NAMESPACE);
            let (node_topology, largest) = (Some(in_some_zone()), Some(self.size()));
            Object::StorageCapacity(
                StorageCapacity { namespace, name, class, node_topology, largest, capacity: Some(self.size()) }.into(),
            )
        }));
        let [volumes, attachments] = if self.chance(70) { [20, 4] } else { [0, 1] };
        objects.extend(self.several(0..=volumes, || Object::PersistentVolume(self.volume("local").into())));
        for name in self.subset(70, (0..self.node_count).map(node_name)) {
            let attach_limit = self.pick(&[None, Some(1), Some(2), Some(4), Some(9)]);
            let drivers = [CsiNodeDriver { name: DRIVER.into(), attach_limit, topology_keys: Vec::new() }].into();
            objects.push(Object::CsiNode(CsiNode { name, drivers, migrated_plugins: List::default() }.into()));
        }
        for _ in 0..self.below(attachments) {
            let volume = PersistentVolume { available: false, ..self.volume("zonal") };
            let (name, node, attacher) = (self.fresh_name("attachment"), self.any_node(), DRIVER.into());
            let attachment = VolumeAttachment { name, attacher, node, volume: Some(volume.name.clone()) };
            objects.extend([Object::PersistentVolume(volume.into()), Object::VolumeAttachment(attachment.into())]);
        }
        objects
    }

    /// A pod's volumes. Their claims, and the volumes that those are bound to, join `objects`.
    pub(super) fn claimed_volumes(&self, namespace: &Text, objects: &mut Vec<Object>) -> List<Volume> {
        let claimed = |_| {
            let mut claim = self.claim(namespace);
            if self.chance(40) {
                let owner = Some((namespace.clone(), claim.name.clone()));
                let class = claim.class.clone().unwrap_or_default();
                let volume = PersistentVolume { claim: owner, available: false, ..self.volume(&class) };
                (claim.volume_name, claim.selected_node) = (Some(volume.name.clone()), None);
                objects.push(Object::PersistentVolume(volume.into()));
            }
            let name = if self.chance(2) { "missing".into() } else { claim.name.clone() };
            objects.push(Object::Claim(claim.into()));
            Volume { name: self.fresh_name("data"), source: VolumeSource::Claim(name) }
        };
        (0..self.pick(&[1, 1, 1, 2])).map(claimed).collect()
    }

    /// An app as a StatefulSet makes it: each pod has an ordinal, and claims from the same templates. Now and then one
    /// has another claim, or that of the pod before it.
    pub fn stateful_set(&self, replicas: usize) -> App {
        let mut app = self.app(replicas);
        let mut claims = self.several(0..=2, || self.claim(app.pods[0].namespace()));
        for (index, pod) in app.pods.iter_mut().enumerate() {
            let mut volume = |claim: &mut Claim| {
                if index == 0 || self.chance(98) {
                    claim.name = self.fresh_name("claim");
                    let own = if self.chance(98) { claim.clone() } else { self.claim(&claim.namespace) };
                    app.objects.push(Object::Claim(Claim { name: claim.name.clone(), ..own }.into()));
                }
                Volume { name: "data".into(), source: VolumeSource::Claim(claim.name.clone()) }
            };
            let template = Arc::make_mut(&mut pod.template);
            template.labels = template.labels.with([label(&names::POD_INDEX, index.to_string())]);
            template.spec.volumes = claims.iter_mut().map(&mut volume).collect();
        }
        app
    }

    pub(super) fn disk(&self) -> Volume {
        let kind =
            self.pick(&[DiskKind::Iscsi, DiskKind::Rbd, DiskKind::GcePersistentDisk, DiskKind::AwsElasticBlockStore]);
        let monitors =
            if kind == DiskKind::Rbd { self.several(1..=2, || self.text(&["a", "b", "c"])) } else { Vec::new() };
        let disk = Disk { kind, id: self.text(&["one", "two"]), monitors, read_only: self.chance(50) };
        Volume { name: "disk".into(), source: VolumeSource::Disk(disk.into()) }
    }

    fn claim(&self, namespace: &Text) -> Claim {
        let class = if self.chance(4) { "eager".into() } else { self.text(&["local", "zonal"]) };
        Claim {
            namespace: namespace.clone(),
            name: self.fresh_name("claim"),
            exists: true,
            request: self.size(),
            access_modes: [if self.chance(15) { AccessMode::ReadWriteOncePod } else { AccessMode::ReadWriteOnce }]
                .into(),
            block: self.chance(5),
            selector: (class == "local" && self.chance(15)).then(|| selector("speed", "fast".into())),
            selected_node: (class == "zonal" && self.chance(10)).then(|| self.any_node()),
            terminating: self.chance(2),
            class: Some(class),
            ..Claim::default()
        }
    }

    /// No two are of one size, because kube-scheduler's choice between those is arbitrary.
    fn volume(&self, class: &str) -> PersistentVolume {
        let near = match self.below(3) {
            0 => Requirement::equal(names::HOSTNAME, self.any_node()),
            _ => Requirement::equal(names::ZONE, self.any_zone()),
        };
        let zones =
            (self.pick(&[names::ZONE, names::BETA_ZONE]), arcstr::format!("{}__{}", self.any_zone(), self.any_zone()));
        let name = self.fresh_name("volume");
        PersistentVolume {
            labels: self.subset(30, [label("speed", "fast"), zones]).into_iter().collect(),
            class: class.into(),
            capacity: quantity_of("storage", self.size().units() + self.serial.get() as i64),
            access_modes: [AccessMode::ReadWriteOnce]
                .into_iter()
                .chain(self.subset(50, [AccessMode::ReadWriteOncePod]))
                .collect(),
            block: self.chance(5),
            node_affinity: self.chance(75).then(|| vec![NodeTerm { expressions: vec![near], fields: Vec::new() }]),
            available: true,
            csi: (class != "local").then(|| (DRIVER.into(), name.clone())),
            name,
            ..PersistentVolume::default()
        }
    }

    fn size(&self) -> Quantity {
        quantity_of("storage", self.pick(&[1, 1, 10, 100]) << 30)
    }
}
