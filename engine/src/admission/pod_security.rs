//! The Pod Security Standards, which a namespace enforces by its labels.

use std::collections::BTreeSet;

use crate::model::*;

const BASELINE_CAPABILITIES: [&str; 13] = [
    "AUDIT_WRITE",
    "CHOWN",
    "DAC_OVERRIDE",
    "FOWNER",
    "FSETID",
    "KILL",
    "MKNOD",
    "NET_BIND_SERVICE",
    "SETFCAP",
    "SETGID",
    "SETPCAP",
    "SETUID",
    "SYS_CHROOT",
];

/// Each with the minor version from which it is allowed.
const SE_LINUX_TYPES: [(&str, u32); 5] =
    [("", 0), ("container_t", 0), ("container_init_t", 0), ("container_kvm_t", 0), ("container_engine_t", 31)];
const SYSCTLS: [(&str, u32); 12] = [
    ("kernel.shm_rmid_forced", 0),
    ("net.ipv4.ip_local_port_range", 0),
    ("net.ipv4.tcp_syncookies", 0),
    ("net.ipv4.ping_group_range", 0),
    ("net.ipv4.ip_unprivileged_port_start", 0),
    ("net.ipv4.ip_local_reserved_ports", 27),
    ("net.ipv4.tcp_keepalive_time", 29),
    ("net.ipv4.tcp_keepalive_intvl", 29),
    ("net.ipv4.tcp_keepalive_probes", 29),
    ("net.ipv4.tcp_fin_timeout", 29),
    ("net.ipv4.tcp_rmem", 32),
    ("net.ipv4.tcp_wmem", 32),
];

#[derive(Clone, Copy)]
enum Level {
    Baseline,
    /// Of baseline, and replaced by a stricter check of restricted from this minor version.
    BaselineUntil(u32),
    Restricted,
    /// Of restricted, and from 1.25 not for pods that run on Windows.
    Linux,
}

/// Gives the particulars if the pod fails.
type Check = fn(&Subject) -> Option<String>;

/// In the order of the message, each with the minor version that brought it.
const CHECKS: [(&str, Level, u32, Check); 18] = [
    ("forbidden AppArmor profile", Level::Baseline, 0, |it| it.app_armor()),
    ("non-default capabilities", Level::BaselineUntil(22), 0, |it| it.capabilities(&BASELINE_CAPABILITIES)),
    ("host namespaces", Level::Baseline, 0, |it| it.host_namespaces()),
    ("hostPath volumes", Level::BaselineUntil(0), 0, |it| it.host_paths()),
    ("hostPort", Level::Baseline, 0, |it| it.host_ports()),
    ("probe or lifecycle host", Level::Baseline, 34, |it| it.probe_hosts()),
    ("privileged", Level::Baseline, 0, |it| {
        Some(it.containers(|own| own.privileged)? + " must not set securityContext.privileged=true")
    }),
    ("procMount", Level::Baseline, 0, |it| {
        it.forbid("securityContext.procMount", |own| {
            Some(&own.proc_mount).filter(|it| !matches!(it.as_str(), "" | "Default"))
        })
    }),
    ("seLinuxOptions", Level::Baseline, 0, |it| it.se_linux()),
    ("seccompProfile", Level::BaselineUntil(19), 0, |it| it.unconfined()),
    ("forbidden sysctls", Level::Baseline, 0, |it| {
        let names = it.security.context.sysctls.iter().filter(|name| !it.allows(&SYSCTLS, name));
        joined(names.map(Text::to_string), ", ")
    }),
    ("hostProcess", Level::Baseline, 0, |it| {
        Some(it.setters(|own| own.host_process)? + " must not set securityContext.windowsOptions.hostProcess=true")
    }),
    ("allowPrivilegeEscalation != false", Level::Linux, 8, |it| {
        Some(it.containers(|own| !own.forbids_escalation)? + " must set securityContext.allowPrivilegeEscalation=false")
    }),
    ("unrestricted capabilities", Level::Linux, 22, |it| {
        let keeping = it.containers(|own| !own.drops_all_capabilities);
        let keeping = keeping.map(|who| who + r#" must set securityContext.capabilities.drop=["ALL"]"#);
        joined(keeping.into_iter().chain(it.capabilities(&["NET_BIND_SERVICE"])), "; ")
    }),
    ("restricted volume types", Level::Restricted, 0, |it| {
        let volumes = &it.security.restricted_volumes;
        let types = BTreeSet::from_iter(volumes.iter().map(|(_, kind)| kind));
        Some(format!(
            "{} {}",
            uses("volume", volumes.iter().map(|(name, _)| name))?,
            named("restricted volume type", types)?
        ))
    }),
    ("runAsNonRoot != true", Level::Restricted, 0, |it| {
        let refusing = it.setters(|own| own.run_as_non_root == Some(false));
        let refusing = refusing.map(|who| who + " must not set securityContext.runAsNonRoot=false");
        refusing.or_else(|| it.require("runAsNonRoot=true", |own| own.run_as_non_root.is_some()))
    }),
    ("runAsUser=0", Level::Restricted, 23, |it| {
        Some(it.setters(|own| own.runs_as_root)? + " must not set runAsUser=0")
    }),
    ("seccompProfile", Level::Linux, 19, |it| {
        let wanted = r#"seccompProfile.type to "RuntimeDefault" or "Localhost""#;
        it.unconfined().or_else(|| it.require(wanted, |own| !own.seccomp.is_empty()))
    }),
];

/// What one namespace enforces.
pub(super) struct Standard {
    /// Such as `restricted:latest`.
    pub name: String,
    pub is_restricted: bool,
    minor: u32,
}

impl Standard {
    /// `None` for `privileged`.
    pub fn of(namespace: &Namespace) -> Option<Self> {
        let level =
            namespace.labels.get("pod-security.kubernetes.io/enforce").filter(|level| *level != "privileged")?;
        let version = namespace.labels.get("pod-security.kubernetes.io/enforce-version");
        let minor = version.and_then(|version| version.strip_prefix("v1.")?.parse::<u32>().ok());
        // OpenShift fills in what restricted asks for.
        let is_filled_in = namespace.annotations.get("openshift.io/sa.scc.uid-range").is_some();
        Some(Self {
            name: minor.map_or(format!("{level}:latest"), |minor| format!("{level}:v1.{minor}")),
            is_restricted: level != "baseline" && !is_filled_in,
            minor: minor.unwrap_or(u32::MAX),
        })
    }

    /// A template that has no details is held to what its spec shows.
    pub fn check(&self, template: &PodTemplate) -> Result<(), String> {
        let unknown = PodDetails::default();
        let details = template.details.as_deref().unwrap_or(&unknown);
        let (spec, security, minor) = (&template.spec, &details.security, self.minor);
        let subject = Subject { spec, security, annotations: &details.annotations, minor };
        let is_restricted = self.is_restricted && template.details.is_some();
        let applies = |level| match level {
            Level::Baseline => true,
            Level::BaselineUntil(replaced) => !is_restricted || minor < replaced,
            Level::Restricted => is_restricted,
            Level::Linux => is_restricted && !(security.is_windows && minor >= 25),
        };
        let checks = CHECKS.iter().filter(|(_, level, since, _)| applies(*level) && minor >= *since);
        let failed = checks.filter_map(|(reason, .., check)| Some(format!("{reason} ({})", check(&subject)?)));
        joined(failed, ", ").map_or(Ok(()), |failed| Err(format!("violates PodSecurity {:?}: {failed}", self.name)))
    }
}

struct Subject<'a> {
    spec: &'a PodSpec,
    security: &'a PodSecurity,
    annotations: &'a Labels,
    minor: u32,
}

