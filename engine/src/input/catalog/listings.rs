//! The JSON of `aws ec2 describe-instance-types`, `gcloud compute machine-types list` and `az vm list-skus`.

use ahash::AHashMap;

use super::table::architecture;
use crate::error::{Error, Result};
use crate::input::syntax::{Excerpt, Value, each_document};
use crate::model::{InstanceType, Labels, NominalSize, Text, names};

const EXPECTED: &str = "expected a table, or the JSON of `aws ec2 describe-instance-types`, \
    `gcloud compute machine-types list` or `az vm list-skus`";

/// A type that is listed once for each zone or region comes out once, with all of them.
pub fn read(text: &str) -> Result<Vec<InstanceType>> {
    let (mut types, mut positions) = (Vec::<InstanceType>::new(), AHashMap::new());
    each_document(Excerpt::new(text.as_bytes(), 1)?, |document| {
        let root = document.root();
        // The raw APIs of Google and Azure wrap the lists that their commands print.
        let wrapped = || ["InstanceTypes", "items", "value"].into_iter().find_map(|key| root.get(key).present());
        let list = if root.is_list() { Some(root) } else { wrapped() };
        for item in list.filter(|list| list.is_list()).ok_or_else(|| Error::input(EXPECTED))?.items() {
            item.enter();
            let has = |key| item.is_map() && item.get(key).is_present();
            let listed = match () {
                () if has("InstanceType") => aws(item),
                () if has("guestCpus") || has("memoryMb") => google(item),
                () if has("resourceType") => azure(item),
                () => return Err(Error::input(EXPECTED).at_line(item.line())),
            };
            item.verdict()?;
            let Some(listed) = listed else { continue };
            match *positions.entry(listed.name.clone()).or_insert(types.len()) {
                position if position < types.len() => types[position].locations.extend(listed.locations),
                _ => types.push(listed),
            }
        }
        document.verdict()
    })?;
    Ok(types)
}

fn size(value: Value) -> u32 {
    value.required().int_in(1, i32::MAX.into()).unwrap_or(1) as u32
}

fn with_architecture(written: &str) -> Labels {
    [(names::ARCH, architecture(written))].into_iter().collect()
}

/// As Karpenter writes a name in a label.
fn kebab(value: Value) -> Option<Text> {
    value.optional_str().map(|text| text.to_ascii_lowercase().replace(' ', "-").into())
}

/// `None` for the Mac and 32-bit types, which cannot be nodes.
fn aws(item: Value) -> Option<InstanceType> {
    let (processor, network, ebs) =
        (item.get("ProcessorInfo"), item.get("NetworkInfo").required(), item.get("EbsInfo"));
    let mut architectures = processor.get("SupportedArchitectures").required().items().map(Value::str);
    let arch = architectures.find(|arch| matches!(*arch, "x86_64" | "arm64"))?;

    let default_card = network.get("DefaultNetworkCardIndex").count();
    let card = network.get("NetworkCards").items().find(|card| card.get("NetworkCardIndex").count() == default_card);
    let interfaces = size(card.unwrap_or(network).get("MaximumNetworkInterfaces"));

    let (gpu, neuron) = (item.get("GpuInfo").get("Gpus").items().next(), item.get("NeuronInfo").get("NeuronDevices"));
    let device = gpu.or(neuron.items().next());
    let resource = match gpu.map(|gpu| gpu.get("Manufacturer").str()) {
        Some("NVIDIA") => Some(names::NVIDIA_GPU),
        Some("AMD") => Some("amd.com/gpu".into()),
        Some("Habana") => Some("habana.ai/gaudi".into()),
        Some(_) => None,
        None => Some("aws.amazon.com/neuron".into()),
    };
    let count = device.and_then(|device| device.get("Count").count()).filter(|count| *count > 0);

    let store = item.get("InstanceStorageInfo");
    let bandwidth = card.and_then(|card| card.get("BaselineBandwidthInGbps").optional_str()?.parse::<f64>().ok());
    let extra = [
        ("cpu-manufacturer", kebab(processor.get("Manufacturer"))),
        ("hypervisor", kebab(item.get("Hypervisor"))),
        ("local-nvme", kebab(store.get("TotalSizeInGB")).filter(|_| store.get("NvmeSupport").str() != "unsupported")),
        ("network-bandwidth", bandwidth.map(|gigabits| (gigabits * 1e3).round().to_string().into())),
        ("ebs-bandwidth", kebab(ebs.get("EbsOptimizedInfo").get("MaximumBandwidthInMbps"))),
        ("encryption-in-transit-supported", kebab(network.get("EncryptionInTransitSupported"))),
        ("gpu-manufacturer", gpu.and_then(|gpu| kebab(gpu.get("Manufacturer")))),
        ("gpu-memory", gpu.and_then(|gpu| kebab(gpu.get("MemoryInfo").get("SizeInMiB")))),
        ("accelerator-manufacturer", neuron.items().next().map(|_| "aws".into())),
    ];
    Some(InstanceType {
        name: item.get("InstanceType").str().into(),
        nominal: Some(NominalSize {
            vcpus: size(item.get("VCpuInfo").required().get("DefaultVCpus")),
            memory_mib: size(item.get("MemoryInfo").required().get("SizeInMiB")),
            accelerators: resource.zip(count),
            accelerator_model: device.and_then(|device| kebab(device.get("Name"))),
            interfaces: Some((interfaces, size(network.get("Ipv4AddressesPerInterface")))),
            shares_slots: ebs.get("AttachmentLimitType").str() == "shared",
            extra: extra.into_iter().filter_map(|(key, value)| Some((key.into(), value?))).collect(),
            ..NominalSize::default()
        }),
        labels: with_architecture(arch),
        max_volumes: ebs.get("MaximumEbsAttachments").count().map(|slots| slots.saturating_sub(1)),
        ..InstanceType::default()
    })
}

