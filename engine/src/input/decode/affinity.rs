//! Tolerations, affinity and topology spread.

use super::Decoder;
use crate::input::syntax::Value;
use crate::input::words::*;
use crate::model::*;

impl Decoder<'_> {
    /// One of `words`. Any other gets the pod refused, as it would by the API server, and is not bad input.
    pub(super) fn choice<T: Copy>(&mut self, value: Value, words: &[(&str, T)]) -> Option<T> {
        let text = value.optional_str().filter(|text| !text.is_empty())?;
        let found = words.iter().find(|(word, _)| *word == text).map(|(_, meaning)| *meaning);
        if found.is_none() {
            let supported: Vec<_> = words.iter().map(|(word, _)| format!("{word:?}")).collect();
            self.defect(
                value,
                format!("Unsupported value: {}: supported values: {}", value.shown(), supported.join(", ")),
            );
        }
        found
    }

    pub(super) fn defect(&mut self, value: Value, what: String) {
        let path = value.path();
        let in_pod = path.rfind("template.spec.").map_or(&*path, |at| &path[at + "template.".len()..]);
        self.defects.push(arcstr::format!("{in_pod}: {what}"));
    }

    pub(super) fn tolerations(&mut self, list: Value) -> List<Toleration> {
        let toleration = |item: Value| Toleration {
            key: self.text(item.get("key")),
            operator: self.toleration_operator(item.get("operator")),
            value: self.text(item.get("value")),
            effect: self.choice(item.get("effect"), EFFECTS),
            seconds: item.get("tolerationSeconds").i64(),
        };
        list.items().map(toleration).collect()
    }

    /// The API server's message for an unknown one lists only those that need no feature gate.
    fn toleration_operator(&mut self, value: Value) -> TolerationOperator {
        let (plain, gated) = TOLERATION_OPERATORS.split_at(2);
        let known = gated.iter().find(|(word, _)| value.scalar() == Some(*word)).map(|(_, operator)| *operator);
        known.or_else(|| self.choice(value, plain)).unwrap_or_default()
    }

    pub(super) fn node_affinity(&mut self, value: Value) -> NodeAffinity {
        let required = value.get(REQUIRED).present().map(|required| self.node_terms(required));
        let weighted = |item: Value| Weighted { weight: weight(item), term: self.node_term(item.get("preference")) };
        NodeAffinity { required, preferred: value.get(PREFERRED).items().map(weighted).collect() }
    }

    pub(super) fn node_terms(&mut self, selector: Value) -> Vec<NodeTerm> {
        selector.get("nodeSelectorTerms").items().map(|term| self.node_term(term)).collect()
    }

    fn node_term(&mut self, term: Value) -> NodeTerm {
        let [expressions, fields] =
            ["matchExpressions", "matchFields"].map(|key| self.requirements(term.get(key), OPERATORS));
        NodeTerm { expressions, fields }
    }

    pub(super) fn pod_terms(&mut self, value: Value) -> PodTerms {
        let required = value.get(REQUIRED).items().map(|term| self.pod_term(term)).collect();
        let weighted =
            |item: Value| Weighted { weight: weight(item), term: self.pod_term(item.get("podAffinityTerm")) };
        PodTerms { required, preferred: value.get(PREFERRED).items().map(weighted).collect() }
    }

    fn pod_term(&mut self, term: Value) -> PodTerm {
        PodTerm {
            selector: self.loose_selector(term.get("labelSelector")),
            namespaces: self.texts(term.get("namespaces")),
            namespace_selector: self.loose_selector(term.get("namespaceSelector")),
            topology_key: self.text(term.get("topologyKey")),
            match_label_keys: self.texts(term.get("matchLabelKeys")),
            mismatch_label_keys: self.texts(term.get("mismatchLabelKeys")),
        }
    }

    pub(super) fn spread(&mut self, list: Value) -> List<SpreadConstraint> {
        let constraint = |item: Value| {
            let action = item.get("whenUnsatisfiable");
            if action.str().is_empty() {
                self.defect(
                    action,
                    r#"Unsupported value: "": supported values: "DoNotSchedule", "ScheduleAnyway""#.into(),
                );
            }
            SpreadConstraint {
                max_skew: item.get("maxSkew").i32().unwrap_or(0),
                topology_key: self.text(item.get("topologyKey")),
                hard: self.choice(action, WHEN_UNSATISFIABLE).unwrap_or(true),
                selector: self.loose_selector(item.get("labelSelector")),
                min_domains: item.get("minDomains").i32(),
                honor_affinity: self.choice(item.get("nodeAffinityPolicy"), NODE_POLICIES).unwrap_or(true),
                honor_taints: self.choice(item.get("nodeTaintsPolicy"), NODE_POLICIES).unwrap_or(false),
                match_label_keys: self.texts(item.get("matchLabelKeys")),
            }
        };
        list.items().map(constraint).collect()
    }
}

fn weight(item: Value) -> i32 {
    item.get("weight").i32().unwrap_or(0)
}
