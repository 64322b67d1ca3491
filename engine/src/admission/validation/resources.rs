//! Requests and limits, of a container and of a whole pod.

use super::faults::{Faults, Path};
use crate::admission::defaults;
use crate::model::{
    Container, ContainerRole, PodSpec, Quantity, ResourceList, is_extended, is_hugepages, is_pod_level,
};

pub(super) fn check_container(container: &Container, path: Path, faults: &mut Faults) {
    check_lists(
        &container.requests,
        &container.limits,
        check_container_name,
        &format_args!("{path}.resources"),
        faults,
    );
}

/// `spec.resources`, which must cover the containers.
pub(super) fn check_pod(spec: &PodSpec, faults: &mut Faults) {
    if !defaults::has_pod_resources(&spec.rules) {
        return;
    }
    let (requests, limits) = (&spec.rules.pod_requests, &spec.rules.pod_limits);
    check_lists(requests, limits, check_pod_name, &"spec.resources", faults);
    let mut check_covers = |list: &str, name: &str, own: Quantity, total: Option<Quantity>| {
        if let Some(total) = total.filter(|total| *total > own) {
            let why = format_args!("must be greater than or equal to aggregate container {list} of {total}");
            faults.invalid(format_args!("spec.resources.{list}[{name}]"), own, why);
        }
    };
    for (name, own) in requests.iter() {
        check_covers("requests", name, own, spec.aggregate(|container| container.requests.get(name)));
    }
    for (name, own) in limits.iter().filter(|(name, _)| is_hugepages(name)) {
        check_covers("limits", name, own, spec.aggregate(|container| container.limits.get(name)));
    }
    for (index, container) in spec.containers.iter().filter(|one| one.role == ContainerRole::Regular).enumerate() {
        for (name, limit) in container.limits.iter() {
            if let Some(own) = limits.get(name).filter(|own| limit > *own) {
                let why = format_args!("must be less than or equal to pod limits of {own}");
                faults.invalid(format_args!("spec.resources.containers[{index}][{name}].limits"), limit, why);
            }
        }
    }
}

fn check_lists(
    requests: &ResourceList,
    limits: &ResourceList,
    check_name: fn(&str, Path, &mut Faults),
    path: Path,
    faults: &mut Faults,
) {
    let check_entry = |list: &str, name: &str, quantity: Quantity, faults: &mut Faults| {
        if !is_compute(name) || quantity < Quantity::ZERO {
            let path = &format_args!("{path}.{list}[{name}]");
            check_name(name, path, faults);
            check_amount(name, quantity, path, faults);
        }
    };
    for (name, limit) in limits.iter() {
        check_entry("limits", name, limit, faults);
    }
    for (name, request) in requests.iter() {
        check_entry("requests", name, request, faults);
        check_against_limit(name, request, limits.get(name), path, faults);
    }
    let names = || requests.names().chain(limits.names());
    if !names().any(|name| is_compute(name)) && names().any(|name| is_hugepages(name)) {
        faults.forbidden(path, "HugePages require cpu or memory");
    }
}

fn is_compute(name: &str) -> bool {
    matches!(name, "cpu" | "memory")
}

fn check_container_name(name: &str, path: Path, faults: &mut Faults) {
    if name.contains('/') || is_compute(name) || is_hugepages(name) || name == "ephemeral-storage" {
        return;
    }
    if !matches!(name, "pods" | "storage") {
        faults.invalid(path, name, "must be a standard resource type or fully qualified");
    }
    faults.invalid(path, name, "must be a standard resource for containers");
}

fn check_pod_name(name: &str, path: Path, faults: &mut Faults) {
    if !is_pod_level(name) {
        faults.unsupported(path, name, r#""cpu", "hugepages-", "memory""#);
    }
}

fn check_amount(name: &str, quantity: Quantity, path: Path, faults: &mut Faults) {
    if quantity < Quantity::ZERO {
        faults.invalid(path, quantity, "must be greater than or equal to 0");
    }
    if is_extended(name) && !quantity.is_whole() {
        faults.invalid(path, quantity, "must be an integer");
    }
    if let Some(page) = name.strip_prefix("hugepages-") {
        let size = page.parse::<Quantity>().ok().filter(|size| size.is_whole() && *size > Quantity::ZERO);
        if size.is_none_or(|size| quantity.units() % size.units() != 0) {
            faults.invalid(path, quantity, format_args!("{quantity} is not positive integer multiple of {name}"));
        }
    }
}

fn check_against_limit(name: &str, request: Quantity, limit: Option<Quantity>, path: Path, faults: &mut Faults) {
    let exact = !is_compute(name) && (is_hugepages(name) || name.contains('/') && !name.contains("kubernetes.io/"));
    match limit {
        Some(limit) if request > limit || exact && request != limit => {
            let relation = if exact { "equal to" } else { "less than or equal to" };
            let why = format_args!("must be {relation} {name} limit of {limit}");
            faults.invalid(format_args!("{path}.requests"), request, why);
        }
        None if exact => {
            faults.required(format_args!("{path}.limits"), "Limit must be set for non overcommitable resources");
        }
        _ => {}
    }
}
