//! What admission and rollouts read of a pod or a template, and placement does not.

use std::sync::Arc;

use super::{Decoder, Header};
use crate::input::syntax::{self, Value};
use crate::input::{digest, schema};
use crate::model::*;

impl Decoder<'_> {
    pub(super) fn template_details(&mut self, template: Value) -> Option<Arc<PodDetails>> {
        let annotations = template.get("metadata").get("annotations");
        self.details(annotations, template.get("spec"), || digest::of(template, &schema::TEMPLATE))
    }

    /// Only a pod without a controller is ever written twice, and needs a digest.
    pub(super) fn pod_details(&mut self, header: &Header, spec: Value, is_bare: bool) -> Option<Arc<PodDetails>> {
        // What was last applied lacks whatever webhooks have added since, as the next release will.
        let applied = || {
            let text = header.annotation(names::LAST_APPLIED).scalar().filter(|_| header.exists)?;
            syntax::json_document(text, |document| Ok(fixed_in(document.root().get("spec")))).ok()?.ok()
        };
        self.details(header.annotations, spec, || is_bare.then(|| applied().unwrap_or_else(|| fixed_in(spec))))
    }

    fn details(
        &mut self,
        annotations: Value,
        spec: Value,
        digest: impl FnOnce() -> Option<Digest>,
    ) -> Option<Arc<PodDetails>> {
        if self.saved_format == Some(1) || annotations.get(names::ABRIDGED).flag() {
            return None;
        }
        let saved = annotations.get(names::DIGEST).scalar().and_then(Digest::parse);
        let is_whole = self.saved_format.is_none() && !self.is_watched;
        let details = PodDetails {
            digest: saved.or_else(|| is_whole.then(digest)?),
            annotations: self.annotations_for_admission(annotations),
            security: self.security(spec),
        };
        Some(self.interner.details(details))
    }

    pub(super) fn annotations_for_admission(&mut self, map: Value) -> Labels {
        let read = map.entries().filter(|(key, _)| is_read_by_admission(key));
        read.map(|(key, value)| (self.interner.text(key), self.text(value))).collect()
    }

    fn security(&mut self, spec: Value) -> Arc<PodSecurity> {
        let mut security = PodSecurity::default();
        for (field, value) in spec.entries() {
            match field {
                "hostPID" => security.host_pid = value.flag(),
                "hostIPC" => security.host_ipc = value.flag(),
                "os" => security.is_windows = value.get("name").str() == "windows",
                "securityContext" => security.context = self.security_context(value),
                "containers" | "initContainers" => {
                    security.containers.extend(value.items().filter_map(|item| self.container_security(item)));
                }
                "volumes" => {
                    security.restricted_volumes = value.items().filter_map(|it| self.restricted_volume(it)).collect();
                }
                _ => {}
            }
        }
        self.interner.security(security)
    }

    fn container_security(&mut self, container: Value) -> Option<(Text, SecurityContext)> {
        let (mut context, mut probe_hosts) = (None, Vec::new());
        for (field, value) in container.entries() {
            match field {
                "securityContext" => context = Some(self.security_context(value)),
                "livenessProbe" | "readinessProbe" | "startupProbe" => probe_hosts.extend(self.host_of(value)),
                "lifecycle" => probe_hosts
                    .extend(["postStart", "preStop"].map(|it| self.host_of(value.get(it))).into_iter().flatten()),
                _ => {}
            }
        }
        (context.is_some() || !probe_hosts.is_empty())
            .then(|| (self.text(container.get("name")), SecurityContext { probe_hosts, ..context.unwrap_or_default() }))
    }

    fn host_of(&mut self, handler: Value) -> Option<Text> {
        ["httpGet", "tcpSocket"].into_iter().find_map(|action| self.optional_text(handler.get(action).get("host")))
    }

    fn restricted_volume(&mut self, volume: Value) -> Option<(Text, Text)> {
        let (kind, _) =
            volume.entries().find(|(field, _)| *field != "name" && !UNRESTRICTED_VOLUMES.contains(field))?;
        Some((self.text(volume.get("name")), self.interner.text(kind)))
    }

    fn security_context(&mut self, map: Value) -> SecurityContext {
        let mut context = SecurityContext::default();
        for (field, value) in map.entries() {
            match field {
                "privileged" => context.privileged = value.flag(),
                "allowPrivilegeEscalation" => context.forbids_escalation = !value.flag(),
                "runAsNonRoot" => context.run_as_non_root = Some(value.flag()),
                "runAsUser" => context.runs_as_root = value.scalar() == Some("0"),
                "capabilities" => {
                    context.added_capabilities = self.texts(value.get("add"));
                    context.drops_all_capabilities = value.get("drop").items().any(|name| name.str() == "ALL");
                }
                "procMount" => context.proc_mount = self.text(value),
                "seccompProfile" => context.seccomp = self.text(value.get("type")),
                "appArmorProfile" => context.app_armor = self.text(value.get("type")),
                "seLinuxOptions" => {
                    context.se_linux_type = self.text(value.get("type"));
                    context.sets_se_linux_user = !value.get("user").str().is_empty();
                    context.sets_se_linux_role = !value.get("role").str().is_empty();
                }
                "windowsOptions" => context.host_process = value.get("hostProcess").flag(),
                "sysctls" => context.sysctls = value.items().map(|item| self.text(item.get("name"))).collect(),
                _ => {}
            }
        }
        context
    }
}

fn fixed_in(spec: Value) -> Digest {
    let [init, regular] = ["initContainers", "containers"]
        .map(|list| digest::of(spec.get(list), &schema::FIXED_IN_POD).map_or(0, |digest| digest.0));
    Digest(digest::joined(init, regular))
}
