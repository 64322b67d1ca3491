//! The interpreter: from a resource and its description to workloads and other objects.

use std::sync::Arc;

use ahash::{AHashMap, AHashSet};
use minijinja::value::Value;
use serde_json::{Value as Json, json};

use super::description::SPEC_FIELDS;
use super::expansion::{Expansion, Group};
use super::expression::{Scope, Work};
use super::resources::{Held, ResourceKey, Resources};
use super::values::{self, Contents, Map, get, is_set, items, merged, text};
use crate::error::{Error, Result, Warnings};
use crate::input::decode::Decoder;
use crate::input::intern::Interner;
use crate::input::syntax::{self, Excerpt};
use crate::model::*;

pub struct Expander<'a> {
    resources: &'a Resources,
    interner: Interner,
    /// The resources of one kind and namespace, by their value of one label.
    by_label: AHashMap<(ResourceKey, String), AHashMap<String, Vec<Value>>>,
}

impl<'a> Expander<'a> {
    pub fn new(resources: &'a Resources) -> Self {
        Self { resources, interner: Interner::default(), by_label: AHashMap::new() }
    }

    pub fn expand(&mut self, held: &Held, warnings: &mut Warnings) -> Result<Expansion> {
        let resource = &held.resource;
        self.try_expand(held, warnings).map_err(|error| {
            // A place in what the description made would mean nothing without saying so.
            let made =
                error.object().map(|object| format!("its {object}, as {} describes it", held.description.origin()));
            let parts = [made.as_deref(), error.field(), Some(error.message())];
            let error = Error::new(error.kind(), Vec::from_iter(parts.into_iter().flatten()).join(": "));
            error.in_object(resource).at_line(resource.line).in_file(&resource.file)
        })
    }

    fn try_expand(&mut self, held: &Held, warnings: &mut Warnings) -> Result<Expansion> {
        let Held { resource, description, .. } = held;
        let is_built_in = description.file.is_empty();
        let work = Work::new(!is_built_in);
        let mut known = names(held);
        known.insert("ganged".into(), self.resources.is_gang_kind(&resource.kind).into());
        let mut scope = Scope::new(known, &work);
        for (name, relation) in &description.related {
            scope = scope.with(name, self.related(held, &relation.render(&scope)?));
        }
        let scope = description.bindings.bind(&scope)?;
        for warning in items(&description.warnings.render(&scope)?).iter().filter_map(text) {
            warnings.raise("partly-modelled", &warning, || format!("{resource}: {warning}"));
        }

        let groups = items(&description.groups.render(&scope)?);
        let is_queued = get(&get(&get(&held.contents.0, "metadata"), "labels"), "kueue.x-k8s.io/queue-name").is_true();
        if is_queued && !groups.is_empty() {
            warnings.raise("gang-queue", "", || {
                format!("{resource}: Kueue's quotas are not modelled, so it is admitted if it fits")
            });
        }
        let is_gang = is_queued || self.resources.is_gang_kind(&resource.kind);
        let groups =
            groups.iter().map(|group| self.group(resource, group, is_gang, warnings)).collect::<Result<Vec<_>>>()?;
        let (mut keys, mut selectors) = (AHashSet::new(), AHashSet::new());
        if let Some(twin) =
            groups.iter().find(|it| !keys.insert(&it.workload.key) || !selectors.insert(&it.workload.selector))
        {
            return Err(Error::input("two groups have one name or one selector").in_object(&twin.workload.key));
        }
        let mut objects = Vec::new();
        for manifest in items(&description.objects.render(&scope)?) {
            objects.extend(self.decode(resource, &json!(manifest), warnings)?);
        }
        if objects
            .iter()
            .any(|it| matches!(it, Object::Node(_) | Object::Pod(_) | Object::Workload(_) | Object::Resource(_)))
        {
            let message = "expected budgets, autoscalers, claims and the like; pods belong under groups";
            return Err(Error::input(message).in_object("objects"));
        }
        let origin = || format!("{}: {resource}", description.origin());
        for (path, meant) in work.slips() {
            warnings.raise("unknown-field", &path, || format!("{} has no {path}; did you mean {meant}?", origin()));
        }
        if !is_built_in && groups.is_empty() && !description.groups.is_absent() {
            warnings.raise("no-effect", &resource.kind, || format!("{} comes to no group of pods", origin()));
        }
        Ok(Expansion { groups, objects })
    }

