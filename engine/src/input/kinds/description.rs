//! Descriptions of kinds: reading a file of them, and finding the one for a resource.

use std::sync::{Arc, OnceLock};

use super::template::{Bindings, Template, declare};
use crate::error::{Error, Result};
use crate::input::syntax::{self, Excerpt, Value};
use crate::input::{Source, spelling};
use crate::model::is_custom_group;

/// Each file with the API groups that it describes. None is parsed until a resource of one of them is met.
const BUILT_IN: [(&str, &str); 9] = [
    ("monitoring.coreos.com", include_str!("builtin/prometheus.yaml")),
    ("kafka.strimzi.io core.strimzi.io", include_str!("builtin/strimzi.yaml")),
    ("postgresql.cnpg.io acid.zalan.do", include_str!("builtin/postgres.yaml")),
    ("elasticsearch.k8s.elastic.co kibana.k8s.elastic.co", include_str!("builtin/elastic.yaml")),
    ("rabbitmq.com", include_str!("builtin/rabbitmq.yaml")),
    ("argoproj.io apps.openshift.io serving.knative.dev keda.sh", include_str!("builtin/releases.yaml")),
    ("kubevirt.io instancetype.kubevirt.io", include_str!("builtin/kubevirt.yaml")),
    ("sparkoperator.k8s.io flink.apache.org ray.io", include_str!("builtin/data.yaml")),
    (
        "jobset.x-k8s.io leaderworkerset.x-k8s.io batch.volcano.sh kubeflow.org trainer.kubeflow.org",
        include_str!("builtin/batch.yaml"),
    ),
];

pub const HOW_TO_DESCRIBE: &str = "--kinds can say";

/// What every expression can use.
const NAMES: [&str; 9] = ["ganged", "apiVersion", "kind", "name", "namespace", "owner", "metadata", "spec", "status"];

const FIELDS: [&str; 9] = ["group", "kind", "scope", "ignored", "related", "let", "groups", "objects", "warnings"];
const RELATION_FIELDS: [&str; 5] = ["group", "kind", "name", "label", "value"];
const GROUP_FIELDS: [&str; 18] = [
    "name",
    "kind",
    "like",
    "owner",
    "replicas",
    "minReplicas",
    "scaleTarget",
    "selector",
    "labels",
    "defaults",
    "template",
    "wholeTemplate",
    "workloadRef",
    "restartOn",
    "revisionLabel",
    "blueGreen",
    "assumes",
    "gang",
];

/// The fields of a group that are maps of a known shape.
const INNER_FIELDS: [(&str, &[&str]); 4] = [
    ("template", &["metadata", "spec"]),
    ("defaults", &["metadata", "spec"]),
    ("gang", &["always", "name", "minimum", "part", "perOrdinal"]),
    ("workloadRef", &["apiVersion", "kind", "name", "scaleDown"]),
];

/// The fields of a group that mean what they mean in a workload's spec.
pub const SPEC_FIELDS: [&str; 9] = [
    "strategy",
    "updateStrategy",
    "podManagementPolicy",
    "ordinals",
    "volumeClaimTemplates",
    "minReadySeconds",
    "paused",
    "completions",
    "backoffLimit",
];

pub struct Description {
    pub group: String,
    kinds: Vec<String>,
    /// Empty for one that is built in.
    pub file: String,
    line: u64,
    pub is_namespaced: bool,
    /// The kind makes no pods, whatever it looks like.
    pub is_ignored: bool,
    /// Other resources, each under the name that expressions know it by.
    pub related: Vec<(String, Template)>,
    pub bindings: Bindings,
    pub groups: Template,
    pub objects: Template,
    pub warnings: Template,
}

/// A user's descriptions. A later one replaces an earlier or a built-in one of the same kind.
#[derive(Clone, Default)]
pub struct Kinds(Vec<Arc<Description>>);

impl Kinds {
    pub fn read(sources: &[Source]) -> Result<Self> {
        let mut all = Self::default();
        for source in sources {
            let (name, text) = source.text()?;
            let kinds = Self::parse(&text, &name).map_err(|error| error.in_file(&name))?;
            if kinds.is_empty() {
                return Err(Error::input("expected a description of a kind").in_file(name));
            }
            all.extend(kinds);
        }
        Ok(all)
    }

    fn parse(text: &str, file: &str) -> Result<Self> {
        let mut descriptions = Vec::new();
        syntax::each_document(Excerpt { text, first_line: 1 }, |document| {
            let root = document.root();
            let all = if root.is_list() { Vec::from_iter(root.items()) } else { Vec::from_iter(root.present()) };
            descriptions.extend(all.into_iter().map(|it| Arc::new(Description::compile(it, file))));
            document.verdict()
        })?;
        Ok(Self(descriptions))
    }

