//! The custom resources that have been applied, and a count of the objects that were passed over.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{Contents, Description, HOW_TO_DESCRIBE, Kinds};
use crate::error::{Error, Result, Warnings};
use crate::model::{Resource, Text};

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ResourceKey {
    pub(super) group: Text,
    pub(super) kind: Text,
    /// Empty for a kind that has none.
    pub(super) namespace: Text,
    pub(super) name: Text,
}

/// A resource of a kind that has a description.
#[derive(Clone)]
pub struct Held {
    pub key: ResourceKey,
    pub resource: Arc<Resource>,
    pub(super) contents: Contents,
    pub(super) description: Arc<Description>,
}

impl Held {
    /// Whether other resources have a say in its pods.
    pub fn has_relations(&self) -> bool {
        !self.description.related.is_empty()
    }
}

#[derive(Clone, Default)]
pub struct Resources {
    pub(super) kinds: Kinds,
    /// The user's files that have described no resource so far.
    pub unused_files: BTreeSet<String>,
    /// The kinds, of any sort, whose objects the user says are gangs.
    pub gang_kinds: Vec<String>,
    held: BTreeMap<ResourceKey, Held>,
    /// By API version and kind.
    ignored: BTreeMap<(Text, Text), usize>,
    /// How many have had only a `generateName`.
    generated: usize,
}

impl Resources {
    pub fn describe(&mut self, kinds: Kinds) {
        self.unused_files.extend(kinds.files().cloned());
        self.kinds.extend(kinds);
    }

    /// Keeps a resource in place of any earlier one of its name, or counts it as passed over.
    pub fn put(&mut self, mut resource: Arc<Resource>, warnings: &mut Warnings) -> Result<Option<Held>> {
        let description = self.kinds.find(resource.group(), &resource.kind).cloned();
        description.iter().for_each(|it| _ = self.unused_files.remove(&it.file));
        let (Some(description), Some(json)) = (description.clone().filter(|it| !it.is_ignored), &resource.json) else {
            if description.is_none() {
                warn_if_it_has_pods(&resource, warnings);
            }
            *self.ignored.entry((resource.api_version.clone(), resource.kind.clone())).or_default() += 1;
            return Ok(None);
        };
        let located = |error: Error| error.at_line(resource.line).in_file(&resource.file);
        let mut contents = Contents::read(json, &resource.kind).map_err(located)?;
        if resource.name.is_empty() {
            let missing = || Error::input("required, but missing").in_field("metadata.name").in_object(&resource.kind);
            let name =
                arcstr::format!("{}{}", contents.generate_name().ok_or_else(|| located(missing()))?, self.generated);
            Arc::make_mut(&mut resource).name = name;
            self.generated += 1;
        }
        let key = ResourceKey {
            group: resource.group().into(),
            kind: resource.kind.clone(),
            namespace: if description.is_namespaced { resource.namespace.clone() } else { Text::new() },
            name: resource.name.clone(),
        };
        if let Some(earlier) = self.held.get(&key).filter(|_| !resource.exists) {
            contents.keep_status_of(&earlier.contents);
        }
        let held = Held { key: key.clone(), resource, contents, description };
        self.held.insert(key, held.clone());
        Ok(Some(held))
    }

    /// Drops a resource that has been deleted, so that its workloads are not made again.
    pub fn forget(&mut self, key: &ResourceKey) {
        self.held.remove(key);
    }

    /// Whether it would be kept.
    pub fn describes(&self, resource: &Resource) -> bool {
        self.kinds.find(resource.group(), &resource.kind).is_some_and(|it| !it.is_ignored)
    }

    /// The same descriptions, with nothing applied.
    pub fn emptied(&self) -> Self {
        let Self { kinds, unused_files, gang_kinds, .. } = self;
        Self {
            kinds: kinds.clone(),
            unused_files: unused_files.clone(),
            gang_kinds: gang_kinds.clone(),
            ..Self::default()
        }
    }

    pub fn is_gang_kind(&self, kind: &str) -> bool {
        self.gang_kinds.iter().any(|it| it.eq_ignore_ascii_case(kind))
    }

    pub fn all(&self) -> impl Iterator<Item = &Held> {
        self.held.values()
    }

    pub(super) fn get(&self, key: &ResourceKey) -> Option<&Held> {
        self.held.get(key)
    }

    /// Those that differ from `key` at most in their name, which is empty there.
    pub(super) fn like<'a>(&'a self, key: &'a ResourceKey) -> impl Iterator<Item = &'a Held> {
        let is_alike =
            |it: &&Held| (&it.key.group, &it.key.kind, &it.key.namespace) == (&key.group, &key.kind, &key.namespace);
        self.held.range(key..).map(|(_, held)| held).take_while(is_alike)
    }

    /// The API version, the kind and the count.
    pub fn ignored(&self) -> impl Iterator<Item = (Text, Text, usize)> {
        self.ignored.iter().map(|((api_version, kind), count)| (api_version.clone(), kind.clone(), *count))
    }
}

/// For a resource that is passed over for want of a description.
fn warn_if_it_has_pods(resource: &Resource, warnings: &mut Warnings) {
    let Resource { file, line, kind, name, sign_of_pods: Some(sign), .. } = resource else { return };
    warnings.raise("unknown-kind", &format!("{kind}.{}", resource.group()), || {
        format!(
            "{file}:{line}: {kind} {name} has {sign}, but podfit does not know what pods it makes; {HOW_TO_DESCRIBE}"
        )
    });
}
