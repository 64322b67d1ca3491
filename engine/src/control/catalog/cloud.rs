//! What each cloud calls things: its labels, its taints and its disks.

use std::str::FromStr;

use arcstr::literal;

use crate::error::{Error, Result};
use crate::model::{Effect, InstanceType, Labels, Node, NominalSize, Taint, Text, is_label_value, names};

/// A managed Kubernetes service, whose formula turns a machine's nominal size into a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cloud {
    /// Amazon's.
    Eks,
    /// Google's.
    Gke,
    /// Azure's.
    Aks,
}

pub(super) struct Facts {
    name: &'static str,
    /// How the keys of labels begin that only its nodes have.
    marks: &'static [&'static str],
    /// The CSI driver of its disks, and the label under which that names the zone.
    pub driver: Text,
    pub zone_key: Text,
    /// What follows a region's name in those of its first three zones.
    pub zones: [&'static str; 3],
    /// The label of a spot node, and its value on other nodes if they have it.
    spot: (Text, Text, Option<Text>),
}

static FACTS: [(Cloud, Facts); 3] = [
    (
        Cloud::Eks,
        Facts {
            name: "eks",
            marks: &[
                "eks.amazonaws.com/",
                "alpha.eksctl.io/",
                "karpenter.k8s.aws/",
                "topology.ebs.",
                "topology.k8s.aws/",
            ],
            driver: literal!("ebs.csi.aws.com"),
            zone_key: literal!("topology.ebs.csi.aws.com/zone"),
            zones: ["a", "b", "c"],
            spot: (literal!("eks.amazonaws.com/capacityType"), literal!("SPOT"), Some(literal!("ON_DEMAND"))),
        },
    ),
    (
        Cloud::Gke,
        Facts {
            name: "gke",
            marks: &["cloud.google.com/", "topology.gke.io/"],
            driver: literal!("pd.csi.storage.gke.io"),
            zone_key: literal!("topology.gke.io/zone"),
            zones: ["-a", "-b", "-c"],
            spot: (literal!("cloud.google.com/gke-spot"), literal!("true"), None),
        },
    ),
    (
        Cloud::Aks,
        Facts {
            name: "aks",
            marks: &["kubernetes.azure.com/", "karpenter.azure.com/", "topology.disk.csi.azure.com/"],
            driver: literal!("disk.csi.azure.com"),
            zone_key: literal!("topology.disk.csi.azure.com/zone"),
            zones: ["-1", "-2", "-3"],
            spot: (literal!("kubernetes.azure.com/scalesetpriority"), literal!("spot"), None),
        },
    ),
];

pub(super) const AWS_PREFIX: &str = "karpenter.k8s.aws/instance-";

impl FromStr for Cloud {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let found = FACTS.iter().find(|(_, facts)| facts.name.eq_ignore_ascii_case(name)).map(|(cloud, _)| *cloud);
        found.ok_or_else(|| Error::usage(format!("no cloud {name:.60?}: expected eks, gke or aks")))
    }
}

/// The keys under which Karpenter and the clouds say whether a node is spot.
pub(super) fn spot_keys() -> impl Iterator<Item = Text> {
    FACTS.iter().map(|(_, facts)| facts.spot.0.clone()).chain([names::CAPACITY_TYPE])
}

pub fn is_spot(labels: &Labels) -> bool {
    let mut marks = FACTS.iter().map(|(_, facts)| (facts.spot.0.as_str(), facts.spot.1.as_str()));
    labels.get(&names::CAPACITY_TYPE).is_some_and(|it| it == "spot")
        || marks.any(|(key, value)| labels.get(key).is_some_and(|held| held == value))
}

impl Cloud {
    pub(super) fn facts(self) -> &'static Facts {
        &FACTS[self as usize].1
    }

    pub(super) fn has(self, node: &Node) -> bool {
        node.labels.iter().any(|(key, _)| self.facts().marks.iter().any(|mark| key.starts_with(mark)))
    }

    pub(crate) fn of_node(node: &Node) -> Option<Self> {
        FACTS.iter().map(|(cloud, _)| *cloud).find(|cloud| cloud.has(node))
    }

    /// By names such as `m5.large`, `n2-standard-4` and `Standard_D4s_v5`.
    pub(super) fn of_type(listed: &InstanceType) -> Option<Self> {
        const AWS_SIZES: [&str; 6] = ["nano", "micro", "small", "medium", "large", "metal"];
        const GOOGLE_SHAPES: [&str; 9] =
            ["standard", "highcpu", "highmem", "highgpu", "megamem", "ultramem", "micro", "small", "medium"];
        let name = listed.name.to_ascii_lowercase();
        let after = |mark| name.split_once(mark).filter(|(series, _)| series.contains(|it: char| it.is_ascii_digit()));
        let has_interfaces = listed.nominal.as_ref().is_some_and(|size| size.interfaces.is_some());
        if has_interfaces || after('.').is_some_and(|(_, size)| AWS_SIZES.iter().any(|word| size.contains(word))) {
            Some(Self::Eks)
        } else if name.starts_with("standard_") || name.starts_with("basic_") {
            Some(Self::Aks)
        } else {
            let is_google =
                after('-').is_some_and(|(_, shape)| GOOGLE_SHAPES.iter().any(|word| shape.starts_with(word)));
            (is_google || listed.locations.iter().any(|(region, _)| region.contains('-'))).then_some(Self::Gke)
        }
    }

    /// The label by which the cloud tells spot nodes from others.
    pub(super) fn capacity_label(self, is_spot: bool) -> Option<(Text, Text)> {
        let (key, spot, ordinary) = self.facts().spot.clone();
        Some((key, if is_spot { spot } else { ordinary? }))
    }

    /// Those that the service puts on every such node.
    pub(super) fn taints(self, labels: &Labels) -> Option<Taint> {
        let key = match self {
            Self::Eks => return None,
            Self::Gke => Some(names::ARCH).filter(|key| labels.get(key).is_some_and(|arch| arch == "arm64"))?,
            Self::Aks => self.facts().spot.0.clone(),
        };
        Some(Taint { value: labels.get(&key)?.clone(), key, effect: Effect::NoSchedule })
    }

    /// The labels that follow from a type's name and size.
    pub(super) fn labels(self, listed: &InstanceType) -> Labels {
        let (name, size) = (listed.name.as_str(), listed.nominal.as_ref());
        let labels = match self {
            Self::Eks => aws_labels(name, size),
            Self::Gke => google_labels(name, size),
            Self::Aks => azure_labels(name, size),
        };
        let valid = labels.into_iter().filter(|(_, value)| !value.is_empty() && is_label_value(value));
        valid.map(|(key, value)| (key.into(), value.into())).collect()
    }
}

