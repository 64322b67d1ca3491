//! Each plugin's arguments.

use crate::input::decode::values::only;
use crate::input::decode::{Decoder, Header};
use crate::input::syntax::Value;
use crate::model::{FitArgs, Profile, Strategy, Text};

impl Decoder<'_> {
    pub(super) fn arguments(&mut self, header: &Header, list: Value, profile: &mut Profile) {
        let mut seen = ahash::AHashSet::new();
        for item in list.items() {
            only(item, &["name", "args"]);
            let (name, args) = (item.get("name").required().str(), item.get("args"));
            if !seen.insert(name) {
                item.get("name").fail("an earlier entry configures this plugin");
            }
            let takes = |fields: &[&str]| only(args, &[fields, &["apiVersion", "kind"]].concat());
            match name {
                "NodeResourcesFit" => {
                    takes(&["scoringStrategy", "ignoredResources", "ignoredResourceGroups"]);
                    profile.fit = self.fit(args);
                }
                "NodeResourcesBalancedAllocation" => {
                    takes(&["resources"]);
                    profile.balanced_resources =
                        self.weighted(args.get("resources"), 1).into_iter().map(|(name, _)| name).collect();
                }
                "PodTopologySpread" => {
                    takes(&["defaultingType", "defaultConstraints"]);
                    self.default_spread(args, profile);
                }
                "InterPodAffinity" => {
                    takes(&["hardPodAffinityWeight", "softPodAffinityWeight", "ignorePreferredTermsOfExistingPods"]);
                    self.pod_affinity(header, args, profile);
                }
                "NodeAffinity" => {
                    takes(&["addedAffinity"]);
                    let added = self.node_affinity(args.get("addedAffinity"));
                    let terms = added.required.iter().flatten().chain(added.preferred.iter().map(|it| &it.term));
                    self.insist(args.get("addedAffinity"), terms.flat_map(|term| &term.expressions));
                    args.get("addedAffinity")
                        .get(crate::input::words::PREFERRED)
                        .items()
                        .for_each(|it| _ = it.get("weight").count());
                    profile.added_affinity = added;
                }
                "DefaultPreemption" => {
                    takes(&["minCandidateNodesPercentage", "minCandidateNodesAbsolute"]);
                    let share = args.get("minCandidateNodesPercentage").int_in(0, 100);
                    if (share, args.get("minCandidateNodesAbsolute").count()) == (Some(0), Some(0)) {
                        args.fail("minCandidateNodesPercentage and minCandidateNodesAbsolute cannot both be 0");
                    }
                }
                "VolumeBinding" => {
                    takes(&["bindTimeoutSeconds", "shape"]);
                    profile.volume_shape = args.get("shape").present().map(shape);
                }
                "DynamicResources" => takes(&["filterTimeout", "bindingTimeout"]),
                // kube-scheduler passes over the arguments of a plugin that it does not run.
                _ => self.warn(header, item, "unknown-plugin", name, || {
                    format!("no plugin {name:.64} takes arguments, so these are passed over")
                }),
            }
        }
    }

    fn fit(&mut self, args: Value) -> FitArgs {
        let (scoring, groups) = (args.get("scoringStrategy"), args.get("ignoredResourceGroups"));
        only(scoring, &["type", "resources", "requestedToCapacityRatio"]);
        if let Some(group) = groups.items().find(|group| group.str().contains('/')) {
            group.fail("a resource group's name cannot contain '/'");
        }
        let kinds = ["LeastAllocated", "MostAllocated", "RequestedToCapacityRatio"].map(|kind| (kind, kind));
        let strategy = match scoring.present().and_then(|scoring| scoring.get("type").required().word(&kinds)) {
            Some("MostAllocated") => Strategy::MostAllocated,
            Some("RequestedToCapacityRatio") => {
                let ratio = scoring.get("requestedToCapacityRatio");
                only(ratio, &["shape"]);
                Strategy::RequestedToCapacityRatio(shape(ratio.get("shape")))
            }
            _ => Strategy::LeastAllocated,
        };
        FitArgs {
            strategy,
            resources: self.weighted(scoring.get("resources"), 100),
            ignored_resources: self.texts(args.get("ignoredResources")),
            ignored_groups: self.texts(groups),
        }
    }

    /// Resources with weights up to `most`. None at all stands for cpu and memory.
    fn weighted(&mut self, list: Value, most: i64) -> Vec<(Text, i64)> {
        let mut resources = Vec::<(Text, i64)>::new();
        for item in list.items() {
            only(item, &["name", "weight"]);
            let name = self.text(item.get("name").required());
            if most == 1 && resources.iter().any(|(held, _)| *held == name) {
                item.get("name").fail("this resource is listed twice");
            }
            resources.push((name, item.get("weight").int_in(0, most).unwrap_or(1).max(1)));
        }
        if resources.is_empty() { FitArgs::default().resources } else { resources }
    }

    fn default_spread(&mut self, args: Value, profile: &mut Profile) {
        let list = args.get("defaultConstraints");
        let constraints = self.spread(list);
        self.insist(list, []);
        for (index, (item, constraint)) in list.items().zip(&constraints).enumerate() {
            item.get("maxSkew").required().int_in(1, i32::MAX.into());
            item.get("topologyKey").required();
            if constraint.selector.is_some() {
                item.get("labelSelector")
                    .fail("a default constraint takes its selector from the pod's Services and controller");
            } else if constraints[..index]
                .iter()
                .any(|it| (&it.topology_key, it.hard) == (&constraint.topology_key, constraint.hard))
            {
                item.fail("an earlier constraint has this topologyKey and whenUnsatisfiable");
            }
        }
        if args.get("defaultingType").word(&[("System", false), ("List", true)]) == Some(true) {
            profile.default_spread = Some(constraints.to_vec());
        } else if !constraints.is_empty() {
            args.get("defaultingType").fail("must be List when there are defaultConstraints");
        }
    }

    fn pod_affinity(&mut self, header: &Header, args: Value, profile: &mut Profile) {
        let soft = args.get("softPodAffinityWeight");
        profile.hard_pod_affinity_weight = args.get("hardPodAffinityWeight").int_in(0, 100).unwrap_or(1);
        profile.soft_pod_affinity_weight = soft.int_in(0, 100).unwrap_or(1);
        profile.ignore_preferred_terms_of_existing_pods = args.get("ignorePreferredTermsOfExistingPods").flag();
        if soft.is_present() {
            self.warn(header, soft, "soft-pod-affinity-weight", "", || {
                "podfit applies softPodAffinityWeight, but a real kube-scheduler would not start with it".into()
            });
        }
    }
}

fn shape(list: Value) -> Vec<(i64, i64)> {
    let point = |item: Value| {
        only(item, &["utilization", "score"]);
        (item.get("utilization").int_in(0, 100).unwrap_or(0), item.get("score").int_in(0, 10).unwrap_or(0))
    };
    let points: Vec<_> = list.items().map(point).collect();
    if points.is_empty() || !points.is_sorted_by(|one, next| one.0 < next.0) {
        list.fail("expected at least one point, in order of strictly rising utilization");
    }
    points
}
