//! Telling one version of a pod template from another.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arcstr::literal;

use crate::admission::defaulted;
use crate::model::{Digest, Labels, Pod, PodTemplate, Text, WorkloadKey, names};

/// The label by which StatefulSets and DaemonSets know the version of a pod.
pub const LABEL: Text = literal!("controller-revision-hash");
pub const GENERATION: Text = literal!("pod-template-generation");

/// Whether the API server would store the two alike. Unless both have a digest, only what placement reads can tell.
pub fn same_template(a: &PodTemplate, b: &PodTemplate) -> bool {
    let normal = |template: &PodTemplate| {
        let mut spec = defaulted(&PodTemplate { labels: Labels::default(), ..template.clone() }).spec;
        // A file that 0.1.0 saved has lost them.
        spec.rules_mut().autoscaler_annotations = Default::default();
        spec
    };
    own_labels(a).eq(own_labels(b))
        && match a.digest().zip(b.digest()) {
            Some((first, second)) => first == second && a.spec == b.spec,
            None => a.spec == b.spec || normal(a) == normal(b),
        }
}

/// A label value that is equal for equal templates, in every run.
pub fn of(template: &PodTemplate) -> Text {
    salted(template, 0)
}

/// Another such value for each `salt`, for when the first gives a name that is taken.
pub fn salted(template: &PodTemplate, salt: u64) -> Text {
    let mut hasher = Stable(salt);
    own_labels(template).for_each(|label| label.hash(&mut hasher));
    template.spec.hash(&mut hasher);
    template.digest().inspect(|digest| digest.hash(&mut hasher));
    spelt(&hasher)
}

/// A label value that stands for a workload's uid.
pub fn of_name(key: &WorkloadKey) -> Text {
    let mut hasher = Stable(0);
    key.hash(&mut hasher);
    spelt(&hasher)
}

fn spelt(hasher: &Stable) -> Text {
    const ALPHABET: &[u8] = b"bcdfghjklmnpqrstvwxz";
    let (mut rest, base) = (hasher.finish(), ALPHABET.len() as u64);
    let letters = [(); 10].map(|()| {
        let letter = ALPHABET[(rest % base) as usize];
        rest /= base;
        letter
    });
    str::from_utf8(&letters).expect("the alphabet is ASCII").into()
}

/// A pod's own template, to stand in for that of a revision that the input lacks. It equals no other with a digest.
pub fn template_of(pod: &Pod) -> Arc<PodTemplate> {
    let mut template = PodTemplate { owner: None, ..PodTemplate::clone(&pod.template) };
    template.details.iter_mut().for_each(|details| Arc::make_mut(details).digest = Some(Digest(0)));
    Arc::new(template)
}

/// Picks out the pods of a StatefulSet or a DaemonSet that were made from an earlier template.
pub struct Current {
    revision: Option<Text>,
    generation: Option<Text>,
    /// The revision was set when a changed template was applied, so a pod without the label is older than it.
    is_ours: bool,
}

impl Current {
    /// With neither a `revision` nor a `generation`, no pod is known to be outdated.
    pub fn new(revision: Option<&Text>, generation: Option<&Text>, template: &PodTemplate) -> Self {
        let is_ours = revision.is_some_and(|revision| *revision == of(template));
        Self { revision: revision.cloned(), generation: generation.cloned(), is_ours }
    }

    /// A pod is up to date if either of its labels says so.
    pub fn outdates(&self, pod: &Pod) -> bool {
        let agrees = |key: &Text, value: &Option<Text>| Some(value.as_ref()? == pod.labels().get(key)?);
        match (agrees(&LABEL, &self.revision), agrees(&GENERATION, &self.generation)) {
            (None, None) => self.is_ours,
            (revision, generation) => revision != Some(true) && generation != Some(true),
        }
    }
}

fn own_labels(template: &PodTemplate) -> impl Iterator<Item = (&Text, &Text)> {
    template.labels.iter().filter(|(key, _)| **key != LABEL && **key != names::POD_TEMPLATE_HASH)
}

/// The usual hashers are keyed at random or differ by CPU, and these hashes end up in names.
struct Stable(u64);

impl Stable {
    #[inline]
    fn add(&mut self, word: u64) {
        self.0 = (self.0.rotate_left(23) ^ word).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    }
}

impl Hasher for Stable {
    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        let (words, rest) = bytes.as_chunks();
        words.iter().for_each(|word| self.add(u64::from_be_bytes(*word)));
        if !rest.is_empty() {
            self.add(rest.iter().fold(0, |word, byte| word << 8 | u64::from(*byte)));
        }
    }

    fn finish(&self) -> u64 {
        self.0 ^ self.0 >> 32
    }
}
