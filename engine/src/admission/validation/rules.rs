//! Selectors, affinity, spread constraints and tolerations.

use super::faults::{Faults, Path};
use crate::model::{
    Effect, NodeAffinity, NodeTerm, Operator, PodRules, PodTerm, PodTerms, Requirement, Selector, SpreadConstraint,
    Text, Toleration, TolerationOperator, is_label_key, is_label_value, plain_integer,
};

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

pub(super) fn check(rules: &PodRules, faults: &mut Faults) {
    for (key, value) in rules.node_selector.iter() {
        check_label_key(key, &"spec.nodeSelector", faults);
        check_label_value(value, &"spec.nodeSelector", faults);
    }
    check_node_affinity(&rules.node_affinity, faults);
    check_pod_terms(&rules.pod_affinity, &"spec.affinity.podAffinity", faults);
    check_pod_terms(&rules.pod_anti_affinity, &"spec.affinity.podAntiAffinity", faults);
    for (index, constraint) in rules.spread.iter().enumerate() {
        let path = &format_args!("spec.topologySpreadConstraints[{index}]");
        check_spread(constraint, &rules.spread[index + 1..], path, faults);
    }
    for (index, toleration) in rules.tolerations.iter().enumerate() {
        check_toleration(toleration, &format_args!("spec.tolerations[{index}]"), faults);
    }
    faults.0.extend(rules.defects.iter().map(Text::to_string));
}

fn check_node_affinity(affinity: &NodeAffinity, faults: &mut Faults) {
    let path = "spec.affinity.nodeAffinity";
    if let Some(terms) = &affinity.required {
        let path = format_args!("{path}.{REQUIRED}.nodeSelectorTerms");
        if terms.is_empty() {
            faults.required(path, "must have at least one node selector term");
        }
        for (index, term) in terms.iter().enumerate() {
            check_node_term(term, true, &format_args!("{path}[{index}]"), faults);
        }
    }
    for (index, weighted) in affinity.preferred.iter().enumerate() {
        let path = &format_args!("{path}.{PREFERRED}[{index}]");
        check_weight(weighted.weight, path, faults);
        check_node_term(&weighted.term, false, &format_args!("{path}.preference"), faults);
    }
}

fn check_node_term(term: &NodeTerm, required: bool, path: Path, faults: &mut Faults) {
    for (index, expression) in term.expressions.iter().enumerate() {
        check_requirement(expression, required, &format_args!("{path}.matchExpressions[{index}]"), faults);
    }
    for (index, field) in term.fields.iter().enumerate() {
        let path = format_args!("{path}.matchFields[{index}]");
        if !matches!(field.operator, Operator::In | Operator::NotIn) {
            let operator = format_args!("{:?}", field.operator);
            faults.invalid(format_args!("{path}.operator"), operator, "not a valid selector operator");
        } else if field.values.len() != 1 {
            let why = "must be only one value when `operator` is 'In' or 'NotIn' for node field selector";
            faults.required(format_args!("{path}.values"), why);
        }
        if field.key != "metadata.name" {
            faults.invalid(format_args!("{path}.key"), &field.key, "not a valid field selector key");
        }
    }
}

fn check_requirement(requirement: &Requirement, check_values: bool, path: Path, faults: &mut Faults) {
    let values = format_args!("{path}.values");
    match (requirement.operator, requirement.values.len()) {
        (Operator::In | Operator::NotIn, 0) => {
            faults.required(values, "must be specified when `operator` is 'In' or 'NotIn'");
        }
        (Operator::Exists | Operator::DoesNotExist, 1..) => {
            faults.forbidden(values, "may not be specified when `operator` is 'Exists' or 'DoesNotExist'");
        }
        (Operator::Gt | Operator::Lt, 0 | 2..) => {
            faults.required(values, "must be specified single value when `operator` is 'Lt' or 'Gt'");
        }
        _ => {}
    }
    check_label_key(&requirement.key, &format_args!("{path}.key"), faults);
    for (index, value) in requirement.values.iter().enumerate().filter(|_| check_values) {
        check_label_value(value, &format_args!("{values}[{index}]"), faults);
    }
}

