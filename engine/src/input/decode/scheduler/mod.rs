//! A KubeSchedulerConfiguration, read as strictly as kube-scheduler reads it.

mod arguments;
mod plugins;

use std::sync::Arc;

use super::values::only;
use super::{Decoder, Header};
use crate::model::{Profile, SchedulerConfig, names};

const FIELDS: [&str; 14] = [
    "apiVersion",
    "kind",
    "metadata",
    "parallelism",
    "leaderElection",
    "clientConnection",
    "enableProfiling",
    "enableContentionProfiling",
    "percentageOfNodesToScore",
    "podInitialBackoffSeconds",
    "podMaxBackoffSeconds",
    "profiles",
    "extenders",
    "delayCacheUntilActive",
];

impl Decoder<'_> {
    pub(super) fn scheduler_config(&mut self, header: &Header) -> SchedulerConfig {
        let (object, mut profiles) = (header.object, Vec::<Arc<Profile>>::new());
        only(object, &FIELDS);
        let percentage = object.get("percentageOfNodesToScore").int_in(0, 100);
        if let Some(extender) = object.get("extenders").items().next() {
            self.warn(header, extender, "extender", "", || {
                "extenders are not called, so they filter and score nothing".into()
            });
        }
        let written = object.get("profiles");
        for item in written.items() {
            only(item, &["schedulerName", "percentageOfNodesToScore", "plugins", "pluginConfig"]);
            let percentage_of_nodes_to_score = item.get("percentageOfNodesToScore").int_in(0, 100).or(percentage);
            let name = item.get("schedulerName");
            if written.items().nth(1).is_some() {
                name.required();
            }
            let scheduler_name = self.optional_text(name).unwrap_or(names::DEFAULT_SCHEDULER);
            if profiles.iter().any(|profile| profile.scheduler_name == scheduler_name) {
                name.fail("an earlier profile has this name");
            }
            let mut profile = Profile { scheduler_name, percentage_of_nodes_to_score, ..Profile::default() };
            plugins::resolve(item.get("plugins"), &mut profile);
            self.arguments(header, item.get("pluginConfig"), &mut profile);
            profiles.push(Arc::new(profile));
        }
        if profiles.is_empty() {
            profiles.push(Arc::new(Profile { percentage_of_nodes_to_score: percentage, ..Profile::default() }));
        }
        SchedulerConfig { profiles }
    }
}
