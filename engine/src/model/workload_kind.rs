//! The built-in kinds of workload, in one table from which every list of them follows.

use arcstr::literal;

use super::Text;

macro_rules! kinds {
    ($($kind:ident: $api_version:literal, $resource:literal, $short_name:expr, scales: $has_scale:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum WorkloadKind {
            $($kind,)*
        }

        impl WorkloadKind {
            pub const ALL: [Self; [$(stringify!($kind)),*].len()] = [$(Self::$kind),*];

            pub fn from_name(name: &str) -> Option<Self> {
                match name {
                    $(stringify!($kind) => Some(Self::$kind),)*
                    _ => None,
                }
            }

            pub fn name(self) -> Text {
                match self { $(Self::$kind => literal!(stringify!($kind)),)* }
            }

            pub fn as_str(self) -> &'static str {
                match self { $(Self::$kind => stringify!($kind),)* }
            }

            pub fn api_version(self) -> Text {
                match self { $(Self::$kind => literal!($api_version),)* }
            }

            /// With its group, as quotas name it.
            pub fn resource(self) -> &'static str {
                match self { $(Self::$kind => $resource,)* }
            }

            /// As kubectl takes it.
            pub fn short_name(self) -> Option<&'static str> {
                match self { $(Self::$kind => $short_name,)* }
            }

            /// Whether it has `replicas` for kubectl, an autoscaler, a budget or `--scale` to act on.
            pub fn has_scale(self) -> bool {
                match self { $(Self::$kind => $has_scale,)* }
            }
        }
    };
}

kinds! {
    Deployment: "apps/v1", "deployments.apps", Some("deploy"), scales: true;
    ReplicaSet: "apps/v1", "replicasets.apps", Some("rs"), scales: true;
    ReplicationController: "v1", "replicationcontrollers", Some("rc"), scales: true;
    StatefulSet: "apps/v1", "statefulsets.apps", Some("sts"), scales: true;
    DaemonSet: "apps/v1", "daemonsets.apps", Some("ds"), scales: false;
    Job: "batch/v1", "jobs.batch", None, scales: false;
    CronJob: "batch/v1", "cronjobs.batch", Some("cj"), scales: false;
}

impl WorkloadKind {
    pub fn group(self) -> &'static str {
        self.resource().split_once('.').unwrap_or_default().1
    }
}