impl Subject<'_> {
    fn allows(&self, table: &[(&str, u32)], name: &str) -> bool {
        table.iter().any(|(known, since)| *known == name && self.minor >= *since)
    }

    fn names(&self, fails: impl Fn(&SecurityContext) -> bool) -> Vec<&Text> {
        let unstated = SecurityContext::default();
        let names = self.spec.containers.iter().map(|it| &it.name);
        names.filter(|name| fails(self.security.of_container(name).unwrap_or(&unstated))).collect()
    }

    /// The pod's own, and each container's.
    fn contexts(&self) -> impl Iterator<Item = &SecurityContext> {
        self.security.containers.iter().map(|(_, own)| own).chain([&self.security.context])
    }

    /// `containers "a", "b"`.
    fn containers(&self, fails: impl Fn(&SecurityContext) -> bool) -> Option<String> {
        named("container", self.names(fails))
    }

    /// `pod and container "a"`.
    fn setters(&self, fails: impl Fn(&SecurityContext) -> bool) -> Option<String> {
        let pod = fails(&self.security.context).then(|| "pod".to_owned());
        joined(pod.into_iter().chain(self.containers(fails)), " and ")
    }

    fn forbid(&self, field: &str, bad: fn(&SecurityContext) -> Option<&Text>) -> Option<String> {
        let values = BTreeSet::from_iter(self.contexts().filter_map(bad));
        Some(format!("{} must not set {field} to {}", self.setters(|own| bad(own).is_some())?, quoted(values)))
    }

    /// For a field that either the pod or each container must set.
    fn require(&self, what: &str, is_set: fn(&SecurityContext) -> bool) -> Option<String> {
        let lacking = self.containers(|own| !is_set(own) && !is_set(&self.security.context))?;
        Some(format!("pod or {lacking} must set securityContext.{what}"))
    }

    fn app_armor(&self) -> Option<String> {
        let is_bad = |(key, value): &(&Text, &Text)| {
            key.starts_with("container.apparmor.")
                && !matches!(value.as_str(), "" | "runtime/default")
                && !value.starts_with("localhost/")
        };
        let annotated = self.annotations.iter().filter(is_bad).map(|(key, value)| format!("{key}={value:?}"));
        let typed = self.forbid("AppArmor profile type", |own| unconfined(&own.app_armor));
        let annotated =
            joined(annotated, ", ").map(|list| format!("annotation must not set AppArmor profile type to \"{list}\""));
        joined(typed.into_iter().chain(annotated), "; ")
    }

    fn capabilities(&self, allowed: &[&str]) -> Option<String> {
        let is_bad = |name: &&Text| !allowed.contains(&name.as_str());
        let who = self.containers(|own| own.added_capabilities.iter().any(|name| is_bad(&name)))?;
        let added = BTreeSet::from_iter(self.contexts().flat_map(|own| &own.added_capabilities).filter(is_bad));
        Some(format!("{who} must not include {} in securityContext.capabilities.add", quoted(added)))
    }

    fn host_namespaces(&self) -> Option<String> {
        let PodSecurity { host_pid, host_ipc, .. } = *self.security;
        let shared = [("hostNetwork", self.spec.rules.host_network), ("hostPID", host_pid), ("hostIPC", host_ipc)];
        joined(shared.iter().filter(|(_, is_on)| *is_on).map(|(field, _)| format!("{field}=true")), ", ")
    }

    fn host_paths(&self) -> Option<String> {
        let volumes = self.security.restricted_volumes.iter().filter(|(_, kind)| kind == "hostPath");
        named("volume", volumes.map(|(name, _)| name))
    }

    fn host_ports(&self) -> Option<String> {
        let ports = |it: &Container| {
            Vec::from_iter(it.ports.iter().filter(|it| it.host_port != 0).map(|it| it.host_port.to_string()))
        };
        let who = uses("container", self.spec.containers.iter().filter(|it| !ports(it).is_empty()).map(|it| &it.name))?;
        let ports = BTreeSet::from_iter(self.spec.containers.iter().flat_map(ports));
        Some(format!("{who} hostPort{} {}", if ports.len() > 1 { "s" } else { "" }, joined(ports, ", ")?))
    }

    fn probe_hosts(&self) -> Option<String> {
        let who = uses("container", self.names(|own| !own.probe_hosts.is_empty()))?;
        let hosts = BTreeSet::from_iter(self.contexts().flat_map(|own| &own.probe_hosts));
        Some(format!("{who} {}", named("probe or lifecycle host", hosts)?))
    }

    fn se_linux(&self) -> Option<String> {
        let has_bad_type = |own: &SecurityContext| !self.allows(&SE_LINUX_TYPES, &own.se_linux_type);
        let who = self.setters(|own| has_bad_type(own) || own.sets_se_linux_user || own.sets_se_linux_role)?;
        let parts = [
            named(
                "type",
                BTreeSet::from_iter(self.contexts().filter(|own| has_bad_type(own)).map(|own| &own.se_linux_type)),
            ),
            self.contexts().any(|own| own.sets_se_linux_user).then(|| "user may not be set".to_owned()),
            self.contexts().any(|own| own.sets_se_linux_role).then(|| "role may not be set".to_owned()),
        ];
        Some(format!(
            "{who} set forbidden securityContext.seLinuxOptions: {}",
            joined(parts.into_iter().flatten(), "; ")?
        ))
    }

    /// Before 1.19 a profile was named by an annotation.
    fn unconfined(&self) -> Option<String> {
        if self.minor >= 19 {
            return self.forbid("securityContext.seccompProfile.type", |own| unconfined(&own.seccomp));
        }
        let is_bad = |(key, value): &(&Text, &Text)| {
            key.contains("seccomp.security.")
                && !matches!(value.as_str(), "runtime/default" | "docker/default")
                && !value.starts_with("localhost/")
        };
        let annotated = self.annotations.iter().filter(is_bad).map(|(key, value)| format!("{key}={value:?}"));
        Some(format!("forbidden annotation {}", joined(annotated, ", ")?))
    }
}

