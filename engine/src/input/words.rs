//! How manifests spell the values of each enumeration, for reading and writing alike.

use crate::model::*;

pub type Words<T> = &'static [(&'static str, T)];

pub const EFFECTS: Words<Effect> = &[
    ("NoSchedule", Effect::NoSchedule),
    ("PreferNoSchedule", Effect::PreferNoSchedule),
    ("NoExecute", Effect::NoExecute),
];

/// The first four select pods too.
pub const OPERATORS: Words<Operator> = &[
    ("In", Operator::In),
    ("NotIn", Operator::NotIn),
    ("Exists", Operator::Exists),
    ("DoesNotExist", Operator::DoesNotExist),
    ("Gt", Operator::Gt),
    ("Lt", Operator::Lt),
];

pub const TOLERATION_OPERATORS: Words<TolerationOperator> = &[
    ("Equal", TolerationOperator::Equal),
    ("Exists", TolerationOperator::Exists),
    ("Gt", TolerationOperator::Gt),
    ("Lt", TolerationOperator::Lt),
];

pub const PHASES: Words<Phase> = &[
    ("Pending", Phase::Pending),
    ("Running", Phase::Running),
    ("Succeeded", Phase::Succeeded),
    ("Failed", Phase::Failed),
    ("Unknown", Phase::Unknown),
];

pub const PROTOCOLS: Words<Protocol> = &[("TCP", Protocol::Tcp), ("UDP", Protocol::Udp), ("SCTP", Protocol::Sctp)];

pub const PREEMPTION_POLICIES: Words<PreemptionPolicy> =
    &[("PreemptLowerPriority", PreemptionPolicy::PreemptLowerPriority), ("Never", PreemptionPolicy::Never)];

pub const RESTART_POLICIES: Words<RestartPolicy> =
    &[("Always", RestartPolicy::Always), ("OnFailure", RestartPolicy::OnFailure), ("Never", RestartPolicy::Never)];

pub const FAILURE_ACTIONS: Words<FailureAction> = &[
    ("Count", FailureAction::Count),
    ("Ignore", FailureAction::Ignore),
    ("FailIndex", FailureAction::FailIndex),
    ("FailJob", FailureAction::FailJob),
];

pub const EXIT_CODE_OPERATORS: Words<bool> = &[("In", true), ("NotIn", false)];

pub const WHEN_UNSATISFIABLE: Words<bool> = &[("DoNotSchedule", true), ("ScheduleAnyway", false)];

pub const NODE_POLICIES: Words<bool> = &[("Honor", true), ("Ignore", false)];

pub const LIMIT_SUBJECTS: Words<LimitSubject> = &[
    ("Container", LimitSubject::Container),
    ("Pod", LimitSubject::Pod),
    ("PersistentVolumeClaim", LimitSubject::PersistentVolumeClaim),
];

pub const ACCESS_MODES: Words<AccessMode> = &[
    ("ReadWriteOnce", AccessMode::ReadWriteOnce),
    ("ReadOnlyMany", AccessMode::ReadOnlyMany),
    ("ReadWriteMany", AccessMode::ReadWriteMany),
    ("ReadWriteOncePod", AccessMode::ReadWriteOncePod),
];

pub const VOLUME_MODES: Words<bool> = &[("Block", true), ("Filesystem", false)];

pub const CLAIM_ORIGINS: Words<ClaimOrigin> =
    &[("live", ClaimOrigin::Live), ("written", ClaimOrigin::Written), ("generated", ClaimOrigin::Generated)];

/// Each in-tree disk's field, and the field in it that names the disk.
pub const DISKS: [(&str, DiskKind, &str); 6] = [
    ("gcePersistentDisk", DiskKind::GcePersistentDisk, "pdName"),
    ("awsElasticBlockStore", DiskKind::AwsElasticBlockStore, "volumeID"),
    ("azureDisk", DiskKind::AzureDisk, "diskURI"),
    ("cinder", DiskKind::Cinder, "volumeID"),
    ("iscsi", DiskKind::Iscsi, "iqn"),
    ("rbd", DiskKind::Rbd, "image"),
];

pub const SIGNALS: Words<Signal> = &[
    ("memory.available", Signal::MemoryAvailable),
    ("nodefs.available", Signal::NodefsAvailable),
    ("nodefs.inodesFree", Signal::NodefsInodesFree),
    ("imagefs.available", Signal::ImagefsAvailable),
    ("imagefs.inodesFree", Signal::ImagefsInodesFree),
    ("pid.available", Signal::PidAvailable),
];

pub const POLICY_SELECTS: Words<PolicySelect> =
    &[("Max", PolicySelect::Max), ("Min", PolicySelect::Min), ("Disabled", PolicySelect::Disabled)];

pub const POLICY_TYPES: Words<bool> = &[("Percent", true), ("Pods", false)];

/// The second is the first's name before Karpenter 1.0.
pub const CONSOLIDATION_POLICIES: Words<ConsolidationPolicy> = &[
    ("WhenEmptyOrUnderutilized", ConsolidationPolicy::WhenEmptyOrUnderutilized),
    ("WhenUnderutilized", ConsolidationPolicy::WhenEmptyOrUnderutilized),
    ("WhenEmpty", ConsolidationPolicy::WhenEmpty),
    ("Balanced", ConsolidationPolicy::Balanced),
];

pub const DISRUPTION_REASONS: Words<DisruptionReason> = &[
    ("Empty", DisruptionReason::Empty),
    ("Drifted", DisruptionReason::Drifted),
    ("Underutilized", DisruptionReason::Underutilized),
];

pub const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
pub const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

pub fn word_for<T: PartialEq>(words: Words<T>, meaning: T) -> &'static str {
    words.iter().find(|(_, held)| *held == meaning).map_or("", |(word, _)| word)
}

/// The version of the format that `--save` writes.
pub const SAVED_FORMAT: u32 = 2;
/// The first format states no version, and is known by its first line.
pub const FIRST_FORMAT_OPENING: &str = r#"{"apiVersion": "v1", "kind": "List", "items": ["#;
/// The `apiVersion` of the kinds that only a saved file has.
pub const OWN_VERSION: &str = "podfit/v1";

pub const HELM_ACTIONS: Words<HelmAction> = &[("install", HelmAction::Install), ("upgrade", HelmAction::Upgrade)];
