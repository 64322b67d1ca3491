//! Pods often come in runs whose text differs in little, and only that is then decoded.
//!
//! The replicas of a saved cluster differ in a name, a uid and a node. Bare pods that a program wrote differ in a name
//! and a size.

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use super::decoder::{Decoder, Header, LastPod};
use crate::input::syntax::Value;
use crate::input::words::REQUIRED;
use crate::model::{Container, Pod, PodSpec, PodTemplate};

/// The values that may differ.
enum Own<'a> {
    Saved { node: Value<'a>, pin: Option<Value<'a>> },
    Written { requests: Value<'a>, limits: Value<'a> },
}

impl Decoder<'_> {
    pub(super) fn pod_or_replica(&mut self, header: &Header) -> Pod {
        let Some((own, around)) = self.own_values(header) else { return self.pod(header) };
        if self.last_pod.text.iter().eq(around.iter())
            && let Some(pod) = self.replica(header, &own)
        {
            return pod;
        }
        let pod = self.pod(header);
        let is_model = match own {
            Own::Saved { pin, .. } => pod.owner().is_some() && pin.is_some() == pod.pinned_to.is_some(),
            Own::Written { .. } => pod.rules().gang.is_none() && pod.rules().resource_claims.is_empty(),
        };
        let LastPod { pod: last, text, sizes } = &mut self.last_pod;
        text.resize(around.len(), String::new());
        text.iter_mut().zip(around).for_each(|(held, part)| part.clone_into(held));
        *last = is_model.then(|| pod.clone());
        sizes.clear();
        pod
    }

    /// With the text around them and around the name.
    fn own_values<'a>(&self, header: &Header<'a>) -> Option<(Own<'a>, SmallVec<[&'a str; 5]>)> {
        let (source, spec) = (header.object.json_source()?, header.object.get("spec"));
        let name = header.metadata.get("name");
        let (own, values) = if self.saved_format.is_some() && header.exists {
            let (node, pin) = (spec.get("nodeName"), pin_in(spec));
            node.scalar().filter(|name| !name.is_empty())?;
            (Own::Saved { node, pin }, [Some(name), Some(header.metadata.get("uid")), Some(node), pin])
        } else {
            let mut containers = (!header.exists && spec.is_map()).then(|| spec.get("containers").items())?;
            let resources = containers.next().filter(|_| containers.next().is_none())?.get("resources");
            let (requests, limits) = (resources.get("requests"), resources.get("limits"));
            (Own::Written { requests, limits }, [name.present(), requests.present(), limits.present(), None])
        };
        let mut spans = SmallVec::<[Range<usize>; 4]>::new();
        for value in values.into_iter().flatten() {
            spans.push(value.span_in(header.object)?);
        }
        spans.sort_unstable_by_key(|span| span.start);
        spans.push(source.len()..source.len());
        let mut from = 0;
        let around = spans.into_iter().map(|span| source.get(std::mem::replace(&mut from, span.end)..span.start));
        Some((own, around.collect::<Option<_>>()?))
    }

    fn replica(&mut self, header: &Header, own: &Own) -> Option<Pod> {
        let (template, node, pinned_to) = match *own {
            Own::Saved { node, pin } => {
                let template = self.last_pod.pod.as_ref()?.template.clone();
                (template, self.optional_text(node), pin.map(|pin| self.text(pin)))
            }
            Own::Written { requests, limits } => {
                (self.resized(requests, limits)?, self.last_pod.pod.as_ref()?.node.clone(), None)
            }
        };
        let status = self.last_pod.pod.as_ref()?.status.clone();
        Some(Pod { name: header.name.into(), template, node, pinned_to, status })
    }

    /// The last pod's template with other amounts of cpu and memory, if nothing else differs.
    fn resized(&mut self, requests: Value, limits: Value) -> Option<Arc<PodTemplate>> {
        let text = [requests, limits].map(|list| list.json_source().unwrap_or_default());
        let (requests, limits) = (self.resources(requests), self.resources(limits));
        let LastPod { pod, sizes, .. } = &mut self.last_pod;
        let last = &pod.as_ref()?.template;
        let [only] = &*last.spec.containers else { return None };
        (requests.differs_only_in_size(&only.requests) && limits.differs_only_in_size(&only.limits)).then_some(())?;
        // The text tells apart equal amounts that messages would spell differently.
        let key = sizes.hasher().hash_one(text);
        let is_it = |it: &&Arc<PodTemplate>| {
            (&it.spec.containers[0].requests, &it.spec.containers[0].limits) == (&requests, &limits)
        };
        if let Some(known) = sizes.get(&key).filter(is_it) {
            return Some(known.clone());
        }
        let (Container { name, image, role, ports, restarts_all, .. }, PodSpec { volumes, rules, .. }) =
            (only, &last.spec);
        let (name, image, role, ports, restarts_all) =
            (name.clone(), image.clone(), *role, ports.clone(), *restarts_all);
        let containers =
            [Container { name, image, role, requests, limits, ports, restarts_all, resizing: None }].into();
        let template = Arc::new(last.with_spec(PodSpec { containers, volumes: volumes.clone(), rules: rules.clone() }));
        Some(sizes.entry(key).insert_entry(template).get().clone())
    }
}

/// The name in the node term that a DaemonSet gives its pod, if there may be one.
fn pin_in(spec: Value) -> Option<Value> {
    let required = spec.get("affinity").present()?.get("nodeAffinity").get(REQUIRED);
    let field = required.get("nodeSelectorTerms").items().next()?.get("matchFields").items().next()?;
    field.get("values").items().next()
}
