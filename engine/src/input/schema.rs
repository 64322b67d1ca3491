//! What the API server knows of each field: its default, how it is merged, and whether its value may be shown.
//!
//! A field that is not listed has no default, counts even when it is an empty map, and is replaced whole if it is a list.

/// Describes a value, or each item of it if it is a list.
#[derive(Clone, Copy)]
pub struct Field {
    pub name: &'static str,
    pub form: Form,
    fields: &'static [Field],
    /// A list's merge keys. A three-way merge goes by the first alone.
    pub keys: &'static [&'static str],
    pub strategy: Strategy,
    /// Whether a saved file hides the values in and below it. `None` follows the field above.
    pub is_private: Option<bool>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// It counts even as an empty map. Numbers and booleans compare by value.
    Optional,
    /// Empty is the same as absent.
    Plain,
    /// This value is the same as absent.
    Default(&'static str),
    /// Its default follows from the image that this neighbour names.
    PullPolicy(&'static str),
    /// It stands in for this neighbour where that is absent.
    Alias(&'static str),
    /// Text that compares as it is written.
    Verbatim,
    /// A map of any names to text, where the empty string counts.
    Strings,
    /// An entry of such a map.
    Entry,
    /// A quantity, or a map of any names to them.
    Quantity,
    /// No digest covers it.
    Skipped,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Strategy {
    Merge,
    /// A three-way merge that changes it keeps only the keys that the release gives it.
    RetainKeys,
    /// A server-side apply replaces it whole.
    Atomic,
    /// Every merge replaces it whole.
    Replace,
}

impl Field {
    /// The schema of a whole object.
    pub fn of_kind(kind: &str) -> &'static Self {
        match kind {
            "PodDisruptionBudget" => &BUDGET,
            "PersistentVolumeClaim" => &CLAIM,
            _ => &OBJECT,
        }
    }

    /// The same by the name that its objects have in the API.
    pub fn of_resource(resource: &str) -> &'static Self {
        Self::of_kind(if resource == "poddisruptionbudgets.policy" { "PodDisruptionBudget" } else { "" })
    }

    pub fn get(&self, name: &str) -> &'static Self {
        const OTHERS: [Field; 3] = [field(""), of("", Form::Entry), quantity("")];
        match self.form {
            Form::Strings => &OTHERS[1],
            Form::Quantity => &OTHERS[2],
            _ => self.fields.iter().find(|field| field.name == name).unwrap_or(&OTHERS[0]),
        }
    }

    const fn with(self, fields: &'static [Field]) -> Self {
        Self { fields, ..self }
    }

    const fn keyed(self, keys: &'static [&'static str]) -> Self {
        Self { keys, ..self }
    }

    const fn by(self, strategy: Strategy) -> Self {
        Self { strategy, ..self }
    }

    const fn private(self) -> Self {
        Self { is_private: Some(true), ..self }
    }

    const fn public(self) -> Self {
        Self { is_private: Some(false), ..self }
    }
}

/// `Always` for the tag `latest`, and for an image with neither tag nor digest.
pub fn default_pull_policy(image: &str) -> &'static str {
    let (name, has_digest) = image.split_once('@').map_or((image, false), |(name, _)| (name, true));
    match name.rsplit_once(':').map(|(_, tag)| tag).filter(|tag| !tag.contains('/')) {
        Some("latest") => "Always",
        None if !has_digest && !image.is_empty() => "Always",
        _ => "IfNotPresent",
    }
}

const fn of(name: &'static str, form: Form) -> Field {
    Field { name, form, fields: &[], keys: &[], strategy: Strategy::Merge, is_private: None }
}

const fn field(name: &'static str) -> Field {
    of(name, Form::Optional)
}

const fn plain(name: &'static str) -> Field {
    of(name, Form::Plain)
}

const fn default(name: &'static str, value: &'static str) -> Field {
    of(name, Form::Default(value))
}

const fn verbatim(name: &'static str) -> Field {
    of(name, Form::Verbatim)
}

const fn strings(name: &'static str) -> Field {
    of(name, Form::Strings)
}

const fn quantity(name: &'static str) -> Field {
    of(name, Form::Quantity)
}

const fn skipped(name: &'static str) -> Field {
    of(name, Form::Skipped)
}

const fn selector(name: &'static str) -> Field {
    const FIELDS: &[Field] = &[strings("matchLabels")];
    field(name).with(FIELDS).by(Strategy::Atomic)
}