    /// The resource with the relation's `name`, or the list of those whose `label` has its `value`.
    fn related(&mut self, held: &Held, relation: &Value) -> Value {
        let field = |key| text(&get(relation, key));
        let (group, kind) =
            (field("group").unwrap_or(held.description.group.clone()), field("kind").unwrap_or_default());
        let is_namespaced = self.resources.kinds.find(&group, &kind).is_none_or(|it| it.is_namespaced);
        let namespace = if is_namespaced { held.resource.namespace.clone() } else { Text::new() };
        let key = ResourceKey { group: group.into(), kind: kind.into(), namespace, name: Text::new() };
        let Some(label) = field("label") else {
            let found = field("name").and_then(|name| self.resources.get(&ResourceKey { name: name.into(), ..key }));
            return found.map_or(Value::UNDEFINED, |it| it.contents.0.clone());
        };
        let index = self.by_label.entry((key, label)).or_insert_with_key(|(key, label)| {
            let mut index = AHashMap::<_, Vec<_>>::new();
            for Held { contents: Contents(object), .. } in self.resources.like(key) {
                let value = text(&get(&get(&get(object, "metadata"), "labels"), label));
                value.into_iter().for_each(|value| index.entry(value).or_default().push(object.clone()));
            }
            index
        });
        field("value").and_then(|value| index.get(&value)).cloned().unwrap_or_default().into()
    }

    fn group(&mut self, resource: &Resource, group: &Value, is_gang: bool, warnings: &mut Warnings) -> Result<Group> {
        use WorkloadKind::{DaemonSet, Deployment, Job, StatefulSet};
        let field = |key| get(group, key);
        let faulty = |key, message| Error::input(message).in_field(key).in_object("group");
        let name = text(&field("name")).ok_or_else(|| faulty("name", "required, but missing"))?;
        let (real, like) = (text(&field("kind")), text(&field("like")));
        let kind = real.as_ref().xor(like.as_ref()).and_then(|kind| WorkloadKind::from_name(kind));
        let kind = kind.filter(|kind| [Deployment, StatefulSet, DaemonSet, Job].contains(kind));
        let kind =
            kind.ok_or_else(|| faulty("kind", "expected kind or like: Deployment, StatefulSet, DaemonSet or Job"))?;

        let selector = field("selector");
        let is_whole = ["matchLabels", "matchExpressions"].iter().any(|key| !get(&selector, key).is_undefined());
        let selector = if is_whole { selector } else { nested(["matchLabels"], selector) };
        let labelled = |labels| nested(["metadata", "labels"], labels);
        let selected = labelled(get(&selector, "matchLabels"));
        let stated = merged(items(&field("template")));
        let restarted =
            if kind == Job { nested(["spec", "restartPolicy"], "OnFailure".into()) } else { Value::UNDEFINED };
        let layers =
            [vec![restarted], items(&field("defaults")), vec![stated.clone(), labelled(field("labels")), selected]];

        let mut spec = Json::from_iter(SPEC_FIELDS.map(|key| (key, json!(field(key)))));
        let claim_suffixes = complete_claims(&mut spec["volumeClaimTemplates"]);
        spec[if kind == Job { "parallelism" } else { "replicas" }] = json!(field("replicas"));
        (spec["selector"], spec["template"]) = (json!(selector), with_spec(merged(layers.concat())));
        let count = |key, value: Value| {
            let count = text(&value).and_then(|it| it.strip_suffix(".0").unwrap_or(&it).parse::<u32>().ok());
            let is_sound = count.is_some() || values::is_absent(&value);
            is_sound.then_some(count).ok_or_else(|| faulty(key, "expected a whole number"))
        };
        let minimum = count("gang.minimum", get(&field("gang"), "minimum"))?;
        if let Some(membership) = membership(resource, &field("gang"), minimum, is_gang) {
            spec["template"]["metadata"]["annotations"][names::GANG] = json!(membership).to_string().into();
        }
        let mut workload = self.workload(resource, kind, &name, spec, warnings)?;
        let mut described = PodTemplate::clone(&workload.template);
        for container in described.spec.containers_mut().iter_mut().filter(|it| it.image.is_empty()) {
            container.image = container.name.clone();
        }
        // The operator adds a security context of its own to a template that is not whole.
        described.details = described.details.filter(|_| is_set(&field("wholeTemplate")));
        workload.template = Arc::new(described);

        let mut settings = Vec::new();
        checksums(&json!([stated, field("restartOn")]), &mut String::new(), &mut settings);
        settings.sort_unstable();
        settings.dedup();
        let Resource { api_version, kind: own_kind, name: own_name, .. } = resource.clone();
        workload.owner = Some(Owner { api_version, kind: own_kind, name: own_name }.into());
        workload.operated = Some(Arc::new(Operated {
            group: checksum(&workload.selector.to_string()),
            described: workload.template.clone(),
            settings,
            is_defaulted: resource.exists,
            is_scale_target: is_set(&field("scaleTarget")),
            is_blue_green: is_set(&field("blueGreen")),
            ordinals: Vec::new(),
            claim_suffixes,
        }));
        let stated =
            self.workload(resource, Job, &name, json!({"template": with_spec(stated)}), &mut Warnings::default())?;
        let reference = field("workloadRef");
        let is_scaled_down = text(&get(&reference, "scaleDown")).is_some_and(|when| when != "never");
        Ok(Group {
            workload,
            stated: Arc::unwrap_or_clone(stated.template),
            is_real: real.is_some(),
            pods_owner: text(&field("owner")),
            min_replicas: count("minReplicas", field("minReplicas"))?,
            workload_ref: text(&get(&reference, "name")).map(|name| (name, is_scaled_down)),
            revision_label: text(&field("revisionLabel")).as_deref().unwrap_or(names::REVISION).into(),
            assumes: text(&field("assumes")),
        })
    }

