//! Helm's hooks, and the part of a release that a saved file has yet to run.

use super::decoder::{Decoder, Header};
use crate::input::syntax::Value;
use crate::input::words::HELM_ACTIONS;
use crate::model::*;

/// The events that no install or upgrade has.
const OTHER_EVENTS: [&str; 6] = ["pre-delete", "post-delete", "pre-rollback", "post-rollback", "test", "test-success"];

fn words(list: Value) -> Vec<String> {
    list.str().split(',').map(|word| word.trim().to_lowercase()).filter(|word| !word.is_empty()).collect()
}

impl Decoder<'_> {
    /// When an object runs, if it is a hook: for each action, whether before or after.
    pub(super) fn hook_events(&mut self, header: &Header) -> Option<Vec<(HelmAction, bool)>> {
        let list = header.annotation("helm.sh/hook").present().filter(|_| !header.exists && !self.is_merged)?;
        let mut events = Vec::new();
        for word in words(list).iter().filter(|word| !OTHER_EVENTS.contains(&word.as_str())) {
            let (time, action) = word.split_once('-').unwrap_or_default();
            let Some((_, action)) =
                HELM_ACTIONS.iter().find(|(known, _)| *known == action && matches!(time, "pre" | "post"))
            else {
                self.warn(header, list, "unknown-hook", word, || {
                    format!("Helm knows no hook {word:.64?}, and drops the object")
                });
                return Some(Vec::new());
            };
            events.push((*action, time == "post"));
        }
        // To an embedding scheduler, which no Helm drives, a hook is an object like any other.
        Some(events).filter(|events| events.is_empty() || !self.is_watched)
    }

    pub(super) fn add_hooks(&mut self, header: &Header, events: Vec<(HelmAction, bool)>, object: &Object) {
        let policies = words(header.annotation("helm.sh/hook-delete-policy"));
        let has = |policy: &str| policies.iter().any(|it| it == policy);
        self.decoded.hooks.extend(events.into_iter().map(|(action, is_post)| Hook {
            name: header.name.into(),
            action,
            is_post,
            weight: header.annotation("helm.sh/hook-weight").str().parse().unwrap_or(0),
            replaces_earlier: policies.is_empty() || has("before-hook-creation"),
            is_deleted_after: has("hook-succeeded"),
            is_deleted_on_failure: has("hook-failed"),
            object: object.clone(),
        }));
    }

    /// `object` reads a hook's own manifest.
    pub(super) fn release(&mut self, header: &Header, object: fn(&mut Decoder, Value) -> Option<Object>) -> Release {
        let spec = header.object.get("spec");
        let key = |it: Value| Key::new(&it.get("namespace").str().into(), &it.get("name").str().into());
        let workload = |it: Value| {
            let Key { namespace, name } = key(it);
            Some(WorkloadKey { namespace, name, kind: WorkloadKind::from_name(it.get("kind").str())? })
        };
        let rejected = |it: Value| RejectedWrite {
            kind: it.get("kind").str().into(),
            key: key(it),
            message: it.get("message").str().into(),
        };
        let action = spec.get("action").word(HELM_ACTIONS);
        let hook = |it: Value| {
            Some(Hook {
                name: it.get("name").str().into(),
                action: action?,
                is_post: it.get("post").flag(),
                weight: it.get("weight").i64().unwrap_or(0),
                replaces_earlier: it.get("replacesEarlier").flag(),
                is_deleted_after: it.get("deletedAfter").flag(),
                is_deleted_on_failure: it.get("deletedOnFailure").flag(),
                object: object(self, it.get("object"))?,
            })
        };
        Release {
            action,
            hooks: spec.get("hooks").items().filter_map(hook).collect(),
            workloads: spec.get("workloads").items().filter_map(workload).collect(),
            pods: spec.get("workloads").items().filter(|it| it.get("kind").str() == "Pod").map(key).collect(),
            resources: Vec::new(),
            rejected: spec.get("rejected").items().map(rejected).collect(),
        }
    }
}
