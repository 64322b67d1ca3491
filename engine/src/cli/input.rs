//! The arguments that say which cluster a question is about.

use std::path::PathBuf;

use clap::{Args, ValueHint};

use super::Session;
use crate::api::{Cluster, LoadOptions};
use crate::error::Result;

#[derive(Args)]
pub struct Input {
    /// Manifests or dumps in YAML or JSON: files, folders, or - for stdin. Later objects replace earlier ones
    #[arg(value_name = "FILE", value_hint = ValueHint::AnyPath, required_unless_present = "node_table")]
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
    /// Count one run of each CronJob
    #[arg(long, help_heading = "Input")]
    cronjobs: bool,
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
            namespace: self.namespace,
            node_table: self.node_table.map(Into::into),
            pod_table: self.pod_table.map(Into::into),
            cronjobs: self.cronjobs,
        };
        Cluster::running(session.runtime.clone()).apply_with(self.files, &options)
    }
}