/// `None` for a type that can no longer be had.
fn google(item: Value) -> Option<InstanceType> {
    if matches!(item.get("deprecated").get("state").str(), "OBSOLETE" | "DELETED") {
        return None;
    }
    let (name, accelerator) = (item.get("name").required().str(), item.get("accelerators").items().next());
    let model = accelerator.map(|it| it.get("guestAcceleratorType").str());
    let resource =
        if model.is_some_and(|it| it.starts_with("nvidia")) { names::NVIDIA_GPU } else { "google.com/tpu".into() };
    // Only some of the types state their architecture. The Arm series are t2a, c4a, n4a and a4x.
    let is_arm = matches!(name.as_bytes(), [_, b'0'..=b'9', b'a', b'-', ..]) || name.starts_with("a4x-");
    let stated = item.get("architecture").optional_str().filter(|arch| *arch != "ARCHITECTURE_UNSPECIFIED");
    let zone = item.get("zone").str().rsplit('/').next().unwrap_or_default();
    let shares_cores = item.get("isSharedCpu").flag();
    let disks = item.get("maximumPersistentDisks").count().filter(|_| !shares_cores);
    Some(InstanceType {
        name: name.into(),
        nominal: Some(NominalSize {
            vcpus: size(item.get("guestCpus")),
            memory_mib: size(item.get("memoryMb")),
            accelerators: accelerator.and_then(|it| Some((resource, it.get("guestAcceleratorCount").count()?))),
            accelerator_model: model.map(Text::from),
            shares_cores,
            ..NominalSize::default()
        }),
        labels: with_architecture(stated.unwrap_or(if is_arm { "arm64" } else { "amd64" })),
        locations: Vec::from_iter(zone.rsplit_once('-').map(|(region, _)| (region.into(), Some(zone.into())))),
        max_volumes: disks.map(|disks| disks.saturating_sub(1)),
        ..InstanceType::default()
    })
}

/// `None` for disks and the like, and for a size that the subscription may not use.
fn azure(item: Value) -> Option<InstanceType> {
    if item.get("resourceType").str() != "virtualMachines" {
        return None;
    }
    let (name, capabilities) = (item.get("name").required().str(), item.get("capabilities").required());
    let capability = |name: &str| Some(capabilities.items().find(|it| it.get("name").str() == name)?.get("value"));
    let vcpus = capability("vCPUsAvailable").or(capability("vCPUs"));
    let gibibytes = capability("MemoryGB").and_then(|value| value.str().parse::<f64>().ok());
    let (Some(vcpus), Some(gibibytes)) = (vcpus, gibibytes.filter(|size| (0.001..1e6).contains(size))) else {
        capabilities.fail(format_args!("expected numbers under vCPUs and MemoryGB for {name:.60?}"));
        return None;
    };
    let is_amd = ["_MI", "_V620", "_V710"].iter().any(|mark| name.contains(mark))
        || name.starts_with("Standard_NV") && name.ends_with("as_v4");
    let gpus = capability("GPUs").and_then(Value::count).filter(|count| *count > 0);
    let locations = azure_locations(item);
    (!locations.is_empty() || !item.get("restrictions").is_present()).then(|| InstanceType {
        name: name.into(),
        nominal: Some(NominalSize {
            vcpus: size(vcpus),
            memory_mib: (gibibytes * 1024.0).round() as u32,
            accelerators: gpus.map(|count| (if is_amd { "amd.com/gpu".into() } else { names::NVIDIA_GPU }, count)),
            ..NominalSize::default()
        }),
        labels: with_architecture(capability("CpuArchitectureType").map_or("x64", Value::str)),
        locations,
        max_volumes: capability("MaxDataDiskCount").and_then(Value::count),
        ..InstanceType::default()
    })
}

/// A node's zone label is the region and the zone's number, as in `eastus-1`.
fn azure_locations(item: Value) -> Vec<(Text, Option<Text>)> {
    let mut locations = Vec::new();
    for region in item.get("locations").items().map(Value::str) {
        let is_here = |place: Value| place.str().eq_ignore_ascii_case(region);
        let restrictions = item.get("restrictions").items().filter(|it| {
            it.get("restrictionInfo").get("locations").items().chain(it.get("values").items()).any(is_here)
        });
        if restrictions.clone().any(|it| it.get("type").str() == "Location") {
            continue;
        }
        let closed = restrictions.flat_map(|it| it.get("restrictionInfo").get("zones").items()).map(Value::str);
        let here = item.get("locationInfo").items().filter(|it| is_here(it.get("location")));
        let zones = here.flat_map(|it| it.get("zones").items()).map(Value::str);
        let region = Text::from(region.to_ascii_lowercase());
        let open = zones.filter(|zone| closed.clone().all(|it| it != *zone));
        locations.extend(open.map(|zone| (region.clone(), Some(arcstr::format!("{region}-{zone}")))));
        locations.push((region, None));
    }
    locations
}