fn check_pod_terms(terms: &PodTerms, path: Path, faults: &mut Faults) {
    for (index, term) in terms.required.iter().enumerate() {
        check_pod_term(term, &format_args!("{path}.{REQUIRED}[{index}]"), faults);
    }
    for (index, weighted) in terms.preferred.iter().enumerate() {
        let path = &format_args!("{path}.{PREFERRED}[{index}]");
        check_weight(weighted.weight, path, faults);
        check_pod_term(&weighted.term, &format_args!("{path}.podAffinityTerm"), faults);
    }
}

fn check_pod_term(term: &PodTerm, path: Path, faults: &mut Faults) {
    let selector = term.selector.as_ref();
    check_selector(selector, &format_args!("{path}.labelSelector"), faults);
    check_selector(term.namespace_selector.as_ref(), &format_args!("{path}.namespaceSelector"), faults);
    check_label_keys(&term.match_label_keys, selector, &format_args!("{path}.matchLabelKeys"), faults);
    check_label_keys(&term.mismatch_label_keys, selector, &format_args!("{path}.mismatchLabelKeys"), faults);
    check_folded_once(&term.match_label_keys, selector, path, faults);
    for (index, key) in
        term.match_label_keys.iter().enumerate().filter(|(_, key)| term.mismatch_label_keys.contains(key))
    {
        let why = "exists in both matchLabelKeys and mismatchLabelKeys";
        faults.invalid(format_args!("{path}.matchLabelKeys[{index}]"), key, why);
    }
    let path = &format_args!("{path}.topologyKey");
    if term.topology_key.is_empty() {
        faults.required(path, "can not be empty");
    }
    check_label_key(&term.topology_key, path, faults);
}

/// `matchLabels` and `matchExpressions` are one list by now. The plain equalities that lead it are taken for the former.
fn check_selector(selector: Option<&Selector>, path: Path, faults: &mut Faults) {
    let Some(Selector { requirements }) = selector else { return };
    let is_plain = |requirement: &&Requirement| requirement.operator == Operator::In && requirement.values.len() == 1;
    let (labels, expressions) = requirements.split_at(requirements.iter().take_while(is_plain).count());
    for label in labels {
        let path = &format_args!("{path}.matchLabels");
        check_label_key(&label.key, path, faults);
        check_label_value(&label.values[0], path, faults);
    }
    for (index, requirement) in expressions.iter().enumerate() {
        let path = &format_args!("{path}.matchExpressions[{index}]");
        if matches!(requirement.operator, Operator::Gt | Operator::Lt) {
            let operator = format_args!("{:?}", requirement.operator);
            faults.invalid(format_args!("{path}.operator"), operator, "not a valid selector operator");
        } else {
            check_requirement(requirement, true, path, faults);
        }
    }
}

fn check_label_keys(keys: &[Text], selector: Option<&Selector>, path: Path, faults: &mut Faults) {
    if !keys.is_empty() && selector.is_none() {
        return faults.forbidden(path, "must not be specified when labelSelector is not set");
    }
    for (index, key) in keys.iter().enumerate() {
        check_label_key(key, &format_args!("{path}[{index}]"), faults);
    }
}

/// The keys are in the selector by now, so one that is there twice was written in both places.
fn check_folded_once(keys: &[Text], selector: Option<&Selector>, path: Path, faults: &mut Faults) {
    let Some(selector) = selector else { return };
    for (index, key) in keys.iter().enumerate() {
        if selector.requirements.iter().filter(|requirement| requirement.key == *key).count() > 1 {
            faults.invalid(format_args!("{path}[{index}]"), key, "exists in both matchLabelKeys and labelSelector");
        }
    }
}

fn check_weight(weight: i32, path: Path, faults: &mut Faults) {
    if !(1..=100).contains(&weight) {
        faults.invalid_raw(format_args!("{path}.weight"), weight, "must be in the range 1-100");
    }
}

