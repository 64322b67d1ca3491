//! Why does a pod go there, or why nowhere?

use super::Cluster;
use crate::control::{self, PlaceOptions, Placement, Status};
use crate::error::{Error, Result};
use crate::input::likely;
use crate::model::{Key, Pod, names};
use crate::plan::fixes::fixes;
use crate::report::explain::Explained;
use crate::report::{self, Report};
use crate::schedule::Placer;

const MOST_FIXES: usize = 6;

impl Cluster {
    /// Places the cluster, and tells how each node judged `pod` (`NAMESPACE/NAME`) at its last attempt.
    ///
    /// A pod that was running already is judged as if it were placed again. The report has the tables `nodes`,
    /// `victims` and `fixes`. It is ok if the pod ends on a node.
    pub fn explain(&self, pod: &str) -> Result<Report> {
        self.world.require_nodes()?;
        let key = match pod.split_once('/') {
            Some((namespace, name)) => Key { namespace: namespace.into(), name: name.into() },
            None => Key { namespace: names::DEFAULT_NAMESPACE, name: pod.into() },
        };
        let options = PlaceOptions { explain: Some(key.clone()), ..PlaceOptions::default() };
        let placement = control::place(self.world.clone(), &options, &self.runtime)?;
        Ok(self.finish(report::explain::report(self.explained(placement, &key)?)))
    }

    fn explained(&self, placement: Placement, key: &Key) -> Result<Explained> {
        let snapshot = &placement.world.snapshot;
        let is_it = |pod: &Pod| *pod.namespace() == key.namespace && pod.name == *key.name;
        // A StatefulSet's rollout removes a pod and creates another of the same name.
        let records = placement.pods.iter().filter(|record| is_it(record.pod(snapshot)));
        let (pod, record, explanation) = match records.max_by_key(|record| record.status != Status::Removed) {
            Some(record) => (record.pod(snapshot).clone(), Some(record.clone()), placement.explanation),
            None => {
                let id = snapshot.find_pod(&key.namespace, &key.name).ok_or_else(|| no_such_pod(&placement, key))?;
                let mut placer = Placer::new(snapshot.clone(), &self.runtime);
                let again = Pod { node: None, ..placer.remove_pod(id) };
                let explanation = again.is_active().then(|| placer.explain(&again));
                placer.check_policy()?;
                (snapshot.pod(id).clone(), None, explanation)
            }
        };
        let is_unschedulable = record.as_ref().is_some_and(|record| record.status == Status::Unschedulable);
        let fixes =
            is_unschedulable.then(|| fixes(&mut Placer::new(snapshot.clone(), &self.runtime), &pod, MOST_FIXES));
        Ok(Explained {
            world: placement.world,
            pod,
            record,
            explanation: explanation.unwrap_or_default(),
            fixes: fixes.unwrap_or_default(),
        })
    }
}

fn no_such_pod(placement: &Placement, key: &Key) -> Error {
    let snapshot = &placement.world.snapshot;
    let pods = || placement.pods.iter().map(|record| record.pod(snapshot)).chain(snapshot.pods().map(|(_, pod)| pod));
    let neighbours = || pods().filter(|pod| *pod.namespace() == key.namespace);
    let misspelt = || {
        let name = likely(&key.name, neighbours().map(|pod| pod.name.as_str()))?;
        neighbours().find(|pod| pod.name == name)
    };
    let meant = (pods().find(|pod| pod.name == *key.name))
        .or_else(|| neighbours().find(|pod| pod.name.starts_with(&*key.name)))
        .or_else(misspelt);
    let hint = meant.map(|pod| format!("; did you mean {}?", pod.key())).unwrap_or_default();
    Error::usage(format!("no pod {}/{}{hint}", key.namespace, key.name))
}