    pub fn extend(&mut self, later: Self) {
        self.0.extend(later.0);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn files(&self) -> impl Iterator<Item = &String> {
        self.0.iter().map(|it| &it.file)
    }

    pub(super) fn find(&self, group: &str, kind: &str) -> Option<&Arc<Description>> {
        let built_in = || BUILT_IN.iter().position(|(groups, _)| groups.split(' ').any(|it| it == group));
        self.own(group, kind).or_else(|| Self::built_in(built_in()?).own(group, kind))
    }

    fn own(&self, group: &str, kind: &str) -> Option<&Arc<Description>> {
        self.0.iter().rfind(|it| it.group == group && it.kinds.iter().any(|own| own == kind))
    }

    fn built_in(file: usize) -> &'static Self {
        static PARSED: [OnceLock<Kinds>; BUILT_IN.len()] = [const { OnceLock::new() }; BUILT_IN.len()];
        PARSED[file].get_or_init(|| Self::parse(BUILT_IN[file].1, "").expect("a test parses each"))
    }
}

impl Description {
    /// Who describes the kind, for messages.
    pub fn origin(&self) -> String {
        if self.file.is_empty() { "podfit".into() } else { format!("{}:{}", self.file, self.line) }
    }

    fn compile(map: Value, file: &str) -> Self {
        map.enter();
        check_fields(map, &FIELDS);
        if let Some((_, directive)) = map.fields().find(|(key, _)| key.starts_with('$') && *key != "$schema") {
            directive.fail("a directive belongs under groups, objects, warnings, let or related");
        }
        each_map(map.get("groups"), &|group| {
            check_fields(group, &[&GROUP_FIELDS[..], &SPEC_FIELDS].concat());
            for (field, known) in INNER_FIELDS {
                each_map(group.get(field), &|inner| check_fields(inner, known));
            }
        });
        let (group, kind) = (map.get("group").required(), map.get("kind").required());
        if !is_custom_group(group.str()) {
            group.expected("the API group of a custom resource without its version, such as example.com");
        }
        let kinds = if kind.is_list() { Vec::from_iter(kind.items()) } else { vec![kind] };

        let mut known = Vec::from(NAMES.map(String::from));
        let relation = |(name, relation): (&str, Value)| {
            check_fields(relation, &RELATION_FIELDS);
            relation.get("kind").required();
            (name.to_owned(), Template::compile(relation, &known))
        };
        let related = Vec::from_iter(map.get("related").entries().map(relation));
        map.get("related").entries().for_each(|(name, at)| declare(name, at, &mut known));
        let bindings = Bindings::compile(map.get("let"), &mut known);
        let [groups, objects, warnings] =
            ["groups", "objects", "warnings"].map(|field| Template::compile(map.get(field), &known));
        Self {
            group: group.str().to_owned(),
            kinds: kinds.into_iter().map(|kind| kind.str().to_owned()).collect(),
            file: file.to_owned(),
            line: map.line(),
            is_namespaced: map.get("scope").word(&[("Namespaced", true), ("Cluster", false)]).unwrap_or(true),
            is_ignored: map.get("ignored").flag(),
            related,
            bindings,
            groups,
            objects,
            warnings,
        }
    }
}

/// Visits each map that may come to stand in the place of `maps`.
fn each_map(maps: Value, visit: &dyn Fn(Value)) {
    if maps.is_list() {
        maps.items().for_each(|item| each_map(item, visit));
    } else if maps.is_map() {
        visit(maps);
        ["$value", "$merge"].into_iter().for_each(|directive| each_map(maps.get(directive), visit));
    }
}

fn check_fields(map: Value, known: &[&str]) {
    if let Some((key, value)) = map.fields().find(|(key, _)| !known.contains(key) && !key.starts_with('$')) {
        match spelling::likely(key, known.iter().copied()) {
            Some(meant) => value.fail(format_args!("unknown field; did you mean {meant}?")),
            None => value.fail(format_args!("unknown field; expected one of {}", known.join(", "))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_built_in_file_describes_the_groups_that_it_is_listed_for() {
        for (groups, text) in BUILT_IN {
            let kinds = Kinds::parse(text, groups).unwrap();
            let described = std::collections::BTreeSet::from_iter(kinds.0.iter().map(|it| it.group.as_str()));
            assert_eq!(described, groups.split(' ').collect());
        }
    }
}
