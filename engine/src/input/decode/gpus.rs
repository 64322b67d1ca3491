//! Shares of GPUs as HAMi and KAI write them, with the defaults of their charts.

use std::sync::Arc;

use serde::Deserialize;

use super::decoder::{Decoder, Header};
use crate::input::syntax::Value;
use crate::model::{Container, GpuShare, Node, Notation, PodRules, PodSpec, Quantity, Text, names};

const REGISTER: &str = "hami.io/node-nvidia-register";
const ALLOCATED: &str = "hami.io/vgpu-devices-allocated";
/// The label of the pods on one GPU under KAI. A pod on several has one for each, with a slash and the name behind it.
const GROUP: &str = "runai-gpu-group";
const RESERVATIONS: &str = "kai-resource-reservation";
/// HAMi's ways to narrow the choice of GPU.
const SELECTIONS: [&str; 5] = [
    "nvidia.com/use-gputype",
    "nvidia.com/nouse-gputype",
    "nvidia.com/use-gpuuuid",
    "nvidia.com/nouse-gpuuuid",
    "nvidia.com/numa-bind",
];

#[derive(Default, Deserialize)]
#[serde(default)]
struct Device {
    count: u32,
    devmem: u32,
    health: bool,
}

impl Decoder<'_> {
    /// Adds to a spec that has been `read` from a pod or a template the share that this asks for, if any.
    pub(super) fn share_gpus(&mut self, header: &Header, pod: Value, read: &mut PodSpec) {
        let (metadata, spec) = (pod.get("metadata"), pod.get("spec"));
        let (annotations, scheduler) = (metadata.get("annotations"), &read.rules.scheduler_name);
        let mut resources = read.containers.iter().flat_map(|it| it.requests.names().chain(it.limits.names()));
        let is_asked = resources.any(|name| GpuShare::RESOURCES.contains(&name.as_str()));
        let asked = is_asked.then(|| in_resources(&read.containers)).flatten();
        let share = asked.or_else(|| in_annotations(annotations)).or_else(|| reservation(header, metadata));
        let is_hamis = is_asked || scheduler == GpuShare::HAMI_SCHEDULER;
        if is_hamis || share.is_some() && *scheduler != names::DEFAULT_SCHEDULER {
            self.warn(header, spec, "gpu-sharing", "", || {
                "it is placed by the profile or the policy, and not by HAMi's or KAI's own scores".into()
            });
        }
        for key in SELECTIONS.into_iter().filter(|key| is_hamis && annotations.get(key).is_present()) {
            self.warn(header, annotations.get(key), "gpu-selection", key, || format!("{key} is not modelled"));
        }
        let Some(mut share) = share else { return };
        if spec.get("nodeName").is_present() {
            let indexes = annotations.get(GpuShare::HELD).str().split(',').filter_map(|index| index.parse().ok());
            share.held = indexes.filter(|index| *index < GpuShare::MOST_GPUS).collect();
            let allocated =
                annotations.get(ALLOCATED).str().split([':', ';']).filter_map(|it| Some(it.split_once(',')?.0));
            let labels = metadata.get("labels").entries().filter(|(key, _)| key.starts_with(GROUP));
            share.names = allocated.chain(labels.map(|(_, group)| group.str())).map(Text::from).collect();
            share.names.sort_unstable();
            share.names.dedup();
            share.names.truncate(share.gpus.into());
        }
        read.rules = self.interner.rules(PodRules { gpu_share: Some(Arc::new(share)), ..PodRules::clone(&read.rules) });
    }
}