fn check_spread(constraint: &SpreadConstraint, later: &[SpreadConstraint], path: Path, faults: &mut Faults) {
    let SpreadConstraint { max_skew, topology_key, hard, selector, min_domains, match_label_keys, .. } = constraint;
    if *max_skew <= 0 {
        faults.invalid_raw(format_args!("{path}.maxSkew"), max_skew, "must be greater than zero");
    }
    if topology_key.is_empty() {
        faults.required(format_args!("{path}.topologyKey"), "can not be empty");
    }
    if later.iter().any(|other| (&other.topology_key, other.hard) == (topology_key, *hard)) {
        let action = if *hard { "DoNotSchedule" } else { "ScheduleAnyway" };
        let pair = format_args!("{{{topology_key}, {action}}}");
        faults.duplicate(format_args!("{path}.{{topologyKey, whenUnsatisfiable}}"), pair);
    }
    if let Some(domains) = min_domains {
        let path = format_args!("{path}.minDomains");
        if *domains <= 0 {
            faults.invalid_raw(path, domains, "must be greater than zero");
        }
        if !hard {
            let why = "can only use minDomains if whenUnsatisfiable=DoNotSchedule, not ScheduleAnyway";
            faults.invalid_raw(path, domains, why);
        }
    }
    check_label_keys(match_label_keys, selector.as_ref(), &format_args!("{path}.matchLabelKeys"), faults);
    check_folded_once(match_label_keys, selector.as_ref(), path, faults);
    check_selector(selector.as_ref(), &format_args!("{path}.labelSelector"), faults);
}

fn check_toleration(toleration: &Toleration, path: Path, faults: &mut Faults) {
    let operator = &format_args!("{path}.operator");
    let exists = toleration.operator == TolerationOperator::Exists;
    if !toleration.key.is_empty() {
        check_label_key(&toleration.key, &format_args!("{path}.key"), faults);
    } else if !exists {
        let why = "operator must be Exists when `key` is empty, which means \"match all values and all keys\"";
        faults.invalid(operator, "", why);
    }
    if toleration.seconds.is_some() && toleration.effect != Some(Effect::NoExecute) {
        let effect = toleration.effect.map_or_else(String::new, |effect| format!("{effect:?}"));
        let why = "effect must be 'NoExecute' when `tolerationSeconds` is set";
        faults.invalid(format_args!("{path}.effect"), effect, why);
    }
    if toleration.compares() {
        if plain_integer(&toleration.value).is_none() {
            faults.invalid(
                format_args!("{path}.value"),
                &toleration.value,
                "must be a valid decimal integer in canonical form",
            );
        }
    } else if !exists {
        check_label_value(&toleration.value, operator, faults);
    } else if !toleration.value.is_empty() {
        faults.invalid(operator, &toleration.value, "value must be empty when `operator` is 'Exists'");
    }
}

fn check_label_key(key: &str, path: Path, faults: &mut Faults) {
    const PREFIX_FORM: &str = "prefix part a lowercase RFC 1123 subdomain must consist of lower case alphanumeric \
        characters, '-' or '.', and must start and end with an alphanumeric character (e.g. 'example.com', regex used \
        for validation is '[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*')";
    const FORM: &str = "name part must consist of alphanumeric characters, '-', '_' or '.', and must start and end with \
        an alphanumeric character (e.g. 'MyName',  or 'my.name',  or '123-abc', regex used for validation is \
        '([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]')";
    if is_label_key(key) {
        return;
    }
    let name = key.split_once('/').map_or(key, |(_, name)| name);
    if name.is_empty() {
        faults.invalid(path, key, "name part must be non-empty");
    }
    let why = match name.len() {
        64.. => "name part must be no more than 63 characters",
        1.. if is_label_value(name) => PREFIX_FORM,
        _ => FORM,
    };
    faults.invalid(path, key, why);
}

fn check_label_value(value: &str, path: Path, faults: &mut Faults) {
    const FORM: &str = "a valid label must be an empty string or consist of alphanumeric characters, '-', '_' or '.', \
        and must start and end with an alphanumeric character (e.g. 'MyValue',  or 'my_value',  or '12345', regex used \
        for validation is '(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])?')";
    if !is_label_value(value) {
        faults.invalid(path, value, if value.len() > 63 { "must be no more than 63 characters" } else { FORM });
    }
}
