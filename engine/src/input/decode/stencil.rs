//! A pod's text, against which that of the next is held without being parsed.

use std::ops::Range;
use std::sync::Arc;

use ahash::AHashMap;
use smallvec::SmallVec;

use crate::model::{Container, Containers, Pod, PodSpec, PodTemplate, Quantity, Text};

/// No name that Kubernetes takes is longer.
const LONGEST_VALUE: usize = 253;

/// A pod, and its JSON with a hole for each value that may differ.
pub(super) struct Stencil {
    pub pod: Pod,
    text: String,
    /// In the order of the text.
    holes: Holes,
    pub saved_format: Option<u32>,
    /// Its template in other sizes, by a hash of their text.
    sizes: AHashMap<u64, Arc<PodTemplate>>,
}

pub(super) type Holes = SmallVec<[(Range<usize>, Hole); 5]>;

#[derive(PartialEq)]
pub(super) enum Hole {
    Name,
    Uid,
    Node,
    Pin,
    Request(Text),
    Limit(Text),
}

impl Stencil {
    pub fn new(pod: Pod, text: &str, mut holes: Holes, saved_format: Option<u32>) -> Self {
        holes.sort_unstable_by_key(|(span, _)| span.start);
        Self { pod, text: text.to_owned(), holes, saved_format, sizes: AHashMap::new() }
    }

    /// Which of the values stands in a hole.
    #[inline]
    pub fn position(&self, hole: &Hole) -> Option<usize> {
        self.holes.iter().position(|(_, it)| it == hole)
    }

    /// What stands in each hole, and where the pod ends.
    pub fn values_in<'a>(&self, text: &'a str) -> Option<(SmallVec<[&'a str; 5]>, usize)> {
        let (mut rest, mut from, mut values) = (text, 0, SmallVec::new());
        for (span, _) in &self.holes {
            let before = &self.text[std::mem::replace(&mut from, span.end)..span.start];
            rest = rest.strip_prefix(before)?;
            // An escape ends a value too soon for what follows to fit.
            let len = match before.ends_with('"') {
                true => rest.bytes().position(|byte| matches!(byte, b'"' | b'\\' | ..0x20)),
                false => decimal_len(rest),
            };
            let (value, after) = rest.split_at(len.filter(|len| (1..=LONGEST_VALUE).contains(len))?);
            values.push(value);
            rest = after;
        }
        Some((values, text.len() - rest.strip_prefix(&self.text[from..])?.len()))
    }

    /// The pod's template with the amounts among `values`, unless one is no quantity that it may have.
    pub fn resized(&mut self, values: &[&str]) -> Option<Arc<PodTemplate>> {
        let PodSpec { containers, volumes, rules } = self.pod.spec();
        let (mut container, mut texts) = (Container::clone(&containers[0]), SmallVec::<[&str; 4]>::new());
        for ((_, hole), text) in self.holes.iter().zip(values) {
            let (list, name) = match hole {
                Hole::Request(name) => (&mut container.requests, name),
                Hole::Limit(name) => (&mut container.limits, name),
                _ => continue,
            };
            list.set(name.clone(), text.parse().ok().filter(|it: &Quantity| i64::try_from(it.milli()).is_ok())?);
            texts.push(text);
        }
        // The text tells apart equal amounts that messages would spell differently.
        let key = self.sizes.hasher().hash_one(&texts);
        if let Some(known) = self.sizes.get(&key).filter(|it| it.spec.containers[0] == container) {
            return Some(known.clone());
        }
        let spec =
            PodSpec { containers: Containers::from_iter([container]), volumes: volumes.clone(), rules: rules.clone() };
        Some(self.sizes.entry(key).insert_entry(Arc::new(self.pod.template.with_spec(spec))).get().clone())
    }
}

/// That of the number with which `text` starts, if it has no sign and no exponent.
fn decimal_len(text: &str) -> Option<usize> {
    let len = text.bytes().position(|byte| !matches!(byte, b'0'..=b'9' | b'.'))?;
    (!text.starts_with('.') && text[..len].matches('.').count() <= 1).then_some(len)
}
