//! Pods often come in runs whose text differs in little, and only that is then read.
//!
//! The replicas of a saved cluster differ in a name, a uid and a node. Bare pods that a program wrote differ in a name
//! and a size.

use super::decoder::{Decoder, Header};
use super::stencil::{Hole, Holes, Stencil};
use crate::input::syntax::Value;
use crate::input::words::REQUIRED;
use crate::model::{Object, Pod, names};

impl Decoder<'_> {
    /// Of a pod that has just been decoded. What a List implies is not in its text, so there must be none of that.
    pub(super) fn cut_stencil(&mut self, header: &Header, pod: &Pod, implied: (&str, &str)) {
        let source = header.object.json_source().filter(|_| !self.is_watched && implied == ("", ""));
        self.stencil =
            source.and_then(|it| Some(Stencil::new(pod.clone(), it, self.holes(header, pod)?, self.saved_format)));
    }

    fn holes(&self, header: &Header, pod: &Pod) -> Option<Holes> {
        let (spec, name, mut holes) = (header.object.get("spec"), header.metadata.get("name"), Holes::new());
        let mut cut = |value: Value, hole| {
            value.scalar().filter(|text| !text.is_empty())?;
            value.span_in(header.object).map(|span| holes.push((span, hole)))
        };
        if header.exists {
            (self.saved_format.is_some() && pod.owner().is_some()).then_some(())?;
            cut(header.metadata.get("uid"), Hole::Uid)?;
            cut(spec.get("nodeName"), Hole::Node)?;
            if pod.pinned_to.is_some() {
                cut(pin_in(spec)?, Hole::Pin)?;
            }
        } else {
            let is_plain = pod.spec().containers.len() == 1
                && pod.rules().gang.is_none()
                && pod.rules().resource_claims.is_empty()
                && !header.object.get("status").get("containerStatuses").is_present();
            let resources = is_plain.then(|| spec.get("containers").items().next())??.get("resources");
            for (list, hole) in [("requests", Hole::Request as fn(_) -> _), ("limits", Hole::Limit)] {
                cut(resources.get(list).get("cpu"), hole(names::CPU));
                cut(resources.get(list).get("memory"), hole(names::MEMORY));
            }
        }
        cut(name, Hole::Name)?;
        Some(holes)
    }

    /// Adds the pod with which `text` starts, if that fits the stencil, and says how many bytes it takes.
    #[inline]
    pub(super) fn replica(&mut self, text: &str, implied: (&str, &str)) -> Option<usize> {
        let stencil = self.stencil.as_mut().filter(|it| it.saved_format == self.saved_format && implied == ("", ""))?;
        let (values, len) = stencil.values_in(text)?;
        let value = |hole| Some(values[stencil.position(&hole)?]);
        let [node, pinned_to] = [Hole::Node, Hole::Pin].map(|hole| value(hole).map(|it| self.interner.text(it)));
        let (name, status) = (value(Hole::Name)?.into(), stencil.pod.status.clone());
        let template = if status.exists { stencil.pod.template.clone() } else { stencil.resized(&values)? };
        let node = node.or_else(|| stencil.pod.node.clone());
        self.decoded.objects.push(Object::Pod(Pod { name, template, node, pinned_to, status }));
        Some(len)
    }
}

/// The name in the node term that a DaemonSet gives its pod.
fn pin_in(spec: Value) -> Option<Value> {
    let required = spec.get("affinity").get("nodeAffinity").get(REQUIRED);
    let field = required.get("nodeSelectorTerms").items().next()?.get("matchFields").items().next()?;
    field.get("values").items().next()
}