const READ_ONLY: Field = default("readOnly", "false");
const MODE: Field = default("defaultMode", "420");
const FIELD_REF: Field = field("fieldRef").with(&[default("apiVersion", "v1")]).by(Strategy::Atomic);
const RESOURCE_REF: Field = field("resourceFieldRef").with(&[quantity("divisor")]).by(Strategy::Atomic);
const DOWNWARD_ITEMS: Field = plain("items").with(&[FIELD_REF, RESOURCE_REF]);

const PROBE: &[Field] = &[
    field("httpGet").with(&[default("path", "/"), default("scheme", "HTTP")]),
    field("exec").with(&[verbatim("command")]),
    default("initialDelaySeconds", "0"),
    default("timeoutSeconds", "1"),
    default("periodSeconds", "10"),
    default("successThreshold", "1"),
    default("failureThreshold", "3"),
];

/// The first five of these are those that a pod's digest leaves out.
const CONTAINER: [Field; 21] = [
    verbatim("image").public(),
    plain("resources").with(&[skipped("requests"), skipped("limits"), plain("claims").keyed(&["name"])]).public(),
    of("imagePullPolicy", Form::PullPolicy("image")).public(),
    plain("volumeMounts").keyed(&["mountPath"]).with(&[READ_ONLY]),
    plain("ports")
        .keyed(&["containerPort", "protocol"])
        .with(&[default("protocol", "TCP"), default("hostPort", "0")])
        .public(),
    verbatim("name"),
    plain("env").keyed(&["name"]).with(&[
        verbatim("name"),
        verbatim("value"),
        field("valueFrom").with(&[
            FIELD_REF,
            RESOURCE_REF,
            field("secretKeyRef").by(Strategy::Atomic),
            field("configMapKeyRef").by(Strategy::Atomic),
        ]),
    ]),
    default("terminationMessagePath", "/dev/termination-log"),
    default("terminationMessagePolicy", "File"),
    verbatim("args"),
    verbatim("command"),
    field("securityContext").public(),
    field("livenessProbe").with(PROBE),
    field("readinessProbe").with(PROBE),
    field("startupProbe").with(PROBE),
    field("lifecycle").with(&[field("postStart").with(PROBE), field("preStop").with(PROBE)]),
    field("restartPolicy").public(),
    plain("volumeDevices").keyed(&["devicePath"]),
    default("stdin", "false"),
    default("stdinOnce", "false"),
    default("tty", "false"),
];

/// A pod's containers, less what an update may change, what admission adds, and what is compared as it is.
pub const FIXED_IN_POD: Field = plain("").with(&FIXED_IN_CONTAINER);
const FIXED_IN_CONTAINER: [Field; CONTAINER.len()] = {
    let (mut fields, mut index) = (CONTAINER, 0);
    while index < 5 {
        fields[index].form = Form::Skipped;
        index += 1;
    }
    fields
};

const CLAIM_SPEC: Field = plain("spec").with(&[
    plain("resources").with(&[quantity("requests"), quantity("limits")]),
    default("volumeMode", "Filesystem"),
    of("storageClassName", Form::Entry),
    selector("selector"),
]);

const CLAIM_TEMPLATE: &[Field] = &[METADATA, CLAIM_SPEC, skipped("apiVersion"), skipped("kind"), skipped("status")];

const VOLUME: &[Field] = &[
    verbatim("name"),
    plain("emptyDir").with(&[quantity("sizeLimit")]),
    field("configMap").with(&[MODE]),
    field("secret").with(&[MODE]),
    field("persistentVolumeClaim").with(&[READ_ONLY]),
    field("downwardAPI").with(&[MODE, DOWNWARD_ITEMS]),
    field("projected").with(&[
        MODE,
        plain("sources").with(&[
            field("serviceAccountToken").with(&[default("expirationSeconds", "3600")]),
            field("downwardAPI").with(&[DOWNWARD_ITEMS]),
        ]),
    ]),
    field("ephemeral").with(&[field("volumeClaimTemplate").with(CLAIM_TEMPLATE)]),
    field("image").with(&[of("pullPolicy", Form::PullPolicy("reference"))]),
    field("csi").with(&[strings("volumeAttributes")]).private(),
    field("flexVolume").with(&[READ_ONLY, strings("options")]).private(),
    field("gitRepo").private(),
    field("nfs").with(&[READ_ONLY]),
    field("cephfs").with(&[READ_ONLY]),
    field("cinder").with(&[READ_ONLY]),
    field("azureFile").with(&[READ_ONLY]),
    field("awsElasticBlockStore").with(&[READ_ONLY, default("partition", "0")]),
    field("gcePersistentDisk").with(&[READ_ONLY, default("partition", "0")]),
    field("iscsi").with(&[READ_ONLY, default("iscsiInterface", "default")]),
    field("rbd").with(&[
        READ_ONLY,
        default("pool", "rbd"),
        default("user", "admin"),
        default("keyring", "/etc/ceph/keyring"),
    ]),
    field("azureDisk").with(&[
        READ_ONLY,
        default("cachingMode", "ReadWrite"),
        default("kind", "Shared"),
        default("fsType", "ext4"),
    ]),
];

