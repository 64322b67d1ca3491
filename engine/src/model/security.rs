//! What Pod Security reads of a pod.

use super::Text;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct PodSecurity {
    pub host_pid: bool,
    pub host_ipc: bool,
    /// `os.name: windows`.
    pub is_windows: bool,
    /// The pod's own.
    pub context: SecurityContext,
    /// By name, for those containers that state anything.
    pub containers: Vec<(Text, SecurityContext)>,
    /// The name and type of each volume whose type is not among [`UNRESTRICTED_VOLUMES`].
    pub restricted_volumes: Vec<(Text, Text)>,
}

impl PodSecurity {
    pub fn of_container(&self, name: &str) -> Option<&SecurityContext> {
        self.containers.iter().find(|(held, _)| held == name).map(|(_, context)| context)
    }
}

pub const UNRESTRICTED_VOLUMES: [&str; 9] = [
    "projected",
    "configMap",
    "secret",
    "emptyDir",
    "persistentVolumeClaim",
    "downwardAPI",
    "csi",
    "ephemeral",
    "image",
];

/// Of a pod or a container. A text is empty where the manifest has none.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct SecurityContext {
    pub privileged: bool,
    /// `allowPrivilegeEscalation: false`.
    pub forbids_escalation: bool,
    pub run_as_non_root: Option<bool>,
    /// `runAsUser: 0`.
    pub runs_as_root: bool,
    pub added_capabilities: Vec<Text>,
    pub drops_all_capabilities: bool,
    pub proc_mount: Text,
    /// The types of the two profiles.
    pub seccomp: Text,
    pub app_armor: Text,
    pub se_linux_type: Text,
    pub sets_se_linux_user: bool,
    pub sets_se_linux_role: bool,
    pub host_process: bool,
    pub sysctls: Vec<Text>,
    /// The hosts that a container's probes and lifecycle handlers name.
    pub probe_hosts: Vec<Text>,
}
