//! What the first sync of a new Deployment makes, worked out on another thread while those before it are synced.

use std::sync::Arc;

use super::deployment;
use super::reconciler::{FirstSet, owned_template};
use crate::admission::{Admission, Mode};
use crate::cluster::Snapshot;
use crate::control::owners::replicas_of;
use crate::model::{Injection, Workload, WorkloadDetails};

pub struct Lookahead {
    policies: Snapshot,
    admission: Admission,
}

impl Lookahead {
    /// So many workloads are taken at a time. Tests are small, and must look ahead too.
    pub const WINDOW: usize = if cfg!(debug_assertions) { 2 } else { 256 };

    /// `None` where admitting a pod takes more than the policies.
    pub fn new(snapshot: &Snapshot) -> Option<Self> {
        (snapshot.count::<Injection>() == 0)
            .then(|| Self { policies: snapshot.policies(), admission: Admission::new() })
    }

    /// Whether its first sync is likely to make a ReplicaSet and pods.
    pub fn is_for(workload: &Workload) -> bool {
        let starts = matches!(&workload.details, WorkloadDetails::Deployment(it) if !it.paused);
        starts && !workload.exists && workload.replicas != Some(0)
    }

    pub fn first_set(&mut self, deployment: &Arc<Workload>) -> FirstSet {
        let stays =
            deployment.owner.is_none() && replicas_of(&self.policies, deployment) == deployment.replicas.unwrap_or(1);
        let set = Arc::new(deployment::new_set(deployment, 0));
        let admitted = self.admission.template(&self.policies, &owned_template(&set, []), Mode::New).ok();
        FirstSet {
            as_written: stays.then(|| deployment.clone()),
            set: Some(set),
            admitted,
            warnings: self.admission.take_warnings(),
        }
    }
}