/// `m7i-flex.large` is of the category `m` and the generation 7, and `u-6tb1.metal` of `u` and 1.
fn aws_labels(name: &str, size: Option<&NominalSize>) -> Vec<(String, String)> {
    let (family, part) = name.split_once('.').unwrap_or_default();
    let rest = family.trim_start_matches(|it: char| it.is_ascii_lowercase());
    let category = &family[..family.len() - rest.len()];
    let rest = rest.strip_prefix('-').and_then(|it| Some(it.split_once("tb")?.1)).unwrap_or(rest);
    let generation = rest.split(|it: char| !it.is_ascii_digit()).next().unwrap_or_default();
    let named = [("family", family), ("size", part), ("category", category), ("generation", generation)];
    let mut labels = Vec::from_iter(named.map(|(key, value)| (key.to_owned(), value.to_owned())));
    labels.push(("capability-flex".into(), family.contains("-flex").to_string()));
    if let Some(size) = size {
        labels.extend([("cpu", size.vcpus), ("memory", size.memory_mib)].map(|(key, it)| (key.into(), it.to_string())));
        let is_gpu = size.accelerators.as_ref().is_none_or(|(resource, _)| !resource.ends_with("neuron"));
        let kind = if is_gpu { "gpu" } else { "accelerator" };
        labels.extend(size.accelerator_model.iter().map(|model| (format!("{kind}-name"), model.to_string())));
        labels.extend(size.accelerators.iter().map(|(_, count)| (format!("{kind}-count"), count.to_string())));
        labels.extend(size.extra.iter().map(|(key, value)| (key.to_string(), value.to_string())));
    }
    labels.into_iter().map(|(key, value)| (format!("{AWS_PREFIX}{key}"), value)).collect()
}

fn google_labels(name: &str, size: Option<&NominalSize>) -> Vec<(String, String)> {
    let model = size.and_then(|size| size.accelerator_model.as_deref()).map(|model| match model {
        "a100" | "t4" | "v100" | "p100" | "p4" => format!("nvidia-tesla-{model}"),
        _ if model.starts_with("nvidia-") => model.to_owned(),
        _ => format!("nvidia-{model}"),
    });
    let has_gpus = size.and_then(|size| size.accelerators.as_ref()).is_some_and(|(name, _)| *name == names::NVIDIA_GPU);
    let family = ("cloud.google.com/machine-family".into(), name.split('-').next().unwrap_or_default().into());
    model
        .filter(|_| has_gpus)
        .map(|model| ("cloud.google.com/gke-accelerator".into(), model))
        .into_iter()
        .chain([family])
        .collect()
}

/// `Standard_NC24ads_A100_v4` is of the family `N` and the version 4.
fn azure_labels(name: &str, size: Option<&NominalSize>) -> Vec<(String, String)> {
    let family = name.split('_').nth(1).and_then(|it| it.get(..1)).unwrap_or_default().to_ascii_uppercase();
    let version = name.rsplit('_').find_map(|part| part.strip_prefix('v')).unwrap_or("1");
    let mut labels = vec![
        ("kubernetes.azure.com/mode".to_owned(), "user".to_owned()),
        ("karpenter.azure.com/sku-name".into(), name.into()),
        ("karpenter.azure.com/sku-family".into(), family),
        ("karpenter.azure.com/sku-version".into(), version.into()),
    ];
    let Some(size) = size else { return labels };
    for domain in ["kubernetes.azure.com", "karpenter.azure.com"] {
        labels.push((format!("{domain}/sku-cpu"), size.vcpus.to_string()));
        labels.push((format!("{domain}/sku-memory"), size.memory_mib.to_string()));
    }
    if let Some((resource, count)) = &size.accelerators {
        let maker = resource.split('.').next().unwrap_or_default();
        labels.push(("kubernetes.azure.com/accelerator".into(), maker.into()));
        labels.push(("karpenter.azure.com/sku-gpu-manufacturer".into(), maker.into()));
        labels.push(("karpenter.azure.com/sku-gpu-count".into(), count.to_string()));
    }
    labels
}
