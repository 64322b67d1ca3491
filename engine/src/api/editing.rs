//! One object at a time, named as kubectl names it: `deployment/web`, `sts/db`, `node/general-a1`.

use super::Cluster;
use super::catalog::CatalogOptions;
use crate::control::{Family, lookup};
use crate::error::{Error, Result};
use crate::input;
use crate::model::Object;
use crate::options::options;
use crate::plan::reshape;

options! {
    /// Where [`Cluster::add_nodes`] puts nodes, and which types it knows.
    pub struct AddNodesOptions {
        /// The default for a copy is its model's, and a type's nodes take its zones in turn.
        zone: Option<String>,
        /// Types besides those of the cluster's own nodes.
        catalog: CatalogOptions,
    }
}

impl Cluster {
    fn lookup(&self, object: &str, namespace: Option<&str>) -> Result<Object> {
        lookup(&self.world, object, namespace.unwrap_or(self.namespace()))
    }

    /// The manifest of an object in JSON, with the fields that bear on placement.
    pub fn get<'a>(&self, object: &str, namespace: impl Into<Option<&'a str>>) -> Result<String> {
        Ok(match self.lookup(object, namespace.into())? {
            Object::Resource(custom) => custom.json.as_deref().unwrap_or("{}").to_owned(),
            object => input::json_of(&object).to_string(),
        })
    }

    /// The cluster after a strategic merge patch in JSON, as `kubectl patch` sends it. It places nothing.
    ///
    /// A patch that the API server would refuse is an error, with its message.
    pub fn patch<'a>(&self, object: &str, namespace: impl Into<Option<&'a str>>, patch: &str) -> Result<Self> {
        let object = self.lookup(object, namespace.into())?;
        if matches!(object, Object::Resource(_)) {
            return Err(Error::usage("a custom resource takes no patch: get it, change it and apply it"));
        }
        let patch =
            serde_json::from_str(patch).map_err(|cause| Error::usage(format!("the patch is no JSON: {cause}")))?;
        self.changed(|world| world.patch(&object, &patch))
    }

    /// The cluster without an object and all that it owns, as `kubectl delete` leaves it. It places nothing.
    pub fn delete<'a>(&self, object: &str, namespace: impl Into<Option<&'a str>>) -> Result<Self> {
        let object = Family::of_object(&self.lookup(object, namespace.into())?);
        self.changed(|world| Ok(world.delete(&[object])))
    }

    /// Sets the replicas of one workload, as `kubectl scale` does.
    pub fn with_replicas<'a>(
        &self,
        workload: &str,
        namespace: impl Into<Option<&'a str>>,
        replicas: u32,
    ) -> Result<Self> {
        let workload = self.lookup(workload, namespace.into())?;
        self.changed(|world| reshape::scale_one(world, &workload, |_| Ok(replicas)))
    }

    /// Multiplies the replicas of one workload, and rounds up.
    pub fn scale_workload<'a>(
        &self,
        workload: &str,
        namespace: impl Into<Option<&'a str>>,
        factor: f64,
    ) -> Result<Self> {
        let workload = self.lookup(workload, namespace.into())?;
        self.changed(|world| reshape::scale_one(world, &workload, |replicas| reshape::times(replicas, factor)))
    }

    /// Adds copies of the node called `like`, or else nodes of that type. They are whole, as those of `grow` are.
    pub fn add_nodes(&self, like: &str, count: usize, options: &AddNodesOptions) -> Result<Self> {
        let catalog = |warnings: &mut _| options.catalog.read(&self.world.snapshot, warnings);
        self.changed(|world| crate::plan::new_nodes::add_nodes(world, like, count, options.zone.as_deref(), catalog))
    }
}
