//! Tolerations that take in too much, or not what was meant.

use std::collections::BTreeMap;

use super::{AuditRule, Auditor, Subject};
use crate::cluster::Snapshot;
use crate::control::{Mobility, mobility};
use crate::model::{Effect, Taint, Text};

/// The taints that operators have put on nodes, by key.
pub type Taints<'a> = BTreeMap<&'a Text, Vec<&'a Taint>>;

pub fn taints_of(snapshot: &Snapshot) -> Taints<'_> {
    let all = snapshot
        .nodes()
        .flat_map(|(_, node)| &node.taints)
        .filter(|taint| !taint.key.starts_with("node.kubernetes.io/"));
    let mut taints = Taints::new();
    std::collections::BTreeSet::from_iter(all)
        .into_iter()
        .for_each(|taint| taints.entry(&taint.key).or_default().push(taint));
    taints
}

impl Auditor<'_> {
    pub(super) fn check_tolerations(&mut self, subject: &Subject, taints: &Taints) {
        let (rules, family) = (subject.example.rules(), &subject.family);
        let is_everywhere = matches!(mobility(subject.example), Mobility::Daemon | Mobility::Mirror);
        if !is_everywhere && rules.tolerations.iter().any(|toleration| toleration.key.is_empty()) {
            self.report(
                AuditRule::WildcardToleration,
                family,
                "a toleration without a key lets it onto dedicated and failing nodes alike".into(),
            );
        }
        let is_drawn = !rules.node_selector.is_empty() || rules.node_affinity != Default::default();
        for toleration in &rules.tolerations {
            let Some(keyed) = taints.get(&toleration.key) else { continue };
            if !keyed.iter().any(|taint| taint.is_tolerated_by(&rules.tolerations)) {
                let nearest = keyed.iter().max_by_key(|taint| taint.value == toleration.value).unwrap_or(&keyed[0]);
                let part =
                    if toleration.effect.is_some_and(|effect| effect != nearest.effect) { "effect" } else { "value" };
                self.report(
                    AuditRule::TolerationMismatch,
                    family,
                    format!("its toleration has the key of the taint {nearest}, but another {part}"),
                );
            } else if let Some(taint) =
                keyed.iter().find(|it| it.effect != Effect::PreferNoSchedule && toleration.tolerates(it))
                && !is_drawn
                && !is_everywhere
                && crate::model::Request::of(subject.example.spec())
                    .others
                    .iter()
                    .all(|(name, _)| !crate::model::is_extended(name))
            {
                self.report(
                    AuditRule::TolerationWithoutAffinity,
                    family,
                    format!("it tolerates {taint}, but no node selector or affinity draws it to those nodes"),
                );
            }
        }
    }
}
