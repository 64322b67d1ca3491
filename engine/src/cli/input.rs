//! The arguments that say which cluster a question is about.

use std::path::PathBuf;
use std::str::FromStr;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueHint};

use super::Session;
use crate::api::{Cluster, HelmAction, LoadOptions};
use crate::error::{Error, Result};
use crate::model::KubernetesVersion;

#[derive(Args)]
pub struct Input {
    /// Manifests or dumps in YAML or JSON: files, folders, or - for stdin. Later objects update earlier ones
    #[arg(value_name = "FILE", value_hint = ValueHint::AnyPath, required_unless_present_any = ["node_table", "pod_table"])]
    files: Vec<PathBuf>,
    /// The namespace of objects that name none [default: default]
    #[arg(short, long, value_name = "NAME", help_heading = "Input")]
    namespace: Option<String>,
    /// Read nodes from a CSV or Parquet table
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, help_heading = "Input")]
    node_table: Option<PathBuf>,
    /// Read pods from a CSV or Parquet table
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, help_heading = "Input")]
    pod_table: Option<PathBuf>,
    /// Count the pods of the custom kinds that a file describes; may be repeated
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, help_heading = "Input")]
    kinds: Vec<PathBuf>,
    /// Answer as this version, from 1.31 to 1.37 [default: the newest kubelet's, or 1.34]
    #[arg(long, value_name = "VERSION", help_heading = "Input")]
    kubernetes: Option<KubernetesVersion>,
    /// Place the pods of each object of this kind as a gang, such as PyTorchJob; may be repeated
    #[arg(long, value_name = "KIND", value_delimiter = ',', help_heading = "Input")]
    gang: Vec<String>,
    /// Read a table's column THEIRS as OURS, as in cpu=cores or memory=ram:Gi; may be repeated
    #[arg(long, value_name = "OURS=THEIRS", help_heading = "Input")]
    column: Vec<String>,
    /// Keep the shares of GPUs in Alibaba's trace, and do not round them up
    #[arg(long, help_heading = "Input")]
    share_gpus: bool,
    /// Count one run of each CronJob
    #[arg(long, help_heading = "Input")]
    cronjobs: bool,
    /// Run Helm's hooks for this action [default: upgrade if a live workload is replaced]
    #[arg(long, value_name = "ACTION", value_parser = words::<HelmAction>(&["install", "upgrade"]), help_heading = "Input")]
    helm: Option<HelmAction>,
    /// Multiply replicas, or with hpa-max set each autoscaled workload to its maximum
    #[arg(long, value_name = "FACTOR", value_parser = scale, help_heading = "Changes")]
    scale: Option<Scale>,
    /// Override requests from a table: namespace, workload, container, cpu, memory. With vpa, as the input's VPAs recommend
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, help_heading = "Changes")]
    requests: Option<PathBuf>,
    /// Place every pod that has a controller afresh
    #[arg(long, help_heading = "Changes")]
    repack: bool,
    /// Treat this scheduler's pods as the default one's; may be repeated
    #[arg(long, value_name = "NAME", help_heading = "Changes")]
    scheduler_alias: Vec<String>,
}

#[derive(Clone, Copy)]
enum Scale {
    By(f64),
    HpaMax,
}

fn scale(text: &str) -> Result<Scale, &'static str> {
    if text == "hpa-max" {
        Ok(Scale::HpaMax)
    } else {
        text.parse().map(Scale::By).map_err(|_| "expected a number such as 1.5, or hpa-max")
    }
}

/// Parses one of a few words, which help and completions list.
pub fn words<T: FromStr<Err = Error> + Clone + Send + Sync + 'static>(
    words: &'static [&'static str],
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(words).try_map(|word| word.parse::<T>())
}

impl Input {
    /// `name` in the namespace given by `-n`, unless it has its own.
    pub fn qualified(&self, name: String) -> String {
        match &self.namespace {
            Some(namespace) if !name.contains('/') => format!("{namespace}/{name}"),
            _ => name,
        }
    }

    pub fn load(self, session: &Session) -> Result<Cluster> {
        let options = LoadOptions {
            namespace: self.namespace.clone(),
            node_table: self.node_table.map(Into::into),
            pod_table: self.pod_table.map(Into::into),
            columns: self.column,
            cronjobs: self.cronjobs,
            helm: self.helm,
            kubernetes: self.kubernetes,
            kinds: self.kinds.into_iter().map(Into::into).collect(),
            gang: self.gang,
        };
        let mut cluster = Cluster::running(session.runtime.clone(), self.namespace).apply_with(self.files, &options)?;
        if self.share_gpus {
            cluster = cluster.share_gpus()?;
        }
        for name in &self.scheduler_alias {
            cluster = cluster.with_scheduler_alias(name)?;
        }
        cluster = match self.scale {
            Some(Scale::By(factor)) => cluster.scale(factor)?,
            Some(Scale::HpaMax) => cluster.scale_to_hpa_max()?,
            None => cluster,
        };
        if let Some(table) = self.requests {
            let is_vpa = table.as_os_str() == "vpa" && !table.is_file();
            cluster = if is_vpa { cluster.with_vpa_requests()? } else { cluster.with_requests(table)? };
        }
        if self.repack { cluster.repack() } else { Ok(cluster) }
    }
}
