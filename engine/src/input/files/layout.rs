//! Where the tools that dump a cluster put its objects, and what they leave out.
//!
//! A pattern is a path from the dump's top folder. In each name, `|` separates alternatives. One may start with `*`
//! for any text, or with `%` for the name of the folder that it is in.

use Holds::{Items, Nothing, Objects};

use crate::error::Warnings;

/// An API version and a kind.
pub type Kind = (&'static str, &'static str);

#[derive(Clone, Copy, PartialEq)]
pub enum Holds {
    /// Objects that say what they are.
    Objects,
    /// Objects that are of this kind, unless they say otherwise.
    Items(&'static str, &'static str),
    /// Nothing that bears on placement.
    Nothing,
}

pub struct Layout {
    title: &'static str,
    lacks: &'static str,
    /// A file at one of these gives the layout away. People's own folders must not be taken for one.
    markers: &'static [&'static str],
    /// The first that matches decides.
    paths: &'static [(&'static str, Holds)],
    /// What the other files hold.
    rest: Holds,
}

/// Where two have one top folder, the first wins: an Insights archive may have must-gather's folders too.
pub static LAYOUTS: [&Layout; 5] = [&INSIGHTS, &SUPPORT_BUNDLE, &MUST_GATHER, &VELERO, &CLUSTER_INFO];

static INSIGHTS: Layout = Layout {
    title: "an OpenShift Insights archive",
    lacks: "workloads and most pods, so its nodes look emptier than they are. \
            Regions, and the values of node labels other than Kubernetes' and OpenShift's own, are hidden",
    markers: &["config/node/*.json"],
    paths: &[
        ("config/node/*.json", Items("v1", "Node")),
        ("config/pod/*/*.json", Items("v1", "Pod")),
        ("config/persistentvolumes/*.json", Items("v1", "PersistentVolume")),
        ("config/storage/storageclasses/*.json", Items("storage.k8s.io/v1", "StorageClass")),
        ("config/pdbs/*/*.json", Items("policy/v1", "PodDisruptionBudget")),
        ("config/schedulers/cluster.json", Items("config.openshift.io/v1", "Scheduler")),
    ],
    rest: Nothing,
};

static SUPPORT_BUNDLE: Layout = Layout {
    title: "a troubleshoot.sh support bundle",
    lacks: "autoscalers, CSINodes, RuntimeClasses, ControllerRevisions and any namespace that it was not asked for. \
            Its custom resources are not read, and any text in it may be hidden",
    markers: &["cluster-resources/nodes.json|nodes-errors.json|namespaces.json", "cluster-resources/pods/*.json"],
    paths: &[
        ("cluster-resources/nodes.json", Items("v1", "Node")),
        ("cluster-resources/namespaces.json", Items("v1", "Namespace")),
        ("cluster-resources/pvs.json", Items("v1", "PersistentVolume")),
        ("cluster-resources/storage-classes.json", Items("storage.k8s.io/v1", "StorageClass")),
        ("cluster-resources/priorityclasses.json", Items("scheduling.k8s.io/v1", "PriorityClass")),
        ("cluster-resources/volumeattachments.json", Items("storage.k8s.io/v1", "VolumeAttachment")),
        ("cluster-resources/pods/*.json", Items("v1", "Pod")),
        ("cluster-resources/deployments/*.json", Items("apps/v1", "Deployment")),
        ("cluster-resources/replicasets/*.json", Items("apps/v1", "ReplicaSet")),
        ("cluster-resources/statefulsets/*.json", Items("apps/v1", "StatefulSet")),
        ("cluster-resources/daemonsets/*.json", Items("apps/v1", "DaemonSet")),
        ("cluster-resources/jobs/*.json", Items("batch/v1", "Job")),
        ("cluster-resources/cronjobs/*.json", Items("batch/v1", "CronJob")),
        ("cluster-resources/services/*.json", Items("v1", "Service")),
        ("cluster-resources/pvcs/*.json", Items("v1", "PersistentVolumeClaim")),
        ("cluster-resources/limitranges/*.json", Items("v1", "LimitRange")),
        ("cluster-resources/resource-quota/*.json", Items("v1", "ResourceQuota")),
        ("cluster-resources/pod-disruption-budgets/*.json", Items("policy/v1", "PodDisruptionBudget")),
    ],
    rest: Nothing,
};

