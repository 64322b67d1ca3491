//! Scheduler profiles, and the other objects that steer rules: namespaces, Services and budgets.

use super::Feature::*;
use super::*;

impl Generator {
    pub(super) fn policies(&self) -> Vec<Object> {
        let policies = [Profiles, WideWeights, Namespaces, Namespaces, Owners, Owners, Budgets, Budgets, Budgets];
        policies.into_iter().filter_map(|feature| self.policy(feature)).collect()
    }

    /// One that is new, or that replaces an earlier one.
    pub fn any_policy(&self) -> Option<Object> {
        self.policy(self.pick(&[Profiles, Namespaces, Owners, Budgets]))
    }

    pub fn any_service(&self) -> Key {
        Key::new(&self.any_namespace(), &self.text(&["front", "back"]))
    }

    fn policy(&self, feature: Feature) -> Option<Object> {
        self.has(feature).then(|| match feature {
            Namespaces => {
                let name = self.text(&NAMESPACES);
                let labels = [(names::NAMESPACE_NAME, name.clone()), label("team", self.text(&["red", "blue"]))];
                Object::Namespace(Namespace { name, labels: labels.into_iter().collect(), ..Default::default() }.into())
            }
            Owners => {
                let Key { namespace, name } = self.any_service();
                let selector = self.subset(50, [label("tier", self.text(&TIERS)), label("app", self.any_app())]);
                Object::Service(Service { namespace, name, selector: selector.into_iter().collect() }.into())
            }
            Budgets => Object::Budget(self.budget().into()),
            _ => {
                let second = self.chance(80).then(|| self.profile(SECOND_SCHEDULER.into()));
                let profiles = [self.profile(names::DEFAULT_SCHEDULER)].into_iter().chain(second);
                Object::SchedulerConfig(SchedulerConfig { profiles: profiles.map(Into::into).collect() }.into())
            }
        })
    }

    fn budget(&self) -> Budget {
        Budget {
            namespace: self.any_namespace(),
            name: self.text(&["one", "two", "three"]),
            selector: self.pod_selector(&app_name(self.below(4)), false),
            min_available: Some(Portion::Count(1)),
            max_unavailable: None,
            always_evicts_unhealthy: false,
            disruptions_allowed: Some(self.pick(&[0, 0, 1, 2])),
            expected_pods: None,
            sync_failed: false,
            disrupted_pods: self
                .several(0..=2, || arcstr::format!("{}-{}", app_name(self.below(4)), self.below(3)))
                .into(),
        }
    }

    fn profile(&self, scheduler_name: Text) -> Profile {
        let mut profile = Profile { scheduler_name, ..Profile::default() };
        if self.has(WideWeights) {
            profile.scores.iter_mut().for_each(|(_, weight)| *weight = self.pick(&[1, 3, 100, 700, i32::MAX.into()]));
            (profile.hard_pod_affinity_weight, profile.soft_pod_affinity_weight) = (100, self.pick(&[1, 100]));
        }
        if self.has(Profiles) {
            self.vary_plugins(&mut profile);
            self.vary_arguments(&mut profile);
        }
        profile
    }

    fn vary_plugins(&self, profile: &mut Profile) {
        use Plugin::*;
        profile.scores.retain(|_| self.chance(88));
        profile.scores.iter_mut().for_each(|(_, weight)| *weight = self.pick(&[*weight, *weight, 1, 5]));
        let optional = [NodeUnschedulable, TaintToleration, NodeAffinity, NodePorts, NodeResourcesFit];
        for plugin in self.subset(6, optional.into_iter().chain([PodTopologySpread, InterPodAffinity])) {
            profile.filters.retain(|held| *held != plugin);
            if self.chance(50) {
                profile.pre_filters.retain(|held| *held != plugin);
            }
        }
        if self.chance(30) {
            self.shuffle(&mut profile.filters);
        }
        (profile.preempts, profile.honors_gates) = (self.chance(90), self.chance(80));
    }

    fn vary_arguments(&self, profile: &mut Profile) {
        let resources = || self.subset(60, ["cpu", "memory", "ephemeral-storage", GPU, HUGEPAGES].map(Text::from));
        let shape = self.subset(50, [0, 20, 55, 90]).into_iter().chain([self.pick(&[95, 100])]);
        let shape = Strategy::RequestedToCapacityRatio(shape.map(|x| (x, self.below(11) as i64)).collect());
        profile.fit.strategy = self.pick(&[Strategy::LeastAllocated, Strategy::MostAllocated, shape]);
        if let Some(names) = Some(resources()).filter(|names| !names.is_empty() && self.chance(50)) {
            profile.fit.resources = names.into_iter().map(|name| (name, self.pick(&[1, 2, 3, 100]))).collect();
        }
        if let Some(names) = Some(resources()).filter(|names| !names.is_empty() && self.chance(40)) {
            profile.balanced_resources = names;
        }
        profile.volume_shape = self.uses(Versions, 30).then(|| vec![(0, 0), (100, 10)]);
        profile.fit.ignored_resources = self.subset(10, [GPU.into(), HUGEPAGES.into()]);
        profile.fit.ignored_groups = self.subset(10, ["example.com".into()]);
        if self.chance(30) {
            let keys = self.subset(60, [names::HOSTNAME, names::ZONE, "rack".into()]).into_iter();
            profile.default_spread = Some(keys.map(|key| self.constraint(key, self.uses(Dependencies, 40))).collect());
        }
        if self.chance(40) {
            profile.hard_pod_affinity_weight = self.pick(&[0, 10, 100]);
            profile.soft_pod_affinity_weight = self.pick(&[0, 1, 1, 3]);
        }
        profile.ignore_preferred_terms_of_existing_pods = self.chance(20);
        if self.chance(40) {
            profile.added_affinity = self.node_affinity();
        }
    }
}