/// HAMi may put two containers on one GPU. Here each has its own, and takes as much as the largest does.
fn in_resources(containers: &[Container]) -> Option<GpuShare> {
    let mut share = GpuShare { is_in_resources: true, ..GpuShare::default() };
    for container in containers {
        let amount = |name: &str| {
            Some(container.limits.get(name).or(container.requests.get(name))?.units().clamp(0, i32::MAX.into()) as u32)
        };
        let asked @ [mebibytes, memory, compute] = GpuShare::RESOURCES.map(amount);
        let gpus = amount(&names::NVIDIA_GPU).unwrap_or(asked.iter().any(Option::is_some).into());
        if gpus > 0 {
            let parts = |percentage: u32| percentage.min(100) * (GpuShare::WHOLE / 100);
            share.gpus = (u32::from(share.gpus) + gpus).min((GpuShare::MOST_GPUS + 1).into()) as u16;
            share.compute = share.compute.max(parts(compute.unwrap_or(0)));
            match mebibytes.filter(|it| *it > 0) {
                Some(mebibytes) => share.mebibytes = share.mebibytes.max(mebibytes),
                None => share.memory = share.memory.max(parts(memory.filter(|it| *it > 0).unwrap_or(100))),
            }
        }
    }
    if share.memory == GpuShare::WHOLE {
        share.mebibytes = 0;
    }
    (share.gpus > 0).then_some(share)
}

fn in_annotations(annotations: Value) -> Option<GpuShare> {
    let [fraction, mebibytes] = [GpuShare::FRACTION, GpuShare::FRACTION_MEBIBYTES].map(|key| annotations.get(key));
    fraction.present().or(mebibytes.present())?;
    let number = |value: Value, what: &str, is_valid: fn(f64) -> bool| {
        let number = value.present()?.scalar().and_then(|text| text.trim().parse().ok()).filter(|it| is_valid(*it));
        number.or_else(|| {
            value.expected(what);
            None
        })
    };
    if fraction.is_present() && mebibytes.is_present() {
        mebibytes.fail("cannot be given together with gpu-fraction");
    }
    let fraction = number(fraction, "a share above 0 and up to 1, such as 0.5", |it| (1e-6..=1.0).contains(&it));
    let mebibytes = number(mebibytes, "a whole number of mebibytes", |it| it >= 1.0 && it.fract() == 0.0);
    let gpus = number(annotations.get(GpuShare::FRACTION_GPUS), "a whole number from 1 to 1024", |it| {
        (1.0..=f64::from(GpuShare::MOST_GPUS)).contains(&it) && it.fract() == 0.0
    });
    Some(GpuShare {
        gpus: gpus.unwrap_or(1.0) as u16,
        memory: (fraction.unwrap_or(0.0) * f64::from(GpuShare::WHOLE)).round() as u32,
        mebibytes: mebibytes.unwrap_or(0.0) as u32,
        ..GpuShare::default()
    })
}

/// KAI holds each GPU that is shared by a pod that asks for all of it, and which must not count beside the shares.
fn reservation(header: &Header, metadata: Value) -> Option<GpuShare> {
    (header.namespace == RESERVATIONS && metadata.get("labels").get(GROUP).is_present()).then(|| GpuShare {
        gpus: 1,
        is_in_resources: true,
        ..GpuShare::default()
    })
}

/// HAMi advertises each GPU several times over, and lists the real ones in an annotation.
pub(super) fn registered(mut node: Node, header: &Header) -> Node {
    let Some(annotation) = header.annotation(REGISTER).present() else { return node };
    let device = |text: &str| {
        let fields = Vec::from_iter(text.split(','));
        let [_, count, devmem, _, _, _, health, ..] = fields[..] else { return None };
        Some(Device { count: count.parse().ok()?, devmem: devmem.parse().ok()?, health: health == "true" })
    };
    let text = annotation.str();
    let devices = serde_json::from_str(text).ok().or_else(|| text.split_terminator(':').map(device).collect());
    let Some(mut devices): Option<Vec<Device>> = devices else {
        annotation.expected("HAMi's list of devices");
        return node;
    };
    devices.retain(|device| device.health);
    let least = |of: fn(&Device) -> u32| Text::from(devices.iter().map(of).min().unwrap_or(0).to_string());
    let limits =
        [(GpuShare::REGISTERED_MEBIBYTES, least(|it| it.devmem)), (GpuShare::REGISTERED_PODS, least(|it| it.count))];
    node.labels = node.labels.with(limits);
    for list in [&mut node.allocatable, &mut node.capacity].into_iter().filter(|list| !list.is_empty()) {
        list.set(names::NVIDIA_GPU, Quantity::from_units(devices.len() as i64, Notation::Decimal));
    }
    node
}
