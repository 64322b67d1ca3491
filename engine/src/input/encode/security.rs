//! What Pod Security reads of a pod.

use serde_json::{Value, json};

use super::values::*;
use crate::model::*;

/// Adds it to the spec of a pod that has the rest.
pub fn add_to(spec: &mut Value, security: &PodSecurity) {
    put(spec, "hostPID", security.host_pid);
    put(spec, "hostIPC", security.host_ipc);
    put(spec, "os", object!({"name": security.is_windows.then_some("windows")}));
    put(spec, "securityContext", context(&security.context));
    let mut volumes = match spec.get_mut("volumes").map(Value::take) {
        Some(Value::Array(volumes)) => volumes,
        _ => Vec::new(),
    };
    let written: ahash::AHashSet<_> = volumes.iter().filter_map(|it| it["name"].as_str().map(Text::from)).collect();
    for (name, kind) in security.restricted_volumes.iter().filter(|(name, _)| !written.contains(name)) {
        volumes.push(json!({"name": name.as_str(), kind.as_str(): kept(json!({}))}));
    }
    put(spec, "volumes", volumes);
}

pub fn add_to_container(container: &mut Value, own: &SecurityContext) {
    put(container, "securityContext", context(own));
    let places = [
        ["livenessProbe"].as_slice(),
        &["readinessProbe"],
        &["startupProbe"],
        &["lifecycle", "postStart"],
        &["lifecycle", "preStop"],
    ];
    for (place, host) in places.into_iter().zip(&own.probe_hosts) {
        *place.iter().fold(&mut *container, |map, key| &mut map[key]) =
            object!({"tcpSocket": object!({"host": host.as_str()})});
    }
}

fn context(it: &SecurityContext) -> Value {
    let stated = |is_set: bool| is_set.then_some("set");
    object!({
        "privileged": it.privileged,
        "allowPrivilegeEscalation": it.forbids_escalation.then(|| kept(false.into())),
        "runAsNonRoot": it.run_as_non_root.map(|flag| kept(flag.into())),
        "runAsUser": it.runs_as_root.then_some(0),
        "capabilities": object!({"add": texts(&it.added_capabilities), "drop": it.drops_all_capabilities.then_some(["ALL"])}),
        "procMount": text(&it.proc_mount),
        "seccompProfile": object!({"type": text(&it.seccomp)}),
        "appArmorProfile": object!({"type": text(&it.app_armor)}),
        "seLinuxOptions": object!({
            "type": text(&it.se_linux_type),
            "user": stated(it.sets_se_linux_user),
            "role": stated(it.sets_se_linux_role),
        }),
        "windowsOptions": object!({"hostProcess": it.host_process}),
        "sysctls": each(&it.sysctls, |name| object!({"name": name.as_str()})),
    })
}
