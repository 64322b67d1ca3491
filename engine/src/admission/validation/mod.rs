//! The part of pod validation that bears on placement, with the API server's field paths and words.
//!
//! A path is a `Display` that is only written out for a fault, so a valid pod allocates nothing here.

mod faults;
mod resources;
mod rules;

use std::fmt::{self, Display};

use super::Rejection;
use crate::model::{Container, ContainerRole, PodRules, PodSpec, Port, Protocol, Quantity, Text};
use faults::{Faults, Path};

/// Validates an admitted spec. `rules_are_valid` skips what [`rules_pass`] has already shown.
pub(super) fn check(spec: &PodSpec, rules_are_valid: bool) -> Result<(), Rejection> {
    let mut faults = Faults::default();
    let containers = |regular: bool| {
        let list = if regular { "containers" } else { "initContainers" };
        let of_kind = spec.containers.iter().filter(move |one| (one.role == ContainerRole::Regular) == regular);
        of_kind.enumerate().map(move |(index, one)| (fmt::from_fn(move |f| write!(f, "spec.{list}[{index}]")), one))
    };
    for (path, container) in containers(true) {
        resources::check_container(container, &path, &mut faults);
    }
    check_host_ports(containers(true), &mut faults);
    for (path, container) in containers(false) {
        resources::check_container(container, &path, &mut faults);
        check_host_ports([(path, container)], &mut faults);
    }
    resources::check_pod(spec, &mut faults);
    if spec.rules.host_network {
        containers(true).for_each(|(path, container)| check_host_network(container, &path, &mut faults));
    }
    if !rules_are_valid {
        rules::check(&spec.rules, &mut faults);
    }
    if faults.0.is_empty() { Ok(()) } else { Err(Rejection::invalid(faults.0)) }
}

/// Whether a spec passes that differs from a valid one only in its containers' amounts of cpu and memory.
#[inline]
pub(super) fn sizes_pass(spec: &PodSpec) -> bool {
    spec.containers.iter().all(|Container { requests, limits, .. }| {
        let is_within = |(name, request): (&Text, _)| limits.get(name).is_none_or(|limit| request <= limit);
        requests.iter().chain(limits.iter()).all(|(_, amount)| amount >= Quantity::ZERO)
            && requests.iter().all(is_within)
    })
}

pub(super) fn rules_pass(rules: &PodRules) -> bool {
    let mut faults = Faults::default();
    rules::check(rules, &mut faults);
    faults.0.is_empty()
}

/// Containers that run together may not ask for the same host port.
fn check_host_ports<'a>(containers: impl IntoIterator<Item = (impl Display, &'a Container)>, faults: &mut Faults) {
    let mut taken = std::collections::BTreeSet::new();
    for (path, container) in containers {
        for (index, port) in container.ports.iter().enumerate().filter(|(_, port)| port.host_port != 0) {
            let Port { host_port, host_ip, protocol, .. } = port;
            let path = format_args!("{path}.ports[{index}].hostPort");
            let protocol = match protocol {
                Protocol::Tcp => "TCP",
                Protocol::Udp => "UDP",
                Protocol::Sctp => "SCTP",
            };
            if !(1..=65_535).contains(host_port) {
                faults.invalid_raw(path, host_port, "must be between 1 and 65535, inclusive");
            }
            if !taken.insert((host_port, protocol, host_ip)) {
                faults.duplicate(path, format_args!("{protocol}/{host_ip}/{host_port}"));
            }
        }
    }
}

fn check_host_network(container: &Container, path: Path, faults: &mut Faults) {
    for (index, port) in container.ports.iter().enumerate().filter(|(_, port)| port.host_port != port.container_port) {
        let why = "must match `containerPort` when `hostNetwork` is true";
        faults.invalid_raw(format_args!("{path}.ports[{index}].hostPort"), port.host_port, why);
    }
}
