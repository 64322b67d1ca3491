//! What Pod Security reads of a pod.

use serde_json::{Value, json};

use super::values::*;
use crate::model::*;

/// Adds it to the spec of a pod that has the rest.
pub fn add_to(spec: &mut Value, security: &PodSecurity) {
    (spec["hostPID"], spec["hostIPC"]) = (security.host_pid.into(), security.host_ipc.into());
    spec["os"] = json!({"name": security.is_windows.then_some("windows")});
    spec["securityContext"] = context(&security.context);
    let Some(volumes) = spec["volumes"].as_array_mut() else { return };
    let written: ahash::AHashSet<_> = volumes.iter().filter_map(|it| it["name"].as_str().map(Text::from)).collect();
    for (name, kind) in security.restricted_volumes.iter().filter(|(name, _)| !written.contains(name)) {
        volumes.push(json!({"name": name.as_str(), kind.as_str(): kept(json!({}))}));
    }
}

pub fn add_to_container(container: &mut Value, own: &SecurityContext) {
    container["securityContext"] = context(own);
    let places = [
        ["livenessProbe"].as_slice(),
        &["readinessProbe"],
        &["startupProbe"],
        &["lifecycle", "postStart"],
        &["lifecycle", "preStop"],
    ];
    for (place, host) in places.into_iter().zip(&own.probe_hosts) {
        *place.iter().fold(&mut *container, |map, key| &mut map[key]) = json!({"tcpSocket": {"host": host.as_str()}});
    }
}

fn context(it: &SecurityContext) -> Value {
    let stated = |is_set: bool| is_set.then_some("set");
    json!({
        "privileged": it.privileged,
        "allowPrivilegeEscalation": it.forbids_escalation.then(|| kept(false.into())),
        "runAsNonRoot": it.run_as_non_root.map(|flag| kept(flag.into())),
        "runAsUser": it.runs_as_root.then_some(0),
        "capabilities": {"add": texts(&it.added_capabilities), "drop": it.drops_all_capabilities.then_some(["ALL"])},
        "procMount": text(&it.proc_mount),
        "seccompProfile": {"type": text(&it.seccomp)},
        "appArmorProfile": {"type": text(&it.app_armor)},
        "seLinuxOptions": {
            "type": text(&it.se_linux_type),
            "user": stated(it.sets_se_linux_user),
            "role": stated(it.sets_se_linux_role),
        },
        "windowsOptions": {"hostProcess": it.host_process},
        "sysctls": each(&it.sysctls, |name| json!({"name": name.as_str()})),
    })
}
