//! A saved cluster lists replicas in runs whose text differs only in a name, a uid and a node. One of each is decoded.

use super::{Decoder, Header};
use crate::model::Pod;

impl Decoder<'_> {
    pub(super) fn pod_or_replica(&mut self, header: &Header) -> Pod {
        let own = || {
            let node = header.object.get("spec").get("nodeName");
            let around = header.object.json_around([header.metadata.get("name"), header.metadata.get("uid"), node])?;
            Some((around, node)).filter(|_| header.exists && !node.str().is_empty())
        };
        let Some((text, node)) = self.saved_format.and_then(|_| own()) else { return self.pod(header) };
        if let (Some(last), held) = &self.last_replica
            && *held == text
        {
            let last = last.clone();
            return Pod { name: header.name.into(), node: self.optional_text(node), ..last };
        }
        let pod = self.pod(header);
        for (held, part) in self.last_replica.1.iter_mut().zip(text) {
            part.clone_into(held);
        }
        self.last_replica.0 = pod.owner().map(|_| pod.clone());
        pod
    }
}