    fn workload(
        &mut self,
        resource: &Resource,
        kind: WorkloadKind,
        name: &str,
        spec: Json,
        warnings: &mut Warnings,
    ) -> Result<Workload> {
        let manifest = json!({"apiVersion": &*kind.api_version(), "kind": &*kind.name(), "metadata": {"name": name}, "spec": spec});
        match self.decode(resource, &manifest, warnings)?.pop() {
            Some(Object::Workload(workload)) => Ok(Arc::unwrap_or_clone(workload)),
            _ => unreachable!("the manifest is a workload's"),
        }
    }

    /// The manifest is put on one line, so that whatever is said of it points at the resource.
    fn decode(&mut self, resource: &Resource, manifest: &Json, warnings: &mut Warnings) -> Result<Vec<Object>> {
        let mut decoder = Decoder::new(&mut self.interner, &resource.file, &resource.namespace).watching();
        let text = Excerpt { text: &manifest.to_string(), first_line: resource.line };
        syntax::each_document(text, |document| decoder.document(document, false))?;
        let decoded = decoder.finish();
        warnings.merge(&decoded.warnings);
        Ok(decoded.objects)
    }
}

fn names(Held { resource, contents: Contents(object), .. }: &Held) -> Map {
    let owners = items(&get(&get(object, "metadata"), "ownerReferences"));
    let own = [
        ("apiVersion", resource.api_version.as_str().into()),
        ("kind", resource.kind.as_str().into()),
        ("name", resource.name.as_str().into()),
        ("namespace", resource.namespace.as_str().into()),
        ("owner", owners.first().map_or(Value::UNDEFINED, |owner| get(owner, "kind"))),
    ];
    let parts = ["metadata", "spec", "status"].map(|key| (key, get(object, key)));
    own.into_iter().chain(parts).map(|(name, value)| (name.to_owned(), value)).collect()
}

/// What a group's `gang` says, if it applies.
fn membership(resource: &Resource, gang: &Value, minimum: Option<u32>, is_asked_for: bool) -> Option<Membership> {
    let field = |key| text(&get(gang, key));
    (is_set(gang) && (is_asked_for || is_set(&get(gang, "always")))).then(|| Membership {
        per_ordinal: is_set(&get(gang, "perOrdinal")),
        minimum,
        part: field("part").unwrap_or_default().into(),
        ..Membership::of(field("name").map_or_else(|| resource.name.clone(), Text::from))
    })
}

fn nested<const N: usize>(path: [&str; N], value: Value) -> Value {
    path.into_iter().rfold(value, |inner, key| Map::from([(key.to_owned(), inner)]).into())
}

fn with_spec(template: Value) -> Json {
    json!(merged([nested(["spec"], values::Map::new().into()), template]))
}

/// Gives each claim template an access mode, and takes out the suffixes.
fn complete_claims(templates: &mut Json) -> Labels {
    let mut suffixes = Vec::new();
    for template in templates.as_array_mut().into_iter().flatten().filter_map(Json::as_object_mut) {
        if let Json::Object(spec) = template.entry("spec").or_insert(json!({})) {
            spec.entry("accessModes").or_insert(json!(["ReadWriteOnce"]));
        }
        let suffix = template.remove("claimSuffix");
        let name = template.get("metadata").and_then(|it| it["name"].as_str());
        suffixes.extend(name.zip(suffix.as_ref().and_then(Json::as_str)).map(|(name, it)| (name.into(), it.into())));
    }
    suffixes.into_iter().collect()
}

/// One for each scalar, of its path and its value. Amounts count as equal however they are spelt.
fn checksums(value: &Json, path: &mut String, out: &mut Vec<u32>) {
    let mut descend = |step: &dyn std::fmt::Display, inner: &Json| {
        let length = path.len();
        path.push_str(&format!("/{step}"));
        checksums(inner, path, out);
        path.truncate(length);
    };
    match value {
        Json::Null => {}
        Json::Object(fields) => fields.iter().for_each(|(key, inner)| descend(key, inner)),
        Json::Array(items) => items.iter().enumerate().for_each(|(at, inner)| descend(&at, inner)),
        scalar => {
            let text = scalar.as_str().map_or_else(|| scalar.to_string(), String::from);
            let amount = text.parse::<Quantity>().ok().filter(|_| path.contains("/resources/"));
            out.push(checksum(&format!("{path}={}", amount.map_or(text, |it| it.milli().to_string()))));
        }
    }
}

/// Saved files hold these, so they may never change.
fn checksum(text: &str) -> u32 {
    let mut crc = flate2::Crc::new();
    crc.update(text.as_bytes());
    crc.sum()
}