/// Its Secrets have had their values replaced.
static MUST_GATHER: Layout = Layout {
    title: "an OpenShift must-gather",
    lacks: "the namespaces that it did not gather, which are usually the users' own, \
            so its nodes may look emptier than they are",
    markers: &[
        "cluster-scoped-resources/core|*.io/*.yaml",
        "cluster-scoped-resources/core|*.io/*/*.yaml",
        "namespaces/*/core/pods.yaml",
    ],
    paths: &[
        ("cluster-scoped-resources/apiextensions.k8s.io|rbac.authorization.k8s.io/*/*", Nothing),
        ("cluster-scoped-resources/core/nodes/*.yaml", Items("v1", "Node")),
        ("cluster-scoped-resources/*/*.yaml", Objects),
        ("cluster-scoped-resources/*/*/*.yaml", Objects),
        ("namespaces/*/%.yaml", Items("v1", "Namespace")),
        ("namespaces/*/pods/*/%.yaml", Items("v1", "Pod")),
        ("namespaces/*/pods/*", Nothing),
        ("namespaces/*/pods/*/*", Nothing),
        ("namespaces/*/core/configmaps.yaml|endpoints.yaml|events.yaml|secrets.yaml", Nothing),
        ("namespaces/*/core/configmaps|endpoints|events|secrets/*", Nothing),
        ("namespaces/*/*/*.yaml", Objects),
        ("namespaces/*/*/*/*.yaml", Objects),
    ],
    rest: Nothing,
};

/// Each object is there again one folder deeper, under its API version.
static VELERO: Layout = Layout {
    title: "a Velero backup",
    lacks: "the namespaces and kinds that it was not asked for, so its nodes may be missing or look emptier than they are",
    markers: &["resources/nodes|namespaces/cluster/*.json", "resources/pods|*.apps|*.batch/namespaces/*/*.json"],
    paths: &[
        ("resources/customresourcedefinitions.apiextensions.k8s.io/cluster/*", Nothing),
        ("resources/configmaps|endpoints|events|events.events.k8s.io/namespaces/*/*", Nothing),
        ("resources/*/cluster/*.json", Objects),
        ("resources/*/namespaces/*/*.json", Objects),
    ],
    rest: Nothing,
};

/// As `--output-directory` leaves it. Its logs are not named as manifests are.
pub static CLUSTER_INFO: Layout = Layout {
    title: "from `kubectl cluster-info dump`",
    lacks: "StatefulSets, Jobs, volumes, budgets, quotas, classes and autoscalers. \
            Without --all-namespaces it has the pods of only two namespaces, and the others' room looks free",
    markers: &["*/replication-controllers.json|replication-controllers.yaml"],
    paths: &[("*/events.json|events.yaml", Nothing)],
    rest: Objects,
};

impl Layout {
    /// How many of the names in a file's path lead to the dump's top folder, if the file is a marker.
    pub fn top(&self, path: &[&str]) -> Option<usize> {
        self.markers.iter().find_map(|marker| {
            path.len().checked_sub(marker.split('/').count()).filter(|top| matches(marker, &path[*top..]))
        })
    }

    /// `path` starts in the dump's top folder.
    pub fn holds(&self, path: &[&str]) -> Holds {
        self.paths.iter().find(|(pattern, _)| matches(pattern, path)).map_or(self.rest, |(_, holds)| *holds)
    }

    /// The kind of which a support bundle says, in the file at `path`, that it could not list it.
    pub fn failure(&self, path: &[&str]) -> Option<&'static str> {
        let [folder, file] = *path else { return None };
        let listing = file.strip_suffix("-errors.json")?;
        let whole = format!("{listing}.json");
        [self.holds(&[folder, &whole]), self.holds(&[folder, listing, ".json"])].into_iter().find_map(|holds| {
            let Items(_, kind) = holds else { return None };
            Some(kind)
        })
    }

    pub fn warn(&self, name: &str, warnings: &mut Warnings) {
        warnings.raise("partial-dump", name, || format!("{name} is {}, which lacks {}", self.title, self.lacks));
    }
}

fn matches(pattern: &str, path: &[&str]) -> bool {
    let fits = |form: &str, at: usize| match form.split_at_checked(1) {
        Some(("*", ending)) => path[at].ends_with(ending),
        Some(("%", ending)) => path[at].strip_suffix(ending) == Some(path[at - 1]),
        _ => path[at] == form,
    };
    let mut names = pattern.split('/');
    (0..path.len()).all(|at| names.next().is_some_and(|name| name.split('|').any(|form| fits(form, at))))
        && names.next().is_none()
}