const POD_TERM: &[Field] = &[selector("labelSelector"), selector("namespaceSelector")];
const POD_TERMS: &[Field] = &[
    plain(super::words::REQUIRED).with(POD_TERM),
    plain(super::words::PREFERRED).with(&[plain("podAffinityTerm").with(POD_TERM)]),
];

const POD_SPEC: &[Field] = &[
    plain("containers").keyed(&["name"]).with(&CONTAINER).private(),
    plain("initContainers").keyed(&["name"]).with(&CONTAINER).private(),
    plain("volumes").keyed(&["name"]).with(VOLUME).by(Strategy::RetainKeys),
    default("restartPolicy", "Always"),
    default("dnsPolicy", "ClusterFirst"),
    default("schedulerName", "default-scheduler"),
    default("terminationGracePeriodSeconds", "30"),
    plain("securityContext"),
    of("serviceAccount", Form::Alias("serviceAccountName")),
    strings("nodeSelector").by(Strategy::Atomic),
    field("affinity").with(&[
        field("nodeAffinity").with(&[field(super::words::REQUIRED).by(Strategy::Atomic)]),
        field("podAffinity").with(POD_TERMS),
        field("podAntiAffinity").with(POD_TERMS),
    ]),
    plain("tolerations").with(&[verbatim("value")]),
    plain("topologySpreadConstraints").keyed(&["topologyKey", "whenUnsatisfiable"]).with(POD_TERM),
    plain("imagePullSecrets").keyed(&["name"]),
    plain("schedulingGates").keyed(&["name"]),
    plain("resourceClaims").keyed(&["name"]).by(Strategy::RetainKeys),
    plain("hostAliases").keyed(&["ip"]),
    field("resources").with(&[skipped("requests"), skipped("limits")]),
    quantity("overhead"),
    default("hostNetwork", "false"),
    default("hostPID", "false"),
    default("hostIPC", "false"),
];

const ANNOTATIONS: Field = strings("annotations").private();
const METADATA: Field = plain("metadata").with(&[strings("labels"), ANNOTATIONS]);

pub const TEMPLATE: Field = field("template").with(&[
    plain("metadata").with(&[skipped("labels"), ANNOTATIONS]),
    field("spec").with(POD_SPEC),
    skipped("$patch"),
]);

const OBJECT: Field = field("").with(&[
    METADATA,
    plain("spec").with(&[
        TEMPLATE,
        selector("selector"),
        field("strategy").by(Strategy::RetainKeys),
        field("jobTemplate").with(&[METADATA, field("spec").with(&[TEMPLATE])]),
        plain("volumeClaimTemplates").with(CLAIM_TEMPLATE),
        default("podManagementPolicy", "OrderedReady"),
        default("completionMode", "NonIndexed"),
        field("podFailurePolicy")
            .with(&[plain("rules").with(&[plain("onPodConditions").with(&[default("status", "True")])])]),
        plain("ports").keyed(&["port", "protocol"]).with(&[default("protocol", "TCP")]),
    ]),
    strings("parameters").private(),
    default("reclaimPolicy", "Delete"),
    default("volumeBindingMode", "Immediate"),
    default("preemptionPolicy", "PreemptLowerPriority"),
    default("value", "0"),
]);

const BUDGET: Field = field("").with(&[METADATA, plain("spec").with(&[selector("selector").by(Strategy::Replace)])]);
const CLAIM: Field = field("").with(&[METADATA, CLAIM_SPEC]);