fn unconfined(profile: &Text) -> Option<&Text> {
    Some(profile).filter(|it| !matches!(it.as_str(), "" | "RuntimeDefault" | "Localhost"))
}

/// `None` if there are no parts.
fn joined(parts: impl IntoIterator<Item = String>, between: &str) -> Option<String> {
    parts.into_iter().reduce(|all, part| all + between + &part)
}

fn quoted<'a>(names: impl IntoIterator<Item = &'a Text>) -> String {
    joined(names.into_iter().map(|name| format!("\"{name}\"")), ", ").unwrap_or_default()
}

/// `volume "a"`, or `volumes "a", "b"`.
fn named<'a>(noun: &str, names: impl IntoIterator<Item = &'a Text>) -> Option<String> {
    let names = Vec::from_iter(names);
    (!names.is_empty())
        .then(|| format!("{noun}{} {}", if names.len() > 1 { "s" } else { "" }, quoted(names.iter().copied())))
}

/// `volume "a" uses`, or `volumes "a", "b" use`.
fn uses<'a>(noun: &str, names: impl IntoIterator<Item = &'a Text>) -> Option<String> {
    let names = Vec::from_iter(names);
    let verb = if names.len() > 1 { " use" } else { " uses" };
    Some(named(noun, names)? + verb)
}
