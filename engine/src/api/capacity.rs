//! How much more fits, what to add, and what can go.

use super::Cluster;
use crate::error::{Result, Warnings};
use crate::input::table::TableSource;
use crate::input::{self, Source};
use crate::options::options;
use crate::plan::catalog::Catalog;
use crate::plan::grow::{Goal, grow};
use crate::plan::survive::Test;
use crate::plan::{headroom, shrink};
use crate::report::{Report, capacity};

options! {
    /// How [`Cluster::headroom`] reads the workloads to copy.
    pub struct HeadroomOptions {
        /// The namespace of those that name none.
        namespace: Option<String>,
    }
}

options! {
    /// What [`Cluster::grow`] may buy, and what must hold.
    pub struct GrowOptions {
        /// A table of node types. Without one, the cluster's own kinds of node are copied, at price 1.
        catalog: Option<TableSource>,
        /// A label, any one value of which must be losable afterwards.
        survive: Option<String>,
        /// The share of cpu and of memory to keep free, from 0 up to 1.
        reserve: f64,
        /// Packs as tightly as the filters allow, as an autoscaler counts, and not as the profile would place.
        pack: bool,
    }
}

options! {
    /// What must hold after [`Cluster::shrink`].
    pub struct ShrinkOptions {
        /// A label, any one value of which must still be losable.
        survive: Option<String>,
        /// Packs as tightly as the filters allow, as an autoscaler counts, and not as the profile would place.
        pack: bool,
    }
}

fn test(by: &Option<String>) -> Option<Test> {
    by.as_ref().map(|by| Test { by: by.into(), removes: false, is_lenient: false })
}

impl Cluster {
    /// How many more copies of the workloads and pods in `of` fit, with no preemption, and what stops the next.
    ///
    /// The report has the tables `workloads` and `nodes`. It is ok if at least one copy fits.
    pub fn headroom(
        &self,
        of: impl IntoIterator<Item = impl Into<Source>>,
        options: &HeadroomOptions,
    ) -> Result<Report> {
        self.world.require_nodes()?;
        let (sources, mut warnings) = (Vec::from_iter(of.into_iter().map(Into::into)), Warnings::default());
        let namespace = options.namespace.as_deref().unwrap_or(self.namespace());
        let objects = input::read(&sources, Some(namespace), &self.runtime, &mut warnings)?;
        Ok(self.finish(
            capacity::headroom(headroom::headroom(&self.world, objects, &self.runtime)?).with_warnings(&warnings),
        ))
    }

    /// The cheapest nodes that can be found with which everything is placed.
    ///
    /// The report has the tables `add`, `unfixable` and `nodes`. It is ok unless some pod is beyond any node's help.
    pub fn grow(&self, options: &GrowOptions) -> Result<Report> {
        let mut warnings = Warnings::default();
        let catalog = match &options.catalog {
            Some(table) => Catalog::read(table, &self.world.snapshot, &mut warnings)?,
            None => self.world.require_nodes().map(|()| Catalog::copying(&self.world.snapshot))?,
        };
        let goal = Goal { survive: test(&options.survive), reserve: options.reserve, packs: options.pack };
        Ok(self.finish(capacity::growth(grow(&self.world, catalog, &goal, &self.runtime)?).with_warnings(&warnings)))
    }

    /// The nodes that can be drained, in order, and why each of the others must stay.
    ///
    /// The report has the tables `remove`, `keep` and `nodes`. It is ok unless the cluster falls short as it is.
    pub fn shrink(&self, options: &ShrinkOptions) -> Result<Report> {
        self.world.require_nodes()?;
        let shrinkage = shrink::shrink(&self.world, test(&options.survive).as_ref(), options.pack, &self.runtime)?;
        Ok(self.finish(capacity::shrinkage(shrinkage)))
    }
}

/// Reads a share such as `20%` or `0.2`, as the command does.
pub fn parse_share(text: &str) -> Result<f64> {
    let (number, whole) = text.strip_suffix('%').map_or((text, 1.0), |number| (number, 100.0));
    let share = number.trim().parse().ok().map(|number: f64| number / whole).filter(|share| (0.0..1.0).contains(share));
    share.ok_or_else(|| crate::Error::usage(format!("{text:.60?}: expected a share below 100%, such as 20% or 0.2")))
}
