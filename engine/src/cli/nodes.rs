//! The options that say where new nodes come from.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueHint};

use super::words;
use crate::{CatalogOptions, Cloud, NodeAutoscaler, parse_duration};

/// What nodes can be bought, and what they cost.
#[derive(Args)]
#[command(next_help_heading = "Catalog")]
pub struct CatalogArgs {
    /// A table of node types (type, cpu, memory, price; or vcpus and memory_mib), or a cloud's JSON list of them
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    catalog: Option<PathBuf>,
    /// A table of prices by the hour: type, region, on_demand, spot
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    prices: Option<PathBuf>,
    /// Whose prices and zones count [default: the cluster's]
    #[arg(long, value_name = "NAME")]
    region: Option<String>,
    /// Whose formula turns a nominal size into a node [default: by the types' names or the nodes' labels]
    #[arg(long, value_name = "NAME", value_parser = words::<Cloud>(&["eks", "gke", "aks"]))]
    cloud: Option<Cloud>,
    /// Buy spot nodes too, though no NodePool says so
    #[arg(long)]
    spot: bool,
}

impl CatalogArgs {
    pub fn options(self) -> CatalogOptions {
        let Self { catalog, prices, region, cloud, spot } = self;
        CatalogOptions { types: catalog.map(Into::into), prices: prices.map(Into::into), region, cloud, spot }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Autoscaler")]
pub struct AutoscalerArgs {
    /// Add and remove nodes as this would
    #[arg(long, value_name = "NAME", value_parser = words::<NodeAutoscaler>(&["karpenter", "cluster-autoscaler"]))]
    pub autoscaler: Option<NodeAutoscaler>,
    /// The bounds of one of cluster-autoscaler's node groups; may be repeated
    #[arg(long = "group", value_name = "NAME=MIN:MAX")]
    pub groups: Vec<String>,
    /// From a node's launch to its being Ready
    #[arg(long, value_name = "TIME", default_value = "60s", value_parser = parse_duration)]
    pub node_startup: Duration,
}

/// Completes a question's options with the fields of a [`CatalogArgs`] and an [`AutoscalerArgs`].
macro_rules! with_new_nodes {
    ($arguments:ident, $options:ident { $($fields:tt)* }) => {{
        let $crate::CatalogOptions { types: catalog, prices, region, cloud, spot } = $arguments.catalog.options();
        let $crate::cli::nodes::AutoscalerArgs { autoscaler, groups, node_startup } = $arguments.autoscaler;
        $options { catalog, prices, region, cloud, spot, autoscaler, groups, node_startup, $($fields)* }
    }};
}

pub(super) use with_new_nodes;
